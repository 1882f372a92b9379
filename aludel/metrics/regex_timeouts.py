"""Stop a search that takes too long.

Only a signal can interrupt ``re``. In the main thread on Unix a timer sends one. Elsewhere the search runs in a
reusable child process, which dies at the limit.
"""

from __future__ import annotations

import atexit
import marshal
import os
import re
import signal
import subprocess
import sys
import threading
import time
import warnings
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec

from ..core.errors import NotMeasured

MAX_SECONDS = 0.25
_LONGEST_TIMED = 20_000  # ``re`` looks for signals less often in a longer text: on 1 MB, it stops 9 s late.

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


def search_with_timeout(pattern: str, text: str) -> bool:
    can_be_timed = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    if can_be_timed and len(text) <= _LONGEST_TIMED and "\\p" not in pattern.lower():
        return _search_with_timer(pattern, text)
    return _search_in_child(pattern, text)


def _too_slow() -> NotMeasured:
    return NotMeasured("resource_limit", f"The pattern took over {MAX_SECONDS * 1000:g} ms; simplify it")


def _bad_pattern(position: int) -> NotMeasured:
    return NotMeasured("invalid_configuration", f"regex 'value' is not a valid pattern; see character {position + 1}.")


def _search_with_timer(pattern: str, text: str) -> bool:
    started = time.thread_time()

    def stop(number: int, frame: object) -> None:
        if time.thread_time() - started > MAX_SECONDS:  # The timer also counts the time of other threads.
            raise _too_slow()

    handler = signal.signal(signal.SIGVTALRM, stop)
    timer = signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS / 5, MAX_SECONDS / 5)
    try:
        return _compile(pattern).search(text) is not None
    except (MemoryError, RecursionError):
        raise _too_slow() from None
    except (re.error, OverflowError, ValueError) as error:
        raise _bad_pattern(getattr(error, "pos", 0) or 0) from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, *timer)
        signal.signal(signal.SIGVTALRM, handler or signal.SIG_DFL)


@lru_cache(maxsize=256)
def _compile(pattern: str) -> re.Pattern[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Such as "possible nested set", which would quote the pattern.
        return re.compile(pattern)


def _search_in_child(pattern: str, text: str) -> bool:
    answer = _ask(pattern, text, None)
    if answer.startswith("bad") and "\\p" in pattern.lower():
        package = find_spec("regex")
        if package is None or package.origin is None:
            raise NotMeasured("missing_dependency", "a pattern with \\p{..} needs a package; run: pip install regex")
        answer = _ask(pattern, text, os.path.dirname(os.path.dirname(package.origin)))
    if answer.startswith("bad"):
        raise _bad_pattern(int(answer.split()[1]))
    if answer not in ("yes", "no"):
        raise _too_slow()
    return answer == "yes"


def _ask(pattern: str, text: str, regex_folder: str | None) -> str:
    with _locks.setdefault(os.getpid(), threading.Lock()):
        child = _children.get(os.getpid())
        if child is None or child.poll() is not None:
            _stop()
            command, pipe = [sys.executable, "-I", "-S", "-c", _PROGRAM], subprocess.PIPE
            try:
                child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
            except Exception as error:  # A sandbox or an audit hook may raise anything.
                message = f"This search needs a child process, which was denied ({type(error).__name__})"
                raise NotMeasured("resource_limit", f"{message}; allow one, or simplify the pattern") from None
            _children[os.getpid()] = child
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
