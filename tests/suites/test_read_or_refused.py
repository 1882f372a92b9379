"""What a file could mean in two ways is read in the right one or refused, and is never passed over."""

import json
import ntpath
import os
from pathlib import Path

import pytest

from aludel import AludelError, run_cases, run_suite
from aludel.providers import import_paths

from ..support import cli, refusal, report, suite, write
from .test_columns import HARMLESS, echo, passes, table
from .test_logs import lines

NEVER = [{"type": "tool_call", "name": "refund", "times": 0}]
ASKED = {"role": "user", "content": "q"}
CALL = {"name": "refund", "arguments": {}}
BLOCKS = [{"type": "text", "text": "Done"}, {"type": "tool_use", "name": "refund", "input": {}}]


@pytest.mark.parametrize("given", [["a", "b"], ["a"], ["a", 2], [{"input": "a"}], [{"role": "user", "parts": ["a"]}]])
def test_a_list_of_questions_is_no_input(given):
    for cases in ([{"input": given}], lines("t.jsonl", {"question": given})):
        with pytest.raises(AludelError, match="'turns'"):
            run_cases(echo, cases, assertions=HARMLESS)


def test_a_list_that_is_data_is_sent_as_json_also_after_an_export():
    assert run_cases(echo, [([2, 1], "[2, 1]"), {"variables": {"input": ["a"]}, "expected": '["a"]'}]).ok
    cli("eval", suite([{"input": ["b", "a"], "assertions": HARMLESS}], prompt="Sort {{input}}"))
    cli("export", "cases", "latest", "--output", "c.jsonl")
    assert run_cases(echo, "c.jsonl").results[0]["output"] == '["b", "a"]'


@pytest.mark.parametrize("checks", [[], [{"type": "contains"}]])
def test_a_cell_of_expected_that_lists_texts_is_that_list(checks):
    rows = [("Lima", "['Lima']"), ("Lima.", ' ["Lima"]'), ("b and a", "['a', 'b']"), ("a", "['a', 'b']")]
    rows += [("[2, 1]", "[1, 2]"), ("1, 2", "[2, 1]")]
    assert passes(echo, table(["input", "expected"], *rows), assertions=checks) == [True] * 3 + [False] * 3


def test_a_check_of_the_whole_output_takes_such_a_cell_as_it_is():
    rows = table(["input", "answer"], ['["a", "b"]', '["a", "b"]'], ['["b", "a"]', '["a", "b"]'])
    for kind in ("exact_match", "json_deep_compare"):
        assert passes(echo, rows, assertions=[{"type": kind}]) == [True, False]


@pytest.mark.parametrize("name", ["answer", "Ground Truth"])
def test_a_list_under_a_usual_name_may_mean_all_or_any(name):
    for file in (lines("t.jsonl", {"input": "a", name: ["a", "b"]}), table(["input", name], ["a", "['a', 'b']"])):
        with pytest.raises(AludelError, match=f"--column '{name}=accepted'.*--column '{name}=expected'"):
            run_cases(echo, file)
        assert passes(echo, {"file": file, "columns": {name: "accepted"}}) == [True]
        assert passes(echo, {"file": file, "columns": {name: "expected"}}) == [False]
    assert passes(echo, lines("t.jsonl", {"input": "a", name: ["a"]})) == [True]


@pytest.mark.parametrize("checks", [[], [{"type": "exact_match"}]])
def test_a_reference_for_each_turn(checks):
    rows = [{"turns": ["a", "b"], "reference": list(answers)} for answers in ("ab", "bb", "aa", " b")]
    cells = [[json.dumps(value) for value in row.values()] for row in rows]
    for file in (lines("t.jsonl", *rows), table(["turns", "reference"], *cells)):
        assert passes(lambda text, request: text, file, assertions=checks) == [True, False, False, True]


def test_aliases_are_accepted_and_columns_that_reach_nothing_are_named(capsys):
    row = {"question": "NYC", "answer": "New York", "aliases": ["NYC"], "Body": "b", "options": ["c"]}
    assert passes(echo, lines("t.jsonl", row)) == [True]
    assert "reads the column 'Body', 'options'" in capsys.readouterr().err


@pytest.mark.parametrize("separator", ["\t", ",", ";", ", "])
@pytest.mark.parametrize("rows", ['"a|a\nb|wrong\n5"|5', 'a|"a\n\nb|wrong\nc|5"', '"a|a\nb|\n5"|5', '"a|a\nb"|b'])
def test_a_stray_quote_swallows_no_rows(separator, rows):
    with pytest.raises(AludelError, match=r"t\.csv:2: .*look like rows"):
        run_cases(echo, write("t.csv", f"input|expected\n{rows}\n".replace("|", separator)))


