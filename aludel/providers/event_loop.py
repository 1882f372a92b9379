"""The one event loop that async user code shares.

It lives in a helper thread for as long as the process, so a client made in one test still works in the next,
and a caller that is itself inside a running loop can wait for it.
"""

import asyncio
import os
import socket
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from ..core.errors import NotMeasured
from ..core.threads import end_if_forked, in_a_daemon, start_daemon

_lock = threading.Lock()
_loops: dict[int, tuple[asyncio.AbstractEventLoop, threading.Thread]] = {}  # By process: threads do not survive a fork.


class _DaemonExecutor(ThreadPoolExecutor):
    """For ``asyncio.to_thread``. The usual pool waits for its threads at exit, even for a call that has timed out."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return in_a_daemon(partial(function, *args, **kwargs))


async def _outcome(awaitable: Awaitable[Any], seconds: float | None) -> tuple[Any, BaseException | None]:
    parent, task = os.getpid(), asyncio.current_task()
    timer = asyncio.get_running_loop().call_later(seconds, task.cancel) if seconds and task else None
    try:
        return await awaitable, None
    except asyncio.CancelledError:
        return None, RuntimeError("the coroutine was cancelled")
    except BaseException as error:
        return None, error
    finally:
        end_if_forked(parent)
        if timer:
            timer.cancel()


def _run_forever(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # From a task of user code, whose waiter gets it as well.
            loop.run_forever()


def _shared_loop() -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    with _lock:
        if os.getpid() not in _loops:
            try:
                for end in socket.socketpair():  # Tried first, since a loop that is half made complains at exit.
                    end.close()
                loop = asyncio.new_event_loop()
            except Exception as error:
                message = (
                    f"No event loop could be made for async code ({type(error).__name__}), as that takes a socket "
                    "pair; with pytest-socket, add --allow-unix-socket"
                )
                raise NotMeasured("invalid_configuration", message) from None
            loop.set_default_executor(_DaemonExecutor())
            _loops[os.getpid()] = loop, start_daemon(partial(_run_forever, loop))
        return _loops[os.getpid()]


def wait_for(awaitable: Awaitable[Any], seconds: float | None = None) -> Any:
    """The awaitable's result. It is cancelled after ``seconds``."""
    try:
        loop, thread = _shared_loop()
    except NotMeasured:
        if asyncio.iscoroutine(awaitable):
            awaitable.close()
        raise
    if threading.current_thread() is thread:  # Async user code called aludel; the loop cannot wait for itself.
        result, error = in_a_daemon(lambda: asyncio.run(_outcome(awaitable, seconds))).result()
    else:
        result, error = asyncio.run_coroutine_threadsafe(_outcome(awaitable, seconds), loop).result()
    if error is not None:
        raise error
    return result
