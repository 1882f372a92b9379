"""The cells of a matrix disagree only where they have results."""

import pytest

from ..support import cli, suite, write

APPS = """
from aludel import Response

def right(text):
    return Response(text, cost_usd=1)
"""


@pytest.mark.parametrize(
    ("format", "none", "one"),
    [("console", "disagree on 0 cases", "disagree on 1 case"), ("html", "Pending (1)", "Disagree (1)")],
)
def test_a_pending_cell_disagrees_with_no_other(format, none, one):
    write("apps.py", APPS)
    path = suite(prompts={"a": "{{input}}", "b": "{{input}}!", "c": "no", "d": "{{input}}?"})
    command = "matrix", path, "--provider", "callback:apps.py:right", "--format", format, "--max-cost"
    agreeing = cli(*command, 2, code=1).stdout
    assert none in agreeing
    assert one not in agreeing
    assert one in cli(*command, 3, code=1).stdout
