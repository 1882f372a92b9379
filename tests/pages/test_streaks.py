"""Which runs the viewer takes together: in a case's history, in a comparison and in an evolution."""

import json
import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

from aludel import Repository, run_cases, run_prompt, run_suite

from ..support import cli, rate, refusal, run, suite
from .browser import fetch, fits, serving

CASE = {"id": "a", "input": "q", "expected": "yes"}
ANSWER = ["yes"]


def app(text):
    if ANSWER[0] is None:
        raise ConnectionError
    return ANSWER[0]


def answered(answer, path="suite.json", prompt="{{input}}", **settings):
    """Store a run in which the app gives this answer, or crashes for ``None``."""
    ANSWER[0] = answer
    file = suite([CASE], path, prompt={"name": "shared", "template": prompt})
    provider = {"type": "callback", "model": app, **settings}
    return run_suite(file, provider=provider, repository="runs.db")


def git(*arguments):
    return run("git", "-c", "user.name=n", "-c", "user.email=n@example.test", *arguments, check=True).stdout.strip()


def commit(message):
    git("commit", "--allow-empty", "-m", message)
    return git("rev-parse", "HEAD")[:8]


def since(page, address, shown):
    page.goto(f"http://{address}/case?run={shown.id}&id=a")
    return page.locator("#since")


def history(page):
    return page.locator("#history tbody tr")


def runs_on(page):
    return page.locator("table").first.locator("tbody tr")


def test_only_a_setting_that_can_change_an_answer_cuts_a_history_and_the_page_says_so(page):
    passed, broke = answered("yes"), answered("no")
    answered("yes", model=lambda text: "yes")
    answered("no", timeout=9)
    answered("no", pricing={"input": 1, "output": 1})
    last = answered("no", name="renamed", requests_per_minute=6000, allow_truncated=True, version="2")
    with serving(page) as address:
        said = since(page, address, last)
    expect(said).to_contain_text(f"Failing since run {broke.id[:8]}")
    expect(said).to_contain_text(f"4 runs in a row. It last passed in run {passed.id[:8]}")
    expect(said).to_contain_text("This streak leaves out 1 run with another provider or other settings.")


def test_merged_runs_keep_their_history_when_the_timeout_changes(page):
    for timeout in (5, 9):
        provider = {"type": "callback", "model": "app.py:echo", "timeout": timeout}
        path = suite([CASE, ("b", "b")], provider=provider)
        for shard in (1, 2):
            cli("shard", path, f"{shard}/2", "--output", f"{timeout}-{shard}.json")
        cli("merge", f"{timeout}-1.json", f"{timeout}-2.json", "--db", "runs.db", code=1)
    with serving(page) as address:
        page.goto(f"http://{address}/case?run=latest&id=a")
    expect(page.locator("#since")).to_contain_text("2 runs in a row")


def test_a_streak_is_that_of_the_open_run_on_its_own_branch(page, monkeypatch):
    git("init", "-b", "main")
    good = commit("Good")
    answered("yes")
    bad = commit("Bad")
    broke = answered("no")
    git("checkout", "-b", "<i>fix", good)
    on_the_fix = answered("yes")
    git("checkout", "--detach", good)
    for variable in ("GITHUB_HEAD_REF", "CI_COMMIT_REF_NAME", "GITHUB_REF_NAME", "GITHUB_REF_TYPE", "CI_COMMIT_TAG"):
        monkeypatch.delenv(variable, raising=False)
    answered("yes")
    monkeypatch.setenv("GITHUB_REF_NAME", "main")  # CI runs the old commit of main again.
    answered("yes")
    git("checkout", "main")
    commit("Still bad")
    shown = answered("no")
    commit("Mend")
    mended = answered("yes")
    with serving(page) as address:
        expect(runs_on(page).filter(has_text=f"{good} on <i>fix")).to_have_count(1)
        said = since(page, address, shown)
        expect(said).to_contain_text(f"Failing since run {broke.id[:8]} (commit {bad} on main")
        expect(said).to_contain_text("2 runs in a row")
        expect(said).to_contain_text(f"Its latest result is ✓ pass, in run {mended.id[:8]}")
        expect(said).to_contain_text("This streak leaves out 2 runs on another branch.")
        expect(history(page).filter(has_text="on <i>fix")).to_have_count(1)
        assert fits(page)
        expect(since(page, address, on_the_fix)).to_contain_text("It passed in this run.")


