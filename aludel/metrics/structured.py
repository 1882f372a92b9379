"""The metrics on JSON output, which compare two values leaf by leaf."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from ..core import Json, paths, values
from ..core.errors import NotMeasured
from ..core.paths import MISSING
from ..core.safe_text import quote
from ..records.cases import Context
from ..records.results import CheckResult
from .base import KeyCheck, Loading, Metric, Outcome, binary, reads_metadata
from .extraction import ambiguity, parse
from .pairing import best_pairs
from .services import Services

MAX_TRIED_LEAVES = 500_000  # In the search for the best pairing.
MAX_FIELDS = 200  # In a result's metadata.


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
            return expected.casefold() == actual.casefold()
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
            value = value.casefold()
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


_NOT_JSON = "Output is not JSON"
SOURCE_KEYS: dict[str, KeyCheck] = {"source": values.one_of(("output", "metadata")), "extract": values.flag}


def source_text(context: Context, assertion: Json) -> str:
    """The text in which a check looks for JSON: the output, or the reply's metadata."""
    if not reads_metadata(assertion):
        return context.output
    if not (metadata := context.execution.get("metadata")):
        message = (
            "The reply has no metadata; give it in Response(metadata=...), a log's output_metadata, "
            "or Context(execution={'metadata': ...})"
        )
        raise NotMeasured("missing_evidence", message)
    return json.dumps(values.lenient_data(dict(values.mapping(metadata, "a reply's 'metadata'"))), ensure_ascii=False)


def source_name(assertion: Json) -> str:
    return "Metadata" if reads_metadata(assertion) else "Output"


def _parsed(context: Context, assertion: Json) -> Any:
    return parse(source_text(context, assertion), assertion.get("extract", False))


def _leaves(assertion: Json, actual: Any) -> list[Leaf]:
    """What ``json_field`` or ``json_deep_compare`` compares. A field must be equal as a whole."""
    options = {key: assertion[key] for key in ("tolerance", "unordered", "ignore_case") if key in assertion}
    comparer = Comparer(strict="field" in assertion or assertion.get("strict", False), **options)
    return list(comparer.leaves(assertion["expected"], actual, assertion.get("field", "")))


def _fields(leaves: list[Leaf]) -> list[Json]:
    """What was compared, for people to read: those that differ first, each value as JSON text.

    No reason names a field, since the keys of an object can be data.
    """

    def show(value: Any) -> str | None:
        return None if value is MISSING else json.dumps(value, ensure_ascii=False)

    return [
        {"path": leaf.path, "expected": show(leaf.expected), "actual": show(leaf.actual), "matched": leaf.matched}
        for leaf in sorted(leaves, key=lambda leaf: leaf.matched)[:MAX_FIELDS]
    ]


def not_json(context: Context, assertion: Json) -> Outcome:
    if why := ambiguity(context.output, assertion.get("extract", False)):
        return Outcome(False, 0.0, f"Output is ambiguous: {why}", is_final=True)
    inside = not assertion.get("extract") and parse(context.output, extract=True) is not MISSING
    return binary(False, _NOT_JSON + ("; it holds some among other text, so set extract to use that" if inside else ""))


def is_json(context: Context, assertion: Json, services: Services) -> Outcome:
    if _parsed(context, assertion) is MISSING:
        return not_json(context, assertion)
    return binary(True, f"{source_name(assertion)} is JSON")


def field_of(context: Context, assertion: Json) -> Any:
    """The value at the assertion's ``field``; or, if there is none, the ``Outcome`` that says so."""
    whole = _parsed(context, assertion)
    if whole is MISSING:
        return not_json(context, assertion)._replace(is_final=True)
    value = paths.at(whole, assertion["field"])
    if value is MISSING:
        return Outcome(False, 0.0, f"{source_name(assertion)} has no field {quote(assertion['field'])}", is_final=True)
    return value


def json_field(context: Context, assertion: Json, services: Services) -> Outcome:
    value = field_of(context, assertion)
    if isinstance(value, Outcome):
        return value
    leaves = _leaves(assertion, value)
    missed = sum(not leaf.matched for leaf in leaves)
    reason = f"Field {quote(assertion['field'])} {'differs from' if missed else 'equals'} the expected"
    if missed and len(leaves) > 1:
        reason += f" in {missed} of {len(leaves)} values"
    return binary(not missed, reason)._replace(metadata={"fields": _fields(leaves)})


def json_deep_compare(context: Context, assertion: Json, services: Services) -> Outcome:
    actual = _parsed(context, assertion)
    if actual is MISSING:
        return not_json(context, assertion)
    leaves = _leaves(assertion, actual)
    matches, threshold = sum(leaf.matched for leaf in leaves), assertion.get("threshold", 100)
    score = 100 * matches / len(leaves)
    fields = {leaf.path: 100.0 if leaf.matched else 0.0 for leaf in leaves}
    details = {"matches": matches, "total": len(leaves), "field_scores": fields}
    reason = f"{matches} of {len(leaves)} values match; the threshold is {threshold:g}%"
    return Outcome(score >= threshold, score, reason, {"score_details": details, "fields": _fields(leaves)})


def compared_fields(check: CheckResult) -> list[Json]:
    """The fields that a check compared. Earlier releases stored only whether each one matched."""
    if check["type"] not in ("json_field", "json_deep_compare"):
        return []
    try:
        if "fields" in check["metadata"]:
            keys = ("path", "expected", "actual", "matched")
            return [{key: field[key] for key in keys} for field in check["metadata"]["fields"]]
        scores = sorted(check["metadata"]["score_details"]["field_scores"].items(), key=lambda item: item[1])
    except (LookupError, TypeError, AttributeError):  # It compared none, or comes from a damaged export.
        return []
    unknown = dict.fromkeys(("expected", "actual"), "(not stored)")
    return [{"path": path, **unknown, "matched": bool(score)} for path, score in scores[:MAX_FIELDS]]


def _data(value: Any, what: str) -> Any:
    return values.as_data(value)


_COMPARED: dict[str, KeyCheck] = {
    "expected": _data,
    **SOURCE_KEYS,
    "tolerance": values.number,
    "unordered": values.flag,
    "ignore_case": values.flag,
}


IS_JSON = Metric(run=is_json, keys=SOURCE_KEYS)
JSON_FIELD = Metric(
    run=json_field,
    keys={"field": paths.check, **_COMPARED},
    required=("field", "expected"),
    reads="expected",
    loading=Loading(expected_as="json or text"),
)
JSON_DEEP_COMPARE = Metric(
    run=json_deep_compare,
    keys={"threshold": values.score, "strict": values.flag, **_COMPARED},
    required=("expected",),
    reads="expected",
    loading=Loading(expected_as="json"),
)
