"""Run a check on a reply that is evidence for it, and shape the result. Inline assertions and runs share this."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from time import perf_counter
from typing import Any

from ..core import crashes, user_code, values
from ..core.calls import ending
from ..core.context import Context
from ..core.errors import AludelError, NotMeasured
from ..core.results import CheckResult, Error, Evaluator
from ..core.safe_text import flatten, quote, redact_data
from . import replies
from .base import AnswerCheck, Check, Outcome, TextCheck
from .extraction import without_thinking
from .services import Services

_OWN_DATA = (
    "The output is the app's own data, in which any value could match; name the answer's place in the provider's "
    "'output' path or this check's 'field', or use a JSON check"
)


def score(
    check: Check, context: Context, services: Services, among: Sequence[Check] = (), allow_truncated: bool | None = None
) -> CheckResult:
    """The result of one check. Whatever goes wrong becomes an error in it.

    ``among`` are the checks that the reply must be evidence for, unless the caller has seen to that.
    """
    started, evaluator, keys, execution = perf_counter(), Evaluator("completed", 0.0), check.keys, context.execution
    try:
        answer = context.output if check.sees_thinking and not _has_field(check) else without_thinking(context.output)
        if among and (execution or check.sees_thinking or not (answer.isascii() and answer[:1].isalnum())):
            replies.require_evidence(context, among, allow_truncated)  # Any other reply is plainly evidence.
        if execution and ("produced" in execution or ending(execution.get("finish_reason"))):
            _require_evidence_for(check, context)
        if "checks" in keys and check.inner:
            return _score_inner(check, context, services)  # A lambda in this function would slow every check.
        seen = context if answer is context.output else replace(context, output=answer)
        if check.needs_services or "field" in keys or "accepted" in keys or "negate" in keys:
            outcome = _measure(check, seen, services, evaluator)
        else:
            outcome = check.score(seen)
        if (seen is not context or "produced" in execution) and outcome.passed and check.forbids:
            outcome = _on_other_texts(check, context, answer, services, evaluator) or outcome
        passed, points, reason, metadata, _ = outcome
    except BaseException as raised:
        if user_code.should_propagate(raised):
            raise
        passed, points, reason, metadata = False, 0.0, _record_error(evaluator, raised).message, None
    evaluator.duration_ms = (perf_counter() - started) * 1e6 // 1.0 / 1000.0  # Whole microseconds; round() is slower.
    result = CheckResult(check.type, passed, points, reason, metadata or {}, evaluator)
    if metadata or evaluator.error or check.needs_services:  # Any other result has only aludel's words.
        _redact(result, services.secrets())
    return _identified(result, check) if "id" in keys or "turn" in keys else result


def _score_inner(check: Check, context: Context, services: Services) -> CheckResult:
    return score_any_of(check, lambda inner, _: score(inner, context, services, [inner]))


def _has_field(check: Check) -> bool:
    return "field" in check.keys and isinstance(check, TextCheck)


def _require_evidence_for(check: Check, context: Context) -> None:
    """A reply that is blocked, or is the app's own data, may be evidence for other checks and not for this one."""
    if replies.is_blocked(context.execution.get("finish_reason")) and not (check.accepts_blocked or check.inner):
        replies.require_finished(context.output, "blocked", False, "The")
    produced = context.execution.get("produced")
    if produced and produced.is_own_data and check.seeks_answer and not (check.negate or _has_field(check)):
        raise NotMeasured("missing_evidence", _OWN_DATA)


def _on_other_texts(
    check: Check, context: Context, answer: str, services: Services, evaluator: Evaluator
) -> Outcome | None:
    """The first failure of a forbidding check on the think blocks, or on another message that the app produced."""
    if check.reads_tool_calls or check.reads_metadata or check.asks_provider == "for a reply":  # A judge gets them all.
        return None
    messages = produced.messages if (produced := context.execution.get("produced")) else []
    texts = [(f"In message {n} of {len(messages)}: ", message["content"]) for n, message in enumerate(messages, 1)]
    for place, text in [("In a think block: ", context.output), *texts]:
        if text.strip() and text != answer:
            outcome = _measure(check, replace(context, output=text), services, evaluator)
            if not (outcome.passed or outcome.is_final):
                return outcome._replace(reason=place + outcome.reason)
    return None


def _identified(result: CheckResult, check: Check) -> CheckResult:
    if check.id:
        result.id = check.id
    if check.turn:
        result.turn = check.turn
    return result


def _redact(result: CheckResult, secrets: Sequence[str]) -> None:
    if secrets:
        result.reason, result.metadata = redact_data(result.reason, secrets), redact_data(result.metadata, secrets)
        if (error := result.evaluator.error) and error.detail:
            error.detail = redact_data(error.detail, secrets)


