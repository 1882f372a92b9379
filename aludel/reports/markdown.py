"""Markdown, for a pull request or a job summary."""

from __future__ import annotations

from collections.abc import Iterator

from ..repository.stored_run import DecidedRun
from . import sentences, tables
from .escaping import markdown

MAX_CASE_CHARACTERS = 40_000  # GitHub refuses a comment of over 65,536.


def _blocks(run: DecidedRun, include_output: bool) -> Iterator[str]:
    yield f"## Gate {markdown(sentences.verdict(run))}"
    yield from (f"**{markdown(line)}**" for line in sentences.broken_lines(run.comparison))
    yield markdown(sentences.title(run))
    yield from map(markdown, sentences.comparison_lines(run.comparison))
    yield from map(
        markdown, [*sentences.figures(run), *sentences.notes(run), *sentences.gate_problems(run, rules=False)]
    )
    if rules := list(sentences.rule_rows(run)):
        yield tables.as_markdown([sentences.RULE_COLUMNS, *rules])
    if run.summary["metrics"]:
        yield tables.as_markdown(tables.metrics(run.summary))
    for title, table in tables.confusions(run.summary):
        yield f"{markdown(title)}\n\n{tables.as_markdown(table)}"
    if run.header["sampling"]["samples"] > 1:
        flaky = [result["test_case_id"] for result in run.results() if sentences.is_flaky(result)]
        yield from map(markdown, sentences.flaky_lines(flaky))
    items: list[str] = []
    size = 0
    for case, result in run.stored.results() if run.summary["failed"] else ():
        if result["status"] == "failed":
            item = (
                f"- **{sentences.mark(result)}** {markdown(sentences.name(case))}: {markdown(sentences.reason(result))}"
            )
            details = sentences.details(case, result) if include_output else []
            item += "".join(f"\n  - {heading}: {markdown(text)}" for heading, text in details)
            if (size := size + len(item)) > MAX_CASE_CHARACTERS:
                items.append(f"- ... and {run.summary['failed'] - len(items):,} more")
                break
            items.append(item)
    if items:
        yield "### Cases that did not pass\n\n" + "\n".join(items)


def render(run: DecidedRun, include_output: bool) -> Iterator[str]:
    yield "\n\n".join(_blocks(run, include_output)) + "\n"