def test_two_files_with_one_suite_name_are_kept_apart(page):
    before = answered("no", "billing/suite.json")
    other = answered("yes", "search/suite.json")
    shown = answered("no", "billing/suite.json")
    with serving(page) as address:
        expect(runs_on(page)).to_contain_text(["billing/suite.json", "search/suite.json", "billing/suite.json"])
        said = since(page, address, shown)
        expect(said).to_contain_text("2 runs in a row. It passed in no earlier run.")
        expect(said).to_contain_text("1 run of another suite with this name")
        page.goto(f"http://{address}/compare?run={shown.id}")
        expect(page.locator("#baseline")).to_have_value(before.id)
        page.goto(f"http://{address}/compare?run={other.id}")
        expect(page.get_by_text("Its suite has no earlier run")).to_be_visible()
        page.goto(f"http://{address}/compare?run={shown.id}&baseline={other.id}")
        expect(page.get_by_text("different suites (billing/suite.json and search/suite.json)")).to_be_visible()
        page.goto(f"http://{address}/evolution/shared")
        expect(page.locator("h2")).to_contain_text(["demo (billing/suite.json)", "demo (search/suite.json)"])
        page.get_by_role("link", name="2 runs").click()
        expect(runs_on(page)).to_have_count(2)


def test_a_moved_file_keeps_its_history(page, tmp_path):
    first = answered("no", "old/suite.json")
    (tmp_path / "old").rename(tmp_path / "new")
    last = answered("no", "new/suite.json")
    with serving(page) as address:
        expect(since(page, address, last)).to_contain_text(f"Failing since run {first.id[:8]}")
        expect(since(page, address, first)).to_contain_text(f"in run {last.id[:8]}")


def test_a_moved_file_keeps_its_history_while_another_branch_runs_the_old_one(page, tmp_path):
    git("init", "-b", "main")
    good = commit("Good")
    answered("yes", "old/suite.json")
    commit("Bad")
    broke = answered("no", "old/suite.json")
    commit("Move")
    moved = answered("no", "new/suite.json")
    git("checkout", "-b", "older", good)
    answered("yes", "old/suite.json")
    (tmp_path / "old/suite.json").unlink()
    with serving(page) as address:
        expect(since(page, address, moved)).to_contain_text(f"Failing since run {broke.id[:8]}")


def test_a_failure_that_was_cleared_starts_no_streak(page):
    path, answers = suite([CASE], policy=rate(0)), iter(["yes"] * 10 + ["no"] + ["yes"] * 3 + ["no"] * 20)

    def scripted(text):
        return next(answers)

    baseline = run_suite(path, provider=scripted, repository="runs.db", samples=10)
    cleared, broke = (run_suite(path, provider=scripted, repository="runs.db", baseline=baseline) for _ in range(2))
    with serving(page) as address:
        expect(since(page, address, broke)).to_contain_text(f"Failing since run {broke.id[:8]}")
        expect(history(page).nth(1)).to_contain_text("cleared")
        expect(since(page, address, cleared)).to_contain_text("more attempts cleared it")


def test_two_functions_are_kept_apart_and_an_edit_of_their_cases_is_not(page):
    def billing(*more):
        return run_cases(str, [CASE, *more], repository="runs.db")

    def search():
        return run_cases(str, [{**CASE, "expected": "q"}], repository="runs.db")

    search(), billing(), search()
    before = billing()
    search()
    shown = billing(("b", "b"))
    with serving(page) as address:
        expect(since(page, address, shown)).to_contain_text("3 runs in a row. It passed in no earlier run.")
        page.goto(f"http://{address}/compare?run={shown.id}")
        expect(page.locator("#baseline")).to_have_value(before.id)


