"""A test that makes its own call gets a suite's cases, and all of their checks."""

import os
import sys

import pytest

from aludel import AludelError, AludelWarning, Response, assert_cases, load_cases

from ..support import JUDGED, calls, outcome, run, suite, write


def test_loading_calls_nothing_and_gives_what_the_app_needs():
    given = {"id": "a", "input": "Oslo", "expected": "Norway", "documents": ["d.txt"], "metadata": {"kind": "x"}}
    write("d.txt", "notes")
    path = suite([given, ("b", "b")], prompt={"system": "Be brief", "template": "Where is {{input}}?"}, provider=None)
    before = os.listdir()
    (case,) = load_cases(path, where={"kind": "x"})
    assert (case.id, case.__name__, repr(case)) == ("a", "a", "<LoadedCase a>")
    assert (case.input, case.expected, case.variables) == ("Where is Oslo?", "Norway", {"input": "Oslo"})
    assert [message["role"] for message in case.messages] == ["system", "user"]
    assert (case.documents[0].data, case.metadata) == (b"notes", {"kind": "x"})
    assert [one["passed"] for one in case.check("In Norway.")] == [True]
    assert (os.listdir(), calls()) == (before, [])


def test_a_failure_names_the_case_and_holds_no_model_text():
    (case,) = load_cases(suite([("q", "right")]))
    with pytest.raises(AssertionError, match=r"FAIL q \(suite.json:\d+\)\n  contains") as caught:
        case.check("SECRET")
    assert "SECRET" not in str(caught.value)
    assert list(map(outcome, caught.value.results)) == ["fail"]


@pytest.mark.parametrize(
    ("check", "reply"),
    [
        ({"type": "not_contains", "value": "x"}, ""),
        ({"type": "not_contains", "value": "x"}, None),
        ({"type": "not_contains", "value": "x"}, Response("cut", finish_reason="length")),
        ({"type": "tool_call", "name": "rm", "times": 0}, "done"),
        ({"type": "at_most", "latency_ms": 1000}, "done"),
    ],
)
def test_nothing_passes_unmeasured_even_as_a_known_failure(check, reply):
    (case,) = load_cases([{"input": "q", "known_failure": "a bug"}], assertions=[check])
    with pytest.raises(AssertionError, match="ERROR"):
        case.check(reply)


def test_a_known_failure_returns_and_warns_once_it_passes():
    (case,) = load_cases([{"input": "q", "expected": "right", "known_failure": "a bug"}])
    assert list(map(outcome, case.check("wrong"))) == ["fail"]
    with pytest.warns(AludelWarning, match="now passes"):
        case.check({"role": "assistant", "content": "right"})


def test_a_table_takes_a_prompt_checks_and_a_judge():
    table = write("t.csv", "id,city\na,Oslo\n")
    (case,) = load_cases(table, prompt="Is {{city}} safe?", assertions=JUDGED, judge=lambda _: '{"score": 100}')
    assert (case.input, case.check("Yes")[0]["id"]) == ("Is Oslo safe?", "safe")
    with pytest.raises(AludelError, match="no judge"):
        load_cases(table, prompt="{{city}}", assertions=JUDGED)[0].check("Yes")


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ([], {}, "no cases"),
        ([("q", "a")], {"where": {"kind": "x"}}, "matches no case"),
        ([{"turns": ["q"], "expected": "a"}], {}, "each_case"),
        ("suite.json", {"assertions": JUDGED}, "its own"),
        ("missing.yaml", {}, "missing.yaml"),
    ],
)
def test_what_could_not_be_tested_is_refused(source, options, words):
    suite()
    with pytest.raises(AludelError, match=words):
        load_cases(source, **options)


def test_each_failure_shows_under_xdist_and_in_a_subtest():
    suite([("one", "one"), ("two", "other"), ("three", "more")])
    write(
        "test_own.py",
        """
import unittest, pytest, aludel

@pytest.mark.parametrize("case", aludel.load_cases("suite.json"))
def test_plain(case):
    case.check(case.input)

class Tests(unittest.TestCase):
    def test_sub(self):
        for case in aludel.load_cases("suite.json"):
            with self.subTest(case.id):
                case.check(case.input)
""",
    )
    printed = run(sys.executable, "-m", "pytest", "-n2", "-k", "plain").stdout
    assert "FAILED test_own.py::test_plain[two]" in printed
    assert "2 failed, 1 passed" in printed
    assert "FAILED (failures=2)" in run(sys.executable, "-m", "unittest", "test_own").stderr


def test_cases_from_python_take_a_name():
    with pytest.raises(AssertionError, match="capitals"):
        assert_cases(str, [("Oslo", "Norway")], name="capitals")
