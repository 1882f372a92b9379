"""The one event loop that async user code shares, unless ``to_thread`` has brought the caller's.

It lives in a helper thread for as long as the process, so a client made in one test still works in the next,
and a caller that is itself inside a running loop can wait for it.
"""

import asyncio
import os
import socket
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

from ..core.errors import STOPPED, NotMeasured
from ..core.threads import blocks_a_loop, end_if_forked, in_a_daemon, start_daemon
from .calling_loop import CALLER, Caller

WARN_AFTER, TIMEOUT = 10, 300  # Seconds, for a call that blocks its caller's loop.
_BLOCKS = (
    "blocks the event loop that called it; if your code needs that loop, use await aludel.to_thread(function, ...)"
)
_warned_at = -1.0
_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # By process: threads do not survive a fork.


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


def _shared_loop() -> asyncio.AbstractEventLoop:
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
            start_daemon(partial(_run_forever, loop))
            _loops[os.getpid()] = loop
        return _loops[os.getpid()]


def wait_for(awaitable: Awaitable[Any], seconds: float | None = None) -> Any:
    """The awaitable's result. It is cancelled after ``seconds``."""
    caller = CALLER.get()
    try:
        if caller and caller.has_left.is_set():
            raise _cancelled()
        loop = caller.loop if caller else _shared_loop()
    except NotMeasured:
        if asyncio.iscoroutine(awaitable):
            awaitable.close()
        raise
    if asyncio._get_running_loop() is loop:  # noqa: SLF001  Async user code called aludel; a loop cannot wait for itself.
        future = in_a_daemon(partial(_on_a_new_loop, awaitable, seconds))
    else:
        future = asyncio.run_coroutine_threadsafe(_outcome(awaitable, seconds), loop)
    if caller or blocks_a_loop():
        _watch(future, caller)
    result, error = future.result()
    if error is not None:
        raise error
    return result


def _on_a_new_loop(awaitable: Awaitable[Any], seconds: float | None) -> tuple[Any, BaseException | None]:
    CALLER.set(None)
    return asyncio.run(_outcome(awaitable, seconds))


def _cancelled() -> NotMeasured:
    return NotMeasured(STOPPED, "The call was cancelled with its test", fatal=True)


def _watch(future: Future[Any], caller: Caller | None) -> None:
    """Wait until the call ends or its caller has left. One that blocks a loop may wait for that loop, for ever."""
    global _warned_at
    started = monotonic()
    while not wait([future], 0.05).done:
        waited = monotonic() - started
        if caller and caller.has_left.is_set():
            future.cancel()
            raise _cancelled()
        if not caller and waited > WARN_AFTER and _warned_at < started:
            _warned_at = monotonic()
            print(f"aludel has had no answer for {WARN_AFTER:g} s, and {_BLOCKS}.", file=sys.stderr, flush=True)
        if not caller and waited > TIMEOUT:
            future.cancel()
            raise NotMeasured("timeout", f"No answer came within {TIMEOUT:g} s, and aludel {_BLOCKS}", fatal=True)
