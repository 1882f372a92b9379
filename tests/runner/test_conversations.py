"""Each turn follows the real replies to those before it."""

import json
from dataclasses import replace

import pytest

from aludel import AludelError, Case, Response, retry, run_cases

TURNS = [{"input": "one", "expected": "one"}, {"input": "two {{who}}"}, {"input": "three", "expected": "wrong"}]
CASE = Case(id="chat", variables={"who": "Ada"}, turns=TURNS, expected="three")
TOOL_USE = [
    {"role": "user", "content": "Q"},
    {"role": "assistant", "tool_calls": [{"name": "find", "arguments": {"id": n}} for n in (1, 2)]},
    {"role": "tool", "content": "A"},
    {"role": "tool", "content": "B"},
]


@pytest.mark.parametrize("kind", ["openai", "openai-responses", "anthropic", "google", "ollama"])
def test_every_provider_holds_a_conversation(server, kind):
    server.script = lambda request: f"re {request.text}"
    provider = server.provider(kind, pricing={"input": 10**5, "output": 0})
    (result,) = run_cases(provider, [CASE], prompt={"system": "S"}).results
    exchange = [(turn["input"], turn["output"]) for turn in result["artifacts"]["turns"]]
    assert exchange == [("one", "re one"), ("two Ada", "re two Ada"), ("three", "re three")]
    assert "re two Ada" in json.dumps(server.requests[2].body)
    assert [(check.get("turn"), check["passed"]) for check in result["assertion_results"]] == [
        (1, True),
        (3, False),
        (None, True),
    ]
    assert (result["output"], result["cost_usd"], result["input_tokens"]) == ("re three", "3", 30)


def test_a_judge_sees_the_whole_conversation_also_in_a_retry():
    seen, replies = [], iter(["", "", '{"score": 90}'])
    asked = []

    def judge(text, request):
        seen.append([message["content"] for message in json.loads(text)["messages"]])
        return next(replies)

    def app(text, request):
        asked.append(request.variables["input"])
        return text.upper()

    first = run_cases(
        app,
        [Case(turns=["a", "b"])],
        prompt="Say {{input}}",
        assertions=[{"type": "rubric_judge", "rubric": "Is kind."}],
        judge=judge,
    )
    assert retry(first, provider=app, judge=judge).ok
    assert seen == [["Say a", "SAY A", "Say b"]] * 3
    assert asked == ["a", "b"]


def test_a_failed_call_ends_the_attempt():
    def app(text, request):
        return Response(None if text.startswith("two") else text, cost_usd=1)

    (result,) = run_cases(app, [CASE]).results
    assert (result["error"]["type"], result["assertion_results"]) == ("invalid_response", [])
    assert [turn["output"] for turn in result["artifacts"]["turns"]] == ["one", None]


def test_turns_are_sampled_and_reused_one_by_one(server):
    server.script = lambda request: f"{request.text} {len(server.requests)}"
    first = run_cases(server.provider(), [CASE], samples=2, concurrency=1)
    replayed = run_cases(server.provider(), [CASE], samples=2, reuse=first, offline=True)
    assert [one["artifacts"]["turns"] for one in replayed.results[0]["attempts"]] == [
        one["artifacts"]["turns"] for one in first.results[0]["attempts"]
    ]
    run_cases(server.provider(), [replace(CASE, turns=[*TURNS[:2], "four"])], reuse=first)
    assert len(server.requests) == 7


@pytest.mark.parametrize(
    ("app", "case", "words"),
    [
        (str.upper, CASE, "would never see"),
        ("recorded", CASE, "cannot answer 'turns'"),
        (str.upper, Case(input="a", turns=["b"], expected="b"), "cannot have 'turns'"),
        (str.upper, Case(turns=["b"]), "nothing to check"),
        (str.upper, Case(turns=[{"input": "b", "expect": "b"}]), "did you mean 'expected'"),
        (str.upper, Case(messages=[TOOL_USE[0], TOOL_USE[2]], expected="b"), "follows no call"),
    ],
)
def test_a_conversation_that_cannot_be_held_is_refused(app, case, words):
    with pytest.raises(AludelError, match=words):
        run_cases(app, [case])


@pytest.mark.parametrize(
    ("kind", "key", "length", "last"),
    [
        ("openai", "messages", 4, {"role": "tool", "tool_call_id": "call_1_1", "content": "B"}),
        ("openai-responses", "input", 5, {"type": "function_call_output", "call_id": "call_1_1", "output": "B"}),
        ("ollama", "messages", 4, {"role": "tool", "content": "B", "tool_name": "find"}),
        (
            "anthropic",
            "messages",
            3,
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": f"call_1_{n}", "content": "AB"[n]} for n in (0, 1)],
            },
        ),
        (
            "google",
            "contents",
            3,
            {
                "role": "user",
                "parts": [
                    {"functionResponse": {"id": f"call_1_{n}", "name": "find", "response": {"output": "AB"[n]}}}
                    for n in (0, 1)
                ],
            },
        ),
    ],
)
def test_earlier_tool_use_goes_in_each_vendors_shape(server, kind, key, length, last):
    assert run_cases(server.provider(kind), [Case(messages=TOOL_USE, accepted=["ok", "B"])]).ok
    sent = server.requests[0].body[key]
    assert (len(sent), sent[-1]) == (length, last)
