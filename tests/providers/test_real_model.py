"""Runs against a real model, when ALUDEL_TEST_SERVER is the address of an Ollama server that has one.

ALUDEL_TEST_MODEL names the model (default: smollm2). A tiny one gets answers wrong, so only the form is checked.
"""

import os

import pytest

from aludel import Context, metrics, run_cases, run_suite

from ..support import ROOT, sdk

SERVER, MODEL = os.environ.get("ALUDEL_TEST_SERVER"), os.environ.get("ALUDEL_TEST_MODEL", "smollm2")
pytestmark = pytest.mark.skipif(not SERVER, reason="ALUDEL_TEST_SERVER is not set")


@pytest.mark.parametrize(("kind", "path"), [("openai", "/v1"), ("ollama", "")])
def test_the_faq_suite_is_measured(kind, path):
    provider = {"type": kind, "model": MODEL, "base_url": SERVER + path, "config": {"temperature": 0, "max_tokens": 60}}
    run = run_suite(ROOT / "examples/faq/suite.json", provider=provider)
    assert (run.total, run.summary["errored"]) == (5, 0)
    assert run.passed >= 1
    assert all(result["input_tokens"] and result["output_tokens"] and result["latency_ms"] for result in run.results)


@pytest.mark.parametrize(("kind", "path"), [("openai", "/v1"), ("ollama", "")])
def test_a_judge_gives_a_well_formed_verdict(kind, path):
    config = {"temperature": 0, "max_tokens": 400}
    judge = {"type": kind, "model": MODEL, "base_url": SERVER + path, "config": config}
    context = Context("Paris", rendered_input="What is the capital of France?", expected="Paris")
    result = metrics.evaluate(context, {"type": "rubric_judge", "template": "correctness"}, judge=judge)
    assert result["evaluator"]["status"] == "completed"
    assert result["evaluator"]["output_tokens"]


@pytest.mark.parametrize(("kind", "path"), [("openai", "/v1"), ("ollama", "")])
def test_an_answer_that_is_cut_off_is_an_error(kind, path):
    provider = {"type": kind, "model": MODEL, "base_url": SERVER + path, "config": {"temperature": 0, "max_tokens": 2}}
    run = run_suite(ROOT / "examples/faq/suite.json", provider=provider)
    assert not run.ok
    assert "truncated" in [result["error"]["type"] for result in run.results if result["error"]]


def test_the_results_of_the_vendors_own_clients_are_read():
    messages, options = [{"role": "user", "content": "Say hello."}], {"model": MODEL, "temperature": 0}
    openai = sdk("openai").OpenAI(base_url=f"{SERVER}/v1", api_key="none")
    apps = [
        lambda _: openai.chat.completions.create(messages=messages, max_tokens=60, **options),
        lambda _: openai.responses.create(input=messages, max_output_tokens=60, **options),
        lambda _: sdk("ollama").Client(SERVER).chat(MODEL, messages, options={"temperature": 0, "num_predict": 60}),
    ]
    checks = [{"type": "regex", "value": "(?i)hello"}, {"type": "tool_call", "name": "refund", "times": 0}]
    for app in apps:
        (result,) = run_cases(lambda text, app=app: [app(text)], [{"input": "Say hello."}], assertions=checks).results
        assert result["passed"]
        assert min(result["input_tokens"], result["output_tokens"]) > 0
