"""A prompt's figures and wording, version by version."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from ...core import Json
from ...core.safe_text import plural
from ...gates.runs import DecidedRun
from ...gates.stats import listed, percent
from ...records.runs import PromptVersion
from ...reports.evolution import average_figures, group_by_suite, group_by_version_and_provider
from ...reports.sentences import format_mean_cost
from ...repository import catalog, runs
from ...repository.database import Database
from .. import html
from ..case_view import side_by_side
from ..page import Html, address, join, link, note, table, tag, text_block
from . import charts
from .parts import page, same_provider

_COLUMNS = ("Version", "Provider", "Runs", "Errored cases", "Pass rate", "Mean score", "Cost per call", "Latency (ms)")
_AROUND = 3  # Unchanged lines shown on each side of a change.
_MAX_PAIRS = 1_000_000  # Past this product of lengths, the search for the best match is too slow for a page.
_CHARTS = {
    "avg_pass_rate": ("Pass rate (%)", 100),
    "avg_score": ("Mean score", 100),
    "avg_cost_usd": ("Cost per call (USD)", None),
    "avg_latency_ms": ("Latency (ms)", None),
}


class _Point(NamedTuple):
    """The figures of one version on one provider, and the newest of the runs that they average."""

    version: int
    run: DecidedRun
    figures: Json

    @property
    def provider(self) -> str:
        name = html.format_provider(self.run.header.provider)
        if app_version := self.run.header.provider_spec.get("version"):
            return f"{name}, version {app_version}"
        return name

    @property
    def address(self) -> str:
        return address(point=self.run.id)

    def build_row(self) -> tuple[object, ...]:
        rate, score, cost, latency = (self.figures[figure] for figure in _CHARTS)
        errored = f"{self.figures['errored_cases']:,} of {self.figures['total_cases']:,}"
        its_runs = tag("a", plural(self.figures["total_runs"], "run"), href=self.address)
        shown = None if rate is None else percent(rate)
        return (
            f"v{self.version}",
            self.provider,
            its_runs,
            errored,
            shown,
            score,
            cost and format_mean_cost(cost),
            latency,
        )


def _collect_points(versions: list[PromptVersion], counted: list[DecidedRun]) -> Iterator[_Point]:
    """Give the points in the order of the prompt's versions, and within one in the order of their last runs."""
    groups = group_by_version_and_provider(counted)
    for version in versions:
        for group in reversed(groups[version.id].values()):
            yield _Point(version.version, group[0], average_figures(group))


def find_runs_of_point(db: Database, run_id: str) -> list[DecidedRun]:
    """Find the runs that an evolution averages together with this one, newest first."""
    run = runs.get(db, run_id)
    prompt, provider = run.header.prompt_version, run.header.provider
    for suite in group_by_suite(db, catalog.prompt_versions(db, prompt.prompt_id)):
        if any(one.id == run.id for one in suite.runs):
            return group_by_version_and_provider(suite.runs)[prompt.id][provider.name, provider.id]
    return []


def _group_into_lines(points: list[_Point]) -> dict[str, list[_Point]]:
    """Join the points of one provider, whatever its ``version`` or its timeout. Each line is named for the legend."""
    lines: dict[str, list[_Point]] = {}
    for point in points:
        newest = next(other for other in reversed(points) if same_provider(other.run.header, point.run.header))
        lines.setdefault(html.format_provider(newest.run.header.provider), []).append(point)
    return lines


def _describe_errors(points: list[_Point]) -> str:
    counts = [
        f"{point.figures['errored_cases']:,} of {plural(point.figures['total_cases'], 'case')} in v{point.version}"
        f" on {point.provider}"
        for point in reversed(points)
        if point.figures["errored_cases"]
    ]
    return f"Left out as errors: {listed(counts, 3)}" if counts else ""


def _build_marks(line: list[_Point], figure: str) -> list[charts.Mark]:
    measured = (point for point in line if point.figures[figure] is not None)
    return [charts.Mark(one.version, float(one.figures[figure]), one.provider, one.address) for one in measured]


def _render_suite(name: str, points: list[_Point], versions: int) -> Html:
    lines = _group_into_lines(points)
    pictures = []
    for figure, (title, top) in _CHARTS.items():
        series = [_build_marks(line, figure) for line in lines.values()]
        remark = _describe_errors(points) if figure == "avg_pass_rate" else ""
        pictures.append(charts.render_chart(title, versions, series, top, remark))
    figures = table(_COLUMNS, (point.build_row() for point in points))
    pairs = side_by_side(*pictures[:2]), side_by_side(*pictures[2:])
    return join([tag("h2", f"Suite {name}"), charts.render_legend(list(lines)), *pairs, figures])


def _format_wording(version: PromptVersion) -> str:
    return f"[system]\n{version.system}\n[template]\n{version.template}" if version.system else version.template


def _make_matcher(old: Sequence[str], new: Sequence[str]) -> SequenceMatcher[str]:
    return SequenceMatcher(None, old, new, autojunk=len(old) * len(new) > _MAX_PAIRS)


def _diff_words(old: str, new: str) -> tuple[list[object], list[object]]:
    """The pieces of both lines, with the words that differ marked."""
    before, after = (re.findall(r"\S+\s*|\s+", line) for line in (old, new))
    if len(before) * len(after) > 100 * _MAX_PAIRS:
        return [old], [new]
    removed: list[object] = []
    added: list[object] = []
    for kind, start, stop, new_start, new_stop in _make_matcher(before, after).get_opcodes():
        gone, come = "".join(before[start:stop]), "".join(after[new_start:new_stop])
        removed.append(tag("del", gone) if gone and kind != "equal" else gone)
        added.append(tag("ins", come) if come and kind != "equal" else come)
    return removed, added


def _diff_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[Html]:
    """Show the difference between two texts by lines, and within changed lines by words."""
    for number, group in enumerate(_make_matcher(old, new).get_grouped_opcodes(_AROUND)):
        if number or group[0][1]:
            yield tag("span", "  \u2026\n", class_="dim")
        for kind, start, stop, new_start, new_stop in group:
            if kind == "equal":
                yield from (tag("span", f"  {line}\n", class_="dim") for line in old[start:stop])
                continue
            for step in range(max(stop - start, new_stop - new_start)):
                was, now = start + step < stop, new_start + step < new_stop
                removed, added = _diff_words(old[start + step] if was else "", new[new_start + step] if now else "")
                if was:
                    yield tag("span", "- ", *removed, "\n", class_="bad")
                if now:
                    yield tag("span", "+ ", *added, "\n", class_="good")


def render(db: Database, prompt: str) -> Iterator[str]:
    versions = catalog.prompt_versions(db, prompt)
    first, suites = versions[0], group_by_suite(db, versions)
    counted = "Only whole, finished runs count, without their errored cases"
    body = [tag("h1", f"Prompt {first.name}"), note(counted + ("." if suites else "; there is none yet."))]
    body += [_render_suite(suite.name, list(_collect_points(versions, suite.runs)), len(versions)) for suite in suites]
    body.append(tag("h2", "Wording"))
    for old, new in reversed(list(pairwise(versions))):
        lines = _diff_lines(_format_wording(old).split("\n"), _format_wording(new).split("\n"))
        body += [tag("h3", f"From version {old.version} to {new.version}"), tag("pre", *lines)]
    body.append(text_block("version 1", _format_wording(first)))
    links = (
        link(f"Export {kind.upper()}", "export", "evolution", f"{first.prompt_id}.{kind}") for kind in ("json", "csv")
    )
    return page(f"Prompt {first.name}", body, *links)
