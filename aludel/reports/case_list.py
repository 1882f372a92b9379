"""The list of cases on a page: a row for each, the worst first, under a filter."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple
from urllib.parse import urlencode

from ..errors.safe_text import plural
from .page import Html, join, select, tag

# What a case can be filtered by. It is listed under the first of its marks.
MARKS = ("Broken", "Regressed", "Disagree", "Failed", "Errors", "Known", "Flaky", "Improved", "Pending", "Passed")
_ONLY_FILTERED = ("Added", "Retried")
DETAIL_CHARACTERS = 8_000_000  # For the cases under each mark; a quarter for Passed. Later ones have only their row.
MAX_ROWS = 200_000  # Under each mark.
FIRST_ROWS = 500  # A browser lays out no more at first.


class Entry(NamedTuple):
    case_id: str
    marks: Sequence[str]
    status: Html  # Before the id.
    remark: Html  # After it.
    details: Callable[[], Html]
    elsewhere: Html | None = None  # A link to the details.


def filter_link(text: object, **state: str) -> Html:
    """A link that sets the filter: ``q`` is its text, and ``show`` its mark."""
    return tag("a", text, href="#" + urlencode(state, errors="replace"))


def _row(entry: Entry, has_room: bool) -> Html:
    head, marks = (entry.status, " ", tag("b", entry.case_id), " ", entry.remark), " ".join(entry.marks)
    if has_room:
        body = tag("div", entry.details(), entry.elsewhere and tag("p", entry.elsewhere))
        return tag("details", tag("summary", *head), body, class_="case", data_marks=marks)
    return tag("div", *head, " ", entry.elsewhere, class_="case", data_marks=marks)


def _spool() -> IO[str]:
    return SpooledTemporaryFile(2**20, "w+", encoding="utf-8")


class CaseList(ExitStack):
    """Rows wait in temporary files, so that they can be counted and put in order in one pass and little memory."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()
        self._spools: dict[str, IO[str]] = {}
        self._rows: Counter[str] = Counter()
        self._characters: Counter[str] = Counter()
        self._without_details = self._left_out = 0

    def extend(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.counts.update(entry.marks)
            group = next(mark for mark in MARKS if mark in entry.marks)
            if self._rows[group] == MAX_ROWS:
                self._left_out += 1
                continue
            if group not in self._spools:
                self._spools[group] = self.enter_context(_spool())
            has_room = self._characters[group] < (DETAIL_CHARACTERS // 4 if group == "Passed" else DETAIL_CHARACTERS)
            self._characters[group] += self._spools[group].write(_row(entry, has_room).replace("\n", "&#10;") + "\n")
            self._rows[group] += 1
            self._without_details += not (has_room or entry.elsewhere)

    def render(self) -> Iterator[str]:
        marks = {mark: f"{mark} ({self.counts[mark]:,})" for mark in (*MARKS, *_ONLY_FILTERED) if self.counts[mark]}
        yield tag(
            "div",
            tag("label", "Filter ", tag("input", id="filter", type="search", autocomplete="off")),
            select("Status", "status", {"": "All", **marks}),
            tag("span", id="shown", class_="dim", role="status"),
            class_="filter",
        )
        if self._left_out:
            yield tag(
                "p", f"{plural(self._left_out, 'case')} have no row, as the page is full; the JSON report has all."
            )
        if self._without_details:
            cure = "aludel serve opens any stored case"
            yield tag(
                "p", f"To keep this page small, {self._without_details:,} rows do not open; {cure}.", class_="dim"
            )
        for spool in self._spools.values():
            spool.seek(0)
        rows = chain.from_iterable(self._spools[mark] for mark in MARKS if mark in self._spools)
        yield '<div id="cases">\n'
        yield from islice(rows, FIRST_ROWS)
        yield "</div>"
        if (later := self._rows.total() - FIRST_ROWS) > 0:  # The script reads these; where it may not run, they show.
            yield '<noscript id="later"><details>' + tag("summary", plural(later, "more case"))
            yield from rows
            yield "</details></noscript>"
        yield join([tag("button", "Show more", id="more", hidden="")])
