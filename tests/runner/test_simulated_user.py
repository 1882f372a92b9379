"""A judge that plays the user."""

import json

import pytest

from aludel import AludelError, Case, Response, run_cases
from aludel.metrics import NotContains

from ..support import cli, report, suite, write

BOT = """
import os
from aludel import Response

def reply(text, request):
    if "7" in text:
        return Response("Cancelled.", tool_calls=[{"name": "cancel", "arguments": {"id": 7}}])
    return Response("Which order?", tool_calls=[])
"""
CASE = {"id": "cancels", "user": "Cancel order {{order}}.", "variables": {"order": 7}, "max_turns": 3}
CASE["assertions"] = [{"type": "tool_call", "name": "cancel", "arguments": {"id": 7}}]


def user(request):
    """It opens, gives the number when it is asked, and is done once the order is cancelled."""
    assert "Cancel order 7." in request.body["messages"][0]["content"]
    said = json.loads(request.text)
    return json.dumps({"message": "It is 7." if said else "Please cancel.", "done": "Cancelled" in request.text})


@pytest.fixture
def path(server):
    write("bot.py", BOT)
    server.script = user
    provider = {"type": "callback", "model": "bot.py:reply", "version": "1"}
    judge = server.provider(retries=0, pricing={"input": 1000, "output": 0})
    return suite([CASE, {**CASE, "id": "opened", "input": "Cancel 7."}], provider=provider, judge=judge)


def inputs(result):
    return [turn["input"] for turn in result["artifacts"]["turns"]]


def test_it_is_costed_sampled_compared_reused_and_shown(path, server):
    done = report("eval", path)
    results = report("export", "suite-run", "latest", "--output", "-")["suite_run"]["results"]
    assert [inputs(result) for result in results] == [["Please cancel.", "It is 7."], ["Cancel 7."]]
    assert (done["summary"]["judge_cost_usd"], len(server.requests)) == ("0.04", 4)
    assert report("eval", path, "--samples", "2", "--baseline", "latest")["comparison"]["paired"] == 2
    asked = len(server.requests)
    page = cli("eval", path, "--samples", "2", "--reuse", "latest", "--format", "html", "--include-output").stdout
    assert ("It is 7." in page, len(server.requests)) == (True, asked)


def test_it_is_sharded_and_exported_as_cases(path, server):
    for index in (1, 2):
        cli("shard", path, f"{index}/2", "--output", f"{index}.json", "--no-include-output")
    assert report("merge", "1.json", "2.json")["summary"]["passed"] == 2
    cli("eval", path)
    cli("export", "cases", "latest", "--output", "cases.jsonl")
    again = run_cases("callback:bot.py:reply", "cases.jsonl", judge=server.provider())
    assert (again.ok, inputs(again.results[0])) == (True, ["Please cancel.", "It is 7."])


@pytest.mark.parametrize("answer", [(500, {}), "Hello!", '{"message": "", "done": false}', '{"done": "yes"}'])
def test_a_simulator_that_fails_is_an_error_that_retry_mends(path, server, answer):
    server.script = lambda request: answer
    done = report("eval", path, code=1)
    assert done["summary"]["errored"] == 2
    assert all("simulated user" in result["error"]["message"] for result in done["results"])
    server.script = user
    assert report("retry", "latest")["summary"]["passed"] == 2


def talk(judge, app=lambda request: "Fine.", **keys):
    case = Case(**{"user": "Chat.", "assertions": [NotContains("idiot")], **keys})
    return run_cases(app, [case], judge=judge).results[0]


def test_it_never_passes_with_nothing_measured():
    assert "before the app had replied" in talk(lambda text: '{"done": true}')["error"]["message"]
    endless = talk(lambda text: '{"message": "More.", "done": false}', max_turns=2)
    assert (endless["status"], endless["error"], len(inputs(endless))) == ("failed", None, 2)
    with pytest.raises(AludelError, match="nothing to check"):
        talk(str, assertions=[])


def test_a_forbidding_check_holds_for_every_reply_and_the_user_sees_no_key(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "sk-0123456789abcdef")
    replies, seen = iter([f"You idiot. {key}", Response("Sorry.")]), []

    def judge(text):
        seen.append(text)
        return json.dumps({"message": "What?", "done": "Sorry" in text})

    result = talk(judge, lambda request: next(replies), input="Hi")
    assert "turn 1" in result["assertion_results"][0]["reason"]
    assert key not in json.dumps([seen, result])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"turns": ["a"]}, "either"), ({"max_turns": 0}, "max_turns"), ({"user": None, "max_turns": 2}, "goes with")],
)
def test_a_wrong_case_is_refused(keys, cause):
    with pytest.raises(AludelError, match=cause):
        talk(str, **keys)


def test_it_needs_a_judge_and_an_app_that_sees_the_conversation():
    with pytest.raises(AludelError, match="no judge"):
        talk(None)
    with pytest.raises(AludelError, match="request"):
        talk(str, lambda text: text)


def test_a_tables_user_is_a_brief_only_where_nothing_else_is_asked(path, server):
    assert run_cases(str, write("a.jsonl", json.dumps({"user": "ann", "question": "a", "expected": "a"}))).ok
    row = {key: value for key, value in CASE.items() if key != "max_turns"}
    assert run_cases("callback:bot.py:reply", write("b.jsonl", json.dumps(row)), judge=server.provider()).ok
