"""What prune must keep, what it must free, and the commands that run beside it."""

import json
import os
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from aludel import Repository, retry, run_cases, run_matrix, run_suite
from aludel.repository import pruning
from aludel.repository.database import Database

from ..support import COMMAND, ROOT, calls, cli, report, run, spawn, suite, wait_until, write
from .test_history import ids, query

DB = ".aludel/aludel.db"
PRUNE = f"import subprocess\ndef prune(): subprocess.run({[*COMMAND, 'prune', '--keep', '0']}, check=True)\n"


def with_document(text, name="a"):
    return {"id": name, "input": name, "expected": name, "documents": [write(f"{name}.txt", text)]}


def test_runs_of_some_cases_do_not_push_out_the_newest_whole_run():
    file = suite(cases=[{"id": name, "input": name, "expected": name} for name in "ab"])
    _, whole, _, newest = run_suite(file), run_suite(file), run_suite(file, cases=["a"]), run_suite(file, cases=["a"])
    cli("prune", "--keep", 1)
    assert set(ids()) == {whole.id, newest.id}


def test_only_the_named_suite_is_pruned():
    _, other = run_suite(suite()), run_suite(suite(name="other"))
    cli("prune", "--keep", 0, "--suite", "demo")
    assert ids() == [other.id]


def test_baseline_counts_and_documents_stay_while_a_run_shares_them():
    baseline = run_suite(suite([with_document("shared"), with_document("own", "b")]))
    run_suite(suite([with_document("shared")]), baseline=baseline)
    kept = run_suite("suite.json", baseline=baseline)
    cli("sync", suite())
    assert "Deleted 2 runs" in cli("prune", "--keep", 1).stdout
    assert query("SELECT count(*) FROM blobs") == [(2,)]
    again = retry(kept, cases=["a"])
    assert (again.passed, again.comparison["baseline_run_id"]) == (1, baseline.id)


@pytest.mark.parametrize("provider", [None, "recorded"])
def test_a_stored_suite_keeps_only_its_current_cases(provider):
    cli("sync", suite([with_document("never run")]))
    stored = report("sync", suite())
    cli("eval", "suite.json")
    if provider:  # A log of the same name, which the suite then leaves.
        cli("eval", write("demo.csv", "input,expected,output\nq,a,a\n"), "--provider", provider)
        cli("sync", "suite.json")
    cli("prune", "--keep", 0)
    assert query("SELECT (SELECT count(*) FROM case_sets), count(*) FROM blobs") == [(1, 0)]
    with Repository() as repository:
        assert run_suite(repository.get_suite(stored["suite_id"]), provider=str.lower).passed == 1


def test_a_suite_that_took_the_name_of_a_log_outlives_the_logs_run():
    cli("eval", write("demo.csv", "input,expected,output\nq,a,a\n"), "--provider", "recorded")
    stored = report("sync", suite())
    cli("prune", "--keep", 0)
    assert query("SELECT id FROM suites") == [(stored["suite_id"],)]


def test_a_suite_that_only_mentions_a_recording_outlives_its_run():
    cli("eval", suite([{"input": "a", "expected": "a", "metadata": {"recorded": "in May"}}]))
    cli("prune", "--keep", 0)
    assert query("SELECT name FROM suites") == [("demo",)]


def test_a_matrix_stays_or_goes_whole():
    run_matrix(suite(), providers=[lambda text: "no", str.lower])
    assert "Deleted 0 runs" in cli("prune", "--keep", 1).stdout
    newest = run_suite("suite.json")
    cli("prune", "--keep", 1)
    assert ids() == [newest.id]


def test_a_run_that_is_reading_its_cases_keeps_their_documents():
    run_suite(suite([with_document("notes")]))
    cli("sync", suite())

    def cases():
        yield with_document("notes")
        assert "Deleted 1 run" in cli("prune", "--keep", 0).stdout
        yield ("b", "b")

    assert run_cases("callback:app.py:echo", cases(), repository=DB).passed == 2


def test_a_run_is_held_while_its_report_is_written_and_no_longer():
    write("late.py", PRUNE + "def render(report, **options):\n    prune()\n    return report['suite_run_id']\n")
    for _ in range(2):
        assert [cli("eval", suite(), "--format", "late:render").stdout.strip()] == ids()


@pytest.mark.parametrize("flag", ["--baseline", "--reuse"])
def test_an_earlier_run_is_held_by_the_command_that_uses_it(flag):
    earlier = run_suite(suite([("a", "a"), ("b", "b")]))
    process = spawn("eval", suite([("hang", "hang"), ("a", "a"), ("b", "x")]), flag, "latest", "--format", "html")
    wait_until(lambda: "'hang'" in calls())
    cli("prune", "--keep", 0)
    held = ids()
    write("mended", "")
    assert "</html>" in process.communicate()[0]
    assert (process.returncode, held[1:]) == (1, [earlier.id])


