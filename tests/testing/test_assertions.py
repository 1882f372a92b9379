"""The assertions fail as tests should, under every runner, and say nothing that the model said."""

import sys
import unittest

import pytest

import aludel
from aludel import AludelError, Context, EvaluationTestCase, assert_evaluation

from ..support import run, suite, write

MODULE = """
import unittest
from aludel import EvaluationTestCase
OUTPUT, WANTED = "".join(["out", "4711"]), "".join(["want", "0815"])

class Checks:
    def test_pass(self):
        self.assertEvaluation(OUTPUT, {"type": "contains", "value": "out"})
    def test_fail(self):
        self.assertEvaluation(OUTPUT, {"type": "contains", "value": WANTED})

class TestAlone(EvaluationTestCase): test_pass, test_fail = Checks.test_pass, Checks.test_fail
class TestBefore(EvaluationTestCase, unittest.TestCase, Checks): pass
class TestAfter(unittest.TestCase, EvaluationTestCase, Checks): pass
class TestAsyncAfter(unittest.IsolatedAsyncioTestCase, EvaluationTestCase, Checks): pass
class TestAsyncBefore(EvaluationTestCase, unittest.IsolatedAsyncioTestCase):
    async def test_pass(self):
        async def app(text):
            return text
        self.assertCases(app, [("a", "a")])
    async def test_fail(self):
        self.assertCases(lambda text: OUTPUT, [("a", WANTED)])
"""


@pytest.mark.parametrize("runner", ["unittest", "pytest", "nose2", "nose"])
def test_every_spelling_is_collected_passes_and_fails(runner):
    write("test_app.py", MODULE)
    done = run(sys.executable, "-m", runner)
    text = done.stdout + done.stderr
    assert done.returncode == 1
    assert "5 failed, 5 passed" in text if runner == "pytest" else "Ran 10 tests" in text and "(failures=5)" in text
    assert not any(leak in text for leak in ("out4711", "want0815", "aludel/testing/"))


def test_pytest_tracebacks_hold_no_output_or_expected_value():
    write(
        "test_app.py",
        """
from aludel import *
OUTPUT, WANTED = "".join(["out", "4711"]), "".join(["want", "0815"])
def test_one(): assert_evaluation(OUTPUT, {"type": "exact_match", "value": WANTED})
def test_many(): assert_evaluations(Context(OUTPUT, expected=WANTED), [{"type": "contains"}])
def test_cases(): assert_cases(lambda text: OUTPUT, [("q", WANTED)])
def test_typo(): assert_evaluation(OUTPUT, {"type": "contains", "valeu": WANTED})
def test_bad_case(): assert_cases(str, [{"input": OUTPUT, "expeted": WANTED}])
def test_bytes(): assert_evaluation(OUTPUT.encode(), {"type": "contains", "value": WANTED})
""",
    )
    text = run(sys.executable, "-m", "pytest", "--showlocals").stdout
    assert "6 failed" in text
    assert "out4711" not in text
    assert "want0815" not in text


class Refused(Exception):
    pass


class AssertionsTest(EvaluationTestCase):
    def test_all_assertions_run_before_the_failure(self):
        checks = [{"type": "contains", "value": value} for value in "xay"]
        with self.assertRaises(AssertionError) as caught:
            self.assertEvaluations("a", checks, msg="Mind the letters")
        self.assertIs(type(caught.exception), AssertionError)
        self.assertEqual([result["passed"] for result in caught.exception.results], [False, True, False])
        self.assertRegex(
            str(caught.exception), r"Mind the letters\n2 of 3 .*\n  \[1\] contains \(score 0.0, completed\)"
        )

    def test_nothing_checked_is_no_pass(self):
        self.assertRaises(AssertionError, self.assertEvaluations, "a", [])
        self.assertRaises(AssertionError, self.assert_cases, str, [])
        self.assertRaises(TypeError, self.assertSuiteRun, True)

    def test_the_tests_own_failure_exception_is_raised(self):
        self.failureException = Refused
        self.assertRaises(Refused, self.assertEvaluation, "a", {"type": "contains", "value": "b"})

    def test_output_must_be_text(self):
        for output in (None, b"a", 5, Context(None)):
            self.assertRaises(TypeError, self.assertEvaluation, output, {"type": "is_json"})

    def test_a_bad_assertion_is_an_error_before_any_other_runs(self):
        ran = []
        with self.assertRaises(AludelError) as caught:
            self.assertEvaluations("a", [{"type": lambda *_: ran.append(1)}, {"type": "contians", "value": "a"}])
        self.assertEqual((caught.exception.code, ran), ("unsupported_metric", []))

    def test_a_failing_run_is_stored_and_named(self):
        with self.assertRaises(AssertionError) as caught:
            self.assertSuite(suite([("good", "good"), ("poor", "other")]))
        failed = caught.exception.suite_run
        self.assertRegex(str(caught.exception), rf"{failed.id}.* 1/2 passed\n  \[2\] FAIL poor")
        with aludel.Repository() as repository:
            self.assertEqual(repository.get_suite_run(failed.id).status, "failed")

    def test_messages_are_bounded_and_flat(self):
        noisy = {"type": lambda *_: aludel.metrics.Verdict(0, "\x1b[2J\n" * 1000)}
        with self.assertRaises(AssertionError) as caught:
            self.assertEvaluations("a", [noisy] * 30)
        lines = str(caught.exception).split("\n")
        self.assertEqual((len(lines), max(map(len, lines)), lines[-2]), (23, 1000, "  ... and 10 more"))
        self.assertNotIn("\x1b", str(caught.exception))


def test_model_text_is_shown_on_request(monkeypatch):
    monkeypatch.setenv("ALUDEL_INCLUDE_OUTPUT", "1")
    with pytest.raises(AssertionError, match="output: Lyon\n    expected: Paris"):
        aludel.assert_evaluation("Lyon", {"type": "contains", "value": "Paris"})


def test_the_mixin_itself_is_no_test_case():
    assert not issubclass(EvaluationTestCase, unittest.TestCase)


def test_asserting_loads_nothing_heavy():
    program = (
        "import sys, aludel; aludel.assert_evaluation('a', {'type': 'contains', 'value': 'a'});"
        "print(sorted({'sqlite3', 'ssl', 'asyncio', 'urllib3', 'attr', 'yaml', 'regex'} & set(sys.modules)))"
    )
    assert run(sys.executable, "-c", program).stdout == "[]\n"


def test_the_expected_answer_of_a_context_is_checked_as_in_a_suite():
    harmless = {"type": "not_contains", "value": "secret"}
    assert_evaluation(Context("It is Paris.", expected="Paris"), harmless)
    with pytest.raises(AssertionError, match="contains"):
        assert_evaluation(Context("Lyon", expected="Paris"), harmless)
    own = {"type": lambda context, assertion: True}
    with pytest.raises(AssertionError, match="uses_expected"):
        assert_evaluation(Context("Lyon", expected="Paris"), own)
    assert_evaluation(Context("Lyon", expected="Paris"), {**own, "uses_expected": True})
