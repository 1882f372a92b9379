"""Values that users wrote, in a file or in Python: keep their spelling, and check their type."""

import json
import math
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any
from unicodedata import category

from .errors import AludelError, invalid
from .safe_text import UNPRINTABLE, quote, suggest

MAX_DEPTH = 100
_ITEM = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-\d.]+)"""  # A quoted text or a number.


class RawScalar(str):
    """A file's scalar such as ``1.10``: the characters typed, with the ``value`` that they mean as data."""

    value: Any


class Cell(str):
    """A cell of a CSV row: text, unless a check wants the JSON that it spells."""


class Block(str):
    """YAML text after ``>`` or ``|``, which ends in a line break that nobody typed."""


class Located(dict[str, Any]):
    """A file's mapping, with the line where it starts and the line of each key."""

    line: int
    lines: dict[str, int]


def copied(mapping: Mapping[str, Any]) -> dict[str, Any]:
    """A shallow copy as a dict. That of a file's mapping keeps its lines."""
    if not isinstance(mapping, Located):
        return dict(mapping)
    twin = Located(mapping)
    twin.line, twin.lines = mapping.line, mapping.lines
    return twin


def raw_scalar(characters: str, value: Any) -> RawScalar:
    result = RawScalar(characters)
    result.value = value
    return result


def numeral(characters: str) -> Any:
    """The number that the characters spell. If it would print differently, it is ``RawScalar``, to keep them."""
    try:
        value = float(characters) if characters.strip("+-0123456789") else int(characters)
    except ValueError:  # More digits than Python converts.
        return characters
    return value if repr(value) == characters else raw_scalar(characters, value)


def as_data(value: Any, depth: int = 0) -> Any:
    """A copy that holds only what JSON can."""
    if isinstance(value, RawScalar):
        value = value.value
    if value is None or isinstance(value, (str, int)) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if depth > MAX_DEPTH:
        raise invalid(f"a value is nested more than {MAX_DEPTH} levels deep; flatten it.")
    if isinstance(value, Mapping):
        return {as_text(key): as_data(item, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [as_data(item, depth + 1) for item in value]
    if type(value).__name__ == "Decimal":
        return as_data(float(value))
    raise invalid(f"a value of type {type(value).__name__} is not JSON; use text, finite numbers, lists and mappings.")


def as_typed(value: Any) -> Any:
    """Like ``as_data``, but a scalar stays text where its value would print differently."""
    if isinstance(value, str):
        return str(value) if isinstance(value, RawScalar) else value
    return as_data(value)


def as_text(value: Any) -> str:
    """Text as it is; anything else as JSON."""
    if isinstance(value, str):
        return str.__str__(value)  # A plain ``str``, whatever a subclass would print.
    return str(value) if type(value) is int else json.dumps(as_data(value), ensure_ascii=False)


def words(value: Any) -> Any:
    """Turn booleans, also in a list, into the words ``true`` and ``false``, for a key that wants text."""
    if isinstance(value, list):
        return [words(item) for item in value]
    return as_text(value) if isinstance(value, bool) else value


def listed(cell: str) -> Any:
    """The list that a cell spells, in JSON or as pandas writes it; or else the cell."""
    if not cell.lstrip().startswith("["):
        return cell
    from ast import literal_eval

    if re.fullmatch(rf"\[\s*{_ITEM}(?:\s+{_ITEM})+\s*\]", cell.strip()):  # Python would join the texts into one.
        raise invalid('a cell has a list with no commas, as numpy prints one; write a JSON list, such as ["a", "b"].')
    for parse in (json.loads, literal_eval):
        with suppress(AludelError, ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            if isinstance(items := parse(cell.strip()), list):
                return as_data(items)
    return cell


def _object_as_data(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value.model_dump() if callable(getattr(type(value), "model_dump", None)) else str(value)


def lenient_data(value: Any) -> Any:
    """What user code returned, as JSON data. Objects other than models become their ``str``; NaN becomes ``None``."""
    return json.loads(json.dumps(value, default=_object_as_data, skipkeys=True), parse_constant=lambda _: None)


def mapping(value: Any, what: str, keys: Collection[str] | None = None) -> Mapping[str, Any]:
    if not isinstance(value, (dict, Mapping)):
        raise invalid(f"{what} must be a mapping of keys to values.")
    if keys is None:
        return value
    for key in value:
        if key not in keys:
            raise invalid(f"{what} has the unknown key {quote(key)}; {suggest(key, keys)}", value, key)
    return value


def json_object(value: Any, what: str) -> Any:
    """A mapping, as a copy that holds only what JSON can."""
    return as_data(mapping(value, what))


def names_a_file(value: Any) -> bool:
    """Whether this is a ``{file: PATH}``, which stands for that file's content."""
    return isinstance(value, Mapping) and set(value) == {"file"}


def sequence(value: Any, what: str) -> list[Any]:
    if not isinstance(value, (list, tuple)):
        raise invalid(f"{what} must be a list.", value)
    return list(value)


def one_or_many(value: Any) -> Sequence[Any]:
    """A list as it is, and anything else as a list of one."""
    return value if isinstance(value, (list, tuple)) else [value]


def string(value: Any, what: str) -> str:
    """Text, or a number as its digits."""
    if isinstance(value, bool) or not isinstance(value, (str, int, float)):
        hint = "; in YAML, quote text that holds a colon or starts with a {" if isinstance(value, Located) else ""
        raise invalid(f"{what} must be text{hint}.")
    return as_text(value)


def path(value: Any, what: str) -> str:
    """A path, in which a backslash separates folders on every system."""
    return string(os.fspath(value) if isinstance(value, os.PathLike) else value, what).replace("\\", "/")


def label(value: Any, what: str) -> str:
    """A name or an id: one short line."""
    name = (as_text(value) if isinstance(value, (str, int)) else string(value, what)).strip()
    if not 0 < len(name) <= 500 or not (name.isprintable() or re.search(UNPRINTABLE, name) is None):
        raise invalid(f"{what} must be 1 to 500 characters, without control characters.")
    if not name.isprintable() and all(category(character) in ("Cf", "Zs") for character in name):
        raise invalid(f"{what} has no visible character; correct it.")
    return name


def one_of(choices: Collection[str]) -> Callable[[Any, str], str]:
    """A check that a value is one of these."""

    def check(value: Any, what: str) -> str:
        if not isinstance(value, str) or value not in choices:
            raise invalid(f"{what} {quote(value)} is unknown; {suggest(value, choices)}")
        return value

    return check


def flag(value: Any, what: str) -> bool:
    value = value.value if isinstance(value, RawScalar) else value
    if not isinstance(value, bool):
        raise invalid(f"{what} must be true or false.")
    return value


def number(value: Any, what: str, low: float = 0, high: float = math.inf) -> float:
    if not isinstance(value, float):
        value = as_data(value)
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not low <= value <= min(high, 1e300):
        raise invalid(f"{what} must be a number {_span(low, high)}.")
    return value


def integer(value: Any, what: str, low: int = 0, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise invalid(f"{what} must be a whole number {_span(low, high)}.")
    return value


def score(value: Any, what: str) -> float:
    """A bar on the scale of 0 to 100. A fraction is refused: meant as a share, it would pass almost anything."""
    bar = number(value, what, 0, 100)
    if 0 < bar <= 1:
        raise invalid(f"{what} is on a scale of 0 to 100; did you mean {bar * 100:g}?")
    return bar


def _span(low: float, high: float) -> str:
    return f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
