"""The shell steps of the recipes in examples/ci, in the order in which CI would run them."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from junitparser import JUnitXml

from .support import ROOT, cli, run

BOT = Path("examples/support/bot.py")


@pytest.fixture(autouse=True)
def checkout(sandbox):
    shutil.copytree(ROOT / "examples", "examples")


def shell(script):
    return run("bash", "-e", "-c", script, env={"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"})


def applies(condition, event, is_green):
    """GitHub skips a step after a failure, unless its condition asks about the job's status."""
    if not is_green and "cancelled()" not in condition:
        return False
    text = condition.strip("${} ").replace("&&", "and").replace("!cancelled()", "True")
    text = text.replace("github.event_name", repr(event))
    return eval(text, {"hashFiles": lambda path: "hash" if Path(path).exists() else ""})


def job(event):
    """Run the workflow on a clean machine that shares only the cache. Return its exit code and its log."""
    shutil.rmtree(".aludel", ignore_errors=True)
    Path("baseline.json").unlink(missing_ok=True)
    code, log = 0, ""
    for step in yaml.safe_load(Path("examples/ci/baseline.yml").read_text())["jobs"]["evals"]["steps"]:
        if not applies(step.get("if", "True"), event, code == 0):
            continue
        if "cache/save" in step.get("uses", ""):
            shutil.copy(step["with"]["path"], "cache")
        elif "cache/restore" in step.get("uses", "") and Path("cache").exists():
            shutil.copy("cache", step["with"]["path"])
        elif "aludel" in step.get("run", ""):
            done = shell(step["run"])
            code, log = done.returncode, log + done.stdout + done.stderr
    return code, log


def break_the_answer_to(word):
    start = "    article = closest("
    BOT.write_text(BOT.read_text().replace(start, f'    question = "" if "{word}" in question else question\n{start}'))


def test_a_green_main_then_a_harmless_change_then_a_broken_case():
    assert job("push")[0] == 0
    BOT.write_text(BOT.read_text() + "\n# A comment.\n")
    code, log = job("pull_request")
    assert code == 0
    assert "no clear change" in log
    break_the_answer_to("reset")
    code, log = job("pull_request")
    assert code == 1
    assert log.splitlines()[0].endswith("::reset-link passed 10 of 10 in the baseline, and 0 of 20 now")


def test_a_red_main_is_still_the_baseline_for_the_change_that_mends_it():
    healthy = BOT.read_text()
    break_the_answer_to("gift")
    assert job("push")[0] == 1
    BOT.write_text(healthy)
    code, log = job("pull_request")
    assert code == 0
    assert "Now passing (1): gift-cards" in log


def test_a_main_that_cannot_run_leaves_the_older_baseline():
    job("push")
    older = Path("cache").read_text()
    BOT.write_text("syntax error")
    code, log = job("push")
    assert code == 2
    assert "::error title=aludel could not run::" in log
    assert Path("cache").read_text() == older


def test_a_main_whose_calls_all_errored_leaves_the_older_baseline():
    job("push")
    older = Path("cache").read_text()
    BOT.write_text(BOT.read_text().replace("    article = closest(", "    1 / 0\n    article = closest("))
    assert job("schedule")[0] == 1
    assert Path("cache").read_text() == older


def test_a_main_with_a_case_that_always_errors_is_red_and_says_that_it_saved_no_baseline():
    suite = Path("examples/support/suite.yaml")
    lenient = {"rules": [{"id": "floor", "type": "overall_pass_rate", "minimum": 0.5}]}
    suite.write_text(yaml.safe_dump({**yaml.safe_load(suite.read_text()), "policy": lenient}))
    start = "    article = closest("
    BOT.write_text(BOT.read_text().replace(start, f'    assert "reset" not in question\n{start}'))
    code, log = job("push")
    assert " passed: 1 errored" in log
    assert code == 1
    assert "::error::No baseline was saved" in log
    assert not Path("cache").exists()


def test_with_no_baseline_a_pull_request_says_so_and_keeps_the_other_rules():
    code, log = job("pull_request")
    assert code == 0
    assert "::warning::There is no baseline" in log
    break_the_answer_to("gift")
    assert job("pull_request")[0] == 1


def test_the_single_steps():
    github, gitlab = (yaml.safe_load(Path(f"examples/ci/{name}.yml").read_text()) for name in ("github", "gitlab"))
    assert shell(github[0]["run"]).returncode == 0
    assert shell(gitlab["evaluate"]["script"][0]).returncode == 0
    (cases,) = JUnitXml.fromfile(gitlab["evaluate"]["artifacts"]["reports"]["junit"])
    assert {case._elem.get("file") for case in cases} == {"examples/support/suite.yaml"}


def test_a_refusal_is_annotated_on_stderr_and_stays_one_command():
    done = cli("eval", "no\n::add-mask::file.json", "--format", "github", code=2)
    assert [line[:7] for line in done.stderr.splitlines() if line.startswith("::")] == ["::error"]
    assert done.stdout.startswith('{"type":"aludel_eval"')
