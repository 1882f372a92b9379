"""Callbacks, metrics and reporters plug in one way: a callable, ``package.module:name`` or ``file.py:name``."""

import os
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any

from .errors import AludelError, NotMeasured, invalid, needs_folder
from .safe_text import describe, flatten, quote
from .threads import end_if_forked, in_a_daemon

Function = Callable[..., Any]
_loading = threading.RLock()


def _member(owner: object, name: str) -> object:
    for part in name.split("."):
        owner = getattr(owner, part, None)
    return owner


def path_of(function: Function) -> str:
    """The callable's import path, or else a label in angle brackets."""
    module, name = getattr(function, "__module__", ""), getattr(function, "__qualname__", type(function).__name__)
    if module != "__main__" and _member(sys.modules.get(module), name) == function:
        return f"{module}:{name}"
    return f"<{name.rpartition('<locals>.')[2].strip('<>')}>"


def is_label(path: str) -> bool:
    """Whether ``path_of`` found no import path, so that the callable cannot be loaded again."""
    return path.startswith("<")


def relative(path: str, start: str = "") -> str:
    """A path from ``start``, or else from the working directory, spelt the same on every system."""
    try:
        path = os.path.relpath(path, start or ".")
    except ValueError:  # Another Windows drive.
        path = os.path.abspath(path)
    return path.replace(os.sep, "/")


def rebase(path: str, folder: str, start: str = "") -> str:
    """Take ``file.py:name`` from ``folder`` to ``start``. Module paths need no such step."""
    source, _, name = path.rpartition(":")
    return f"{relative(os.path.join(folder, source), start)}:{name}" if source.endswith(".py") else path


def load(path: str, root: str = "") -> Function:
    """Import the callable at ``path``, with ``root`` as the working directory."""
    source, _, name = path.rpartition(":")
    if is_label(path):
        raise invalid(f"the callable {quote(path)} has no import path, so only its name was stored; pass it again.")
    if not source or not name:
        raise invalid(f"{quote(path)} is no import path; write package.module:name or file.py:name.")
    root = os.path.abspath(root)
    file = os.path.abspath(os.path.join(root, source)) if source.endswith(".py") else None
    if file and not os.path.isfile(file):
        raise invalid(f"cannot import {quote(path)}, as there is no such file; check the path.")
    if file:
        with needs_folder(quote(path)):
            from ..files.python_files import module_of
    try:
        with _loading:
            if root not in sys.path:
                sys.path.insert(0, root)
            module = module_of(file) if file else import_module(source)
    except BaseException as error:
        if should_propagate(error):
            raise
        cause = type(error).__name__
        if isinstance(error, (ImportError, SyntaxError)):
            cause = flatten(describe(error, located=False), 300)
        message = f"importing {quote(source)} raised {cause}; check that Python can import it from here."
        raise AludelError("invalid_arguments", message) from None
    function = _member(module, name)
    if not callable(function):
        raise invalid(f"{quote(source)} has no function {quote(name)}; check the name after the colon.")
    return function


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
