"""What a check needs from outside: users' functions, judges, and the secrets to redact. A run extends this."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..core import user_code
from ..core.calls import Request, Response
from ..core.errors import invalid, needs_folder
from ..core.safe_text import redact_data, to_hide
from .base import Check

if TYPE_CHECKING:
    from ..providers import Client
    from ..providers.spec import Provider

Caller = Callable[["Client", Request], Response]


class Services:
    """Serves checks outside any run. Providers are imported late, since most checks ask none."""

    def __init__(self, judge: Any = None) -> None:
        self._judge = judge

    def function(self, path: str) -> user_code.Function:
        """The user's callable at this import path."""
        return user_code.load(path)

    def secrets(self) -> Sequence[str]:
        return to_hide()

    def judge_for(self, check: Check) -> "Provider":
        """The provider that a check asks: the stored one that it names, else its own, else the default judge."""
        if provider_id := check.keys.get("provider_id"):
            return self.stored_provider(provider_id)
        if provider := self.parse_provider(check.keys.get("provider", self._judge)):
            return provider
        hint = "with --judge or judge=, in ALUDEL_JUDGE, or in the suite file"
        raise invalid(f"{check.type} has no judge; give one {hint}.")

    def parse_provider(self, given: Any) -> "Provider | None":
        with needs_folder("A judge"):
            from ..providers import spec
        return spec.choose(given, "ALUDEL_JUDGE")

    def stored_provider(self, provider_id: str) -> "Provider":
        with needs_folder("'provider_id'"):
            from ..repository.catalog import get_provider
            from ..repository.database import existing
        with closing(existing(None)) as db:
            return get_provider(db, provider_id)

    def require(self, check: Check) -> None:
        """Refuse a check whose judge or function cannot be had."""
        for inner in check.inner:
            self.require(inner)
        if check.asks_provider:
            provider = self.judge_for(check)
            from ..providers import connect

            connect(provider).close()
        elif isinstance(function := getattr(check, "function", None), str):
            self.function(function)

    def answer(self, provider: "Provider", request: Request, call: Caller) -> Response:
        """Ask a judge, with no key in the request or the reply. A run may give a recorded reply instead."""
        from ..providers import connect
        from ..providers.redaction import for_a_judge

        with closing(connect(provider)) as client:
            secrets = to_hide(client.secrets)
            reply = call(client, for_a_judge(request, secrets))
        return replace(reply, output=redact_data(reply.output, secrets))
