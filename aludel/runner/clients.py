"""One process's connections and imported code, and the account of the calls that one attempt makes with them."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal

from ..core import Json, user_code
from ..core.calls import Response, ending
from ..core.decimals import CONTEXT, dollars
from ..core.errors import STOPPED, AludelError, NotMeasured
from ..core.results import CheckResult
from ..core.safe_text import quote, redact_data, to_hide
from ..metrics.base import Check
from ..metrics.judges.access import Caller, Judges
from ..metrics.replies import can_score_a_block
from ..metrics.services import Services
from ..providers import Client, connect, import_paths
from ..providers.client import Request
from ..providers.digests import dumps
from ..providers.pacing import most_connections
from ..providers.pricing import spending
from ..providers.redaction import for_a_judge
from ..providers.spec import Provider, function_of, identity, may_have_changed, traits
from ..providers.vendors import VENDORS
from ..records.results import RecordedCall
from .reuse import Replies, address_in_use, address_of, call_key
from .setup import DEFAULT_CONCURRENCY, Setup

_paying = threading.Lock()  # An attempt's judges answer side by side.


@lru_cache(maxsize=1)
def _keys_in(environment: object) -> list[str]:
    """The keys that are set. To decode the ``environment`` for each test of ``each_case`` would take a tenth longer."""
    return to_hide()


class Clients:
    """Connects each provider, and imports each function, once."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.traits = traits(setup.provider)
        self.identity, self.prompt = vars(identity(setup.provider)), dict(vars(setup.prompt))  # As checks see them.
        environment = getattr(os.environ, "_data", os.environ)  # As CPython holds it, not yet decoded.
        self.secrets = _keys_in(tuple(environment.items()))  # Those of each client join them.
        self._lock = threading.Lock()
        self._clients: dict[tuple[str, int], Client] = {}
        self._vendors: list[Client] = []
        self.app_slots: AbstractContextManager[object] = nullcontext()  # Held while the provider under test is asked.
        self._functions = dict(setup.functions)
        self._judges: dict[str, Provider] = {}

    def client(self, provider: Provider) -> Client:
        with self._lock:
            key = provider.id, id(function_of(provider))  # Two lambdas have one name.
            if key not in self._clients:
                client = connect(provider, self.setup.concurrency or DEFAULT_CONCURRENCY, self.setup.root)
                if client.secrets:
                    self.secrets = to_hide([*self.secrets, *client.secrets])
                self._clients[key] = client
                if provider.type in VENDORS and not traits(provider).runs_user_code:
                    self._vendors.append(client)
            return self._clients[key]

    def all_want_callers_thread(self) -> bool:
        """Whether none of the providers that are connected so far gains from calls made side by side."""
        return all(client.wants_callers_thread for client in self._clients.values())

    def let_windows_grow(self, measures_latency: bool) -> None:
        """Let the vendors that are connected find their own pace. Latency is measured under a steady load."""
        steady = self.client(self.setup.provider) if measures_latency else None
        for client in self._vendors:
            if client.window and client.overlaps and client is not steady:
                client.window.most = most_connections(len(self._vendors))

    def width(self) -> int:
        """How many calls the vendors may have in flight now."""
        return sum(client.window.size for client in self._vendors if client.window)

    def latest_trouble(self) -> tuple[float, str] | None:
        return max((client.trouble for client in list(self._clients.values()) if client.trouble), default=None)

    def as_provider(self, given: Json | Provider | None) -> Provider | None:
        """Make a provider of an assertion's definition of one, once."""
        if not isinstance(given, dict):
            return given
        key = dumps(given)
        if key not in self._judges:
            self._judges[key] = Provider(**given, _function=self.setup.functions.get(given["model"]))
        return self._judges[key]

    def function(self, path: str) -> user_code.Function:
        if path not in self._functions:
            from_the_root = import_paths.rebase(path, self.setup.header.folder)
            self._functions[path] = import_paths.load(from_the_root, self.setup.root)
        return self._functions[path]

    def close(self) -> None:
        for client in list(self._clients.values()):
            client.close()


