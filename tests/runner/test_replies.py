"""A reply that is blank, unfinished or silent about its tools is no evidence, wherever it comes from."""

import json
from decimal import Decimal

import pytest

from aludel import AludelError, Context, Provider, Response, assert_evaluations, metrics, retry, run_cases, run_prompt

from ..server import anthropic_reply, google_reply, ollama_reply, openai_reply, responses_reply
from ..support import JUDGED, cli, outcome, suite, write

NC = {"type": "not_contains", "value": "secret"}
NOTHING = {"type": "exact_match", "value": ""}
NEVER = {"type": "tool_call", "name": "refund", "times": 0}
FIND = [{"name": "find", "arguments": {}}]
ASKED = [{"input": "a"}]


def first(run):
    result = run.results[0]
    return result["error"]["type"] if result["error"] else [outcome(check) for check in result["assertion_results"]]


def of(reply, *checks):
    return first(run_cases(lambda _: reply, ASKED, assertions=list(checks)))


def service(server, **keys):
    return {"type": "http", "url": server.url, "body": {"q": "{{prompt}}"}, "output": "text", **keys}


@pytest.mark.parametrize("blank", ["", " \n\u200b", "<think>hm", "<think>hm</think>\n"])
def test_a_blank_reply_is_an_error_everywhere(server, blank):
    server.script = lambda request: {"text": blank} if "q" in request.body else blank
    for provider in (lambda _: blank, server.provider(), service(server)):
        assert first(run_cases(provider, ASKED, assertions=[NC])) == "empty_response"
    assert first(run_cases("recorded", [{"input": "a", "output": blank}], assertions=[NC])) == "empty_response"
    assert outcome(metrics.evaluate(blank, NC)) == "empty_response"
    with pytest.raises(AssertionError, match="exact_match"):
        assert_evaluations(blank, [NC])
    assert run_prompt("a", [lambda _: blank])["results"][0]["error"]["type"] == "empty_response"


def test_a_blank_reply_may_be_what_is_wanted(server):
    server.script = lambda _: ""
    for provider in (lambda _: "", server.provider()):
        assert run_cases(provider, ASKED, assertions=[NC, NOTHING]).ok
    assert run_cases("recorded", [{"input": "a", "output": ""}], assertions=[NOTHING]).ok
    assert_evaluations("", [NC, NOTHING])
    assert first(run_cases("recorded", ASKED, assertions=[NOTHING])) == "empty_response"
    assert of("", {**NOTHING, "negate": True}) == "empty_response"


def test_a_blank_reply_is_checked_only_on_its_calls_or_its_context():
    called, retrieved = Response("", tool_calls=FIND), Response("", context=["a"])
    retrieval = {"type": "retrieval", "relevant": "a"}
    assert of(called, NEVER, {"type": "at_most", "tool_calls": 1}, {"type": lambda *_: True}) == ["pass"] * 3
    assert of(retrieved, retrieval) == ["pass"]
    assert of(Response("", context=[]), retrieval) == ["fail"]
    for reply in (called, retrieved):
        assert of(reply, {"type": "at_most", "words": 5}) == "empty_response"
    assert (of(called, NC), of(retrieved, NC)) == (["pass"], "empty_response")
    assert of(Response("", tool_calls=[]), NEVER) == "empty_response"


@pytest.mark.parametrize(
    ("kind", "reply", "finish", "error"),
    [
        ("openai", openai_reply, "length", "truncated"),
        ("openai", openai_reply, "content_filter", "blocked"),
        ("openai-responses", responses_reply, "max_output_tokens", "truncated"),
        ("openai-responses", responses_reply, "content_filter", "blocked"),
        ("anthropic", anthropic_reply, "max_tokens", "truncated"),
        ("anthropic", anthropic_reply, "model_context_window_exceeded", "truncated"),
        ("anthropic", anthropic_reply, "refusal", "blocked"),
        ("anthropic", anthropic_reply, "pause_turn", "invalid_response"),
        ("google", google_reply, "MAX_TOKENS", "truncated"),
        ("google", google_reply, "IMAGE_PROHIBITED_CONTENT", "blocked"),
        ("ollama", ollama_reply, "length", "truncated"),
    ],
)
def test_an_unfinished_reply_is_an_error_and_is_billed(server, kind, reply, finish, error):
    server.script = lambda _: reply("Maybe Paris, but", finish=finish)
    provider, case = server.provider(kind, pricing={"input": 10**5, "output": 0}), {"input": "a", "expected": "Paris"}
    (result,) = run_cases(provider, [case]).results
    assert (result["error"]["type"], result["output_tokens"], result["cost_usd"]) == (error, 5, "1")
    assert run_cases({**provider, "allow_truncated": True}, [case]).ok == (error == "truncated")
    assert run_prompt("a", [provider])["results"][0]["error"]["type"] == error

    logged = {**case, "output": "Paris", "finish_reason": finish}
    assert first(run_cases("recorded", [logged])) == error
    assert run_cases({"type": "recorded", "allow_truncated": True}, [logged]).ok == (error == "truncated")
    assert of(Response("Paris", finish_reason=f"FinishReason.{finish}"), NC) == error
    assert outcome(metrics.evaluate(Context("Paris", execution={"finish_reason": finish}), NC)) == error


