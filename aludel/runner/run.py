"""Make the attempts that a stored run lacks, and decide it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from ..errors import STOPPED, AludelError
from ..records.calls import Document
from ..repository import catalog, runs
from ..repository.ledger import Ledger
from ..repository.stored_run import DecidedRun, StoredRun
from . import attempt, conversation, rounds
from .attempt import Job
from .budget import Budget
from .options import Options
from .pool import drive
from .reuse import Recording
from .worker import Worker

DEFAULT_CONCURRENCY = 8


class _Made(NamedTuple):
    row: runs.AttemptRow | None
    was_free: bool


class Execution:
    def __init__(
        self,
        worker: Worker,
        options: Options,
        recording: Recording | None,
        retried_at: str | None = None,
        budget: Budget | None = None,
    ) -> None:
        self._worker, self._options, self._recording, self._retried_at = worker, options, recording, retried_at
        self._budget = budget or Budget(options.max_cost)
        self._dispatcher = None
        if options.executor is not None:
            from .executors import Dispatcher

            self._dispatcher = Dispatcher(options.executor, worker.plan)
        self._stop: AludelError | None = None
        self._cut_short = False

    def halt(self) -> None:
        """Start no further attempt. For another thread to call."""
        self._stop = self._stop or AludelError(STOPPED, "The run was interrupted.")

    def finish(self, run: StoredRun, total: int, named: Collection[str] = ()) -> DecidedRun:
        """``total`` is the number of planned attempts that are to be made."""
        made, ledger = 0, Ledger(run)

        def draw(work: Iterable[rounds.Work], count: int) -> None:
            threads = min(self._threads(run), count)
            drive(self._jobs(run, work), self._work, store, threads, attrgetter("was_free"))

        def store(batch: list[_Made]) -> None:
            nonlocal made
            attempts = [one.row for one in batch if one.row]
            ledger.add(attempts)
            made += len(attempts)
            if self._options.progress:
                self._options.progress(made, max(made, total))

        try:
            if self._options.started:
                self._options.started()
            if total:
                draw(rounds.planned(run, named), total)
            is_whole = not self._cut_short  # A budget that ends the confirming leaves the run itself finished.
            for work in rounds.confirming(run, self._retried_at):
                draw(work, len(work))
                if self._stop or self._cut_short:
                    break
            broke = self._cut_short and self._budget.is_spent()
            settled = ledger.settle(completed=is_whole and not self._stop, reached_max_cost=broke)
            if self._stop:
                raise self._stop
            return settled
        except (AludelError, KeyboardInterrupt) as error:
            vars(error)["suite_run_id"] = run.id
            raise
        finally:
            if self._dispatcher:
                self._dispatcher.close()

    def _threads(self, run: StoredRun) -> int:
        """How many attempts are in flight; 0 makes them in the caller's thread."""
        chosen = self._options.concurrency or run.header["concurrency"]
        if not self._dispatcher:
            if self._options.offline:
                return 0
            client = self._worker.client(self._worker.plan.provider)
            waits_for_judges = self._worker.traits.answers_from_case and self._worker.waits_for_a_judge()
            if client.wants_callers_thread and chosen in (None, 1) and not waits_for_judges:
                return 0
        return chosen or DEFAULT_CONCURRENCY

    def _jobs(self, run: StoredRun, work: Iterable[rounds.Work]) -> Iterator[Job]:
        plan, offline = self._worker.plan, self._options.offline
        for row, attempts in work:
            documents = [
                Document(one["name"], one["media_type"], catalog.get_blob(run.db, one["digest"]))
                for one in row.case.get("documents", ())
            ]
            for number, revision, earlier in attempts:
                if self._must_end():
                    self._cut_short = True
                    return
                request, recorded = plan.request(row.case, documents, number), {}
                if "turns" in row.case:
                    request = conversation.request_after(plan.prompt, row.case, request, [])
                if self._recording:
                    recorded = self._recording.replies(row.case["id"], plan.provider, request)
                yield Job(row.position, revision, row.case, request, earlier, recorded, offline, False)

    def _must_end(self) -> bool:
        """Past the budget, a run goes on only if a recording may answer."""
        replays = self._recording and (self._options.offline or not self._worker.traits.runs_user_code)
        return self._stop is not None or (self._budget.is_spent() and not replays)

    def _work(self, job: Job) -> _Made:
        if self._options.max_cost is None or job.offline:
            return self._make(job)
        with self._budget.reserved():
            if self._must_end():
                self._cut_short = True
                return _Made(None, True)
            return self._make(job._replace(over_budget=self._budget.is_spent()))

    def _make(self, job: Job) -> _Made:
        done = self._dispatcher.make(job) if self._dispatcher else attempt.make(self._worker, job)
        stop = self._budget.charge(done)
        if not stop and not job.over_budget:  # Past the budget, a call that is not recorded only ends the run.
            stop = done.stop
        if stop and (self._stop is None or self._stop.code == STOPPED):  # Keep the cause, not its echo.
            self._stop = stop
        if done.attempt is None:
            self._cut_short = True
            return _Made(None, True)
        done.attempt["retried_at"] = self._retried_at
        if job.offline and not job.earlier and self._worker.traits.runs_user_code:
            done.attempt["replayed"] = True
        return _Made(runs.AttemptRow(job.position, job.case, job.revision, done.attempt), done.was_free)
