"""``any_of`` passes only on a measured pass, and each check in it means and costs what it would alone."""

import json
import unittest
from pathlib import Path

import pytest

from aludel import (
    AludelError,
    Context,
    EvaluationTestCase,
    Response,
    assert_evaluation,
    assert_evaluations,
    each_case,
    metrics,
    run_cases,
)

from ..support import calls, cli, outcome, refusal, report, suite, write

ANSWER = {"type": "contains", "as_answer": True, "ignore_case": True}
JUDGE = {"type": "rubric_judge", "template": "correctness"}
NO_EVIDENCE = {"type": "tool_call", "name": "search"}
JUDGES = """
import json, os
from aludel import Response

def verdict(name, score, cost):
    with open("calls.log", "a") as log:
        log.write(name + "\\n")
    return Response(json.dumps({"reasoning": "JUDGE WORDS", "score": score}), cost_usd=cost, input_tokens=7)

def kind(text): return verdict("kind", 90, "0.5")
def harsh(text): return verdict("harsh", 30, "0.25")
def unpriced(text): return verdict("unpriced", 40, None)
def leaky(text): raise ValueError("DETAIL " + os.environ["OPENAI_API_KEY"])
def shaky(text): return verdict("shaky", 90, "1") if os.path.exists("mended") else 1 / 0
def is_long(context, assertion): return len(context.output) > 5
"""


def any_of(*checks, **keys):
    return {"type": "any_of", "checks": list(checks), **keys}


def has(value, **keys):
    return {"type": "contains", "value": value, **keys}


def lacks(value):
    return {"type": "not_contains", "value": value}


def judged_by(name):
    write("judges.py", JUDGES)
    return {**JUDGE, "provider": f"callback:judges.py:{name}"}


def judge(score, seen=None):
    def reply(text):
        if seen is not None:
            seen.append(text)
        return json.dumps({"reasoning": "WORDS", "score": score})

    return reply


def echo(text, request):
    return text


def is_long(context, assertion):
    return len(context.output) > 5


def first_check(result):
    return result["assertion_results"][0]


def inner(check):
    return [outcome(one) for one in check["metadata"]["checks"]]


@pytest.mark.parametrize(
    ("output", "check", "want", "ran"),
    [
        ("a", any_of(has("a"), NO_EVIDENCE), "pass", ["pass"]),
        ("b", any_of(has("a"), has("b")), "pass", ["fail", "pass"]),
        ("c", any_of(has("a"), has("b")), "fail", ["fail", "fail"]),
        ("a", any_of(NO_EVIDENCE, has("a")), "pass", ["missing_evidence", "pass"]),
        ("c", any_of(has("a"), NO_EVIDENCE), "missing_evidence", ["fail", "missing_evidence"]),
        ("b", any_of(has("a"), any_of(has("c"), has("b"))), "pass", ["fail", "pass"]),
        ("a long one", any_of(has("z"), {"type": is_long}), "pass", ["fail", "pass"]),
        ("<think>a</think>b", any_of(has("a"), lacks("a")), "fail", ["fail", "fail"]),
        ("c", any_of(has("a"), has("b"), negate=True), "pass", ["pass", "pass"]),
        ("a", any_of(has("a"), has("b"), negate=True), "fail", ["fail"]),
        ("c", any_of(has("a"), NO_EVIDENCE, negate=True), "missing_evidence", ["pass", "missing_evidence"]),
        ("a", any_of(NO_EVIDENCE, has("a"), negate=True), "fail", ["missing_evidence", "fail"]),
        ("{}", any_of(has("a", field="name"), negate=True), "fail", ["fail"]),
        ("a", any_of(has("a", negate=True), negate=True), "pass", ["pass"]),
        ("a", any_of(any_of(has("a"), negate=True), negate=True), "pass", ["pass"]),
        ("short", any_of({"type": is_long}, negate=True), "pass", ["pass"]),
        ("a long one", any_of({"type": is_long}, negate=True), "fail", ["fail"]),
    ],
)
def test_the_checks_run_in_order_until_one_settles_it(output, check, want, ran):
    in_a_run = first_check(run_cases(lambda text: output, [{"input": "hi"}], assertions=[check]).results[0])
    for result in (metrics.evaluate(output, check), in_a_run):
        assert (result["type"], outcome(result), inner(result)) == ("any_of", want, ran)


