"""A cap on what one command spends, on model and judges together."""

from __future__ import annotations

import threading
from decimal import Decimal

from ..errors import AludelError, invalid
from ..errors.safe_text import quote
from ..providers.spec import Provider, traits
from .attempt import Done


def _unpriced(name: str) -> AludelError:
    cure = "it needs a pricing and replies that count tokens, or a callback that returns Response(cost_usd=...)"
    return invalid(f"--max-cost cannot hold, as the cost of {quote(name)} is unknown; {cure}.")


def require_price(provider: Provider) -> None:
    """Refuse a provider that is sure to give no cost. For the others, the first answer shows whether they do."""
    if not (provider.pricing or traits(provider).may_know_cost):
        raise _unpriced(provider.name)


class Budget:
    def __init__(self, limit: Decimal | None) -> None:
        self._limit, self._spent, self._lock = limit, Decimal(0), threading.Lock()

    def is_spent(self) -> bool:
        return self._limit is not None and self._spent >= self._limit

    def charge(self, done: Done) -> AludelError | None:
        """Count an attempt. An error comes back if the count can no longer be trusted."""
        if self._limit is None:
            return None
        with self._lock:
            self._spent += done.spent
        return _unpriced(done.unpriced) if done.unpriced else None
