"""The gate on a pull request is red only for a reason, and never joins two versions of an app."""

import json
import os
import re
from itertools import chain, repeat
from pathlib import Path
from xml.etree import ElementTree

import pytest

from aludel import AludelError, Context, assert_evaluation, compare, render_report, run_cases
from aludel.metrics import Custom

from ..support import cli, rate, refusal, report, run, suite, write

IDS = [f"q{number}" for number in range(8)]


def build(scripts=(), ids=IDS, inputs=IDS, **options):
    """Each input's script spells its attempts: y passes, n fails, e raises. The last letter goes on for ever."""
    steps = {text: chain(script, repeat(script[-1])) for text, script in dict(scripts).items()}

    def app(text):
        return {"y": "yes", "n": "no"}[next(steps.get(text, repeat("y")))]

    cases = [{"id": key, "input": text, "expected": "yes"} for key, text in zip(ids, inputs, strict=True)]
    return run_cases(app, cases, **{"policy": rate(0.5), "repository": "runs.db", **options})


@pytest.fixture(params=["a run", "an export without outputs"])
def main(request):
    baseline = build(samples=10)
    if request.param == "a run":
        return baseline
    cli("export", "suite-run", baseline.id, "--db", "runs.db", "--no-include-output", "--output", "main.json")
    return "main.json"


def broken(gated):
    return [case["test_case_id"] for case in gated.comparison["broken"]]


def test_a_green_report_says_when_a_case_that_fell_was_not_confirmed():
    thin = build({"q3": "n"}, baseline=build())
    assert thin.ok
    assert "Confirmation was off" in render_report(thin, "console")
    assert "Confirmation was off" not in render_report(build({"q3": "ny"}, baseline=build(samples=10)), "console")


def test_confirming_is_the_default_under_a_policy(main):
    assert broken(build({"q3": "n"}, baseline=main)) == ["q3"]
    assert build({"q3": "n"}, baseline=main, confirm=False).comparison["confirming_attempts"] == 0
    assert build({"q3": "n"}, baseline=main, policy=None).comparison["confirming_attempts"] == 0
    slipped = build({"q3": "ny"}, baseline=main)
    assert (slipped.ok, slipped.comparison["cleared"], slipped.comparison["confirming_attempts"]) == (True, ["q3"], 3)


def test_only_confirm_itself_is_refused_against_too_few_samples():
    small = build()
    assert build(baseline=small).ok
    with pytest.raises(AludelError, match="too few samples"):
        build(baseline=small, confirm=True)


def test_the_flag_turns_confirming_off():
    path = suite(policy=rate(0))
    cli("eval", path, "--samples", "10", "--tag", "main")
    path = suite([{"id": "hello", "input": "bye", "expected": "hello"}], policy=rate(0))
    assert report("eval", path, "--baseline", "tag:main", code=1)["comparison"]["confirming_attempts"] == 19
    assert report("eval", path, "--baseline", "tag:main", "--no-confirm", code=1)["comparison"]["broken"] == []


@pytest.mark.parametrize(
    ("script", "status", "named"),
    [("ey", "passed", []), ("neeny", "passed", []), ("e", "unavailable", []), ("enen", "failed", ["q3"])],
)
def test_an_error_is_drawn_again(main, script, status, named):
    gated = build({"q3": script}, baseline=main)
    assert (gated.status, broken(gated)) == (status, named)


def test_a_reworded_case_is_paired_and_named(main):
    inputs = ["other words", *IDS[1:]]
    assert build({"other words": "ny"}, inputs=inputs, baseline=main).ok
    gated = build({"other words": "n"}, inputs=inputs, baseline=main)
    assert (broken(gated), gated.comparison["edited"]) == (["q0"], ["q0"])


def test_edits_are_never_an_improvement():
    poor = build(dict.fromkeys(IDS, "n"), samples=10)
    assert build(baseline=poor).comparison["verdict"] == "improved"
    assert build(inputs=["easy", *IDS[1:]], baseline=poor).comparison["verdict"] == "no_clear_change"


def test_a_renamed_case_is_the_same_case_and_a_new_one_counts_for_the_other_rules(main):
    ids = ["renamed", *IDS[1:]]
    gated = build({"q0": "n"}, ids=ids, baseline=main)
    assert (broken(gated), gated.comparison["added"], gated.comparison["removed"]) == (["renamed"], [], [])
    replaced = build({"new": "n"}, ids=ids, inputs=["new", *IDS[1:]], baseline=main)
    assert (replaced.ok, replaced.comparison["added"]) == (True, ["renamed"])


