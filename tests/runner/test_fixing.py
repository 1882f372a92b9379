"""From a red run to a fix: failed cases run again, a run is accepted, and an app with a version is reused."""

import json
from pathlib import Path

import pytest

from aludel import AludelError, Provider, Response, run_cases, run_suite
from aludel.cli import main
from aludel.repository import pruning

from ..support import JUDGED, calls, cli, refusal, report, suite, write

ASKED = []


def ids(run):
    return [result["test_case_id"] for result in run.results]


def test_failed_cases_run_again_until_none_is_left():
    assert "no finished run" in refusal("eval", suite(), "--failed", "latest")["message"]
    whole = run_suite(suite([("a", "a"), ("b", "x"), ("c", "x")]))
    path = suite([("a", "a"), ("b", "b"), ("c", "x")])
    run_suite(suite(path="other/suite.json"))
    assert ids(run_suite(path, failed="latest")) == ["b", "c"]
    assert "whole, finished run with the tag" in refusal("eval", path, "--baseline", "tag:main")["message"]
    suite([("a", "a"), ("b", "b"), ("c", "c")])
    assert report("eval", path, "--failed", "latest", "--tag", "main")["selection"] == {"cases": ["c"]}
    assert "now run all of it" in refusal("eval", path, "--failed", "latest")["message"]
    refusal("eval", path, "--baseline", "tag:main")
    assert ids(run_suite(path, failed=whole, cases=["a", "b"])) == ["b"]
    assert "No selected case" in refusal("eval", path, "--failed", whole.id, "--case", "a")["message"]
    assert run_suite(path, baseline="latest").comparison["baseline_run_id"] == whole.id
    assert "one suite" in refusal("eval", path, "other/suite.json", "--failed", "latest")["message"]
    assert "of this suite" in refusal("eval", suite(name="new"), "--failed", whole.id)["message"]


def test_known_failures_and_cases_that_are_gone_are_named_and_left_out():
    known = [{"id": text, "input": text, "expected": "x", "known_failure": "open"} for text in ("k", "raise")]
    first = run_suite(suite([*known, ("gone", "x")]))
    done = cli("eval", suite(known), "--failed", first.id, code=1)
    assert json.loads(done.stdout)["selection"] == {"cases": ["raise"]}
    assert "known_failure" in done.stderr
    assert "gone" in done.stderr
    assert "nothing to run" in refusal("eval", suite(known[:1]), "--failed", first.id)["message"]


def test_pending_cases_run_again_and_an_unfinished_run_cannot_be_tagged():
    def app(text):
        return Response(text, cost_usd=1)

    cases = [{"id": text, "input": text, "expected": text} for text in "abc"]
    cut = run_cases(app, cases, max_cost=0.5, repository="a.db")
    assert ids(run_cases(app, cases, failed=cut)) == ["b", "c"]
    assert "unfinished" in refusal("tag", cut.id, "main", "--db", "a.db")["message"]


def test_retry_says_that_the_file_has_changed():
    run_suite(suite())
    write("app.py", Path("app.py").read_text())
    assert cli("retry", "latest").stderr == ""
    suite([("hello", "x")])
    assert "suite.json has changed" in cli("retry", "latest").stderr


def test_the_tag_command_accepts_a_fall_and_moves_a_tag():
    def baseline():
        return run_suite(path, baseline="tag:main").comparison["baseline_run_id"]

    good = run_suite(suite([(text, text) for text in "abcdef"]), tag="main")
    path = suite([(text, text) for text in "abcdef"], prompt="{{input}}", provider="callback:broken.py:app")
    write("broken.py", "def app(text): return '0'")
    red = run_suite(path, baseline="tag:main", tag="main")
    assert (red.comparison["verdict"], baseline()) == ("regressed", good.id)
    for run in (red, good, red):
        cli("tag", run.id, "main")
        assert baseline() == run.id
    cli("tag", "tag:main", "main", "--remove")
    assert baseline() == good.id
    assert "has no tag" in refusal("tag", red.id, "main", "--remove")["message"]
    cli("tag", red.id, "kept")
    newer = run_suite(path, tag="main")
    cli("prune", "--keep", 0)
    assert baseline() == newer.id
    assert '"tags":["kept"]' in cli("export", "suite-run", "tag:kept", "--output", "-").stdout.replace(" ", "")


