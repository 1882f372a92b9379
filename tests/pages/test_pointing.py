"""A page points at what went wrong: the case, the turn, the message, the call and the words."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from aludel import Response, render_report, run_cases

from ..support import ROOT, cli, rate, suite, write
from .browser import fits, words
from .test_report_page import ids, opened, show, under

STEADY = {"rules": [{"id": "steady", "type": "no_regression"}]}
FOX = {"type": "not_contains", "value": "fox"}


def grade(context, assertion):
    return float(context.output)


def toned(scores, names=("tone",), **options):
    cases = [{"id": f"c{n}", "input": n} for n in range(len(scores))]
    checks = [{"id": name, "type": grade, "threshold": 2} for name in names]
    return run_cases(lambda text: str(scores[int(text)]), cases, assertions=checks, **options)


def visit(page, *command, code=1):
    cli(*command, "--format", "html", "--include-output", "--output", "r.html", code=code)
    page.goto(Path("r.html").resolve().as_uri())


def calling(*names):
    return [{"name": name, "arguments": {"n": number}} for number, name in enumerate(names)]


def test_a_fall_in_score_names_its_cases_in_every_report(page):
    run = toned([90] * 28 + [70, 50], baseline=toned([98] * 30), policy=STEADY)
    worst, *others = run.comparison["fell_most"]
    assert [worst[key] for key in ("test_case_id", "metric", "baseline_score", "score")] == ["c29", "tone", 98, 50]
    assert len(others) == 9
    sentence = "c29 scored 98.0 for tone in the baseline, and 50.0 now"
    for form in ("console", "markdown", "junit"):
        assert sentence in render_report(run, form).replace("\\", "")
    show(page, run)
    expect(page.locator(".case > summary", has_text="fell tone from")).to_have_count(10)
    row = page.locator("table", has_text="Fell most").locator("tbody tr").first
    expect(row.locator("td")).to_have_text(["c29", "tone", "98.0", "50.0"])
    row.get_by_role("link").click()
    expect(under(page.locator(".case[open]"), "Output")).to_have_text(["98", "50"])


def test_a_rule_that_an_earlier_release_stored_keeps_its_verdict_and_shows_no_p_of_another_test():
    run = toned([88] * 8, baseline=toned([98] * 8), policy=STEADY, repository="runs.db")
    with closing(sqlite3.connect("runs.db")) as db, db:
        db.execute("UPDATE runs SET outcome = json_set(outcome, '$.quality_policy.rules[0].actual', 1.0)")
    shown = words(cli("report", run.id, "--db", "runs.db", "--format", "html", code=1).stdout)
    assert "failedsteady (no_regression)a fall in scorep above 0.05" in shown


def test_a_tolerated_fall_names_no_case_and_leaves_the_p_alone():
    run = toned([95] * 8, baseline=toned([98] * 8), policy=STEADY)
    assert (run.ok, run.comparison["fell_most"], run.quality_policy["rules"][0]["actual"]) == (True, [], 1)


@pytest.mark.parametrize("names", [["tone"], ["tone", "style"]])
def test_no_regression_shows_the_p_that_failed_it(page, names):
    run = toned([88] * 8, names, baseline=toned([98] * 8, names), policy=STEADY)
    assert run.quality_policy["rules"][0]["actual"] == len(names) * 2**-8
    show(page, run)
    measured = page.locator("td[data-name=Measured]")
    expect(measured).to_contain_text("p = 0.00")
    assert ("adjusted" in measured.inner_text()) == (len(names) > 1)
    expect(page.get_by_text("1 rule failed: steady (no_regression).")).to_be_visible()


@pytest.mark.parametrize("source", ["export", "merge"])
def test_an_export_and_a_merged_run_have_their_inputs(page, source):
    talk = [{"role": "user", "content": "EARLIER"}, {"role": "assistant", "content": "a"}]
    cases = [
        {"id": "plain", "input": "PLAIN", "variables": {"city": "OSLO"}, "expected": "absent"},
        {"id": "chat", "messages": [*talk, {"role": "user", "content": "LAST"}], "expected": "absent"},
        {"id": "turns", "turns": ["FIRST", "SECOND"], "expected": "absent"},
    ]
    if source == "merge":
        for number in 0, 1:
            cli("shard", suite(cases), f"{number + 1}/2", "--output", f"{number}.json")
    else:
        cli("eval", suite(cases), code=1)
        cli("export", "suite-run", "latest", "--output", "0.json")
    visit(page, *(["merge", "0.json", "1.json", "--db", "m.db"] if source == "merge" else ["report", "0.json"]))
    assert sorted(under(page, "Input").all_text_contents()) == ["LAST", "PLAIN"]
    for heading, text in ("Variable city", "OSLO"), ("User message", "EARLIER"), ("Turn 2 input", "SECOND"):
        expect(under(page, heading)).to_have_text(text)


@pytest.mark.parametrize("messages", [[7], "text", [{"role": "user"}], [{"role": "user", "content": "{{gone}}"}]])
def test_an_export_with_odd_messages_keeps_its_input_and_variables(messages):
    cli("eval", suite([{"input": "ASKED", "variables": {"city": "OSLO"}, "expected": "absent"}]), code=1)
    export = json.loads(cli("export", "suite-run", "latest", "--output", "-").stdout)
    export["suite_run"]["results"][0]["test_case"]["messages"] = messages
    done = cli("report", write("odd.json", json.dumps(export)), "--format", "html", "--include-output", code=1)
    assert "Input\nASKEDVariable city\nOSLO" in words(done.stdout)


@pytest.mark.parametrize(
    ("check", "turn"),
    [
        ({"type": "not_contains", "value": "two"}, 2),
        ({"type": "any_of", "checks": [{"type": "not_contains", "value": "two"}]}, 2),
        ({"type": "contains", "value": "absent"}, 3),
        ({"type": lambda context, assertion: False}, 3),
        ({"type": "tool_sequence", "only": ["find", "one", "three"]}, 2),
        ({"type": "tool_call", "name": "two", "times": 0}, 2),
    ],
)
def test_the_turn_on_which_a_check_of_the_case_failed_is_red(page, check, turn):
    turns = [{"input": text, "expected": text} for text in ("one", "two", "three")]
    run = run_cases(
        lambda text, request: Response(text, tool_calls=calling("find", text)), [{"turns": turns}], assertions=[check]
    )
    case = opened(page, run)
    heads = [re.compile("failed" if number == turn else "passed") for number in (1, 2, 3)]
    expect(case.locator(".turn > p:first-child")).to_have_text(heads)
    expect(case.get_by_text(f"At fault: turn {turn}")).to_be_visible()
    if str(check["type"]).startswith("tool"):
        expect(case.locator("mark")).to_have_text(['4. two {"n": 1}'])
        expect(case.get_by_text("At fault: turn 2, call 4.")).to_be_visible()


def test_each_turn_with_forbidden_text_is_red(page):
    run = run_cases(lambda text, request: text, [{"turns": ["a fox", "a hen", "the fox"]}], assertions=[FOX])
    case = opened(page, run)
    expect(case.locator(".faulty mark")).to_have_text(["fox", "fox"])
    expect(case.get_by_text("At fault: turn 1; turn 3.")).to_be_visible()


def test_every_message_is_shown_with_its_calls_and_those_at_fault_are_marked(page):
    def said(text, *amounts):
        calls = [{"id": f"c{n}", "function": {"name": "pay", "arguments": json.dumps({"sum": n})}} for n in amounts]
        results = [{"role": "tool", "tool_call_id": f"c{n}", "content": "paid"} for n in amounts]
        return [{"role": "assistant", "content": text, "tool_calls": calls}, *results]

    checks = [
        {"type": "not_contains", "value": "<b>4711"},
        {"type": "tool_call", "name": "pay", "arguments": {"sum": 9}, "times": 0},
    ]
    messages = [*said("", 1, 2), *said("The code is <b>4711.", 9), *said("Done.")]
    case = opened(page, run_cases(lambda text: messages, [{"input": "hi"}], assertions=checks))
    expect(case.locator("h3", has_text="Message")).to_have_text(
        [
            "Message 1 of 3, tool calls",
            re.compile("Message 2 of 3 . at fault"),
            re.compile("Message 2 of 3, tool calls . at fault"),
            "Message 3 of 3, the output",
        ]
    )
    expect(case.locator("mark")).to_have_text(["<b>4711", '3. pay {"sum": 9}'])
    assert "4711" not in render_report(run_cases(lambda text: messages, [{"input": "hi"}], assertions=checks), "html")


PRICED = """
from aludel import Response
def first(text): return Response(text, cost_usd=0.0123)
def worse(text): return Response(text if int(text) > 7 else "no", cost_usd=0.0001)
def fair(text): return Response(text, cost_usd=0.005)
def cheap(text):
    if text == "3":
        raise TimeoutError
    return Response(text, cost_usd=0.0019)
