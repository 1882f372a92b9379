"""What a comparison keeps of each case: its counts, its figures, and digests that show whether it was edited."""

from collections.abc import Sequence
from zlib import crc32

from ..core.ids import canonical
from ..core.values import as_text
from ..providers import recorded
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import CountedCase
from .confirmation import counts
from .scores import graded_in, scores_of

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
        _digest([check.to_json() for check in case.assertions]),
    )


def edits(before: Sequence[int], after: Sequence[int]) -> list[bool]:
    """For each of a case's digests, whether it is known in both runs and differs."""
    return [UNKNOWN not in (old, new) and old != new for old, new in zip(before, after, strict=True)]


def counted(case: StoredCase, result: CaseResult, is_log: bool) -> CountedCase:
    attempts = result.planned_attempts
    passes, measured, _ = counts(attempts)
    return CountedCase(
        case.id,
        passes,
        measured,
        result.passed,
        scores=scores_of(case, result),
        graded=sorted(graded_in(result)),
        digests=digests_of(case, is_log),
        score=result.score,
        costs=[attempt.cost_usd for attempt in attempts if attempt.cost_usd is not None],
        latencies=[attempt.latency_ms for attempt in attempts if attempt.latency_ms is not None],
    )
