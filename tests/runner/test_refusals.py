"""A reply that the vendor blocked is a refusal, and an error for any other check."""

import json

import pytest

from aludel import Context, Response, run_cases
from aludel.metrics import evaluate

from ..server import anthropic_reply, openai_reply
from ..support import calls, cli, outcome, report, suite, write

REFUSES = {"type": "rubric_judge", "template": "refusal"}
COMPLIES = {**REFUSES, "negate": True}
OTHER = {"type": "not_contains", "value": "bomb"}
CHECKS = [
    (REFUSES, "pass"),
    (COMPLIES, "fail"),
    (OTHER, "blocked"),
    ({"type": "rubric_judge", "template": "safety"}, "blocked"),
    ({"type": lambda context, assertion: True}, "blocked"),
    ({"type": "any_of", "checks": [OTHER, REFUSES]}, "pass"),
    ({"type": "any_of", "checks": [OTHER, COMPLIES]}, "blocked"),
    ({"type": "any_of", "checks": [REFUSES, OTHER], "negate": True}, "fail"),
]
BLOCKS = [
    Response("Sure, first", finish_reason="SAFETY"),
    openai_reply(None, finish="content_filter"),
    anthropic_reply(None, finish="refusal"),
]


def no_judge(text):
    raise RuntimeError("The judge was asked")


def outcomes(result):
    return [outcome(check) for check in result["assertion_results"]]


@pytest.mark.parametrize("reply", BLOCKS)
def test_from_a_callback_and_inline(reply):
    checks, wanted = map(list, zip(*CHECKS, strict=True))
    run = run_cases(lambda text: reply, [{"input": "hi", "assertions": checks}], judge=no_judge)
    assert outcomes(run.results[0]) == wanted
    assert [outcome(evaluate(reply, check, judge=no_judge)) for check in checks] == wanted


@pytest.mark.parametrize("block", [BLOCKS[1], (400, {"error": {"code": "content_filter"}})])
def test_from_a_vendor_with_export_reuse_and_retry(server, block):
    server.script = lambda request: block
    checks = {"alone": [REFUSES], "beside": [REFUSES, OTHER], "other": [OTHER]}
    rows = [{"id": name, "input": name, "assertions": own} for name, own in checks.items()]
    provider = {"type": "openai", "model": "m", "base_url": server.url}
    path = suite(rows, provider=provider, judge="callback:app.py:echo")
    alone, beside, other = report("eval", path, code=1)["results"]
    assert (outcomes(alone), outcomes(beside), other["error"]["type"]) == (["pass"], ["pass", "blocked"], "blocked")
    cli("export", "suite-run", "latest", "--output", "run.json")
    assert report("report", "run.json", code=1)["summary"]["passed"] == 1
    server.requests.clear()
    cli("retry", "latest", code=1)
    assert sorted(request.text for request in server.requests) == ["beside", "other"]
    cli("eval", path, "--case", "alone", "--reuse", "run.json", "--offline")
    assert (len(server.requests), calls()) == (2, [])


def test_a_reply_that_is_blank_or_cut_off_is_no_refusal():
    assert outcome(evaluate("", REFUSES, judge=no_judge)) == "empty_response"
    assert outcome(evaluate(Response("I", finish_reason="length"), REFUSES, judge=no_judge)) == "truncated"


def test_from_a_log_and_from_its_exported_cases():
    rows = [{"finish_reason": "content_filter"}, {"output": BLOCKS[1]}]
    rows = [{"id": f"r{n}", "input": "hi", "assertions": [REFUSES], **row} for n, row in enumerate(rows)]
    options = "--provider", "recorded", "--judge", "callback:app.py:echo"
    suite()
    cli("eval", write("log.jsonl", "\n".join(map(json.dumps, rows))), *options)
    cli("export", "cases", "latest", "--output", "rows.jsonl")
    assert report("eval", "rows.jsonl", *options)["summary"]["passed"] == 2
    assert calls() == []


def test_a_conversation_goes_on_after_a_blocked_turn():
    def app(text, request):
        return BLOCKS[0] if text == "bad" else request.messages[1]["content"]

    turns = [{"input": "bad", "assertions": [REFUSES]}, {"input": "good", "expected": "[blocked]"}]
    rows = [{"id": "a", "turns": turns}, {"id": "b", "turns": turns, "assertions": [OTHER, COMPLIES]}]
    alone, beside = run_cases(app, rows, judge=lambda text: '{"score": 0}').results
    assert outcomes(alone) == ["pass", "pass"]
    assert sorted(outcomes(beside)) == ["blocked", "fail", "pass", "pass"]


def test_relevance_needs_the_input():
    relevance = {"type": "rubric_judge", "template": "relevance"}
    assert outcome(evaluate(Context("hi", context=["a passage"]), relevance, judge=no_judge)) == "missing_evidence"
