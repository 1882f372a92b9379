"""Find where an output states its final answer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from ..typography import normalised
from . import vocabulary
from .tokens import Tokens, at, is_term, tokenise

_LONGEST = 100  # Tokens of a sentence or a box, which keeps a search linear.
_SHORT = 3  # Words. A longer sentence may be the start of an explanation.
_ADJECTIVES = vocabulary.FINAL | vocabulary.CORRECT
# Chinese and Japanese have a token for each character.
_FIRST_KEYS = {"\\boxed", *(noun[0] if "\u3040" <= noun < "\ua000" else noun for noun in vocabulary.ANSWER_NOUNS)}
_ASCII_KEYS = [key for key in _FIRST_KEYS if key.isascii()]
_WATCHED_KEYS = {*_FIRST_KEYS, *vocabulary.QUESTIONS, ""}  # The last is the key of a line break.
_LONG_BOX = r"\\boxed(?!\{(?:[^{}.]|\.\d|\{[^{}.]{0,99}\}){0,99}\})"  # One that does not close before a full stop.
_OWN_QUESTION = re.compile(r"\n[\s\d.)]*(?:q|question)\s*:")
_LABELLED_LINE = re.compile(r"[\s\d.)]*(?:a\s*:|#)")


class Statement(NamedTuple):
    """A slice of the tokens.

    Its ``form`` is "tag" for ``<answer>``, "box" for ``\\boxed{}``, "final" for "Final answer:", "sentence" for "the
    answer is", "label" for "Answer:" and ``#### 18``, and "option" for "the best option is".
    """

    form: Literal["tag", "box", "final", "sentence", "label", "option"]
    start: int
    end: int

    @property
    def is_explicit(self) -> bool:
        return self.form in ("tag", "box", "final")

    def is_complete(self, tokens: Tokens) -> bool:
        """Whether the answer is all inside it, so that what follows does not count."""
        return self.form in ("tag", "box") or sum(map(is_term, tokens[self.start : self.end])) <= _SHORT

    def scope(self, tokens: Tokens) -> Tokens:
        return tokens[self.start : self.end] if self.is_complete(tokens) else tokens[self.start :]


def read(tokens: Tokens) -> tuple[Tokens, list[Statement]]:
    """The tokens up to a question that the model asks itself after its answer, and their statements, the last first."""
    found: list[Statement] = []
    line_starts = [0]
    for position, token in enumerate(tokens):
        if token.key not in _WATCHED_KEYS:
            continue
        if token.kind == "line":
            line_starts.append(position + 1)
        elif token.key in vocabulary.QUESTIONS and position == line_starts[-1] and at(tokens, position + 1).key == ":":
            is_second_line = len(line_starts) == 2
            if found or (is_second_line and tokens[position - 2].key not in (":", "!") and is_term(tokens[0])):
                tokens = tokens[: line_starts.pop() - 1]
                break
        elif token.key in _FIRST_KEYS:
            found += _read_at(tokens, position)
    if at(tokens, line_starts[-1]).key in ("a", "#"):
        found += _read_last_line(tokens, line_starts[-1])
    return tokens, [one for one in reversed(found) if one.start < min(one.end, len(tokens))]


def find_openers(text: str) -> list[str]:
    """The words in a cleaned text that can open a statement."""
    folded = _fold(text)
    return [key for key in (_ASCII_KEYS if folded.isascii() else _FIRST_KEYS) if key in folded]


def find_last_opener(text: str) -> int:
    """About where the last statement of a cleaned text starts, or else the text's length."""
    folded = _fold(text)
    return min([find_tail(text), *(found for key in ("answer", "\\boxed") if (found := folded.rfind(key)) >= 0)])


def may_state(sentence: str, openers: list[str]) -> bool:
    """Whether one of the openers can open a statement in this sentence."""
    folded = _fold(sentence)
    found = {key for key in openers if key in folded}
    if found and found <= vocabulary.ONLY_OF_CHOICES:
        return any(adjective in folded for adjective in _ADJECTIVES)
    return bool(found)


def find_tail(text: str) -> int:
    """Where a cleaned text must be read to its end, as a box, a tag or the last line may run past a full stop."""
    if ":" in text and "\n" in text and _OWN_QUESTION.search(_fold(text)):
        return 0
    starts = [len(text)]
    if "\\boxed" in text and (box := re.search(_LONG_BOX, text)):
        starts.append(box.start())
    if "<" in text and (tag := re.search(r"(?i)<\s*answer", text)):
        starts.append(tag.start())
    last_line = text.rfind("\n") + 1
    if _LABELLED_LINE.match(_fold(text[last_line : last_line + _LONGEST])):
        starts.append(max(last_line - 1, 0))
    return min(starts)


