"""The checks on JSON output."""

import json
from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..core import Json, paths, values
from ..core.context import Context
from ..core.errors import NotMeasured
from ..core.paths import MISSING
from ..core.results import CheckResult
from ..core.safe_text import quote
from .base import AnswerCheck, Outcome, Score, SourceCheck, failed, passed
from .extraction import ambiguity, parse
from .json_compare import Comparer, Leaf

MAX_FIELDS = 200  # In a result's metadata.
Data = Annotated[Any, lambda value, _: values.as_data(value)]


class IsJson(SourceCheck):
    """Pass when the output is JSON, whole or in one Markdown fence.

    Attributes:
        extract: Also find an object or an array inside prose.
    """

    type = "is_json"

    def score(self, context: Context) -> Outcome:
        if parse(source_text(self, context), self.extract) is MISSING:
            return not_json(self, context)
        return passed(f"{self.source.title()} is JSON")


class _Comparison(SourceCheck, AnswerCheck):
    """A check that compares JSON values.

    Attributes:
        tolerance: How far two numbers may differ.
        unordered: The order of a list's items makes no difference.
        ignore_case: Nor does the letter case of text.
    """

    _: KW_ONLY
    tolerance: Annotated[float, values.number] = 0
    unordered: bool = False
    ignore_case: bool = False

    def allows_none(self, key: str) -> bool:
        return key == "expected"

    def comparer(self, strict: bool) -> Comparer:
        return Comparer(strict, self.tolerance, self.unordered, self.ignore_case)


class JsonField(_Comparison):
    """Pass when one field of a JSON output equals the expected value as a whole.

    Attributes:
        field: The field's path, such as ``a.b.0.c`` or ``a.b[0].c``.
        expected: Its value, in which ``None`` is JSON's ``null``; by default the case's ``expected``.
    """

    type = "json_field"
    expected_as = "json or text"

    field: Annotated[str, paths.check]
    expected: Data = ...

    def score(self, context: Context) -> Outcome:
        value = field_of(self, self.field, context)
        if isinstance(value, Outcome):
            return value
        leaves = list(self.comparer(strict=True).leaves(self.expected, value, self.field))
        missed, metadata = sum(not leaf.matched for leaf in leaves), {"fields": _fields(leaves)}
        if not missed:
            return Outcome(True, 100.0, f"Field {quote(self.field)} equals the expected", metadata)
        reason = f"Field {quote(self.field)} differs from the expected"
        if len(leaves) > 1:
            reason += f" in {missed} of {len(leaves)} values"
        return Outcome(False, 0.0, reason, metadata)


class JsonDeepCompare(_Comparison):
    """Pass when enough of the leaves of the expected value match those of a JSON output.

    Attributes:
        expected: The value; by default the case's ``expected``.
        threshold: The percentage of the leaves that must match.
        strict: An extra field counts as a missed leaf, as an extra item always does.
    """

    type = "json_deep_compare"
    expected_as = "json"

    expected: Data = ...
    _: KW_ONLY
    threshold: Score = 100
    strict: bool = False

    def score(self, context: Context) -> Outcome:
        actual = parse(source_text(self, context), self.extract)
        if actual is MISSING:
            return not_json(self, context)
        leaves = list(self.comparer(self.strict).leaves(self.expected, actual))
        matches = sum(leaf.matched for leaf in leaves)
        score = 100 * matches / len(leaves)
        scores = {leaf.path: 100.0 * leaf.matched for leaf in leaves}
        details = {"matches": matches, "total": len(leaves), "field_scores": scores}
        reason = f"{matches} of {len(leaves)} values match; the threshold is {self.threshold:g}%"
        return Outcome(score >= self.threshold, score, reason, {"score_details": details, "fields": _fields(leaves)})


def source_text(check: SourceCheck, context: Context) -> str:
    """The text in which a check looks for JSON: the output, or the reply's metadata."""
    if not check.reads_metadata:
        return context.output
    if not (metadata := context.execution.get("metadata")):
        message = (
            "The reply has no metadata; give it in Response(metadata=...), a log's output_metadata, "
            "or Context(execution={'metadata': ...})"
        )
        raise NotMeasured("missing_evidence", message)
    return json.dumps(values.lenient_data(dict(values.mapping(metadata, "a reply's 'metadata'"))), ensure_ascii=False)


def not_json(check: SourceCheck, context: Context) -> Outcome:
    if why := ambiguity(context.output, check.extract):
        return Outcome(False, 0.0, f"Output is ambiguous: {why}", is_final=True)
    if not check.extract and parse(context.output, extract=True) is not MISSING:
        return failed("Output is not JSON; it holds some among other text, so set extract to use that")
    return failed("Output is not JSON")


def field_of(check: SourceCheck, field: str, context: Context) -> Any:
    """The value at this path; or, if there is none, the ``Outcome`` that says so."""
    whole = parse(source_text(check, context), check.extract)
    if whole is MISSING:
        return not_json(check, context)._replace(is_final=True)
    value = paths.at(whole, field)
    if value is MISSING:
        return Outcome(False, 0.0, f"{check.source.title()} has no field {quote(field)}", is_final=True)
    return value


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


def compared_fields(check: CheckResult) -> list[Json]:
    """The fields that a check compared. Earlier releases stored only whether each one matched."""
    if check.type not in ("json_field", "json_deep_compare"):
        return []
    try:
        if "fields" in check.metadata:
            keys = ("path", "expected", "actual", "matched")
            return [{key: field[key] for key in keys} for field in check.metadata["fields"]]
        scores = sorted(check.metadata["score_details"]["field_scores"].items(), key=lambda item: item[1])
    except (LookupError, TypeError, AttributeError):  # It compared none, or comes from a damaged export.
        return []
    unknown = dict.fromkeys(("expected", "actual"), "(not stored)")
    return [{"path": path, **unknown, "matched": bool(score)} for path, score in scores[:MAX_FIELDS]]
