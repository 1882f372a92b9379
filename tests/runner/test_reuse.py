"""Recorded calls are reused only when asked and only when the same; spending stops at the cap."""

import itertools
import json
import sys
import time

import pytest

from aludel import AludelError, Response, retry, run_cases, run_suite

from ..server import Server
from ..support import JUDGED, calls, cases, cli, rate, refusal, report, run, scripted, suite, write

PAIRS = [("a", "a"), ("b", "b")]


@pytest.fixture
def model(server):
    """Every answer and every verdict differs, so a wrong reuse shows."""
    count = itertools.count()
    server.script = lambda r: (
        f'{{"score": 90.{next(count)}}}' if "response_format" in r.body else f"{r.text}\n\nReply {next(count)}"
    )
    provider = server.provider(pricing={"input": 10_000, "output": 0})  # 0.1 USD a call.
    return {"provider": provider, "judge": provider}


def test_only_what_changed_is_called_again(server, model):
    def calls_for(cases, **keys):
        server.requests.clear()
        envelope = report("eval", suite(cases, **{**model, "assertions": JUDGED, **keys}), "--reuse", first)
        return len(server.requests), envelope.get("reused_calls", 0)

    first = report("eval", suite(PAIRS, assertions=JUDGED, **model))["suite_run_id"]
    assert calls_for([("a", "a"), ("c", "c")]) == (2, 2)
    assert calls_for([{"id": "renamed", "input": "a", "expected": "a"}]) == (0, 2)
    assert calls_for(PAIRS, assertions=[{**JUDGED[0], "threshold": 50}], policy=rate(1)) == (0, 4)
    assert "4 calls reused" in cli("report", "latest", "--format", "console").stdout
    assert calls_for(PAIRS, assertions=[{"type": "rubric_judge", "template": "pii"}]) == (2, 2)
    assert calls_for(PAIRS, provider={**model["provider"], "config": {"seed": 1}}) == (4, 0)
    assert calls_for(PAIRS, sampling={"samples": 2}) == (4, 4)


def test_an_export_replays_the_whole_gate_with_no_key_or_package(server, model):
    twins = [{"id": name, "input": "same", "expected": "same"} for name in "ab"]
    model["provider"]["api_key_env"] = "THE_KEY"
    path = suite(twins, assertions=JUDGED * 2, sampling={"samples": 5}, **model)
    recorded = report("eval", path, env={"THE_KEY": "a-key-for-tests"})
    cli("export", "suite-run", "latest", "--output", "recorded.json")
    server.requests.clear()
    done = run(
        sys.executable,
        "-S",
        "-m",
        "aludel",
        "eval",
        path,
        "--reuse",
        "recorded.json",
        "--offline",
        "--db",
        "new.db",
        "--include-output",
    )
    replayed = json.loads(done.stdout)

    def attempts(envelope):
        return [
            (a["output"], a["latency_ms"], [c["score"] for c in a["assertion_results"]])
            for r in envelope["results"]
            for a in r["attempts"]
        ]

    assert attempts(replayed) == attempts(recorded)
    assert len({output for output, *_ in attempts(replayed)}) == 10
    assert (done.returncode, replayed["summary"], replayed["reused_calls"], server.requests) == (
        0,
        {**recorded["summary"], "spent_usd": "0"},
        30,
        [],
    )
    for change in ({"prompt": "{{input}}?"}, {"assertions": [{"type": "rubric_judge", "template": "pii"}]}):
        error = refusal("eval", suite(twins, **model, **change), "--reuse", "recorded.json", "--offline")
        assert "lacks" in error["message"]
        assert report("report", error["run"], code=1)["status"] == "unavailable"


def test_a_changed_document_is_a_new_call(server, model):
    path = suite([{"input": "a", "expected": "a", "documents": [write("notes.txt", "one")]}], **model)
    first = run_suite(path)
    write("notes.txt", "two")
    assert run_suite(path, reuse=first)
    assert len(server.requests) == 2


def test_errors_are_never_reused(server, model):
    script, server.script = server.script, lambda _: (400, {})
    first = run_suite(suite(PAIRS, **model))
    server.script = script
    assert run_suite("suite.json", reuse=first).ok
    assert len(server.requests) == 4


