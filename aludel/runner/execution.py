"""Make the attempts that a stored run lacks, and decide it."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..errors import STOPPED, AludelError
from ..providers.callback import Callback
from ..records import Document, Json
from ..repository import catalog, runs
from ..repository.runs import Row, Stored, SuiteRun
from ..sampling import is_error
from . import attempt
from .attempt import Done, Job
from .budget import Budget
from .options import Options
from .recording import Recording, call_key
from .schedule import drive
from .worker import Worker

DEFAULT_CONCURRENCY = 8
Wanted = tuple[int, int, Json | None]  # An attempt's number and next revision, and its old self if the output stands.


def to_do(run: Stored, named: Collection[str] = ()) -> Iterator[tuple[Row, list[Wanted]]]:
    """Every attempt of the ``named`` cases; or, with none named, each attempt that is missing or an error."""
    for row in run.rows():
        wanted: list[Wanted] = []
        for number in range(1, run.header["sampling"]["samples"] + 1):
            revisions = row.revisions.get(number, [])
            if row.case["id"] in named or not (named or revisions):
                wanted.append((number, len(revisions), None))
            elif not named and is_error(revisions[-1]):
                wanted.append((number, len(revisions), None if revisions[-1]["error"] else revisions[-1]))
        if wanted:
            yield row, wanted


class Execution:
    def __init__(
        self,
        run: Stored,
        worker: Worker,
        options: Options,
        attempts: int,
        recording: Recording | None,
        retried_at: str | None = None,
    ) -> None:
        self._run, self._worker, self._options, self._retried_at = run, worker, options, retried_at
        self._made, self._wanted = 0, attempts
        self._recording, self._budget = recording, Budget(options.max_cost)
        self._stop: AludelError | None = None

    def finish(self, named: Collection[str] = ()) -> SuiteRun:
        try:
            if self._wanted:
                drive(self._jobs(named), self._work, self._store, min(self._threads(), self._wanted))
            settled = runs.settle(self._run, completed=self._stop is None and self._made == self._wanted)
            if self._stop:
                raise self._stop
            return settled
        except (AludelError, KeyboardInterrupt) as error:
            vars(error)["suite_run_id"] = self._run.id
            raise

    def _threads(self) -> int:
        if self._options.offline:
            return 0
        chosen = self._options.concurrency or self._run.header["concurrency"]
        client = self._worker.client(self._worker.plan.provider)
        if isinstance(client, Callback) and not client.is_async and (chosen or 1) == 1:
            return 0  # In the caller's thread, its mocks and database transactions hold.
        return chosen or DEFAULT_CONCURRENCY

    def _jobs(self, named: Collection[str]) -> Iterator[Job]:
        plan, offline = self._worker.plan, self._options.offline
        replays = self._recording and (offline or plan.provider.type != "callback")
        for row, wanted in to_do(self._run, named):
            documents = [
                Document(one["name"], one["media_type"], catalog.get_blob(self._run.db, one["digest"]))
                for one in row.case.get("documents", ())
            ]
            for number, revision, earlier in wanted:
                broke = self._budget.is_spent()  # From then on, only what is recorded can be answered.
                if self._stop or (broke and not replays):
                    return
                request, recorded = plan.request(row.case, documents, number), {}
                if self._recording:
                    recorded = self._recording.replies(row.case["id"], number, call_key(plan.provider, request))
                yield Job(row.position, revision, row.case, request, earlier, recorded, offline or broke)

    def _work(self, job: Job) -> Done:
        done = attempt.make(self._worker, job)
        stop = self._budget.charge(done) or (done.stop if job.offline == self._options.offline else None)
        if stop and (self._stop is None or self._stop.code == STOPPED):  # Keep the cause, not its echo.
            self._stop = stop
        return done

    def _store(self, batch: list[Done]) -> None:
        stamp = {"retried_at": self._retried_at}
        attempts = [runs.Attempt(done.position, done.revision, done.attempt | stamp) for done in batch if done.attempt]
        runs.add_attempts(self._run, attempts)
        self._made += len(attempts)
        if self._options.progress:
            self._options.progress(self._made, self._wanted)
