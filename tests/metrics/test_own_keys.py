"""What a custom metric is given in its own keys, and what becomes of its asserts and its metadata."""

import json
from collections import OrderedDict
from pathlib import Path

import pytest

from aludel import AludelError, Context, assert_evaluation
from aludel.metrics import evaluate

from ..support import cli, outcome, report, suite, write

METRICS = """
from aludel.metrics import Verdict

def show(context, assertion):
    return Verdict(100, "Seen", {key: assertion[key] for key in assertion if key != "type"})

def strict(context, assertion):
    assert context.output == "no", context.output
"""


def seen(run):
    return [result["assertion_results"][0]["metadata"] for result in run["results"]]


def test_keys_are_filled_once_and_survive_both_exports():
    write("own.py", METRICS), write("setup.sql", "-- {{n}}"), write("data.json", "[1]")
    keys = {"deep": [{"n": "{{n}}", "text": "n={{n}}"}], "files": [{"file": "setup.sql"}, {"file": "data.json"}]}
    keys["literal"] = r"\{{n}} {% raw %}"
    values = [3, "{{n}} \\{{n}}", {"file": "setup.sql"}, [None]]
    rows = [{"id": f"c{i}", "input": "hi", "variables": {"n": value}} for i, value in enumerate(values)]
    first = seen(report("eval", suite(rows, assertions=[{"type": "own.py:show", **keys}])))
    assert first[0] == {"deep": [{"n": 3, "text": "n=3"}], "files": ["-- 3", [1]], "literal": "{{n}} {% raw %}"}
    assert [one["deep"][0]["n"] for one in first] == values
    cli("export", "cases", "latest", "--output", "rows.jsonl")
    cli("export", "suite-run", "latest", "--output", "run.json")
    exported = [one["test_case"] for one in json.loads(Path("run.json").read_text())["suite_run"]["results"]]
    for again in ("rows.jsonl", exported):
        assert seen(report("eval", suite(again))) == first


def test_inline_objects_are_passed_on_and_an_unknown_variable_is_refused():
    ordered, got = OrderedDict(a=1), {}
    check = {"type": lambda _, keys: not got.update(keys), "pair": ("{{n}}", 2), "ordered": ordered, "value": "{{n}}"}
    assert_evaluation(Context("hi", variables={"n": 1}), check)
    assert (got["pair"], got["value"], got["ordered"] is ordered) == ((1, 2), "1", True)
    with pytest.raises(AludelError, match="'typo' is used but not set"):
        assert_evaluation("hi", {**check, "value": "", "pair": ["{{typo}}"]})


@pytest.mark.parametrize("keys", [{}, {"negate": True}, {"threshold": 0}, {"timeout": 30}])
def test_an_assert_fails_and_its_message_is_model_text(keys):
    def metric(context, assertion):
        assert context.output == "no"

    result = evaluate("SECRET", {"type": metric, **keys})
    assert outcome(result) == "fail"
    assert "SECRET" in result["metadata"]["failure"]
    assert "SECRET" not in json.dumps({**result, "metadata": None})


def test_the_console_shows_metadata_and_line_breaks_only_when_asked():
    write("own.py", METRICS)
    path = suite([{"id": "a", "input": "SECRET\n::error::x\r##[error]y"}], assertions=[{"type": "own.py:strict"}])
    assert "SECRET" not in cli("eval", path, "--format", "console", code=1).stdout
    text = cli("report", "latest", "--format", "console", "--include-output", code=1).stdout
    assert "        | AssertionError: SECRET\n        | ::error::x\n        | ## [error]y" in text
    assert not any(line.lstrip().startswith("::") or "##[" in line for line in text.splitlines())


def test_exported_cases_keep_what_a_check_on_metadata_expects():
    check = {"type": "json_field", "source": "metadata", "field": "route", "expected": "hi"}
    cli("eval", suite([{"input": "hi", "expected": "hi", "assertions": [check]}]), code=1)
    cli("export", "cases", "latest", "--output", "rows.jsonl")
    assert json.loads(Path("rows.jsonl").read_text())["assertions"] == [check]
