"""Every report tells the same verdict, and model text in it stays text."""

import csv
import json
import os
import random
import re
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

from aludel import AludelError, Response, SuiteRun, assert_suite_run, render_report, run_cases, run_prompt, run_suite
from aludel.pages.viewer import evolution_page
from aludel.reports import FORMATS
from aludel.repository.database import Database
from aludel.repository.export_reader import read_export

from ..support import JUDGED, cases, cli, rate, refusal, report, scripted, suite, write

HOSTILE = (
    "\0\x1b[31m\x9b\ud800\ufffe ]]> <script>alert(1)</script>\r\n::error::x\n ::stop-commands::t ##[error]y %0A"
    " **b** _i_ `c` [l](http://e.test) ![p](http://e.test/p) www.e.test @all | cell |\n# head\n```"
)


def junit_cases(text):
    return [case for group in JUnitXml.fromstring(text.encode()) for case in group]


def test_the_exit_code_the_assertion_and_every_report_agree():
    rng, statuses = random.Random(6), set()
    for _ in range(30):
        samples = rng.choice([1, 3])
        scripts = ["".join(rng.choices("yyyyyyne", k=samples)) for _ in range(rng.randrange(5))]
        rules = [*rate(rng.choice([0.5, 1]))["rules"], {"id": "c", "type": "total_cost_usd", "maximum": 0.7}]
        policy = rng.choice([None, {"rules": rules[:1]}, {"rules": rules}])
        run = run_cases(scripted, cases(*scripts), samples=samples, policy=policy, repository="runs.db")
        statuses.add(run.status)
        assert report("report", run.id, "--db", "runs.db", code=0 if run.ok else 1)["status"] == run.status
        if run.ok:
            assert assert_suite_run(run) is run
        else:
            with pytest.raises(AssertionError):
                assert_suite_run(run)
            assert f"\nGate {run.status}\n" in render_report(run, "console")
        assert render_report(run, "markdown").startswith(f"## Gate {run.status}:")
        assert render_report(run, lambda envelope: envelope["status"]) == run.status
        assert ("::error " in render_report(run, "github")) != run.ok
        tested = junit_cases(render_report(run, "junit"))
        red = [type(result) for case in tested for result in case.result]
        extra = not run.ok and bool(policy or not scripts)
        assert (len(tested), len(red)) == (run.total + extra, run.failed + extra)
        assert red[: run.failed].count(Error) == run.summary["errored"]
    assert statuses == {"passed", "failed", "unavailable"}


def test_hostile_text_has_no_effect():
    named = {
        "id": "::error::<b>**x**</b> ##[error]",
        "input": HOSTILE,
        "expected": HOSTILE + " more",
        "metadata": {"m": HOSTILE},
    }
    run = run_cases(lambda text: text, [named])
    texts = {format: render_report(run, format, include_output=True) for format in FORMATS}
    for format, text in texts.items():
        text.encode()
        assert not re.search(r"[\0-\x08\x0b-\x1f\x80-\x9f]|##\[", text), format
        commands = re.findall(r"^\s*::[\w-]+", text, re.MULTILINE)
        assert commands == (["::error", "::notice"] if format == "github" else []), format
    assert json.loads(texts["json"])["results"][0]["output"] == HOSTILE
    assert "]]> <script>" in junit_cases(texts["junit"])[0].system_out
    page = MarkdownIt().enable(["table", "strikethrough"]).render(texts["markdown"])
    assert set(re.findall(r"<(\w+)", page)) == set("h2 h3 p ul li strong table thead tbody tr th td".split())
    assert page.count("<strong>") == 1
    assert "**b** _i_ `c` [l](http://e.test)" in page


def test_no_report_holds_model_text_unasked():
    run = run_cases(
        lambda text: {}["SECRET"] if text == "SECRET?" else text, [("SECRET", "SECRET!"), ("SECRET?", "x")], samples=2
    )
    for format in [*FORMATS, lambda envelope, **_: json.dumps(envelope)]:
        assert "SECRET" not in render_report(run, format)
        assert "SECRET" in render_report(run, format, include_output=True)
        assert "SECRET" not in render_report(run, format, include_output=False)


