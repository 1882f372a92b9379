"""Read each number in a text whole, and the ``number`` metric."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from ..errors import invalid
from ..inputs import values
from ..records import Json
from ..records.cases import Context
from .base import Metric, Outcome, Services, binary

if TYPE_CHECKING:
    from decimal import Decimal

_GROUPING = r"(?:[,'\u2019 \u00a0\u2009\u202f]|\{,\}|,\\!|\\[, ])"
_VULGAR = "\u00bc-\u00be\u2150-\u215e"
_RAISED = "\u2070\u00b9\u00b2\u00b3\u2074-\u2079"

# A dash is a sign only where it does not join two things, as it does in "3-5" and "COVID-19".
_FIRST = rf"[-\d.^_\\\u2212\u2013\u221a{_VULGAR}]"
_NUMBER = rf"""(?x) (?={_FIRST})
  (?: [\^_] (?<=[^\W\d_].) (?: \{{-?\d+\}} | -?\d+ )                  # m^2 and x_1 hold no number
    | (?P<sign> (?<![0-9A-Za-z\u00c0-\u052f)\]%-]) [-\u2212\u2013] (?:\\?[$€£¥])? )?
      (?: (?P<dotted> \d{{1,3}} (?:\.\d{{3}})+ ,\d+ )                  # 1.234,56
        | (?P<unread> \d+ (?:\.\d+){{2,}} | \d{{0,9}} (?:\\sqrt\{{?|\u221a) \d+ )   # 1.2.3, and roots
        | (?P<whole> \d{{1,9}}[ ]? )?
          (?: (?P<vulgar> [{_VULGAR}] )
            | \\[dt]?frac (?P<stacked> \{{\d{{1,30}}\}} \{{\d{{1,30}}\}} | \d\d ) )
        | (?: (?P<mixed> \d{{1,9}} )[ ] (?=\d[/\u2044]\d\d?(?!\d)) )?
          (?<!\d/) (?P<fraction> \d{{1,30}} [/\u2044] \d{{1,30}} ) (?![/.,]?\d)
        | (?P<digits> [1-9]\d{{0,2}} (?:{_GROUPING}\d{{3}})+ (?!\d) (?:\.\d+)?
                    | [1-9]\d? (?:,\d\d)+ ,\d{{3}} (?!\d) (?:\.\d+)?  # 1,00,000
                    | (?P<comma> (?<!\d,) (?<![\[(]) \d+,\d+ (?![.,]?\d) )
                    | \d+ (?:\.\d+)?
                    | (?<![\w.]) \.\d+ )
          (?: [eE] (?P<exponent> [-+]?\d{{1,3}} ) (?!\w)
            | (?P<tens> [ ]? (?:[x*\u00d7]|\\times) [ ]? 10 )?
              (?P<power> \^\{{-?\d{{1,3}}\}} | \^-?\d{{1,3}}(?!\d) | \u207b?[{_RAISED}]{{1,3}} ) )?
      )
  )"""


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)  # On first use: it takes milliseconds.


def numbers_in(text: str) -> Iterator[re.Match[str]]:
    """Each number as it is written, with its sign, grouping, fraction and power."""
    skip = _compiled(r"[-0-9.^_\\]" if text.isascii() else _FIRST).search
    match, position = _compiled(_NUMBER).match, 0
    while first := skip(text, position):  # Several times quicker than a search for the whole pattern.
        number = match(text, first.start())
        position = number.end() if number else first.end()
        if number and first[0] not in "^_":
            yield number


def is_number(text: str) -> bool:
    if text.isdecimal():
        return True
    number = _compiled(_NUMBER).fullmatch(text)
    return number is not None and text[0] not in "^_" and value_of(number) is not None


def value_of(number: re.Match[str]) -> Decimal | None:
    """What a number is worth; ``None`` for one with no value, such as 1.2.3 or 1/0."""
    from decimal import Context, Decimal, DecimalException, localcontext

    if number[0].isdecimal():
        return Decimal(number[0])
    if number["unread"]:
        return None
    try:
        with localcontext(Context(prec=100)):
            size = _size(number)
    except DecimalException:
        return None
    return size.copy_negate() if number["sign"] else size


def _size(number: re.Match[str]) -> Decimal:
    from decimal import Decimal

    if written := number["dotted"] or number["comma"]:
        size = Decimal(written.replace(".", "").replace(",", "."))
    elif number["digits"]:
        size = Decimal(re.sub(r"[^\d.]", "", number["digits"]))
    else:
        fraction = normalize("NFKC", number["vulgar"] or number["stacked"] or number["fraction"])
        above, below = re.findall(r"\d" if fraction.isdecimal() else r"\d+", fraction)  # \frac34 has no braces.
        return int(number["whole"] or number["mixed"] or 0) + Decimal(above) / Decimal(below)
    if number["exponent"]:
        return size.scaleb(int(number["exponent"]))
    if number["power"]:
        power = int(normalize("NFKC", number["power"]).replace("\u2212", "-").strip("^{}"))
        return size.scaleb(power) if number["tens"] else size**power
    return size


def solved(expected: str) -> str:
    """The number on the last line of a worked solution (``#### 18`` or ``A: 18``); any other text as it is."""
    if "#" not in expected and ":" not in expected:
        return expected
    line = expected.rstrip().rpartition("\n")[2].strip()
    for mark in ("####", "A:"):
        if line.startswith(mark) and is_number(result := line.removeprefix(mark).strip().lstrip("$")):
            return result
    return expected


def _expected(value: Any, what: str) -> str:
    digits = solved(values.string(value, what)).strip().lstrip("+$€£¥")
    if not is_number(digits) or next(numbers_in(digits))["comma"]:
        raise invalid(f"{what} must be a number, written like 1234.5 or 1,234.5.")
    return digits


def _last_number(text: str) -> re.Match[str] | None:
    """Digits that end a word, as in CO2, count only if there is no other number."""
    last = last_in_a_word = None
    for number in numbers_in(text):
        before = text[number.start() - 1 : number.start()]
        if before.isascii() and before.isalpha():
            last_in_a_word = number
        else:
            last = number
    return last or last_in_a_word


def number(context: Context, assertion: Json, services: Services) -> Outcome:
    from decimal import MAX_EMAX, Context, Decimal, localcontext

    last = _last_number(context.output)
    if last is None:
        return binary(False, "Output holds no number")
    actual, expected = value_of(last), value_of(next(numbers_in(assertion["expected"])))
    if actual is None or expected is None:
        return binary(False, "The last number in the output has no plain value, like a version or a root")
    with localcontext(Context(prec=100, Emax=MAX_EMAX)):
        within = abs(actual - expected) <= Decimal(str(assertion.get("tolerance", 0)))
    if within:
        return binary(True, "The last number in the output is within tolerance of the expected")
    return binary(False, "The last number in the output is not within tolerance of the expected")


METRICS = {
    "number": Metric(
        number, {"expected": _expected, "tolerance": values.number}, ("expected",), "expected", takes_field=True
    )
}
