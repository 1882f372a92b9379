"""Find one sequence of tokens in another, as a reader would."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

from . import vocabulary
from .tokens import Token, Tokens, at, has_spaced_script

# How the output's word may differ: by letter case and an ending, by an ending alone, or by letter case alone.
Leeway = Literal["case and endings", "endings", "case"]

_PUNCTUATION = ("mark", "stop", "line")
_MOST_SKIPPED = 8  # Marks in a row, which keeps a search linear.
_SHORTEST_STEM = 3
_ENDING = r"s|(?<=e)d|(?:(?<=[sxzo])|(?<=[cs]h))es|(?<=....)(?:ed|ing)"


def trim(tokens: Tokens) -> Tokens:
    """The tokens without the punctuation at either end."""
    start, end = 0, len(tokens)
    while start < end and tokens[start].kind in _PUNCTUATION:
        start += 1
    while start < end and tokens[end - 1].kind in _PUNCTUATION:
        end -= 1
    return tokens[start:end]


def find_matches(tokens: Tokens, wanted: Tokens, leeway: Leeway) -> Iterator[tuple[int, int]]:
    """The start and the end of each place that says what is ``wanted``, which has been trimmed."""
    initial = wanted[0].key[0]
    may_have_a_prefix = not initial.isascii() and re.match(f"[{vocabulary.WITH_PREFIXES}]", initial)
    for start, token in enumerate(tokens):
        may_start = token.key[:1] == initial or may_have_a_prefix
        if not (may_start and (end := _find_match_end(tokens, start, wanted, leeway))):
            continue
        if starts_clear(tokens, start) and _ends_clear(tokens, end, leeway) and _is_whole(tokens, start, end):
            yield start, end


def _find_match_end(tokens: Tokens, start: int, wanted: Tokens, leeway: Leeway) -> int | None:
    if wanted[0].kind == "word" and tokens[start].kind == "symbol":  # "Dollar" is not in "$x$".
        return None
    here, there, skipped, may_cross = start, 0, 0, False
    while there < len(wanted):
        want, got = wanted[there], at(tokens, here)
        if want.kind in _PUNCTUATION:
            there, may_cross = there + 1, may_cross or want.kind != "mark"
        elif step := _match_token(tokens, here, wanted, there, leeway):
            (here, there), skipped, may_cross = step, 0, False
        elif there == 0 or here >= len(tokens) or skipped == _MOST_SKIPPED:
            return None
        elif _is_passed_over(got) or (may_cross and got.kind in ("stop", "line")):
            here, skipped = here + 1, skipped + 1
        elif _is_a_middle_initial(wanted, there) and not _is_a_middle_initial(tokens, here):
            here, there = here + _stands_for(wanted, there, got), there + 1
        elif _is_a_middle_initial(tokens, here) and not _is_a_middle_initial(wanted, there):
            is_spelt_out = _stands_for(tokens, here, want) and there < len(wanted) - 1
            here, there, skipped = here + 1, there + is_spelt_out, skipped + 1
        else:
            return None
    return here


def _match_token(tokens: Tokens, here: int, wanted: Tokens, there: int, leeway: Leeway) -> tuple[int, int] | None:
    """The positions after one token that both have. "Spiderman" also is "Spider-Man", and "USA" is "U.S.A."."""
    want, got = wanted[there], at(tokens, here)
    if leeway == "endings" and want.kind == got.kind == "word":
        return (here + 1, there + 1) if want.text in got.text and _is_the_same(want, got, leeway) else None
    if want.key == got.key:
        return here + 1, there + 1
    if end := _find_compound_end(want.key, tokens, here):
        return end, there + 1
    if end := _find_compound_end(got.key, wanted, there):
        return here + 1, end
    return (here + 1, there + 1) if _is_the_same(want, got, leeway) else None


def _find_compound_end(key: str, tokens: Tokens, start: int) -> int | None:
    """Where the words that spell the key end, if they have only punctuation between them."""
    for position in range(start, len(tokens), 2):
        word, mark = tokens[position], at(tokens, position + 1)
        if not (has_spaced_script(word) and key.startswith(word.key) and (position == start or word.glued)):
            break
        key = key[len(word.key) :]
        if not key:
            return position + 1
        if not (mark.kind == "mark" and mark.glued):
            break
    return None


def _is_the_same(want: Token, got: Token, leeway: Leeway) -> bool:
    stem = want.key
    if stem == got.key:
        return True
    if want.kind != "word" or got.kind != "word" or stem not in got.key:
        return False
    if not stem.isascii() and re.match(f"[{vocabulary.WITH_PREFIXES}]", stem):
        return True
    if not stem.isascii() and re.match(f"[{vocabulary.WITH_SUFFIXES}]", stem):
        return got.key.startswith(stem)
    if leeway == "case" or len(stem) < _SHORTEST_STEM or not got.key.startswith(stem):
        return False
    if stem[-1] < "\u0250":  # Latin.
        return re.compile(_ENDING).fullmatch(got.key, len(stem)) is not None
    return len(stem) > _SHORTEST_STEM


def _is_passed_over(token: Token) -> bool:
    if token.kind == "symbol":
        return token.key not in vocabulary.OPERATORS and token.key not in vocabulary.RELATIONS
    return token.kind == "mark" or (token.kind == "line" and token.text.count("\n") == 1)


def _is_a_middle_initial(tokens: Tokens, position: int) -> bool:
    before, letter, after = (at(tokens, position + offset) for offset in (-1, 0, 1))
    if not (has_spaced_script(letter) and len(letter.text) == 1 and position < len(tokens) - 1):
        return False
    is_between_names = before.text.istitle() and letter.text.isupper() and after.text.istitle()
    return is_between_names or (after.text == "." and not letter.glued)


def _stands_for(tokens: Tokens, initial: int, name: Token) -> bool:
    """Whether the initial is this name's, and the name is not rather the one that follows it."""
    following = [token.key for token in tokens[initial + 1 : initial + 3]]
    return name.key.startswith(tokens[initial].key) and name.key not in following