class Calls(Services, Judges):
    """Makes or reuses the calls of one attempt, the model's and its judges', and adds up what they cost."""

    def __init__(
        self,
        clients: Clients,
        case_id: str,
        number: int,
        recorded: Replies,
        offline: bool = False,
        over_budget: bool = False,
    ) -> None:
        Judges.__init__(self, clients.setup.judge)
        self.clients = clients
        self._case_id, self._number = case_id, number
        self._recorded, self._offline, self._may_call = recorded, offline, not (offline or over_budget)
        self._may_be_billed = False  # A call failed, and nobody said what that cost.
        self.made: list[RecordedCall] = []
        self.simulated: CheckResult | None = None  # How the conversation with a simulated user ended.
        self.stop: AludelError | None = None  # Why no further attempt should start.
        self.spent, self.is_free = Decimal(0), True
        self.unpriced: str | None = None  # A provider that answered without a cost.

    def spent_usd(self) -> str | None:
        if self.unpriced or self._may_be_billed:
            return None
        return "0" if self.is_free else dollars(self.spent)

    def function(self, path: str) -> user_code.Function:
        return self.clients.function(path)

    def secrets(self) -> Sequence[str]:
        return self.clients.secrets

    def judges(self) -> Judges:
        return self

    def parse_provider(self, given: Any) -> Provider | None:
        return self.clients.as_provider(given)

    def stored_provider(self, provider_id: str) -> Provider:
        return self.clients.setup.stored_judges[provider_id]

    def can_overlap(self, provider: Provider) -> bool:
        return not self._offline and self.clients.setup.concurrency != 1 and self.clients.client(provider).overlaps

    def overlaps(self, check: Check) -> bool:
        with suppress(AludelError):  # A judge that cannot be had is reported when it is asked.
            return Judges.overlaps(self, check)
        return False

    def ask_model(self, request: Request, checks: Sequence[Check]) -> Response:
        """Ask the provider under test. A block by the vendor is a reply like any other, if a check can score that."""
        provider = self.clients.setup.provider
        entry, response = self._look_up("model", provider, request)
        if response is None:
            try:
                with self._calling("model", provider), self.clients.app_slots:
                    response = self.clients.client(provider).call(request)
                self._pay(provider, response)
            except NotMeasured as failure:
                if not (failure.kind == "blocked" and can_score_a_block(checks)):
                    raise
                response = failure.usage or Response("")
                if ending(response.finish_reason) != "blocked":
                    response = replace(response, finish_reason="blocked")
        self.made.append(entry)
        return response

    def answer(self, provider: Provider, request: Request, call: Caller) -> Response:
        """Ask a judge, which sees no key and whose reply is stored with none."""
        request = for_a_judge(replace(request, attempt=self._number), self.clients.secrets)
        entry, response = self._look_up("judge", provider, request)
        if response is None:
            with self._calling("judge", provider):
                response = call(self.clients.client(provider), request)
            self._pay(provider, response)
            response = replace(response, output=redact_data(response.output, self.clients.secrets))
        entry.output = response.output
        entry.input_tokens, entry.output_tokens, entry.cost_usd = spending(response)
        self.made.append(entry)
        return response

    def _look_up(
        self, role: Literal["model", "judge"], provider: Provider, request: Request
    ) -> tuple[RecordedCall, Response | None]:
        """The entry under which a call is recorded, and the reply that the reused run has for it."""
        key = call_key(provider, request)
        address = None if traits(provider).runs_user_code else address_in_use(provider)
        replies = None
        if key and self._recorded and (self._offline or not may_have_changed(provider)):
            replies = self._recorded.get((key, address))
            if not replies and self._offline and not provider.base_url:  # No address is in use, so any will do.
                address = next((stored for asked, stored in self._recorded if asked == key), address)
                replies = self._recorded.get((key, address))
            if not replies and address == address_of(provider.base_url):  # Earlier releases stored no address.
                replies = self._recorded.get((key, None))
        entry = RecordedCall(key, role, bool(replies))
        if address:
            entry.address = address
        if not replies:
            return entry, None
        return entry, replies.pop(0) if len(replies) > 1 else replies[0]

    @contextmanager
    def _calling(self, role: str, provider: Provider) -> Iterator[None]:
        """Refuse a call that may not be made. If one fails, note what it cost and whether the run must stop."""
        self.is_free = False
        try:
            if not self._may_call:
                what = f"a {role} call for case {quote(self._case_id)}, attempt {self._number}"
                hint = "record it without --offline"
                message = f"The reused run lacks {what} at this base_url, or a key was redacted from it; {hint}."
                raise AludelError("execution_failed", message)
            yield
        except NotMeasured as failure:
            if failure.usage:
                self._pay(provider, failure.usage)
            else:
                self._may_be_billed = True
            if failure.fatal:
                code = STOPPED if failure.kind == STOPPED else "execution_failed"
                self.stop = AludelError(code, f"{failure.message}.")
                self.stop.detail = failure.detail
            raise
        except AludelError as error:
            self.stop = error
            raise

    def _pay(self, provider: Provider, response: Response) -> None:
        if response.cost_usd is None:
            self.unpriced = provider.name
        else:
            with _paying:
                self.spent = CONTEXT.add(self.spent, Decimal(response.cost_usd))
