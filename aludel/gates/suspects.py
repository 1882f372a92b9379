"""The cases that may have broken, and what their confirming attempts show."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..records.runs import BrokenCase, FallenCase
from . import confirmation
from .confirmation import Counts
from .scores import WORST
from .stats import is_significant


class Suspect(NamedTuple):
    """A paired case with a planned attempt that did not pass."""

    case_id: str
    position: int
    old: Counts
    planned: Counts
    new: Counts  # With the confirming attempts.

    def fall(self) -> tuple[float, int]:
        """How far its pass rate fell in the planned attempts. Among equals, the earlier case ranks higher."""
        if not self.planned.measured:
            return 0.0, -self.position
        return self.old.passed / self.old.measured - self.planned.passed / self.planned.measured, -self.position

    def has_fallen(self) -> bool:
        """Whether its pass rate is lower than the baseline's, both with and without the confirming attempts."""
        return self.fall()[0] > 0 and self.new.passed * self.old.measured < self.old.passed * self.new.measured

    def as_fallen(self) -> FallenCase:
        return FallenCase(self.case_id, self.old.passed, self.old.measured, self.new.passed, self.new.measured)


@dataclass
class Decisions:
    """What became of the suspects."""

    broken: list[BrokenCase] = field(default_factory=list)
    cleared: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)  # They lack attempts.
    untestable: list[str] = field(default_factory=list)  # They never pass, but their baseline is too small to test.


def decide(suspects: Sequence[Suspect], level: float) -> Decisions:
    """Test each suspect at this level."""
    found = Decisions()
    for suspect in suspects:
        most = confirmation.limit(suspect.old, level)
        if confirmation.is_broken(suspect.new, most):
            p_value = confirmation.p_value(suspect.old, suspect.new)
            if is_significant(p_value, level):
                found.broken.append(BrokenCase(**vars(suspect.as_fallen()), p_value=p_value))
            else:
                found.untestable.append(suspect.case_id)
        elif not confirmation.is_cleared(suspect.new, most):
            found.undecided.append(suspect.case_id)
        elif suspect.new.passed > suspect.planned.passed:
            found.cleared.append(suspect.case_id)
    return found


def fell_most(suspects: Sequence[Suspect], decided: Decisions) -> list[FallenCase]:
    """The broken cases come first. The cleared ones come last, and only if no broken case explains the verdict."""
    broken, cleared = {case.test_case_id for case in decided.broken}, set(decided.cleared)
    fell = [one for one in suspects if one.case_id in broken or one.has_fallen()]
    if broken:
        fell = [one for one in fell if one.case_id not in cleared]
    worst = heapq.nlargest(WORST, fell, lambda one: (one.case_id in broken, one.case_id not in cleared, one.fall()))
    return [one.as_fallen() for one in worst]
