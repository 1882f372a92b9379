"""Call a user's callback, metric or reporter, whether it is sync or async, and name it for storage."""

import os
import sys
from collections.abc import Callable
from typing import Any

from .errors import NotMeasured, needs_folder
from .threads import end_if_forked, in_a_daemon

Function = Callable[..., Any]


def member(owner: object, name: str) -> object:
    for part in name.split("."):
        owner = getattr(owner, part, None)
    return owner


def path_of(function: Function) -> str:
    """The callable's import path, or else a label in angle brackets."""
    module, name = getattr(function, "__module__", ""), getattr(function, "__qualname__", type(function).__name__)
    if module != "__main__" and member(sys.modules.get(module), name) == function:
        return f"{module}:{name}"
    return f"<{name.rpartition('<locals>.')[2].strip('<>')}>"


def is_label(path: str) -> bool:
    """Whether ``path_of`` found no import path, so that the callable cannot be loaded again."""
    return path.startswith("<")


def should_propagate(error: BaseException) -> bool:
    """Whether what user code raised is for whoever runs aludel: Ctrl-C, or a test runner's skip or timeout."""
    return any(kind.__name__ in ("KeyboardInterrupt", "OutcomeException", "SkipTest") for kind in type(error).__mro__)


def call(function: Callable[[], Any], seconds: float | None = None) -> Any:
    """Call user code, wait up to ``seconds`` for it if it is async, and take all the pieces if it streams."""
    parent = os.getpid()
    try:
        result = function()
    finally:
        end_if_forked(parent)
    if hasattr(type(result), "__await__"):
        result = wait_for(result, seconds)
    if hasattr(type(result), "__next__") or hasattr(type(result), "__anext__"):
        with needs_folder("A stream"):
            from ..providers.readers.streams import drained
        result = drained(result, seconds)
    return result


def wait_for(awaitable: Any, seconds: float | None) -> Any:
    with needs_folder("An async function"):
        from ..providers import event_loop
    return event_loop.wait_for(awaitable, seconds)


def call_within(seconds: float, function: Callable[[], Any], what: str = "callback") -> Any:
    """Call user code in a thread that is left behind after ``seconds``. A coroutine is cancelled then."""
    from concurrent.futures import wait

    future = in_a_daemon(lambda: call(function, seconds + 0.05))
    if not wait([future], seconds).done:
        raise NotMeasured("timeout", f"The {what} did not answer within {seconds:g} s")
    return future.result()
