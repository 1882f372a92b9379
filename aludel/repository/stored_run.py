"""Read one run: its cases with their attempts, a page at a time."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..core.errors import AludelError, invalid
from ..core.user_code import Function
from ..gates.runs import DecidedRun, Run
from ..gates.sampling import result_of
from ..records.cases import StoredCase
from ..records.ids import load_all
from ..records.results import Row
from ..records.runs import Baseline, RunHeader
from . import catalog, packing, writers
from .catalog import CaseSet
from .database import Database


def suite_origin(header: RunHeader) -> tuple[str, str]:
    """What tells suites of one name apart: their file, by its whole path while it is there, and their function."""
    file, _, function = (header.home or header.source["file"] or "").partition("::")
    path = os.path.join(header.root, file)
    return os.path.realpath(path) if os.path.isfile(path) else file, function


def suite_location(header: RunHeader) -> str:
    """Name the suite's file and function for a reader. A file in the current folder has its path from there."""
    file, function = suite_origin(header)
    file = file.removeprefix(os.path.join(os.getcwd(), ""))
    return f"{file}::{function}" if function else file


@dataclass(frozen=True, kw_only=True)
class StoredRun(Run):
    """A run as it stood when it was read. Attempts are only ever added, so it ignores those after ``last_seq``."""

    db: Database
    key: int
    cases: CaseSet
    last_seq: int = 0
    functions: dict[str, Function] = field(default_factory=dict)

    def rows(self, start: int = 0, stop: int | None = None) -> Iterator[Row]:
        """The cases from position ``start`` up to ``stop``, each with its attempts."""
        stop = self.size if stop is None else stop
        template = self.header.prompt_version.template
        sql = (
            "SELECT position, number, body FROM attempts WHERE run = ? AND position >= ? AND position < ? AND +seq <= ?"
            " ORDER BY position, number, revision"
        )
        for cases in catalog.case_pages(self.db, self.cases, start, stop, self.key):
            attempts = self.db.read(sql, self.key, start, start + len(cases), self.last_seq)
            self.require_stored()  # After the page is read: if the run is still there, the page was whole.
            page = {position: Row(position, case, {}) for position, case in enumerate(cases, start)}
            bodies = load_all(body for _, _, body in attempts)
            for (position, number, _), body in zip(attempts, bodies, strict=True):
                row = page[position]
                attempt = packing.unpack_attempt(body, row.case, template, number)
                row.revisions.setdefault(number, []).append(attempt)
            yield from page.values()
            start += len(cases)

    def count_passed(self) -> int:
        """How many cases have passed, without reading them all.

        Cases with as many attempts and as many passes have the same verdict, so one case of each such group is read.
        """
        settings = self.header.sampling
        tallies = self.db.read(
            "SELECT min(position), count(*) FROM (SELECT position, count(*) AS made, sum(passed) AS passes FROM"
            " (SELECT position, max(revision),"
            " coalesce(json_extract(body, '$[0].passed'), json_extract(body, '$.passed'), 1) AS passed"
            " FROM attempts WHERE run = ? AND number <= ? AND +seq <= ? GROUP BY position, number)"
            " GROUP BY position) GROUP BY made, passes",
            *(self.key, settings.samples, self.last_seq),
        )
        return sum(count for position, count in tallies if result_of(self.row(position), settings).passed)

    def is_stored(self) -> bool:
        return bool(self.db.read("SELECT 1 FROM runs WHERE key = ?", self.key))

    def require_stored(self) -> None:
        if not self.is_stored():
            message = f"The run {self.id} has been pruned; tag or export a run to keep it."
            raise AludelError("suite_run_not_found", message)

    def read_cases(self) -> Iterator[StoredCase]:
        return catalog.read_cases(self.db, self.cases)

    def is_running(self) -> bool:
        return writers.is_running(self.db, self.key)

    def baseline(self) -> Baseline | None:
        """The counts of the run that this one is compared with."""
        kept = self.header.baseline
        return packing.unpack_baseline(catalog.get_blob(self.db, kept)) if kept else None


def in_database(run: DecidedRun) -> StoredRun:
    if not isinstance(run.stored, StoredRun):
        raise invalid("this run was made by each_case, which stores none; use run_suite or run_cases.")
    return run.stored
