"""eval with several files."""

import json
import re
import signal
from pathlib import Path

import pytest
from junitparser import JUnitXml

from ..support import calls, cli, rate, refusal, report, spawn, suite, wait_until, write

PAID = "from aludel import Response\ndef ask(text): return Response(text, cost_usd=1, latency_ms=250)"


def named(name, cases=None, /, **keys):
    return suite(path=f"{name}/suite.json", **{"name": name, "cases": cases, **keys})


def stored():
    return [run for run in cli("list", "runs").stdout.splitlines() if re.search("passed|failed|unavailable", run)]


@pytest.mark.parametrize("pretty", [[], ["--pretty"]])
def test_each_suite_is_an_ordinary_run_and_all_must_pass(pretty):
    red, green = named("red", [("x", "y")]), named("green")
    done = cli("eval", red, *pretty, green, code=1)
    both = json.loads(done.stdout)
    assert (both["type"], both["status"]) == ("aludel_suites", "failed")
    alone = [
        json.loads(cli("report", run["suite_run_id"], code=code).stdout)
        for run, code in zip(both["runs"], (1, 0), strict=True)
    ]
    assert both["runs"] == alone
    assert re.fullmatch(r"Suite red \(run \w+\) failed: .*\nSuites failed: 1/2 passed\n", done.stderr)
    assert not pretty or done.stdout == json.dumps(both, indent=2) + "\n"
    assert report("eval", green, named("other"))["status"] == "passed"
    assert report("eval", green)["type"] == "aludel_eval"


@pytest.mark.parametrize(
    ("keys", "flags", "words"),
    [
        ({"cases": []}, [], "b/suite.json: the suite has no cases"),
        ({"polcy": {}}, [], "b/suite.json:"),
        ({"provider": "openai:model"}, [], "OPENAI_API_KEY"),
        ({"provider": "callback:app.py:absent"}, [], "b/suite.json:"),
        ({"assertions": [{"type": "rubric_judge", "template": "safety"}]}, [], "judge"),
        ({"name": "a"}, [], "b/suite.json: a/suite.json also has a suite named"),
        ({}, ["./a/suite.json"], "given twice"),
        ({}, ["b"], "is a folder"),
        ({}, ["absent.json"], "absent.json"),
        ({}, ["--case", "hello"], "b/suite.json: There is no case"),
        ({}, ["--where", "k=v"], "b/suite.json: The selection matches no case"),
        ({}, ["--baseline", "latest"], "b/suite.json: This suite has no whole"),
        ({}, ["--baseline", "run.json"], "give latest or tag:NAME"),
        ({}, ["--reuse", "0123abcd"], "give latest or tag:NAME"),
        ({}, ["--format", "html"], "shows one suite"),
        ({}, ["--format", "junt"], "unknown"),
        ({}, ["--file", "a/suite.json"], "leave them out"),
        ({}, ["--output", "b/suite.json"], "reads it"),
    ],
)
def test_every_file_is_checked_before_the_first_call(keys, flags, words):
    first = named("a", [{"id": "hello", "input": "hi", "expected": "hi", "metadata": {"k": "v"}}])
    cli("eval", first)
    assert words in refusal("eval", first, named("b", [("x", "x")], **keys), *flags)["message"]
    assert (len(calls()), len(stored())) == (1, 1)


def test_a_tag_and_latest_mean_each_suites_own_run():
    files = named("a"), named("b", [("x", "x")])
    tagged = [run["suite_run_id"] for run in report("eval", *files, "--tag", "main")["runs"]]
    newer = [run["suite_run_id"] for run in report("eval", *files)["runs"]]
    for reference, ids in (("latest", newer), ("tag:main", tagged)):
        runs = report("eval", *files, "--baseline", reference, "--reuse", reference, "--offline", code=1)["runs"]
        assert all(run_id in json.dumps(run["comparison"]) for run, run_id in zip(runs, ids, strict=True))
    assert len(calls()) == 4


def test_one_budget_covers_all_and_retry_finishes_the_rest():
    write("paid.py", PAID)
    files = [named(name, [("x", "x"), ("y", "y")], provider="callback:paid:ask") for name in "abc"]
    found = report("eval", *files, "--max-cost", "3", code=1)
    assert (found["status"], [run["summary"]["passed"] for run in found["runs"]]) == ("unavailable", [2, 1, 0])
    cli("retry", found["runs"][2]["suite_run_id"])


