"""A run's report as text: every case for a terminal, or the verdict and the failures as Markdown."""

from collections.abc import Iterator

from ..core.safe_text import flatten, plural
from ..gates.runs import DecidedRun
from ..gates.stats import percent
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import Summary
from ..records.studies import PromptRun
from . import comparisons, groups, model_text, sentences
from .blocks import (
    MAX_CASE_CHARACTERS,
    Block,
    Heading,
    Item,
    Line,
    Table,
    as_console,
    as_markdown,
    format_detail,
    limit_items,
)

MAX_METRICS, MAX_LABELS, MAX_GROUPS = 30, 12, 10


def tabulate_metrics(summary: Summary) -> list[list[str]]:
    metrics = list(summary.metrics.items())
    rows = [["Metric", "Passed", "Failed", "Errored", "Mean score"]]
    for name, one in metrics[:MAX_METRICS]:
        rows.append([name, f"{one.passed:,}", f"{one.failed:,}", f"{one.errored:,}", one.avg_score or "-"])
    if len(metrics) > MAX_METRICS:
        rows.append([f"and {len(metrics) - MAX_METRICS:,} more", "", "", "", ""])
    return rows


def tabulate_confusions(summary: Summary) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield a title and rows for each classifier. With many labels, the rows list the commonest mistakes."""
    for name, one in list(summary.metrics.items())[:MAX_METRICS]:
        if not one.confusion:
            continue
        title, counts = f"Confusion of {name}, with a macro F1 of {one.macro_f1:.3f}", one.confusion
        labels = sorted(set(counts).union(*counts.values()), key=lambda label: (not label, label))
        if len(labels) <= MAX_LABELS:
            rows = [[expected, *(f"{row.get(label, 0):,}" for label in labels)] for expected, row in counts.items()]
            yield title, [["Expected \\ read", *(label or "(none)" for label in labels)], *rows]
        else:
            wrong = [(n, want, got) for want, row in counts.items() for got, n in row.items() if got != want]
            rows = [[want, got or "(none)", f"{n:,}"] for n, want, got in sorted(wrong, reverse=True)[:MAX_METRICS]]
            yield f"{title}; the commonest mistakes", [["Expected", "Read", "Times"], *rows]


def _describe_metrics(summary: Summary) -> Iterator[Block]:
    if summary.metrics:
        yield Table(tabulate_metrics(summary), indent="  ")
    for title, rows in tabulate_confusions(summary):
        yield Line(title)
        yield Table(rows, indent="  ")


def _list_remarks(run: DecidedRun) -> list[Line]:
    lines = [sentences.figures(run), *sentences.pass_at_k_lines(run.summary), *sentences.notes(run)]
    lines += sentences.gate_problems(run, rules=False)
    return [Line(line) for line in lines]


def _describe_case(case: StoredCase, result: CaseResult, include_output: bool) -> Item:
    details = model_text.list_details(case, result) if include_output else []
    return Item(sentences.name(case), details, sentences.mark(result), sentences.reason(result))


def _describe_failure_groups(run: DecidedRun) -> Iterator[Block]:
    """Group the failures by check and reason, if there are at least two."""
    if run.summary.failed < 2:
        return
    found = groups.group_failures(run.results())
    yield Heading("Failures by check and reason", 3)
    for group in found[:MAX_GROUPS]:
        ids = [flatten(one, 40) for one in group.examples] + (["..."] if group.cases > len(group.examples) else [])
        fault = flatten(f"{group.check}: {group.reason}", 200)
        yield Item(f"{plural(group.cases, 'case')}, {fault} ({', '.join(ids)})")
    if len(found) > MAX_GROUPS:
        yield Item(f"... and {plural(len(found) - MAX_GROUPS, 'more group')}")


def _tabulate_slices(run: DecidedRun, by: str | None, limit: int | None = None) -> Iterator[Block]:
    if by is None:
        return
    found = groups.slices(run.results(), by)
    rows = [[by, "Pass rate", "Passed", "Errored", "Pending"]]
    for one in found[:limit]:
        rate, share = percent(one["passed"], one["total"]), f"{one['passed']:,}/{one['total']:,}"
        rows.append([one["value"] or "(none)", rate, share, f"{one['errored']:,}", f"{one['pending']:,}"])
    if limit and len(found) > limit:
        rows.append([f"and {len(found) - limit:,} more", "", "", "", ""])
    yield Table(rows, indent="  ")


def _build_full_report(run: DecidedRun, include_output: bool, by: str | None, status: str | None) -> Iterator[Block]:
    yield Line(sentences.title(run))
    yield from map(Line, comparisons.summarise(run.comparison))
    flaky = []
    for case, result in run.stored.results():
        if sentences.is_flaky(result):
            flaky.append(case.id)
        if status is None or not result.passed:
            yield _describe_case(case, result, include_output)
    yield from map(Line, sentences.flaky_lines(flaky))
    yield from _describe_failure_groups(run)
    yield from _describe_metrics(run.summary)
    yield from _tabulate_slices(run, by)
    for outcome, rule, actual, required, why in sentences.rule_rows(run):
        yield Line(f"Rule {rule} {outcome}: {why or f'{actual}; required: {required}'}")
    yield from _list_remarks(run)
    if run.quality_policy or not run.ok:
        yield Line(f"Gate {run.status}")
    yield Line(sentences.count(run.summary))


def _build_short_report(run: DecidedRun, include_output: bool, room: int, by: str | None) -> Iterator[Block]:
    yield Heading(f"Gate {sentences.verdict(run)}")
    for line in comparisons.broken_lines(run.comparison):
        yield Line(line, bold=True)
    yield Line(sentences.title(run))
    yield from map(Line, comparisons.describe_comparison(run.comparison))
    yield from _list_remarks(run)
    if rules := list(sentences.rule_rows(run)):
        yield Table([sentences.RULE_COLUMNS, *rules])
    yield from _describe_metrics(run.summary)
    yield from _tabulate_slices(run, by, MAX_METRICS)
    if run.header.sampling.samples > 1:
        flaky = [result.test_case_id for result in run.results() if sentences.is_flaky(result)]
        yield from map(Line, sentences.flaky_lines(flaky))
    grouped = list(_describe_failure_groups(run))
    if (size := sum(len(block.markdown()) for block in grouped)) <= room:
        yield from grouped
        room -= size
    if run.summary.failed:
        yield Heading("Cases that did not pass", 3)
        failed = ((case, result) for case, result in run.stored.results() if result.status == "failed")
        items = (_describe_case(case, result, include_output) for case, result in failed)
        yield from limit_items(items, room, run.summary.failed)


def render_console(run: DecidedRun, include_output: bool, by: str | None, status: str | None) -> Iterator[str]:
    return as_console(_build_full_report(run, include_output, by, status))


def render_markdown(run: DecidedRun, include_output: bool, among: int = 1, by: str | None = None) -> Iterator[str]:
    """``among`` is the number of reports that share one comment."""
    return as_markdown(_build_short_report(run, include_output, MAX_CASE_CHARACTERS // among, by))


def describe_answers(run: PromptRun) -> Iterator[Block]:
    """The report of the ``prompt`` command."""
    for result in run["results"]:
        yield Line(f"Provider {result.provider.name}: {result.status} (result {result.id})")
        if measures := sentences.measures(result):
            yield Line(f"      {', '.join(measures)}")
        for heading, text in model_text.describe_answer(result):
            yield from map(Line, format_detail(heading, text))
    if run["variable_values"] is None:
        yield Line("Add --include-output to see the answers.")
