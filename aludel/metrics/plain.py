"""Metrics on the output as text."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from .. import values
from ..errors import invalid
from ..records import Context, Json
from .base import Metric, Outcome, binary

if TYPE_CHECKING:
    from decimal import Decimal

# A minus is a sign only where it does not join two things, as it does in "3-5" and "COVID-19".
_NUMBER = (
    r"(?P<sign>(?<![\w)])[-\u2212][$€£¥]?)?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)(?P<power>[eE][-+]?\d{1,3}(?!\d))?"
)


def _needles(value: Any, what: str) -> list[str]:
    items = value if isinstance(value, (list, tuple)) else [value]
    needles = [item if type(item) is str else values.string(item, what) for item in items]
    if not needles or "" in needles:
        raise invalid(f"{what} is empty, so it would check nothing; give it some text.")
    return needles


def _fold(text: str, ignore_case: bool) -> str:
    text = normalize("NFC", text)
    return normalize("NFC", text.casefold()) if ignore_case else text


def _find(context: Context, assertion: Json) -> list[bool]:
    ignore_case = assertion.get("ignore_case", False)
    output = _fold(context.output, ignore_case)
    return [_fold(needle, ignore_case) in output for needle in assertion["value"]]


def _which(found: list[bool], state: bool, kind: str) -> str:
    """Point at items of the list by position, since a reason may not quote them."""
    if len(found) == 1:
        return f"the {kind} text"
    positions = [str(position) for position, one in enumerate(found, 1) if one is state]
    return f"{kind} text {', '.join(positions[:20])} of {len(found)}"


def contains(context: Context, assertion: Json) -> Outcome:
    found = _find(context, assertion)
    if all(found):
        return binary(True, "Output contains the expected text")
    cased = all(_find(context, {**assertion, "ignore_case": True}))
    hint = "; only letter case differs, so set ignore_case to allow it" if cased else ""
    return binary(False, f"Output lacks {_which(found, False, 'expected')}{hint}")


def not_contains(context: Context, assertion: Json) -> Outcome:
    found = _find(context, assertion)
    if any(found):
        return binary(False, f"Output contains {_which(found, True, 'forbidden')}")
    return binary(True, "Output is free of the forbidden text")


def contains_any(context: Context, assertion: Json) -> Outcome:
    passed = any(_find(context, assertion))
    return binary(passed, f"Output contains {'one' if passed else 'none'} of the expected texts")


def exact_match(context: Context, assertion: Json) -> Outcome:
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
        ("Unicode form", lambda text: normalize("NFC", text)),
        ("white space, letter case or Unicode form", lambda text: _fold("".join(text.split()), True)),
    ):
        if same(output) == same(value):
            return binary(False, f"Output differs only in {difference}")
    return binary(False, "Output differs from the expected text")


def _decimal(match: re.Match[str]) -> Decimal:
    from decimal import Decimal

    return Decimal(("-" if match["sign"] else "") + match["digits"].replace(",", "") + (match["power"] or ""))


def _numeral(value: Any, what: str) -> str:
    digits = values.string(value, what).strip().lstrip("+$€£¥")
    if not re.fullmatch(_NUMBER, digits):
        raise invalid(f"{what} must be a number, written like 1234.5 or 1,234.5.")
    return digits


def number(context: Context, assertion: Json) -> Outcome:
    from collections import deque
    from decimal import MAX_EMAX, Decimal, localcontext

    last = deque(re.finditer(_NUMBER, context.output), maxlen=1)
    if not last:
        return binary(False, "Output holds no number")
    expected = _decimal(next(re.finditer(_NUMBER, assertion["expected"])))
    with localcontext() as arithmetic:
        arithmetic.prec, arithmetic.Emax = 100, MAX_EMAX
        passed = abs(_decimal(last[0]) - expected) <= Decimal(str(assertion.get("tolerance", 0)))
    return binary(
        passed, f"The last number in the output is {'' if passed else 'not '}within tolerance of the expected"
    )


_SUBSTRING = {"value": _needles, "ignore_case": values.flag}
METRICS = {
    "contains": Metric(contains, _SUBSTRING, ("value",), "value"),
    "not_contains": Metric(not_contains, _SUBSTRING, ("value",)),
    "contains_any": Metric(contains_any, _SUBSTRING, ("value",), "value"),
    "exact_match": Metric(
        exact_match, {"value": values.string, "ignore_case": values.flag, "trim": values.flag}, ("value",), "value"
    ),
    "number": Metric(number, {"expected": _numeral, "tolerance": values.number}, ("expected",), "expected"),
}
