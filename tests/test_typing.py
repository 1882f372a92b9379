"""A user's type checker refuses a wrong option and a wrong key, and takes right ones."""

import re
import sys
from dataclasses import fields

import pytest

from aludel.core.results import CheckResult, CheckResultJson
from aludel.records.mappings import CaseResultJson, ComparisonJson, SummaryJson
from aludel.records.results import CaseResult
from aludel.records.runs import ComparisonResult, Summary

from .support import ROOT, run, write

PROGRAM = """\
from concurrent.futures import ThreadPoolExecutor
from aludel import EvaluationTestCase, assert_cases, assert_evaluation, compare, retry, run_cases, run_suite

run = run_cases(str.upper, [("a", "A")], samples=3, max_cost=0.5, executor=ThreadPoolExecutor())
rate: float = run.summary["pass_rate"] + run.results[0]["assertion_results"][0]["score"]
assert_cases("openai:m", "t.csv", assertions=[{"type": "is_json"}], baseline=run, repository="runs.db")
run_cases(str.upper, [], sampels=3)  # refused
run_suite("suite.json", samples="3")  # refused
retry(run, samples=3)  # refused
run.summary["pass_rat"]  # refused
run.results[0]["ouput"]  # refused
compare(run, run)["verdic"]  # refused
assert_evaluation("a", {"type": "is_json"})["scor"]  # refused
EvaluationTestCase().assertSuite("suite.json", offline="yes")  # refused

from aludel.metrics import AnyOf, Contains, Custom, JsonField, NotContains, RubricJudge, ToolCall

checks = [Contains("a", ignore_case=True, id="x"), JsonField("city", "Paris"), RubricJudge(template="pii")]
assert_evaluation("a", AnyOf([*checks, {"type": "is_json"}, Custom(print, threshold=50, own=[1])]))
run_cases(str.upper, [], assertions=[ToolCall("refund", times=0, where={"kind": "a"})])
Contains("a", ignorecase=True)  # refused
Contains("a", ignore_case="yes")  # refused
Contains("a", True)  # refused
NotContains()  # refused
RubricJudge(template="polite")  # refused
Custom(print, threshold="high")  # refused
checks[0].negate = True  # refused
"""


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_mypy_refuses_what_is_mistyped(version):
    command = [sys.executable, "-m", "mypy", "--python-version", version, "--follow-imports", "silent"]
    done = run(*command, write("user.py", PROGRAM), env={"MYPYPATH": str(ROOT), "PYTHONPATH": ""})
    refused = {int(line) for line in re.findall(r"^user\.py:(\d+): error", done.stdout, re.MULTILINE)}
    assert refused == {number for number, line in enumerate(PROGRAM.splitlines(), 1) if "refused" in line}, done.stdout


@pytest.mark.parametrize(
    ("mapping", "record"),
    [
        (CaseResultJson, CaseResult),
        (SummaryJson, Summary),
        (ComparisonJson, ComparisonResult),
        (CheckResultJson, CheckResult),
    ],
)
def test_the_type_of_a_public_mapping_has_the_keys_of_its_record(mapping, record):
    assert set(mapping.__annotations__) == {field.name for field in fields(record)} - {"attempt"}
