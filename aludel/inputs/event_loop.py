"""The one event loop that async user code shares.

It lives in a helper thread for as long as the process, so a client made in one test still works in the next,
and a caller that is itself inside a running loop can wait for it.
"""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_lock = threading.Lock()
_loops: dict[int, tuple[asyncio.AbstractEventLoop, threading.Thread]] = {}  # By process: threads do not survive a fork.


async def _outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    try:
        return await awaitable, None
    except asyncio.CancelledError:
        return None, RuntimeError("the coroutine was cancelled")
    except BaseException as error:  # SystemExit would otherwise end the loop for everyone.
        return None, error


def wait_for(awaitable: Awaitable[Any]) -> Any:
    with _lock:
        if os.getpid() not in _loops:
            loop = asyncio.new_event_loop()
            _loops[os.getpid()] = loop, threading.Thread(target=loop.run_forever, daemon=True)
            _loops[os.getpid()][1].start()
        loop, thread = _loops[os.getpid()]
    if threading.current_thread() is thread:  # Async user code called aludel; the loop cannot wait for itself.
        with ThreadPoolExecutor(1) as other:
            result, error = other.submit(asyncio.run, _outcome(awaitable)).result()
    else:
        result, error = asyncio.run_coroutine_threadsafe(_outcome(awaitable), loop).result()
    if error is not None:
        raise error
    return result
