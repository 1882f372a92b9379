"""The texts that a check searches for, as they come from a suite file, a variable or a table's cell."""

import re
from collections.abc import Mapping
from typing import Any

from ..core import templates, values
from ..core.errors import invalid
from ..core.safe_text import quote


def read_needles(value: Any, what: str) -> str | tuple[str, ...]:
    if type(value) is str and value:
        return value
    needles = tuple(values.string(without_last_break(item), what) for item in values.one_or_many(value))
    if not needles or "" in needles:
        raise invalid(f"{what} is empty, so it would check nothing; give it some text.")
    return needles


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


def forbidden_in(cell: str) -> Any:
    """The text or texts that a cell forbids. A list that was taken for one text would never be found, and so pass."""
    found = values.listed(cell.strip())
    if isinstance(found, str) and re.search(r"[;\n]\s*\S|^\[.*[,\"']", found):
        raise invalid('a cell of forbidden text looks like a list; write it as a JSON list: ["a", "b"], or ["a;b"].')
    return found
