"""The sentences that say how a run compares with its baseline."""

from collections.abc import Callable, Iterator
from typing import Any

from ..gates.runs import DecidedRun
from ..gates.stats import MAX_NAMED, listed, percent
from ..records.runs import ComparisonResult, FallenCase
from .sentences import format_mean_cost, notes, partial_costs

_CHANGES: dict[str, tuple[str, Callable[[Any], str]]] = {
    "pass_rate": ("pass rate", lambda rate: percent(float(rate))),
    "attempt_pass_rate": ("measured attempts passed", lambda rate: percent(float(rate))),
    "avg_score": ("mean score", str),
    "avg_cost_usd": ("cost per call", format_mean_cost),
    "avg_latency_ms": ("latency", "{} ms".format),
}
UNMEASURED_BEFORE = "Unmeasured before"


def group_changed_cases(compared: ComparisonResult) -> list[tuple[str, str, list[str]]]:
    """For each way in which cases changed, return a heading, a short name, and the ids of those cases."""
    cleared = set(compared.cleared)
    groups = [
        ("No longer passing", "Regressed", [one for one in compared.regressed if one not in cleared]),
        ("Did not pass at first, but more attempts cleared them", "Cleared", compared.cleared),
        ("Failing, and not measured in the baseline", UNMEASURED_BEFORE, compared.unmeasured_and_failing),
        ("Now passing", "Improved", compared.improved),
        ("Added", "Added", compared.added),
        ("Removed", "Removed", compared.removed),
        ("Edited", "Edited", compared.edited),
    ]
    return [(heading, name, ids) for heading, name, ids in groups if ids]


def list_changes(compared: ComparisonResult) -> Iterator[tuple[str, str, str]]:
    """Yield each figure that either run has: its name, its value in the baseline, and its value now."""
    for key, (what, form) in _CHANGES.items():
        if key not in compared.changes:
            continue
        ends = [compared.changes[key]["baseline"], compared.changes[key]["run"]]
        if ends != [None, None]:
            before, after = ("unknown" if end is None else form(end) for end in ends)
            yield what, before, after
    for score in compared.scores:
        yield f"score of {score.metric}", f"{score.baseline:.1f}", f"{score.run:.1f}"


def describe_fall(case: FallenCase) -> str:
    if case.metric:
        scores = f"{case.baseline_score:.1f} for {case.metric} in the baseline, and {case.score:.1f} now"
        return f"{case.test_case_id} scored {scores}"
    before = f"{case.baseline_passed} of {case.baseline_attempts}"
    return f"{case.test_case_id} passed {before} in the baseline, and {case.passed} of {case.attempts} now"


def broken_lines(compared: ComparisonResult | None, limit: int = MAX_NAMED) -> list[str]:
    """Name the cases that are known to be broken, with which every report starts."""
    broken = list(describe_broken(compared).values())
    more = [f"Broken: {len(broken) - limit:,} more cases"] if len(broken) > limit else []
    return [*(f"Broken: {fall}" for fall in broken[:limit]), *more]


def describe_broken(compared: ComparisonResult | None) -> dict[str, str]:
    """Say how each broken case fell, by its id. If the case was edited, the app may not be at fault."""
    if compared is None:
        return {}
    falls = {case.test_case_id: describe_fall(case) for case in compared.broken}
    for case_id in falls.keys() & compared.edited:
        falls[case_id] += ", but the case was edited"
    return falls


def select_fallen(compared: ComparisonResult) -> list[FallenCase]:
    """Select the cases that fell most, other than those that are known to be broken."""
    broken = describe_broken(compared)
    return [case for case in compared.fell_most if case.test_case_id not in broken]


def describe_falls(compared: ComparisonResult | None) -> list[str]:
    return [f"Fell most: {describe_fall(case)}" for case in select_fallen(compared)] if compared else []


def describe_comparison(compared: ComparisonResult | None) -> list[str]:
    """Give the verdict, then the cases that fell or flipped, then how the figures moved."""
    if compared is None:
        return []
    head = f"Against baseline {compared.baseline_run_id}: {compared.verdict.replace('_', ' ')}. {compared.reason}"
    moves = ", ".join(f"{what} {before} to {after}" for what, before, after in list_changes(compared))
    flips = [f"{heading} ({len(ids):,}): {listed(ids)}" for heading, _, ids in group_changed_cases(compared)]
    return [head, *describe_falls(compared), *flips, f"Change for the cases in both runs: {moves}"]


def summarise(compared: ComparisonResult | None) -> list[str]:
    """Summarise the comparison, with the most important line first."""
    return broken_lines(compared) + describe_comparison(compared)


def list_ci_notes(run: DecidedRun) -> list[str]:
    """List the comparison and the notes, for the formats that have only one place for them."""
    return describe_comparison(run.comparison) + notes(run) + partial_costs(run)


def find_cleared(run: DecidedRun) -> set[str]:
    """Return the failed cases that passed when they were confirmed. With no policy, every failure counts."""
    return set(run.comparison.cleared) if run.comparison and run.quality_policy else set()
