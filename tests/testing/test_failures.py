"""A failure says what to do next, and holds no model text unless that is asked for."""

import asyncio
import random
import shlex
import sys

import pytest

from aludel import Response, assert_cases, assert_evaluation, assert_suite, load_cases
from aludel.metrics import (
    Contains,
    ContainsAny,
    Custom,
    ExactMatch,
    JsonDeepCompare,
    NotContains,
    RubricJudge,
    ToolCall,
)

from ..support import run, suite, write


def message(function, *arguments, **options):
    with pytest.raises(AssertionError) as failure:
        function(*arguments, **options)
    return str(failure.value)


def test_a_stored_runs_message_ends_with_a_command_that_shows_its_texts():
    said = message(assert_suite, suite([{"id": "a", "input": "Lyon", "expected": "Paris"}]), repository="my runs.db")
    command = shlex.split(said.rpartition("or run: ")[2])
    assert "Lyon" in run(sys.executable, *command[1:]).stdout


def test_a_case_with_no_id_is_named_by_its_place():
    cases = [("a", "a"), ("b", "c"), ("d", "d")]
    assert "(case 2 of 3)" in message(assert_cases, str, cases)
    assert "(case 2 of 3)" in message(load_cases(cases)[1].check, "b")


def look_up(key):
    return {}[key]


def test_a_crash_shows_the_users_frames_and_on_request_its_traceback(monkeypatch):
    async def app(text):
        return look_up(text)

    metric = Custom(lambda context, assertion: look_up(context.output))
    for arguments in ((assert_cases, app, [("secret", "x")]), (assert_evaluation, "secret", metric)):
        monkeypatch.delenv("ALUDEL_INCLUDE_OUTPUT", raising=False)
        said = message(*arguments)
        assert f"raised KeyError at {__file__}:{look_up.__code__.co_firstlineno + 1} in look_up, called from" in said
        assert "secret" not in said
        monkeypatch.setenv("ALUDEL_INCLUDE_OUTPUT", "1")
        assert "return {}[key]" in message(*arguments)
        assert "KeyError: 'secret'" in message(*arguments)


CALLS = Response("Done.", tool_calls=[{"name": "find", "arguments": {"id": 8}}, {"name": "refund", "arguments": {}}])


@pytest.mark.parametrize(
    ("output", "check", "shown"),
    [
        ("one\ntwo", ExactMatch("one\nthree"), "        one\n      - three\n      + two"),
        ('{"city": "Lyon"}', JsonDeepCompare({"city": "Paris"}), 'expected "Paris", got "Lyon"'),
        (CALLS, ToolCall("refund", times=0), '1. find {"id": 8}\n      2. refund {}'),
        ("x" * 9000 + " the code is 7 " + "y" * 9000, NotContains("code"), "xx the code is 7 yy"),
        ("Go away.", RubricJudge("Is kind."), "reasoning: It is curt."),
        ("a\n::error::b\x1b", Contains("z"), "      a\n      : :error::b "),
    ],
)
def test_with_outputs_a_failure_shows_what_differs(monkeypatch, output, check, shown):
    def judge(text):
        return '{"reasoning": "It is curt.", "score": 0}'

    monkeypatch.setenv("ALUDEL_INCLUDE_OUTPUT", "1")
    assert shown in message(assert_evaluation, output, check, judge=judge)
    assert shown in message(assert_cases, lambda text: output, [{"input": "q"}], assertions=[check], judge=judge)


@pytest.mark.parametrize("kind", [Contains, ContainsAny])
def test_a_reason_names_the_key_that_would_have_passed(kind):
    assert "set as_answer" in message(assert_evaluation, "In **5** days.", kind("5 days"))
    assert_evaluation("In **5** days.", kind("5 days", as_answer=True))
    assert "set ignore_case" in message(assert_evaluation, "PARIS", kind("Paris"))
    assert "as_answer" not in message(assert_evaluation, "In 1**5** days.", kind("5 days"))


def test_a_coroutine_as_the_output_says_to_await_it():
    coroutine = asyncio.sleep(0)
    with pytest.raises(TypeError, match="await it"):
        assert_evaluation(coroutine, Contains("a"))
    assert "await it" in message(load_cases([("a", "a")])[0].check, coroutine)
    coroutine.close()


PLANTED = """
import json, os, pytest
from aludel import *
from aludel.metrics import *

ASKED, SAID, WANTED, RAISED = json.load(open("markers.json"))
CALL = {"name": "find", "arguments": {"key": SAID}, "result": SAID}
OUTPUTS = [SAID, json.dumps({"key": SAID}), Response(SAID, tool_calls=[CALL], context=[SAID])]
OUTPUTS.append([{"role": "assistant", "content": SAID}])

def crash(text, request=None):
    raise ValueError(RAISED) from KeyError(text)

def refuse(context, assertion):
    assert context.output == WANTED, RAISED

def judge(text):
    return json.dumps({"reasoning": RAISED, "score": 0})

CHECKS = [
    Contains(WANTED), ContainsAny([WANTED]), NotContains(SAID), ExactMatch(WANTED), Regex(WANTED), TokenF1(WANTED),
    JsonField("key", WANTED), JsonDeepCompare({"key": WANTED}), JsonSchema({"const": WANTED}), AtMost(characters=1),
    ToolCall("find", arguments={"key": WANTED}), ToolSequence([{"name": "find", "arguments": {"key": WANTED}}]),
    Retrieval([WANTED]), RubricJudge(WANTED), Preference(WANTED, expected=WANTED), Custom(crash), Custom(refuse),
    AnyOf([Contains(WANTED), Custom(crash)]),
]

@pytest.mark.parametrize("output", range(len(OUTPUTS)))
def test_inline(output):
    assert_evaluations(Context(OUTPUTS[output], rendered_input=ASKED), CHECKS, judge=judge)

@pytest.mark.parametrize("output", range(len(OUTPUTS)))
def test_cases(output):
    assert_cases(lambda text: OUTPUTS[output], [(ASKED, WANTED)], assertions=CHECKS, judge=judge)

def test_crash():
    assert_cases(crash, [(ASKED, WANTED)])

def test_unreadable():
    assert_evaluation((SAID, ASKED), Contains(WANTED))

def test_loaded():
    load_cases([(ASKED, WANTED)])[0].check(SAID)

class Async(EvaluationTestCase):
    async def test_thread(self):
        await to_thread(self.assertCases, crash, [(ASKED, WANTED)])

    async def test_inline(self):
        await to_thread(self.assertEvaluation, SAID, Contains(WANTED))

@each_case(crash, [(ASKED, WANTED)])
class Each(Async):
    pass
"""


@pytest.mark.parametrize(("seed", "flags"), [(1, []), (2, ["--tb=long", "--showlocals"])])
def test_no_planted_text_is_in_pytests_output(seed, flags):
    rng = random.Random(seed)
    markers = ["".join(rng.choices("bcdfghjklmnpqrstvwxz", k=12)) for _ in range(4)]
    write("markers.json", str(markers).replace("'", '"'))
    command = [sys.executable, "-m", "pytest", write("test_planted.py", PLANTED), *flags]
    done = run(*command)
    assert " 16 failed in " in done.stdout
    assert [marker for marker in markers if marker in done.stdout + done.stderr] == []
    shown = run(*command, env={"ALUDEL_INCLUDE_OUTPUT": "1"}).stdout
    assert all(marker in shown for marker in markers)
