"""``Regex``: Python's ``re`` decides, within limits. A search that is too small to be slow needs no timeout."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, ClassVar

from ..core import templates, values
from ..core.context import Context
from ..core.errors import NotMeasured, invalid
from .base import Filler, Outcome, TextCheck, failed, passed
from .needles import without_last_break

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
    except re.error:  # ``search`` will describe it.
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
    from .regex_timeouts import search_with_timeout

    return search_with_timeout(pattern, text)


@lru_cache(maxsize=256)
def _compiles(pattern: str) -> None:
    search(pattern, "")


def _pattern(value: Any, what: str) -> str:
    pattern = values.string(without_last_break(value), what)
    if not pattern:
        raise invalid(f"{what} is empty, so it would check nothing; give it a pattern.")
    _compiles(pattern)
    return pattern


def _fill(pattern: Any, variables: Mapping[str, Any]) -> Any:
    return templates.fill(without_last_break(pattern), variables, re.escape)


class Regex(TextCheck):
    """Pass when a search for the pattern matches, as in Python's ``re``.

    Attributes:
        value: The pattern. A ``{{name}}`` in it matches that variable's text.
    """

    type = "regex"
    fillers: ClassVar[Mapping[str, Filler]] = {"value": _fill}
    expected_as = "text"
    table_key = "value"

    value: Annotated[str, _pattern]

    def score(self, context: Context) -> Outcome:
        if search(self.value, context.output):
            return passed("Output matches the pattern")
        return failed("Output does not match the pattern")
