"""The options of a run, as flags and keyword arguments give them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import invalid
from ..inputs.values import flag
from ..providers.pricing import money
from ..suites.reading import check_concurrency


@dataclass(frozen=True, kw_only=True)
class Options:
    provider: Any = None
    judge: Any = None
    samples: int | None = None
    reducer: str | None = None
    minimum_pass_rate: float | None = None
    concurrency: int | None = None
    baseline: Any = None
    reuse: Any = None
    offline: bool = False
    strict: bool | None = None
    max_cost: Any = None
    executor: Any = None
    shard: tuple[int, int] | None = None
    case: Sequence[str] | None = None
    where: Sequence[tuple[str, str]] | None = None
    started: Callable[[], None] | None = None  # Called once the run exists, before its first call.
    progress: Callable[[int, int], None] | None = None  # Called with the attempts made, and those there are to make.

    def __post_init__(self) -> None:
        check_concurrency(self.concurrency)
        if self.strict is not None:
            flag(self.strict, "'strict'")
        if self.offline and self.reuse is None:
            raise invalid("--offline has no answers to give; name a run with --reuse.")
        if self.max_cost is not None:
            vars(self)["max_cost"] = money(self.max_cost, "--max-cost")