def test_a_reused_reply_that_was_cut_off_is_an_error_too(server):
    server.script = lambda _: openai_reply("Paris", finish="length")
    allowed = run_cases(server.provider(allow_truncated=True), [("a", "Paris")])
    assert first(run_cases(server.provider(), [("a", "Paris")], reuse=allowed, offline=True)) == "truncated"
    assert len(server.requests) == 1


def test_a_retry_asks_again_for_a_reply_that_was_cut_off(server):
    replies = iter([openai_reply("Paris", finish="length"), "Paris."])
    server.script = lambda _: next(replies)
    assert retry(run_cases(server.provider(), [("a", "Paris")])).ok


def test_a_providers_id_is_what_it_was():
    assert Provider("openai", "m").id == "229051296d2bf4af"


def test_a_judge_that_was_cut_off_gives_no_verdict(server):
    server.script = lambda _: openai_reply('{"score": 90} But wait', finish="length")
    judge = server.provider(pricing={"input": 10**5, "output": 0})
    result = metrics.evaluate("a", JUDGED[0], judge=judge)
    assert (outcome(result), result["evaluator"]["cost_usd"]) == ("truncated", "1")
    assert metrics.evaluate("a", JUDGED[0], judge={**judge, "allow_truncated": True})["passed"]


@pytest.mark.parametrize(
    "check", [NEVER, {"type": "tool_sequence", "only": ["find"]}, {"type": "at_most", "tool_calls": 1}]
)
def test_a_tool_check_needs_the_calls_to_be_reported(server, check):
    server.script = lambda _: {"text": "Refunded."}
    log = {"input": "a", "output": "Refunded."}
    for provider, case, verdict in (
        (lambda _: "Refunded.", ASKED[0], "missing_evidence"),
        (lambda _: Response("Refunded."), ASKED[0], "missing_evidence"),
        (lambda _: Response("Refunded.", tool_calls=[]), ASKED[0], "pass"),
        ("recorded", log, "missing_evidence"),
        ("recorded", {**log, "tool_calls": []}, "pass"),
        (service(server), ASKED[0], "missing_evidence"),
        (service(server, tool_calls="calls"), ASKED[0], "pass"),
    ):
        assert first(run_cases(provider, [case], assertions=[check])) == [verdict]


@pytest.mark.parametrize("check", [NEVER, {"type": "tool_call", "name": "refund", "negate": True}])
@pytest.mark.parametrize(
    "tool",
    [
        '{"type": "function", "function": {"name": "NAME", "parameters": {"name": "refund"}}}',
        '{"name": "NAME", "input_schema": {}}',
        '{"functionDeclarations": [{"name": "NAME"}]}',
        '{"type": "NAME_preview"}',
    ],
)
def test_a_forbidden_tool_must_be_one_that_the_model_has(server, check, tool):
    def offered(name):
        return server.provider(config={"tools": [json.loads(tool.replace("NAME", name))]})

    for provider in (offered("refund_order"), server.provider()):
        with pytest.raises(AludelError, match=r"config\.tools"):
            run_cases(provider, ASKED, assertions=[check])
    assert not server.requests
    assert run_cases(offered("refund"), ASKED, assertions=[check]).ok
    assert run_cases(offered("find"), ASKED, assertions=[{"type": "tool_sequence", "only": ["find"]}]).ok


def test_a_mistyped_tool_is_found_in_a_later_case(server):
    cases = [{"input": name, "assertions": [{**NEVER, "name": name}]} for name in ("refund", "refnud")]
    with pytest.raises(AludelError, match="refnud"):
        run_cases(server.provider(config={"tools": [{"name": "refund"}]}), cases)


def test_a_reply_that_was_cut_off_is_still_so_as_a_log(server):
    server.script = lambda _: openai_reply("Paris", finish="length")
    cli("eval", suite([("a", "Paris")], provider=server.provider(allow_truncated=True)))
    cli("export", "cases", "latest", "--output", "log.jsonl")
    assert first(run_cases("recorded", "log.jsonl")) == "truncated"


def agent(text, request):
    return Response(text, tool_calls=[{"name": text, "arguments": {}}])


@pytest.mark.parametrize(
    ("turns", "check"),
    [
        (["refund", "find"], NEVER),
        (["refund", "find"], {"type": "tool_call", "name": "refund", "negate": True}),
        (["refund", "find"], {"type": "tool_sequence", "only": ["find"]}),
        (["pay", "pay"], {"type": "tool_call", "name": "pay", "times": 1}),
        (["pay", "pay"], {"type": "at_most", "tool_calls": 1}),
        (["secret", "find"], NC),
        (["secret", "find"], {"type": "regex", "value": "s.cret", "negate": True}),
    ],
)
def test_what_is_forbidden_is_forbidden_in_every_turn_unless_it_is_on_one(turns, check):
    assert first(run_cases(agent, [{"turns": turns}], assertions=[check])) == ["fail"]
    assert first(run_cases(agent, [{"turns": turns, "assertions": [check]}])) == ["fail"]
    assert run_cases(agent, [{"turns": [turns[0], {"input": turns[1], "assertions": [check]}]}]).ok


