"""``to_thread``: call aludel from an async test, whose loop then runs the async user code."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple, ParamSpec, TypeVar

from ..core.threads import in_a_daemon

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

P = ParamSpec("P")
T = TypeVar("T")
__tracebackhide__ = __unittest = True  # pytest would print the arguments.


class Caller(NamedTuple):
    loop: AbstractEventLoop
    has_left: threading.Event  # It was cancelled, or has its answer.


CALLER: ContextVar[Caller | None] = ContextVar("caller", default=None)


def is_cancelled() -> bool:
    return (caller := CALLER.get()) is not None and caller.has_left.is_set()


async def to_thread(function: Callable[P, T], /, *args: P.args, **options: P.kwargs) -> T:
    """Like ``asyncio.to_thread``, but async callbacks, judges and metrics run on the calling loop.

    Use it with any function of aludel's, as in ``await to_thread(assert_cases, app, cases)``. If the awaiting task is
    cancelled, the run stops.
    """
    import asyncio

    caller = Caller(asyncio.get_running_loop(), threading.Event())

    def call() -> T:
        CALLER.set(caller)
        return function(*args, **options)

    try:
        result: T = await asyncio.wrap_future(in_a_daemon(call))
        return result
    finally:
        caller.has_left.set()
