"""The test of one suspect case: Fisher's exact test of its baseline counts against a fixed number of new attempts.

The test is fixed before any attempt is drawn. Drawing stops once it cannot succeed, or the case mostly passes. That
only ever withholds a finding, so the rate of false alarms holds.
"""

from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

from ..records.results import Attempt
from . import stats

ATTEMPTS = 20  # Measured attempts in a case's test, the planned ones included.
PERSISTENT = 3  # Errors in a row, after which a case is not drawn again.


class Counts(NamedTuple):
    passed: int
    measured: int
    made: int  # Errors too.


def counts(attempts: Sequence[Attempt]) -> Counts:
    measured = [attempt.passed for attempt in attempts if not attempt.is_error]
    return Counts(sum(measured), len(measured), len(attempts))


def level(alpha: float, paired: int) -> float:
    """Half of alpha goes to the test over all cases, and the other half is shared among the cases."""
    return alpha / 2 / max(paired, 1)


def _passes_at_best(new: Counts) -> int:
    return new.passed + max(ATTEMPTS - new.measured, 0)


def p_value(old: Counts, new: Counts) -> float:
    """An attempt that was not measured counts as a pass, so that none can make a case look broken."""
    return stats.p_fewer({(old.passed, old.measured, _passes_at_best(new), ATTEMPTS): 1})


@cache
def most_passes(old: Counts, level: float) -> int:
    """The most passes with which a case's test succeeds; -1 if it never can."""
    every = (Counts(passed, ATTEMPTS, ATTEMPTS) for passed in range(ATTEMPTS + 1))
    return sum(stats.is_significant(p_value(old, new), level) for new in every) - 1


def limit(old: Counts, level: float) -> int:
    """The most passes with which a case stays a suspect.

    A case that usually passed must pass at least once, even if the baseline measured it too seldom for the test.
    """
    return max(most_passes(old, level), 0 if 2 * old.passed > old.measured else -1)


def is_broken(new: Counts, most: int) -> bool:
    return _passes_at_best(new) <= most


def is_cleared(new: Counts, most: int) -> bool:
    return new.passed > min(most, 2 * (new.measured - new.passed))


def samples_needed(level: float) -> int:
    """The fewest baseline samples against which a case that went from always to never is confirmed."""
    return next(samples for samples in count(1) if most_passes(Counts(samples, samples, samples), level) >= 0)
