"""A run's cases as entries of a list, marked by what a comparison says of them, each beside its older answer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial

from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import ComparisonResult
from ..repository.stored_run import StoredRun
from . import sentences
from .case_list import Entry
from .case_view import CaseView, side_by_side
from .page import Html, badge, join, link, tag

MARKS = {"FAIL": "Failed", "ERROR": "Errors", "KNOWN": "Known", "PENDING": "Pending", "PASS": "Passed"}


def view(run: StoredRun, position: int, with_text: bool = True, whole: bool = False) -> CaseView:
    row = run.row(position)
    return CaseView(row.case, row.result(run.header["sampling"]), run.header["prompt_version"], with_text, whole)


def beside(older: CaseView, newer: CaseView) -> Html:
    return side_by_side(older.card("Baseline"), newer.card("This run"))


class RunCases:
    """On a page that ``is_served``, each case links to a page of its own."""

    def __init__(
        self,
        run: StoredRun,
        compared: ComparisonResult | None,
        older: StoredRun | None,
        with_text: bool,
        is_served: bool,
    ) -> None:
        self._run, self._older, self._with_text, self._is_served = run, older, with_text, is_served
        self._marks: dict[str, list[str]] = defaultdict(list)
        self._changed: set[str] = set()
        if compared:
            broken = [case["test_case_id"] for case in compared["broken"]]
            groups = {"Broken": broken, "Regressed": compared["regressed"], "Improved": compared["improved"]}
            for mark, ids in {**groups, "Added": compared["added"]}.items():
                for case_id in ids:
                    self._marks[case_id].append(mark)
            self._changed = {case["test_case_id"] for case in compared["fell_most"]}.union(*groups.values())

    @cached_property
    def _older_positions(self) -> dict[str, int]:
        return self._older.positions(self._changed) if self._older else {}

    def entries(self, only_changed: bool = False) -> Iterator[Entry]:
        for case, result in self._run.results():
            if case["id"] in self._changed or not only_changed:
                yield self._entry(case, result)

    def _entry(self, case: StoredCase, result: CaseResult) -> Entry:
        mark, others = sentences.mark(result), list(self._marks.get(case["id"], ()))
        if sentences.is_flaky(result):
            others.append("Flaky")
        if result.get("retried_at"):
            others.append("Retried")
        reason = sentences.reason(result)
        remark = join(
            [*(join([badge(one), " "]) for one in others), tag("span", reason, class_="dim") if reason else None]
        )
        elsewhere = None
        if self._is_served:
            elsewhere = link("Open", "case", run=self._run.id, id=case["id"], baseline=self._older and self._older.id)
        details = partial(self._details, case, result)
        return Entry(case["id"], [MARKS[mark], *others], badge(mark), remark, details, elsewhere)

    def _details(self, case: StoredCase, result: CaseResult) -> Html:
        newer = CaseView(case, result, self._run.header["prompt_version"], self._with_text)
        if self._older and case["id"] in self._changed and case["id"] in self._older_positions:
            return beside(view(self._older, self._older_positions[case["id"]], self._with_text), newer)
        return newer.render()
