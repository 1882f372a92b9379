"""A judge chooses between two texts, and one that goes by position never gives a green."""

import json
import sys
from decimal import Decimal

import pytest

from aludel import AludelError, Context, Response, assert_cases, assert_evaluation, load_cases, run_cases
from aludel.metrics import evaluate

from ..support import cli, rate, report, run, suite, write

CHECK = {"type": "preference", "rubric": "Is brief."}
AGAINST = {**CHECK, "expected": "long text"}
JUDGE = """
import json

def shorter(evidence, request):
    texts = json.loads(evidence)
    by_length = min("first", "second", key=lambda key: len(texts[key]))
    return json.dumps({"reasoning": "private", "winner": "first" if "flip" in evidence else by_length})
"""


def says(*winners):
    """A judge that gives these replies in turn, and keeps what it was sent."""

    def judge(text, request):
        judge.seen.append(json.loads(text))
        winner = winners[(len(judge.seen) - 1) % len(winners)]
        if isinstance(winner, Exception):
            raise winner
        reply = winner if " " in winner else json.dumps({"reasoning": "", "winner": winner})
        return Response(reply, input_tokens=10, cost_usd=Decimal("0.01"))

    judge.seen = []
    return judge


def pairs(*outputs, check=CHECK, **keys):
    cases = [{"id": str(n), "input": text, "expected": "middle"} for n, text in enumerate(outputs)]
    write("judge.py", JUDGE)
    return suite(cases, assertions=[check], judge="callback:judge.py:shorter", **keys)


def counts(run, name="preference"):
    return [run["summary"]["metrics"][name][key] for key in ("wins", "losses", "ties", "order_dependent")]


@pytest.mark.parametrize("one", ["first", "second", "tie"])
@pytest.mark.parametrize("other", ["first", "second", "tie"])
def test_only_a_choice_that_holds_in_both_orders_wins_or_loses(one, other):
    score = {("first", "second"): 100, ("second", "first"): 0}.get((one, other), 50)
    result = evaluate("short", AGAINST, judge=says(one, other))
    assert (result["score"], result["passed"]) == (score, score > 0)
    assert (result["evaluator"]["cost_usd"], result["evaluator"]["input_tokens"]) == ("0.02", 20)
    assert evaluate("short", {**AGAINST, "negate": True}, judge=says(one, other))["passed"] == (score == 0)


def test_the_judge_sees_both_orders_with_no_thinking_and_no_hint():
    judge = says("tie")
    evaluate(Context("<think>x</think>a", expected="<think>y</think>b", rendered_input="q"), CHECK, judge=judge)
    assert judge.seen == [{"input": "q", "first": "a", "second": "b"}, {"input": "q", "first": "b", "second": "a"}]


def test_equal_texts_tie_with_no_call():
    judge = says("first")
    assert assert_evaluation("long text\n", AGAINST, judge=judge)["score"] == 50
    assert not judge.seen


@pytest.mark.parametrize("expected", [None, "", " \u200b", "<think>x</think>", []])
def test_nothing_to_compare_with_is_refused(expected):
    for output, check in (("a", {**CHECK, "expected": expected}), (Context("a", expected=expected), CHECK)):
        with pytest.raises(AludelError, match="expected"):
            assert_evaluation(output, check, judge=says("first", "second"))


def test_accepted_answers_are_refused():
    with pytest.raises(AludelError, match="accepted"):
        assert_evaluation(Context("a", expected="b", accepted=["a"]), CHECK, judge=says("tie"))


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize(
    ("replies", "cost"),
    [
        (["first", RuntimeError()], "0.01"),
        (["first", "no idea", "both"], "0.03"),
        (['{"winner": "first", "winner": "second"}'], "0.02"),
        (['It says {"winner": "first"}'], "0.02"),
        (['<think>{"winner": "tie"}</think> Hm'], "0.02"),
    ],
)
def test_a_call_with_no_verdict_is_an_error(replies, cost, negate):
    result = evaluate('{"winner": "first"}', {**AGAINST, "negate": negate}, judge=says(*replies))
    assert (result["passed"], result["evaluator"]["status"], result["evaluator"]["cost_usd"]) == (False, "error", cost)


def test_a_malformed_reply_is_asked_again():
    result = evaluate("a", AGAINST, judge=says("no idea", "First", "second"))
    assert (result["score"], result["evaluator"]["cost_usd"]) == (100, "0.03")


