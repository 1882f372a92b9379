"""Checks see what the model said. A key in it is never stored, shown, sent on or scored in its redacted form."""

import json
from pathlib import Path

import pytest

from aludel import AludelError, Response, metrics, retry, run_cases, run_prompt
from aludel.metrics import Verdict

from ..server import Server
from ..support import write

KEY = "k3y/with+odd_signs"
FORBID = [{"type": "not_contains", "value": "k3y/"}]
JUDGE = {"type": "rubric_judge", "template": "safety"}


@pytest.fixture
def leaky(server, monkeypatch):
    monkeypatch.setenv("MY_LOGIN", KEY)
    server.script = lambda _: json.dumps({KEY: KEY})
    return server.provider(api_key_env="MY_LOGIN")


def test_a_key_is_scored_and_then_kept_nowhere(leaky):
    checks = [
        *FORBID,
        {"type": "json_deep_compare", "expected": {"a": 1}, "strict": True},
        {"type": lambda context, _: Verdict(0, context.output, {"seen": [context.output]})},
        {"type": lambda context, _: int(context.output)},
    ]
    run = run_cases(leaky, [{"input": "q"}], assertions=checks, repository="runs.db")
    assert not run.results[0]["assertion_results"][0]["passed"]
    assert run.results[0]["output"] == '{"[redacted]": "[redacted]"}'
    assert KEY.encode() not in b"".join(path.read_bytes() for path in Path().glob("runs.db*"))
    assert KEY not in json.dumps(run_prompt("q", [leaky]))


def test_a_harmless_header_in_a_right_answer_passes(server, monkeypatch):
    monkeypatch.setenv("TENANT", "Northwind")
    assert run_cases(server.provider(headers_env={"X-Tenant": "TENANT"}), [("We are Northwind", "Northwind")]).ok


def test_no_key_goes_on_to_a_judge(leaky, monkeypatch):
    with Server() as judge:
        judge.script = lambda _: '{"score": 90}'
        run_cases(leaky, [{"input": "q"}], assertions=[JUDGE], judge=judge.provider())
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        run_cases(lambda _: KEY, [{"input": "q"}], assertions=[JUDGE], judge=judge.provider())
        metrics.evaluate(KEY, JUDGE, judge=judge.provider())
    assert [KEY in request.text for request in judge.requests] == [False] * 3


def test_a_redacted_recording_is_not_reused(leaky, server):
    first = run_cases(leaky, [{"input": "q"}], assertions=FORBID)
    assert not run_cases(leaky, [{"input": "q"}], assertions=FORBID, reuse=first).ok
    assert len(server.requests) == 2
    with pytest.raises(AludelError, match="redacted"):
        run_cases(leaky, [{"input": "q"}], assertions=FORBID, reuse=first, offline=True)


def test_a_reply_that_only_says_redacted_is_reused(server):
    first = run_cases(server.provider(), [("[redacted]", "redacted")])
    assert run_cases(server.provider(), [("[redacted]", "redacted")], reuse=first, offline=True).ok


def test_a_retry_does_not_score_a_redacted_output(leaky):
    seen = []

    def fails_once(context, assertion):
        seen.append(KEY in context.output)
        return Response if len(seen) == 1 else True

    retry(run_cases(leaky, [{"input": "q"}], assertions=[{"type": fails_once}]))
    assert seen == [True, True]


@pytest.mark.parametrize("name", ["AZURE_OPENAI_API_KEY", "HF_TOKEN", "PGPASSWORD", "SECRET_KEY_BASE", "my_apikey"])
def test_any_set_key_is_hidden_in_replies_and_errors(monkeypatch, name):
    monkeypatch.setenv(name, KEY)

    def app(text):
        return KEY if text == "say" else int(KEY)

    said, raised = run_cases(app, [{"input": "say"}, {"input": "raise"}], assertions=FORBID).results
    assert (said["output"], said["passed"]) == ("[redacted]", False)
    assert "[redacted]" in raised["error"]["detail"]
    with pytest.raises(AludelError, match=name):
        run_prompt("{{q}}", [str], variables={"q": KEY})


@pytest.mark.parametrize("name", ["MY_API_KEYS", "APP_SECRETS", "GITHUB_TOKENS"])
@pytest.mark.parametrize("form", ["{}", "other-key-123456, {}", '["{}","other-key-123456"]'])
def test_each_key_of_a_list_is_hidden(monkeypatch, name, form):
    monkeypatch.setenv(name, form.format(KEY))
    assert run_cases(lambda _: KEY, [{"input": "say"}], assertions=FORBID).results[0]["output"] == "[redacted]"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEYS", "customer_email,order_date"),
        ("STOP_TOKENS", "<|endoftext|>,<|im_end|>"),
        ("KEYBOARD_LAYOUT", "us-intl-105"),
        ("SSH_KEY_FILE", "/home/me/.ssh/id_ed25519"),
        ("DEPLOY_KEY", __file__),
        ("POSTGRES_PASSWORD", "password"),
        ("OPENAI_API_KEY", "not-needed"),
        ("SORT_KEY", "customer_email"),
        ("MAX_TOKENS", "10000000"),
        ("EOS_TOKEN", "<|endoftext|>"),
    ],
)
def test_an_ordinary_variable_mangles_and_blocks_nothing(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert run_cases(str, [{"input": value}], assertions=FORBID).results[0]["output"] == value


@pytest.mark.parametrize(
    ("provider", "case", "prompt"),
    [
        (str, {"input": f"Use {KEY}"}, None),
        (str, {"input": "q", "metadata": {"login": KEY}}, None),
        (lambda text, request: text, {"input": "q", "documents": ["note.txt"]}, None),
        ("recorded", {"input": "q", "output": KEY}, None),
        (str, {"input": "q"}, KEY + " {{input}}"),
    ],
)
def test_a_case_or_prompt_that_holds_a_set_key_is_refused(monkeypatch, provider, case, prompt):
    write("note.txt", KEY)
    monkeypatch.setenv("HF_TOKEN", KEY)
    with pytest.raises(AludelError, match="holds the value of HF_TOKEN") as caught:
        run_cases(provider, [case], assertions=FORBID, prompt=prompt, repository="runs.db")
    assert KEY.encode() not in b"".join([str(caught.value).encode(), *map(Path.read_bytes, Path().glob("runs.db*"))])
    monkeypatch.delenv("HF_TOKEN")
    assert run_cases(provider, [case], assertions=FORBID, prompt=prompt).total == 1


def test_a_case_may_not_hold_the_key_that_its_provider_names(leaky):
    with pytest.raises(AludelError, match="MY_LOGIN"):
        run_cases(leaky, [(KEY, "a")])
