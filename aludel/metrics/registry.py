"""The built-in metrics by name."""

from __future__ import annotations

from ..core import user_code
from . import custom, limits, patterns, schema, structured, text, tools
from .answers import numbers, retrieval
from .answers import reading as answers
from .base import Metric
from .judges import judge, preference, similarity

METRICS = {
    "contains": text.CONTAINS,
    "not_contains": text.NOT_CONTAINS,
    "contains_any": text.CONTAINS_ANY,
    "exact_match": text.EXACT_MATCH,
    "number": numbers.NUMBER,
    "regex": patterns.REGEX,
    "is_json": structured.IS_JSON,
    "json_field": structured.JSON_FIELD,
    "json_deep_compare": structured.JSON_DEEP_COMPARE,
    "json_schema": schema.JSON_SCHEMA,
    "classification": answers.CLASSIFICATION,
    "token_f1": text.TOKEN_F1,
    "similarity": similarity.SIMILARITY,
    "retrieval": retrieval.RETRIEVAL,
    "tool_call": tools.TOOL_CALL,
    "tool_sequence": tools.TOOL_SEQUENCE,
    "at_most": limits.AT_MOST,
    "rubric_judge": judge.RUBRIC_JUDGE,
    "preference": preference.PREFERENCE,
}


def find(kind: object) -> Metric | None:
    """The built-in metric that an assertion's ``type`` names, if it names one."""
    return METRICS.get(kind) if isinstance(kind, str) else None


def is_custom(kind: object) -> bool:
    """Whether an assertion's ``type`` is a user's callable, or the path or label of one."""
    return callable(kind) or (isinstance(kind, str) and (":" in kind or user_code.is_label(kind)))


def metric_for(kind: object) -> Metric:
    """What scores an assertion of this ``type``: a built-in metric, or else the adapter for a user's function."""
    return METRICS.get(kind, custom.METRIC) if isinstance(kind, str) else custom.METRIC
