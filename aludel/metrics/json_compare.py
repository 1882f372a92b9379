"""Compare two JSON values leaf by leaf."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from ..core.errors import NotMeasured
from ..core.paths import MISSING
from .pairing import best_pairs
from .typography import fold_case

MAX_TRIED_LEAVES = 500_000  # In the search for the best pairing.


class Leaf(NamedTuple):
    path: str
    expected: Any
    actual: Any
    matched: bool


@dataclass
class Comparer:
    """Compares JSON values. Each extra item is a missed leaf, and with ``strict`` so is each extra field."""

    strict: bool = True
    tolerance: float = 0
    unordered: bool = False
    ignore_case: bool = False
    _tried: int = 0

    def leaves(self, expected: Any, actual: Any, path: str = "") -> Iterator[Leaf]:
        if not expected or not isinstance(expected, (dict, list)):
            yield Leaf(path or "$", expected, actual, self._same(expected, actual))
            return
        want = expected if isinstance(expected, dict) else dict(enumerate(expected))
        have: dict[Any, Any] = {}
        if isinstance(expected, dict) and isinstance(actual, dict):
            have = actual
        elif isinstance(expected, list) and isinstance(actual, list):
            have = self._in_best_order(expected, actual) if self.unordered else dict(enumerate(actual))
        prefix = f"{path}." if path else ""
        for key, item in want.items():
            yield from self.leaves(item, have.get(key, MISSING), f"{prefix}{key}")
        if self.strict or isinstance(expected, list):
            yield from (Leaf(f"{prefix}{key}", MISSING, have[key], False) for key in have if key not in want)

    def _same(self, expected: Any, actual: Any) -> bool:
        if isinstance(expected, bool) != isinstance(actual, bool):
            return False
        if self.ignore_case and isinstance(expected, str) and isinstance(actual, str):
            return fold_case(expected) == fold_case(actual)
        if self.tolerance and type(expected) in (int, float) and type(actual) in (int, float):
            if abs(actual) == math.inf:  # As Python reads 1e999.
                return False
            return abs(Fraction(repr(expected)) - Fraction(repr(actual))) <= Fraction(repr(self.tolerance))
        return bool(expected == actual)

    def _in_best_order(self, expected: list[Any], actual: list[Any]) -> dict[int, Any]:
        """The output's items by the position of the expected item that each goes with; extras come after."""
        pairs = self._identical(expected, actual)
        if self.tolerance and len(pairs) < len(expected):  # An item that is identical may be needed as a near one.
            pairs = {}
        rows = [row for row in range(len(expected)) if row not in pairs]
        columns = sorted(set(range(len(actual))) - set(pairs.values()))
        found = best_pairs(len(rows), len(columns), lambda a, b: self._weight(expected[rows[a]], actual[columns[b]]))
        pairs |= {rows[row]: columns[column] for row, column in found.items()}
        extras = sorted(set(columns) - set(pairs.values()))
        return {row: actual[column] for row, column in [*pairs.items(), *enumerate(extras, len(expected))]}

    def _identical(self, expected: list[Any], actual: list[Any]) -> dict[int, int]:
        """Pair off what is the same, which no other pairing can beat, and which keeps long lists quick."""
        places: dict[Hashable, list[int]] = {}
        for column, item in enumerate(actual):
            places.setdefault(self._fingerprint(item), []).append(column)
        pairs = {}
        for row, item in enumerate(expected):
            if twins := places.get(self._fingerprint(item)):
                pairs[row] = twins.pop()
        return pairs

    def _fingerprint(self, value: Any) -> Hashable:
        if isinstance(value, dict):
            return "object", frozenset((key, self._fingerprint(item)) for key, item in value.items())
        if isinstance(value, list):
            return "list", frozenset(Counter(map(self._fingerprint, value)).items())
        if self.ignore_case and isinstance(value, str):
            value = fold_case(value)
        return isinstance(value, bool), value

    def _weight(self, expected: Any, actual: Any) -> int:
        """How well two items pair: by the leaves that match, and then by having few extra ones."""
        matched = [leaf.matched for leaf in self.leaves(expected, actual)]
        self._tried += len(matched)
        if self._tried > MAX_TRIED_LEAVES:
            raise NotMeasured("resource_limit", f"Pairing the items takes over {MAX_TRIED_LEAVES:,} comparisons")
        return sum(matched) * MAX_TRIED_LEAVES - len(matched)


def covers(expected: Any, actual: Any) -> bool:
    """Equality as JSON has it, where ``1`` is ``1.0`` and is not ``true``; but an object may have more fields."""
    return all(leaf.matched for leaf in Comparer(strict=False).leaves(expected, actual))
