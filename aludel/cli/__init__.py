"""The command line: ``python -m aludel``."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

from ..errors import AludelError
from ..errors.safe_text import flatten
from . import arguments
from .output import Destination, Terminal, for_the_shell


def run() -> int:
    """``main`` for a process of its own. What user code prints on its way out is kept from the report too."""
    gc.set_threshold(50_000)  # Imports and pages of results make many objects and few cycles.
    atexit.register(gc.freeze)  # Nor need the interpreter search them all for cycles on its way out.
    with Terminal(restore=False) as terminal:
        return _carry_out(sys.argv[1:], terminal)


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0: the gate passed. 1: it did not. 2: aludel could not run. 130: interrupted."""
    with Terminal(restore=True) as terminal:
        return _carry_out(sys.argv[1:] if argv is None else argv, terminal)


def _carry_out(argv: Sequence[str], terminal: Terminal) -> int:
    args = Namespace()
    try:
        args = arguments.parse(argv, terminal)
        with ExitStack() as stack:
            if hasattr(args, "output"):
                stack.enter_context(_sigterm_as_ctrl_c())
                args.output = Destination(args.output, _inputs(args))
            if hasattr(args, "db"):
                from ..repository.database import Database, locate

                # For the commands that write. It opens on first use, and holds what they use until they end.
                args.database = stack.enter_context(closing(Database(locate(args.db))))
                stack.enter_context(args.database.kept_open())
            return int(args.command(args, terminal))
    except KeyboardInterrupt as interrupt:
        terminal.say(_way_on(getattr(interrupt, "suite_run_id", None), args))
        return 130
    except AludelError as error:
        return _refuse(error, args, terminal)
    except OSError as error:  # Such as a full disk under a temporary file.
        message = f"A file could not be read or written ({error.strerror}); check free space and permissions."
        return _refuse(AludelError("execution_failed", message), args, terminal)
    except BaseException as error:  # Python would exit with 1, which says that a gate is red.
        if isinstance(error, SystemExit) and not hasattr(args, "command"):  # After --help.
            raise
        return _refuse(_unexpected(error), args, terminal)


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    """A time limit in CI sends it."""

    def interrupt(number: int, frame: object) -> None:
        if os.getpid() != ours:  # A process that user code has forked.
            os._exit(128 + number)
        raise KeyboardInterrupt

    ours = os.getpid()
    with ExitStack() as stack:
        with suppress(ValueError):  # Only the main thread gets signals.
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, interrupt) or signal.SIG_DFL)
        yield


def _unexpected(error: BaseException) -> AludelError:
    """The exception's own words may hold model text, so they are the detail."""
    from traceback import extract_tb, format_exception_only

    last = extract_tb(error.__traceback__)[-1]
    cause = f"{type(error).__name__} at {os.path.basename(last.filename)}:{last.lineno}"
    refusal = AludelError("execution_failed", f"An unexpected error stopped the command ({cause}); please report it.")
    refusal.detail = "".join(format_exception_only(error)).strip()
    return refusal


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
    from ..reports.json_report import HEAD, stream_json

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
