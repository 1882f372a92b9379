"""A run's cases in groups: the failures by check and reason, and the pass rate by a metadata key."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ..core.errors import invalid
from ..core.safe_text import quote, suggest
from ..core.values import as_text
from ..gates.stats import rounded
from ..metrics import messages
from ..records.cases import StoredCase
from ..records.results import CaseResult

MAX_GROUPS, MAX_EXAMPLES = 1000, 5
_NUMBER_OR_NAME = r"('[^']*'|(?<![\w./])-?\d+(?:\.\d+)?(?!\w))"


@dataclass
class FailureGroup:
    """The failed cases that share a check and a reason. Where their reasons differ in a number, ``N`` stands for it."""

    check: str
    pieces: list[str]
    cases: int = 0
    examples: list[str] = field(default_factory=list)  # The ids of the first few.

    @property
    def reason(self) -> str:
        return "".join(self.pieces)


def _list_faults(result: CaseResult) -> Iterator[tuple[str, list[str]]]:
    """Yield each check that failed in any attempt, with its reason in pieces; every second is a number or name."""
    if result.is_excused:
        yield "known failure", ["Marked as known to fail"]
        return
    for attempt in result.planned_attempts:
        if attempt.error:
            yield attempt.error.type, [attempt.error.message]
            continue
        for check in attempt.assertion_results:
            if not check.is_measured:  # The number in an error is a code, not an amount.
                yield messages.title(check), [check.reason]
            elif not check.passed:
                yield messages.title(check), re.split(_NUMBER_OR_NAME, check.reason)


def group_failures(results: Iterable[CaseResult]) -> list[FailureGroup]:
    """Group the failed cases, the largest group first. A case counts once in each group that it belongs to."""
    groups: dict[tuple[str, ...], FailureGroup] = {}
    for result in results:
        if result.status != "failed":
            continue
        joined = set()
        for check, pieces in _list_faults(result):
            key = (check, *(piece for n, piece in enumerate(pieces) if n % 2 == 0 or piece.startswith("'")))
            key += (str(len(pieces)),)
            if key not in groups and len(groups) >= MAX_GROUPS:
                key, pieces = (check,), ["Other reasons"]
            group = groups.setdefault(key, FailureGroup(check, pieces))
            group.pieces = [old if old == new else "N" for old, new in zip(group.pieces, pieces, strict=True)]
            joined.add(key)
        for key in joined:
            groups[key].cases += 1
            if groups[key].cases <= MAX_EXAMPLES:
                groups[key].examples.append(result.test_case_id)
    return sorted(groups.values(), key=lambda group: -group.cases)


class Slice(TypedDict):
    """The cases that have one value of a metadata key, or ``None`` for those that have none."""

    value: str | None
    passed: int
    errored: int
    pending: int
    total: int
    pass_rate: float


def _read_values(metadata: Mapping[str, Any], key: str) -> dict[str, str]:
    """Map a key's casefolded values to their text. As for ``--where``, letter case and outer spaces do not count."""
    wanted, found = key.strip().casefold(), {}
    for name, value in metadata.items():
        if name.strip().casefold() in (wanted, wanted.removeprefix("metadata.")):
            for item in value if isinstance(value, list) else [value]:
                if item is not None and (text := as_text(item).strip()):
                    found[text.casefold()] = text
    return found


def require_key(key: str | None, cases: Iterable[StoredCase]) -> None:
    """Refuse a metadata key for which no case has a value."""
    if key is None:
        return
    others: set[str] = set()
    for case in cases:
        if _read_values(case.metadata, key):
            return
        if len(others) < MAX_GROUPS:
            others.update(name for name in case.metadata if _read_values(case.metadata, name))
    hint = suggest(key, sorted(others)) if others else "give the cases metadata, or leave out --by."
    raise invalid(f"No case has the metadata {quote(key)}; {hint}")


def slices(results: Iterable[CaseResult], key: str) -> list[Slice]:
    """The pass rate for each value of a metadata key, the lowest first. A list counts under each of its items."""
    found: dict[str, Slice] = {}
    for result in results:
        values: Mapping[str, str | None] = _read_values(result.test_case_metadata, key)
        for folded, value in values.items() or [("", None)]:
            one = found.setdefault(folded, Slice(value=value, passed=0, errored=0, pending=0, total=0, pass_rate=0))
            one["passed"] += result.passed
            one["errored"] += result.is_errored
            one["pending"] += result.status == "pending"
            one["total"] += 1
    for one in found.values():
        one["pass_rate"] = rounded(100 * one["passed"] / one["total"], 2)
    return sorted(found.values(), key=lambda one: (one["pass_rate"], -one["total"]))
