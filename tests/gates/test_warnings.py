"""A green on thin evidence has a warning, and under `strict` is no green."""

import json
import signal
import sys
from pathlib import Path

import pytest

from aludel import AludelError, AludelWarning, Case, Response, metrics, render_report, retry, run_cases, run_suite

from ..server import openai_reply
from ..support import (
    JUDGED,
    ROOT,
    calls,
    cases,
    cli,
    rate,
    refusal,
    report,
    run,
    scripted,
    spawn,
    suite,
    wait_until,
    write,
)

HARMLESS = [{"type": "not_contains", "value": "rude"}]
STEADY = {"id": "steady", "type": "no_regression"}
FEW = {"rules": [{"id": "few", "type": "regressed_cases", "maximum": 0}]}


def echo(text):
    return text


def always(context, assertion):
    return True


def codes(run):
    return [warning["code"] for warning in run.warnings]


def failed_baseline(**options):
    run_cases(echo, [("a", "b")], repository="runs.db")
    return run_cases(echo, [("a", "a")], repository="runs.db", baseline="latest", **options)


def unpaired(**options):
    kept = [(text, text) for text in "abc"]
    old = run_cases(echo, [*kept, ("d", "d")])
    return run_cases(echo, [*kept, ("edited", "wrong")], baseline=old, policy=FEW, **options)


THIN = {
    "expected_unchecked": lambda **o: run_cases(echo, [("a", "b")], assertions=[{"type": always}], **o),
    "policy_ignores_cases": lambda **o: run_cases(
        echo, [("a", "a")], policy={"rules": [{"id": "quick", "type": "average_latency_ms", "maximum": 1e6}]}, **o
    ),
    "blank_output": lambda **o: run_cases(lambda _: " \u200b", [{"input": "a"}], assertions=HARMLESS, **o),
    "cut_off": lambda **o: run_cases(lambda text: Response(text, finish_reason="length"), [("a", "a")], **o),
    "tool_calls_not_reported": lambda **o: run_cases(
        echo, [{"input": "a"}], assertions=[{"type": "tool_call", "name": "refund", "times": 0}], **o
    ),
    "app_not_run": lambda **o: run_cases(echo, [("a", "a")], reuse=run_cases(echo, [("a", "a")]), offline=True, **o),
    "baseline_failed": failed_baseline,
    "cases_unpaired": unpaired,
    "template_syntax": lambda **o: run_cases(echo, [("a", "q")], prompt="{{ q | upper }}", **o),
    "unused_column": lambda **o: run_cases(echo, write("t.csv", "input,expected,expected_tools\na,a,find\n"), **o),
}


@pytest.mark.parametrize("code", THIN)
def test_each_warning_keeps_the_verdict_unless_the_run_is_strict(code):
    with pytest.warns(AludelWarning, match=code) as caught:
        lenient = THIN[code]()
    assert caught[-1].filename == __file__
    assert (lenient.status, codes(lenient)) == ("passed", [code])
    assert json.loads(render_report(lenient))["warnings"] == lenient.warnings
    for format in ("console", "markdown", "html", "junit", "github"):
        assert code in render_report(lenient, format)
    strict = THIN[code](strict=True)
    assert strict.status == "unavailable"
    assert "The run is strict" in render_report(strict, "console")


@pytest.mark.parametrize(
    "value", ["{% if a %}", "file://rude.txt", "{{ a | upper }}", "{{#each a}}", "{input}", "${input}"]
)
def test_foreign_syntax_in_a_value(value):
    assert codes(run_cases(echo, [("a", "a")], assertions=[{"type": "not_contains", "value": value}])) == [
        "template_syntax"
    ]


def test_sound_runs_have_no_warning():
    no_tools = [{"type": "tool_call", "name": "refund", "times": 0}]
    table = {"file": write("t.csv", "input,expected,expected2\na,a,b\n"), "columns": {"expected2": "metadata.other"}}
    for sound in (
        run_cases(lambda text: Response(text, tool_calls=[]), [("a", "a")], assertions=no_tools),
        run_cases(echo, [("{{ a | b }}", "a")], prompt='{"a": {"b": "{{input}}"}} \\{{ c | d }}'),
        run_cases(echo, [Case(input="a", expected="b", assertions=[{"type": always}])]),
        run_cases(echo, [table]),
    ):
        assert (sound.status, sound.warnings) == ("passed", [])


@pytest.mark.parametrize(("uses_expected", "status"), [(True, "passed"), (False, "failed")])
@pytest.mark.parametrize("check", [{"type": always}, {"type": "rubric_judge", "rubric": "Is polite."}])
def test_uses_expected_settles_it(check, uses_expected, status):
    checks = [{**check, "uses_expected": uses_expected}]
    settled = run_cases(echo, [("a", "b")], assertions=checks, judge=lambda _: '{"score": 90}')
    assert (settled.status, settled.warnings) == (status, [])


