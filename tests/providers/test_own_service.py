"""What the type http sends, which replies it will not score, and what it keeps of an address."""

import gzip
import json
import zlib
from pathlib import Path

import pytest

from aludel import AludelError, Provider, Response, run_cases

from ..support import ask, cli, refusal, report, suite, write

PLAIN = {"Content-Type": "text/plain"}
PACKED = gzip.compress(b"All is well. " * 50 + b"secret")
NO_REFUND = [{"type": "tool_call", "name": "refund", "times": 0}]


@pytest.fixture
def service(server):
    server.script = lambda _: {"answer": "hi"}
    return {"type": "http", "url": f"{server.url}/ask", "body": {"q": "{{prompt}}"}, "output": "answer"}


def test_the_address_and_the_keys_of_the_body_are_filled(server, service):
    provider = {**service, "url": server.url + "/{{up}}/{{a}}?v=1&q={{prompt}}", "body": {"x": [{"{{a}}": 1}]}}
    assert ask(provider, input="b&c=#", variables={"a": "é/ ?", "up": ".."})["passed"]
    assert server.requests[0].path == "/%2E%2E/%C3%A9%2F%20%3F?v=1&q=b%26c%3D%23"
    assert server.requests[0].body == {"x": [{"é/ ?": 1}]}


def test_a_table_feeds_the_address(server, service):
    provider = {**service, "url": server.url + "/{{context}}", "body": {"{{topic}}": 1}}
    assert report("eval", suite(write("t.csv", "context,topic,expected\nfr,tea,hi\n"), provider=provider))
    assert (server.requests[0].path, server.requests[0].body) == ("/fr", {"tea": 1})


def test_a_body_written_as_json_text_is_that_json(server, service):
    assert ask({**service, "body": ' {"q": "{{prompt}}"}\n'}, input='"hi"')["passed"]
    assert server.requests[0].body == {"q": '"hi"'}


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("url", "http://127.0.0.1:{{port}}/ask", "in its host"),
        ("url", "URL/{{absent}}", "'absent' is used but not set"),
        ("body", {"{{absent}}": "{{prompt}}"}, "'absent' is used but not set"),
        ("body", '{"q": {{prompt}}}', "not valid JSON"),
    ],
)
def test_a_request_that_cannot_be_filled_is_refused(server, service, key, value, words):
    with pytest.raises(AludelError, match=words):
        ask({**service, key: value.replace("URL", server.url) if key == "url" else value})
    assert server.requests == []


@pytest.mark.parametrize(
    ("reply", "path", "output"),
    [
        *(((200, text.encode(), PLAIN), "$", text) for text in ("1.10", "1e3", "null", "NaN", '"hi"', "[1] See")),
        ((200, b'"hi"'), "$", "hi"),
        ((200, b'{"version": 1.10}'), "version", "1.10"),
        ((200, b'{"a": {"n": 1.5}}', PLAIN), "a", '{"n": 1.5}'),
        ((200, zlib.compress(b"hi"), {**PLAIN, "Content-Encoding": "deflate"}), "$", "hi"),
    ],
)
def test_an_answer_keeps_its_spelling(server, service, reply, path, output):
    server.script = lambda _: reply
    assert ask({**service, "output": path})["output"] == output


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((200, "secret".encode("utf-16-le"), PLAIN), "not UTF-8"),
        (
            (200, b": ping\n\ndata: sec\n\ndata: ret\n\n", {"Content-Type": "Text/Event-Stream; charset=utf-8"}),
            "stream",
        ),
        ((200, b"data: sec\n\ndata: ret\n\n", PLAIN), "stream"),
        ((200, b'{"t": "sec"}\n{"t": "ret"}\n', {"Content-Type": "application/x-ndjson"}), "stream"),
        ((200, b'{"answer": "The sec'), "cut off"),
        (lambda stream: stream.write(b'HTTP/1.0 200 OK\r\n\r\n{"answer": "The sec'), "cut off"),
        ((200, PACKED[:-12], {**PLAIN, "Content-Encoding": "gzip"}), "decompress"),
        ((200, b"abc", {**PLAIN, "Content-Encoding": "br"}), "decompress"),
        ((202, {"job": 7}), "HTTP 202"),
        ((206, b"The sec", PLAIN), "HTTP 206"),
    ],
)
def test_what_is_not_the_whole_answer_is_not_scored(server, service, reply, words):
    server.script = lambda _: reply
    result = ask({**service, "output": "$"}, expected=None, assertions=[{"type": "not_contains", "value": "secret"}])
    assert result["error"]["type"] == "invalid_response"
    assert words in result["error"]["message"]


