"""Logs as vendors and agents write them: with no input, with tool blocks, or as a batch's results."""

import json

import pytest

from aludel import AludelError, Repository, Response, render_report, run_cases

from ..support import cli, write
from .test_logs import echo, lines

POLITE = [{"type": "not_contains", "value": "sorry"}]


def score(cases, assertions=POLITE, provider="recorded", **options):
    with Repository("runs.db") as repository:
        return run_cases(provider, cases, assertions=assertions, repository=repository, **options)


def outcomes(run):
    return [result["error"]["type"] if result["error"] else result["status"] for result in run.results]


def ids(run):
    return [result["test_case_id"] for result in run.results]


def exported(run):
    cli("export", "cases", run.id, "--db", "runs.db", "--output", "cases.jsonl")
    with open("cases.jsonl") as file:
        return [json.loads(line) for line in file]


def test_rows_need_no_input_and_their_ids_do_not_depend_on_their_order():
    rows = [{"output": "yes"}, {"output": "sorry"}, {"output": "yes"}, {"output": None}]
    run = score(lines("a.jsonl", *rows))
    assert outcomes(run) == ["passed", "failed", "passed", "empty_response"]
    assert len(set(ids(run))) == 4
    assert ids(score(lines("b.jsonl", rows[1], rows[0]))) == [ids(run)[1], ids(run)[0]]
    assert ids(score(rows)) == ids(run)
    for format in ("html", "console", "junit"):
        assert ids(run)[1] in render_report(run, format, include_output=True)
    assert not any("input" in row for row in exported(run))
    assert outcomes(run_cases("recorded", "cases.jsonl")) == outcomes(run)
    with pytest.raises(AludelError, match="'input' is used but not set"):
        run_cases(echo, "cases.jsonl")


def test_a_judge_that_needs_the_input_lacks_its_evidence():
    asked = []
    run = score([{"output": "yes"}], [{"type": "rubric_judge", "template": "relevance"}], judge=asked.append)
    assert run.results[0]["assertion_results"][0]["evaluator"]["error"]["type"] == "missing_evidence"
    assert not asked
    assert not run.passed


def test_a_transcript_may_be_the_reply_alone():
    assert outcomes(score([{"messages": [{"role": "assistant", "content": "sorry"}]}])) == ["failed"]


def test_answer_is_the_output_only_when_nothing_else_can_be():
    assert outcomes(score(write("t.csv", "question,answer\na,yes\nb,sorry\n"))) == ["passed", "failed"]
    mixed = lines("t.jsonl", {"input": "a", "answer": "yes"}, {"input": "b", "answer": "yes", "actualOutput": "no"})
    assert outcomes(score(mixed)) == ["empty_response", "failed"]
    chat = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "no"}]
    for key in ("messages", "input"):
        run = score(lines("t.jsonl", {key: chat, "answer": "yes"}))
        assert (outcomes(run), run.results[0]["output"]) == (["failed"], "no")


def test_tool_blocks_are_calls_with_their_results():
    uses = [{"type": "tool_use", "id": name, "name": name, "input": {"n": 1}} for name in ("find", "refund", "mail")]
    results = [
        {"type": "tool_result", "tool_use_id": "refund", "content": "declined", "is_error": True},
        {"type": "tool_result", "tool_use_id": "find", "content": [{"type": "text", "text": "{{order}}"}]},
    ]
    messages = [
        {"role": "user", "content": "Refund it."},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "sorry"}, *uses]},
        {"role": "user", "content": results},
        {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
    ]
    run = score(lines("t.jsonl", {"messages": messages}))
    assert outcomes(run) == ["passed"]
    assert run.results[0]["artifacts"]["tool_calls"] == [
        {"name": "find", "arguments": {"n": 1}, "result": "{{order}}"},
        {"name": "refund", "arguments": {"n": 1}, "result": '{"is_error": true, "content": "declined"}'},
        {"name": "mail", "arguments": {"n": 1}},
    ]
    assert outcomes(score("t.jsonl", [{"type": "tool_call", "name": "refund", "times": 0}])) == ["failed"]


