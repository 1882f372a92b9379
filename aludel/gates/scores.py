"""Compare each check's scores with a baseline's, so that a fall shows even where every case still passes."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import ComparisonVerdict, FallenCase, ScoreChange
from . import permutation
from .confirmation import Counts
from .permutation import Scores
from .stats import is_significant, show_p

TOLERANCE = 5.0  # Points, unless a rule names the score.
WORST = 10  # How many of the cases that fell most are named, or drawn for once the run has regressed anyway.
CaseScores = Mapping[str, Sequence[float]]  # By a check's id, or else its type: its score in each attempt that has one.
_Pairs = Counter[tuple[Scores, Scores]]  # How many cases have these old and these new scores.


def scores_of(case: StoredCase, result: CaseResult) -> dict[str, list[float]]:
    """Checks of one name count as their mean, and only in an attempt that measured them all."""
    names = [assertion.label for assertion in case.assertions]
    found: dict[str, list[float]] = {name: [] for name in names}
    for attempt in result.planned_attempts:
        scores: dict[str, list[float]] = {}
        for name, check in zip(names, attempt.assertion_results, strict=False):
            scores.setdefault(name, []).append(check.score if check.is_measured else math.nan)
        for name, each in scores.items():
            if not math.isnan(mean := sum(each) / len(each)):
                found[name].append(mean)
    return found


def graded_in(result: CaseResult) -> set[str]:
    """The names of the checks that gave a score between 0 and 100."""
    checks = (check for attempt in result.planned_attempts for check in attempt.assertion_results)
    return {check.label for check in checks if 0 < check.score < 100}


class Finding(NamedTuple):
    """What the test of one score shows."""

    verdict: ComparisonVerdict
    reason: str
    fall: float | None = None  # In points.
    paired: int = 0


class ScoreComparison:
    """Takes each paired case's scores. Cases with the same scores are only counted, so passes and fails cost little."""

    def __init__(self, tolerances: Mapping[str, float]) -> None:
        self._tolerances = tolerances
        self._measured: dict[str, _Pairs] = defaultdict(Counter)
        self._errors_as_zero: dict[str, _Pairs] = defaultdict(Counter)
        self.graded: set[str] = set()
        self._p_values: dict[tuple[str, bool, float], float] = {}
        self._fallen: dict[str, list[FallenCase]] = defaultdict(list)

    def add(
        self, case_id: str, old: Mapping[str, Scores], new: CaseScores, counts: tuple[Counts, Counts], needed: int
    ) -> None:
        """``counts`` are those of the case's attempts in the baseline, and now.

        If it has fewer scores than are ``needed``, the missing ones may have been 0.
        """
        for name, scores in new.items():
            measured = self._measured[name]  # This also records that the run has a check of this name.
            if before := old.get(name):
                after = tuple(scores)
                if after:
                    measured[before, after] += 1
                    self._note_fall(case_id, name, before, after, counts)
                if at_worst := after + (0.0,) * (needed - len(after)):
                    self._errors_as_zero[name][before, at_worst] += 1

    def _note_fall(self, case_id: str, name: str, old: Scores, new: Scores, counts: tuple[Counts, Counts]) -> None:
        before, after = round(sum(old) / len(old), 4), round(sum(new) / len(new), 4)
        if after < before:
            case = FallenCase(case_id, counts[0].passed, counts[0].measured, counts[1].passed, counts[1].measured)
            case.metric, case.baseline_score, case.score = name, before, after
            self._fallen[name].append(case)
            if len(self._fallen[name]) > 100 * WORST:
                self._fallen[name] = _worst(self._fallen[name])

    def _fell_too_far(self, name: str) -> bool:
        return _fall_in_points(self._measured[name]) > self._tolerances.get(name, TOLERANCE)

    def fell_most(self) -> list[FallenCase]:
        """The cases that lost the most points, in the scores whose mean fell by more than is tolerated."""
        names = [name for name in self._fallen if name in self.graded or name in self._tolerances]
        return _worst([case for name in names if self._fell_too_far(name) for case in self._fallen[name]])

    def least_p(self, alpha: float) -> float:
        """The least p of the scores that fell by more than is tolerated, scaled to be held against ``alpha``."""
        names = self._names()
        scaled = [len(names) * self._p_value(name, alpha / len(names)) for name in names if self._fell_too_far(name)]
        return min([1.0, *scaled])

    def _names(self) -> list[str]:
        return [name for name, pairs in self._measured.items() if name in self.graded and pairs]

    def _p_value(self, name: str, level: float, errors_as_zero: bool = False) -> float:
        key = name, errors_as_zero, level
        if key not in self._p_values:
            pairs = self._errors_as_zero if errors_as_zero else self._measured
            self._p_values[key] = permutation.p_lower(pairs[name], level)
        return self._p_values[key]

    def changes(self, alpha: float) -> list[ScoreChange]:
        """An entry for each check whose scores are not all 0 or 100."""
        found: list[ScoreChange] = []
        for name in (names := self._names()):
            pairs = self._measured[name]
            before, after = _mean_scores(pairs)
            p = self._p_value(name, alpha / len(names))
            found.append(ScoreChange(name, round(before, 4), round(after, 4), pairs.total(), p))
        return found

    def gone(self) -> list[str]:
        """The checks that graded the baseline's cases, and that those cases no longer have."""
        return sorted(self.graded - self._measured.keys())

    def findings(self, alpha: float) -> list[Finding]:
        """The test of each such score, with ``alpha`` shared among them."""
        names = self._names()
        found = [self.test(name, self._tolerances.get(name, TOLERANCE), alpha / len(names)) for name in names]
        gone = self.gone()
        new = [name for name in self._measured if name in self.graded and name not in self._errors_as_zero]
        if gone and new:  # As when a check is renamed.
            reason = f"The score of {gone[0]} is gone and that of {new[0]} is new, so neither is compared"
            found.append(Finding("unavailable", f"{reason}; record a new baseline"))
        return found

    def test(self, name: str, tolerance: float, level: float) -> Finding:
        """Whether a score fell by more than ``tolerance`` points, and by more than chance explains."""
        pairs, at_worst = self._measured.get(name), self._errors_as_zero.get(name, Counter())
        if not pairs:
            hint = "retry the run" if at_worst else "name a check by its id, or else its type, that both runs have"
            return Finding("unavailable", f"No case has a score for {name} in both runs; {hint}")
        before, after = _mean_scores(pairs)
        fall = _fall_in_points(pairs)
        errors_could_matter = at_worst != pairs and _fall_in_points(at_worst) > tolerance
        moved = f"The score of {name} fell from {before:.1f} to {after:.1f}"
        verdict: ComparisonVerdict = "unavailable"
        if fall > tolerance and is_significant(p := self._p_value(name, level), level):
            verdict, reason = "regressed", f"{moved}, more than chance explains ({show_p(p)})"
        elif errors_could_matter and is_significant(self._p_value(name, level, errors_as_zero=True), level):
            reason = f"Errors could hide a fall in the score of {name}; retry the run"
        elif fall > tolerance and not is_significant(permutation.least_p(pairs), level):
            reason = f"{moved}, and runs this small can show no regression; add samples or cases"
        else:
            verdict, reason = "no_clear_change", ""
        return Finding(verdict, reason, fall, pairs.total())


def _worst(cases: list[FallenCase]) -> list[FallenCase]:
    return heapq.nlargest(WORST, cases, key=lambda case: case.baseline_score - case.score)


def _mean_scores(pairs: _Pairs) -> tuple[float, float]:
    """The mean over the cases in the baseline, and now."""
    before = math.fsum(count * sum(old) / len(old) for (old, _), count in pairs.items())
    after = math.fsum(count * sum(new) / len(new) for (_, new), count in pairs.items())
    return before / pairs.total(), after / pairs.total()


def _fall_in_points(pairs: _Pairs) -> float:
    before, after = _mean_scores(pairs)
    return round(before - after, 9)