def test_a_broken_app_cannot_pass_on_old_answers():
    cli("eval", suite())
    cli("export", "suite-run", "latest", "--output", "main.json")
    write("app.py", "def echo(text): return 'broken'")
    cli("eval", "suite.json", "--reuse", "main.json", code=1)
    assert report("eval", "suite.json", "--reuse", "main.json", "--max-cost", 0, code=1)["status"] == "unavailable"
    replayed = report("eval", "suite.json", "--reuse", "main.json", "--offline", code=1)
    assert (replayed["status"], replayed["summary"]["passed"]) == ("unavailable", 1)
    cli("shard", "suite.json", "1/1", "--reuse", "main.json", "--offline", "--no-include-output", "--output", "1.json")
    assert "The app did not run" in cli("merge", "1.json", code=1).stderr
    cli("export", "cases", "main.json", "--output", "log.jsonl")
    cli("eval", "log.jsonl", "--provider", "recorded")
    assert "--reuse" in refusal("eval", "suite.json", "--offline")["message"]


def test_what_has_no_recording_is_refused():
    app = lambda text: text  # noqa: E731
    with pytest.raises(AludelError, match="lacks a model call"):
        run_cases(app, PAIRS, reuse=run_cases(app, PAIRS), offline=True)
    cli("eval", suite())
    cli("export", "suite-run", "latest", "--output", "bare.json", "--no-include-output")
    assert "no calls to reuse" in refusal("eval", "suite.json", "--reuse", "bare.json")["message"]


def test_spending_stops_at_the_cap_and_a_retry_goes_on():
    def judge(text):
        return Response('{"score": 90}', cost_usd=0.15)

    capped = run_cases(scripted, cases(*"yyyyy"), assertions=JUDGED, judge=judge, max_cost=0.5, policy=rate(0.1))
    assert (capped.status, capped.passed, capped.summary["pending"]) == ("unavailable", 2, 3)
    assert retry(capped, judge=judge, max_cost="0.01").passed == 3
    assert retry(capped, judge=judge).ok


def test_recorded_cost_counts_for_the_policy_but_not_for_the_cap(server, model):
    path = suite(PAIRS, **model, policy={"rules": [{"id": "cheap", "type": "total_cost_usd", "maximum": 0.1}]})
    assert "--max-cost" in cli("eval", path, "--max-cost", 0.1, "--concurrency", 1, code=1).stderr
    cli("retry", "latest", code=1)
    envelope = report("eval", path, "--reuse", "latest", "--max-cost", 0, code=1)
    assert (envelope["status"], envelope["summary"]["total_cost_usd"], len(server.requests)) == ("failed", "0.2", 2)


def test_a_cap_on_an_unknown_cost_is_an_error(server):
    assert "unknown" in refusal("eval", suite(provider=server.provider()), "--max-cost", 1)["message"]
    assert "unknown" in refusal("eval", suite(PAIRS), "--max-cost", 1)["message"]
    assert (server.requests, calls()) == ([], ["'a'"])


@pytest.mark.parametrize("role", ["provider", "judge"])
def test_a_recording_from_another_base_url_is_not_reused(server, model, role):
    cli("eval", suite(PAIRS, assertions=JUDGED, **model))
    cli("export", "suite-run", "latest", "--output", "main.json")
    with Server() as other:
        other.script = server.script
        path = suite(PAIRS, assertions=JUDGED, **{**model, role: other.provider()})
        for recording in ("latest", "main.json"):
            other.requests.clear()
            cli("eval", path, "--reuse", recording)
            assert len(other.requests) == 2


@pytest.mark.parametrize(("cost", "most"), [(1, 1), ("0.25", 4), ("0.01", 100)])
def test_calls_in_flight_do_not_pass_the_cap(cost, most):
    def app(text):
        time.sleep(0.005)
        if text == "0":
            raise ValueError("A call that fails shows no cost.")
        return Response(text, cost_usd=cost)

    capped = run_cases(app, [(str(n), str(n)) for n in range(200)], max_cost=1, concurrency=8)
    assert capped.passed == most


@pytest.mark.parametrize(("kind", "variable"), [("openai", "OPENAI_BASE_URL"), ("ollama", "OLLAMA_HOST")])
def test_reuse_compares_the_address_in_use(server, kind, variable):
    path = suite(provider=f"{kind}:m")
    cli("eval", path, env={variable: server.url})
    cli("eval", path, "--reuse", "latest", "--offline")
    cli("eval", path, "--reuse", "latest", env={variable: server.url + "/"})
    assert len(server.requests) == 1
    with Server() as other:
        other.script = lambda request: "wrong"
        cli("eval", path, "--reuse", "latest", "--offline", env={variable: other.url})
        cli("eval", path, "--reuse", "latest", env={variable: other.url}, code=1)
        assert len(other.requests) == 1