def test_no_part_or_export_is_accepted_for_a_whole_run():
    path = suite([{"id": text, "input": text, "expected": text, "metadata": {"k": text}} for text in "ab"])
    cli("shard", path, "1/2", "--output", "shard.json")
    for run in ("latest", run_suite(path, cases=["a"]).id):
        assert "only part" in refusal("tag", run, "main")["message"]
    assert "export" in refusal("tag", "shard.json", "main")["message"]
    assert "same --where" in cli("tag", run_suite(path, where={"k": "a"}).id, "main").stderr
    refusal("eval", path, "--baseline", "tag:main")
    cli("eval", path, "--baseline", "tag:main", "--where", "k=a")


def test_a_run_that_is_tagged_during_a_prune_stays(monkeypatch):
    def tag_once_chosen(*arguments):
        groups = choose(*arguments)
        cli("tag", run.id, "main")
        return groups

    run, choose = run_suite(suite()), pruning._find_old_runs
    monkeypatch.setattr(pruning, "_find_old_runs", tag_once_chosen)
    assert main(["prune", "--keep", "0"]) == 0
    cli("report", "tag:main")


def test_a_new_case_costs_one_call_with_a_version():
    def versioned(version, texts):
        path = suite(
            [(text, text) for text in texts], provider={"type": "callback", "model": "app.py:echo", "version": 9}
        )
        return write(path, Path(path).read_text().replace('"version": 9', f'"version": {version}'))

    cli("eval", versioned("1.10", "ab"))
    assert cli("eval", versioned('"1.10"', "abc"), "--reuse", "latest").stderr == ""
    cli("eval", "suite.json", "--reuse", "latest", "--offline")
    assert len(calls()) == 3
    refusal("eval", versioned("1.1", "a"), "--reuse", "latest", "--offline")
    assert "give it a 'version'" in cli("eval", suite([("a", "a")]), "--reuse", "latest").stderr
    cli("eval", versioned("1.10", "a"), "--reuse", "latest")
    assert len(calls()) == 5


def agent(text, request):
    ASKED.append(text)
    tools = [{"name": "look", "arguments": {"q": text}}] if text == "a" else []
    return Response("ok", context=[text], tool_calls=tools, metadata={**request.metadata}, finish_reason="stop")


def judge(text):
    ASKED.append("judge")
    return '{"reasoning": "Fine.", "score": 100}'


@pytest.mark.parametrize("case", [{"input": "a"}, {"input": "b"}, {"turns": ["a", "b"]}])
def test_a_reused_reply_has_all_its_evidence_and_so_has_a_judge(case):
    def run(user, **options):
        app, asked = ({"type": "callback", "model": one, "version": "v"} for one in (agent, judge))
        ASKED.clear()
        return run_cases(app, [{**case, "metadata": {"user": user}}], assertions=JUDGED, judge=asked, **options)

    def evidence(made):
        result = made.results[0]
        return result["metadata"], {**result["artifacts"], "calls": None}

    first = run(1)
    again = run(1, reuse=first)
    assert (again.ok, ASKED) == (True, [])
    assert evidence(again) == evidence(first)
    assert run(2, reuse=first).results[0]["metadata"] == {"user": 2}


def test_a_lambda_is_never_reused_and_a_model_has_no_version(capsys):
    first = run_cases({"type": "callback", "model": lambda text: "a", "version": "1"}, [("q", "a")])
    assert not run_cases({"type": "callback", "model": lambda text: "b", "version": "1"}, [("q", "a")], reuse=first)
    assert "no import path" in capsys.readouterr().err
    with pytest.raises(AludelError, match="has no 'version'"):
        Provider("openai", "model", version="1")


def test_a_crash_in_a_retry_shows_only_its_own_traceback():
    path = suite()
    write("app.py", "def echo(text):\n    raise KeyError(text)\n")
    cli("eval", path, code=1)
    (result, *_) = json.loads(cli("retry", "latest", "--include-output", code=1).stdout)["results"]
    assert result["error"]["detail"].count("Traceback") == 1


@pytest.mark.parametrize("flags", [[], ["--include-output"], ["--samples", "2"]])
def test_the_report_of_eval_is_that_of_the_stored_run(flags):
    path = suite([(f"##[error]{n}", str(n % 2)) for n in range(250)])
    made = cli("eval", path, *flags, code=1).stdout
    assert made == cli("report", "latest", *[flag for flag in flags if flag == "--include-output"], code=1).stdout
