"""A run of some cases, or of edited ones, is compared only on what both runs share."""

import pytest

from aludel import Response, compare, run_cases, run_suite

from ..support import cli, rate, suite

PAIRS = [(word, word) for word in "one two three four five six seven eight".split()]


def answering(wrong=(), cost=1):
    return lambda text: Response("no" if text in wrong else text, cost_usd=cost * len(text), latency_ms=len(text))


def test_cases_outside_a_selection_are_not_removed_and_count_in_no_figure():
    path = suite(PAIRS)
    older = run_suite(path, provider=answering(["one"]))
    compared = run_suite(path, provider=answering(cost=2), cases=["two", "three"], baseline=older).comparison
    assert (compared["paired"], compared["removed"]) == (2, [])
    ends = {key: (change["baseline"], change["run"]) for key, change in compared["changes"].items()}
    assert ends == {
        "pass_rate": (100, 100),
        "avg_score": ("100.0", "100.0"),
        "avg_cost_usd": ("4", "8"),
        "avg_latency_ms": (4, 4),
    }


def test_a_selection_of_failures_is_never_an_improvement():
    path, failed = suite(PAIRS), [word for word, _ in PAIRS[:6]]
    older = run_suite(path, provider=answering(failed))
    assert run_suite(path, provider=answering(), baseline=older).comparison["verdict"] == "improved"
    run = run_suite(path, provider=answering(), cases=[*failed, "eight"], baseline=older)
    assert run.ok
    assert run.comparison["verdict"] == compare(older, run)["verdict"] == "no_clear_change"


@pytest.mark.parametrize(("wrong", "status"), [([], "passed"), (["one"], "failed")])
def test_a_rule_with_no_selected_case_is_skipped_and_allows_no_failure(wrong, status):
    rules = [
        {"id": "vip", "type": "metadata_pass_rate", "metadata": {"vip": True}, "minimum": 0.5},
        {"id": "tone", "type": "evaluator_score", "metric": "tone", "minimum": 50},
    ]
    path = suite(PAIRS, policy={"rules": rules})
    run = run_suite(path, provider=answering(wrong), cases=["one"])
    assert (run.status, [rule["status"] for rule in run.quality_policy["rules"]][:2]) == (status, ["skipped"] * 2)
    assert run_suite(path, provider=answering()).status == "unavailable"


def edited(**changes):
    return [{"id": word, "input": word, "expected": word, **changes.get(word, {})} for word, _ in PAIRS]


def test_an_edited_case_is_named_and_stays_paired():
    older = run_cases(answering(), edited())
    cases = edited(one={"input": "one more"}, two={"expected": "TWO"}, three={"variables": {"user": 7}})
    compared = run_cases(answering(), cases, baseline=older).comparison
    assert (compared["edited"], compared["paired"]) == (["one", "two", "three"], 8)
    run = run_cases(answering(), edited(one={"input": "else"}), baseline=older, policy=rate(0.5))
    assert (run.status, run.comparison["regressed"]) == ("passed", ["one"])


def test_a_logs_other_columns_are_no_edit():
    def log(time):
        return [{**case, "output": case["input"], "variables": {"time": time}} for case in edited()]

    compared = compare(run_cases("recorded", log(1)), run_cases("recorded", log(2)))
    assert (compared["edited"], compared["paired"]) == ([], 8)


def test_a_comparison_says_when_the_prompt_or_the_provider_changed():
    def changes(*flags, **keys):
        printed = cli("eval", suite(PAIRS, **keys), "--baseline", "tag:main", "--format", "console", *flags).stdout
        return [what for what in ("prompt", "provider") if f"The {what} changed" in printed]

    cli("eval", suite(PAIRS), "--tag", "main")
    assert changes() == []
    assert changes(prompt="Say {{input}}") == ["prompt"]
    assert changes("--provider", "callback:html:escape") == ["provider"]
