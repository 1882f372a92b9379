"""Callbacks, cases and the repository, through the Python functions."""

import asyncio
import os
import random
import sqlite3
import sys
import threading
from contextlib import closing
from decimal import Decimal

import pytest

from aludel import AludelError, Case, Repository, Response, run_cases, run_suite

from ..support import suite, write

PAIRS = [(f"q{n}", f"q{n}") for n in range(40)]


def echo(text):
    return text


def test_cases_come_in_three_forms_and_write_no_file():
    run = run_cases(echo, [("a", "A"), {"input": "b", "expected": "x"}, Case(id="c", input=7, expected=7)])
    assert [result["status"] for result in run.results] == ["passed", "failed", "passed"]
    assert (run.passed, run.failed, run.total, run.status, bool(run)) == (2, 1, 3, "failed", False)
    assert run.results[-1]["test_case_id"] == "c"
    assert len(run.results[1:]) == 2
    assert os.listdir() == []


def test_expected_is_checked_beside_other_assertions():
    run = run_cases(echo, [("a", "b")], assertions=[{"type": "not_contains", "value": "z"}])
    assert [(c["type"], c["passed"]) for c in run.results[0]["assertion_results"]] == [
        ("not_contains", True),
        ("contains", False),
    ]


@pytest.mark.parametrize("answer", [lambda: 1 / 0, sys.exit, lambda: None, lambda: Response("a", cost_usd=-1)])
def test_a_failing_callback_is_one_errored_case(answer):
    run = run_cases(lambda text: text if text == "b" else answer(), [("a", "a"), ("b", "b")])
    assert (run.passed, run.summary["errored"]) == (1, 1)
    assert (run.results[0]["output"], run.results[0]["score"], run.results[0]["assertion_results"]) == (None, None, [])


def test_a_key_in_an_exception_is_not_stored(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "hunter2-hunter2\n")
    error = run_cases(lambda _: {}["bad hunter2-hunter2"], [("a", "a")]).results[0]["error"]
    assert error["message"].startswith("The callback raised KeyError at ")
    assert error["detail"].endswith("KeyError: 'bad [redacted]'")


def test_a_sync_callback_runs_in_this_thread_and_each_result_is_committed_first():
    seen = []

    def app(text):
        with closing(sqlite3.connect("runs.db")) as other:
            seen.append((threading.current_thread(), *other.execute("SELECT count(*) FROM attempts").fetchone()))
        return text

    assert run_cases(app, PAIRS[:3], repository="runs.db")
    assert seen == [(threading.current_thread(), stored) for stored in range(3)]


def test_concurrency_is_reached_and_not_passed():
    together, active, peaks = threading.Barrier(4, timeout=30), [], []

    def app(text):
        active.append(text)
        together.wait()
        peaks.append(len(active))
        active.remove(text)
        return text

    run = run_cases(app, PAIRS, concurrency=4)
    assert [result["output"] for result in run.results] == [text for text, _ in PAIRS]
    assert max(peaks) == 4


def test_async_callbacks_share_one_loop_even_from_inside_another():
    loops = set()

    async def app(text):
        loops.add(asyncio.get_running_loop())
        await asyncio.sleep(0)
        return sys.exit() if text == "q1" else text

    async def test():
        return run_cases(app, PAIRS)

    assert asyncio.run(test()).passed == run_cases(app, PAIRS).passed == 39
    assert len(loops) == 1


def test_a_callback_sees_the_whole_request_or_is_refused():
    turns = [{"role": "user", "content": "I am {{who}}"}, {"role": "assistant", "content": "Hi"}]
    case = Case(input="Who?", variables={"who": "Ada"}, messages=turns, expected="Ada", metadata={"n": 1})
    requests = []

    def app(text, request):
        requests.append((text, request))
        return request.variables["who"]

    assert run_cases(app, [case], prompt="Be kind to {{who}}.")
    text, request = requests[0]
    assert [tuple(message.values()) for message in request.messages] == [
        ("system", "Be kind to Ada."),
        ("user", "I am Ada"),
        ("assistant", "Hi"),
        ("user", "Who?"),
    ]
    assert (text, request.metadata, request.attempt) == ("Who?", {"n": 1}, 1)
    with pytest.raises(AludelError, match="never see"):
        run_cases(echo, [case])