@pytest.mark.parametrize("name", ["context", "output", "tone"])
def test_an_edit_to_any_variable_is_seen(name):
    def with_value(value, **options):
        return run_cases(str, [{"id": "a", "input": "x", "expected": "x", "variables": {name: value}}], **options)

    assert with_value("new", baseline=with_value("old")).comparison["edited"] == ["a"]


def test_a_renamed_suite_has_the_same_prompt(main):
    assert "prompt" not in build(name="renamed", baseline=main).comparison["reason"]
    for name in ("cases", "renamed"):
        changed = build(name=name, prompt="Say: {{input}}", baseline=main)
        assert "The prompt changed" in changed.comparison["reason"]


def test_a_run_with_scattered_errors_can_be_a_baseline_unless_a_case_was_never_measured():
    scattered = build(dict.fromkeys(IDS, "eey"), samples=10)
    assert compare(scattered, scattered)["verdict"] == "no_clear_change"
    assert compare(scattered, build(dict.fromkeys(IDS, "eey"), samples=10))["verdict"] == "unavailable"
    unmeasured = build({"q0": "e"}, samples=10)
    assert compare(unmeasured, unmeasured)["verdict"] == "unavailable"


def test_extra_attempts_clear_nothing_against_another_baseline(main):
    gated = build({"q1": "n"}, baseline=main)
    compared = compare(build(), gated)
    assert compared["confirming_attempts"] == 0
    assert "no case to be broken" not in compared["reason"]
    assert "this run showed q1 to be broken" in compared["reason"]


def lenient(request):
    return json.dumps({"reasoning": "Fine.", "score": 95})


def harsh(request):
    return json.dumps({"reasoning": "Fair.", "score": 85})


@pytest.mark.parametrize("flag", ["--include-output", "--no-include-output"])
def test_another_judge_is_named_as_a_cause(flag):
    checks = [{"type": "rubric_judge", "rubric": "It is kind."}]
    baseline = build(assertions=checks, judge=lenient)
    cli("export", "suite-run", baseline.id, "--db", "runs.db", flag, "--output", "main.json")
    assert "judge changed" not in build(assertions=checks, judge=lenient, baseline="main.json").comparison["reason"]
    assert "The judge changed" in build(assertions=checks, judge=harsh, baseline="main.json").comparison["reason"]


def test_a_passing_judges_reasoning_is_not_shown_as_the_cause_of_a_failure():
    failed = build({"q1": "n"}, assertions=[{"type": "rubric_judge", "rubric": "It is kind."}], judge=lenient)
    shown = render_report(failed, "console", include_output=True)
    assert shown.count("passing check's reasoning: Fine.") == shown.count("reasoning: ") == 8


def judged(errors, score=90, **options):
    """Each case's judge sends so many unusable replies first, one for each case with a count in ``errors``."""
    left = dict(errors)

    def judge(request):
        case = re.search(r"q\d", str(request))[0]
        left[case] = left.get(case, 0) - 1
        return "No JSON." if left[case] >= 0 else json.dumps({"reasoning": "Fine.", "score": score})

    checks = [{"id": "tone", "type": "rubric_judge", "rubric": "It is kind."}]
    return build(assertions=checks, judge=judge, **options)


def test_only_errors_that_persist_could_hide_a_fall_in_score():
    baseline, passing = judged({}, samples=10), dict.fromkeys(IDS[:3], 2)
    gated = judged(passing, baseline=baseline)
    assert (gated.summary["errored"], gated.status) == (3, "passed")
    assert "Errors could hide" in judged(passing, baseline=baseline, confirm=False).comparison["reason"]
    assert judged(dict.fromkeys(IDS[:3], 99), baseline=baseline).status == "unavailable"
    assert judged(passing, score=82, baseline=baseline).comparison["verdict"] == "regressed"


def test_a_graded_check_that_was_removed_is_named():
    assert "This run no longer checks tone" in build(baseline=judged({})).comparison["reason"]
    assert "no longer checks" not in judged({}, baseline=judged({})).comparison["reason"]


