"""How often a fall in a score is caught, in simulated builds: python -m tests.benchmarks.score_alarms [BUILDS]

The suite has 40 cases, scored as a judge would: 90, 95 or 100, but with a slip to between 0 and 60 now and then.
A fall makes slips more common. Each build draws a new baseline and a new run, and puts them to the gate's own tests.
"""

import random
import sys
import time
from collections import Counter

from aludel.gates import permutation, stats
from aludel.gates.confirmation import Counts
from aludel.gates.scores import TOLERANCE, ScoreComparison

USUAL_SLIPS = [0.03] * 32 + [0.3] * 8
POINTS_A_SLIP, THRESHOLD = 95 - 30, 80
SAMPLES = ((1, 1), (5, 5), (10, 1), (1, 5))  # The baseline's, and the gated run's.


def judged(rng, slips, samples):
    return tuple(rng.randrange(0, 65, 5) if rng.random() < slips else rng.choice([90, 95, 100]) for _ in range(samples))


def simulate(old_samples, new_samples, fall, builds):
    """The share of red builds: by a rule with no tolerance, by the default score test, and by that or the pass test."""
    rng, reds = random.Random(1), Counter()
    for _ in range(builds):
        scores, passes = ScoreComparison({}), Counter()
        for slips in USUAL_SLIPS:
            old, new = judged(rng, slips, old_samples), judged(rng, slips + fall / POINTS_A_SLIP, new_samples)
            before, after = (sum(score >= THRESHOLD for score in each) for each in (old, new))
            counts = Counts(before, old_samples, old_samples), Counts(after, new_samples, new_samples)
            scores.add("case", {"judge": old}, {"judge": new}, counts, new_samples)
            passes[before, old_samples, after, new_samples] += 1
        strict, usual = (scores.test("judge", points, 0.05).verdict == "regressed" for points in (0, TOLERANCE))
        reds.update(strict=strict, usual=usual, both=usual or stats.p_fewer(passes) <= 0.05)
    return [reds[gate] / builds for gate in ("strict", "usual", "both")]


def seconds(cases, samples):
    rng = random.Random(1)
    pairs = Counter(tuple(tuple(rng.uniform(0, 100) for _ in range(samples)) for _ in "ab") for _ in range(cases))
    started = time.process_time()
    permutation.p_lower(pairs, 0.05)
    return time.process_time() - started


def main(builds=2000):
    slowest = max(seconds(cases, samples) for cases in (500, 1000) for samples in (1, 5, 20))
    print(f"The test takes at most {slowest:.2f} s for up to 1,000 cases.\n")
    print("| samples, old and new | nothing changed | 5 points lower | 10 points lower |\n|---|---|---|---|")
    false_alarms = []
    for old, new in SAMPLES:
        shares = [simulate(old, new, fall, builds // 5 if fall else builds) for fall in (0, 5, 10)]
        cells = [" / ".join(f"{share:.1%}" for share in cell) for cell in shares]
        print(f"| {old} and {new} | {' | '.join(cells)} |", flush=True)
        false_alarms.append(shares[0][1])
    margin = 2 * (0.05 * 0.95 / builds) ** 0.5  # A test at exactly 5% is measured above it half of the time.
    return 0 if slowest <= 1 and max(false_alarms) <= 0.05 + margin else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
