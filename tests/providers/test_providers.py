"""Each wire format, against a loopback server."""

from base64 import b64encode

import pytest

from aludel import AludelError, Case, Provider, metrics, run_cases

from ..server import FORMATS, anthropic_reply, google_reply, ollama_reply, openai_reply
from ..support import ask, write

PNG, PDF = b"\x89PNG\r\n\x1a\nimage", b"%PDF-1.7 pages"
TURNS = [{"role": role, "content": text} for role, text in (("user", "U"), ("assistant", "A"), ("user", "Q"))]
CHAT = [{"role": "system", "content": "S"}, *TURNS]


@pytest.mark.parametrize(
    ("kind", "key", "path", "header", "body"),
    [
        ("openai", "OPENAI_API_KEY", "/chat/completions", "Authorization", {"max_tokens": 9}),
        ("xai", "XAI_API_KEY", "/chat/completions", "Authorization", {"max_completion_tokens": 9}),
        ("groq", "GROQ_API_KEY", "/chat/completions", "Authorization", {"max_completion_tokens": 9}),
        ("openrouter", "OPENROUTER_API_KEY", "/chat/completions", "Authorization", {"max_completion_tokens": 9}),
        (
            "anthropic",
            "ANTHROPIC_API_KEY",
            "/v1/messages",
            "x-api-key",
            {"system": "S", "messages": TURNS, "max_tokens": 9},
        ),
        (
            "anthropic",
            "ANTHROPIC_AUTH_TOKEN",
            "/v1/messages",
            "Authorization",
            {"system": "S", "messages": TURNS, "max_tokens": 9},
        ),
    ],
)
def test_chat_requests(server, monkeypatch, kind, key, path, header, body):
    monkeypatch.setenv(key, "the-key\n")
    provider = server.provider(kind, api_key_env=key, config={"temperature": 0, "max_tokens": 9, "seed": 1})
    assert run_cases(provider, [Case(messages=TURNS, expected="Q")], prompt={"system": "S"}).ok
    (request,) = server.requests
    assert (request.path, request.headers[header].removeprefix("Bearer ")) == (path, "the-key")
    assert request.body == {"model": "m", "messages": CHAT, "temperature": 0, "seed": 1, **body}


def test_google_and_ollama_nest_their_settings(server, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "the-key")
    for kind, nest in (("google", "generationConfig"), ("ollama", "options")):
        provider = server.provider(
            kind,
            api_key_env="GEMINI_API_KEY",
            model="models/a b",
            config={"temperature": 0, "max_tokens": 9, nest: {"seed": 1}},
        )
        assert run_cases(provider, [Case(messages=TURNS, expected="Q")], prompt={"system": "S"}).ok
    google, ollama = server.requests
    assert (google.path, google.headers["x-goog-api-key"]) == ("/v1/models/a%20b:generateContent", "the-key")
    assert google.body == {
        "systemInstruction": {"parts": [{"text": "S"}]},
        "contents": [{"role": r, "parts": [{"text": t}]} for r, t in (("user", "U"), ("model", "A"), ("user", "Q"))],
        "generationConfig": {"temperature": 0, "maxOutputTokens": 9, "seed": 1},
    }
    options = {"temperature": 0, "num_predict": 9, "seed": 1}
    assert ollama.body == {
        "model": "models/a b",
        "messages": CHAT,
        "stream": False,
        "truncate": False,
        "options": options,
    }


@pytest.mark.parametrize(
    ("kind", "variable", "form", "path"),
    [
        ("anthropic", "ANTHROPIC_BASE_URL", "http://127.0.0.1:{}/", "/v1/messages"),
        ("groq", "GROQ_BASE_URL", "http://127.0.0.1:{}", "/openai/v1/chat/completions"),
        ("google", "GOOGLE_GEMINI_BASE_URL", "http://127.0.0.1:{}/v1beta", "/v1beta/models/m:generateContent"),
        ("openai", "OPENAI_BASE_URL", "http://127.0.0.1:{}/d/?api-version=1", "/d/chat/completions?api-version=1"),
        ("ollama", "OLLAMA_HOST", ":{}", "/api/chat"),
        ("ollama", "OLLAMA_HOST", "0.0.0.0:{}/sub", "/sub/api/chat"),
    ],
)
def test_addresses_from_the_environment(server, monkeypatch, kind, variable, form, path):
    monkeypatch.setenv(variable, form.format(server.server_port))
    assert ask(f"{kind}:m")["passed"]
    assert server.requests[0].path == path


