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
from ..records import BATCH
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
    work: Callable[[Job], Done | Callable[[], Done]],
    store: Callable[[list[Done]], None],
    width: Callable[[], int],
    in_this_thread: bool = False,
    can_wait: Callable[[Done], bool] | None = None,
) -> None:
    """Keep ``width()`` jobs in flight. ``work`` returns a job's result, or a function that waits for the rest of it.

    ``in_this_thread``, only that rest goes to another, and each result is stored before the next job, unless it cost
    so little that it ``can_wait``. ``store`` runs in the caller's thread. After Ctrl-C it may be given a result twice.
    """
    pool = _Pool(jobs, work, store, width)
    try:
        if in_this_thread or not pool.grow():
            due = monotonic() + STORE_EVERY
            for job in jobs:
                done = work(job)
                if callable(done):
                    pool.finish_aside(done)
                    continue
                pool.finished.append(done)
                if not (can_wait and can_wait(done)) or len(pool.finished) >= BATCH or monotonic() > due:
                    pool.flush()
                    due = monotonic() + STORE_EVERY
        pool.store_until_all_end()
    except KeyboardInterrupt:
        pool.halt()
        with suppress(AludelError):  # Such as a database that is still locked.
            pool.flush()
        raise
    finally:
        pool.halt()


class _Pool(Generic[Job, Done]):
    def __init__(
        self,
        jobs: Iterator[Job],
        work: Callable[[Job], Done | Callable[[], Done]],
        store: Callable[[list[Done]], None],
        width: Callable[[], int],
    ) -> None:
        self._jobs, self._work, self._store, self._width = jobs, work, store, width
        self._taking, self._wake = threading.Lock(), threading.Event()
        # A job holds a slot until its result is stored, so no call starts while results cannot be.
        self._slots: SimpleQueue[bool] = SimpleQueue()  # Far cheaper than a semaphore.
        self.finished: list[Done] = []
        self._ended: list[BaseException | None] = []  # For each thread that has: what it crashed with.
        self._started = self._workers = 0
        self._halted = False

    def grow(self) -> bool:
        """Start as many workers as the width and the system allow, and tell whether there are any."""
        while self._workers < self._width() and not self._ended and self._start(self._serve):
            self._workers += 1
            self._free(2)
        return self._workers > 0

    def finish_aside(self, rest: Callable[[], Done]) -> None:
        """Wait for the rest of a job in another thread. Return when there is room for another job."""
        if not self._start(lambda: self.finished.append(rest())):
            self.finished.append(rest())
        self.flush()
        self._store_until_running(lambda: self._width() - 1)

    def store_until_all_end(self) -> None:
        self._store_until_running(lambda: 0)
        self.flush()

    def _store_until_running(self, most: Callable[[], int]) -> None:
        while self._started - len(self._ended) > most():
            self._wake.wait(STORE_EVERY)
            self._wake.clear()
            if self._workers:
                self.grow()
            self.flush()
        if crash := next(filter(None, self._ended), None):
            raise crash

    def _start(self, function: Callable[[], None]) -> bool:
        def run() -> None:
            crash = None
            try:
                function()
            except BaseException as error:
                crash = error
                self.halt()
            self._ended.append(crash)
            self._wake.set()

        try:
            start_daemon(run)  # Ctrl-C must not wait for a slow call.
        except NotMeasured:
            return False
        self._started += 1
        return True

    def _free(self, slots: int) -> None:
        for _ in range(min(slots, 2 * self._workers)):
            self._slots.put(True)

    def halt(self) -> None:
        self._halted = True
        self._free(self._workers)

    def flush(self) -> None:
        if batch := self.finished[:]:
            self._store(batch)
            del self.finished[: len(batch)]
            self._free(len(batch))

    def _serve(self) -> None:
        while self._slots.get() and not self._halted:
            with self._taking:
                job = next(self._jobs, None)
            if job is None:
                self._free(1)
                return
            done = self._work(job)
            self.finished.append(done() if callable(done) else done)
            if len(self.finished) >= self._workers:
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
