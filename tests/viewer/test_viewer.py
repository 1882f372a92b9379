"""Finding one's way among many stored runs."""

import re

import pytest
from playwright.sync_api import expect

from aludel import Repository, run_cases, run_matrix, run_prompt, run_suite

from ..pages import fetch, fits, serving, words
from ..support import calls, spawn, suite, wait_until, write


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
