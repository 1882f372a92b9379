"""Tell whether an output gives an answer: a choice, a number, a phrase or, for ``classification``, a label."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ..typography import comparable
from . import choices, excerpts, numbers, phrases, statements, vocabulary
from .statements import Statement
from .tokens import EDGE, Tokens, at, clean, is_term, tokenise

_CHOICES = r"(?i)\(?[a-j]\)?(?:(?:, ?| and |, and )\(?[a-j]\)?){0,9}[.:]?"
_IN_BRACKETS = r"(?:^|(?<=\s))(?:\([^()=+*^<>]*\)|\[[^\[\]]*\])(?![\w(])"


class _Answer(NamedTuple):
    """An expected answer. It has ``letters`` if it is a choice, and else ``wordings``, of which any one will do."""

    text: str
    tokens: Tokens
    letters: list[str]
    wordings: list[Tokens]

    def may_be_in(self, text: str) -> bool:
        """Whether the text can hold it. Only the ends of a phrase must be there, as an initial may stand for a word."""
        if self.letters:
            return all(choices.may_hold_a_letter(text, letter.upper() + letter.lower()) for letter in self.letters)
        for wording in self.wordings:
            first, last = wording[0].key, wording[-1].key
            if excerpts.may_hold_key(first, text) and (last == first or excerpts.may_hold_key(last, text)):
                return True
        return False


class Reading:
    """An output. Only the sentences that can hold the answer sought, or state a final answer, are tokenised."""

    def __init__(self, output: str) -> None:
        self._output, self._text = output, clean(output)
        self._is_irregular = excerpts.is_irregular(self._text)
        self._last_excerpt: tuple[excerpts.Gaps | None, Tokens] = (None, [])

    def _read(self, gaps: excerpts.Gaps, alone: bool) -> tuple[Tokens, list[Statement]]:
        """The tokens outside the gaps, and their statements if the answer is wanted alone."""
        last_gaps, tokens = self._last_excerpt
        if gaps != last_gaps:
            tokens = excerpts.tokenise_around(self._text, gaps)
            self._last_excerpt = gaps, tokens
        return statements.read(tokens) if alone else (tokens, [])

    def gives(self, expected: str, ignore_case: bool, *, alone: bool = True) -> bool:
        """Whether the output gives this answer. Unless it is wanted ``alone``, a final statement does not count."""
        answer = _parse_answer(expected)
        wanted = answer.tokens
        if not wanted:  # It is all punctuation.
            return comparable(answer.text, ignore_case) in comparable(self._output, ignore_case)
        if not (self._is_irregular or answer.text in self._text or answer.may_be_in(self._text)):
            return False
        if answer.letters:
            letters = {comparable(letter, ignore_case) for letter in answer.letters}
            given = {comparable(letter, ignore_case) for letter in self._find_letters(alone)}
            return letters == given if alone else letters <= given
        if numbers.is_an_amount(wanted):
            return self._gives_amount(answer, alone)
        tokens, stated = self._read(excerpts.find_gaps(self._text, _choose_filter(answer)), alone)
        scope = _find_scope(tokens, stated, wanted, is_one_word=len(answer.text.split()) == 1)
        leeway: phrases.Leeway = "case and endings" if ignore_case else "endings"
        return any(any(phrases.find_matches(scope, wording, leeway)) for wording in answer.wordings)

    def _gives_amount(self, answer: _Answer, alone: bool) -> bool:
        """The ending is read first. If it states a number, no earlier one matters."""
        if alone and (gaps := excerpts.find_gap_before_ending(self._text)):
            tokens, stated = self._read(gaps, alone)
            if numbers.has_final_number(tokens, stated):
                return numbers.gives(tokens, stated, answer.tokens)
        tokens, stated = self._read(excerpts.find_gaps(self._text, answer.may_be_in), alone)
        return numbers.gives(tokens, stated, answer.tokens)

    def _find_letters(self, alone: bool) -> frozenset[str]:
        """The ending is read first. If it states a letter, no earlier one matters."""
        if alone and (gaps := excerpts.find_gap_before_ending(self._text)):
            letters, _ = choices.find_stated(*self._read(gaps, alone))
            if letters:
                return letters
        tokens, stated = self._read(excerpts.find_gaps(self._text, choices.may_hold_a_letter), alone)
        return choices.find_chosen(tokens, stated) if alone else choices.find_named(tokens)

    def labels(self, labels: Sequence[str]) -> list[str]:
        """The labels that the output names: in its final answer if it states one, and else anywhere."""
        if exact := [label for label in labels if label.casefold() == self._output.strip().casefold()]:
            return exact
        tokens, stated = self._read((), alone=True)
        for statement in stated:
            said = tokens[statement.start : statement.end]
            if _find_labels(said, labels) or statement.form == "tag" or said[0].key in vocabulary.REFUSALS:
                return _find_labels(said, labels)
        return _find_labels(tokens, labels)


@lru_cache(maxsize=8)
def reading_of(output: str) -> Reading:
    """The same reading for each of a case's accepted answers."""
    return Reading(output)


