"""Checks and columns that are for some cases, or for one metric."""

import json

import pytest

from aludel import AludelError, load_cases, run_cases
from tests.support import calls, cli, refusal, report, suite, write

TABLE = "id,input,Kind,expected,word\nx,one,plain,two,\ny,two,Odd ,two,two\n"
ODD = {"id": "odd", "type": "contains", "value": "{{word}}", "where": {"kind": "odd"}}


def checks(results):
    return [[one.get("id", one["type"]) for one in result["assertion_results"]] for result in results]


def test_a_column_is_kept_as_a_variable_for_a_custom_metric():
    write("t.csv", "input,Test\na,A\nb,C\n")
    table = {"file": "t.csv", "columns": {"test": "variables.test"}}
    run = run_cases(str.upper, table, assertions=[{"type": lambda c, _: c.output == c.variables["test"]}])
    assert [result["passed"] for result in run.results] == [True, False]


def test_expected_is_still_checked_where_its_reader_is_skipped():
    reader = {"id": "exact", "type": "exact_match", "where": {"metadata.kind": "odd"}}
    run = run_cases(str.lower, write("t.csv", TABLE), assertions=[reader, ODD])
    assert checks(run.results) == [["contains"], ["exact", "odd"]]
    assert [result["passed"] for result in run.results] == [False, True]


def test_where_changes_no_id_and_needs_no_variable_of_other_cases():
    write("t.jsonl", '{"input": "a", "kind": "x", "expected": "a"}\n{"input": "b", "kind": "odd", "word": "b"}\n')
    before = load_cases("t.jsonl", assertions=[{"type": "contains", "value": "{{kind}}"}])
    after = load_cases("t.jsonl", assertions=[ODD])
    assert [case.id for case in before] == [case.id for case in after]
    assert len(after[0].check("a")) == len(after[1].check("b")) == 1
    with pytest.raises(AssertionError):
        after[1].check("a")


def test_a_selection_may_leave_a_check_with_no_case_and_an_export_keeps_each_cases_checks():
    suite(write("t.csv", TABLE), assertions=[ODD])
    assert checks(report("eval", "suite.json", "--where", "kind=plain", code=1)["results"]) == [["contains"]]
    first = report("eval", "t.csv", "--check", json.dumps(ODD), "--provider", "callback:app.py:echo", code=1)
    cli("export", "cases", first["suite_run_id"], "--output", "again.jsonl")
    again = report("eval", "again.jsonl", "--provider", "recorded", code=1)
    assert checks(again["results"]) == checks(first["results"]) == [["contains"], ["odd", "contains"]]


@pytest.mark.parametrize("where", ["{kind: od}", "{knd: odd}", "{}", "odd", "~", "{kind: [odd]}"])
def test_a_mistyped_where_is_refused_at_its_line(where):
    suite()
    write("t.csv", "input,metadata.kind\na,odd\n")
    head = "schema_version: 1\nprovider: callback:app.py:echo\ncases: t.csv\nassertions:\n"
    write("s.yaml", f"{head}  - type: contains\n    value: a\n    where: {where}\n")
    assert refusal("eval", "s.yaml")["message"].startswith("s.yaml:7: 'where' ")
    assert calls() == []


def test_a_case_that_is_left_with_no_check_is_refused():
    write("t.csv", "input,kind,word\na,odd,a\nb,od,b\n")
    with pytest.raises(AludelError, match=r"t.csv:3: .* nothing to check"):
        load_cases("t.csv", assertions=[ODD], where={"kind": "odd"})


def test_where_stands_only_on_a_suites_assertion():
    own = {"type": lambda *_: True, "where": {"kind": "odd"}}
    case = {"input": "a", "metadata": {"kind": "odd"}}
    for given, shared in [
        ({**case, "assertions": [own]}, None),
        ({"turns": [{"input": "a", "assertions": [own]}]}, None),
        (case, [{"type": "any_of", "checks": [own]}]),
    ]:
        with pytest.raises(AludelError, match="'where' cannot stand"):
            run_cases(str.lower, [given], assertions=shared)
    either = {"type": "any_of", "checks": [{"type": "contains", "value": "a"}], "where": {"kind": "odd"}}
    assert checks(run_cases(str.lower, [("b", "b"), case], assertions=[either]).results) == [["contains"], ["any_of"]]
