"""Two runs compared."""

from collections.abc import Iterator

from ...gates.runs import DecidedRun
from ...repository import runs
from ...repository.database import Database
from ...repository.stored_run import in_database
from .. import html
from ..case_list import CaseList, RunCases
from ..page import Html, badge, join, link, tag
from .parts import Query, compare_form, label, one_before, page


def render(db: Database, query: Query) -> Iterator[str]:
    newer = runs.get(db, query.get("run", ""))
    older = in_database(runs.get(db, query["baseline"])) if "baseline" in query else one_before(db, in_database(newer))
    head = [tag("h1", "Two runs compared"), compare_form(db, older, in_database(newer))]
    if older is None:
        return page("Two runs compared", [*head, tag("p", "Its suite has no earlier run; choose a baseline.")])
    return page("Two runs compared", _compared(head, runs.get(db, older.id), newer))


def _compared(head: list[Html], older: DecidedRun, newer: DecidedRun) -> Iterator[str]:
    compared = newer.compared_with(older)
    this, baseline = (link(label(in_database(run)), "run", run.id) for run in (newer, older))
    yield join([*head, tag("p", this, " against the baseline ", baseline), html.broken(compared)])
    if older.header.suite != newer.header.suite:
        yield tag(
            "p", badge("warning"), " These runs are of different suites, so cases with one id may not be the same."
        )
    yield html.comparison(compared, lists_added=False)
    listed = RunCases(newer.stored, compared, older.stored, True, True)
    yield from html.differences(older.stored, newer.stored, listed.answers, True)
    with CaseList() as cases:
        cases.extend(listed.entries(only_changed=True))
        if cases.counts:
            yield tag("h2", "Cases that changed")
            yield from cases.render()