def test_a_wrong_key_leaves_the_other_suites_reported(server):
    server.script = lambda _: (401, {})
    done = cli("eval", named("a", provider=server.provider()), named("b"), code=1)
    assert [run["status"] for run in json.loads(done.stdout)["runs"]] == ["unavailable", "passed"]
    assert "check the key" in done.stderr


def test_a_cost_that_is_unknown_stops_that_suite():
    write("paid.py", PAID)
    done = cli("eval", named("unpriced"), named("b", provider="callback:paid:ask"), "--max-cost", "5", code=1)
    assert [run["status"] for run in json.loads(done.stdout)["runs"]] == ["unavailable", "passed"]
    assert re.match(r"Suite unpriced \(run \w+\) stopped: --max-cost cannot hold", done.stderr)


def test_ctrl_c_writes_what_there_is_and_says_how_to_continue():
    process = spawn("eval", named("a"), named("b", [("hang", "hang")]), named("c"), "--output", "out.json")
    wait_until(lambda: len(calls()) == 2)
    process.send_signal(signal.SIGINT)
    stderr = process.communicate(timeout=60)[1]
    runs = json.loads(Path("out.json").read_text())["runs"]
    assert (process.returncode, [run["status"] for run in runs]) == (130, ["passed", "unavailable", "unavailable"])
    assert re.findall(r"aludel retry (\w+)", stderr) == [run["suite_run_id"] for run in runs[1:]]
    write("mended", "")
    for run in runs[1:]:
        cli("retry", run["suite_run_id"])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("app", ["import word\ndef ask(text):", "def ask(text):\n    import word"])
def test_each_suite_runs_its_own_code(app, order):
    files = []
    for name, folder, word, provider in (
        ("a", "a", "alpha", "bot.py"),
        ("b", "b", "beta", "bot.py"),
        ("c", "c", None, "bot.py"),
        ("d", ".", "root", "bot"),
    ):
        write(f"{folder}/bot.py", f"{app}\n    return word.WORD + ' {name}x'")
        if word:
            write(f"{folder}/word.py", f"WORD = {word!r}")
        files.append(named(name, [("x", f"{word or 'root'} {name}x")], provider=f"callback:{provider}:ask"))
    cli("eval", *files[::order])


def test_junit_has_a_testsuite_for_each_and_its_totals_add_up():
    write("paid.py", PAID)
    mixed = [("x", "x"), ("y", "z"), ("raise", "raise")]
    files = (
        named("a<", mixed),
        named("b", mixed[:2], policy=rate(0.5), provider="callback:paid:ask"),
        named("c", mixed[:2], policy=rate(1)),
    )
    cli("eval", *files, "--format", "junit", "--output", "all.xml", code=1)
    xml = JUnitXml.fromfile("all.xml")

    def totals():
        return [(one.tests, one.failures, one.errors, one.skipped) for one in (xml, *xml)]

    written = totals()
    assert [one.name for one in xml] == ["a<", "b", "c"]
    assert xml.time == pytest.approx(sum(one.time for one in xml))
    xml.update_statistics()
    assert written == totals()
    assert written == [(8, 3, 1, 1), (3, 1, 1, 0), (2, 0, 0, 1), (3, 2, 0, 0)]


def test_text_formats_follow_one_another():
    write("mine.py", "def line(report): return report['status'] + '\\n'")
    files = named("a", [("x", "y")]), named("b")

    def printed(format, **options):
        return cli("eval", *files, "--format", format, code=1, **options).stdout

    assert printed("mine.py:line") == "failed\npassed\n"
    assert re.findall(r"(?:^|\n\n)Suite (\w) on", printed("console")) == ["a", "b"]
    assert re.findall(r"(?:^|\n\n)## Gate (\w+)", printed("markdown")) == ["failed", "passed"]
    annotations = printed("github", env={"GITHUB_STEP_SUMMARY": "summary.md"})
    assert re.findall(r"^::(\w+)", annotations, re.MULTILINE) == ["error", "notice", "notice"]
    assert re.findall(r"## Gate (\w+)", Path("summary.md").read_text()) == ["failed", "passed"]


def test_the_markdown_of_all_fits_in_one_comment():
    files = [named(name, [(f"{n} {'word ' * 20}end", "other") for n in range(400)]) for name in "ab"]
    assert len(cli("eval", *files, "--format", "markdown", code=1).stdout) < 65_536
