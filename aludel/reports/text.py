"""A report for people: a line for each case, and the count at the end."""

from __future__ import annotations

from collections.abc import Iterator

from ..errors.safe_text import flatten
from ..repository.stored_run import DecidedRun
from . import sentences, tables


def _lines(run: DecidedRun, include_output: bool) -> Iterator[str]:
    yield sentences.title(run)
    yield from sentences.broken_lines(run.comparison)
    yield from sentences.comparison_lines(run.comparison)
    flaky = []
    for case, result in run.stored.results():
        if sentences.is_flaky(result):
            flaky.append(case["id"])
        reason = sentences.reason(result)
        yield f"{sentences.mark(result):<5} {sentences.name(case)}{reason and ': '}{reason}"
        if include_output:
            yield from (f"      {heading}: {text}" for heading, text in sentences.details(case, result))
    yield from sentences.flaky_lines(flaky)
    if run.summary["metrics"]:
        yield from (f"  {line}" for line in tables.as_text(tables.metrics(run.summary)))
    for title, table in tables.confusions(run.summary):
        yield title
        yield from (f"  {line}" for line in tables.as_text(table))
    for status, rule, actual, required, why in sentences.rule_rows(run):
        yield f"Rule {rule} {status}: {why or f'{actual}; required: {required}'}"
    yield from [*sentences.figures(run), *sentences.notes(run), *sentences.gate_problems(run, rules=False)]
    if run.quality_policy or not run.ok:
        yield f"Gate {run.status}"
    yield sentences.count(run.summary)


def render(run: DecidedRun, include_output: bool) -> Iterator[str]:
    return (flatten(line, 4000) + "\n" for line in _lines(run, include_output))
