"""--confirm spends attempts only on suspects, and names the cases that broke."""

import json
import random
import re
import threading
from collections import Counter
from math import comb
from pathlib import Path

import pytest

from aludel import AludelError, Response, assert_suite_run, compare, render_report, retry, run_cases

from ..support import calls, cli, refusal, report, spawn, suite, wait_until, write

STEADY = {"rules": [{"id": "steady", "type": "no_regression", "optional": True}]}


class App:
    """Each case follows its script, whose last step repeats: y passes, n fails, e raises."""

    def __init__(self, **scripts):
        self.scripts, self.calls = scripts, Counter()

    def __call__(self, text, request):
        self.calls[text] += 1
        script = self.scripts.get(text, "y")
        return Response({"y": "yes", "n": "no"}[script[min(request.attempt, len(script)) - 1]], cost_usd=1)


def run(app, size=20, policy=STEADY, **options):
    cases = [{"id": f"c{n}", "input": f"c{n}", "expected": "yes"} for n in range(size)]
    return run_cases(app, cases, policy=policy, **options)


@pytest.fixture(scope="module")
def main():
    return run(App(), samples=10)


def fisher(old_passes, old, passes, new=20):
    total = old_passes + passes
    return sum(comb(new, k) * comb(old, total - k) for k in range(passes + 1)) / comb(old + new, total)


def test_a_broken_case_is_named_and_a_slip_is_cleared(main):
    app = App(c3="n", c5="ny")
    now = run(app, baseline=main, confirm=True)
    counts = {"test_case_id": "c3", "baseline_passed": 10, "baseline_attempts": 10, "passed": 0, "attempts": 20}
    assert now.comparison["broken"] == [{**counts, "p_value": pytest.approx(fisher(10, 10, 0))}]
    assert now.status == "failed"
    assert now.comparison["confirming_attempts"] == app.calls.total() - 20
    assert app.calls["c0"] == 1
    assert compare(main, now) == now.comparison


def test_drawing_stops_once_a_case_mostly_passes(main):
    most = max(k for k in range(21) if fisher(10, 10, k) <= 0.05 / 2 / 20)
    app = App(c1="ny", c2="n" * 4 + "y" * most + "n", c3="n" * 19 + "y")
    now = run(app, baseline=main, confirm=True)
    assert app.calls["c1"] == 4
    assert [(one["test_case_id"], one["passed"]) for one in now.comparison["broken"]] == [("c2", most), ("c3", 1)]


def test_random_cases_are_broken_exactly_when_all_twenty_attempts_would_say_so():
    rng = random.Random(5)
    for _ in range(5):
        before = {f"c{n}": "".join(rng.choices("yn", [8, 1], k=10)) for n in range(8)}
        after = {case: "".join(rng.choices("yn", [rng.choice([1, 9]), 4], k=20)) for case in before}
        now = run(App(**after), 8, baseline=run(App(**before), 8, samples=10), confirm=True, samples=2)
        suspects = [case for case in after if "n" in after[case][:2]]
        broken = [c for c in suspects if fisher(before[c].count("y"), 10, after[c].count("y")) <= 0.05 / 2 / 8]
        assert [one["test_case_id"] for one in now.comparison["broken"]] == broken


def test_extra_attempts_cost_money_but_change_no_rate_and_no_later_baseline(main):
    plain, now = (run(App(c1="ny"), baseline=main, confirm=confirm) for confirm in (False, True))
    assert now.ok
    for key in ("passed", "pass_rate", "total_cost_usd", "metrics"):
        assert now.summary[key] == plain.summary[key]
    assert float(now.summary["spent_usd"]) == 20 + now.comparison["confirming_attempts"] > 20
    assert compare(now, main)["p_value"] == compare(plain, main)["p_value"]


def test_an_outage_draws_for_ten_suspects_at_most(main):
    app = App(**{f"c{n}": "n" for n in range(20)})
    assert len(run(app, baseline=main, confirm=True).comparison["broken"]) == 10
    assert app.calls.total() == 20 + 10 * 19


