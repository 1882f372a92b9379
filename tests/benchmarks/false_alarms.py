"""How often the regression gate is red, in simulated builds: python -m tests.benchmarks.false_alarms [BUILDS]

The suite has 100 cases, of which 80 pass 99% of the time and 20 pass 70%. A broken case falls to 5%.
Each build records a new baseline, and then gates each change against it with run_cases.
"""

import random
import sys

from aludel import run_cases

HEALTHY = [0.99] * 80 + [0.7] * 20
COINS = [0.5] * 100
CHANGES = {
    "nothing changed": HEALTHY,
    "1 broken": [0.05, *HEALTHY[1:]],
    "3 broken": [0.05] * 3 + HEALTHY[3:],
    "all 10 points worse": [chance - 0.1 for chance in HEALTHY],
}
GATES = {  # The baseline's samples, and the options of the gated run.
    "5 samples against a baseline of 5": (5, {"samples": 5}),
    "`--confirm`, 1 sample against a baseline of 10": (10, {"samples": 1, "confirm": True}),
    "`--confirm`, 2 samples against a baseline of 10": (10, {"samples": 2, "confirm": True}),
}
POLICY = {"rules": [{"id": "steady", "type": "no_regression", "optional": True}]}


def build(rng, chances, **options):
    """A run, and the calls that it made for each case."""
    calls = 0

    def app(text):
        nonlocal calls
        calls += 1
        return "yes" if rng.random() < chances[int(text)] else "no"

    cases = [{"id": number, "input": number, "expected": "yes"} for number in range(len(chances))]
    return run_cases(app, cases, policy=POLICY, **options), calls / len(chances)


def simulate(before, changes, baseline_samples, options, builds, seed=1):
    """For each change, the share of red builds; and the mean calls for each case under the first."""
    rng, reds, calls = random.Random(seed), [0] * len(changes), 0
    for _ in range(builds):
        baseline, _ = build(rng, before, samples=baseline_samples)
        runs = [build(rng, chances, baseline=baseline, **options) for chances in changes]
        reds = [red + (not run.ok) for red, (run, _) in zip(reds, runs, strict=True)]
        calls += runs[0][1]
    return [red / builds for red in reds], calls / builds


def main(builds=500):
    print(f"| gate | calls a case, unchanged | {' | '.join(CHANGES)} |\n|---|---|---|---|---|---|")
    rows = []
    for name, gate in GATES.items():
        reds, calls = simulate(HEALTHY, list(CHANGES.values()), *gate, builds)
        print(f"| {name} | {calls:.2f} | {' | '.join(f'{red:.1%}' for red in reds)} |", flush=True)
        rows.append((reds, calls))
    (on_coins,), _ = simulate(COINS, [COINS], *list(GATES.values())[1], builds)
    print(f"\nThe second gate on cases that are all coin flips, with nothing changed: {on_coins:.1%}")
    (unchanged, one_broken, *_), calls = rows[1]
    return 0 if max(unchanged, on_coins) <= 0.05 and calls <= 1.2 and one_broken >= 0.9 else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
