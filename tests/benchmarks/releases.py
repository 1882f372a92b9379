"""Processor time beside another checkout: python -m tests.benchmarks.releases CHECKOUT FILE...

CHECKOUT holds an earlier release, as made by `git worktree add`. Each FILE has real outputs, as for
tests.benchmarks.answers. The two take turns, each in a fresh process, and each figure is the best of five.
"""

import json
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from ..support import COMMAND, ROOT
from .answers import labelled
from .speed import measure

ROWS, TESTS, CHARACTERS = 20_000, 2000, 5000
EACH_CASE = f"""
from aludel import EvaluationTestCase, each_case

def answer(text):
    return f"You asked about {{text}}."

@each_case(answer, [(f"item {{n}}", f"item {{n}}") for n in range({TESTS})])
class Test(EvaluationTestCase):
    pass
"""
PROSE = """
import json
from aludel.metrics import evaluate

for output, expected in json.load(open("prose.json")):
    evaluate(output, {"type": "contains", "ignore_case": True, "as_answer": True, "value": expected})
"""


def write_inputs(folder, rows):
    with open(folder / "log.jsonl", "w") as log:
        for n, (output, (expected, *accepted), _) in enumerate(islice(cycle(rows), ROWS)):
            row = {"id": n, "input": f"Question {n}?", "output": output, "expected": expected, "accepted": accepted}
            log.write(json.dumps(row) + "\n")
    text = "\n\n".join(output for output, _, _ in rows if len(output) > 200)
    pieces = [text[start : start + CHARACTERS] for start in range(0, len(text) - CHARACTERS, CHARACTERS // 4)]
    prose = [(piece, answers[0]) for piece, (_, answers, _) in zip(pieces[:1000], cycle(rows[::7]), strict=False)]
    (folder / "prose.json").write_text(json.dumps(prose))
    (folder / "prose.py").write_text(PROSE)
    (folder / "test_each.py").write_text(EACH_CASE)
    return len(prose)


def main(checkout, paths):
    print("| workload | earlier | now | now / earlier |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        texts = write_inputs(folder, [row for path in paths for row in labelled(path)])
        workloads = {
            f"a log of {ROWS:,} real outputs": [*COMMAND, "eval", "log.jsonl", "--provider", "recorded"],
            f"the implied check on {texts} texts of {CHARACTERS:,} characters": [sys.executable, "prose.py"],
            f"{TESTS:,} tests of each_case": [sys.executable, "-m", "unittest", "test_each.py"],
        }
        for label, command in workloads.items():
            times = {checkout: [], ROOT: []}
            for tree in [*times] * 5:
                for stored in folder.glob(".aludel/*"):
                    stored.unlink()
                times[tree].append(measure(command, folder, tree, codes=(0, 1)).processor_seconds)
            earlier, now = min(times[checkout]), min(times[ROOT])
            print(f"| {label} | {earlier:.2f} s | {now:.2f} s | {now / earlier:.2f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:]) if sys.argv[2:] else sys.exit(__doc__)
