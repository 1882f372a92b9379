"""The pace's decisions on a simulated clock, and runs with nothing tuned on a loopback server."""

import heapq
import json
import os
import pty
import random
import resource
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from itertools import count

import pytest

from aludel import AludelError, assert_evaluations, run_cases
from aludel.metrics import AtMost, Custom, Preference, RubricJudge
from aludel.providers.pacing import NARROWEST, WIDEST, Spacing, Window

from ..support import COMMAND, ROOT, cli, report, spawn, suite, wait_until, write

VERDICT = '{"reasoning": "r", "score": 100, "winner": "tie"}'
JUDGES = [RubricJudge(f"Is {word}.", id=word) for word in ("kind", "true", "brief", "clear")]


def simulate(calls, service, slots=10**6, timeout=300):
    """Make calls to a server that serves so many at once. Return the seconds in all, and each call's."""
    window, now, flying, free_at, latencies = Window(NARROWEST, WIDEST, timeout), 0.0, [], [0.0] * min(slots, calls), []
    while len(latencies) < calls:
        while len(flying) < window.size and len(flying) + len(latencies) < calls:
            end = max(now, heapq.heappop(free_at)) + service()
            heapq.heappush(free_at, end)
            heapq.heappush(flying, (end, now, len(flying) + 1))
        now, started, load = heapq.heappop(flying)
        latencies.append(now - started)
        window.answered(load, now - started)
    return now, latencies


@pytest.mark.parametrize("seed", range(20))
def test_the_window_opens_where_answers_keep_their_speed_however_they_vary(seed):
    rng = random.Random(seed)
    assert simulate(2000, lambda: 1)[0] <= 8
    assert simulate(2000, lambda: rng.lognormvariate(-0.08, 0.4))[0] <= 20  # With 8 in flight, it would be 250.


@pytest.mark.parametrize("slots", [1, 2, 4, 16])
def test_a_server_that_queues_is_kept_busy_and_no_more(slots):
    seconds, latencies = simulate(1000, lambda: 1, slots)
    assert seconds <= 1000 / slots * 1.2
    assert sum(latencies) / 1000 <= 3 * max(NARROWEST / slots, 1)


def test_no_queue_reaches_the_timeout():
    assert max(simulate(200, lambda: 30, slots=1, timeout=300)[1]) < 300


@pytest.mark.parametrize("rate", [0.5, 1, 8, 30, 200])
def test_the_spacing_settles_near_a_rate_limit(rate):
    spacing, next_token, answers, refusals = Spacing(0), 0.0, 0, 0
    while answers < 500:
        spacing.started(now := spacing.next_start)
        if now >= next_token:
            next_token, answers = now + 1 / rate, answers + 1
            spacing.answered()
        else:
            refusals += 1
            spacing.refused(now, now)
    assert answers / now >= 0.75 * rate
    assert refusals < answers


def test_refusals_that_no_pace_avoids_do_not_slow_a_run_to_a_crawl():
    spacing, rng = Spacing(0), random.Random(1)
    for _ in range(2000):
        spacing.started(now := spacing.next_start)
        spacing.refused(now, now) if rng.random() < 0.3 else spacing.answered()
    assert now < 30


def cases(size):
    return [{"id": n, "input": f"q{n}", "expected": f"q{n}"} for n in range(size)]


class Slow:
    """A script that answers after a delay, and counts the calls in flight."""

    def __init__(self, seconds=0.3, then=lambda request, number: request.text):
        self.seconds, self.then, self.numbers, self.flying, self.peak = seconds, then, count(1), set(), 0

    def __call__(self, request):
        self.flying.add(number := next(self.numbers))
        self.peak = max(self.peak, len(self.flying))
        time.sleep(self.seconds)
        self.flying.remove(number)
        return self.then(request, number)


def test_auto_opens_the_window_and_results_keep_their_order(server):
    server.script = slow = Slow()
    run = run_cases(server.provider(), cases(200))
    assert [result["output"] for result in run.results] == [f"q{n}" for n in range(200)]
    assert slow.peak > 2 * NARROWEST


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({"concurrency": 3}, 3),
        ({"assertions": [AtMost(latency_ms=60_000)]}, 8),
        ({"policy": {"rules": [{"id": "quick", "type": "average_latency_ms", "maximum": 60_000}]}}, 8),
    ],
)
def test_a_number_or_a_gate_on_latency_fixes_it(server, options, most):
    server.script = slow = Slow(0.05)
    assert run_cases(server.provider(), cases(50), **options).ok
    assert slow.peak <= most


def test_auto_overrides_the_suites_number_and_nothing_else_is_a_concurrency(server):
    server.script = slow = Slow()
    path = suite(cases(8), provider=server.provider(), concurrency=1)
    cli("eval", path, "--concurrency", "auto")
    assert slow.peak > 1
    assert "auto" in cli("eval", path, "--concurrency", "many", code=2).stderr