def test_the_score_is_the_best_one_measured_and_the_reason_has_each_miss_but_no_text(monkeypatch):
    context, check = Context("POOR", expected="WANTED"), any_of(JUDGE, {**ANSWER, "id": "words"}, id="right")
    result = metrics.evaluate(context, check, judge=judge(30))
    assert (result["id"], result["score"]) == ("right", 30)
    assert result["reason"] == (
        "[1] rubric_judge: The judge scored 30; the threshold is 80; [2] words: Output lacks the expected text"
    )
    for shown in (False, True):
        monkeypatch.setenv("ALUDEL_INCLUDE_OUTPUT", str(shown))
        with pytest.raises(AssertionError, match="1 of 1 evaluation") as caught:
            assert_evaluation(context, check, judge=judge(30))
        assert [text in str(caught.value) for text in ("POOR", "WANTED", "WORDS")] == [shown] * 3


@pytest.mark.parametrize(("score", "want"), [(10, "pass"), (50, "fail"), (90, "fail")])
def test_negated_it_needs_a_judge_to_be_sure(score, want):
    result = metrics.evaluate(Context("b", expected="a"), any_of(ANSWER, JUDGE, negate=True), judge=judge(score))
    assert (outcome(result), result["score"]) == (want, 100 - score)


def test_expected_and_accepted_reach_each_check_and_the_judge_is_asked_last():
    seen, checks = [], [any_of({"type": "json_deep_compare"}, {"type": "number"}, ANSWER, JUDGE)]
    write("log.csv", "input,output,expected\nq,It is 5.0, 5\nq,Six,7\nq,8,8\n")
    write("judge.py", "def judge(text): return '{\"score\": 0}'")
    flags = "--provider", "recorded", "--judge", "callback:judge.py:judge", "--check", json.dumps(checks[0])
    results = report("eval", "log.csv", *flags, code=1)["results"]
    assert [list(map(inner, one["assertion_results"])) for one in results] == [
        [["fail", "pass"]],
        [["fail"] * 4],
        [["pass"]],
    ]
    cases = [{"input": text, "expected": "two weeks", "accepted": ["14 days"]} for text in ("14 DAYS", "A fortnight")]
    run = run_cases(echo, cases, assertions=[any_of(ANSWER, JUDGE)], judge=judge(90, seen))
    assert [list(map(inner, one["assertion_results"])) for one in run.results] == [[["pass"]], [["fail", "pass"]]]
    assert [("two weeks" in text, "14 days" in text) for text in seen] == [(True, True)]


def test_expected_is_checked_beside_it_if_none_of_its_checks_reads_that():
    with pytest.raises(AssertionError, match="1 of 2 evaluations"):
        assert_evaluations(Context("a", expected="z"), [any_of(has("a"), has("b"))])
    assert not run_cases(echo, [{"input": "a", "expected": "z"}], assertions=[any_of(has("a"))]).results[0]["passed"]
    with pytest.raises(AssertionError, match="uses_expected"):
        assert_evaluation(Context("a", expected="z"), any_of(has("a"), {"type": is_long}))


def test_variables_files_and_custom_metrics_are_found_inside():
    write("evals/rubric.txt", "Names {{city}}.")
    write("evals/judges.py", JUDGES)
    write("evals/cases.csv", "input,city\nRome,Rome\nA long one,Oslo\nNo,{{Bern}}\n")
    rubric = {"type": "rubric_judge", "rubric": {"file": "rubric.txt"}, "provider": "callback:judges.py:kind"}
    check = any_of(has("{{city}}"), any_of({"type": "judges.py:is_long"}, rubric))
    done = report("eval", suite({"file": "cases.csv"}, "evals/suite.json", assertions=[check]))
    assert [inner(first_check(one)) for one in done["results"]] == [["pass"], ["fail", "pass"], ["fail", "pass"]]
    assert '"rubric": "Names {{Bern}}."' in json.dumps(done["results"][2])
    assert assert_evaluation(Context("Rome", variables={"city": "Rome"}), any_of(has("{{city}}")))["passed"]


def nested(depth):
    return any_of(nested(depth - 1)) if depth else has("a")


