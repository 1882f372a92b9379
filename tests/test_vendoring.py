"""Each copy that the manual describes works under another name, with no package in reach."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from .support import ROOT, run, write

# For each check: an output that passes it, and one that fails it.
PRELUDE = """
import sys, unittest
effects = []
def watch(event, arguments):
    is_a_write = event == "open" and isinstance(arguments[1], str) and set(arguments[1]) & set("wax+")
    if is_a_write or event.startswith(("socket.", "subprocess.", "os.fork", "os.posix_spawn", "sqlite3.")):
        effects.append(event)
sys.addaudithook(watch)
from vendor.COPY import AludelError, Context, EvaluationTestCase, Response, assert_evaluation, metrics as m

def called(*names):
    return Response("Done.", tool_calls=[{"name": name, "arguments": {}} for name in names], context=[{"id": "a"}])

def holds(rows):
    class Test(EvaluationTestCase):
        def test(self):
            for check, good, bad in rows:
                self.assertEvaluation(good, check)
                with self.assertRaisesRegex(AssertionError, "score .*, completed"):
                    self.assertEvaluation(bad, check)
    Test("test").debug()

def lacks(folder, use):
    try:
        use()
    except AludelError as error:
        assert error.code == "missing_dependency" and f"{folder}/" in error.message, error
    else:
        raise AssertionError(folder)

holds([
    (m.Contains("Paris"), "In Paris.", "In Rome."),
    (m.ContainsAny(["a", "b"]), "b", "c"),
    (m.NotContains("{{x}}"), Context("a", variables={"x": "b"}), Context("b", variables={"x": "b"})),
    (m.ExactMatch(), Context("a", expected="a"), Context("a ", expected="a")),
    (m.Regex(r"[\\w.]+@[\\w.]+\\.\\w+"), "word " * 80 + "a@b.org", "word " * 80),
    (m.IsJson(), "{}", "{"),
    (m.JsonField("a", 1), '{"a": 1}', '{"a": 2}'),
    (m.JsonDeepCompare([1, 2], unordered=True), "[2, 1]", "[2, 3]"),
    (m.ToolCall("refund", times=0), called(), called("refund")),
    (m.ToolSequence(["a", "b"]), called("a", "b"), called("b", "a")),
    (m.AtMost(cost_usd=0.1), Response("a", cost_usd=0.1), Response("a", cost_usd=0.2)),
    (m.AnyOf([m.IsJson(), {"type": "contains", "value": "a"}]), "a", "b"),
    (m.Custom(lambda context, keys: context.output == keys["word"], word="a"), "a", "b"),
])
assert effects == [], effects
"""
ASSERTIONS = """
lacks("metrics/answers", lambda: m.Number)
lacks("metrics/answers", lambda: assert_evaluation(Context("a", expected="a"), m.IsJson()))
lacks("metrics/judges", lambda: assert_evaluation("a", {"type": "rubric_judge", "rubric": "r"}))
lacks("metrics/schema", lambda: m.JsonSchema)
lacks("providers", lambda: assert_evaluation({"a": 1}, m.IsJson()))
lacks("runner", lambda: EvaluationTestCase.assertCases(unittest.TestCase(), str.upper, [("a", "A")]))
lacks("case_tests", lambda: sys.modules["vendor.COPY"].each_case)
"""
JUDGES = """
import json
def judge(text, request):
    evidence = json.loads(request.messages[-1]["content"])
    winner = "first" if evidence.get("first") == "good" else "second"
    return json.dumps({"reasoning": "", "score": 100 * (evidence.get("output") == "good"), "winner": winner})

async def is_good(context, keys):
    return context.output == "good"

holds([
    (m.Contains(as_answer=True), Context("It is four.", expected=4), Context("It is 14.", expected=4)),
    (m.Number(4), "4", "5"),
    (m.Classification(["a1", "b1"], expected="a1"), "a1", "b1"),
    (m.TokenF1("red sea"), "The Red Sea", "A lake"),
    (m.Retrieval("a"), called(), Response("a", context=[{"id": "b"}])),
    (m.RubricJudge("Is good.", provider=judge), "good", "bad"),
    (m.Preference("Is good.", expected="good", provider=judge), "good", "bad"),
    (m.Similarity("good", provider=lambda texts: [[text == "good", text != "good"] for text in texts]), "good", "bad"),
    (m.Custom(is_good), "good", "bad"),
    (m.Contains("Hi"), {"role": "assistant", "content": "Hi"}, {"role": "assistant", "content": "No", "name": "Hi"}),
])
try:
    m.JsonSchema({"type": "object"})
except AludelError as error:
    assert "pip install jsonschema" in error.message
"""
WHOLE = """
from vendor.COPY import each_case, render_report, run_suite
run = run_suite("examples/faq/suite.json")
assert run.ok and all(render_report(run, format) for format in ("json", "console", "junit", "github", "markdown"))
lacks("pages", lambda: render_report(run, "html"))
"""


@pytest.fixture(autouse=True)
def copies(sandbox):
    shutil.copytree(ROOT / "examples", "examples")
    commands = re.search(r"```sh\n(.*?)```", (ROOT / "docs/vendoring.md").read_text("utf-8"), re.DOTALL)[1]
    done = run("sh", "-ec", commands, env={"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"})
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("copy", "program"),
    [("assertions", ASSERTIONS), ("judges", JUDGES), ("whole", JUDGES + WHOLE)],
    ids=["assertions", "judges", "whole"],
)
def test_a_copy_passes_and_fails_every_check_that_it_has(copy, program):
    path = write("use.py", (PRELUDE + program).replace("COPY", copy))
    done = run(sys.executable, "-S", "-B", "-W", "error", path, env={"PYTHONPATH": ""})
    assert done.returncode == 0, done.stderr


def test_the_copy_for_assertions_has_at_most_4500_lines():
    assert sum(path.read_text("utf-8").count("\n") for path in Path("vendor/assertions").rglob("*.py")) <= 4500


def test_the_auditors_table_names_the_smallest_copy_that_holds_each_module():
    rows = re.findall(
        r"(?m)^\| (`.+?) \| \w+ \| (assertions|judges|whole) \|", (ROOT / "docs/vendoring.md").read_text("utf-8")
    )
    assert len(rows) > 10
    for names, copy in rows:
        for name in re.findall("`(.+?)`", names):
            holders = [one for one in ("assertions", "judges") if Path("vendor", one, name).exists()]
            assert [*holders, "whole"][0] == copy, name
