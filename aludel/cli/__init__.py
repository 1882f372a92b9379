"""The command line: ``python -m aludel``."""

from __future__ import annotations

import atexit
import gc
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress

from ..errors import AludelError
from ..errors.safe_text import flatten
from . import arguments
from .destination import Destination
from .output import Terminal, for_the_shell


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0: the gate passed. 1: it did not. 2: aludel could not run. 130: interrupted."""
    gc.set_threshold(50_000)  # Imports and pages of results make many objects and few cycles.
    atexit.register(gc.freeze)  # Nor need the interpreter search them all for cycles on its way out.
    args = Namespace()
    with Terminal() as terminal:
        try:
            args = arguments.parse(sys.argv[1:] if argv is None else argv, terminal)
            if hasattr(args, "output"):
                args.output = Destination(args.output, _inputs(args))
            return int(args.command(args, terminal))
        except KeyboardInterrupt as interrupt:
            terminal.say(_way_on(getattr(interrupt, "suite_run_id", None), args))
            return 130
        except AludelError as error:
            return _refuse(error, args, terminal)
        except OSError as error:  # Such as a full disk under a temporary file.
            message = f"A file could not be read or written ({error.strerror}); check free space and permissions."
            return _refuse(AludelError("execution_failed", message), args, terminal)


def _inputs(args: Namespace) -> list[str | None]:
    from ..repository.database import locate

    named = [vars(args).get(name) for name in ("path", "file", "run", "id", "baseline", "reuse")]
    return [locate(args.db), *named, *vars(args).get("paths", ())]


def _way_on(run_id: str | None, args: Namespace) -> str:
    if run_id is None:
        return "Interrupted."
    db = f" --db {for_the_shell(args.db)}" if args.db else ""
    return f"Interrupted; what finished is stored. To continue, run: {arguments.program()} retry {run_id}{db}"


def _refuse(error: AludelError, args: Namespace, terminal: Terminal) -> int:
    from ..reports.envelope import HEAD, stream_json

    message = flatten(error.message)
    detail = {"detail": error.detail} if error.detail and getattr(args, "include_output", None) else {}
    report = {**HEAD, "status": "error", "error": {"code": error.code, "message": message, **detail}}
    if error.suite_run_id:
        report["suite_run_id"] = error.suite_run_id
    with suppress(AludelError):
        terminal.write(stream_json(report))
    if getattr(args, "format", None) == "github":
        from ..reports.github import refusal

        terminal.say(refusal(message).rstrip())
    terminal.say(message)
    return 2
