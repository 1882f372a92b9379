"""Add attempts to a run, and decide it at the end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..gates.decision import Decision
from ..records.ids import dumps, now
from . import runs
from .runs import AttemptRow
from .stored_run import DecidedRun, Row, StoredRun

_MAX_EARLY = 2048


class Ledger:
    """A case with one attempt is tallied as it is stored, which saves reading it back. The rest are read at the end."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._begun: Decision | None = None
        self._tallied = 0
        self._early: dict[int, Row] = {}  # Those that finished before a case ahead of them.

    def add(self, attempts: Sequence[AttemptRow]) -> None:
        sampling = self._run.header["sampling"]
        are_ours = runs.add_attempts(self._run, attempts) == len(attempts)  # Or another process was first.
        if not are_ours or sampling["samples"] > 1:
            return
        for position, case, revision, attempt in attempts:
            if revision == 0 and attempt["attempt"] == 1 and len(self._early) < _MAX_EARLY:
                self._early[position] = Row(position, case, {1: [attempt]})
            while row := self._early.pop(self._tallied, None):
                self._begun = self._begun or Decision(self._run.header, self._run.baseline())
                self._begun.add(row.case, row.result(sampling))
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
