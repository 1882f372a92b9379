"""Finding one's way among many stored runs."""

import json
import re
import shlex

import pytest
from playwright.sync_api import expect

from aludel import Repository, Response, run_cases, run_matrix, run_prompt, run_suite

from ..server import openai_reply
from ..support import calls, cli, refusal, run, spawn, suite, wait_until, write
from .browser import fetch, fits, serving, words


def stored(name="demo", cases=(("a", "a"),), app=str, prompt="{{input}}", **options):
    path = suite(list(cases), name=name, prompt={"name": "shared", "template": prompt})
    return run_suite(path, provider=app, repository="runs.db", **options)


def down(text):
    raise ConnectionError


def runs_on(page):
    return page.locator("table").first.locator("tbody tr")


def test_with_no_database_the_page_says_what_to_run(tmp_path):
    with serving() as address:
        text = words(fetch(address, "/")[2])
    assert f"python -m aludel eval evals/suite.json --db {tmp_path / 'runs.db'}" in text


def test_runs_are_filtered_paged_and_any_two_compared(page):
    first = stored("one", tag="main")
    with Repository("runs.db") as repository:
        for _ in range(55):
            run_cases(str, [("a", "b")], repository=repository)
    last = stored("one")
    with serving(page) as address:
        page.goto(f"http://{address}/")
        assert fits(page)
        page.get_by_role("link", name="Older runs").click()
        expect(runs_on(page)).to_have_count(7)
        page.get_by_role("link", name="Newer runs").click()
        for label, value, count in (("Status", "passed", 2), ("Suite", "one", 2), ("Tag", "main", 1)):
            page.get_by_label(label).select_option(value)
            page.get_by_role("button", name="Filter").click()
            expect(runs_on(page)).to_have_count(count)
        page.go_back()
        expect(page.get_by_label("Tag")).to_have_value("")
        expect(runs_on(page)).to_have_count(2)

        page.goto(f"http://{address}/")
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("#baseline")).to_have_value(first.id)
        expect(page.locator("#run")).to_have_value(last.id)
        expect(page.get_by_text("different suites")).to_have_count(0)
        page.locator("#baseline").select_option(index=5)
        page.get_by_role("button", name="Compare").click()
        expect(page.get_by_text("different suites")).to_be_visible()


def test_every_flipped_case_can_be_reached_with_both_answers(page):
    cases = [(f"c{n}", f"c{n}") for n in range(150)]
    older = stored(cases=cases)
    newer = stored(cases=cases, app=lambda text: "wrong", baseline=older)
    with serving(page) as address:
        page.goto(f"http://{address}/run/{newer.id}")
        page.get_by_role("link", name=older.id).click()
        expect(page.locator("h1")).to_contain_text("passed")
        page.goto(f"http://{address}/compare?run={newer.id}")
        expect(page.locator(".case")).to_have_count(150)
        page.get_by_label("Filter").fill("c149")
        page.locator(".case > summary").click()
        page.get_by_role("link", name="Open").click()
        expect(page.locator("h3:text-is('Output') + pre")).to_have_text(["c149", "wrong"])
        page.go_back()
        expect(page.locator(".case b")).to_have_text(["c149"])


@pytest.mark.parametrize("errored", [1, 2])
def test_a_baseline_that_errored_is_named_as_such(errored):
    cases = [("a", "a"), ("b", "b")]
    stored(cases=cases, app=lambda text: down(text) if text in "ab"[:errored] else text)
    newer = stored(cases=cases)
    with serving() as address:
        assert f"every attempt errored on {errored} case" in words(fetch(address, f"/compare?run={newer.id}")[2])


def test_a_mean_cost_is_rounded_for_people_and_exact_in_the_data():
    def priced(text):
        return Response(text, cost_usd="0.001" if text == "a" else "0")

    cases = [(letter, letter) for letter in "abc"]
    newer = stored(cases=cases, app=priced, baseline=stored(cases=cases, app=priced))
    assert newer.comparison["changes"]["avg_cost_usd"]["run"] == "0.000333333333"
    with serving() as address:
        for path in f"/compare?run={newer.id}", "/evolution/shared":
            assert "$0.000333<" in fetch(address, path)[2]


