"""The reports of a calibration for people."""

from collections.abc import Iterator
from itertools import chain, islice

from ..gates.runs import DecidedRun
from ..gates.stats import percent
from ..metrics.messages import check_line
from ..records.studies import Calibration
from . import model_text, sentences
from .blocks import Block, Heading, Item, Line, Table, as_console, as_markdown

MAX_IN_MARKDOWN = 30


def format_verdict(found: Calibration) -> str:
    if found["status"] == "passed":
        return f"Calibration passed, with a kappa of {found['kappa']:.3f}"
    return f"Calibration {found['status']}: {found['reason']}"


def _tabulate_counts(found: Calibration) -> Table:
    rows = [
        ["", "Labelled pass", "Labelled fail"],
        ["Checks pass", f"true passes: {found['true_passes']:,}", f"false passes: {found['false_passes']:,}"],
        ["Checks fail", f"false fails: {found['false_fails']:,}", f"true fails: {found['true_fails']:,}"],
    ]
    return Table(rows)


def _format_figures(run: DecidedRun, found: Calibration) -> Iterator[str]:
    if found["agreement"] is not None:
        low, high = (percent(end, 1) for end in found["agreement_interval"])
        yield f"Agreement {percent(found['agreement'], 1)} (95% interval {low} to {high})"
    if found["kappa"] is not None:
        yield f"Kappa {found['kappa']:.3f} (0 is what chance would give, and 1 is perfect)"
    if found["best_threshold"] is not None:
        yield f"Best threshold {found['best_threshold']:.12g}, fitted to these rows; try it on others first"
    yield from sentences.notes(run)


def _list_disagreements(run: DecidedRun, include_output: bool) -> Iterator[Item]:
    """Yield each disagreement and each error."""
    for case, result in run.stored.results():
        if result.is_errored:
            line = f"ERROR {sentences.name(case)}: {sentences.reason(result)}"
        elif result.status != "pending" and result.passed != case.label:
            checks = "; ".join(map(check_line, result.assertion_results))
            line = f"FALSE {sentences.mark(result)} {sentences.name(case)}: {checks}"
        else:
            continue
        yield Item(line, model_text.list_details(case, result) if include_output else [], limit=300)


def render_text(run: DecidedRun, found: Calibration, format: str, include_output: bool) -> Iterator[str]:
    title, cases = Line(sentences.title(run)), _list_disagreements(run, include_output)
    figures: list[Block] = [_tabulate_counts(found), *map(Line, _format_figures(run, found))]
    if format == "console":
        return as_console(chain([title], cases, figures, [Line(format_verdict(found))]))
    blocks: list[Block] = [Heading(format_verdict(found)), title, *figures]
    items = list(islice(cases, MAX_IN_MARKDOWN))
    if more := len(found["disagreements"]) + found["errored"] - len(items):
        items.append(Item(f"... and {more:,} more"))
    if items:
        blocks += [Heading("Disagreements and errors", 3), *items]
    return as_markdown(blocks)
