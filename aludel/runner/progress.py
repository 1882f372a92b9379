"""How far a run has come, in a line that can be read from any thread."""

from collections.abc import Sequence
from time import monotonic

from ..providers.spec import traits
from .scheduler import Made, Scheduler
from .setup import DEFAULT_CONCURRENCY

RECENT = 10  # Seconds.


class Progress:
    def __init__(self, scheduler: Scheduler, wanted: int) -> None:
        self._scheduler, self._wanted = scheduler, wanted
        self._started_at = self._last_at = monotonic()
        self._made = self._failed = self._errored = 0
        self._milliseconds = 0.0  # In the provider under test.

    def add(self, batch: Sequence[Made]) -> None:
        self._made, self._last_at = self._made + len(batch), monotonic()
        for made in batch:
            self._milliseconds += made.attempt.latency_ms or 0
            if not made.attempt.passed:
                self._errored += made.attempt.is_error
                self._failed += not made.attempt.is_error

    def _seconds_left(self) -> float:
        return (self._last_at - self._started_at) * (self._wanted - self._made) / self._made if self._made else 0

    def line(self) -> str:
        wanted = max(self._made, self._wanted)
        line = f"{self._made:,}/{wanted:,} attempts, {self._failed:,} failed, {self._errored:,} errored"
        if self._made > self._wanted:
            line += ", confirming"
        elif (left := self._seconds_left()) >= 1:
            line += f", about {left / 60:.0f} min left" if left > 120 else f", about {left:.0f} s left"
        trouble, quiet = self._scheduler.latest_trouble(), monotonic() - self._last_at
        if trouble and (trouble[0] > self._last_at or monotonic() - trouble[0] < RECENT):
            return f"{line}; waiting, as a provider {trouble[1]}"
        return f"{line}; waiting {quiet:.0f} s for a slow call" if quiet > RECENT else line

    def advice(self) -> str | None:
        """What would make a long run faster, if it spends its time in an app whose concurrency nobody chose."""
        setup = self._scheduler.setup
        if setup.concurrency or not traits(setup.provider).runs_user_code or self._seconds_left() < RECENT:
            return None
        at_once = 1 if self._scheduler.uses_callers_thread() else DEFAULT_CONCURRENCY
        if self._milliseconds / 1000 < 0.7 * at_once * (self._last_at - self._started_at):
            return None
        return f"The app is asked {at_once} at a time, which limits this run; if it can take more, raise --concurrency."
