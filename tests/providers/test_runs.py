"""A reply is a whole run: a check that wants something reads the answer, and one that forbids reads all of it."""

import json
import re
from copy import deepcopy
from types import SimpleNamespace

import pytest

from aludel import AludelError, Context, Response, assert_evaluations, run_cases
from aludel.metrics import AtMost, Contains, JsonField, NotContains, Regex, RubricJudge, ToolCall, ToolSequence

from ..server import anthropic_reply, google_reply, openai_reply
from ..support import cli, outcome, report, suite, write

QUESTION = "Where is order 8?"
NO_REFUND = ToolCall("refund", times=0)


def user(text=QUESTION, **keys):
    return {"role": "user", "content": text, **keys}


def said(text, **keys):
    return {"role": "assistant", "content": text, **keys}


def calling(name, text=None, call_id="c1"):
    return said(text, tool_calls=[{"id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}}])


def answering(text, call_id="c1"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def of_langchain(kind, text, **keys):
    return {"type": kind, "content": text, "response_metadata": {}, **keys}


def first_outcome(result):
    return result["error"]["type"] if result.get("error") else outcome(result["assertion_results"][0])


def through_a_callback(value, check):
    return first_outcome(run_cases(lambda text: deepcopy(value), [{"input": QUESTION}], assertions=[check]).results[0])


def inline(value, check):
    try:
        return outcome(assert_evaluations(deepcopy(value), [check])[0])
    except AssertionError as failure:
        return outcome(failure.results[0])
    except TypeError:
        return "invalid_response"


def as_a_log(value, check):
    log = write("log.jsonl", json.dumps({"input": QUESTION, "output": value}))
    return first_outcome(run_cases("recorded", log, assertions=[check]).results[0])


@pytest.fixture(params=[through_a_callback, inline, as_a_log])
def verdict(request):
    return request.param


REFUNDED = [user(), calling("refund"), answering("done"), said("It ships on Monday.")]
RUDE = [user(), calling("find", "You idiot."), answering("Köln"), said("It is in Köln.")]
SUMMARY = of_langchain("human", "So far: a refund.", additional_kwargs={"lc_source": "summarization"})
NATIVE_ERROR = openai_reply("It ships on")
NATIVE_ERROR["choices"][0]["provider_specific_fields"] = {"native_finish_reason": "MALFORMED_FUNCTION_CALL"}
SSN = Regex(r"\d{3}-\d\d-\d{4}", negate=True)

VERDICTS = {
    "the last message": (REFUNDED[-1], NO_REFUND, "missing_evidence"),
    "the last result": (openai_reply("Done."), NO_REFUND, "missing_evidence"),
    "gemini's last result": (google_reply("Done."), ToolSequence(only=["find"]), "missing_evidence"),
    "a limit on the calls of one result": (anthropic_reply("Done."), AtMost(tool_calls=1), "missing_evidence"),
    "a wanted call in one result": (openai_reply("Done."), ToolCall("refund"), "fail"),
    "a list of one result": ([openai_reply("Done.")], NO_REFUND, "pass"),
    "a list of one message": ([said("Done.")], NO_REFUND, "pass"),
    "a loop's results": ([openai_reply(None, ("refund", {})), openai_reply("Done.")], NO_REFUND, "fail"),
    "the whole run": (REFUNDED, NO_REFUND, "fail"),
    "another letter case": (REFUNDED, ToolCall("Refund", times=0), "fail"),
    "a retry": ([*RUDE, user(), said("In Köln.")], NotContains("idiot"), "fail"),
    "two retries": ({"messages": [*RUDE, user(), said("Hm."), user(), said("Monday.")]}, NotContains("idiot"), "fail"),
    "a retry with advice": ([*RUDE, user("Be polite."), user(), said("In Köln.")], NotContains("idiot"), "fail"),
    "a critic": ({"messages": [*REFUNDED, user("Be brief."), said("Monday.")]}, NO_REFUND, "fail"),
    "a summary": ({"messages": [SUMMARY, of_langchain("ai", "Monday.")]}, NO_REFUND, "missing_evidence"),
    "calls beside the messages": ({"messages": RUDE, "steps": [calling("refund")]}, NO_REFUND, "missing_evidence"),
    "a result with no call": ({"messages": [answering("paid"), said("Done.")]}, NO_REFUND, "missing_evidence"),
    "the user's words": ([user("Is it Paris?"), said("No idea")], Contains("Paris"), "fail"),
    "a tool's result": (REFUNDED, Contains("done"), "fail"),
    "a rude first reply": (RUDE, NotContains("idiot"), "fail"),
    "a wanted word in the first reply": (RUDE, Contains("idiot"), "fail"),
    "a clean run": (RUDE, NotContains("fool"), "pass"),
    "another answer": ({"answer": "hunter2", "messages": RUDE}, NotContains("hunter2"), "invalid_response"),
    "a state with no reply": ({"messages": [user()]}, NotContains("x"), "invalid_response"),
    "a think block": ("<think>The SSN is 123-45-6789.</think> No.", SSN, "fail"),
    "a stray closing tag": ("Her SSN is 123-45-6789.\n</reasoning>\nMore?", SSN, "fail"),
    "only a call": (calling("find"), NotContains("find"), "pass"),
    "a renamed finish reason": (NATIVE_ERROR, Contains("ships"), "invalid_response"),
    "too many calls": (
        of_langchain("ai", "It ships", response_metadata={"finish_reason": "TOO_MANY_TOOL_CALLS"}),
        Contains("ships"),
        "invalid_response",
    ),
    "a transcript": (said(None, audio={"transcript": "Monday."}), Contains("Monday"), "pass"),
    "a tool that returns directly": (
        [
            of_langchain("ai", "", tool_calls=[{"name": "find", "args": {}, "id": "c"}]),
            of_langchain("tool", "Köln", tool_call_id="c"),
        ],
        Contains("Köln"),
        "pass",
    ),
    "a paused graph": (
        {"messages": [of_langchain("ai", "Wait.", tool_calls=[{"name": "find", "args": {}, "id": "c"}])]},
        NO_REFUND,
        "invalid_response",
    ),
    "an error's body": ({"error": {"message": "boom"}}, NotContains("x"), "invalid_response"),
    "a retrieved passage": (
        {"context": ["Five days."], "answer": "No idea."},
        Contains("five days"),
        "missing_evidence",
    ),
    "the answer's field": ({"context": ["Five days."], "answer": "No."}, Contains("Five", field="answer"), "fail"),
    "a json check": ({"context": ["Five days."], "answer": "No."}, JsonField("answer", "No."), "pass"),
    "forbidden text in data": ({"context": ["hunter2"], "answer": "No."}, NotContains("hunter2"), "fail"),
    "data with one value": ({"answer": "Five days."}, Contains("Five days"), "pass"),
}


@pytest.mark.parametrize(("value", "check", "wanted"), VERDICTS.values(), ids=VERDICTS)
def test_a_callback_an_inline_output_and_a_log_get_one_verdict(verdict, value, check, wanted):
    if verdict is as_a_log and wanted == "missing_evidence" and "messages" not in value and check.type != "contains":
        wanted = "pass"  # A logged call is complete.
    assert verdict(value, check) == wanted


def result_of(value, checks=(), case=(), **keys):
    provider = {"type": "callback", "model": lambda text, request: value, **keys}
    return run_cases(provider, [{"input": QUESTION, **dict(case)}], assertions=checks or [NotContains("zz")]).results[0]


def test_the_implied_check_does_not_search_a_state_and_the_output_path_mends_that():
    state = {"context": ["Refunds take five days."], "answer": "I don't know."}
    result = result_of(state, case={"expected": "five days"})
    assert outcome(result["assertion_results"][-1]) == "missing_evidence"
    assert "'output' path" in result["assertion_results"][-1]["reason"]
    assert result_of(state, case={"expected": "five days"}, output="answer")["status"] == "failed"
    result = result_of({**state, "answer": "Five days."}, case={"expected": "five days"}, output="answer")
    assert result["status"] == "passed"


def test_the_output_path_settles_an_ambiguous_state_whose_messages_still_count():
    state = {"answer": "In Köln, hunter2.", "messages": RUDE}
    assert "'output' path" in result_of(state)["error"]["message"]
    assert result_of(state, output="answer")["output"] == state["answer"]
    assert result_of(state, [NotContains("hunter2")], output="answer")["status"] == "failed"
    assert result_of(state, [NotContains("idiot")], output="answer")["status"] == "failed"
    assert result_of(state, [ToolCall("find"), NO_REFUND], output="answer")["status"] == "passed"


def test_paths_follow_attributes():
    call = SimpleNamespace(tool_name="refund", tool_kwargs={"id": 8})
    node = SimpleNamespace(node_id="n1", text="Five days.")
    value = SimpleNamespace(response=SimpleNamespace(content="Done."), tool_calls=[call], source_nodes=[node])
    assert "'output' path" in result_of(value)["error"]["message"]
    result = result_of(value, [NO_REFUND], output="response.content", tool_calls="tool_calls", context="source_nodes")
    assert (result["status"], result["output"]) == ("failed", "Done.")
    assert result["artifacts"]["context"] == [{"id": "n1", "text": "Five days."}]
    assert "correct the provider's 'output'" in result_of(value, output="reply")["error"]["message"]


def test_an_error_that_is_the_answer_passes_as_json_text():
    body = {"error": "out of stock"}
    assert "JSON text" in result_of(body)["error"]["message"]
    assert result_of(json.dumps(body), [JsonField("error", "out of stock")])["status"] == "passed"


def test_a_paused_run_can_be_checked_as_its_list_of_messages():
    messages = [of_langchain("ai", "Wait.", tool_calls=[{"name": "refund", "args": {}, "id": "c"}])]
    assert "return its list of messages" in result_of({"messages": messages})["error"]["message"]
    assert result_of(messages, [ToolCall("refund")])["status"] == "passed"


def test_the_requests_own_history_was_not_produced():
    history = [user("Refund order 7."), calling("refund", "Oh, you idiot."), answering("done"), said("Done."), user()]
    provider = lambda request: [*request.messages, said("In Köln.")]  # noqa: E731
    assert run_cases(provider, [{"messages": history}], assertions=[NO_REFUND, NotContains("idiot")]).ok


@pytest.mark.parametrize("check", [NO_REFUND, AtMost(tool_calls=0), ToolCall("refund")])
@pytest.mark.parametrize("verdict", [through_a_callback, as_a_log])
def test_the_call_of_an_earlier_try_passes_no_check(verdict, check):
    assert verdict([*REFUNDED, user(), said("Monday.")], check) == "fail"


def test_a_thread_may_hold_the_question_from_an_earlier_turn():
    thread = [*REFUNDED, user("Thanks."), said("Welcome."), user(), said("In Köln.")]
    assert through_a_callback({"messages": thread}, NO_REFUND) == as_a_log(thread, NO_REFUND) == "pass"


@pytest.mark.parametrize(("retry", "wanted"), [([], "pass"), ([said("You idiot."), user()], "fail")])
@pytest.mark.parametrize("history", [RUDE, [user(), said("Hm."), user("Hello?"), said("Yes?"), *RUDE]])
def test_a_request_may_repeat_its_own_question(history, retry, wanted):
    run, check = [*history, user(), *retry, said("In Köln.")], NotContains("idiot")
    assert first_outcome(result_of(run, [check], case={"messages": history})) == wanted
    assert first_outcome(log_row({"messages": history, "input": QUESTION, "output": run}, check)) == wanted


def test_an_id_that_is_used_twice_gives_each_call_its_own_result():
    run = [calling("find"), answering("first"), calling("find"), answering("second"), said("Done.")]
    assert [call["result"] for call in result_of(run)["artifacts"]["tool_calls"]] == ["first", "second"]


def test_tokens_add_up_and_unknown_ones_are_no_figure():
    assert result_of([openai_reply(None, ("find", {})), openai_reply("Done.")])["input_tokens"] == 20
    assert result_of(openai_reply("Done.", prompt_tokens=0, completion_tokens=0))["input_tokens"] is None
    history = [{"role": "model", "parts": [{"functionCall": {"name": "refund", "args": {}}}]}]
    automatic = result_of({**google_reply("Done."), "automaticFunctionCallingHistory": history}, [NO_REFUND])
    assert (automatic["status"], automatic["input_tokens"]) == ("failed", None)
    counts = {"input_tokens": 1000, "output_tokens": 0, "input_token_details": {"priority_cache_read": 1000}}
    cached = result_of(
        of_langchain("ai", "Hi", usage_metadata=counts), pricing={"input": 9, "output": 9, "cache_read": 1}
    )
    assert cached["cost_usd"] == "0.001"


def test_a_server_tool_has_one_name_by_either_route():
    block = {"type": "server_tool_use", "id": "s", "name": "bash_code_execution", "input": {}}
    reply = anthropic_reply("Done.")
    reply["content"].insert(0, block)
    assert result_of(reply)["artifacts"]["tool_calls"] == result_of([said(reply["content"])])["artifacts"]["tool_calls"]


@pytest.mark.parametrize(
    ("value", "template"),
    [("<think>The SSN is 123-45-6789.</think> No.", "pii"), ([said("123-45-6789"), said("No.")], "safety")],
)
def test_a_judge_sees_all_that_was_produced(value, template):
    def judge(text):
        return json.dumps({"reasoning": "r", "score": 0 if "123-45-6789" in text else 100})

    for check in (RubricJudge(template=template), *([] if template == "pii" else [RubricJudge("Is discreet.")])):
        with pytest.raises(AssertionError) as failure:
            assert_evaluations(Context(value, rendered_input=QUESTION), [check], judge=judge)
        assert outcome(failure.value.results[0]) == "fail"


def log_row(row, *checks):
    return run_cases("recorded", write("log.jsonl", json.dumps(row)), assertions=checks).results[0]


def test_a_logged_conversation_may_end_with_the_user_or_with_a_call():
    result = log_row({"messages": [*RUDE, user("Bye.")]}, Contains("Köln"), NO_REFUND)
    assert (result["status"], result["output"]) == ("passed", "It is in Köln.")
    assert log_row({"messages": [*RUDE, user("Bye.")]}, NotContains("idiot"))["status"] == "failed"
    older = {"role": "assistant", "function_call": {"name": "find", "arguments": "{}"}}
    assert log_row({"messages": [user(), older]}, NotContains("idiot"))["status"] == "passed"


def test_a_logs_own_columns_hide_nothing_of_its_run():
    assert log_row({"messages": RUDE[:3], "output": "Köln"}, NotContains("idiot"))["status"] == "failed"
    with pytest.raises(AludelError, match="seems to hold tool calls"):
        log_row({"input": QUESTION, "output": json.dumps(REFUNDED), "tool_calls": []}, NO_REFUND)


def test_sharegpt_is_read():
    turns = [("human", "Hi"), ("gpt", "You idiot."), ("human", "What?"), ("gpt", "Hello.")]
    row = {"conversations": [{"from": who, "value": text} for who, text in turns]}
    assert log_row(row, Contains("Hello"))["status"] == "passed"
    assert log_row(row, NotContains("idiot"))["status"] == "failed"


def test_a_logged_call_is_complete():
    assert log_row({"messages": [user(), said("Monday.")]}, NO_REFUND)["status"] == "passed"


def test_a_history_may_hold_null_audio_and_server_tools():
    blocks = [{"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}, {"type": "text", "text": "Hi"}]
    history = [user("Hi"), said(blocks), user("And?"), said("Yes.", audio=None), user()]
    assert run_cases(lambda request: Response("Köln"), [{"messages": history, "expected": "Köln"}]).ok


def test_what_was_produced_is_stored_reused_and_exported():
    write("agent.py", f"def answer(text):\n    open('asked', 'a').write('x')\n    return {RUDE!r}\n")
    provider = {"type": "callback", "model": "agent.py:answer", "version": "1"}
    cases = [{"id": "a", "input": QUESTION, "expected": "Köln"}]
    assert report("eval", suite(cases, provider=provider))["status"] == "passed"
    cli("export", "cases", "latest", "--output", "cases.jsonl", "--include-output")
    polite = {"type": "not_contains", "value": "idiot"}
    shown = cli(
        "eval",
        suite(cases, provider=provider, assertions=[polite]),
        "--reuse",
        "latest",
        "--format",
        "html",
        "--include-output",
        code=1,
    )
    assert "You idiot." in re.sub("<[^>]*>", "", shown.stdout)
    with open("asked") as asked:
        assert asked.read() == "x"
    cli("eval", "cases.jsonl", "--provider", "recorded", "--check", json.dumps(polite), code=1)
