"""Put a case's variables into an assertion."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from typing import Any

from ..inputs import templates, values
from ..records import Json
from . import registry
from .base import FILLED_KEYS


def filled(written: Mapping[str, Any], variables: Mapping[str, Any], *, leave_unknown: bool = False) -> Json:
    """A copy of the assertion with each ``{{name}}`` filled. An unknown name is refused, unless it is to be left."""
    metric = registry.find(written.get("type"))
    assertion: Json = copy(written) if isinstance(written, dict) else dict(written)  # A file's keeps its lines.
    for key, fill in (metric.fills if metric else FILLED_KEYS).items():
        if key in assertion:
            assertion[key] = fill(assertion[key], variables, leave_unknown)
    return assertion


def without_last_break(value: Any) -> Any:
    """YAML ends the text after ``>`` or ``|`` with a line break, which nobody means to search for."""
    if isinstance(value, list):
        return [without_last_break(item) for item in value]
    return value.rstrip("\n") if isinstance(value, values.Block) else value


def fill_needles(value: Any, variables: Mapping[str, Any], leave_unknown: bool) -> Any:
    """The texts to search for. A placeholder that stands alone for a list is that list."""
    if isinstance(value, (list, tuple)):
        needles: list[Any] = []
        for item in value:
            found = fill_needles(item, variables, leave_unknown)
            needles += found if isinstance(found, list) and isinstance(item, str) else [found]
        return needles
    name = templates.sole_name(value)
    if name not in variables:
        return templates.fill(without_last_break(value), variables, str, leave_unknown)
    variable = without_last_break(variables[name])
    if isinstance(variable, values.Cell):
        variable = _listed(variable.strip())
    if isinstance(variable, (list, tuple, set, frozenset)):
        return [values.as_text(item) for item in variable]
    return values.as_text(variable)


def _listed(cell: str) -> Any:
    """The list of texts or numbers that a cell spells, in JSON or as pandas writes it; or else the cell."""
    if not cell.startswith("["):
        return cell
    from ast import literal_eval

    for parse in (json.loads, literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            items = parse(cell)
            if items and isinstance(items, list) and all(isinstance(item, (str, int, float)) for item in items):
                return items
    return cell
