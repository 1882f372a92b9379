"""Case tables: each row becomes a case with the keys of a suite file."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..core import paths, templates, values
from ..core.errors import AludelError, invalid
from ..core.safe_text import flatten, quote
from ..core.tool_calls import read_tool_calls
from ..core.values import Cell, Located
from ..files.rows import OnHeader, TableFile, read_rows
from ..files.source import located, placed, refuse
from ..files.trees import NOT_A_NUMBER
from ..metrics import registry
from ..providers import recorded
from ..providers.codecs.shared import finish_reason_beside
from ..providers.digests import without_mark
from ..providers.readers.stray_calls import holds_calls
from .assertions import AssertionBuilder
from .columns import LIKE_AN_ANSWER, Column, Columns, Layout, Readers, lists_passages, plain_name
from .messages import as_conversation

_MAX_LAYOUTS = 1000
_FIGURES = {*recorded.COUNTS, "latency_ms"}
_LIKE_A_CHECK = (
    r"_*(?:expect|assert|rubric|must[ _]|should[ _]|forbid|banned|(?:block|black|deny).?list"
    r"|(?:not.)?contains|regex|checks?$|metric$|match.type)"
)


def implied_variables(assertions: Any) -> set[str]:
    """The variables that these mappings' checks read though no template names them."""
    found: set[str] = set()
    for one in assertions if isinstance(assertions, list) else ():
        if isinstance(one, Mapping) and (cls := registry.find(one.get("type"))):
            found.update(cls.implied_variables, implied_variables(one.get("checks")))
    return found


