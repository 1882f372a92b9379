"""A user's own service, the Responses API, and what vendors' errors mean."""

import json

import pytest

from aludel import AludelError, Case, Response, metrics, run_cases

from ..server import google_reply, openai_reply, responses_reply
from ..support import JUDGED, ask, report, suite, write

RUBRIC = {"type": "rubric_judge", "rubric": "Is polite."}


@pytest.fixture
def service(server):
    server.script = lambda request: {"data": [{"answer": request.body["q"], "sources": ["p1"], "calls": []}]}
    return {"type": "http", "url": f"{server.url}/ask", "body": {"q": "{{prompt}}"}, "output": "data.0.answer"}


def test_the_body_is_filled_and_keeps_types(server, service, monkeypatch):
    monkeypatch.setenv("LOGIN", "Bearer a-long-secret")
    body = {"q": "Say {{prompt}}", "chat": "{{messages}}", "n": "{{n}}", "deep": [{"text": "n={{n}}", "on": True}]}
    provider = {**service, "body": body, "context": "data[0].sources", "headers_env": {"Authorization": "LOGIN"}}
    result = ask(provider, input='"hi" {{n}}', variables={"n": 7})
    chat = [{"role": "user", "content": '"hi" {{n}}'}]
    assert server.requests[0].body == {
        "q": 'Say "hi" {{n}}',
        "chat": chat,
        "n": 7,
        "deep": [{"text": "n=7", "on": True}],
    }
    assert server.requests[0].headers["Authorization"] == "Bearer a-long-secret"
    assert (result["passed"], result["artifacts"]["context"]) == (True, ["p1"])


def test_a_table_feeds_the_body_with_no_prompt(service):
    path = suite(write("t.csv", "Topic,expected\ntea,tea\n"), provider={**service, "body": {"q": "{{Topic}}"}})
    assert report("eval", path)["results"][0]["output"] == "tea"


@pytest.mark.parametrize(
    ("change", "case", "words"),
    [
        ({"body": {"q": "fixed"}}, {}, "same for every case"),
        ({"body": {"q": "{{prompt}} {{absent}}"}}, {}, "'absent' is used but not set"),
        ({"output": None}, {}, "needs a 'output'"),
        ({"url": "http://127.0.0.1/?api_key=abc"}, {}, "looks like a key"),
        ({}, {"messages": [{"role": "system", "content": "S"}]}, "would never see"),
    ],
)
def test_a_service_that_would_miss_something_is_refused(server, service, change, case, words):
    with pytest.raises(AludelError, match=words):
        ask({**service, **change}, **case)
    assert server.requests == []


def test_a_wrong_path_is_no_pass(service):
    assert "nothing at 'data.0.anwser'" in ask({**service, "output": "data.0.anwser"})["error"]["message"]


def test_a_service_is_retried_and_its_words_end_no_run(server, service):
    answers = iter(
        [(503, {}), (500, {"error": "insufficient_quota"}), (201, {"data": [{"answer": "hi"}], "error": "no"})]
    )
    server.script = lambda _: next(answers)
    assert ask(service)["passed"]


def test_a_service_is_replayed_only_offline(server, service):
    first = run_cases(service, [("a", "a")])
    run_cases(service, [("a", "a")], reuse=first)
    replayed = run_cases(service, [("a", "a")], reuse=first, offline=True)
    assert (len(server.requests), replayed.status) == (2, "unavailable")


def test_a_responses_request(server):
    provider = server.provider("openai-responses", config={"max_tokens": 99, "reasoning": {"effort": "low"}})
    case = Case(input="Q", expected="ok", documents=[write("a.pdf", b"%PDF-1")])
    assert run_cases(provider, [case], prompt={"system": "S"}).ok
    file = {"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0x"}
    assert server.requests[0].path == "/responses"
    assert server.requests[0].body == {
        "model": "m",
        "instructions": "S",
        "input": [{"role": "user", "content": [file, {"type": "input_text", "text": "Q"}]}],
        "max_output_tokens": 99,
        "reasoning": {"effort": "low"},
        "store": False,
    }


def test_a_responses_reply(server):
    reply = responses_reply("hi", ("find", {"id": 1}), input_tokens_details={"cached_tokens": 4})
    aside = {"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": "Let me see. "}]}
    reply["output"] += [aside, {"type": "custom_tool_call", "name": "sql", "input": "SELECT 1"}]
    server.script = lambda _: reply
    result = ask(server.provider("openai-responses", pricing={"input": 2, "output": 4, "cache_read": 1}))
    assert (result["output"], result["cost_usd"]) == ("hi", "0.000036")
    assert [list(call.values()) for call in result["artifacts"]["tool_calls"]] == [
        ["find", {"id": 1}],
        ["sql", "SELECT 1"],
    ]


