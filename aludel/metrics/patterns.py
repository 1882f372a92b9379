"""The ``regex`` metric: Python's ``re`` decides, within limits, in any thread.

``re`` cannot be interrupted, so it runs in a child process unless the search is too small to be slow.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ..core import Json, templates, values
from ..core.errors import NotMeasured, invalid
from ..records.cases import Context
from .base import Loading, Metric, Outcome, binary, without_last_break
from .services import Services

MAX_PATTERN_BYTES = 4096
MAX_OUTPUT_BYTES = 2**20
_QUICK_STEPS = 2_000_000  # Some milliseconds.

# Syntax that compiles quickly, and whose worst search can be bounded.
_SIMPLE_SYNTAX = r"""(?x) (?:\(\?[ims]+\))? (?:
      \\[dDsSwWbAZnrt] | \\[^A-Za-z0-9]      # common escapes
    | \{\d{1,2}(?:,\d{0,3})?\}(?!\+)         # small counts
    | \((?:\?:|(?!\?)) | \)(?![*+{])         # plain groups that do not repeat
    | \[(?![\[:]) | [*+?](?!\+)
    | (?!--|&&|~~|\|\|) [^\\{()\[*+?]
)*"""


@lru_cache(maxsize=256)
def _simple(pattern: str) -> tuple[re.Pattern[str] | None, float]:
    """The pattern compiled, if it is simple, and the length of text up to which it cannot be slow."""
    if len(pattern) > 500 or not pattern.isascii() or "[:" in pattern or not re.fullmatch(_SIMPLE_SYNTAX, pattern):
        return None, 0
    # No group repeats, so from each start there is at most a choice of length for each count, and of side for each bar.
    counts, bars = sum(map(pattern.count, "*+?{")), pattern.count("|")
    try:
        return re.compile(pattern), (_QUICK_STEPS / len(pattern) / 2**bars) ** (1 / (counts + 1)) - 1
    except re.error:  # The child will describe it.
        return None, 0


def _require_within(limit: int, text: str, what: str) -> None:
    if len(text) > limit // 4 and len(text[: limit + 1].encode(errors="surrogatepass")) > limit:
        raise NotMeasured("resource_limit", f"{what} is over the regex limit of {limit:,} bytes")


def search(pattern: str, text: str) -> bool:
    """Whether the pattern matches anywhere in the text. A search that passes a limit raises ``NotMeasured``."""
    _require_within(MAX_PATTERN_BYTES, pattern, "Pattern")
    _require_within(MAX_OUTPUT_BYTES, text, "Output")
    compiled, longest = _simple(pattern)
    if compiled and len(text) <= longest:
        return compiled.search(text) is not None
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


REGEX = Metric(
    run=regex,
    keys={"value": _pattern},
    required=("value",),
    takes_field=True,
    loading=Loading(fills={"value": _fill}, expected_as="text", table_key="value"),
)
