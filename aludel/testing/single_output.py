"""Score an output outside any run: no database, unless a judge is named by ``provider_id``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from ..core import Json
from ..core.errors import invalid
from ..metrics import any_of, checking, registry, scoring
from ..metrics.services import Services
from ..records.cases import Context
from ..records.results import CheckResult

if TYPE_CHECKING:
    from ..providers.spec import Provider


def _stored_judge(provider_id: str) -> Provider:
    from ..repository import catalog
    from ..repository.database import existing

    with closing(existing(None)) as db:
        return catalog.get_provider(db, provider_id)


def evaluate_all(context: Context, assertions: Any, judge: Any) -> tuple[list[Json], list[CheckResult]]:
    """The checked assertions and their results. If any assertion is bad, none is run."""
    is_a_list = isinstance(assertions, list)
    if not is_a_list and (isinstance(assertions, (str, Mapping)) or not isinstance(assertions, Iterable)):
        raise invalid("'assertions' must be a list of assertions.")
    checks = checking.prepare(context, assertions)
    services = Services(judge, _stored_judge)
    for leaf in any_of.leaves(checks):  # A judge or a function that cannot be had is refused before any check runs.
        metric = registry.find(leaf["type"])
        if metric and metric.asks_provider:
            from ..providers import connect

            connect(services.provider(leaf)).close()
        elif not metric and isinstance(leaf["type"], str):
            services.function(leaf["type"])
    return checks, [scoring.evaluate(context, one, services, checked=True, among=checks) for one in checks]
