"""What a release stored opens, whole, in every later one. Add to ``stored/`` for a new format; never edit it."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from aludel import run_cases

from ..support import ROOT, cli, report, suite, write

STORED = ROOT / "tests/stored"


def holds(new, old):
    """Whether ``new`` has all that ``old`` has. A later release may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def exported(run):
    return report("export", "suite-run", run, "--output", "-", "--db", "old.db")["suite_run"]


@pytest.mark.parametrize("path", sorted(STORED.glob("suite-run-*.json")), ids=lambda path: path.name)
def test_an_export(path):
    then = json.loads(path.read_text())["suite_run"]
    for result in then["results"]:
        if result.get("accepted", ()) is None:  # An export without outputs has only a blank in place of these.
            del result["accepted"]
    assert holds(exported(path), then)


def restore(name):
    with closing(sqlite3.connect("old.db")) as db:
        db.executescript((STORED / name).read_text())


@pytest.mark.parametrize("tag", ["confirmed", "log"])
def test_a_database_with_rows_in_their_short_forms(tag):
    restore("database-27.sql")
    assert holds(exported(f"tag:{tag}"), json.loads((STORED / f"suite-run-1-{tag}.json").read_text())["suite_run"])


@pytest.mark.parametrize("tag", ["strict", "messages", "unfilled", "latency", "zero", "labels", "replayed"])
def test_a_run_that_would_now_be_refused_or_red_keeps_its_verdict_and_its_warnings(tag):
    restore("database-27-warnings.sql")
    path = STORED / f"suite-run-1-{tag}.json"
    then = json.loads(path.read_text())["suite_run"]
    assert holds(exported(f"tag:{tag}"), then)
    for run in (f"tag:{tag}", path):
        for format in ("console", "markdown", "html", "junit", "github"):
            shown = cli("report", run, "--format", format, "--db", "old.db", code=int(tag == "strict")).stdout
            assert all(warning["code"] in shown for warning in then["warnings"])


@pytest.mark.parametrize("was_killed", [False, True])
def test_a_database_with_a_baselines_scores(was_killed):
    restore("database-27-scores.sql")
    if was_killed:  # Then it is decided again, from the counts that it keeps of its baseline.
        with closing(sqlite3.connect("old.db")) as db, db:
            db.execute("UPDATE runs SET outcome = NULL")
    now, then = exported("tag:accepted"), json.loads((STORED / "suite-run-1-accepted.json").read_text())["suite_run"]
    if was_killed:  # That release named no case for a fall in score.
        del then["comparison"]["fell_most"]
    assert holds(now, then)


@pytest.mark.parametrize("tag", ["every", "sampled", "retried", "transcript", "merged", "cell", "calibration"])
def test_a_database_with_every_type_of_check_and_of_run(tag):
    restore("database-27-every-check.sql")
    assert holds(exported(f"tag:{tag}"), json.loads((STORED / f"suite-run-1-{tag}.json").read_text())["suite_run"])


@pytest.mark.parametrize("tag", ["produced", "trace"])
def test_a_database_with_all_that_an_app_produced(tag):
    restore("database-28.sql")
    assert holds(exported(f"tag:{tag}"), json.loads((STORED / f"suite-run-1-{tag}.json").read_text())["suite_run"])


@pytest.mark.parametrize("was_killed", [False, True])
def test_a_database_with_a_baselines_judges_and_a_call_whose_arguments_are_unknown(was_killed):
    restore("database-28-judges.sql")
    if was_killed:
        with closing(sqlite3.connect("old.db")) as db, db:
            db.execute("UPDATE runs SET outcome = NULL")
    now = exported("tag:judges")
    assert now["comparison"]["reason"].endswith("The judge changed")
    assert holds(now, json.loads((STORED / "suite-run-1-judges.json").read_text())["suite_run"])


def test_a_database_of_the_first_release():
    with closing(sqlite3.connect("old.db")) as db:
        db.executescript((STORED / "database-12.sql").read_text())
        (result_id,) = db.execute("SELECT id FROM prompt_results").fetchone()
    runs = report("list", "--format", "json", "--db", "old.db")
    assert [(run["suite"], run["status"]) for run in runs] == [("support", "passed")] * 2 + [("extraction", "passed")]
    assert holds(exported("latest"), json.loads((STORED / "suite-run-1.json").read_text())["suite_run"])
    assert (
        report("export", "run-result", result_id, "--output", "-", "--db", "old.db")["result"]["output"]
        == "Hi &lt;you&gt;"
    )
    shutil.copytree(ROOT / "examples/extraction", "extraction")  # Its documents come from the database.
    shutil.rmtree("extraction/invoices")
    assert report("retry", runs[2]["id"], "--case", "lamps", "--db", "old.db")["summary"]["passed"] == 2


def test_a_suite_file_gives_the_report_that_it_gave():
    def steady(value):
        """Without what differs from one run to the next."""
        if isinstance(value, dict):
            return {key: steady(item) for key, item in value.items() if not key.endswith(("_ms", "suite_run_id"))}
        return [steady(item) for item in value] if isinstance(value, list) else value

    now = report("eval", shutil.copy(STORED / "suite-file-1.yaml", "."))
    assert holds(now, steady(json.loads((STORED / "report-2.json").read_text())))


def test_ids_and_call_keys_are_those_of_the_first_release():
    suite()
    case = {"input": "y", "variables": {"n": 1}, "documents": [write("notes.txt", "one")], "expected": "yes"}
    result = run_cases("callback:app.py:echo", [case], prompt={"system": "S"}).results[0]
    assert result["test_case_id"] == "case-b4753bb2ad42"
    assert result["artifacts"]["calls"][0]["key"] == "5a03486811f70a8a3df12ed438d82b59"
