"""Open a user's file as text, and keep track of where in it a value or a fault is."""

import codecs
import gzip
import io
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import Any, TextIO

from ..core.errors import AludelError, invalid
from ..core.safe_text import flatten, quote
from ..core.values import MAX_DEPTH, Located

MAX_LINE = 2**24  # Characters in one line or cell of a table.
TOO_DEEP = f"values are nested more than {MAX_DEPTH} levels deep; flatten them."
_UNPLACED = ("invalid_arguments", "unsupported_metric")


def extension(path: str) -> str:
    """Return the extension that gives a file's format. A ``.gz`` after it says only that the file is compressed."""
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def refuse(message: str, line: int | None = None) -> AludelError:
    """An error about a line of the file that is being read. ``place`` adds the file's name."""
    error = invalid(message)
    error.line = line
    return error


def placed(error: AludelError, file: str | None, line: int | None = None, subject: str = "") -> AludelError:
    """The error with its place in front. Placing it again changes nothing, so the innermost place wins."""
    if error.line == 0 or error.code == "database_error":
        return error
    line = error.line or line
    code, message = error.code, error.message
    if subject:
        message = f"{subject}: {message}"
    if file:
        message = f"{flatten(file)}:{line}: {message}" if line else f"{flatten(file)}: {message}"
    if code in _UNPLACED:
        code = "invalid_manifest" if file else "invalid_arguments"
    result = AludelError(code, message)
    result.line = 0
    return result


@contextmanager
def place(file: str | None, line: int | None = None) -> Iterator[None]:
    """Put this place in front of any error from the block that has none yet."""
    try:
        yield
    except AludelError as error:
        raise placed(error, file, line) from None


def located(pairs: list[tuple[str, Any]], line: int, lines: list[int] | None = None) -> Located:
    """A mapping that starts on ``line``, with no key twice. ``lines`` are those of the keys, if they differ."""
    mapping = Located(pairs)
    mapping.line, mapping.lines = line, {}
    if lines is None and len(mapping) == len(pairs):
        return mapping
    for (key, _), key_line in zip(pairs, lines or repeat(line), strict=False):
        if key in mapping.lines:
            raise refuse(f"duplicate key {quote(key)}, first on line {mapping.lines[key]}; keep one.", key_line)
        mapping.lines[key] = key_line
    return mapping


class _LimitedGzipReader(io.RawIOBase):
    """The bytes in a gzip file. Its size says nothing of how many they are, so they are counted as they are read."""

    def __init__(self, packed: gzip.GzipFile, limit: int) -> None:
        self._packed, self._limit = packed, limit

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._packed.readinto(buffer)
        except (OSError, EOFError, zlib.error):
            raise invalid("the file is not gzip data, or is cut off; compress or copy it again.") from None
        _require_within(self._packed.tell(), self._limit)
        return count

    def close(self) -> None:
        self._packed.close()


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise invalid(f"the file is over the limit of {limit >> 20:,} MiB; split it, or move cases to a CSV table.")


@contextmanager
def open_text(path: str, limit: int, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Open a file of at most ``limit`` bytes. Every kind of line end reads as a newline."""
    try:
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise OSError(0, "not a regular file")
        raw = _LimitedGzipReader(gzip.GzipFile(path), limit) if path.lower().endswith(".gz") else io.FileIO(path)
        stream = io.TextIOWrapper(io.BufferedReader(raw), encoding)
    except LookupError:
        raise invalid(f"the encoding {quote(encoding)} is unknown; use a name such as cp1252 or utf-16.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "not a path")
        raise placed(AludelError("file_unreadable", f"cannot read the file ({cause}); check the path."), path) from None
    with stream, place(path):
        _require_within(os.path.getsize(path), limit)
        try:
            yield stream
        except UnicodeError:
            raise not_text(encoding) from None


def read_lines(stream: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), ""), 1):
        if "\0" in line:
            raise not_text(stream.encoding, number)
        if len(line) > MAX_LINE:
            message = f"the line is over the limit of {MAX_LINE:,} characters; give long text as a document."
            raise refuse(message, number)
        yield line


def not_text(encoding: str, line: int | None = None) -> AludelError:
    hint = "save it as UTF-8, or for a case table name its 'encoding', such as cp1252 or utf-16"
    return refuse(f"the file is not {encoding.upper().removesuffix('-SIG')} text; {hint}.", line)
