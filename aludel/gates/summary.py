"""Add up a run's results, in all and metric by metric, in one pass and in constant memory."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from ..inputs.decimals import exactly
from ..metrics.any_of import leaf_results
from ..providers.pricing import dollars
from ..records import Json
from ..records.cases import StoredCase
from ..records.results import CaseResult, CheckResult
from ..records.runs import MetricFigures, Summary
from .sampling import attempts_of, every_attempt, is_errored, is_excused, is_measured
from .stats import rounded, wilson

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


class Tally:
    def __init__(self) -> None:
        self.cases = {"passed": 0, "failed": 0, "pending": 0}
        self.errored = self.scored = self.reused = self.retried = self.priced = self.timed = 0
        self.excused = 0
        self.now_passing: list[str] = []
        self.score = 0.0
        self.cost = self.latency = Decimal(0)
        self.judge_cost: Decimal | None = None
        self.spent: Decimal | None = Decimal(0)  # None once a cost is unknown.
        self.every_attempt_passed, self.replayed = True, False
        self._metrics = MetricTally()

    @exactly
    def add(self, case: StoredCase, result: CaseResult) -> None:
        self._metrics.add(case, result)
        self.cases[result["status"]] += 1
        self.errored += is_errored(result)
        if "known_failure" in result:
            self.excused += is_excused(result)
            if result["passed"]:
                self.now_passing.append(case["id"])
        self.retried += bool(result.get("retry_count"))
        if result["score"] is not None:
            self.scored += 1
            self.score += result["score"]
        for attempt in (*every_attempt(result), *result.get("previous_attempts", ())):
            spent = attempt.get("spent_usd")
            self.spent = None if spent is None or self.spent is None else self.spent + Decimal(spent)
        for attempt in every_attempt(result):
            self.replayed |= "replayed" in attempt
            if attempt["artifacts"]:
                self.reused += sum(call["reused"] for call in attempt["artifacts"]["calls"])
        for attempt in attempts_of(result):
            self.every_attempt_passed &= attempt["passed"]
            if attempt["cost_usd"] is not None:
                self.priced += 1
                self.cost += Decimal(attempt["cost_usd"])
            if attempt["latency_ms"] is not None:
                self.timed += 1
                self.latency += Decimal(str(attempt["latency_ms"]))
            for _, check in leaf_results(case["assertions"], attempt["assertion_results"]):
                if (cost := check["evaluator"].get("cost_usd")) is not None:
                    self.judge_cost = (self.judge_cost or 0) + Decimal(cost)

    @exactly
    def summary(self) -> Summary:
        passed, total = self.cases["passed"], sum(self.cases.values())
        return {
            "passed": passed,
            "failed": self.cases["failed"],
            "errored": self.errored,
            "pending": self.cases["pending"],
            "known_failures": self.excused,
            "total": total,
            "pass_rate": rounded(100 * passed / total, 2) if total else 0.0,
            "pass_rate_interval": [rounded(100 * end, 2) for end in wilson(passed, total)],
            "avg_score": f"{rounded(self.score / self.scored, 1):.1f}" if self.scored else None,
            "avg_cost_usd": dollars(round(self.cost / self.priced, 12)) if self.priced else None,
            "total_cost_usd": dollars(self.cost) if self.priced else None,
            "judge_cost_usd": dollars(self.judge_cost),
            "spent_usd": dollars(self.spent),
            "cost_sample_count": self.priced,
            "avg_latency_ms": round(self.latency / self.timed) if self.timed else None,
            "total_latency_ms": round(self.latency) if self.timed else None,
            "latency_sample_count": self.timed,
            "metrics": self._metrics.figures(),
        }