def test_policies_and_reducers_that_cannot_mind_wrong_answers():
    old = run_cases(scripted, cases("n"))
    for options in (
        {"policy": rate(0)},
        {"policy": {"rules": [STEADY]}, "baseline": old},
        {"reducer": "minimum_pass_rate", "minimum_pass_rate": 0},
    ):
        assert codes(run_cases(scripted, cases("n"), **options)) == ["policy_ignores_cases"]


def test_a_policy_that_leaves_most_failures_out():
    counted = Case(input="5", assertions=[{"type": "number", "expected": 5}])
    policy = {"rules": [{"id": "sums", "type": "assertion_pass_rate", "metric": "number", "minimum": 1}]}
    assert codes(run_cases(echo, [counted, ("a", "x"), ("b", "x")], policy=policy)) == ["policy_ignores_cases"]
    assert codes(run_cases(echo, [counted, ("a", "a"), ("b", "x")], policy=policy)) == []


def test_a_shard_that_cannot_start_leaves_no_older_file():
    cli("shard", suite(), "1/1", "--output", "1.json")
    write("app.py", "import absent")
    refusal("shard", "suite.json", "1/1", "--output", "1.json")
    assert not Path("1.json").exists()


def test_warnings_and_strict_reach_stderr_exports_and_merges():
    path = suite([{"id": "blank", "input": " "}, ("a", "a")], assertions=HARMLESS)
    assert "Warning blank_output: The case 'blank'" in cli("eval", path).stderr
    strict = report("eval", path, "--strict", code=1)
    cli("export", "suite-run", "latest", "--no-include-output", "--output", "run.json")
    assert report("report", "run.json", code=1)["warnings"] == strict["warnings"]
    for index in (1, 2):
        cli("shard", path, f"{index}/2", "--no-include-output", "--output", f"{index}.json")
    assert report("merge", "1.json", "2.json")["warnings"] == strict["warnings"]
    assert report("merge", "1.json", "2.json", "--strict", code=1)["status"] == "unavailable"
    assert run_suite(suite([{"input": " "}], assertions=HARMLESS, strict=True)).status == "unavailable"


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*/suite.*")), ids=lambda path: path.parent.name)
def test_every_example_is_strict_and_passes(path):
    assert "strict" in path.read_text("utf-8")
    assert report("eval", path)["warnings"] == []


def test_a_run_in_which_no_check_completed_is_unavailable():
    assert run_cases(scripted, cases("e", "e"), policy=rate(0)).status == "unavailable"


def test_a_run_of_the_first_release_keeps_its_verdict():
    assert report("report", ROOT / "tests/stored/suite-run-1-unmeasured.json")["status"] == "passed"


def test_a_baseline_gates_a_run_with_no_policy():
    def drawn(scripts, **options):
        return run_cases(scripted, cases(*scripts), samples=5, reducer="majority", **options)

    old = drawn(["yyyyy"] * 10)
    assert drawn(["yyynn"] * 10, baseline=old).status == "failed"
    assert drawn(["yyyyn"] * 30, baseline=old).status == "unavailable"
    assert drawn(["yyyyy"] * 30, baseline=old).status == "passed"


def test_an_optional_rule_is_skipped_without_a_baseline():
    optional = {**STEADY, "optional": True}
    both = {"rules": [*rate(0.1)["rules"], optional]}
    first = run_cases(scripted, cases(*"yyyyyy"), policy=both, strict=True)
    assert (first.status, first.quality_policy["rules"][1]["status"]) == ("passed", "skipped")
    assert run_cases(scripted, cases(*"ynnnnn"), policy=both, baseline=first).status == "failed"
    assert run_cases(scripted, cases("y"), policy={"rules": [optional]}).status == "unavailable"


def test_spent_usd_is_all_that_was_paid_for(server):
    replies = iter(["no verdict", "none again", '{"score": 90}'])

    def judge(text):
        return Response(next(replies), cost_usd="0.01")

    first = run_cases(scripted, cases("y"), assertions=JUDGED, judge=judge)
    assert first.summary["spent_usd"] == "0.12"
    assert retry(first, judge=judge).summary["spent_usd"] == "0.13"
    assert retry(run_cases(scripted, cases("y")), cases=["0"]).summary["spent_usd"] == "0.2"
    assert run_cases(scripted, cases("y", "e")).summary["spent_usd"] is None
    assert run_cases(echo, [("a", "a")]).summary["spent_usd"] is None
    priced = server.provider(pricing={"input": 1, "output": 1})
    assert run_cases(priced, [("a", "a")], reuse=run_cases(priced, [("a", "a")])).summary["spent_usd"] == "0"


