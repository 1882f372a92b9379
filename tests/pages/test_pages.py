"""The HTML report and the viewer, over HTTP and in headless Chromium."""

import json
import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from aludel import Response, render_report, run_cases, run_prompt

from ..support import JUDGED, cli, rate, refusal, run, suite, write
from .browser import fetch, fits, serving, sign_in

SCRIPT = "<script>document.title = 'hacked'</script><img src=x onerror=\"document.title = 'hacked'\">"
CASES = [
    {"id": "fine", "input": "hello", "expected": "hello"},
    {"id": "markup", "input": SCRIPT, "expected": "absent", "assertions": JUDGED},
    {
        "id": "fields",
        "input": '{"a": 1, "b": 2}',
        "expected": {"a": 1, "b": 3},
        "assertions": [{"type": "json_deep_compare"}],
    },
    {"id": "broken", "input": "raise", "expected": "x"},
]


def app(text):
    return {}[text] if text == "raise" else Response(text, cost_usd=0.01)


def judged_run(template="{{input}}", cases=CASES, **options):
    def judge(text):
        return '{"reasoning": "Looks harmless.", "score": 90}'

    prompt = {"name": "a/b <i>", "template": template}
    return run_cases(app, cases, prompt=prompt, judge=judge, samples=2, policy=rate(0.5), **options)


@pytest.fixture
def viewer():
    older = judged_run("absent {{input}}", repository="runs.db")
    newer = judged_run(repository="runs.db")
    asked = run_prompt(SCRIPT, [app, str.upper], repository="runs.db")
    with serving() as address:
        yield address, older, newer, asked


def test_a_report_opens_filters_and_keeps_output_as_text(page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    address = Path(write("r.html", render_report(judged_run(), "html", include_output=True))).resolve().as_uri()
    page.goto(address)
    expect(page.locator("h1")).to_contain_text("failed")
    expect(page.locator(".case > summary b")).to_have_text(["markup", "fields", "broken", "fine"])

    markup, fields = page.locator(".case").nth(0), page.locator(".case").nth(1)
    expect(markup.get_by_text("Looks harmless.").first).to_be_hidden()
    markup.locator("summary").first.press("Enter")
    expect(markup.locator(".attempt[open]").get_by_text("Looks harmless.")).to_be_visible()
    expect(markup.locator(".attempt[open] pre").first).to_have_text(SCRIPT)
    fields.locator("summary").first.click()
    expect(fields.locator("tbody tr").first.locator("td")).to_have_text([re.compile("differs"), "b", "3", "2"])

    page.get_by_label("Filter").fill("HARMLESS")
    expect(page.locator(".case:visible > summary b")).to_have_text(["markup"])
    page.get_by_label("Filter").fill("")
    page.get_by_label("Status").select_option("Errors")
    expect(page.get_by_role("status")).to_have_text("1 of 4 shown")
    assert fits(page)
    assert requests == [address]


def test_a_report_says_what_its_verdict_and_its_figures_rest_on():
    rules = [
        {"id": "sure", "type": "overall_pass_rate", "minimum": 0.9, "confidence": 0.95},
        {"id": "team", "type": "metadata_pass_rate", "minimum": 0.5, "metadata": {"team": "x"}},
    ]
    prompt, cases = {"template": "{{input}}", "system": "Be kind."}, [("a", "a"), ("b", "b")]
    whole = run_cases(lambda text, request: text, cases, prompt=prompt, policy={"rules": rules})
    shown = render_report(whole, "html", include_output=True)
    for words in (
        "1 rule failed: sure",
        "1 rule unavailable: ",
        "34.2% (lower bound at 0.95",
        "50% for team=x",
        "Be kind.",
    ):
        assert words in shown
    assert "Be kind." not in render_report(whole, "html")


@pytest.mark.parametrize("form", ["html", "console", "markdown"])
def test_an_unfinished_run_shows_no_interval(form):
    shown = render_report(run_cases(app, [("a", "a"), ("b", "b")], max_cost=0.01), form)
    assert "with pending cases as failed" in shown
    assert "95% interval" not in shown


def test_a_walk_through_the_viewer(page, viewer):
    address, _, newer, asked = viewer
    sign_in(page, address)
    assert fits(page)
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text("No longer passing (1): markup")).to_be_visible()
    page.locator(".case > summary").first.click()
    expect(page.locator(".case[open] .card")).to_have_count(2)
    for side, asked_as in zip(page.locator(".case[open] .card").all(), (f"absent {SCRIPT}", SCRIPT), strict=True):
        expect(side.locator("pre")).to_contain_text([asked_as, asked_as, "absent"])
        expect(side).to_contain_text("2 attempts in all")
    expect(page.get_by_role("link", name=newer.id[:8])).to_contain_text("prompt v2")
    assert fits(page)
    page.get_by_role("link", name=newer.id[:8]).click()
    with page.expect_download() as waiting:
        page.get_by_role("link", name="Export JSON").click()
    assert waiting.value.suggested_filename == f"suite-run-{newer.id}.json"
    assert json.loads(Path(waiting.value.path()).read_text())["suite_run"]["summary"] == newer.summary

    page.get_by_role("link", name="evolution").click()
    expect(page.locator("svg")).to_have_count(4)
    expect(page.locator("pre").first).to_have_text("- absent {{input}}\n+ {{input}}")
    assert fits(page)
    page.goto(f"http://{address}/prompt-run/{asked['id']}")
    expect(page.locator(".card pre")).to_have_text([SCRIPT, SCRIPT.upper()])
    assert fits(page)


