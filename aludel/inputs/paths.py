"""Paths into JSON, such as ``a.b.0.c`` or ``a.b[0].c``. ``$`` is the whole."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from ..errors import invalid
from . import values

MISSING: Any = object()


@lru_cache(maxsize=256)
def steps(path: str) -> tuple[str, ...]:
    dotted = re.sub(r"\[(\d+)\]", r".\1", path)
    return tuple((dotted[1:] if path.startswith("[") else dotted).split("."))


def check(value: Any, what: str) -> str:
    path = values.string(value, what)
    if "" in steps(path):
        raise invalid(f"{what} must be a path such as a.b.0.c or a.b[0].c.")
    return path


def at(value: Any, path: str) -> Any:
    """The part of ``value`` that the path leads to, or ``MISSING``."""
    for position, step in enumerate(steps(path)):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif step != "$" or position:
            return MISSING
    return value


def beside(value: Any, path: str, keys: Collection[str]) -> Any:
    """What one of these paths holds in the nearest object on the way to the path's end, or ``None``."""
    for depth in reversed(range(len(steps(path)))):
        holder = at(value, ".".join(("$", *steps(path)[:depth])))
        for key in keys:
            if (found := at(holder, key)) is not MISSING and found is not None:
                return found
    return None
