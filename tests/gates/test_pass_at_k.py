"""pass@k and pass^k in the summary of a sampled run."""

import json
import random
from itertools import combinations
from pathlib import Path

import pytest

from aludel import run_cases

from ..support import cases, cli, report, scripted, suite, write

APP = """
def app(text, request):
    if text[request.attempt - 1] == "!":
        raise KeyboardInterrupt
    return text[request.attempt - 1]
"""


def sampled(*scripts):
    write("steps.py", APP)
    return suite([(one, "y") for one in scripts], provider="callback:steps.py:app", sampling={"samples": 2})


@pytest.mark.parametrize("seed", range(8))
def test_the_estimates_are_the_share_of_all_choices_of_k_attempts(seed):
    chance = random.Random(seed)
    samples = chance.randint(2, 9)
    scripts = ["".join(chance.choices("yne", [chance.random() * 4, 1, 0.3], k=samples)) for _ in range(6)]
    summary = run_cases(scripted, cases(*scripts), samples=samples).summary
    for key, holds in (("pass_at", any), ("pass_all", all)):
        assert list(summary[key]) == [str(k) for k in range(1, samples + 1)]
        for k in range(1, samples + 1):
            seen = [holds(step == "y" for step in some) for script in scripts for some in combinations(script, k)]
            assert summary[key][str(k)] == pytest.approx(100 * sum(seen) / len(seen), abs=0.0051)


def test_a_run_without_samples_has_none():
    assert "pass_at" not in run_cases(scripted, cases("y")).summary


def test_an_unfinished_case_counts_as_nothing():
    cli("eval", sampled("yy", "y!"), "--concurrency", "1", code=130)
    summary = report("report", "latest", code=1)["summary"]
    assert (summary["pending"], summary["pass_at"], summary["pass_all"]) == (1, *[{"1": 50, "2": 50}] * 2)


def test_reports_show_them_also_for_an_export_that_lacks_them():
    text = cli("eval", sampled("yn", "yy"), "--format", "console", code=1).stdout
    assert "pass@1 75.0%, pass@2 100.0%; all do: pass^2 50.0%" in text
    cli("export", "suite-run", "latest", "--output", "run.json")
    export = json.loads(Path("run.json").read_text())
    del export["suite_run"]["summary"]["pass_at"], export["suite_run"]["summary"]["pass_all"]
    for run, form in (("latest", "html"), (write("old.json", json.dumps(export)), "markdown")):
        assert "One of k attempts passes" in cli("report", run, "--format", form, code=1).stdout
