"""Put a case's variables into an assertion."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from ..errors import invalid
from ..errors.safe_text import quote
from ..inputs import templates, values
from ..records import Json
from . import any_of, registry
from .base import FILLED_KEYS


def filled(written: Mapping[str, Any], variables: Mapping[str, Any]) -> Json:
    """A copy of the assertion with each ``{{name}}`` filled. What only looks like a placeholder is refused."""
    if written.get("type") == any_of.TYPE:
        return any_of.with_each_leaf(written, lambda leaf: filled(leaf, variables))
    metric = registry.find(written.get("type"))
    assertion: Json = copy(written) if isinstance(written, dict) else dict(written)  # A file's keeps its lines.
    for key, fill in (metric.fills if metric else FILLED_KEYS).items():
        if key in assertion and not _is_plain(assertion[key]):
            if key != "context":  # Passages may be about anything, templates too.
                templates.refuse_foreign_syntax(assertion[key], f"an assertion's '{key}'")
                _refuse_single_braces(assertion[key], variables)
            assertion[key] = fill(assertion[key], variables)
    if forbids(written):
        for name in map(templates.sole_name, _each(written.get("value"))):
            if isinstance(variables.get(name), values.Cell):
                forbidden_in(variables[name])
    return assertion


def _is_plain(value: Any) -> bool:
    """Whether this is text that has nothing to fill or to refuse, as most is."""
    return type(value) is str and "{" not in value and "file:" not in value


def _each(value: Any) -> Sequence[Any]:
    return value if isinstance(value, (list, tuple)) else [value]


def forbids(assertion: Mapping[str, Any]) -> bool:
    """Whether an assertion passes when it does not find the texts that it searches for."""
    if assertion.get("negate"):
        return assertion.get("type") in ("contains", "contains_any")
    return assertion.get("type") == "not_contains"


def forbidden_in(cell: str) -> Any:
    """The text or texts that a cell forbids. A list that was taken for one text would never be found, and so pass."""
    found = values.listed(cell.strip())
    if isinstance(found, str) and re.search(r"[;\n]\s*\S|^\[.*[,\"']", found):
        raise invalid('a cell of forbidden text looks like a list; write it as a JSON list: ["a", "b"], or ["a;b"].')
    return found


def _refuse_single_braces(value: Any, variables: Mapping[str, Any]) -> None:
    for text in _each(value):
        if isinstance(text, str) and (slot := re.fullmatch(r"\$?\{(.+)\}", text)) and slot[1] in variables:
            raise invalid(f"an assertion has {quote(text)}, which is never filled; write {{{{{slot[1]}}}}}.")


def with_files(written: Any, folder: str) -> Any:
    """The assertion with the content of each ``{file: PATH}`` that its metric takes."""
    kind = written.get("type") if isinstance(written, (dict, Mapping)) else None
    if kind == any_of.TYPE:
        return any_of.with_each_leaf(written, lambda leaf: with_files(leaf, folder))
    metric = registry.find(kind) if isinstance(written, dict) else None
    if not (metric and metric.files):
        return written
    from ..files.trees import included

    assertion = copy(written)
    for key, form in metric.files.items():
        if key in assertion:
            assertion[key] = included(assertion[key], folder, as_data=form == "data")
    return assertion


def without_last_break(value: Any) -> Any:
    """YAML ends the text after ``>`` or ``|`` with a line break, which nobody means to search for."""
    if isinstance(value, list):
        return [without_last_break(item) for item in value]
    return value.rstrip("\n") if isinstance(value, values.Block) else value


def fill_needles(value: Any, variables: Mapping[str, Any]) -> Any:
    """The texts to search for. A placeholder that stands alone for a list is that list."""
    if isinstance(value, (list, tuple)):
        needles: list[Any] = []
        for item in value:
            found = fill_needles(item, variables)
            needles += found if isinstance(found, list) and isinstance(item, str) else [found]
        return needles
    name = templates.sole_name(value)
    if name not in variables:
        return templates.fill(without_last_break(value), variables)
    variable = without_last_break(variables[name])
    if variable is None:
        raise invalid(f"the variable {quote(name)} is null, so there is no text to search for; give it a value.")
    if isinstance(variable, values.Cell):
        variable = values.listed(variable.strip())
    if isinstance(variable, (list, tuple, set, frozenset)):
        return [values.as_text(item) for item in variable]
    return values.as_text(variable)
