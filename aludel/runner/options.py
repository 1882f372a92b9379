"""The options of a run, as flags and keyword arguments give them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..files.suites import check_concurrency


@dataclass(frozen=True, kw_only=True)
class Options:
    provider: Any = None
    judge: Any = None
    samples: int | None = None
    reducer: str | None = None
    minimum_pass_rate: float | None = None
    concurrency: int | None = None
    case: Sequence[str] | None = None
    where: Sequence[tuple[str, str]] | None = None
    progress: Callable[[int, int], None] | None = None  # Called with the attempts made, and those there are to make.

    def __post_init__(self) -> None:
        check_concurrency(self.concurrency)
