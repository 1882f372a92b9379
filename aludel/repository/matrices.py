"""A matrix is the runs whose headers name it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..errors import AludelError
from ..errors.safe_text import quote
from ..records.cases import StoredCase
from ..records.results import CaseResult
from . import runs, writers
from .database import Database
from .stored_run import DecidedRun


@dataclass(frozen=True)
class Matrix:
    id: str
    cells: list[DecidedRun]
    stops: dict[str, str] = field(default_factory=dict)  # By a run's id: why it stopped.

    def rows(self) -> Iterator[tuple[StoredCase, list[CaseResult]]]:
        """Each case, with its result in each cell."""
        for pairs in zip(*(cell.stored.results() for cell in self.cells), strict=True):
            yield pairs[0][0], [result for _, result in pairs]


def get(db: Database, matrix_id: str) -> Matrix:
    cells = list(runs.history(db, lambda run: "matrix" in run.header and run.header["matrix"]["id"] == matrix_id))
    for cell in cells:
        writers.hold(db, cell.id)
    if not cells:
        raise AludelError("suite_run_not_found", f"There is no matrix {quote(matrix_id)}.")
    return Matrix(matrix_id, cells[::-1])
