"""How a check outside any run finds and asks its judge. A run extends this."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from ...core.calls import Response
from ...core.errors import NotMeasured, invalid, needs_folder
from ...core.results import CheckResult
from ...core.safe_text import redact_data, to_hide
from ...core.threads import in_a_daemon
from ...providers import Client, connect, spec
from ...providers.client import Request
from ...providers.redaction import for_a_judge
from ...providers.spec import Provider
from ..base import Check

Caller = Callable[[Client, Request], Response]


T = TypeVar("T")


def begin(function: Callable[[], T], aside: bool) -> Callable[[], T]:
    """Call a function, ``aside`` in a thread if one can be had. What comes back waits for its result."""
    if aside:
        with suppress(NotMeasured):
            return in_a_daemon(function).result
    result = function()
    return lambda: result


class Judges:
    def __init__(self, default: Any = None) -> None:
        self._default = default

    def judge_for(self, check: Check) -> Provider:
        """The provider that a check asks: the stored one that it names, else its own, else the default judge."""
        if provider_id := check.keys.get("provider_id"):
            return self.stored_provider(provider_id)
        if provider := self.parse_provider(check.keys.get("provider", self._default)):
            return provider
        hint = "with --judge or judge=, in ALUDEL_JUDGE, or in the suite file"
        raise invalid(f"{check.type} has no judge; give one {hint}.")

    def parse_provider(self, given: Any) -> Provider | None:
        return spec.choose(given, "ALUDEL_JUDGE")

    def stored_provider(self, provider_id: str) -> Provider:
        with needs_folder("'provider_id'"):
            from ...repository.catalog import get_provider
            from ...repository.database import existing
        with closing(existing(None)) as db:
            return get_provider(db, provider_id)

    def require(self, check: Check) -> None:
        """Refuse a judge that cannot be had, as for want of a key."""
        connect(self.judge_for(check)).close()

    def overlaps(self, check: Check) -> bool:
        """Whether a check may be made in another thread: it asks a provider, and runs no code that minds its thread."""
        asking = [leaf for leaf in check.leaves() if leaf.needs_services]
        return bool(asking) and all(leaf.asks_provider and self.can_overlap(self.judge_for(leaf)) for leaf in asking)

    def can_overlap(self, provider: Provider) -> bool:
        with closing(connect(provider)) as client:
            return client.overlaps

    def side_by_side(self, checks: Sequence[Check], score: Callable[[Check], CheckResult]) -> list[CheckResult]:
        return [wait() for wait in [begin(partial(score, check), self.overlaps(check)) for check in checks]]

    def answer(self, provider: Provider, request: Request, call: Caller) -> Response:
        """Ask a judge, with no key in the request or the reply. A run may give a recorded reply instead."""
        with closing(connect(provider)) as client:
            secrets = to_hide(client.secrets)
            reply = call(client, for_a_judge(request, secrets))
        return replace(reply, output=redact_data(reply.output, secrets))
