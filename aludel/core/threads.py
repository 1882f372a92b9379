"""Keep the threads and processes of user code from outliving, or taking over, a run."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from .errors import NotMeasured

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")


def start_daemon(target: Callable[[], Any]) -> threading.Thread:
    """Start a thread that never keeps the process alive."""
    thread = threading.Thread(target=target, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        message = "The system would not start another thread; lower concurrency, or raise its limit on processes"
        raise NotMeasured("resource_limit", message) from None
    return thread


def in_a_daemon(function: Callable[[], Any]) -> Future[Any]:
    """Call a function in such a thread, with the caller's context variables."""
    from concurrent.futures import Future
    from contextvars import copy_context

    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    context = copy_context()

    def run() -> None:
        try:
            future.set_result(context.run(function))
        except BaseException as error:
            future.set_exception(error)

    start_daemon(run)
    return future


def end_if_forked(parent: int) -> None:
    """Exit if this process is a child that user code forked, so that it does not go on with the suite."""
    if os.getpid() == parent:
        return
    error = sys.exc_info()[1]
    with suppress(Exception):
        sys.stdout.flush()
    if isinstance(error, SystemExit) and isinstance(error.code, int | None):
        os._exit(error.code or 0)
    os._exit(0 if error is None else 1)


def begin(function: Callable[[], T], aside: bool) -> Callable[[], T]:
    """Call a function, ``aside`` in a thread if one can be had. What comes back waits for its result."""
    if aside:
        with suppress(NotMeasured):
            return in_a_daemon(function).result
    result = function()
    return lambda: result
