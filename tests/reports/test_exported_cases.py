"""The rows that ``export cases`` writes keep their meaning when they are run or scored again."""

import json
from pathlib import Path

import pytest

from aludel import Response, run_cases

from ..support import cli, refusal, report, suite, write


def export_rows():
    cli("export", "cases", "latest", "--output", "rows.jsonl")
    return [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    ("text", "finish_reason", "error", "output"),
    [
        ("Paris is", "length", "truncated", "Paris is"),
        ("", "length", "truncated", ""),
        ("Paris is", "error", "invalid_response", ""),
        ("Paris is", "content_filter", "blocked", ""),
    ],
)
def test_an_unfinished_reply_is_the_same_error_as_a_log(text, finish_reason, error, output):
    def app(question):
        return Response(text, finish_reason=finish_reason)

    first = run_cases(app, [("Capital?", "Paris")], repository=".aludel/aludel.db")
    (row,) = export_rows()
    again = run_cases("recorded", "rows.jsonl")
    assert first.results[0]["error"]["type"] == again.results[0]["error"]["type"] == error
    assert row["output"] == output


def test_a_conversation_with_a_simulated_user_runs_again_but_is_no_log():
    write("user.py", """def speak(text):\n    return '{"message": "Bye", "done": true}'\n""")
    judge = "--judge", "callback:user.py:speak"
    cli("eval", suite([{"input": "hello", "user": "Greet, and leave.", "expected": "hello"}]), *judge)
    export_rows()
    assert report("eval", "rows.jsonl", "--provider", "callback:app.py:echo", *judge)["status"] == "passed"
    assert "'turns'" in refusal("eval", "rows.jsonl", "--provider", "recorded", *judge)["message"]
