"""Make or reuse the calls of one attempt, the model's and its checks', and keep their account."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from typing import Literal

from ..errors import STOPPED, AludelError, NotMeasured
from ..errors.safe_text import quote
from ..inputs.decimals import exactly
from ..inputs.user_code import Function
from ..metrics.services import Services
from ..providers import Client
from ..providers.pricing import dollars, spending
from ..providers.redaction import for_a_judge, hidden
from ..providers.spec import Provider, traits
from ..records import Json
from ..records.calls import Request, Response
from ..records.results import RecordedCall
from .reuse import Recorded, address_of, call_key
from .worker import Worker

_NOTHING = Decimal(0)


class Calls(Services):
    """The services that a run gives its metrics. ``number`` is the attempt's."""

    def __init__(
        self, worker: Worker, case_id: str, number: int, recorded: Recorded, offline: bool, over_budget: bool
    ) -> None:
        self._worker, self._case_id, self._number = worker, case_id, number
        self._recorded, self._offline, self._may_call = recorded, offline, not (offline or over_budget)
        self._may_be_billed = False  # A call failed, and nobody said what that cost.
        self.made: list[RecordedCall] = []
        self.stop: AludelError | None = None  # Why no further attempt should start.
        self.spent, self.is_free = _NOTHING, True
        self.unpriced: str | None = None  # A provider that answered without a cost.

    def spent_usd(self) -> str | None:
        if self.unpriced or self._may_be_billed:
            return None
        return "0" if self.is_free else dollars(self.spent)

    def function(self, path: str) -> Function:
        return self._worker.function(path)

    def provider(self, assertion: Json) -> Provider:
        return self._worker.provider_for(assertion)

    def ask_model(self, request: Request) -> Response:
        provider = self._worker.plan.provider
        return self._answer("model", provider, request, lambda: self._worker.client(provider).call(request))

    def answer(self, provider: Provider, request: Request, call: Callable[[Client, Request], Response]) -> Response:
        request = for_a_judge(replace(request, attempt=self._number), self._worker.secrets)

        def ask() -> Response:
            reply = call(self._worker.client(provider), request)
            return replace(reply, output=hidden(reply.output, self._worker.secrets))

        return self._answer("judge", provider, request, ask)

    def _answer(
        self, role: Literal["model", "judge"], provider: Provider, request: Request, call: Callable[[], Response]
    ) -> Response:
        key = call_key(provider, request)
        address = None if traits(provider).runs_user_code else address_of(provider.base_url)
        replies = None
        if key and (address or self._offline):  # The user's code may have changed.
            replies = self._recorded.get((key, address)) or self._recorded.get((key, None))
        if replies:
            response = replies.pop(0) if len(replies) > 1 else replies[0]
        else:
            response = self._call(role, provider, call)
        made: RecordedCall = {"key": key, "role": role, "reused": bool(replies)}
        if address:
            made["address"] = address
        if role == "judge":
            made = {**made, "output": response.output, **spending(response)}
        self.made.append(made)
        return response

    def _call(self, role: str, provider: Provider, call: Callable[[], Response]) -> Response:
        """Make a call, and note what it cost and whether the run must stop."""
        self.is_free = False
        try:
            if not self._may_call:
                what = f"a {role} call for case {quote(self._case_id)}, attempt {self._number}"
                cure = "record it without --offline"
                message = f"The reused run lacks {what} at this base_url, or a key was redacted from it; {cure}."
                raise AludelError("execution_failed", message)
            response = call()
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
        self._pay(provider, response)
        return response

    @exactly
    def _pay(self, provider: Provider, response: Response) -> None:
        if response.cost_usd is None:
            self.unpriced = provider.name
        else:
            self.spent += Decimal(response.cost_usd)
