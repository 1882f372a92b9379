"""A fall in a check's score is a regression, even where every case still passes."""

import itertools
import random
from collections import Counter
from fractions import Fraction

import pytest

from aludel import AludelError, compare, run_cases
from aludel.gates import permutation

from ..support import ROOT, cli, suite, write


def grade(context, assertion):
    return float(context.output)


GRADE = {"id": "tone", "type": grade, "threshold": 2}


def scored(rows, **options):
    """A run in which each row has a case's score in each attempt. Other text is an error of the check."""
    options = {"assertions": [GRADE], "samples": len(rows[0]), **options}
    cases = [{"id": number, "input": number} for number in range(len(rows))]
    return run_cases(lambda text, request: str(rows[int(text)][request.attempt - 1]), cases, **options)


def rule(**keys):
    return {"rules": [{"id": "steady", "type": "no_regression", "metric": "tone", **keys}]}


def by_brute_force(pairs):
    def differences(old, new):
        pool = [*new, *old]
        for chosen in itertools.combinations(pool, len(new)):
            yield Fraction(sum(chosen), len(new)) - Fraction(sum(pool) - sum(chosen), len(old))

    each = [list(differences(*pair)) for pair in pairs]
    totals = list(map(sum, itertools.product(*each)))
    return sum(total <= totals[0] for total in totals) / len(totals)


def test_the_p_value_is_that_of_an_enumeration(monkeypatch):
    rng = random.Random(28)
    for _ in range(60):
        draw = lambda: tuple(rng.choices([0, 35, 70, 90, 95, 95, 100], k=rng.randint(1, 3)))  # noqa: E731
        pairs = [(draw(), draw()) for _ in range(rng.randint(1, 3))]
        right = by_brute_force(pairs)
        assert permutation.p_lower(Counter(pairs), 0.05) == pytest.approx(right)
        with monkeypatch.context() as drawing:
            drawing.setattr(permutation, "_EXACT_STEPS", 0)
            assert permutation.p_lower(Counter(pairs), 0.05) == pytest.approx(right, abs=0.015)


def test_drawing_and_the_normal_curve_agree_where_they_meet(monkeypatch):
    rng = random.Random(1)
    pairs = Counter(tuple(tuple(rng.uniform(0, 100) for _ in range(n)) for n in (10, 5)) for _ in range(120))
    drawn = permutation.p_lower(pairs, 0.05)
    monkeypatch.setattr(permutation, "NORMAL_PAST", 100)
    assert permutation.p_lower(pairs, 0.05) == pytest.approx(drawn, abs=0.04)


def test_a_fall_above_the_threshold_is_red_and_named():
    older = scored([[95]] * 8)
    run = scored([[82]] * 8, baseline=older)
    assert (run.status, run.passed, run.comparison["verdict"]) == ("failed", 8, "regressed")
    assert run.comparison["scores"] == [{"metric": "tone", "baseline": 95, "run": 82, "paired": 8, "p_value": 2**-8}]
    assert "tone fell from 95.0 to 82.0" in run.comparison["reason"]
    assert compare(older, run) == run.comparison
    for kind, key in ("overall_pass_rate", "minimum"), ("regressed_cases", "maximum"):
        assert not scored([[82]] * 8, baseline=older, policy={"rules": [{"id": "a", "type": kind, key: 1}]}).ok


def test_a_small_fall_a_rise_and_plain_passes_are_no_regression():
    older = scored([[95]] * 8)
    assert scored([[90]] * 8, baseline=older).ok
    assert scored([[99]] * 8, baseline=older).ok
    assert scored([[100]] * 8, baseline=scored([[100]] * 8)).comparison["scores"] == []
    assert not scored([[90]] * 8, baseline=scored([[100]] * 8)).ok


def test_alpha_is_shared_among_the_scores():
    two = {"assertions": [GRADE, {**GRADE, "id": "style"}]}
    assert scored([[80]] * 5, baseline=scored([[95]] * 5)).comparison["verdict"] == "regressed"
    assert scored([[80]] * 5, baseline=scored([[95]] * 5, **two), **two).comparison["verdict"] == "unavailable"


@pytest.mark.parametrize(
    ("rows", "keys", "statuses"),
    [
        ([[93]] * 8, {}, ["failed", "failed"]),
        ([[80]] * 8, {"tolerance": 15}, ["passed", "passed"]),
        ([[79]] * 8, {"tolerance": 15}, ["failed", "failed"]),
        ([[1]] * 8, {"tolerance": 100}, ["passed", "failed"]),
        ([[95]] * 8, {"metric": "typo"}, ["unavailable", "passed"]),
        ([["error"]] * 8, {}, ["unavailable", "unavailable"]),
        ([[95, "error", "error", "error"]] * 8, {}, ["unavailable", "unavailable"]),
    ],
)
def test_a_rule_sets_its_own_tolerance_beside_the_usual_rule(rows, keys, statuses):
    run = scored(rows, baseline=scored([[95]] * 8), policy=rule(**keys))
    assert [one["status"] for one in run.quality_policy["rules"]] == statuses


def test_a_renamed_check_is_not_taken_for_no_change():
    older = scored([[95]] * 8, assertions=[{**GRADE, "id": "voice"}])
    assert compare(older, scored([[81]] * 8))["verdict"] == "unavailable"


def test_a_rule_needs_a_baseline_that_scored_its_check():
    assert scored([[95]], policy=rule()).status == "unavailable"
    older = scored([[95]] * 8, assertions=[{**GRADE, "id": "other"}])
    assert scored([[95]] * 8, baseline=older, policy=rule()).status == "unavailable"
    assert scored([[100]] * 8, baseline=scored([[100]] * 8), policy=rule()).ok
    with pytest.raises(AludelError, match="name the check"):
        scored([[95]], policy={"rules": [{"id": "a", "type": "no_regression", "tolerance": 3}]})


@pytest.mark.parametrize("form", ["console", "markdown", "junit", "github", "html"])
def test_each_report_names_the_score_also_from_an_export_without_outputs(form):
    def run(score, *flags, **options):
        write("grade.py", f"def tone(context, assertion):\n    return {score}\n")
        checks = [{"id": "tone", "type": "grade.py:tone", "threshold": 80}]
        return cli("eval", suite([{"input": n} for n in range(6)], assertions=checks), *flags, **options).stdout

    run(95)
    cli("export", "suite-run", "latest", "--no-include-output", "--output", "main.json")
    assert "score of tone fell from 95.0 to 82.0" in run(82, "--baseline", "main.json", "--format", form, code=1)


def test_an_export_of_an_earlier_release_is_a_baseline_for_scores():
    run = scored([[82]] * 6, baseline=ROOT / "tests/stored/suite-run-1-scores.json")
    assert (run.status, run.comparison["scores"][0]["baseline"]) == ("failed", 95)
