"""Load users' metrics and ask providers for a check that is made outside any run. A run extends this."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..errors import NotMeasured, invalid
from ..errors.safe_text import to_hide
from ..inputs import user_code
from ..records import Json
from ..records.calls import Request, Response
from ..records.results import Asked

if TYPE_CHECKING:
    from ..providers import Client
    from ..providers.spec import Provider

    Caller = Callable[[Client, Request], Response]

NO_JUDGE = "rubric_judge has no judge; give one with --judge or judge=, in ALUDEL_JUDGE, or in the suite file."


class Services:
    """Providers are imported late, since most checks ask none."""

    asked: Asked | None = None  # Who the current check asked and what that used, also if the call failed.

    def __init__(self, judge: Any = None) -> None:
        self._judge = judge

    def function(self, path: str) -> user_code.Function:
        return user_code.load(path)

    def provider(self, assertion: Json) -> Provider:
        """The assertion's own provider, or else the judge."""
        from ..providers import spec

        if "provider_id" in assertion:
            raise invalid("'provider_id' needs a repository; use assert_evaluation, or give a 'provider'.")
        if provider := spec.choose(assertion.get("provider", self._judge), "ALUDEL_JUDGE"):
            return provider
        raise invalid(NO_JUDGE)

    def ask(self, assertion: Json, request: Request, call: Caller) -> Response:
        from ..providers.pricing import spending

        provider, reply = self.provider(assertion), Response("")
        try:
            reply = self.answer(provider, request, call)
        except NotMeasured as failure:
            reply = failure.usage or reply
            raise
        finally:
            self.asked = {"provider": provider.name, "model": provider.model, **spending(reply)}
        return reply

    def answer(self, provider: Provider, request: Request, call: Caller) -> Response:
        from ..providers import connect
        from ..providers.redaction import for_a_judge, hidden

        with closing(connect(provider)) as client:
            secrets = to_hide(client.secrets)
            reply = call(client, for_a_judge(request, secrets))
        return replace(reply, output=hidden(reply.output, secrets))
