"""The messages with which the assertions fail. They hold model text only on request."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from ..core import Json
from ..core.safe_text import flatten, plural, redact
from ..records.cases import Context, StoredCase
from ..records.results import CaseResult, CheckResult
from . import comparisons, model_text, sentences
from .model_text import Detail

if TYPE_CHECKING:
    from ..repository.stored_run import DecidedRun

MAX_ITEMS = 20
Failure = tuple[str, Sequence[Detail]]  # A line, and the model text behind it.


def _wants_output() -> bool:
    return os.environ.get("ALUDEL_INCLUDE_OUTPUT", "").strip().lower() in ("1", "true", "yes")


def _message(head: str, items: Sequence[Failure], total: int) -> str:
    lines = [flatten(head)]
    for item, texts in items[:MAX_ITEMS]:
        lines.append(f"  {flatten(item, 998)}")
        if _wants_output():
            lines += [f"    {heading}: {flatten(redact(text), 980)}" for heading, text in texts]
    if total > MAX_ITEMS:
        lines.append(f"  ... and {total - MAX_ITEMS} more")
    return "\n".join(lines)


def evaluations_message(context: Context, assertions: Sequence[Json], results: Sequence[CheckResult]) -> str:
    if not results:
        return "No assertions were given, so nothing was checked"
    items: list[Failure] = []
    for number, (assertion, result) in enumerate(zip(assertions, results, strict=True), 1):
        if not result["passed"]:
            texts = [("output", context.output), *model_text.evidence([assertion], [result])]
            items.append((f"[{number}] {sentences.check_line(result)}", texts))
    return _message(f"{len(items)} of {plural(len(results), 'evaluation')} did not pass", items, len(items))


def run_message(run: DecidedRun) -> str:
    problems = comparisons.broken_lines(run.comparison, 5) + comparisons.fell_lines(run.comparison)[:5]
    problems += [f"Gate: {problem}" for problem in sentences.gate_problems(run) + sentences.warning_lines(run)]
    items: list[Failure] = [(problem, ()) for problem in problems]
    failed = (row for row in enumerate(run.stored.results(), 1) if sentences.mark(row[1][1]) in ("FAIL", "ERROR"))
    for number, (case, result) in islice(failed, MAX_ITEMS):
        line = f"[{number}] {sentences.mark(result)} {sentences.name(case)}: {sentences.reason(result)}"
        items.append((line, model_text.details(case, result)))
    unexcused = run.summary["failed"] - run.summary["known_failures"]
    return _message(f"{sentences.title(run)} {sentences.verdict(run)}", items, len(problems) + unexcused)


def case_message(run: DecidedRun) -> str:
    """Say why a run of one case did not pass."""
    case, result = next(run.stored.results())
    items: list[Failure] = [(reason, ()) for reason in sentences.gate_problems(run)]
    if not result["passed"]:
        items.insert(0, (sentences.reason(result), model_text.details(case, result)))
    mark = run.status.upper() if result["passed"] else sentences.mark(result)
    return _message(f"{mark} {_placed(case)} on {sentences.who(run)}", items, len(items))


def loaded_case_message(case: StoredCase, result: CaseResult) -> str:
    """Say why a reply that a test got by itself did not pass."""
    item = sentences.reason(result), model_text.details(case, result)
    return _message(f"{sentences.mark(result)} {_placed(case)}", [item], 1)


def _placed(case: StoredCase) -> str:
    return f"{case.id} ({case.file}:{case.line})" if case.line else case.id
