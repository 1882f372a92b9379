"""Make the attempts that a stored run lacks, and decide it."""

from __future__ import annotations

from collections.abc import Iterator

from ..errors import AludelError
from ..providers.callback import Callback
from ..records import Document
from ..repository import catalog, runs
from ..repository.runs import Stored, SuiteRun
from .attempt import Done, Job, Worker
from .options import Options
from .schedule import drive

DEFAULT_CONCURRENCY = 8


class Execution:
    def __init__(self, run: Stored, worker: Worker, options: Options) -> None:
        self._run, self._worker, self._options = run, worker, options
        self._samples: int = run.header["sampling"]["samples"]
        self._made, self._wanted = 0, run.cases.size * self._samples
        self._stop: AludelError | None = None

    def finish(self) -> SuiteRun:
        try:
            drive(self._jobs(), self._work, self._store, min(self._threads(), self._wanted))
            settled = runs.settle(self._run, completed=self._stop is None)
            if self._stop:
                raise self._stop
            return settled
        except (AludelError, KeyboardInterrupt) as error:
            vars(error)["suite_run_id"] = self._run.id
            raise

    def _threads(self) -> int:
        chosen = self._options.concurrency or self._run.header["concurrency"]
        client = self._worker.client(self._worker.plan.provider)
        if isinstance(client, Callback) and not client.is_async and (chosen or 1) == 1:
            return 0  # In the caller's thread, its mocks and database transactions hold.
        return chosen or DEFAULT_CONCURRENCY

    def _jobs(self) -> Iterator[Job]:
        db = self._run.db
        for row in self._run.rows():
            documents = [
                Document(one["name"], one["media_type"], catalog.get_blob(db, one["digest"]))
                for one in row.case.get("documents", ())
            ]
            for number in range(1, self._samples + 1):
                if self._stop:
                    return
                yield Job(row.position, 0, row.case, self._worker.plan.request(row.case, documents, number))

    def _work(self, job: Job) -> Done:
        done = self._worker(job)
        if done.stop and (self._stop is None or self._stop.code == "stopped"):  # Keep the cause, not its echo.
            self._stop = done.stop
        return done

    def _store(self, batch: list[Done]) -> None:
        attempts = [runs.Attempt(done.position, done.revision, None, done.attempt) for done in batch if done.attempt]
        runs.add_attempts(self._run, attempts)
        self._made += len(attempts)
        if self._options.progress:
            self._options.progress(self._made, self._wanted)
