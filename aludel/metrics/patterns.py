"""The ``regex`` metric: Python's ``re`` decides, within limits, in any thread.

``re`` cannot be interrupted, so it runs in a child process. The ``regex`` package can be, and saves that trip where
the two engines are known to agree. Its clock counts the whole process, so the child has the last word on a timeout.
"""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from .. import values
from ..errors import NotMeasured, invalid
from ..records import Context, Json
from .base import Metric, Outcome, binary

MAX_PATTERN_BYTES = 4096
MAX_OUTPUT_BYTES = 2**20

# Syntax that means the same to both engines, and that both compile quickly.
_SHARED_SYNTAX = r"""(?x) (?:\(\?[ims]+\))? (?:
      \\[dDsSwWbAZnrt] | \\[^A-Za-z0-9]      # common escapes
    | \{\d{1,2}(?:,\d{0,3})?\}(?!\+)         # small counts; other braces may be fuzzy matching
    | \((?:\?:|(?!\?)) | \)(?![*+{])         # plain groups that do not repeat
    | \[(?![\[:]) | [*+?](?!\+)
    | (?!--|&&|~~|\|\|) [^\\{()\[*+?]
)*"""
_UNICODE_AWARE = r"\\[dDsSwWb]|\(\?[ims]*i"  # The engines class and fold characters differently outside ASCII.


@lru_cache(maxsize=256)
def _in_process(pattern: str) -> tuple[Any, bool] | None:
    """The pattern compiled by the ``regex`` package, and whether it agrees with ``re`` on all text or only on ASCII."""
    if len(pattern) > 500 or not pattern.isascii() or "[:" in pattern or not re.fullmatch(_SHARED_SYNTAX, pattern):
        return None
    try:
        import regex

        re.compile(pattern)
        return regex.compile(pattern, regex.V0), not re.search(_UNICODE_AWARE, pattern)
    except Exception:  # No package, or a bad pattern, which the child will describe.
        return None


def search(pattern: str, text: str) -> bool:
    for what, value, limit in (("Pattern", pattern, MAX_PATTERN_BYTES), ("Output", text, MAX_OUTPUT_BYTES)):
        if len(value) > limit // 4 and len(value[: limit + 1].encode(errors="surrogatepass")) > limit:
            raise NotMeasured("resource_limit", f"{what} is over the regex limit of {limit:,} bytes")
    compiled, any_text = _in_process(pattern) or (None, False)
    if compiled and (any_text or (text.isascii() and not re.search("[\x1c-\x1f]", text))):
        with suppress(TimeoutError):
            return compiled.search(text, timeout=0.02, concurrent=False) is not None
    from .matcher import search_in_child

    return search_in_child(pattern, text)


@lru_cache(maxsize=256)
def _compiles(pattern: str) -> None:
    search(pattern, "")


def _pattern(value: Any, what: str) -> str:
    pattern = values.string(value, what)
    if not pattern:
        raise invalid(f"{what} is empty, so it would check nothing; give it a pattern.")
    _compiles(pattern)
    return pattern


def regex(context: Context, assertion: Json) -> Outcome:
    passed = search(assertion["value"], context.output)
    return binary(passed, f"Output {'matches' if passed else 'does not match'} the pattern")


METRICS = {"regex": Metric(regex, {"value": _pattern}, ("value",))}
