"""Run jobs side by side, and hand their results to the caller's thread."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from time import monotonic
from typing import Generic, TypeVar

from ..errors import AludelError, NotMeasured
from ..inputs.threads import start_daemon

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
        else:
            pool.work_here(store, can_wait)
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
        self._finished: list[Done] = []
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

    def work_here(self, store: Callable[[list[Done]], None], can_wait: Callable[[Done], bool] | None) -> None:
        due = monotonic() + STORE_EVERY
        for job in self._jobs:
            self._finished.append(done := self._work(job))
            if not (can_wait and can_wait(done)) or monotonic() > due:
                self.flush(store)
                due = monotonic() + STORE_EVERY
        self.flush(store)

    def flush(self, store: Callable[[list[Done]], None]) -> None:
        if batch := self._finished[:]:
            store(batch)
            del self._finished[: len(batch)]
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
                self._finished.append(self._work(job))
                if len(self._finished) >= self._threads:
                    self._wake.set()
        except BaseException as error:
            crash = error
            self.halt()
        self._ended.append(crash)
        self._wake.set()
