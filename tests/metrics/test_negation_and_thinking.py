"""A check looks at the answer that was given, and `negate` never lets a wrong one through."""

import json

import pytest

from aludel import AludelError, Context, Response, metrics, run_cases

from ..support import outcome

THOUGHT = '<think>Paris? {"a": 2} 7</think>\n\n'
FAITHFUL = {"type": "rubric_judge", "template": "faithfulness"}


def scoring(*scores):
    rest = iter(scores)
    return lambda _: json.dumps({"score": next(rest)})


@pytest.mark.parametrize(
    ("answer", "check", "verdict"),
    [
        ("Lyon", {"type": "contains", "value": "Paris"}, "fail"),
        ("Lyon", {"type": "contains_any", "value": ["Paris"]}, "fail"),
        ("Lyon", {"type": "not_contains", "value": "Paris"}, "fail"),
        ("Lyon", {"type": "regex", "value": "^Lyon$"}, "pass"),
        ("Lyon", {"type": "exact_match", "value": "Lyon"}, "pass"),
        ("Lyon", {"type": "at_most", "words": 1}, "pass"),
        ("Lyon", {"type": "number", "expected": 7}, "fail"),
        ('{"a": 1}', {"type": "is_json"}, "pass"),
        ('{"a": 1}', {"type": "json_field", "field": "a", "expected": 1}, "pass"),
        ('{"a": "Lyon"}', {"type": "not_contains", "field": "a", "value": "Paris"}, "pass"),
    ],
)
def test_only_not_contains_sees_a_think_block(answer, check, verdict):
    assert outcome(metrics.evaluate(THOUGHT + answer, check)) == verdict


def test_a_judge_gets_the_answer_and_a_custom_metric_the_whole_output():
    def judge(text, request):
        return json.dumps({"score": 100 * (json.loads(text)["output"] == "Lyon")})

    assert metrics.evaluate(THOUGHT + "Lyon", {"type": "rubric_judge", "rubric": "r"}, judge=judge)["passed"]
    assert metrics.evaluate(THOUGHT + "Lyon", {"type": lambda context, _: "7" in context.output})["passed"]


@pytest.mark.parametrize(
    ("check", "instead"),
    [
        ({"type": "contains", "value": ["a", "b"]}, {"type": "contains_any"}),
        ({"type": "not_contains", "value": ["x", "b"]}, {"value": "x"}),
        ({"type": "tool_sequence", "calls": ["a", "b"]}, {"order": "in_order"}),
        ({"type": "retrieval", "relevant": ["a", "b"]}, {"threshold": 50}),
    ],
)
def test_negate_on_a_list_is_refused(check, instead):
    check, output = {**check, "negate": True}, Context("x", context=["x"], execution={"tool_calls": []})
    assert outcome(metrics.evaluate(output, check)) == "invalid_configuration"
    with pytest.raises(AludelError, match="one item absent"):
        run_cases(str.lower, [{"input": "a"}], assertions=[check])
    assert metrics.evaluate(output, {**check, **instead})["passed"]


@pytest.mark.parametrize("unordered", [False, True])
def test_an_extra_item_is_a_miss_and_an_extra_key_is_free(unordered):
    check = {"type": "json_deep_compare", "expected": {"to": ["a", "b"]}, "unordered": unordered}
    assert outcome(metrics.evaluate('{"to": ["a", "b", "EVIL"]}', check)) == "fail"
    assert outcome(metrics.evaluate('{"to": ["a", "b"], "cc": 1}', check)) == "pass"


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ('So {"a": 1}, or as I said {"a":1}.', {"a": 1}),
        ('As [1] and [2, 3] say: {"a": 1}\nSources: [1, 2]\n[1] A book', {"a": 1}),
        ("The primes are [2, 3, 5].", [2, 3, 5]),
        ("Here:\n[1]\nAnything else?", [1]),
        ("no data [1].", None),
        ("no data [1, 2].", None),
        ('Like {"a": 1, "example": true}, so {"a": 2}', None),
    ],
)
def test_extract_takes_the_one_value_that_is_no_citation(output, value):
    assert metrics.evaluate(output, {"type": "is_json", "extract": True})["passed"] == (value is not None)
    check = {"type": "json_deep_compare", "expected": value or {"a": 1}, "extract": True}
    assert metrics.evaluate(output, check)["passed"] == (value is not None)


def test_two_values_are_ambiguous_also_when_negated():
    result = metrics.evaluate('{"a": 1} or {"a": 2}', {"type": "is_json", "extract": True, "negate": True})
    assert outcome(result) == "fail"
    assert "ambiguous" in result["reason"]


@pytest.mark.parametrize(
    ("scores", "verdict", "score"),
    [([79], "fail", 21), ([20], "pass", 80), ([0.95, 95], "fail", 5), ([1, 0.95], "invalid_response", 0)],
)
def test_negate_turns_a_judges_score_round(scores, verdict, score):
    check = {"type": "rubric_judge", "template": "refusal", "negate": True}
    result = metrics.evaluate("No.", check, judge=scoring(*scores))
    assert (outcome(result), result["score"]) == (verdict, score)


@pytest.mark.parametrize(
    ("reply", "prompt", "keys", "verdict"),
    [
        ("Five.", "{{input}}", {}, "missing_evidence"),
        ("Five.", "{{context}} {{input}}", {}, "pass"),
        ("Five.", "{{input}}", {"context": "{{context}}"}, "pass"),
        (Response("Five.", context=["Five days."]), "{{input}}", {}, "pass"),
    ],
)
def test_faithfulness_is_to_what_the_app_saw(reply, prompt, keys, verdict):
    case = {"input": "When?", "variables": {"context": "In five days."}}
    run = run_cases(lambda _: reply, [case], prompt=prompt, assertions=[{**FAITHFUL, **keys}], judge=scoring(100))
    assert outcome(run.results[0]["assertion_results"][0]) == verdict
