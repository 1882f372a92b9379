"""A cap on what one command spends, on model and judges together."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from ..core.decimals import CONTEXT, exactly
from ..core.errors import AludelError, invalid
from ..core.safe_text import quote
from ..gates.sampling import is_error
from ..providers.spec import Provider, traits
from .attempt import Finished
from .options import Options


def _unpriced(name: str) -> AludelError:
    cure = "it needs a pricing and replies that count tokens, or a callback that returns Response(cost_usd=...)"
    return invalid(f"--max-cost cannot hold, as the cost of {quote(name)} is unknown; {cure}.")


def require_price(provider: Provider) -> None:
    """Refuse a provider that is sure to give no cost. For the others, the first answer shows whether they do."""
    if not (provider.pricing or traits(provider).may_know_cost):
        raise _unpriced(provider.name)


class Budget:
    """Attempts in flight count as the dearest so far. Until one has shown a cost, they go one at a time."""

    def __init__(self, options: Options) -> None:
        self._limit = None if options.offline else options.cost_limit
        self._spent, self._in_flight = Decimal(0), 0
        self._dearest: Decimal | None = None
        self._changed = threading.Condition()

    def is_spent(self) -> bool:
        return self._limit is not None and self._spent >= self._limit

    @exactly
    def _has_room(self) -> bool:
        if self._limit is None or not self._in_flight or self.is_spent():
            return True
        return self._dearest is not None and self._spent + self._in_flight * self._dearest < self._limit

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Wait until another attempt may start, or the money is gone."""
        if self._limit is None:
            yield
            return
        with self._changed:
            self._changed.wait_for(self._has_room)
            self._in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def charge(self, done: Finished) -> AludelError | None:
        """Count an attempt. An error comes back if the count can no longer be trusted."""
        if self._limit is None:
            return None
        with self._changed:
            self._spent = CONTEXT.add(self._spent, done.spent)
            if done.spent or (done.attempt and not done.was_free and not is_error(done.attempt)):
                self._dearest = max(self._dearest or Decimal(0), done.spent)
        return _unpriced(done.unpriced) if done.unpriced else None
