"""Make one attempt: ask the provider, then score its replies. Nothing here needs a database."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from ..core import templates
from ..core.calls import Response, ending
from ..core.context import Context
from ..core.errors import AludelError, NotMeasured
from ..core.results import CheckResult
from ..core.safe_text import REDACTED
from ..metrics import replies
from ..metrics.base import Check
from ..metrics.checking import explain_implied
from ..providers import recorded
from ..providers.client import Request
from ..providers.pricing import add_up, spending, sum_if_known
from ..providers.redaction import redact_fields
from ..providers.spec import Provider, traits
from ..providers.vendors import VENDORS
from ..records.cases import StoredCase
from ..records.results import Artifacts, Attempt, Call, RecordedCall, Turn
from .checking import CaseChecks, Waiter
from .clients import Calls, Clients
from .conversation import User, request_for
from .reuse import Replies


class Job(NamedTuple):
    case: StoredCase
    request: Request  # That of the first turn.
    earlier: Attempt | None  # A stored attempt whose output is kept, and whose errored checks are made again.
    recorded: Replies
    offline: bool = False
    over_budget: bool = False  # Only what is recorded can be answered.


class Finished(NamedTuple):
    attempt: Attempt | None
    stop: AludelError | None  # Why no further attempt should start.
    spent: Decimal = Decimal(0)
    unpriced: str | None = None  # A provider that answered without a cost.
    was_free: bool = False  # It made no call.


def begin(clients: Clients, job: Job) -> Finished | Callable[[], Finished]:
    """Make an attempt. If judges are still at work on it, return a function that waits for them, in any thread."""
    calls = Calls(clients, job.case.id, job.request.attempt, job.recorded, job.offline, job.over_budget)
    if job.earlier and not _can_be_scored(clients.setup.provider, job.case, job.earlier):
        job = job._replace(earlier=None)
    call = job.earlier or (_converse if job.case.turns else _ask)(calls, job.case, job.request)
    results = CaseChecks(calls, job.case, job.request, call).begin(job.earlier) if call and not call.error else []
    if any(map(callable, results)):
        return partial(_finish, calls, job, call, results)
    return _finish(calls, job, call, results)


def make(clients: Clients, job: Job) -> Finished:
    begun = begin(clients, job)
    return begun() if callable(begun) else begun


def _finish(calls: Calls, job: Job, call: Call | None, begun: list[CheckResult | Waiter]) -> Finished:
    attempt = _as_attempt(calls, job, call, _results(begun)) if call else None
    if calls.stop and (job.offline or job.over_budget):  # A missing recording is no fault of the case.
        attempt = None
    return Finished(attempt, calls.stop, calls.spent, calls.unpriced, calls.is_free)


def _results(begun: list[CheckResult | Waiter]) -> list[CheckResult]:
    return [one if isinstance(one, CheckResult) else one() for one in begun]


def _ask(calls: Calls, case: StoredCase, request: Request, number: int = 1) -> Call | None:
    """Ask the provider under test. There is no call if the run must stop before anything has been paid for."""
    provider = calls.clients.setup.provider
    answer: Response | NotMeasured
    checks = _checks_on(case, number)
    try:
        if calls.clients.traits.answers_from_case:
            answer = recorded.answer(case.recorded, provider.pricing, request.messages)
            calls.made.append(RecordedCall(None, "model", False))
        else:
            answer = calls.ask_model(request, checks)
    except NotMeasured as failure:
        answer = failure
    except AludelError:
        return None
    if calls.stop and not calls.made:
        return None
    return describe_call(provider, request, answer, checks)


def _converse(calls: Calls, case: StoredCase, first: Request) -> Call | None:
    """Send each of the user's messages after the real replies to those before it, until a call fails."""
    setup, user = calls.clients.setup, User(case, calls)
    turns: list[Turn] = []
    call: Call | None = None
    try:
        while (said := user.next_message(turns)) is not None:
            request = request_for(setup.prompt, case, first.documents, first.attempt, turns, said)
            call = _ask(calls, case, request, len(turns) + 1)
            if call is None:
                return None
            turns.append(call.as_turn())
            if call.error:
                break
    except AludelError:
        return None
    except NotMeasured as failure:  # The simulated user's.
        if calls.stop and not calls.made:
            return None
        call = describe_call(setup.provider, first, failure)
    calls.simulated = user.result
    return _with_turns(call, turns) if call and turns else call


def _with_turns(last: Call, turns: list[Turn]) -> Call:
    """The last call of a conversation, with the whole exchange and what all of it used."""
    assert last.artifacts
    last.artifacts.turns = turns
    add_up(last, turns)
    last.latency_ms = sum_if_known([turn.latency_ms for turn in turns])
    return last


def score(calls: Calls, job: Job, call: Call) -> Attempt:
    """Make the case's checks on a call."""
    begun = [] if call.error else CaseChecks(calls, job.case, job.request, call).begin(job.earlier)
    return _as_attempt(calls, job, call, _results(begun))