def test_exports_are_attachments_that_are_not_cached(viewer):
    address, older, _, asked = viewer
    result = asked["results"][0]["id"]
    for path, name in (
        (f"suite-run/{older.id}", f"suite-run-{older.id}.json"),
        (f"run-result/{result}", f"run-result-{result}.json"),
        ("evolution/a%2Fb%20%3Ci%3E.json", r"prompt-evolution-\w+\.json"),
        ("evolution/a%2Fb%20%3Ci%3E.csv", r"prompt-evolution-\w+\.csv"),
    ):
        status, headers, body = fetch(address, f"/export/{path}")
        assert (status, headers["Cache-Control"]) == (200, "no-store")
        assert body
        assert re.fullmatch(f'attachment; filename="{name}"', headers["Content-Disposition"])


def test_the_viewer_serves_only_its_own_host_and_only_the_database(viewer):
    address, older, *_ = viewer
    assert "default-src 'none'" in fetch(address, "/")[1]["Content-Security-Policy"]
    for host in ("evil.test", "127.0.0.1.evil.test", ""):
        status, _, body = fetch(address, "/", Host=host)
        assert status == 403
        assert older.id not in body
    assert fetch(address, "/", "POST")[0] == 501
    cli("export", "suite-run", older.id, "--db", "runs.db", "--output", "run.json")
    for path in (
        "/run/run.json",
        "/run/",
        "/run/%3Cb%3E",
        "/compare",
        "/evolution/x",
        "/export/run-result/x",
        "/../runs.db",
    ):
        status, _, body = fetch(address, path)
        assert status == 404
        assert "<b>" not in body
    assert "--port" in refusal("serve", "--port", address.partition(":")[2])["message"]


def test_a_comparison_shows_a_broken_judge_as_an_error_and_not_as_a_wrong_answer(page):
    cases = [{"id": "judged", "input": "hello", "assertions": JUDGED}]
    older = run_cases(app, cases, judge=lambda text: '{"reasoning": "Fine.", "score": 90}', repository="runs.db")
    newer = run_cases(app, cases, judge=lambda text: "no verdict", repository="runs.db")
    with serving(page) as address:
        page.goto(f"http://{address}/compare?baseline={older.id}&run={newer.id}")
    expect(page.locator(".card > h2 + p > .badge")).to_have_text([re.compile(word) for word in ("pass", "error")])


def test_no_page_code_loads_unasked():
    loaded = run(sys.executable, "-X", "importtime", "-m", "aludel", "eval", suite()).stderr
    assert "aludel.runner" in loaded
    assert not re.search(r"viewer|reports\.(page|assets)|http\.server", loaded)
