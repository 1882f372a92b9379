"""The command line: ``python -m aludel``."""

import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress

from ..core.errors import AludelError
from ..core.safe_text import flatten
from ..reports.json_report import error_report, stream_json
from ..repository.database import Database, locate
from .arguments import COMMANDS, parse
from .invocation import Arguments, Invocation, interrupted
from .output import OutputFile, Terminal

_GRACE_SECONDS = 5  # For this long after a SIGTERM, another is ignored, so that the report can be written.


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0: the gate passed. 1: it did not. 2: aludel could not run. 130: interrupted."""
    with Terminal(restore=True) as terminal:
        return run_command(sys.argv[1:] if argv is None else argv, terminal, owns_process=False)


def run_command(argv: Sequence[str], terminal: Terminal, *, owns_process: bool) -> int:
    args = Arguments()
    try:
        args = parse(argv, terminal)
        with _sigterm_as_ctrl_c(owns_process) if args.takes_output else nullcontext():
            path = locate(args.db)
            inputs = [path, args.path, args.file, args.run, args.id, args.baseline, args.reuse, args.failed]
            output = OutputFile(args.output, [*inputs, *args.paths], args.command)
            with closing(Database(path)) as database, database.kept_open():
                return COMMANDS[args.command].function(Invocation(args, terminal, output, database))
    except KeyboardInterrupt as interrupt:
        run_id = getattr(interrupt, "suite_run_id", None)
        return interrupted(terminal, args, [run_id] if run_id else [])
    except AludelError as error:
        return _refuse(error, args, terminal)
    except OSError as error:  # Such as a full disk under a temporary file.
        message = f"A file could not be read or written ({error.strerror}); check free space and permissions."
        return _refuse(AludelError("execution_failed", message), args, terminal)
    except BaseException as error:  # Python would exit with 1, which says that a gate is red.
        if isinstance(error, SystemExit) and not args.command:  # After --help.
            raise
        return _refuse(_unexpected(error), args, terminal)


@contextmanager
def _sigterm_as_ctrl_c(owns_process: bool) -> Iterator[None]:
    """Treat SIGTERM, which a time limit in CI sends, like Ctrl-C. A wrapper such as ``timeout`` may send it twice."""
    ours, ignored_until = os.getpid(), 0.0

    def interrupt(number: int, frame: object) -> None:
        nonlocal ignored_until
        if os.getpid() != ours:  # A process that user code has forked.
            os._exit(128 + number)
        if time.monotonic() >= ignored_until:
            ignored_until = time.monotonic() + _GRACE_SECONDS
            raise KeyboardInterrupt

    previous = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL
    with suppress(ValueError):  # Only the main thread gets signals.
        signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        with suppress(ValueError):
            is_exiting = owns_process and ignored_until > 0
            signal.signal(signal.SIGTERM, signal.SIG_IGN if is_exiting else previous)


def _unexpected(error: BaseException) -> AludelError:
    """Wrap an exception. Its own words may hold model text, so they become the detail."""
    from traceback import extract_tb, format_exception_only

    last = extract_tb(error.__traceback__)[-1]
    cause = f"{type(error).__name__} at {os.path.basename(last.filename)}:{last.lineno}"
    refusal = AludelError("execution_failed", f"An unexpected error stopped the command ({cause}); please report it.")
    refusal.detail = "".join(format_exception_only(error)).strip()
    return refusal


def _refuse(error: AludelError, args: Arguments, terminal: Terminal) -> int:
    with suppress(AludelError):
        terminal.write(stream_json(error_report(error, bool(args.include_output))))
    message = flatten(error.message)
    if args.format == "github":
        from ..reports import github

        terminal.say(github.refusal(message).rstrip())
    terminal.say(message)
    return 2
