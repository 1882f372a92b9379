"""Compare a run with a baseline, case by case."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ..errors.safe_text import plural
from ..records.results import CaseResult
from ..records.runs import Baseline, ComparisonResult, ComparisonVerdict, Summary
from . import stats
from .sampling import attempts_of, is_error

ALPHA = 0.05
CHANGES = ("pass_rate", "avg_score", "avg_cost_usd", "avg_latency_ms")


def _counts(result: CaseResult) -> tuple[int, int, int]:
    """A case's attempts that passed, that were measured, and that were made."""
    attempts = attempts_of(result)
    measured = [attempt["passed"] for attempt in attempts if not is_error(attempt)]
    return sum(measured), len(measured), len(attempts)


def baseline(run_id: str, summary: Summary, finished: bool, results: Iterable[CaseResult]) -> Baseline:
    cases = {}
    for result in results:
        passes, measured, _ = _counts(result)
        cases[result["test_case_id"]] = passes, measured, result["passed"]
    return {"id": run_id, "finished": finished, "summary": summary, "cases": cases}


def show_p(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.4g}"


class Comparison:
    """Takes the new run's results as they stream past. It uses up the ``cases`` of ``older``."""

    def __init__(self, older: Baseline) -> None:
        self._older = older
        self._measured: Counter[stats.Stratum] = Counter()
        self._errors_as_failures: Counter[stats.Stratum] = Counter()
        self._ids: dict[str, list[str]] = {"regressed": [], "improved": [], "added": []}
        self.added_and_failing = 0

    def add(self, result: CaseResult) -> None:
        case_id = result["test_case_id"]
        if case_id not in self._older["cases"]:
            self._ids["added"].append(case_id)
            self.added_and_failing += not all(attempt["passed"] for attempt in attempts_of(result))
            return
        old_passes, old_measured, old_passed = self._older["cases"].pop(case_id)
        passes, measured, made = _counts(result)
        if not old_measured:
            return
        if measured:
            self._measured[old_passes, old_measured, passes, measured] += 1
        self._errors_as_failures[old_passes, old_measured, passes, made] += 1
        if old_passed and result["status"] == "failed":
            self._ids["regressed"].append(case_id)
        elif result["passed"] and not old_passed:
            self._ids["improved"].append(case_id)

    def passed_and_gone(self) -> int:
        return sum(passed for _, _, passed in self._older["cases"].values())

    def conclude(self, summary: Summary, finished: bool, alpha: float = ALPHA) -> ComparisonResult:
        before: Mapping[str, Any] = self._older["summary"]
        after: Mapping[str, Any] = summary
        paired, p = sum(self._measured.values()), stats.p_fewer(self._measured)
        verdict, reason = self._verdict(p, alpha, paired, summary, finished)
        return {
            "verdict": verdict,
            "reason": reason,
            "p_value": p,
            "alpha": alpha,
            "paired": paired,
            "regressed": self._ids["regressed"],
            "improved": self._ids["improved"],
            "added": self._ids["added"],
            "removed": list(self._older["cases"]),
            "baseline_run_id": self._older["id"],
            "changes": {key: {"baseline": before[key], "run": after[key]} for key in CHANGES},
        }

    def _verdict(
        self, p: float, alpha: float, paired: int, summary: Summary, finished: bool
    ) -> tuple[ComparisonVerdict, str]:
        def significant(p: float) -> bool:
            return p <= alpha + 1e-12

        has_errors = self._measured != self._errors_as_failures
        if not (finished and self._older["finished"]):
            return "unavailable", f"The {'baseline' if finished else 'run'} is unfinished, or is only one shard"
        if not paired or 2 * paired < summary["total"]:
            return (
                "unavailable",
                f"Only {paired} of {plural(summary['total'], 'case')} were measured in both runs, by id",
            )
        if significant(p):
            return "regressed", f"Attempts pass less often than chance explains ({show_p(p)})"
        if has_errors and significant(stats.p_fewer(self._errors_as_failures)):
            return "unavailable", "Errors could hide a regression; retry the run"
        if significant(better := stats.p_more(self._measured)):
            return "improved", f"Attempts pass more often than chance explains ({show_p(better)})"
        if not stats.varying(self._measured):
            errors = ", but errored attempts were left out" if has_errors else ""
            return "no_clear_change", f"Each paired case went the same way in every attempt of both runs{errors}"
        if not significant(least := stats.least_p(self._measured)):
            return "no_clear_change", (
                f"The runs are too small to show a regression of this size ({show_p(p)}; at its worst it would give "
                f"{show_p(least)}, and it takes {alpha}); more samples or more cases would help"
            )
        return (
            "no_clear_change",
            f"Chance can explain the difference ({show_p(p)}), which does not rule out a small one",
        )
