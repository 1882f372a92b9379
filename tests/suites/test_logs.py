"""Other people's tables and logged outputs run as they are."""

import json

import pytest

from aludel import (
    AludelError,
    Case,
    Context,
    Repository,
    assert_evaluation,
    compare,
    render_report,
    run_cases,
    run_suite,
)

from ..support import JUDGED, cli, refusal, report, suite, write

CHAT = [{"role": "system", "content": "Say {{NONE}}."}, {"role": "user", "content": "hello"}]


def echo(text, request):
    return text


def lines(name, *rows):
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


def passes(run):
    return [result["passed"] for result in run.results]


def test_a_table_runs_in_place_of_a_suite_file():
    suite()
    table = lines("t.jsonl", {"q": {"text": ["tea"]}, "answer": "Hi tea"})
    flags = ["--template", "Hi {{input}}", "--column", "q.text.0=input", "--check", '{"type": "regex", "value": "^H"}']
    done = cli("eval", table, "--provider", "callback:app.py:echo", *flags, "--check", "exact_match")
    assert [check["type"] for check in json.loads(done.stdout)["results"][0]["assertion_results"]] == [
        "regex",
        "exact_match",
    ]
    assert done.stderr == "t.jsonl: reading the column 'answer' as expected\n"
    assert "go with a table" in refusal("eval", "suite.json", "--check", "is_json")["message"]
    assert "does not have" in refusal("eval", table, "--column", "q.txet=input", "--template", "x")["message"]


def test_header_names_the_columns_of_a_file_with_none():
    entry = {"file": write("t.csv", "tea, please;tea\nc;d\n"), "header": ["input", "expected"]}
    assert passes(run_cases(echo, entry)) == [True, False]


@pytest.mark.parametrize("cell", ["tea; coffee", "tea\ncoffee", '[""tea"", ""coffee""]'])
def test_any_accepted_answer_will_do(cell):
    table = write(
        "t.csv", "input,expected,accepted\n" + "".join(f'{t},milk,"{cell}"\n' for t in ("milk", "coffee", "x"))
    )
    assert passes(run_cases(echo, table)) == [True, True, False]
    assert passes(run_cases(echo, table, assertions=[{"type": "exact_match"}])) == [True, True, False]


def test_accepted_answers_reach_judges_and_inline_checks():
    seen = []
    judged = [{"type": "rubric_judge", "template": "correctness"}]
    run_cases(
        echo, [Case(input="a", accepted=["x", "y"])], assertions=judged, judge=lambda text: seen.append(text) or ""
    )
    assert '"any_one_of": ["x", "y"]' in seen[0]
    assert_evaluation(Context("7", expected=6, accepted=[7]), {"type": "number"})


def test_a_list_in_expected_fails_with_a_word_on_accepted():
    assert "'accepted' any one" in render_report(run_cases(echo, [("a", ["a", "b"])]), "console")


@pytest.mark.parametrize(
    "cases",
    [
        lambda: [Case(input=CHAT, expected="NONE")],
        lambda: lines("t.jsonl", {"input": CHAT, "ideal": "NONE"}),
        lambda: write("t.csv", "input,expected\n" + '"' + json.dumps(CHAT).replace('"', '""') + '",NONE\n'),
    ],
)
def test_an_input_of_chat_messages_is_a_conversation(cases):
    seen = []
    assert not run_cases(lambda text, request: seen.append(request.messages) or text, cases()).ok
    assert seen == [CHAT]


def test_a_log_is_scored_with_no_call():
    row = {"question": "q", "answer": "It is tea.", "ground_truth": "tea", "contexts": ["p"], "trace": float("nan")}
    table = lines("t.jsonl", {**row, "cost_usd": 0.5, "latency_ms": 20, "input_tokens": 7.0}, {**row, "answer": None})
    run = run_cases("recorded", table)
    first, second = run.results
    assert (first["output"], first["expected"], first["artifacts"]["context"]) == ("It is tea.", "tea", ["p"])
    assert (first["input_tokens"], first["latency_ms"], first["passed"]) == (7, 20, True)
    assert (second["test_case_id"], second["error"]["type"]) == (first["test_case_id"] + "-2", "empty_response")
    assert (run.summary["total_cost_usd"], run.summary["spent_usd"]) == ("0.5", "0")
    assert json.loads(render_report(run, include_output=False))["results"][0]["expected"] is None


def test_a_log_from_a_spreadsheet():
    table = write("t.csv", 'Question,Response,Ground Truth,cost_usd,latency_ms\na,b,b,$0.50,"1,200.5"\nc,d,d,N/A,7\n')
    figures = [(one["passed"], one["cost_usd"], one["latency_ms"]) for one in run_cases("recorded", table).results]
    assert figures == [(True, "0.5", 1200.5), (True, None, 7)]


def test_two_logs_of_the_same_inputs_pair():
    def log(output, **others):
        return run_cases(
            "recorded", lines("t.jsonl", *({"input": n, "expected": "y", "output": output, **others} for n in range(6)))
        )

    assert compare(log("y", at="Monday"), log("n", at="Tuesday", cost_usd=1))["verdict"] == "regressed"


