"""Read which letters, from A to J, an output chooses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from . import vocabulary
from .phrases import is_denied
from .statements import Statement
from .tokens import Token, Tokens, at, has_spaced_script, is_term

_LETTERS = frozenset("abcdefghij")
_BEFORE_A_NAME = ("°", "/", "_", "^", "-", ".", "\\", "'")
_AFTER_THE_LETTER_A = {*vocabulary.SINGULAR_VERBS, *vocabulary.AND, *vocabulary.OR, *vocabulary.REASONS}
# A letter that stands alone, unless it is the word "a" or "I" before an ordinary word.
_BEFORE_A_WORD = rf" (?!(?:{'|'.join(filter(str.isascii, _AFTER_THE_LETTER_A))})\b)[a-z]+[ ,.]"
_STANDS_ALONE = rf"(?![A-Za-z])(?<![A-Za-z].)(?!(?<=[aI]){_BEFORE_A_WORD})"


class _Group(NamedTuple):
    """Letters that stand together, as in "B, C and D". With "or" between them, that word is among them."""

    letters: frozenset[str]
    start: int
    end: int


def may_hold_a_letter(text: str, among: str = "A-Ja-j") -> bool:
    return re.search(f"[{among}]{_STANDS_ALONE}", text) is not None


def find_named(tokens: Tokens) -> frozenset[str]:
    """Every letter that may be a choice, whether or not it is chosen."""
    return frozenset(letter for group in _find_groups(tokens) for letter in group.letters)


def find_chosen(tokens: Tokens, statements: list[Statement]) -> frozenset[str]:
    """The letters that the output settles on: in its last statement of an answer, or else by its wording."""
    letters, start = find_stated(tokens, statements)
    return letters or _infer_from_wording(tokens[start:])


def find_stated(tokens: Tokens, statements: list[Statement]) -> tuple[frozenset[str], int]:
    """The letters of the last statement that counts. If it has none, the wording from this position on decides."""
    for statement in statements:
        said = tokens[statement.start : statement.end]
        if group := next(_find_groups(said), None):
            is_prose = statement.form == "label" and not statement.is_complete(tokens)
            if _is_first(said, group) or not (is_prose or said[group.start].text.islower()):
                return group.letters, statement.start
        elif statement.form in ("tag", "final") or said[0].key in vocabulary.REFUSALS:
            return frozenset(), statement.start
    return frozenset(), 0


def _is_first(tokens: Tokens, group: _Group) -> bool:
    return all(token.key in vocabulary.ONLY_OF_CHOICES for token in tokens[: group.start] if is_term(token))


def _infer_from_wording(tokens: Tokens) -> frozenset[str]:
    """The letters alone on the last line; else those called right; else those that open the output or stand out."""
    groups = list(_find_groups(tokens))
    if not groups:
        return frozenset()
    last = groups[-1]
    if not any(map(is_term, tokens[last.end :])) and _opens_a_line(tokens, last):
        return last.letters
    if endorsed := [group for group in groups if _read_verdict(tokens, group) is True]:
        return endorsed[-1].letters
    standing = [group for group in groups if _read_verdict(tokens, group) is None and _stands_out(tokens, group)]
    if len({group.letters for group in standing}) == 1:
        return standing[0].letters
    if standing and _is_first(tokens, standing[0]):
        is_a_list_of_options = [sorted(group.letters)[0].upper() for group in standing[:2]] == ["A", "B"]
        return frozenset() if is_a_list_of_options else standing[0].letters
    return frozenset()


def _opens_a_line(tokens: Tokens, group: _Group) -> bool:
    earlier = (at(tokens, position) for position in range(group.start - 1, group.start - 9, -1))
    return any(token.kind == "line" for token in _until_a_term(earlier))


def _until_a_term(tokens: Iterator[Token]) -> Iterator[Token]:
    for token in tokens:
        if is_term(token):
            return
        yield token


def _list_next_keys(tokens: Tokens, position: int) -> list[str]:
    """The keys of the next tokens, without the brackets that close around a letter."""
    return [token.key for token in tokens[position : position + 9] if token.key not in (")", "]", "}", "$", "\\")]


def _read_verdict(tokens: Tokens, group: _Group) -> bool | None:
    """Whether the output says that these letters are right, if it says anything of them."""
    verb, *said = [key for key in _list_next_keys(tokens, group.end) if key != "the"][:2] or [""]
    if verb != "are" and verb not in vocabulary.SINGULAR_VERBS:
        return None
    return verb != "isnt" and any(key in vocabulary.CORRECT or key == "answer" for key in said)


def _stands_out(tokens: Tokens, group: _Group) -> bool:
    """Whether the letters are in brackets, are called an option, or end a clause."""
    letter, before, after = tokens[group.start], at(tokens, group.start - 1), at(tokens, group.end)
    if after.key == ")":
        return before.key == "(" or before.kind == "line" or letter.text.isupper()
    if letter.text.islower() and before.kind != "line":
        return False
    if before.key in vocabulary.ONLY_OF_CHOICES or (before.kind == "line" and after.key == "-"):
        return True
    return after.kind in ("stop", "line") or after.key in (".", ",", ":", '"', *vocabulary.REASONS)


def _find_groups(tokens: Tokens) -> Iterator[_Group]:
    position = 0
    for start, first in enumerate(tokens):
        if start < position or first.key not in _LETTERS or not _is_a_letter(tokens, start):
            continue
        position, letters = start, {first.text}
        while later := _find_next_in_group(tokens, position):
            letters |= {"or" for token in tokens[position:later] if token.key in vocabulary.OR}
            letters.add(tokens[later].text)
            position = later
        position += 1
        if not is_denied(tokens, start):
            yield _Group(frozenset(letters), start, position)


def _find_next_in_group(tokens: Tokens, position: int) -> int | None:
    for later in range(position + 1, position + 9):
        token = at(tokens, later)
        if _is_a_letter(tokens, later):
            has_its_own_verb = not vocabulary.SINGULAR_VERBS.isdisjoint(_list_next_keys(tokens, later + 1)[:1])
            is_of_another_case = token.text.isupper() != tokens[position].text.isupper()
            is_joined = any(one.key in vocabulary.AND or one.key in vocabulary.OR for one in tokens[position:later])
            is_joined = is_joined or at(tokens, later + 1).kind != "word"
            return later if is_joined and not (has_its_own_verb or is_of_another_case) else None
        if token.key not in (*"()[]{}$", *vocabulary.AND, *vocabulary.OR):
            break
    return None


def _is_a_letter(tokens: Tokens, position: int) -> bool:
    """Whether this may be a choice, and is no unit, variable, part of a name, or the word "a" or "I"."""
    letter = at(tokens, position)
    if letter.kind != "word" or len(letter.text) != 1 or letter.key not in _LETTERS:
        return False
    before, after, beyond = (at(tokens, position + offset) for offset in (-1, 1, 2))
    if before.kind in ("number", "suffix") or (letter.glued and before.text in _BEFORE_A_NAME):
        return False
    if any(one.kind == "symbol" and one.key[0] in "=+*^#" for one in (before, after)):
        return False
    is_a_grade = after.kind == "symbol" and after.text == "-"
    if after.glued and (after.kind == "suffix" or after.text in ("(", "_", "/") or is_a_grade):
        return False
    if after.glued and after.text in (".", "-") and beyond.glued and has_spaced_script(beyond):
        return False
    if letter.key in "ai" and (has_spaced_script(after) or after.kind == "number"):
        is_a_capital_inside = letter.text == "A" and (has_spaced_script(before) or after.text[0].isupper())
        return is_a_capital_inside or after.key in _AFTER_THE_LETTER_A
    return True
