"""Make the attempts that are asked for, within the budget, and hand them to a sink. Nothing here needs a database."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..core.calls import Document
from ..core.errors import STOPPED, AludelError
from ..providers.spec import Provider, may_have_changed
from ..records.cases import StoredCase
from ..records.results import Attempt, Row
from . import attempt, preflight
from .attempt import Job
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
            preflight.inspect(self._clients, cases, options, stored_provider)
            self._dispatcher = None if options.executor is None else Dispatcher(options.executor, setup)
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

        drive(self._jobs(work), self._make, deliver, min(self._threads(), size), lambda made: not made or made.was_free)

    def _threads(self) -> int:
        """How many attempts are in flight; 0 makes them in the caller's thread."""
        chosen, clients = self.setup.concurrency, self._clients
        if not self._dispatcher:
            if self._options.offline:
                return 0
            wants_caller = clients.client(self.setup.provider).wants_callers_thread
            if clients.traits.answers_from_case:  # A log waits only for its judges.
                wants_caller = clients.all_want_callers_thread()
            if wants_caller and chosen in (None, 1):
                return 0
        return chosen or DEFAULT_CONCURRENCY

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
        if self.stop is not None:
            return True
        return self.budget.is_spent() and not (self._recording and not may_have_changed(self.setup.provider))

    def _make(self, task: tuple[Row, int, Job]) -> Made | None:
        row, revision, job = task
        with self.budget:
            if self._must_end():
                self.cut_short = True
                return None
            if self.budget.is_spent():
                job = job._replace(over_budget=True)
            done = self._dispatcher.make(job) if self._dispatcher else attempt.make(self._clients, job)
            stop = self.budget.charge(done)
            if not stop and not job.over_budget:  # Past the budget, a call that is not recorded only ends the run.
                stop = done.stop
            if stop and (self.stop is None or self.stop.code == STOPPED):  # Keep the first fatal error.
                self.stop = stop
        if done.attempt is None:
            self.cut_short = True
            return None
        if job.offline and not job.earlier and may_have_changed(self.setup.provider):
            done.attempt.replayed = True
        return Made(row, revision, done.attempt, done.was_free, not job.earlier)


def documents_of(case: StoredCase, read_blob: Callable[[str], bytes]) -> list[Document]:
    return [Document(one["name"], one["media_type"], read_blob(one["digest"])) for one in case.documents]
