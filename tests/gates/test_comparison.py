"""The regression gate tells noise from change, and says when it cannot."""

import itertools
import os
import random
from collections import Counter
from fractions import Fraction

import pytest

from aludel import Case, compare, render_report, retry, run_cases
from aludel.gates import stats

from ..benchmarks.false_alarms import simulate
from ..support import calls, cli, rate, refusal, report, same_cases, scripted, suite, write

NO_REGRESSION = {"rules": [{"id": "steady", "type": "no_regression"}]}


def drawn(scripts, **options):
    return run_cases(scripted, same_cases(*scripts), samples=len(scripts[0]), **options)


@pytest.mark.parametrize(
    ("passed", "total", "interval"),
    [
        (20, 20, [83.89, 100]),
        (18, 20, [69.9, 97.21]),
        (0, 10, [0, 27.75]),
        (34, 34, [89.85, 100]),
        (35, 35, [90.11, 100]),
    ],
)
def test_wilson_intervals(passed, total, interval):
    assert drawn("y" * passed + "n" * (total - passed)).summary["pass_rate_interval"] == interval


@pytest.mark.parametrize(
    ("counts", "p_value"),
    [
        ([(1, 1, 0, 1)] * 4, 0.0625),
        ([(1, 1, 0, 1)] * 5, 0.03125),
        ([(1, 1, 0, 1)] * 7 + [(0, 1, 1, 1)] * 2, 0.089844),
        ([(5, 5, 0, 5)], 0.003968),
        ([(5, 5, 3, 5), (4, 5, 2, 5), (3, 5, 4, 5)], 0.218474),
        ([(3, 3, 2, 5), (1, 3, 0, 5)], 0.066964),
        ([(1, 1, 1, 1), (0, 1, 0, 1)], 1.0),
    ],
)
def test_known_p_values(counts, p_value):
    old, new = (drawn([("y" * row[at]).ljust(row[at + 1], "n") for row in counts]) for at in (0, 2))
    compared = compare(old, new)
    assert compared["p_value"] == pytest.approx(p_value, abs=1e-6)
    assert (compared["verdict"] == "regressed") == (p_value <= 0.05)


def test_the_p_value_is_that_of_trying_every_shuffle():
    rng = random.Random(8)
    for _ in range(40):
        size, sizes = rng.randint(1, 3), (rng.randint(1, 3), rng.randint(1, 3))
        old, new = (["".join(rng.choices("yn", k=samples)) for _ in range(size)] for samples in sizes)
        deals = [
            [deal.count("y") for deal in itertools.combinations(a + b, len(b))] for a, b in zip(old, new, strict=True)
        ]
        totals = [sum(deal) for deal in itertools.product(*deals)]
        exact = Fraction(sum(total <= "".join(new).count("y") for total in totals), len(totals))
        assert compare(drawn(old), drawn(new))["p_value"] == pytest.approx(float(exact), abs=1e-12)


@pytest.mark.parametrize(
    ("old", "new", "within"), [(1, 1, 0.005), (3, 3, 0.005), (5, 5, 0.005), (1, 5, 0.015), (20, 1, 0.015)]
)
def test_the_approximation_agrees_where_it_takes_over(old, new, within):
    rng = random.Random(9)
    for chance, drop in ((0.5, 0), (0.7, 0.03), (0.95, 0), (0.95, 0.01), (0.99, 0)):
        strata = Counter()
        while sum(strata.values()) <= 500:
            passes = [sum(rng.random() < p for _ in range(n)) for p, n in ((chance, old), (chance - drop, new))]
            strata.update(stats.varying({(passes[0], old, passes[1], new): 1}))
        assert stats.p_fewer(strata) == pytest.approx(stats.p_fewer(strata, exact_up_to=501), abs=within)


def test_the_readmes_gate_is_quiet_and_names_a_broken_case():
    found = simulate(["nothing", "a case always fails"], builds=10)
    assert found["nothing"][0] <= 0.1
    assert found["a case always fails"][1] >= 0.9


