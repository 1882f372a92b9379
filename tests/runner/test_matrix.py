"""Each prompt on each provider, side by side."""

import threading

import pytest

from aludel import AludelError, Response, run_matrix, run_suite

from ..support import calls, cli, refusal, report, suite

PAIRS = [(f"q{n}", f"q{n}") for n in range(6)]
PROMPTS = {"plain": "{{input}}", "spoilt": {"template": "nothing"}}


def priced(cost, right=6):
    return lambda text: Response(text if text[1:] < str(right) else "no", cost_usd=cost)


def test_cells_go_prompt_by_prompt_and_are_stored_runs():
    path = suite(PAIRS, prompts=PROMPTS, providers={"a": "callback:app.py:echo", "b": "callback:html:escape"})
    made = report("matrix", path, "--provider", "a", "--provider", "b", code=1)
    assert (made["type"], made["status"]) == ("aludel_matrix", "failed")
    assert [(cell["prompt"], cell["provider"], cell["status"]) for cell in made["cells"]] == [
        ("plain", "a", "passed"),
        ("plain", "b", "passed"),
        ("spoilt", "a", "failed"),
        ("spoilt", "b", "failed"),
    ]
    verdicts = [cell["comparison"] and cell["comparison"]["verdict"] for cell in made["cells"]]
    assert verdicts == [None, "no_clear_change", "regressed", "regressed"]
    assert made["cases"][0] == {"test_case_id": "q0", "statuses": ["passed", "passed", "failed", "failed"]}
    assert report("report", made["cells"][1]["suite_run_id"])["summary"] == made["cells"][1]["summary"]
    assert len(report("matrix", path, "--prompt", "plain")["cells"]) == 1


@pytest.mark.parametrize("format", ["console", "markdown", "html"])
def test_reports_show_disagreements_and_no_model_text(format):
    path = suite([{"id": "the-case", "input": "SECRET", "expected": "SECRET"}], prompts=PROMPTS)
    text = cli("matrix", path, "--format", format, code=1).stdout
    assert "runs this small can show no regression" in text
    assert "the-case" in text.replace("\\", "")
    assert "SECRET" not in text
    if format == "console":
        assert max(len(line) for line in text.splitlines() if "  " in line) <= 100


def test_cost_for_each_pass_and_the_frontier():
    cells = run_matrix(suite(PAIRS), providers=[priced(2), priced(1), priced("0.5", 3), priced(None)])["cells"]
    assert [(cell["cost_per_pass_usd"], cell["on_frontier"]) for cell in cells] == [
        ("2", False),
        ("1", True),
        ("1", True),
        (None, True),
    ]


def test_providers_run_at_the_same_time_under_one_budget():
    both = threading.Barrier(2, timeout=30)

    def model(text):
        both.wait()
        return Response(text, cost_usd=1)

    assert run_matrix(suite(PAIRS), providers=[model, lambda text: model(text)])["status"] == "passed"
    capped = run_matrix(suite(PAIRS, prompts=PROMPTS), providers=[priced(1)], max_cost=8)
    assert [cell["summary"]["pending"] for cell in capped["cells"]] == [0, 4]
    assert capped["status"] == "unavailable"


def test_all_cells_are_checked_before_the_first_call():
    path = suite(PAIRS, prompts=PROMPTS)
    assert (
        refusal("matrix", path, "--provider", "callback:app.py:echo", "--provider", "openai:m")["code"]
        == "missing_api_key"
    )
    with pytest.raises(AludelError, match="did you mean 'plain'"):
        run_matrix(path, prompts=["spoilt", "plian"])
    assert calls() == report("list", "--format", "json") == []


def test_a_cell_that_stops_loses_no_other(server):
    server.script = lambda _: (401, {})
    stopped, finished = run_matrix(suite(PAIRS), providers=[server.provider(), str.lower])["cells"]
    assert (stopped["status"], stopped["on_frontier"], finished["status"]) == ("unavailable", False, "passed")
    assert "check the key" in stopped["error"]


def test_each_cell_reuses_its_own_latest_run(server):
    path = suite(PAIRS, prompts=PROMPTS, provider=server.provider())
    run_matrix(path)
    assert [cell["summary"]["pending"] for cell in run_matrix(path, reuse="latest", offline=True)["cells"]] == [0, 0]


def test_eval_wants_to_be_told_which_prompt():
    path = suite(prompts=PROMPTS)
    for command in ("eval", "sync"):
        assert "--prompt" in refusal(command, path)["message"]
    first, second = PROMPTS
    cli("eval", path, "--prompt", first)
    cli("eval", path, "--prompt", second, code=1)
    assert (run_suite(path, prompt=first).ok, run_suite(path, prompt=second).ok) == (True, False)
    cli("eval", suite(prompts=PROMPTS, prompt=first))
