"""The command line: reports, exit codes, and bad input."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from unittest.mock import ANY

import pytest

from aludel import render_report, run_suite

from ..support import ROOT, calls, cli, refusal, report, run, suite, write

MIXED = [("good", "good"), ("poor", "WANTED"), ("raise", "raise")]


def test_the_faq_example_passes_until_its_bot_breaks():
    shutil.copytree(ROOT / "examples/faq", "faq")
    bare = [sys.executable, "-S", "-m", "aludel", "eval", "faq/suite.json", "--format", "console"]
    assert run(*bare).stdout.endswith("5/5 passed\n")
    assert run(sys.executable, "-m", "unittest", "faq/test_faq.py").returncode == 0
    write("faq/faq.txt", Path("faq/faq.txt").read_text().replace("Paris", "Lyon"))
    assert run(*bare).returncode == 1
    assert [entry["status"] for entry in report("list", "--format", "json")] == ["failed", "passed"]
    assert Path(".aludel/.gitignore").read_text() == "*\n"


def test_the_envelope_keeps_failures_and_errors_apart():
    done = cli("--file", suite(MIXED), "--include-output", code=1)
    envelope = json.loads(done.stdout)
    assert done.stderr == f"Run {envelope['suite_run_id']} failed: 1 errored, 1/3 passed\n"
    assert envelope["provider"] == {"name": "callback:app.py:echo", "type": "callback", "model": "app.py:echo"}
    wanted = {"passed": 1, "failed": 2, "errored": 1, "total": 3, "pass_rate": 33.33, "avg_score": "50.0"}
    assert wanted.items() <= envelope["summary"].items()
    assert [(result["output"], result["error"] and result["error"]["detail"]) for result in envelope["results"]] == [
        ("good", None),
        ("poor", None),
        (None, ANY),
    ]
    assert envelope["results"][2]["error"]["detail"].endswith("ValueError: SECRET detail")
    assert report("report", envelope["suite_run_id"][:6], "--pretty", code=1) == envelope


def test_model_text_is_in_a_report_only_where_it_was_asked_for():
    text = cli("eval", suite(MIXED), "--format", "console", code=1).stdout
    assert [line.split()[0] for line in text.splitlines()[1:4]] == ["PASS", "FAIL", "ERROR"]
    assert text.endswith("1/3 passed\n")
    assert "WANTED" not in text
    assert "SECRET" not in text
    text = cli("report", "latest", "--format", "console", "--include-output", code=1).stdout
    assert "input: poor\n      output: poor\n      expected: WANTED" in text
    assert "SECRET" in text
    bare = cli("report", "latest", code=1).stdout
    assert list(map(list, json.loads(bare)["results"])) == list(
        map(list, report("report", "latest", code=1)["results"])
    )
    for text in (bare, cli("matrix", "suite.json", code=1).stdout, render_report(run_suite("suite.json"))):
        assert "WANTED" not in text
        assert "SECRET" not in text
    assert "SECRET" in cli("export", "suite-run", "latest", "--output", "-").stdout


def test_what_a_callback_prints_stays_off_stdout():
    path = suite()
    write("app.py", "import os\nprint('a')\ndef echo(text):\n    print('b'); os.system('echo c'); return text")
    assert report("eval", path)["status"] == "passed"


def test_yaml_has_anchors_and_keeps_scalars_as_typed():
    suite()
    typed = ["no", "007", "010", "1.10", "12:30", "2024-03-01", "true", "1e3", "NULL", "0x1F", "1_000"]
    cases = "".join(f"  - {{<<: *base, input: {text}, expected: {text}}}\n" for text in typed)
    head = "schema_version: 1\nprovider: callback:app.py:echo\ncases:\n"
    first = "  - &base {input: a, expected: a, assertions: [{type: exact_match}]}\n"
    results = report("eval", write("suite.yaml", head + first + cases))["results"]
    assert [result["output"] for result in results] == ["a", *typed]


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ({"cases": [{"id": "a", "input": "x", "asertions": []}]}, "invalid_manifest", "suite.json:9: case 'a'"),
        ({"cases": [{"input": "x", "asertions": []}]}, "invalid_manifest", "did you mean 'assertions'?"),
        ({"assertions": [{"type": "contians", "value": "x"}]}, "invalid_manifest", "did you mean 'contains'?"),
        ({"assertions": [{"type": "regex", "value": "("}]}, "invalid_manifest", "not a valid pattern"),
        ({"assertions": [{"type": "nowhere.py:metric"}]}, "invalid_manifest", "no such file"),
        ({"prompt": "{{inptu}}"}, "invalid_manifest", "did you mean 'input'?"),
        ({"cases": [{"input": "x"}]}, "invalid_manifest", "nothing to check"),
        ({"prompt": "Q: {input}"}, "invalid_manifest", "write {{input}}"),
        ({"cases": []}, "invalid_manifest", "no cases"),
        ({"cases": [("a", "a"), ("a", "b")]}, "invalid_manifest", "duplicate id"),
        ({"schema_version": 2}, "invalid_manifest", "suite.json:2:"),
        ({"polcy": {}}, "invalid_manifest", "unknown key 'polcy'"),
        ({"provider": "opnai:m"}, "invalid_manifest", "did you mean 'openai'?"),
        ({"provider": "callback:app.py:absent"}, "invalid_arguments", "no function 'absent'"),
        ({"provider": "callback:absent.module:f"}, "invalid_arguments", "No module named 'absent'"),
        ({"provider": "openai:m"}, "missing_api_key", "OPENAI_API_KEY"),
        ({"provider": None}, "invalid_arguments", "--provider"),
    ],
)
def test_a_bad_suite_makes_no_call_and_no_run(keys, code, words):
    error = refusal("eval", suite(**keys), "--format", "console")
    assert error["code"] == code
    assert words in error["message"]
    assert calls() == report("list", "runs", "--format", "json") == []


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("", "invalid_arguments"),
        ("evl", "invalid_arguments"),
        ("eval absent.json", "file_unreadable"),
        ("eval broken.json", "invalid_manifest"),
        ("eval suite.json --format xml", "invalid_arguments"),
        ("eval suite.json --concurrency 0", "invalid_arguments"),
        ("eval suite.json --samples 2 --samples 3", "invalid_arguments"),
        ("eval suite.json --judge callback:app.py:echo --judge openai:m", "invalid_arguments"),
        ("prompt --template {{a}} --var a=1 --var a=2 --provider callback:app.py:echo", "invalid_arguments"),
        ("eval suite.json --wat", "invalid_arguments"),
        ("report latest", "suite_run_not_found"),
    ],
)
def test_bad_arguments_give_an_error_envelope(arguments, code):
    suite()
    write("broken.json", '{"a": ')
    assert refusal(*arguments.split())["code"] == code
    assert calls() == []


def test_a_missing_package_is_named():
    write("suite.yaml", "schema_version: 1")
    for arguments, package in ((["suite.yaml"], "pyyaml"), ([suite(provider="openai:m")], "urllib3")):
        error = json.loads(run(sys.executable, "-S", "-m", "aludel", "eval", *arguments).stdout)["error"]
        assert error["code"] == "missing_dependency"
        assert f"pip install {package}" in error["message"]


def test_sync_stores_once_and_calls_nothing():
    ids = report("sync", suite())
    assert ids == report("sync", "suite.json") == report("sync", "suite.json", "--db", "elsewhere/other.db")
    for what, key in (("suites", "suite_id"), ("prompts", "prompt_version_id"), ("providers", "provider_id")):
        assert [entry["id"] for entry in report("list", what, "--format", "json")] == [ids[key]]
        assert ids[key] in cli("list", what).stdout
    assert calls() == []


def test_the_flag_beats_the_environment_which_beats_the_file():
    path = suite(providers={"named": "callback:app.py:echo"})
    assert report("eval", path, env={"ALUDEL_PROVIDER": "named"})["provider"]["name"] == "named"
    chosen = report("eval", path, "--provider", "callback:html:escape", env={"ALUDEL_PROVIDER": "named"})
    assert chosen["provider"]["model"] == "html:escape"


def test_init_prints_a_command_that_passes_and_overwrites_nothing():
    command = shlex.split(cli("init").stdout.splitlines()[-1])
    assert cli(*command[3:]).stdout.endswith("2/2 passed\n")
    assert "exists already" in refusal("init")["message"]


def test_the_faq_suite_runs_on_an_openai_compatible_server(server):
    server.script = lambda request: "Paris, 4, Mars, Rust, Austen"
    env = {"OPENAI_BASE_URL": server.url + "/v1", "OPENAI_API_KEY": "key-for-a-test"}
    envelope = report("eval", ROOT / "examples/faq/suite.json", "--provider", "openai:m", "--concurrency", 2, env=env)
    assert {(result["input_tokens"], result["output_tokens"]) for result in envelope["results"]} == {(10, 5)}
    request = server.requests[0]
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", "Bearer key-for-a-test")
    assert set(request.body) == {"model", "messages"}
    assert "terse" in request.body["messages"][0]["content"]
    assert len({request.peer for request in server.requests}) <= 2  # Connections are kept alive.


def test_two_providers_are_for_a_matrix():
    flags = ["--provider", "callback:app.py:echo", "--provider", "callback:html:escape"]
    assert "matrix" in refusal("eval", suite(), *flags)["message"]
    assert "matrix" in refusal("shard", "suite.json", "1/1", "--output", "-", *flags)["message"]
    assert len(report("matrix", "suite.json", *flags)["cells"]) == 2


@pytest.mark.parametrize("edit", ["table", "policy"])
def test_a_manifest_never_runs_the_old_cases_of_an_edited_file(edit):
    path = suite(write("cases.csv", "input,expected\na,a\n"))
    manifest = write("manifest.json", json.dumps({"schema_version": 1, **report("sync", path)}))
    cli("eval", manifest)
    if edit == "table":
        write("cases.csv", "input,expected\na,a\nb,b\n")
    else:
        suite("cases.csv", policy={"rules": [{"id": "all", "type": "overall_pass_rate", "minimum": 1}]})
    assert "sync" in refusal("eval", manifest)["message"]
    cli("sync", path)
    cli("eval", manifest)
    os.remove(path)
    cli("eval", manifest)