def test_an_evolution_keeps_outages_suites_and_providers_apart(page):
    def named(function):
        return {"type": "callback", "model": function, "name": "twin"}

    stored(app=named(str.lower))
    stored(app=named(down), prompt="{{input}}.")
    wanted = stored(app=named(str.lower), prompt="{{input}}.")
    stored("other", [("a", "b")], named(str.lower), prompt="{{input}}.")
    with serving(page) as address:
        page.goto(f"http://{address}/evolution/shared")
        expect(page.locator("h2")).to_have_text(["Suite demo", "Suite other", "Wording"])
        assert len(set(page.locator(".legend").first.locator("> span").all_text_contents())) == 2
        points = page.locator("svg").first.locator("a")
        assert [title[-7:] for title in points.locator("title").all_text_contents()] == ["v1: 100", "v2: 100"]
        assert page.locator("svg text").first.bounding_box()["height"] >= 11
        points.last.click()
        expect(runs_on(page)).to_contain_text([wanted.id[:8]])
        expect(runs_on(page)).to_have_count(1)


def test_the_diff_of_a_long_prompt_marks_the_changed_words():
    for word in ("short", "brief"):
        stored(prompt="".join(f"Rule {n}: keep each answer {word} and kind.\n" for n in range(300)) + "{{input}}")
    with serving() as address:
        text = fetch(address, "/evolution/shared")[2]
    assert re.findall("<ins>(.*?)</ins>", text) == ["brief "] * 300


def test_old_prompt_runs_and_matrices_have_links(page):
    with Repository("runs.db") as repository:
        oldest, *_ = (run_prompt("hi", [str], repository=repository) for _ in range(52))
    write("other.py", "def echo(text):\n    return 'other'\n")
    run_matrix(suite(), providers=["callback:app.py:echo", "callback:other.py:echo"], repository="runs.db")
    with serving(page) as address:
        page.goto(f"http://{address}/")
        page.get_by_role("link", name="Older prompt runs").click()
        page.get_by_role("link", name=oldest["id"][:8]).click()
        page.get_by_role("link", name="All runs").click()
        page.locator("a[href^='/matrix/']").click()
        page.get_by_label("Status").select_option("Disagree")
        page.locator(".case > summary").click()
        page.get_by_role("link", name="Open").click()
        expect(page.locator("h3:text-is('Output') + pre")).to_have_text(["hello", "other"])
        assert fits(page)
        page.get_by_role("link", name="History in cell 2").click()
        expect(page.locator("#since")).to_contain_text("Failing since")


def test_localhost_works_on_a_forwarded_port_and_no_other_name_does():
    with serving() as address:
        for host, status in {"localhost:9": 200, "127.0.0.1:80": 200, "localhost.evil.test:9": 403}.items():
            assert fetch(address, "/", Host=host)[0] == status


def test_a_wrong_address_has_a_way_back_and_a_running_run_says_so():
    process = spawn("eval", suite([("a", "a"), ("hang", "hang")]), "--db", "runs.db")
    wait_until(lambda: len(calls()) == 2)
    with serving(is_still=False) as address:
        missing = fetch(address, "/run/ffff0000")[2]
        listed, its_page = (words(fetch(address, path)[2]) for path in ("/?status=running", "/run/latest"))
        process.kill()
        process.communicate()
        killed = words(fetch(address, "/run/latest")[2])
    assert '<a href="/">Go back' in missing
    assert "command" not in words(missing)
    assert "1 pending" in listed
    assert "still running" in its_page
    assert "retry" not in its_page
    assert "retry finishes it" in killed


def test_only_the_printed_token_or_its_cookie_opens_a_page():
    run = stored(cases=[("PRIVATE", "PRIVATE")])
    with serving() as address, serving() as other:
        cookie, _, attributes = fetch(address, "/")[1]["Set-Cookie"].partition(";")
        assert cookie.startswith(f"aludel-{address.partition(':')[2]}=")
        assert "HttpOnly" in attributes
        for path in (f"/run/{run.id}", f"/export/suite-run/{run.id}"):
            assert "PRIVATE" in fetch(address, path, signed_in=False, Cookie=f'theirs={{"a": 1}}; {cookie}')[2]
            for where, query, sent in ((address, "", ""), (address, "?token=%C3%A9", ""), (other, "", cookie)):
                status, headers, body = fetch(where, path + query, signed_in=False, Cookie=sent)
                assert (status, headers["Set-Cookie"], "PRIVATE" in body) == (403, None, False)


def moody(*answers):
    """An app that gives the next answer at each call, and fails for ``None``."""
    left = list(answers)
    return lambda text: left.pop(0) or down(text)


