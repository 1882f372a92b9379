"""Cases and attempts are stored short, and read back whole."""

import json
import random
from pathlib import Path

import pytest

from aludel import Response, run_cases
from aludel.metrics import Verdict
from aludel.records.ids import IdMap

from ..support import cli, rate, report, write

CHECKS = [{"type": "not_contains", "value": "forbidden"}, {"type": "regex", "value": "T", "id": "letter"}]


def test_each_text_is_stored_once_and_a_second_run_adds_little():
    rng = random.Random(1)
    rows = [
        {
            "id": n,
            "input": f"INPUT{n}x {rng.randbytes(80).hex()}",
            "output": f"OUTPUT{n}x {rng.randbytes(140).hex()} yes",
        }
        for n in range(2000)
    ]
    log = Path(write("log.jsonl", "".join(json.dumps({**row, "expected": "yes"}) + "\n" for row in rows)))
    sizes = []
    for _ in range(2):
        run_cases("recorded", log, prompt="TEMPLATE {{input}}", assertions=CHECKS, repository="runs.db")
        sizes.append(len(stored := Path("runs.db").read_bytes()))
    assert [stored.count(text) for text in (b"INPUT999x", b"OUTPUT999x", b'"forbidden"')] == [1, 1, 1]
    assert stored.count(b"TEMPLATE") < 10
    assert sizes[0] < 2.5 * log.stat().st_size
    assert sizes[1] - sizes[0] < sizes[0] / 3


def test_values_that_python_calls_equal_stay_apart():
    cases = [{"id": str(value), "input": "1", "expected": value} for value in (1, True)]
    run = run_cases(str, cases, assertions=[{"type": "json_deep_compare"}])
    assert [result["passed"] for result in run.results] == [True, False]


def test_a_metric_that_changes_its_assertion_changes_no_other_case():
    def greedy(context, assertion):
        return assertion["words"].pop() == "last"

    assert run_cases(str, [{"input": n} for n in range(3)], assertions=[{"type": greedy, "words": ["a", "last"]}]).ok


def test_a_metric_that_changes_the_metadata_takes_no_case_out_of_a_rule():
    def forgetful(context, assertion):
        if context.output == "bad":
            context.metadata["teams"].clear()
        return context.output != "bad"

    cases = [{"input": text, "metadata": {"teams": ["x"]}} for text in ("good", "bad")]
    policy = {"rules": [{"id": "x", "type": "metadata_pass_rate", "metadata": {"teams": "x"}, "minimum": 1}]}
    assert run_cases(str, cases, assertions=[{"type": forgetful}], policy=policy).status == "failed"


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_run_tallied_as_it_goes_is_the_run_that_is_read_back(concurrency):
    def app(text):
        rng = random.Random(text)
        if rng.random() < 0.1:
            raise ValueError(text)
        calls = rng.choice([None, [], [{"name": "f", "arguments": {"a": True}}]])
        extras = {"cost_usd": rng.choice([None, 0, 0.5]), "context": rng.choice([None, [], ["p"]]), "tool_calls": calls}
        return Response(rng.choice(["", "T yes", "forbidden", "\ud800"]), **extras)

    seen = {}

    def own(context, assertion):
        seen[context.variables["input"]] = context.output, context.rendered_input, context.context
        return Verdict(len(context.output), metadata={"n": len(context.output)})

    cases = [{"id": f"c{n}", "input": f"{{{{q}}}} {n}", "expected": "yes"} for n in range(300)]
    options = {
        "assertions": [*CHECKS, {"type": own, "threshold": 2, "uses_expected": True}],
        "prompt": "Q: {{input}}",
        "policy": rate(0.1),
    }
    run = run_cases(app, cases, concurrency=concurrency, repository="runs.db", **options)
    for case, result in zip(cases, run.results, strict=True):
        stored = result["output"], result["artifacts"]["rendered_input"], result["artifacts"]["context"]
        assert stored == seen.get(case["input"], (None, f"Q: {case['input']}", stored[2]))
    cli("export", "suite-run", "latest", "--db", "runs.db", "--output", "run.json")
    assert report("report", "run.json")["summary"] == run.summary


def test_an_id_map_acts_as_a_dict(monkeypatch):
    monkeypatch.setattr("aludel.records.ids._BUCKETS", 3)
    rng, ours, theirs = random.Random(2), IdMap(), {}
    for number in range(3000):
        key = "".join(rng.choices("a1\u00e9", k=rng.randint(0, 3)))
        assert ours.get(key) == theirs.get(key)
        if rng.random() < 0.5:
            assert ours.add(key, number) == (theirs.setdefault(key, number) == number)
        else:
            assert ours.pop(key) == theirs.pop(key, None)
    assert dict(ours.items()) == theirs
