"""Case tables: each row of a CSV, TSV, JSON, JSON Lines or YAML file becomes a case with the keys of a suite file."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from ..errors import invalid
from ..errors.safe_text import nearest, quote
from ..files import delimited
from ..files.nodes import located
from ..files.source import open_text, read_lines, refuse
from ..files.trees import MAX_BYTES, JsonParser, extension, read_tree
from ..inputs import templates, values
from ..inputs.values import Cell, Located
from ..metrics import registry
from . import cases

MAX_STREAMED_BYTES = 2**30
_DELIMITED, _LINES = (".csv", ".tsv"), (".jsonl", ".ndjson")
_CSV_KEYS = ("id", "input", "expected", "documents", "assertion")
_ROW_KEYS: tuple[str, ...] = (*cases.KEYS, "assertion")
_LIKE_A_CHECK = (
    r"_*(?:expect|assert|accepted|rubric|must[ _]|should[ _]|forbidden|(?:not.)?contains|regex|checks?$|metric$"
    r"|match.type)"
)
_LIKE_AN_ANSWER = r"expect|answer|target|reference|truth|ideal|gold|solution|^label$"


def _fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def variables_used(*holders: Any) -> set[str]:
    """The variables that templates and assertions read."""
    used = templates.names(holders)
    for holder in holders:
        for assertion in holder if isinstance(holder, list) else ():
            if isinstance(assertion, Mapping) and (metric := registry.find(assertion.get("type"))):
                used.update(metric.implied_variables)
    return used


class Table:
    """``used`` are the variables that the suite reads. Any other column might be the answers under a wrong name."""

    def __init__(self, path: str, encoding: str, columns: Mapping[str, str], used: Collection[str]) -> None:
        self._path, self._encoding, self._used = path, encoding, {_fold(name): name for name in used}
        self._columns = {_fold(source): target.strip() for source, target in columns.items()}
        self._is_delimited = extension(path) in _DELIMITED
        self._keys: tuple[str, ...] = _CSV_KEYS if self._is_delimited else _ROW_KEYS
        self._plans: dict[tuple[Any, ...], list[tuple[str, str]]] = {}
        self._unread: dict[str, bool] = {}  # Each column that is a variable: whether no row's templates use it.
        self._beside_expected: set[str] = set()
        self._without_expected: dict[str, int] = {}  # The unused columns of rows with no check, and their first lines.

    def __iter__(self) -> Iterator[Located]:
        unseen, empty = set(self._columns), True
        for row in self._rows():
            if unseen:
                unseen -= set(map(_fold, row))
            empty = False
            yield self._case(row)
        if empty:
            raise invalid("the table has no cases; add a row for each, under a header.")
        self._require(unseen)
        for name in self._in_place_of_expected():
            if re.search(_LIKE_AN_ANSWER, _fold(name)):
                cure = "rename it to 'expected', or say what it is under 'columns'"
                message = f"this row has {quote(name)} where others have 'expected', so it checks nothing; {cure}."
                raise refuse(message, self._without_expected[name])

    def _in_place_of_expected(self) -> list[str]:
        return [name for name in self._without_expected if name not in self._beside_expected]

    def unread_checks(self) -> list[str]:
        """After the last row: the columns that nothing reads, and that may have been meant as checks."""
        named = [name for name, unread in self._unread.items() if unread and re.match(_LIKE_A_CHECK, _fold(name))]
        return named + self._in_place_of_expected()

    def _require(self, absent: set[str]) -> None:
        if absent:
            name = quote(min(absent))
            raise invalid(f"'columns' renames {name}, which this table does not have; write {{its name: new name}}.")

    def _rows(self) -> Iterator[Located]:
        kind = extension(self._path)
        if kind in MAX_BYTES:
            tree = read_tree(self._path, self._encoding)
            yield from map(_row, values.sequence([] if tree is None else tree, "a table in JSON or YAML"))
            return
        with open_text(self._path, MAX_STREAMED_BYTES, self._encoding) as stream:
            lines = read_lines(stream)
            if kind in _LINES:
                parse = JsonParser().parse
                yield from (_row(parse(text.rstrip(), n), n) for n, text in enumerate(lines, 1) if text.strip())
            elif self._is_delimited:
                yield from self._records(delimited.rows(lines, kind == ".tsv", self._is_known))
            else:
                raise invalid(f"a case table must end in one of {', '.join(_DELIMITED + _LINES + tuple(MAX_BYTES))}.")

    def _is_known(self, name: str) -> bool:
        name = _fold(name)
        return name in self._keys or name in self._columns or name in self._used or name.startswith("metadata.")

    def _records(self, rows: Iterator[delimited.Row]) -> Iterator[Located]:
        line, header = next(rows, (1, []))
        names = tuple(name for name in header if name.strip())
        self._has_expected = any(_fold(self._target(name)) == "expected" for name in names)
        if names:
            self._require(set(self._columns) - set(map(_fold, names)))
        plan = self._plan(names, line)
        for line, cells in rows:
            for position, cell in enumerate(cells):
                if cell.strip() and not (position < len(header) and header[position].strip()):
                    cure = "name that column, or put quotes around a cell that holds the separator"
                    raise refuse(
                        f"the row has too many cells: the header has no name for cell {position + 1}; {cure}.", line
                    )
            if len(cells) == 1 < len(names) and re.search("[,;\t]", cells[0]):
                raise refuse("the row has one cell, which holds another separator; use that of the header.", line)
            if cells == header:
                raise refuse("the header is repeated here; remove this row.", line)
            pairs = [(name, cell) for name, cell in zip(header, cells, strict=False) if name.strip()]
            self._plans.setdefault(names[: len(pairs)], plan[: len(pairs)])  # Empty cells may be left off.
            yield located(pairs, line)

    def _target(self, name: str) -> str:
        return self._columns.get(_fold(name)) or (_fold(name) if self._is_delimited else name.strip())

    @cached_property
    def _has_expected(self) -> bool:
        return any(_fold(self._target(name)) == "expected" for row in self._rows() for name in row)

    def _plan(self, names: tuple[str, ...], line: int, own: Collection[str] = ()) -> list[tuple[str, str]]:
        """Where each column goes: a key of the case, and for metadata and variables the name within that."""
        if (known := self._plans.get((*names, *own))) is not None:
            return known
        plan: list[tuple[str, str]] = []
        used, targets = self._used | {_fold(name): name for name in own}, [_fold(self._target(name)) for name in names]
        for name, folded in zip(names, targets, strict=True):
            if targets.count(folded) > 1:
                raise refuse(f"duplicate column {quote(name.strip())}; give each column its own name.", line)
            if folded in self._keys:
                plan.append((folded, ""))
            elif folded.startswith("metadata."):
                plan.append(("metadata", self._target(name).partition(".")[2].strip()))
            else:
                if folded not in used:
                    self._doubt(name, [key for key in ("expected", "assertion") if key not in targets], line)
                self._note(name, folded not in used and _fold(name) not in self._columns, targets, line)
                plan.append(("variables", used.get(folded, self._target(name))))
        if len(self._plans) < 1000:
            self._plans[names + tuple(own)] = plan
        return plan

    def _note(self, name: str, unread: bool, targets: list[str], line: int) -> None:
        self._unread[name] = unread and self._unread.get(name, True)
        if "expected" in targets:
            self._beside_expected.add(name)
        elif unread and "assertions" not in targets:
            self._without_expected.setdefault(name, line)

    def _doubt(self, name: str, absent: list[str], line: int) -> None:
        """Refuse an unused column if a check might be lost with it."""
        meant = nearest(self._target(name), absent, 0.8)
        if meant and _fold(name) in self._columns:
            raise refuse(f"'columns' has {quote(self._target(name))}; did you mean '{meant}'?", line)
        if meant or not (_fold(name) in self._columns or self._has_expected):
            shown = quote(name.strip())
            if not meant and re.search(_LIKE_AN_ANSWER, _fold(name)):
                meant = "expected"
            examples = " or ".join(f"{{{shown}: '{target}'}}" for target in (meant, "metadata.NAME") if target)
            cure = f"say what it is under 'columns' beside the table's file, as in {examples}"
            raise refuse(f"no template uses the column {shown}; {cure}.", line)

    def _case(self, row: Located) -> Located:
        own = () if self._is_delimited else [v for k, v in row.items() if _fold(k) in ("messages", "assertions")]
        plan = self._plan(tuple(row), row.line, sorted(variables_used(*own)) if own else ())
        case = located([], row.line)
        for (key, inner), value in sorted(zip(plan, row.values(), strict=True), key=lambda pair: bool(pair[0][1])):
            if self._is_delimited and key == "variables":
                value = Cell(value)
            elif self._is_delimited and key != "input":
                if not value.strip():
                    continue
                value = _READERS.get(key, str.strip)(value)
            if not inner:
                case[key] = value
            elif inner in (group := values.mapping(case.get(key) or {}, f"'{key}'")):
                raise refuse(f"duplicate key {quote(inner)}, also under '{key}'; keep one.", row.line)
            else:
                case[key] = {**group, inner: value}
        return case


def _row(value: Any, line: int | None = None) -> Located:
    if not isinstance(value, Located):
        raise refuse('each row must be an object, such as {"input": ..., "expected": ...}.', line)
    return value


def _paths(cell: str) -> Any:
    if cell.lstrip().startswith('["'):
        return JsonParser().parse(cell)
    return [path.strip() for path in re.split("[;\n]", cell) if path.strip()]


_READERS: dict[str, Callable[[str], Any]] = {"expected": Cell, "documents": _paths}
