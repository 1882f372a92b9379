"""Runs know their commit and their tags, and old ones can go."""

import json
import os
import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from aludel import AludelError, Repository, retry, run_cases, run_suite

from ..support import ROOT, calls, cli, refusal, report, run, spawn, suite, wait_until, write


def ids(*flags):
    return [entry["id"] for entry in report("list", "runs", "--format", "json", *flags)]


def query(sql):
    with closing(sqlite3.connect(".aludel/aludel.db")) as db:
        return db.execute(sql).fetchall()


def test_a_run_records_its_commit():
    path = suite()
    assert report("eval", path)["git"] is None
    for step in ("init -b trunk", "add suite.json", "-c user.name=test -c user.email=test@example.com commit -m test"):
        run("git", *step.split())
    commit = run("git", "rev-parse", "HEAD").stdout.strip()
    assert report("eval", path)["git"] == {"commit": commit, "branch": "trunk", "dirty": False}
    assert run_suite(suite([("a", "a")])).git["dirty"]


@pytest.mark.parametrize("program", [None, "#!/bin/sh\nexec /bin/sleep 1000"])
def test_a_missing_or_slow_git_stops_nothing(program):
    write(".git/HEAD", "")
    if program:
        Path(write("bin/git", program)).chmod(0o755)
    assert report("eval", suite(), env={"PATH": os.path.abspath("bin")})["git"] is None


def test_tags_find_and_filter_runs():
    first = run_suite(suite(), tag="main")
    other = run_suite(suite([("a", "b")], name="other"), tag=["main", "nightly"])
    assert report("report", "tag:main", code=1)["tags"] == ["main", "nightly"]
    assert report("eval", suite(), "--baseline", "tag:main")["comparison"]["baseline_run_id"] == first.id
    assert refusal("eval", suite(), "--baseline", "tag:nightly")["code"] == "suite_run_not_found"
    assert ids("--tag", "main") == [other.id, first.id]
    assert ids("--status", "failed") == ids("--suite", "other") == ids("--tag", "main", "--limit", "1") == [other.id]


def test_prune_keeps_what_it_must_and_gives_the_space_back():
    tagged = run_suite(suite(), tag="keep")
    big = run_suite(
        suite(
            [
                {
                    "id": "hello",
                    "input": "hello " * 10**5,
                    "expected": "hello",
                    "documents": [write("a.txt", "x" * 10**6)],
                }
            ]
        )
    )
    newest, other = run_suite(suite(), baseline=big), run_suite(suite(name="other"))
    assert big.id in cli("prune", "--keep", 1, "--dry-run").stdout
    assert len(ids()) == 4
    assert refusal("prune", "--keep", 0, "--suite", "demmo")["code"] == "suite_not_found"
    assert cli("prune", "--keep", 1).stdout.endswith("Deleted 1 run.\n")
    assert ids() == [other.id, newest.id, tagged.id]
    assert os.path.getsize(".aludel/aludel.db") < 300_000
    assert retry(newest, cases=["hello"]).comparison["baseline_run_id"] == big.id


def test_a_pruned_run_never_reads_another():
    old = run_suite(suite())
    cli("prune", "--keep", 0)
    run_suite(suite([("other", "other")]))
    for use in (lambda: list(old.results), lambda: retry(old)):
        with pytest.raises(AludelError, match="has been pruned"):
            use()


def test_a_run_that_is_being_written_is_safe_and_a_killed_one_is_not():
    for ending in ("mended", "killed"):
        writer = spawn("eval", suite([("a", "a"), ("hang", "hang")]))
        wait_until(lambda: "'hang'" in calls())
        assert "Deleted 0 runs" in cli("prune", "--keep", 0).stdout
        write("mended", "") if ending == "mended" else writer.kill()
        writer.communicate()
        assert (writer.returncode == 0) == (ending == "mended")
        assert "Deleted 1 run" in cli("prune", "--keep", 0).stdout
        for name in ("mended", "calls.log"):
            Path(name).unlink(missing_ok=True)


