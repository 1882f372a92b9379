"""The built-in metrics by name. A module loads when one of its metrics is first used."""

from __future__ import annotations

from functools import cache
from importlib import import_module

from ..inputs import user_code
from .base import Metric

# Each metric, and the module in this folder that has it in its ``METRICS``.
MODULES = {
    "contains": "text",
    "not_contains": "text",
    "contains_any": "text",
    "exact_match": "text",
    "number": "numbers",
    "regex": "patterns",
    "is_json": "structured",
    "json_field": "structured",
    "json_deep_compare": "structured",
    "json_schema": "schema",
    "classification": "answers",
    "token_f1": "text",
    "similarity": "similarity",
    "retrieval": "retrieval",
    "tool_call": "tools",
    "tool_sequence": "tools",
    "at_most": "limits",
    "rubric_judge": "judge",
}


def find(kind: object) -> Metric | None:
    """The built-in metric that an assertion's ``type`` names, if it names one."""
    return _load(kind) if isinstance(kind, str) and kind in MODULES else None


@cache
def _load(name: str) -> Metric:
    metric: Metric = import_module(f".{MODULES[name]}", __package__).METRICS[name]
    return metric


def is_custom(kind: object) -> bool:
    """Whether an assertion's ``type`` is a user's callable, or the path or label of one."""
    return callable(kind) or (isinstance(kind, str) and (":" in kind or user_code.is_label(kind)))