def is_denied(tokens: Tokens, position: int) -> bool:
    """Whether "not" comes right before this token, or before a word such as "very" or "in" that does."""
    if at(tokens, position - 1).text == "-" and at(tokens, position - 2).key in vocabulary.NEGATING_PREFIXES:
        return True
    for earlier in range(position - 1, position - 4, -1):
        token = at(tokens, earlier)
        if token.key not in vocabulary.AFTER_A_NEGATION:
            return token.key in vocabulary.NEGATIONS or (at(tokens, earlier - 1).key, token.key) == ("no", "longer")
    return False


def starts_clear(tokens: Tokens, start: int) -> bool:
    """Whether a match that starts here is neither denied nor the end of something longer."""
    token, before = tokens[start], at(tokens, start - 1)
    is_in_a_name = token.glued and before.text == "_" and before.glued
    return not (token.kind == "suffix" or is_in_a_name or is_denied(tokens, start))


def _ends_clear(tokens: Tokens, end: int, leeway: Leeway) -> bool:
    last, after, beyond = tokens[end - 1], at(tokens, end), at(tokens, end + 1)
    if not after.glued or last.kind == "symbol":
        return True
    if after.text == "_" or (after.text == "-" and leeway == "case"):
        return not (beyond.glued and beyond.kind in ("word", "number", "suffix"))
    if [token.key for token in tokens[end : end + 3]] == ['"', ":", "false"]:  # A key in JSON.
        return False
    if after.kind == "suffix":  # A footnote, but not the rest of B12.
        return leeway != "case" and len(last.key) >= _SHORTEST_STEM and len(after.text) <= 3
    runs_on = after.kind == "symbol" and after.key[0] in "^+#-"  # m² and C++
    return not (runs_on and has_spaced_script(last) and len(last.key) < _SHORTEST_STEM)


def _is_whole(tokens: Tokens, start: int, end: int) -> bool:
    """Whether a match stands alone, unlike the "no" of "no idea" or a part of GPT-4o, example.com.au or 5 km/h."""
    first, last, after = tokens[start], tokens[end - 1], at(tokens, end)
    if end - start == 1:
        return not (start and first.key == "no" and after.kind == "word" and after.key not in vocabulary.PRONOUNS)
    if not all(token.glued for token in tokens[start + 1 : end]):
        return not (first.kind == "number" and after.text == "/" and after.glued)
    before = at(tokens, start - 2 if at(tokens, start - 1).text in (".", "-") else start - 1)
    is_joined = after.text in (".", "-") and at(tokens, end + 1).glued and has_spaced_script(at(tokens, end + 1))
    runs_on = after.glued and last.kind != "symbol" and (is_joined or has_spaced_script(after))
    runs_in = has_spaced_script(first) and first.glued and (before.kind == "number" or has_spaced_script(before))
    return not (runs_on or runs_in)
