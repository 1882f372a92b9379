"""However a command ends, its exit code and its report say how."""

import json
import os
import shlex
import signal
import sys
from pathlib import Path

import pytest

from aludel import retry, run_suite
from aludel.cli import main

from ..support import APP, ROOT, calls, cli, refusal, report, spawn, suite, wait_until, write


def interrupt(ending, *arguments):
    """The words of the command that continues."""
    process = spawn(*arguments, "--output", "out.json")
    wait_until(lambda: "'hang'" in calls())
    process.send_signal(ending)
    said = process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert json.loads(Path("out.json").read_text())["status"] == "unavailable"
    write("mended", "")
    return shlex.split(said.partition("run: ")[2])[3:]


def test_sigterm_is_as_ctrl_c():
    assert report(*interrupt(signal.SIGTERM, "eval", suite([("hang", "hang")])))["status"] == "passed"


def test_sigterm_while_the_report_is_written_leaves_no_part_of_it():
    write("ends.py", "import os\ndef render(run, **options):\n    os.kill(os.getpid(), 15)\n    return 'text'\n")
    assert "retry" in cli("eval", suite(), "--format", "ends:render", "--output", "out/a.txt", code=130).stderr
    assert os.listdir("out") == []


def test_the_retry_after_an_interrupted_matrix_finishes_and_gates_every_cell():
    path = suite([("hang", "hang")], prompts={"good": "{{input}}", "poor": "no"})
    matrix = report(*interrupt(signal.SIGINT, "matrix", path), code=1)
    assert [cell["status"] for cell in matrix["cells"]] == ["passed", "failed"]


def test_a_retry_of_one_case_calls_no_other():
    first = run_suite(suite([("a", "a"), ("raise", "raise")]))
    retry(first, cases=["a"])
    assert calls() == ["'a'", "'raise'", "'a'"]


@pytest.mark.parametrize("error", [KeyError, RecursionError, SystemExit])
def test_an_unexpected_error_exits_2_without_its_words(error, monkeypatch, capfd):
    def fail(*arguments):
        raise error("SECRET")

    monkeypatch.setattr("aludel.cli.history_commands._list_records", fail)
    assert main(["list"]) == 2
    out, err = capfd.readouterr()
    assert error.__name__ in json.loads(out)["error"]["message"]
    assert "SECRET" not in out + err


def test_main_gives_back_stdout_and_sigterm(capfd):
    before = sys.stdout, signal.getsignal(signal.SIGTERM)
    assert main(["eval", suite(), "--output", "out.json"]) == 0
    assert (sys.stdout, signal.getsignal(signal.SIGTERM)) == before
    os.write(1, b"mine")
    assert capfd.readouterr().out == "mine"


def test_what_an_app_prints_at_exit_stays_out_of_the_report():
    path = suite()
    write("app.py", APP + "import atexit; atexit.register(print, 'bye')")
    assert report("eval", path)["status"] == "passed"


@pytest.mark.parametrize("key", ["pass_rate", "avg_cost_usd"])
def test_text_in_place_of_a_figure_is_a_damaged_export(key):
    export = json.loads((ROOT / "tests/stored/suite-run-1-confirmed.json").read_text())
    export["suite_run"]["comparison"]["changes"][key]["run"] = "much"
    assert "damaged" in refusal("report", write("a.json", json.dumps(export)), "--format", "markdown")["message"]


def test_a_result_over_the_limit_of_an_export_is_named(monkeypatch, capfd):
    monkeypatch.setattr("aludel.repository.export_reader.MAX_VALUE_CHARACTERS", 1000)
    write("a.json", json.dumps({"type": "suite_run", "suite_run": {"results": [{"output": "x" * 10**6}]}}))
    assert main(["report", "a.json"]) == 2
    assert "limit of 1,000 characters" in capfd.readouterr().err


def test_repeated_sigterms_do_not_lose_the_report():
    process = spawn("eval", suite([("hang", "hang")]), "--output", "out.json")
    wait_until(lambda: "'hang'" in calls())
    wait_until(lambda: process.send_signal(signal.SIGTERM) or process.poll() is not None)
    assert "retry" in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert json.loads(Path("out.json").read_text())["status"] == "unavailable"
