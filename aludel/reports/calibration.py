"""The reports of a calibration for people."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from ..errors.safe_text import flatten, percent
from ..gates.sampling import is_errored
from ..records.studies import Calibration
from ..repository.stored_run import DecidedRun
from . import sentences, tables
from .escaping import markdown
from .sentences import Detail

MAX_IN_MARKDOWN = 30


def verdict(found: Calibration) -> str:
    if found["status"] == "passed":
        return f"Calibration passed, with a kappa of {found['kappa']:.3f}"
    return f"Calibration {found['status']}: {found['reason']}"


def _counts(found: Calibration) -> tables.Table:
    return [
        ["", "Labelled pass", "Labelled fail"],
        ["Checks pass", f"true passes: {found['true_passes']:,}", f"false passes: {found['false_passes']:,}"],
        ["Checks fail", f"false fails: {found['false_fails']:,}", f"true fails: {found['true_fails']:,}"],
    ]


def _figures(run: DecidedRun, found: Calibration) -> Iterator[str]:
    if found["agreement"] is not None:
        low, high = (percent(end, 1) for end in found["agreement_interval"])
        yield f"Agreement {percent(found['agreement'], 1)} (95% interval {low} to {high})"
    if found["kappa"] is not None:
        yield f"Kappa {found['kappa']:.3f} (0 is what chance would give, and 1 is perfect)"
    if found["best_threshold"] is not None:
        yield f"Best threshold {found['best_threshold']:.12g}, fitted to these rows; try it on others first"
    yield from sentences.notes(run)


def _cases(run: DecidedRun, include_output: bool) -> Iterator[tuple[str, list[Detail]]]:
    """Each disagreement and each error."""
    for case, result in run.stored.results():
        if is_errored(result):
            line = f"ERROR {sentences.name(case)}: {sentences.reason(result)}"
        elif result["status"] != "pending" and result["passed"] != case["label"]:
            checks = "; ".join(map(sentences.check_line, result["assertion_results"]))
            line = f"FALSE {sentences.mark(result)} {sentences.name(case)}: {checks}"
        else:
            continue
        yield line, sentences.details(case, result) if include_output else []


def console(run: DecidedRun, found: Calibration, include_output: bool) -> Iterator[str]:
    def lines() -> Iterator[str]:
        yield sentences.title(run)
        for line, details in _cases(run, include_output):
            yield line
            yield from (f"      {heading}: {text}" for heading, text in details)
        yield from [*tables.as_text(_counts(found)), *_figures(run, found), verdict(found)]

    return (flatten(line, 4000) + "\n" for line in lines())


def as_markdown(run: DecidedRun, found: Calibration, include_output: bool) -> Iterator[str]:
    blocks = [f"## {markdown(verdict(found))}", markdown(sentences.title(run)), tables.as_markdown(_counts(found))]
    blocks += map(markdown, _figures(run, found))
    items = [
        f"- {markdown(line)}" + "".join(f"\n  - {heading}: {markdown(text, 300)}" for heading, text in details)
        for line, details in islice(_cases(run, include_output), MAX_IN_MARKDOWN)
    ]
    if more := len(found["disagreements"]) + found["errored"] - len(items):
        items.append(f"- ... and {more:,} more")
    if items:
        blocks += ["### Disagreements and errors", "\n".join(items)]
    yield "\n\n".join(blocks) + "\n"
