"""From a red build to the case that broke, in the HTML report."""

import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from aludel import Response, render_report, retry, run_cases
from aludel.metrics import Verdict

from ..server import Server
from ..support import cases, cli, rate, scripted, suite, write
from .browser import fits, words
from .firefox import driven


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
    page.get_by_role("link", name="c11", exact=True).first.click()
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


def opened(page, run):
    show(page, run)
    page.locator(".case > summary").first.click()
    return page.locator(".case").first


def under(case, heading):
    return case.locator(f"h3:text-is('{heading}') + pre")


def test_a_turn_is_marked_and_its_fields_are_those_that_its_check_compared(page):
    check = {"type": "json_deep_compare", "expected": {"guests": 4}}
    turns = [{"input": json.dumps({"guests": n}), "assertions": [check]} for n in (2, 4)]
    first, second = opened(page, run_cases(lambda text, request: text, [{"turns": turns}])).locator(".turn").all()
    expect(first.locator("p").first).to_have_text(re.compile("Turn 1 .* failed"))
    expect(first.locator("td")).to_have_text([re.compile("differs"), "guests", "4", "2"])
    expect(second.locator("p").first).to_have_text(re.compile("Turn 2 .* passed"))
    expect(second.locator("td")).to_have_text([re.compile("match"), "guests", "4", "4"])


def test_the_fields_follow_accepted_and_negate(page):
    case = {"input": '{"a": 2}', "expected": {"a": 1}, "accepted": [{"a": 2}]}
    shown = opened(page, run_cases(str, [case], assertions=[{"type": "json_deep_compare"}]))
    expect(shown.locator("td")).to_have_text([re.compile("match"), "a", "2", "2"])
    forbidden = {"type": "json_field", "field": "a", "expected": 2, "negate": True}
    shown = opened(page, run_cases(str, [{"input": '{"a": 2}'}], assertions=[forbidden]))
    expect(shown.locator("td .bad")).to_contain_text("forbidden match")
    expect(shown.locator(".good")).to_have_count(0)


def test_an_older_result_shows_which_fields_differed(page):
    case = {"input": '{"a": 2}', "expected": {"a": 1}}
    cli("eval", suite([case], assertions=[{"type": "json_deep_compare"}]), code=1)
    export = json.loads(cli("export", "suite-run", "latest", "--output", "-").stdout)
    del export["suite_run"]["results"][0]["assertion_results"][0]["metadata"]["fields"]
    write("old.json", json.dumps(export))
    cli("report", "old.json", "--format", "html", "--include-output", "--output", "r.html", code=1)
    page.goto(Path("r.html").resolve().as_uri())
    expect(page.locator(".fields td")).to_have_text([re.compile("differs"), "a", "(not stored)", "(not stored)"])


PASSAGES = [f"Passage {n} " + "of some length, " * 160 + f"<b>END{n}" for n in range(12)]


@pytest.fixture(scope="module")
def packed():
    """A page on which most cases' details are compressed."""

    def app(text):
        context = [*PASSAGES[:9], PASSAGES[11 if text == "c598" else 9]]
        return Response("long " * 5000 + f"the end of {text}" if text == "c599" else text, context=context)

    return render_report(numbered(600, app), "html", include_output=True)


def test_a_packed_case_opens_whole_and_the_filter_finds_its_text(page, packed):
    assert len(packed) < 1_200_000 < 600 * len(PASSAGES[0])
    assert "END11" not in packed
    page.goto(Path(write("r.html", packed)).resolve().as_uri())
    page.get_by_label("Filter").fill("<B>end11")
    expect(ids(page)).to_have_text(["c598"])
    page.locator(".case > summary").click()
    expect(under(page, "Context, passage 10 of 10")).to_have_text(PASSAGES[11])
    page.get_by_label("Filter").fill("c599")
    page.reload()
    expect(under(page, "Output")).to_contain_text("long the end of c599")
    assert fits(page)


def test_without_scripts_every_verdict_shows_and_the_first_cases_open(browser, packed):
    with closing(browser.new_page(java_script_enabled=False)) as page:
        page.goto(Path(write("r.html", packed)).resolve().as_uri())
        page.locator(".case > summary").first.click()
        expect(under(page, "Output").first).to_be_visible()
        page.locator("#later > details > summary").click()
        expect(page.locator(".case > summary .good:visible")).to_have_count(600)


