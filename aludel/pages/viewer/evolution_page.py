"""A prompt's figures and wording, version by version."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ...core import Json
from ...core.safe_text import listed, plural
from ...gates.stats import percent
from ...records.runs import PromptVersion
from ...reports.evolution import evolution
from ...repository import catalog
from ...repository.database import Database
from ..case_view import side_by_side
from ..page import Html, address, join, link, note, table, tag, text_block
from . import charts
from .diff import diff
from .parts import page

_COLUMNS = ("Version", "Provider", "Runs", "Errored cases", "Pass rate", "Mean score", "USD per call", "Latency (ms)")
_CHARTS = {
    "avg_pass_rate": ("Pass rate (%)", 100),
    "avg_score": ("Mean score", 100),
    "avg_cost_usd": ("Cost per call (USD)", None),
    "avg_latency_ms": ("Latency (ms)", None),
}


class _Point(NamedTuple):
    """The figures of one version on one provider, and the address of the list of their runs."""

    version: int
    provider: str
    address: str
    figures: Json

    def row(self) -> tuple[object, ...]:
        rate, *others = (self.figures[figure] for figure in _CHARTS)
        errored = f"{self.figures['errored_cases']:,} of {self.figures['total_cases']:,}"
        its_runs = tag("a", plural(self.figures["total_runs"], "run"), href=self.address)
        shown = None if rate is None else percent(rate)
        return f"v{self.version}", self.provider, its_runs, errored, shown, *others


def _points(suite: Json) -> Iterator[_Point]:
    for version in suite["metrics"]:
        for figures in version["provider_breakdown"]:
            name, provider_id = figures["provider_name"], figures["provider_id"]
            its_runs = address(suite=suite["name"], version=version["version_id"], provider=provider_id)
            yield _Point(version["version_number"], f"{name} [{provider_id[:6]}]", its_runs, figures)


def _errors(points: list[_Point]) -> str:
    counts = [
        f"{point.figures['errored_cases']:,} of {plural(point.figures['total_cases'], 'case')} in v{point.version}"
        f" on {point.provider}"
        for point in reversed(points)
        if point.figures["errored_cases"]
    ]
    return f"Left out as errors: {listed(counts, 3)}" if counts else ""


def _suite(name: str, points: list[_Point], versions: int) -> Html:
    providers = list(dict.fromkeys(point.provider for point in points))
    pictures = []
    for figure, (title, top) in _CHARTS.items():
        lines: dict[str, charts.Series] = {provider: {} for provider in providers}
        for point in points:
            if (value := point.figures[figure]) is not None:
                lines[point.provider][point.version] = float(value), point.address
        pictures.append(charts.chart(title, versions, lines, top, _errors(points) if figure == "avg_pass_rate" else ""))
    figures = table(_COLUMNS, (point.row() for point in points))
    pairs = side_by_side(*pictures[:2]), side_by_side(*pictures[2:])
    return join([tag("h2", f"Suite {name}"), charts.legend(providers), *pairs, figures])


def _wording(version: PromptVersion) -> str:
    return f"[system]\n{version.system}\n[template]\n{version.template}" if version.system else version.template


def render(db: Database, prompt: str) -> Iterator[str]:
    versions = catalog.prompt_versions(db, prompt)
    first, suites = versions[0], evolution(db, prompt)["suites"]
    counted = "Only whole, finished runs count, without their errored cases"
    body = [
        tag("h1", f"Prompt {first.name}"),
        note(counted + ("." if suites else "; there is none yet.")),
    ]
    body += [_suite(suite["name"], list(_points(suite)), len(versions)) for suite in suites]
    body.append(tag("h2", "Wording"))
    for old, new in reversed(list(pairwise(versions))):
        body += [tag("h3", f"From version {old.version} to {new.version}"), diff(_wording(old), _wording(new))]
    body.append(text_block("version 1", _wording(first)))
    links = (
        link(f"Export {kind.upper()}", "export", "evolution", f"{first.prompt_id}.{kind}") for kind in ("json", "csv")
    )
    return page(f"Prompt {first.name}", body, *links)
