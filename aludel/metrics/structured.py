"""Metrics on JSON output."""

from __future__ import annotations

import json
from typing import Any

from ..errors.safe_text import quote
from ..inputs import paths, values
from ..inputs.paths import MISSING
from ..records import Json
from ..records.cases import Context
from .base import KeyCheck, Metric, Outcome, Services, binary
from .extraction import ambiguity, parse, without_thinking
from .json_comparison import Comparer, Leaf

_NOT_JSON = "Output is not JSON"


def _leaves(assertion: Json, actual: Any) -> list[Leaf]:
    """What ``json_field`` or ``json_deep_compare`` compares. A field must be equal as a whole."""
    options = {key: assertion[key] for key in ("tolerance", "unordered", "ignore_case") if key in assertion}
    comparer = Comparer(strict="field" in assertion or assertion.get("strict", False), **options)
    return list(comparer.leaves(assertion["expected"], actual, assertion.get("field", "")))


def _first_miss(leaves: list[Leaf]) -> str:
    """Where to look. The path of an extra field is left out, since the model made it up."""
    missed = [leaf.path for leaf in leaves if not leaf.matched and leaf.expected is not MISSING]
    return f"look at {', '.join(map(quote, missed[:3]))}" if missed else "the output has extra fields or items"


def not_json(context: Context, assertion: Json) -> Outcome:
    if why := ambiguity(context.output, assertion.get("extract", False)):
        return Outcome(False, 0.0, f"Output is ambiguous: {why}", is_final=True)
    inside = not assertion.get("extract") and parse(context.output, extract=True) is not MISSING
    return binary(False, _NOT_JSON + ("; it holds some among other text, so set extract to use that" if inside else ""))


def is_json(context: Context, assertion: Json, services: Services) -> Outcome:
    if parse(context.output, assertion.get("extract", False)) is MISSING:
        return not_json(context, assertion)
    return binary(True, "Output is JSON")


def field_of(context: Context, assertion: Json) -> Any:
    """The value at the assertion's ``field``; or, if there is none, the ``Outcome`` that says so."""
    whole = parse(context.output, assertion.get("extract", False))
    if whole is MISSING:
        return not_json(context, assertion)._replace(is_final=True)
    value = paths.at(whole, assertion["field"])
    if value is MISSING:
        return Outcome(False, 0.0, f"Output has no field {quote(assertion['field'])}", is_final=True)
    return value


def json_field(context: Context, assertion: Json, services: Services) -> Outcome:
    value = field_of(context, assertion)
    if isinstance(value, Outcome):
        return value
    leaves = _leaves(assertion, value)
    if all(leaf.matched for leaf in leaves):
        return binary(True, f"Field {quote(assertion['field'])} equals the expected")
    reason = f"Field {quote(assertion['field'])} differs from the expected"
    return binary(False, reason if len(leaves) == 1 else f"{reason}; {_first_miss(leaves)}")


def json_deep_compare(context: Context, assertion: Json, services: Services) -> Outcome:
    actual = parse(context.output, assertion.get("extract", False))
    if actual is MISSING:
        return not_json(context, assertion)
    leaves = _leaves(assertion, actual)
    matches, threshold = sum(leaf.matched for leaf in leaves), assertion.get("threshold", 100)
    score = 100 * matches / len(leaves)
    fields = {leaf.path: 100.0 if leaf.matched else 0.0 for leaf in leaves}
    details = {"matches": matches, "total": len(leaves), "field_scores": fields}
    reason = f"{matches} of {len(leaves)} values match; the threshold is {threshold:g}%"
    if score < threshold:
        reason += f"; {_first_miss(leaves)}"
    return Outcome(score >= threshold, score, reason, {"score_details": details})


def compared_fields(assertion: Json, output: str) -> list[Leaf]:
    """What a JSON metric compared, for people to read: the values are JSON text."""
    if assertion["type"] not in ("json_field", "json_deep_compare") or "expected" not in assertion:
        return []
    actual = parse(without_thinking(output), bool(assertion.get("extract")))
    try:
        leaves = _leaves(assertion, paths.at(actual, assertion["field"]) if "field" in assertion else actual)
    except (TypeError, AttributeError, ArithmeticError):  # An export's assertions are not checked.
        return []

    def show(value: Any) -> str:
        return "(absent)" if value is MISSING else json.dumps(value, ensure_ascii=False)

    return [leaf._replace(expected=show(leaf.expected), actual=show(leaf.actual)) for leaf in leaves]


def _data(value: Any, what: str) -> Any:
    return values.as_data(value)


_COMPARED: dict[str, KeyCheck] = {
    "expected": _data,
    "extract": values.flag,
    "tolerance": values.number,
    "unordered": values.flag,
    "ignore_case": values.flag,
}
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
