"""Large suites, long histories and inline assertions: python -m tests.benchmarks.scale"""

import sys
import tempfile
import timeit
import unittest

from ..support import COMMAND
from .speed import measure, write_suite

HISTORY = """
import aludel
with aludel.Repository("history.db") as repository:
    for _ in range(10_000):
        aludel.run_cases("callback:html:escape", [("a", "a")], repository=repository)
"""


def show(label, folder, command):
    seconds, memory = measure([*COMMAND, *command.split()], folder)
    print(f"| {label} | {seconds:.1f} s | {memory:.0f} MiB |", flush=True)


def main():
    print("| command | time | peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for size in (10_000, 100_000):
            write_suite(folder, size, "callback:html:escape", width=400)
            show(f"`eval`, {size:,} cases", folder, f"eval suite.json --output report.json --db {size}.db")
        for label, command in (
            ("`report` of that run", "report latest"),
            ("`export` of it", "export suite-run latest --output run.json"),
            ("`compare` of two such runs", "compare latest latest"),
            ("`compare` with that export", "compare run.json latest"),
        ):
            show(label, folder, f"{command} --db 100000.db")
        measure([sys.executable, "-c", HISTORY], folder)
        show("`list`, 10,000 stored runs", folder, "list --db history.db")

    from aludel import assert_evaluation

    plain, check = unittest.TestCase().assertIn, {"type": "contains", "value": "Paris"}
    calls = (lambda: assert_evaluation("It is Paris.", check)), (lambda: plain("Paris", "It is Paris."))
    ours, theirs = (min(timeit.repeat(call, number=20_000, repeat=7)) / 20_000 for call in calls)
    print(f"\nAn inline `contains` takes {ours * 1e6:.1f} microseconds, {ours / theirs:.0f} times `assertIn`.")


if __name__ == "__main__":
    main()
