"""From a red build to the case that broke, in the HTML report."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from aludel import Response, render_report, retry, run_cases
from aludel.metrics import Verdict

from ..pages import fits, words
from ..support import cases, cli, rate, scripted, suite, write


def show(page, run):
    page.goto(Path(write("r.html", render_report(run, "html", include_output=True))).resolve().as_uri())


def numbered(count, app=str, **options):
    return run_cases(app, [{"id": f"c{n}", "input": f"c{n}", "expected": f"c{n}"} for n in range(count)], **options)


def ids(page):
    return page.locator(".case b")


@pytest.fixture(scope="module")
def one_of_5000_fails():
    return numbered(5000, lambda text: "c4999 c12" if text == "c7" else text, policy=rate(1))


def test_every_case_has_a_row_and_an_id_comes_first(page, one_of_5000_fails):
    show(page, one_of_5000_fails)
    expect(page.get_by_text("rows do not open")).to_be_visible()
    page.get_by_label("Filter").fill("c4999")
    expect(ids(page)).to_have_text(["c4999", "c7"])
    page.get_by_label("Filter").fill("c12")
    expect(ids(page).first).to_have_text("c12")
    page.get_by_label("Filter").fill("")
    for _ in range(3):
        page.get_by_role("button", name="Show more").click()
    expect(ids(page)).to_have_count(5000)


@pytest.mark.parametrize("format", ["html", "console", "markdown"])
def test_only_a_perfect_run_reads_as_100(one_of_5000_fails, format):
    text = render_report(one_of_5000_fails, format)
    assert "99.98% is below the minimum of 100%" in text
    assert not re.search(r"0\.9998|(Pass rate|ean score)\D{0,20}100\.0", text)
    assert format != "html" or "1 failed" in text


def test_a_rate_is_written_in_one_way():
    run = numbered(6, lambda text: text.replace("c0", "no"), policy=rate(0.9), baseline=numbered(6))
    assert set(re.findall(r"(?:0\.)?83\.?3\d*%?", words(render_report(run, "html")))) == {"83.3%", "83.3"}


def test_all_regressed_cases_are_marked_and_stand_beside_their_old_answers(page):
    show(page, numbered(50, lambda text: "wrong" if int(text[1:]) >= 10 else text, baseline=numbered(50)))
    page.get_by_role("link", name="10 more").click()
    expect(page.locator(".case > summary", has_text="regressed")).to_have_count(40)
    expect(page.get_by_role("status")).to_have_text("40 of 50 shown")
    page.get_by_role("link", name="c11", exact=True).click()
    for card, output in zip(page.locator(".case[open] .card").all(), ("c11", "wrong"), strict=True):
        expect(card.locator("pre").nth(1)).to_have_text(output)
    assert fits(page)


def test_a_baseline_from_an_export_gives_its_answers_too():
    cli("eval", suite([{"id": "a", "input": "OLD yes", "expected": "yes"}]), "--db", "main.db")
    cli("export", "suite-run", "latest", "--db", "main.db", "--output", "main.json")
    path = suite([{"id": "a", "input": "no", "expected": "yes"}])
    assert "OLD" in cli("eval", path, "--baseline", "main.json", "--format", "html", "--include-output", code=1).stdout
    assert "OLD" not in cli("eval", path, "--baseline", "main.json", "--format", "html", code=1).stdout


def test_flaky_cases_are_counted_and_an_error_stands_under_its_attempt(page):
    show(page, run_cases(scripted, cases("yyyyy", "yynyy", "yeyyn"), samples=5, reducer="majority"))
    page.get_by_role("link", name="2 flaky").click()
    expect(ids(page)).to_have_text(["1", "2"])
    expect(page.locator(".attempt", has_text="KeyError").locator("summary")).to_have_text([re.compile("Attempt 2")])


def test_a_case_shows_all_that_the_model_and_the_judge_saw():
    case = {
        "messages": [
            {"role": "user", "content": "EARLIER question"},
            {"role": "assistant", "content": "EARLIER reply"},
            {"role": "user", "content": "Now?"},
        ],
        "variables": {"context": "THE CONTEXT"},
        "documents": [write("TERMS.txt", "text")],
        "assertions": [
            {"type": "rubric_judge", "rubric": "THE RUBRIC"},
            {"type": lambda context, assertion: Verdict(0, "No.", {"seen": "OWN METADATA"})},
            {"type": "tool_call", "name": "WANTED_TOOL", "arguments": {"order": "WANTED ARGUMENT"}},
        ],
    }
    judge = {"type": "callback", "model": lambda text: '{"reasoning": "THE REASONING", "score": 5}', "name": "strict"}
    run = run_cases(lambda request: Response("a", finish_reason="THE FINISH", tool_calls=[]), [case], judge=judge)
    asked, unasked = (words(render_report(run, "html", include_output=flag)) for flag in (True, False))
    texts = ["EARLIER question", "EARLIER reply", "THE CONTEXT", "TERMS.txt", "THE RUBRIC", "THE REASONING"]
    for text in (*texts, "OWN METADATA", "THE FINISH", "WANTED ARGUMENT"):
        assert text in asked
        assert text not in unasked
    assert "name: WANTED_TOOL" in asked
    assert "rubric_judge, by strict" in unasked


def test_long_values_of_a_json_comparison_can_be_read(page):
    case = {"input": json.dumps({"a": "x" * 900 + "END"}), "expected": {"a": "y" * 900}}
    show(page, run_cases(str, [case], assertions=[{"type": "json_deep_compare"}]))
    page.locator(".case > summary").click()
    for width in (360, 1200):
        page.set_viewport_size({"width": width, "height": 700})
        value = page.locator(".fields pre").last
        expect(value).to_contain_text("END")
        assert value.bounding_box()["x"] + value.bounding_box()["width"] <= width


def test_a_page_says_what_happened_to_its_run():
    stopped = run_cases(scripted, cases("y", "y"), max_cost=0.1, repository="runs.db", tag="nightly")
    assert "Spending reached --max-cost" in render_report(stopped, "html")
    assert "tag nightly" in render_report(stopped, "html")
    again = render_report(retry(stopped, cases=["0"]), "html")
    assert "retried 1 time" in again
    assert "--max-cost" not in again
    cli("export", "suite-run", "latest", "--db", "runs.db", "--no-include-output", "--output", "bare.json")
    bare = words(cli("report", "bare.json", "--format", "html", "--include-output", code=1).stdout)
    assert "exported without inputs and outputs" in bare
    assert "JSON report" not in bare


def test_a_page_has_the_metrics_the_confusion_and_the_turns():
    labels = [{"type": "classification", "labels": ["bug", "billing"]}]
    assert "Confusion of classification" in render_report(
        run_cases(str, [("bug", "billing")], assertions=labels), "html"
    )
    talk = run_cases(lambda request: "ok", [{"turns": ["one", "two"], "expected": "x", "known_failure": "open bug"}])
    text = words(render_report(talk, "html", include_output=True))
    for shown in ("Turn 1 input\none", "Turn 2 output\nok", "1 known to fail", "open bug"):
        assert shown in text


def test_back_restores_the_rows_of_the_filter(page):
    show(page, numbered(30, lambda text: text.replace("c2", "no")))
    page.get_by_label("Filter").fill("c2")
    page.get_by_label("Status").select_option("Failed")
    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_label("Filter")).to_have_value("c2")
    expect(page.get_by_label("Status")).to_have_value("Failed")
    expect(ids(page)).to_have_count(11)


def test_the_keyboard_alone_reaches_the_case_that_broke(page):
    show(page, numbered(5, lambda text: text.replace("c3", "no"), baseline=numbered(5, samples=10), confirm=True))
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".case[open] > summary")).to_be_focused()
    expect(page.get_by_text("19 confirming attempts, of which 0 passed")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".case[open]")).to_have_count(0)
