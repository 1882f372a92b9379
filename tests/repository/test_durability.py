"""Kills, races and bad disks lose nothing, with real processes and real files."""

import ctypes
import os
import resource
import shlex
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from aludel import AludelError, Repository, run_cases

from ..support import APP, calls, cli, refusal, report, run, spawn, suite, wait_until, write

HANGING = [(name, name) for name in ("a", "b", "hang", "c", "d")]
MANY = [(f"q{n}", f"q{n}") for n in range(200)]


def query(sql, path=".aludel/aludel.db"):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(sql).fetchall()


def start_hanging(concurrency, *flags):
    """Start a run, and wait until all that can finish beside its slow call is stored."""
    process = spawn("eval", suite(HANGING), "--concurrency", str(concurrency), "--db", "my runs.db", *flags)
    stored = 2 if concurrency == 1 else 4
    wait_until(lambda: "'hang'" in calls() and query("SELECT count(*) FROM attempts", "my runs.db") == [(stored,)])
    return process, stored


@pytest.mark.parametrize("concurrency", [1, 2])
def test_after_kill_9_a_retry_finishes_without_repeating_anything(concurrency):
    process, stored = start_hanging(concurrency)
    process.kill()
    process.communicate()
    killed = report("report", "latest", "--db", "my runs.db", code=1)
    assert (killed["status"], killed["summary"]["passed"], killed["summary"]["pending"]) == (
        "unavailable",
        stored,
        5 - stored,
    )
    write("mended", "")
    write("suite.json", "no longer a suite")
    assert report("retry", "latest", "--db", "my runs.db")["summary"]["passed"] == 5
    assert sorted(calls()) == ["'a'", "'b'", "'c'", "'d'", "'hang'", "'hang'"]


@pytest.mark.parametrize("concurrency", [1, 2])
def test_ctrl_c_does_not_wait_and_says_how_to_continue(concurrency):
    process, _ = start_hanging(concurrency)
    process.send_signal(signal.SIGINT)
    _, said = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "Traceback" not in said
    write("mended", "")
    assert report(*shlex.split(said.partition("run: ")[2])[3:])["status"] == "passed"
    assert len(calls()) == 6


def test_eight_processes_start_on_one_new_database():
    path = suite(MANY)
    processes = [spawn("eval", path, "--format", "console") for _ in range(8)]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [("", 0)] * 8
    counts = [
        query(f"SELECT count(*) FROM {table}")[0][0] for table in ("runs", "attempts", "cases", "prompt_versions")
    ]
    assert counts == [8, 1600, 200, 1]


def test_xdist_workers_share_a_database():
    suite()
    write(
        "test_it.py",
        "import aludel, pytest\n@pytest.mark.parametrize('n', range(8))\n"
        "def test_it(n): aludel.assert_suite('suite.json')",
    )
    assert "8 passed" in run(sys.executable, "-m", "pytest", "-n", "4").stdout
    assert query("SELECT count(*) FROM attempts") == [(8,)]


def test_two_retries_at_once_store_each_attempt_once():
    process, _ = start_hanging(1)
    process.kill()
    process.communicate()
    retries = [spawn("retry", "latest", "--db", "my runs.db") for _ in range(2)]
    wait_until(lambda: calls().count("'hang'") == 3)
    write("mended", "")
    assert [(process.communicate()[1], process.returncode) for process in retries] == [("", 0)] * 2
    assert query("SELECT count(*) FROM attempts", "my runs.db") == [(5,)]
    assert report("report", "latest", "--db", "my runs.db")["summary"]["passed"] == 5


