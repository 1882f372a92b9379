"""The file that ``--output`` names. No older verdict may survive in it, and it may not be one of the inputs."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from .output import check_writable, unwritable

# How each of our reports starts, and a shard. Other exports are data, which a suite may read.
_REPORT = rb"""(?sx)
      \{\s*"(?: type":\ ?"aludel_ | verdict":.*"p_value" | type":\ ?"suite_run".*"shard":\ ?\{ )
    | <\?xml.*<property\ name="suite_run_id" | <!doctype\ html>.*form-action\ 'self'"><meta\ name="viewport"
    | \#\#\ (?:Gate|Matrix|Calibration)\ \w+[:,].*[Ss]uite | Suite\ [^\n]*\(run\ \w+\)\n | Matrix\ of\ the\ suite
    | (?:Broken:\ [^\n]*\n+)*Against\ baseline\ \S+: | ::(?:error|warning|notice)\ [^\n]*title=
    | \{\s*"id":[^{]*"prompt_version_id" | Provider\ [^\n]*\(result\ \w+\)\n
"""


def _is_among(path: str, others: Iterable[Any]) -> bool:
    for other in others:
        with suppress(OSError, TypeError, ValueError):
            if os.path.samefile(path, other):
                return True
    return False


def _is_file(path: str) -> bool:
    return os.path.isfile(path) and not path.startswith("/dev/")


def remove_report(path: str, inputs: Iterable[str | None]) -> None:
    """Before a suite has loaded, nobody knows what it reads. So only a file that is plainly our report can go."""
    if _is_file(path) and not _is_among(path, inputs):
        with suppress(OSError):
            with open(path, "rb") as stream:
                start = stream.read(2**14)
            if re.match(_REPORT, start):
                os.unlink(os.path.realpath(path))


class Destination:
    """``inputs`` are the files that the command names. Those that a suite names are noticed as they are opened."""

    def __init__(self, given: str | None, inputs: list[str | None]) -> None:
        self.given = given
        self.path = None  # Whole, since a callback may change the directory. None is stdout.
        self._is_read = False
        if given is None or given == "-":
            return
        self.path = path = os.path.abspath(given)
        remove_report(path, inputs)
        check_writable(given)
        self._is_read = os.path.realpath(path) in [os.path.realpath(one) for one in inputs if one]
        if _is_file(path):
            self._is_read |= path.endswith(".py")  # An import may open only the compiled copy.
            sys.addaudithook(self._notice)
        self.spare()

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self.path and _is_among(self.path, arguments[:1]):
            self._is_read = True

    def spare(self, inputs: Iterable[str | None] = ()) -> None:
        """Refuse the file if it has been opened, or is among these."""
        if self.path and (self._is_read or (_is_file(self.path) and _is_among(self.path, inputs))):
            raise unwritable(self.path, "the command or its suite reads it")

    def clear(self) -> None:
        """Take away whatever a run is about to replace, such as a custom report."""
        self.spare()
        if self.path and _is_file(self.path):
            with suppress(FileNotFoundError):
                os.unlink(os.path.realpath(self.path))