def test_the_last_turn_of_a_logged_conversation_is_its_output():
    call = {"role": "assistant", "function_call": {"name": "refund", "arguments": '{"id": 7}'}}
    ending = [
        call,
        {"role": "function", "name": "refund", "content": "done"},
        {"role": "assistant", "content": "{{ok}}"},
    ]
    table = lines("t.jsonl", {"messages": [*CHAT, call]}, {"messages": [*CHAT, *ending]}, {"messages": CHAT[1:]})
    run = run_cases("recorded", table, assertions=[{"type": "tool_call", "name": "refund", "arguments": {"id": 7}}])
    assert [(result["output"], result["passed"]) for result in run.results] == [
        ("", True),
        ("{{ok}}", True),
        (None, False),
    ]


def test_a_log_cannot_pass_on_nothing():
    logged = [Case(input="a", output="a", expected="a")]
    never = [{"type": "tool_call", "name": "refund", "times": 0}]
    assert not run_cases("recorded", logged, assertions=never).ok
    unread = lines("t.jsonl", {"input": "a", "output": "b", "right_answer": "c"})
    with pytest.raises(AludelError, match="'right_answer', which nothing reads"):
        run_cases("recorded", unread, assertions=[{"type": "regex", "value": "."}])
    with pytest.raises(AludelError, match="one output for each case"):
        run_cases("recorded", logged, samples=2)
    with pytest.raises(AludelError, match="only the provider recorded"):
        run_cases(echo, logged)
    with pytest.raises(AludelError, match="cannot be asked"):
        run_cases("recorded", logged, assertions=JUDGED, judge="recorded")


def test_a_file_stands_for_a_template_a_system_prompt_or_a_rubric(server):
    for name, text in (("t", "Q: {{input}}"), ("s", "Be terse.\r\n"), ("r", "Mentions {{input}}.")):
        write(f"evals/{name}.txt", text)
    server.script = lambda _: '{"score": 90}'
    prompt = {"template": {"file": "t.txt"}, "system": {"file": "s.txt"}}
    checks = [{"type": "rubric_judge", "rubric": {"file": "r.txt"}}]
    keys = {"prompt": prompt, "assertions": checks, "provider": server.provider(), "judge": server.provider()}
    assert run_suite(suite([{"input": "tea"}], "evals/suite.json", **keys)).ok
    assert [message["content"] for message in server.requests[0].body["messages"]] == ["Be terse.\n", "Q: tea"]
    assert "Mentions tea." in server.requests[1].body["messages"][0]["content"]


def test_a_suite_wide_check_that_a_row_cannot_meet_names_both_places():
    write("t.csv", "input,expected\na,\n")
    write("s.yaml", "schema_version: 1\nprovider: recorded\ncases: t.csv\nassertions:\n- {type: number}\n")
    message = refusal("eval", "s.yaml")["message"]
    assert message.startswith("t.csv:2: ")
    assert message.endswith("s.yaml:5.")
    write(
        "s.yaml", "schema_version: 1\nprovider: recorded\ncases: t.csv\nassertions:\n- {type: number, tolerence: 1}\n"
    )
    assert refusal("eval", "s.yaml")["message"].startswith("s.yaml:5: ")


def test_the_test_case_of_an_export_loads_as_a_case():
    write("evals/notes/a.txt", "Notes")
    cases = [
        {"input": '{"a": "{{x}}"}', "expected": {"a": "{{x}}"}, "assertions": [{"type": "json_deep_compare"}]},
        {"id": "b", "input": "b", "accepted": ["a", "b"], "documents": ["notes/a.txt"], "metadata": {"team": "x"}},
    ]
    first = report("eval", suite(cases, "evals/suite.json"))["results"]
    exported = [
        one["test_case"] for one in report("export", "suite-run", "latest", "--output", "-")["suite_run"]["results"]
    ]
    for source in (exported, lines("t.jsonl", *exported)):
        again = run_cases(echo, source).results
        for key in ("test_case_id", "test_case_metadata", "passed", "expected"):
            assert [result[key] for result in again] == [result[key] for result in first]
        assert [len(result["assertion_results"]) for result in again] == [1, 1]


def test_the_figures_of_a_log_are_read_under_headers_in_words():
    log = write("log.csv", "Input,Output,Expected,Cost USD,Latency Ms\na,a,a,0.5,20\n")
    summary = report("eval", log, "--provider", "recorded")["summary"]
    assert (summary["total_cost_usd"], summary["avg_latency_ms"]) == ("0.5", 20)


@pytest.mark.parametrize(
    "said",
    [
        [("user", "Is {{name}} or {{ a | b }} a slot?"), ("assistant", "Yes.")],
        [("user", "Hello."), ("assistant", "The code is 4711."), ("assistant", "Bye.")],
    ],
)
def test_an_exported_transcript_is_read_again_as_it_was(said):
    messages = [{"role": role, "content": content} for role, content in said]
    checks = [{"type": "not_contains", "value": "4711"}]
    with Repository("runs.db") as repository:
        first = run_cases("recorded", [{"messages": messages, "assertions": checks}], repository=repository)
    export = report("export", "suite-run", "latest", "--db", "runs.db", "--output", "-")
    exported = [one["test_case"] for one in export["suite_run"]["results"]]

    second = run_cases("recorded", exported)

    assert passes(second) == passes(first)
    assert second.results[0]["artifacts"]["rendered_input"] == said[0][1]
