"""Make the attempts that are asked for, within the budget, and hand them to a sink. Nothing here needs a database."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ..core.calls import Document
from ..core.errors import STOPPED, AludelError
from ..providers.calling_loop import is_cancelled
from ..providers.spec import Provider, may_have_changed, traits
from ..records.cases import StoredCase
from ..records.results import Attempt, Row
from . import attempt, preflight
from .attempt import Finished, Job
from .budget import Budget
from .clients import Clients
from .conversation import request_for
from .options import Options
from .pool import Dispatcher, drive
from .reuse import Recording
from .setup import DEFAULT_CONCURRENCY, Setup


class NextAttempt(NamedTuple):
    number: int
    revision: int
    earlier: Attempt | None  # The stored attempt, if its output is kept and only its checks are made again.


CaseWork = tuple[Row, list[NextAttempt]]


class Made(NamedTuple):
    """An attempt that was made. ``revision`` counts the times that it was made before."""

    row: Row
    revision: int
    attempt: Attempt
    was_free: bool
    asked_the_app: bool


class Scheduler:
    """Connects to all that a run's cases need, and makes their attempts. ``halt`` may be called from any thread.

    ``cases`` are checked against the providers first. ``read_blob`` gives a document's bytes by their digest, and
    ``stored_provider`` a judge that a check names by its id.
    """

    def __init__(
        self,
        setup: Setup,
        options: Options,
        cases: Iterable[StoredCase],
        recording: Recording | None,
        read_blob: Callable[[str], bytes],
        stored_provider: Callable[[str], Provider],
    ) -> None:
        self.setup, self._options, self._recording, self._read_blob = setup, options, recording, read_blob
        self.budget = Budget(options)  # Several runs may be given one to share.
        self.stop: AludelError | None = None  # Why no further attempt starts.
        self.cut_short = False  # An attempt was left out.
        self._clients = Clients(setup)
        try:
            measures_latency = preflight.inspect(self._clients, cases, options, stored_provider)
            self._dispatcher = None if options.executor is None else Dispatcher(options.executor, setup)
            self._is_auto = setup.concurrency is None and not (self._dispatcher or options.offline)
            if self._is_auto:
                self._clients.let_windows_grow(measures_latency)
                if traits(setup.provider).runs_user_code and self._clients.width():  # Judges add no load on the app.
                    self._clients.app_slots = threading.Semaphore(DEFAULT_CONCURRENCY)
        except BaseException:
            self._clients.close()
            raise

    def close(self) -> None:
        if self._dispatcher:
            self._dispatcher.close()
        self._clients.close()

    def halt(self) -> None:
        self.stop = self.stop or AludelError(STOPPED, "The run was interrupted.")

    def run(self, work: Iterable[CaseWork], size: int, sink: Callable[[list[Made]], None]) -> None:
        """Make the ``size`` attempts of this work. ``sink`` gets them in batches, in the caller's thread."""

        def deliver(batch: list[Made | None]) -> None:
            sink([made for made in batch if made])

        def width() -> int:
            """How many attempts may be in flight."""
            if not self._is_auto:
                return min(self.setup.concurrency or DEFAULT_CONCURRENCY, size)
            of_the_app = DEFAULT_CONCURRENCY if traits(self.setup.provider).runs_user_code else 0
            return min(max(of_the_app + self._clients.width(), DEFAULT_CONCURRENCY), size)

        jobs = self._jobs(work)
        drive(jobs, self._begin, deliver, width, self.uses_callers_thread(), lambda made: not made or made.was_free)

    def latest_trouble(self) -> tuple[float, str] | None:
        return self._clients.latest_trouble()

    def uses_callers_thread(self) -> bool:
        """Whether attempts begin one by one in the caller's thread, and not in a pool."""
        clients = self._clients
        if self._dispatcher or self._options.offline:
            return not self._dispatcher
        wants_caller = clients.client(self.setup.provider).wants_callers_thread
        if clients.traits.answers_from_case:  # A log waits only for its judges.
            wants_caller = clients.all_want_callers_thread()
        return wants_caller and self.setup.concurrency in (None, 1)

    def _jobs(self, work: Iterable[CaseWork]) -> Iterator[tuple[Row, int, Job]]:
        setup, recording = self.setup, self._recording
        for row, attempts in work:
            documents = documents_of(row.case, self._read_blob) if row.case.documents else []
            for number, revision, earlier in attempts:
                if self._must_end():
                    self.cut_short = True
                    return
                request = request_for(setup.prompt, row.case, documents, number)
                recorded = recording.replies(row.case.id, setup.provider, request) if recording else {}
                yield row, revision, Job(row.case, request, earlier, recorded, self._options.offline)

    def _must_end(self) -> bool:
        """Past the budget, a run goes on only if a recording may answer."""
        if is_cancelled():
            self.halt()
        if self.stop is not None:
            return True
        return self.budget.is_spent() and not (self._recording and not may_have_changed(self.setup.provider))

    def _begin(self, task: tuple[Row, int, Job]) -> Made | Callable[[], Made | None] | None:
        """Make an attempt, or return a function that waits for its judges. It has its share of the budget till then."""
        row, revision, job = task
        self.budget.reserve()
        try:
            if self._must_end():
                begun: Finished | Callable[[], Finished] = Finished(None, None)
            else:
                if self.budget.is_spent():
                    job = job._replace(over_budget=True)
                begun = self._dispatcher.make(job) if self._dispatcher else attempt.begin(self._clients, job)
        except BaseException:
            self.budget.release()
            raise
        if callable(begun):
            return partial(self._end, row, revision, job, begun)
        return self._end(row, revision, job, begun)

    def _end(self, row: Row, revision: int, job: Job, begun: Finished | Callable[[], Finished]) -> Made | None:
        try:
            done = begun() if callable(begun) else begun
            stop = self.budget.charge(done)
            if not stop and not job.over_budget:  # Past the budget, a call that is not recorded only ends the run.
                stop = done.stop
            if stop and (self.stop is None or self.stop.code == STOPPED):  # Keep the first fatal error.
                self.stop = stop
        finally:
            self.budget.release()
        if done.attempt is None:
            self.cut_short = True
            return None
        if job.offline and not job.earlier and may_have_changed(self.setup.provider):
            done.attempt.replayed = True
        return Made(row, revision, done.attempt, done.was_free, not job.earlier)


def documents_of(case: StoredCase, read_blob: Callable[[str], bytes]) -> list[Document]:
    return [Document(one["name"], one["media_type"], read_blob(one["digest"])) for one in case.documents]
