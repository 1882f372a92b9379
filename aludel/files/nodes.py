"""The parts that the JSON and the YAML parser both build: mappings that know their lines, and numbers as typed."""

from __future__ import annotations

from itertools import repeat
from typing import Any

from ..errors.safe_text import quote
from ..inputs.values import MAX_DEPTH, Located, spelled
from .source import refuse

TOO_DEEP = f"values are nested more than {MAX_DEPTH} levels deep; flatten them."


def located(pairs: list[tuple[str, Any]], line: int, lines: list[int] | None = None) -> Located:
    """``lines`` are those of the keys, if they are not all on the mapping's own."""
    mapping = Located(pairs)
    mapping.line, mapping.lines = line, {}
    if lines is None and len(mapping) == len(pairs):
        return mapping
    for (key, _), key_line in zip(pairs, lines or repeat(line), strict=False):
        if key in mapping.lines:
            raise refuse(f"duplicate key {quote(key)}, first on line {mapping.lines[key]}; keep one.", key_line)
        mapping.lines[key] = key_line
    return mapping


def numeral(characters: str) -> Any:
    """A number, which stays its characters for use as text if it would print differently."""
    try:
        value = float(characters) if characters.strip("+-0123456789") else int(characters)
    except ValueError:  # More digits than Python converts.
        return characters
    return value if repr(value) == characters else spelled(characters, value)
