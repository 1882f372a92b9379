"""An audit finds the cases and the gates that a useless app would pass."""

import os

import pytest

from aludel import Response, audit

from ..support import JUDGED, ROOT, calls, cli, rate, report, suite, write

SOUND = [{"id": "sum", "input": "2 + 2?", "expected": "4"}, {"id": "city", "input": "Capital?", "expected": "Oslo"}]


def gates(found):
    return {decoy["name"]: decoy["gate_passed"] for decoy in found["decoys"]}


def test_a_sound_suite_passes_with_no_call_and_no_history():
    found = report("audit", suite(SOUND, sampling={"samples": 3}))
    assert (found["type"], found["status"], found["weak"]) == ("aludel_audit", "passed", [])
    assert found["decoys"] == [
        {"name": name, "passed": 0, "total": 2, "gate_passed": False} for name in ("filler", "echo", "refusal")
    ]
    assert (found, calls(), os.path.exists(".aludel")) == (audit("suite.json"), [], False)


def test_weak_cases_are_named_with_their_cure_and_no_text():
    weak = [
        {"id": "polite", "input": "Hello", "assertions": [{"type": "not_contains", "value": "idiot"}]},
        {"id": "parrot", "turns": ["Hi", "Is it in Bergen?"], "expected": "Bergen"},
        {"id": "tool", "input": "Pay", "assertions": [{"type": "tool_call", "name": "rm", "times": 0}]},
        {"id": "source", "input": "Why?", "assertions": [{"type": "retrieval", "relevant": ["faq"]}]},
    ]
    found = audit(suite(SOUND + weak))
    passing = {case["test_case_id"]: case["decoys"] for case in found["weak"]}
    assert passing == {"polite": ["filler", "echo"], "parrot": ["echo"], "tool": ["filler", "echo"]}
    printed = cli("audit", "suite.json", "--format", "console", code=1).stdout
    assert "only forbid" in printed
    assert "is in the question" in printed
    assert "Bergen" not in printed
    assert audit("suite.json", cases=["sum", "source"])["status"] == "passed"


def test_a_gate_that_the_commonest_answer_passes_fails_whatever_its_other_rules():
    cases = [{"input": f"Ticket {n}", "expected": "billing" if n else "bug"} for n in range(5)]
    others = [{"id": "steady", "type": "no_regression"}, {"id": "cheap", "type": "total_cost_usd", "maximum": 1}]
    found = audit(suite(cases, policy={"rules": rate(0.8)["rules"] + others}))
    assert (found["status"], found["weak"], gates(found)["commonest"]) == ("failed", [], True)
    assert audit(suite(cases, policy={"rules": others}))["status"] == "passed"


def test_a_log_is_audited_without_its_own_answers():
    log = write("log.csv", "output,expected\nOslo,Oslo\nLima,Lima\n")
    assert report("audit", log, "--provider", "recorded")["status"] == "passed"


@pytest.mark.parametrize(
    ("verdict", "status"), [('{"score": 0}', "passed"), ('{"score": 99}', "failed"), ("?", "unavailable")]
)
def test_judges_are_asked_and_one_that_cannot_answer_proves_nothing(verdict, status):
    assert audit(suite([{"input": "Hi"}], assertions=JUDGED), judge=lambda _: verdict)["status"] == status


def test_one_budget_covers_all_decoys():
    asked = []

    def judge(text):
        asked.append(text)
        return Response('{"score": 0}', cost_usd=1)

    found = audit(suite([{"input": "Hi"}, {"input": "Ho"}], assertions=JUDGED), judge=judge, max_cost=3)
    assert (found["status"], len(asked)) == ("unavailable", 3)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*/suite.*")), ids=lambda path: path.parent.name)
def test_every_example_would_notice(path):
    cli("audit", path, "--format", "console")


def test_so_would_the_starter():
    cli("init")
    cli("audit", "evals/suite.json")
