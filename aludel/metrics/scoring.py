"""Check an assertion, run its metric, and shape the result."""

from __future__ import annotations

from collections.abc import Mapping
from time import perf_counter
from typing import Any, TypedDict

from ..errors import AludelError, NotMeasured, invalid
from ..errors.safe_text import describe, flatten, quote, suggest
from ..inputs import user_code, values
from ..records import Context, Json
from . import custom, judge, numbers, patterns, structured, text, tools
from .base import Metric, Outcome
from .filling import filled
from .services import Bench

METRICS: dict[str, Metric] = {
    **text.METRICS,
    "number": numbers.METRIC,
    **patterns.METRICS,
    **structured.METRICS,
    "tool_call": tools.METRIC,
    judge.TYPE: judge.METRIC,
}


class _Result(TypedDict):
    type: str
    passed: bool
    score: float
    reason: str
    metadata: Json
    evaluator: Json


class Result(_Result, total=False):
    id: str


def as_context(output: object) -> Context:
    __tracebackhide__ = True  # pytest would print the argument.
    if isinstance(output, str):  # Context(output), without the twelve frozen assignments: a quarter of an assertion.
        context = object.__new__(Context)
        vars(context).update(output=output, variables={}, metadata={}, execution={})
        return context
    if isinstance(output, Context) and isinstance(output.output, str):
        return output
    raise TypeError(f"output must be a str or a Context of one, not {type(getattr(output, 'output', output)).__name__}")


def is_custom(kind: object) -> bool:
    return callable(kind) or (isinstance(kind, str) and (":" in kind or user_code.is_label(kind)))


def filled_from(context: Context, assertion: Any) -> Any:
    """An assertion made in Python, with the context's variables in it. Other braces stay as they are."""
    if context.variables and isinstance(assertion, Mapping):
        return filled(assertion, context.variables, leave_unknown=True)
    return assertion


def check(assertion: Any, expected: Any = None) -> Json:
    """Return the assertion with every value checked, and ``expected`` in place where its metric reads that."""
    if not isinstance(assertion, (dict, Mapping)) or "type" not in assertion:
        raise invalid("an assertion must be a mapping with a 'type', such as {'type': 'contains', ...}.", assertion)
    kind = assertion["type"]
    metric = METRICS.get(kind) if isinstance(kind, str) else None
    if metric is None and not is_custom(kind):
        error = invalid(f"the metric {quote(kind)} is unknown; {suggest(kind, METRICS)}", assertion, "type")
        error.code = "unsupported_metric"
        raise error
    checked = dict(assertion)
    if "id" in checked:
        checked["id"] = values.label(checked["id"], "an assertion's 'id'")
    if metric is None:
        if "threshold" in checked:
            checked["threshold"] = values.score(checked["threshold"], "'threshold'")
        if "uses_expected" in checked:
            checked["uses_expected"] = values.flag(checked["uses_expected"], "'uses_expected'")
        return checked
    if metric.reads and expected is not None:
        checked.setdefault(metric.reads, expected)
    for key, value in checked.items():
        if key in metric.keys:
            checked[key] = metric.keys[key](value, f"{kind} '{key}'")
        elif key not in ("type", "id"):
            values.mapping(assertion, kind, ["type", "id", *metric.keys])
    for key in metric.required:
        if key not in checked:
            other = ", or an 'expected' beside the input" if key == metric.reads else ""
            raise invalid(f"{kind} needs the key '{key}'{other}.", assertion)
    if metric.whole:
        metric.whole(checked)
    return checked


def evaluate(context: Context, assertion: Any, bench: Bench, *, checked: bool = False) -> Result:
    started = perf_counter()
    evaluator: Json = {"status": "completed"}
    try:
        if not checked:
            assertion = check(filled_from(context, assertion), context.expected)
        outcome = _run(context, assertion, bench, evaluator)
    except (Exception, SystemExit) as error:
        problem = _problem(error)
        evaluator["status"] = "unavailable" if problem.kind == "unsupported_metric" else "error"
        evaluator["error"] = {key: value for key, value in problem.as_json().items() if value is not None}
        outcome = Outcome(False, 0.0, problem.message)
    evaluator["duration_ms"] = int((perf_counter() - started) * 1e6) / 1000
    given = assertion if isinstance(assertion, (dict, Mapping)) else {}
    kind = given.get("type", "unknown")
    result: Result = {
        "type": kind if isinstance(kind, str) else user_code.path_of(kind) if callable(kind) else flatten(kind, 80),
        "passed": outcome.passed,
        "score": outcome.score,
        "reason": outcome.reason,
        "metadata": outcome.metadata or {},
        "evaluator": evaluator,
    }
    if "id" in given:
        result["id"] = str(given["id"])
    return result


def _run(context: Context, assertion: Json, bench: Bench, evaluator: Json) -> Outcome:
    kind = assertion["type"]
    if isinstance(kind, str) and kind in METRICS:
        run = METRICS[kind].run
        return run(context, assertion) if run else judge.run(context, assertion, bench, evaluator)
    return custom.run(kind if callable(kind) else bench.function(kind), context, dict(assertion))


def _problem(error: BaseException) -> NotMeasured:
    if isinstance(error, NotMeasured):
        return error
    if isinstance(error, AludelError):
        return NotMeasured("invalid_configuration" if error.code == "invalid_arguments" else error.code, error.message)
    return NotMeasured("evaluator_exception", f"The metric raised {type(error).__name__}", describe(error))


def require_valid(assertion: Any, expected: Any = None) -> Json:
    """Like ``check``, for callers that refuse a bad assertion: every fault is an ``AludelError``."""
    try:
        return check(assertion, expected)
    except NotMeasured as problem:
        error = invalid(problem.message, assertion)
        if problem.kind == "missing_dependency":
            error.code = problem.kind
        raise error from None
