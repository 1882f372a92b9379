"""Tell a run that is being written from one that was left unfinished."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..errors import AludelError
from ..records.ids import new_id
from .database import Database

TRUSTED_FOR_SECONDS = 7 * 86_400  # How long a writer counts as alive where that cannot be found out.


def _host() -> str:
    return os.environ.get("COMPUTERNAME", "") if sys.platform == "win32" else os.uname().nodename


def enter(db: Database, run_key: int) -> str:
    """Note that this process writes the run, and return the token for ``leaving``."""
    token = new_id()
    with db.write() as connection:
        sql = "INSERT INTO writers (token, run, host, pid, since) VALUES (?, ?, ?, ?, ?)"
        connection.execute(sql, (token, run_key, _host(), os.getpid(), time.time()))
    return token


@contextmanager
def leaving(db: Database, token: str) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(AludelError), db.write() as connection:  # Else it ends with this process.
            connection.execute("DELETE FROM writers WHERE token = ?", (token,))


def _is_alive(host: str, pid: int, since: float) -> bool:
    if host != _host() or sys.platform == "win32":  # On Windows, os.kill would end the process.
        return time.time() - since < TRUSTED_FOR_SECONDS
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def is_running(db: Database, run_key: int) -> bool:
    return any(_is_alive(*row) for row in db.read("SELECT host, pid, since FROM writers WHERE run = ?", run_key))
