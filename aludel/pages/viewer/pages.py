"""The pages of stored runs. Each looks up its records first, so that a missing one is found before any output."""

from collections.abc import Iterator

from ...core.calls import ending
from ...core.errors import AludelError
from ...gates.runs import DecidedRun
from ...records.studies import PromptResult
from ...reports import matrix, model_text, sentences
from ...repository import catalog, prompt_runs, runs
from ...repository.database import Database
from ...repository.stored_run import StoredRun, in_database, suite_location
from ...runner.earlier_runs import runs_of_suite
from ...runner.prompting import UNNAMED
from .. import case_list, html
from ..case_view import side_by_side
from ..page import Html, badge, facts, join, link, tag, text_block
from . import case_history
from .parts import (
    Query,
    compare_form,
    format_run,
    is_whole,
    link_run,
    page,
    paginate,
    same_branch,
    same_prompt,
    same_provider,
)


def render_run(db: Database, run_id: str) -> Iterator[str]:
    run = runs.get(db, run_id)
    links = (
        link("Its matrix", "matrix", run.header.matrix["id"]) if run.header.matrix else None,
        link("Compare with the run before", "compare", run=run.id),
        link("Prompt's evolution", "evolution", run.header.prompt_version.prompt_id),
        link("Export JSON", "export", "suite-run", run.id),
    )
    return page(format_run(in_database(run)), html.render_sections(run, True, is_served=True), *links)


def _find_position(run: StoredRun, case_id: str) -> int:
    if (position := catalog.position_of(run.db, run.cases, case_id)) is not None:
        return position
    raise AludelError("page_not_found", "That run has no such case.")


def _list_runs_up_to(run: StoredRun) -> list[StoredRun]:
    """List this run and the earlier runs of its suite, newest first."""
    return runs_of_suite(run, (one for one in runs.stored(run.db) if one.key <= run.key))


def _find_baseline(db: Database, query: Query, run: StoredRun) -> StoredRun | None:
    """Find the baseline that the query names, or else the last earlier run of the same suite.

    A run of the same provider is preferred, then one of the same prompt, of the whole suite, and of the same branch.
    """
    if "baseline" in query:
        return in_database(runs.get(db, query["baseline"]))

    def likeness(other: StoredRun) -> tuple[bool, ...]:
        ours, theirs = run.header, other.header
        return same_provider(ours, theirs), same_prompt(ours, theirs), is_whole(other), same_branch(ours, theirs)

    _, *earlier = _list_runs_up_to(run)
    return max(earlier, key=likeness, default=None)


def render_case(db: Database, query: Query) -> Iterator[str]:
    """Show one case in full, beside the same case of a baseline, and its history."""
    run, case_id = in_database(runs.get(db, query.get("run", ""))), query.get("id", "")
    newer = case_list.view_case(run, _find_position(run, case_id))
    older = _find_baseline(db, query, run)
    about: list[object] = ["In ", link_run(run)]
    body = newer.card("This run")
    if older and (position := catalog.position_of(db, older.cases, case_id)) is not None:
        about += [", beside ", link_run(older)]
        body = case_list.render_pair(case_list.view_case(older, position), newer)
    since, history = case_history.render(run, case_id, query)
    head = tag("h1", f"{case_id}: ", badge(sentences.mark(newer.result)))
    return page(case_id, [head, tag("p", *about), since, body, history])


def render_comparison(db: Database, query: Query) -> Iterator[str]:
    newer = runs.get(db, query.get("run", ""))
    found = _find_baseline(db, query, in_database(newer))
    older = runs.get(db, found.id) if found else None
    offered, others = paginate(runs.history(db, lambda _: True), "runs in the menus", query, "compare")
    head = [tag("h1", "Two runs compared"), compare_form(offered, older, newer), others]
    if older is None:
        return page("Two runs compared", [*head, tag("p", "Its suite has no earlier run; choose a baseline.")])
    return page("Two runs compared", _render_changes(head, older, newer))


def _render_changes(head: list[Html], older: DecidedRun, newer: DecidedRun) -> Iterator[str]:
    compared = newer.compared_with(older)
    this, baseline = (link_run(in_database(run)) for run in (newer, older))
    yield join([*head, tag("p", this, " against the baseline ", baseline), html.render_broken(compared)])
    first, last = sorted(map(in_database, (older, newer)), key=lambda run: run.key)
    if all(run.id != first.id for run in _list_runs_up_to(last)):
        files = f"{suite_location(newer.header)} and {suite_location(older.header)}"
        warning = f" These runs are of different suites ({files}), so cases with one id may not be the same."
        yield tag("p", badge("warning"), warning)
    yield html.render_comparison(compared, unlisted=["Added", "Removed"])
    listed = case_list.RunCases(newer.stored, compared, older.stored, True, True)
    yield from html.render_differences(older.stored, newer.stored, listed.answers, True)
    with case_list.CaseList() as cases:
        cases.extend(listed.entries(only_changed=True))
        if cases.counts:
            yield tag("h2", "Cases that changed")
            yield from cases.render()


def render_matrix(db: Database, matrix_id: str, case_id: str | None) -> Iterator[str]:
    found = runs.get_matrix(db, matrix_id)
    if case_id is None:
        return page(matrix.format_title(found), html.render_matrix_sections(found, True, is_served=True))
    position = _find_position(in_database(found.cells[0]), case_id)
    views = [case_list.view_case(cell.stored, position) for cell in found.cells]
    answers = html.render_matrix_answers(found, views[0].case, [view.result for view in views], True)
    cells = (link(f"History in cell {n}", "case", run=cell.id, id=case_id) for n, cell in enumerate(found.cells, 1))
    return page(case_id, [tag("h1", case_id), facts(cells), answers], link("Its matrix", "matrix", found.id))


def _render_answer(result: PromptResult) -> Html:
    ended = ending(result.artifacts.finish_reason) if result.artifacts else None
    return tag(
        "div",
        tag("h2", html.format_provider(result.provider)),
        facts([badge(ended or result.status), *sentences.measures(result)]),
        *(text_block(heading, text) for heading, text in model_text.describe_answer(result)),
        tag("p", link("Export JSON", "export", "run-result", result.id)),
        class_="card",
    )


def render_prompt_run(db: Database, run_id: str) -> Iterator[str]:
    run = prompt_runs.get(db, run_id)
    asked = [result.artifacts.rendered_input for result in run["results"][:1] if result.artifacts]
    body = [
        tag("h1", f"{run['prompt_name']}: ", badge(run["status"])),
        facts([f"run {run_id}", sentences.moment(run["started_at"])]),
        *(text_block("input", text) for text in asked),
        side_by_side(*map(_render_answer, run["results"])),
    ]
    if run["prompt_name"] == UNNAMED:
        return page(UNNAMED, body)
    return page(run["prompt_name"], body, link("Prompt's evolution", "evolution", run["prompt_id"]))
