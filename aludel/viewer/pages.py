"""The pages of runs and cases. Each looks up its records at once, so a missing one is known before anything is sent."""

from __future__ import annotations

from collections.abc import Iterator

from ..errors import AludelError
from ..records.studies import PromptResult
from ..reports import grid, grid_page, html, run_cases, sentences
from ..reports.case_list import CaseList
from ..reports.case_view import side_by_side
from ..reports.page import Html, badge, facts, join, link, tag, text_block
from ..repository import prompt_runs, runs
from ..repository.database import Database
from ..repository.stored_run import DecidedRun, StoredRun
from .frame import Query, compare_form, label, one_before, page


def suite_run(db: Database, run_id: str) -> Iterator[str]:
    run = runs.get(db, run_id)
    links = (
        link("Its matrix", "matrix", run.header["matrix"]["id"]) if "matrix" in run.header else None,
        link("Compare with the run before", "compare", run=run.id),
        link("Prompt's evolution", "evolution", run.header["prompt_version"]["prompt_id"]),
        link("Export JSON", "export", "suite-run", run.id),
    )
    return page(label(run.stored), html.sections(run, True, is_served=True), *links)


def _position(run: StoredRun, case_id: str) -> int:
    if found := run.positions({case_id}):
        return found[case_id]
    raise AludelError("page_not_found", "That run has no such case.")


def case(db: Database, query: Query) -> Iterator[str]:
    """One case with nothing cut, beside the same case of a baseline."""
    run, case_id = runs.get(db, query.get("run", "")).stored, query.get("id", "")
    newer = run_cases.view(run, _position(run, case_id), whole=True)
    older = runs.get(db, query["baseline"]).stored if "baseline" in query else one_before(db, run)
    about: list[object] = ["In ", link(label(run), "run", run.id)]
    body = newer.card("This run")
    if older and (found := older.positions({case_id})):
        about += [", beside ", link(label(older), "run", older.id)]
        body = run_cases.beside(run_cases.view(older, found[case_id], whole=True), newer)
    return page(case_id, [tag("h1", f"{case_id}: ", badge(sentences.mark(newer.result))), tag("p", *about), body])


def compare(db: Database, query: Query) -> Iterator[str]:
    newer = runs.get(db, query.get("run", ""))
    older = runs.get(db, query["baseline"]).stored if "baseline" in query else one_before(db, newer.stored)
    head = [tag("h1", "Two runs compared"), compare_form(db, older, newer.stored)]
    if older is None:
        return page("Two runs compared", [*head, tag("p", "Its suite has no earlier run; choose a baseline.")])
    return page("Two runs compared", _compared(head, runs.get(db, older.id), newer))


def _compared(head: list[Html], older: DecidedRun, newer: DecidedRun) -> Iterator[str]:
    compared = newer.compared_with(older)
    this, baseline = (link(label(run.stored), "run", run.id) for run in (newer, older))
    yield join([*head, tag("p", this, " against the baseline ", baseline), html.broken(compared)])
    if older.header["suite"] != newer.header["suite"]:
        yield tag(
            "p", badge("warning"), " These runs are of different suites, so cases with one id may not be the same."
        )
    yield html.comparison(compared, lists_added=False)
    with CaseList() as cases:
        cases.extend(run_cases.RunCases(newer.stored, compared, older.stored, True, True).entries(only_changed=True))
        if cases.counts:
            yield tag("h2", "Cases that changed")
            yield from cases.render()


def matrix(db: Database, matrix_id: str, case_id: str | None) -> Iterator[str]:
    found = runs.get_matrix(db, matrix_id)
    if case_id is None:
        return page(grid.title(found), grid_page.sections(found, True, is_served=True))
    position = _position(found.cells[0].stored, case_id)
    views = [run_cases.view(cell.stored, position) for cell in found.cells]
    answers = grid_page.answers(found, views[0].case, [view.result for view in views], True, whole=True)
    return page(case_id, [tag("h1", case_id), answers], link("Its matrix", "matrix", found.id))


def _answer(result: PromptResult) -> Html:
    return tag(
        "div",
        tag("h2", html.provider(result["provider"])),
        facts([badge(result["status"]), *sentences.measures(result)]),
        *(text_block(heading, text, whole=True) for heading, text in sentences.answer(result)),
        tag("p", link("Export JSON", "export", "run-result", result["id"])),
        class_="card",
    )


def prompt_run(db: Database, run_id: str) -> Iterator[str]:
    run = prompt_runs.get(db, run_id)
    asked = [result["artifacts"]["rendered_input"] for result in run["results"][:1] if result["artifacts"]]
    body = [
        tag("h1", f"{run['prompt_name']}: ", badge(run["status"])),
        facts([f"run {run_id}", sentences.moment(run["started_at"])]),
        *(text_block("input", text, whole=True) for text in asked),
        side_by_side(*map(_answer, run["results"])),
    ]
    return page(run["prompt_name"], body, link("Prompt's evolution", "evolution", run["prompt_id"]))