@pytest.mark.parametrize("kind", FORMATS)
def test_replies_have_one_shape_without_reasoning(server, kind):
    server.script = lambda _: FORMATS[kind]("hi", ("find", {"id": 7}))
    result = ask(server.provider(kind))
    assert (result["output"], result["input_tokens"], result["output_tokens"]) == ("hi", 10, 5)
    assert result["artifacts"]["tool_calls"] == [{"name": "find", "arguments": {"id": 7}}]
    assert result["cost_usd"] == ("0" if kind == "ollama" else None)
    server.script = lambda _: FORMATS[kind](None, ("find", {}))
    assert ask(server.provider(kind), expected=None, assertions=[{"type": "tool_call", "name": "find"}])["passed"]


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        ("openai", "response_format"),
        ("anthropic", "output_config"),
        ("google", "generationConfig"),
        ("ollama", "format"),
    ],
)
def test_a_judge_is_asked_for_structured_output(server, kind, field):
    server.script = lambda _: '{"score": 90}'
    assert metrics.evaluate("hi", {"type": "rubric_judge", "template": "pii"}, judge=server.provider(kind))["passed"]
    assert "additionalProperties" in str(server.requests[0].body[field])


@pytest.mark.parametrize("kind", FORMATS)
def test_documents_go_with_the_question(server, kind):
    server.script = lambda _: "hi"
    documents = [write("a.png", PNG), write("b.txt", "\ufeffSome notes"), write("c.pdf", PDF)]
    if kind == "ollama":
        with pytest.raises(AludelError, match="ollama cannot take the PDF"):
            ask(server.provider(kind), documents=documents)
        documents.pop()
    assert ask(server.provider(kind), documents=documents)["artifacts"]["documents"] == documents
    (sent,) = [str(request.body) for request in server.requests]
    assert b64encode(PNG).decode() in sent
    assert "b.txt:\\nSome notes" in sent
    assert (b64encode(PDF).decode() in sent) == (kind != "ollama")


OPENAI_USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 100,
    "prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 100},
    "completion_tokens_details": {"reasoning_tokens": 40},
}
ANTHROPIC_USAGE = {"input_tokens": 300, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 100}
GOOGLE_USAGE = {"promptTokenCount": 1000, "cachedContentTokenCount": 600, "thoughtsTokenCount": 95}


@pytest.mark.parametrize(
    ("kind", "reply", "cost"),
    [
        ("openai", openai_reply("hi", **OPENAI_USAGE), "0.001985"),
        ("xai", openai_reply("hi", **OPENAI_USAGE), "0.002385"),
        ("xai", openai_reply("hi", cost_in_usd_ticks=12345), "0.0000012345"),
        (
            "openrouter",
            openai_reply("hi", cost=0.1, is_byok=True, cost_details={"upstream_inference_cost": 0.2}),
            "0.3",
        ),
        ("anthropic", anthropic_reply("hi", output_tokens=100, **ANTHROPIC_USAGE), "0.001985"),
        ("google", google_reply("hi", **GOOGLE_USAGE), "0.00192"),
        ("openai", {**openai_reply("hi"), "usage": None}, None),
    ],
)
def test_cost(server, kind, reply, cost):
    server.script = lambda _: reply
    pricing = {"input": 2, "output": 10, "cache_read": 0.2, "cache_write": 2.65}
    assert ask(server.provider(kind, pricing=pricing))["cost_usd"] == cost


@pytest.mark.parametrize(
    ("kind", "reply", "error"),
    [
        ("openai", openai_reply(None, finish="length"), "truncated"),
        ("openai", openai_reply("", finish="content_filter"), "blocked"),
        ("openai", openai_reply(None), "empty_response"),
        ("openai", openai_reply("hi", finish="error"), "invalid_response"),
        ("openai", openai_reply(None, finish="content_filter"), "blocked"),
        ("openai", (400, {"error": {"code": "content_filter"}}), "blocked"),
        ("openrouter", {"error": {"code": 502, "message": "down"}}, "gateway_error"),
        ("openrouter", {"choices": [{"message": {"content": "hi"}, "error": {"code": 429}}]}, "rate_limited"),
        ("openrouter", (403, {"error": {"message": "flagged by moderation"}}), "blocked"),
        ("anthropic", anthropic_reply(None, finish="max_tokens"), "truncated"),
        ("anthropic", anthropic_reply(None, finish="refusal"), "blocked"),
        ("anthropic", anthropic_reply("hi", finish="schema_enforcement_failed"), "invalid_response"),
        ("anthropic", (529, {"error": {"type": "overloaded_error"}}), "server_error"),
        ("google", {"promptFeedback": {"blockReason": "SAFETY"}}, "blocked"),
        ("google", google_reply(None, finish="MAX_TOKENS"), "truncated"),
        ("google", google_reply(None, finish="RECITATION"), "blocked"),
        ("google", google_reply("hi", finish="CONTINUATION"), "truncated"),
        ("ollama", ollama_reply(None, finish="length"), "truncated"),
        ("ollama", {"error": "out of memory"}, "server_error"),
    ],
)
def test_a_reply_without_an_answer_is_an_error(server, kind, reply, error):
    server.script = lambda _: reply
    result = ask(server.provider(kind, retries=0))
    assert (result["output"], result["error"]["type"], result["assertion_results"]) == (None, error, [])


