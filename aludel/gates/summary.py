"""Add up a run's results in one pass, in constant memory."""

from __future__ import annotations

from decimal import Decimal

from ..inputs.decimals import exactly
from ..metrics.any_of import leaf_results
from ..providers.pricing import dollars
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import Summary
from .metric_figures import MetricTally
from .sampling import attempts_of, every_attempt, is_errored, is_excused
from .stats import rounded, wilson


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