class CaseTable:
    """The rows of a table, each with the keys of a case.

    It keeps track of the columns that nothing reads, since one might be the answers under a wrong name.
    """

    def __init__(
        self, file: TableFile, renamed: Mapping[str, str], readers: Readers, assertions: AssertionBuilder
    ) -> None:
        self._assertions, self._separator = assertions, ""
        self._file, self._is_delimited = file, file.is_delimited
        self._columns = Columns(renamed, self._is_delimited, readers, self._has)
        self._paths = [] if self._is_delimited else [source for source in renamed if len(paths.steps(source)) > 1]
        self._sources = {plain_name(source): source for source in renamed}
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._header_layout: Layout = {}
        self._targets: set[str] = set()  # Those of the rows that have been looked ahead at.
        self._ahead = self._rows()
        self._unread: dict[str, int] = {}  # The columns with a value that nothing reads, and the first such line.
        self._read_somewhere: set[str] = set()  # Rows that are not CSV may differ in what they read.
        self._has_a_column_for_answers = self._has_an_answer = False
        self._is_log = readers.is_log

    def __iter__(self) -> Iterator[Located]:
        if not self._is_delimited:
            self._refuse_unseen()
        is_empty = True
        for row in self._rows(self._take_header):
            is_empty = False
            try:
                case = self._build_case(row)
            except AludelError as error:
                raise placed(error, self._file.path, row.line) from None
            yield case
        if is_empty:
            raise invalid("the table has no cases; add a row for each, under a header.")
        self._unread = {name: line for name, line in self._unread.items() if name not in self._read_somewhere}
        for name, line in self._unread.items():
            if re.match(_LIKE_A_CHECK, plain_name(name)):
                hint = f"use it in an assertion as {{{{name}}}}, or {_keep_column_hint(name)}"
                raise refuse(f"nothing reads the column {quote(name)}, which looks like a check; {hint}.", line)
        if self._has_a_column_for_answers and not self._has_an_answer:
            hint = "fill that column, remove it, or rename it with --column or under 'columns'"
            raise invalid(f"every 'expected' is blank, so no answer would be checked; {hint}.")

    def remarks(self) -> Iterator[str]:
        """After the last row: which columns were read by their usual names, and which were not read."""
        if read := ", ".join(f"{quote(name)} as {key}" for name, key in self._columns.read_as.items()):
            yield f"{flatten(self._file.path)}: reading the column {read}"
        if unread := ", ".join(quote(name.strip()) for name in self._unread):
            yield f"{flatten(self._file.path)}: no template or built-in check reads the column {flatten(unread, 1000)}"

    def _refuse_unseen(self) -> None:
        """Refuse a renamed column that no row has, before the lack of it can be blamed on a row."""
        unseen, is_empty = dict(self._sources), True
        rows = self._rows()
        while unseen and (row := next(rows, None)) is not None:
            is_empty = False
            for name in row:
                unseen.pop(plain_name(name), None)
        if not is_empty:
            _refuse_absent(set(unseen.values()))

    def _rows(self, on_header: OnHeader = lambda *_: None) -> Iterator[Located]:
        rows = read_rows(self._file, self._columns.is_known, on_header)
        return map(self._with_paths, rows) if self._paths else rows

    def _with_paths(self, row: Located) -> Located:
        """The row with a column for each path that is renamed, in place of the one that the path starts in."""
        sources = [source for source in self._paths if source not in row]
        picked = [(source, paths.at(row, source)) for source in sources]
        roots = {name for name in row for source in sources if source.startswith((f"{name}.", f"{name}["))}
        roots -= {"input", "messages", "variables", "metadata"}
        replaced = {name for name in roots if plain_name(name) not in self._columns.renamed}
        kept = [(name, value) for name, value in row.items() if name not in replaced]
        kept += [pair for pair in picked if pair[1] is not paths.MISSING]
        targets = {plain_name(self._columns.target(name)): name for name, _ in kept}
        finish = finish_reason_beside(row, targets["output"]) if targets.get("output") in sources else None
        if finish and "finish_reason" not in targets:  # A cut-off reply must not pass as whole.
            kept.append(("finish_reason", finish))
        return located(kept, row.line)

    def _has(self, target: str) -> bool:
        """Whether any row has this column. Rows are looked ahead at only as far as it takes, and only once."""
        while not self._is_delimited and target not in self._targets and (row := next(self._ahead, None)) is not None:
            self._targets.update(plain_name(self._columns.target(name)) for name in row)
        return target in self._targets

    def _take_header(self, names: list[str], line: int, separator: str) -> None:
        self._separator = separator
        if names and not any(map(self._columns.is_known, names)) and not self._file.header:
            raise refuse(
                "no row names a column that is read, such as 'input'. If the table has no header, add one, or give "
                "the names as 'header' beside its 'file' in a suite; if it has, rename with --column or 'columns'.",
                line,
            )
        if names:
            _refuse_absent(set(self._columns.renamed) - set(map(plain_name, names)))
        self._header_layout = self._new_layout(names, line)

    def _layout(self, row: Located) -> Layout:
        """What each column of a row is. Rows with the same names share the answer."""
        if self._is_delimited:
            return self._header_layout
        key = tuple(row)
        layout = self._layouts.get(key)
        if layout is not None:
            return layout
        self._refuse_nested_turns(row)
        holders = [value for name, value in row.items() if plain_name(name) in ("messages", "assertions", "turns")]
        own = sorted(templates.names(holders).union(*map(implied_variables, holders)))
        full_key = (*key, "", *own) if holders else key  # What such a row uses is looked up anew for each.
        layout = self._layouts.get(full_key) or self._new_layout(key, row.line, own)
        if len(self._layouts) < _MAX_LAYOUTS:
            self._layouts[full_key] = layout
        return layout

    def _refuse_nested_turns(self, row: Located) -> None:
        """Refuse a row that has a list of objects and nothing to ask or score, as in an evalset of Google's ADK."""
        names = [name for name in row if not re.fullmatch(r"id|metadata(\..*)?", self._columns.target(name))]
        if any(self._columns.is_known(name) or self._columns.target(name) in recorded.KEYS for name in names):
            return
        for name in names:
            if isinstance(row[name], list) and any(isinstance(item, Mapping) for item in row[name]):
                hint = "nested turns must be given as 'turns', each with its 'input', and chat messages as 'messages'"
                cause = f"the row has no 'input', and the objects in {quote(name)} are not read"
                raise refuse(f"{cause}; {hint}.", row.line)

    def _new_layout(self, names: Any, line: int, own: Any = ()) -> Layout:
        layout = self._columns.layout(names, line, own)
        for name, (column, *_) in layout.items():
            self._has_a_column_for_answers |= column.key in ("expected", "accepted")
            if not column.is_unread:
                self._read_somewhere.add(name)
        return layout

    def _build_case(self, row: Located) -> Located:
        layout, case = self._layout(row), located([], row.line)
        inner: list[tuple[Column, Any]] = []
        unread = []
        for name, value in row.items():
            for column in layout[name]:
                if self._is_delimited or value is NOT_A_NUMBER:
                    value = _read_cell(name, column, row[name])
                key, inner_name, is_unread = column
                if is_unread and not _is_blank(value):
                    unread.append(name)
                if inner_name:
                    inner.append((column, value))
                elif key == "context" and isinstance(value, str) and lists_passages(name):
                    case[key] = _split_passages(value)
                elif key in _FIGURES and isinstance(value, str):
                    case[key] = self._without_thousands_mark(key, value)
                elif value is not None:
                    case[key] = value
        for column, value in inner:
            group = values.mapping(case.get(column.key) or {}, f"'{column.key}'")
            if column.inner in group:
                raise invalid(f"duplicate key {quote(column.inner)}, also under '{column.key}'; keep one.")
            if not (self._is_delimited and value is None):
                case[column.key] = {**group, column.inner: value}
        if self._columns.answer_is_a_guess and "output" in case and as_conversation(case.get("input")):
            case["expected"] = case.pop("output")  # The conversation can hold the output.
        self._track_unread(case, unread)
        if case.get("tool_calls") == []:
            _refuse_calls_in({name: row[name] for name in unread})
        if isinstance(case.get("expected"), (list, Cell)):
            self._read_a_list(case, layout)
        if "expected_tools" in case:
            _expect_tools(case)
        return case

    def _without_thousands_mark(self, key: str, figure: str) -> str:
        marks = ",." if self._separator == ";" else ","  # Semicolons often go with decimal commas.
        if not re.fullmatch(rf"[1-9]\d{{0,2}}[{marks}]\d{{3}}", figure):
            return figure
        if key == "latency_ms" and self._separator == ";":
            raise invalid(f"'{key}' {recorded.TWO_READINGS}")
        return re.sub("[,.]", "", figure)

    def _read_a_list(self, case: Located, layout: Layout) -> None:
        """Read a list in ``expected`` as all of its items; under a usual name, as one answer a turn, or refuse it."""
        answers, turns = case["expected"], case.get("turns")
        if isinstance(answers, Cell) and not re.match(r"""\s*\[\s*['"]""", answers):  # [1, 2] is a text to find.
            return
        own, folder = case.get("assertions", []), os.path.dirname(self._file.path)
        readings = self._assertions.readings(own, case.get("assertion"), case.get("metadata", {}), folder)
        is_searched_for = not readings or "needles" in readings
        if isinstance(answers, Cell) and (is_searched_for or turns):
            answers = case["expected"] = values.listed(answers)
        name = next(name.strip() for name, (column, *_) in layout.items() if column.key == "expected")
        if name not in self._columns.read_as or not isinstance(answers, list) or len(answers) < 2:
            return
        if isinstance(turns, list) and len(turns) == len(answers) and all(isinstance(turn, str) for turn in turns):
            case["turns"] = [{"input": turn, "expected": answer} for turn, answer in zip(turns, answers, strict=True)]
            case["expected"] = case["turns"][-1].pop("expected") if readings else None  # They check the last reply.
        elif is_searched_for:
            any_one, each = (f"--column {quote(f'{name}={key}')}" for key in ("accepted", "expected"))
            hint = f"if any one will do, say {any_one}; if all are needed, {each}; or say so under 'columns'"
            raise invalid(f"{quote(name)} is a list of answers; {hint}.")

    def _track_unread(self, case: Located, unread: list[str]) -> None:
        """Note what a row leaves unread, and refuse it if that looks like the answer which it lacks."""
        has_an_answer = not (_is_blank(case.get("expected")) and _is_blank(case.get("accepted")))
        self._has_an_answer |= has_an_answer
        is_checked = has_an_answer or "assertions" in case or "turns" in case
        for name in unread:
            self._unread.setdefault(name, case.line)
            if is_checked or (self._is_log and plain_name(name) == "label"):
                continue
            if re.search(LIKE_AN_ANSWER, plain_name(name)) and not re.match(_LIKE_A_CHECK, plain_name(name)):
                hint = f"rename it to 'expected', or {_keep_column_hint(name)}"
                raise invalid(f"this row has no 'expected', but has {quote(name)}, which nothing reads; {hint}.")


