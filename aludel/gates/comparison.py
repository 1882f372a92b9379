"""Compare a run with a baseline, case by case."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ..errors.safe_text import plural
from ..records import Json
from . import stats
from .sampling import attempts_of, is_error

ALPHA = 0.05
CHANGES = ("pass_rate", "avg_score", "avg_cost_usd", "avg_latency_ms")


def _counts(result: Json) -> tuple[int, int, int]:
    """A case's attempts that passed, that were measured, and that were made."""
    attempts = attempts_of(result)
    measured = [attempt["passed"] for attempt in attempts if not is_error(attempt)]
    return sum(measured), len(measured), len(attempts)


def baseline(run_id: str, summary: Json, finished: bool, results: Iterable[Json]) -> Json:
    """All that a comparison needs of the older run."""
    cases = {result["test_case_id"]: (*_counts(result)[:2], result["passed"]) for result in results}
    return {"id": run_id, "finished": finished, "summary": summary, "cases": cases}


def show_p(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.4g}"


class Comparison:
    """Takes the new run's results as they stream past. It uses up the ``cases`` of ``older``."""

    def __init__(self, older: Json) -> None:
        self._older = older
        self._measured: Counter[stats.Stratum] = Counter()
        self._errors_as_failures: Counter[stats.Stratum] = Counter()
        self._ids: dict[str, list[str]] = {"regressed": [], "improved": [], "added": []}
        self.added_and_failing = 0

    def add(self, result: Json) -> None:
        case_id = result["test_case_id"]
        if case_id not in self._older["cases"]:
            self._ids["added"].append(case_id)
            self.added_and_failing += not all(attempt["passed"] for attempt in attempts_of(result))
            return
        old_passes, old_measured, old_passed = self._older["cases"].pop(case_id)
        passes, measured, made = _counts(result)
        if old_measured:
            self._measured[old_passes, old_measured, passes, measured] += bool(measured)
            self._errors_as_failures[old_passes, old_measured, passes, made] += 1
            if result["status"] == ("failed" if old_passed else "passed"):
                self._ids["regressed" if old_passed else "improved"].append(case_id)

    def passed_and_gone(self) -> int:
        return sum(passed for _, _, passed in self._older["cases"].values())

    def conclude(self, summary: Json, finished: bool, alpha: float = ALPHA) -> Json:
        paired, p = sum(self._measured.values()), stats.p_fewer(self._measured)
        verdict, reason = self._verdict(p, alpha, paired, summary, finished)
        return {
            "verdict": verdict,
            "reason": reason,
            "p_value": p,
            "alpha": alpha,
            "paired": paired,
            **self._ids,
            "removed": list(self._older["cases"]),
            "baseline_run_id": self._older["id"],
            "changes": {key: {"baseline": self._older["summary"][key], "run": summary[key]} for key in CHANGES},
        }

    def _verdict(self, p: float, alpha: float, paired: int, summary: Json, finished: bool) -> tuple[str, str]:
        def significant(p: float) -> bool:
            return p <= alpha + 1e-12

        if not (finished and self._older["finished"]):
            return "unavailable", f"The {'baseline' if finished else 'run'} is unfinished, or is only one shard"
        if not paired or 2 * paired < summary["total"]:
            return (
                "unavailable",
                f"Only {paired} of {plural(summary['total'], 'case')} were measured in both runs, by id",
            )
        if significant(p):
            return "regressed", f"Attempts pass less often than chance explains ({show_p(p)})"
        if +self._measured != self._errors_as_failures and significant(stats.p_fewer(self._errors_as_failures)):
            return "unavailable", "Errors could hide a regression; retry the run"
        if significant(better := stats.p_more(self._measured)):
            return "improved", f"Attempts pass more often than chance explains ({show_p(better)})"
        if not stats.varying(self._measured):
            errors = ", but errored attempts were left out" if +self._measured != self._errors_as_failures else ""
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