@pytest.mark.parametrize("depth", [600, 5000])
def test_a_reply_nested_too_deep_is_an_error_of_its_case(server, service, depth):
    server.script = lambda _: (200, b'{"answer": "hi", "c": %b%b}' % (b"[" * depth, b"]" * depth))
    (result,) = report("eval", suite(provider={**service, "context": "c"}), code=1)["results"]
    assert "nested" in result["error"]["message"]


def test_so_is_that_of_a_callback():
    assert "nested" in ask(lambda _: Response("hi", context=json.loads("[" * 600 + "]" * 600)))["error"]["message"]


@pytest.mark.parametrize("status", [403, 404])
def test_cases_that_the_service_turns_away_stop_a_run_only_if_it_answers_none(server, service, status):
    cases = [(str(number), "hi") for number in range(30)]
    server.script = lambda request: {"answer": "hi"} if request.body["q"] == "2" else (status, {})
    run = run_cases(service, cases, concurrency=1)
    assert (run.passed, run.summary["errored"]) == (1, 29)
    with pytest.raises(AludelError, match=f"HTTP {status}"):
        run_cases(service, cases[3:], concurrency=1)


@pytest.mark.parametrize(
    ("rest", "passed"),
    [
        ({}, True),
        ({"calls": None}, True),
        ({"calls": [], "tools": [{"name": "refund"}]}, True),
        ({"calls": [], "function_call": {"name": "refund", "arguments": "{}"}}, False),
        ({"calls": [], "incomplete_details": {"reason": "max_output_tokens"}}, False),
        ({"sources": [{"name": "a.pdf"}], "note": '"arguments": none'}, True),
        ({"toolCalls": [{"name": "refund"}]}, False),
        ({"trace": {"steps": [{"name": "refund", "args": {}}]}}, False),
    ],
)
def test_calls_that_the_path_misses_are_not_taken_for_none(server, service, rest, passed):
    server.script = lambda _: {"answer": "hi", **rest}
    assert ask({**service, "tool_calls": "calls"}, assertions=NO_REFUND)["passed"] == passed


@pytest.mark.parametrize(
    "query", ["password=hunter22", "v=2&Signature=hunter22", "x=hunter22&q={{prompt}}", "hunter22"]
)
def test_a_query_is_sent_but_never_stored_or_shown(server, service, query):
    server.script = lambda request: (400, {"error": f"Cannot POST {request.path}"})
    provider = {**service, "url": f"{service['url']}?{query}"}
    judge = server.provider(base_url=f"{server.url}/v1?{query.partition('&q')[0]}")
    checks = [
        {"type": "rubric_judge", "rubric": "Polite.", "provider": provider},
        {"type": "rubric_judge", "rubric": "Kind."},
    ]
    path = suite([{"input": "hi"}], providers={"app": provider}, provider="app", judge=judge, assertions=checks)
    shown = cli("eval", path, "--include-output", code=1).stdout
    verdict = '{"score": 90, "reasoning": "hi"}'
    server.script = lambda request: verdict if "/v1" in request.path else {"answer": verdict}
    shown += cli("retry", "latest", "--include-output").stdout
    assert ["hunter22" in request.path for request in server.requests] == [True] * 4
    assert "hunter22" not in shown
    assert not any(b"hunter22" in file.read_bytes() for file in Path(".aludel").iterdir())
    assert Provider(**provider).name == f"http:{service['url']}"


def test_a_retry_that_cannot_know_the_query_says_so(server, service):
    server.script = lambda _: (400, {})
    path = suite(provider={**service, "url": f"{service['url']}?v=2"})
    cli("eval", path, code=1)
    Path(path).unlink()
    assert "query is never stored" in refusal("retry", "latest")["message"]
    assert len(server.requests) == 1


def test_a_service_is_reused_for_its_version_alone(server, service):
    first = run_cases({**service, "version": "1"}, [("a", "hi")])
    assert run_cases({**service, "version": "1"}, [("a", "hi")], reuse=first).ok
    assert len(server.requests) == 1
    assert run_cases({**service, "version": "2"}, [("a", "hi")], reuse=first).ok
    assert len(server.requests) == 2


def test_the_query_tells_providers_and_recordings_apart(service):
    one, other = ({**service, "url": f"{service['url']}?v={version}"} for version in (1, 2))
    assert Provider(**one).id != Provider(**other).id
    first = run_cases(one, [("a", "hi")])
    assert run_cases(one, [("a", "hi")], reuse=first, offline=True).passed == 1
    with pytest.raises(AludelError, match="lacks a model call"):
        run_cases(other, [("a", "hi")], reuse=first, offline=True)
