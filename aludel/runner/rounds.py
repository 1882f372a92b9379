"""Which attempts come next: first those that were planned, and then those that confirm a regression."""

from collections.abc import Collection, Iterator

from ..gates import confirmation
from ..gates.comparison import Comparison
from ..gates.sampling import result_of
from ..records.results import Row
from ..repository import runs
from ..repository.stored_run import StoredRun
from .reuse import was_redacted
from .scheduler import CaseWork, NextAttempt


def _new_attempt(row: Row, number: int) -> NextAttempt:
    """An attempt that calls the provider, whatever is stored."""
    return NextAttempt(number, len(row.revisions.get(number, ())), None)


def _retry_error(row: Row, number: int) -> NextAttempt:
    """Retry an errored attempt."""
    last = row.revisions[number][-1]
    output_stands = not (last.error or was_redacted(last))
    return NextAttempt(number, len(row.revisions[number]), last if output_stands else None)


def planned(run: StoredRun, named: Collection[str] = ()) -> Iterator[CaseWork]:
    """Every attempt of the ``named`` cases; or, with none named, each attempt that is missing or an error."""
    numbers = range(1, run.header.sampling.samples + 1)
    for row in run.rows():
        wanted = []
        for number in numbers:
            if row.case.id in named or not (named or number in row.revisions):
                wanted.append(_new_attempt(row, number))
            elif not named and row.revisions[number][-1].is_error:
                wanted.append(_retry_error(row, number))
        if wanted:
            yield row, wanted


def confirming(run: StoredRun, pairs: Comparison | None, retried_at: str | None) -> Iterator[list[CaseWork]]:
    """Rounds with one attempt for each undecided suspect. Each must be stored before the next is asked for."""
    confirm = run.header.confirm
    if not (confirm and pairs):
        return
    suspects = {suspect.position: most for suspect, most in pairs.worth_drawing(confirm["alpha"])}
    while suspects:
        run = runs.refresh(run)
        rows = map(run.row, suspects)
        work = [(row, wanted) for row in rows if (wanted := _next(run, row, suspects[row.position], retried_at))]
        if not work:
            return
        yield work
        suspects = {row.position: suspects[row.position] for row, _ in work}


def _next(run: StoredRun, row: Row, most: int, retried_at: str | None) -> list[NextAttempt]:
    """The next attempt on a suspect, or none once it is decided or its errors persist."""
    attempts = result_of(row, run.header.sampling).every_attempt
    new, latest = confirmation.counts(attempts), attempts[-confirmation.PERSISTENT :]
    if confirmation.is_cleared(new, most) or new.measured >= confirmation.ATTEMPTS:
        return []
    if len(latest) == confirmation.PERSISTENT and all(one.is_error and one.retried_at == retried_at for one in latest):
        return []
    return [_new_attempt(row, new.made + 1)]
