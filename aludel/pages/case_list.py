"""The list of cases on a page: a row for each, the worst first, under a filter."""

import json
import re
import zlib
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from hashlib import sha256
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple
from urllib.parse import urlencode

from ..core.safe_text import plural
from ..gates.runs import Run
from ..metrics.judges.positions import RESULTS, pairs_in
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import ComparisonResult
from ..reports import sentences
from ..reports.comparisons import UNMEASURED_BEFORE, group_changed_cases
from ..reports.differences import find_changed_answers
from .case_view import CaseView, side_by_side
from .page import Html, badge, join, link, note, select, tag

# What a case can be filtered by. It is listed under the first of its marks.
MARKS = (
    "Broken",
    "Regressed",
    "Disagree",
    "Failed",
    "Errors",
    "Cleared",
    "Known",
    "Fell",
    "Flaky",
    "Improved",
    "Pending",
    "Passed",
)
ATTEMPT_ERRORED = "Attempt errored"
_ONLY_FILTERED = (ATTEMPT_ERRORED, UNMEASURED_BEFORE, "Changed", "Edited", "Added", "Retried", "Won", "Tied", "Lost")
_PREFERENCE_MARKS = {"wins": "Won", "losses": "Lost"}
PLAIN_CHARACTERS = 500_000  # Of details under each mark, which open with no script. The others are packed.
PACK_CHARACTERS = 500_000  # Opening a case unpacks only the packs that it needs.
MAX_KNOWN_PIECES = 500_000
MAX_OPENING = 20_000  # Under each mark. Later cases have only their row.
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
    """Make a link that sets the filter: ``q`` is its text, and ``show`` its mark."""
    return tag("a", text, href="#" + urlencode(state, errors="replace"))


def _open_spool() -> IO[str]:
    return SpooledTemporaryFile(2**20, "w+", encoding="utf-8")


class Packs:
    """Compresses markup into elements that the page's script reads. Each text in it is stored once."""

    def __init__(self, spool: IO[str]) -> None:
        self._spool = spool
        self._places: dict[bytes, str] = {}
        self._pieces: list[str] = []
        self._written = self._characters = 0

    def add(self, markup: Html) -> str:
        """Store markup, and return the places of its pieces."""
        if len(self._places) > MAX_KNOWN_PIECES:
            self._places.clear()
        return " ".join(map(self._store_piece, re.split("(<pre>[^<]*</pre>)", markup)))

    def _store_piece(self, piece: str) -> str:
        key = sha256(piece.encode()).digest()
        if key not in self._places:
            if self._characters > PACK_CHARACTERS:
                self._write()
            self._places[key] = f"{self._written}.{len(self._pieces)}"
            self._pieces.append(piece)
            self._characters += len(piece)
        return self._places[key]

    def _write(self) -> None:
        packed = b64encode(zlib.compress(json.dumps(self._pieces, ensure_ascii=False).encode())).decode()
        self._spool.write(f'<script type="application/zlib" class="pack">{packed}</script>\n')
        self._pieces, self._characters, self._written = [], 0, self._written + 1

    def render(self) -> Iterator[str]:
        if self._pieces:
            self._write()
        self._spool.seek(0)
        yield from self._spool