"""


def matrix(page, *flags, code=0):
    write("priced.py", PRICED)
    providers = {name: f"callback:priced.py:{name}" for name in ("first", "worse", "fair", "cheap")}
    path = suite([(str(n), str(n)) for n in range(20)], providers=providers, policy=rate(0.5))
    visit(page, "matrix", path, *(part for name in providers for part in ("--provider", name)), *flags, code=code)
    return page.locator("td[data-name='Per pass']")


def test_the_cheapest_cell_has_not_regressed_and_may_have_a_timeout(page):
    cheapest = re.compile(r"^about \$0\.002, .*cheapest that passes$")
    expect(matrix(page)).to_have_text(["$0.0123", "$0.000167", "$0.005", cheapest])
    providers = [part for name in ("first", "worse", "fair", "cheap") for part in ("--provider", name)]
    for name in ("console", "markdown"):
        text = cli("matrix", "suite.json", *providers, "--format", name).stdout
        assert re.findall(r"Cell (\d) is the cheapest that passes", text) == ["4"]
        assert "Cell 2: Attempts pass less often" in text


def test_a_cell_that_never_ran_says_so(page):
    expect(matrix(page, "--max-cost", "0.03", code=1).last).to_have_text(re.compile("did not (run|finish)"))
    expect(page.get_by_text("no case passed")).to_have_count(0)


def test_wins_and_ties_differ_and_the_text_that_was_compared_is_shown(page):
    def judge(evidence, request):
        texts = json.loads(evidence)
        return json.dumps({"reasoning": "So.", "winner": min("first", "second", key=lambda key: len(texts[key]))})

    olds = {"win": "a longer text", "tie": "a text", "loss": "a"}
    cases = [{"id": key, "input": "a text", "expected": "text", "variables": {"old": old}} for key, old in olds.items()]
    check = {"type": "preference", "rubric": "Shorter?", "expected": "{{old}}"}
    show(page, run_cases(str, cases, assertions=[check], judge=judge))
    expect(page.locator(".case > summary")).to_contain_text(["lost", "won", "tied"])
    page.get_by_label("Status").select_option("Won")
    expect(ids(page)).to_have_text(["win"])
    expect(under(page, "Expected text of preference")).to_have_text("a longer text")
    expect(under(page, "Expected")).to_have_count(0)


def test_a_judge_that_passes_shows_its_own_expected_and_context(page):
    check = {"type": "rubric_judge", "rubric": "Right?", "expected": "ITS ANSWER", "context": "ITS GROUNDS"}
    run = run_cases(str, [{"input": "hi"}], assertions=[check], judge=lambda text: '{"reasoning": "So.", "score": 99}')
    case = opened(page, run)
    expect(under(case, "Expected text of rubric_judge")).to_have_text("ITS ANSWER")
    expect(under(case, "Context of rubric_judge")).to_have_text("ITS GROUNDS")
    assert "ITS" not in render_report(run, "html")


@pytest.mark.parametrize(
    ("check", "marked"),
    [
        ({"type": "not_contains", "value": ["absent", "PIN"], "ignore_case": True}, "pin"),
        ({"type": "not_contains", "value": "pin is 4711"}, "pin is **4711"),
        ({"type": "regex", "value": r"\d{4}", "negate": True}, "4711"),
    ],
)
def test_forbidden_text_is_marked_and_in_view_in_a_long_answer(page, check, marked):
    answer = "Some words.\n" * 200 + "The pin is **4711**.\n" + "More words.\n" * 200
    case = opened(page, run_cases(lambda text: answer, [{"input": "hi"}], assertions=[check]))
    expect(case.locator("mark")).to_have_text([marked])
    assert under(case, "Output").text_content() == answer
    under(case, "Output").evaluate("box => box.scrollIntoView()")
    expect(case.locator("mark")).to_be_in_viewport()


def test_the_filter_takes_phrases(page):
    show(page, run_cases(str, [{"id": "a", "input": "red\nfox"}, {"id": "b", "input": "fox red"}], assertions=[FOX]))
    for typed, found in ("red fox", ["a", "b"]), ('"Red fox"', ["a"]), ('"fox red" output', ["b"]), ('"red f', ["a"]):
        page.get_by_label("Filter").fill(typed)
        expect(ids(page)).to_have_text(found)


BROKEN_WORDS = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), broken = [];
  while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/[a-zA-Z0-9$.]{2,20}/g)) {
    if (walker.currentNode.parentNode.closest("pre")) continue;
    const range = new Range();
    range.setStart(walker.currentNode, word.index);
    range.setEnd(walker.currentNode, word.index + word[0].length);
    if (range.getClientRects().length > 1) broken.push(word[0]);
  }
  return broken;
}"""


