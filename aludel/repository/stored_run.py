"""Read one run: its cases with their attempts, a page at a time, and what was decided about it."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from ..errors import AludelError
from ..gates import comparison, decision, sampling
from ..gates.comparison import ALPHA
from ..gates.decision import Decision
from ..inputs.templates import DEFAULT_TEMPLATE
from ..inputs.user_code import Function
from ..inputs.values import probability
from ..records.cases import StoredCase
from ..records.results import Attempt, CaseResult, Sampling
from ..records.runs import Baseline, ComparisonResult, PolicyResult, RunHeader, RunOutcome, Status, Summary
from . import catalog, packing, writers
from .catalog import CaseSet
from .database import Database
from .packing import unpack_attempt


def home(header: RunHeader) -> tuple[str, str]:
    """What tells suites of one name apart: their file, by its whole path while it is there, and their function."""
    file, _, function = (header.get("home") or header["source"]["file"] or "").partition("::")
    path = os.path.join(header.get("root", ""), file)
    return os.path.realpath(path) if os.path.isfile(path) else file, function


class Row(NamedTuple):
    """A case, and what is stored for it: every revision of each attempt, by the attempt's number."""

    position: int
    case: StoredCase
    revisions: dict[int, list[Attempt]]

    def result(self, settings: Sampling) -> CaseResult:
        only = self.revisions.get(1, [])
        if len(self.revisions) == len(only) == 1 and not only[0]["retried_at"]:
            return sampling.fold(self.case, only, settings)  # As most are.
        every, samples = self.revisions.values(), settings["samples"]
        planned = [revisions[-1] for number, revisions in self.revisions.items() if number <= samples]
        result = sampling.fold(self.case, planned, settings)
        replaced = [old for revisions in every for old in revisions[:-1]]
        if extra := [revisions[-1] for number, revisions in self.revisions.items() if number > samples]:
            # A case that was drawn anew is confirmed anew, since the app may have been mended.
            since = min((attempt["retried_at"] or "" for attempt in planned), default="")
            replaced += [attempt for attempt in extra if (attempt["retried_at"] or "") < since]
            result["confirming_attempts"] = [attempt for attempt in extra if (attempt["retried_at"] or "") >= since]
        if retries := {one["retried_at"] for revisions in every for one in revisions if one["retried_at"]}:
            result["retry_count"], result["retried_at"] = len(retries), max(retries)
            result["previous_attempts"] = replaced
        return result