def test_a_rate_limit_uses_no_retry_while_other_calls_succeed(server):
    server.script = Slow(0.02, lambda request, number: (429, {}) if number % 5 == 0 and number < 50 else request.text)
    assert run_cases(server.provider(retries=0), cases(60)).ok


def meeting(parties):
    """A judge's script that answers only once so many calls are in flight together."""
    barrier = threading.Barrier(parties, timeout=20)
    return lambda request: VERDICT if barrier.wait() >= 0 else None


def test_judges_are_asked_side_by_side(server):
    judge = server.provider(retries=0)
    server.script = meeting(4)
    assert_evaluations("ok", JUDGES, judge=judge)
    assert run_cases(str, [("a", "a")], assertions=JUDGES, judge=judge).ok
    assert run_cases(
        lambda request: "ok", [{"turns": list("abcd")}], assertions=[RubricJudge(template="safety")], judge=judge
    ).ok
    server.script = meeting(2)
    assert_evaluations("ok", [Preference("Is kind.", expected="other")], judge=judge)


def test_a_sync_app_and_its_metrics_keep_their_thread_while_judges_overlap(server):
    threads, server.script = set(), meeting(6)

    def app(text):
        threads.add(threading.current_thread())
        return text

    checks = [JUDGES[0], Custom(lambda context, assertion: bool(app("x")))]
    assert run_cases(app, cases(6), assertions=checks, judge=server.provider(retries=0)).ok
    assert threads == {threading.current_thread()}


def test_connections_are_shared_by_a_process_but_not_with_its_child(server):
    server.script = lambda request: VERDICT
    for _ in range(3):
        assert_evaluations("ok", JUDGES[:1], judge=server.provider())
    assert len({request.peer for request in server.requests}) == 1
    if (child := os.fork()) == 0:
        try:
            assert_evaluations("ok", JUDGES[:1], judge=server.provider())
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert len({request.peer for request in server.requests}) == 2


def test_a_cap_on_cost_holds_at_a_wide_window(server):
    server.script = Slow(0.1)
    run = run_cases(server.provider(pricing={"input": 1000, "output": 0}), cases(400), max_cost=1)
    assert (run.status, len(server.requests)) == ("unavailable", 100)


def test_a_key_that_is_revoked_at_a_wide_window_stops_the_run(server):
    server.script = Slow(then=lambda request, number: request.text if number <= 100 else (401, {}))
    with pytest.raises(AludelError, match="401"):
        run_cases(server.provider(), cases(5000))
    assert len(server.requests) <= 100 + WIDEST


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_ended_at_a_wide_window_keeps_what_finished(server, number):
    may_go_on = threading.Event()
    server.script = slow = Slow(then=lambda request, n: request.text if n <= 100 or may_go_on.wait(60) else None)
    process = spawn("eval", suite(cases(300), provider=server.provider()))
    wait_until(lambda: len(server.requests) > 120)
    with closing(sqlite3.connect(".aludel/aludel.db")) as db:
        wait_until(lambda: db.execute("SELECT count(*) FROM attempts").fetchone() == (100,))
    process.send_signal(number)
    process.communicate(timeout=30)
    assert process.returncode == (-9 if number == signal.SIGKILL else 130)
    may_go_on.set()
    time.sleep(0.1)
    before, slow.seconds = len(server.requests), 0
    assert report("retry", "latest")["summary"]["passed"] == 300
    assert len(server.requests) - before == 200


def test_a_limit_of_256_open_files_holds(server):
    server.script = slow = Slow(
        then=lambda request, number: VERDICT if "score" in json.dumps(request.body) else request.text
    )
    providers = {"provider": server.provider(retries=0), "judge": server.provider(retries=0, model="judge")}
    path = suite(cases(500), assertions=[JUDGES[0].to_json()], **providers)
    cli("eval", path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    assert slow.peak <= 128


def test_a_terminal_shows_progress_and_a_429(server):
    server.script = Slow(0.2, lambda request, number: (429, {}) if number == 2 else request.text)
    ours, theirs = pty.openpty()
    command = [*COMMAND, "eval", suite(cases(6), provider=server.provider()), "--concurrency", "1"]
    subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env={**os.environ, "PYTHONPATH": str(ROOT)}, check=True
    )
    shown = os.read(ours, 2**16).decode()
    os.close(ours)
    os.close(theirs)
    assert "/6 attempts, 0 failed, 0 errored" in shown
    assert "HTTP 429" in shown
    assert "\n" not in shown


def test_a_pipe_gets_whole_lines_and_the_advice_once():
    write("slow.py", "import time\ndef answer(text):\n    time.sleep(0.1)\n    return text\n")
    hurried = (
        "import aludel.cli as cli, aludel.runner.progress as p; cli.output.LINE_EVERY = p.RECENT = .25; cli.main()"
    )
    command = [COMMAND[0], "-c", hurried, "eval", suite(cases(15), provider="callback:slow.py:answer")]
    said = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": str(ROOT)}).stderr
    assert said.count("raise --concurrency") == 1
    assert said.count("/15 attempts") >= 2
