"""Metrics on JSON output."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors.safe_text import quote
from ..inputs import paths, values
from ..inputs.paths import MISSING
from ..records import Json
from ..records.cases import Context
from .base import Metric, Outcome, Services, binary
from .extraction import parse

_NOT_JSON = "Output is not JSON"


class Leaf(NamedTuple):
    path: str
    expected: Any
    actual: Any
    matched: bool


def _leaves(expected: Any, actual: Any, strict: bool, path: str = "") -> Iterator[Leaf]:
    """Each leaf of ``expected``; with ``strict``, also each extra in ``actual``, as a miss."""
    if not expected or not isinstance(expected, (dict, list)):
        yield Leaf(
            path or "$", expected, actual, expected == actual and isinstance(expected, bool) == isinstance(actual, bool)
        )
        return
    want = expected if isinstance(expected, dict) else dict(enumerate(expected))
    have: dict[Any, Any] = {}
    if isinstance(actual, type(expected)):
        have = actual if isinstance(actual, dict) else dict(enumerate(actual))
    prefix = f"{path}." if path else ""
    for key, item in want.items():
        yield from _leaves(item, have.get(key, MISSING), strict, f"{prefix}{key}")
    if strict:
        yield from (Leaf(f"{prefix}{key}", MISSING, have[key], False) for key in have if key not in want)


def equal(expected: Any, actual: Any) -> bool:
    return all(leaf.matched for leaf in _leaves(expected, actual, strict=True))


def _not_json(context: Context, assertion: Json) -> Outcome:
    inside = not assertion.get("extract") and parse(context.output, extract=True) is not MISSING
    return binary(False, _NOT_JSON + ("; it holds some among other text, so set extract to use that" if inside else ""))


def is_json(context: Context, assertion: Json, services: Services) -> Outcome:
    if parse(context.output, assertion.get("extract", False)) is MISSING:
        return _not_json(context, assertion)
    return binary(True, "Output is JSON")


def json_field(context: Context, assertion: Json, services: Services) -> Outcome:
    value = parse(context.output, assertion.get("extract", False))
    if value is MISSING:
        return _not_json(context, assertion)
    if (value := paths.at(value, assertion["field"])) is MISSING:
        return binary(False, f"Output has no field {quote(assertion['field'])}")
    passed = equal(assertion["expected"], value)
    return binary(passed, f"Field {quote(assertion['field'])} {'equals' if passed else 'differs from'} the expected")


def json_deep_compare(context: Context, assertion: Json, services: Services) -> Outcome:
    actual = parse(context.output, assertion.get("extract", False))
    if actual is MISSING:
        return _not_json(context, assertion)
    leaves = list(_leaves(assertion["expected"], actual, assertion.get("strict", False)))
    matches, threshold = sum(leaf.matched for leaf in leaves), assertion.get("threshold", 100)
    score = 100 * matches / len(leaves)
    fields = {leaf.path: 100.0 if leaf.matched else 0.0 for leaf in leaves}
    details = {"matches": matches, "total": len(leaves), "field_scores": fields}
    reason = f"{matches} of {len(leaves)} values match; the threshold is {threshold:g}%"
    return Outcome(score >= threshold, score, reason, {"score_details": details})


def compared_fields(assertion: Json, output: str) -> list[Leaf]:
    """What a JSON metric compared, for people to read: the values are JSON text."""
    if assertion["type"] not in ("json_field", "json_deep_compare") or "expected" not in assertion:
        return []
    actual, field = parse(output, bool(assertion.get("extract"))), str(assertion.get("field", ""))
    leaves = _leaves(
        assertion["expected"],
        paths.at(actual, field) if field else actual,
        bool(field or assertion.get("strict")),
        field,
    )

    def show(value: Any) -> str:
        return "(absent)" if value is MISSING else json.dumps(value, ensure_ascii=False)

    return [leaf._replace(expected=show(leaf.expected), actual=show(leaf.actual)) for leaf in leaves]


def _data(value: Any, what: str) -> Any:
    return values.as_data(value)


_COMPARED = {"expected": _data, "extract": values.flag}
METRICS = {
    "is_json": Metric(is_json, {"extract": values.flag}),
    "json_field": Metric(
        json_field, {"field": paths.check, **_COMPARED}, ("field", "expected"), "expected", expected_as="json or text"
    ),
    "json_deep_compare": Metric(
        json_deep_compare,
        {"threshold": values.score, "strict": values.flag, **_COMPARED},
        ("expected",),
        "expected",
        expected_as="json",
    ),
}