def test_a_response_reaches_metrics_and_the_summary():
    calls = [{"name": "find", "arguments": '{"id": 1}'}]
    response = Response("ok", tool_calls=calls, input_tokens=3, cost_usd=0.1, latency_ms=7, metadata={"trace": "t"})
    assertions = [
        {"type": "tool_call", "name": "find", "arguments": {"id": 1}},
        {"type": lambda context, _: context.execution["cost_usd"] == Decimal("0.1")},
        {"type": lambda context, _: context.execution["metadata"] == {"trace": "t"}},
    ]
    run = run_cases(lambda _: response, [{"input": n} for n in range(3)], assertions=assertions)
    assert run.ok
    assert (run.summary["total_cost_usd"], run.summary["avg_latency_ms"]) == ("0.3", 7)
    assert run_cases(echo, PAIRS).summary["total_cost_usd"] is None


def test_two_nameless_metrics_stay_apart():
    run = run_cases(echo, [{"input": "a"}], assertions=[{"type": lambda *_: True}, {"type": lambda *_: False}])
    assert [check["passed"] for check in run.results[0]["assertion_results"]] == [True, False]


def test_values_go_into_a_template_once_and_as_they_are():
    rng = random.Random(3)
    pieces = ["{{b}}", "{{a}}", "\\1", "{# x", "\\", "}}", "{{", "$&", "\n", "é", "\\g<0>", "%s", "("]
    pairs = [["".join(rng.choices(pieces, k=4)) for _ in "ab"] for _ in range(200)]
    cases = [{"id": n, "variables": {"a": a, "b": b, "c": [1, "é"]}} for n, (a, b) in enumerate(pairs)]
    assertions = [{"type": "regex", "value": "^<{{a}}\\|"}]
    run = run_cases(echo, cases, prompt="<{{a}}|{{ b }}|\\{{a}}|{{c}}>", assertions=assertions)
    assert [result["output"] for result in run.results] == [f'<{a}|{b}|{{{{a}}}}|[1, "é"]>' for a, b in pairs]
    assert run.ok


def test_ids_come_from_content_and_versions_are_immutable():
    ids = []
    for path, templates in (("one.db", ["A {{input}}", "B {{input}}"]), ("two.db", ["B {{input}}"] * 2)):
        with Repository(path) as repository:
            version = [repository.add_prompt_version("p", template) for template in templates][-1]
            stored = repository.add_suite("s", prompt="p", cases=PAIRS[:2] if path == "one.db" else PAIRS[1::-1])
            provider = repository.add_provider(echo)
            assert (repository.get_prompt_version(version.id), repository.get_suite(stored.id)) == (version, stored)
            run = run_suite(stored, version, repository.get_provider(provider.id))
        assert version.version == len(set(templates))
        assert run.results[0]["output"].startswith("B q")  # The results outlive the block.
        ids.append((version.id, stored.id, provider.id, {result["test_case_id"] for result in run.results}))
    assert ids[0] == ids[1]


def test_an_edited_callback_file_is_loaded_again():
    path = suite()
    assert run_suite(path)
    write("app.py", "def echo(text): return 'other'")
    assert not run_suite(path)


def test_a_mistyped_option_is_refused():
    with pytest.raises(TypeError, match="did you mean 'samples'"):
        run_cases(echo, PAIRS, sample=3)


def test_each_callback_file_imports_its_own_neighbours():
    for folder in ("one", "two"):
        suite([("q", "one")], f"{folder}/suite.json")
        write(f"{folder}/neighbour.py", f"NAME = {folder!r}")
        write(f"{folder}/app.py", "from neighbour import NAME\ndef echo(text): return NAME")
    assert [run_suite(f"{folder}/suite.json").ok for folder in ("one", "two", "one")] == [True, False, True]
