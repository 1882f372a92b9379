"""Compare a run with a baseline, case by case."""

import heapq
import math
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import compress
from typing import NamedTuple

from ..core.decimals import with_decimal_context
from ..core.safe_text import plural
from ..records.cases import StoredCase
from ..records.ids import IdMap
from ..records.results import CaseResult
from ..records.runs import (
    Baseline,
    Change,
    ComparisonResult,
    ComparisonVerdict,
    Confirm,
    RunHeader,
    Summary,
)
from . import confirmation, stats, suspects
from .confirmation import Counts, counts
from .pairing import counted, was_edited
from .scores import WORST, Finding, ScoreComparison
from .stats import is_significant, listed, show_p
from .summary import Figures, Means
from .suspects import Decisions, Suspect

ALPHA = 0.05
CHANGES = ("pass_rate", "avg_score", "avg_cost_usd", "avg_latency_ms")


class _Outcome(NamedTuple):
    """How a case went in the baseline. Cases with equal outcomes share one object, to save memory."""

    passes: int
    measured: int
    passed: bool
    scores: tuple[tuple[str, tuple[float, ...]], ...]
    graded: tuple[str, ...]
    judges: tuple[str, ...]


class Comparison:
    """Pairs a run's results with a baseline's, one at a time.

    A run that ``is_its_own_baseline`` has the same errors on both sides, so they can hide no regression.
    """

    def __init__(
        self,
        older: Baseline,
        header: RunHeader,
        confirm: Confirm | None,
        tolerances: Mapping[str, float],
        is_its_own_baseline: bool = False,
    ) -> None:
        self._older, self._header, self._confirm = older, header, confirm
        self._is_its_own_baseline = is_its_own_baseline
        self.scores = ScoreComparison(tolerances)
        self._unpaired = IdMap()  # For each case of the baseline, its position in the sequences below.
        self._outcomes: list[_Outcome] = []
        self._digests = array("I")  # Three for each case.
        kinds: dict[_Outcome, _Outcome] = {}
        for position, case in enumerate(older.cases()):
            self._unpaired.add(case.id, position)
            scores = tuple((name, tuple(each)) for name, each in (case.scores or {}).items())
            outcome = _Outcome(case.passes, case.measured, case.passed, scores, tuple(case.graded), tuple(case.judges))
            self._outcomes.append(kinds.setdefault(outcome, outcome))
            self._digests.extend(case.digests)
        self._is_paired = bytearray(len(self._outcomes))
        self._figures = Figures()  # This run's, over the paired cases.
        self._edited: list[str] = []
        self._passed_before = 0
        self._measured: Counter[stats.Stratum] = Counter()
        self._errors_as_failures: Counter[stats.Stratum] = Counter()
        self._regressed: list[str] = []
        self._improved: list[str] = []
        self._added: list[str] = []
        self._suspects: list[Suspect] = []
        self._seen = self._confirming = self._errored_before = 0
        self._added_and_failing = 0
        self._has_another_judge = False
        self._unmeasured_and_failing: list[str] = []

    @with_decimal_context
    def add(self, case: StoredCase, result: CaseResult) -> bool:
        """Take a result, and tell whether the baseline measured its case."""
        case_id, position = result.test_case_id, self._seen
        self._seen += 1
        if self._confirm:
            self._confirming += len(result.confirming_attempts or ())
        known = self._unpaired.pop(case_id)
        is_failing = result.status == "failed" and not result.is_excused
        if known is None:
            self._added.append(case_id)
            self._added_and_failing += is_failing and case.has_generated_id
            return False
        old_passes, old_measured, old_passed, old_scores, graded, judges = self._outcomes[known]
        now = counted(case, result, self._header.is_log)
        if was_edited(self._digests[3 * known : 3 * known + 3], now.digests):
            self._edited.append(case_id)
        if judges and set(judges) - set(now.judges) and set(now.judges) - set(judges):  # One took another's place.
            self._has_another_judge = True
        if not old_measured:
            self._errored_before += 1
            if is_failing:
                self._unmeasured_and_failing.append(case_id)
            return False
        made = now.measured if self._is_its_own_baseline else len(result.planned_attempts)
        planned = Counts(now.passes, now.measured, made)
        old = Counts(old_passes, old_measured, old_measured)
        new = counts(result.every_attempt) if self._confirm else planned
        needed = 0 if self._confirm and new.measured else planned.made  # Then only errors that persist count.
        self.scores.add(case_id, dict(old_scores), now.scores or {}, (old, planned), needed)
        self.scores.graded.update(graded, now.graded)
        self._is_paired[known] = True
        self._passed_before += old_passed
        self._figures.add(now.passed, now.score, now.costs, now.latencies)
        if planned.measured:
            self._measured[old_passes, old_measured, planned.passed, planned.measured] += 1
        self._errors_as_failures[old_passes, old_measured, planned.passed, planned.made] += 1
        if old_passed and result.status == "failed":
            self._regressed.append(case_id)
        elif result.passed and not old_passed:
            self._improved.append(case_id)
        if planned.passed < planned.made and (self._confirm or max(old_measured, planned.made) > 1):
            self._suspects.append(Suspect(case_id, position, old, planned, new))
            if not self._confirm and len(self._suspects) > 100 * WORST:
                self._suspects = heapq.nlargest(WORST, self._suspects, key=Suspect.fall)
        return True

    def worth_drawing(self, alpha: float) -> list[tuple[Suspect, int]]:
        """The suspects that need more attempts, each with its limit."""
        if not (self._confirm and self._older.finished):
            return []
        level = confirmation.level(alpha, self._confirm["paired"])
        limits = [(one, confirmation.limit(one.old, level)) for one in self._suspects]
        found = [(one, most) for one, most in limits if not confirmation.is_cleared(one.planned, most)]
        is_an_outage = 2 * self._measured.total() < self._errors_as_failures.total()
        if is_an_outage or is_significant(stats.p_fewer(self._measured), alpha / 2):
            return heapq.nlargest(WORST, found, key=lambda pair: pair[0].fall())
        return found

    def conclude(
        self, summary: Summary, finished: bool, alpha: float = ALPHA, *, needs_power: bool = True
    ) -> ComparisonResult:
        """Give the verdict. With ``needs_power``, runs that are too small to show any regression are unavailable."""
        decided = Decisions()
        if self._confirm:
            decided = suspects.decide(self._suspects, confirmation.level(alpha, self._confirm["paired"]))
        p = stats.p_fewer(self._measured)
        verdict, reason = self._verdict(p, alpha, summary.total, finished, decided)
        if verdict == "no_clear_change" and needs_power and self._is_too_small(alpha):
            verdict = "unavailable"
            reason = f"A case fell, and runs this small can show no regression at {alpha}; add samples or cases"
        fell = suspects.fell_most(self._suspects, decided) if verdict == "regressed" else []
        if finished and self._older.finished and 2 * self._measured.total() >= summary.total:
            verdict, reason = _merge_score_verdicts(verdict, reason, self.scores.findings(alpha))
        return ComparisonResult(
            verdict=verdict,
            reason=". ".join([reason, *self._list_caveats()]),
            p_value=p,
            alpha=alpha,
            paired=self._measured.total(),
            scores=self.scores.changes(alpha),
            broken=decided.broken,
            cleared=decided.cleared,
            confirming_attempts=self._confirming,
            fell_most=fell + self.scores.fell_most(),
            regressed=self._regressed,
            improved=self._improved,
            added=self._added,
            removed=[case_id for case_id, _ in self._removed_cases()],
            edited=self._edited,
            unmeasured_and_failing=self._unmeasured_and_failing,
            baseline_run_id=self._older.id,
            changes=self._changes(),
        )

    def _list_caveats(self) -> Iterator[str]:
        """What differs between the runs, other than the app."""
        if self._errored_before and self._older.finished:
            yield f"In the baseline, every attempt errored on {plural(self._errored_before, 'case')}"
        if self._older.prompt_id not in (None, self._header.prompt_version.id):
            yield "The prompt changed"
        if self._older.provider_id not in (None, self._header.provider.id):
            yield "The provider changed"
        if self._has_another_judge:
            yield "The judge changed"
        if gone := self.scores.gone():
            yield f"This run no longer checks {listed(gone, 5)}"
        if self._older.aludel_version != self._header.aludel_version:
            yield "Another version of aludel made the baseline, so a check may have changed and not the app"

    def overall_p(self, compared: ComparisonResult) -> float:
        """The least p of all the tests that were made, scaled so that it can be held against alpha itself."""
        of_passes = compared.p_value
        if self._confirm:
            of_passes = 2 * min([of_passes, *(case.p_value * self._confirm["paired"] for case in compared.broken)])
        return min(of_passes, self.scores.least_p(compared.alpha))

    def _removed_cases(self) -> list[tuple[str, int]]:
        """The baseline's cases that this run lacks, with their positions. A selection says nothing of the others."""
        return [] if self._header.selection else sorted(self._unpaired.items(), key=lambda pair: pair[1])

    @with_decimal_context
    def _changes(self) -> dict[str, Change]:
        """The figures of both runs over the paired cases. Unless that is all of them, the baseline is read again."""
        before: Summary | Means = self._older.summary
        if not all(self._is_paired):
            figures = Figures()
            for case in compress(self._older.cases(), self._is_paired):
                figures.add(case.passed, case.score, case.costs, case.latencies)
            before = figures.means()
        after = self._figures.means()
        changes = {key: Change(baseline=getattr(before, key), run=getattr(after, key)) for key in CHANGES}
        if any(old_n != new_n for _, old_n, _, new_n in self._measured):  # Then the cases' pass rates are not alike.
            changes["attempt_pass_rate"] = _attempt_pass_rates(self._measured)
        return changes

    def _is_too_small(self, alpha: float) -> bool:
        """Whether a case fell, and not even a fall of every case from always to never would be significant."""
        fell = any(old * new_n > new * old_n for old, old_n, new, new_n in self._errors_as_failures)
        least = math.prod(math.comb(old_n + new_n, old_n) ** -n for (_, old_n, _, new_n), n in self._measured.items())
        return fell and not self._confirm and not is_significant(least, alpha)

    def _verdict(
        self, p: float, alpha: float, total: int, finished: bool, decided: Decisions
    ) -> tuple[ComparisonVerdict, str]:
        level, paired = alpha / 2 if self._confirm else alpha, self._measured.total()
        has_errors = self._measured != self._errors_as_failures
        if not (finished and self._older.finished):
            return "unavailable", f"The {'baseline' if finished else 'run'} is unfinished, or is only one shard"
        if decided.broken:
            return "regressed", f"{plural(len(decided.broken), 'case')} broke, as more attempts confirmed"
        if not paired or 2 * paired < total:
            reason = f"Only {paired} of {plural(total, 'case')} were measured in both runs"
            return "unavailable", reason
        if is_significant(p, level):
            return "regressed", f"Attempts pass less often than chance explains ({show_p(p)})"
        if has_errors and not self._confirm and is_significant(stats.p_fewer(self._errors_as_failures), level):
            return "unavailable", "Errors could hide a regression; retry the run"
        if decided.undecided:
            hint = "retry the run, or fix the crash and start a new run"
            return "unavailable", f"Errors or --max-cost left {listed(decided.undecided, 5)} undecided; {hint}"
        if decided.untestable:
            cause = "the baseline has too few samples to confirm a regression; fix the app, or record a new baseline"
            return "unavailable", f"No attempt of {listed(decided.untestable, 5)} passes now, but {cause}"
        if self._unmeasured_and_failing:
            return "unavailable", "A case fails that the baseline did not measure; record a new baseline"
        if self._added_and_failing and any(self._outcomes[position].passed for _, position in self._removed_cases()):
            return "unavailable", (
                "Cases that passed in the baseline are gone, and added ones fail; give cases ids, since an id made "
                "from the input changes with it, or record a new baseline"
            )
        better = stats.p_more(self._measured)
        selection = self._header.selection
        if selection and better < p and ("cases" in selection or not self._passed_before):
            return "no_clear_change", (
                "Cases that are selected for having failed often pass the next time by chance; run the whole suite"
            )
        if is_significant(better, alpha) and self._edited:
            return "no_clear_change", "Attempts pass more often, but edited cases may have become easier"
        if is_significant(better, alpha):
            return "improved", f"Attempts pass more often than chance explains ({show_p(better)})"
        if not stats.varying(self._measured):
            if has_errors:
                return "no_clear_change", "Nothing that was measured changed, but errors left some attempts unmeasured"
            return "no_clear_change", "Each paired case went the same way in every attempt of both runs"
        if better < p:
            return "no_clear_change", f"Attempts pass more often, but chance can explain that ({show_p(better)})"
        if self._confirming:
            return "no_clear_change", (
                f"Chance can explain the difference ({show_p(p)}), and {plural(self._confirming, 'more attempt')} "
                "showed no case to be broken; that does not rule out a small loss"
            )
        if not is_significant(least := stats.least_p(self._measured), level):
            return "no_clear_change", (
                f"The runs are too small to show a regression of this size ({show_p(p)}; at its worst it would give "
                f"{show_p(least)}, and it takes {level}); more samples or more cases would help"
            )
        reason = f"Chance can explain the difference ({show_p(p)}), which does not rule out a small one"
        return "no_clear_change", reason


def _attempt_pass_rates(measured: Counter[stats.Stratum]) -> Change:
    """The share of its measured attempts that a case passed, as a mean over the cases."""
    before = math.fsum(cases * old / old_n for (old, old_n, _, _), cases in measured.items())
    after = math.fsum(cases * new / new_n for (_, _, new, new_n), cases in measured.items())
    scale = 100 / measured.total()
    return Change(baseline=stats.rounded(scale * before, 2), run=stats.rounded(scale * after, 2))


def _merge_score_verdicts(
    verdict: ComparisonVerdict, reason: str, findings: list[Finding]
) -> tuple[ComparisonVerdict, str]:
    """The worse of the verdicts on passes and on scores, with the reasons that lead to it."""
    for worse in ("regressed", "unavailable"):
        reasons = [reason] if verdict == worse else []
        reasons += [finding.reason for finding in findings if finding.verdict == worse]
        if reasons:
            return worse, ". ".join(reasons)
    return verdict, reason