def test_firefox_filters_and_unpacks(packed):
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox is not installed")
    with driven(firefox) as (visit, wait_for):
        visit(Path(write("r.html", packed)).resolve().as_uri() + "#q=end11")
        wait_for("document.querySelector('.case[open]')?.textContent.includes('<b>END11')")
        wait_for("document.getElementById('shown').textContent == '1 of 600 shown'")
        wait_for("getComputedStyle(document.querySelector('.case')).borderRadius == '6px'")


def test_a_link_to_a_case_works_again_and_back_returns_to_it(page):
    show(page, numbered(30, lambda text: text.replace("c12", "no"), baseline=numbered(30)))
    link, case = page.get_by_role("link", name="c12", exact=True), page.locator(".case[open] > summary")
    link.scroll_into_view_if_needed()
    page.evaluate("scrollBy(0, 40)")
    top = page.evaluate("scrollY")
    link.click()
    expect(case).to_be_in_viewport()
    page.go_back()
    expect(ids(page)).to_have_count(30)
    expect(link).to_be_in_viewport()
    assert page.evaluate("scrollY") == top
    for _ in range(2):
        link.click()
        expect(case).to_be_focused()
        case.click()
        expect(case).to_have_count(0)
    page.reload()
    expect(case).to_contain_text("c12")


def test_an_errored_attempt_of_a_passed_case_is_marked_and_attempts_are_in_order(page):
    show(page, run_cases(scripted, cases("yyyyy", "eyyyy"), samples=5, reducer="majority"))
    page.get_by_role("link", name="1 with an errored attempt").click()
    expect(page.locator(".case > summary")).to_have_text([re.compile("pass 1 .*attempt errored")])
    expect(page.locator(".attempt > summary")).to_contain_text([f"Attempt {n}" for n in range(1, 6)])
    expect(page.get_by_text("pass@5")).to_be_visible()


def test_no_key_or_tool_name_from_the_data_is_shown_unasked(page):
    checks = [
        {"type": "json_deep_compare", "expected": {"PRIVATE_KEY": 1}},
        {"type": "json_field", "field": "a", "expected": {"PRIVATE_KEY": 1, "b": 2}},
        {"type": "tool_call", "name": "get_{{tool}}"},
        {"type": "tool_sequence", "calls": "{{tools}}"},
        {"type": "tool_call", "name": "refund"},
    ]
    case = {"input": '{"a": {}}', "variables": {"tool": "PRIVATE_TOOL", "tools": ["PRIVATE_CALL"]}}
    run = run_cases(lambda text: Response(text, tool_calls=[]), [case], assertions=checks)
    for form in ("html", "console", "json", "junit"):
        assert "PRIVATE" not in render_report(run, form)
    assert "field PRIVATE_KEY" in render_report(run, "console", include_output=True)
    assert "'refund'" in render_report(run, "console")
    expect(opened(page, run).locator("pre")).to_contain_text(["PRIVATE_KEY", "get_PRIVATE_TOOL", "PRIVATE_CALL"])


def test_what_is_empty_says_none_and_settings_are_filled(page):
    check = {"type": "tool_call", "id": "a_check_with_a_long_name", "name": "find", "arguments": {"id": "{{order}}"}}
    case = {"input": "hi", "variables": {"order": "A17"}, "assertions": [check]}
    shown = opened(page, run_cases(lambda text: Response(text, tool_calls=[], context=[]), [case]))
    expect(under(shown, "Tool calls")).to_have_text("none")
    expect(under(shown, "Context")).to_have_text("none")
    expect(shown.locator("pre").last).to_contain_text('{"id": "A17"}')
    assert page.locator(".scrolls").evaluate("table => table.scrollWidth <= table.clientWidth")


PRICED = """
from aludel import Response
def dear(text): return Response(text, cost_usd=10)
def cheap(text): return Response(text, cost_usd=2)
def wrong(text): return Response("a", cost_usd=0.5)
def broken(text): return Response({"a": "a"}[text], cost_usd=1)
"""