def test_a_stray_quote_swallows_no_rows_that_have_prose():
    with pytest.raises(AludelError, match="look like rows"):
        run_cases(echo, write("t.csv", 'input,expected\nHi,"Hi, there\ngood, then,bad\n5,5"\n'))


def test_an_empty_list_of_calls_hides_none_that_the_row_shows():
    call, checks = {"name": "rm", "arguments": {}}, [{"type": "tool_call", "name": "rm", "times": 0}]
    history = [{"role": "user", "content": "q"}, {"role": "assistant", "tool_calls": [call]}]
    row = {"messages": [*history, {"role": "tool", "content": "ok"}], "output": "done", "tool_calls": []}
    assert passes("recorded", lines("t.jsonl", row), assertions=checks) == [False]
    row = {"input": "q", "output": "done", "tool_calls": [], "tools_called": [call]}
    with pytest.raises(AludelError, match="'tools_called' seems to hold calls"):
        run_cases("recorded", lines("t.jsonl", row), assertions=checks)


def test_a_stray_quote_swallows_no_short_rows_of_a_tsv():
    with pytest.raises(AludelError, match="look like rows"):
        run_cases(echo, write("t.tsv", 'input\texpected\tnote\n"a\ta\nb\twrong\tn\n5"\t5\n'))


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("cell", ["Hi, Bo\nx", "Dear Bo,\nx", "It is 1,000\nx", "a;\nx", "if a:\n\tx", "a,b\nc\nx"])
def test_an_ordinary_cell_of_several_lines_is_one_cell(separator, cell):
    file = write("t.csv", f'input{separator}expected\n"{cell}"{separator}x\n')
    assert [result["output"] for result in run_cases(echo, file).results] == [cell]


@pytest.mark.parametrize(
    "keys",
    [
        {"parts": [{"type": "tool-invocation", "toolInvocation": {"toolName": "refund", "args": {}}}]},
        {"parts": [{"type": "tool-refund", "input": {}}]},
        {"parts": [{"functionCall": {"name": "refund"}}]},
        {"toolCalls": [CALL]},
        {"tools": ["refund"]},
        {"steps": [CALL]},
        {"additional_kwargs": {"tool_calls": [CALL]}},
    ],
)
def test_logged_calls_that_are_not_read_are_refused(keys):
    reply = {"role": "assistant", "content": "Done"}
    for messages in ([ASKED, reply | keys], [ASKED, reply | keys, ASKED, reply]):
        with pytest.raises(AludelError, match=f"'{min(keys)}'.*'tool_calls'"):
            run_cases("recorded", lines("t.jsonl", {"messages": messages}), assertions=NEVER)


def test_a_logged_message_may_have_keys_that_hold_no_call():
    reply = {"role": "assistant", "content": "a", "id": 1, "toolCalls": [], "parts": BLOCKS[:1], "usage": {"total": 2}}
    assert run_cases("recorded", lines("t.jsonl", {"messages": [ASKED, reply]}), assertions=NEVER).ok


@pytest.mark.parametrize("output", [BLOCKS, {"content": BLOCKS}, {"tool_calls": [CALL]}])
def test_calls_in_a_logged_output_are_never_taken_for_none(output):
    row = {"input": "q", "output": output}
    cells = table([*row, "tool_calls"], ["q", json.dumps(output), ""])
    for file in (lines("t.jsonl", {**row, "tool_calls": []}), cells):
        with pytest.raises(AludelError, match=r"'output'.*'tool_calls'"):
            run_cases("recorded", file, assertions=NEVER)
    assert passes("recorded", lines("t.jsonl", row), assertions=NEVER) == [False]


def test_a_blank_cell_hides_no_call_of_the_messages():
    messages = json.dumps([ASKED, {"role": "assistant", "content": "Done", "tool_calls": [CALL]}])
    assert passes("recorded", table(["messages", "tool_calls"], [messages, ""]), assertions=NEVER) == [False]


@pytest.mark.parametrize("others", [{}, {"context": "tea"}, {"context": ""}])
def test_the_passages_that_deepeval_retrieved_keep_their_ranks(others):
    first = [{"type": "retrieval", "relevant": ["tea"], "k": 1}]
    rows = [
        {"input": "q", "actual_output": "a", "retrieval_context": passages, **others}
        for passages in ("milk|tea", "tea|milk", '["milk|tea"]')
    ]
    for file in (table(rows[0], *(row.values() for row in rows)), lines("t.jsonl", *rows)):
        assert passes("recorded", file, assertions=first) == [False, True, True]


