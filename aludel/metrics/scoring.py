"""Check an assertion, run its metric, and shape the result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

from ..errors import AludelError, NotMeasured, invalid
from ..errors.safe_text import describe, flatten, quote, suggest
from ..inputs import paths, user_code, values
from ..records import Json, frozen
from ..records.cases import Context
from ..records.results import CheckResult, Error, Evaluator
from . import any_of, custom, registry, replies
from .base import KeyCheck, Metric, Outcome
from .extraction import without_thinking
from .filling import filled, with_files
from .services import DirectServices

_COMMON_KEYS = {"negate": values.flag, "field": paths.check, "extract": values.flag}
_CUSTOM_KEYS: dict[str, KeyCheck] = {  # Any others are the metric's own.
    "threshold": values.score,
    "uses_expected": values.flag,
    "negate": values.flag,
    "timeout": lambda value, what: values.number(value, what, 0.001, 86_400),
}


def as_context(output: object) -> Context:
    __tracebackhide__ = True  # pytest would print the argument.
    if isinstance(output, str):
        return frozen(Context, {"output": output, "variables": {}, "metadata": {}, "execution": {}})
    if isinstance(output, Context) and isinstance(output.output, str):
        return output
    raise TypeError(f"output must be a str or a Context of one, not {type(getattr(output, 'output', output)).__name__}")


def filled_from(context: Context, assertion: Any) -> Any:
    """An assertion made in Python, with its files and the context's variables in it."""
    return filled(with_files(assertion, ""), context.variables) if isinstance(assertion, Mapping) else assertion


def check(assertion: Any, answers: Sequence[Any] = ()) -> Json:
    """Return the assertion with every value checked, and with the right ``answers`` where its metric reads those."""
    if not isinstance(assertion, (dict, Mapping)) or "type" not in assertion:
        raise invalid("an assertion must be a mapping with a 'type', such as {'type': 'contains', ...}.", assertion)
    kind, checked = assertion["type"], dict(assertion)
    if "id" in checked:
        checked["id"] = values.label(checked["id"], "an assertion's 'id'")
    if metric := registry.find(kind):
        _check_keys(metric, checked, assertion, answers)
    elif registry.is_custom(kind):
        checked |= {key: read(checked[key], f"'{key}'") for key, read in _CUSTOM_KEYS.items() if key in checked}
    elif kind == any_of.TYPE:
        return any_of.with_each_leaf(assertion, lambda leaf: check(leaf, answers))
    else:
        cure = suggest(kind, [*registry.MODULES, any_of.TYPE])
        error = invalid(f"the metric {quote(kind)} is unknown; {cure}", assertion, "type")
        error.code = "unsupported_metric"
        raise error
    return checked


def _check_keys(metric: Metric, checked: Json, written: Any, answers: Sequence[Any]) -> None:
    kind = checked["type"]
    if answers and metric.reads and metric.reads not in checked:
        checked[metric.reads] = answers[0]
        if len(answers) > 1:
            checked["accepted"] = answers[1:]
    for key, value in checked.items():
        if key in metric.keys:
            checked[key] = metric.keys[key](value, f"{kind} '{key}'")
        elif key == "accepted" and metric.reads:
            read = metric.keys[metric.reads]
            checked[key] = [read(answer, "'accepted'") for answer in values.sequence(value, "'accepted'")]
        elif key not in ("type", "id"):
            refuse_unknown_keys(written)
            checked[key] = _COMMON_KEYS[key](value, f"{kind} '{key}'")
    if "extract" in checked and "extract" not in metric.keys and "field" not in checked:
        raise invalid(f"{kind} takes 'extract' only with a 'field'.", written)
    for key in metric.required:
        if key not in checked:
            other = ", or an 'expected' beside the input" if key == metric.reads else ""
            raise invalid(f"{kind} needs the key '{key}'{other}.", written)
    if metric.whole:
        metric.whole(checked)


def refuse_unknown_keys(assertion: Mapping[str, Any]) -> None:
    if metric := registry.find(assertion["type"]):
        keys = ["type", "id", *metric.keys, "negate"]
        if metric.reads:
            keys.append("accepted")
        if metric.takes_field:
            keys += ["field", "extract"]
        values.mapping(assertion, assertion["type"], keys)


def answers_in(context: Context) -> list[Any]:
    """Each answer that would do."""
    return [answer for answer in (context.expected, *context.accepted) if answer is not None and str(answer).strip()]


def require_valid(assertion: Any, answers: Sequence[Any] = ()) -> Json:
    """Like ``check``, for callers that refuse a bad assertion: every fault is an ``AludelError``."""
    try:
        return check(assertion, answers)
    except NotMeasured as problem:
        error = invalid(problem.message, assertion)
        if problem.kind == "missing_dependency":
            error.code = problem.kind
        raise error from None


