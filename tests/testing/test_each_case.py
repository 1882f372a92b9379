"""A test for each case, native under every runner."""

import os
import sys
import unittest
from contextlib import nullcontext
from unittest import mock

import pytest

from aludel import AludelError, Case, EvaluationTestCase, each_case, run_suite

from ..support import calls, cli, run, suite, write

CASES = [
    {"id": "a-b", "input": "dash", "expected": "dash"},
    {"id": "a_b", "input": "underscore", "expected": "underscore"},
    {"id": "poor", "input": "SECRET", "expected": "WANTED"},
    {"id": "known", "input": "bug", "expected": "other", "known_failure": "see the tracker"},
]
MODULE = """\
from aludel import EvaluationTestCase, each_case

@each_case("suite.json", samples=2)
class TestSupport(EvaluationTestCase):
    pass
"""


def results_of(cls):
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(cls).run(result)
    return result


@pytest.mark.parametrize("runner", ["unittest", "pytest", "pytest -n 2", "nose2", "nose"])
def test_each_runner_passes_fails_and_skips(runner):
    suite(CASES, policy={"rules": [{"id": "any", "type": "overall_pass_rate", "minimum": 0.1}]})
    write("test_app.py", MODULE)
    done = run(sys.executable, "-m", *runner.split())
    text = done.stdout + done.stderr
    assert ("1 failed, 2 passed, 1 skipped" if "pytest" in runner else "failures=1") in text
    assert "FAIL poor (suite.json:" in text
    for leak in ("SECRET", "WANTED", "aludel/"):
        assert leak not in text
    assert len(calls()) == 8
    assert not os.path.exists(".aludel")


def test_collecting_calls_nothing_and_one_case_can_be_picked():
    suite(CASES)
    write("test_app.py", MODULE)
    assert "test_a_b_2" in run(sys.executable, "-m", "pytest", "--collect-only").stdout
    assert calls() == []
    run(sys.executable, "-m", "pytest", "-k", "test_a_b_2")
    assert calls() == ["'dash'"] * 2
    run(sys.executable, "-m", "pytest")
    assert "1 failed" in run(sys.executable, "-m", "pytest", "--lf").stdout
    assert calls()[10:] == ["'SECRET'"] * 2


@pytest.mark.parametrize("runner", ["unittest", "pytest", "nose2", "nose"])
def test_a_bad_suite_is_an_error_at_collection(runner):
    suite([{"input": "a", "expectd": "a"}])
    write("test_app.py", MODULE)
    done = run(sys.executable, "-m", runner)
    assert done.returncode != 0
    assert "did you mean 'expected'?" in done.stdout + done.stderr


def test_calls_are_made_between_set_up_and_tear_down_even_in_another_folder():
    suite()

    @each_case("callback:html:escape", [("a", "mocked")])
    @each_case("suite.json")
    class Mocked(EvaluationTestCase):
        def setUp(self):
            self.addCleanup(mock.patch.stopall)
            mock.patch("html.escape", lambda text: "mocked").start()
            os.chdir(os.path.dirname(os.path.abspath(write("other/file", ""))))

    result = results_of(Mocked)
    assert (result.testsRun, result.wasSuccessful()) == (2, True)


def test_errors_are_not_excused():
    def app(text):
        return {"blank": ""}[text]

    cases = [Case(id="error", input="a", known_failure="a bug"), Case(id="thin", input="blank")]

    @each_case(app, cases, assertions=[{"type": "not_contains", "value": "x"}])
    class Tests(EvaluationTestCase):
        pass

    assert len(results_of(Tests).failures) == 2


def test_a_recording_answers_for_a_model_and_never_for_the_app(server):
    for provider, passes in ((server.provider(), True), ("callback:app.py:echo", False)):
        run_suite(suite(CASES[:2], provider=provider))
        tests = each_case("suite.json", reuse="latest", offline=True)(type("Tests", (EvaluationTestCase,), {}))
        assert results_of(tests).wasSuccessful() == passes
    assert len(calls()) == len(server.requests) == 2


@pytest.mark.parametrize(
    ("rule", "is_refused"),
    [
        ({"type": "average_latency_ms", "maximum": 0}, True),
        ({"type": "total_cost_usd", "maximum": 1}, True),
        ({"type": "overall_pass_rate", "minimum": 0.9, "confidence": 0.95}, True),
        ({"type": "metadata_pass_rate", "minimum": 1, "metadata": {"no": "case"}}, True),
        ({"type": "evaluator_score", "minimum": 95, "metric": "token_f1"}, True),
        ({"type": "evaluator_score", "minimum": 80, "metric": "token_f1"}, False),
        ({"type": "assertion_pass_rate", "minimum": 1, "metric": "token_f1"}, False),
        ({"type": "overall_pass_rate", "minimum": 0.9}, False),
        ({"type": "no_regression", "optional": True}, False),
    ],
)
def test_a_rule_that_no_single_test_could_see_is_refused(rule, is_refused):
    path = suite(assertions=[{"type": "token_f1"}], policy={"rules": [{"id": "r", **rule}]})
    with pytest.raises(AludelError, match="assert_suite") if is_refused else nullcontext():
        assert results_of(each_case(path)(type("Tests", (EvaluationTestCase,), {}))).wasSuccessful()


def test_what_would_add_no_test_is_refused():
    for arguments, options in (((str, []), {}), ((str, [("a", "a")]), {"where": {"a": 1}}), ((str,), {})):
        with pytest.raises(AludelError):
            each_case(*arguments, **options)
    with pytest.raises(TypeError, match="subclass"):
        each_case(str, [("a", "a")])(type("Plain", (), {}))
    with pytest.raises(TypeError, match="policy"):
        each_case(str, [("a", "a")], policy={})


@pytest.mark.parametrize("reuse", ["latest", "tag:main"])
def test_reuse_finds_its_run_beside_partial_runs_and_matrix_cells(server, reuse):
    path = suite([("a", "a"), ("b", "b")], provider=server.provider())
    cli("matrix", path, "--tag", "main")
    cli("eval", path, "--tag", "main", "--case", "a")
    made = len(server.requests)
    tests = each_case(path, reuse=reuse, offline=True)(type("Tests", (EvaluationTestCase,), {}))
    tests("test_b").test_b()
    assert len(server.requests) == made