@pytest.mark.parametrize("check", [AGAINST, {"type": "any_of", "checks": [AGAINST]}])
def test_a_judge_that_always_says_first_is_never_green(check):
    options = {"assertions": [check], "judge": says("first")}
    with pytest.raises(AssertionError, match="by position in 1 of 1"):
        assert_evaluation("a", check, judge=says("first"))
    with pytest.raises(AssertionError, match="by position in 1 of 1"):
        load_cases([{"input": "a"}], **options)[0].check("a")
    with pytest.raises(AssertionError, match="by position in 2 of 2"):
        assert_cases(lambda text: text, [{"input": text} for text in ("a", "b", "long text")], **options)


def test_a_sound_judge_does_not_cover_for_one_that_goes_by_position():
    write("judge.py", JUDGE)
    checks = [AGAINST, {**AGAINST, "provider": "callback:judge.py:shorter"}]
    run = run_cases(lambda text: text, [{"input": "a"}], assertions=checks, judge=says("second"))
    assert run.status == "unavailable"


@pytest.mark.parametrize("policy", [{}, {"policy": rate(0.1)}])
@pytest.mark.parametrize(("flips", "wins", "status"), [(5, 5, "passed"), (6, 4, "unavailable"), (8, 1, "passed")])
def test_the_gate_is_unavailable_if_over_half_of_ten_went_by_position(flips, wins, status, policy):
    path = pairs(*["flip"] * flips, *["a"] * wins, *["middle"] * 4, **policy)
    run = report("eval", path, code=int(status != "passed"))
    assert (run["status"], counts(run)) == (status, [wins, 0, flips + 4, flips])


def test_the_counts_outlast_a_replay_and_an_export_without_outputs():
    path = pairs("a", "b", "much longer", "flip")
    assert counts(report("eval", path, code=1)) == [2, 1, 1, 1]
    assert counts(report("eval", path, "--reuse", "latest", "--offline", code=1)) == [2, 1, 1, 1]
    exported = cli("export", "suite-run", "latest", "--no-include-output", "--output", "-").stdout
    assert "private" not in exported
    write("run.json", exported)
    for form in ("console", "markdown", "html", "junit"):
        assert "won 2, lost 1 and tied 1 (1 by position)" in cli("report", "run.json", "--format", form, code=1).stdout


def test_a_table_can_name_the_check():
    pairs()
    write("rows.csv", "input,expected,assertion\na,long,preference\n")
    run = report("eval", "rows.csv", "--provider", "callback:app.py:echo", "--judge", "callback:judge.py:shorter")
    assert counts(run) == [1, 0, 0, 0]


@pytest.mark.parametrize("form", ["console", "markdown", "html"])
def test_the_matrix_shows_each_mean_score(form):
    shown = cli("matrix", pairs("a", "middle", prompts={"a": "{{input}}", "b": "{{input}}!"}), "--format", form, code=1)
    assert all(text in shown.stdout for text in ("Mean score", "75.0", "50.0"))


def test_each_case_fails_a_tie_by_position():
    pairs("a", "flip")
    write("test_it.py", "from aludel import *\n@each_case('suite.json')\nclass It(EvaluationTestCase): ...\n")
    shown = run(sys.executable, "-m", "pytest", "test_it.py").stdout
    assert "1 failed, 1 passed" in shown
    assert "by position in 1 of 1" in shown


def test_an_exported_output_can_be_renamed_to_expected():
    pairs()
    cli("eval", suite([{"input": "{{long}} text", "assertions": [{"type": "contains", "value": "text"}]}]))
    cli("export", "cases", "latest", "--output", "old.jsonl")
    options = ["--column", "output=expected", "--check", json.dumps(CHECK), "--judge", "callback:judge.py:shorter"]
    result = report("eval", "old.jsonl", "--provider", "callback:app.py:echo", "--template", "text", *options)
    assert (counts(result), result["summary"]["metrics"]["contains"]["passed"]) == ([1, 0, 0, 0], 1)


def test_a_retry_finishes_a_pair_whose_second_call_failed():
    path = pairs("a")
    write("judge.py", JUDGE.replace("    by_length", "    assert texts['first'] == 'a'\n    by_length", 1))
    assert report("eval", path, code=1)["summary"]["errored"] == 1
    write("judge.py", JUDGE)
    assert counts(report("retry", "latest")) == [1, 0, 0, 0]


def test_a_second_export_has_the_second_outputs():
    cli("eval", suite([("Oslo", "Oslo")]))
    cli("export", "cases", "latest", "--output", "first.jsonl")
    cli("eval", "first.jsonl", "--provider", "callback:string:capwords", "--template", "in {{input}}")
    row = json.loads(cli("export", "cases", "latest", "--output", "-").stdout)
    assert (row["output"], row.get("variables")) == ("In Oslo", None)
