"""A known failure keeps the build green, and hides nothing else."""

from xml.etree import ElementTree

import pytest

from aludel import Case, render_report, run_cases, run_suite

from ..support import cli, rate, report, scripted, suite, write


def drawn(script, **options):
    """A capital letter is a case that is marked as a known failure."""
    cases = [
        Case(id=n, input=step.lower(), expected="yes", known_failure="a bug" if step.isupper() else None)
        for n, step in enumerate(script)
    ]
    return run_cases(scripted, cases, **options)


@pytest.mark.parametrize(
    ("script", "status", "known"),
    [("yN", "passed", 1), ("yNn", "failed", 1), ("yE", "failed", 0), ("NN", "unavailable", 2), ("yY", "passed", 0)],
)
def test_the_gate(script, status, known):
    run = drawn(script)
    assert (run.status, run.summary["known_failures"]) == (status, known)


def test_it_counts_as_failed_in_every_rate_and_rule():
    run = drawn("yN", policy=rate(1))
    assert (run.status, run.failed, run.summary["pass_rate"]) == ("failed", 1, 50)


def test_reports_skip_it_and_say_when_it_passes():
    run = drawn("yNY")
    junit = ElementTree.fromstring(render_report(run, "junit"))
    assert (junit.get("failures"), junit.get("skipped")) == ("0", "1")
    assert "a bug" in junit.find(".//skipped").text
    for format in ("console", "markdown", "github", "html", "junit"):
        assert "Known failures that now pass" in render_report(run, format)


def test_a_column_marks_only_the_rows_with_a_reason_and_survives_an_export():
    write("t.csv", "input,expected,known_failure\na,a,\nb,x,a bug\nc,c,no\n")
    assert report("eval", suite("t.csv"))["summary"]["known_failures"] == 1
    cli("export", "suite-run", "latest", "--no-include-output", "--output", "run.json")
    assert "now pass" not in cli("report", "run.json", "--format", "console").stdout


def test_python_selects_cases_as_the_flags_do():
    path = suite([{"id": name, "input": name, "expected": name, "metadata": {"n": n}} for n, name in enumerate("abc")])
    assert [result["test_case_id"] for result in run_suite(path, cases=["a", "c"], where={"n": 2}).results] == ["c"]
