"""Keep the threads and processes of user code from outliving, or taking over, a run."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any

from .errors import NotMeasured

if TYPE_CHECKING:
    from concurrent.futures import Future

__tracebackhide__ = __unittest = True  # pytest would print the arguments.
_blocks_a_loop = ContextVar("blocks_a_loop", default=False)


def blocks_a_loop() -> bool:
    """Whether this thread, or the one that it works for, is inside a running event loop."""
    asyncio = sys.modules.get("asyncio")
    return _blocks_a_loop.get() or bool(asyncio and asyncio._get_running_loop())  # noqa: SLF001


def start_daemon(target: Callable[[], Any]) -> threading.Thread:
    """Start a thread that has the caller's context variables, and never keeps the process alive."""
    context = copy_context()
    context.run(_blocks_a_loop.set, blocks_a_loop())
    thread = threading.Thread(target=context.run, args=[target], daemon=True)
    try:
        thread.start()
    except RuntimeError:
        message = "The system would not start another thread; lower concurrency, or raise its limit on processes"
        raise NotMeasured("resource_limit", message) from None
    return thread


def in_a_daemon(function: Callable[[], Any]) -> Future[Any]:
    """Call a function in such a thread."""
    from concurrent.futures import Future

    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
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
