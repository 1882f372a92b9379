"""Run an assertion's metric on a reply that is evidence for it, and shape the result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Number
from time import perf_counter
from typing import Any, cast

from ..core import Json, frozen, user_code, values
from ..core.errors import AludelError, NotMeasured
from ..core.safe_text import describe, flatten, quote
from ..records.cases import Context
from ..records.results import CheckResult, Error, Evaluator
from . import any_of, registry, replies
from .base import Metric, Outcome, reads_metadata
from .checking import answers_in, check, filled_from
from .extraction import without_thinking
from .judges.judge import is_about_refusal
from .services import Services
from .structured import field_of

_BLANK = (
    "The reply has no text outside think blocks; if that is right, check it with exact_match and an empty value, "
    "or check only its tool calls or its context"
)


def as_context(output: object) -> Context:
    """The context of an output: text, whatever else an app may return, or a ``Context`` that holds one of those."""
    __tracebackhide__ = True  # pytest would print the argument.
    if isinstance(output, str):
        return frozen(Context, {"output": output, "variables": {}, "metadata": {}, "execution": {}})
    given: Any = output if isinstance(output, Context) else Context(cast(str, output))
    if isinstance(given.output, str) and not _has_documents(given.context):
        return cast(Context, given)
    try:
        return _with_its_reply(given)
    except NotMeasured as problem:
        raise TypeError(problem.message) from None


def _has_documents(passages: object) -> bool:
    """Whether these are LangChain's documents. Other objects may be meant for the user's own metric."""
    return isinstance(passages, (list, tuple)) and any(hasattr(one, "page_content") for one in passages)


def _with_its_reply(given: Context) -> Context:
    """Read a context's output and passages. What the context itself says comes before what the reply does."""
    from ..core import app_data
    from ..providers.readers import results

    if isinstance(given.output, Number):  # More likely a score or a length than an answer.
        raise app_data.unreadable(given.output)
    reply = results.read(given.output)
    told = {
        key: value for key, value in vars(reply).items() if key not in ("output", "context") and value not in (None, {})
    }
    context = reply.context if given.context is None else results.read_context(given.context)
    return replace(given, output=reply.output, context=context, execution={**told, **(given.execution or {})})


def evaluate(
    context: Context,
    assertion: Any,
    services: Services,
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
        if among and (context.execution or replies.is_blank(context.output)):  # Else there is no fault to find.
            reply = {**(context.execution or {}), "output": context.output, "context": context.context}
            if problem := fault(reply, among, allow_truncated):
                raise problem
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
    result: CheckResult = {
        "type": _name(given.get("type", "unknown")),
        "passed": outcome.passed,
        "score": outcome.score,
        "reason": outcome.reason,
        "metadata": outcome.metadata or {},
        "evaluator": evaluator,
    }
    if "id" in given:
        result["id"] = str(given["id"])
    if checked and "turn" in given:
        result["turn"] = given["turn"]
    return result


def _run(context: Context, assertion: Json, services: Services) -> Outcome:
    """Run the assertion's metric, and apply ``field``, ``accepted`` and ``negate``."""
    if replies.is_blocked(context.execution) and not is_about_refusal(assertion):
        raise cast(NotMeasured, replies.unfinished(context.output, "blocked", False, "The"))
    metric = registry.metric_for(assertion["type"])
    is_on_a_field = metric.takes_field and "field" in assertion
    if is_on_a_field or not metric.sees_thinking:
        answer = without_thinking(context.output)
        if answer != context.output:
            context = replace(context, output=answer)
    if is_on_a_field:
        outcome = _on_a_field(metric, context, assertion, services)
    else:
        outcome = _best(metric, context, assertion, services)
    if assertion.get("negate") and not outcome.is_final:
        return Outcome(not outcome.passed, 100 - outcome.score, f"Negated: {outcome.reason}", outcome.metadata)
    return outcome


def _on_a_field(metric: Metric, context: Context, assertion: Json, services: Services) -> Outcome:
    value = field_of(context, assertion)
    if isinstance(value, Outcome):
        return value
    if value is None:
        return Outcome(False, 0.0, f"The field {quote(assertion['field'])} is null", is_final=True)
    outcome = _best(metric, replace(context, output=values.as_text(value)), assertion, services)
    return outcome._replace(reason=f"In the field {quote(assertion['field'])}: {outcome.reason}")


def _best(metric: Metric, context: Context, assertion: Json, services: Services) -> Outcome:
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


def fault(reply: Mapping[str, Any], checks: Sequence[Json], allow_truncated: bool | None = None) -> NotMeasured | None:
    """Why these checks cannot score a reply, given its ``output``, ``finish_reason``, ``tool_calls``, ``context``."""
    output = reply["output"]
    if error := replies.unfinished(output, reply.get("finish_reason"), allow_truncated, "The"):
        return None if error.kind == "blocked" and can_score_a_block(checks) else error
    if not replies.is_blank(output) or any(map(_wants_no_text, any_of.leaves(checks))):
        return None
    has_more = (
        reply.get("tool_calls") or reply["context"] is not None or any(map(reads_metadata, any_of.leaves(checks)))
    )
    if has_more and not any(map(_reads_text, checks)):
        return None
    return NotMeasured("empty_response", _BLANK, output or None)


def can_score_a_block(checks: Sequence[Json]) -> bool:
    """Whether a reply that the vendor blocked is evidence for one of these checks. Each of the others is an error."""
    return any(map(is_about_refusal, any_of.leaves(checks)))


def _wants_no_text(check: Json) -> bool:
    """Whether the check is an ``exact_match`` for which a blank reply is right."""
    is_exact = check["type"] == "exact_match" and "field" not in check and not check.get("negate")
    return is_exact and not all(text.strip() for text in (check["value"], *check.get("accepted", ())))


def _reads_text(check: Json) -> bool:
    if check["type"] == any_of.TYPE:  # Each of its checks is asked again when its turn comes.
        return all(map(_reads_text, any_of.checks_in(check)))
    return registry.metric_for(check["type"]).reads_text(check)
