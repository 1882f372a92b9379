"""A reusable child process that runs ``re`` and dies when a search takes too long."""

from __future__ import annotations

import atexit
import marshal
import os
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec

from ..core.errors import NotMeasured

MAX_SECONDS = 0.25

# The timer counts the child's own processor time, so a busy machine fails no harmless pattern.
# Windows has no such timer, and uses the wall clock.
_PROGRAM = """
import faulthandler, marshal, re, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
def limit(seconds):
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()
while True:
    pattern, text, seconds, regex_folder = marshal.load(sys.stdin.buffer)
    engine = re
    if regex_folder:
        if regex_folder not in sys.path:
            sys.path.append(regex_folder)
        import regex as engine
    limit(seconds)
    try:
        answer = "yes" if engine.compile(pattern).search(text) else "no"
    except (MemoryError, RecursionError):
        answer = "limit"
    except Exception as error:
        answer = "bad %d" % (getattr(error, "pos", 0) or 0)
    limit(0)
    print(answer, flush=True)
"""

_locks: dict[int, threading.Lock] = {}  # Both by process id: a fork must not talk to its parent's child.
_children: dict[int, subprocess.Popen[bytes]] = {}


def search_in_child(pattern: str, text: str) -> bool:
    answer = _ask(pattern, text, None)
    if answer.startswith("bad") and "\\p" in pattern.lower():
        package = find_spec("regex")
        if package is None or package.origin is None:
            raise NotMeasured("missing_dependency", "a pattern with \\p{..} needs a package; run: pip install regex")
        answer = _ask(pattern, text, os.path.dirname(os.path.dirname(package.origin)))
    if answer.startswith("bad"):
        position = int(answer.split()[1]) + 1
        raise NotMeasured("invalid_configuration", f"regex 'value' is not a valid pattern; see character {position}.")
    if answer not in ("yes", "no"):
        raise NotMeasured("resource_limit", f"The pattern took over {MAX_SECONDS * 1000:g} ms; simplify it")
    return answer == "yes"


def _ask(pattern: str, text: str, regex_folder: str | None) -> str:
    with _locks.setdefault(os.getpid(), threading.Lock()):
        child = _children.get(os.getpid())
        if child is None or child.poll() is not None:
            _stop()
            command, pipe = [sys.executable, "-I", "-S", "-c", _PROGRAM], subprocess.PIPE
            child = _children[os.getpid()] = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
            )
            atexit.unregister(_stop)
            atexit.register(_stop)
        assert child.stdin
        assert child.stdout
        answer = ""
        try:
            child.stdin.write(marshal.dumps((pattern, str.__str__(text), MAX_SECONDS, regex_folder)))
            child.stdin.flush()
            answer = child.stdout.readline().decode().strip()
        finally:
            if not answer:  # Timed out or interrupted: a late answer must not be taken for the next one.
                _stop()
        return answer


def _stop() -> None:
    if child := _children.pop(os.getpid(), None):
        with suppress(OSError), child:
            child.kill()
