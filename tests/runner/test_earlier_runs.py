"""Suites that share a name are not gated against each other."""

import json
import shutil
from pathlib import Path

import pytest

from aludel import compare, run_cases, run_suite

from ..support import cli, refusal, report, run, suite, write


def baseline_of(*arguments, **options):
    return report("eval", *arguments, "--baseline", "tag:main", **options)["comparison"]["baseline_run_id"]


def test_a_tag_and_latest_mean_a_run_of_the_same_file():
    one = run_suite(suite(path="a/suite.json"), tag="main")
    assert "another file" in refusal("eval", suite(path="b/suite.json"), "--baseline", "tag:main")["message"]
    other = run_suite("b/suite.json", tag="main")
    assert baseline_of("suite.json", "--db", "../.aludel/aludel.db", cwd="a") == one.id
    assert run_suite("b/suite.json", baseline="latest").comparison["baseline_run_id"] == other.id
    assert compare("tag:main", run_suite("a/suite.json"))["baseline_run_id"] == one.id
    cli("prune", "--keep", 1)
    assert len(report("list", "--format", "json")) == 4


def test_tables_of_one_name_are_told_apart():
    flags = ["--provider", "recorded"]
    tables = [write(f"{folder}/log.csv", "input,expected,output\nq,a,a\n") for folder in "ab"]
    tagged = [report("eval", table, *flags, "--tag", "main")["suite_run_id"] for table in tables]
    assert [baseline_of(table, *flags) for table in tables] == tagged


def test_lists_are_told_apart_by_their_function_and_their_cases():
    def first(text, **options):
        return run_cases(str.lower, [{"id": "a", "input": text, "expected": text}], repository="a.db", **options)

    def second(text, **options):
        return run_cases(str.lower, [{"id": "a", "input": text, "expected": text}], repository="a.db", **options)

    made = [(first, "x"), (first, "y"), (second, "x")]
    tagged = [function(text, tag="main").id for function, text in made]
    found = [
        function(text, baseline="tag:main").comparison["baseline_run_id"] for function, text in [*made, (first, "z")]
    ]
    assert found == [*tagged, tagged[1]]


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_baseline_follows_its_file_to_another_place_or_checkout(carry):
    write("one/.git/HEAD", "")
    tagged = run_suite(suite(path="one/suite.json"), tag="main")
    carry("one", "two")
    assert baseline_of("two/suite.json") == tagged.id


def test_init_names_the_suite_for_its_folder():
    cli("init", "evals/billing/")
    assert json.loads(Path("evals/billing/suite.json").read_text())["name"] == "billing"


@pytest.mark.parametrize("variable", ["GITHUB_HEAD_REF", "CI_COMMIT_REF_NAME"])
def test_a_detached_checkout_of_another_user_has_its_commit_and_branch(variable):
    path = suite()
    for step in (
        "init",
        "add .",
        "-c user.name=test -c user.email=test@example.com commit -m test",
        "checkout --detach",
    ):
        run("git", *step.split())
    found = report("eval", path, env={variable: "topic", "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"})["git"]
    assert found == {"commit": run("git", "rev-parse", "HEAD").stdout.strip(), "branch": "topic", "dirty": False}
