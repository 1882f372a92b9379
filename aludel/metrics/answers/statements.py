"""Find where an output states its final answer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from . import vocabulary
from .tokens import Tokens, at, is_term, tokenise

_LONGEST = 100  # Tokens of a sentence or a box, which keeps a search linear.
_SHORT = 3  # Words. A longer sentence may be the start of an explanation.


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
    lines = 0
    for position, token in enumerate(tokens):
        lines += token.kind == "line"
        if (
            token.key in vocabulary.QUESTIONS
            and _opens_a_line(tokens, position)
            and at(tokens, position + 1).key == ":"
        ):
            is_after_a_bare_answer = lines == 1 and tokens[position - 2].key not in (":", "!") and is_term(tokens[0])
            if found or is_after_a_bare_answer:
                tokens = tokens[: position - 1]
                break
        elif token.key in _first_keys():
            found += _opened_at(tokens, position)
    found += _on_the_last_line(tokens)
    return tokens, [one for one in reversed(found) if one.start < min(one.end, len(tokens))]


def _opens_a_line(tokens: Tokens, position: int) -> bool:
    return at(tokens, position - 1).kind == "line"


@cache
def _keys(phrase: str) -> list[str]:
    return [token.key for token in tokenise(phrase)]


@cache
def _first_keys() -> set[str]:
    return {"\\boxed", *(_keys(noun)[0] for noun in vocabulary.ANSWER_NOUNS)}


def _after(tokens: Tokens, position: int, phrase: str) -> int | None:
    """Where the phrase ends, if it starts here."""
    end = position + len(_keys(phrase))
    return end if [token.key for token in tokens[position:end]] == _keys(phrase) else None


def _opened_at(tokens: Tokens, position: int) -> Iterator[Statement]:
    if tokens[position].key == "\\boxed":
        yield Statement("box", position + 2, _end_of_box(tokens, position + 1))
    elif position and _after(tokens, position - 1, "<answer>"):
        yield Statement("tag", position + 2, _end_of_tag(tokens, position + 2))
    else:
        for noun in vocabulary.ANSWER_NOUNS:
            if end := _after(tokens, position, noun):
                yield from _after_the_noun(tokens, position, end, noun)


def _after_the_noun(tokens: Tokens, position: int, end: int, noun: str) -> Iterator[Statement]:
    """The statement that a noun such as "answer" opens, if any. Its adjective may come before it or after it."""
    before, adjective = at(tokens, position - 1), at(tokens, end).key
    end += adjective in vocabulary.FINAL or adjective in vocabulary.CORRECT
    is_final = before.key in vocabulary.FINAL or adjective in vocabulary.FINAL
    is_qualified = is_final or before.key in vocabulary.CORRECT
    if noun == "answer" and at(tokens, end).key == "to":  # The answer to your question is
        end = next((later for later in range(end, end + 12) if at(tokens, later).key in ("is", ".", "")), end)
    start = next(filter(None, (_after(tokens, end, verb) for verb in vocabulary.ANSWER_NOUNS[noun])), None)
    if noun in vocabulary.ONLY_OF_CHOICES:
        if is_qualified and (start or at(tokens, end).key == ":"):
            yield _sentence("option", tokens, start or end)
    elif start:
        if noun != "answer" or is_qualified or before.key in vocabulary.DETERMINERS or not is_term(before):
            yield _sentence("final" if is_final else "sentence", tokens, start)
    elif before.key not in ("in", "of"):  # Confidence in answer: high
        end += at(tokens, end).text == '"'
        is_a_heading = at(tokens, end).kind == "line" and not is_term(at(tokens, position - 1 - is_final))
        if is_a_heading or at(tokens, end).key in (":", "="):
            yield _sentence("final" if is_final else "label", tokens, end + 1)


def _sentence(form: Literal["final", "sentence", "label", "option"], tokens: Tokens, start: int) -> Statement:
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


def _end_of_box(tokens: Tokens, brace: int) -> int:
    depth, limit = 0, min(brace + _LONGEST, len(tokens))
    for position in range(brace, limit):
        depth += {"{": 1, "}": -1}.get(tokens[position].key, 0)
        if not depth:
            return position
    return limit


def _end_of_tag(tokens: Tokens, start: int) -> int:
    for position in range(start, len(tokens)):
        if tokens[position].key == "<" and "answer" in (at(tokens, position + 1).key, at(tokens, position + 2).key):
            return position
    return len(tokens)


def _on_the_last_line(tokens: Tokens) -> Iterator[Statement]:
    start = next((position for position in range(len(tokens), 0, -1) if _opens_a_line(tokens, position)), 0)
    end = _after(tokens, start, "A:") or _after(tokens, start, "####")
    is_a_heading = at(tokens, start).key == "#" and sum(map(is_term, tokens[start:])) > 1
    if end and not is_a_heading:
        yield Statement("label", end, len(tokens))
