"""Add up a run's results, in all and metric by metric, in one pass and in constant memory."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import zip_longest
from typing import NamedTuple

from ..core.decimals import dollars
from ..core.results import CheckResult
from ..metrics.base import Check
from ..metrics.judges.positions import RESULTS, Positions, is_order_dependent, pairs_in
from ..metrics.scoring import leaf_results
from ..records.cases import StoredCase
from ..records.results import Attempt, CaseResult, CaseStatus
from ..records.runs import MetricFigures, Summary
from .stats import pass_all, pass_at, rounded, wilson

Confusion = Counter[tuple[str, str]]  # By the label expected and the label read, which is "" for none.


def checks_of(case: StoredCase, result: CaseResult) -> Iterator[tuple[Check, CheckResult | None]]:
    """Each assertion with its check, for each attempt. Where the call failed, there is no check."""
    for attempt in result.planned_attempts:
        if attempt.error:
            yield from ((assertion, None) for assertion in case.assertions)
        else:
            yield from zip(case.assertions, attempt.assertion_results, strict=False)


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


def _mean_score(total: float, count: int) -> str | None:
    return f"{rounded(total / count, 1):.1f}" if count else None


@dataclass
class _Counts:
    """The checks of one metric."""

    passed: int = 0
    failed: int = 0
    errored: int = 0
    score: float = 0.0
    confusion: Confusion = field(default_factory=Counter)
    pairs: Counter[str] = field(default_factory=Counter)

    def add(self, assertion: Check, check: CheckResult | None) -> None:
        if check is None or not check.is_measured:
            self.errored += 1
            return
        self.score += check.score
        if check.passed:
            self.passed += 1
        else:
            self.failed += 1
        if assertion.classifies:
            self.confusion[assertion.labels_of(check)] += 1
        for _, choices in pairs_in([check]) if check.metadata else ():
            self.pairs[RESULTS.get(choices, "ties")] += 1
            self.pairs["order_dependent"] += is_order_dependent(choices)

    def figures(self) -> MetricFigures:
        avg_score = _mean_score(self.score, self.passed + self.failed)
        found = MetricFigures(self.passed, self.failed, self.errored, avg_score)
        if pairs := self.pairs:
            found.wins, found.losses, found.ties = pairs["wins"], pairs["losses"], pairs["ties"]
            found.order_dependent = pairs["order_dependent"]
        if self.confusion:
            found.macro_f1, found.confusion = macro_f1(self.confusion), {}
            for (expected, read), count in sorted(self.confusion.items()):
                found.confusion.setdefault(expected, {})[read] = count
        return found


@dataclass
class Sum:
    """A sum of the amounts that are known, with how many there were."""

    total: Decimal = Decimal(0)
    count: int = 0

    def add(self, amount: float | str | None) -> None:
        if amount is not None:
            self.total += Decimal(str(amount))
            self.count += 1


class Means(NamedTuple):
    pass_rate: float | None
    avg_score: str | None
    avg_cost_usd: str | None
    avg_latency_ms: int | None


class Figures:
    """The means that a summary and a comparison both show. Its caller sets the decimal context."""

    def __init__(self) -> None:
        self._cases = self._passed = self._scored = 0
        self._score = 0.0
        self.cost, self.latency = Sum(), Sum()

    def add(
        self, passed: bool, score: float | None, costs: Iterable[str | None], latencies: Iterable[float | None]
    ) -> None:
        """Take one case, with the cost and the latency of each of its attempts."""
        self._cases += 1
        self._passed += passed
        if score is not None:
            self._scored += 1
            self._score += score
        for cost in costs:
            self.cost.add(cost)
        for latency in latencies:
            self.latency.add(latency)

    def means(self) -> Means:
        cost, latency = self.cost, self.latency
        return Means(
            pass_rate=rounded(100 * self._passed / self._cases, 2) if self._cases else None,
            avg_score=_mean_score(self._score, self._scored),
            avg_cost_usd=dollars(round(cost.total / cost.count, 12)) if cost.count else None,
            avg_latency_ms=round(latency.total / latency.count) if latency.count else None,
        )


class Totals:
    """Takes a run's results one at a time. Its caller sets the decimal context."""

    def __init__(self, samples: int) -> None:
        self._samples = samples
        self._passes: Counter[int] = Counter()  # The finished cases, by how many of their attempts passed.
        self.retried = self.reused = 0
        self.now_passing: list[str] = []
        self.every_attempt_passed, self.replayed = True, False
        self.statuses: Counter[CaseStatus] = Counter()
        self._errored = self._excused = 0
        self._figures, self._judge_cost, self._spent = Figures(), Sum(), Sum()
        self._attempts = 0
        self.positions = Positions()
        self._metrics: dict[str, _Counts] = defaultdict(_Counts)

    def add(self, case: StoredCase, result: CaseResult) -> None:
        planned = result.planned_attempts
        self.statuses[result.status] += 1
        if self._samples > 1 and result.status != "pending":
            self._passes[sum(attempt.passed for attempt in planned)] += 1
        if not result.passed:
            self._errored += result.is_errored
            self._excused += result.is_excused
        elif result.known_failure:
            self.now_passing.append(case.id)
        self.retried += result.retry_count > 0
        costs, latencies = [one.cost_usd for one in planned], [one.latency_ms for one in planned]
        self._figures.add(result.passed, result.score, costs, latencies)
        for attempt in planned:
            self._add_planned(case, attempt)
        for attempt in (*planned, *(result.confirming_attempts or ())):
            self.replayed |= attempt.replayed
            for call in attempt.artifacts.calls if attempt.artifacts else ():
                self.reused += call.reused
            self._add_spent(attempt)
        for attempt in result.previous_attempts or ():
            self._add_spent(attempt)

    def _add_spent(self, attempt: Attempt) -> None:
        self._attempts += 1
        self._spent.add(attempt.spent_usd)

    def _add_planned(self, case: StoredCase, attempt: Attempt) -> None:
        self.every_attempt_passed &= attempt.passed
        was_judged = False
        for check, result in zip_longest(case.assertions, attempt.assertion_results):  # A failed call has no results.
            self._metrics[check.label].add(check, result)
            was_judged |= result is not None and result.evaluator.provider is not None
        if was_judged:
            self.positions.add(attempt.assertion_results)
            for _, result in leaf_results(case.assertions, attempt.assertion_results):
                self._judge_cost.add(result.evaluator.cost_usd)

    def _mean_for_each_k(self, estimate: Callable[[int, int, int], float]) -> dict[str, float]:
        """An estimate's mean over all cases, from 0 to 100, for each k. An unfinished case counts as 0."""
        means = {}
        for k in range(1, self._samples + 1):
            total = math.fsum(cases * estimate(k, passes, self._samples) for passes, cases in self._passes.items())
            means[str(k)] = rounded(100 * total / (self.statuses.total() or 1), 2)
        return means

    @property
    def checks(self) -> Collection[str]:
        """The names of the checks that were seen."""
        return self._metrics.keys()

    def summary(self) -> Summary:
        passed, total = self.statuses["passed"], self.statuses.total()
        cost, latency, means = self._figures.cost, self._figures.latency, self._figures.means()
        found = Summary(
            passed=passed,
            failed=self.statuses["failed"],
            errored=self._errored,
            pending=self.statuses["pending"],
            known_failures=self._excused,
            total=total,
            pass_rate=means.pass_rate or 0.0,
            pass_rate_interval=[rounded(100 * end, 2) for end in wilson(passed, total)],
            avg_score=means.avg_score,
            avg_cost_usd=means.avg_cost_usd,
            total_cost_usd=dollars(cost.total) if cost.count else None,
            judge_cost_usd=dollars(self._judge_cost.total) if self._judge_cost.count else None,
            spent_usd=dollars(self._spent.total) if self._spent.count == self._attempts else None,
            cost_sample_count=cost.count,
            avg_latency_ms=means.avg_latency_ms,
            total_latency_ms=round(latency.total) if latency.count else None,
            latency_sample_count=latency.count,
            metrics={name: counts.figures() for name, counts in self._metrics.items()},
        )
        if self._samples > 1:
            found.pass_at, found.pass_all = self._mean_for_each_k(pass_at), self._mean_for_each_k(pass_all)
        return found