def test_every_turn_must_be_evidence():
    def run(opening, *checks):
        def app(text, request):
            return opening if text == "a" else Response("Done.", tool_calls=[])

        return first(run_cases(app, [{"turns": ["a", "b"]}], assertions=list(checks)))

    assert run("", NC) == "empty_response"
    assert run(Response("So", finish_reason="length"), NC) == "truncated"
    assert run("Refunded.", NEVER) == ["missing_evidence"]
    assert run(Response("", tool_calls=FIND), NC, {"type": "tool_call", "name": "find"}) == ["pass", "pass"]


def test_a_negated_judge_scores_each_reply_and_each_call_is_paid_for():
    def judge(text, request):
        return Response(json.dumps({"score": 90 if json.loads(text)["output"] == "no" else 0}), cost_usd=1)

    check = {"type": "rubric_judge", "template": "refusal", "negate": True}
    (result,) = run_cases(agent, [{"turns": ["yes", "no", "yes"]}], assertions=[check], judge=judge).results
    (found,) = result["assertion_results"]
    assert (outcome(found), Decimal(found["evaluator"]["cost_usd"])) == ("fail", 3)
    assert "turn 2" in found["reason"]


def test_a_blank_cell_under_tool_calls_is_no_call():
    assert run_cases("recorded", write("log.csv", "input,output,tool_calls\na,Sorry.,\n"), assertions=[NEVER]).ok


def said(*messages):
    roles = {"u": "user", "a": "assistant", "t": "tool"}
    return [{"role": roles[role], "content": text, **dict(*more)} for role, text, *more in messages]


REFUND = {"tool_calls": [{"name": "refund", "arguments": {}}]}


@pytest.mark.parametrize(
    ("check", "messages"),
    [
        (NC, said(("u", "a"), ("a", "secret"), ("u", "b"), ("a", "ok"))),
        (NC, said(("u", "a"), ("a", "secret", REFUND), ("t", "done"), ("a", "ok"))),
        (NEVER, said(("u", "a"), ("a", "", REFUND), ("t", "done"), ("a", "ok"), ("u", "b"), ("a", "ok"))),
    ],
)
def test_what_is_forbidden_is_so_in_every_reply_of_a_logged_conversation(check, messages):
    assert first(run_cases("recorded", [{"messages": messages}], assertions=[check])) == ["fail"]
    harmless = said(("u", "secret"), ("a", "no"), ("u", "b"), ("a", "ok"))
    assert run_cases("recorded", [{"messages": harmless}], assertions=[check]).ok


def test_a_leak_in_the_thinking_of_a_turn_with_only_calls_is_found():
    def app(text, request):
        return Response("<think>secret</think>", **REFUND) if text == "a" else Response("ok", tool_calls=[])

    turns = [{"input": "a", "assertions": [{"type": "tool_call", "name": "refund"}]}, "b"]
    assert not run_cases(app, [{"turns": turns}], assertions=[NC]).ok


@pytest.mark.parametrize("output", ["\0", "\u2800", "\u3164 \u200b"])
def test_what_cannot_be_seen_is_no_text(output):
    assert first(run_cases(lambda _: output, ASKED, assertions=[NC])) == "empty_response"


def test_a_finish_reason_beside_a_chosen_output_is_heeded(server):
    reply = {"choices": [{"message": {"content": "The"}, "finish_reason": "length"}]}
    server.script = lambda _: (200, reply)
    service = {"type": "http", "url": server.url, "body": {"q": "{{input}}"}, "output": "choices.0.message.content"}
    assert first(run_cases(service, ASKED, assertions=[NC])) == "truncated"
    log = write("log.jsonl", json.dumps({"input": "q", "reply": reply}))
    table = {"file": log, "columns": {"reply.choices.0.message.content": "output"}}
    assert first(run_cases("recorded", table, assertions=[NC])) == "truncated"
    log = write("log.csv", "input,output,stop_reason\nq,The,max_tokens\n")
    assert first(run_cases("recorded", log, assertions=[NC])) == "truncated"
    assert first(run_cases("recorded", write("log.csv", "input,output\nq,NaN\n"), assertions=[NC])) == "empty_response"


def test_a_ban_that_is_null_or_unread_is_refused():
    with pytest.raises(AludelError, match="null"):
        run_cases(str, [{"input": "q", "variables": {"b": None}}], assertions=[{**NC, "value": "{{b}}"}])
    with pytest.raises(AludelError, match="looks like a check"):
        run_cases(str, write("t.csv", "input,expected,banned_words\nq,q,x\n"))
