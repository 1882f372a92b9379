"""The checks that read words and numbers: ``Number``, ``Classification`` and ``TokenF1``."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from decimal import Decimal
from typing import Annotated, Any, ClassVar

from ...core import values
from ...core.context import Context
from ...core.decimals import with_decimal_context
from ...core.errors import invalid
from ...core.results import CheckResult
from ...core.safe_text import plural, quote
from ..base import AnswerCheck, Check, Filler, Outcome, Score, TextCheck, against_threshold, failed, passed
from ..needles import fill_needles
from . import numbers, numerals, phrases, statements
from .reading import Reading
from .tokens import Token, Tokens, tokenise, words
from .vocabulary import ARTICLES


def _read_number(value: Any, what: str) -> str:
    digits = numbers.solved(values.string(value, what)).strip().lstrip("+$€£¥")
    tokens = tokenise(digits)
    is_one_number = len(tokens) == 1 and tokens[0].kind == "number" and not digits.isalpha()
    if not is_one_number or numerals.value_of(tokens[0].key) is None or re.search(r",(?!\d\d,|\d{3}(?!\d))\d", digits):
        raise invalid(f"{what} must be a number, written like 1234.5 or 1,234.5.")
    return digits


def _last_number(tokens: Tokens) -> Token | None:
    """The last number that is not denied. One in words, or the digits of CO2, counts only if there is no other."""
    found = [
        token
        for position, token in enumerate(tokens)
        if token.kind in ("number", "suffix") and not phrases.is_denied(tokens, position)
    ]
    plain = [token for token in found if token.kind == "number" and not token.text.isalpha()]
    return (plain or found)[-1] if found else None


class Number(TextCheck, AnswerCheck):
    """Pass when the final answer, or else the last number in the output, is within the tolerance.

    Attributes:
        expected: The number; by default the case's ``expected``.
        tolerance: How far the output's number may be from it.
    """

    type = "number"
    seeks_answer = True

    expected: Annotated[float | str | None, _read_number] = None
    _: KW_ONLY
    tolerance: Annotated[float, values.number] = 0

    @with_decimal_context
    def score(self, context: Context) -> Outcome:
        scope, is_stated = numbers.final_answer(*statements.read(tokenise(context.output)))
        what, last = "The final answer" if is_stated else "The last number in the output", _last_number(scope)
        if last is None and any(token.kind == "number" for token in scope):
            return failed("Output denies the number that it names")
        if last is None:
            return failed("The final answer is not one number" if is_stated else "Output holds no number")
        actual, expected = numerals.value_of(last.key), Decimal(tokenise(str(self.expected))[0].key)
        if actual is None:
            return failed(f"{what} has no plain value, like a version or a root")
        if abs(actual - expected) <= Decimal(str(self.tolerance)):
            return passed(f"{what} is within tolerance of the expected")
        return failed(f"{what} is not within tolerance of the expected")


def _read_labels(value: Any, what: str) -> list[str]:
    labels = [values.label(item, f"each of {what}") for item in values.sequence(value, what)]
    if len(labels) < 2 or len({label.casefold() for label in labels}) < len(labels):
        raise invalid(f"{what} must have two or more labels, and none twice.")
    return labels


class Classification(TextCheck, AnswerCheck):
    """Pass when the output names the expected label, and no other.

    Attributes:
        labels: All the labels that there are.
        expected: The right one; by default the case's ``expected``.
    """

    type = "classification"
    seeks_answer = True
    fillers: ClassVar[Mapping[str, Filler]] = {**Check.fillers, "labels": fill_needles}

    labels: Annotated[Sequence[str], _read_labels]
    _: KW_ONLY
    expected: Annotated[str | None, values.label] = None

    def validate(self) -> None:
        """Also spell each right answer as ``labels`` does."""
        super().validate()
        spellings = {label.casefold(): label for label in self.labels}
        answers = [spellings.get(str(answer).casefold()) for answer in (self.expected, *self.accepted)]
        if None in answers:
            raise invalid("the expected label is not one of classification's 'labels'; correct it, or add it to them.")
        respelled = {"expected": answers[0], "accepted": answers[1:]}
        self.store({key: respelled.get(key, value) for key, value in self.keys.items()})

    @property
    def classifies(self) -> bool:
        return not self.negate and "labels" in self.keys  # An export may have left those out.

    def labels_of(self, result: CheckResult) -> tuple[str, str]:
        read = str(result.metadata.get("label") or "")
        return read if result.passed and read else str(self.expected), read  # An accepted label counts as expected.

    def score(self, context: Context) -> Outcome:
        named = Reading(context.output).labels(self.labels)
        if len(named) != 1:
            what = plural(len(named), "label") if named else "none of the labels"
            return Outcome(False, 0.0, f"Output names {what}", {"label": None})
        if named[0] == self.expected:
            return Outcome(True, 100.0, "Output names the expected label", {"label": named[0]})
        return Outcome(False, 0.0, f"Output names another label, {quote(named[0])}", {"label": named[0]})


def _count_words(text: str) -> Counter[str]:
    return Counter(word for word in words(text) if word not in ARTICLES)


def _read_words(value: Any, what: str) -> str:
    if isinstance(value, (list, tuple)):
        raise invalid(f"{what} must be text; put answers of which any one will do under 'accepted'.")
    text = values.string(value, what)
    if not _count_words(text):
        raise invalid(f"{what} has only articles and punctuation, which are not counted; use another check.")
    return text


class TokenF1(TextCheck, AnswerCheck):
    """Pass when the overlap of words, as SQuAD measures it (Rajpurkar and others, 2016), reaches the threshold.

    Attributes:
        expected: The text to compare with; by default the case's ``expected``.
        threshold: The overlap from 0 to 100 that passes.
    """

    type = "token_f1"
    seeks_answer = True
    expected_as = "text"

    expected: Annotated[str | None, _read_words] = None
    _: KW_ONLY
    threshold: Score = 80

    def score(self, context: Context) -> Outcome:
        said, wanted = _count_words(context.output), _count_words(str(self.expected))
        f1 = 2 * (said & wanted).total() / (said.total() + wanted.total())
        return against_threshold("The word overlap", 100 * f1, self.threshold)