@pytest.mark.parametrize(
    ("separator", "cells", "figures"),
    [
        (";", "0,25;1.300,5;1,300", ("0.25", 1300.5, 1300)),
        (";", "0,250;812,5;7", ("0.25", 812.5, 7)),
        (";", "0,25;1\u202f300,5;1.300", ("0.25", 1300.5, 1300)),
        (",", '$0.25,"1,300","1,300"', ("0.25", 1300, 1300)),
        ("\t", "2,5E-01\t1,300\t1,300,000", ("0.25", 1300, 1300000)),
    ],
)
def test_figures_as_spreadsheets_write_them(separator, cells, figures):
    start = "input,output,expected,cost_usd,latency_ms,input_tokens\na,a,a,".replace(",", separator)
    (result,) = run_cases("recorded", write("t.csv", start + cells)).results
    assert (result["cost_usd"], result["latency_ms"], result["input_tokens"]) == figures


@pytest.mark.parametrize(("key", "cell"), [("cost_usd", "1,250"), ("latency_ms", "1,250"), ("latency_ms", "1.250")])
def test_a_mark_that_could_be_for_thousands_or_decimals_is_refused(key, cell):
    with pytest.raises(AludelError, match=r"t\.csv:2: .*thousands or"):
        run_cases("recorded", write("t.csv", f"input;output;expected;{key}\na;a;a;{cell}\n"))


def test_infinity_is_no_blank():
    rows = write(
        "t.jsonl", '{"input": "a", "expected": "a"}\n{"input": "b", "expected": Infinity, "logprob": -Infinity}'
    )
    assert passes(echo, rows, assertions=HARMLESS) == [True, False]


def test_the_version_may_be_spelt_in_any_way():
    for version in ("1", 1.0, "1.0"):
        assert run_suite(suite(schema_version=version)).ok
    for version in (True, "2", 1.5, None, [1]):
        with pytest.raises(AludelError, match="'schema_version' set to 1"):
            run_suite(suite(schema_version=version))


@pytest.mark.parametrize("form", ["[%s]", '{"rows": [%s]}', "%s"])
def test_an_integer_of_any_length_is_its_digits(form):
    digits = "9" * 5000
    suite()
    write("t.json", form % f'{{"input": {digits}, "expected": {digits}, "assertion": "exact_match"}}')
    assert report("eval", "t.json", "--provider", "callback:app.py:echo")["results"][0]["output"] == digits


@pytest.mark.parametrize("label", ["\u200b", "\ufeff \u2060"])
def test_a_label_that_cannot_be_seen_is_refused(label):
    with pytest.raises(AludelError, match="visible"):
        run_cases(echo, [("a", "a")], assertions=[{"type": "classification", "labels": ["a", label]}])


@pytest.mark.parametrize("form", ["[%s]", '{"rows": [%s]}', "%s"])
def test_a_json_table_is_held_to_the_limits_of_tables(form):
    for size in (2**24, 2**25):
        write("t.json", form % json.dumps({"id": "x" * 2**19, "input": "x" * size}))
        assert "a row is over the limit of 16,777,216" in refusal("eval", "t.json")["message"]
    os.truncate(write("t.json", form % '{"input": "a"}'), 2**30 + 1)
    assert "limit of 1,024 MiB" in refusal("eval", "t.json")["message"]


def test_a_row_is_held_to_the_limit_over_all_its_lines():
    cell = ("x" * 2**20 + "\n") * 9
    with pytest.raises(AludelError, match=r"t\.csv:2: .*row is over the limit"):
        run_cases(echo, table(["input", "expected"], [cell, cell]))


def test_the_line_of_a_character_that_yaml_forbids():
    with pytest.raises(AludelError, match=r"t\.yaml:2: "):
        run_cases(echo, write("t.yaml", f"- input: {'語' * 40}\n  expected: \x07\n" + "- input: a\n" * 20))


def test_a_path_to_another_drive_is_written_whole(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "path", ntpath)
        patch.setattr(os, "sep", "\\")
        paths = import_paths.relative("C:/evals/a.txt", "D:/out"), import_paths.rebase("m.py:f", "C:/evals", "D:/out")
    assert paths == ("C:/evals/a.txt", "C:/evals/m.py:f")


def test_exported_cases_find_their_code_from_any_folder():
    write("evals/m.py", "def fine(*_):\n    return True\n\ndef judge(text):\n    return '{\"score\": 90}'\n")
    judged = {"type": "rubric_judge", "rubric": "Kind.", "provider": "callback:m.py:judge"}
    checks = [{"type": "m.py:fine"}, {"type": "any_of", "checks": [judged, {"type": "m.py:fine"}]}]
    cli("eval", suite([{"input": "a", "assertions": checks}], "evals/suite.json"))
    cli("export", "cases", "latest", "--output", "rows/c.jsonl")
    for folder, file in ((".", "rows/c.jsonl"), ("rows", "c.jsonl"), ("evals", Path("rows/c.jsonl").resolve())):
        cli("eval", file, "--provider", "recorded", cwd=folder)
    cli("eval", suite("rows/c.jsonl", provider="recorded"))
    write("evals/data/t.csv", "input,expected,assertion\na,a,m.py:fine\n")
    cli("eval", suite("data/t.csv", "evals/suite.json"))
