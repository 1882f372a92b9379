"""The rows of a table in any format, one at a time, each as a mapping that knows its line."""

import json
import re
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..core.errors import AludelError, invalid
from ..core.safe_text import quote
from ..core.values import Located
from . import delimited
from .json_stream import JsonStream
from .source import MAX_LINE, TOO_DEEP, extension, located, not_text, open_text, read_lines, refuse
from .trees import MAX_BYTES, JsonParser, read_text

MAX_TABLE_BYTES = 2**30
_DELIMITED, _LINES, _YAML = (".csv", ".tsv"), (".jsonl", ".ndjson"), (".yaml", ".yml")
_ROW_KEYS = (
    "input",
    "messages",
    "conversations",
    "turns",
)  # An object with one of these is a row, whatever lists it holds.
OnHeader = Callable[[list[str], int, str], None]  # Is told a header's names, its line and its separator.


@dataclass(frozen=True)
class TableFile:
    path: str
    encoding: str = "utf-8"
    header: list[str] | None = None  # The names, for a CSV file that has none.

    @property
    def is_delimited(self) -> bool:
        return extension(self.path) in _DELIMITED


def is_table(path: str, suite_keys: Collection[str]) -> bool:
    """Whether a file holds rows, and is not a suite file, which would have some of the ``suite_keys``."""
    kind = extension(path)
    try:
        if kind in _YAML:
            from .yaml_tree import is_yaml_list

            return is_yaml_list(read_text(path, MAX_BYTES[kind]))
        if kind == ".json":
            return _is_json_table(path, suite_keys)
    except AludelError:  # Reading it as a suite file will say what is wrong.
        return False
    return kind in _DELIMITED + _LINES


def _is_json_table(path: str, suite_keys: Collection[str]) -> bool:
    with suppress(AludelError), _open_json(TableFile(path)) as stream:
        if stream.peek() != "{":
            return stream.peek() == "["
        outline = _outline(stream, stop_at="schema_version")
        return outline.has_more or (bool(outline.keys) and set(suite_keys).isdisjoint(outline.keys))
    with open_text(path, sys.maxsize) as text:  # It is broken or too large, so its start says whose limits apply.
        start = text.read(4096).lstrip()
    return start.startswith("[") or (start.startswith("{") and not any(f'"{key}"' in start for key in suite_keys))


def read_rows(table: TableFile, is_known: Callable[[str], bool], on_header: OnHeader) -> Iterator[Located]:
    """Each row of a table. A CSV file's header is the first line with a name that ``is_known``."""
    kind = extension(table.path)
    if table.header and not table.is_delimited:
        raise invalid("'header' is for CSV and TSV; the rows of this table name their own keys, so remove it.")
    if kind == ".json" or (kind in _LINES and _starts_a_list(table)):
        yield from _json_rows(table)
    elif kind in _YAML:
        from .yaml_tree import yaml_items

        yield from map(_row, yaml_items(read_text(table.path, MAX_BYTES[kind], table.encoding)))
    else:
        with open_text(table.path, MAX_TABLE_BYTES, table.encoding) as stream:
            lines = read_lines(stream)
            if kind in _LINES:
                parse = JsonParser(nan_is_blank=True).parse
                for number, text in enumerate(lines, 1):
                    if text := text.rstrip():
                        yield _row(parse(text, number), number)
            elif table.is_delimited:
                yield from _delimited_rows(*delimited.rows(lines, kind == ".tsv", is_known, table.header), on_header)
            else:
                endings = ", ".join(_DELIMITED + _LINES + tuple(MAX_BYTES))
                raise invalid(f"a case table must end in one of {endings}, and may add .gz.")


def json_texts(table: TableFile) -> Iterator[tuple[str, int]]:
    """The text of each value in a file of JSON Lines, or of JSON values that span lines, with its line."""
    if extension(table.path) == ".json":
        with _open_json(table) as values:
            while values.peek():
                yield values.source()
    else:
        with open_text(table.path, 64 * MAX_TABLE_BYTES, table.encoding) as stream:
            yield from ((text, number) for number, text in enumerate(read_lines(stream), 1) if text.strip())


