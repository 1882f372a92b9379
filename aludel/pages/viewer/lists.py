"""The lists of runs, matrices, prompts and one-prompt runs."""

from collections.abc import Iterable, Iterator, Sequence

from ...core.safe_text import flatten
from ...gates.runs import DecidedRun
from ...reports import sentences
from ...repository import catalog, prompt_runs, runs
from ...repository.database import Database
from ...repository.stored_run import StoredRun, in_database, suite_location
from ...runner.prompting import UNNAMED
from .. import html
from ..page import Html, badge, document, join, link, select, separated, table, tag
from . import evolution_page
from .parts import Query, compare_form, format_prompt, is_whole, page, paginate, run_table

_STATUSES = ("passed", "not passed", "failed", "unavailable", "invalid", "running")


def _filter_runs(db: Database, query: Query) -> Iterator[DecidedRun]:
    candidates: Iterable[DecidedRun]
    if "point" in query:
        candidates = evolution_page.find_runs_of_point(db, query["point"])
    else:
        candidates = runs.history(db, lambda run: runs.matches(run, query.get("suite"), query.get("tag")))
    for run in candidates:
        status = html.format_status(run)
        has_status = query.get("status", status) == status or (query["status"] == "not passed" and not run.ok)
        if has_status and runs.matches(in_database(run), query.get("suite"), query.get("tag")):
            yield run


def _render_filters(every: list[StoredRun], query: Query) -> Html:
    choices = {
        "suite": sorted({run.header.suite.name for run in every}),
        "status": _STATUSES,
        "tag": sorted({name for run in every for name in run.header.tags}),
    }
    fields = (
        select(key.capitalize(), key, {"": "All", **{name: name for name in names}}, query.get(key))
        for key, names in choices.items()
    )
    kept = tag("input", type="hidden", name="point", value=query["point"]) if "point" in query else None
    return tag("form", *fields, kept, tag("button", "Filter"), action="/")


def _build_row(run: DecidedRun) -> tuple[object, ...]:
    header, summary = run.header, run.summary
    passed = ", ".join([f"{summary.passed:,} of {summary.total:,}", *sentences.error_counts(summary)])
    marks = [html.format_revision(header), *(link(name, tag=name) for name in header.tags)]
    file = None
    if location := suite_location(header):
        file = tag("div", separated(location.split("/"), "/<wbr>"), class_="dim")
    return (
        badge(html.format_status(run)),
        join([link(f"{header.suite.name} {run.id[:8]}", "run", run.id), file]),
        passed + (" (part)" if header.selection else ""),
        html.format_provider(header.provider),
        link(format_prompt(header), "evolution", header.prompt_version.prompt_id),
        separated(filter(None, marks), ", "),
        sentences.moment(run.stored.started_at),
    )


def _render_suite_runs(db: Database, every: list[StoredRun], query: Query) -> Iterator[Html]:
    shown, others = paginate(_filter_runs(db, query), "runs", query)
    yield _render_filters(every, query)
    if "point" in query:
        yield tag("p", "Only the runs that count for one point of an evolution are listed. ", link("List all"))
    if not shown:
        yield tag("p", "No run matches. ", link("List all"))
        return
    yield run_table(("Gate", "Run", "Passed", "Provider", "Prompt", "Commit, tags", "Started"), map(_build_row, shown))
    yield others
    if len(every) > 1:
        newest = next((run for run in shown if is_whole(in_database(run))), shown[0])
        yield join([tag("h2", "Compare two runs"), compare_form(shown, None, newest)])


def _render_section(
    title: str, columns: Sequence[str], rows: Sequence[Sequence[object]], paging: Html | None
) -> Html | None:
    return join([tag("h2", title), table(columns, rows), paging]) if rows else None


def _render_matrices(every: list[StoredRun], query: Query) -> Html | None:
    cells: dict[str, list[StoredRun]] = {}
    for run in every:
        if run.header.matrix:
            cells.setdefault(run.header.matrix["id"], []).append(run)
    shown, others = paginate(cells.items(), "matrices", query, "matrices")
    rows = []
    for key, its in shown:
        name = link(f"{its[0].header.suite.name} {key[:8]}", "matrix", key)
        rows.append((name, len(its), sentences.moment(its[0].started_at)))
    return _render_section("Matrices", ("Matrix", "Cells", "Started"), rows, others)


def _render_prompts(db: Database) -> Html | None:
    newest = {version.prompt_id: version for version in catalog.prompt_versions(db) if version.name != UNNAMED}
    rows = [
        (link(one.name, "evolution", key), one.version, sentences.moment(one.created_at)) for key, one in newest.items()
    ]
    return _render_section("Prompts", ("Prompt", "Versions", "Last changed"), rows, None)


def _render_prompt_runs(db: Database, query: Query) -> Html | None:
    ids, others = paginate(prompt_runs.ids(db), "prompt runs", query, "prompt-runs")
    rows = [
        (
            badge(run["status"]),
            link(f"{run['prompt_name']} {run['id'][:8]}", "prompt-run", run["id"]),
            flatten(catalog.get_prompt_version(db, run["prompt_version_id"]).template, 80),
            sentences.moment(run["started_at"]),
        )
        for run in (prompt_runs.get(db, run_id) for run_id in ids)
    ]
    return _render_section("One-prompt runs", ("Status", "Run", "Template", "Started"), rows, others)


def render_home(db: Database, query: Query, path: str, first_steps: str) -> Iterator[str]:
    every, body = list(runs.stored(db)), [tag("h1", "Suite runs")]
    if every:
        body += _render_suite_runs(db, every, query)
    else:
        body.append(tag("p", f"No run is stored in {path} yet. Make one, then reload this page:"))
        body.append(tag("pre", first_steps))
    others = join([_render_matrices(every, {}), _render_prompts(db), _render_prompt_runs(db, {})])
    return document("aludel", [*body, others])


def render_matrix_list(db: Database, query: Query) -> Iterator[str]:
    return page("Matrices", [_render_matrices(list(runs.stored(db)), query) or tag("p", "There are no more.")])


def render_prompt_run_list(db: Database, query: Query) -> Iterator[str]:
    return page("One-prompt runs", [_render_prompt_runs(db, query) or tag("p", "There are no more.")])
