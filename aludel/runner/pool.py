"""Run jobs side by side, in threads or on an Executor, and hand their results to the caller's thread."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from time import monotonic
from typing import Generic, TypeVar

from ..core.errors import AludelError, NotMeasured, invalid
from ..core.threads import start_daemon
from ..providers.pacing import Pace
from ..records.ids import new_id
from . import attempt
from .clients import Clients
from .options import Executor
from .setup import Setup

Job = TypeVar("Job")
Done = TypeVar("Done")
STORE_EVERY = 0.05  # Seconds; so also about the most that a killed process loses.


def drive(
    jobs: Iterator[Job],
    work: Callable[[Job], Done],
    store: Callable[[list[Done]], None],
    threads: int,
    can_wait: Callable[[Done], bool] | None = None,
) -> None:
    """Each thread takes its next job when it is free.

    With no threads, each result is stored before the next job, unless it cost so little that it ``can_wait``.
    ``store`` runs in the caller's thread. After Ctrl-C it may be given a result for the second time.
    """
    pool = _Pool(jobs, work, threads)
    try:
        if pool.start():
            pool.store_until_all_end(store)
            return
        due = monotonic() + STORE_EVERY
        for job in jobs:
            pool.finished.append(done := work(job))
            if not (can_wait and can_wait(done)) or monotonic() > due:
                pool.flush(store)
                due = monotonic() + STORE_EVERY
        pool.flush(store)
    except KeyboardInterrupt:
        pool.halt()
        with suppress(AludelError):  # Such as a database that is still locked.
            pool.flush(store)
        raise
    finally:
        pool.halt()


class _Pool(Generic[Job, Done]):
    def __init__(self, jobs: Iterator[Job], work: Callable[[Job], Done], threads: int) -> None:
        self._jobs, self._work, self._threads = jobs, work, threads
        self._taking, self._wake = threading.Lock(), threading.Event()
        # A job holds a slot until its result is stored, so no call starts while results cannot be.
        self._slots: SimpleQueue[bool] = SimpleQueue()  # Far cheaper than a semaphore.
        self._free(2 * threads)
        self.finished: list[Done] = []
        self._ended: list[BaseException | None] = []  # For each thread that has: what it crashed with.
        self._started, self._halted = 0, False

    def start(self) -> bool:
        """Start as many of the threads as the system allows, and tell whether there are any."""
        with suppress(NotMeasured):
            while self._started < self._threads:
                start_daemon(self._serve)  # Ctrl-C must not wait for a slow call.
                self._started += 1
        return self._started > 0

    def _free(self, slots: int) -> None:
        for _ in range(min(slots, 2 * self._threads)):
            self._slots.put(True)

    def halt(self) -> None:
        self._halted = True
        self._free(self._threads)

    def store_until_all_end(self, store: Callable[[list[Done]], None]) -> None:
        while len(self._ended) < self._started:
            self._wake.wait(STORE_EVERY)
            self._wake.clear()
            self.flush(store)
        self.flush(store)
        if crash := next(filter(None, self._ended), None):
            raise crash

    def flush(self, store: Callable[[list[Done]], None]) -> None:
        if batch := self.finished[:]:
            store(batch)
            del self.finished[: len(batch)]
            self._free(len(batch))

    def _serve(self) -> None:
        crash = None
        try:
            while self._slots.get() and not self._halted:
                with self._taking:
                    job = next(self._jobs, None)
                if job is None:
                    self._free(1)
                    break
                self.finished.append(self._work(job))
                if len(self.finished) >= self._threads:
                    self._wake.set()
        except BaseException as error:
            crash = error
            self.halt()
        self._ended.append(crash)
        self._wake.set()


_KEPT = 4
_lock = threading.Lock()
_clients: dict[tuple[int, str], Clients] = {}  # In each process, those of its latest runs, with their connections.


def _attempt(token: str, setup: Setup, job: attempt.Job | None) -> attempt.Finished | None:
    with _lock:
        if (key := (os.getpid(), token)) not in _clients:
            _clients[key] = Clients(setup)
            if len(_clients) > _KEPT:
                del _clients[next(iter(_clients))]
        clients = _clients[key]
    return attempt.make(clients, job) if job else None  # With no job, it only shows that the setup can travel.


class Dispatcher:
    """Makes attempts on an Executor. Jobs and results travel; the database stays with the caller."""

    def __init__(self, executor: Executor, setup: Setup) -> None:
        self._executor, self._setup, self._token = executor, setup, new_id()
        self._pace, self._closed = Pace(setup.provider.requests_per_minute), threading.Event()
        if isinstance(executor, type) or not hasattr(executor, "submit"):
            raise invalid("'executor' must be an instance of concurrent.futures.Executor.")
        try:
            executor.submit(_attempt, self._token, setup, None).result()
        except Exception as error:
            hint = "it must be running, and have aludel and picklable callbacks and metrics"
            raise invalid(f"The executor cannot take this run ({type(error).__name__}); {hint}.") from None

    def make(self, job: attempt.Job) -> attempt.Finished:
        try:
            if not (job.recorded or job.earlier):
                self._pace.wait(self._closed)  # Each worker knows only its own calls.
            done: attempt.Finished = self._executor.submit(_attempt, self._token, self._setup, job).result()
            return done
        except Exception as error:
            message = f"The executor lost an attempt ({type(error).__name__}); retry the run to finish it."
            return attempt.Finished(None, AludelError("execution_failed", message))

    def close(self) -> None:
        self._closed.set()
        with _lock:
            if clients := _clients.pop((os.getpid(), self._token), None):
                clients.close()
