"""A call that was made is seen, whatever its shape."""

from types import SimpleNamespace

import pytest

from aludel import AludelError, Context, Response, assert_evaluations, metrics, run_cases

from ..server import openai_reply
from ..support import outcome, write

NEVER = {"type": "tool_call", "name": "refund", "arguments": {"id": 7}, "times": 0}
SHAPES = [
    {"name": "refund", "arguments": {"id": 7}},
    {"name": "refund", "args": {"id": 7}, "id": "call_1", "type": "tool_call"},
    {"type": "tool_use", "name": "refund", "input": {"id": 7}},
    {"name": "refund", "arguments": '{"id": 7}'},
    {"type": "function", "function": {"name": "refund", "arguments": '{"id": 7}'}},
    SimpleNamespace(id="call_1", function=SimpleNamespace(name="refund", arguments='{"id": 7}')),
    SimpleNamespace(name="refund", input={"id": 7}),
    SimpleNamespace(name="refund", args={"id": 7}),
]


@pytest.mark.parametrize("collect", [list, tuple, iter, lambda calls: (call for call in calls)])
@pytest.mark.parametrize("call", SHAPES)
def test_every_shape_of_call_is_read(call, collect):
    response = Response("Done.", tool_calls=collect([call]))
    for result in run_cases(lambda _: response, [{"input": "a"}, {"input": "b"}], assertions=[NEVER]).results:
        assert result["artifacts"]["tool_calls"] == [{"name": "refund", "arguments": {"id": 7}}]
        assert not result["passed"]
    inline = Context("Done.", execution={"tool_calls": collect([call])})
    assert_evaluations(inline, [{**NEVER, "times": 1}] * 2)


@pytest.mark.parametrize(
    "calls",
    [[{"name": "refund", "params": {"id": 7}}], [SimpleNamespace(name="refund")], ["refund"], "refund", {"a": 1}],
)
def test_a_call_that_cannot_be_read_is_an_error(calls):
    run = run_cases(lambda _: Response("Done.", tool_calls=calls), [{"input": "a"}], assertions=[NEVER])
    assert run.results[0]["error"]["type"] == "invalid_response"


def test_the_legacy_function_call_is_a_tool_call(server):
    reply = openai_reply("Done.")
    reply["choices"][0]["message"]["function_call"] = {"name": "refund", "arguments": '{"id": 7}'}
    server.script = lambda _: reply
    provider = server.provider(config={"functions": [{"name": "refund"}]})
    (check,) = run_cases(provider, [{"input": "a"}], assertions=[NEVER]).results[0]["assertion_results"]
    assert outcome(check) == "fail"


@pytest.mark.parametrize("made", [7, "7", 7.0])
def test_the_name_and_the_arguments_are_filled(made):
    check = {**NEVER, "name": "{{tool}}", "arguments": {"order": {"ids": ["{{order}}"]}}}
    response = Response("Done.", tool_calls=[{"name": "refund", "arguments": {"order": {"ids": [made]}}}])
    table = write("t.csv", "input,tool,order\na,refund,7\nb,refund,8\nc,find,7\n")
    run = run_cases(lambda _: response, table, assertions=[check])
    assert [result["passed"] for result in run.results] == [False, True, True]


def test_a_placeholder_that_nothing_fills_is_no_pass():
    check = {**NEVER, "arguments": {"id": "{{order}}"}}
    assert outcome(metrics.evaluate(Context("No.", execution={"tool_calls": []}), check)) == "invalid_configuration"
    with pytest.raises(AludelError, match="'order' is used but not set"):
        run_cases(lambda text: text, [{"input": "a"}], assertions=[check])


def test_a_forbidden_call_is_seen_whatever_the_type_of_its_argument():
    made = Context("", execution={"tool_calls": [{"name": "refund", "arguments": {"id": "7"}}]})
    assert outcome(metrics.evaluate(made, NEVER)) == "fail"


@pytest.mark.parametrize("key", ["result", "output"])
@pytest.mark.parametrize("result", ["declined", {"ok": False}, False, 0, "", [], None])
@pytest.mark.parametrize("call", SHAPES)
def test_a_call_keeps_its_result_and_checks_of_calls_ignore_it(call, key, result):
    given = {**call, key: result} if isinstance(call, dict) else SimpleNamespace(**vars(call), **{key: result})
    checks = [{**NEVER, "times": 1}, {"type": "tool_sequence", "calls": ["refund"], "order": "exact"}]
    (attempt,) = run_cases(lambda _: Response("Done.", tool_calls=[given]), [{"input": "a"}], assertions=checks).results
    known = {} if result is None else {"result": result}
    assert attempt["artifacts"]["tool_calls"] == [{"name": "refund", "arguments": {"id": 7}, **known}]
    assert attempt["passed"]


FORBID_SEVEN = [
    NEVER,
    {"type": "tool_call", "name": "refund", "arguments": {"id": 7}, "negate": True},
    {"type": "tool_sequence", "calls": [{"name": "refund", "arguments": {"id": 7}}], "negate": True},
]


@pytest.mark.parametrize("check", FORBID_SEVEN)
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({"name": "refund"}, "missing_evidence"),
        ({"type": "function", "function": {"name": "refund"}}, "missing_evidence"),
        ({"name": "refund", "args": None}, "missing_evidence"),
        ({"name": "refund", "arguments": {}}, "pass"),
        ({"name": "search"}, "pass"),
    ],
)
def test_arguments_that_were_never_reported_do_not_show_that_forbidden_ones_were_not_used(check, call, expected):
    reply = Response("Done.", tool_calls=[call])
    called = run_cases(lambda _: reply, [{"input": "a"}], assertions=[check])
    logged = run_cases("recorded", [{"input": "a", "output": "Done.", "tool_calls": [call]}], assertions=[check])
    results = [metrics.evaluate(reply, check), *(run.results[0]["assertion_results"][0] for run in (called, logged))]
    assert [outcome(result) for result in results] == [expected] * 3


def test_a_call_with_no_arguments_gives_a_row_the_same_id_however_it_is_written():
    rows = [{"output": "Done.", "tool_calls": [{"name": "refund", **more}]} for more in ({}, {"arguments": {}})]
    runs = [run_cases("recorded", [row], assertions=[{"type": "tool_call", "name": "refund"}]) for row in rows]
    assert runs[0].results[0]["test_case_id"] == runs[1].results[0]["test_case_id"]
    assert all(runs)
