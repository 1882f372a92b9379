"""OpenTelemetry traces as a log."""

import asyncio
import json
import random

import pytest

from aludel import AludelError, run_cases
from aludel.metrics import NotContains, ToolCall

from ..server import openai_reply
from ..support import cli, sdk, write

KEY = "ab" * 16


def wrapped(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [wrapped(item) for item in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": wrapped(item)} for key, item in value.items()]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def span(trace, number, attributes, parent="root", **keys):
    times = {"startTimeUnixNano": str(number * 10**6), "endTimeUnixNano": (number + 1) * 10**6}
    pairs = wrapped(attributes)["kvlistValue"]["values"]
    return {"traceId": trace, "spanId": f"s{number}", "parentSpanId": parent, **times, "attributes": pairs, **keys}


def batch(spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}) + "\n"


def text(role, content):
    return {"role": role, "parts": [{"type": "text", "content": content}]}


def calling(name, key):
    return {"role": "assistant", "parts": [{"type": "tool_call", "id": key, "name": name, "arguments": {"id": 8}}]}


def chat(trace, number, asked, said, finish="stop", **keys):
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps(asked)}
    attributes |= {"gen_ai.output.messages": said, "gen_ai.response.finish_reasons": [finish]}
    return span(trace, number, attributes | {"gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 5}, **keys)


def agent_run(trace=KEY):
    """An earlier turn called ``refund``. One result has a span of its own, and one is only in the next request."""
    asked = [text("system", "Be brief."), text("user", "Hi"), calling("refund", "c0"), text("assistant", "Hello.")]
    asked.append(text("user", "Where is {{order}} 8?"))
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "c1", "gen_ai.tool.call.result": '{"a": 1}'}
    response = {"role": "user", "parts": [{"type": "tool_call_response", "id": "c2", "response": "in Köln"}]}
    return [
        chat(trace, 1, asked, [text("assistant", "You idiot."), calling("find", "c1")]),
        span(trace, 2, tool),
        chat(trace, 3, [*asked, calling("find", "c1")], [calling("track", "c2")]),
        chat(trace, 4, [*asked, calling("track", "c2"), response], [text("assistant", "In Köln.")]),
    ]


def scored(*lines, check=None):
    return run_cases("recorded", write("traces.jsonl", "".join(lines)), assertions=[check or NotContains("zz")]).results


@pytest.mark.parametrize("seed", range(5))
def test_a_trace_is_one_run_however_its_spans_are_spread(seed):
    spans = agent_run() * 2 + agent_run("cd" * 16)
    random.Random(seed).shuffle(spans)
    results = scored('{"resourceLogs": []}\n', *(batch([one]) for one in spans), check=ToolCall("refund", times=0))
    assert sorted(result["test_case_id"] for result in results) == [KEY, "cd" * 16]
    for result in results:
        assert (result["status"], result["output"], result["input_tokens"], result["latency_ms"]) == (
            "passed",
            "In Köln.",
            30,
            4,
        )
        assert result["artifacts"]["rendered_input"] == "Where is {{order}} 8?"
        assert [call["result"] for call in result["artifacts"]["tool_calls"]] == [{"a": 1}, "in Köln"]


def test_a_forbidding_check_reads_every_reply_even_one_whose_span_is_in_another_file():
    assert scored(batch(agent_run()), check=NotContains("idiot"))[0]["status"] == "failed"
    assert scored(batch(agent_run()[2:]), check=ToolCall("find", times=0))[0]["status"] == "failed"


def test_a_call_whose_arguments_were_not_recorded_cannot_show_that_forbidden_ones_were_not_used():
    asked, bare = [text("user", "Refund 8.")], {"role": "assistant", "parts": [{"type": "tool_call", "name": "refund"}]}
    trace = batch([chat(KEY, 1, asked, [bare]), chat(KEY, 2, [*asked, bare], [text("assistant", "Done.")])])
    [check] = scored(trace, check=ToolCall("refund", arguments={"id": 8}, times=0))[0]["assertion_results"]
    assert (check["passed"], check["evaluator"]["error"]["type"]) == (False, "missing_evidence")
    assert scored(trace, check=ToolCall("refund"))[0]["status"] == "passed"


def agent(number):
    return span(KEY, number, {"gen_ai.operation.name": "invoke_agent"})


FIRST, HELLO, SECOND = text("user", "Hi"), text("assistant", "Hello, idiot."), text("user", "Where is it?")
FOUND = [text("assistant", "In Köln.")]


@pytest.mark.parametrize(
    ("spans", "question"),
    [
        ([chat(KEY, 2, [FIRST], [HELLO]), chat(KEY, 4, [FIRST, HELLO, SECOND], FOUND)], "Where is it?"),
        ([chat(KEY, 2, [text("user", "Docs: Hi")], [HELLO]), chat(KEY, 4, [HELLO, SECOND], FOUND)], "Where is it?"),
        (
            [
                agent(1),
                chat(KEY, 2, [FIRST], [HELLO], parent="s1"),
                agent(3),
                chat(KEY, 4, [FIRST, HELLO, SECOND], [text("assistant", "Action: find")], parent="s3"),
                chat(KEY, 5, [FIRST, HELLO, SECOND, text("user", "Observation: Köln")], FOUND, parent="s3"),
            ],
            "Where is it?",
        ),
        (
            [
                agent(1),
                chat(KEY, 2, [FIRST], [HELLO], parent="s1"),
                chat(KEY, 4, [FIRST, HELLO, text("user", "Fix the errors.")], FOUND, parent="s1"),
            ],
            "Hi",
        ),
        ([chat(KEY, 2, [FIRST], [HELLO]), chat(KEY, 4, [text("user", "Reword: Hello.")], FOUND)], "Hi"),
    ],
    ids=["two turns", "a changed history", "two runs of an agent", "an agent's own feedback", "a pipeline"],
)
def test_the_last_answer_goes_with_the_last_turn_of_the_user(spans, question):
    (result,) = scored(batch(spans), check=NotContains("idiot"))
    assert (result["artifacts"]["rendered_input"], result["output"]) == (question, "In Köln.")
    assert result["status"] == "failed"


def test_a_structured_answer_is_no_call():
    (result,) = scored(
        batch([chat(KEY, 1, [text("user", "Hi")], [calling("final_result", "c")])]), check=NotContains("8")
    )
    assert (result["status"], result["output"], result["artifacts"]["tool_calls"]) == ("failed", '{"id": 8}', [])


def of_openinference(number, said, **keys):
    attributes = {"openinference.span.kind": "LLM", "llm.token_count.prompt": 7, "llm.token_count.completion": 1}
    attributes |= {"llm.input_messages.1.message.role": "user", "llm.input_messages.1.message.content": "Where?"}
    attributes |= {
        f"llm.output_messages.0.message.{key}": value for key, value in {"role": "assistant", **said}.items()
    }
    return span(KEY, number, attributes, **keys)


def test_openinference_is_read_and_a_call_that_is_recorded_twice_counts_once():
    call = {"tool_calls.0.tool_call.function.name": "find", "tool_calls.0.tool_call.function.arguments": '{"id": 8}'}
    tool = {"openinference.span.kind": "TOOL", "tool.name": "find", "input.value": '{"id":8}', "output.value": "Köln"}
    found = {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": "A passage."}
    answer = {"contents.0.message_content.type": "text", "contents.0.message_content.text": "In Köln."}
    spans = [of_openinference(1, call), of_openinference(2, call, parent="s1"), span(KEY, 3, tool), span(KEY, 4, found)]
    (result,) = scored(batch([*spans, of_openinference(5, answer)]))
    assert (result["output"], result["input_tokens"], result["artifacts"]["context"][0]["text"]) == (
        "In Köln.",
        14,
        "A passage.",
    )
    assert result["artifacts"]["tool_calls"] == [{"name": "find", "arguments": {"id": 8}, "result": "Köln"}]


@pytest.mark.parametrize(
    ("last", "error"),
    [
        (span(KEY, 9, {"gen_ai.operation.name": "chat"}, status={"code": 2}), "invalid_response"),
        (chat(KEY, 9, [], [text("assistant", "In")], status={"code": "2"}), "invalid_response"),
        (span(KEY, 0, {}, parent="app", spanId="root", status={"code": 2}), "invalid_response"),
        (chat(KEY, 9, [], [calling("track", "c3")]), "missing_evidence"),
        (chat(KEY, 9, [], [text("assistant", "In")], "length"), "truncated"),
        (of_openinference(9, {"content": "__REDACTED__"}), "missing_evidence"),
    ],
)
def test_a_run_that_failed_or_cannot_be_seen_is_an_error(last, error):
    assert scored(batch([*agent_run(), last]))[0]["error"]["type"] == error


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([batch(agent_run()), batch(agent_run())[:-30]], "traces.jsonl:2.*cut off"),
        ([batch(agent_run()), '{"input": "a"}'], "traces.jsonl:2.*no trace"),
        ([batch([span(KEY, 1, {"ai.prompt": "Hi"})])], "GenAI conventions"),
        ([batch([chat(KEY, 1, [], [{"role": "assistant", "parts": [{"type": "text"}]}])])], "include_content"),
    ],
)
def test_what_cannot_be_read_is_refused(lines, cause):
    with pytest.raises(AludelError, match=cause):
        scored(*lines)


