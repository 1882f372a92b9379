"""The JSON Schema that editors use agrees with what aludel reads."""

import json

import jsonschema
import pytest

from aludel.core import values
from aludel.files.trees import read_tree
from aludel.suites import reading

from .. import suite_schema
from ..support import ROOT, report, suite

PATH = ROOT / "docs/suite.schema.json"
SUITES = [*sorted(ROOT.glob("examples/*/suite.*")), ROOT / "tests/stored/suite-file-1.yaml"]


def errors(document):
    return list(jsonschema.Draft202012Validator(json.loads(PATH.read_text("utf-8"))).iter_errors(document))


def test_the_file_is_current_and_has_every_key_of_a_suite():
    assert PATH.read_text("utf-8") == suite_schema.text(), "run: python -m tests.suite_schema"
    jsonschema.Draft202012Validator.check_schema(suite_schema.schema())
    assert set(suite_schema.schema()["properties"]) == set(reading._KEYS)


@pytest.mark.parametrize("path", SUITES, ids=lambda path: path.parent.name)
def test_each_example_fits(path):
    assert errors(values.as_data(read_tree(str(path)))) == []


@pytest.mark.parametrize(
    "check",
    [
        {"type": "contians", "value": "a"},
        {"type": "contains", "value": "a", "ignorecase": True},
        {"type": "contains", "value": "a", "ignore_case": "yes"},
        {"type": "tool_call"},
        {"type": "any_of", "checks": [{"type": "rubric_judge", "template": "polite"}]},
    ],
)
def test_a_wrong_check_does_not_fit(check):
    assert errors({"schema_version": 1, "cases": [{"input": "a", "assertions": [{"type": "is_json"}]}]}) == []
    assert errors({"schema_version": 1, "cases": [{"input": "a", "assertions": [check]}]})


def test_a_suite_file_may_name_its_schema():
    assert report("eval", suite(**{"$schema": "../docs/suite.schema.json"}))["status"] == "passed"
