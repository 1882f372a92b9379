"""Beyond one thread and one machine: executors, shards, and memory that stays flat."""

import itertools
import json
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest
from distributed import Client

from aludel import AludelError, retry, run_cases, run_suite

from ..support import COMMAND, JUDGED, cli, rate, refusal, report, run, suite, write

PAIRS = [(f"q{n}", f"q{n}") for n in range(12)]


def dies_once(text, request):
    marker = Path(request.metadata["marker"])
    if text == "q5" and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return f"{text} {os.getpid()}"


def fatal_cases():
    return [{"input": text, "expected": text, "metadata": {"marker": os.path.abspath("died")}} for text, _ in PAIRS]


def processes(**options):
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), **options)


def test_one_slow_case_idles_no_other_worker():
    others, count = threading.Event(), itertools.count(1)

    def app(text):
        if text != "0" and next(count) == 299:
            others.set()
        return text if text != "0" or others.wait(60) else "stuck"

    assert run_cases(app, [(n, n) for n in range(300)], concurrency=2).ok


def test_the_samples_of_one_case_run_side_by_side():
    together = threading.Barrier(5, timeout=60)
    assert run_cases(lambda text: f"{text} {together.wait()}", PAIRS[:1], samples=5, concurrency=5).ok


def test_only_processes_need_picklable_callbacks():
    with ThreadPoolExecutor(2) as threads, processes() as pool:
        assert run_cases(lambda text: text, PAIRS, executor=threads).ok
        with pytest.raises(AludelError, match="picklable") as caught:
            run_cases(lambda text: text, PAIRS, executor=pool)
        assert caught.value.suite_run_id is None
        assert run_suite(suite(PAIRS, assertions=[{"type": "regex", "value": "(q)+"}]), executor=pool, samples=2).ok


def test_a_killed_process_leaves_a_run_that_retry_finishes():
    with processes() as pool, pytest.raises(AludelError, match="retry the run") as caught:
        run_cases(dies_once, fatal_cases(), executor=pool, repository="runs.db")
    with processes() as pool:
        finished = retry(caught.value.suite_run_id, repository="runs.db", executor=pool)
    assert finished.passed == 12
    assert 0 < sum(result["retry_count"] for result in finished.results) < 12


def test_dask_outlives_a_killed_worker():
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        done = run_cases(dies_once, fatal_cases(), executor=client.get_executor(), samples=2)
    assert done.passed == 12
    assert os.path.exists("died")
    assert str(os.getpid()) not in {result["output"].split()[1] for result in done.results}


def set_key():
    os.environ["WORKER_KEY"] = "only-in-workers"


def test_keys_are_read_where_the_call_is_made(server):
    server.script = lambda request: '{"score": 90}' if "response_format" in request.body else request.text
    provider = server.provider(api_key_env="WORKER_KEY")
    with processes(initializer=set_key) as pool:
        assert run_cases(provider, PAIRS, assertions=JUDGED, judge=provider, executor=pool).ok
    assert {request.headers["Authorization"] for request in server.requests} == {"Bearer only-in-workers"}
    assert len({request.peer for request in server.requests}) <= 2
    with processes() as pool, pytest.raises(AludelError) as caught:
        run_cases(provider, PAIRS, executor=pool)
    assert caught.value.code == "missing_api_key"
    assert caught.value.suite_run_id


def shards(count, *flags):
    paths = [f"shard-{index}.json" for index in range(1, count + 1)]
    for index, path in enumerate(paths, 1):
        cli("shard", "suite.json", f"{index}/{count}", "--output", path, "--db", f"{index}.db", *flags)
    return paths


def timeless(value):
    if isinstance(value, dict):
        return {key: timeless(item) for key, item in value.items() if not key.endswith(("_ms", "run_id"))}
    return list(map(timeless, value)) if isinstance(value, list) else value


@pytest.mark.parametrize(("count", "flags"), [(3, ["--samples", 2]), (6, ["--no-include-output"])])
def test_merged_shards_equal_one_whole_run(count, flags):
    rules = [*rate(0.6)["rules"], {"id": "score", "type": "evaluator_score", "metric": "contains", "minimum": 70}]
    whole = report("eval", suite([*PAIRS[:3], ("poor", "x"), ("raise", "x")], policy={"rules": rules}), *flags, code=1)
    paths = shards(count, *flags)
    assert report("report", paths[0], code=1)["status"] == "unavailable"
    assert timeless(report("merge", *paths[::-1], code=1)) == timeless(whole)
    assert "cannot be retried" in refusal("retry", "latest")["message"]
    assert report("merge", *paths, "--baseline", "latest", code=1)["comparison"]["paired"] == 4


def test_shards_that_do_not_make_one_run_are_refused():
    suite(PAIRS)
    one, two = shards(2)
    assert report("merge", one, two)["summary"]["passed"] == 12
    assert (
        report("compare", one, "latest", code=1)["verdict"]
        == report("compare", "latest", one, code=1)["verdict"]
        == "unavailable"
    )
    assert "2/2 is missing" in refusal("merge", one)["message"]
    assert "twice" in refusal("merge", one, two, one)["message"]
    cli("export", "suite-run", "latest", "--output", "whole.json")
    assert "not a shard" in refusal("merge", "whole.json")["message"]
    for keys, flags, what in (
        ({"name": "other"}, [], "another suite"),
        ({"prompt": "{{input}}!"}, [], "another prompt"),
        ({"policy": rate(0)}, [], "another policy"),
        ({"assertions": [{"type": "is_json"}]}, [], "another set of cases"),
        ({}, ["--provider", "callback:html:escape"], "another provider"),
        ({}, ["--samples", 2], "another sampling"),
        ({}, ["--baseline", "whole.json"], "--baseline too"),
    ):
        cli("shard", suite(PAIRS, **keys), "2/2", "--output", "odd.json", *flags)
        assert what in refusal("merge", one, "odd.json")["message"]
    assert "counting from 1" in refusal("shard", "suite.json", "0/2", "--output", "x.json")["message"]


def test_memory_does_not_grow_with_the_text_of_a_suite():
    def peak(*arguments):
        program = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
        done = run(
            sys.executable, "-c", program + "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)", *COMMAND, *arguments
        )
        return int(done.stdout) >> (20 if sys.platform == "darwin" else 10)

    write(
        "t.jsonl",
        "".join(json.dumps({"id": n, "input": "word " * 4000, "expected": "word"}) + "\n" for n in range(3000)),
    )
    path = suite("t.jsonl", provider="callback:html:escape")
    peaks = [
        peak("eval", path),
        peak("export", "suite-run", "latest", "--output", "run.json"),
        peak("compare", "run.json", "latest"),
    ]
    assert max(peaks) < 90
    assert os.path.getsize("run.json") > 150 * 2**20