def test_a_trace_with_no_model_is_counted_and_failures_become_cases():
    write("t.json", json.dumps(json.loads(batch([*agent_run(), span("ee" * 16, 1, {})])), indent=2))
    check = '{"type": "not_contains", "value": "idiot"}'
    assert "passed over 1 trace" in cli("eval", "t.json", "--provider", "recorded", "--check", check, code=1).stderr
    cli("export", "cases", "latest", "--status", "failed", "--output", "cases.jsonl")
    run = run_cases(lambda request: " ".join(one["content"] for one in request.messages), "cases.jsonl")
    assert (run.ok, run.results[0]["output"]) == (True, "Hi Hello. Where is {{order}} 8?")


def test_a_real_instrumented_agent(server):
    from ..providers.test_agents import pydantic_agent, refund

    exporter, tracing = (
        sdk("opentelemetry.sdk.trace.export.in_memory_span_exporter").InMemorySpanExporter(),
        sdk("opentelemetry.sdk.trace").TracerProvider(),
    )
    tracing.add_span_processor(sdk("opentelemetry.sdk.trace.export").SimpleSpanProcessor(exporter))
    replies = iter([openai_reply(None, ("refund", {"order": 8})), "Paid back."])
    server.script = lambda request: next(replies)
    settings = sdk("pydantic_ai").InstrumentationSettings(tracer_provider=tracing)
    agent = pydantic_agent(
        server.url, tools=[refund], capabilities=[sdk("pydantic_ai.capabilities").Instrumentation(settings)]
    )
    asyncio.run(agent.run("Refund order 8."))
    encoded = sdk("opentelemetry.exporter.otlp.proto.common.trace_encoder").encode_spans(exporter.get_finished_spans())
    (result,) = scored(json.dumps(sdk("google.protobuf.json_format").MessageToDict(encoded)))
    assert result["test_case_id"] == f"{exporter.get_finished_spans()[0].context.trace_id:032x}"
    assert (result["artifacts"]["rendered_input"], result["output"], result["input_tokens"]) == (
        "Refund order 8.",
        "Paid back.",
        20,
    )
    assert result["artifacts"]["tool_calls"] == [{"name": "refund", "arguments": {"order": 8}, "result": {"paid": 8}}]


def test_a_json_array_of_batches_is_read():
    run = run_cases("recorded", write("traces.json", f"[{batch(agent_run())}]"), assertions=[NotContains("hunter2")])
    assert [result["test_case_id"] for result in run.results] == [KEY]
