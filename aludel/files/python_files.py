"""Load a user's Python file by its path, and keep its neighbours apart from those of other suites."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from types import ModuleType

from ..core.ids import digest

_RUN_HERE = "_evaluated_"  # How the name of a module starts that aludel made from a file.
_set_aside: dict[str, dict[str, ModuleType]] = {}  # For each folder that was entered, its modules that made way.


def module_of(file: str) -> ModuleType:
    _enter(os.path.dirname(file))
    return _imported(file) or _run_file(file)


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
