"""A cap on what one command spends, on model and judges together."""

import threading
from decimal import Decimal

from ..core.decimals import CONTEXT, with_decimal_context
from ..core.errors import AludelError, invalid
from ..core.safe_text import quote
from ..providers.spec import Provider, traits
from .attempt import Finished
from .options import Options


def _unpriced(name: str) -> AludelError:
    hint = "it needs a pricing and replies that count tokens, or a callback that returns Response(cost_usd=...)"
    return invalid(f"--max-cost cannot hold, as the cost of {quote(name)} is unknown; {hint}.")


def require_price(provider: Provider) -> None:
    """Refuse a provider that is sure to give no cost. For the others, the first answer shows whether they do."""
    if not (provider.pricing or traits(provider).may_know_cost):
        raise _unpriced(provider.name)


class Budget:
    """Reserves the highest cost seen so far for each attempt in flight. Until one has a cost, they go one at a time."""

    def __init__(self, options: Options) -> None:
        self._limit = None if options.offline else options.cost_limit
        self._spent, self._in_flight = Decimal(0), 0
        self._highest: Decimal | None = None
        self._changed = threading.Condition()

    def is_spent(self) -> bool:
        return self._limit is not None and self._spent >= self._limit

    @with_decimal_context
    def _has_room(self) -> bool:
        if self._limit is None or not self._in_flight or self.is_spent():
            return True
        return self._highest is not None and self._spent + self._in_flight * self._highest < self._limit

    def reserve(self) -> None:
        """Wait until another attempt may start, or the money is gone."""
        if self._limit is not None:
            with self._changed:
                self._changed.wait_for(self._has_room)
                self._in_flight += 1

    def release(self) -> None:
        if self._limit is not None:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def charge(self, done: Finished) -> AludelError | None:
        """Count an attempt. An error comes back if the count can no longer be trusted."""
        if self._limit is None:
            return None
        with self._changed:
            self._spent = CONTEXT.add(self._spent, done.spent)
            if done.spent or (done.attempt and not done.was_free and not done.attempt.is_error):
                self._highest = max(self._highest or Decimal(0), done.spent)
        return _unpriced(done.unpriced) if done.unpriced else None
