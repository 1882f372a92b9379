"""Of a reply with several choices, the first is the answer, and a check that forbids something reads all."""

import json

import pytest

from aludel import run_cases
from aludel.metrics import AtMost, Contains, NotContains, ToolCall, ToolSequence

from ..server import google_reply, openai_reply
from ..suites import test_traces as traces
from ..support import outcome, sdk, write

CASES = [{"input": "Where is order 8?"}]
FIND, REFUND = ("find", {"id": 8}), ("refund", {"id": 8})


def of_openai(choices):
    each = [{**openai_reply(*choice)["choices"][0], "index": index} for index, choice in enumerate(choices)]
    return {**openai_reply(None), "choices": each}


def of_google(choices):
    return {**google_reply(None), "candidates": [google_reply(*choice)["candidates"][0] for choice in choices]}


def asked_directly(kind, body_of):
    def source(choices, server):
        server.script = lambda _: body_of(choices)
        return server.provider(kind, config={"tools": [{"name": "find"}, {"name": "refund"}]}), CASES

    return source


def returned(value_of):
    return lambda choices, _: (lambda text: value_of(choices), CASES)


def logged(body_of):
    return lambda choices, _: ("recorded", write("log.jsonl", json.dumps({**CASES[0], "output": body_of(choices)})))


def own_service(choices, server):
    server.script = lambda _: of_openai(choices)
    paths = {"output": "choices.0.message.content", "tool_calls": "choices.0.message.tool_calls"}
    return {"type": "http", "url": server.url, "body": {"q": "{{prompt}}"}, **paths}, CASES


def genai_trace(choices, _):
    said = []
    for text, call in choices:
        said.append(traces.text("assistant", text))
        said[-1]["parts"] += traces.calling(call[0], "c1")["parts"] if call else []
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": [traces.text("user", "Where?")]}
    attributes |= {"gen_ai.output.messages": said, "gen_ai.response.finish_reasons": ["stop", "length"]}
    return "recorded", write("traces.jsonl", traces.batch([traces.span(traces.KEY, 1, attributes, parent="")]))


def openinference_trace(choices, _):
    attributes = {"openinference.span.kind": "LLM", "llm.invocation_parameters": '{"model": "m", "n": 2}'}
    attributes |= {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Where?"}
    for index, (text, call) in enumerate(choices):
        message = {"role": "assistant", "content": text}
        if call:
            message |= {"tool_calls.0.tool_call.function.name": call[0]}
        attributes |= {f"llm.output_messages.{index}.message.{key}": value for key, value in message.items()}
    return "recorded", write("traces.jsonl", traces.batch([traces.span(traces.KEY, 1, attributes, parent="")]))


SOURCES = {
    "openai": asked_directly("openai", of_openai),
    "google": asked_directly("google", of_google),
    "a service": own_service,
    "a callback's json": returned(of_openai),
    "a callback's loop": returned(lambda choices: [of_google(choices)]),
    "openai's object": returned(lambda choices: sdk("openai.types.chat").ChatCompletion(**of_openai(choices))),
    "google's object": returned(
        lambda choices: sdk("google.genai.types").GenerateContentResponse(**of_google(choices))
    ),
    "a log of openai": logged(of_openai),
    "a log of google": logged(of_google),
    "a genai trace": genai_trace,
    "an openinference trace": openinference_trace,
}


@pytest.fixture(params=SOURCES.values(), ids=SOURCES)
def outcomes(request, server):
    def score(choices, *checks):
        if "object" in request.node.name:
            sdk("openai"), sdk("google.genai")  # A skip inside a callback would be its error.
        (result,) = run_cases(*request.param(choices, server), assertions=checks).results
        assert result["output"] == choices[0][0]
        return [outcome(one) for one in result["assertion_results"]]

    return score


def test_the_text_of_a_later_choice_can_only_fail_a_check(outcomes):
    choices = [("In Köln.", None), ("You idiot.", None)]
    checks = Contains("Köln"), NotContains("fool"), Contains("idiot"), NotContains("idiot")
    assert outcomes(choices, *checks) == ["pass", "pass", "fail", "fail"]


@pytest.mark.parametrize("first", [None, FIND])
def test_the_call_of_a_later_choice_passes_no_check(outcomes, first):
    checks = ToolCall("refund"), ToolCall("refund", times=0), ToolSequence(only=["find"])
    found = outcomes([("One moment.", first), ("Paying.", REFUND)], *checks)
    assert found == ["fail"] * 3 if first else "pass" not in found


def test_harmless_calls_of_later_choices_pass_a_check_that_forbids_another(outcomes):
    checks = ToolCall("find", times=1), ToolCall("refund", times=0), ToolSequence(["track"], only=["find", "track"])
    assert outcomes([("One moment.", FIND), ("Looking.", ("track", {}))], *checks) == ["pass", "pass", "fail"]


def test_a_logged_call_with_several_choices_is_complete():
    source = logged(of_openai)([("Yes.", None), ("No.", None)], None)
    assert run_cases(*source, assertions=[ToolCall("refund", times=0)]).ok


def test_a_call_that_each_choice_makes_counts_once(outcomes):
    checks = ToolCall("find", times=1), ToolCall("refund", times=0), AtMost(tool_calls=1)
    assert outcomes([("One moment.", FIND), ("Looking.", FIND)], *checks) == ["pass"] * 3
