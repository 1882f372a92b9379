"""One SQLite file, shared safely by threads and processes."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import AludelError
from ..errors.safe_text import flatten
from ..records import FilePath
from .migrations import APPLICATION_ID, MIGRATIONS

MEMORY = ":memory:"
SCRATCH = ""  # SQLite's private temporary file.
DEFAULT_FOLDER = ".aludel"
BUSY_SECONDS = 120
_CURES = {
    "not a database": "it is left as it was, so name another file with --db or ALUDEL_DB",
    "malformed": "restore it from a copy, or name another file with --db or ALUDEL_DB",
    "full": "free some disk space",
    "I/O": "check that the disk has free space",
    "locked": "wait for the process that is writing to it",
}


def locate(path: FilePath | None) -> str:
    """The database's whole path: the one given, else ``$ALUDEL_DB``, else the default."""
    path = os.fspath(path or os.environ.get("ALUDEL_DB") or os.path.join(DEFAULT_FOLDER, "aludel.db"))
    return path if path == MEMORY else os.path.abspath(os.path.expanduser(path))


def existing(path: FilePath | None, *, read_only: bool = False) -> Database:
    """For looking things up: a database that is not there reads as empty, and is not created."""
    path = locate(path)
    return Database(path, read_only=read_only) if os.path.exists(path) else Database(MEMORY)


class Database:
    """Opens on first use, and again after ``close``, so that a run's results outlive a ``with`` block."""

    def __init__(self, path: str, *, read_only: bool = False) -> None:
        self.path, self._read_only = path, read_only
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    def read(self, sql: str, *parameters: Any) -> list[Any]:
        with self._using() as connection:
            try:
                return connection.execute(sql, parameters).fetchall()
            except UnicodeEncodeError:  # No stored name holds a lone surrogate.
                return []

    def read_json(self, sql: str, *parameters: Any) -> list[Any]:
        """Sort the JSON arrays in a query's one column, ``item``. Fetched as one value, they hand over the GIL once."""
        ((items,),) = self.read(f"SELECT group_concat(item) FROM ({sql})", *parameters)
        return sorted(json.loads(f"[{items or ''}]"))

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. Inside another ``write``, it joins that one."""
        with self._using() as connection:
            if connection.in_transaction:
                yield connection
                return
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    def close(self) -> None:
        with self._lock:
            if self._connection and self.path not in (MEMORY, SCRATCH):  # Those two would lose their data.
                self._close()
                self._connection = None

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection or self._open()
            except sqlite3.Error as error:
                raise self._unusable(str(error)) from None

    def _unusable(self, cause: str, cure: str = "") -> AludelError:
        cure = cure or next((cure for sign, cure in _CURES.items() if sign in cause), "")
        cure = cure or "check that it and its folder can be written, or name another file with --db or ALUDEL_DB"
        return AludelError("database_error", f"Cannot use the database {flatten(self.path)} ({cause}); {cure}.")

    def _open(self) -> sqlite3.Connection:
        folder = os.path.dirname(self.path)
        try:
            if folder and not os.path.exists(self.path):
                os.makedirs(folder, exist_ok=True)
                if os.path.basename(folder) == DEFAULT_FOLDER:
                    with open(os.path.join(folder, ".gitignore"), "w", encoding="ascii") as ignore:
                        ignore.write("*\n")
            elif folder and 0 < os.path.getsize(self.path) < 512:  # SQLite takes a one-byte file for an empty database.
                raise self._unusable("file is not a database")
        except OSError as error:
            raise self._unusable(error.strerror or "") from None
        connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        self._close = weakref.finalize(self, connection.close)
        try:
            # With the write-ahead log, a commit survives a killed process without waiting for the disk.
            connection.execute("PRAGMA synchronous = NORMAL")
            if self._version(connection) < len(MIGRATIONS):
                if self._read_only:
                    raise self._unusable(
                        "it is empty or from an older aludel", "run the list command once to upgrade it"
                    )
                self._migrate(connection)
            connection.execute(f"PRAGMA query_only = {self._read_only:d}")
        except BaseException:
            self._close()
            raise
        self._connection = connection
        return connection

    def _version(self, connection: sqlite3.Connection) -> int:
        owner, version, tables = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if owner != APPLICATION_ID and (owner or version or tables):
            raise self._unusable("it belongs to another program", _CURES["not a database"])
        if version > len(MIGRATIONS):
            raise self._unusable("a newer aludel wrote it", "upgrade aludel")
        return int(version)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        give_up = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:  # This one statement does not wait for a lock by itself.
                if "locked" not in str(error) or time.monotonic() > give_up:
                    raise
                time.sleep(0.01)
        with connection:
            connection.execute("BEGIN IMMEDIATE")  # Lock, then look again: another process may have been first.
            for statement in MIGRATIONS[self._version(connection) :]:
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
