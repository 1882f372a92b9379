"""The ways in which a number is written with digits, and what each is worth."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal, DecimalException, localcontext
from unicodedata import normalize

from ...core import decimals

VULGAR = "\u00bc-\u00be\u2150-\u215e"
RAISED = "\u2070\u00b9\u00b2\u00b3\u2074-\u2079"

_PLAIN = r"\d{1,99}(?:\.\d{1,99})?"
_DECIMALS = r"(?!\d)(?:\.\d{1,99})?"
_POWER = rf"(?:\^\{{-?\d{{1,3}}\}}|\^-?\d{{1,3}}(?!\d)|\u207b?[{RAISED}]{{1,3}})"


def _digits(written: str) -> Decimal:
    return Decimal(re.sub(r"[^\d.]", "", written))


def _with_a_decimal_comma(written: str) -> Decimal:
    return Decimal(written.replace(".", "").replace(",", "."))


def _integers(written: str) -> list[Decimal]:
    spelt = re.sub(f"\u207b?[{RAISED}]+|[{VULGAR}]", lambda odd: " " + normalize("NFKC", odd[0]), written)
    return [Decimal(part) for part in re.findall(r"-?\d+(?:\.\d+)?", spelt.replace("\u2212", "-"))]


def _fraction(written: str) -> Decimal:
    *whole, above, below = _integers(re.sub(r"frac(\d)", r"frac\1 ", written))  # \frac34 has no braces.
    return sum(whole) + above / below


def _scientific(written: str) -> Decimal:
    size, *_, power = _integers(written)
    return size.scaleb(power)


def _power(written: str) -> Decimal:
    base, power = _integers(written)
    return base**power


# The first that fits is taken. Each is bounded, or takes all that it looks at, so that reading is linear.
_FORMS: list[tuple[str, Callable[[str], Decimal] | None]] = [
    (r"[1-9]\d{0,2}(?:\.\d{3}){1,9},\d{1,99}", _with_a_decimal_comma),  # 1.234,56
    (r"[1-9]\d{0,2}(?:\.\d{3}){2,9}(?!\.?\d)", _with_a_decimal_comma),  # 1.250.000
    (r"\d{1,99}(?:\.\d+){2,}", None),  # 1.2.3
    (r"\d{0,9}(?:\\sqrt\{?|\u221a)\d+", None),
    (rf"(?:\d{{1,9}} ?)?[{VULGAR}]", _fraction),
    (r"(?:\d{1,9} ?)?\\[dt]?frac(?:\{-?\d{1,30}\}\{-?\d{1,30}\}|\d\d)", _fraction),
    (r"\d{1,9} \d[/\u2044]\d\d?(?![/.,]?\d)", _fraction),  # 2 1/2
    (r"(?<!\d/)\d{1,30}[/\u2044]\d{1,30}(?![/.,]?\d)", _fraction),
    (rf"[1-9]\d{{0,2}}(?:(?:[,']|\{{,\}}|,\\!|\\[, ])\d{{3}}){{1,20}}{_DECIMALS}", _digits),  # 1,234 and 1{,}234
    (rf"(?<!\d )[1-9]\d{{0,2}}(?: \d{{3}}){{1,9}}(?! \d){_DECIMALS}", _digits),  # 1 234, but no telephone number
    (rf"(?<!\d,)[1-9]\d?(?:,\d\d){{1,9}},\d{{3}}{_DECIMALS}", _digits),  # 1,00,000
    (r"(?<!\d,)(?<![\[({])\d{1,30},\d{1,30}(?![.,]?\d)", _with_a_decimal_comma),  # 1,5, but no list
    (rf"{_PLAIN}[eE][-+]?\d{{1,3}}(?!\w)", _scientific),
    (rf"{_PLAIN} ?(?:[x*\u00d7]|\\times|\\cdot) ?10{_POWER}", _scientific),
    (rf"\d{{1,3}}(?:\.\d{{1,9}})?{_POWER}", _power),  # After a year, a raised digit is a footnote.
    (r"\d+(?:\.\d+)?|(?<![\w.])\.\d+", Decimal),
]
_WHOLE = r"\d+(?=[.,]?(?: [a-wA-Z]|\n|$)|[-+=)<>%$])"  # Only the last form can fit, so the others need not be tried.
PATTERN = rf"(?=[\d.\\\u221a{VULGAR}])(?:{_WHOLE}|{'|'.join(form for form, _ in _FORMS)})"


def spelling(value: Decimal) -> str:
    """One text for each value."""
    digits = f"{value:f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def key_of(written: str) -> str:
    """What a match of ``PATTERN`` is worth, in one spelling. A code such as 007, or 1.2.3, is its own key."""
    if written.isascii() and written.isdigit():
        return written[1:] if len(written) == 2 and written[0] == "0" else written
    read = next((read for form, read in _FORMS if re.fullmatch(form, written)), None)
    try:
        with localcontext(decimals.CONTEXT):
            return spelling(read(written)) if read else written
    except DecimalException:  # Such as 1/0.
        return written


def value_of(key: str) -> Decimal | None:
    return Decimal(key) if re.fullmatch(r"-?\d+(?:\.\d+)?", key) else None