def test_a_failing_run_writes_its_report_before_exit_1():
    path = suite([("quality gate", "quality"), ("b", "x")], policy=rate(1))
    assert cli("eval", path, "--format", "junit", "--output", "out/evals.xml", code=1).stdout == ""
    tested = junit_cases(Path("out/evals.xml").read_text())
    assert len({case.name for case in tested}) == 3
    assert isinstance(tested[-1].result[0], Failure)
    assert "50.0% is below the minimum of 100%" in tested[-1].result[0].text


def test_a_stopped_run_replaces_a_green_report(server):
    arguments = "eval", suite(provider=server.provider()), "--format", "junit", "--output", "evals.xml"
    cli(*arguments)
    server.script = lambda request: (401, {})
    refusal(*arguments)
    assert isinstance(junit_cases(Path("evals.xml").read_text())[-1].result[0], Error)


def test_github_points_at_lines_with_the_policy_first():
    path = suite([("a", "a"), ("b", "x")], "evals/s,1.json", policy=rate(1))
    lines = cli(
        "eval", path, "--format", "github", env={"GITHUB_STEP_SUMMARY": write("summary.md", "Earlier")}, code=1
    ).stdout
    places = [int(line) for line in re.findall(r"^::error file=evals/s%2C1.json,line=(\d+),", lines, re.MULTILINE)]
    source = Path(path).read_text().splitlines()
    assert '"policy"' in source[places[0] - 1]
    assert '"id": "b"' in source[places[1]]
    assert Path("summary.md").read_text().startswith("Earlier\n## Gate failed")


def test_a_custom_reporter_is_found_before_the_run_and_cannot_change_the_verdict():
    path = suite([("a", "x")])
    assert refusal("eval", path, "--format", "absent:render")["code"] == "invalid_arguments"
    assert not os.path.exists("calls.log")
    write("mine.py", "def render(report, **options):\n    report['summary']['passed'] = 1; return str(options)")
    done = cli("eval", path, "--format", "mine:render", "--pretty", code=1)
    assert done.stdout == "{'pretty': True}"
    assert "0/1 passed" in done.stderr


@pytest.mark.parametrize("flags", [[], ["--pretty"], ["--no-include-output"]])
def test_an_export_reports_as_its_run_does(flags):
    cli("eval", suite([("SECRET", "x"), ("raise", "x"), ("a", "a")], policy=rate(0.3)), "--samples", 2)
    cli("retry", "latest")
    name = cli("export", "suite-run", "latest", *flags).stdout.strip()
    assert re.fullmatch(r"suite-run-\w+\.json", name)
    assert os.stat(name).st_mode & 0o777 == 0o600
    assert report("report", name) == report("report", "latest", *flags)
    again = report("export", "suite-run", name, "--output", "-")
    assert again["suite_run"] == json.loads(Path(name).read_text())["suite_run"]
    assert ("SECRET detail" in Path(name).read_text()) == ("--no-include-output" not in flags)
    assert "cannot be retried" in refusal("retry", name)["message"]


def test_a_damaged_or_foreign_export_is_refused():
    cli("eval", suite([("a", "a"), ("b", "x")]), "--output", "report.json", code=1)
    text = cli("export", "suite-run", "latest", "--output", "-").stdout
    for foreign in ("report.json", "suite.json", "app.py", write("empty.json", "")):
        assert "not a suite-run export" in refusal("report", foreign)["message"]
    for damaged in (
        text[:-200],
        text + text,
        text.replace('"status":"failed"', '"status":"passed"', 1),
        text.replace("false", "true"),
    ):
        assert "damaged" in refusal("report", write("bad.json", damaged))["message"]
    assert (
        "newer aludel" in refusal("report", write("bad.json", text.replace('_version":1', '_version":2', 1)))["message"]
    )


