"""A run's cases and attempts, wherever they are kept, and what was decided about them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from ..core.errors import AludelError
from ..records.cases import StoredCase
from ..records.results import CaseResult, Row
from ..records.runs import Baseline, ComparisonResult, CountedCase, PolicyResult, RunHeader, RunOutcome, Status, Summary
from . import comparison, decision, sampling
from .comparison import ALPHA
from .pairing import Cases, counted, renames
from .stats import listed, read_probability


@dataclass(frozen=True, kw_only=True)
class Run:
    """A run that is held in memory. ``StoredRun`` reads its rows from a database instead."""

    id: str
    header: RunHeader
    size: int
    started_at: str
    completed_at: str | None = None
    held: Sequence[Row] = ()

    def rows(self, start: int = 0, stop: int | None = None) -> Iterator[Row]:
        """The cases from position ``start`` up to ``stop``, each with its attempts."""
        return iter(self.held[start:stop])

    def read_cases(self) -> Iterator[StoredCase]:
        return (row.case for row in self.held)

    def baseline(self) -> Baseline | None:
        """The counts of the run that this one is compared with."""
        return None

    def is_running(self) -> bool:
        return False

    def positions(self, ids: Collection[str]) -> dict[str, int]:
        """The position of each of these ids that the run has."""
        cases = enumerate(self.read_cases())
        return dict(islice(((case.id, position) for position, case in cases if case.id in ids), len(ids)))

    def row(self, position: int) -> Row:
        return next(self.rows(position, position + 1))

    def results(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[StoredCase, CaseResult]]:
        """Each case with its result, in the suite's order."""
        return ((row.case, sampling.result_of(row, self.header.sampling)) for row in self.rows(start, stop))

    def tally(self) -> decision.Tally:
        tally = decision.Tally(self.header, self.baseline())
        tally.add(self.results())
        return tally

    def decide(self) -> RunOutcome:
        return self.tally().outcome(self.completed_at is not None)


class ResultSink(Protocol):
    def add(self, results: Sequence[CaseResult]) -> None:
        """Take the next results of a new run, in the suite's order."""


@dataclass(frozen=True)
class DecidedRun:
    """A run with its outcome: what reports and the command line work on. Users get a ``SuiteRun`` around it."""

    stored: Run
    outcome: RunOutcome
    baseline: Run | None = None  # The run that it was just compared with, which may be in no database.
    error: AludelError | None = None  # What has just stopped it.
    sink: ResultSink | None = None  # One that has just been given all of its results, as they now stand.

    @property
    def id(self) -> str:
        return self.stored.id

    @property
    def header(self) -> RunHeader:
        return self.stored.header

    @property
    def status(self) -> Status:
        return self.outcome.status

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    @property
    def summary(self) -> Summary:
        return self.outcome.summary

    @property
    def quality_policy(self) -> PolicyResult | None:
        return self.outcome.quality_policy

    @property
    def comparison(self) -> ComparisonResult | None:
        return self.outcome.comparison

    def results(self) -> Iterator[CaseResult]:
        return (result for _, result in self.stored.results())

    def is_conclusive(self) -> bool:
        """Whether it is finished, and is no shard."""
        return self.outcome.finished and not decision.is_shard(self.header)

    def as_baseline(self, newer: RunHeader, newer_cases: Cases) -> Baseline:
        """Its counts, for a comparison with a newer run. A case or a prompt that was renamed has its new id."""
        header = self.header
        is_part = newer.selection and newer.selection.keys() != {"shard"}  # What it leaves out was not removed.
        new_ids = {} if is_part else renames(self.stored.read_cases(), newer_cases, header.is_log or newer.is_log)

        def cases() -> Iterator[CountedCase]:
            for case, result in self.stored.results():
                counts = counted(case, result, header.is_log)
                yield counts._replace(id=new_ids[case.id]) if case.id in new_ids else counts

        prompt = header.prompt_version
        if prompt.id == newer.prompt_version.id_if_named(prompt.name or header.suite.name):  # An export has no name.
            prompt = newer.prompt_version
        ids = prompt.id, header.provider.id
        return Baseline(self.id, self.is_conclusive(), self.summary, cases, *ids, header.aludel_version)

    def compared_with(self, baseline: DecidedRun, alpha: float | None = None) -> ComparisonResult:
        """Compare it with any run. Confirming attempts count only against the baseline that they were drawn for."""
        confirm = self.header.confirm
        if confirm and confirm["baseline_run_id"] != baseline.id:
            confirm = None
        if alpha is None:
            alpha = decision.alphas_of(self.header)[0] if confirm else ALPHA
        older = baseline.as_baseline(self.header, self.stored.read_cases)
        tolerances = decision.tolerances_of(self.header)
        pairs = comparison.Comparison(older, self.header, confirm, tolerances, baseline.id == self.id)
        for case, result in self.stored.results():
            pairs.add(case, result)
        compared = pairs.conclude(self.summary, self.is_conclusive(), read_probability(alpha, "'alpha'"))
        if not confirm and self.comparison and (broken := [case.test_case_id for case in self.comparison.broken]):
            compared.reason += f". Against its own baseline, this run showed {listed(broken, 5)} to be broken"
        return compared