@pytest.mark.parametrize("script", ["e", "ne", "nnnne"])
def test_errors_leave_a_suspect_undecided_until_a_retry(main, script):
    app = App(c1=script)
    now = run(app, baseline=main, confirm=True)
    assert (now.status, now.comparison["verdict"]) == ("unavailable", "unavailable")
    app.scripts["c1"] = "n"
    assert retry(now, provider=app).comparison["broken"][0]["attempts"] == 20


def test_a_broken_case_outweighs_an_undecided_one(main):
    assert run(App(c1="ne", c2="n"), baseline=main, confirm=True).comparison["verdict"] == "regressed"


def test_a_budget_that_ends_the_drawing_is_no_pass(main):
    app = App(c1="n")
    now = run(app, baseline=main, confirm=True, max_cost=23)
    assert (now.status, app.calls.total()) == ("unavailable", 23)
    assert retry(now, provider=app).status == "failed"
    assert app.calls.total() == 39


def test_a_case_that_is_drawn_anew_is_confirmed_anew(main):
    app = App(c1="n")
    now = run(app, baseline=main, confirm=True)
    app.scripts["c1"] = "ny"
    again = retry(now, provider=app, cases=["c1"])
    assert again.ok
    assert float(again.summary["spent_usd"]) == app.calls.total()


def test_a_policy_that_only_counts_flips_cannot_pass_over_a_broken_case(main):
    lax = {"rules": [{"id": "few", "type": "regressed_cases", "maximum": 5}]}
    assert run(App(c1="n"), policy=lax, baseline=main, confirm=True).status == "failed"


def test_a_thin_baseline_says_how_many_samples_would_do():
    app = App(c1="n")
    with pytest.raises(AludelError, match="--samples 3 or more"):
        run(app, baseline=run(App()), confirm=True)
    assert not app.calls
    assert run(app, baseline=run(App())).comparison["verdict"] == "no_clear_change"
    assert run(app, baseline=run(App(), samples=3), confirm=True).comparison["broken"]


def test_suspects_are_drawn_side_by_side(main):
    app, together = App(c1="n", c2="n", c3="n"), threading.Barrier(3, timeout=30)

    def meeting(text, request):
        if request.attempt > 1:
            together.wait()
        return app(text, request)

    assert len(run(meeting, baseline=main, confirm=True, concurrency=3).comparison["broken"]) == 3


@pytest.mark.parametrize("format", ["console", "markdown", "github", "junit", "html"])
def test_every_report_leads_with_the_broken_case(main, format):
    text = render_report(run(App(c10="ny", c19="n"), baseline=main, confirm=True), format)
    text = text.partition("<body>")[2] or text
    assert text.index("c19 passed 10 of 10 in the baseline, and 0 of 20 now") < re.search(r"\bc10\b", text).start()


def test_an_assertion_and_a_sampled_regression_name_the_cases_that_fell_most(main):
    now = run(App(c1="yyn", c2="n"), baseline=main, samples=5, confirm=False)
    assert [one["test_case_id"] for one in now.comparison["fell_most"]] == ["c2", "c1"]
    with pytest.raises(AssertionError, match="c2 passed 10 of 10 in the baseline, and 0 of 5 now"):
        assert_suite_run(now)


def test_confirm_needs_a_baseline_and_something_to_ask(main):
    with pytest.raises(AludelError, match="--baseline"):
        run(App(), confirm=True)
    with pytest.raises(AludelError, match="nothing to draw"):
        run_cases("recorded", [{"input": "a", "output": "a", "expected": "a"}], baseline=main, confirm=True)


BREAKING = """
import os, time

def echo(text, request):
    with open("calls.log", "a") as log:
        log.write(text + "\\n")
    while request.attempt == 8 and os.path.exists("hang"):
        time.sleep(0.02)
    return "no" if text in ("c1", "c4") else text
"""


@pytest.fixture
def broken_suite():
    path = suite([(f"c{n}", f"c{n}") for n in range(12)], policy=STEADY)
    cli("eval", path, "--samples", 10, code=1)
    cli("export", "suite-run", "latest", "--no-include-output", "--output", "main.json")
    write("app.py", BREAKING)
    Path("calls.log").unlink()
    return path, "--baseline", "main.json", "--confirm"