def _is_blank(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def _split_passages(text: str) -> list[Any]:
    """The passages that a text lists, or that deepeval joined into it."""
    passages = values.listed(text)
    return passages if isinstance(passages, list) else [part for part in text.split("|") if part.strip()]


def _keep_column_hint(name: str) -> str:
    return f"let it through with --column or under 'columns', as in {{{quote(name.strip())}: {quote(name.strip())}}}"


def _read_cell(name: str, column: Column, value: Any) -> Any:
    """A cell, or a value that JSON lacks, in the form that its key takes; ``None`` for a blank."""
    if value is NOT_A_NUMBER:
        if column.key == "input" or (column.key == "variables" and not column.is_unread):
            raise invalid(f"NaN is not JSON, and {quote(name)} needs a value; give one, or drop the row.")
        return None
    if column.key in ("input", "variables", "others"):
        return Cell(value)
    if column.key == "output" and value == "NaN":  # As pandas writes a blank.
        return None
    if not value.strip():
        return [] if column.key == "tool_calls" else None  # The column is there, so it tells that there were none.
    if column.key in ("expected", "output", "output_metadata", "output_messages"):
        return Cell(value)
    if column.key in ("messages", "turns", "context", "tool_calls", "expected_tools"):
        return values.listed(value)
    if column.key not in ("accepted", "documents"):
        return value.strip()
    if isinstance(items := values.listed(value), list):
        return items
    return [Cell(part.strip()) for part in value.split("\n" if "\n" in value.strip() else ";") if part.strip()]


def _expect_tools(case: Located) -> None:
    """Turn deepeval's ``expected_tools`` into a check. The calls are data, so they reach it through a variable."""
    given = case.pop("expected_tools")
    if not isinstance(given, list):
        raise invalid("""'expected_tools' must be a JSON list, such as ["search"], or be renamed under 'columns'.""")
    calls = read_tool_calls({"name": call} if isinstance(call, str) else call for call in values.as_data(given))
    check = {"type": "tool_sequence", "calls": "{{expected_tools}}", "order": "any" if calls else "exact"}
    case["others"] = {**case.get("others", {}), "expected_tools": [without_mark(call) for call in calls]}
    case["assertions"] = [*values.sequence(case.get("assertions", []), "'assertions'"), check]


def _refuse_calls_in(unread: Mapping[str, Any]) -> None:
    """Refuse a row that says it made no calls, and shows some in a column that nothing reads."""
    for name, value in unread.items():
        if holds_calls({name: values.listed(value) if isinstance(value, str) else value}):
            hint = f"rename it to 'tool_calls', or {_keep_column_hint(name)}"
            raise invalid(f"'tool_calls' is empty, but {quote(name)} seems to hold calls; {hint}.")


def _refuse_absent(absent: set[str]) -> None:
    """Refuse the renaming of columns that the table does not have."""
    if absent:
        name = quote(min(absent))
        raise invalid(f"'columns' or --column renames {name}, which this table does not have; check the spelling.")