def test_a_call_from_python_lets_go_when_it_returns():
    with Repository() as repository:
        run_suite(suite(), baseline=run_suite(suite(), repository=repository), repository=repository)
        assert "Deleted 2 runs" in cli("prune", "--keep", 0).stdout


def test_a_download_outlasts_its_run():
    from aludel.pages.viewer import server

    stored = run_cases(str.lower, [(f"q{n}", f"q{n}") for n in range(250)], repository="runs.db")
    with closing(server.existing("runs.db")) as db:
        pieces = iter(server.exports.suite_run(server.runs.get(db, stored.id)).pieces)
        start = next(pieces)
        cli("prune", "--keep", 0, "--db", "runs.db")
        assert len(json.loads(start + "".join(pieces))["suite_run"]["results"]) == 250


def steps_to_prune(size):
    path = os.path.abspath(f"{size}.db")
    with Repository(path) as repository:
        last = run_suite(suite([with_document(f"text {n}", f"d{n}") for n in range(size)]), repository=repository)
        for _ in range(size):
            last = run_cases(str.lower, [("a", "a")], repository=repository, baseline=last)
        run_suite(suite(), repository=repository)
    steps = []
    with closing(Database(path)) as db:
        with db.write() as connection:
            connection.set_progress_handler(lambda: steps.append(1), 10)
        assert len(pruning.prune(db, 0, None, False)) == size + 2
        assert db.read("SELECT count(*) FROM blobs") == [(0,)]
    return len(steps)


def test_pruning_takes_steps_in_proportion_to_what_is_stored():
    assert steps_to_prune(120) < 5 * steps_to_prune(30)


def crowd(evals, size):
    """Start the commands beside a looping prune, and return each one's status."""
    path = suite([(f"q{n}", f"q{n}") for n in range(size)])
    cli("eval", path)
    done, pruned = threading.Event(), []

    def loop():
        while not done.is_set():
            pruned.append(run(*COMMAND, "prune", "--keep", 1).returncode)

    pruner = threading.Thread(target=loop)
    pruner.start()
    try:
        write("other.py", "def echo(text): return text")
        commands = [["eval", path]] * evals + [["eval", path, "--reuse", "latest"]]
        commands += [["matrix", path, "--provider", "callback:app.py:echo", "--provider", "callback:other.py:echo"]]
        statuses = [json.loads(one.communicate()[0])["status"] for one in [spawn(*command) for command in commands]]
    finally:
        done.set()
        pruner.join()
    assert set(pruned) == {0}
    return statuses


def test_every_command_beside_a_looping_prune_ends_with_its_report():
    assert crowd(3, 300) == ["passed"] * 5


def test_a_command_that_only_reads_leaves_an_old_database_as_it_is():
    with closing(sqlite3.connect("old.db")) as db:
        db.executescript((ROOT / "tests/stored/database-12.sql").read_text())
    before = Path("old.db").read_bytes()
    for command in (
        "list",
        "report latest",
        "export suite-run latest",
        "compare latest latest",
        "prune --keep 0 --dry-run",
    ):
        assert run(*COMMAND, *command.split(), "--db", "old.db").returncode < 2
        assert Path("old.db").read_bytes() == before


def test_a_copy_gets_the_write_ahead_log_again():
    run_suite(suite())
    query("VACUUM INTO 'copy.db'")
    run_suite("suite.json", repository="copy.db")
    with closing(sqlite3.connect("copy.db")) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)


@pytest.mark.skipif(not hasattr(sqlite3.Connection, "setlimit"), reason="needs Python 3.11")
def test_neighbouring_cases_may_together_pass_what_one_value_holds():
    texts = [f"q{n} " + "long " * 10_000 * (n % 3) for n in range(30)]
    with Repository() as repository:
        stored = run_cases(str.upper, [(text, text.split()[0]) for text in texts], repository=repository)
        with repository._db.write() as connection:
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 500_000)  # In place of 1 GB.
        assert [result["output"] for result in stored.results] == [text.upper() for text in texts]


@pytest.mark.parametrize("options", [{}, {"samples": 3}, {"samples": 3, "reducer": "majority"}])
def test_list_counts_a_killed_run_without_deciding_it(options, monkeypatch, capfd):
    from aludel.cli import main
    from aludel.repository.stored_run import StoredRun

    from ..support import cases, scripted

    stored = run_cases(scripted, cases("yyy", "nyy", "yne", "eee", "yyy", "yyy"), repository=DB, **options)
    retry(stored, cases=["0", "1"], provider=scripted)
    with closing(sqlite3.connect(DB)) as db, db:
        db.execute("UPDATE runs SET outcome = NULL, completed_at = NULL")
        db.execute("DELETE FROM attempts WHERE position = 5 AND number = 1")
    decided = report("report", "latest", code=1)
    monkeypatch.setattr(StoredRun, "tally", None)
    assert main(["list", "--format", "json"]) == 0
    (listed,) = json.loads(capfd.readouterr().out)
    assert (listed["status"], listed["passed"], listed["total"]) == ("unavailable", decided["summary"]["passed"], 6)
