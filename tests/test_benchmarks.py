"""The benchmarks still run, at tiny sizes. Nothing here asserts a time."""

import json
import sys

import pytest

from aludel import run_cases

from .benchmarks import answers, releases, scale, score_alarms, speed, untuned
from .support import COMMAND, run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The benchmarks measure processes with wait4.")

LABELLED = [
    {"output": "The answer is Paris. " * 400, "accepted": ["Paris"], "label": True},
    {"output": "The answer is Lyon.", "accepted": ["Paris"], "label": False},
    {"output": "The French capital.", "accepted": ["Paris"], "label": True},
]


@pytest.fixture
def labelled_file(tmp_path):
    path = tmp_path / "labelled.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in LABELLED))
    return str(path)


def test_answers_counts_false_passes_and_false_fails(labelled_file, capsys):
    answers.main([labelled_file])
    assert "| labelled.jsonl | 0 of 1 | 1 of 2 | 0 |" in capsys.readouterr().out


def test_the_workloads_of_releases_run(labelled_file, tmp_path, monkeypatch):
    monkeypatch.setattr(releases, "ROWS", 3)
    assert releases.write_inputs(tmp_path, list(answers.labelled(labelled_file))) > 0
    log = run(*COMMAND, "eval", "log.jsonl", "--provider", "recorded", cwd=tmp_path)
    assert json.loads(log.stdout)["summary"]["passed"] == 1
    assert run(sys.executable, "prose.py", cwd=tmp_path).returncode == 0
    assert f"Ran {releases.TESTS} tests" in run(sys.executable, "-m", "unittest", "test_each.py", cwd=tmp_path).stderr


def test_scale_runs_beside_its_floor(capsys):
    scale.against_the_floor(size=10, rounds=1)
    assert capsys.readouterr().out.startswith("10 rows: ")


def test_score_alarms_catches_a_large_fall():
    assert score_alarms.simulate(5, 5, fall=30, builds=2) == [1, 1, 1]


def test_speed_runs_beside_its_floor():
    with speed.listening("echo_server", 0) as port:
        seconds = speed.race(2, f"http://127.0.0.1:{port}", "2", rounds=1)
    assert {"floor", "aludel"} <= seconds.keys()


def test_traces_scores_both_sizes():
    lines = run(sys.executable, "-m", "tests.benchmarks.traces", 100).stdout.splitlines()
    assert [line.partition(":")[0] for line in lines] == ["100 traces", "1,000 traces"]


def test_untuned_calls_the_model_and_both_judges():
    with untuned.served(delay=0) as provider:
        run_cases(provider, untuned.cases(2), assertions=untuned.JUDGES[:2], judge=provider)
        assert untuned.counted(provider)["answered"] == 6