def test_a_killed_prune_leaves_every_run_whole_or_gone():
    rng = random.Random(2)
    for number in range(60):
        run_cases(str.lower, [(f"q{number} {n}", f"q{number}") for n in range(30)], repository=".aludel/aludel.db")
    while (count := query("SELECT count(*) FROM runs")[0][0]) > 1:
        pruner = spawn("prune", "--keep", "1")
        while query("SELECT count(*) FROM runs") == [(count,)]:
            pass
        time.sleep(rng.random() / 200)
        pruner.kill()
        pruner.communicate()
        cases = "SELECT count(*) FROM cases WHERE case_set = runs.case_set"
        sizes = f"SELECT (SELECT count(*) FROM attempts WHERE run = key), ({cases}) FROM runs"
        assert set(query(sizes)) == {(30, 30)}
        assert query("SELECT count(*) FROM attempts WHERE run NOT IN (SELECT key FROM runs)") == [(0,)]
    assert query("PRAGMA integrity_check") == [("ok",)]


def test_the_released_database_can_be_pruned():
    with closing(sqlite3.connect("old.db")) as db:
        db.executescript((ROOT / "tests/stored/database-12.sql").read_text())
    before = report("export", "suite-run", "latest", "--output", "-", "--db", "old.db")["suite_run"]
    assert "Deleted 1 run" in cli("prune", "--keep", 1, "--db", "old.db").stdout
    assert report("export", "suite-run", "latest", "--output", "-", "--db", "old.db")["suite_run"] == before


def test_exported_cases_can_be_scored_edited_and_run_again():
    cases = [
        ("good", "good"),
        {"id": "poor", "input": "{{x}}", "expected": "y", "documents": ["a.txt"], "metadata": {"team": "a"}},
        {"id": "own", "input": "b", "assertions": [{"type": "contains", "value": "\\{{z}}"}]},
    ]
    write("a.txt", "notes")
    cli("eval", suite(cases), code=1)
    cli("export", "cases", "latest", "--status", "failed", "--output", "out/failed.jsonl")
    rows = [json.loads(line) for line in Path("out/failed.jsonl").read_text().splitlines()]
    assert [(row["id"], row["output"]) for row in rows] == [("poor", "{{x}}"), ("own", "b")]
    for provider in ("recorded", "callback:app.py:echo"):
        again = report("eval", "out/failed.jsonl", "--provider", provider, code=1)
        assert (again["summary"]["failed"], again["summary"]["errored"], again["warnings"]) == (2, 0, [])
    write("out/mended.jsonl", json.dumps({**rows[0], "expected": "x"}))
    cli("eval", "out/mended.jsonl", "--provider", "recorded")


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path(".aludel").iterdir())


@pytest.mark.parametrize("flags", [[], ["--case", "a"]])
def test_a_logs_outputs_go_with_its_last_run(flags):
    command = ["eval", "log.csv", "--provider", "recorded", *flags]
    for day in ("MONDAY", "FRIDAY"):
        write("log.csv", f"id,input,expected,output\na,q,yes,yes {day}\nb,r,yes,yes {day}\n")
        cli(*command)
    cli("prune", "--keep", 1)
    assert (b"MONDAY" in stored_bytes(), b"FRIDAY" in stored_bytes()) == (False, True)
    cli("report", "latest")
    cli("prune", "--keep", 0)
    assert b"FRIDAY" not in stored_bytes()
    cli(*command)


def test_only_its_owner_can_read_a_new_database():
    with Repository() as repository:
        run_suite(suite(), repository=repository)
        assert {path.stat().st_mode & 0o777 for path in Path(".aludel").glob("aludel.db*")} == {0o600}
    assert Path(".aludel").stat().st_mode & 0o777 == 0o700
    Path(".aludel/aludel.db").chmod(0o660)
    run_suite(suite())
    assert Path(".aludel/aludel.db").stat().st_mode & 0o777 == 0o660