@pytest.mark.parametrize(
    ("old", "new", "verdict", "words"),
    [
        ("yyyyy", "nnnnn", "regressed", "p = 0.03125"),
        ("nnnnn", "yyyyy", "improved", "more often"),
        ("yyyyy", "nnnny", "no_clear_change", "more samples"),
        ("yyyyy", "yyyyy", "no_clear_change", "same way"),
        ("yyyyyyyy", "nnneeyyy", "unavailable", "Errors could hide"),
        ("eeeey", "nnnny", "unavailable", "Only 1 of 5"),
        ("yy", "yyyyy", "unavailable", "Only 2 of 5"),
    ],
)
def test_verdicts_and_their_wording(old, new, verdict, words):
    run = drawn(new, baseline=drawn(old), policy=NO_REGRESSION)
    assert run.comparison["verdict"] == verdict
    assert run.status == {"regressed": "failed", "unavailable": "unavailable"}.get(verdict, "passed")
    for format in ("console", "markdown", "github"):
        text = render_report(run, format)
        assert words in text
        assert "no regression" not in text.lower()


def test_p_equal_to_alpha_is_significant():
    assert compare(drawn(["yyy"]), drawn(["nnn"]))["verdict"] == "regressed"  # 1 in 20.
    assert compare(drawn(["yyy"]), drawn(["nnn"]), alpha=0.049)["verdict"] == "unavailable"


def test_a_baseline_is_never_ignored_and_never_assumed():
    old = drawn("yyyyy")
    assert [rule["status"] for rule in drawn("nnnnn", baseline=old, policy=rate(0)).quality_policy["rules"]] == [
        "passed",
        "failed",
    ]
    assert drawn("yyyyy", policy=NO_REGRESSION).status == "unavailable"
    assert drawn("yyyyn", baseline=old).status == "failed"
    at_most_one = {"rules": [{"id": "few", "type": "regressed_cases", "maximum": 1}]}
    assert [drawn(new, baseline=old, policy=at_most_one).status for new in ("yyyyn", "yyyen")] == ["passed", "failed"]


def test_reports_lead_with_the_verdict_and_name_flips_and_flakes():
    def run(scripts, **options):
        named = [
            Case(id=name, input=name, expected="yes", metadata={"script": script}) for name, script in scripts.items()
        ]
        return run_cases(scripted, named, samples=2, **options)

    new = run({"fell": "yn", "rose": "yy", "new": "yy"}, baseline=run({"fell": "yy", "rose": "nn", "gone": "yy"}))
    assert [new.comparison[key] for key in ("regressed", "improved", "added", "removed")] == [
        ["fell"],
        ["rose"],
        ["new"],
        ["gone"],
    ]
    for format in ("console", "markdown"):
        text = render_report(new, format)
        order = ["no clear change", "No longer passing (1): fell", "pass rate 50", "disagree (1): fell"]
        assert sorted(order, key=text.index) == order


def test_a_fresh_machine_compares_with_an_export():
    names = [f"q{n}" for n in range(6)]
    cli("eval", suite([(name, name) for name in names]), "--db", "main.db")
    cli("export", "suite-run", "latest", "--db", "main.db", "--output", "main.json", "--no-include-output")
    path = suite([(name, name) for name in names], prompt="spoilt", policy=NO_REGRESSION)
    assert refusal("eval", path, "--baseline", "latest")["code"] == "suite_run_not_found"
    assert len(calls()) == 6
    envelope = report("eval", path, "--baseline", "main.json", code=1)
    assert envelope["comparison"] == report("compare", "main.json", "latest", code=1)
    assert (
        cli("compare", envelope["suite_run_id"], "main.json", "--format", "console")
        .stdout.splitlines()[0]
        .count("improved")
        == 1
    )
    cli("export", "suite-run", "latest", "--output", "pull.json")
    os.remove("main.json")
    assert report("retry", "latest", code=1) == report("report", "pull.json", code=1) == envelope
    cli("eval", path, "--case", "q1", code=1)
    assert "only by its id" in refusal("eval", path, "--baseline", "latest")["message"]


def test_an_unfinished_baseline_proves_nothing():
    unfinished = drawn("yyy", max_cost=0.2)
    assert compare(unfinished, drawn("yyy"))["verdict"] == compare(drawn("yyy"), unfinished)["verdict"] == "unavailable"
    assert compare(retry(unfinished), drawn("yyy"))["verdict"] == "no_clear_change"


def test_reading_an_export_runs_nothing_that_it_names():
    cli("eval", suite(assertions=[{"type": "app.py:echo", "uses_expected": True}]), code=1)
    cli("export", "suite-run", "latest", "--output", "run.json")
    write("app.py", "open('imported', 'w')")
    cli("report", "run.json", code=1)
    cli("compare", "run.json", "run.json", code=1)
    assert not os.path.exists("imported")
