"""Add up a run's checks metric by metric, with a classifier's confusion table and its macro F1."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..records import Json
from ..records.cases import StoredCase
from ..records.results import CaseResult, CheckResult
from ..records.runs import MetricFigures
from .sampling import attempts_of, is_measured
from .stats import rounded

Confusion = Counter[tuple[str, str]]  # By the label expected and the label read, which is "" for none.


def checks_of(case: StoredCase, result: CaseResult) -> Iterator[tuple[Json, CheckResult | None]]:
    """Each assertion with its check, for each attempt. Where the call failed, there is no check."""
    for attempt in attempts_of(result):
        if attempt["error"]:
            yield from ((assertion, None) for assertion in case["assertions"])
        else:
            yield from zip(case["assertions"], attempt["assertion_results"], strict=False)


def is_classification(assertion: Json) -> bool:
    return "labels" in assertion and assertion["type"] == "classification" and not assertion.get("negate")


def labels_of(assertion: Json, check: CheckResult) -> tuple[str, str]:
    """The label expected and the label read. Any accepted label that was read was the one expected."""
    read = str(check["metadata"].get("label") or "")
    return read if check["passed"] and read else str(assertion.get("expected")), read


def macro_f1(confusion: Confusion) -> float:
    """The mean F1 over the labels that were expected or read."""
    expected: Counter[str] = Counter()
    read: Counter[str] = Counter()
    for (wanted, got), count in confusion.items():
        expected[wanted] += count
        read[got] += count
    labels = (expected.keys() | read.keys()) - {""}
    scores = [2 * confusion[label, label] / (expected[label] + read[label]) for label in labels]
    return round(math.fsum(scores) / len(scores), 12) if scores else 0.0


@dataclass
class _Counts:
    passed: int = 0
    failed: int = 0
    errored: int = 0
    score: float = 0.0
    confusion: Confusion = field(default_factory=Counter)

    def figures(self) -> MetricFigures:
        measured = self.passed + self.failed
        found: MetricFigures = {
            "passed": self.passed,
            "failed": self.failed,
            "errored": self.errored,
            "avg_score": f"{rounded(self.score / measured, 1):.1f}" if measured else None,
        }
        if self.confusion:
            found["macro_f1"], found["confusion"] = macro_f1(self.confusion), {}
            for (expected, read), count in sorted(self.confusion.items()):
                found["confusion"].setdefault(expected, {})[read] = count
        return found


class MetricTally:
    def __init__(self) -> None:
        self._counts: dict[str, _Counts] = {}

    def add(self, case: StoredCase, result: CaseResult) -> None:
        for assertion, check in checks_of(case, result):
            name = assertion.get("id") or assertion["type"]
            counts = self._counts.get(name) or self._counts.setdefault(name, _Counts())
            if check is None or not is_measured(check):
                counts.errored += 1
                continue
            counts.score += check["score"]
            if check["passed"]:
                counts.passed += 1
            else:
                counts.failed += 1
            if is_classification(assertion):
                counts.confusion[labels_of(assertion, check)] += 1

    def figures(self) -> dict[str, MetricFigures]:
        return {name: counts.figures() for name, counts in self._counts.items()}