def test_no_word_or_cost_breaks_in_the_middle(page):
    def check():
        for width in 360, 390, 800, 1200:
            page.set_viewport_size({"width": width, "height": 700})
            assert (width, page.evaluate(BROKEN_WORDS), fits(page)) == (width, [], True)

    checks = [{"type": "not_contains", "id": "confidentiality", "value": "a"}]
    cases = [{"input": "a"}, {"input": "aa"}]
    show(page, run_cases(lambda text: Response(text, cost_usd="0.000123456789"), cases, assertions=checks))
    check()
    matrix(page)
    check()


def test_a_simulated_conversation_starts_with_the_brief(page):
    def user(text):
        return json.dumps({"message": "We are 4.", "done": "Booked" in text})

    case = {"user": "You want a table.", "input": "Hello.", "assertions": [{"type": "contains", "value": "Booked"}]}
    shown = opened(page, run_cases(lambda text, request: "Booked." if "4" in text else "How many?", [case], judge=user))
    texts = ["You want a table.", "Hello.", "How many?", "We are 4.", "Booked."]
    assert shown.locator("pre").all_text_contents() == texts


def test_a_trace_shows_its_input_and_what_is_forbidden(page):
    check = json.dumps({"type": "not_contains", "value": "sorry", "ignore_case": True})
    visit(page, "eval", ROOT / "examples/faq/traces.jsonl", "--provider", "recorded", "--check", check)
    expect(under(page, "Input")).to_have_count(page.locator(".case").count())
    expect(page.locator("mark").first).to_have_text(re.compile("sorry", re.IGNORECASE))
