"""Money, and decimal arithmetic that is the same whatever the app has done to its thread's context."""

import decimal
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from .errors import invalid

P = ParamSpec("P")
T = TypeVar("T")

# Every setting is given, since a missing one would come from ``DefaultContext``, which the app can change too.
CONTEXT = decimal.Context(
    prec=100,
    rounding=decimal.ROUND_HALF_EVEN,
    Emin=decimal.MIN_EMIN,
    Emax=decimal.MAX_EMAX,
    clamp=0,
    traps=[decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow],
)


def with_decimal_context(function: Callable[P, T]) -> Callable[P, T]:
    """Run a function that calculates with ``Decimal`` in aludel's own context."""

    @wraps(function)
    def in_context(*args: P.args, **kwargs: P.kwargs) -> T:
        with decimal.localcontext(CONTEXT):
            return function(*args, **kwargs)

    return in_context


@with_decimal_context
def money(value: Any, what: str) -> Decimal:
    try:
        amount = Decimal(str(value))
        if 0 <= amount < 10**12 and amount.adjusted() > -100:
            return amount
    except InvalidOperation:
        pass
    raise invalid(f"{what} must be an amount in USD of at least 0, such as 0.25.")


def dollars(amount: Decimal | float | str | None) -> str | None:
    """An amount as it is stored: plain digits, with no exponent."""
    return None if amount is None else format(Decimal(str(amount)).normalize(CONTEXT), "f")
