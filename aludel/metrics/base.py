"""What a metric is."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..records import Context, Json


@dataclass(frozen=True)
class Verdict:
    """What a custom metric may return. ``reason`` is printed in CI logs, so keep model text in ``metadata``."""

    score: float
    reason: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)


class Outcome(NamedTuple):
    passed: bool
    score: float
    reason: str
    metadata: Json | None = None


def binary(passed: bool, reason: str) -> Outcome:
    return Outcome(passed, 100.0 if passed else 0.0, reason)


class Metric(NamedTuple):
    """A built-in metric. Each of ``keys`` maps to a function that checks the key's value and returns it."""

    run: Callable[[Context, Json], Outcome] | None  # None for the judge, which needs a bench as well.
    keys: Mapping[str, Callable[[Any, str], Any]]
    required: tuple[str, ...] = ()
    reads: str | None = None  # The key that the context's ``expected`` stands in for.
    whole: Callable[[Json], None] | None = None  # Checks what no single key can.