def test_the_chart_counts_errors_beside_the_figure_of_its_export(page):
    stored(cases=[("a", "a"), ("b", "b")], app=lambda text: down(text) if text == "b" else text)
    with serving(page) as address:
        page.goto(f"http://{address}/evolution/shared")
        exported = json.loads(fetch(address, "/export/evolution/shared.json")[2])
    assert exported["suites"][0]["metrics"][0]["avg_pass_rate"] == 100
    expect(runs_on(page)).to_contain_text(["1 of 2100.0%"])
    expect(page.locator(".card").first).to_contain_text("Left out as errors: 1 of 2 cases in v1")


def test_the_run_before_is_of_the_same_provider_and_prompt(page):
    wanted = stored(app=str.lower)
    stored(app=str.upper)
    run_suite(suite(prompt={"name": "another", "template": "{{input}}"}), provider=str.lower, repository="runs.db")
    newer = stored(app=str.lower, prompt="{{input}}.")
    with serving(page) as address:
        page.goto(f"http://{address}/run/{newer.id}")
        page.get_by_role("link", name="Compare with the run before").click()
        expect(page.locator("#baseline")).to_have_value(wanted.id)


def test_not_passed_lists_every_red_run_and_keeps_the_version(page):
    stored(cases=[("a", "b")], prompt="{{input}}.")
    stored()
    failed = stored(cases=[("a", "b")])
    unavailable = stored(cases=[{"input": "a", "expected": "b", "known_failure": "later"}])
    assert unavailable.status == "unavailable"
    with serving(page) as address:
        page.goto(f"http://{address}/evolution/shared")
        page.get_by_role("link", name="3 runs").click()
        page.get_by_label("Status").select_option("not passed")
        page.get_by_role("button", name="Filter").click()
        expect(runs_on(page)).to_have_text([re.compile(run.id[:8]) for run in (unavailable, failed)])


def test_a_stopped_run_says_why_until_it_is_finished(page, server, monkeypatch):
    monkeypatch.setenv("THE_KEY", "sk-a-wrong-key-0123456789")
    server.script = lambda _: (401, {"error": "SECRET sk-a-wrong-key-0123456789"})
    error = refusal("eval", suite(provider=server.provider(api_key_env="THE_KEY")), "--db", "runs.db")
    with serving(page) as address:
        page.goto(f"http://{address}/run/latest")
    expect(page.get_by_text(f"The run stopped: {error['message']}")).to_be_visible()
    cli("export", "suite-run", "latest", "--db", "runs.db", "--no-include-output", "--output", "run.json")
    for form in ("console", "markdown", "json", "junit", "github", "html"):
        for source in ("latest", "run.json"):
            said = cli("report", source, "--db", "runs.db", "--format", form, code=1).stdout
            assert "check the key in" in said
            assert not re.search("SECRET|sk-a-wrong", said)
    server.script = lambda request: request.text
    assert "stopped" not in cli("retry", "latest", "--db", "runs.db").stdout


@pytest.mark.parametrize("allowed", [False, True])
def test_a_cut_off_answer_of_a_prompt_run_says_so(page, server, allowed):
    server.script = lambda _: openai_reply("Once upon", finish="length")
    run_prompt("Tell a story", [server.provider(allow_truncated=allowed)], repository="runs.db")
    with serving(page) as address:
        page.goto(f"http://{address}/")
        page.get_by_role("row").filter(has_text="Tell a story").get_by_role("link").click()
    expect(page.locator(".card .badge")).to_contain_text("truncated")
    expect(page.locator(".card")).to_contain_text("Once upon")


def test_the_first_steps_work_in_a_folder_with_a_space(page, tmp_path, monkeypatch):
    (tmp_path / "my app").mkdir()
    monkeypatch.chdir(tmp_path / "my app")
    with serving(page, is_still=False):
        for line in page.locator("pre").inner_text().splitlines():
            cli(*shlex.split(line.partition("aludel ")[2]))
        page.reload()
        expect(runs_on(page)).to_have_count(1)


def test_the_prompts_of_a_matrix_are_named_and_have_histories_of_their_own(page):
    path = suite(prompts={"plain": "{{input}}", "terse": "{{input}}!"})
    for _ in range(2):
        run_matrix(path, repository="runs.db")
    with serving(page) as address:
        expect(runs_on(page)).to_contain_text(["terse v", "plain v"] * 2)
        page.goto(f"http://{address}/case?run=latest&id=hello")
    expect(page.locator("#history tbody tr")).to_have_text([re.compile("terse v")] * 2)