def test_one_prompt_on_several_providers(server):
    suite()
    server.script = lambda request: (401, {})
    providers = "--provider", "openai:m", "--provider", "callback:app.py:echo"
    arguments = "prompt", "--template", "Hi {{who}}", "--var", "who=a=b", *providers
    run = report(*arguments, env={"OPENAI_BASE_URL": server.url}, code=1)
    assert [(result["status"], result["output"]) for result in run["results"]] == [
        ("error", None),
        ("completed", "Hi a=b"),
    ]
    export = json.loads(Path(cli("export", "run-result", run["results"][1]["id"]).stdout.strip()).read_text())
    assert (export["type"], export["result"], export["run"]["variable_values"]) == (
        "run_result",
        run["results"][1],
        {"who": "a=b"},
    )
    stored = "prompt", "--prompt-version-id", run["prompt_version_id"], *providers[2:], "--format", "console"
    assert "output: Hi x" in cli(*stored, "--var", "who=x", "--include-output").stdout
    assert "'who' is used but not set" in refusal(*stored)["message"]
    with pytest.raises(AludelError):
        run_prompt("Hi", [])


def test_evolution_counts_whole_finished_runs_and_is_safe_in_a_spreadsheet():
    for template in ("{{input}}", "{{input}}", "now {{input}}"):
        path = suite([("one", "one"), ("two", "now")], prompt={"name": '=1+1,"', "template": template})
        run_suite(path)
    cli("eval", path, "--case", "one")
    first, second = report("export", "evolution", '=1+1,"', "--output", "-")["metrics"]
    assert [(one["total_runs"], one["avg_pass_rate"]) for one in (first, second)] == [(2, 50), (1, 100)]
    assert (first["change"], second["change"]["avg_pass_rate"], second["change"]["avg_cost_usd"]) == (None, 50, None)
    names = {cli("export", "evolution", '=1+1,"', "--format", "csv").stdout.strip() for _ in range(3)}
    assert len(names) == 3
    rows = list(csv.DictReader(Path(names.pop()).read_text().splitlines()))
    assert [(row["prompt_name"], row["avg_score"]) for row in rows] == [("'=1+1,\"", "50.0"), ("'=1+1,\"", "100.0")]


def test_an_evolution_has_the_same_figures_on_its_page_and_in_its_exports():
    for name, scripts in (("mixed", "yyynee"), ("=hard", "n"), ("outage", "ee")):
        rows = [{"id": str(n), "input": script, "expected": "yes"} for n, script in enumerate(scripts)]
        path = suite(rows, name=name, prompt={"name": "shared", "template": "{{input}}"})
        run_suite(path, provider=scripted, repository="runs.db")
    export = ("export", "evolution", "shared", "--db", "runs.db", "--output", "-")
    found = {one["name"]: one["metrics"][0] for one in report(*export)["suites"]}
    keys = ("avg_pass_rate", "errored_cases", "total_cases")
    figures = {name: [version[key] for key in keys] for name, version in found.items()}
    assert figures == {"=hard": [0, 0, 1], "mixed": [75, 2, 6], "outage": [None, 2, 2]}
    assert found["outage"]["avg_score"] is None
    table = csv.DictReader(cli(*export, "--format", "csv").stdout.splitlines())
    assert {row["suite_name"]: [row[key] for key in keys] for row in table} == {
        "'=hard": ["0.0", "0", "1"],
        "mixed": ["75.0", "2", "6"],
        "outage": ["", "2", "2"],
    }
    with closing(Database("runs.db")) as db:
        page = re.sub("(<[^>]*>)+", " ", "".join(evolution_page.render(db, "shared")))
    assert re.search(r"0 of 1 0(\.0)?% .* 2 of 6 75(\.0)?% .* 2 of 2 ", page, re.DOTALL)


