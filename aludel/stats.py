"""The statistics behind the gates."""

from __future__ import annotations

import math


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
