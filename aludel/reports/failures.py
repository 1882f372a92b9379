"""The messages with which the assertions fail. They hold model text only on request."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from ..metrics.messages import MAX_ITEMS, Failure, failure_message
from ..records.cases import StoredCase
from ..records.results import CaseResult
from . import comparisons, model_text, sentences

if TYPE_CHECKING:
    from ..gates.runs import DecidedRun


def run_message(run: DecidedRun) -> str:
    problems = comparisons.broken_lines(run.comparison, 5) + comparisons.fell_lines(run.comparison)[:5]
    problems += [f"Gate: {problem}" for problem in sentences.gate_problems(run) + sentences.warning_lines(run)]
    items: list[Failure] = [(problem, ()) for problem in problems]
    failed = (row for row in enumerate(run.stored.results(), 1) if sentences.mark(row[1][1]) in ("FAIL", "ERROR"))
    for number, (case, result) in islice(failed, MAX_ITEMS):
        line = f"[{number}] {sentences.mark(result)} {sentences.name(case)}: {sentences.reason(result)}"
        items.append((line, model_text.details(case, result)))
    unexcused = run.summary.failed - run.summary.known_failures
    return failure_message(f"{sentences.title(run)} {sentences.verdict(run)}", items, len(problems) + unexcused)


def case_message(run: DecidedRun) -> str:
    """Say why a run of one case did not pass."""
    case, result = next(run.stored.results())
    items: list[Failure] = [(reason, ()) for reason in sentences.gate_problems(run)]
    if not result.passed:
        items.insert(0, (sentences.reason(result), model_text.details(case, result)))
    mark = run.status.upper() if result.passed else sentences.mark(result)
    return failure_message(f"{mark} {_placed(case)} on {sentences.who(run)}", items, len(items))


def loaded_case_message(case: StoredCase, result: CaseResult) -> str:
    """Say why a reply that a test got by itself did not pass."""
    item = sentences.reason(result), model_text.details(case, result)
    return failure_message(f"{sentences.mark(result)} {_placed(case)}", [item], 1)


def _placed(case: StoredCase) -> str:
    return f"{case.id} ({case.file}:{case.line})" if case.line else case.id
