"""The one-sided permutation test of scores within cases (Fisher, 1935; Pitman, 1937).

If nothing changed, a case's new scores are a random draw from its old and new ones together. The statistic is the sum,
over the cases, of the new mean less the old one.
"""

import math
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from operator import add, itemgetter
from typing import NamedTuple

Scores = tuple[float, ...]
NORMAL_PAST = 500  # Cases that vary. With fewer, skewed scores make the normal approximation cry wolf.
_EXACT_STEPS = 100_000
_MAX_SUBSETS = 1000  # Of one case. Where it has more, this many random ones stand for all.


class _Case(NamedTuple):
    """A case's scores as whole numbers, weighted so that the sum of the new ones is its part of the statistic."""

    pool: list[int]  # The new ones come first.
    size: int  # How many are new.


def p_lower(pairs: Mapping[tuple[Scores, Scores], int], level: float) -> float:
    """The chance of new scores this low. ``pairs`` counts the cases with each old and new scores.

    Where it is found by drawing, there are enough draws for it to come well below ``level``.
    """
    varying = sorted((pair, count) for pair, count in pairs.items() if len({*pair[0], *pair[1]}) > 1)
    unit = math.lcm(*(len(scores) for pair, _ in varying for scores in pair))
    cases = []
    for (old, new), count in varying:
        weight = unit // len(old) + unit // len(new)
        cases += [_Case([round(score * 1e9) * weight for score in (*new, *old)], len(new))] * count
    seen = sum(sum(case.pool[: case.size]) for case in cases)
    if len(cases) > NORMAL_PAST:
        return _normal_p(cases, seen)
    exact = _exact_p(cases, seen)
    if exact is not None:
        return exact
    draws = max(1999, min(19_999, 200_000 // len(cases)), min(999_999, math.ceil(10 / level)))
    return _monte_carlo_p(cases, seen, draws)


def least_p(pairs: Mapping[tuple[Scores, Scores], int]) -> float:
    """The least p that any scores could give with this many cases and samples."""
    return math.prod(math.comb(len(old) + len(new), len(new)) ** -count for (old, new), count in pairs.items())


def _exact_p(cases: list[_Case], seen: int) -> float | None:
    """Work out the chance of each total; or give up, once that has taken too many steps."""
    totals: dict[int, float] = {0: 1.0}
    steps = 0
    for pool, size in cases:
        ways = math.comb(len(pool), size)
        if (steps := steps + ways) > _EXACT_STEPS:
            return None
        sums = Counter(map(sum, combinations(pool, size)))
        if (steps := steps + len(totals) * len(sums)) > _EXACT_STEPS:
            return None
        longer: dict[int, float] = {}
        for total, chance in totals.items():
            for part, count in sums.items():
                longer[total + part] = longer.get(total + part, 0.0) + chance * count / ways
        totals = longer
    return min(1.0, math.fsum(chance for total, chance in totals.items() if total <= seen))


def _monte_carlo_p(cases: list[_Case], seen: int, draws: int) -> float:
    """The share of seeded draws that are as low, with the run itself counted as one (Phipson and Smyth, 2010)."""
    rng, totals = random.Random(0), [0] * draws
    for pool, size in cases:
        shuffled = [*rng.sample(pool, len(pool)), 0]
        sums = [sum(take(shuffled)) for take in _subset_getters(len(pool), size)]
        totals = list(map(add, totals, rng.choices(sums, k=draws)))
    return (1 + sum(total <= seen for total in totals)) / (1 + draws)


@lru_cache(maxsize=16)
def _subset_getters(length: int, size: int) -> list[Callable[[list[int]], Sequence[int]]]:
    """Functions that each take a subset of a pool, and the zero after it, so that one item is a tuple too."""
    if math.comb(length, size) <= _MAX_SUBSETS:
        return [itemgetter(*subset, length) for subset in combinations(range(length), size)]
    rng = random.Random(0)
    return [itemgetter(*rng.sample(range(length), size), length) for _ in range(_MAX_SUBSETS)]


def _normal_p(cases: list[_Case], seen: int) -> float:
    mean = variance = 0.0
    for pool, size in cases:
        centre = sum(pool) / len(pool)
        mean += size * centre
        variance += size * (len(pool) - size) * sum((one - centre) ** 2 for one in pool) / len(pool) / (len(pool) - 1)
    return math.erfc((mean - seen) / math.sqrt(2 * variance)) / 2 if variance else 1.0
