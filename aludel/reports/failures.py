"""The messages with which the assertions fail. They hold model text only on request."""

from __future__ import annotations

import shlex
from itertools import islice
from typing import TYPE_CHECKING

from ..metrics.messages import MAX_ITEMS, Failure, failure_message
from ..records.cases import StoredCase
from ..records.results import CaseResult
from . import comparisons, model_text, sentences

if TYPE_CHECKING:
    from ..gates.runs import DecidedRun


def run_message(run: DecidedRun) -> str:
    problems = comparisons.broken_lines(run.comparison, 5) + comparisons.describe_falls(run.comparison)[:5]
    problems += [f"Gate: {problem}" for problem in sentences.gate_problems(run) + sentences.warning_lines(run)]
    items: list[Failure] = [(problem, ()) for problem in problems]
    failed = (row for row in enumerate(run.stored.results(), 1) if sentences.mark(row[1][1]) in ("FAIL", "ERROR"))
    for number, (case, result) in islice(failed, MAX_ITEMS):
        name = sentences.name(case, number - 1, run.summary.total)
        line = f"[{number}] {sentences.mark(result)} {name}: {sentences.reason(result)}"
        items.append((line, model_text.list_details(case, result)))
    unexcused = run.summary.failed - run.summary.known_failures
    head = f"{sentences.title(run)} {sentences.verdict(run)}"
    return failure_message(head, items, len(problems) + unexcused, _suggest_command(run))


def _suggest_command(run: DecidedRun) -> str:
    """The command that shows a run's texts, if it is stored in a file."""
    from ..repository.database import MEMORY, SCRATCH, locate
    from ..repository.stored_run import StoredRun

    if not isinstance(run.stored, StoredRun) or (path := run.stored.db.path) in (MEMORY, SCRATCH):
        return ""
    package = str(__package__).rpartition(".")[0]
    db = "" if path == locate(None) else f" --db {shlex.quote(path)}"
    return f"python -m {package} report {run.id} --format console --include-output{db}"


def case_message(run: DecidedRun, position: int, total: int) -> str:
    """Say why a run of one case did not pass."""
    case, result = next(run.stored.results())
    items: list[Failure] = [(reason, ()) for reason in sentences.gate_problems(run)]
    if not result.passed:
        items.insert(0, (sentences.reason(result), model_text.list_details(case, result)))
    mark = run.status.upper() if result.passed else sentences.mark(result)
    return failure_message(f"{mark} {_locate_case(case, position, total)} on {sentences.who(run)}", items, len(items))


def loaded_case_message(case: StoredCase, result: CaseResult, position: int, total: int) -> str:
    """Say why a reply that a test got by itself did not pass."""
    item = sentences.reason(result), model_text.list_details(case, result)
    return failure_message(f"{sentences.mark(result)} {_locate_case(case, position, total)}", [item], 1)


def _locate_case(case: StoredCase, position: int, total: int) -> str:
    return f"{case.id} ({case.file}:{case.line})" if case.line else sentences.name(case, position, total)
