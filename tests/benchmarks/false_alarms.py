"""How often the README's pull-request gate is red in simulated builds: python -m tests.benchmarks.false_alarms [BUILDS]

The suite has 60 cases that are right 90% of the time, and 1% of calls fail. Each build records a new baseline of ten
samples, and then gates each change against it, with the README's sampling and policy and no other option.
"""

import json
import random
import re
import sys

from aludel import run_cases

from ..support import ROOT

RECIPE = json.loads(re.search(r"```json file=gate.json\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1])
MAIN = [
    (f"q{number}", f"Question {number}", 0.9) for number in range(60)
]  # An id, an input, and how often it is right.
CHANGES = {
    "nothing": MAIN,
    "a case is added": [*MAIN, ("new", "A new question", 0.9)],
    "a case is renamed": [("renamed", *MAIN[0][1:]), *MAIN[1:]],
    "a case is reworded": [("q0", "In other words", 0.9), *MAIN[1:]],
    "a case always fails": [(*MAIN[0][:2], 0), *MAIN[1:]],
    "a case is right 30% of the time": [(*MAIN[0][:2], 0.3), *MAIN[1:]],
    "all are right 80% of the time": [(*case[:2], 0.8) for case in MAIN],
}


def build(rng, suite, **options):
    """A run, and the calls that it made for each case."""
    chances, calls = {text: chance for _, text, chance in suite}, []

    def app(text):
        calls.append(text)
        if rng.random() < 0.01:
            raise TimeoutError
        return "yes" if rng.random() < chances[text] else "no"

    cases = [{"id": case_id, "input": text, "expected": "yes"} for case_id, text, _ in suite]
    return run_cases(app, cases, policy=RECIPE["policy"], **RECIPE["sampling"], **options), len(calls) / len(suite)


def simulate(changes, builds, seed=1):
    """For each change: the share of red builds, that of builds which name the first case, and the calls a case."""
    rng, found = random.Random(seed), {name: [] for name in changes}
    for _ in range(builds):
        baseline, _ = build(rng, MAIN, samples=10)
        for name in changes:
            run, calls = build(rng, CHANGES[name], baseline=baseline)
            found[name].append(
                (not run.ok, any(one["test_case_id"] == "q0" for one in run.comparison["broken"]), calls)
            )
    return {name: [sum(column) / builds for column in zip(*rows, strict=True)] for name, rows in found.items()}


def main(builds=400):
    found = simulate(CHANGES, builds)
    print("| what changed | red builds | the case is named | calls a case |\n|---|---|---|---|")
    for name, (red, named, calls) in found.items():
        print(f"| {name} | {red:.1%} | {named:.1%} | {calls:.2f} |")
    unchanged, *edited, broken = list(found.values())[:5]
    is_quiet = unchanged[0] <= 0.03 and unchanged[2] <= 1.6 and all(red <= 0.05 for red, _, _ in edited)
    return 0 if is_quiet and broken[1] >= 0.97 else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