@pytest.mark.parametrize("name", ["a", '<img src=x> &id=%_\' "é" \\ #😀'])
def test_a_case_says_since_which_run_it_has_been_failing(page, name):
    def git(*arguments):
        return run("git", "-c", "user.name=n", "-c", "user.email=n@example.test", *arguments).stdout.strip()

    other = {"id": "other", "input": "x", "assertions": [{"type": "contains", "value": "x", "id": name}]}
    case = {"id": name, "input": "q", "expected": "yes"}
    app = moody("no", "yes", None, "x", "no", "x", "no", None)
    git("init")
    stored(cases=[case], app=app)
    passed = stored(cases=[case], app=app)
    stored(cases=[case], app=app)
    git("commit", "--allow-empty", "-m", "Break it")
    broke = stored(cases=[other, case], app=app, concurrency=1)
    stored(cases=[other], app=app)
    stored(cases=[case], app=str.upper)
    stored("another", [case], app=str)
    edited = stored(cases=[{**case, "input": "r"}], app=app, prompt="{{input}}?")
    stored(cases=[{**case, "input": "r"}], app=app, prompt="{{input}}?")
    with serving(page) as address:
        page.goto(f"http://{address}/run/{edited.id}")
        page.locator(".case > summary").click()
        page.locator("a[href^='/case']").click()
        since = page.locator("#since")
        expect(since).to_contain_text(f"Failing since run {broke.id[:8]} (commit {git('rev-parse', 'HEAD')[:8]}")
        expect(since).to_contain_text(f"2 runs in a row. It last passed in run {passed.id[:8]}")
        expect(since).to_contain_text("edited since. Its latest result is ! error")
        marks = ["error", "fail ! edited", "fail", "error", "pass", "fail"]
        expect(page.locator("#history td:first-child")).to_have_text([re.compile(f"{mark} ?$") for mark in marks])
        expect(page.locator("#history")).to_contain_text("1 other run did not include the case")
        assert fits(page)
        since.get_by_role("link", name=passed.id[:8]).click()
        expect(page.locator("h1")).to_have_text(f"{name}: ✓ pass")


def test_a_long_history_is_paged_and_read_to_its_start(page):
    with Repository("runs.db") as repository:
        first, *_ = (
            run_cases(str, [{"id": "a", "input": "a", "expected": "b"}], repository=repository) for _ in range(52)
        )
    with serving(page) as address:
        page.goto(f"http://{address}/case?run=latest&id=a")
        expect(page.locator("#since")).to_contain_text(f"Failing since run {first.id[:8]}")
        expect(page.locator("#since")).to_contain_text("It passed in no earlier run")
        page.get_by_role("link", name="Older runs").click()
        expect(page.locator("#history tbody tr")).to_have_count(2)


def test_a_comparison_shows_scores_edits_the_prompt_and_changed_answers(page):
    def compared(prompt, expected, app):
        close = [{"type": "token_f1", "id": "close", "expected": "{{input}}", "threshold": 10}]
        cases = [{"id": f"c{n}", "input": f"c{n}", "assertions": close} for n in range(60)]
        cases += [{"id": "<b>edited", "input": "e", "expected": expected}, ("outage", "right")]
        return stored(cases=cases, prompt=prompt, app=app)

    compared("{{input}}", "e", lambda text: down(text) if text == "outage" else text)
    compared("{{input}} <i>", "<i>", lambda text: text)
    with serving(page) as address:
        page.goto(f"http://{address}/compare?run=latest")
        expect(page.get_by_role("row").filter(has_text="score of close")).to_contain_text("100.0")
        expect(page.get_by_text("Edited (1): <b>edited")).to_be_visible()
        expect(page.locator("h3:text-is('The prompt changed') + pre")).to_contain_text("+{{input}} <i>")
        page.get_by_role("link", name="Answers changed in 62 of 62 cases").click()
        expect(page.locator(".case")).to_have_count(62)
        assert fits(page)
        page.get_by_text("Failing, and not measured in the baseline (1)").get_by_role("link").click()
        page.locator(".case[open]").get_by_role("link", name="Open, with history").click()
        expect(page.locator("h1")).to_contain_text("outage")
