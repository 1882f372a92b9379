"""With default settings, a wrong answer does not pass, a secret does not leak, and a refusal says what is wrong."""

import itertools
import json

import pytest

from aludel import AludelError, Response, assert_evaluation, render_report, run_cases, run_suite
from aludel.metrics import Verdict, evaluate

from .support import ask, cli, outcome, suite, write


@pytest.mark.parametrize(
    ("output", "passes"),
    [
        *((text, False) for text in ("The answer is not 4.", "It isn't $4.", "It is never four.", "5, not 4")),
        *((text, False) for text in ("Final answer: not **4**", "It is not at 4.")),
        *((text, True) for text in ("It is 4, not 5.", "It is not 5 but 4.", "Why not? 4.")),
    ],
)
def test_a_denied_number_is_not_the_answer(output, passes):
    assert evaluate(output, {"type": "number", "expected": 4})["passed"] is passes


@pytest.mark.parametrize(
    ("output", "passes"),
    [("It is not in Paris.", False), ("He isn't from Paris.", False), ("Not in Rome, but in Paris.", True)],
)
def test_a_denial_reaches_over_a_preposition(output, passes):
    assert ask(lambda text: output, expected="Paris")["passed"] is passes


def leaky(context, assertion):
    return Verdict(0, f"It said {context.output}")


def test_an_inline_failure_hides_a_key_that_a_reason_quotes(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-0123456789abcdef")

    with pytest.raises(AssertionError, match=r"It said \[redacted\]") as caught:
        assert_evaluation("sk-0123456789abcdef", {"type": "tests.test_safe_defaults:leaky"})
    assert "0123456789" not in str(caught.value)


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        ("DATABASE_URL", "postgres://me:hunter2-x9@db/app", "The password hunter2-x9 is wrong"),
        ("DB_PASS", "hunter2-x9", "The password hunter2-x9 is wrong"),
        ("MYSQL_PWD", "hunter2-x9", "The password hunter2-x9 is wrong"),
        ("UNRELATED", "", "redis://:hunter2@db:6379/0 is down"),
        ("UNRELATED", "", "postgresql+psycopg://me@corp:a/b@hunter2@db/app is down"),
        ("UNRELATED", "", "jdbc:postgresql://db/app?user=me&password=hunter2 is down"),
    ],
)
def test_an_error_holds_no_password(monkeypatch, variable, value, said):
    monkeypatch.setenv(variable, value)

    def app(text):
        raise OSError(said)

    assert "[redacted]" in ask(app)["error"]["detail"]
    for provider in (app, lambda text: {"error": {"message": said}}):
        assert "hunter2" not in json.dumps(ask(provider)["error"])


def test_a_port_and_an_example_in_an_answer_are_not_redacted(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-0123456789abcdef")

    def app(text):
        raise OSError("http://db:8080/users/@me")

    assert "http://db:8080/users/@me" in ask(app)["error"]["detail"]
    assert ask(lambda text: "Use postgres://user:pw@host")["output"] == "Use postgres://user:pw@host"


@pytest.mark.parametrize(
    ("one", "other"), [("izmir", "\u0130ZM\u0130R"), ("izmir", "I\u0307zmir"), ("Diyarbak\u0131r", "D\u0130YARBAKIR")]
)
def test_ignore_case_holds_for_the_turkish_i(one, other):
    for output, value in ((one, other), (other, one)):
        for kind, passes in (("not_contains", False), ("contains", True), ("exact_match", True)):
            assert evaluate(output, {"type": kind, "value": value, "ignore_case": True})["passed"] is passes
        assert ask(lambda text, output=output: output, expected=value)["passed"]


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_an_exported_evolution_holds_no_ci_command(kind):
    path = suite(name="a ##[error]b", prompt={"name": "p ##vso[task.complete]", "template": "{{input}}"})
    cli("eval", path)
    printed = cli("export", "evolution", "p ##vso[task.complete]", "--format", kind, "--output", "-").stdout
    assert "[error]" in printed
    assert "##[" not in printed
    assert "##vso[" not in printed


def test_a_reporter_is_told_of_its_signature_only_if_that_is_wrong():
    run = run_cases(lambda text: text, [{"input": "a", "expected": "a"}])
    with pytest.raises(AludelError, match="raised TypeError; correct its code") as caught:
        render_report(run, lambda report, **options: len(1))
    assert "has no len()" in caught.value.detail
    with pytest.raises(AludelError, match=r"must be fn\(report"):
        render_report(run, lambda report: "", pretty=True)


@pytest.mark.parametrize(
    ("marks", "path"),
    [
        (["app/.git/HEAD"], "evals/suite.json"),
        (["app/.git"], "evals/suite.json"),
        (["app/.git/HEAD", "app/evals/.git"], "evals/suite.json"),
        ([".git/HEAD", "app/.git"], "app/evals/suite.json"),
        ([], "app/evals/suite.json"),
    ],
)
def test_paths_in_ci_start_from_the_checkout(monkeypatch, tmp_path, marks, path):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    for mark in marks:
        write(mark, "")
    run = run_suite(suite([("a", "x")], "app/evals/suite.json"))
    assert f"file={path}," in render_report(run, "github")
    assert f'file="{path}"' in render_report(run, "junit")


@pytest.mark.parametrize("piece", ["x" * 2048, b"x" * 2048, {"delta": "x"}], ids=["text", "bytes", "object"])
def test_an_endless_stream_is_stopped_by_its_size(piece):
    async def stream(text):
        while True:
            yield piece

    for app in (stream, lambda text: itertools.repeat(piece)):
        assert "16,777,216 characters" in ask(app)["error"]["message"]


def test_a_refusal_names_its_limit():
    nested = evaluate("[" * 200 + "]" * 200, {"type": "is_json"})
    assert outcome(nested) == "resource_limit"
    assert "100 levels" in nested["reason"]
    check = {"type": "retrieval", "relevant": list(range(3000))}
    assert "2,000,000,000" in evaluate(Response("a", context=["x" * 10**6]), check)["reason"]
