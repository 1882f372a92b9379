"""Large logs, long histories and inline assertions: python -m tests.benchmarks.scale [ROWS]"""

import json
import random
import statistics
import sys
import tempfile
import timeit
import unittest
from pathlib import Path

from aludel import assert_evaluation
from aludel.metrics import Contains

from ..support import COMMAND
from .speed import HERE, measure

CHECKS = [{"type": "not_contains", "value": "forbidden"}, {"type": "regex", "value": r"order \d+"}]
EVAL = [*COMMAND, "eval", "suite.json", "--output", "report.json", "--db", "runs.db"]
HISTORY = """
import aludel
with aludel.Repository("history.db") as repository:
    for _ in range(10_000):
        aludel.run_cases("callback:html:escape", [("a", "a")], repository=repository)
"""


def write_log(folder, size):
    """Rows of about 500 bytes of made-up words. Half expect a word, and half a number."""
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlucmfwyp", k=rng.randint(2, 9))) for _ in range(5000)]
    with open(Path(folder, "log.jsonl"), "w") as log:
        for n in range(size):
            expected = rng.choice(words) + "ing" if n % 2 else str(rng.randrange(10_000))
            question, answer = (" ".join(rng.choices(words, k=length)) for length in (22, 40))
            row = {"id": f"row-{n}", "input": f"{question}?", "output": f"Your order {n} {answer} {expected}."}
            log.write(json.dumps({**row, "expected": expected}) + "\n")
    suite = {"schema_version": 1, "provider": "recorded", "cases": "log.jsonl", "assertions": CHECKS}
    Path(folder, "suite.json").write_text(json.dumps(suite))


def stored_bytes(folder):
    return sum(path.stat().st_size for path in Path(folder).glob("runs.db*"))


def against_the_floor(size=20_000, rounds=7):
    floor, ours = [], []
    with tempfile.TemporaryDirectory() as folder:
        write_log(folder, size)
        for _ in range(rounds):
            for path in Path(folder).glob("*.db*"):
                path.unlink()
            floor.append(measure([sys.executable, HERE / "log_floor.py"], folder).processor_seconds)
            ours.append(measure(EVAL, folder).processor_seconds)
        log, first = Path(folder, "log.jsonl").stat().st_size, stored_bytes(folder)
        measure(EVAL, folder)
        second = stored_bytes(folder) - first
    least, taken = statistics.median(floor), statistics.median(ours)
    print(f"{size:,} rows: {taken:.2f} s of processor time, {taken / least:.1f} times the floor's {least:.2f} s.")
    print(f"The database is {first / log:.2f} times the log, and a second run adds {second / log:.2f} times.\n")


def show(label, folder, command):
    usage = measure(command if isinstance(command, list) else [*COMMAND, *command.split(), "--db", "runs.db"], folder)
    print(f"| {label} | {usage.seconds:.1f} s | {usage.memory:.0f} MiB |", flush=True)


def at_size(rows):
    print("| command | time | peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write_log(folder, rows // 10)
        show(f"`eval`, {rows // 10:,} rows", folder, EVAL)
    with tempfile.TemporaryDirectory() as folder:
        write_log(folder, rows)
        show(f"`eval`, {rows:,} rows", folder, EVAL)
        show("`report` of that run", folder, "report latest")
        show("`export` of it", folder, "export suite-run latest --output run.json")
        show("`compare` of two such runs", folder, "compare latest latest")
        show("`compare` with that export", folder, "compare run.json latest")
        measure([sys.executable, "-c", HISTORY], folder)
        show("`list`, 10,000 stored runs", folder, [*COMMAND, "list", "--db", "history.db"])


def inline():
    test, check = unittest.TestCase(), Contains("Paris")
    calls = {
        "A `Contains` that is made once": lambda: assert_evaluation("It is Paris.", check),
        "A `Contains` that is made each time": lambda: assert_evaluation("It is Paris.", Contains("Paris")),
        "Its mapping": lambda: assert_evaluation("It is Paris.", {"type": "contains", "value": "Paris"}),
        "`assertIn`": lambda: test.assertIn("Paris", "It is Paris."),
    }
    rounds = [[timeit.timeit(call, number=5000) / 5000 for call in calls.values()] for _ in range(50)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    for label, seconds in zip(calls, best, strict=True):
        print(f"{label} takes {seconds * 1e6:.2f} microseconds inline, {seconds / best[-1]:.0f} times `assertIn`.")


if __name__ == "__main__":
    inline()
    against_the_floor()
    at_size(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
