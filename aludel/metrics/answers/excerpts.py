"""Tokenise only the sentences of an output that can matter to an answer.

Nothing here decides a verdict. A filter may keep a sentence too many, but must never leave out one that matters.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import islice

from ..typography import normalised
from . import statements, vocabulary
from .tokens import EDGE, Token, apply_passes, scan

Filter = Callable[[str], bool]  # Whether a text can hold what is sought.
Gaps = tuple[tuple[int, int], ...]  # The start and the end of each span that is left out.

# A full stop that is sure to be a "stop" token, unlike that of an initial, an abbreviation or a list number.
_NO_ABBREVIATION = "".join(rf"(?<!{word}\.)" for word in (*vocabulary.ABBREVIATIONS, *vocabulary.SHORT_MONTHS))
_FULL_STOP = re.compile(
    rf'(?ai)\.(?=\s)(?:(?<=[ a-z]{{5}}[a-z]{{2}}\.){_NO_ABBREVIATION}|(?<=\d{{3}}\.)|(?<=[\d)$%"]\.)(?=\n))'
)
_LIST_NUMBER = re.compile(r"\n[^\S\n]*\d\d?[^\S\n]*(?:\.(?!\d)|\))[^\S\n]*\S")
_ORDINARY_WORD = re.compile(r" (?!option|choice)[a-z]")
_GLUED_TO_LATEX = r"\\(?:left[a-z]|right[a-z]|[a-z]+[A-Z])"
_FRACTION_OR_POWER = r"[/^\u2044](?<=\d.)|\\[dt]?frac"
_FOREIGN_NUMBER = r"[^\x00-\x7f](?<=[\d万亿億])"
_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())
_NOT_DIGITS = bytes(code for code in range(128) if not chr(code).isdigit())
_NUMBER_WORDS = vocabulary.CARDINALS | vocabulary.ORDINALS
_SCALES = [word for word in vocabulary.SCALES if word.isascii()]

_SHORT_TEXT = 60  # Characters. It is quicker to tokenise so few than to choose among them.
_REACH = 4  # Tokens after a full stop, among which an equals sign makes a sum of "5 - 3.".
_GAP = [EDGE, *[Token("word", "\0\0", "\0\0", False)] * _REACH]  # A new line, and words that match nothing.


def find_gap_before_ending(text: str) -> Gaps:
    """The span before the line or sentence of a cleaned text's last statement, if it has one and that is safe."""
    opener = statements.find_last_opener(text)
    if opener == len(text):
        return ()
    start = max(text.rfind("\n", 0, opener + 1), 0)
    for stop in _FULL_STOP.finditer(text, start, opener):
        start = stop.start()
    return ((0, start),) if start and not _LIST_NUMBER.search(text, start) else ()


def find_gaps(text: str, may_hold: Filter) -> Gaps:
    """The spans of a cleaned text that can be left out, as they hold neither a final answer nor what is sought.

    Each starts after a full stop, or at the start of the text, and ends before one, or at the end of the text.
    """
    if len(text) <= _SHORT_TEXT:
        return ()
    ends = [stop.end() for stop in _FULL_STOP.finditer(text)]
    if not ends:
        return ()
    spans = list(zip([0, *ends], [*ends, len(text)], strict=True))
    tail, openers = statements.find_tail(text), statements.find_openers(text)
    # List numbers are dropped only if there are several, so the first two must stay.
    list_numbers = [found.end() - 1 for found in islice(_LIST_NUMBER.finditer("\n" + text), 2)]
    gaps: list[tuple[int, int]] = []
    needed_until = 0
    for index, (start, end) in enumerate(spans):
        if end > tail:
            break
        sentence = text[start:end]
        if may_hold(sentence) or is_irregular(sentence):
            reach = spans[min(index + _REACH, len(ends))][1]
            needed_until = max(end, text.rfind("=", end, reach) + 1)
        if start < needed_until or (openers and statements.may_state(sentence, openers)):
            continue
        if list_numbers and any(start < number <= end for number in list_numbers):
            continue
        if gaps and gaps[-1][1] == start:
            start = gaps.pop()[0]
        gaps.append((start, end))
    # The tokens of a gap are words, so it may only stand for text that has one.
    return tuple((start, end - (end < len(text))) for start, end in gaps if _ORDINARY_WORD.search(text, start, end))


def tokenise_around(text: str, gaps: Gaps) -> list[Token]:
    """The tokens of a cleaned text, with a placeholder for each gap."""
    tokens: list[Token] = []
    position = 0
    for start, end in gaps:
        tokens += scan(text[position:start]) + _GAP
        position = end
    return apply_passes(tokens + scan(text[position:]))


def is_irregular(text: str) -> bool:
    """Whether the text spells a token in a way that no filter knows, such as a ligature or a raised digit."""
    if "\\" in text and re.search(_GLUED_TO_LATEX, text):
        return True
    return not text.isascii() and normalised("NFKC", text) != text


def may_hold_key(key: str, text: str) -> bool:
    """Whether the text can hold a token that matches this key."""
    if key.isalpha():
        return _reduce_key(key) in _keep_letters(text)
    digits = _keep_digits(key).strip(b"0")
    if digits in _keep_digits(text):
        return True
    if any(map(_keep_letters(text).__contains__, _list_number_words(key.lstrip("-")))):
        return True
    if ("/" in text or "^" in text or "frac" in text or "\u2044" in text) and re.search(_FRACTION_OR_POWER, text):
        return True
    return not text.isascii() and re.search(_FOREIGN_NUMBER, text) is not None


@lru_cache(maxsize=256)
def _reduce_key(key: str) -> bytes:
    """The letters that every spelling of a word has. "September" may be "Sep", "th" "nd", and "million" "m"."""
    if key == "th" or key in vocabulary.SCALES:
        return b""
    return _keep_letters(key[:3] if key in vocabulary.MONTHS else key)


@lru_cache(maxsize=64)
def _list_number_words(key: str) -> list[bytes]:
    """The words of which one must be there if this number is spelt out."""
    if len(key) > 2 or not key.isdecimal():
        return [word.encode() for word in _SCALES]
    return [word.encode() for word, value in _NUMBER_WORDS.items() if value in (int(key), int(key) // 10 * 10)]


@lru_cache(maxsize=16)
def _keep_letters(text: str) -> bytes:
    """Only the letters from a to z, so that "Spider-Man" has "spiderman". Bytes are much quicker to filter."""
    return text.casefold().replace("&", "and").encode("ascii", "ignore").translate(None, _NOT_LETTERS)


def _keep_digits(text: str) -> bytes:
    return text.encode("ascii", "ignore").translate(None, _NOT_DIGITS)
