"""What compare shows of the prompt and the answers."""

import json

import pytest

from ..support import COMMAND, cli, run, suite, write

APP = """
import json
from aludel import Response

def answer(text, request):
    said = json.load(open("answers.json"))[request.metadata["id"]]
    if isinstance(said, list):
        said = said[request.attempt - 1]
    if isinstance(said, dict):
        return Response(**said.get(text, said))
    return said + ""
"""


def made(answers, *flags, case=None, **keys):
    """Run cases that pass if the answer holds a 4, and return the run's id. An answer of None raises."""
    write("bot.py", APP)
    write("answers.json", json.dumps(answers))
    case = case or {"input": "2 + 2?", "assertions": [{"type": "contains", "value": "4"}]}
    cases = [{"id": name, "metadata": {"id": name}, **case} for name in answers]
    suite(cases, provider="callback:bot.py:answer", **keys)
    return json.loads(run(*COMMAND, "eval", "suite.json", *flags).stdout)["suite_run_id"]


def compare(old, new, format="json", flag="--include-output"):
    done = run(*COMMAND, "compare", old, new, "--format", format, flag)
    assert done.returncode in (0, 1), done.stderr
    assert "Traceback" not in done.stderr
    return json.loads(done.stdout) if format == "json" else done.stdout


def test_an_answer_that_changed_and_still_passes_is_shown_only_on_request():
    old = made({"gone": "4", "sum": "It is 4.", "same": "4"}, prompt="Be brief.\n{{input}}")
    new = made({"same": "4", "sum": "4. Buy theirs", "added": "4"}, prompt="Sell.\n{{input}}")
    for format in ("console", "markdown"):
        shown = compare(old, new, format)
        for text in ("-Be brief.", "+Sell.", "sum: still passed", "old output: It is 4.", "new output: 4. Buy theirs"):
            assert text in shown
        bare = compare(old, new, format, "--pretty")
        assert "Answers changed in 1 of 2 cases" in bare
        assert "Buy" not in bare
        assert "Sell" not in bare
    found = compare(old, new)
    assert found["prompt_diff"] == ["@@ template", "-Be brief.", "+Sell.", " {{input}}"]
    assert found["answers"] == {"changed": 1, "same": 1, "unknown": 0}
    assert found["changed_answers"][0]["run"] == {"status": "passed", "answers": [{"output": "4. Buy theirs"}]}
    assert set(found) - set(compare(old, new, flag="--pretty")) == {"prompt_diff", "changed_answers", "answers"}


@pytest.mark.parametrize("step", [1, -1])
def test_an_export_says_what_it_cannot_show(step):
    old, new = made({"a": "4"}, prompt="A {{input}}"), made({"a": "It is 4"}, prompt="B {{input}}")
    cli("export", "suite-run", old, "--output", "full.json")
    cli("export", "suite-run", old, "--output", "bare.json", "--no-include-output")
    shown = compare(*["full.json", new][::step], "console")
    assert "has no template" in shown
    assert "output: It is 4" in shown
    assert compare("full.json", old)["answers"] == {"changed": 0, "same": 1, "unknown": 0}
    for flag in ("--include-output", "--pretty"):
        shown = compare(*["bare.json", new][::step], "console", flag)
        assert "1 case cannot be compared" in shown
        assert "Answers changed" not in shown
    assert compare(*["bare.json", new][::step])["prompt_diff"] is None


def test_samples_compare_as_sets_and_an_error_is_no_answer():
    old = {"order": ["4", "4", "4!"], "new": ["4"] * 3, "blip": ["4"] * 3, "down": "4", "up": None, "never": None}
    new = {"order": ["4!", "4", "4!"], "new": ["4", "4?", "4"], "blip": ["4", None, "4"], "down": None, "up": "4"}
    old, new = made(old, "--samples", "3"), made({**new, "never": None}, "--samples", "3")
    found = compare(old, new)
    assert [one["test_case_id"] for one in found["changed_answers"]] == ["new", "down", "up"]
    assert found["answers"] == {"changed": 3, "same": 2, "unknown": 1}
    shown = compare(old, new, "console")
    assert "new (2 of 2) output: 4?" in shown
    assert "new error: " in shown
    assert "old error: " in shown


def test_an_earlier_turn_and_a_tool_call_are_part_of_the_answer():
    def calling(**arguments):
        return {"output": "4", "tool_calls": [{"name": "add", "arguments": arguments}]}

    old = made({"keys": calling(a=1, b=2), "values": calling(a=1)})
    new = made({"keys": calling(b=2, a=1), "values": calling(a=2)})
    shown = compare(old, new, "console")
    assert 'new tool calls: add {"a": 2}' in shown
    assert "in 1 of 2 cases" in shown
    case = {"turns": [{"input": "hi"}, {"input": "sum", "expected": "4"}]}
    old, new = (made({"a": {"hi": {"output": word}, "sum": {"output": "4"}}}, case=case) for word in ("Hello", "Go"))
    assert "new turn 1 output: Go" in compare(old, new, "console")


@pytest.mark.parametrize("format", ["console", "markdown"])
def test_a_change_stays_in_sight_and_its_text_is_inert(format):
    hostile = "4\n::error::x\n\x1b[2J ##[error]y\n```\n<b>"
    old = made({"long": "4 " * 5000 + "old end", "space": "4", "bad": "4"})
    new = made({"long": "4 " * 5000 + "new end", "space": "4\n", "bad": hostile}, prompt=hostile + "{{input}}")
    shown = compare(old, new, format)
    assert "new end" in shown
    assert 'n"' in shown
    assert "\x1b" not in shown
    assert "##[" not in shown
    assert not any(line.lstrip().startswith("::") for line in shown.splitlines())
    assert format == "console" or "````diff\n" in shown


def test_markdown_fits_in_a_comment_and_counts_the_rest():
    old, new = (made({f"c{n}": letter * 900 + " 4" for n in range(60)}) for letter in "ab")
    shown = compare(old, new, "markdown")
    assert len(shown) < 65_536
    assert " more\n" in shown
    assert "in 60 of 60 cases" in shown