def test_a_path_crosses_keys_with_dots_and_is_refused_by_name_if_no_row_has_it():
    span = {"llm": {}, "llm.outputs": [{"message.content": "yes", "finish_reason": "length"}]}
    table = lines("t.jsonl", {"span.data": span}, {"span.data": {"llm.outputs.0.message.content": "yes"}})
    columns = {"span.data.llm.outputs.0.message.content": "output"}
    assert outcomes(score({"file": table, "columns": columns})) == ["truncated", "passed"]
    with pytest.raises(AludelError, match=r"'span\.data\.Gold'"):
        score({"file": table, "columns": {**columns, "span.data.Gold": "expected"}}, None)


def test_a_replys_metadata_survives_an_export():
    run = score([{"input": "a"}], provider=lambda text: Response("yes", metadata={"state": {"paid": True}}))
    assert exported(run)[0]["output_metadata"] == {"state": {"paid": True}}
    cell = write("t.csv", 'output,output_metadata\nyes,"{""state"": {""paid"": true}}"\n')
    for table in ("cases.jsonl", cell):
        assert score(table).results[0]["metadata"] == {"state": {"paid": True}}
    assert run_cases(echo, "cases.jsonl").results[0]["metadata"] == {}


def test_pricing_applies_to_rows_that_have_tokens_and_no_cost():
    header = "output,input_tokens,output_tokens,cache_read_tokens,cache_write_tokens,cost_usd\n"
    table = write("t.csv", header + "a,1000,100,600,100,\nb,1000,100,,,0.5\nc,1000,,,,\n")
    pricing = {"input": 10, "output": 20, "cache_read": 1, "cache_write": 30}
    run = score(table, provider={"type": "recorded", "pricing": pricing})
    assert [result["cost_usd"] for result in run.results] == ["0.0086", "0.5", None]


def completion(finish="stop", **message):
    choice = {"message": {"role": "assistant", "content": "yes", **message}, "finish_reason": finish}
    return {"object": "chat.completion", "choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}


@pytest.mark.parametrize("source", ["response", "response.body"])
def test_each_request_of_an_openai_batch_is_a_case(source):
    refused = {"error": {"message": "Bad.", "type": "invalid_request_error", "param": None, "code": None}}
    bodies = [completion(), completion("length"), completion("content_filter"), refused]
    responses = [{"status_code": 400 if body is refused else 200, "request_id": "q", "body": body} for body in bodies]
    rows = [{"id": "r", "custom_id": f"c{n}", "response": one} for n, one in enumerate([*responses, None])]
    run = score({"file": lines("t.jsonl", *rows), "columns": {"custom_id": "id", "id": "metadata.r", source: "output"}})
    assert outcomes(run) == ["passed", "truncated", "blocked", "invalid_response", "empty_response"]
    assert (run.results[0]["output"], run.results[0]["input_tokens"]) == ("yes", 9)
    exported(run)
    assert [result["passed"] for result in run_cases("recorded", "cases.jsonl").results] == [True] + [False] * 4


@pytest.mark.parametrize(("source", "failed"), [("result", "invalid_response"), ("result.message", "empty_response")])
def test_each_request_of_an_anthropic_batch_is_a_case(source, failed):
    message = {"role": "assistant", "content": [{"type": "text", "text": "yes"}]}
    results = [{"type": "succeeded", "message": {**message, "stop_reason": why}} for why in ("end_turn", "max_tokens")]
    results += [{"type": "errored", "error": {"type": "error"}}, {"type": "expired"}, {"type": "canceled"}]
    table = lines("t.jsonl", *({"custom_id": f"c{n}", "result": one} for n, one in enumerate(results)))
    run = score({"file": table, "columns": {"custom_id": "id", source: "output"}})
    assert outcomes(run) == ["passed", "truncated", failed, failed, failed]


def test_a_rows_own_columns_win_over_a_reply_in_a_cell_but_hide_nothing():
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    replies = completion(), completion(tool_calls=[call]), completion("length"), {"choices": ["a"]}
    cells = [json.dumps(reply).replace('"', '""') for reply in replies]
    table = write(
        "t.csv", "output,input_tokens,tool_calls,finish_reason\n" + "".join(f'"{c}",5,,stop\n' for c in cells)
    )
    run = score(table, [{"type": "tool_call", "name": "refund", "times": 0}])
    assert outcomes(run) == ["passed", "failed", "truncated", "passed"]
    assert (run.results[0]["input_tokens"], run.results[0]["output_tokens"]) == (5, 1)
    assert run.results[3]["output"] == '{"choices": ["a"]}'
