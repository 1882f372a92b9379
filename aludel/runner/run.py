"""Execute plans. Each attempt goes to the tally that decides its run, and to the database."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from ..core import values
from ..core.errors import AludelError
from ..core.safe_text import redact
from ..core.threads import in_a_daemon
from ..gates.decision import Tally
from ..gates.runs import DecidedRun
from ..gates.sampling import result_of
from ..records.results import Row
from ..records.studies import Calibration
from ..repository import catalog, runs, writers
from ..repository.stored_run import in_database
from . import checkout, rounds
from .loading import LoadedSuite
from .options import Options
from .plan import RunPlan, plan_retry, plan_run
from .progress import Progress
from .scheduler import Made

MAX_WAITING = 4096  # Cases that wait for a slower one before them. Past that, the run is tallied from the database.


def start(loaded: LoadedSuite, options: Options) -> DecidedRun:
    """Run a suite."""
    loaded.print_remarks()
    with loaded.suite.db.kept_open():
        return execute([plan_run(loaded, options, git=checkout.describe(os.getcwd()))])[0]


def resume(earlier: DecidedRun, options: Options) -> DecidedRun:
    """Retry a run."""
    db = in_database(earlier).db
    with db.kept_open():
        plan = plan_retry(earlier, options)
        return execute([plan])[0] if plan else runs.get(db, earlier.id)


def calibrate(loaded: LoadedSuite, options: Options, minimum_kappa: float) -> tuple[DecidedRun, Calibration]:
    """Run checks on labelled outputs, as an ordinary stored run, and measure how well the two agree."""
    from ..gates import calibration

    values.number(minimum_kappa, "--minimum-kappa", -1, 1)
    run = start(loaded, replace(options, provider="recorded", samples=1, reducer="all"))
    return run, calibration.measure(run.id, run.stored.results(), minimum_kappa)


def execute(plans: Sequence[RunPlan], *, keep_going: bool = False, side_by_side: bool = False) -> list[DecidedRun]:
    """Execute plans in turn under one budget, and close them.

    A run that has to stop raises the cause; with ``keep_going``, it is returned with that as its ``error``. With
    ``side_by_side``, each provider takes its runs in turn, beside the other providers. Ctrl-C gets the attributes
    ``suite_run_ids``, and ``suite_run_id`` for what ``retry`` should be given.
    """
    with ExitStack() as stack:
        for plan in plans:
            stack.enter_context(closing(plan))
            plan.scheduler.budget = plans[0].scheduler.budget
        with plans[0].db.write():  # All are stored or none, so that each can be retried even if it never starts.
            states = [RunState(plan) for plan in plans]
            for state in states:
                stack.enter_context(writers.writing(state.run.db, state.run.key))
        lanes: dict[str | None, list[RunState]] = {}
        for state in states:
            lanes.setdefault(state.run.header.provider.id if side_by_side else None, []).append(state)
        decided: dict[str, DecidedRun] = {}

        def in_turn(lane: list[RunState]) -> None:
            for state in lane:
                try:
                    state.progress = Progress(state.plan.scheduler, state.plan.attempts)
                    with state.plan.own_code(), state.plan.options.show_progress(state.progress):
                        decided[state.run.id] = state.execute()
                except AludelError as error:
                    if not keep_going:
                        raise
                    decided[state.run.id] = replace(runs.get(state.run.db, state.run.id), error=error)

        try:
            first, *others = lanes.values()
            futures = [in_a_daemon(partial(in_turn, lane)) for lane in others]
            in_turn(first)
            for future in futures:
                future.result()
        except BaseException as error:
            for plan in plans:
                plan.scheduler.halt()
            if isinstance(error, (AludelError, KeyboardInterrupt)):
                ids, matrix = [state.run.id for state in states], plans[0].header.matrix
                vars(error).update(suite_run_ids=ids, suite_run_id=matrix["id"] if matrix and keep_going else ids[0])
            raise
        return [decided[state.run.id] for state in states]


class RunState:
    """A stored run that is being executed.

    A new run's results are tallied as they come, in the suite's order. If that leaves the tally incomplete, as after a
    stop, a retry or a round of confirming, the same tally is made from the database.
    """

    progress: Progress

    def __init__(self, plan: RunPlan) -> None:
        self.plan, setup = plan, plan.scheduler.setup
        self._app_has_changed = False
        if plan.retried:
            self.run = plan.retried
            self._app_has_changed = checkout.app_has_changed(setup)
        else:
            catalog.add_provider(plan.db, setup.provider)
            run = runs.start(plan.db, plan.header, plan.cases, plan.baseline.counts if plan.baseline else None)
            self.run = replace(run, functions=setup.functions)
        self._tally: Tally | None = None
        self._waiting: dict[int, Row] = {}  # By position: finished cases that the tally has not had yet.
        self._tallied = self._made = self._stored = 0

    def execute(self) -> DecidedRun:
        plan, scheduler = self.plan, self.plan.scheduler
        if plan.options.started:
            plan.options.started()
        if not plan.retried:
            self._tally = Tally(self.run.header, self.run.baseline())
        live = self._tally
        if plan.attempts:
            scheduler.run(rounds.planned(self.run, plan.redrawn), plan.attempts, self._add)
        has_all_planned = not scheduler.cut_short  # A budget that ends the confirming leaves the run finished.
        tally, made_before = self._whole_tally(), self._made
        if not tally.has_pending and not scheduler.stop:
            for work in rounds.confirming(self.run, tally.pairs, plan.retried_at):
                scheduler.run(work, len(work), self._add)
                if scheduler.stop or scheduler.cut_short:
                    break
        if self._made > made_before:
            tally = self._whole_tally()
        decided = runs.store_outcome(
            self.run,
            tally,
            completed=has_all_planned and not scheduler.stop,
            reached_max_cost=scheduler.cut_short and scheduler.budget.is_spent(),
            stopped=redact(scheduler.stop.message) if scheduler.stop else None,
        )
        plan.db.require_stored(self.run.id)
        if scheduler.stop:
            raise scheduler.stop
        sink = plan.options.sink if tally is live else None
        return replace(decided, baseline=plan.baseline.run if plan.baseline else None, sink=sink)

    def _add(self, batch: list[Made]) -> None:
        for made in batch:
            made.attempt.retried_at = self.plan.retried_at
        if self._app_has_changed and any(made.asked_the_app for made in batch):
            self._app_has_changed = False
            runs.change_header(self.run, mixes_versions=True)
        rows = [(row.position, row.case, revision, attempt) for row, revision, attempt, _, _ in batch]
        self._stored += runs.add_attempts(self.run, rows)
        self._made += len(rows)
        if self._tally:
            self._add_to_tally(self._tally, batch)
        self.progress.add(batch)

    def _add_to_tally(self, tally: Tally, batch: list[Made]) -> None:
        sampling, ready = self.run.header.sampling, []
        for row, _, attempt, _, _ in batch:
            row.revisions[attempt.attempt] = [attempt]
            if len(row.revisions) == sampling.samples:
                self._waiting[row.position] = row
        while self._tallied in self._waiting:
            row = self._waiting.pop(self._tallied)
            ready.append((row.case, result_of(row, sampling)))
            self._tallied += 1
        tally.add(ready)
        if ready and self.plan.options.sink:
            self.plan.options.sink.add([result for _, result in ready])
        if len(self._waiting) > MAX_WAITING:
            self._tally, self._waiting = None, {}

    def _whole_tally(self) -> Tally:
        """A tally of all that is stored now, which may include attempts that another process has made."""
        self.run, live, self._tally = runs.refresh(self.run), self._tally, None
        if live and self._tallied == self.run.size and self._made == self._stored == runs.count_attempts(self.run):
            return live
        return self.run.tally()
