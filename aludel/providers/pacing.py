"""Space out the calls to one provider, across all the threads of a process."""

import threading
from time import monotonic

from ..core.errors import STOPPED, NotMeasured
from .spec import Provider

FIRST_BACKOFF, MAX_BACKOFF = 0.25, 8  # Seconds.


def jitter(low: float, high: float) -> float:
    from random import SystemRandom  # It leaves the seeded generator of the user's tests alone.

    return SystemRandom().uniform(low, high)


def backoff(retry: int) -> float:
    """The seconds to wait after a failed try, counted from 0."""
    return min(FIRST_BACKOFF * 2.0**retry, MAX_BACKOFF) * jitter(0.75, 1)


class Pace:
    def __init__(self, requests_per_minute: float | None) -> None:
        self._interval = 60 / requests_per_minute if requests_per_minute else 0.0
        self._lock = threading.Lock()
        self._not_before = 0.0

    def hold(self, seconds: float) -> None:
        """Let no call start for this long."""
        with self._lock:
            self._not_before = max(self._not_before, monotonic() + seconds)

    def wait(self, closed: threading.Event, at_least: float = 0.0) -> None:
        """Return when it is the caller's turn. Waiting ends early, with an error, once ``closed`` is set."""
        delay = at_least
        while True:
            if delay > 0 and closed.wait(delay):
                raise NotMeasured(STOPPED, "was not called, as the run had stopped", fatal=True)
            with self._lock:
                moment = monotonic()
                delay = self._not_before - moment
                if delay <= 0:
                    self._not_before = moment + self._interval
                    return


_paces: dict[str, Pace] = {}


def pace_of(provider: Provider) -> Pace:
    """Shared by every use of the provider, since a rate limit outlasts one run or one assertion."""
    return _paces.setdefault(provider.id, Pace(provider.requests_per_minute))
