"""Tell when a judge's preferences show nothing, because it chose by position."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ...core.results import CheckResult

ENOUGH_PAIRS = 10
# By the choices with the output first and then second. Any others are a tie.
RESULTS: dict[tuple[str, ...], str] = {("first", "second"): "wins", ("second", "first"): "losses"}


def is_order_dependent(choices: tuple[str, ...]) -> bool:
    """Whether the judge chose the same place both times, and so each text once."""
    return choices in (("first", "first"), ("second", "second"))


def pairs_in(results: Iterable[CheckResult]) -> Iterator[tuple[CheckResult, tuple[str, ...]]]:
    """Each preference that was measured, at any depth, with the judge's choices. Equal texts have none."""
    for result in results:
        if result.type == "preference" and "choices" in result.metadata:
            yield result, tuple(result.metadata["choices"])
        yield from pairs_in(result.inner)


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
                    judge = check.evaluator.provider or "", check.evaluator.model or ""
                    for group in (("check", whole.label), ("judge", *judge)):
                        self._judged[group] += 1
                        self._by_position[group] += is_order_dependent(choices)

    def problem(self) -> str | None:
        """Why the preferences show nothing: over half of ten or more went by position, or all of one judge's did."""
        for group, judged in self._judged.items():
            flipped = self._by_position[group]
            if (judged >= ENOUGH_PAIRS and 2 * flipped > judged) or (group[0] == "judge" and flipped == judged):
                hint = "use a stronger judge or a sharper rubric, or judge more cases in one run"
                return f"The judge chose by position in {flipped:,} of {judged:,} pairs, which shows nothing; {hint}"
        return None
