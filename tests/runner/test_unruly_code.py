"""User code that hangs, exits or forks costs its own attempt, and no more."""

import asyncio
import sys
import threading

import pytest

from aludel import metrics, run_cases

from ..support import calls, cli, report, run, suite, write

PAIRS = [("a", "a"), ("b", "b")]


def errors(results):
    return [result["error"] and result["error"]["type"] for result in results]


@pytest.mark.parametrize(
    "body",
    [
        "def echo(text):\n    time.sleep(1000 * (text == 'a'))",
        "async def echo(text):\n    await asyncio.sleep(1000 * (text == 'a'))",
        "async def echo(text):\n    await asyncio.to_thread(time.sleep, 1000 * (text == 'a'))",
    ],
)
def test_a_call_past_its_timeout_is_an_error_and_the_process_ends(body):
    path = suite(PAIRS, provider={"type": "callback", "model": "app.py:echo", "timeout": 1})
    write("app.py", f"import asyncio, time\n{body}\n    return text")
    assert errors(report("eval", path, code=1)["results"]) == ["timeout", None]


@pytest.mark.parametrize(("retries", "error"), [(None, "callback_exception"), (1, "callback_exception"), (2, None)])
def test_a_callback_is_tried_again_only_when_asked(retries, error):
    failures = [ConnectionError, ConnectionError]

    def flaky(text):
        if failures:
            raise failures.pop()
        return text

    assert errors(run_cases({"type": "callback", "model": flaky, "retries": retries}, PAIRS[:1]).results) == [error]


def test_an_exit_in_a_sub_task_hangs_nothing():
    async def leave():
        sys.exit(3)

    async def app(text):
        if text == "a":
            await asyncio.gather(leave())
        return text

    assert errors(run_cases(app, PAIRS).results) == ["callback_exception", None]


@pytest.mark.parametrize("concurrency", [1, 2])
def test_a_base_exception_is_an_error(concurrency):
    def odd(*_):
        raise GeneratorExit

    assert errors(run_cases(odd, PAIRS, concurrency=concurrency).results) == ["callback_exception"] * 2
    assert metrics.evaluate("a", {"type": odd})["evaluator"]["error"]["type"] == "evaluator_exception"


@pytest.mark.parametrize("allowed", [0, 2])
def test_a_run_makes_do_with_the_threads_that_it_can_start(monkeypatch, allowed):
    tickets, start = [None] * allowed, threading.Thread.start

    def rationed(thread):
        if not tickets:
            raise RuntimeError("can't start new thread")
        tickets.pop()
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", rationed)
    assert run_cases(str.lower, [(f"q{n}", f"q{n}") for n in range(20)], concurrency=8).passed == 20


@pytest.mark.parametrize("ending", ["return text", "sys.exit(0)"])
def test_the_child_of_a_fork_does_not_go_on_with_the_suite(ending):
    path = suite(PAIRS)
    write(
        "app.py",
        "import os, sys\ndef echo(text):\n    print(text, file=open('calls.log', 'a'), flush=True)\n"
        f"    if not os.fork():\n        {ending}\n    os.wait()\n    return text",
    )
    assert cli("eval", path).stdout.count("aludel_eval") == 1
    assert calls() == ["a", "b"]


def test_blocked_sockets_are_not_blamed_on_the_callback():
    write(
        "test_it.py",
        "import aludel\nasync def app(text): return text\ndef test_it(): aludel.assert_cases(app, [('a', 'a')])",
    )
    command = [sys.executable, "-m", "pytest", "--disable-socket"]
    assert "add --allow-unix-socket" in run(*command).stdout
    assert run(*command, "--allow-unix-socket").returncode == 0


def test_many_false_starts_do_not_hide_the_json():
    output = ('{"a" x} ' + "y" * 220) * 9000 + '{"total": 9}'
    assert metrics.evaluate(output, {"type": "json_field", "field": "total", "expected": 9, "extract": True})["passed"]
