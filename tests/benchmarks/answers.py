"""How often the check that a bare ``expected`` implies is wrong: python -m tests.benchmarks.answers FILE...

Each FILE is a copy that you have downloaded of one of these:

- grade_school_math/data/example_model_solutions.jsonl of openai/grade-school-math, which its authors labelled.
- A chain-of-thought file under code-davinci-002-outputs of suzgunmirac/BIG-Bench-Hard. An output is right if the text
  after its last "the answer is" equals the target.
- JSON Lines of `{input, accepted, output, label}`, made from the answers that people labelled in ehsk/OpenQA-eval or
  wangcunxiang/QA-Eval, or from the published outputs of TIGER-AI-Lab/MMLU-Pro.
"""

import json
import sys
from pathlib import Path

from aludel import calibrate


def labelled(path):
    """Each output, with the answers that would do and whether it is right."""
    text = Path(path).read_text(encoding="utf-8")
    if path.endswith(".jsonl"):
        for row in map(json.loads, text.splitlines()):
            if "accepted" in row:
                yield row["output"], row["accepted"], row["label"]
            for solved in (value for value in row.values() if isinstance(value, dict)):
                yield solved["solution"], [row["ground_truth"]], solved["is_correct"]
    else:
        for row in json.loads(text)["outputs"]:
            stated = row["prediction"].rpartition("the answer is")[2].strip().rstrip(".")
            yield row["prediction"], [row["target"]], stated == row["target"]


def main(paths):
    print("| file | wrong answers passed | right answers failed | errors |\n|---|---|---|---|")
    for path in paths:
        cases = (
            {"id": number, "input": "", "output": output, "accepted": accepted, "label": label}
            for number, (output, accepted, label) in enumerate(labelled(path))
        )
        found = calibrate(cases, repository=":memory:")
        passed, failed = found["false_passes"], found["false_fails"]
        counts = f"{passed} of {passed + found['true_fails']} | {failed} of {failed + found['true_passes']}"
        print(f"| {Path(path).name} | {counts} | {found['errored']} |")


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
