"""A report for people: a line for each case, and the count at the end."""

from __future__ import annotations

from collections.abc import Iterator

from ..repository.runs import SuiteRun
from ..text import flatten
from . import wording


def _lines(run: SuiteRun, include_output: bool) -> Iterator[str]:
    yield wording.title(run)
    for case, result in run._stored.results():
        reason = wording.reason(result)
        yield f"{wording.mark(result):<5} {case['id']}{reason and ': '}{reason}"
        if include_output:
            yield from (f"      {heading}: {text}" for heading, text in wording.details(case, result))
    yield from (f"Gate: {problem}" for problem in wording.gate_problems(run))
    yield wording.count(run.summary)


def render(run: SuiteRun, include_output: bool) -> Iterator[str]:
    return (flatten(line, 4000) + "\n" for line in _lines(run, include_output))