@pytest.mark.parametrize("content", ["", " \n"])
def test_an_empty_reply_is_an_error(server, content):
    server.script = lambda _: openai_reply(content)
    result = run_cases(server.provider(), [{"input": "a"}], assertions=HARMLESS).results[0]
    assert result["error"]["type"] == "empty_response"


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("t.jsonl", '{"input": "a", "expected": "a"}\n{"input": "b", "answer": "c"}', 2),
        ("t.jsonl", '{"input": "b", "ground_truth": "c"}\n{"input": "a", "expected": "a"}', 1),
        ("t.yaml", "- input: a\n  expected: #FF0000\n", 2),
        ("t.yaml", "- input: a\n  expected: Order #123\n", 2),
        ("t.yaml", "- input: a\n  expected:\n  - Order #123\n", 3),
    ],
)
def test_a_row_cannot_lose_its_answer(name, content, line):
    with pytest.raises(AludelError, match=f"^{name}:{line}: "):
        run_cases(echo, write(name, content), assertions=HARMLESS)


def test_a_callback_judge_is_called_again_since_its_code_may_have_changed():
    path = suite(assertions=JUDGED, judge="callback:judge.py:score")
    write("judge.py", "def score(text): return '{\"score\": 90}'")
    cli("eval", path)
    write("judge.py", "def score(text): return '{\"score\": 10}'")
    cli("eval", path, "--reuse", "latest", code=1)


@pytest.mark.parametrize("command", [["eval"], ["shard", "1/1"]])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_older_green_file(command, ending):
    arguments = [command[0], "suite.json", *command[1:], "--output", "out.json"]
    suite()
    cli(*arguments)
    suite([("hang", "hang")])
    process = spawn(*arguments)
    wait_until(lambda: "'hang'" in calls())
    process.send_signal(ending)
    process.communicate()
    assert Path("out.json").exists() == (ending == signal.SIGINT)
    if ending == signal.SIGINT:
        assert '"pending":1' in Path("out.json").read_text()


def test_a_shard_that_stops_replaces_its_older_file(server):
    path = suite(provider=server.provider())
    cli("shard", path, "1/1", "--output", "1.json")
    server.script = lambda _: (401, {})
    refusal("shard", path, "1/1", "--output", "1.json")
    assert report("merge", "1.json", code=1)["status"] == "unavailable"


@pytest.mark.parametrize("runner", ["unittest", "pytest", "nose2", "nose"])
def test_a_failing_async_test_is_run(runner):
    write(
        "test_app.py",
        "import unittest\nfrom aludel import EvaluationTestCase\nclass Base(EvaluationTestCase): pass\n"
        + "".join(
            f"class Test{number}({bases}):\n    async def test_it(self): self.fail()\n"
            for number, bases in enumerate(["EvaluationTestCase", "Base", "unittest.TestCase, EvaluationTestCase"])
        ),
    )
    done = run(sys.executable, "-m", runner)
    assert ("3 failed" if runner == "pytest" else "(failures=3)") in done.stdout + done.stderr


def test_a_metadata_rule_matches_tags_and_names_near_misses():
    policy = {"rules": [{"id": "top", "type": "metadata_pass_rate", "metadata": {"tag": "high"}, "minimum": 1}]}

    def with_a_failure_under(label):
        tagged = [Case(id=n, input="a", expected=n, metadata={"tag": tag}) for n, tag in (("a", "high"), ("b", label))]
        return run_cases(echo, tagged, policy=policy)

    assert with_a_failure_under(["eu", "high"]).status == "failed"
    for label in ("High", "eu, high"):
        missed = with_a_failure_under(label)
        assert codes(missed) == ["policy_ignores_cases"]
        assert "1 case left out" in render_report(missed, "console")
    assert with_a_failure_under("low").warnings == []


def test_no_hint_leads_to_the_opposite():
    assert "did you mean" not in metrics.evaluate("a", {"type": "not-regex", "value": "a"})["reason"]
    assert "'not_contains'?" in metrics.evaluate("a", {"type": "not-icontains", "value": "a"})["reason"]
    with pytest.raises(AludelError, match="use one of"):
        run_cases(echo, [("a", "a")], policy={"rules": [{"id": "r", "type": "overall_pass_rate", "maximum": 1}]})
    with pytest.raises(AludelError) as caught:
        run_cases(echo, write("t.csv", "input,output\na,b\n"), assertions=HARMLESS)
    assert "'expected'" not in str(caught.value)
