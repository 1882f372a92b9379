"""With default settings, a green gate has evidence behind it."""

import signal
import sys
from pathlib import Path

import pytest

from aludel import AludelError, Case, Response, compare, metrics, render_report, retry, run_cases

from ..server import openai_reply
from ..support import (
    JUDGED,
    ROOT,
    calls,
    cli,
    rate,
    refusal,
    report,
    run,
    same_cases,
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


def rules(*given):
    return {"rules": [{"id": f"r{number}", **rule} for number, rule in enumerate(given)]}


QUICK = {"type": "average_latency_ms", "maximum": 1e6}
HIGH = {"type": "metadata_pass_rate", "metadata": {"p": "high"}, "minimum": 1}
CONTAINS = {"type": "assertion_pass_rate", "metric": "contains", "minimum": 0.5}


@pytest.mark.parametrize(
    ("rule", "case"),
    [
        (QUICK, Case(id="x", input="no", expected="yes")),
        (CONTAINS, Case(id="x", input="rude", expected="rude", assertions=HARMLESS)),
        (HIGH, Case(id="x", input="raise", expected="a")),
        (HIGH, Case(id="x", input="no", expected="yes", metadata={"p": "eu, high"})),
        (HIGH, Case(id="x", input="raise", expected="a", known_failure="an error is never excused")),
    ],
)
def test_a_policy_loosens_only_what_its_rules_count(rule, case):
    def app(text):
        return {"raise": None}.get(text, text)

    both = [Case(input="a", expected="a", metadata={"p": "high"}), case]
    red = run_cases(app, both, policy=rules(rule))
    assert [(one["type"], one["status"]) for one in red.quality_policy["rules"]][1] == ("other_checks", "failed")
    assert red.status == "failed"
    for format in ("console", "markdown", "html", "junit", "github"):
        assert "no rule counts" in render_report(red, format)
    assert run_cases(app, both, policy=rules(rule, {"type": "overall_pass_rate", "minimum": 0})).ok


def test_what_a_rule_counts_and_a_known_failure_may_fail():
    assert run_cases(echo, [("a", "a"), ("b", "x")], policy=rules(CONTAINS))
    assert run_cases(echo, [("a", "a"), Case(input="b", expected="x", known_failure="a bug")], policy=rules(QUICK))


def test_a_baseline_does_not_loosen_a_policy():
    wrong = same_cases(*"ynnnnn")
    assert not run_cases(scripted, wrong, policy=rules(QUICK), baseline=run_cases(scripted, wrong))


def test_the_other_checks_hold_in_a_merge_an_export_and_a_matrix():
    path = suite([("a", "a"), ("b", "x")], policy=rules(QUICK))
    for index in (1, 2):
        cli("shard", path, f"{index}/2", "--no-include-output", "--output", f"{index}.json")
    assert "other_checks" in cli("merge", "1.json", "2.json", code=1).stderr
    cli("export", "suite-run", "latest", "--output", "run.json")
    assert "other_checks" in cli("report", "run.json", code=1).stderr
    assert report("matrix", path, code=1)["status"] == "failed"


@pytest.mark.parametrize("policy", [{"rules": [STEADY]}, FEW])
@pytest.mark.parametrize("reference", ["latest", "tag:main"])
@pytest.mark.parametrize("broken", ["nnnnnn", "nnn", "yyyyyyn"])
def test_a_regression_is_still_red_on_the_second_try(policy, reference, broken):
    def attempt(scripts, **options):
        return run_cases(scripted, same_cases(*scripts), policy=policy, repository="runs.db", tag="main", **options)

    good = attempt("y" * min(len(broken), 6))
    for _ in range(2):
        red = attempt(broken, baseline=reference)
        assert (red.ok, red.comparison["baseline_run_id"]) == (False, good.id)
    assert (
        report("compare", "tag:main", red.id, "--db", "runs.db", code=int("y" not in broken))["baseline_run_id"]
        == good.id
    )
    assert attempt(broken, baseline=red.id).ok
    attempt(broken)
    assert attempt(broken, baseline=reference).ok


@pytest.mark.parametrize("policy", [{"rules": [STEADY]}, FEW, rate(0.5)])
def test_a_failure_that_cannot_be_paired_is_no_green(policy):
    kept = [(text, text) for text in "abcdef"]
    old = run_cases(echo, [*kept, ("g", "g")])
    reworded = run_cases(echo, [*kept, ("g?", "wrong")], baseline=old, policy=policy)
    assert (reworded.status, reworded.comparison["verdict"]) == ("unavailable", "unavailable")
    assert run_cases(echo, [*kept, ("g?", "g")], baseline=old, policy=policy).ok
    errored = run_cases(scripted, same_cases(*"yyyyyye"))
    assert run_cases(scripted, same_cases(*"yyyyyyn"), baseline=errored, policy=policy).status == "unavailable"
    assert run_cases(scripted, same_cases(*"yyyyyyy"), baseline=errored, policy=policy).ok


def test_runs_too_small_to_show_a_fall_are_unavailable():
    good, bad = (run_cases(scripted, same_cases(*scripts)) for scripts in ("yyyy", "nnnn"))
    assert [compare(*pair)["verdict"] for pair in ((good, bad), (good, good), (bad, good))] == [
        "unavailable",
        "no_clear_change",
        "no_clear_change",
    ]
    assert (
        compare(*(run_cases(scripted, same_cases(*[one] * 4), samples=2) for one in ("yy", "nn")))["verdict"]
        == "regressed"
    )
    one_may_fall = rules({"type": "regressed_cases", "maximum": 1})
    assert run_cases(scripted, same_cases(*"yyyn"), baseline=good, policy=one_may_fall).ok
    assert run_cases(scripted, same_cases(*"yynn"), baseline=good, policy=one_may_fall).status == "failed"


def test_a_baseline_that_is_a_selection_must_cover_the_run():
    path = suite([(text, text) for text in "abc"])
    cli("eval", path, "--case", "a", "--case", "b")
    cli("export", "suite-run", "latest", "--output", "part.json")
    assert "not 'c'" in refusal("eval", path, "--baseline", "part.json")["message"]
    assert len(calls()) == 2
    cli("eval", path, "--baseline", "part.json", "--case", "a")
    cli("shard", path, "1/1", "--output", "1.json")
    assert "not 'c'" in refusal("merge", "1.json", "--baseline", "part.json")["message"]
    cli("merge", "1.json")
    assert "not 'c'" in refusal("compare", "part.json", "latest")["message"]


def test_a_suite_file_with_strict_is_told_to_delete_it():
    assert "'strict' is gone" in refusal("eval", suite(strict=True))["message"]


def test_a_shard_that_cannot_start_leaves_no_older_file():
    cli("shard", suite(), "1/1", "--output", "1.json")
    write("app.py", "import absent")
    refusal("shard", "suite.json", "1/1", "--output", "1.json")
    assert not Path("1.json").exists()


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*/suite.*")), ids=lambda path: path.parent.name)
def test_every_example_passes(path):
    assert report("eval", path)["status"] == "passed"


def test_a_run_in_which_no_check_completed_is_unavailable():
    assert run_cases(scripted, same_cases("e", "e"), policy=rate(0)).status == "unavailable"


def test_a_run_of_the_first_release_keeps_its_verdict():
    assert report("report", ROOT / "tests/stored/suite-run-1-unmeasured.json")["status"] == "passed"


def test_a_baseline_gates_a_run_with_no_policy():
    def drawn(scripts, **options):
        return run_cases(scripted, same_cases(*scripts), samples=5, reducer="majority", **options)

    old = drawn(["yyyyy"] * 10)
    assert drawn(["yyynn"] * 10, baseline=old).status == "failed"
    assert drawn(["yyyyn"] * 30, baseline=old).status == "unavailable"
    assert drawn(["yyyyy"] * 30, baseline=old).status == "passed"


def test_an_optional_rule_is_skipped_without_a_baseline():
    optional = {**STEADY, "optional": True}
    both = {"rules": [*rate(0.1)["rules"], optional]}
    first = run_cases(scripted, same_cases(*"yyyyyy"), policy=both)
    assert (first.status, first.quality_policy["rules"][1]["status"]) == ("passed", "skipped")
    assert run_cases(scripted, same_cases(*"ynnnnn"), policy=both, baseline=first).status == "failed"
    assert run_cases(scripted, same_cases("y"), policy={"rules": [optional]}).status == "unavailable"


def test_spent_usd_is_all_that_was_paid_for(server):
    replies = iter(["no verdict", "none again", '{"score": 90}'])

    def judge(text):
        return Response(next(replies), cost_usd="0.01")

    first = run_cases(scripted, same_cases("y"), assertions=JUDGED, judge=judge)
    assert first.summary["spent_usd"] == "0.12"
    assert retry(first, judge=judge).summary["spent_usd"] == "0.13"
    assert retry(run_cases(scripted, same_cases("y")), cases=["0"]).summary["spent_usd"] == "0.2"
    assert run_cases(scripted, same_cases("y", "e")).summary["spent_usd"] is None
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


@pytest.mark.parametrize("label", [["eu", "high"], "High", " HIGH "])
def test_metadata_matches_whatever_its_case_and_outer_spaces(label):
    tagged = [Case(id=n, input="a", expected=n, metadata={"p": p}) for n, p in (("a", "high"), ("b", label))]
    assert run_cases(echo, tagged, policy=rules(HIGH)).quality_policy["rules"][0]["actual"] == 0.5
    assert run_cases(echo, tagged, where={"p": "high"}).total == 2


def test_no_hint_leads_to_the_opposite():
    assert "did you mean" not in metrics.evaluate("a", {"type": "not-regex", "value": "a"})["reason"]
    assert "'not_contains'?" in metrics.evaluate("a", {"type": "not-icontains", "value": "a"})["reason"]
    with pytest.raises(AludelError, match="use one of"):
        run_cases(echo, [("a", "a")], policy={"rules": [{"id": "r", "type": "overall_pass_rate", "maximum": 1}]})
    with pytest.raises(AludelError) as caught:
        run_cases(echo, write("t.csv", "input,output\na,b\n"), assertions=HARMLESS)
    assert "'expected'" not in str(caught.value)
