"""How a prompt's figures moved from version to version."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from ..core import Json
from ..core.decimals import dollars, with_decimal_context
from ..core.errors import AludelError
from ..gates.runs import DecidedRun
from ..gates.stats import rounded
from ..records.runs import PromptVersion, Summary
from ..repository import catalog, runs
from ..repository.database import Database
from ..repository.stored_run import in_database, suite_location
from ..runner.earlier_runs import runs_of_suite
from ..runner.prompting import UNNAMED


def _measure_pass_rate(summary: Summary) -> float | None:
    """Leave out errored cases, so that an outage does not look like a worse prompt."""
    measured = summary.total - summary.errored
    return 100 * summary.passed / measured if measured else None


# Each figure: what it averages of a run's summary, and how it is written.
FIGURES: dict[str, tuple[Callable[[Summary], object], Callable[[Decimal], Any]]] = {
    "avg_pass_rate": (_measure_pass_rate, lambda value: rounded(float(value), 2)),
    "avg_score": (lambda summary: summary.avg_score, lambda value: f"{rounded(float(value), 1):.1f}"),
    "avg_cost_usd": (lambda summary: summary.avg_cost_usd, lambda value: dollars(round(value, 12))),
    "avg_latency_ms": (lambda summary: summary.avg_latency_ms, round),
}


@with_decimal_context
def average_figures(group: Sequence[DecidedRun]) -> Json:
    averages: Json = {"total_runs": len(group)}
    for figure, (read, write) in FIGURES.items():
        known = [Decimal(str(value)) for run in group if (value := read(run.summary)) is not None]
        averages[figure] = write(sum(known, Decimal(0)) / len(known)) if known else None
    averages["total_cases"] = sum(run.summary.total for run in group)
    averages["errored_cases"] = sum(run.summary.errored for run in group)
    return averages


@with_decimal_context
def _subtract_figures(before: Json, after: Json) -> Json:
    change: Json = dict.fromkeys(FIGURES)
    for figure, (_, write) in FIGURES.items():
        if None not in (before[figure], after[figure]):
            change[figure] = write(Decimal(str(after[figure])) - Decimal(str(before[figure])))
    return change


class SuiteRuns(NamedTuple):
    """The runs of one suite that an evolution counts, newest first."""

    name: str
    runs: list[DecidedRun]


def group_by_suite(db: Database, versions: Sequence[PromptVersion]) -> list[SuiteRuns]:
    """Group the whole, finished runs of a prompt by suite. Suites of one name have their files added to it."""
    known = {version.id for version in versions}  # A merged run may be of another database's version.
    whole = runs.of_whole_suites(db, versions[0].prompt_id)
    remaining = {run.id: run for run in whole if run.header.prompt_version.id in known}
    if versions[0].name == UNNAMED and not remaining:
        message = "Templates with no name are not versions of one prompt; give the name of a prompt."
        raise AludelError("prompt_version_not_found", message)
    groups = []
    while stored := [in_database(run) for run in remaining.values()]:
        groups.append([remaining.pop(run.id) for run in runs_of_suite(stored[0], stored)])
    uses = Counter(group[0].header.suite.name for group in groups)
    suites = []
    for group in groups:
        name = group[0].header.suite.name
        if uses[name] > 1:
            name += f" ({suite_location(group[0].header)})"
        suites.append(SuiteRuns(name, group))
    return sorted(suites, key=lambda suite: suite.name)


def group_by_version_and_provider(counted: Sequence[DecidedRun]) -> dict[str, dict[tuple[str, str], list[DecidedRun]]]:
    """Group runs by the id of their prompt's version, and then by their provider's name and id."""
    groups: dict[str, dict[tuple[str, str], list[DecidedRun]]] = defaultdict(lambda: defaultdict(list))
    for run in counted:
        provider = run.header.provider
        groups[run.header.prompt_version.id][provider.name, provider.id].append(run)
    return groups


def _average_by_version(versions: Sequence[PromptVersion], counted: Sequence[DecidedRun]) -> list[Json]:
    groups = group_by_version_and_provider(counted)
    metrics: list[Json] = []
    for version in versions:
        by_provider = sorted(groups[version.id].items())
        averages = average_figures([run for _, group in by_provider for run in group])
        metrics.append(
            {
                "version_id": version.id,
                "version_number": version.version,
                "created_at": version.created_at,
                **averages,
                "change": _subtract_figures(metrics[-1], averages) if metrics else None,
                "provider_breakdown": [
                    {"provider_id": provider_id, "provider_name": name, **average_figures(group)}
                    for (name, provider_id), group in by_provider
                ],
            }
        )
    return metrics


def compute_evolution(db: Database, prompt: str) -> Json:
    """Average the whole, finished runs of each version of a prompt, for each suite and over all of them."""
    versions = catalog.prompt_versions(db, prompt)
    suites = group_by_suite(db, versions)
    return {
        "prompt": {"id": versions[0].prompt_id, "name": versions[0].name},
        "metrics": _average_by_version(versions, [run for suite in suites for run in suite.runs]),
        "suites": [{"name": suite.name, "metrics": _average_by_version(versions, suite.runs)} for suite in suites],
    }
