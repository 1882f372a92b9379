"""The command line: ``python -m aludel``."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress

from ..errors import AludelError
from ..reports.envelope import HEAD, stream_json
from ..text import flatten
from . import arguments
from .output import Terminal


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0: the gate passed. 1: it did not. 2: aludel could not run. 130: interrupted."""
    with Terminal() as terminal:
        try:
            args = arguments.parse(sys.argv[1:] if argv is None else argv, terminal)
            return int(args.command(args, terminal))
        except KeyboardInterrupt:
            terminal.say("Interrupted.")
            return 130
        except AludelError as error:
            return _refuse(error, terminal)


def _refuse(error: AludelError, terminal: Terminal) -> int:
    message = flatten(error.message)
    report = {**HEAD, "status": "error", "error": {"code": error.code, "message": message}}
    if error.suite_run_id:
        report["suite_run_id"] = error.suite_run_id
    with suppress(AludelError):
        terminal.write(stream_json(report))
    terminal.say(message)
    return 2
