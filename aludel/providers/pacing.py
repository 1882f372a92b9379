"""Find the pace that a server allows: how many calls may be in flight, and how far apart they must start.

``Window`` and ``Spacing`` only decide, and are told the time. ``Pace`` and ``Slots`` make threads wait for them.
"""

import sys
import threading
from time import monotonic

from ..core.errors import STOPPED, NotMeasured

FIRST_BACKOFF, MAX_BACKOFF = 0.25, 8  # Seconds.
NARROWEST, WIDEST = 8, 384  # Calls in flight, under ``concurrency: auto``.
MAX_CONCURRENCY = 1024  # The most that a user may choose.
PATIENCE = 90  # Seconds since the last answer. Most rate limits count by the minute.


def jitter(low: float, high: float) -> float:
    from random import SystemRandom  # It leaves the seeded generator of the user's tests alone.

    return SystemRandom().uniform(low, high)


def backoff(retry: int) -> float:
    """The seconds to wait after a failed try, counted from 0."""
    return min(FIRST_BACKOFF * 2.0**retry, MAX_BACKOFF) * jitter(0.75, 1)


class _RecentMean:
    """The mean of about the last 16 values."""

    def __init__(self) -> None:
        self.value, self._count = 0.0, 0

    def add(self, value: float) -> None:
        self._count = min(self._count + 1, 16)
        self.value += (value - self.value) / self._count


class Window:
    """How many calls may be in flight, from ``least`` to ``most``.

    It is a multiple of the load under which recent calls started: eight times while they are as quick as under the
    least load, once if they take twice as long, and less if they take longer.
    """

    def __init__(self, least: int, most: int, timeout: float) -> None:
        self.size, self.least, self.most, self._timeout = least, least, most, timeout
        self._load, self._latency, self._unloaded_latency = _RecentMean(), _RecentMean(), _RecentMean()

    def answered(self, load: int, seconds: float) -> None:
        """Note a call that started as one of ``load`` in flight."""
        self._load.add(load)
        self._latency.add(max(seconds, 1e-6))
        if load <= self.least:
            self._unloaded_latency.add(seconds)
        speed = min(self._unloaded_latency.value / self._latency.value, 1)
        longest_queue = self._timeout / 2 / self._latency.value  # If all the added calls had to wait their turn.
        wanted = self._load.value * min(8 * speed**3, longest_queue)
        self.size = max(self.least, min(round(wanted), self.most))


class Spacing:
    """The time between the starts of calls. A 429 lengthens it, and answers shorten it again.

    The two balance where a third of calls are refused. So a busy server that refuses fewer, at any pace, slows nothing.
    """

    def __init__(self, least: float) -> None:
        self.next_start = 0.0
        self._least, self._interval = least, 0.0
        self._slowed_at = -1.0
        self._answers = self._refusals = 0  # Each in a row.

    def started(self, now: float) -> None:
        self.next_start = now + max(self._least, self._interval)

    def answered(self) -> None:
        self._answers, self._refusals = self._answers + 1, 0
        self._interval /= 1.08 + 0.003 * self._answers

    def refused(self, started: float, now: float) -> None:
        if started < self._slowed_at:  # It was sent at the pace that has since been given up.
            return
        self._slowed_at, self._answers, self._refusals = now, 0, min(self._refusals + 1, 50)
        if self._refusals <= 4:  # More in a row tell of a spent allowance, and not of the rate.
            self._interval = min(max(self._interval * 1.15, 0.003), MAX_BACKOFF)
        pause = min(self._interval / 8 * 1.4**self._refusals, MAX_BACKOFF)  # A refused call has used no turn.
        self.next_start = max(now + pause, started + self._least)


def _stopped() -> NotMeasured:
    return NotMeasured(STOPPED, "was not called, as the run had stopped", fatal=True)


class Pace:
    """Starts one provider's calls in turn, across all the threads of a process."""

    def __init__(self, requests_per_minute: float | None) -> None:
        self._spacing = Spacing(60 / requests_per_minute if requests_per_minute else 0.0)
        self._lock, self._queue = threading.Lock(), threading.Lock()
        self._held_until = 0.0
        self.answered_at = -float("inf")

    def hold(self, seconds: float) -> None:
        """Let no call start for this long."""
        with self._lock:
            self._held_until = max(self._held_until, monotonic() + seconds)

    def answered(self) -> None:
        with self._lock:
            self.answered_at = monotonic()
            self._spacing.answered()

    def refused(self, started: float) -> None:
        with self._lock:
            self._spacing.refused(started, monotonic())

    def wait(self, closed: threading.Event, at_least: float = 0.0) -> None:
        """Return when it is the caller's turn. Waiting ends early, with an error, once ``closed`` is set."""
        if at_least and closed.wait(at_least):
            raise _stopped()
        with self._queue:  # Only the first in line watches the clock.
            while True:
                with self._lock:
                    delay = max(self._spacing.next_start, self._held_until) - (now := monotonic())
                    if delay <= 0:
                        self._spacing.started(now)
                        return
                if closed.wait(min(delay, 0.004)):  # A refusal may bring the next start forward.
                    raise _stopped()


class Slots:
    """Keeps the calls in flight within a window."""

    def __init__(self, window: Window, closed: threading.Event) -> None:
        self.window, self._closed = window, closed
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self.taken = 0

    def take(self) -> None:
        with self._lock:
            while self.taken >= self.window.size:
                self._changed.wait()
                if self._closed.is_set():
                    self._changed.notify()
                    raise _stopped()
            self.taken += 1

    def give_back(self, load: int = 0, seconds: float | None = None) -> None:
        """With ``seconds``, the call was answered."""
        with self._lock:
            self.taken -= 1
            if seconds is not None and self.window.most > self.window.least:
                self.window.answered(load, seconds)
            self._changed.notify(max(self.window.size - self.taken, self._closed.is_set()))


_paces: dict[str, Pace] = {}


def pace_of(provider_id: str, requests_per_minute: float | None) -> Pace:
    """Shared by every use of the provider, since a rate limit outlasts one run or one assertion."""
    return _paces.setdefault(provider_id, Pace(requests_per_minute))


def most_connections(providers: int) -> int:
    """The widest window for each of so many providers. Together they leave half of the open files to the app."""
    if sys.platform == "win32":
        return WIDEST
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return WIDEST if limit < 0 else max(NARROWEST, min(WIDEST, limit // 2 // providers))