@lru_cache(maxsize=256)
def _parse_answer(expected: str) -> _Answer:
    text = numbers.solved(expected.strip() or expected)
    tokens = phrases.trim(tokenise(text))
    if not tokens:
        return _Answer(text, tokens, [], [])
    if len(tokens[0].text) == 1 and re.fullmatch(_CHOICES, text.strip("*")):
        letters = [token.text for token in tokens if token.kind == "word" and len(token.key) == 1]
        return _Answer(text, tokens, letters, [])
    return _Answer(text, tokens, [], _list_wordings(text, tokens))


def _choose_filter(answer: _Answer) -> excerpts.Filter:
    """The test of whether a sentence matters to a phrase."""
    if len(answer.tokens) == 1 and answer.tokens[0].key in vocabulary.YES_OR_NO:  # The opposite answer matters too.
        return lambda text: any(excerpts.may_hold_key(key, text) for key in vocabulary.YES_OR_NO)
    for wording in answer.wordings:
        for token in wording:
            if token.kind in ("stop", "line"):  # A match may span sentences.
                return lambda text: True
    return answer.may_be_in


def _list_wordings(expected: str, wanted: Tokens) -> list[Tokens]:
    """The answer without its leading article, with and without a part in brackets."""
    wordings = [wanted]
    if ("(" in expected or "[" in expected) and any(token.kind == "word" for token in wanted):
        rest = phrases.trim(tokenise(re.sub(_IN_BRACKETS, " ", expected)))
        if rest and is_term(rest[0]):
            wordings.append(rest)
    return [_drop_article(one) for one in wordings]


def _drop_article(wanted: Tokens) -> Tokens:
    rest = phrases.trim(wanted[1:])
    is_an_article = wanted[0].key in vocabulary.ARTICLES and not at(wanted, 1).glued
    return rest if is_an_article and rest and is_term(rest[0]) and len(rest[0].text) + len(rest) > 2 else wanted


def _find_scope(tokens: Tokens, stated: list[Statement], wanted: Tokens, is_one_word: bool) -> Tokens:
    """Where a phrase must be: in the last statement that could be its answer, or else anywhere."""
    for statement in stated:
        said = phrases.trim(tokens[statement.start : statement.end])
        if not said or statement.form == "option" or not (statement.is_explicit or is_one_word):
            continue
        is_yes_or_no = said[0].key in vocabulary.YES_OR_NO and at(said, 1).key in ("", ",", ";")
        if is_yes_or_no and wanted[0].key in vocabulary.YES_OR_NO and len(wanted) == 1:
            return said[:1]
        is_another_kind = is_yes_or_no or (numbers.is_an_amount(said) and wanted[0].kind == "word")
        is_a_remark = said[0].key in vocabulary.NO_ANSWER and said[0].key != wanted[0].key
        if statement.form in ("tag", "box") or not (is_a_remark or (is_another_kind and not statement.is_explicit)):
            return statement.scope(tokens)
    if len(wanted) == 1 and wanted[0].key in vocabulary.YES_OR_NO:
        return _find_yes_or_no(tokens)
    return tokens


def _find_yes_or_no(tokens: Tokens) -> Tokens:
    """The yes or no that opens the output, or else all that follows any "yes or no"."""
    said = phrases.trim(tokens)
    for position in reversed(range(len(said) - 2)):
        one, joiner, other = (token.key for token in said[position : position + 3])
        if joiner in ("or", "/") and {one, other} <= vocabulary.YES_OR_NO:
            said = phrases.trim(said[position + 3 :])
            break
    return said[:1] if at(said, 0).key in vocabulary.YES_OR_NO and at(said, 1).kind != "word" else said


def _find_labels(tokens: Tokens, labels: Sequence[str]) -> list[str]:
    """The labels in the tokens. Longer ones are taken out first, so "very urgent" does not also name "urgent"."""
    named, rest = [], list(tokens)
    for label in sorted(labels, key=len, reverse=True):
        wanted = phrases.trim(tokenise(label))
        if len(wanted) == 1 and re.fullmatch(_CHOICES, label):
            if wanted[0].key in map(str.lower, choices.find_named(rest)):
                named.append(label)
        elif wanted and (places := list(phrases.find_matches(rest, wanted, "case"))):
            is_in_digits = wanted[0].text.isdecimal()
            if any(rest[start].kind == "number" or not is_in_digits for start, _ in places):
                named.append(label)
            for start, end in places:
                rest[start:end] = [EDGE] * (end - start)
    return named
