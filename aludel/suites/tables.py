"""Case tables: each row becomes a case with the keys of a suite file."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..errors import invalid
from ..errors.safe_text import flatten, quote
from ..files.nodes import located
from ..files.rows import TableFile, read_rows
from ..files.source import refuse
from ..files.trees import NOT_A_NUMBER, JsonParser
from ..inputs import paths, templates, values
from ..inputs.values import Cell, Located
from ..metrics import registry
from ..records.batches import batches
from .columns import LIKE_AN_ANSWER, Column, Columns, Plan, Readers, fold

_MAX_PLANS = 1000
_LIKE_A_CHECK = (
    r"_*(?:expect|assert|rubric|must[ _]|should[ _]|forbidden|(?:not.)?contains|regex|checks?$|metric$|match.type)"
)


def implied_variables(assertions: Any) -> set[str]:
    """The variables that these assertions' metrics read though no template names them."""
    found: set[str] = set()
    for assertion in assertions if isinstance(assertions, list) else ():
        if isinstance(assertion, Mapping) and (metric := registry.find(assertion.get("type"))):
            found.update(metric.implied_variables)
    return found


class Table:
    """A column that nothing reads might be the answers under a wrong name, so the table keeps track of those."""

    def __init__(self, file: TableFile, renamed: Mapping[str, str], readers: Readers) -> None:
        self._file, self._is_delimited = file, file.is_delimited
        self._columns = Columns(renamed, self._is_delimited, readers, self._has)
        self._paths = [] if self._is_delimited else [source for source in renamed if len(paths.steps(source)) > 1]
        self._plans: dict[tuple[str, ...], Plan] = {}
        self._header_plan: Plan = {}
        self._targets: set[str] = set()  # Those of the rows that have been looked ahead at.
        self._ahead = self._rows(lambda names, line: None)
        self._unread: dict[str, bool] = {}  # Each column that is a variable: whether no row's templates use it.
        self._beside_expected: set[str] = set()
        self._without_expected: dict[str, int] = {}  # The unread columns of rows with no check, and their first lines.
        self._beside_a_blank: set[str] = set()  # Unread ones with what looks like an answer, where 'expected' is blank.
        self._has_an_answer = False

    def __iter__(self) -> Iterator[Located]:
        unseen, is_empty = set(self._columns.renamed), True
        for rows in batches(self._rows(self._take_header)):
            if unseen:
                unseen -= {fold(name) for row in rows for name in row}
            is_empty = False
            yield from [self._case(row) for row in rows]
        if is_empty:
            raise invalid("the table has no cases; add a row for each, under a header.")
        _require(unseen)
        for name in self._in_place_of_expected():
            if re.search(LIKE_AN_ANSWER, fold(name)) and self._beside_expected:
                cure = "rename it to 'expected', or say what it is under 'columns'"
                message = f"this row has {quote(name)} where others have 'expected', so it checks nothing; {cure}."
                raise refuse(message, self._without_expected[name])

    def remark(self) -> str | None:
        """After the last row: which columns were read by their usual names."""
        read = ", ".join(f"{quote(name)} as {key}" for name, key in self._columns.read_as.items())
        return f"{flatten(self._file.path)}: reading the column {read}" if read else None

    def unread_checks(self) -> list[str]:
        """After the last row: the columns that nothing reads, and that may have been meant as checks."""
        found = [name for name, unread in self._unread.items() if unread and re.match(_LIKE_A_CHECK, fold(name))]
        for name in self._in_place_of_expected():
            if self._beside_expected or re.search(LIKE_AN_ANSWER.removesuffix("|^label$"), fold(name)):
                found.append(name)
        return found + sorted(self._beside_a_blank)

    def has_only_blank_answers(self) -> bool:
        return bool(self._beside_expected) and not self._has_an_answer

    def _in_place_of_expected(self) -> list[str]:
        return [name for name in self._without_expected if name not in self._beside_expected]

    def _rows(self, on_header: Any) -> Iterator[Located]:
        rows = read_rows(self._file, self._columns.familiarity, on_header)
        return map(self._with_paths, rows) if self._paths else rows

    def _with_paths(self, row: Located) -> Located:
        """The row with a column for each path that is renamed, in place of the one that the path starts in."""
        sources = [source for source in self._paths if source not in row]
        picked = [(source, paths.at(row, source)) for source in sources]
        roots = {paths.steps(source)[0] for source in sources} - {"input", "messages", "variables", "metadata"}
        kept = [
            (name, value) for name, value in row.items() if name not in roots or fold(name) in self._columns.renamed
        ]
        return located(kept + [pair for pair in picked if pair[1] is not paths.MISSING], row.line)

    def _has(self, target: str) -> bool:
        """Whether any row has this column. Rows are looked ahead at only as far as it takes, and only once."""
        while not self._is_delimited and target not in self._targets and (row := next(self._ahead, None)) is not None:
            self._targets.update(fold(self._columns.target(name)) for name in row)
        return target in self._targets

    def _take_header(self, names: list[str], line: int) -> None:
        if names and not any(map(self._columns.familiarity, names)) and not self._file.header:
            raise refuse(
                "no row names a column that is read, such as 'input'. If the table has no header, add one, or give "
                "the names as 'header' beside its 'file' in a suite; if it has, rename with --column or 'columns'.",
                line,
            )
        if names:
            _require(set(self._columns.renamed) - set(map(fold, names)))
        self._header_plan = self._new_plan(names, line)

    def _plan(self, row: Located) -> Plan:
        if self._is_delimited:
            return self._header_plan
        key = tuple(row)
        plan = self._plans.get(key)
        if plan is not None:
            return plan
        holders = [value for name, value in row.items() if fold(name) in ("messages", "assertions", "turns")]
        own = sorted(templates.names(holders).union(*map(implied_variables, holders)))
        full_key = (*key, "", *own) if holders else key  # What such a row uses is looked up anew for each.
        plan = self._plans.get(full_key) or self._new_plan(key, row.line, own)
        if len(self._plans) < _MAX_PLANS:
            self._plans[full_key] = plan
        return plan

    def _new_plan(self, names: Any, line: int, own: Any = ()) -> Plan:
        plan = self._columns.plan(names, line, own)
        keys = {columns[0].key for columns in plan.values()}
        for name, (column, *_) in plan.items():
            self._unread[name] = column.is_unread and self._unread.get(name, True)
            if keys & {"expected", "accepted"}:
                self._beside_expected.add(name)
            elif column.is_unread and not keys & {"assertions", "turns"}:
                self._without_expected.setdefault(name, line)
        return plan

    def _case(self, row: Located) -> Located:
        plan, case = self._plan(row), located([], row.line)
        inner: list[tuple[Column, Any]] = []
        for name, value in row.items():
            for column in plan[name]:
                if self._is_delimited or value is NOT_A_NUMBER or column.key == "accepted":
                    value = self._read(name, column, row[name], row.line)
                if column.inner:
                    inner.append((column, value))
                elif value is not None:
                    case[column.key] = value
        for column, value in inner:
            group = values.mapping(case.get(column.key) or {}, f"'{column.key}'")
            if column.inner in group:
                raise refuse(f"duplicate key {quote(column.inner)}, also under '{column.key}'; keep one.", row.line)
            if not (self._is_delimited and value is None):
                case[column.key] = {**group, column.inner: value}
        if case.get("expected", "") != "" or "accepted" in case:
            self._has_an_answer = True
        elif self._beside_expected:
            filled = (column.inner for column, value in inner if column.is_unread and value)
            self._beside_a_blank.update(name for name in filled if re.search(LIKE_AN_ANSWER, fold(name)))
        return case

    def _read(self, name: str, column: Column, value: Any, line: int) -> Any:
        """A cell, or a value that JSON lacks, in the form that its key takes; ``None`` for a blank."""
        if value is NOT_A_NUMBER:
            if column.key == "input" or (column.key == "variables" and not column.is_unread):
                raise refuse(f"NaN is not JSON, and {quote(name)} needs a value; give one, or drop the row.", line)
            return None
        if not self._is_delimited:  # So it is 'accepted'. Under its usual name, one text is one answer.
            return [value] if column.by_usual_name and isinstance(value, str) else value
        if column.key in ("input", "variables", "others"):
            return Cell(value)
        if not value.strip():
            return None
        if column.key in ("expected", "output"):
            return Cell(value)
        if column.key == "documents":
            return _paths(value)
        return _spelled_data(value) if column.key in _HOLD_DATA else value.strip()


_HOLD_DATA = ("messages", "turns", "context", "tool_calls")


def _spelled_data(cell: str) -> Any:
    """The list that a cell spells, or else the cell."""
    with suppress(ValueError, RecursionError):
        data = json.loads(cell, parse_constant=int)
        if isinstance(data, list):
            return data
    return values.listed(cell)


def _require(absent: set[str]) -> None:
    if absent:
        name = quote(min(absent))
        raise invalid(f"'columns' or --column renames {name}, which this table does not have; check the spelling.")


def _paths(cell: str) -> Any:
    if cell.lstrip().startswith('["'):
        return JsonParser().parse(cell)
    return [path.strip() for path in re.split("[;\n]", cell) if path.strip()]
