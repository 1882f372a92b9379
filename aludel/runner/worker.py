"""What the attempts of a run share: its plan, connections and imported code."""

from __future__ import annotations

import threading
from copy import deepcopy
from dataclasses import dataclass, field

from ..errors import invalid
from ..errors.safe_text import to_hide
from ..inputs import templates, user_code
from ..metrics.services import NO_JUDGE
from ..providers import Client, connect
from ..providers.spec import Provider, function_of, identity, traits
from ..records import Json, frozen
from ..records.calls import Document, Request
from ..records.cases import StoredCase
from ..records.ids import dumps
from ..records.runs import RunPrompt


@dataclass(frozen=True)
class Plan:
    """What an attempt needs to know of its run. It is pickled for an executor, so it holds no lock or connection."""

    provider: Provider
    prompt: RunPrompt
    judge: Provider | None = None
    stored_judges: dict[str, Provider] = field(default_factory=dict)  # Those that assertions name by id.
    folder: str = ""  # Where the paths of custom metrics start.
    functions: dict[str, user_code.Function] = field(default_factory=dict)
    connections: int = 1
    root: str = ""  # The working directory that import paths start from.

    def request(self, case: StoredCase, documents: list[Document], number: int = 1) -> Request:
        messages = templates.render(self.prompt["template"], self.prompt["system"], case)
        variables = case["variables"]
        if "turns" in case:
            variables = {**variables, "input": case["turns"][0]["input"]}
        metadata = deepcopy(case["metadata"]) if case["metadata"] else {}  # The gate reads the case's own afterwards.
        fields = {"messages": messages, "variables": variables, "documents": documents, "metadata": metadata}
        return frozen(Request, {**fields, "attempt": number})


class Worker:
    """A plan made ready in one process: each provider is connected, and each function imported, once."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.identity, self.traits = identity(plan.provider), traits(plan.provider)
        self.secrets = to_hide()  # Those of each client join them.
        self._lock = threading.Lock()
        self._clients: dict[tuple[str, int], Client] = {}
        self._functions = dict(plan.functions)
        self._judges: dict[str, Provider] = {}

    def client(self, provider: Provider) -> Client:
        with self._lock:
            key = provider.id, id(function_of(provider))  # Two lambdas have one name.
            if key not in self._clients:
                self._clients[key] = connect(provider, self.plan.connections, self.plan.root)
                self.secrets = to_hide([*self.secrets, *self._clients[key].secrets])
            return self._clients[key]

    def waits_for_a_judge(self) -> bool:
        """Whether the checks made before the run connected a provider whose calls are best made side by side."""
        return not all(client.wants_callers_thread for client in self._clients.values())

    def provider_for(self, assertion: Json) -> Provider:
        """The assertion's own provider, or else the run's judge."""
        if "provider_id" in assertion:
            return self.plan.stored_judges[assertion["provider_id"]]
        if own := assertion.get("provider"):
            if (key := dumps(own)) not in self._judges:
                self._judges[key] = Provider(**own, _function=self.plan.functions.get(own["model"]))
            return self._judges[key]
        if self.plan.judge is None:
            raise invalid(NO_JUDGE)
        return self.plan.judge

    def function(self, path: str) -> user_code.Function:
        if path not in self._functions:
            self._functions[path] = user_code.load(user_code.rebase(path, self.plan.folder), self.plan.root)
        return self._functions[path]

    def close(self) -> None:
        for client in list(self._clients.values()):
            client.close()
