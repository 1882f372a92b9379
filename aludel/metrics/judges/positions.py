"""Tell when a judge's preferences show nothing, because it chose by position."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ...gates.sampling import check_name
from ...records.results import CheckResult
from .preference import is_order_dependent, pairs_in

ENOUGH_PAIRS = 10


class Positions:
    """Counts the pairs that were judged and those that went by position, for each judge and for each check."""

    def __init__(self, checks: Iterable[CheckResult] = ()) -> None:
        self._judged: Counter[tuple[str, ...]] = Counter()
        self._by_position: Counter[tuple[str, ...]] = Counter()
        self.add(checks)

    def add(self, checks: Iterable[CheckResult]) -> None:
        for whole in checks:
            for check, choices in pairs_in([whole]):
                if choices:
                    judge = check["evaluator"].get("provider", ""), check["evaluator"].get("model", "")
                    for group in (("check", check_name(whole)), ("judge", *judge)):
                        self._judged[group] += 1
                        self._by_position[group] += is_order_dependent(choices)

    def problem(self) -> str | None:
        """Why the preferences show nothing: over half of ten or more went by position, or all of one judge's did."""
        for group, judged in self._judged.items():
            flipped = self._by_position[group]
            if (judged >= ENOUGH_PAIRS and 2 * flipped > judged) or (group[0] == "judge" and flipped == judged):
                cure = "use a stronger judge or a sharper rubric, or judge more cases in one run"
                return f"The judge chose by position in {flipped:,} of {judged:,} pairs, which shows nothing; {cure}"
        return None
