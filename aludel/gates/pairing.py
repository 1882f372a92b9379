"""What a comparison keeps of each case: its counts, its figures, and digests that show whether it was edited."""

from __future__ import annotations

from zlib import crc32

from ..inputs.decimals import exactly
from ..inputs.values import as_text
from ..providers import recorded
from ..providers.pricing import dollars
from ..records.cases import StoredCase
from ..records.ids import canonical
from ..records.results import CaseResult
from ..records.runs import CountedCase
from .confirmation import counts
from .sampling import attempts_of
from .scores import graded_in, scores_of
from .stats import rounded
from .summary import Sum, mean_score

UNKNOWN = 0  # In place of a digest.


def _digest(value: object) -> int:
    return crc32(canonical(value).encode()) or 1


def digests_of(case: StoredCase, is_log: bool) -> tuple[int, int, int]:
    """Of what the case asks, of its other variables, and of its checks.

    An export without outputs has none of these. A log's other columns, such as a time, were never sent.
    """
    if case.is_bare:
        return UNKNOWN, UNKNOWN, UNKNOWN
    variables = {name: as_text(value) for name, value in case.variables.items() if name not in recorded.KEYS}
    asked = [variables.pop("input", None), case.messages or None, [turn["input"] for turn in case.turns] or None]
    documents = [document["digest"] for document in case.documents]
    return (
        _digest([asked, documents]) if any(asked) else UNKNOWN,
        UNKNOWN if is_log else _digest([variables, documents]),
        _digest(case.assertions),
    )


def counted(case: StoredCase, result: CaseResult, is_log: bool) -> CountedCase:
    attempts = attempts_of(result)
    passes, measured, _ = counts(attempts)
    return CountedCase(
        case.id,
        passes,
        measured,
        result["passed"],
        scores=scores_of(case, result),
        graded=sorted(graded_in(result)),
        digests=digests_of(case, is_log),
        score=result["score"],
        costs=[attempt["cost_usd"] for attempt in attempts if attempt["cost_usd"] is not None],
        latencies=[attempt["latency_ms"] for attempt in attempts if attempt["latency_ms"] is not None],
    )


class Figures:
    """The figures of a run's summary that a comparison shows, over some of its cases."""

    def __init__(self) -> None:
        self._cases = self._passed = 0
        self._score, self._cost, self._latency = Sum(), Sum(), Sum()

    @exactly
    def add(self, case: CountedCase) -> None:
        self._cases += 1
        self._passed += case.passed
        self._score.add(case.score)
        for cost in case.costs:
            self._cost.add(cost)
        for latency in case.latencies:
            self._latency.add(latency)

    @exactly
    def as_json(self) -> dict[str, float | str | None]:
        cost, latency = self._cost, self._latency
        return {
            "pass_rate": rounded(100 * self._passed / self._cases, 2) if self._cases else None,
            "avg_score": mean_score(float(self._score.total), self._score.count),
            "avg_cost_usd": dollars(round(cost.total / cost.count, 12)) if cost.count else None,
            "avg_latency_ms": round(latency.total / latency.count) if latency.count else None,
        }
