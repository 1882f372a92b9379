"""Files as people and other tools write them are read as they are meant, or refused with the fix."""

import json
import tracemalloc
from pathlib import Path

import pytest

import aludel.metrics
from aludel import AludelError, Response, load_cases, run_cases, run_suite

from ..support import cli, suite, write
from .test_columns import HARMLESS, echo, passes
from .test_logs import lines

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{input}}"}]


@pytest.mark.parametrize("items", ["1,000", "$1,000, 2,500", "a, 12,345.50 USD", "1,00,000", "0,5, 1,5", "'a', 3,5 kg"])
def test_a_yaml_list_does_not_split_a_number(items):
    with pytest.raises(AludelError, match=r"t\.yaml:2: .*may be one number"):
        run_cases(echo, write("t.yaml", f"- input: It costs $1.\n  accepted: [{items}]\n"))


@pytest.mark.parametrize("items", ["1, 2", "1,2", "10,2000", "100, 200", "'1,000', 2", "'1',200", "a,200", "1,2, "])
def test_a_yaml_list_of_numbers_is_read(items):
    (case,) = load_cases(write("t.yaml", f"- {{input: a, expected: a, variables: {{n: [{items}]}}}}"))
    assert len(case.variables["n"]) == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.json", json.dumps(CHAT)),
        ("p.txt", json.dumps({"messages": CHAT})),
        ("p.json", '[{"role": "user", "content": {{input}}}]'),
        ("p.yaml", "- role: user\n  content: {{input}}\n"),
    ],
)
@pytest.mark.parametrize("key", ["template", "system"])
def test_a_file_of_chat_messages_is_no_prompt(name, content, key):
    with pytest.raises(AludelError, match=r"chat messages.*'messages'.*'documents'"):
        run_suite(suite(prompt={key: {"file": write(name, content)}}))


@pytest.mark.parametrize("content", ['{"role": "admin", "q": "{{input}}"}', '["{{input}}"]', "[Note] {{input}}"])
def test_a_prompt_file_may_hold_other_json(content):
    run = run_suite(suite(prompt={"file": write("p.json", content)}))
    assert run.results[0]["output"] == content.replace("{{input}}", "hello")


@pytest.mark.parametrize(
    "content",
    [
        ",input,expected\n0,a,a\n1,b,c\n2,,\n",
        '"","question","answer"\n"1","a","a"\n"2","b","c"\n',
        ";;input;expected\nx;0;a;a\nx;1;b;c\n",
    ],
)
def test_the_index_of_pandas_or_r_is_passed_over(content):
    found = [(case.variables, case.expected) for case in load_cases(write("t.csv", content))]
    assert found == [({"input": "a"}, "a"), ({"input": "b"}, "c")]


@pytest.mark.parametrize("name", ["t.json", "t.yaml"])
def test_a_case_keeps_its_description_and_id_in_a_file_of_its_own(name):
    cases = [{"input": "a", "description": "Why", "assertions": HARMLESS}]
    write(name, json.dumps(cases))
    cli("eval", suite(name))
    cli("export", "cases", "latest", "--output", "c.jsonl")
    moved = json.loads(Path("c.jsonl").read_text())
    assert (moved["id"], moved["case_description"]) == (load_cases(cases)[0].id, "Why")
    assert run_cases(echo, name, prompt="{{input}} {{description}}").results[0]["output"] == "a Why"


@pytest.mark.parametrize("text", ["{{ total }}", "{{ margin: 0 }}", "{% if a %}"])
def test_a_refusal_of_braces_names_the_escape_which_then_works(text):
    def uses(written):
        yield {"messages": [{"role": "user", "content": written}], "assertions": HARMLESS}, None
        yield {"turns": [written], "assertions": HARMLESS}, None
        yield {"input": "a", "assertions": HARMLESS}, written
        yield {"input": text, "assertions": [{"type": "exact_match", "value": written}]}, None

    for case, prompt in uses(text):
        with pytest.raises(AludelError, match=r"write \\\{\{"):
            run_cases(echo, [case], prompt=prompt)
    for case, prompt in uses("\\" + text):
        (result,) = run_cases(echo, [case], prompt=prompt).results
        assert (result["output"], result["passed"]) == (text, True)


def test_escapes_in_data_stay_also_after_an_export():
    text = r"\{{ a: 0 }} {{ a: 0 }} \{{a}} \{% b %} {% b %} \{{{a}}} \{{{{a}} \\{{"
    cli("eval", suite([{"input": [{"role": "user", "content": text}], "assertions": HARMLESS}]))
    cli("export", "cases", "latest", "--output", "c.jsonl")
    assert run_cases(echo, "c.jsonl").results[0]["output"] == text


def test_the_hop_marks_of_ragas_are_no_part_of_a_passage():
    rows = lines("t.jsonl", {"input": "q", "reference_contexts": ["<1-hop>\n\nCats purr.", "<2-hop>\n\nDogs bark."]})
    checks = [{"type": "retrieval", "relevant": "{{reference_contexts}}"}]
    assert passes(lambda _: Response("a", context=["Dogs bark.", "Cats purr."]), rows, assertions=checks) == [True]
    assert passes(lambda _: Response("a", context=["Dogs bark."]), rows, assertions=checks) == [False]


def test_expected_calls_may_have_their_arguments_under_kwargs():
    def app(text):
        return Response("Done", tool_calls=[{"name": "refund", "arguments": {"order": 7}}])

    actions = [[{"name": "refund", "kwargs": {"order": order}}] for order in (7, 8)]
    rows = lines("t.jsonl", *({"input": "q", "expected_tools": calls} for calls in actions))
    assert passes(app, rows) == [True, False]


@pytest.mark.parametrize("provider", [echo, "recorded"])
@pytest.mark.parametrize("key", ["eval_id", "id"])
def test_nested_turns_must_be_given_as_turns(provider, key):
    case = {key: "a", "conversation": [{"user_content": {"parts": [{"text": "Hi"}]}}], "session_input": {}}
    with pytest.raises(AludelError, match=r"'conversation'.*must be given as 'turns'"):
        run_cases(provider, write("t.json", json.dumps({"eval_set_id": "s", "eval_cases": [case]})))


@pytest.mark.parametrize("is_log", [True, False])
def test_large_rows_are_not_all_held_in_memory(is_log):
    text, count = "word " * 40_000, 100
    rows = lines("t.jsonl", *({"input": n, **({"output": text} if is_log else {})} for n in range(count)))
    tracemalloc.start()
    try:
        run = run_cases("recorded" if is_log else lambda _: text, rows, assertions=HARMLESS)
        tracemalloc.reset_peak()
        assert sum(result["output"] == text for result in run.results) == count
        assert tracemalloc.get_traced_memory()[1] < count * len(text) / 2
    finally:
        tracemalloc.stop()


def test_a_tool_sequence_takes_calls_with_kwargs():
    reply = aludel.Response("Done.", tool_calls=[{"name": "cancel", "arguments": {"id": 7}}])
    for number, is_right in ((7, True), (8, False)):
        check = {"type": "tool_sequence", "calls": [{"name": "cancel", "kwargs": {"id": number}}]}
        assert aludel.metrics.evaluate(reply, check)["passed"] == is_right
