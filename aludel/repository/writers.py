"""What live processes are writing, and what else they hold so that it is not pruned."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..core.errors import AludelError
from ..records.ids import new_id
from .database import Database

TRUSTED_FOR_SECONDS = 7 * 86_400  # How long a writer counts as alive where that cannot be found out.


def _host() -> str:
    return os.environ.get("COMPUTERNAME", "") if sys.platform == "win32" else os.uname().nodename


def _add_writer(db: Database, token: str, run_key: int) -> None:
    with db.write() as connection:
        sql = "INSERT OR IGNORE INTO writers (token, run, host, pid, since) VALUES (?, ?, ?, ?, ?)"
        connection.execute(sql, (token, run_key, _host(), os.getpid(), time.time()))


@contextmanager
def writing(db: Database, run_key: int) -> Iterator[None]:
    """Mark a run as being written, so that it is not taken for one that was killed."""
    token = new_id()
    _add_writer(db, token, run_key)
    try:
        yield
    finally:
        with suppress(AludelError), db.write() as connection:  # Else it ends with this process.
            connection.execute("DELETE FROM writers WHERE token = ?", (token,))


def hold(db: Database, what: str | int) -> None:
    """Keep a run's id, a blob's digest or a case set's key from being pruned while ``db`` is ``kept_open``."""
    if holder := db.holder():
        _add_writer(db, f"{what} {holder}", 0)


def is_held(db: Database, what: str | int) -> bool:
    rows = db.read("SELECT host, pid, since FROM writers WHERE token > ? AND token < ?", f"{what} ", f"{what}!")
    return any(_is_alive(*row) for row in rows)


def remove_dead(db: Database) -> None:
    """Delete the rows that killed processes have left."""
    with db.write() as connection:
        rows = db.read("SELECT token, host, pid, since FROM writers")
        dead = [(token,) for token, *writer in rows if not _is_alive(*writer)]
        connection.executemany("DELETE FROM writers WHERE token = ?", dead)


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
