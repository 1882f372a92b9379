"""What a comparison keeps of each case: its counts, its figures, and digests that show whether it was edited."""

from collections.abc import Callable, Iterable, Sequence
from zlib import crc32

from ..core.values import as_text
from ..providers.digests import canonical
from ..records.cases import StoredCase
from ..records.ids import IdMap
from ..records.results import CaseResult
from ..records.runs import CountedCase
from .confirmation import counts
from .scores import graded_in, scores_of

Cases = Callable[[], Iterable[StoredCase]]
UNKNOWN = 0  # In place of a digest.


def _digest(value: object) -> int:
    return crc32(canonical(value).encode()) or 1


def input_digests(case: StoredCase, is_log: bool) -> Sequence[int]:
    """Of what the case asks, and of its other variables. A log's other columns, such as a time, were never sent."""
    if case.is_bare:
        return case.input_digests or (UNKNOWN, UNKNOWN)
    variables = {name: as_text(value) for name, value in case.variables.items()}
    asked = [variables.pop("input", None), case.messages or None, [turn["input"] for turn in case.turns] or None]
    if user := case.simulated_user:
        asked.append(user.keys["value"])
    documents = [document["digest"] for document in case.documents]
    of_the_input = _digest([asked, documents]) if any(asked) else UNKNOWN
    return of_the_input, UNKNOWN if is_log else _digest([variables, documents])


def digests_of(case: StoredCase, is_log: bool) -> tuple[int, ...]:
    """Those of the input, and one of the checks. An export without outputs lacks that, as it hints at answers."""
    checks = UNKNOWN if case.is_bare else _digest([check.to_json() for check in case.assertions])
    return *input_digests(case, is_log), checks


def renames(old: Iterable[StoredCase], new: Cases, is_log: bool) -> dict[str, str]:
    """The new id of each removed case whose input an added case has."""

    def key(case: StoredCase) -> tuple[int, ...]:
        return tuple(input_digests(case, is_log)[: 1 if is_log else 2])

    added = IdMap()
    removed: dict[tuple[int, ...], str] = {}
    for case in new():
        added.add(case.id, 0)
    for case in old:
        if added.pop(case.id) is None and any(digests := key(case)):
            removed[digests] = case.id
    found = {}
    for case in new() if removed else ():
        if added.pop(case.id) is not None and (old_id := removed.pop(key(case), None)):
            found[old_id] = case.id
    return found


def was_edited(before: Sequence[int], after: Sequence[int]) -> bool:
    """Whether one of a case's digests is known in both runs and differs."""
    return any(UNKNOWN not in (old, new) and old != new for old, new in zip(before, after, strict=True))


def _judges_of(result: CaseResult) -> list[str]:
    checks = (check for attempt in result.planned_attempts for check in attempt.assertion_results)
    return sorted({check.evaluator.provider for check in checks if check.evaluator.provider})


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
        judges=_judges_of(result),
    )
