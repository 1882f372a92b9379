"""Read the number that an output gives as its answer."""

from __future__ import annotations

from . import phrases, vocabulary
from .statements import Statement
from .tokens import Token, Tokens, at, is_term, tokenise

_UNITS = {"%", *vocabulary.CURRENCIES}
_AROUND_A_NUMBER = {*_UNITS, *"(){}\\"}


def is_an_amount(tokens: Tokens) -> bool:
    """Whether these are one number, perhaps with a currency or a per cent sign."""
    return at(tokens, 0).kind == "number" and (len(tokens) == 1 or (len(tokens) == 2 and tokens[1].key in _UNITS))


def solved(expected: str) -> str:
    """The number on the last line of a worked solution (``#### 18`` or ``A: 18``); any other text as it is."""
    if "####" not in expected and "A:" not in expected:
        return expected
    line = expected.rstrip().rpartition("\n")[2].strip()
    for mark in ("####", "A:"):
        if line.startswith(mark) and is_an_amount(tokenise(result := line.removeprefix(mark).strip().lstrip("$"))):
            return result
    return expected


def gives(tokens: Tokens, stated: list[Statement], wanted: Tokens) -> bool:
    """Whether the amount is the final answer or, if none is stated, stands anywhere outside an expression."""
    number, unit = wanted[0], at(wanted, 1).key
    scope, is_the_answer = final_answer(tokens, stated)
    for position, token in enumerate(scope):
        if token.key != number.key:
            continue
        is_a_number = token.kind == "number" or (token.kind == "word" and number.text.isalpha())
        if is_a_number and phrases.starts_clear(scope, position):
            after = [one.key for one in scope[position + 1 : position + 3] if one.key != "\\"][:1]
            has_the_unit = not unit or after == [unit] or (is_the_answer and _UNITS.isdisjoint(after))
            if has_the_unit and not _is_an_operand(scope, position) and at(scope, position - 1).key != "step":
                return True
    return False


def has_final_number(tokens: Tokens, stated: list[Statement]) -> bool:
    """Whether a statement gives the number, so that no other number in the output matters."""
    return final_answer(tokens, stated)[1]


def final_answer(tokens: Tokens, stated: list[Statement]) -> tuple[Tokens, bool]:
    """Where the answer must be, and whether that is just the number of a final answer with its unit."""
    for statement in stated:
        said = _skip_calculation(tokens[statement.start : statement.end])
        terms = [position for position, token in enumerate(said) if is_term(token)]
        has_a_number = any(token.kind == "number" for token in said)
        if statement.form == "option" or not terms:
            continue
        first = terms[0]
        opens_with_it = said[first].kind == "number" and at(said, first + 1).key not in vocabulary.MONTHS
        if opens_with_it and (statement.form != "label" or statement.is_complete(tokens) or len(terms) == 1):
            if _is_one_of_several(said, first, statement.form == "box"):
                return [], True
            return [token for token in said[first : first + 3] if token is said[first] or token.key in _UNITS], True
        is_explicit = statement.is_explicit and said[first].key not in vocabulary.NO_ANSWER
        if has_a_number or is_explicit or said[first].key in vocabulary.REFUSALS:
            return statement.scope(tokens), False
    return tokens, False


def _skip_calculation(said: Tokens) -> Tokens:
    """What follows the last equals sign of a calculation that opens the statement."""
    start = 0
    for position, token in enumerate(said):
        if token.key in ("=", "≈"):
            start = position + 1
        elif token.key == "," or (token.kind == "word" and len(token.key) > 1):
            break
    return said[start:]


def _is_one_of_several(said: Tokens, position: int, is_boxed: bool) -> bool:
    """Whether the number is only a part of what is stated, as in "4 or 5", "2, 3, 7" and "6π"."""
    rest = [token for token in said[position + 1 :] if token.key not in _UNITS and token.key != "\\"]
    after, beyond = at(rest, 0), at(rest, 1)
    if after.key in (",", "-", "to", *vocabulary.OR, *vocabulary.AND) and beyond.kind == "number":
        return True
    is_a_factor = after.key == "!" or (after.glued and after.kind == "word" and after.key in "xyzni")
    has_others = any(token.kind == "number" or token.key in vocabulary.OPERATORS for token in rest)
    is_inside = any(token.kind == "symbol" and token.key not in (*_UNITS, "\\boxed") for token in said[:position])
    return _is_an_operand(said, position) or (is_boxed and (is_a_factor or has_others or is_inside))


def _is_an_operand(tokens: Tokens, position: int) -> bool:
    later = [token for token in tokens[position + 1 : position + 12] if token.key not in _AROUND_A_NUMBER]
    earlier = [token for token in tokens[max(0, position - 6) : position] if token.key not in _AROUND_A_NUMBER]
    is_worked_out = any(token.key == "=" for token in later[:5])

    def joins(operator: Token, other: Token) -> bool:
        if operator.key in ("-", "x") or (operator.key == "/" and operator.glued):  # Else a range, a size or a date.
            return is_worked_out and other.kind == "number"
        return operator.kind == "symbol" and operator.key in vocabulary.OPERATORS and other.kind == "number"

    if at(later, 0).key in ("π", "sqrt", "√"):
        return True
    earlier.reverse()
    return joins(at(later, 0), at(later, 1)) or joins(at(earlier, 0), at(earlier, 1))
