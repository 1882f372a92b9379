"""How often a fall in a score is caught, in simulated builds: python -m tests.benchmarks.score_alarms [BUILDS]

The suite has 40 cases, scored as a judge would: 90, 95 or 100, but with a slip to between 0 and 60 now and then.
A fall makes slips more common. Each build records a new baseline, and gates each change against it with run_cases.
"""

import random
import sys
import time
from collections import Counter

from aludel import run_cases
from aludel.gates import permutation

USUAL_SLIPS = [0.03] * 32 + [0.3] * 8
POINTS_A_SLIP = 95 - 30
FALLS = (0, 5, 10)
SAMPLES = ((1, 1), (5, 5), (10, 1), (1, 5))  # The baseline's, and the gated run's.


def build(rng, fall, samples, baseline=None):
    def judge(context, assertion):
        slips = rng.random() < USUAL_SLIPS[int(context.output)] + fall / POINTS_A_SLIP
        return rng.randrange(0, 65, 5) if slips else rng.choice([90, 95, 100])

    cases = [{"id": number, "input": number} for number in range(len(USUAL_SLIPS))]
    checks = [{"id": "judge", "type": judge, "threshold": 80}]
    return run_cases(str, cases, assertions=checks, samples=samples, baseline=baseline)


def simulate(old_samples, new_samples, builds):
    """For each fall, the share of builds in which the score's p is at most 0.05, and in which the run regressed."""
    rng, alone, together = random.Random(1), Counter(), Counter()
    for _ in range(builds):
        baseline = build(rng, 0, old_samples)
        for fall in FALLS:
            compared = build(rng, fall, new_samples, baseline).comparison
            alone[fall] += compared["scores"][0]["p_value"] <= 0.05
            together[fall] += compared["verdict"] == "regressed"
    return [(alone[fall] / builds, together[fall] / builds) for fall in FALLS]


def seconds(cases, samples):
    rng = random.Random(1)
    pairs = Counter(tuple(tuple(rng.uniform(0, 100) for _ in range(samples)) for _ in "ab") for _ in range(cases))
    started = time.process_time()
    permutation.p_lower(pairs, 0.05)
    return time.process_time() - started


def main(builds=400):
    slowest = max(seconds(cases, samples) for cases in (500, 1000) for samples in (1, 5, 20))
    print(f"The test takes at most {slowest:.2f} s for up to 1,000 cases.\n")
    print("| samples, old and new | nothing changed | 5 points lower | 10 points lower |\n|---|---|---|---|")
    false_alarms = []
    for old, new in SAMPLES:
        shares = simulate(old, new, builds)
        print(f"| {old} and {new} | {' | '.join(f'{alone:.1%} / {both:.1%}' for alone, both in shares)} |", flush=True)
        false_alarms += shares[0]
    return 0 if slowest <= 1 and max(false_alarms) <= 0.05 else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
