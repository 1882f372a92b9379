"""Where a suite comes from: a suite file, a table with flags, or the arguments of a Python call."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..core import FilePath, Json
from ..core.errors import invalid
from ..providers import import_paths
from ..records.runs import PromptVersion
from .reading import holds_rows, name_of, read_file

PromptSpec = str | Mapping[str, Any] | PromptVersion


@dataclass(frozen=True)
class TableFlags:
    """What the command line says of a table that stands in place of a suite file."""

    template: str | None = None
    columns: Sequence[tuple[str, str]] = ()
    checks: Sequence[Json] = ()


def suite_at(path: FilePath, flags: TableFlags | None = None) -> tuple[Json, str | None]:
    """A suite file's content and path. For a table it is the content that the table stands for, and no path."""
    file, flags = import_paths.relative(os.fspath(path) or "."), flags or TableFlags()
    if holds_rows(file):
        cases = {"file": file, "columns": dict(flags.columns)}
        return {"name": name_of(file), "prompt": flags.template, "assertions": list(flags.checks), "cases": cases}, None
    tree = read_file(file)
    if flags != TableFlags():
        raise invalid("--template, --column and --check go with a table; in a suite file, write them in the file.")
    return tree, file


def suite_of(cases: Any, prompt: Any, assertions: Any, policy: Any = None, name: Any = None) -> Json:
    """The suite file that these arguments stand for."""
    if isinstance(prompt, PromptVersion):
        prompt = {"name": prompt.name, "template": prompt.template, "system": prompt.system}
    if name is None:
        name = name_of(cases) if isinstance(cases, (str, os.PathLike)) else "cases"
    return {"name": name, "prompt": prompt, "assertions": assertions, "cases": cases, "policy": policy}


def origin_of(cases: Any) -> str:
    """Where a suite with no file comes from: its table, or else the user's function that gave its cases."""
    table = cases.get("file") if isinstance(cases, Mapping) else cases
    if isinstance(table, (str, os.PathLike)):
        return import_paths.relative(os.fspath(table))
    frame, ours = sys._getframe(), __name__.rsplit(".", 2)[0] + "."  # noqa: SLF001
    while frame.f_back and f"{frame.f_globals.get('__name__')}.".startswith(ours):
        frame = frame.f_back
    file = frame.f_code.co_filename
    if not os.path.isfile(file):  # Such as a notebook's cell, whose name changes with each edit.
        return ""
    return f"{import_paths.relative(file)}::{frame.f_code.co_name}"