def test_a_matrix_explains_its_costs_and_lays_four_answers_out_in_a_square(page):
    write("priced.py", PRICED)
    providers = {name: f"callback:priced.py:{name}" for name in ("dear", "cheap", "wrong", "broken")}
    flags = [part for name in providers for part in ("--provider", name)]
    path = suite([("a", "a"), ("b", "b")], providers=providers)
    cli("matrix", path, *flags, "--format", "html", "--include-output", "--output", "m.html", code=1)
    page.set_viewport_size({"width": 1200, "height": 800})
    page.goto(Path("m.html").resolve().as_uri() + "#q=b")
    costs = ["$10", "$2cheapest that passes", "$1", "about $2, as errored calls have no known cost"]
    expect(page.locator("td[data-name='Per pass']")).to_have_text(costs)
    expect(page.locator(".case[open] .card")).to_have_count(4)
    boxes = [card.bounding_box() for card in page.locator(".case[open] .card").all()]
    assert (len({box["x"] for box in boxes}), len({box["y"] for box in boxes})) == (2, 2)


def test_a_page_shows_both_verdicts_of_a_preference_inside_any_of_and_a_tools_result(page):
    checks = [{"type": "contains", "value": "absent"}, {"type": "preference", "rubric": "Kinder?"}, {"type": "is_json"}]
    reply = Response("new", tool_calls=[{"name": "find", "arguments": {}, "result": "FOUND"}])
    run = run_cases(
        lambda text: reply,
        [("hi", "old")],
        assertions=[{"type": "any_of", "checks": checks}],
        judge=lambda text: '{"reasoning": "So.", "winner": "first"}',
    )
    shown = opened(page, run)
    lines = [
        "failed contains",
        "passed preference",
        "first, the judge chose the output",
        "second, the judge chose the e",
    ]
    expect(shown.locator("div.inner > p")).to_contain_text([*lines, "1 more check not needed"])
    expect(under(shown, "Tool calls")).to_contain_text("result: FOUND")
    expect(page.get_by_text("won 0, lost 0 and tied 1 (1 by position)")).to_be_visible()


def test_a_page_shows_what_changed_in_cases_that_still_pass(page):
    def run(template, last, **options):
        rows = [{"id": f"c{n}", "input": "a b c d", "expected": "a b c d"} for n in range(12)]
        rows.append({"id": "last", "input": "a b c d", "expected": last})
        overlap = [{"type": "token_f1", "threshold": 10}]
        return run_cases(str, rows, prompt={"template": template}, assertions=overlap, **options)

    show(page, run("{{input}} e f g h", "b", baseline=run("{{input}} e", "c")))
    expect(page.locator("tr", has_text="score of token_f1").locator(".bad")).to_have_text(re.compile(r"-\d+\.\d"))
    expect(page.get_by_text("Edited (1): last")).to_be_visible()
    expect(under(page, "The prompt changed")).to_contain_text("+{{input}} e f g h")
    page.get_by_role("link", name="Answers changed in 13 of 13 cases").click()
    page.locator(".case > summary", has_text="changed").first.click()
    expect(under(page.locator(".case[open]"), "Output")).to_have_text([re.compile("d e$"), re.compile("g h$")])


def test_a_service_that_fails_has_its_errors_grouped_and_its_words_kept_as_text(page):
    def script(request):
        if request.body["question"] == "fine":
            return {"text": "fine"}
        return 400, {"error": {"message": "<img src=x> no such tenant"}}

    with Server() as server:
        server.script = script
        provider = {"type": "http", "url": server.url, "body": {"question": "{{prompt}}"}, "output": "text"}
        run = run_cases(provider, [{"id": one, "input": one, "expected": one} for one in ("fine", "one", "two")])
    assert "no such tenant" not in render_report(run, "html")
    show(page, run)
    group = page.locator("h2:text('Failures by check and reason') + table tbody tr")
    expect(group).to_have_text([re.compile("^2.*400.*one, two$")])
    group.get_by_role("link", name="two").click()
    expect(under(page.locator(".case[open]"), "Detail of the error")).to_contain_text("<img src=x> no such tenant")
    assert fits(page)


@pytest.mark.parametrize(
    ("limit", "count", "sentence"),
    [
        ("MAX_ROWS", 3, "1 case has no row,"),
        ("MAX_ROWS", 4, "2 cases have no row,"),
        ("MAX_OPENING", 3, "1 row does not open;"),
        ("MAX_OPENING", 4, "2 rows do not open;"),
    ],
)
def test_a_full_page_counts_what_it_leaves_out(monkeypatch, limit, count, sentence):
    monkeypatch.setattr(f"aludel.pages.case_list.{limit}", 2)
    assert sentence in render_report(numbered(count), "html")