def test_a_case_that_never_passes_is_not_green_because_its_baseline_mostly_errored():
    thin = build({"q1": "ye"}, samples=10)
    gated = build({"q1": "n"}, baseline=thin)
    assert (gated.status, broken(gated)) == ("unavailable", [])
    assert gated.comparison["reason"].startswith("No attempt of q1 passes now")
    unlucky = build({"q1": "nnny"}, baseline=thin)
    assert (unlucky.status, unlucky.comparison["cleared"]) == ("passed", ["q1"])
    was_bad = build({"q1": "n"}, baseline=build({"q1": "ynne"}, samples=10))
    assert (was_bad.status, was_bad.comparison["confirming_attempts"]) == ("passed", 0)


def test_runs_with_unlike_samples_are_also_compared_by_their_attempts():
    baseline = build(dict.fromkeys(IDS, "nny"), samples=10, reducer="majority")
    gated = build({"q1": "ny"}, baseline=baseline)
    assert "pass rate 100.0% to 87.5%, measured attempts passed 80.0% to 87.5%" in render_report(gated, "console")
    assert "attempt_pass_rate" not in build(baseline=build()).comparison["changes"]


def test_another_versions_baseline_is_named():
    baseline = build()
    cli("export", "suite-run", baseline.id, "--db", "runs.db", "--output", "main.json")
    assert "version of aludel" not in build(baseline="main.json").comparison["reason"]
    export = json.loads(Path("main.json").read_text())
    del export["suite_run"]["aludel_version"]
    assert "Another version of aludel" in build(baseline=write("main.json", json.dumps(export))).comparison["reason"]


def test_a_cleared_case_is_not_shown_as_a_regression(main):
    gated = build({"q1": "ny", "q6": "n"}, baseline=main)
    console = render_report(gated, "console")
    assert "No longer passing (1): q6" in console
    assert "more attempts cleared them (1): q1" in console
    marks = re.findall(r"<b>(q\d)</b>.*? (broken|regressed|cleared)<", render_report(gated, "html"))
    assert marks == [("q6", "broken"), ("q1", "cleared")]


def test_a_cleared_case_is_not_blamed_beside_a_broken_one(main):
    gated = build({"q1": "ny", "q6": "n"}, baseline=main)
    assert [case["test_case_id"] for case in gated.comparison["fell_most"]] == ["q6"]
    for name in ("console", "markdown", "github", "junit", "html"):
        assert "Fell most" not in render_report(gated, name)
        assert "then passed 3 of 3 more attempts" in render_report(gated, name)


def test_extra_attempts_that_errored_are_counted(main):
    assert "then passed 0 of 2 more attempts, and 2 errored" in render_report(
        build({"q1": "e"}, baseline=main), "console"
    )


def test_a_case_whose_rate_rose_with_more_attempts_did_not_fall():
    baseline = build({"q0": "nnny"}, samples=10)
    gated = build(dict.fromkeys(IDS[:4], "ny"), baseline=baseline)
    assert (gated.comparison["verdict"], gated.comparison["cleared"]) == ("regressed", IDS[:4])
    assert [case["test_case_id"] for case in gated.comparison["fell_most"]] == IDS[1:4]
    assert "No single case is broken" in render_report(gated, "console")
    assert "No single case is broken" not in render_report(build({"q0": "ny", "q1": "n"}, baseline=baseline), "console")


@pytest.mark.parametrize("name", ["console", "markdown", "github", "junit", "html"])
def test_a_broken_case_is_said_to_have_been_edited(main, name):
    edited = build({"new": "n", "q6": "n"}, inputs=["new", *IDS[1:]], baseline=main)
    fall = "passed 10 of 10 in the baseline, and 0 of 20 now"
    assert f"q0 {fall}, but the case was edited" in render_report(edited, name)
    assert f"q6 {fall}" in render_report(edited, name)
    assert f"q6 {fall}, but" not in render_report(edited, name)


def test_a_broken_case_shows_its_usual_output_beside_a_rare_first_one():
    cases = [{"id": "a", "input": "x", "expected": "yes"}]
    baseline = run_cases(lambda text: "yes", cases, samples=10)
    outputs = chain(["unsure"], repeat("sales"))
    gated = run_cases(lambda text: next(outputs), cases, policy=rate(0), baseline=baseline)
    shown = render_report(gated, "console", include_output=True)
    assert "output: unsure" in shown
    assert "output of 19 other attempts: sales" in shown
    assert "sales" not in render_report(gated, "console")
    steady = run_cases(lambda text: "sales", cases, policy=rate(0), baseline=baseline)
    assert "other attempts" not in render_report(steady, "console", include_output=True)


