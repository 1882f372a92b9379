"""Execute a plan: make the attempts that its run lacks, store them, and decide the run."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from ..core import values
from ..core.calls import Document
from ..core.errors import STOPPED, AludelError
from ..core.safe_text import redact
from ..providers.spec import may_have_changed
from ..records.cases import StoredCase
from ..records.studies import Calibration
from ..repository import catalog, runs, writers
from ..repository.database import Database
from ..repository.stored_run import DecidedRun, StoredRun
from . import attempt, checkout, rounds
from .attempt import Job
from .budget import Budget
from .conversation import request_for
from .loading import LoadedSuite
from .options import Options
from .plan import RunPlan, plan_retry, plan_run
from .pool import drive


def start(loaded: LoadedSuite, options: Options) -> DecidedRun:
    """Run a suite."""
    loaded.print_remarks()
    with loaded.suite.db.kept_open():
        plan = plan_run(loaded, options, git=checkout.describe(os.getcwd()))
        with open_run(plan) as ledger:
            return execute(ledger)


def resume(earlier: DecidedRun, options: Options, budget: Budget | None = None) -> DecidedRun:
    """Retry a run."""
    with earlier.stored.db.kept_open():
        plan = plan_retry(earlier, options)
        if plan is None:
            return runs.get(earlier.stored.db, earlier.id)
        with open_run(plan, budget) as ledger:
            return execute(ledger)


def calibrate(loaded: LoadedSuite, options: Options, minimum_kappa: float) -> tuple[DecidedRun, Calibration]:
    """Run checks on labelled outputs, as an ordinary stored run, and measure how well the two agree."""
    from ..gates import calibration

    values.number(minimum_kappa, "--minimum-kappa", -1, 1)
    run = start(loaded, replace(options, provider="recorded", samples=1, reducer="all"))
    return run, calibration.measure(run.id, run.stored.results(), minimum_kappa)


@contextmanager
def open_run(plan: RunPlan, budget: Budget | None = None) -> Iterator[Ledger]:
    """Store the run if it is new, and mark it as being written. Afterwards the plan is closed."""
    with closing(plan):
        run = plan.retried
        if run is None:
            catalog.add_provider(plan.db, plan.clients.setup.provider)
            run = runs.start(plan.db, plan.header, plan.cases, plan.baseline.counts if plan.baseline else None)
            run = replace(run, functions=plan.clients.setup.functions)
        with writers.writing(plan.db, run.key):
            yield Ledger(plan, run, budget or Budget(plan.options))


@contextmanager
def open_runs(plans: Sequence[RunPlan], budget: Budget) -> Iterator[list[Ledger]]:
    """Store all of the runs or none, so that each can be retried even if it never starts."""
    with ExitStack() as stack:
        with plans[0].db.write():
            ledgers = [stack.enter_context(open_run(plan, budget)) for plan in plans]
        yield ledgers


def execute_one_of_many(ledger: Ledger, stops: dict[str, str]) -> DecidedRun:
    """If the run stops, return it as it stands and put the cause in ``stops``, so that the others can go on."""
    try:
        return execute(ledger)
    except AludelError as error:
        stops[ledger.run.id] = error.message
        return runs.get(ledger.run.db, ledger.run.id)


def execute(ledger: Ledger) -> DecidedRun:
    plan = ledger.plan
    try:
        if plan.options.started:
            plan.options.started()
        for work, size in ledger.next_rounds():
            drive(ledger.jobs(work), ledger.make_attempt, ledger.add, min(plan.threads(), size), attrgetter("was_free"))
        return ledger.decide()
    except (AludelError, KeyboardInterrupt) as error:
        vars(error)["suite_run_id"] = ledger.run.id
        raise


class _ToStore(NamedTuple):
    row: runs.AttemptRow | None
    was_free: bool


class Ledger:
    """How far a run has come, and whether it may go on. ``jobs``, ``make_attempt`` and ``halt`` run anywhere."""

    def __init__(self, plan: RunPlan, run: StoredRun, budget: Budget) -> None:
        self.plan, self.run, self._budget = plan, run, budget
        self._stored = 0
        self._stop: AludelError | None = None  # Why no further attempt starts.
        self._cut_short = False  # An attempt was left out.
        self._has_all_planned = False

    def halt(self) -> None:
        self._stop = self._stop or AludelError(STOPPED, "The run was interrupted.")

    def next_rounds(self) -> Iterator[tuple[Iterable[rounds.CaseWork], int]]:
        """The work of each round, with its number of attempts. A round is stored before the next is worked out."""
        if self.plan.attempts:
            yield rounds.planned(self.run, self.plan.redrawn), self.plan.attempts
        self._has_all_planned = not self._cut_short  # A budget that ends the confirming leaves the run finished.
        for work in rounds.confirming(self.run, self.plan.retried_at):
            yield work, len(work)
            if self._stop or self._cut_short:
                return

    def jobs(self, work: Iterable[rounds.CaseWork]) -> Iterator[Job]:
        plan, setup = self.plan, self.plan.clients.setup
        for row, attempts in work:
            documents = documents_of(plan.db, row.case)
            for number, revision, earlier in attempts:
                if self._must_end():
                    self._cut_short = True
                    return
                request = request_for(setup.prompt, row.case, documents, number)
                recorded = plan.recording.replies(row.case.id, setup.provider, request) if plan.recording else {}
                yield Job(row.position, revision, row.case, request, earlier, recorded, plan.options.offline)

    def _must_end(self) -> bool:
        """Past the budget, a run goes on only if a recording may answer."""
        replays = self.plan.recording and not may_have_changed(self.plan.clients.setup.provider)
        return self._stop is not None or (self._budget.is_spent() and not replays)

    def make_attempt(self, job: Job) -> _ToStore:
        plan = self.plan
        with self._budget.reserved():
            if self._must_end():
                self._cut_short = True
                return _ToStore(None, True)
            if self._budget.is_spent():
                job = job._replace(over_budget=True)
            done = plan.dispatcher.make(job) if plan.dispatcher else attempt.make(plan.clients, job)
            stop = self._budget.charge(done)
            if not stop and not job.over_budget:  # Past the budget, a call that is not recorded only ends the run.
                stop = done.stop
            if stop and (self._stop is None or self._stop.code == STOPPED):  # Keep the cause, not its echo.
                self._stop = stop
        if done.attempt is None:
            self._cut_short = True
            return _ToStore(None, True)
        done.attempt["retried_at"] = plan.retried_at
        if job.offline and not job.earlier and may_have_changed(plan.clients.setup.provider):
            done.attempt["replayed"] = True
        return _ToStore(runs.AttemptRow(job.position, job.case, job.revision, done.attempt), done.was_free)

    def add(self, batch: list[_ToStore]) -> None:
        rows = [made.row for made in batch if made.row]
        runs.add_attempts(self.run, rows)
        self._stored += len(rows)
        if self.plan.options.progress:
            self.plan.options.progress(self._stored, max(self._stored, self.plan.attempts))

    def decide(self) -> DecidedRun:
        """Store the verdict. If the run had to stop, it is stored as unfinished with the cause, which is raised."""
        over_budget = self._cut_short and self._budget.is_spent()
        completed = self._has_all_planned and not self._stop
        cause = redact(self._stop.message) if self._stop else None
        decided = runs.store_outcome(self.run, completed=completed, reached_max_cost=over_budget, stopped=cause)
        if self._stop:
            raise self._stop
        return replace(decided, baseline=self.plan.baseline.run if self.plan.baseline else None)


def documents_of(db: Database, case: StoredCase) -> list[Document]:
    return [Document(one["name"], one["media_type"], catalog.get_blob(db, one["digest"])) for one in case.documents]
