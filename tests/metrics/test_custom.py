"""A user's own metric."""

import threading

from aludel import Case, Response, metrics, run_cases

from ..support import outcome


def is_toxic(context, assertion):
    return "idiot" in context.output


def test_negate_turns_it_round_once():
    def heeds_it(context, assertion):
        return is_toxic(context, assertion) != assertion.get("negate", False)

    for metric in (is_toxic, heeds_it):
        found = [metrics.evaluate(text, {"type": metric, "negate": True}) for text in ("You idiot", "Hello")]
        assert list(map(outcome, found)) == ["fail", "pass"]
    assert outcome(metrics.evaluate("a", {"type": lambda *_: 1 / 0, "negate": True})) == "evaluator_exception"


def test_it_can_change_nothing_for_other_checks_or_later_prompts():
    prompts = []

    def app(text):
        prompts.append(text)
        return Response("ok", context=["zebra", "apple"], tool_calls=[{"name": "drop", "arguments": {"all": True}}])

    def meddle(context, assertion):
        context.context.sort()
        context.variables["input"] = "changed"
        context.execution["tool_calls"][0]["arguments"].clear()
        context.prompt_version["template"] = "changed"
        return True

    checks = [
        {"type": meddle},
        {"type": "retrieval", "relevant": ["apple"], "k": 1},
        {"type": "tool_call", "name": "drop", "arguments": {"all": True}, "times": 0},
    ]
    (result,) = run_cases(app, [Case(input="q", assertions=checks)], samples=2, concurrency=1).results
    assert list(map(outcome, result["assertion_results"])) == ["pass", "fail", "fail"]
    assert prompts == ["q", "q"]


def test_a_timeout_ends_the_wait_for_it():
    released = threading.Event()
    result = metrics.evaluate("a", {"type": lambda *_: released.wait(), "timeout": 0.01})
    released.set()
    assert (outcome(result), result["reason"]) == ("timeout", "The metric did not answer within 0.01 s")
    assert metrics.evaluate("idiot", {"type": is_toxic, "timeout": 60})["passed"]


def test_a_negated_probability_passes_nothing():
    found = [metrics.evaluate("a", {"type": lambda *_, s=score: s, "negate": True}) for score in (0.95, 1, 0)]
    assert [outcome(one) for one in found] == ["invalid_response", "invalid_response", "pass"]
