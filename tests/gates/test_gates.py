"""Sampling, policies and retries: a gate is green only on evidence."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from aludel import AludelError, Repository, assert_suite, retry, run_cases, run_suite

from ..support import JUDGED, calls, cases, cli, rate, refusal, report, scripted, suite, write


def test_reducers_agree_with_their_definitions():
    rng = random.Random(5)
    for _ in range(60):
        samples, share = rng.randint(2, 6), rng.choice([0.2, 0.5, 0.6, 1])
        script = "".join(rng.choices("yyne", k=samples))
        passes = script.count("y")
        wanted = {"all": passes == samples, "any": passes > 0, "majority": 2 * passes > samples}
        for reducer, passed in {**wanted, "minimum_pass_rate": passes / samples >= share}.items():
            extra = {"minimum_pass_rate": share} if reducer not in wanted else {}
            result = run_cases(
                scripted, cases(script), samples=samples, reducer=reducer, concurrency=3, **extra
            ).results[0]
            assert result["passed"] == passed
            assert [attempt["passed"] for attempt in result["attempts"]] == [step == "y" for step in script]
            shown = max(n for n, step in enumerate(script, 1) if (step == "y") == passed)
            assert (result["sampling"]["representative_attempt"], result["sampling"]["passed_attempts"]) == (
                shown,
                passes,
            )
            measured = samples - script.count("e")
            assert (result["input_tokens"], result["score"]) == (
                (2 * measured, pytest.approx(100 * passes / measured)) if measured else (None, None)
            )


def test_a_minimum_pass_rate_of_zero_is_refused():
    with pytest.raises(AludelError, match="whatever it answers"):
        run_cases(scripted, cases("nn"), samples=2, reducer="minimum_pass_rate", minimum_pass_rate=0)
    assert run_cases(scripted, cases("ny"), samples=2, reducer="any")


@pytest.mark.parametrize(
    ("scripts", "kind", "keys", "status"),
    [
        ("yyn", "overall_pass_rate", {"minimum": 0.6667}, "failed"),
        ("yye", "overall_pass_rate", {"minimum": 0.6666}, "passed"),
        ("y" * 7 + "n" * 93, "overall_pass_rate", {"minimum": 0.07}, "passed"),
        ("y" * 34, "overall_pass_rate", {"minimum": 0.9, "confidence": 0.95}, "failed"),
        ("y" * 35, "overall_pass_rate", {"minimum": 0.9, "confidence": 0.95}, "passed"),
        ("y" * 35, "overall_pass_rate", {"minimum": 0.9, "confidence": 0.99}, "failed"),
        ("", "overall_pass_rate", {"minimum": 0}, "unavailable"),
        ("ny", "metadata_pass_rate", {"minimum": 1, "metadata": {"n": "1"}}, "passed"),
        ("ny", "metadata_pass_rate", {"minimum": 0, "metadata": {"n": 7}}, "unavailable"),
        ("ye", "assertion_pass_rate", {"minimum": 0.6, "metric": "contains"}, "failed"),
        ("yy", "assertion_pass_rate", {"minimum": 0, "metric": "regex"}, "unavailable"),
        ("yyyye", "evaluator_score", {"minimum": 80, "metric": "contains"}, "passed"),
        ("yyyee", "evaluator_score", {"minimum": 80, "metric": "contains"}, "unavailable"),
        ("yynne", "evaluator_score", {"minimum": 80, "metric": "contains"}, "failed"),
        ("yyy", "total_cost_usd", {"maximum": 0.3}, "passed"),
        ("yye", "total_cost_usd", {"maximum": 0.3}, "unavailable"),
        ("yye", "total_cost_usd", {"maximum": "0.19"}, "failed"),
        ("yne", "average_latency_ms", {"maximum": 100}, "passed"),
        ("yn", "average_latency_ms", {"maximum": 99.9}, "failed"),
        ("e", "average_latency_ms", {"maximum": 100}, "unavailable"),
    ],
)
def test_rules(scripts, kind, keys, status):
    rules = [{"id": "r", "type": kind, **keys}, *rate(0)["rules"]]
    run = run_cases(scripted, cases(*scripts), policy={"rules": rules})
    rule, _ = run.quality_policy["rules"]
    assert (run.status, rule["status"], "reason" in rule) == (status, status, status != "passed")
    assert keys.items() <= rule.items()


def test_missing_evidence_outranks_a_failure():
    def judge(text, request):
        return {1: '{"score": 95}'}[request.attempt]

    rules = [
        {"id": "judge", "type": "evaluator_score", "metric": "safe", "minimum": 80},
        {"id": "cost", "type": "total_cost_usd", "maximum": 100},
        *rate(1)["rules"],
    ]
    run = run_cases(str.upper, [{"input": "a"}], assertions=JUDGED, judge=judge, samples=5, policy={"rules": rules})
    assert [(rule["status"], rule["actual"], rule["sample_count"]) for rule in run.quality_policy["rules"]] == [
        ("unavailable", 95, 1),
        ("unavailable", None, 0),
        ("failed", 0, 1),
    ]
    assert run.status == "unavailable"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"policy": {"rules": []}}, "1 to 50"),
        ({"policy": {"rules": rate(1)["rules"] * 2}}, "duplicate rule id"),
        ({"policy": rate(95)}, "from 0 to 1"),
        ({"policy": {"rules": [{"id": "a", "type": "evaluator_score", "metric": "m", "minimum": 0.8}]}}, "mean 80?"),
        ({"policy": {"rules": [{"id": "a", "type": "total_cost_usd", "minimum": 1}]}}, "use one of: id, type, maximum"),
        ({"sampling": {"samples": 21}}, "1 to 20"),
        ({"sampling": {"samples": 3, "minimum_pass_rate": 0.5}}, "give both"),
        ({"sampling": {"reducer": "majorty"}}, "mean 'majority'?"),
    ],
)
def test_a_bad_policy_or_sampling_is_refused(keys, words):
    assert words in refusal("eval", suite(**keys))["message"]
    assert calls() == []


def test_the_file_as_it_is_now_gates_and_stored_runs_never_change():
    seen, stored = [], []
    for keys in (
        {"policy": rate(1)},
        {"policy": rate(0.5), "prompt": "{{input}}!"},
        {"policy": rate(1)},
        {"policy": rate(0.5)},
        {},
    ):
        run = run_suite(suite([("a", "a"), ("b", f"x{len(seen)}")], **keys))
        seen.append((run.status, run.quality_policy and run.quality_policy["policy_version"]))
        stored.append((run.id, run.summary, run.quality_policy, list(run.results)))
    assert seen == [("failed", 1), ("passed", 2), ("failed", 1), ("passed", 2), ("failed", None)]
    with Repository() as repository:
        for run_id, *was in stored:
            run = repository.get_suite_run(run_id)
            assert [run.summary, run.quality_policy, list(run.results)] == was


def test_stored_records_run_with_their_policy():
    with Repository() as repository:
        version, other = (repository.add_prompt_version(name, "{{input}}") for name in ("p", "other"))
        stored, provider = (
            repository.add_suite("s", prompt="p", cases=cases("yyynn", "nnnny")),
            repository.add_provider(scripted),
        )
        assert repository.add_policy(stored, rate(0.5)) == repository.add_policy(stored, rate(0.5))
        with pytest.raises(AludelError) as caught:
            assert_suite(stored, other, provider)
        assert caught.value.code == "prompt_version_mismatch"
        assert report("list", "--format", "json") == []
        assert assert_suite(stored, version, provider, samples=5, reducer="majority").passed == 1


def test_manifests_and_ids():
    ids = report("sync", suite())
    flags = [part for key, value in ids.items() for part in ("--" + key.replace("_", "-"), value)]
    for key in ids:
        path = write("manifest.json", json.dumps({"schema_version": 1, **ids, key: "absent"}))
        assert refusal("eval", path)["code"] == key.replace("_id", "_not_found")
    assert (
        refusal("eval", write("m.json", json.dumps({"schema_version": 1, **ids, "cases": []})))["code"]
        == "invalid_manifest"
    )
    assert refusal("eval", *flags[:2])["code"] == refusal("eval", "suite.json", *flags)["code"] == "invalid_arguments"
    assert calls() == []
    assert report("eval", *flags, env={"ALUDEL_PROVIDER": "openai:m"})["provider_id"] == ids["provider_id"]
    path = write("manifest.json", json.dumps({"schema_version": 1, **ids, "sampling": {"samples": 2}}))
    assert len(report("eval", path)["results"][0]["attempts"]) == 2


def test_part_of_a_suite():
    path = suite(
        [{"id": name, "input": name, "expected": name, "metadata": {"n": n % 2}} for n, name in enumerate("abc")]
    )
    envelope = report("eval", path, "--where", "n=0", "--case", "c", "--case", "b")
    assert (envelope["selection"], calls()) == ({"cases": ["b", "c"], "where": {"n": "0"}}, ["'c'"])
    for flags in (["--case", "a", "--case", "z"], ["--where", "n=7"], ["--where", "n"]):
        assert refusal("eval", path, *flags)["code"] == "invalid_arguments"


def test_a_retry_makes_only_what_errored_and_decides_by_its_own_policy():
    first = report("eval", suite([("good", "good"), ("poor", "x"), ("raise", "raise")], policy=rate(0.6)), code=1)
    cli("sync", suite([("other", "x")], policy=rate(1)))
    write("mended", "")
    second = report("retry", "latest")
    assert (second["suite_run_id"], second["quality_policy"]["policy_version"]) == (first["suite_run_id"], 1)
    cli("retry", "latest", "--case", "raise")
    cli("retry", "latest")
    assert calls() == ["'good'", "'poor'", *["'raise'"] * 3]
    results = report("export", "suite-run", "latest", "--output", "-")["suite_run"]["results"]
    assert [(result["retry_count"], bool(result["retried_at"])) for result in results] == [
        (0, False),
        (0, False),
        (2, True),
    ]
    assert [attempt["status"] for attempt in results[2]["previous_attempts"]] == ["failed", "passed"]


def test_after_a_judge_error_the_stored_output_is_scored_again():
    asked, verdicts = [], iter(["?", "?", '{"score": 90}'])
    app, judge = (lambda text: asked.append(text) or text), (lambda text: next(verdicts))
    run = run_cases(app, [("a", "a")], assertions=JUDGED, judge=judge)
    with pytest.raises(AludelError, match="pass it again"):
        retry(run)
    assert retry(run, provider=app, judge=judge).ok
    assert asked == ["a"]
    assert (run.passed, run.results[0]["passed"]) == (0, False)  # The older object still agrees with itself.


def test_a_retry_cannot_swap_the_provider():
    with pytest.raises(AludelError, match="start a new run"):
        retry(run_cases(scripted, cases("e")), provider=str.upper)


def test_a_policy_from_a_later_release_is_invalid():
    cli("eval", suite(policy=rate(1)))
    with closing(sqlite3.connect(".aludel/aludel.db")) as db, db:
        db.execute("UPDATE runs SET outcome = NULL, header = replace(header, 'overall_pass_rate', 'later_rule')")
    assert report("retry", "latest", code=1)["status"] == "invalid"


def test_a_retry_from_another_folder_runs_the_same_code_and_shows_in_the_report():
    cli("eval", suite([("raise", "raise")]), "--db", "runs.db", code=1)
    write("other/app.py", "def echo(text): return text")
    assert (
        "1 case retried"
        in cli("retry", "latest", "--db", "../runs.db", "--format", "console", cwd="other", code=1).stdout
    )


def test_a_score_rule_blames_the_metric_name_only_when_no_case_has_it():
    def reason(script, metric):
        rule = {"id": "score", "type": "evaluator_score", "minimum": 80, "metric": metric}
        return run_cases(scripted, cases(script), policy={"rules": [rule]}).quality_policy["rules"][0]["reason"]

    assert reason("y", "regex").endswith("to go by; check that some case has the metric 'regex'")
    assert reason("e", "contains").endswith("to go by")