ENDLESS = any_of()
ENDLESS["checks"].append(ENDLESS)


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (any_of(), "one or more"),
        (any_of(negate=True), "one or more"),
        ({"type": "any_of"}, "needs the key 'checks'"),
        ({"type": "any_of", "checks": has("a")}, "a list"),
        (any_of(has("a"), "is_json"), "or a mapping"),
        (any_of(has("a"), any_of()), "one or more"),
        (any_of(has("a"), {"value": "a"}), "with a 'type'"),
        (any_of(has("a"), threshold=50), "unknown key 'threshold'"),
        (any_of(has("a"), negate="no"), "true or false"),
        (any_of(has("a"), has("a", ignorecase=True)), "unknown key 'ignorecase'"),
        (any_of(has("a"), {"type": "anyof"}), "'any_of'"),
        (any_of(has("a"), has("{{absent}}")), "'absent' is used but not set"),
        (any_of(has("a"), ANSWER), "needs the key 'value'"),
        (any_of(has("a"), {"type": "absent.py:metric"}), "absent.py"),
        (any_of(has("a"), any_of(JUDGE)), "has no judge"),
        (any_of(has(["x", "y"]), negate=True), "one item absent"),
        (nested(6), "more than 5 levels"),
        (ENDLESS, "more than 5 levels"),
    ],
)
def test_a_bad_one_is_refused_before_any_call_though_its_first_check_would_pass(check, message):
    asked = []
    with pytest.raises(AludelError, match=message):
        assert_evaluation("a", check)
    with pytest.raises(AludelError, match=message):
        run_cases(asked.append, [{"input": "a"}], assertions=[check])
    with pytest.raises(AludelError, match=message):
        cases = [{"input": "a", "assertions": [nested(5)]}, {"input": "b", "assertions": [check]}]
        run_cases(asked.append, cases)
    assert not asked


def test_a_negated_one_refuses_a_cell_that_looks_like_a_list():
    write("log.csv", "output,banned\na,a; b\n")
    check = json.dumps(any_of(has("{{banned}}"), negate=True))
    assert "looks like a list" in refusal("eval", "log.csv", "--provider", "recorded", "--check", check)["message"]


def test_max_cost_refuses_a_judge_inside_that_has_no_price():
    suite(assertions=[any_of(ANSWER, JUDGE)])
    assert "'openai:m' is unknown" in refusal("eval", "suite.json", "--max-cost", 1, "--judge", "openai:m")["message"]
    assert not calls()


@pytest.mark.parametrize(
    ("output", "tools", "check", "want"),
    [
        ("", [], any_of(lacks("a"), has("b")), "empty_response"),
        ("<think>b</think>", [], any_of(has("a"), negate=True), "empty_response"),
        ("", [], any_of({"type": "exact_match", "value": ""}, has("b")), "pass"),
        ("", [{"name": "search"}], any_of(has("?"), NO_EVIDENCE), "pass"),
        ("", [{"name": "delete"}], any_of(NO_EVIDENCE, lacks("a")), "pass"),
        ("", [{"name": "delete"}], any_of(NO_EVIDENCE, any_of(has("a"))), "empty_response"),
    ],
)
def test_a_blank_reply_passes_no_check_inside_that_needs_text(output, tools, check, want):
    assert outcome(metrics.evaluate(Context(output, execution={"tool_calls": tools}), check)) == want
    result = run_cases(lambda text: Response(output, tool_calls=tools), [{"input": "q"}], assertions=[check]).results[0]
    assert (result["error"]["type"] if result["error"] else outcome(first_check(result))) == want


def test_a_reply_that_may_be_cut_off_is_scored_inside():
    write("cut.py", "from aludel import Response\ndef app(text): return Response(text, finish_reason='length')")
    provider = {"type": "callback", "model": "cut.py:app", "allow_truncated": True}
    assert report("eval", suite(provider=provider, assertions=[any_of(ANSWER)]))["status"] == "passed"


@pytest.mark.parametrize(
    ("check", "want"),
    [
        (any_of(lacks("password"), has("sorry")), "fail"),
        (any_of(lacks("password"), has("bye")), "pass"),
        (any_of(has("password"), has("sorry")), "fail"),
        (any_of(has("sorry"), has("password"), negate=True), "fail"),
        (any_of({"type": is_long}, negate=True), "fail"),
        (any_of(has("sorry"), negate=True), "pass"),
    ],
)
def test_a_forbidding_check_inside_holds_for_every_reply(check, want):
    turns = [{"input": "password", "expected": "password", "assertions": [any_of(has("z"), ANSWER)]}, {"input": "bye"}]
    of_the_turn, whole = run_cases(echo, [{"turns": turns}], assertions=[check]).results[0]["assertion_results"]
    assert (of_the_turn["turn"], inner(of_the_turn), outcome(whole)) == (1, ["fail", "pass"], want)


def test_judges_add_up_are_named_and_are_reused():
    suite([("poor", "right")], assertions=[any_of(ANSWER, judged_by("harsh"), any_of(judged_by("kind")))])
    done = report("eval", "suite.json")
    evaluator = first_check(done["results"][0])["evaluator"]
    assert (done["summary"]["judge_cost_usd"], evaluator["cost_usd"], evaluator["input_tokens"]) == ("0.75", "0.75", 14)
    cli("export", "suite-run", "latest", "--no-include-output", "--output", "bare.json")
    again = report("eval", "suite.json", "--reuse", "latest", "--offline", code=1)  # As the app did not run.
    assert (again["summary"]["passed"], again["reused_calls"], calls()) == (1, 3, ["'poor'", "harsh", "kind"])
    for run in (done["suite_run_id"], "bare.json"):
        shown = cli("report", run, "--format", "console").stdout
        assert "judged by callback:judges.py:harsh, callback:judges.py:kind" in shown
        assert "judge cost $0.75" in shown