def test_broken_cases_come_first_and_a_cleared_one_is_no_error(main):
    gated = build({"q1": "ny", "q2": "ey", "q6": "n"}, baseline=main)
    assert gated.comparison["fell_most"][0]["test_case_id"] == "q6"
    root = ElementTree.fromstring(render_report(gated, "junit"))
    marks = [(case.get("name"), case[0].tag) for case in root.iter("testcase") if len(case)]
    assert marks == [("q6", "failure"), ("q1", "skipped"), ("q2", "skipped"), ("quality gate", "failure")]
    assert [root.get(key) for key in ("failures", "errors", "skipped")] == ["2", "0", "2"]
    errors = [line for line in render_report(gated, "github").splitlines() if line.startswith("::error")]
    assert "BROKEN q6" in errors[0]
    assert not any("FAIL q1" in line or "ERROR q2" in line for line in errors)


def test_the_usual_check_runs_beside_an_own_metric_and_names_the_key():
    own = Custom(lambda context, assertion: True)
    assert run_cases(str, [("Paris", "Paris")], assertions=[own]).ok
    assert (
        "uses_expected"
        in run_cases(str, [("Lyon", "Paris")], assertions=[own]).results[0]["assertion_results"][1]["reason"]
    )
    with pytest.raises(AssertionError, match="uses_expected"):
        assert_evaluation(Context("Lyon", expected="Paris"), own)


def commit():
    run("git", "init", "-q")
    run(
        "git",
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.invalid",
        "commit",
        "-q",
        "--allow-empty",
        "-m",
        "c",
        check=True,
    )


def edit():
    write("app.py", Path("app.py").read_text() + "\n# An edit.\n")


def edit_another_module():
    write("library/helper.py", "LIMIT = 2\n")


def track(*paths):
    commit()
    run("git", "add", *paths, check=True)
    commit()


@pytest.mark.parametrize("change", [commit, edit, edit_another_module])
def test_two_versions_of_an_app_are_never_joined(change):
    path = suite([("a", "a"), ("raise", "raise")])
    track(write("library/helper.py", "LIMIT = 1\n"))
    cli("shard", path, "1/2", "--output", "1.json")
    first = report("eval", path, code=1)["suite_run_id"]
    write("mended", "")
    change()
    cli("shard", path, "2/2", "--output", "2.json")
    assert "use one commit" in refusal("merge", "1.json", "2.json")["message"]
    done = cli("retry", first, code=1)
    assert (json.loads(done.stdout)["summary"]["passed"], json.loads(done.stdout)["status"]) == (2, "unavailable")
    assert "two versions" in done.stderr
    cli("retry", first, code=1)


def test_a_retry_is_not_stopped_by_an_earlier_edit_or_by_a_file_that_is_no_code():
    path = suite([("a", "a"), ("raise", "raise")])
    track("app.py", write("library/helper.py", "LIMIT = 1\n"), write("notes.md", "One."))
    edit_another_module()
    first = report("eval", path, code=1)["suite_run_id"]
    write("mended", "")
    write("notes.md", "Two.")
    os.utime("app.py", (0, 0))
    run("git", "add", "library", check=True)
    assert report("retry", first)["status"] == "passed"


def test_a_report_never_takes_the_place_of_an_export():
    path = suite([("a", "a"), ("b", "b")])
    for index in (1, 2, 2):
        cli("shard", path, f"{index}/2", "--output", f"{index}.json")
    before = Path("1.json").read_bytes()
    for words in (["merge", "2.json"], ["merge", "--nonsense"], ["eval", path], ["eval", "missing.json"]):
        refusal(*words, "--output", "1.json")
        assert Path("1.json").read_bytes() == before


@pytest.mark.parametrize("harm", ["os.unlink(DB)", "os.truncate(DB, 0)", "os.truncate(DB, 4096)"])
def test_a_database_that_is_lost_during_a_run_is_no_pass(harm):
    cli("eval", suite())
    write("harm.py", f"import os\nDB = '.aludel/aludel.db'\ndef answer(text):\n    {harm}\n    return text\n")
    assert refusal("eval", suite(provider="callback:harm.py:answer"), "--output", "r.json")["code"] == "database_error"
    assert os.path.exists("r.json") or "truncate" in harm  # A report cannot be made from a damaged file.