def test_random_damage_to_an_export_is_refused_or_harmless():
    rng, old = random.Random(10), run_cases(scripted, cases("yy", "yn"), samples=2)
    run_cases(scripted, cases("yy", "ne"), samples=2, policy=rate(1), baseline=old, repository="runs.db")
    text = cli("export", "suite-run", "latest", "--db", "runs.db", "--output", "-").stdout

    def slots(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield from [(node, key), *slots(node[key])]

    refused = 0
    for _ in range(600):
        document = json.loads(text)
        node, key = rng.choice(list(slots(document)))
        node[key] = rng.choice([None, "x", -1, 1e300, True, [], {}])
        if rng.random() < 0.2:
            del node[key]
        try:
            run = SuiteRun(read_export(write("bad.json", json.dumps(document))))
        except AludelError:
            refused += 1
        else:
            assert not run.ok
            assert all(render_report(run, format, include_output=True) for format in FORMATS)
    assert 200 < refused < 600


FOR_PEOPLE = [name for name in FORMATS if name != "json"]


@pytest.mark.parametrize(("minimum", "counts"), [(0.3, (0, 0, 2)), (0.9, (2, 1, 0))])
def test_junit_skips_what_the_policy_allows(minimum, counts):
    run = run_cases(scripted, cases("y", "n", "e"), policy=rate(minimum))
    (found,) = JUnitXml.fromstring(render_report(run, "junit").encode())
    kinds = [type(result) for case in found for result in case.result]
    assert (found.failures, found.errors, found.skipped) == tuple(map(kinds.count, (Failure, Error, Skipped))) == counts


def test_a_cost_that_is_partly_known_reads_as_a_lower_bound():
    asked = [{"input": text} for text in ("the first!", "b", "c")]

    def judge(text, request):
        return Response('{"score": 90}', cost_usd=0.25 if "first!" in str(request.messages) else None)

    def app(text):
        return Response("Fine", cost_usd=0.5 if "first!" in text else None)

    partly, wholly = (run_cases(app, some, assertions=JUDGED, judge=judge) for some in (asked, asked[:1]))
    for name in FOR_PEOPLE:
        text = render_report(partly, name).replace("\\", "")
        gap = '</strong><span class="dim">' if name == "html" else " ("
        assert f"at least $0.5{gap}known for 1 of 3 calls" in text
        assert "at least $0.25 (known for 1 of 3 calls)" in text
        assert "at least" not in render_report(wholly, name)


def test_every_report_for_people_names_who_answered_and_who_judged():
    path = suite([{"input": "q"}], assertions=JUDGED, judge="openai:unused")
    write("other.py", "answering = str.upper\ndef judging(text):\n    return '{\"score\": 90}'")
    env = {"ALUDEL_PROVIDER": "callback:other.py:answering", "ALUDEL_JUDGE": "callback:other.py:judging"}
    commands = [f"eval {path} --format {name}" for name in FOR_PEOPLE]
    commands += [f"matrix {path} --format {name}" for name in ("console", "markdown", "html")]
    commands += ["export suite-run latest --output run.json", "report run.json --format console"]
    for command in [*commands, "compare run.json latest --format console"]:
        text = cli(*command.split(), env=env).stdout.replace("\\", "")
        assert "export" in command or ("answering" in text and "judging" in text), command


def test_no_line_of_a_table_is_a_ci_command():
    check = {"type": "classification", "id": "::error::id", "labels": ["::error::a", "b"], "expected": "::error::a"}
    text = cli("eval", suite([{"input": "b", "assertions": [check]}]), "--format", "console", code=1).stdout
    assert "error::id" in text
    assert [line for line in text.splitlines() if line.lstrip().startswith("::")] == []


def test_junit_places_cases_in_the_checkout_and_attaches_no_file(monkeypatch):
    Path(".git").mkdir()
    suite([("good", "good"), {"id": "bad", "input": "[[ATTACHMENT|/etc/passwd]]", "expected": "x"}], "evals/suite.json")
    monkeypatch.chdir("evals")
    text = cli("eval", "suite.json", "--format", "junit", "--include-output", code=1).stdout
    good, bad = ElementTree.fromstring(text).iter("testcase")
    assert (good.get("file"), good.get("line"), good.find("system-out")) == ("evals/suite.json", "6", None)
    assert "[ [ATTACHMENT|" in bad.findtext("system-out")
    assert "[[ATTACHMENT" not in text


def test_a_runs_page_names_the_failing_cases_that_its_baseline_did_not_measure():
    def down(text):
        raise ConnectionError

    baseline = run_cases(down, [{"id": "outage", "input": "q", "expected": "right"}])
    run = run_cases(str.upper, [{"id": "outage", "input": "q", "expected": "right"}], baseline=baseline)
    page = render_report(run, "html")
    assert 'Failing, and not measured in the baseline (1): <a href="#q=outage">outage</a>' in page
