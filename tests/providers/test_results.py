"""What apps return is read with no glue, or refused. The SDKs' own classes are used, and no vendor is called."""

import asyncio
import dataclasses
import datetime
import json
import time
from decimal import Decimal

import pytest

from aludel import Context, Response, assert_evaluation, assert_evaluations, metrics, run_cases

from ..support import sdk

ARGUMENTS = {"order_id": 7, "note": None}
CALL = {"name": "refund", "arguments": ARGUMENTS}
FUNCTION = {"name": "refund", "arguments": json.dumps(ARGUMENTS)}
COMMON = {"id": "x", "model": "m"}
CHAT = {
    **COMMON,
    "object": "chat.completion",
    "created": 1,
    "choices": [
        {
            "index": 0,
            "finish_reason": "tool_calls",
            "message": {
                "role": "assistant",
                "content": "Done",
                "tool_calls": [{"id": "c", "type": "function", "function": FUNCTION}],
            },
        }
    ],
    "usage": {"prompt_tokens": 10, "completion_tokens": 3, "prompt_tokens_details": {"cached_tokens": 4}},
}
RESPONSES = {
    **COMMON,
    "object": "response",
    "status": "completed",
    "parallel_tool_calls": True,
    "output": [
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm"}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]},
        {"type": "function_call", "call_id": "c", **FUNCTION},
    ],
    "usage": {"input_tokens": 10, "output_tokens": 3, "input_tokens_details": {"cached_tokens": 4}},
}
BLOCKS = [
    {"type": "thinking", "thinking": "Hm", "signature": "s"},
    {"type": "text", "text": "Done"},
    {"type": "tool_use", "id": "c", "name": "refund", "input": ARGUMENTS},
]
MESSAGE = {
    **COMMON,
    "type": "message",
    "role": "assistant",
    "content": BLOCKS,
    "stop_reason": "tool_use",
    "usage": {"input_tokens": 6, "output_tokens": 3, "cache_read_input_tokens": 4},
}
PARTS = [{"text": "Hm", "thought": True}, {"text": "Done"}, {"functionCall": {"name": "refund", "args": ARGUMENTS}}]
GEMINI = {
    "candidates": [{"content": {"role": "model", "parts": PARTS}, "finishReason": "STOP"}],
    "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 3, "cachedContentTokenCount": 4},
}
OLLAMA = {
    "message": {"role": "assistant", "content": "Done", "thinking": "Hm", "tool_calls": [{"function": CALL}]},
    "done": True,
    "prompt_eval_count": 10,
    "eval_count": 3,
}
WIRE = {"chat": CHAT, "responses": RESPONSES, "anthropic": MESSAGE, "google": GEMINI, "ollama": OLLAMA}


def built(kind, body=None):
    body = body or WIRE.get(kind)
    if kind == "chat":
        return sdk("openai.types.chat").ChatCompletion.construct(**body)
    if kind == "responses":
        return sdk("openai.types.responses").Response.construct(**body)
    if kind == "anthropic":
        return sdk("anthropic.types").Message.construct(**body)
    if kind == "google":
        return sdk("google.genai.types").GenerateContentResponse.model_validate(body)
    if kind == "ollama":
        return sdk("ollama").ChatResponse(**body)
    usage = {"input_tokens": 10, "output_tokens": 3, "total_tokens": 13, "input_token_details": {"cache_read": 4}}
    calls = [{"name": "refund", "args": ARGUMENTS, "id": "c"}]
    return sdk("langchain_core.messages").AIMessage(BLOCKS, tool_calls=calls, usage_metadata=usage)


def result_of(value, **provider):
    app = value if callable(value) else lambda _: value
    return run_cases({"type": "callback", "model": app, **provider}, [("q", "Done")]).results[0]


def seen(value):
    result = result_of(value)
    assert result["error"] is None
    return result["output"], result["artifacts"]["tool_calls"], result["input_tokens"], result["output_tokens"]


def refusal(value):
    error = result_of(value)["error"]
    assert error["type"] == "invalid_response"
    return error["message"]


@pytest.mark.parametrize("kind", [*WIRE, "langchain"])
def test_a_result_is_read_as_an_object_as_its_dump_and_inline(kind):
    result = built(kind)
    for form in (result, result.model_dump(warnings=False), WIRE.get(kind, result)):
        assert seen(form) == ("Done", [CALL], 10, 3)
    checks = [{"type": "exact_match", "value": "Done"}, {"type": "tool_call", **CALL}]
    assert_evaluations(result, checks)
    assert_evaluations(Context(result, expected="Done"), checks[1:])
    cost = result_of(result, pricing={"input": 1e6, "output": 2e6, "cache_read": 0})["cost_usd"]
    assert cost == ("16" if kind == "ollama" else "12")


