"""Failures in groups, the pass rate by metadata, and a report of the failures alone."""

import pytest

from aludel import AludelError, Case, render_report, run_cases

from ..support import calls, cli, refusal, report, suite

CASES = [
    {"id": "a", "input": "x", "expected": "x", "metadata": {"topic": "Tax"}},
    {"id": "b", "input": "x", "expected": "y", "metadata": {"topic": ["tax", "law", "law"]}},
    {"id": "c", "input": "raise", "expected": "y"},
]


@pytest.mark.parametrize("format", ["console", "markdown"])
def test_failures_are_grouped_with_the_largest_first_and_no_model_text(format):
    def app(text):
        return text if text != "SECRET" else int(text)

    near = [{"type": "token_f1", "expected": "SECRET one two three", "threshold": 99}]
    cases = [Case(id="down", input="SECRET", expected="x"), Case(id="fine", input="x", expected="x")]
    cases += [Case(id=f"n{n}", input="SECRET" + " one" * n, assertions=near) for n in range(1, 8)]
    shown = render_report(run_cases(app, cases, samples=2), format)
    first, second = shown.partition("Failures by check and reason")[2].strip().splitlines()[:2]
    assert "7 cases, token_f1: " in first
    assert "is N; the threshold is 99 (n1, n2, n3, n4, n5, ...)" in first
    assert "1 case, " in second
    assert second.endswith("(down)")
    assert "SECRET" not in shown


def test_by_counts_a_list_under_each_item():
    found = report("eval", suite(CASES), "--by", "topic", code=1)["by"]
    rows = [(one["value"], one["passed"], one["errored"], one["total"], one["pass_rate"]) for one in found["values"]]
    assert rows == [("law", 0, 0, 1, 0), (None, 0, 1, 1, 0), ("Tax", 1, 0, 2, 50)]
    assert "by" not in report("report", "latest", code=1)
    shown = cli("report", "latest", "--by", "topic", "--format", "markdown", code=1).stdout
    assert "| Tax | 50.0% | 1/2 |" in shown
    assert "| (none) | 0.0% | 0/1 | 1 |" in shown


def test_each_command_takes_both_and_refuses_an_unknown_key_before_any_call():
    suite(CASES)
    other = suite(path="other.json", name="other")
    cli("shard", "suite.json", "1/1", "--output", "shard.json")
    run = report("eval", "suite.json", code=1)["suite_run_id"]
    commands = [("eval", "suite.json"), ("eval", "suite.json", other), ("report", run), ("retry", run)]
    for command in [*commands, ("merge", "shard.json")]:
        before = calls(), report("list", "--format", "json")
        assert "did you mean 'topic'" in refusal(*command, "--by", "topik")["message"]
        assert (calls(), report("list", "--format", "json")) == before
        shown = cli(*command, "--by", "topic", "--status", "failed", "--format", "console", code=1).stdout
        assert "PASS " not in shown
        assert "FAIL  b" in shown
        assert "ERROR c" in shown
        assert "50.0%" in shown
        assert "1/3 passed" in shown


@pytest.mark.parametrize("flags", [("--status", "failed"), ("--by", "topic", "--format", "junit")])
def test_a_format_that_would_ignore_them_is_refused(flags):
    assert "goes with --format" in cli("eval", suite(CASES), *flags, code=2).stderr
    assert calls() == []


def test_render_report_has_the_same_keywords_and_passes_them_to_your_reporter():
    run = run_cases(str.lower, CASES)
    shown = render_report(run, "console", by="topic", status="failed")
    assert "PASS " not in shown
    assert "(none)" in shown
    assert render_report(run, lambda report, **options: str(options), status="mine") == "{'status': 'mine'}"
    for keywords in ({"by": "topik"}, {"by": 3}, {"status": "passed"}):
        with pytest.raises(AludelError):
            render_report(run, "console", **keywords)
