"""A prompt's figures and wording, version by version."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..errors.safe_text import percent, plural
from ..records.runs import PromptVersion
from ..reports import html
from ..reports.evolution import averages_of
from ..reports.page import Html, address, join, link, table, tag, text_block
from ..repository import catalog, runs
from ..repository.database import Database
from ..repository.stored_run import DecidedRun
from . import charts
from .diff import diff
from .pages import page

_CHARTS = {
    "avg_pass_rate": ("Pass rate (%)", 100),
    "avg_score": ("Mean score", 100),
    "avg_cost_usd": ("Cost per call (USD)", None),
    "avg_latency_ms": ("Latency (ms)", None),
}


class _Point(NamedTuple):
    """The runs of one version on one provider."""

    version: int
    provider: str
    runs: list[DecidedRun]

    def figures(self) -> dict[str, float | str | None]:
        """A case with an error counts in no pass rate here, so that an outage does not look like a worse prompt."""
        measured = []
        for summary in (run.summary for run in self.runs):
            if cases := summary["total"] - summary["errored"]:
                measured.append({**summary, "pass_rate": 100 * summary["passed"] / cases})
        return averages_of(measured)

    def address(self) -> str:
        header = self.runs[0].header
        return address(suite=header.suite["name"], version=header.prompt_version["id"], provider=header.provider["id"])

    def row(self) -> tuple[object, ...]:
        rate, *others = (self.figures()[figure] for figure in _CHARTS)
        errored = sum(run.summary["errored"] for run in self.runs)
        total = sum(run.summary["total"] for run in self.runs)
        its_runs = tag("a", plural(len(self.runs), "run"), href=self.address())
        shown = None if rate is None else percent(float(rate))
        return f"v{self.version}", self.provider, its_runs, f"{errored:,} of {total:,}", shown, *others


def _suite(name: str, points: list[_Point], versions: int) -> Html:
    providers = list(dict.fromkeys(point.provider for point in points))
    pictures = []
    for figure, (title, top) in _CHARTS.items():
        lines: dict[str, charts.Series] = {provider: {} for provider in providers}
        for point in points:
            if (value := point.figures()[figure]) is not None:
                lines[point.provider][point.version] = float(value), point.address()
        pictures.append(charts.chart(title, versions, lines, top))
    columns = (
        "Version",
        "Provider",
        "Runs",
        "Errored cases",
        "Pass rate",
        "Mean score",
        "USD per call",
        "Latency (ms)",
    )
    figures = table(columns, (point.row() for point in points))
    return join(
        [tag("h2", f"Suite {name}"), charts.legend(providers), tag("div", *pictures, class_="grid wide"), figures]
    )


def _wording(version: PromptVersion) -> str:
    return f"[system]\n{version.system}\n[template]\n{version.template}" if version.system else version.template


def render(db: Database, prompt: str) -> Iterator[str]:
    versions = catalog.prompt_versions(db, prompt)
    first, numbers = versions[0], {version.id: version.version for version in versions}
    groups: dict[str, dict[tuple[int, str], list[DecidedRun]]] = {}
    for run in runs.whole(db, "prompt_id", first.prompt_id):
        if number := numbers.get(run.header.prompt_version["id"]):  # A merged run may be of another database's.
            key = number, html.provider(run.header.provider)
            groups.setdefault(run.header.suite["name"], {}).setdefault(key, []).append(run)
    counted = "Only whole, finished runs count, without their errored cases"
    body = [
        tag("h1", f"Prompt {first.name}"),
        tag("p", counted + ("." if groups else "; there is none yet."), class_="dim"),
    ]
    for name, group in sorted(groups.items()):
        body.append(_suite(name, [_Point(*key, group[key]) for key in sorted(group)], len(versions)))
    body.append(tag("h2", "Wording"))
    for old, new in reversed(list(pairwise(versions))):
        body += [tag("h3", f"From version {old.version} to {new.version}"), diff(_wording(old), _wording(new))]
    body.append(text_block("version 1", _wording(first), whole=True))
    links = (
        link(f"Export {kind.upper()}", "export", "evolution", f"{first.prompt_id}.{kind}") for kind in ("json", "csv")
    )
    return page(f"Prompt {first.name}", body, *links)