def _as_attempt(calls: Calls, job: Job, call: Call, results: list[CheckResult]) -> Attempt:
    """A call with its checks, and with the keys in it hidden."""
    assert call.artifacts
    artifacts = copy(call.artifacts) if job.earlier else call.artifacts
    artifacts.calls = artifacts.calls + calls.made
    passed, scores = bool(results), []
    for result in results:
        passed = passed and result.passed
        if result.is_measured:
            scores.append(result.score)
    if not passed and len(results) > 1:
        explain_implied(job.case.assertions, results)
    attempt = Attempt(
        call.output,
        call.error,
        call.input_tokens,
        call.output_tokens,
        call.cost_usd,
        call.latency_ms,
        call.metadata,
        artifacts,
        status="passed" if passed else "failed",
        passed=passed,
        score=math.fsum(scores) / len(scores) if scores else None,
        assertion_results=results,
        retried_at=None,
    )
    attempt.attempt, attempt.spent_usd = job.request.attempt, calls.spent_usd()
    if call.replayed:
        attempt.replayed = True
    changed = bool(calls.clients.secrets) and redact_call(attempt, calls.clients.secrets)
    if artifacts.calls and (changed or REDACTED in (attempt.output or "")):
        artifacts.calls[0].redacted = changed  # A reply that was changed so is never used again.
    return attempt


def _checks_on(case: StoredCase, number: int) -> list[Check]:
    """The checks that the reply to this turn must be evidence for. The case's own go with the last."""
    if not case.turns:
        return case.assertions
    if case.simulated_user:  # Nobody knows yet which reply is the last.
        return [check for check in case.assertions if check.turn == number]
    return [check for check in case.assertions if (check.turn or len(case.turns)) == number]


def _can_be_scored(provider: Provider, case: StoredCase, stored: Attempt) -> bool:
    """Whether no stored reply was blocked for a check, or is blank or cut off, as an earlier release's may be."""
    was_blocked = any(one.evaluator.error and one.evaluator.error.type == "blocked" for one in stored.assertion_results)
    for number, turn in enumerate(stored.turns(), 1):
        if was_blocked and replies.is_blocked(turn.finish_reason):
            return False
        if _fault(turn, _checks_on(case, number), provider):
            return False
    return True


def _fault(reply: Response | Turn, checks: Sequence[Check], provider: Provider) -> NotMeasured | None:
    """Why these checks cannot score a reply."""
    if not (ending(reply.finish_reason) or replies.is_blank(reply.output or "")):
        return None
    execution = {"finish_reason": reply.finish_reason, "tool_calls": reply.tool_calls}
    context = Context(reply.output or "", context=reply.context, execution=execution)
    try:
        replies.require_evidence(context, checks, provider.allow_truncated)
    except NotMeasured as problem:
        return problem
    return None


def redact_call(call: Call, secrets: Sequence[str]) -> bool:
    """Hide keys in a call, and tell whether its reply held any."""
    redact_fields(call.error, ("detail",), secrets)
    redact_fields(call.artifacts, ("rendered_input",), secrets)
    in_the_output = redact_fields(call, ("output", "metadata"), secrets)
    beside_it = redact_fields(call.artifacts, ("finish_reason", "tool_calls", "context"), secrets)
    beside_it |= redact_fields(call.artifacts and call.artifacts.produced, ("messages",), secrets)
    for turn in (call.artifacts.turns or ()) if call.artifacts else ():
        redact_fields(turn, ("input",), secrets)
        beside_it |= redact_fields(turn, ("output", "metadata", "finish_reason", "tool_calls", "context"), secrets)
        beside_it |= redact_fields(turn.produced, ("messages",), secrets)
    return in_the_output or beside_it


def describe_call(
    provider: Provider, request: Request, answer: Response | NotMeasured, checks: Sequence[Check] = ()
) -> Call:
    """A call as it is stored: one shape for every provider, whether or not these ``checks`` can score it."""
    fault: NotMeasured | None
    if isinstance(answer, NotMeasured):
        fault, response = answer, answer.usage or Response("")
    else:
        fault, response = _fault(answer, checks, provider), answer
    artifacts = Artifacts(
        mode="native" if provider.type in VENDORS else provider.type,
        rendered_input=templates.last_user_text(request.messages),
        documents=[document.name for document in request.documents],
        finish_reason=response.finish_reason,
        tool_calls=list(response.tool_calls or ()),
        context=response.context,
        calls=[],
    )
    if response.tool_calls == [] and traits(provider).may_omit_tool_calls:
        artifacts.tools_reported = True
    if response.produced:
        artifacts.produced = response.produced
    if fault:
        return Call(None, fault.to_error(), *spending(response), None, dict(response.metadata), artifacts)
    return Call(response.output, None, *spending(response), response.latency_ms, dict(response.metadata), artifacts)
