"""Measure how well a run's checks agree with the labels of its cases."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ..core.safe_text import plural
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import Status
from ..records.studies import Calibration
from .rules import figure
from .stats import wilson


class ConfusionTable(NamedTuple):
    """How many verdicts of each kind agree with their labels, and how many do not."""

    true_passes: int
    false_passes: int
    true_fails: int
    false_fails: int

    def agreed(self) -> int:
        return self.true_passes + self.true_fails

    def kappa(self) -> float | None:
        """Agreement beyond what chance would give (Cohen, 1960), or ``None`` if the labels are all alike."""
        total, good = sum(self), self.true_passes + self.false_fails
        passed = self.true_passes + self.false_passes
        if good in (0, total):
            return None
        by_chance = good * passed + (total - good) * (total - passed)
        return (total * self.agreed() - by_chance) / (total * total - by_chance)


def _has_one_threshold(case: StoredCase) -> bool:
    check, *others = case.assertions
    return "threshold" in check.readers and not others and not check.negate


def _best_threshold(scores: Counter[tuple[float, bool]]) -> float:
    """The threshold that agrees with most labels; among equals, the one with the best kappa."""
    good = sum(count for (_, label), count in scores.items() if label)
    bad, true_passes, false_passes = scores.total() - good, 0, 0
    ranked = []
    for score in sorted({score for score, _ in scores}, reverse=True):
        true_passes, false_passes = true_passes + scores[score, True], false_passes + scores[score, False]
        table = ConfusionTable(true_passes, false_passes, bad - false_passes, good - true_passes)
        ranked.append((table.agreed(), table.kappa(), score))
    return max(ranked)[2]


def _status(kappa: float | None, errored: int, pending: int, minimum: float) -> tuple[Status, str | None]:
    if pending:
        return "unavailable", f"The run is unfinished, with {plural(pending, 'case')} pending"
    if errored:
        return "unavailable", f"{plural(errored, 'case')} could not be checked, and the figures leave those out"
    if kappa is None:
        return "unavailable", "The labels are all alike; it takes outputs that should pass and outputs that should not"
    if kappa < minimum:
        return "failed", f"Kappa is {figure(kappa, minimum)}, below the minimum of {minimum}"
    return "passed", None


def measure(run_id: str, rows: Iterable[tuple[StoredCase, CaseResult]], minimum_kappa: float) -> Calibration:
    verdicts: Counter[tuple[bool, bool]] = Counter()  # By what the checks said, and what the label says.
    scores: Counter[tuple[float, bool]] = Counter()
    kinds, disagreements = set(), []
    errored = pending = 0
    for case, result in rows:
        if result.status == "pending":
            pending += 1
        elif result.is_errored:
            errored += 1
        else:
            verdicts[result.passed, bool(case.label)] += 1
            scores[result.assertion_results[0].score, bool(case.label)] += 1
            kinds.add(case.assertions[0].type if _has_one_threshold(case) else None)
            if result.passed != case.label:
                disagreements.append(case.id)
    table = ConfusionTable(verdicts[True, True], verdicts[True, False], verdicts[False, False], verdicts[False, True])
    kappa, total = table.kappa(), sum(table)
    status, reason = _status(kappa, errored, pending, minimum_kappa)
    can_be_fitted = kappa is not None and len(kinds) == 1 and None not in kinds
    return {
        "type": "aludel_calibration",
        "schema_version": 1,
        "status": status,
        "reason": reason,
        "suite_run_id": run_id,
        "true_passes": table.true_passes,
        "false_passes": table.false_passes,
        "true_fails": table.true_fails,
        "false_fails": table.false_fails,
        "errored": errored,
        "agreement": table.agreed() / total if total else None,
        "agreement_interval": list(wilson(table.agreed(), total)),
        "kappa": kappa,
        "disagreements": disagreements,
        "best_threshold": _best_threshold(scores) if can_be_fitted else None,
    }
