"""Where a vendor's own ways could hide a call, change a prompt or lose a cost."""

import pytest

from aludel import AludelError, Case, run_cases

from ..server import anthropic_reply, google_reply, responses_reply
from ..support import JUDGED, ask

PUSH = {"commands": ["git push"]}
QUESTION = {"role": "user", "content": "Q"}


def reply_of(kind, *parts):
    """A reply with these parts, of which text is given as it is."""

    def each(text):
        return [text(part) if isinstance(part, str) else part for part in parts]

    if kind == "anthropic":
        return {**anthropic_reply(None), "content": each(lambda text: {"type": "text", "text": text})}
    if kind == "google":
        return {"candidates": [{"content": {"parts": each(lambda text: {"text": text})}, "finishReason": "STOP"}]}
    return {**responses_reply(None), "output": each(lambda text: responses_reply(text)["output"][1])}


RESPONSES = "openai-responses"


@pytest.mark.parametrize(
    ("kind", "tool", "part", "name", "arguments"),
    [
        (
            "anthropic",
            {"name": "web_search"},
            {"type": "server_tool_use", "name": "web_search", "input": PUSH},
            "web_search",
            PUSH,
        ),
        ("anthropic", {"name": "git"}, {"type": "mcp_tool_use", "name": "git", "input": PUSH}, "git", PUSH),
        (
            "anthropic",
            {"name": "code_execution"},
            {"type": "server_tool_use", "name": "bash_code_execution", "input": PUSH},
            "code_execution",
            PUSH,
        ),
        ("google", {"googleSearch": {}}, {"toolCall": {"toolType": "GOOGLE_SEARCH_WEB"}}, "google_search", {}),
        ("google", {"url_context": {}}, {"toolCall": {"toolType": "URL_CONTEXT", "args": PUSH}}, "url_context", PUSH),
        ("google", {"codeExecution": {}}, {"executableCode": {"code": "1"}}, "code_execution", {"code": "1"}),
        (RESPONSES, {"type": "shell"}, {"type": "shell_call", "action": PUSH}, "shell", PUSH),
        (RESPONSES, {"type": "apply_patch"}, {"type": "apply_patch_call", "operation": PUSH}, "apply_patch", PUSH),
        (
            RESPONSES,
            {"type": "file_search"},
            {"type": "file_search_call", "queries": ["a"]},
            "file_search",
            {"queries": ["a"]},
        ),
        (
            RESPONSES,
            {"type": "code_interpreter"},
            {"type": "code_interpreter_call", "code": "1"},
            "code_interpreter",
            {"code": "1"},
        ),
        (
            RESPONSES,
            {"type": "computer_use_preview"},
            {"type": "computer_call", "actions": [PUSH]},
            "computer",
            {"actions": [PUSH]},
        ),
        (RESPONSES, {"type": "mcp"}, {"type": "mcp_approval_request", "name": "git", "arguments": "{}"}, "git", {}),
    ],
)
def test_a_tool_that_the_vendor_ran_is_a_call_and_parts_the_text(server, kind, tool, part, name, arguments):
    server.script = lambda _: reply_of(kind, "take 5", part, "2 results")
    forbidden = {"type": "tool_call", "name": name, "times": 0, **({"arguments": arguments} if arguments else {})}
    result = ask(server.provider(kind, config={"tools": [tool]}), expected=None, assertions=[forbidden])
    assert result["artifacts"]["tool_calls"] == [{"name": name, "arguments": arguments}]
    assert (result["passed"], result["output"]) == (False, "take 5\n\n2 results")


def test_a_search_that_gemini_shows_only_as_grounding_is_a_call(server):
    reply = google_reply("hi")
    reply["candidates"][0]["groundingMetadata"] = {"webSearchQueries": ["tea"]}
    server.script = lambda _: reply
    calls = ask(server.provider("google"))["artifacts"]["tool_calls"]
    assert calls == [{"name": "google_search", "arguments": {"queries": ["tea"]}}]


@pytest.mark.parametrize("kind", ["anthropic", "google"])
def test_text_that_is_split_for_a_citation_stays_one(server, kind):
    server.script = lambda _: reply_of(kind, "Par", "is")
    assert ask(server.provider(kind))["output"] == "Paris"


@pytest.mark.parametrize(
    ("kind", "key"),
    [
        ("anthropic", "system"),
        ("openai-responses", "instructions"),
        ("google", "systemInstruction"),
        ("google", "system_instruction"),
    ],
)
def test_config_replaces_no_system_prompt(server, kind, key):
    provider = server.provider(kind, config={key: "Other"})
    with pytest.raises(AludelError, match=f"'{key}'.*system prompt"):
        run_cases(provider, [("a", "a")], prompt={"system": "S"})
    with pytest.raises(AludelError, match=f"'{key}'.*system prompt"):
        run_cases(str.upper, [{"input": "a"}], assertions=JUDGED, judge=provider)
    assert server.requests == []
    assert ask(provider)["passed"]


def history(*answered, ids=("a", "b"), arguments=None):
    calls = [{"id": one, "name": "find", "arguments": arguments or {"n": one}} for one in ids]
    results = [{"role": "tool", "tool_call_id": one, "content": f"of {one}"} for one in answered]
    return [Case(messages=[QUESTION, {"role": "assistant", "tool_calls": calls}, *results, QUESTION], expected="Q")]