def evaluate(
    context: Context,
    assertion: Any,
    services: DirectServices,
    *,
    checked: bool = False,
    among: Sequence[Json] = (),
    allow_truncated: bool | None = None,
) -> CheckResult:
    """The result of one assertion. Whatever goes wrong becomes an error in it.

    ``among`` are the checks that the reply must be evidence for, unless the caller has seen to that.
    """
    started = perf_counter()
    evaluator: Evaluator = {"status": "completed", "duration_ms": 0.0}
    services.asked = None
    try:
        if not checked:
            assertion = check(filled_from(context, assertion), answers_in(context))
            among = [assertion]
        if among:
            reply = {**(context.execution or {}), "output": context.output, "context": context.context}
            if fault := replies.fault(reply, among, allow_truncated):
                raise fault
        if assertion["type"] == any_of.TYPE:
            return any_of.decide(assertion, lambda one, _: evaluate(context, one, services, checked=True, among=[one]))
        outcome = _run(context, assertion, services)
    except BaseException as raised:
        if user_code.must_pass(raised):
            raise
        error = evaluator["error"] = _as_error(raised)
        evaluator["status"] = "unavailable" if error["type"] == "unsupported_metric" else "error"
        outcome = Outcome(False, 0.0, error["message"])
    if services.asked:
        evaluator.update(services.asked)
    evaluator["duration_ms"] = int((perf_counter() - started) * 1e6) / 1000
    given = assertion if checked or isinstance(assertion, Mapping) else {}
    passed, score, reason, metadata, _ = outcome
    result: CheckResult = {
        "type": _name(given.get("type", "unknown")),
        "passed": passed,
        "score": score,
        "reason": reason,
        "metadata": metadata or {},
        "evaluator": evaluator,
    }
    if "id" in given:
        result["id"] = str(given["id"])
    if checked and "turn" in given:
        result["turn"] = given["turn"]
    return result


def _run(context: Context, assertion: Json, services: DirectServices) -> Outcome:
    metric = registry.find(assertion["type"])
    if metric is None:
        outcome = custom.run(context, assertion, services)
        return _negated(outcome) if assertion.get("negate") else outcome
    if not metric.sees_thinking or "field" in assertion:
        answer = without_thinking(context.output)
        context = context if answer == context.output else replace(context, output=answer)
    if metric.takes_field and "field" in assertion:
        outcome = _on_a_field(metric, context, assertion, services)
    elif "accepted" in assertion:
        outcome = _best(metric, context, assertion, services)
    else:
        outcome = metric.run(context, assertion, services)
    return _negated(outcome) if assertion.get("negate") and not outcome.is_final else outcome


def _negated(outcome: Outcome) -> Outcome:
    return Outcome(not outcome.passed, 100 - outcome.score, f"Negated: {outcome.reason}", outcome.metadata)


def _on_a_field(metric: Metric, context: Context, assertion: Json, services: DirectServices) -> Outcome:
    from .structured import field_of

    value = field_of(context, assertion)
    if isinstance(value, Outcome):
        return value
    if value is None:
        return Outcome(False, 0.0, f"The field {quote(assertion['field'])} is null", is_final=True)
    outcome = _best(metric, replace(context, output=values.as_text(value)), assertion, services)
    return outcome._replace(reason=f"In the field {quote(assertion['field'])}: {outcome.reason}")


def _best(metric: Metric, context: Context, assertion: Json, services: DirectServices) -> Outcome:
    """The outcome against the expected answer, or against the accepted one that does best."""
    outcome = metric.run(context, assertion, services)
    if "accepted" in assertion and metric.reads and not metric.weighs_accepted:
        for answer in assertion["accepted"]:
            if outcome.score < 100:
                other = metric.run(context, {**assertion, metric.reads: answer}, services)
                outcome = other if other.score > outcome.score else outcome
        if not outcome.passed:
            outcome = outcome._replace(reason=f"{outcome.reason}; no other accepted answer does better")
    return outcome


def _name(kind: Any) -> str:
    if isinstance(kind, str):
        return kind
    return user_code.path_of(kind) if callable(kind) else flatten(kind, 80)


def _as_error(raised: BaseException) -> Error:
    if isinstance(raised, NotMeasured):
        return raised.as_json() if raised.detail is not None else {"type": raised.kind, "message": raised.message}
    if isinstance(raised, AludelError):
        kind = "invalid_configuration" if raised.code == "invalid_arguments" else raised.code
        return {"type": kind, "message": raised.message}
    message = f"The metric raised {type(raised).__name__}"
    return {"type": "evaluator_exception", "message": message, "detail": describe(raised)}
