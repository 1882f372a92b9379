"""Which attempts come next: first those that were planned, and then those that confirm a regression."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..gates import confirmation
from ..gates.comparison import Comparison
from ..gates.sampling import every_attempt, is_error
from ..records.results import Attempt
from ..repository import runs
from ..repository.stored_run import Row, StoredRun
from .reuse import was_redacted


class NextAttempt(NamedTuple):
    number: int
    revision: int
    earlier: Attempt | None  # The stored attempt, if its output is kept and only its checks are made again.


CaseWork = tuple[Row, list[NextAttempt]]


def _new_attempt(row: Row, number: int) -> NextAttempt:
    """An attempt that calls the provider, whatever is stored."""
    return NextAttempt(number, len(row.revisions.get(number, ())), None)


def _repeat_of_error(row: Row, number: int) -> NextAttempt:
    """An attempt that makes good the error of the stored one."""
    last = row.revisions[number][-1]
    output_stands = not (last["error"] or was_redacted(last))
    return NextAttempt(number, len(row.revisions[number]), last if output_stands else None)


def planned(run: StoredRun, named: Collection[str] = ()) -> Iterator[CaseWork]:
    """Every attempt of the ``named`` cases; or, with none named, each attempt that is missing or an error."""
    numbers = range(1, run.header.sampling["samples"] + 1)
    for row in run.rows():
        wanted = []
        for number in numbers:
            if row.case.id in named or not (named or number in row.revisions):
                wanted.append(_new_attempt(row, number))
            elif not named and is_error(row.revisions[number][-1]):
                wanted.append(_repeat_of_error(row, number))
        if wanted:
            yield row, wanted


def confirming(run: StoredRun, retried_at: str | None) -> Iterator[list[CaseWork]]:
    """Rounds with one attempt for each undecided suspect. Each must be stored before the next is asked for."""
    confirm = run.header.confirm
    baseline = run.baseline() if confirm else None
    if not (confirm and baseline):
        return
    pairs = Comparison(baseline, run.header, confirm)
    for case, result in runs.refresh(run).results():
        if result["status"] == "pending":
            return
        pairs.add(case, result)
    suspects = {suspect.position: most for suspect, most in pairs.worth_drawing(confirm["alpha"])}
    while True:
        run = runs.refresh(run)
        rows = map(run.row, suspects)
        work = [(row, wanted) for row in rows if (wanted := _next(run, row, suspects[row.position], retried_at))]
        if not work:
            return
        yield work
        suspects = {row.position: suspects[row.position] for row, _ in work}


def _next(run: StoredRun, row: Row, most: int, retried_at: str | None) -> list[NextAttempt]:
    """The next attempt on a suspect, or none once it is cleared or can no longer be shown broken."""
    result = row.result(run.header.sampling)
    new = confirmation.counts(every_attempt(result))
    if confirmation.is_cleared(new, most):
        return []
    for attempt in result.get("confirming_attempts", ()):
        if is_error(attempt) and attempt["retried_at"] != retried_at:  # It is from before this retry.
            return [_repeat_of_error(row, attempt["attempt"])]
    if new.made < confirmation.ATTEMPTS and confirmation.could_be_shown_broken(new, most):
        return [_new_attempt(row, new.made + 1)]
    return []