def disk_of(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_full_disk_keeps_what_was_stored():
    earlier = report("eval", suite())
    error = refusal("eval", suite(MANY), preexec_fn=disk_of(400_000))
    assert error["code"] == "database_error"
    assert "space" in error["message"]
    assert query("PRAGMA integrity_check") == [("ok",)]
    assert report("report", earlier["suite_run_id"]) == earlier
    assert report("retry", error["run"])["summary"]["passed"] == 200
    assert len(calls()) == 202


def test_a_report_that_does_not_fit_leaves_nothing():
    cli("eval", suite(MANY), "--output", "out/report.json")
    assert (
        refusal("report", "latest", "--output", "out/report.json", preexec_fn=disk_of(40_000))["code"]
        == "file_unwritable"
    )
    assert os.listdir("out") == []


def obey_permissions():
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(24, 1, 0, 0, 0)  # PR_CAPBSET_DROP, CAP_DAC_OVERRIDE


def test_an_unwritable_place_is_found_before_any_call():
    path = suite()
    os.mkdir("locked", 0o555)
    assert refusal("eval", path, "--db", "locked/a.db", preexec_fn=obey_permissions)["code"] == "database_error"
    for output in (
        "locked/report.json",
        "locked",
        "suite.json/report.json",
        "suite.json",
        ".aludel/aludel.db",
        "x" * 300,
    ):
        assert refusal("eval", path, "--output", output, preexec_fn=obey_permissions)["code"] == "file_unwritable"
    assert calls() == []


@pytest.mark.parametrize("kind", ["text", "byte", "foreign", "newer"])
def test_a_file_that_is_not_ours_is_left_as_it_was(kind):
    if kind == "newer":
        cli("sync", suite(), "--db", "a.db")
        query("PRAGMA user_version = 999", "a.db")
    elif kind == "foreign":
        query("CREATE TABLE mine (x)", "a.db")
    else:
        write("a.db", "x" if kind == "byte" else "My notes.\n" * 500)
    before = Path("a.db").read_bytes()
    assert ("upgrade aludel" if kind == "newer" else "left as it was") in refusal("eval", suite(), "--db", "a.db")[
        "message"
    ]
    with pytest.raises(AludelError):
        Repository("a.db")
    assert Path("a.db").read_bytes() == before
    assert calls() == []


def test_a_closed_pipe_keeps_the_verdict_and_prints_no_traceback():
    process = spawn("eval", suite([*MANY, ("poor", "x")]), "--pretty")
    process.stdout.close()
    with process:
        said = process.stderr.read()
    assert process.returncode == 1
    assert said.count("\n") == 1
    assert "200/201 passed" in said


def test_no_call_starts_while_results_cannot_be_stored():
    path = suite(MANY, concurrency=4)
    write("app.py", APP.replace('text == "hang"', "True"))
    process = spawn("eval", path)
    wait_until(lambda: len(calls()) == 4)
    with closing(sqlite3.connect(".aludel/aludel.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        write("mended", "")
        wait_until(lambda: len(calls()) >= 8)
        time.sleep(0.5)
        assert len(calls()) == 8
        process.send_signal(signal.SIGINT)
        assert "Interrupted" in process.communicate(timeout=30)[1]


@pytest.mark.parametrize("killed", [False, True])
def test_a_database_in_a_read_only_folder_can_be_read(killed):
    process, _ = start_hanging(1)
    if killed:  # Its results are then still in the write-ahead log.
        process.kill()
    write("mended", "")
    process.communicate()
    os.mkdir("artifact")
    for path in Path().glob("my runs.db*"):
        os.chmod(shutil.copy(path, "artifact"), 0o444)
    os.chmod("artifact", 0o555)
    place = {"env": {"ALUDEL_DB": "artifact/my runs.db"}, "preexec_fn": obey_permissions}
    assert report("report", "latest", code=int(killed), **place)["summary"]["passed"] >= 2
    assert len(report("list", "--format", "json", **place)) == 1
    assert report("export", "suite-run", "latest", "--output", "-", **place)["type"] == "suite_run"
    made = len(calls())
    assert refusal("retry", "latest", "--case", "a", **place)["code"] == "database_error"
    assert len(calls()) == made


def test_an_old_sqlite_is_named(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(AludelError, match=r"SQLite 3\.24 or later"):
        Repository("a.db")


def test_reading_results_leaves_no_file_open():
    results = run_cases(str.lower, MANY, repository="a.db").results
    assert len(list(results)) == 200
    assert os.listdir() == ["a.db"]  # SQLite removes its side files on closing.


def test_a_printed_command_is_quoted_for_windows(monkeypatch):
    from aludel.cli.output import for_the_shell

    monkeypatch.setattr(sys, "platform", "win32")
    assert [for_the_shell(path) for path in (r"C:\runs.db", r"C:\my runs.db")] == [r"C:\runs.db", r'"C:\my runs.db"']
