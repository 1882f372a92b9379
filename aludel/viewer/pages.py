"""The pages that list and show runs. Each looks up its records first, so a missing one is known before it is sent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import TypeVar

from ..errors import AludelError
from ..records.studies import PromptResult
from ..reports import case_list, html, matrix, sentences
from ..reports.case_list import CaseList
from ..reports.case_view import side_by_side
from ..reports.page import Html, badge, document, facts, join, link, select, separated, table, tag, text_block
from ..repository import catalog, prompt_runs, runs
from ..repository.database import Database
from ..repository.stored_run import DecidedRun, StoredRun

T = TypeVar("T")
Query = Mapping[str, str]
A_PAGE = 50


def page(title: str, body: Iterable[str], *links: Html | None) -> Iterator[str]:
    return document(title, chain([tag("nav", link("All runs"), *links)], body))


def paged(items: Iterable[T], what: str, query: Query, *parts: str) -> tuple[list[T], Html]:
    """The items of the page that the query asks for, and the links to the pages before and after."""
    given = query.get("skip", "")[:9]
    skip = int(given) if given.isdecimal() else 0
    found, links = list(islice(items, skip, skip + A_PAGE + 1)), []
    if skip:
        links.append(link(f"Newer {what}", *parts, **{**query, "skip": max(0, skip - A_PAGE)}))
    if len(found) > A_PAGE:
        links.append(link(f"Older {what}", *parts, **{**query, "skip": skip + A_PAGE}))
    return found[:A_PAGE], tag("nav", *links, aria_label=f"Pages of {what}") if links else Html()


def label(run: StoredRun) -> str:
    header = run.header
    about = [html.provider(header.provider), f"prompt v{header.prompt_version['version']}"]
    about += [sentences.moment(run.started_at), *header.tags]
    return f"{header.suite['name']} {run.id[:8]} ({', '.join(about)})"


def is_whole(run: StoredRun) -> bool:
    return run.completed_at is not None and not run.header.selection


def one_before(db: Database, run: StoredRun) -> StoredRun | None:
    """The last run of its suite before it; a whole one, if there is any."""
    earlier = [one for one in runs.stored(db) if one.key < run.key and one.header.suite == run.header.suite]
    return next(filter(is_whole, earlier), earlier[0] if earlier else None)


def compare_form(db: Database, baseline: StoredRun | None, run: StoredRun) -> Html:
    choices = {one.id: label(one) for one in runs.stored(db)}
    older = select(
        "Baseline", "baseline", {"": "The run before it in its suite", **choices}, baseline.id if baseline else ""
    )
    return tag("form", select("Run", "run", choices, run.id), older, tag("button", "Compare"), action="/compare")


_STATUSES = ("passed", "failed", "unavailable", "invalid", "running")


def _matching(db: Database, query: Query) -> Iterator[DecidedRun]:
    for run in runs.history(db, lambda run: runs.matches(run, query.get("suite"), query.get("tag"))):
        status = "running" if sentences.is_running(run) else run.status
        has = {
            "status": status,
            "version": run.header.prompt_version["id"],
            "provider": run.header.provider["id"],
        }
        if all(query.get(key, value) == value for key, value in has.items()):
            yield run


def _filters(every: list[StoredRun], query: Query) -> Html:
    choices = {
        "suite": sorted({run.header.suite["name"] for run in every}),
        "status": _STATUSES,
        "tag": sorted({name for run in every for name in run.header.tags}),
    }
    fields = (
        select(key.capitalize(), key, {"": "All", **{name: name for name in names}}, query.get(key))
        for key, names in choices.items()
    )
    return tag("form", *fields, tag("button", "Filter"), action="/")


def _row(run: DecidedRun) -> tuple[object, ...]:
    header, summary, git = run.header, run.summary, run.header.git
    passed = ", ".join([f"{summary['passed']:,} of {summary['total']:,}", *sentences.mishaps(summary)])
    marks = [*([sentences.commit(git)] if git else []), *(link(name, tag=name) for name in header.tags)]
    return (
        html.status(run),
        link(f"{header.suite['name']} {run.id[:8]}", "run", run.id),
        passed + (" (part)" if header.selection else ""),
        html.provider(header.provider),
        link(f"v{header.prompt_version['version']}", "evolution", header.prompt_version["prompt_id"]),
        separated(marks, ", "),
        sentences.moment(run.stored.started_at),
    )


def _suite_runs(db: Database, every: list[StoredRun], query: Query) -> Iterator[Html]:
    shown, others = paged(_matching(db, query), "runs", query)
    yield _filters(every, query)
    if "version" in query or "provider" in query:
        yield tag("p", "Only the runs of one prompt version on one provider are listed. ", link("List all"))
    if not shown:
        yield tag("p", "No run matches. ", link("List all"))
        return
    yield table(("Gate", "Run", "Passed", "Provider", "Prompt", "Commit, tags", "Started"), map(_row, shown))
    yield others
    if len(every) > 1:
        newest = next(filter(is_whole, (run.stored for run in shown)), shown[0].stored)
        yield join([tag("h2", "Compare two runs"), compare_form(db, None, newest)])


def _matrices(every: list[StoredRun], query: Query) -> Html | None:
    cells: dict[str, list[StoredRun]] = {}
    for run in every:
        if run.header.matrix:
            cells.setdefault(run.header.matrix["id"], []).append(run)
    shown, others = paged(cells.items(), "matrices", query, "matrices")
    rows = [
        (
            link(f"{its[0].header.suite['name']} {key[:8]}", "matrix", key),
            len(its),
            sentences.moment(its[0].started_at),
        )
        for key, its in shown
    ]
    return join([tag("h2", "Matrices"), table(("Matrix", "Cells", "Started"), rows), others]) if rows else None


def _prompts(db: Database) -> Html | None:
    newest = {version.prompt_id: version for version in catalog.prompt_versions(db)}
    rows = [
        (link(one.name, "evolution", key), one.version, sentences.moment(one.created_at)) for key, one in newest.items()
    ]
    return join([tag("h2", "Prompts"), table(("Prompt", "Versions", "Last changed"), rows)]) if rows else None


def _prompt_runs(db: Database, query: Query) -> Html | None:
    ids, others = paged(prompt_runs.ids(db), "prompt runs", query, "prompt-runs")
    rows = [
        (
            badge(run["status"]),
            link(f"{run['prompt_name']} {run['id'][:8]}", "prompt-run", run["id"]),
            sentences.moment(run["started_at"]),
        )
        for run in (prompt_runs.get(db, run_id) for run_id in ids)
    ]
    return join([tag("h2", "One-prompt runs"), table(("Status", "Run", "Started"), rows), others]) if rows else None


def home(db: Database, query: Query, path: str, program: str) -> Iterator[str]:
    every, body = list(runs.stored(db)), [tag("h1", "Suite runs")]
    if every:
        body += _suite_runs(db, every, query)
    else:
        body.append(tag("p", f"No run is stored in {path} yet. Make one, then reload this page:"))
        body.append(tag("pre", f"{program} init\n{program} eval evals/suite.json --db {path}"))
    return document("aludel", [*body, join([_matrices(every, {}), _prompts(db), _prompt_runs(db, {})])])


def matrix_list(db: Database, query: Query) -> Iterator[str]:
    return page("Matrices", [_matrices(list(runs.stored(db)), query) or tag("p", "There are no more.")])


def prompt_run_list(db: Database, query: Query) -> Iterator[str]:
    return page("One-prompt runs", [_prompt_runs(db, query) or tag("p", "There are no more.")])


def suite_run(db: Database, run_id: str) -> Iterator[str]:
    run = runs.get(db, run_id)
    links = (
        link("Its matrix", "matrix", run.header.matrix["id"]) if run.header.matrix else None,
        link("Compare with the run before", "compare", run=run.id),
        link("Prompt's evolution", "evolution", run.header.prompt_version["prompt_id"]),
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
    newer = case_list.view(run, _position(run, case_id), whole=True)
    older = runs.get(db, query["baseline"]).stored if "baseline" in query else one_before(db, run)
    about: list[object] = ["In ", link(label(run), "run", run.id)]
    body = newer.card("This run")
    if older and (found := older.positions({case_id})):
        about += [", beside ", link(label(older), "run", older.id)]
        body = case_list.beside(case_list.view(older, found[case_id], whole=True), newer)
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
    if older.header.suite != newer.header.suite:
        yield tag(
            "p", badge("warning"), " These runs are of different suites, so cases with one id may not be the same."
        )
    yield html.comparison(compared, lists_added=False)
    with CaseList() as cases:
        cases.extend(case_list.RunCases(newer.stored, compared, older.stored, True, True).entries(only_changed=True))
        if cases.counts:
            yield tag("h2", "Cases that changed")
            yield from cases.render()


def matrix_page(db: Database, matrix_id: str, case_id: str | None) -> Iterator[str]:
    found = runs.get_matrix(db, matrix_id)
    if case_id is None:
        return page(matrix.title(found), html.matrix_sections(found, True, is_served=True))
    position = _position(found.cells[0].stored, case_id)
    views = [case_list.view(cell.stored, position) for cell in found.cells]
    answers = html.matrix_answers(found, views[0].case, [view.result for view in views], True, whole=True)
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
