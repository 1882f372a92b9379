"""Tell whether an output gives an answer: a choice, a number, a phrase or, for ``classification``, a label."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from ..typography import comparable
from . import choices, numbers, phrases, statements, vocabulary
from .statements import Statement
from .tokens import EDGE, Tokens, at, is_term, tokenise

_CHOICES = r"(?i)\(?[a-j]\)?(?:(?:, ?| and |, and )\(?[a-j]\)?){0,9}[.:]?"
_IN_BRACKETS = r"(?:^|(?<=\s))(?:\([^()=+*^<>]*\)|\[[^\[\]]*\])(?![\w(])"

# An output with none of these states no final answer, and asks itself nothing.
_SIGNS_OF_A_STATEMENT = (*filter(str.isascii, vocabulary.ANSWER_NOUNS), "\\", "#", ":")
_READ_IN_CONTEXT = {
    *vocabulary.ARTICLES,
    *vocabulary.CARDINALS,
    *vocabulary.ORDINALS,
    *vocabulary.SCALES,
    *vocabulary.SIGNS,
    *vocabulary.SYNONYMS,
    *vocabulary.MONTHS,
    *vocabulary.SHORT_MONTHS,
    *vocabulary.NEGATIONS,
    *vocabulary.AFTER_A_NEGATION,
    *vocabulary.YES_OR_NO,
    *vocabulary.ORDINAL_ENDINGS,
    *("and", "of", "per", "cent", "longer", "step"),
}


class Reading:
    """An output, which is tokenised at most once however many answers are looked for."""

    def __init__(self, output: str) -> None:
        self._output = output

    @cached_property
    def _tokens(self) -> Tokens:
        return tokenise(self._output)

    @cached_property
    def _stated(self) -> tuple[Tokens, list[Statement]]:
        return statements.read(self._tokens)

    def gives(self, expected: str, ignore_case: bool, *, alone: bool = True) -> bool:
        """Whether the output gives this answer. Unless it is wanted ``alone``, a final statement does not count."""
        expected = expected.strip() or expected
        if _plainly_gives(self._output, expected, ignore_case):
            return True
        expected = numbers.solved(expected)
        wanted = phrases.trimmed(tokenise(expected))
        if not wanted:  # It is all punctuation.
            return comparable(expected, ignore_case) in comparable(self._output, ignore_case)
        tokens, stated = self._stated if alone else (self._tokens, [])
        if re.fullmatch(_CHOICES, expected.strip("*")):
            letters = {
                comparable(token.text, ignore_case) for token in wanted if token.kind == "word" and len(token.key) == 1
            }
            found = choices.chosen(tokens, stated) if alone else choices.named(tokens)
            given = {comparable(letter, ignore_case) for letter in found}
            return letters == given if alone else letters <= given
        if numbers.is_an_amount(wanted):
            return numbers.gives(tokens, stated, wanted)
        scope = _scope(tokens, stated, wanted, is_one_word=len(expected.split()) == 1)
        leeway: phrases.Leeway = "case and endings" if ignore_case else "endings"
        return any(any(phrases.occurrences(scope, one, leeway)) for one in _wordings(expected, wanted))

    def labels(self, labels: Sequence[str]) -> list[str]:
        """The labels that the output names: in its final answer if it states one, and else anywhere."""
        if exact := [label for label in labels if label.casefold() == self._output.strip().casefold()]:
            return exact
        tokens, stated = self._stated
        for statement in stated:
            said = tokens[statement.start : statement.end]
            if _labels_in(said, labels) or statement.form == "tag" or said[0].key in vocabulary.REFUSALS:
                return _labels_in(said, labels)
        return _labels_in(tokens, labels)


@lru_cache(maxsize=8)
def reading_of(output: str) -> Reading:
    """The same reading for each of a case's accepted answers."""
    return Reading(output)


def _plainly_gives(output: str, expected: str, ignore_case: bool) -> bool:
    """Whether a plain search is enough to say yes. Most right answers are found so, and tokens cost ten times more."""
    if not (output.isascii() and expected.replace(" ", "").isalnum() and len(expected) > 1):
        return False
    lowered = output.lower()
    for sign in _SIGNS_OF_A_STATEMENT:
        if sign in lowered:
            return False
    before, found, after = lowered.partition(expected.lower()) if ignore_case else output.partition(expected)
    previous = before[-20:].lower().split(" ")[-2] if before.endswith(" ") else before
    if not found or (before and not (before.endswith(" ") and previous.isalpha() and len(previous) > 1)):
        return False
    said = expected.lower().split(" ")
    if previous in _READ_IN_CONTEXT or not _READ_IN_CONTEXT.isdisjoint(said):
        return False
    if after in ("", ".") or after.startswith(". "):
        return bool(before) or not (after and expected.isdigit())  # "1. " may open a list.
    return said[-1].isalpha() and after[0] in " ,"


def _wordings(expected: str, wanted: Tokens) -> list[Tokens]:
    """The answer without its leading article, with and without a part in brackets."""
    wordings = [wanted]
    if ("(" in expected or "[" in expected) and any(token.kind == "word" for token in wanted):
        rest = phrases.trimmed(tokenise(re.sub(_IN_BRACKETS, " ", expected)))
        if rest and is_term(rest[0]):
            wordings.append(rest)
    return [_without_its_article(one) for one in wordings]


def _without_its_article(wanted: Tokens) -> Tokens:
    rest = phrases.trimmed(wanted[1:])
    is_an_article = wanted[0].key in vocabulary.ARTICLES and not at(wanted, 1).glued
    return rest if is_an_article and rest and is_term(rest[0]) and len(rest[0].text) + len(rest) > 2 else wanted


def _scope(tokens: Tokens, stated: list[Statement], wanted: Tokens, is_one_word: bool) -> Tokens:
    """Where a phrase must be: in the last statement that could be its answer, or else anywhere."""
    for statement in stated:
        said = phrases.trimmed(tokens[statement.start : statement.end])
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
        return _yes_or_no(tokens)
    return tokens


def _yes_or_no(tokens: Tokens) -> Tokens:
    """The yes or no that opens the output, or else all that follows any "yes or no"."""
    said = phrases.trimmed(tokens)
    for position in reversed(range(len(said) - 2)):
        one, joiner, other = (token.key for token in said[position : position + 3])
        if joiner in ("or", "/") and {one, other} <= vocabulary.YES_OR_NO:
            said = phrases.trimmed(said[position + 3 :])
            break
    return said[:1] if at(said, 0).key in vocabulary.YES_OR_NO and at(said, 1).kind != "word" else said


def _labels_in(tokens: Tokens, labels: Sequence[str]) -> list[str]:
    """The labels in the tokens. Longer ones are taken out first, so "very urgent" does not also name "urgent"."""
    named, rest = [], list(tokens)
    for label in sorted(labels, key=len, reverse=True):
        wanted = phrases.trimmed(tokenise(label))
        if len(wanted) == 1 and re.fullmatch(_CHOICES, label):
            if wanted[0].key in map(str.lower, choices.named(rest)):
                named.append(label)
        elif wanted and (places := list(phrases.occurrences(rest, wanted, "case"))):
            is_in_digits = wanted[0].text.isdecimal()
            if any(rest[start].kind == "number" or not is_in_digits for start, _ in places):
                named.append(label)
            for start, end in places:
                rest[start:end] = [EDGE] * (end - start)
    return named
