"""Checks and columns that are for some cases, or for one metric."""

from aludel import run_cases
from tests.support import write


def test_a_column_is_kept_as_a_variable_for_a_custom_metric():
    write("t.csv", "input,Test\na,A\nb,C\n")
    table = {"file": "t.csv", "columns": {"test": "variables.test"}}
    run = run_cases(str.upper, table, assertions=[{"type": lambda c, _: c.output == c.variables["test"]}])
    assert [result["passed"] for result in run.results] == [True, False]
