"""Run jobs side by side, and hand their results to the caller's thread."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from queue import Queue
from typing import TypeVar

Job = TypeVar("Job")
Done = TypeVar("Done")
STORE_EVERY = 0.05  # Seconds; so also about the most that a killed process loses.
BACKLOG = 1024


def drive(jobs: Iterator[Job], work: Callable[[Job], Done], store: Callable[[list[Done]], None], threads: int) -> None:
    """Each thread takes its next job when it is free. With no threads, each result is stored before the next job.

    ``store`` runs in the caller's thread. After Ctrl-C it may be given a result for the second time.
    """
    if not threads:
        for job in jobs:
            store([work(job)])
        return

    finished: Queue[Done] = Queue(BACKLOG)
    taking, halted, all_ended = threading.Lock(), threading.Event(), threading.Event()
    crashes: list[BaseException] = []
    ended: list[None] = []
    batch: list[Done] = []

    def serve() -> None:
        try:
            while not halted.is_set():
                with taking:
                    job = next(jobs, None)
                if job is None:
                    break
                finished.put(work(job))
        except BaseException as crash:
            crashes.append(crash)
            halted.set()
        ended.append(None)
        if len(ended) == threads:
            all_ended.set()

    def flush() -> None:
        for _ in range(finished.qsize()):
            batch.append(finished.get())
        if batch:
            store(batch)
            batch.clear()

    try:
        for _ in range(threads):
            threading.Thread(target=serve, daemon=True).start()  # Ctrl-C must not wait for a slow call.
        while not all_ended.wait(STORE_EVERY):
            flush()
        flush()
    except KeyboardInterrupt:
        halted.set()
        flush()
        raise
    finally:
        halted.set()
    if crashes:
        raise crashes[0]
