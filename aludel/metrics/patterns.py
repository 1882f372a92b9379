"""The ``regex`` metric: Python's ``re`` decides, within limits, in any thread.

``re`` cannot be interrupted, so it runs in a child process unless the search is too small to be slow. The ``regex``
package can be, and saves that trip where the two engines are known to agree. Its clock counts the whole process, so
the child has the last word on a timeout.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ..errors import NotMeasured, invalid
from ..inputs import templates, values
from ..records import Json
from ..records.cases import Context
from .base import Metric, Outcome, binary, without_last_break
from .services import Services

MAX_PATTERN_BYTES = 4096
MAX_OUTPUT_BYTES = 2**20
_QUICK_STEPS = 2_000_000  # Some milliseconds.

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
def _simple(pattern: str) -> tuple[re.Pattern[str], float] | None:
    """A pattern in the shared syntax, and the length of text up to which ``re`` cannot be slow with it."""
    if len(pattern) > 500 or not pattern.isascii() or "[:" in pattern or not re.fullmatch(_SHARED_SYNTAX, pattern):
        return None
    # No group repeats, so from each start there is at most a choice of length for each count, and of side for each bar.
    counts, bars = sum(map(pattern.count, "*+?{")), pattern.count("|")
    try:
        return re.compile(pattern), (_QUICK_STEPS / len(pattern) / 2**bars) ** (1 / (counts + 1)) - 1
    except re.error:  # The child will describe it.
        return None


@lru_cache(maxsize=256)
def _interruptible(pattern: str) -> Any:
    """A simple pattern as the ``regex`` package compiles it, if that is installed."""
    with suppress(Exception):
        import regex

        return regex.compile(pattern, regex.V0)
    return None


def search(pattern: str, text: str) -> bool:
    for what, value, limit in (("Pattern", pattern, MAX_PATTERN_BYTES), ("Output", text, MAX_OUTPUT_BYTES)):
        if len(value) > limit // 4 and len(value[: limit + 1].encode(errors="surrogatepass")) > limit:
            raise NotMeasured("resource_limit", f"{what} is over the regex limit of {limit:,} bytes")
    if simple := _simple(pattern):
        if len(text) <= simple[1]:
            return simple[0].search(text) is not None
        engines_agree = not re.search(_UNICODE_AWARE, pattern) or (
            text.isascii() and not re.search("[\x1c-\x1f]", text)
        )
        if engines_agree and (compiled := _interruptible(pattern)):
            with suppress(TimeoutError):
                return compiled.search(text, timeout=0.02, concurrent=False) is not None
    from .regex_process import search_in_child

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


def regex(context: Context, assertion: Json, services: Services) -> Outcome:
    if search(assertion["value"], context.output):
        return binary(True, "Output matches the pattern")
    return binary(False, "Output does not match the pattern")


def _fill(pattern: Any, variables: Mapping[str, Any]) -> Any:
    return templates.fill(without_last_break(pattern), variables, re.escape)


METRICS = {
    "regex": Metric(
        regex,
        {"value": _pattern},
        ("value",),
        fills={"value": _fill},
        expected_as="text",
        table_key="value",
        takes_field=True,
    )
}
