"""Two runs compared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..records.runs import RunPrompt
from ..reports import case_list, html
from ..reports.case_list import CaseList
from ..reports.differences import ChangedAnswer, Side, changed_answers
from ..reports.page import Html, badge, join, link, separated, tag
from ..repository import runs
from ..repository.database import Database
from ..repository.stored_run import DecidedRun
from .diff import diff, wording
from .parts import A_PAGE, Query, compare_form, label, one_before, page, paged


def render(db: Database, query: Query) -> Iterator[str]:
    newer = runs.get(db, query.get("run", ""))
    older = runs.get(db, query["baseline"]).stored if "baseline" in query else one_before(db, newer.stored)
    head = [tag("h1", "Two runs compared"), compare_form(db, older, newer.stored)]
    if older is None:
        return page("Two runs compared", [*head, tag("p", "Its suite has no earlier run; choose a baseline.")])
    return page("Two runs compared", _compared(head, runs.get(db, older.id), newer, query))


def _compared(head: list[Html], older: DecidedRun, newer: DecidedRun, query: Query) -> Iterator[str]:
    compared = newer.compared_with(older)
    this, baseline = (link(label(run.stored), "run", run.id) for run in (newer, older))
    yield join([*head, tag("p", this, " against the baseline ", baseline), html.broken(compared)])
    if older.header.suite != newer.header.suite:
        yield tag(
            "p", badge("warning"), " These runs are of different suites, so cases with one id may not be the same."
        )
    yield html.comparison(compared, lists_added=False)
    query = {**query, "run": newer.id, "baseline": older.id}
    yield _named("Failing, and not measured in the baseline", compared["unmeasured_and_failing"], query)
    yield _named("Edited", compared["edited"], query)
    yield _prompt(older.header.prompt_version, newer.header.prompt_version)
    with CaseList() as cases:
        cases.extend(case_list.RunCases(newer.stored, compared, older.stored, True, True).entries(only_changed=True))
        if cases.counts:
            yield tag("h2", "Cases that changed")
            yield from cases.render()
    yield _answers(older, newer, query)


def _case_link(case_id: str, query: Query) -> Html:
    return link(case_id, "case", run=query["run"], baseline=query["baseline"], id=case_id)


def _named(heading: str, ids: list[str], query: Query) -> Html:
    if not ids:
        return Html()
    more = f" and {len(ids) - A_PAGE:,} more" if len(ids) > A_PAGE else ""
    return tag(
        "p", f"{heading} ({len(ids):,}): ", separated((_case_link(one, query) for one in ids[:A_PAGE]), ", "), more
    )


def _prompt(old: RunPrompt, new: RunPrompt) -> Html:
    if old["id"] == new["id"] or "template" not in old or "template" not in new:  # A merged run has none.
        return Html()
    before, after = (wording(one["template"], one["system"]) for one in (old, new))
    return tag("section", tag("h2", "The prompt"), diff(before, after), id="prompt")


def _text(side: Side) -> str:
    """Each different answer. A plain output needs no heading."""
    texts = (
        "\n".join(text if heading == "output" else f"[{heading}] {text}" for heading, text in answer.items())
        for answer in side["answers"]
    )
    return "\n[in another attempt]\n".join(sorted(texts))


def _change(change: ChangedAnswer, query: Query) -> Html:
    old, new = change["baseline"], change["run"]
    before, after = (
        badge("error" if any("error" in one for one in side["answers"]) else side["status"]) for side in (old, new)
    )
    head = tag("p", _case_link(change["test_case_id"], query), " ", before, " \u2192 ", after)
    return tag("div", head, diff(_text(old), _text(new)))


def _answers(older: DecidedRun, newer: DecidedRun, query: Query) -> Html:
    counts: Counter[str] = Counter()
    changed = changed_answers(older.stored, newer.stored, counts)
    shown, others = paged(changed, "answers", query, "compare", by_age=False)
    for _ in changed:  # The rest are only counted.
        pass
    tally = f"{counts['changed']:,} changed, {counts['same']:,} the same, {counts['unknown']:,} not comparable."
    return tag(
        "section",
        tag("h2", "Answers"),
        tag("p", tally, class_="dim"),
        *(_change(one, query) for one in shown),
        others,
        id="answers",
    )
