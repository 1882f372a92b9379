"""Read one run: its cases with their attempts, a page at a time, and what was decided about it."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from ..core.errors import AludelError
from ..core.ids import load_all
from ..core.templates import DEFAULT_TEMPLATE
from ..core.user_code import Function
from ..core.values import probability
from ..gates import comparison, decision, sampling
from ..gates.comparison import ALPHA
from ..gates.pairing import counted
from ..records.cases import StoredCase
from ..records.results import Attempt, CaseResult, Sampling
from ..records.runs import Baseline, ComparisonResult, CountedCase, PolicyResult, RunHeader, RunOutcome, Status, Summary
from . import catalog, packing, writers
from .catalog import CaseSet
from .database import Database
from .packing import unpack_attempt


def home(header: RunHeader) -> tuple[str, str]:
    """What tells suites of one name apart: their file, by its whole path while it is there, and their function."""
    file, _, function = (header.home or header.source["file"] or "").partition("::")
    path = os.path.join(header.root, file)
    return os.path.realpath(path) if os.path.isfile(path) else file, function


class Row(NamedTuple):
    """A case, and what is stored for it: every revision of each attempt, by the attempt's number."""

    position: int
    case: StoredCase
    revisions: dict[int, list[Attempt]]

    def result(self, settings: Sampling) -> CaseResult:
        """Combine the newest revision of each attempt into the case's result."""
        planned, confirming, replaced, retries = [], [], [], set()
        for number, revisions in self.revisions.items():
            if number <= settings["samples"]:
                planned.append(revisions[-1])
            else:
                confirming.append(revisions[-1])
            replaced += revisions[:-1]
            for attempt in revisions:
                if attempt["retried_at"]:
                    retries.add(attempt["retried_at"])
        result = sampling.case_result(self.case, planned, settings)
        if confirming:
            # Confirming attempts from before the case was retried do not count, since the app may have changed.
            since = min(map(_retried_at, planned), default="")
            replaced += [attempt for attempt in confirming if _retried_at(attempt) < since]
            result["confirming_attempts"] = [attempt for attempt in confirming if _retried_at(attempt) >= since]
        if retries:
            result["retry_count"], result["retried_at"] = len(retries), max(retries)
            result["previous_attempts"] = replaced
        return result


def _retried_at(attempt: Attempt) -> str:
    return attempt["retried_at"] or ""


@dataclass(frozen=True)
class StoredRun:
    """A run as it stood when it was read. Attempts are only ever added, so it ignores those after ``last_seq``."""

    db: Database
    key: int
    id: str
    header: RunHeader
    cases: CaseSet
    started_at: str
    completed_at: str | None = None
    last_seq: int = 0
    functions: dict[str, Function] = field(default_factory=dict)

    def rows(self, start: int = 0, stop: int | None = None) -> Iterator[Row]:
        """The cases from position ``start`` up to ``stop``, each with its attempts."""
        stop = self.cases.size if stop is None else stop
        template = self.template()
        sql = (
            "SELECT position, number, body FROM attempts WHERE run = ? AND position >= ? AND position < ? AND +seq <= ?"
            " ORDER BY position, number, revision"
        )
        for cases in catalog.case_pages(self.db, self.cases, start, stop):
            attempts = self.db.read(sql, self.key, start, start + len(cases), self.last_seq)
            self.require_stored()  # After the page is read: if the run is still there, the page was whole.
            page = {position: Row(position, case, {}) for position, case in enumerate(cases, start)}
            bodies = load_all(body for _, _, body in attempts)
            for (position, number, _), body in zip(attempts, bodies, strict=True):
                row = page[position]
                attempt = unpack_attempt(body, row.case, template, number)
                row.revisions.setdefault(number, []).append(attempt)
            yield from page.values()
            start += len(cases)

    def count_passed(self) -> int:
        """How many cases have passed, without reading them all.

        Cases with as many attempts and as many passes have the same verdict, so one case of each such group is read.
        """
        settings = self.header.sampling
        tallies = self.db.read(
            "SELECT min(position), count(*) FROM (SELECT position, count(*) AS made, sum(passed) AS passes FROM"
            " (SELECT position, max(revision),"
            " coalesce(json_extract(body, '$[0].passed'), json_extract(body, '$.passed'), 1) AS passed"
            " FROM attempts WHERE run = ? AND number <= ? AND +seq <= ? GROUP BY position, number)"
            " GROUP BY position) GROUP BY made, passes",
            *(self.key, settings["samples"], self.last_seq),
        )
        return sum(count for position, count in tallies if self.row(position).result(settings)["passed"])

    def template(self) -> str:
        return self.header.prompt_version.get("template", DEFAULT_TEMPLATE)  # An export has none.

    def is_stored(self) -> bool:
        return bool(self.db.read("SELECT 1 FROM runs WHERE key = ?", self.key))

    def require_stored(self) -> None:
        if not self.is_stored():
            message = f"The run {self.id} has been pruned; tag or export a run to keep it."
            raise AludelError("suite_run_not_found", message)

    def read_cases(self) -> Iterator[StoredCase]:
        return catalog.read_cases(self.db, self.cases)

    def positions(self, ids: Collection[str]) -> dict[str, int]:
        """The position of each of these ids that the run has."""
        cases = enumerate(self.read_cases())
        return dict(islice(((case.id, position) for position, case in cases if case.id in ids), len(ids)))

    def is_running(self) -> bool:
        return writers.is_running(self.db, self.key)

    def row(self, position: int) -> Row:
        return next(self.rows(position, position + 1))

    def results(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[StoredCase, CaseResult]]:
        """Each case with its result, in the suite's order."""
        return ((row.case, row.result(self.header.sampling)) for row in self.rows(start, stop))

    def baseline(self) -> Baseline | None:
        """The counts of the run that this one is compared with."""
        kept = self.header.baseline
        return packing.unpack_baseline(catalog.get_blob(self.db, kept)) if kept else None

    def decide(self) -> RunOutcome:
        """Work out the outcome from the stored attempts."""
        return decision.decide(self.header, self.results(), self.baseline(), self.completed_at is not None)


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
        """Whether it is finished, and is no shard."""
        return self.outcome["finished"] and not decision.is_shard(self.header)

    def as_baseline(self) -> Baseline:
        header = self.header

        def cases() -> Iterator[CountedCase]:
            return (counted(case, result, header.is_log) for case, result in self.stored.results())

        ids = header.prompt_version["id"], header.provider["id"]
        return Baseline(self.id, self.is_conclusive(), self.summary, cases, *ids)

    def compared_with(self, baseline: DecidedRun, alpha: float | None = None) -> ComparisonResult:
        """Compare it with any run. Confirming attempts count only against the baseline that they were drawn for."""
        confirm = self.header.confirm
        if confirm and confirm["baseline_run_id"] != baseline.id:
            confirm = None
        if alpha is None:
            alpha = decision.alphas_of(self.header)[0] if confirm else ALPHA
        pairs = comparison.Comparison(baseline.as_baseline(), self.header, confirm, decision.tolerances_of(self.header))
        for case, result in self.stored.results():
            pairs.add(case, result)
        return pairs.conclude(self.summary, self.is_conclusive(), probability(alpha, "'alpha'"))
