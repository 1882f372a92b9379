"""The built-in checks by name. Each is imported on first use."""

from functools import cache
from importlib import import_module

from ..core import user_code
from ..core.errors import needs_folder
from .base import Check

# The module of each type. Its class is named as the type, in CamelCase.
MODULES = {
    "contains": "text",
    "not_contains": "text",
    "contains_any": "text",
    "exact_match": "text",
    "regex": "patterns",
    "is_json": "structured",
    "json_field": "structured",
    "json_deep_compare": "structured",
    "json_schema": "schema",
    "tool_call": "tools",
    "tool_sequence": "tools",
    "at_most": "limits",
    "any_of": "any_of",
    "number": "answers.checks",
    "classification": "answers.checks",
    "token_f1": "answers.checks",
    "retrieval": "answers.retrieval",
    "similarity": "judges.similarity",
    "rubric_judge": "judges.judge",
    "preference": "judges.preference",
}
_ALL = {**MODULES, "simulated_user": "judges.simulated_user"}  # That one stands for a case's ``user``.


def class_name(kind: str) -> str:
    return kind.title().replace("_", "")


def find(kind: object) -> type[Check] | None:
    """The built-in class that a mapping's ``type`` names, if it names one."""
    return _load(kind) if isinstance(kind, str) and kind in _ALL else None


@cache
def _load(kind: str) -> type[Check]:
    with needs_folder(kind):
        found: type[Check] = getattr(import_module(f".{_ALL[kind]}", __package__), class_name(kind))
    return found


def is_custom(kind: object) -> bool:
    """Whether a mapping's ``type`` is a user's callable, or the path or label of one."""
    return callable(kind) or (isinstance(kind, str) and (":" in kind or user_code.is_label(kind)))