def _starts_a_list(table: TableFile) -> bool:
    with open_text(table.path, MAX_TABLE_BYTES, table.encoding) as stream:
        return stream.read(1) == "["


def _row(value: Any, line: int | None = None) -> Located:
    if not isinstance(value, Located):
        raise refuse('each row must be an object, such as {"input": ..., "expected": ...}.', line)
    return value


def _delimited_rows(separator: str, rows: Iterator[delimited.NumberedCells], on_header: OnHeader) -> Iterator[Located]:
    line, header = next(rows, (1, []))
    names = [name for name in header if name.strip()]
    on_header(names, line, separator)
    first = header.index(names[0]) if names else 0  # pandas and R write their index before it, with no name.
    for line, cells in rows:
        for position, cell in enumerate(cells[first:], first):
            if cell.strip() and not (position < len(header) and header[position].strip()):
                cause = f"the row has too many cells: the header has no name for cell {position + 1}"
                raise refuse(f"{cause}; name that column, or put quotes around a cell that holds the separator.", line)
        if len(cells) == 1 < first + len(names) and re.search("[,;\t]", cells[0]):
            raise refuse("the row has one cell, which holds another separator; use that of the header.", line)
        if cells == header:
            raise refuse("the header is repeated here; remove this row.", line)
        if any(cell.strip() for cell in cells[first:]):  # Empty cells at the end may be left off.
            yield located([(name, cell) for name, cell in zip(header, cells, strict=False) if name.strip()], line)


@contextmanager
def _open_json(table: TableFile) -> Iterator[JsonStream]:
    with open_text(table.path, MAX_TABLE_BYTES, table.encoding) as text:
        stream = JsonStream(text, MAX_LINE, parse_int=str)  # It only finds the rows, and int() has a limit of digits.
        try:
            yield stream
        except json.JSONDecodeError as error:
            if "\0" in error.doc:
                raise not_text(table.encoding, stream.line()) from None
            message = f"this is not valid JSON ({error.msg.removesuffix(' at')}); correct it."
            raise refuse(message, stream.line(error.pos)) from None
        except RecursionError:
            raise refuse(TOO_DEEP, stream.line()) from None
        except OverflowError:
            message = f"a row is over the limit of {MAX_LINE:,} characters; give long text as a document."
            raise refuse(message, stream.line()) from None


class _Outline(NamedTuple):
    keys: list[str]
    lists_of_rows: list[str]
    has_more: bool  # Another value follows, as in JSON Lines.


def _outline(stream: JsonStream, stop_at: str | None = None) -> _Outline:
    """What the object at the start of a file has."""
    keys: list[str] = []
    lists: list[str] = []
    for key in stream.items("{}"):
        keys.append(key)
        if key == stop_at:
            return _Outline(keys, lists, False)
        if stream.peek() != "[":
            stream.value()
        elif sum(isinstance(stream.value(), dict) for _ in stream.items("[]")):
            lists.append(key)
    return _Outline(keys, lists, stream.peek() != "")


def _find_wrapper_key(table: TableFile) -> str | None:
    """The key of the list of rows, if the file is one object around such a list."""
    with _open_json(table) as stream:
        if stream.peek() != "{":
            return None
        keys, lists, has_more = _outline(stream)
    if has_more or not lists or any(key in _ROW_KEYS for key in keys):
        return None
    if len(lists) > 1:
        raise invalid(f"both {quote(lists[0])} and {quote(lists[1])} are lists of rows; keep one in the file.")
    return lists[0]


def _json_rows(table: TableFile) -> Iterator[Located]:
    """The rows of a JSON file: a list, the one list in an object, or JSON Lines under another name."""
    parse, wrapper = JsonParser(nan_is_blank=True).parse, _find_wrapper_key(table)

    def row() -> Located:
        text, line = stream.source()
        return _row(parse(text, line), line)

    with _open_json(table) as stream:
        if wrapper is not None:
            for key in stream.items("{}"):
                if key == wrapper:
                    yield from (row() for _ in stream.items("[]"))
                else:
                    stream.value()
        elif stream.peek() == "[":
            yield from (row() for _ in stream.items("[]"))
            stream.take("")
        else:
            while stream.peek():
                yield row()
