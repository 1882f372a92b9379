"""Decimal arithmetic that is the same whatever the app has done to its thread's context."""

from __future__ import annotations

import decimal
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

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


def exactly(function: Callable[P, T]) -> Callable[P, T]:
    """Run a function that calculates with ``Decimal`` in aludel's own context."""

    @wraps(function)
    def in_context(*args: P.args, **kwargs: P.kwargs) -> T:
        with decimal.localcontext(CONTEXT):
            return function(*args, **kwargs)

    return in_context
