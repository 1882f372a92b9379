"""The reports of a matrix: as JSON, and as text for a terminal or a pull request."""

from collections.abc import Iterator
from decimal import Decimal

from ..core.decimals import dollars, with_decimal_context
from ..core.safe_text import plural
from ..gates.runs import DecidedRun
from ..gates.stats import rounded
from ..records.results import CaseResult
from ..records.studies import MatrixCell, MatrixResult
from ..repository.runs import Matrix
from . import comparisons, sentences
from .blocks import Block, Heading, Line, Table, as_console, as_markdown
from .json_report import joint_status

MAX_DISAGREEMENTS = 30
CELL_LIMIT = 48  # Characters, in a terminal.


def _get_known_cost(run: DecidedRun) -> Decimal | None:
    """Return the total cost of the provider's calls, if every call's cost is known."""
    summary = run.summary
    is_whole = summary.cost_sample_count == summary.total * run.header.sampling.samples
    return Decimal(summary.total_cost_usd) if is_whole and summary.total_cost_usd else None


def _dominates(one: DecidedRun, other: DecidedRun) -> bool:
    """Whether one is as good in pass rate and cost, and better in either. A known cost never beats an unknown one."""
    mine, theirs = _get_known_cost(one), _get_known_cost(other)
    if not one.outcome.finished or (mine is None) != (theirs is None):
        return False
    gains = one.summary.passed - other.summary.passed, (theirs or 0) - (mine or 0)
    return min(gains) >= 0 and max(gains) > 0


@with_decimal_context
def summarise_cells(matrix: Matrix) -> list[MatrixCell]:
    found = []
    for run in matrix.cells:
        cost, passed = _get_known_cost(run), run.summary.passed
        cell: MatrixCell = {
            "prompt": run.header.prompt_label,
            "provider": run.header.provider.name,
            "suite_run_id": run.id,
            "status": run.status,
            "summary": run.summary,
            "cost_per_pass_usd": dollars(round(cost / passed, 12)) if cost is not None and passed else None,
            "comparison": None if run is matrix.cells[0] else run.compared_with(matrix.cells[0]),
            "on_frontier": run.outcome.finished and not any(_dominates(other, run) for other in matrix.cells),
            "warnings": run.outcome.warnings,
        }
        if cause := run.error.message if run.error else run.outcome.stopped:
            cell["error"] = cause
        found.append(cell)
    return found


@with_decimal_context
def estimate_cost_per_pass(run: DecidedRun) -> Decimal | None:
    """Estimate the cost per pass, if only errored calls have no cost. Each of those counts as the mean call."""
    summary = run.summary
    if summary.pending or not (summary.passed and summary.total_cost_usd):
        return None
    attempts = (attempt for result in run.results() for attempt in result.planned_attempts)
    if _get_known_cost(run) is None and any(attempt.cost_usd is None and not attempt.error for attempt in attempts):
        return None
    calls = summary.total * run.header.sampling.samples
    return Decimal(summary.total_cost_usd) * calls / summary.cost_sample_count / summary.passed


def _is_good_enough(run: DecidedRun, cell: MatrixCell) -> bool:
    """Whether a cell passed its gate, and regressed neither from cell 1 nor from its baseline."""
    return run.ok and not any(one and one.verdict == "regressed" for one in (cell["comparison"], run.comparison))


def mark_cheapest(matrix: Matrix, found: list[MatrixCell]) -> list[str]:
    """For each cell, the words that mark it as the cheapest that is good enough, or none."""
    good = (run for run, cell in zip(matrix.cells, found, strict=True) if _is_good_enough(run, cell))
    costs = {run.id: estimate_cost_per_pass(run) for run in good}
    known = {run_id: cost for run_id, cost in costs.items() if cost is not None}
    cheapest = [run_id for run_id, cost in known.items() if cost == min(known.values()) and len(found) > 1]
    words = "cheapest that passes" + (", of the known costs" if len(known) < len(costs) else "")
    return [words if run.id in cheapest else "" for run in matrix.cells]


def as_json(matrix: Matrix) -> MatrixResult:
    return {
        "type": "aludel_matrix",
        "schema_version": 1,
        "status": joint_status(matrix.cells),
        "cells": summarise_cells(matrix),
        "cases": [
            {"test_case_id": case.id, "statuses": [result.status for result in results]}
            for case, results in matrix.rows()
        ],
    }


def format_title(matrix: Matrix) -> str:
    return f"Matrix of the suite {matrix.cells[0].header.suite.name}"