@pytest.mark.parametrize(
    ("kind", "holder", "name"),
    [
        ("chat", lambda result: result.choices[0].message, "tool_calls"),
        ("chat", lambda result: result.usage, "prompt_tokens"),
        ("chat", lambda result: result, "choices"),
        ("responses", lambda result: result, "output"),
        ("responses", lambda result: result.output[2], "arguments"),
        ("anthropic", lambda result: result, "stop_reason"),
        ("anthropic", lambda result: result.content[2], "input"),
        ("google", lambda result: result.candidates[0].content.parts[2], "function_call"),
        ("google", lambda result: result.candidates[0].content, "parts"),
        ("ollama", lambda result: result.message, "tool_calls"),
        ("langchain", lambda result: result, "tool_calls"),
    ],
)
def test_a_renamed_attribute_is_an_error(kind, holder, name):
    result = built(kind)
    fields = vars(holder(result))
    fields["renamed"] = fields.pop(name)
    assert type(result).__name__ in refusal(result)


def test_a_list_with_no_calls_made_none_but_text_and_json_do_not_say():
    check = {"type": "tool_call", "name": "refund", "times": 0}
    assert_evaluation([{"role": "assistant", "content": "No"}], check)
    assert_evaluation([built("anthropic", {**MESSAGE, "content": BLOCKS[:2]})], check)
    assert metrics.evaluate({"answer": "No"}, check)["evaluator"]["error"]["type"] == "missing_evidence"
    assert "cannot be read" in refusal({"role": "assistant", "content": "No", "toolCalls": [CALL]})


@pytest.mark.parametrize(
    ("kind", "change", "error"),
    [
        ("anthropic", {"stop_reason": "max_tokens"}, "truncated"),
        ("responses", {"status": "in_progress"}, "invalid_response"),
        ("google", {"promptFeedback": {"blockReason": "SAFETY"}}, "blocked"),
        ("ollama", {"done": False}, "invalid_response"),
    ],
)
def test_an_unfinished_result_is_not_scored(kind, change, error):
    result = built(kind, {**WIRE[kind], **change})
    assert result_of(result)["error"]["type"] == error
    assert metrics.evaluate(result, {"type": "not_contains", "value": "x"})["evaluator"]["error"]["type"] == error


def test_the_calls_that_googles_sdk_made_by_itself_count():
    answer = {"functionResponse": {"name": "refund", "response": {"is_ok": False}}}
    asked, called = {"role": "user", "parts": [{"text": "q"}]}, {"role": "model", "parts": PARTS[2:]}
    history = [asked, called, asked, called, {"role": "user", "parts": [answer]}]
    body = {"candidates": [{"content": {"parts": PARTS[:2]}}], "automaticFunctionCallingHistory": history}
    assert seen(built("google", body))[1] == [{**CALL, "result": {"is_ok": False}}]


def test_a_state_gives_what_happened_since_the_user_last_spoke():
    kinds, reply = sdk("langchain_core.messages"), built("langchain")
    broken = [{"name": "mail", "args": "{", "id": "d", "error": None}]
    last = kinds.AIMessage("Sorry", usage_metadata=reply.usage_metadata, invalid_tool_calls=broken)
    asked = kinds.HumanMessage("q")
    messages = [asked, built("langchain"), asked, reply, kinds.ToolMessage("declined", tool_call_id="c"), last]
    calls = [{**CALL, "result": "declined"}, {"name": "mail", "arguments": "{"}]
    assert seen({"messages": messages, "step": 3}) == ("Sorry", calls, 20, 6)
    assert "no reply" in refusal({"messages": messages[:3]})
    assert "no reply" in refusal({"messages": [{"role": "user", "content": "Done?"}]})
    assert "could not be finished" in refusal({"messages": messages, "__interrupt__": ["Approve?"]})
    assert seen({"messages": messages, "structured_response": {"a": 1}})[0] == '{"a": 1}'
    assert "AIMessageChunk" in refusal(iter([kinds.AIMessageChunk("Done")]))


