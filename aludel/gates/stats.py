"""The statistics behind the gates."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ..core import values
from ..core.errors import invalid

MAX_NAMED = 30  # Ids in one sentence.
Stratum = tuple[int, int, int, int]  # One case: the baseline's passes and attempts, then the new run's.


def rounded(value: float, decimals: int) -> float:
    """A figure from 0 to 100, rounded so that only a perfect one is 100."""
    short = round(value, decimals)
    return round(100 - 10**-decimals, decimals) if short == 100 and value < 100 - 1e-9 else short


def wilson(passed: int, total: int, confidence: float = 0.95) -> tuple[float, float]:
    """The two-sided score interval for a proportion (Wilson, 1927)."""
    if not total:
        return 0.0, 1.0
    z = 1.959963984540054
    if confidence != 0.95:
        from statistics import NormalDist

        z = -NormalDist().inv_cdf((1 - confidence) / 2)
    centre, scale = passed + z * z / 2, total + z * z
    spread = z * math.sqrt(passed * (total - passed) / total + z * z / 4)
    return (centre - spread) / scale if passed else 0.0, (centre + spread) / scale if passed < total else 1.0


def pass_at(k: int, passes: int, samples: int) -> float:
    """The unbiased estimate that one of k attempts passes (Chen et al., 2021, arXiv:2107.03374)."""
    return 1 - pass_all(k, samples - passes, samples)


def pass_all(k: int, passes: int, samples: int) -> float:
    """The unbiased estimate that all of k attempts pass, or pass^k (Yao et al., 2024, arXiv:2406.12045)."""
    return math.comb(passes, k) / math.comb(samples, k)


def is_significant(p: float, alpha: float) -> bool:
    return p <= alpha * (1 + 1e-9)  # A p that equals alpha must not miss it by rounding.


def _pass_distribution(stratum: Stratum) -> tuple[int, list[float]]:
    """The fewest passes that the new run could have had, and the chance of each count from there up."""
    old_passes, old_attempts, new_passes, new_attempts = stratum
    passes, attempts = old_passes + new_passes, old_attempts + new_attempts
    fewest, ways = max(0, passes - old_attempts), math.comb(attempts, passes)
    counts = range(fewest, min(passes, new_attempts) + 1)
    return fewest, [math.comb(new_attempts, k) * math.comb(old_attempts, passes - k) / ways for k in counts]


def varying(strata: Mapping[Stratum, int]) -> dict[Stratum, int]:
    """The cases with both a pass and a failure. The others say nothing about a change."""
    return {s: n for s, n in strata.items() if s[1] and s[3] and 0 < s[0] + s[2] < s[1] + s[3]}


def p_fewer(strata: Mapping[Stratum, int], exact_up_to: int = 500) -> float:
    """The chance of at most this many passes in the new run, if nothing changed.

    This is the one-sided exact form (Birch, 1964) of the stratified test of Mantel and Haenszel (1959): given a case's
    passes over both runs, the new run's share is hypergeometric. ``strata`` counts the cases with each outcome.
    """
    cases = [(stratum[2], *_pass_distribution(stratum), n) for stratum, n in sorted(varying(strata).items())]
    seen = sum(n * (passes - fewest) for passes, fewest, _, n in cases)
    if sum(n for *_, n in cases) > exact_up_to:
        mean = variance = 0.0
        for _, _, chances, n in cases:
            centre = sum(k * chance for k, chance in enumerate(chances))
            mean += n * centre
            variance += n * sum((k - centre) ** 2 * chance for k, chance in enumerate(chances))
        return math.erfc((mean - seen - 0.5) / math.sqrt(2 * variance)) / 2  # With continuity correction.
    sums = [1.0]  # The chance of each total so far. Totals above the one seen are never needed.
    for _, _, chances, n in cases:
        for _ in range(n):
            longer = [0.0] * min(len(sums) + len(chances) - 1, seen + 1)
            for k, chance in enumerate(chances):
                longer[k : k + len(sums)] = [a + chance * b for a, b in zip(longer[k:], sums, strict=False)]
            sums = longer
    return min(1.0, math.fsum(sums))


def p_more(strata: Mapping[Stratum, int]) -> float:
    return p_fewer({(old_n - old, old_n, new_n - new, new_n): n for (old, old_n, new, new_n), n in strata.items()})


def least_p(strata: Mapping[Stratum, int]) -> float:
    """The smallest ``p_fewer`` that these passes could have given, had they all fallen to the baseline."""
    return math.prod(_pass_distribution(stratum)[1][0] ** n for stratum, n in varying(strata).items())


def show_p(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.4g}"


def percent(part: float, whole: float = 100, bar: float = 0) -> str:
    """A share with one decimal, or with as many as keep it apart from none, from all, and from the share ``bar``."""
    share, decimals = round(100 * part / whole, 10) if whole else 0.0, 1
    marks = [mark for mark in (0, 100, round(100 * bar, 10)) if mark != share]
    while any((round(share, decimals) - mark) * (share - mark) <= 0 for mark in marks):
        decimals += 1
    return f"{share:.{decimals}f}%"


def read_probability(value: Any, what: str) -> float:
    if not 0 < values.number(value, what, 0, 1) < 1:
        raise invalid(f"{what} must be above 0 and below 1.")
    return values.number(value, what)


def listed(ids: Sequence[str], limit: int = MAX_NAMED) -> str:
    return ", ".join(ids[:limit]) + (f" and {len(ids) - limit:,} more" if len(ids) > limit else "")
