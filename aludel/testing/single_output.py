"""Score an output outside any run: no database, unless a judge is named by ``provider_id``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from ..errors import invalid
from ..metrics import judge, scoring
from ..metrics.services import Bench
from ..records import Context, Json

if TYPE_CHECKING:
    from ..providers.spec import Provider


class _Bench(Bench):
    def judge(self, assertion: Json) -> Provider:
        if "provider_id" not in assertion:
            return super().judge(assertion)
        from ..repository import catalog
        from ..repository.database import existing

        with closing(existing(None)) as db:
            return catalog.get_provider(db, assertion["provider_id"])


def evaluate_all(context: Context, assertions: Any, spec: Any) -> tuple[list[Json], list[scoring.Result]]:
    """The checked assertions and their results. If any assertion is bad, none is run."""
    if type(assertions) is not list and (
        isinstance(assertions, (str, Mapping)) or not isinstance(assertions, Iterable)
    ):
        raise invalid("'assertions' must be a list of assertions.")
    checks = [scoring.require_valid(scoring.filled_from(context, one), context.expected) for one in assertions]
    bench = _Bench(spec)
    for one in checks:
        if one["type"] == judge.TYPE:
            from ..providers import connect

            connect(bench.judge(one)).close()
        elif isinstance(one["type"], str) and one["type"] not in scoring.METRICS:
            bench.function(one["type"])
    return checks, [scoring.evaluate(context, one, bench, checked=True) for one in checks]