class CaseList(ExitStack):
    """The rows of a page. They are buffered in temporary files, to be counted and sorted with little memory."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()
        self._spools: dict[str, IO[str]] = {}
        self._rows: Counter[str] = Counter()
        self._characters: Counter[str] = Counter()
        self._packs = Packs(self.enter_context(_open_spool()))
        self._without_details = self._left_out = 0

    def extend(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.counts.update(entry.marks)
            group = next(mark for mark in MARKS if mark in entry.marks)
            if self._rows[group] == MAX_ROWS:
                self._left_out += 1
                continue
            if group not in self._spools:
                self._spools[group] = self.enter_context(_open_spool())
            self._spools[group].write(self._render_row(entry, group).replace("\n", "&#10;") + "\n")
            self._rows[group] += 1

    def _render_row(self, entry: Entry, group: str) -> Html:
        head = (entry.status, " ", tag("b", entry.case_id), " ", entry.remark)
        attributes = {"class_": "case", "data_marks": " ".join(entry.marks)}
        if self._rows[group] >= MAX_OPENING:
            self._without_details += not entry.elsewhere
            return tag("div", *head, " ", entry.elsewhere, **attributes)
        body = join([entry.details(), entry.elsewhere and tag("p", entry.elsewhere)])
        if self._characters[group] + len(body) <= PLAIN_CHARACTERS:
            self._characters[group] += len(body)
        else:
            attributes["data_pieces"] = self._packs.add(body)
            body = tag("p", class_="packed dim")
        return tag("details", tag("summary", *head), tag("div", body), **attributes)

    def render(self) -> Iterator[str]:
        marks = {mark: f"{mark} ({self.counts[mark]:,})" for mark in (*MARKS, *_ONLY_FILTERED) if self.counts[mark]}
        example = 'words, or "a phrase"'
        yield tag(
            "div",
            tag("label", "Filter ", tag("input", id="filter", type="search", autocomplete="off", placeholder=example)),
            select("Status", "status", {"": "All", **marks}),
            tag("span", id="shown", class_="dim", role="status"),
            class_="filter",
        )
        if self._left_out:
            cases = "1 case has" if self._left_out == 1 else f"{self._left_out:,} cases have"
            yield tag("p", f"{cases} no row, as the page is full; the JSON report has all.")
        if self._without_details:
            closed = "1 row does" if self._without_details == 1 else f"{self._without_details:,} rows do"
            yield note(f"To keep this page small, {closed} not open; aludel serve opens any stored case.")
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
        yield tag("button", "Show more", id="more", hidden="")
        yield from self._packs.render()


FILTER_OF_MARK = {"FAIL": "Failed", "ERROR": "Errors", "KNOWN": "Known", "PENDING": "Pending", "PASS": "Passed"}


def hides_an_error(result: CaseResult) -> bool:
    """Whether an attempt errored in a case that is not marked as an error."""
    return sentences.mark(result) != "ERROR" and any(one.is_error for one in result.planned_attempts)


def find_preference_marks(result: CaseResult) -> list[str]:
    """List whether the output won, lost or tied, for the judges that compared it with another text."""
    pairs = pairs_in(check for attempt in result.planned_attempts for check in attempt.assertion_results)
    return list(dict.fromkeys(_PREFERENCE_MARKS.get(RESULTS.get(choices, ""), "Tied") for _, choices in pairs))


def view_case(run: Run, position: int, with_text: bool = True) -> CaseView:
    case, result = next(run.results(position, position + 1))
    return CaseView(case, result, run.header.prompt_version, with_text)


def render_pair(older: CaseView, newer: CaseView) -> Html:
    return side_by_side(older.card("Baseline"), newer.card("This run"))


class RunCases:
    """Makes the list's entries for a run's cases. If the page ``is_served``, each links to a page of its own."""

    def __init__(
        self, run: Run, compared: ComparisonResult | None, older: Run | None, with_text: bool, is_served: bool
    ) -> None:
        self._run, self._older, self._with_text, self._is_served = run, older, with_text, is_served
        self.answers: Counter[str] = Counter()  # As ``find_changed_answers`` counts them.
        self._marks: dict[str, list[str]] = defaultdict(list)  # By case: how it differs from the baseline.
        self._falls: dict[str, list[str]] = defaultdict(list)
        self._changed: set[str] = set()  # The cases that are shown beside the baseline's.
        if not compared:
            return
        groups = {"Broken": [case.test_case_id for case in compared.broken]}
        groups |= {mark: ids for _, mark, ids in group_changed_cases(compared)}
        if older:
            groups["Changed"] = [one["test_case_id"] for one in find_changed_answers(older, run, self.answers)]
        for mark, ids in groups.items():
            for case_id in ids:
                self._marks[case_id].append(mark)
            if mark not in ("Added", "Removed"):
                self._changed.update(ids)
        for case in compared.fell_most:
            self._changed.add(case.test_case_id)
            if case.metric:
                fall = f"{case.metric} from {case.baseline_score:.1f} to {case.score:.1f}"
                self._falls[case.test_case_id].append(fall)

    @cached_property
    def _older_positions(self) -> dict[str, int]:
        return self._older.positions(self._changed) if self._older else {}

    def entries(self, only_changed: bool = False) -> Iterator[Entry]:
        for case, result in self._run.results():
            if case.id in self._changed or not only_changed:
                yield self._build_entry(case, result)

    def _build_entry(self, case: StoredCase, result: CaseResult) -> Entry:
        mark, others = sentences.mark(result), list(self._marks.get(case.id, ()))
        if sentences.is_flaky(result):
            others.append("Flaky")
        if hides_an_error(result):
            others.append(ATTEMPT_ERRORED)
        if result.retried_at:
            others.append("Retried")
        others += find_preference_marks(result)
        if falls := self._falls.get(case.id, []):
            others.append("Fell")
        reason = "; ".join(filter(None, [sentences.reason(result), *falls]))
        is_flipped = {"Regressed", "Cleared", "Improved", "Fell"} & {*others}  # Then its answer has surely changed.
        badges = (join([badge(one), " "]) for one in others if not (one == "Changed" and is_flipped))
        remark = join([*badges, tag("span", reason, class_="dim") if reason else None])
        elsewhere = None
        if self._is_served:
            baseline = self._older.id if self._older else None
            elsewhere = link("Open, with history", "case", run=self._run.id, id=case.id, baseline=baseline)
        details = partial(self._render_details, case, result)
        return Entry(case.id, [FILTER_OF_MARK[mark], *others], badge(mark), remark, details, elsewhere)

    def _render_details(self, case: StoredCase, result: CaseResult) -> Html:
        newer = CaseView(case, result, self._run.header.prompt_version, self._with_text)
        if self._older and case.id in self._older_positions:
            return render_pair(view_case(self._older, self._older_positions[case.id], self._with_text), newer)
        return newer.render()
