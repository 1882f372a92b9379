"""Load users' metrics and ask providers for a check that is made outside any run. A run extends this."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..core import Json, user_code
from ..core.calls import Request, Response
from ..core.errors import NotMeasured, invalid
from ..core.safe_text import to_hide
from ..records.results import Asked

if TYPE_CHECKING:
    from ..providers import Client
    from ..providers.spec import Provider

    Caller = Callable[[Client, Request], Response]


def find_judge(
    assertion: Json, judge: Any, stored: Callable[[str], Provider], parse: Callable[[Any], Provider | None]
) -> Provider:
    """The provider that an assertion asks: the ``stored`` one that it names, else its own, else the ``judge``."""
    if "provider_id" in assertion:
        return stored(assertion["provider_id"])
    if provider := parse(assertion.get("provider", judge)):
        return provider
    cure = "with --judge or judge=, in ALUDEL_JUDGE, or in the suite file"
    raise invalid(f"{assertion['type']} has no judge; give one {cure}.")


def _no_repository(provider_id: str) -> Provider:
    raise invalid("'provider_id' needs a repository; use assert_evaluation, or give a 'provider'.")


class Services:
    """What a metric needs from outside its assertion. Providers are imported late, since most checks ask none."""

    asked: Asked | None = None  # Who the current check asked and what that used, also if the call failed.

    def __init__(self, judge: Any = None, stored: Callable[[str], Provider] = _no_repository) -> None:
        self._judge, self._stored = judge, stored

    def function(self, path: str) -> user_code.Function:
        """The user's callable at this import path."""
        return user_code.load(path)

    def provider(self, assertion: Json) -> Provider:
        from ..providers import spec

        return find_judge(assertion, self._judge, self._stored, lambda given: spec.choose(given, "ALUDEL_JUDGE"))

    def ask(self, assertion: Json, request: Request, call: Caller) -> Response:
        """Put a request to the assertion's provider by ``call``, and add to ``asked`` what that used."""
        from ..providers.pricing import add_up, spending

        provider, earlier = self.provider(assertion), self.asked
        reply: Response | None = None
        try:
            reply = self.answer(provider, request, call)
        except NotMeasured as failure:
            reply = failure.usage
            raise
        finally:
            if reply or not earlier:
                asked: Asked = {"provider": provider.name, "model": provider.model, **spending(reply or Response(""))}
                if earlier:
                    add_up(asked, [earlier, asked])
                self.asked = asked
        return reply

    def answer(self, provider: Provider, request: Request, call: Caller) -> Response:
        """Make the call, with no key in the request or the reply. A run may give a recorded reply instead."""
        from ..providers import connect
        from ..providers.redaction import for_a_judge, hidden

        with closing(connect(provider)) as client:
            secrets = to_hide(client.secrets)
            reply = call(client, for_a_judge(request, secrets))
        return replace(reply, output=hidden(reply.output, secrets))
