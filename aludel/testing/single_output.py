"""Score an output outside any run: no database, unless a judge is named by ``provider_id``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from ..errors import invalid
from ..metrics import any_of, checking, registry, scoring
from ..metrics.services import Services
from ..records import Json
from ..records.cases import Context
from ..records.results import CheckResult

if TYPE_CHECKING:
    from ..providers.spec import Provider


class _Services(Services):
    def provider(self, assertion: Json) -> Provider:
        if "provider_id" not in assertion:
            return super().provider(assertion)
        from ..repository import catalog
        from ..repository.database import existing

        with closing(existing(None)) as db:
            return catalog.get_provider(db, assertion["provider_id"])


def evaluate_all(context: Context, assertions: Any, spec: Any) -> tuple[list[Json], list[CheckResult]]:
    """The checked assertions and their results. If any assertion is bad, none is run."""
    if type(assertions) is not list and (
        isinstance(assertions, (str, Mapping)) or not isinstance(assertions, Iterable)
    ):
        raise invalid("'assertions' must be a list of assertions.")
    answers = checking.answers_in(context)
    written = [checking.filled_from(context, one) for one in assertions]
    checks = [checking.require_valid(one, answers) for one in written]
    if answers and checks and not checking.is_checked_by(written):
        checks.append(checking.require_valid(checking.implied_by(answers), answers))
    services = _Services(spec)
    for one in any_of.leaves(checks):
        metric = registry.find(one["type"])
        if metric and metric.asks_provider:
            from ..providers import connect

            connect(services.provider(one)).close()
        elif not metric and isinstance(one["type"], str):
            services.function(one["type"])
    return checks, [scoring.evaluate(context, one, services, checked=True, among=checks) for one in checks]
