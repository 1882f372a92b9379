"""One SQLite file, shared safely by threads and processes."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

from ..core import FilePath
from ..core.errors import AludelError
from ..core.safe_text import flatten
from ..records.ids import new_id
from .migrations import APPLICATION_ID, MIGRATIONS

MEMORY = ":memory:"
SCRATCH = ""  # SQLite's private temporary file.
DEFAULT_FOLDER = ".aludel"
BUSY_SECONDS = 120
_WAIT_SECONDS = 0.25  # How long SQLite waits for a lock at a time, during which Ctrl-C is not heard.
OLDEST_SQLITE = (3, 24)
T = TypeVar("T")
_HINTS = {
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


def existing(path: FilePath | None) -> Database:
    """Open a database read-only, as it stands at first use. A missing file reads as an empty database."""
    path = locate(path)
    return Database(path, read_only=True) if os.path.exists(path) else Database(MEMORY)


def _is_writable(path: str) -> bool:
    return os.access(path, os.W_OK) and os.access(os.path.dirname(os.path.realpath(path)), os.W_OK)


class Database:
    """Opens on first use. After ``close`` it opens for each use, so that a run's results outlive a ``with`` block."""

    def __init__(self, path: str, *, read_only: bool = False) -> None:
        self.path, self._read_only = path, read_only
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._users = 0  # The blocks that need the connection to stay open.
        self._was_closed = False
        self._busy_timeout: float = BUSY_SECONDS
        self._keepers = 0  # The ``kept_open`` blocks among them.
        self._holder = ""
        self._file: os.stat_result | None = None  # As it was at the last write.
        self._was_changed = False  # The file has since been deleted, replaced or made shorter.

    def read(self, sql: str, *parameters: Any) -> list[Any]:
        with self._use_connection() as connection:
            try:
                return self._retry_if_locked(lambda: connection.execute(sql, parameters).fetchall())
            except UnicodeEncodeError:  # No stored name holds a lone surrogate.
                return []

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """A transaction. Inside another ``write``, it is part of that one."""
        with self._use_connection() as connection:
            if connection.in_transaction:
                yield connection
                return
            with connection:
                self._retry_if_locked(lambda: connection.execute("BEGIN IMMEDIATE"))
                self._watch_file()
                yield connection

    def _watch_file(self) -> None:
        if self.path not in (MEMORY, SCRATCH):
            before = self._file
            try:
                self._file = now = os.stat(self.path)
                self._was_changed |= bool(before and (now.st_ino != before.st_ino or now.st_size < before.st_size))
            except OSError:
                self._was_changed = True

    def require_stored(self, run_id: str) -> None:
        """SQLite goes on writing to a file that was deleted or cut, so ask what another process would find."""
        self._watch_file()
        if not self._was_changed:
            return
        with closing(existing(self.path)) as other, suppress(AludelError):
            is_whole = other.read("PRAGMA quick_check") == [("ok",)]  # A prune makes the file shorter too.
            if is_whole and other.read("SELECT 1 FROM runs WHERE id = ?", run_id):
                self._was_changed = False
                return
        raise self._make_error("it was deleted or damaged during the run", "the run is not stored, so run it again")

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Keep the file open for a command or a call. Holds against pruning end with the outermost such block."""
        with self._lock:
            self._users += 1
            self._keepers += 1
        try:
            yield
        finally:
            with self._lock:
                self._keepers -= 1
                if self._holder and not self._keepers:
                    holder, self._holder = self._holder, ""
                    with suppress(AludelError), self.write() as connection:  # Else they end with this process.
                        connection.execute("DELETE FROM writers WHERE instr(token, ?)", (holder,))
                self._users -= 1
                if self._was_closed:
                    self.close()

    def holder(self) -> str:
        """The id for holds against pruning. It is empty outside ``kept_open``, and where nothing can be pruned."""
        with self._lock:
            if self._keepers and not (self._holder or self._read_only or self.path in (MEMORY, SCRATCH)):
                self._holder = new_id()
            return self._holder

    def close(self) -> None:
        with self._lock:
            self._was_closed = self.path not in (MEMORY, SCRATCH)  # Those two would lose their data.
            if self._connection and self._was_closed and not self._users:
                self._close()
                self._connection = None

    @contextmanager
    def _use_connection(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            self._users += 1
            try:
                yield self._connection or self._retry_if_locked(self._open)
            except sqlite3.Error as error:
                raise self._make_error(str(error)) from None
            finally:
                self._users -= 1
                if self._was_closed:  # On Windows, a file that is open cannot be deleted.
                    self.close()

    def _retry_if_locked(self, action: Callable[[], T]) -> T:
        """Try again while another process has the lock. After Ctrl-C, waits are short until one has succeeded."""
        give_up = time.monotonic() + self._busy_timeout
        try:
            while True:
                try:
                    done = action()
                    self._busy_timeout = BUSY_SECONDS
                    return done
                except sqlite3.OperationalError as error:
                    if "locked" not in str(error) or time.monotonic() > give_up:
                        raise
                time.sleep(0.01)  # Some statements do not wait for a lock by themselves.
        except KeyboardInterrupt:
            self._busy_timeout = 1
            raise

    def _make_error(self, cause: str, hint: str = "") -> AludelError:
        hint = hint or next((hint for sign, hint in _HINTS.items() if sign in cause), "")
        hint = hint or "check that it and its folder can be written, or name another file with --db or ALUDEL_DB"
        return AludelError("database_error", f"Cannot use the database {flatten(self.path)} ({cause}); {hint}.")

    def _open(self) -> sqlite3.Connection:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            hint = "use a Python that was built with SQLite {}.{} or later".format(*OLDEST_SQLITE)
            raise self._make_error(f"SQLite {sqlite3.sqlite_version} is too old", hint)
        is_new = os.path.isabs(self.path) and not os.path.exists(self.path)
        self._prepare_folder()
        connection = self._connect(self._address(), uri=self._read_only)
        try:
            if is_new:  # It is still empty, and SQLite gives its side files the same mode.
                with suppress(OSError):  # Some file systems have no modes.
                    os.chmod(self.path, 0o600)
            connection.execute("PRAGMA secure_delete = ON")  # What is pruned leaves no bytes behind.
            # With the write-ahead log, a commit survives a killed process without waiting for the disk.
            connection.execute("PRAGMA synchronous = NORMAL")
            version = self._version(connection)
            if not self._read_only and _is_writable(self.path):  # A copy, as by VACUUM INTO, has lost the mode.
                connection.execute("PRAGMA journal_mode = WAL")
            if version < len(MIGRATIONS):
                if self._read_only:
                    connection = self._private_copy(connection)
                self._migrate(connection)
            connection.execute(f"PRAGMA query_only = {self._read_only:d}")
            if self._read_only and connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
                connection.execute("BEGIN")  # No prune can take rows from under it, and no writer waits for it.
        except BaseException:
            self._close()
            raise
        self._connection = connection
        return connection

    def _connect(self, address: str, uri: bool = False) -> sqlite3.Connection:
        connection = sqlite3.connect(
            address, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=uri
        )
        self._close = weakref.finalize(self, connection.close)
        return connection

    def _address(self) -> str:
        """Where SQLite cannot make its side files, it reads a database only if told that nothing will change it."""
        if not self._read_only:
            return self.path
        from pathlib import Path

        if _is_writable(self.path):
            return Path(self.path).as_uri()
        has_log = os.path.exists(f"{self.path}-wal") and os.path.getsize(f"{self.path}-wal") > 0
        return Path(self.path).as_uri() + ("?mode=ro" if has_log else "?immutable=1")  # The latter would skip the log.

    def _private_copy(self, original: sqlite3.Connection) -> sqlite3.Connection:
        """An older database that must stay as it is can still be read, through a copy that is brought up to date."""
        with closing(original):
            copy = self._connect(SCRATCH)
            original.backup(copy)
        return copy

    def _prepare_folder(self) -> None:
        folder = os.path.dirname(self.path)
        try:
            if folder and not os.path.exists(self.path):
                os.makedirs(folder, 0o700, exist_ok=True)
                if os.path.basename(folder) == DEFAULT_FOLDER:
                    with open(os.path.join(folder, ".gitignore"), "w", encoding="ascii") as ignore:
                        ignore.write("*\n")
            elif folder and 0 < os.path.getsize(self.path) < 512:  # SQLite takes a one-byte file for an empty database.
                raise self._make_error("file is not a database")
        except OSError as error:
            raise self._make_error(error.strerror or "") from None

    def _version(self, connection: sqlite3.Connection) -> int:
        owner, version, tables = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if owner != APPLICATION_ID and (owner or version or tables):
            raise self._make_error("it belongs to another program", _HINTS["not a database"])
        if version > len(MIGRATIONS):
            raise self._make_error("a newer aludel wrote it", "upgrade aludel")
        return int(version)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        with connection:
            connection.execute("BEGIN IMMEDIATE")  # Lock, then look again: another process may have been first.
            for statement in MIGRATIONS[self._version(connection) :]:
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