def test_a_run_of_pydantic_ai():
    class Refund(sdk("pydantic").BaseModel):
        amount: int

    agent = sdk("pydantic_ai").Agent(sdk("pydantic_ai.models.test").TestModel(), output_type=Refund)

    @agent.tool_plain
    def refund(order_id: int) -> str:
        return "declined"

    run = asyncio.run(agent.run("q"))
    calls = [{"name": "refund", "arguments": {"order_id": 0}, "result": "declined"}]
    assert seen(run) == ('{"amount": 0}', calls, run.usage.input_tokens, run.usage.output_tokens)
    assert seen(agent.run)[:2] == ('{"amount": 0}', calls)
    del run.new_messages()[1].parts[0].tool_name
    assert "AgentRunResult" in refusal(run)


@dataclasses.dataclass
class Invoice:
    total: Decimal
    due: datetime.date


@pytest.mark.parametrize(
    "value",
    [
        {"content": "Grüße"},
        {"choices": ["a", "b"], "message": {"role": "x"}},
        {"choices": [{"message": "a", "finish_reason": "b"}]},
        {"messages": [{"from": "a", "content": "b"}]},
        {"role": "user", "content": "a"},
        {"output": [1], "candidates": [{"name": "a"}]},
        4.5,
        False,
    ],
)
def test_an_apps_own_data_is_its_json(value):
    assert seen(value)[0] == json.dumps(value, ensure_ascii=False)


def test_so_is_its_own_dataclass():
    invoice = Invoice(Decimal("19.99"), datetime.date(2026, 1, 2))
    assert seen([invoice])[0] == '[{"total": 19.99, "due": "2026-01-02"}]'
    assert_evaluation(invoice, {"type": "json_field", "field": "total", "expected": 19.99})


@pytest.mark.parametrize("module", ["agents.result", "llama_index.core.base", "langgraph.types"])
def test_another_frameworks_result_is_refused_and_the_cure_is_shown(module):
    result = dataclasses.make_dataclass("Response", ["response"], namespace={"__module__": module})("Done")
    type(result).__module__ = module
    for value in (result, {"answer": result}, Response("Done", context=[result])):
        assert f"{module.partition('.')[0]}.Response" in refusal(value)
        assert "Response(text" in refusal(value)
    with pytest.raises(TypeError, match=r"Response\(text"):
        assert_evaluation(result, {"type": "contains", "value": "Done"})


@pytest.mark.parametrize("value", [None, b"Done", ("Done", []), {"Done"}, object(), float("nan"), iter([{"a": 1}])])
def test_so_is_anything_else(value):
    assert "Response(text" in refusal(value)


@pytest.mark.parametrize(
    "value",
    [
        {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}},
        {"error": {"code": 429, "message": "Busy", "status": "RESOURCE_EXHAUSTED"}},
        {"status_code": 500, "body": {}},
        [{"choices": [{"delta": {"content": "Done"}}]}],
        [{**OLLAMA, "done": False}, OLLAMA],
    ],
)
def test_a_vendors_error_or_chunks_are_no_answer(value):
    assert refusal(value)


def test_a_stream_is_joined_and_timed_to_its_last_piece():
    def pieces(text):
        yield from ("Do", None, "ne")
        time.sleep(0.02)

    async def later(text):
        for piece in pieces(text):
            yield piece

    async def opened(text):
        return later(text)

    for app in (pieces, later, opened):
        result = result_of(app)
        assert (result["output"], result["latency_ms"] >= 20) == ("Done", True)
    assert_evaluation(later(""), {"type": "exact_match", "value": "Done"})


def test_a_stream_that_breaks_stalls_or_repeats_itself_is_not_scored():
    def broken(text):
        yield "Done"
        raise ConnectionError

    async def stalled(text):
        yield "Done"
        await asyncio.sleep(60)

    assert result_of(broken)["error"]["type"] == "callback_exception"
    assert result_of(stalled, timeout=0.05)["error"]["type"] == "timeout"
    assert result_of(iter(lambda: "Done", None))["error"]["type"] == "resource_limit"
    assert result_of(iter(()))["error"]["type"] == "empty_response"
    assert "repeats" in refusal(iter(["D", "Do", "Don", "Done"]))


def test_langchains_documents_are_passages():
    document = sdk("langchain_core.documents").Document("Ships on Monday", id="faq")
    result = result_of(Response("Done", context=[document]))
    assert result["artifacts"]["context"] == [{"id": "faq", "text": "Ships on Monday"}]
    assert_evaluation(Context("Done", context=[document]), {"type": "retrieval", "relevant": ["faq"]})


def test_a_reply_with_only_metadata_is_evidence_for_a_check_of_that():
    check = {"type": "json_field", "source": "metadata", "field": "state", "expected": "paid"}
    assert_evaluation(Response("", metadata={"state": "paid"}), check)
    assert "Context" in refusal(Context("Done"))