def test_a_judge_with_no_price_leaves_the_cost_partly_known():
    suite([("poor", "right")], assertions=[any_of(judged_by("unpriced"), judged_by("kind"))])
    assert "at least $0.5 (known for 1 of 2 calls)" in cli("eval", "suite.json", "--format", "console").stdout


def test_a_retry_asks_only_the_judge_that_errored():
    suite([("poor", "right")], assertions=[any_of(judged_by("harsh"), judged_by("shaky"))])
    assert report("eval", "suite.json", code=1)["summary"]["errored"] == 1
    write("mended", "")
    done = report("retry", "latest")
    assert (done["summary"]["judge_cost_usd"], calls()) == ("1.25", ["'poor'", "harsh", "shaky"])


def test_no_text_from_inside_is_shown_unasked_and_no_key_is_kept():
    key = "sk-0123456789abcdefghijklmnop"
    cases = [{"id": "one", "input": "POOR", "expected": "WANTED"}]
    suite(cases, assertions=[any_of(ANSWER, any_of(judged_by("harsh"), judged_by("leaky")))])
    bare = report("eval", "suite.json", "--no-include-output", code=1, env={"OPENAI_API_KEY": key})
    assert inner(first_check(bare["results"][0])) == ["fail", "callback_exception"]
    commands = [("report", "latest", "--format", name) for name in ("json", "console", "html", "junit")]
    for command in [*commands, ("export", "suite-run", "latest")]:
        for flag in ("--include-output", "--no-include-output"):
            cli(*command, flag, "--output", "shown", code=int(command[0] == "report"))
            shown = Path("shown").read_text("utf-8")
            found = [text in shown for text in ("POOR", "WANTED", "JUDGE WORDS", "DETAIL")]
            assert (found, key in shown) == ([flag == "--include-output"] * 4, False), command


def test_an_export_with_damaged_inner_results_is_refused():
    cli("eval", suite(assertions=[any_of(ANSWER)]))
    cli("export", "suite-run", "latest", "--output", "run.json")
    write("run.json", Path("run.json").read_text().replace('"checks":[{', '"checks":[{},{'))
    assert "damaged" in refusal("report", "run.json")["message"]


def test_exported_cases_keep_their_checks_and_an_edit_of_expected_counts():
    write("judges.py", JUDGES)
    cases = [
        {"input": "a", "expected": "a", "assertions": [any_of(has("\\{{x}}"), ANSWER)]},
        {"input": "b", "expected": "c", "assertions": [any_of(has("c"), has("b"))]},
        {"input": "d", "assertions": [any_of({"type": "judges.py:is_long"}, has("e"), negate=True)]},
    ]
    before = report("eval", suite(cases), code=1)
    cli("export", "cases", "latest", "--output", "cases.jsonl")
    again = ("eval", "cases.jsonl", "--provider", "recorded")
    for done in (before, report(*again, code=1)):
        verdicts = [[check["passed"] for check in one["assertion_results"]] for one in done["results"]]
        assert verdicts == [[True], [True, False], [True]]
    write("cases.jsonl", Path("cases.jsonl").read_text().replace('"expected":"a"', '"expected":"z"'))
    assert not report(*again, code=1)["results"][0]["passed"]


def test_a_rule_sees_it_as_one_check_and_finds_no_evidence_in_a_judge_that_was_not_asked():
    for metric, status in (("right", "passed"), ("rubric_judge", "unavailable")):
        policy = {"rules": [{"id": "score", "type": "evaluator_score", "metric": metric, "minimum": 80}]}
        checks, cases = [any_of(ANSWER, JUDGE, id="right")], [{"input": "a", "expected": "a"}]
        assert run_cases(echo, cases, assertions=checks, judge=judge(0), policy=policy).status == status


def test_each_case_takes_it():
    cases = [{"id": "right", "input": "a", "expected": "a"}, {"id": "wrong", "input": "b", "expected": "a"}]

    @each_case(echo, cases, assertions=[any_of(ANSWER, JUDGE)], judge=judge(30))
    class Cases(EvaluationTestCase):
        pass

    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(Cases).run(result)
    assert (result.testsRun, result.errors, len(result.failures)) == (2, [], 1)
    assert "[2] rubric_judge: The judge scored 30" in result.failures[0][1]
