"""Failures cross processes, and a test's patches hold."""

import pickle
import sys

import pytest

from aludel import AludelError, Case, assert_cases, assert_evaluation, render_report, run_suite
from aludel.core.errors import NotMeasured

from ..support import run, suite, write

APP = """
import os

def send():
    return "real"

def answer(text):
    return os.environ.get("REPLY") or send()
"""
HEAD = "import os, unittest\nfrom unittest import mock\nfrom aludel import *\n"
EACH = '@each_case("callback:bot.py:answer", [Case(id="a", input="q", expected="fake")])\n'


def tried(module, *runner):
    write("bot.py", APP)
    write("test_it.py", HEAD + module)
    done = run(sys.executable, "-B", "-m", *(runner or ["unittest"]))
    return done.returncode, done.stdout + done.stderr


def test_failed_gates_reach_the_parent_process():
    suite([("a", "b")])
    module = f"""{EACH}class Test(EvaluationTestCase):
    def test_cases(self): self.assertCases(str, [("a", "b")])
    def test_suite(self): self.assertSuite("suite.json")
    def test_refused(self): self.assertSuite("absent.json")
"""
    code, text = tried(module, "nose2", "--plugin", "nose2.plugins.mp", "-N2")
    assert code == 1
    assert "failures=3, errors=1" in text


def test_whatever_is_raised_can_be_pickled():
    with pytest.raises(AssertionError) as gate:
        assert_cases(lambda text: text, [Case(id="a", input="a", expected="b")])
    with pytest.raises(AssertionError) as check:
        assert_evaluation("a", {"type": lambda context, assertion: False})
    with pytest.raises(AludelError) as refusal:
        assert_evaluation("a", {"type": "absent"})
    errors = [gate.value, check.value, refusal.value, NotMeasured("timeout", "Slow", "detail", fatal=True)]
    copies = pickle.loads(pickle.dumps(errors))
    assert list(map(str, copies)) == list(map(str, errors))
    assert list(map(vars, copies[1:])) == list(map(vars, errors[1:]))
    assert (copies[0].suite_run.status, copies[0].suite_run.results) == ("failed", gate.value.suite_run.results)
    with pytest.raises(AludelError, match="pickled copy"):
        render_report(copies[0].suite_run, "console")


def test_a_patched_module_is_the_one_that_is_called_even_after_its_namesake():
    write("other/bot.py", "def answer(text): return 'other'")
    module = """import bot
def test_it(monkeypatch):
    monkeypatch.setattr(bot, "send", lambda: "fake")
    for path, reply in ("bot.py", "fake"), ("other/bot.py", "other"), ("bot.py", "fake"):
        assert_cases(f"callback:{path}:answer", [("q", reply)])
"""
    code, text = tried(module, "pytest")
    assert code == 0, text


@pytest.mark.parametrize("runner", ["unittest", "pytest"])
@pytest.mark.parametrize(
    "patch", ['mock.patch("bot.send", return_value="fake")', 'mock.patch.dict(os.environ, REPLY="fake")']
)
def test_a_patch_on_the_class_holds_above_and_is_refused_below(runner, patch):
    code, text = tried(f"@{patch}\n{EACH}class Test(EvaluationTestCase): pass", runner)
    assert code == 0, text
    for below in (f"{EACH}@{patch}\n", f"faked = {patch}\n{EACH}@faked\n"):
        code, text = tried(f"{below}class Test(EvaluationTestCase): pass", runner)
        assert code != 0
        assert "move it above" in text


def test_a_lone_async_set_up_runs_or_is_refused():
    body = '\n    async def asyncSetUp(self): os.environ["REPLY"] = "fake"'
    assert tried(f"{EACH}class Test(EvaluationTestCase):{body}")[0] == 0
    assert "asyncSetUp runs only in" in tried(f"{EACH}class Test(unittest.TestCase):{body}")[1]


def test_a_subclass_that_is_decorated_again_has_only_its_own_cases():
    module = """
@each_case(str, [Case(id="a", input="a", expected="a"), Case(id="b", input="b", expected="b")])
class TestParent(EvaluationTestCase): pass
@each_case(lambda text: "wrong", [Case(id="a", input="a", expected="a")])
class TestChild(TestParent): pass
"""
    _, text = tried(module, "pytest")
    assert "FAILED test_it.py::TestChild::test_a " in text
    assert "1 failed, 2 passed" in text


def test_unittests_skip_in_a_callback_skips():
    module = """
def app(text): raise unittest.SkipTest("no key")
@each_case(app, [("a", "a")])
class Test(EvaluationTestCase):
    def test_cases(self): self.assertCases(app, [("a", "a")])
"""
    assert "OK (skipped=2)" in tried(module)[1]


def test_a_proxy_among_the_modules_stops_no_callback(monkeypatch):
    class Proxy:
        __slots__ = ()
        __class__ = type(sys)

    monkeypatch.setitem(sys.modules, "proxy", Proxy())
    assert run_suite(suite()).passed
