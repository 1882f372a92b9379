"""Where the command line writes: the report to stdout or a file, and everything else to stderr."""

from __future__ import annotations

import os
import re
import shlex
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from ..core.errors import AludelError, NotMeasured
from ..core.safe_text import flatten
from ..core.threads import start_daemon
from ..records.ids import new_id
from ..runner.progress import Progress

LINE_EVERY = 30  # Seconds.


def _open_text(file: int | str) -> TextIO:
    return open(file, "w", encoding="utf-8", errors="backslashreplace", newline="\n")


def get_program_name() -> str:
    """Return the command by which the user started aludel. A vendored copy has another name."""
    script = os.path.splitext(os.path.basename(sys.argv[0]))[0]
    if script in ("__main__", "-m", "-c"):
        return f"python -m {str(__package__).rpartition('.')[0]}"
    return script


def for_the_shell(argument: str) -> str:
    """Quote an argument for the shell, for use in a command that we print."""
    if sys.platform == "win32":
        return argument if re.fullmatch(r"[\w./\\:-]+", argument) else f'"{argument}"'
    return shlex.quote(argument)


def _make_write_error(path: str, cause: str | None) -> AludelError:
    return AludelError("file_unwritable", f"Cannot write {flatten(path)} ({cause}); mend that, or choose another path.")


class Terminal:
    """Takes stdout for the report alone. What user code or its child processes print goes to stderr meanwhile."""

    def __init__(self, *, restore: bool) -> None:
        self._original = sys.stdout if restore else None

    def __enter__(self) -> Terminal:
        sys.stdout.flush()
        self._stdout = _open_text(os.dup(1))
        self._shown, self._lock = 0, threading.Lock()  # The length of the line of progress.
        self._stderr = _open_text(os.dup(2))  # As a text file, it reaches a Windows console whatever its code page.
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        return self

    def __exit__(self, *exception: object) -> None:
        self._clear()
        if self._original:
            with suppress(OSError):
                self._original.flush()
            os.dup2(self._stdout.fileno(), 1)
            sys.stdout = self._original
        for stream in (self._stdout, self._stderr):
            with suppress(OSError):
                stream.close()

    def write(self, pieces: Iterable[str], path: str | None = None, *, private: bool = False) -> None:
        self._clear()
        try:
            if path in (None, "-", "/dev/stdout"):
                self._stdout.writelines(pieces)
                self._stdout.flush()
            else:
                _write_file(str(path), pieces, 0o600 if private else 0o666)
        except BrokenPipeError:
            pass  # The reader has seen enough; the exit code still tells the verdict.
        except OSError as error:
            raise _make_write_error(path or "to stdout", error.strerror) from None

    def say(self, line: str) -> None:
        self._clear()
        with suppress(OSError):
            print(line, file=self._stderr, flush=True)

    @contextmanager
    def showing(self, progress: Progress) -> Iterator[None]:
        """Show a run's progress: in place on a terminal, and elsewhere as a line now and then."""
        is_terminal, has_ended = self._stderr.isatty(), threading.Event()

        def show() -> None:
            advice = None
            while not has_ended.wait(0.25 if is_terminal else LINE_EVERY):
                with self._lock, suppress(OSError, ValueError):
                    if has_ended.is_set():
                        return
                    if not advice and (advice := progress.advice()):
                        self.say(advice)
                    if is_terminal:
                        self._show_in_place(progress.line()[: (os.get_terminal_size(2).columns or 80) - 1])
                    else:
                        self.say(progress.line())

        with suppress(NotMeasured):
            start_daemon(show)
        try:
            yield
        finally:
            with self._lock:
                has_ended.set()
                self._clear()

    def _show_in_place(self, line: str) -> None:
        os.write(2, f"\r{line:<{self._shown}}".encode() + (b"" if line else b"\r"))
        self._shown = len(line)

    def _clear(self) -> None:
        if self._shown:
            self._show_in_place("")


def _is_device(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def _create_temporary(path: str, mode: int) -> tuple[str, int]:
    folder = os.path.dirname(os.path.realpath(path))
    os.makedirs(folder, exist_ok=True)
    name = os.path.join(folder, f".{new_id()}.tmp")
    return name, os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), mode)


def _write_file(path: str, pieces: Iterable[str], mode: int) -> None:
    """Write the file atomically: if writing fails, the old content stays."""
    if _is_device(path):
        with _open_text(path) as device:
            device.writelines(pieces)
        return
    name, descriptor = _create_temporary(path, mode)
    try:
        with _open_text(descriptor) as stream:
            stream.writelines(pieces)
        os.replace(name, os.path.realpath(path))
    except BaseException:
        with suppress(FileNotFoundError):  # Ctrl-C may come just after it is in place.
            os.unlink(name)
        raise