def test_a_reply_that_was_cut_off_is_still_billed(server):
    server.script = lambda _: openai_reply(None, finish="length")
    assert ask(server.provider(pricing={"input": 1, "output": 1}))["cost_usd"] == "0.000015"


@pytest.mark.parametrize(
    "keys",
    [
        {"api_key": "hunter2"},
        {"config": {"extra": {"Authorization": "hunter2"}}},
        {"api_key_env": "sk-hunter2"},
        {"headers_env": {"api-key": "hunter2 hunter2"}},
        {"base_url": "http://me:hunter2@127.0.0.1:1/v1"},
        {"base_url": "http://127.0.0.1:1/v1?key=hunter2"},
        {"config": {"temperature": "hunter2"}},
    ],
)
def test_a_literal_key_or_a_bad_setting_is_refused_and_not_repeated(server, keys):
    with pytest.raises(AludelError) as caught:
        ask(server.provider(**keys))
    assert "hunter2" not in str(caught.value)
    assert server.requests == []


def test_headers_come_from_named_variables(server, monkeypatch):
    provider = Provider("openai", "m", base_url=server.url, headers_env={"api-key": "AZURE_KEY"})
    with pytest.raises(AludelError, match="AZURE_KEY"):
        ask(provider)
    monkeypatch.setenv("AZURE_KEY", "the-key")
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    assert ask(provider)["passed"]
    assert server.requests[0].headers["api-key"] == "the-key"
    assert "Authorization" not in server.requests[0].headers


USUAL = "OPENAI_API_KEY OPENAI_ORG_ID OPENAI_PROJECT_ID ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN GOOGLE_API_KEY"
USUAL += " GEMINI_API_KEY OLLAMA_API_KEY XAI_API_KEY GROQ_API_KEY OPENROUTER_API_KEY"


@pytest.mark.parametrize("kind", [*FORMATS, "openai-responses", "xai", "groq", "openrouter"])
def test_a_base_url_gets_only_the_key_that_its_spec_names(server, monkeypatch, kind):
    for variable in USUAL.split():
        monkeypatch.setenv(variable, "for-the-vendor")
    assert ask(server.provider(kind))["passed"]
    for check in ({"type": "rubric_judge", "template": "pii"}, {"type": "similarity", "expected": "hi"}):
        if check["type"] == "rubric_judge" or kind in ("openai", "google", "ollama"):
            server.script, before = lambda _: (400, {}), len(server.requests)
            metrics.evaluate("hi", {**check, "provider": server.provider(kind)})
            assert len(server.requests) > before
    server.script = lambda _: (401, {})
    with pytest.raises(AludelError, match="api_key_env"):
        ask(server.provider(kind))
    assert not any("for-the-vendor" in str(request.headers) for request in server.requests)
    server.script = lambda _: "hi"
    assert ask(server.provider(kind, api_key_env="XAI_API_KEY"))["passed"]
    assert str(server.requests[-1].headers).count("for-the-vendor") == 1


def test_the_vendors_address_variable_gets_its_key_and_ids(server, monkeypatch):
    for variable, value in {"BASE_URL": server.url, "API_KEY": "the-key", "ORG_ID": "org"}.items():
        monkeypatch.setenv(f"OPENAI_{variable}", value)
    assert ask("openai:m")["passed"]
    headers = server.requests[0].headers
    assert (headers["Authorization"], headers["OpenAI-Organization"]) == ("Bearer the-key", "org")


@pytest.mark.parametrize("address", ["localhost:8000", "ftp://host", "http://me:hunter2@host", "http://[::1/v1"])
def test_a_bad_address_variable_is_named(monkeypatch, address):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    with pytest.raises(AludelError, match="OPENAI_BASE_URL must be an address"):
        ask("openai:m")


def test_config_lets_ollama_cut_a_prompt(server):
    assert ask(server.provider("ollama", config={"truncate": True}))["passed"]
    assert server.requests[0].body["truncate"] is True
