"""The viewer's pages. Each looks up what it needs at once, so a missing record is known before anything is sent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from difflib import ndiff
from itertools import chain, islice, pairwise
from typing import cast
from urllib.parse import quote

from ..gates.comparison import ALPHA
from ..records.cases import StoredCase
from ..records.results import Call, CaseResult
from ..records.runs import PromptResult, PromptVersion
from ..reports import html, sentences
from ..reports.evolution import evolution
from ..reports.page import Html, badge, document, join, table, tag
from ..repository import catalog, prompt_runs, runs
from ..repository.database import Database
from ..repository.stored_run import DecidedRun
from . import charts

RUNS_A_PAGE, CHANGED_CASES = 50, 100
_CHARTS = {
    "avg_pass_rate": ("Pass rate (%)", 100),
    "avg_score": ("Mean score", 100),
    "avg_cost_usd": ("Cost per call (USD)", None),
    "avg_latency_ms": ("Latency (ms)", None),
}


def _link(text: object, route: str, key: str = "") -> Html:
    return tag("a", text, href=route + quote(key, safe=""))


def page(title: str, body: Iterable[str], *links: Html | None) -> Iterator[str]:
    return document(title, chain([tag("nav", _link("All runs", "/"), *links)], body))


def _label(run: DecidedRun) -> str:
    header = run.header
    about = (
        f"{header['provider']['name']}, prompt v{header['prompt_version']['version']}, {sentences.count(run.summary)}"
    )
    return f"{header['suite']['name']} {run.id[:8]} ({about})"


def _compare_form(shown: list[DecidedRun]) -> Html:
    def choice(label: str, name: str, listed: list[DecidedRun]) -> Html:
        return tag(
            "label", label, tag("select", *(tag("option", _label(run), value=run.id) for run in listed), name=name)
        )

    ranked = sorted(shown, key=lambda run: bool(run.header["selection"]) or not run.outcome["finished"])
    older, newer = choice("Baseline ", "baseline", ranked[1:] + ranked[:1]), choice("Run ", "run", ranked)
    return tag("form", older, newer, tag("button", "Compare"), action="/compare")


def index(db: Database, skip: int) -> Iterator[str]:
    found = list(islice(runs.history(db), skip, skip + RUNS_A_PAGE + 1))
    shown, body = found[:RUNS_A_PAGE], [tag("h1", "Suite runs")]
    rows = [
        (
            badge(run.status),
            _link(f"{run.header['suite']['name']} {run.id[:8]}", "/run/", run.id),
            ", ".join([f"{run.summary['passed']:,} of {run.summary['total']:,}", *sentences.mishaps(run.summary)])
            + (" (part)" if run.header["selection"] else ""),
            run.header["provider"]["name"],
            f"v{run.header['prompt_version']['version']}",
            sentences.moment(run.stored.started_at),
        )
        for run in shown
    ]
    if len(shown) > 1:
        body.append(_compare_form(shown))
    columns = ("Gate", "Run", "Passed", "Provider", "Prompt", "Started")
    body.append(table(columns, rows) if rows else tag("p", "None is stored yet."))
    if len(found) > RUNS_A_PAGE:
        body.append(tag("p", _link("Older runs", f"/?skip={skip + RUNS_A_PAGE}")))
    if newest := {version.prompt_id: version for version in catalog.prompt_versions(db)}:
        prompts = (
            (_link(one.name, "/evolution/", key), one.version, sentences.moment(one.created_at))
            for key, one in newest.items()
        )
        body += [tag("h2", "Prompts"), table(("Prompt", "Versions", "Last changed"), prompts)]
    if asked := prompt_runs.newest(db, RUNS_A_PAGE):
        entries = (
            (
                badge(one["status"]),
                _link(f"{one['prompt_name']} {one['id'][:8]}", "/prompt-run/", one["id"]),
                sentences.moment(one["started_at"]),
            )
            for one in asked
        )
        body += [tag("h2", "One-prompt runs"), table(("Status", "Run", "Started"), entries)]
    return document("aludel", body)


def suite_run(db: Database, run_id: str) -> Iterator[str]:
    run = runs.get(db, run_id)
    links = (
        _link("Prompt's evolution", "/evolution/", run.header["prompt_version"]["prompt_id"]),
        _link("Export JSON", "/export/suite-run/", run.id),
    )
    return page(_label(run), html.sections(run, True), *links)


def _card(title: object, status: str, result: Call, texts: Iterable[sentences.Detail], *more: Html | None) -> Html:
    attempts = len(cast(CaseResult, result).get("attempts", ()))
    measures = tag("span", " \u00b7 ".join(sentences.measures(result, attempts)), class_="dim")
    facts = tag("p", badge(status), " ", measures)
    return tag("div", tag("h2", title), facts, *(html.text_block(*text) for text in texts), *more, class_="card")


def _answer(result: PromptResult) -> Html:
    export = tag("p", _link("Export JSON", "/export/run-result/", result["id"]))
    return _card(result["provider"]["name"], result["status"], result, sentences.answer(result), export)


def _side(title: str, case: StoredCase, result: CaseResult) -> Html:
    """Each side shows its own input and expected value, since either may be what changed."""
    return _card(
        title, sentences.mark(result), result, sentences.details(case, result), tag("p", sentences.reason(result))
    )


def prompt_run(db: Database, run_id: str) -> Iterator[str]:
    run = prompt_runs.get(db, run_id)
    results = run["results"]
    body = [
        tag("h1", f"{run['prompt_name']}: ", badge(run["status"])),
        tag("p", f"run {run_id} \u00b7 {sentences.moment(run['started_at'])}", class_="dim"),
        *(html.text_block("input", one["artifacts"]["rendered_input"]) for one in results[:1] if one["artifacts"]),
        tag("div", *map(_answer, results), class_="grid wide"),
    ]
    return page(run["prompt_name"], body)


def compare(db: Database, baseline_id: str, run_id: str) -> Iterator[str]:
    older, newer = runs.get(db, baseline_id), runs.get(db, run_id)
    compared = newer.compared_with(older, ALPHA)
    flipped = [*compared["regressed"], *compared["improved"]]
    wanted = dict.fromkeys(flipped[:CHANGED_CASES])
    before, after = (
        {case["id"]: (case, result) for case, result in run.stored.results() if case["id"] in wanted}
        for run in (older, newer)
    )
    body = [
        tag("h1", "Two runs compared"),
        tag(
            "p",
            _link(_label(newer), "/run/", newer.id),
            " against the baseline ",
            _link(_label(older), "/run/", older.id),
        ),
        html.comparison(compared),
        tag("h2", "Cases that flipped" + (f" (the first {CHANGED_CASES})" if len(flipped) > CHANGED_CASES else ""))
        if flipped
        else Html(),
    ]
    for case_id in wanted:
        head = tag("summary", badge(sentences.mark(after[case_id][1])), " ", tag("b", case_id))
        sides = tag("div", _side("Baseline", *before[case_id]), _side("This run", *after[case_id]), class_="grid wide")
        body.append(tag("details", head, tag("div", sides), class_="case"))
    return page("Two runs compared", body)


def _wording_of(version: PromptVersion) -> list[str]:
    system = ["[system]", *version.system.splitlines(), "[template]"] if version.system else []
    return system + version.template.splitlines()


def _diff(old: PromptVersion, new: PromptVersion) -> Html:
    tones = {"+": "good", "-": "bad", " ": "dim"}
    lines = (
        tag("span", f"{line}\n", class_=tones[line[0]])
        for line in ndiff(_wording_of(old), _wording_of(new))
        if line[0] in tones
    )
    return join([tag("h3", f"From version {old.version} to {new.version}"), tag("pre", *lines)])


def prompt_evolution(db: Database, prompt: str) -> Iterator[str]:
    versions, metrics = catalog.prompt_versions(db, prompt), evolution(db, prompt)["metrics"]
    rows = [(one["version_number"], entry) for one in metrics for entry in one["provider_breakdown"]]
    names = {entry["provider_id"]: entry["provider_name"] for _, entry in rows}

    def series(figure: str, provider: str) -> charts.Series:
        return {
            n: float(entry[figure])
            for n, entry in rows
            if entry["provider_id"] == provider and entry[figure] is not None
        }

    pictures = (
        charts.chart(title, len(versions), [(name, series(figure, key)) for key, name in names.items()], top)
        for figure, (title, top) in _CHARTS.items()
    )
    columns = ("Version", "Provider", "Runs", *(title for title, _ in _CHARTS.values()))
    cells = (
        (f"v{n}", entry["provider_name"], entry["total_runs"], *(entry[figure] for figure in _CHARTS))
        for n, entry in rows
    )
    figures = [charts.legend(list(names.values())), tag("div", *pictures, class_="grid charts"), table(columns, cells)]
    body = [
        tag("h1", f"Prompt {versions[0].name}"),
        tag("p", "Only whole, finished suite runs count" + ("." if rows else ", and there is none yet."), class_="dim"),
        *(figures if rows else []),
        tag("h2", "Wording"),
        *reversed([_diff(old, new) for old, new in pairwise(versions)]),
        html.text_block("version 1", "\n".join(_wording_of(versions[0]))),
    ]
    links = (
        _link(f"Export {kind.upper()}", "/export/evolution/", f"{versions[0].prompt_id}.{kind}")
        for kind in ("json", "csv")
    )
    return page(f"Prompt {versions[0].name}", body, *links)