def _check_writable(path: str) -> None:
    """Refuse a path that cannot be written, before any call is paid for."""
    if os.path.isdir(path) or not os.path.basename(path):
        raise _make_write_error(path, "it is a folder")
    try:
        with suppress(FileNotFoundError):
            os.stat(path)  # A name that is too long shows here.
        if not _is_device(path):
            name, descriptor = _create_temporary(path, 0o600)
            os.close(descriptor)
            os.unlink(name)
    except OSError as error:
        raise _make_write_error(path, error.strerror) from None


_EXPORT_START = rb'\{\s*"type": ?"(?:suite_run|run_result|prompt_evolution)"'
_SHARD_START = _EXPORT_START + rb'.*"shard": ?\{'
# How each of aludel's reports starts.
_REPORT_STARTS = (
    rb'\{\s*"type": ?"aludel_',  # A run, a matrix or a calibration, as JSON.
    rb'\{\s*"verdict":.*"p_value"',  # A comparison.
    rb'\{\s*"id":[^{]*"prompt_version_id"',  # The answers to one prompt.
    rb'<\?xml.*<property name="suite_run_id"',
    rb"""<!doctype html>.*form-action 'self'"><meta name="viewport\"""",
    rb"## (?:Gate|Matrix|Calibration) \w+[:,].*[Ss]uite",
    rb"Suite [^\n]*\(run \w+\)\n",
    rb"Matrix of the suite",
    rb"Decoy +Cases passed +Gate\n",
    rb"(?:Broken: [^\n]*\n+)*Against baseline \S+:",
    rb"Provider [^\n]*\(result \w+\)\n",
    rb"::(?:error|warning|notice) [^\n]*title=",
)


def _is_among(path: str, others: Iterable[Any]) -> bool:
    for other in others:
        with suppress(OSError, TypeError, ValueError):
            if os.path.samefile(path, other):
                return True
    return False


def _is_file(path: str) -> bool:
    return os.path.isfile(path) and not path.startswith("/dev/")


def _starts_with(path: str, patterns: Iterable[bytes]) -> bool:
    with suppress(OSError):
        if _is_file(path):
            with open(path, "rb") as stream:
                start = stream.read(2**14)
            return any(re.match(pattern, start, re.DOTALL) for pattern in patterns)
    return False


def remove_report(path: str, inputs: Iterable[str | None], command: str) -> None:
    """Delete the file if it starts like a report. Any other may be an input that the suite has not read yet."""
    if _starts_with(path, [_SHARD_START] if command == "shard" else _REPORT_STARTS) and not _is_among(path, inputs):
        with suppress(OSError):
            os.unlink(os.path.realpath(path))


class OutputFile:
    """The file that ``--output`` names. No older verdict may survive in it, and it may be no input or export.

    ``inputs`` are the files that the command line names. An audit hook sees those that a suite or its code opens.
    """

    def __init__(self, given: str | None, inputs: list[str | None], command: str) -> None:
        self.path: str | None = None  # Absolute, since a callback may change the directory. None is stdout.
        self._is_input = False
        if given is None or given == "-":
            return
        self.path = os.path.abspath(given)
        remove_report(self.path, inputs, command)
        if command != "export" and _starts_with(self.path, [_EXPORT_START]) and not _is_among(self.path, inputs):
            raise _make_write_error(given, "it is an export, which only the export command replaces")
        _check_writable(given)
        is_named = os.path.realpath(given) in [os.path.realpath(one) for one in inputs if one]
        is_module = _is_file(self.path) and self.path.endswith(".py")  # An import may open only its compiled copy.
        self._is_input = is_named or is_module
        self.refuse_if_input()
        if _is_file(self.path):
            sys.addaudithook(self._notice_open)

    def _notice_open(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self.path and _is_among(self.path, arguments[:1]):
            self._is_input = True

    def refuse_if_input(self, inputs: Iterable[str | None] = ()) -> None:
        """Refuse the file if it has been opened, or is among these."""
        if self.path and (self._is_input or (_is_file(self.path) and _is_among(self.path, inputs))):
            raise _make_write_error(self.path, "the command or its suite reads it")

    def remove(self) -> None:
        """Delete the file once a run with the user's own reporter has started, since its reports cannot be known."""
        self.refuse_if_input()
        if self.path and _is_file(self.path):
            with suppress(FileNotFoundError):
                os.unlink(os.path.realpath(self.path))