@pytest.mark.parametrize(("before", "words"), [("yes", "It last passed in"), ("no", "Failing since")])
def test_a_case_that_starts_to_crash_says_since_when(page, before, words):
    answered(None)
    measured, crashed, shown = answered(before), answered(None), answered(None)
    with serving(page) as address:
        said = since(page, address, shown)
    expect(said).to_contain_text(f"Erroring since run {crashed.id[:8]}")
    expect(said).to_contain_text(f"2 runs in a row. {words} run {measured.id[:8]}")


def test_the_versions_of_an_app_are_on_one_line(page):
    for version, prompt in (("1", "{{input}}"), ("2", "{{input}}."), ("3", "{{input}}.")):
        answered("yes", prompt=prompt, version=version)
    with serving(page) as address:
        page.goto(f"http://{address}/evolution/shared")
    expect(page.locator(".legend > span")).to_have_count(1)
    assert len(page.locator("svg").first.locator("polyline").get_attribute("points").split()) == 3
    expect(runs_on(page)).to_contain_text(["version 1", "version 2", "version 3"])


def test_templates_with_no_name_are_not_versions_of_a_prompt(page):
    for template in ("Tell a joke", "Translate this"):
        run_prompt(template, [str], repository="runs.db")
    with serving(page):
        expect(page.locator("a[href^='/evolution']")).to_have_count(0)
        page.get_by_role("row").filter(has_text="Tell a joke").get_by_role("link").click()
        expect(page.locator("h1")).to_contain_text("completed")
        expect(page.locator("a[href^='/evolution']")).to_have_count(0)
    assert "not versions of one prompt" in refusal("export", "evolution", "ad hoc", "--db", "runs.db")["message"]


def test_the_menus_show_status_and_commit_and_reach_old_runs_a_page_at_a_time(page):
    git("init", "-b", "main")
    head = commit("First")
    with Repository("runs.db") as repository:
        oldest, *_, newest = (run_cases(str, [CASE], repository=repository) for _ in range(55))
    with serving(page):
        expect(page.locator("#run option")).to_have_count(50)
        expect(page.locator("#run option").first).to_have_text(re.compile(f"^failed: .*{head} on main"))
        page.get_by_role("button", name="Compare").click()
        page.get_by_role("link", name="Older runs in the menus").click()
        page.locator("#baseline").select_option(oldest.id)
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("#baseline")).to_have_value(oldest.id)
        expect(page.locator("#run")).to_have_value(newest.id)
        assert fits(page)


def test_a_count_of_runs_opens_just_those_runs(page):
    path = suite([("a", "a"), ("b", "b")], prompt={"name": "shared", "template": "{{input}}"})
    for selection in ((), ("--case", "a"), ()):
        cli("eval", path, *selection, "--db", "runs.db")
    with serving(page) as address:
        page.goto(f"http://{address}/evolution/shared")
        page.get_by_role("link", name="2 runs").click()
        expect(runs_on(page)).to_have_count(2)


def test_equal_marks_can_each_be_clicked_and_small_costs_have_no_exponent(page, server):
    server.script = lambda _: "yes"
    path = suite([CASE], prompt={"name": "shared", "template": "{{input}}"})
    for temperature in (0, 0.5, 1):
        provider = server.provider(config={"temperature": temperature}, pricing={"input": 0.1, "output": 0.1})
        run_suite(path, provider=provider, repository="runs.db")
    with serving(page) as address:
        page.goto(f"http://{address}/evolution/shared")
        exported = json.loads(fetch(address, "/export/evolution/shared.json")[2])
    assert 0 < float(exported["metrics"][0]["avg_cost_usd"]) < 1e-4
    places = [mark.bounding_box()["x"] for mark in page.locator("svg").first.locator(".mark").all()]
    assert len(places) == 3
    assert all(abs(one - other) > 10 for one, other in combinations(places, 2))
    costs = page.locator("svg").nth(2)
    assert "e-" not in "".join(costs.locator("text").all_text_contents())
    assert min(text.bounding_box()["x"] for text in costs.locator("text").all()) >= costs.bounding_box()["x"]


def test_a_refused_page_has_no_link_and_says_what_to_open(browser):
    with serving() as address, browser.new_page() as page:
        assert page.goto(f"http://{address}/?token=of-the-last-start").status == 403
        expect(page.get_by_text("Each start has a new one")).to_be_visible()
        expect(page.get_by_role("link")).to_have_count(0)
