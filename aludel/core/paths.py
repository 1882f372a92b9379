"""Paths into JSON or objects, such as ``a.b.0.c`` or ``a.b[0].c``. ``$`` is the whole; a key may contain dots."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from . import values
from .errors import invalid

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
    return trail(value, path)[-1]


def trail(value: Any, path: str) -> list[Any]:
    """The parts of ``value`` that a path passes, from the whole to the path's end or to ``MISSING``."""
    ahead = steps(path)
    is_from_the_top = ahead[0] == "$" and not (isinstance(value, dict) and "$" in value)
    return _follow(value, ahead[1:] if is_from_the_top else ahead)


def _follow(value: Any, ahead: tuple[str, ...]) -> list[Any]:
    if not ahead:
        return [value]
    if isinstance(value, (list, tuple)) and ahead[0].isdecimal() and int(ahead[0]) < len(value):
        return [value, *_follow(value[int(ahead[0])], ahead[1:])]
    rest = [MISSING]
    if isinstance(value, Mapping):
        for length in range(1, len(ahead) + 1):
            if (key := ".".join(ahead[:length])) in value:
                rest = _follow(value[key], ahead[length:])
                if rest[-1] is not MISSING:
                    break
    elif not isinstance(value, (str, int, float, list, type(None))) and hasattr(value, ahead[0]):
        rest = _follow(getattr(value, ahead[0]), ahead[1:])
    return [value, *rest]
