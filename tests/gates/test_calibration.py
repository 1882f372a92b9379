"""calibrate measures checks against labels."""

import json
import random

import pytest

from aludel import AludelError, Case, calibrate

from ..support import cli, refusal, report, suite, write

YES = [{"type": "contains", "value": "yes"}]


def rows(true_passes=0, false_passes=0, true_fails=0, false_fails=0):
    pairs = [("yes", True)] * true_passes + [("yes", False)] * false_passes
    pairs += [("no", False)] * true_fails + [("no", True)] * false_fails
    return [Case(id=f"r{n}", input="q", output=output, label=label) for n, (output, label) in enumerate(pairs)]


def score_in_output(context, assertion):
    return float(context.output)


def test_the_counts_and_kappa_of_a_textbook_table():
    found = calibrate(rows(20, 5, 15, 10), assertions=YES)
    assert [found[key] for key in ("true_passes", "false_passes", "true_fails", "false_fails")] == [20, 5, 15, 10]
    assert (found["agreement"], found["kappa"]) == (0.7, 0.4)
    assert found["agreement_interval"] == pytest.approx([0.5625, 0.8090], abs=1e-4)
    assert found["disagreements"] == [f"r{n}" for n in (*range(20, 25), *range(40, 50))]
    assert (found["status"], found["best_threshold"]) == ("failed", None)


@pytest.mark.parametrize(("minimum", "status"), [(0.4, "passed"), (0.41, "failed")])
def test_the_minimum_kappa(minimum, status):
    assert calibrate(rows(20, 5, 15, 10), assertions=YES, minimum_kappa=minimum)["status"] == status


def test_a_check_that_passes_everything_has_no_kappa_to_show():
    assert calibrate(rows(95, 5), assertions=YES)["kappa"] == 0


@pytest.mark.parametrize("cases", [[], rows(5), rows(true_fails=5), [*rows(2, 0, 2), Case(input="none", label=True)]])
def test_nothing_measured_is_no_pass(cases):
    assert calibrate(cases, assertions=YES)["status"] == "unavailable"


def test_the_best_threshold_agrees_with_most_labels():
    rng = random.Random(3)
    for _ in range(10):
        scores = [rng.randrange(0, 101, 10) for _ in range(30)]
        labels = [score + rng.gauss(0, 30) > 50 for score in scores]
        cases = [Case(id=n, input="q", output=str(scores[n]), label=labels[n]) for n in range(30)]
        best = calibrate(cases, assertions=[{"type": score_in_output}])["best_threshold"]
        agreed = {bar: sum((s >= bar) == label for s, label in zip(scores, labels, strict=True)) for bar in scores}
        assert agreed[best] == max(agreed.values())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "input,output,Label\na,yes,PASS\nb,no, no \nc,yes,1.0\nd,no,FALSE\n"),
        ("t.jsonl", '{"input":"a","output":"yes","label":1}\n{"input":"b","output":"no","label":false}\n'),
    ],
)
def test_no_check_sees_the_label(name, content):
    def spy(context, assertion):
        return "label" not in repr(vars(context)).lower() and context.output == "yes"

    assert calibrate(write(name, content), assertions=[{"type": spy}])["kappa"] == 1
    with pytest.raises(AludelError, match="label"):
        calibrate(name, assertions=[{"type": "contains", "value": "{{label}}"}])


@pytest.mark.parametrize("cell", ["", "maybe", "2"])
def test_a_bad_label_is_refused_with_its_line(cell):
    write("t.csv", f"input,output,label\na,yes,yes\nb,no,{cell}\n")
    assert refusal("calibrate", "t.csv", "--check", "is_json")["message"].startswith("t.csv:3: ")


def test_given_checks_stand_alone_and_otherwise_the_implied_one_is_measured():
    write("t.csv", "input,output,expected,good\na,yes,other,yes\nb,no,no,no\n")
    command = "calibrate", "t.csv", "--column", "good=label"
    assert report(*command, "--check", json.dumps(YES[0]))["kappa"] == 1
    assert report(*command, code=1)["kappa"] == -1
    assert "below the minimum" in cli(*command, code=1).stderr
    cli(*command, "--minimum-kappa", -1)


def test_a_suite_file_is_calibrated_apart_from_its_history():
    cases = [{"input": "a", "output": "yes", "label": True}, {"input": "b", "output": "no", "label": False}]
    assert report("calibrate", suite(cases, assertions=YES, sampling={"samples": 3}))["kappa"] == 1
    assert [run["suite"] for run in report("list", "--format", "json")] == ["demo (calibration)"]


@pytest.mark.parametrize("format", ["console", "markdown"])
def test_another_threshold_costs_no_call_and_reasoning_is_shown_when_asked(server, format):
    server.script = lambda request: json.dumps({"reasoning": "SECRET", "score": 70})
    write("t.csv", "input,output,label\na,one,yes\nb,two,no\n")

    def command(threshold, *flags):
        check = json.dumps({"type": "rubric_judge", "rubric": "Good.", "threshold": threshold})
        flags = "--check", check, "--judge", "openai:m", "--format", format, "--minimum-kappa", 0, *flags
        return cli("calibrate", "t.csv", *flags, env={"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "key"}).stdout

    assert "SECRET" not in command(80)
    text = command(60, "--reuse", "latest", "--include-output")
    assert len(server.requests) == 2
    for words in ("FALSE PASS", "reasoning: SECRET", "false passes: 1", "Agreement 50.0%", "fitted to these rows"):
        assert words in text
