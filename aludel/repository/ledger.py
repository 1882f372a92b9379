"""Add attempts to a run, and decide it at the end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..gates.decision import Decision
from ..records.ids import dumps, now
from . import runs
from .runs import AttemptRow
from .stored_run import DecidedRun, Row, StoredRun


class Ledger:
    """While whole cases come in order, each is tallied as it is stored, which saves reading it back."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._begun: Decision | None = None
        self._tallied = 0

    def add(self, attempts: Sequence[AttemptRow]) -> None:
        if runs.add_attempts(self._run, attempts) < len(attempts):  # Another process was first.
            self._begun = None
            return
        sampling = self._run.header["sampling"]
        for position, case, revision, attempt in attempts if sampling["samples"] == 1 else ():
            if position == revision == self._tallied == 0:
                self._begun = Decision(self._run.header, self._run.baseline())
            if self._begun and position == self._tallied and revision == 0:
                self._begun.add(case, Row(position, case, {1: [attempt]}).result(sampling))
                self._tallied += 1

    def settle(self, *, completed: bool, reached_max_cost: bool = False) -> DecidedRun:
        """Decide the run on all that is stored now, and keep the decision unless another process has added more."""
        run = runs.refresh(self._run)
        if completed and not run.completed_at:
            run = replace(run, completed_at=now())
        # The tally stands only if those cases have no attempt but the one that it saw.
        sql = "SELECT count(*) FROM attempts WHERE run = ? AND position < ?"
        if self._begun and run.db.read(sql, run.key, self._tallied) == [(self._tallied,)]:
            outcome = run.decide(self._begun, self._tallied)
        else:
            outcome = run.decide()
        outcome["reached_max_cost"] = reached_max_cost
        if not outcome["finished"]:
            run = replace(run, completed_at=None)
        with run.db.write() as connection:
            connection.execute(
                "UPDATE runs SET outcome = ?, completed_at = ? WHERE key = ?"
                " AND NOT EXISTS (SELECT 1 FROM attempts WHERE seq > ? AND +run = runs.key)",
                (dumps(outcome), run.completed_at, run.key, run.horizon),
            )
        return DecidedRun(run, outcome)