def test_a_killed_run_resumes_where_it_was(broken_suite):
    write("hang", "")
    process = spawn("eval", *broken_suite)
    wait_until(lambda: len(calls()) == 12 + 2 * 6 + 1)
    process.kill()
    process.communicate()
    Path("hang").unlink()
    assert report("report", "latest", code=1)["status"] == "unavailable"
    assert len(report("retry", "latest", code=1)["comparison"]["broken"]) == 2
    assert len(calls()) == 12 + 2 * 19 + 1


def test_exports_replays_and_shards_give_the_verdict_of_the_run(broken_suite):
    whole = report("eval", *broken_suite, code=1)["comparison"]
    cli("export", "suite-run", "latest", "--output", "now.json")
    assert report("compare", "main.json", "now.json", code=1) == whole
    made = len(calls())
    assert report("eval", *broken_suite, "--reuse", "now.json", "--offline", code=1)["comparison"]["broken"]
    assert len(calls()) == made
    for index in (1, 2):
        cli("shard", broken_suite[0], f"{index}/2", *broken_suite[1:], "--output", f"{index}.json")
    assert json.loads(Path("1.json").read_text())["suite_run"]["confirm"]["paired"] == 12
    merged = report("merge", "1.json", "2.json", "--baseline", "main.json", code=1)["comparison"]
    assert {**merged, "changes": None} == {**whole, "changes": None}
    assert "confirmed against" in refusal("merge", "1.json", "2.json", "--baseline", "now.json")["message"]


def test_merge_cannot_confirm_what_the_shards_did_not(broken_suite):
    cli("shard", broken_suite[0], "1/1", "--output", "1.json")
    assert "each shard with --confirm" in refusal("merge", "1.json", *broken_suite[1:])["message"]


def test_a_part_of_the_suite_or_another_cell_never_stands_in_for_the_tagged_baseline():
    path = suite([("a", "a"), ("b", "b")], providers={"other": "callback:app.py:echo"})
    whole = report("eval", path, "--tag", "main")["suite_run_id"]
    cli("eval", path, "--tag", "main", "--case", "a")
    cli("matrix", path, "--tag", "main", "--provider", "other")
    assert report("eval", path, "--baseline", "tag:main")["comparison"]["baseline_run_id"] == whole


def test_the_test_over_all_cases_gets_half_of_alpha(main):
    options = {"size": 4, "baseline": run(App(), 4, samples=10), "samples": 10}
    slips = {f"c{n}": "ny" for n in range(4)} | {"c0": "nny"}
    plain, confirmed = (run(App(**slips), confirm=confirm, **options) for confirm in (False, True))
    p = plain.comparison["p_value"]
    assert 0.025 < p <= 0.05
    assert (plain.status, confirmed.status) == ("failed", "passed")
    assert [one.quality_policy["rules"][0]["actual"] for one in (plain, confirmed)] == [p, 2 * p]


def test_nothing_is_confirmed_while_cases_are_pending(main):
    app = App(c0="n")
    now = run(app, baseline=main, confirm=True, max_cost=5)
    assert now.summary["pending"]
    app.calls.clear()
    retry(now, provider=app, cases=["c0"])
    assert app.calls == {"c0": 1}


@pytest.mark.parametrize(("size", "verdict"), [(40, "no_clear_change"), (41, "unavailable")])
def test_half_of_the_cases_must_be_paired(main, size, verdict):
    assert run(App(), size, baseline=main).comparison["verdict"] == verdict


def test_the_reason_fits_a_run_that_only_improved_or_only_errored():
    better = run(App(), baseline=run(App(c1="n"))).comparison
    assert better["reason"].startswith("Attempts pass more often, but chance can explain that")
    errored = run(App(c1="e", c2="e"), baseline=run(App())).comparison
    assert errored["reason"] == "Nothing that was measured changed, but errors left some attempts unmeasured"