def format_verdict(matrix: Matrix) -> str:
    passed = sum(cell.ok for cell in matrix.cells)
    return f"Matrix {joint_status(matrix.cells)}: {passed}/{len(matrix.cells)} cells passed"


@with_decimal_context
def tabulate_cells(found: list[MatrixCell]) -> list[list[str]]:
    rows = [["#", "Prompt", "Provider", "Gate", "Pass rate (95%)", "Mean score", "Per pass", "Latency", "Against 1"]]
    for number, cell in enumerate(found, 1):
        summary = cell["summary"]
        rate, score, cost, latency, against = "unfinished", "-", "-", "-", "-"
        if not summary.pending:
            low, high = (rounded(end, 0) for end in summary.pass_rate_interval)
            rate = f"{sentences.pass_rate(summary)} ({low:.0f}-{high:.0f})"
            score = summary.avg_score or "-"
        if (per_pass := cell["cost_per_pass_usd"]) is not None:
            cost = sentences.format_mean_cost(per_pass)
        if (milliseconds := summary.avg_latency_ms) is not None:
            latency = f"{milliseconds:,} ms"
        if compared := cell["comparison"]:
            against = compared.verdict.replace("_", " ")
        figures = [rate, score, cost, latency, against]
        rows.append([str(number), cell["prompt"], cell["provider"], cell["status"], *figures])
    return rows


def list_notes(matrix: Matrix, found: list[MatrixCell]) -> Iterator[str]:
    """Yield the warnings and caveats that a reader needs in order to compare the cells."""
    compared = [cell["comparison"] for cell in found if cell["comparison"]]
    is_any_broken = any(run.comparison and run.comparison.broken for run in matrix.cells)
    if compared and not is_any_broken and all(one.verdict == "no_clear_change" for one in compared):
        yield "Chance can explain each difference from cell 1; more cases or samples would tell them apart"
    elif len(compared) > 1:
        yield f"Each cell is tested against cell 1 alone; in {len(compared)} tests, chance may give a gap now and then"
    for number, cell in enumerate(found, 1):
        if cell["comparison"] and cell["comparison"].verdict in ("regressed", "unavailable"):
            yield f"Cell {number}: {cell['comparison'].reason}"
    for judges in dict.fromkeys(filter(None, map(sentences.judges, matrix.cells))):
        yield f"Judged by {judges}"
    for number, run in enumerate(matrix.cells, 1):
        cause = run.error and not run.outcome.stopped and run.error.message  # A stored one is a gate's problem.
        problems = [cause.rstrip(".")] if cause else []
        problems += comparisons.broken_lines(run.comparison, 5) + sentences.gate_problems(run)
        problems += sentences.error_counts(run.summary) + sentences.warning_lines(run)
        problems += sentences.partial_costs(run) + sentences.preference_lines(run.summary)
        if problems:
            yield f"Cell {number} (run {run.id}): {'; '.join(problems)}"


def cells_disagree(results: list[CaseResult]) -> bool:
    """Whether a case passed in one cell and failed in another. A pending cell has no result to compare."""
    return {"passed", "failed"} <= {result.status for result in results}


def _list_disagreements(matrix: Matrix) -> list[Block]:
    rows, count = [], 0
    for case, results in matrix.rows():
        if cells_disagree(results):
            count += 1
            if count <= MAX_DISAGREEMENTS:
                rows.append([sentences.name(case), *map(sentences.mark, results)])
    shown = f"; the first {MAX_DISAGREEMENTS}" if count > MAX_DISAGREEMENTS else ""
    blocks: list[Block] = [Heading(f"The cells disagree on {plural(count, 'case')}{shown}", 3)]
    if rows:
        numbers = [str(number) for number in range(1, len(matrix.cells) + 1)]
        blocks.append(Table([["Case", *numbers], *rows], CELL_LIMIT))
    return blocks


def render_text(matrix: Matrix, format: str) -> Iterator[str]:
    found = summarise_cells(matrix)
    head = Line(format_title(matrix)), Table(tabulate_cells(found), CELL_LIMIT)
    marks = enumerate(mark_cheapest(matrix, found), 1)
    remarks = [Line(f"Cell {number} is the {words}") for number, words in marks if words]
    remarks += map(Line, list_notes(matrix, found))
    if format == "console":
        return as_console([*head, *_list_disagreements(matrix), *remarks, Line(format_verdict(matrix))])
    return as_markdown([Heading(format_verdict(matrix)), *head, *remarks, *_list_disagreements(matrix)])
