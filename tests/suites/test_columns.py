"""No column of a table loses a check in silence, and a cell means one thing."""

import csv
import json

import pytest

from aludel import AludelError, Response, run_cases

from ..support import write

HARMLESS = [{"type": "not_contains", "value": "rude"}]


def echo(text):
    return text


def table(*rows):
    with open("t.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    return "t.csv"


def passes(*arguments, **options):
    return [result["passed"] for result in run_cases(*arguments, **options).results]


@pytest.mark.parametrize(
    ("name", "content", "column", "words"),
    [
        ("t.csv", "input,expected,must_not_contain\na,a,a\n", "must_not_contain", "looks like a check"),
        ("t.jsonl", '{"input": "a", "expected": "a", "forbidden": ["a"]}', "forbidden", "looks like a check"),
        ("t.csv", "input,expected,answer\na,,x\nb,b,\n", "answer", "has no 'expected'"),
        ("t.jsonl", '{"input": "b", "expected": "b"}\n{"input": "a", "gold": "x"}', "gold", "has no 'expected'"),
        ("t.csv", "input,expected\na,\nb, \n", "expected", "every 'expected' is blank"),
        ("t.jsonl", '{"input": "a", "expected": null}', "expected", "every 'expected' is blank"),
    ],
)
def test_a_column_that_would_lose_a_check_is_refused_until_it_is_named(name, content, column, words):
    with pytest.raises(AludelError, match=f"{words}.*'columns'"):
        run_cases(echo, write(name, content), assertions=HARMLESS)
    target = "metadata.unused" if column == "expected" else column
    assert run_cases(echo, {"file": name, "columns": {column: target}}, assertions=HARMLESS).ok


def test_other_unread_columns_are_named(capsys):
    rows = table(["input", "expected", "Note", "rubric", "forbidden"], ["a", "a", "old", "", "a"])
    assert passes(echo, rows, assertions=[{"type": "not_contains", "value": "{{forbidden}}"}]) == [False]
    assert capsys.readouterr().err == "t.csv: no template or built-in check reads the column 'Note'\n"


@pytest.mark.parametrize("first", ["input", "question"])
def test_a_usual_name_means_the_same_beside_any_other(first):
    assert passes(echo, table([first, "expected", "ideal"], ["a", "b", "a"])) == [True]


def test_the_tools_that_deepeval_expects_are_checked_in_any_order():
    find, pay = {"name": "find", "inputParameters": {"q": "{{ a | b }} {{c}}"}}, {"name": "pay"}
    other = {"name": "find", "input_parameters": {"q": "other"}}
    pairs = [([pay, find], [find, "pay"]), ([pay], [find]), ([other], [find]), ([pay], []), ([], [])]
    rows = [[n, "a", "a", json.dumps(made), json.dumps(wanted)] for n, (made, wanted) in enumerate(pairs)]
    goldens = table(["input", "actual_output", "expected_output", "tools_called", "expected_tools"], *rows)
    assert passes("recorded", goldens) == [True, False, False, False, True]
    assert passes(lambda _: Response("a", tool_calls=[find]), goldens) == [False, True, True, False, False]


@pytest.mark.parametrize(
    "forbidding",
    [
        lambda cell: (table(["input", "x"], ["foo", cell]), [{"type": "not_contains", "value": "{{x}}"}]),
        lambda cell: (table(["input", "x"], ["foo", cell]), [{"type": "not_contains", "value": ["z", "{{x}}"]}]),
        lambda cell: (table(["input", "expected"], ["foo", cell]), [{"type": "contains_any", "negate": True}]),
        lambda cell: (table(["input", "expected", "assertion"], ["foo", cell, "not_contains"]), []),
    ],
)
def test_a_list_of_forbidden_texts_is_never_taken_for_one(forbidding):
    def forbid(cell):
        cases, assertions = forbidding(cell)
        return passes(echo, cases, assertions=assertions)

    for cell in ("foo;bar", "['foo' 'bar']", "foo\nbar", "[foo, bar]", '["foo", "bar"'):
        with pytest.raises(AludelError, match="JSON list"):
            forbid(cell)
    assert forbid('["bar", "foo"]') == forbid("['bar', 'foo']") == [False]
    assert forbid('["foo;bar"]') == forbid("[foo]") == forbid("foo;") == [True]


def test_only_a_cell_of_accepted_is_split():
    assert passes(echo, table(["input", "accepted"], ["b", "a; b"], ["true", "true"])) == [True, True]
    rows = [{"input": text, "accepted": "a; b"} for text in ("b", "a; b")]
    assert passes(echo, write("t.jsonl", "\n".join(map(json.dumps, rows)))) == passes(echo, rows) == [False, True]


@pytest.mark.parametrize("word", ["ok", "OK.", "No", "false", "pass", "fixed", "N/A", "0.0", "--"])
def test_a_word_for_no_excuses_no_case(word):
    assert not run_cases(echo, table(["input", "expected", "known_failure"], ["a", "b", word], ["c", "c", ""])).ok
    assert run_cases(
        echo, table(["input", "expected", "known_failure"], ["a", "b", f"{word} since May"], ["c", "c", ""])
    ).ok


@pytest.mark.parametrize(
    ("name", "columns", "is_told"),
    [("User", {}, True), ("brief", {"brief": "user"}, True), ("user", {"user": "user"}, False)],
)
def test_a_user_column_that_is_no_brief_says_how_to_make_it_one(capsys, name, columns, is_told):
    file = table(["input", name, "expected"], ["Hi", "You want to cancel order 7.", "Hi"])
    assert passes(echo, {"file": file, "columns": columns}) == [True]
    assert ("for a simulated user, add a column 'max_turns'" in capsys.readouterr().err) == is_told


def test_a_user_column_that_a_template_uses_needs_no_remark(capsys):
    file = table(["input", "user", "expected"], ["Hi", "Ann", "Ann"])
    assert passes(echo, file, prompt="{{user}}: {{input}}") == [True]
    assert capsys.readouterr().err == ""
