"""The sentences that say how a run compares with its baseline."""

from collections.abc import Callable, Iterator
from typing import Any

from ..core.safe_text import MAX_NAMED, listed
from ..gates.runs import DecidedRun
from ..gates.stats import percent
from ..records.runs import ComparisonResult, FallenCase
from .sentences import notes, partial_costs

_CHANGES: dict[str, tuple[str, Callable[[Any], str]]] = {
    "pass_rate": ("pass rate", lambda rate: percent(float(rate))),
    "avg_score": ("mean score", str),
    "avg_cost_usd": ("cost per call", "${}".format),
    "avg_latency_ms": ("latency", "{} ms".format),
}
UNMEASURED_BEFORE = "Unmeasured before"


def group_changed_cases(compared: ComparisonResult) -> list[tuple[str, str, list[str]]]:
    """For each way in which cases changed, return a heading, a short name, and the ids of those cases."""
    groups = [
        ("No longer passing", "Regressed", compared.regressed),
        ("Failing, and not measured in the baseline", UNMEASURED_BEFORE, compared.unmeasured_and_failing),
        ("Now passing", "Improved", compared.improved),
        ("Added", "Added", compared.added),
        ("Removed", "Removed", compared.removed),
        ("Edited", "Edited", compared.edited),
    ]
    return [(heading, name, ids) for heading, name, ids in groups if ids]


def changes(compared: ComparisonResult) -> Iterator[tuple[str, str, str]]:
    """Each figure that either run has, in the baseline and now."""
    for key, (what, form) in _CHANGES.items():
        ends = [compared.changes[key]["baseline"], compared.changes[key]["run"]]
        if ends != [None, None]:
            before, after = ("unknown" if end is None else form(end) for end in ends)
            yield what, before, after
    for score in compared.scores:
        yield f"score of {score.metric}", f"{score.baseline:.1f}", f"{score.run:.1f}"


def fall(case: FallenCase) -> str:
    if case.metric:
        scores = f"{case.baseline_score:.1f} for {case.metric} in the baseline, and {case.score:.1f} now"
        return f"{case.test_case_id} scored {scores}"
    before = f"{case.baseline_passed} of {case.baseline_attempts}"
    return f"{case.test_case_id} passed {before} in the baseline, and {case.passed} of {case.attempts} now"


def broken_lines(compared: ComparisonResult | None, limit: int = MAX_NAMED) -> list[str]:
    """Name the cases that are known to be broken, with which every report starts."""
    broken = compared.broken if compared else []
    more = [f"Broken: {len(broken) - limit:,} more cases"] if len(broken) > limit else []
    return [*(f"Broken: {fall(case)}" for case in broken[:limit]), *more]


def broken_by_id(compared: ComparisonResult | None) -> dict[str, FallenCase]:
    return {case.test_case_id: case for case in compared.broken} if compared else {}


def fallen(compared: ComparisonResult) -> list[FallenCase]:
    """The cases that fell most, other than those that are known to be broken."""
    broken = broken_by_id(compared)
    return [case for case in compared.fell_most if case.test_case_id not in broken]


def fell_lines(compared: ComparisonResult | None) -> list[str]:
    return [f"Fell most: {fall(case)}" for case in fallen(compared)] if compared else []


def comparison_lines(compared: ComparisonResult | None) -> list[str]:
    """The verdict, then the cases that fell or flipped, then how the figures moved."""
    if compared is None:
        return []
    head = f"Against baseline {compared.baseline_run_id}: {compared.verdict.replace('_', ' ')}. {compared.reason}"
    moves = ", ".join(f"{what} {before} to {after}" for what, before, after in changes(compared))
    flips = [f"{heading} ({len(ids):,}): {listed(ids)}" for heading, _, ids in group_changed_cases(compared)]
    return [head, *fell_lines(compared), *flips, f"From the baseline, over the paired cases: {moves}"]


def headlines(compared: ComparisonResult | None) -> list[str]:
    """Summarise the comparison, with the most important line first."""
    return broken_lines(compared) + comparison_lines(compared)


def ci_notes(run: DecidedRun) -> list[str]:
    """The comparison and the notes, for the formats that have only one place for them."""
    return comparison_lines(run.comparison) + notes(run) + partial_costs(run)


def cleared(run: DecidedRun) -> set[str]:
    """The failures that confirming cleared. With no policy each case must pass, so none is."""
    return set(run.comparison.cleared) if run.comparison and run.quality_policy else set()