@dataclass(frozen=True)
class StoredRun:
    """A run as it stood when it was read. Attempts are only ever added, so ``horizon`` hides all later ones."""

    db: Database
    key: int
    id: str
    header: RunHeader
    cases: CaseSet
    started_at: str
    completed_at: str | None = None
    horizon: int = 0
    functions: dict[str, Function] = field(default_factory=dict)

    def rows(self, start: int = 0, stop: int | None = None) -> Iterator[Row]:
        stop = self.cases.size if stop is None else stop
        template = self.template()
        for cases in catalog.case_pages(self.db, self.cases, start, stop):
            page: list[list[Any]] = [[] for _ in cases]
            for position, *stored in self.db.read_json(
                "SELECT '[' || position || ',' || number || ',' || revision || ',' || seq || ','"
                f" || {catalog.SHORT_BODY} || ']' AS item FROM attempts"
                " WHERE run = ? AND position >= ? AND position < ? AND +seq <= ?",
                *(self.key, start, start + len(page), self.horizon),
            ):
                page[position - start].append(stored)
            self.require_stored()  # After the page is read: if the run is still there, the page was whole.
            for case, attempts in zip(cases, page, strict=True):
                row = Row(start, case, {})
                for number, _, seq, packed in attempts:
                    attempt = unpack_attempt(packed or self._long_body(seq), case, template, number)
                    row.revisions.setdefault(number, []).append(attempt)
                yield row
                start += 1

    def _long_body(self, seq: int) -> Any:
        found = self.db.read("SELECT body FROM attempts WHERE seq = ?", seq)
        self.require_stored()
        return json.loads(found[0][0])

    def count_passed(self) -> int:
        """How many cases have passed, without the work of deciding the run. One case answers for all with its tally."""
        settings = self.header["sampling"]
        tallies = self.db.read(
            "SELECT min(position), count(*) FROM (SELECT position, count(*) AS made, sum(passed) AS passes FROM"
            " (SELECT position, max(revision),"
            " coalesce(json_extract(body, '$[0].passed'), json_extract(body, '$.passed'), 1) AS passed"
            " FROM attempts WHERE run = ? AND number <= ? AND +seq <= ? GROUP BY position, number)"
            " GROUP BY position) GROUP BY made, passes",
            *(self.key, settings["samples"], self.horizon),
        )
        return sum(count for position, count in tallies if self.row(position).result(settings)["passed"])

    def template(self) -> str:
        return self.header["prompt_version"].get("template", DEFAULT_TEMPLATE)  # An export has none.

    def is_stored(self) -> bool:
        return bool(self.db.read("SELECT 1 FROM runs WHERE key = ?", self.key))

    def require_stored(self) -> None:
        if not self.is_stored():
            message = f"The run {self.id} has been pruned; tag or export a run to keep it."
            raise AludelError("suite_run_not_found", message)

    def read_cases(self) -> Iterator[StoredCase]:
        return catalog.read_cases(self.db, self.cases)

    def positions(self, ids: Collection[str]) -> dict[str, int]:
        """Where the cases with these ids are, of those that it has."""
        cases = enumerate(self.read_cases())
        return dict(islice(((case["id"], position) for position, case in cases if case["id"] in ids), len(ids)))

    def is_running(self) -> bool:
        return writers.is_running(self.db, self.key)

    def row(self, position: int) -> Row:
        return next(self.rows(position, position + 1))

    def results(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[StoredCase, CaseResult]]:
        """Each case with its result, in the suite's order."""
        return ((row.case, row.result(self.header["sampling"])) for row in self.rows(start, stop))

    def baseline(self) -> Baseline | None:
        """The counts of the run that this one is compared with."""
        kept = self.header.get("baseline")
        return packing.unpack_baseline(catalog.get_blob(self.db, kept)) if kept else None

    def decide(self, begun: Decision | None = None, start: int = 0) -> RunOutcome:
        """``begun`` has already been given the cases before ``start``."""
        decided = begun or Decision(self.header, self.baseline())
        for case, result in self.results(start):
            decided.add(case, result)
        return decided.outcome(self.completed_at is not None)


@dataclass(frozen=True)
class DecidedRun:
    """A run with its outcome: what reports and the command line work on. Users get a ``SuiteRun`` around it."""

    stored: StoredRun
    outcome: RunOutcome
    baseline: StoredRun | None = None  # The run that it was just compared with, which may be in no database.

    @property
    def id(self) -> str:
        return self.stored.id

    @property
    def header(self) -> RunHeader:
        return self.stored.header

    @property
    def status(self) -> Status:
        return self.outcome["status"]

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    @property
    def summary(self) -> Summary:
        return self.outcome["summary"]

    @property
    def quality_policy(self) -> PolicyResult | None:
        return self.outcome["quality_policy"]

    @property
    def comparison(self) -> ComparisonResult | None:
        return self.outcome["comparison"]

    def results(self) -> Iterator[CaseResult]:
        return (result for _, result in self.stored.results())

    def is_conclusive(self) -> bool:
        return self.outcome["finished"] and not decision.is_shard(self.header)

    def as_baseline(self) -> Baseline:
        return Baseline(self.id, self.is_conclusive(), self.summary, map(comparison.counted, self.results()))

    def compared_with(self, baseline: DecidedRun, alpha: float | None = None) -> ComparisonResult:
        """Confirming attempts count only against the baseline that they were drawn for."""
        confirm = self.header.get("confirm")
        if confirm and confirm["baseline_run_id"] != baseline.id:
            confirm = None
        if alpha is None:
            alpha = decision.alphas_of(self.header)[0] if confirm else ALPHA
        pairs = comparison.Comparison(baseline.as_baseline(), confirm)
        for result in self.results():
            pairs.add(result)
        return pairs.conclude(self.summary, self.is_conclusive(), probability(alpha, "'alpha'"))