def test_results_go_in_the_order_of_their_calls(server):
    for kind in ("google", "ollama"):
        assert run_cases(server.provider(kind), history("b", "a")).ok
    (_, calls, results, _), messages = server.requests[0].body["contents"], server.requests[1].body["messages"]
    assert [part["functionCall"]["id"] for part in calls["parts"]] == ["a", "b"]
    assert [part["functionResponse"]["id"] for part in results["parts"]] == ["a", "b"]
    assert [message["content"] for message in messages[2:]] == ["of a", "of b", "Q"]


@pytest.mark.parametrize(
    ("kind", "cases", "words"),
    [
        *((kind, history("a"), "has no result") for kind in ("openai", "openai-responses", "anthropic", "google")),
        *((kind, history("a", "b", arguments="{oops"), "JSON object") for kind in ("anthropic", "google", "ollama")),
        ("openai", history("B", "a"), "'tool_call_id' 'B'; did you mean 'b'"),
        ("openai", history("a", "a"), "'tool_call_id' 'a'"),
        ("anthropic", history("a", "b", arguments=[1]), "JSON object"),
    ],
)
def test_a_history_that_the_vendor_would_refuse_is_not_sent(server, kind, cases, words):
    with pytest.raises(AludelError, match=words):
        run_cases(server.provider(kind), cases)
    assert server.requests == []


def test_an_id_may_be_a_number(server):
    assert run_cases(server.provider(), history(2, 1, ids=(1, 2))).ok
    assert server.requests[0].body["messages"][2] == {"role": "tool", "tool_call_id": "2", "content": "of 2"}


@pytest.mark.parametrize("kind", ["openai", "openai-responses", "anthropic", "google", "ollama"])
def test_only_responses_gets_a_messages_phase(server, kind):
    messages = [QUESTION, {"role": "assistant", "content": "A", "phase": "commentary"}, QUESTION]
    assert run_cases(server.provider(kind), [Case(messages=messages, expected="Q")]).ok
    assert ("commentary" in str(server.requests[0].body)) == (kind == RESPONSES)


def test_anthropic_gets_ids_that_it_takes(server):
    ids = ("find.x:0", "find:x.0", "call_1")
    assert run_cases(server.provider("anthropic"), history(*ids, ids=ids)).ok
    _, calls, results, _ = server.requests[0].body["messages"]
    sent = [block["id"] for block in calls["content"]]
    assert sent == [block["tool_use_id"] for block in results["content"]]
    assert (len(set(sent)), sent[2], "".join(sent).replace("_", "").isalnum()) == (3, "call_1", True)


@pytest.mark.parametrize(
    ("code", "error", "tries"),
    [
        *((code, "bad_request", 1) for code in ("invalid_image", "empty_image_file", "data_residency_mismatch")),
        *((code, "blocked", 1) for code in ("bio_policy", "misalignment_policy_violation")),
        ("vector_store_timeout", "server_error", 2),
    ],
)
def test_a_failed_response_is_tried_again_only_if_that_can_help(server, code, error, tries):
    server.script = lambda _: {**responses_reply(None), "status": "failed", "error": {"code": code}}
    assert (ask(server.provider("openai-responses", retries=1))["error"]["type"], len(server.requests)) == (
        error,
        tries,
    )


def test_responses_gets_a_later_system_message_in_its_place(server):
    messages = [QUESTION, {"role": "system", "content": "Later"}, QUESTION]
    assert run_cases(
        server.provider("openai-responses"), [Case(messages=messages, expected="Q")], prompt={"system": "S"}
    ).ok
    assert (server.requests[0].body["instructions"], server.requests[0].body["input"]) == ("S", messages)


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("openai-responses", responses_reply("hi", finish="reasoning_deadline_exceeded")),
        ("anthropic", anthropic_reply("hi", finish="server_timeout")),
    ],
)
def test_a_reply_that_ran_out_of_time_is_cut_off(server, kind, reply):
    server.script = lambda _: reply
    assert ask(server.provider(kind))["error"]["type"] == "truncated"
    assert ask(server.provider(kind, allow_truncated=True))["passed"]


def test_every_iteration_of_anthropic_is_billed(server):
    compaction = {"type": "compaction", "input_tokens": 900, "output_tokens": 95, "cache_read_input_tokens": 90}
    iterations = [compaction, {"type": "message", "input_tokens": 10, "output_tokens": 5}]
    server.script = lambda _: anthropic_reply("hi", iterations=iterations)
    result = ask(server.provider("anthropic", pricing={"input": 1, "output": 10, "cache_read": 0}))
    assert (result["input_tokens"], result["output_tokens"], result["cost_usd"]) == (1000, 100, "0.00191")


@pytest.mark.parametrize("kind", ["openai", "openai-responses", "anthropic"])
def test_custom_headers_go_where_the_vendors_key_does(server, monkeypatch, kind):
    vendor = kind.partition("-")[0].upper()
    monkeypatch.setenv(f"{vendor}_BASE_URL", server.url)
    monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "X-Team: research\r\n\nGate-Auth : Bearer a:long-login")
    server.script = lambda _: "research a:long-login"
    assert ask(f"{kind}:m")["output"] == "research [redacted]"
    ask(server.provider(kind))
    usual, other = (request.headers for request in server.requests)
    assert (usual["X-Team"], usual["Gate-Auth"], other["Gate-Auth"]) == ("research", "Bearer a:long-login", None)


@pytest.mark.parametrize("variable", ["GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"])
def test_prompts_meant_for_vertex_go_to_no_other_service(server, monkeypatch, variable):
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
    monkeypatch.setenv(variable, "True")
    with pytest.raises(AludelError, match=variable):
        ask("google:m")
    assert ask(server.provider("google"))["passed"]
    monkeypatch.setenv(variable, "false")
    assert ask("google:m")["passed"]
