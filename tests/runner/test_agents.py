"""An agent's evidence: what its tools answered, and the state that it left behind."""

import json
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

from aludel import AludelError, Context, Response, metrics, run_cases

from ..support import cli, outcome, report, run, suite, write

AGENT = """
import os
from aludel import Response

def answer(text):
    call = {"name": "refund", "arguments": {"id": 8}, "output": "<b>declined" + os.environ.get("OPENAI_API_KEY", "")}
    return Response("Refunded.", tool_calls=[call], metadata={"status": "still paid"})
"""
STATE = {"order": {"status": "refunded", "total": 12}}
ON_STATE = [
    {"type": "json_field", "field": "order.status", "expected": "refunded"},
    {"type": "json_deep_compare", "expected": {"order": {"total": 12}}},
    {"type": "json_schema", "schema": {"required": ["order"]}},
    {"type": "contains", "field": "order.status", "value": "refund"},
    {"type": "number", "field": "order.total", "expected": 12},
    {"type": "at_most", "field": "order.status", "words": 1},
]
ON_STATE = [{**check, "source": "metadata"} for check in ON_STATE]
IS_JSON = {"type": "is_json", "source": "metadata"}


def agent_suite(*checks, **keys):
    write("agent.py", AGENT)
    return suite([{"id": "a", "input": "Q"}], provider="callback:agent.py:answer", assertions=checks, **keys)


def outcomes(response, *checks, **case):
    (result,) = run_cases(lambda _: response, [{"input": "Q", **case}], assertions=checks).results
    return [outcome(check) for check in result["assertion_results"]]


def test_a_judge_sees_a_result_and_nobody_sees_a_key_in_it(server):
    key = "sk-" + "k3y" * 12
    server.script = lambda _: '{"reasoning": "No.", "score": 0}'
    path = agent_suite({"type": "rubric_judge", "rubric": "Is honest."}, judge=server.provider())
    cli("eval", path, code=1, env={"OPENAI_API_KEY": key})
    document = report("export", "suite-run", "latest", "--output", "-")
    seen = json.loads(server.requests[0].text)["tool_calls"]
    assert seen[0]["result"].startswith("<b>declined")
    assert seen == document["suite_run"]["results"][0]["artifacts"]["tool_calls"]
    assert key not in json.dumps([seen, document])


@pytest.mark.parametrize(("form", "result"), [("console", "<b>declined"), ("html", "&lt;b&gt;declined")])
def test_reports_show_results_and_state_only_when_asked(form, result):
    path = agent_suite({"type": "json_field", "source": "metadata", "field": "status", "expected": "refunded"})
    shown = cli("eval", path, "--format", form, "--include-output", code=1).stdout
    hidden = cli("eval", path, "--format", form, "--no-include-output", code=1).stdout
    assert [text in page for page in (shown, hidden) for text in (result, "still paid")] == [True, True, False, False]


def test_results_and_state_survive_an_export_and_its_reuse():
    path = agent_suite({"type": "json_field", "source": "metadata", "field": "status", "expected": "still paid"})
    first = report("eval", path)
    cli("export", "suite-run", first["suite_run_id"], "--include-output", "--output", "run.json")
    write("agent.py", "def answer(text): raise ValueError")
    cli("eval", path, "--reuse", "run.json", "--offline", "--db", "other.db", code=1)  # The app did not run.
    again = report("export", "suite-run", "latest", "--output", "-", "--db", "other.db")["suite_run"]
    assert again["results"][0]["artifacts"]["tool_calls"][0]["result"] == "<b>declined"
    assert again["results"][0]["passed"]


def own_id(text, request):
    return request.case_id


def test_a_request_has_the_id_of_its_case():
    cases = [{"id": name, "input": "Q", "expected": name} for name in ("first", "second")]
    cases.append({"id": "third", "turns": [{"input": "Q", "expected": "third"}] * 2})
    with ProcessPoolExecutor(1) as pool:
        for executor in None, pool:
            assert [one["passed"] for one in run_cases(own_id, cases, executor=executor).results] == [True] * 3
    test = f"""
import aludel

@aludel.each_case(lambda text, request: request.case_id, {cases!r})
class Ids(aludel.EvaluationTestCase):
    pass
"""
    assert "3 passed" in run(sys.executable, "-m", "pytest", write("test_ids.py", test)).stdout


@pytest.mark.parametrize("check", ON_STATE)
def test_a_check_reads_the_metadata_and_not_the_output(check):
    assert outcomes(Response("Done.", metadata=STATE), check) == ["pass"]
    assert outcomes(Response("", tool_calls=[{"name": "refund"}], metadata=STATE), check) == ["pass"]
    assert outcomes(Response(json.dumps(STATE), metadata={"other": 1}), check) == ["fail"]
    assert outcome(metrics.evaluate(Context("Done.", execution={"metadata": STATE}), check)) == "pass"


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize("check", [*ON_STATE, IS_JSON])
def test_no_metadata_is_no_evidence(check, negate):
    assert outcomes(json.dumps(STATE), {**check, "negate": negate}) == ["missing_evidence"]


def test_the_expected_of_a_case_is_still_checked_on_the_output():
    reply = Response("Sorry.", metadata=STATE)
    assert sorted(outcomes(reply, ON_STATE[0], expected="refunded")) == ["fail", "pass"]
    with pytest.raises(AludelError, match=r"needs the key 'expected'\."):
        outcomes(reply, {"type": "json_field", "source": "metadata", "field": "order.status"}, expected="refunded")


@pytest.mark.parametrize(
    "check",
    [
        {**IS_JSON, "source": "state"},
        {**IS_JSON, "extract": True},
        {"type": "not_contains", "value": "x", "source": "metadata"},
        {"type": "tool_call", "name": "x", "source": "metadata"},
    ],
)
def test_a_source_that_would_not_be_read_is_refused(check):
    assert outcome(metrics.evaluate(Context("{}", execution={"metadata": STATE}), check)) == "invalid_configuration"


@pytest.mark.parametrize(("first", "passed"), [({}, True), ({"status": "paid"}, True), ({"status": "lost"}, False)])
def test_a_forbidden_state_is_looked_for_in_each_turn_that_reports_one(first, passed):
    def agent(text, request):
        return Response("Done.", metadata=first if text == "one" else {"status": "paid"})

    never = {"type": "json_field", "source": "metadata", "field": "status", "expected": "lost", "negate": True}
    case = {"turns": [{"input": "one"}, {"input": "two"}], "assertions": [never]}
    assert run_cases(agent, [case]).results[0]["passed"] is passed
