"""Make one attempt: call the provider and score its answer. Nothing here needs a database."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import zip_longest
from typing import Any, NamedTuple

from .. import plugins, sampling, templates
from ..errors import AludelError, NotMeasured, invalid
from ..metrics import scoring
from ..metrics.bench import NO_JUDGE, Bench
from ..metrics.judge import consult
from ..providers import Client, connect
from ..providers.pricing import spending
from ..providers.spec import Provider, identity
from ..records import Context, Document, Json, Request, Response
from ..text import dumps


@dataclass(frozen=True)
class Plan:
    """What all the attempts of a run share."""

    provider: Provider
    prompt: Json
    judge: Provider | None = None
    stored_judges: dict[str, Provider] = field(default_factory=dict)  # Those that assertions name by id.
    folder: str = ""  # Where the paths of custom metrics start.
    functions: dict[str, plugins.Function] = field(default_factory=dict)
    connections: int = 1
    root: str = field(default_factory=os.getcwd)

    def request(self, case: Json, documents: list[Document], number: int = 1) -> Request:
        messages = templates.render(self.prompt["template"], self.prompt["system"], case)
        return Request(
            messages, variables=case["variables"], documents=documents, metadata=case["metadata"], attempt=number
        )


class Job(NamedTuple):
    position: int
    revision: int
    case: Json
    request: Request
    earlier: Json | None = None  # A stored attempt whose output stands, and whose errored checks are to be made again.


class Done(NamedTuple):
    position: int
    revision: int
    attempt: Json | None
    stop: AludelError | None = None  # Why no further attempt should start.


class Worker:
    """Holds what attempts use again and again: connections and imported code."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.provider = identity(plan.provider)
        self._lock = threading.Lock()
        self._clients: dict[tuple[str, int], Client] = {}
        self._functions = dict(plan.functions)
        self._judges: dict[str, Provider] = {}

    def client(self, provider: Provider) -> Client:
        with self._lock:
            key = provider.id, id(provider._function)  # Two lambdas have one name.
            if key not in self._clients:
                self._clients[key] = connect(provider, self.plan.connections, self.plan.root)
            return self._clients[key]

    def judge(self, assertion: Json) -> Provider:
        if "provider_id" in assertion:
            return self.plan.stored_judges[assertion["provider_id"]]
        if own := assertion.get("provider"):
            if (key := dumps(own)) not in self._judges:
                self._judges[key] = Provider(**own, _function=self.plan.functions.get(own["model"]))
            return self._judges[key]
        if self.plan.judge is None:
            raise invalid(NO_JUDGE)
        return self.plan.judge

    def function(self, path: str) -> plugins.Function:
        if path not in self._functions:
            self._functions[path] = plugins.load(plugins.rebase(path, self.plan.folder), self.plan.root)
        return self._functions[path]

    def close(self) -> None:
        for client in list(self._clients.values()):
            client.close()

    def __call__(self, job: Job) -> Done:
        return _Attempt(self, job).make()


class _Attempt(Bench):
    def __init__(self, worker: Worker, job: Job) -> None:
        self._worker, self._job = worker, job
        self._stop: AludelError | None = None

    def function(self, path: str) -> plugins.Function:
        return self._worker.function(path)

    def judge(self, assertion: Json) -> Provider:
        return self._worker.judge(assertion)

    def ask(self, judge: Provider, request: Request) -> Response:
        try:
            return consult(self._worker.client(judge), replace(request, attempt=self._job.request.attempt))
        except NotMeasured as failure:
            if failure.fatal:
                self._stop = stop_for(failure)
            raise

    def make(self) -> Done:
        job = self._job
        try:
            attempt = job.earlier or self._call()
        except AludelError as error:
            return Done(job.position, job.revision, None, error)
        checks = [] if attempt["error"] else self._score(attempt)
        attempt = {"attempt": job.request.attempt, **attempt, **sampling.verdict(checks), "assertion_results": checks}
        return Done(job.position, job.revision, attempt, self._stop)

    def _call(self) -> Json:
        provider, request = self._worker.plan.provider, self._job.request
        try:
            return describe_call(provider, request, self._worker.client(provider).call(request))
        except NotMeasured as failure:
            if failure.fatal:
                raise stop_for(failure) from None
            return describe_call(provider, request, failure)

    def _score(self, attempt: Json) -> list[Any]:
        context = self._context(attempt)
        return [
            old if old and sampling.is_measured(old) else scoring.evaluate(context, assertion, self, checked=True)
            for assertion, old in zip_longest(self._job.case["assertions"], attempt.get("assertion_results", ()))
        ]

    def _context(self, attempt: Json) -> Context:
        request, prompt, artifacts = self._job.request, self._worker.plan.prompt, attempt["artifacts"]
        execution = {key: attempt[key] for key in ("input_tokens", "output_tokens", "latency_ms", "metadata")}
        execution["cost_usd"] = None if attempt["cost_usd"] is None else Decimal(attempt["cost_usd"])
        return Context(
            attempt["output"],
            expected=self._job.case.get("expected"),
            rendered_input=artifacts["rendered_input"],
            prompt_template=prompt["template"],
            variables=request.variables,
            messages=request.messages,
            documents=request.documents,
            context=artifacts["context"],
            metadata=request.metadata,
            provider=self._worker.provider,
            prompt_version=prompt,
            execution={**execution, "finish_reason": artifacts["finish_reason"], "tool_calls": artifacts["tool_calls"]},
        )


def stop_for(failure: NotMeasured) -> AludelError:
    error = AludelError("stopped" if failure.kind == "stopped" else "execution_failed", f"{failure.message}.")
    error.detail = failure.detail
    return error


def describe_call(provider: Provider, request: Request, answer: Response | NotMeasured) -> Json:
    """A call as it is stored: one shape for every provider, whether it succeeded or not."""
    failed = isinstance(answer, NotMeasured)
    response = (answer.usage or Response("")) if isinstance(answer, NotMeasured) else answer
    return {
        "output": None if failed else response.output,
        "error": answer.as_json() if isinstance(answer, NotMeasured) else None,
        **spending(response),
        "latency_ms": None if failed else response.latency_ms,
        "metadata": response.metadata,
        "artifacts": {
            "mode": "callback" if provider.type == "callback" else "native",
            "rendered_input": templates.last_user_text(request.messages),
            "documents": [document.name for document in request.documents],
            "finish_reason": response.finish_reason,
            "tool_calls": list(response.tool_calls),
            "context": response.context,
            "calls": [],
        },
    }