def _measure(check: Check, context: Context, services: Services, evaluator: Evaluator) -> Outcome:
    """Run the check, and apply ``field``, ``accepted`` and ``negate``."""
    if isinstance(check, TextCheck) and check.field:
        outcome = _on_a_field(check, check.field, context, services, evaluator)
    else:
        outcome = _best(check, context, services, evaluator)
    if check.negate and not outcome.is_final:
        return Outcome(not outcome.passed, 100 - outcome.score, f"Negated: {outcome.reason}", outcome.metadata)
    return outcome


def _on_a_field(check: TextCheck, field: str, context: Context, services: Services, evaluator: Evaluator) -> Outcome:
    from .structured import field_of

    value = field_of(check, field, context)
    if isinstance(value, Outcome):
        return value
    if value is None:
        return Outcome(False, 0.0, f"The field {quote(field)} is null", is_final=True)
    outcome = _best(check, replace(context, output=values.as_text(value)), services, evaluator)
    return outcome._replace(reason=f"In the field {quote(field)}: {outcome.reason}")


def _best(check: Check, context: Context, services: Services, evaluator: Evaluator) -> Outcome:
    """The outcome against the expected answer, or against the accepted one that does best."""
    outcome = check.run(context, services, evaluator) if check.needs_services else check.score(context)
    if isinstance(check, AnswerCheck) and check.accepted and not check.asks_provider:
        for alternative in check.alternatives():
            if outcome.score < 100:
                outcome = max(outcome, alternative.score(context), key=lambda one: one.score)
        if not outcome.passed:
            outcome = outcome._replace(reason=f"{outcome.reason}; no other accepted answer does better")
    return outcome


def refusal(written: Mapping[str, Any], error: AludelError) -> CheckResult:
    """The result for a mapping that describes no valid check."""
    kind, evaluator = written.get("type", "unknown"), Evaluator("completed", 0.0)
    name = user_code.path_of(kind) if callable(kind) else flatten(kind, 80)
    result = CheckResult(name, False, 0.0, _record_error(evaluator, error.__cause__ or error).message, {}, evaluator)
    if "id" in written:
        result.id = str(written["id"])
    return result


def _record_error(evaluator: Evaluator, raised: BaseException) -> Error:
    """Note in the evaluator that the check could not be made."""
    detail = None
    if isinstance(raised, NotMeasured):
        error, detail = Error(raised.kind, raised.message), raised.detail
    elif isinstance(raised, AludelError):
        error = Error("invalid_configuration" if raised.code == "invalid_arguments" else raised.code, raised.message)
    else:
        error, detail = Error("evaluator_exception", f"The metric {crashes.raised(raised)}"), crashes.describe(raised)
    if detail is not None:
        error.detail = detail
    evaluator.status = "unavailable" if error.type == "unsupported_metric" else "error"
    evaluator.error = error
    return error


def score_any_of(
    check: Check, score_inner: Callable[[Check, CheckResult | None], CheckResult], old: CheckResult | None = None
) -> CheckResult:
    """Score an ``any_of``'s checks, each with its part of an ``old`` result, until one settles the matter."""
    settles = not check.negate  # Negated, it is the first failure that does.
    results, is_settled = [], False
    for inner, earlier in zip_longest(check.inner, old.inner if old else ()):
        results.append(latest := score_inner(inner, earlier))
        if is_settled := latest.is_measured and latest.passed == settles:
            break
    evaluator = _combined([one.evaluator for one in results])
    errored = [one.evaluator for one in results if not one.is_measured]
    scores = [one.score for one in results if one.is_measured]
    reasons = [f"[{number}] {one.label}: {one.reason}" for number, one in enumerate(results, 1)]
    if is_settled:
        passed, reason = settles, reasons[-1]
    elif errored:
        passed, reason, scores = False, "; ".join(reasons), [0.0]
        evaluator.status, evaluator.error = errored[0].status, errored[0].error
    else:
        passed, reason = not settles, "; ".join(reasons)
    best = max(scores) if settles else min(scores)
    return _identified(CheckResult(check.type, passed, best, reason, {"checks": results}, evaluator), check)


def _combined(parts: list[Evaluator]) -> Evaluator:
    """The time that these checks took, the providers that they asked, and what those used."""
    whole = Evaluator("completed", round(sum(part.duration_ms for part in parts), 3))
    if asked := [part for part in parts if part.provider]:
        from ..providers.pricing import add_up

        whole.provider = ", ".join(dict.fromkeys(str(part.provider) for part in asked))
        whole.model = ", ".join(dict.fromkeys(str(part.model) for part in asked))
        add_up(whole, asked)
    return whole


def leaf_results(checks: Sequence[Check], results: Sequence[CheckResult]) -> Iterator[tuple[Check, CheckResult]]:
    """Each check that measured something, at any depth, with its result."""
    for check, result in zip(checks, results, strict=False):
        if result.inner:
            yield from leaf_results(check.inner, result.inner)
        else:
            yield check, result