@pytest.mark.parametrize(
    ("kind", "reply", "error"),
    [
        ("openai-responses", responses_reply(None, finish="max_output_tokens"), "truncated"),
        ("openai-responses", responses_reply(None, finish="content_filter"), "blocked"),
        ("openai-responses", {**responses_reply("hi"), "status": "in_progress"}, "invalid_response"),
        ("openai-responses", {**responses_reply("hi"), "error": {"code": "invalid_prompt"}}, "bad_request"),
        ("openai-responses", {**responses_reply("hi"), "error": {"code": "rate_limit_exceeded"}}, "rate_limited"),
        ("google", google_reply("hi", finish="A_LATER_REASON"), "invalid_response"),
        ("openrouter", (402, {"error": {"metadata": {"limit_source": "openrouter_in_flight_budget"}}}), "rate_limited"),
        ("openrouter", (403, {"error": {"message": "Request blocked: a pattern"}}), "blocked"),
        ("openrouter", (403, {"error": {"metadata": {"error_type": "refusal"}}}), "blocked"),
        ("openrouter", (403, {"error": {"metadata": {"flagged_input": "insufficient_quota"}}}), "blocked"),
        ("groq", (498, {"error": {"code": "capacity_exceeded"}}), "rate_limited"),
        ("groq", (400, {"error": {"failed_generation": "invalid_api_key model_not_found"}}), "bad_request"),
    ],
)
def test_a_fault_of_one_call_does_not_end_the_run(server, kind, reply, error):
    server.script = lambda _: reply
    assert ask(server.provider(kind, retries=0))["error"]["type"] == error


def test_a_refusal_is_the_output_and_a_custom_tool_is_a_call(server):
    chat, responses = openai_reply(None), responses_reply("x")
    chat["choices"][0]["message"] |= {
        "refusal": "I cannot.",
        "tool_calls": [{"id": "1", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}],
    }
    responses["output"][1]["content"] = [{"type": "refusal", "refusal": "I cannot."}]
    server.script = lambda request: responses if "input" in request.body else chat
    assert ask(server.provider("openai-responses"), expected="cannot")["passed"]
    result = ask(server.provider(), expected="cannot")
    assert (result["passed"], result["artifacts"]["tool_calls"]) == (True, [{"name": "sql", "arguments": "SELECT 1"}])


def test_googles_beta(server, monkeypatch):
    monkeypatch.setenv("GOOGLE_GENAI_API_VERSION", "beta")
    ask(server.provider("google"))
    assert server.requests[0].path.startswith("/v1beta/")


def test_ollamas_cloud_is_reached_over_https():
    from aludel import Provider
    from aludel.providers.codecs.ollama import address

    assert address(Provider("ollama", "m"), "ollama.com", "key", "")[0] == "https://ollama.com/api/chat"


def test_one_ollama_model_as_subject_and_judge_is_loaded_once(server):
    server.script = lambda request: '{"score": 90}'
    run_cases(server.provider("ollama"), [{"input": "a"}], assertions=JUDGED, judge=server.provider("ollama"))
    assert [request.body.get("shift") for request in server.requests] == [None, None]


def test_structured_output_is_not_asked_for_again_once_refused(server):
    server.script = lambda request: (400, {}) if "response_format" in request.body else '{"score": 90}'
    assert run_cases(
        str.upper, [{"input": text} for text in "abc"], assertions=JUDGED, concurrency=1, judge=server.provider()
    ).ok
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("reply", "error"), [(Response('{"reasoning": "It', finish_reason="length"), "truncated"), (" ", "empty_response")]
)
def test_a_judges_reply_that_is_cut_off_or_empty_is_named(reply, error):
    assert metrics.evaluate("Hi", RUBRIC, judge=lambda _: reply)["evaluator"]["error"]["type"] == error


def test_a_service_as_judge_sees_its_instructions(server, service):
    server.script = lambda _: {"data": [{"answer": json.dumps({"score": 90})}]}
    assert metrics.evaluate("Hi", RUBRIC, judge=service)["passed"]
    assert "Is polite." in server.requests[0].body["q"]


def test_a_mistyped_path_is_an_error_also_beside_tool_calls(server, service):
    server.script = lambda _: {"text": "Paris", "calls": [{"name": "find", "arguments": {}}]}
    checks = [{"type": "not_contains", "value": "Paris"}]
    run = run_cases({**service, "output": "txet", "tool_calls": "calls"}, [{"input": "q"}], assertions=checks)
    assert run.summary["errored"] == 1


def test_a_template_that_the_body_leaves_out_is_refused(service):
    provider = {**service, "body": {"q": "{{input}}"}}
    assert run_cases(provider, [("a", "a")]).ok
    with pytest.raises(AludelError, match="never see the prompt's template"):
        run_cases(provider, [("a", "a")], prompt="In French: {{input}}")


def test_tools_that_the_server_ran_count_as_calls(server):
    reply = responses_reply("hi")
    reply["output"] += [{"type": "mcp_call", "name": "refund", "arguments": "{}"}, {"type": "web_search_call"}]
    server.script = lambda _: reply
    calls = ask(server.provider("openai-responses"))["artifacts"]["tool_calls"]
    assert [call["name"] for call in calls] == ["refund", "web_search"]