def _fold(text: str) -> str:
    return (text if text.isascii() else normalised("NFKC", text)).casefold()


@cache
def _tokenise_keys(phrase: str) -> list[str]:
    return [token.key for token in tokenise(phrase)]


def _match_phrase(tokens: Tokens, position: int, phrase: str) -> int | None:
    """Where the phrase ends, if it starts here."""
    end = position + len(_tokenise_keys(phrase))
    return end if [token.key for token in tokens[position:end]] == _tokenise_keys(phrase) else None


def _read_at(tokens: Tokens, position: int) -> Iterator[Statement]:
    if tokens[position].key == "\\boxed":
        yield Statement("box", position + 2, _find_box_end(tokens, position + 1))
    elif position and _match_phrase(tokens, position - 1, "<answer>"):
        yield Statement("tag", position + 2, _find_tag_end(tokens, position + 2))
    else:
        for noun in vocabulary.ANSWER_NOUNS:
            if noun.startswith(tokens[position].key) and (end := _match_phrase(tokens, position, noun)):
                yield from _read_after_noun(tokens, position, end, noun)


def _read_after_noun(tokens: Tokens, position: int, end: int, noun: str) -> Iterator[Statement]:
    """The statement that a noun such as "answer" opens, if any. Its adjective may come before it or after it."""
    before, adjective = at(tokens, position - 1), at(tokens, end).key
    end += adjective in vocabulary.FINAL or adjective in vocabulary.CORRECT
    is_final = before.key in vocabulary.FINAL or adjective in vocabulary.FINAL
    is_qualified = is_final or before.key in vocabulary.CORRECT
    if noun == "answer" and at(tokens, end).key == "to":  # The answer to your question is
        end = next((later for later in range(end, end + 12) if at(tokens, later).key in ("is", ".", "")), end)
    start = next(filter(None, (_match_phrase(tokens, end, verb) for verb in vocabulary.ANSWER_NOUNS[noun])), None)
    if noun in vocabulary.ONLY_OF_CHOICES:
        if is_qualified and (start or at(tokens, end).key == ":"):
            yield _read_sentence("option", tokens, start or end)
    elif start:
        if noun != "answer" or is_qualified or before.key in vocabulary.DETERMINERS or not is_term(before):
            yield _read_sentence("final" if is_final else "sentence", tokens, start)
    elif before.key not in ("in", "of"):  # Confidence in answer: high
        end += at(tokens, end).text == '"'
        is_a_heading = at(tokens, end).kind == "line" and not is_term(at(tokens, position - 1 - is_final))
        if is_a_heading or at(tokens, end).key in (":", "="):
            yield _read_sentence("final" if is_final else "label", tokens, end + 1)


def _read_sentence(form: Literal["final", "sentence", "label", "option"], tokens: Tokens, start: int) -> Statement:
    """From the first word or number to the end of the sentence, or to the reason that it gives."""
    limit = min(start + _LONGEST, len(tokens))
    while start < limit and (tokens[start].kind == "line" or tokens[start].key in (":", ",", *vocabulary.HEDGES)):
        start += 1
    has_begun = False
    for end in range(start, limit):
        token = tokens[end]
        if token.kind == "stop" or token.key in vocabulary.REASONS or (token.kind == "line" and has_begun):
            return Statement(form, start, end)
        has_begun = has_begun or is_term(token)
    return Statement(form, start, limit)


def _find_box_end(tokens: Tokens, brace: int) -> int:
    depth, limit = 0, min(brace + _LONGEST, len(tokens))
    for position in range(brace, limit):
        depth += {"{": 1, "}": -1}.get(tokens[position].key, 0)
        if not depth:
            return position
    return limit


def _find_tag_end(tokens: Tokens, start: int) -> int:
    for position in range(start, len(tokens)):
        if tokens[position].key == "<" and "answer" in (at(tokens, position + 1).key, at(tokens, position + 2).key):
            return position
    return len(tokens)


def _read_last_line(tokens: Tokens, start: int) -> Iterator[Statement]:
    end = _match_phrase(tokens, start, "A:") or _match_phrase(tokens, start, "####")
    is_a_heading = at(tokens, start).key == "#" and sum(map(is_term, tokens[start:])) > 1
    if end and not is_a_heading:
        yield Statement("label", end, len(tokens))
