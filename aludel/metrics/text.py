"""Metrics on the output as text."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from ..core import Json, values
from ..core.errors import invalid
from ..records.cases import Context
from .answers.reading import reading_of
from .answers.tokens import words
from .answers.vocabulary import ARTICLES, UNSPACED
from .base import Loading, Metric, Outcome, against_threshold, binary, fill_needles, forbids_text, refuse_negated_list
from .services import Services
from .typography import as_seen, comparable, plain, unescaped


def _needles(value: Any, what: str) -> list[str]:
    if type(value) is str and value:  # As most are.
        return [value]
    needles = [values.string(item, what) for item in values.one_or_many(value)]
    if not needles or "" in needles:
        raise invalid(f"{what} is empty, so it would check nothing; give it some text.")
    return needles


def _find(context: Context, assertion: Json) -> list[bool]:
    """For each text that the assertion seeks, whether the output has it. Forbidden text is sought harder."""
    output, needles, ignore_case = context.output, assertion["value"], assertion.get("ignore_case", False)
    if assertion.get("as_answer"):
        reading, alone = reading_of(output), len(needles) == 1 or assertion["type"] == "contains_any"
        return [reading.gives(needle, ignore_case, alone=alone) for needle in needles]
    searched, found = comparable(output, ignore_case), []
    for needle in needles:
        is_there = comparable(needle, ignore_case) in searched
        if not is_there and not (output.isascii() and needle.isascii()):
            if any(map(str.isalnum, needle)):  # Otherwise it is the odd character itself that is sought.
                needle = plain(needle)
            is_there = comparable(needle, ignore_case) in comparable(plain(output, keep=needle), ignore_case)
        found.append(is_there)
    if forbids_text(assertion):
        seen = comparable(_on_one_line(as_seen(_without_markup(unescaped(output)))), ignore_case)
        for position, needle in enumerate(needles):
            if any(map(str.isalnum, needle)) and comparable(_on_one_line(plain(needle)), ignore_case) in seen:
                found[position] = True
    return found


def _without_markup(text: str) -> str:
    """The text without bold marks, the targets of links, HTML's tags and entities, and the marks of a quotation."""
    if "&" in text:
        from html import unescape

        text = unescape(text)
    if "**" in text or "](" in text or ">" in text:
        return re.sub(r"(?m)\*\*|\[(?=[^\[\]]*\]\()|\]\([^()\s]*\)|</?[a-z]{1,6}>|^> ", "", text)
    return text


def _on_one_line(text: str) -> str:
    if "  " in text or not text.isprintable():
        return re.sub(r"\s+", " ", re.sub(f"(?<=[{UNSPACED}])\r?\n", "", text))
    return text


def _which(found: list[bool], state: bool, kind: str) -> str:
    """Point at items of the list by position, since a reason may not quote them."""
    if len(found) == 1:
        return f"the {kind} text"
    positions = [str(position) for position, one in enumerate(found, 1) if one is state]
    return f"{kind} text {', '.join(positions[:20])} of {len(found)}"


def contains(context: Context, assertion: Json, services: Services) -> Outcome:
    found = _find(context, assertion)
    if all(found):
        return binary(True, "Output contains the expected text")
    reason = f"Output lacks {_which(found, False, 'expected')}"
    if not assertion.get("ignore_case") and all(_find(context, {**assertion, "ignore_case": True})):
        reason += "; only letter case differs, so set ignore_case to allow it"
    elif assertion.get("as_answer") and all(_find(context, {**assertion, "as_answer": False})):
        reason += " as its answer; it is inside a word, a number or a sum, is denied, or is not the final answer"
    elif assertion.get("as_answer") and len(found) > 1:
        reason += "; a list in 'expected' means all of its items, and one in 'accepted' any one"
    return binary(False, reason)


def not_contains(context: Context, assertion: Json, services: Services) -> Outcome:
    found = _find(context, assertion)
    if any(found):
        return binary(False, f"Output contains {_which(found, True, 'forbidden')}")
    return binary(True, "Output is free of the forbidden text")


def contains_any(context: Context, assertion: Json, services: Services) -> Outcome:
    if any(_find(context, assertion)):
        return binary(True, "Output contains one of the expected texts")
    return binary(False, "Output contains none of the expected texts")


def exact_match(context: Context, assertion: Json, services: Services) -> Outcome:
    output, value = context.output, assertion["value"]
    if assertion.get("trim"):
        output, value = output.strip(), value.strip()
    if assertion.get("ignore_case"):
        output, value = output.casefold(), value.casefold()
    if output == value:
        return binary(True, "Output equals the expected text")
    for difference, same in (
        ("white space; set trim to allow it", str.strip),
        ("white space inside the text", lambda text: "".join(text.split())),
        ("letter case; set ignore_case to allow it", str.casefold),
        ("Unicode form", lambda text: comparable(text, False)),
        ("white space, letter case or Unicode form", lambda text: comparable("".join(text.split()), True)),
    ):
        if same(output) == same(value):
            return binary(False, f"Output differs only in {difference}")
    return binary(False, "Output differs from the expected text")


def _one_if_negated(assertion: Json) -> None:
    if not assertion.get("negate"):
        return
    for needles in (assertion["value"], *assertion.get("accepted", ())):
        refuse_negated_list(assertion, needles, "use not_contains to forbid all, or contains_any to want one")


_SUBSTRING = {"value": _needles, "ignore_case": values.flag}
_ANSWER = {**_SUBSTRING, "as_answer": values.flag}
_FILLS = {"value": fill_needles}
_EXACT = {"value": values.string, "ignore_case": values.flag, "trim": values.flag}


def _words(text: str) -> Counter[str]:
    return Counter(word for word in words(text) if word not in ARTICLES)


def _expected(value: Any, what: str) -> str:
    if isinstance(value, (list, tuple)):
        raise invalid(f"{what} must be text; put answers of which any one will do under 'accepted'.")
    text = values.string(value, what)
    if not _words(text):
        raise invalid(f"{what} has only articles and punctuation, which are not counted; use another check.")
    return text


def token_f1(context: Context, assertion: Json, services: Services) -> Outcome:
    """Score the overlap of words as SQuAD does (Rajpurkar and others, 2016)."""
    said, wanted = _words(context.output), _words(assertion["expected"])
    f1 = 2 * (said & wanted).total() / (said.total() + wanted.total())
    return against_threshold("The word overlap", 100 * f1, assertion.get("threshold", 80))


CONTAINS = Metric(
    run=contains,
    keys=_ANSWER,
    required=("value",),
    reads="value",
    check_together=_one_if_negated,
    takes_field=True,
    loading=Loading(fills=_FILLS, expected_as="needles"),
)
CONTAINS_ANY = Metric(
    run=contains_any,
    keys=_ANSWER,
    required=("value",),
    reads="value",
    takes_field=True,
    loading=Loading(fills=_FILLS, expected_as="needles"),
)
NOT_CONTAINS = Metric(
    run=not_contains,
    keys=_SUBSTRING,
    required=("value",),
    check_together=_one_if_negated,
    sees_thinking=True,
    takes_field=True,
    loading=Loading(fills=_FILLS, expected_as="needles", table_key="value"),
)
EXACT_MATCH = Metric(
    run=exact_match,
    keys=_EXACT,
    required=("value",),
    reads="value",
    takes_field=True,
    loading=Loading(expected_as="text"),
)
TOKEN_F1 = Metric(
    run=token_f1,
    keys={"expected": _expected, "threshold": values.score},
    required=("expected",),
    reads="expected",
    takes_field=True,
    loading=Loading(expected_as="text"),
)
