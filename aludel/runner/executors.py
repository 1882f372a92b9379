"""Make attempts on a ``concurrent.futures.Executor``. Jobs and results travel; the database stays with the caller."""

from __future__ import annotations

import os
import threading
from typing import Any

from ..errors import AludelError, invalid
from ..providers.pacing import Pace
from ..records.ids import new_id
from . import attempt
from .attempt import Done, Job
from .worker import Plan, Worker

_KEPT = 4
_lock = threading.Lock()
_workers: dict[tuple[int, str], Worker] = {}  # In each process, those of its latest runs, with their connections.


def _attempt(token: str, plan: Plan, job: Job | None) -> Done | None:
    with _lock:
        if (key := (os.getpid(), token)) not in _workers:
            _workers[key] = Worker(plan)
            if len(_workers) > _KEPT:
                del _workers[next(iter(_workers))]
        worker = _workers[key]
    return attempt.make(worker, job) if job else None  # With no job, it only shows that the plan can travel.


class Dispatcher:
    def __init__(self, executor: Any, plan: Plan) -> None:
        self._executor, self._plan, self._token = executor, plan, new_id()
        self._pace, self._closed = Pace(plan.provider.requests_per_minute), threading.Event()
        if isinstance(executor, type) or not hasattr(executor, "submit"):
            raise invalid("'executor' must be an instance of concurrent.futures.Executor.")
        try:
            executor.submit(_attempt, self._token, plan, None).result()
        except Exception as error:
            cure = "it must be running, and have aludel and picklable callbacks and metrics"
            raise invalid(f"The executor cannot take this run ({type(error).__name__}); {cure}.") from None

    def make(self, job: Job) -> Done:
        try:
            if not (job.recorded or job.earlier):
                self._pace.wait(self._closed)  # Each worker knows only its own calls.
            done: Done = self._executor.submit(_attempt, self._token, self._plan, job).result()
            return done
        except Exception as error:
            message = f"The executor lost an attempt ({type(error).__name__}); retry the run to finish it."
            return Done(None, AludelError("execution_failed", message))

    def close(self) -> None:
        self._closed.set()
        with _lock:
            if worker := _workers.pop((os.getpid(), self._token), None):
                worker.close()
