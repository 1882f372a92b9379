"""How often each kind of gate is red, in simulated builds: python -m tests.benchmarks.false_alarms

The suite has 100 cases, of which 80 pass 99% of the time and 20 pass 70%. A build draws both runs afresh.
"Broken" means that five of the reliable cases fall to 5%.
"""

import random
import sys

from aludel.gates.comparison import Comparison, baseline
from aludel.gates.sampling import fold
from aludel.gates.summary import Tally

HEALTHY = [0.99] * 80 + [0.7] * 20
BROKEN = [0.05] * 5 + HEALTHY[5:]
UNUSED = dict.fromkeys(("error", "score", "cost_usd", "input_tokens", "output_tokens", "latency_ms", "artifacts"))


def draw(rng, chances, samples):
    tally, results = Tally(), []
    for number, chance in enumerate(chances):
        passes = [rng.random() < chance for _ in range(samples)]
        attempts = [
            {
                **UNUSED,
                "attempt": 1,
                "output": "",
                "metadata": {},
                "passed": p,
                "status": "passed" if p else "failed",
                "assertion_results": [],
            }
            for p in passes
        ]
        results.append(fold({"id": number, "metadata": {}}, attempts, {"samples": samples, "reducer": "all"}))
        tally.add({"assertions": []}, results[-1])
    return results, tally.summary()


def red_shares(chances, samples, builds, seed=1):
    """The share of red builds for: every case must pass; the pass rate may not fall; aludel's comparison."""
    rng, reds = random.Random(seed), []
    for _ in range(builds):
        (old, old_summary), (new, summary) = draw(rng, HEALTHY, samples), draw(rng, chances, samples)
        pairs = Comparison(baseline("old", old_summary, True, old))
        for result in new:
            pairs.add(result)
        regressed = pairs.conclude(summary, True)["verdict"] == "regressed"
        reds.append((summary["failed"] > 0, summary["passed"] < old_summary["passed"], regressed))
    return [sum(column) / builds for column in zip(*reds, strict=True)]


def main(builds=4000):
    print("| samples | every case must pass | pass rate below baseline | `no_regression` |", end=" ")
    print("`no_regression`, five cases broken |")
    print("|---|---|---|---|---|")
    held = True
    for samples in (1, 3, 5):
        shares = [*red_shares(HEALTHY, samples, builds), red_shares(BROKEN, samples, builds)[2]]
        print(f"| {samples} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")
        held &= shares[2] <= 0.05 and (samples < 5 or shares[3] >= 0.88)
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
