"""Load the callable that ``package.module:name`` or ``file.py:name`` names, and keep suites' modules apart."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import PathFinder
from traceback import format_exception_only
from types import ModuleType
from typing import Any

from ..core.errors import AludelError, invalid
from ..core.safe_text import flatten, quote, redact
from ..core.user_code import Function, is_label, member, should_propagate
from .digests import digest

_RUN_HERE = "_evaluated_"  # How the name of a module starts that aludel made from a file.
_loading = threading.RLock()
_set_aside: dict[str, dict[str, ModuleType]] = {}  # For each folder that was entered, its modules that made way.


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
        hint = "check the path, which in a suite file is relative to that file"
        raise invalid(f"cannot import {quote(path)}, as there is no such file; {hint}.")
    try:
        with _loading:
            if root not in sys.path:
                sys.path.insert(0, root)
            if file:
                _enter(os.path.dirname(file))
            module = (_imported(file) or _run_file(file)) if file else import_module(source)
    except BaseException as error:
        if should_propagate(error):
            raise
        cause = type(error).__name__
        if isinstance(error, (ImportError, SyntaxError)):
            cause = flatten(redact("".join(format_exception_only(error)).strip()), 300)
        message = f"importing {quote(source)} raised {cause}; check that Python can import it from here."
        raise AludelError("invalid_arguments", message) from None
    function = member(module, name)
    if not callable(function):
        raise invalid(f"{quote(source)} has no function {quote(name)}; check the name after the colon.")
    return function


def _enter(folder: str) -> None:
    """Let a file import its neighbours, and not the modules of the same name that lie beside another suite."""
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    own = _set_aside.setdefault(folder, {})
    for other in _set_aside.keys() - {folder}:
        for name in _modules_in(other):
            if PathFinder.find_spec(name.partition(".")[0], [folder]):
                _set_aside[other][name] = sys.modules.pop(name)
    sys.modules.update(own)
    own.clear()


def _modules_in(folder: str) -> Iterator[str]:
    """The names of the modules that were imported from a folder, other than aludel's own."""
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        is_there = _file_of(module).startswith((f"{folder}{os.sep}{top}.py", f"{folder}{os.sep}{top}{os.sep}"))
        if is_there and top != str(__package__).partition(".")[0]:
            yield name


@contextmanager
def isolated_imports(root: str, folders: list[str]) -> Iterator[None]:
    """Keep the code that is loaded inside from other suites. ``folders`` remembers it for the suite's next turn."""
    _enter(root)
    shared = set(sys.path)
    for folder in reversed(folders):
        _enter(folder)
    try:
        yield
    finally:
        folders[:] = [entry for entry in sys.path if entry in _set_aside and entry not in shared]
        sys.path[:] = [entry for entry in sys.path if entry not in folders]
        for folder in folders:
            for name in _modules_in(folder):
                _set_aside[folder][name] = sys.modules.pop(name)


def _file_of(module: object) -> str:
    """A module's file, read so that a lazy module is not loaded. ``sys.modules`` holds proxies too, such as cffi's."""
    if not issubclass(type(module), ModuleType):
        return ""
    return str(object.__getattribute__(module, "__dict__").get("__file__"))


def _imported(file: str) -> ModuleType | None:
    """The module that the program has imported from a file. A second copy would miss a test's patches."""
    for name, module in list(sys.modules.items()):
        source = _file_of(module)
        is_alike = source.endswith(os.path.basename(file)) and not name.startswith(_RUN_HERE)
        if is_alike and os.path.realpath(source) == os.path.realpath(file):
            return module
    return None


def _run_file(file: str) -> ModuleType:
    """Run a file once for each content it has, so that an edit is never answered by stale code."""
    with open(file, "rb") as stream:
        code = stream.read()
    name = _RUN_HERE + digest(os.fsencode(file) + code)
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = file
        try:
            exec(compile(code, file, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def require(module: str, feature: str, install: str) -> Any:
    """Import an optional package, or say what to install."""
    try:
        return import_module(module)
    except ImportError:
        message = f"{feature} needs a package that is not installed; run: pip install {install}"
        raise AludelError("missing_dependency", message) from None
