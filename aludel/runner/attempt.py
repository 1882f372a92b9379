"""Make one attempt: ask the provider, then score its replies. Nothing here needs a database."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from ..core import Json, templates
from ..core.calls import Request, Response
from ..core.errors import AludelError, NotMeasured
from ..core.safe_text import REDACTED
from ..gates import sampling
from ..metrics import replies, scoring
from ..providers import recorded
from ..providers.pricing import add_up, spending, sum_if_known
from ..providers.redaction import hide_in
from ..providers.spec import Provider, traits
from ..providers.vendors import VENDORS
from ..records.cases import StoredCase
from ..records.results import Artifacts, Attempt, Call, Turn
from .checking import CaseChecks
from .clients import Calls, Clients
from .conversation import as_turn, request_for, turns_of
from .reuse import Replies


class Job(NamedTuple):
    position: int
    revision: int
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


def make(clients: Clients, job: Job) -> Finished:
    calls = Calls(clients, job.case.id, job.request.attempt, job.recorded, job.offline, job.over_budget)
    if job.earlier and not _can_be_scored(clients.setup.provider, job.case, job.earlier):
        job = job._replace(earlier=None)
    call = job.earlier or _ask(calls, job.case, job.request)
    attempt = score(calls, job, call) if call else None
    if calls.stop and (job.offline or job.over_budget):  # A missing recording is no fault of the case.
        attempt = None
    return Finished(attempt, calls.stop, calls.spent, calls.unpriced, calls.is_free)


def _ask(calls: Calls, case: StoredCase, request: Request) -> Call | None:
    """Send each turn after the real replies to those before it, until a call fails. Return the last call.

    There is none if the run must stop, unless that would lose earlier turns that were paid for.
    """
    setup = calls.clients.setup
    turns: list[Turn] = []
    while True:
        answer: Response | NotMeasured
        checks = _checks_on(case, len(turns) + 1)
        try:
            if calls.clients.traits.answers_from_case:
                answer = recorded.answer(case.recorded, setup.provider.pricing)
                calls.made.append({"key": None, "role": "model", "reused": False})
            else:
                answer = calls.ask_model(request, keep_blocked=scoring.can_score_a_block(checks))
        except NotMeasured as failure:
            answer = failure
        except AludelError:
            return None
        if calls.stop and not calls.made:
            return None
        call = describe_call(setup.provider, request, answer, checks)
        if not case.turns:
            return call
        turns.append(as_turn(call))
        if call["error"] or len(turns) == len(case.turns):
            return _with_turns(call, turns)
        request = request_for(setup.prompt, case, request.documents, request.attempt, turns)


def _with_turns(last: Call, turns: list[Turn]) -> Call:
    """The last call of a conversation, with the whole exchange and what all of it used."""
    assert last["artifacts"]
    last["artifacts"]["turns"] = turns
    add_up(last, turns)
    last["latency_ms"] = sum_if_known([turn["latency_ms"] for turn in turns])
    return last


def score(calls: Calls, job: Job, call: Call) -> Attempt:
    """Make the case's checks on a call, and then hide the keys in it."""
    assert call["artifacts"]
    checks = [] if call["error"] else CaseChecks(calls, job.case, job.request, call).results(job.earlier)
    artifacts: Artifacts = {**call["artifacts"], "calls": call["artifacts"]["calls"] + calls.made}
    attempt: Attempt = {
        "attempt": job.request.attempt,
        **call,
        "artifacts": artifacts,
        **sampling.verdict(checks),
        "assertion_results": checks,
        "spent_usd": calls.spent_usd(),
        "retried_at": None,
    }
    _redact(attempt, artifacts, calls.clients.secrets)
    return attempt


def _checks_on(case: StoredCase, number: int) -> list[Json]:
    """The checks that the reply to this turn must be evidence for. The case's own go with the last."""
    if not case.turns:
        return case.assertions
    return [check for check in case.assertions if check.get("turn", len(case.turns)) == number]


def _can_be_scored(provider: Provider, case: StoredCase, stored: Attempt) -> bool:
    """Whether no stored reply was blocked for a check, or is blank or cut off, as an earlier release's may be."""
    errors = [check["evaluator"].get("error") for check in stored["assertion_results"]]
    if any(map(replies.is_blocked, turns_of(stored))) and any(one and one["type"] == "blocked" for one in errors):
        return False
    turns = enumerate(turns_of(stored), 1)
    return not any(scoring.fault(turn, _checks_on(case, number), provider.allow_truncated) for number, turn in turns)


def _redact(attempt: Attempt, artifacts: Artifacts, secrets: Sequence[str]) -> None:
    """Hide keys now that the checks have seen the reply. A reply that was changed so is never used again."""
    changed = False
    if secrets:
        changed = redact_call(attempt, secrets)
        for check in attempt["assertion_results"]:
            hide_in(check, ("reason", "metadata"), secrets)
            hide_in(check["evaluator"].get("error"), ("detail",), secrets)
    if artifacts["calls"] and (changed or REDACTED in (attempt["output"] or "")):
        artifacts["calls"][0] = {**artifacts["calls"][0], "redacted": changed}


def redact_call(call: Call, secrets: Sequence[str]) -> bool:
    """Hide keys in a call, and tell whether its reply held any."""
    hide_in(call["error"], ("detail",), secrets)
    hide_in(call["artifacts"], ("rendered_input",), secrets)
    in_the_output = hide_in(call, ("output", "metadata"), secrets)
    beside_it = hide_in(call["artifacts"], ("finish_reason", "tool_calls", "context"), secrets)
    for turn in call["artifacts"].get("turns", ()) if call["artifacts"] else ():
        hide_in(turn, ("input",), secrets)
        beside_it |= hide_in(turn, ("output", "metadata", "finish_reason", "tool_calls", "context"), secrets)
    return in_the_output or beside_it


def describe_call(
    provider: Provider, request: Request, answer: Response | NotMeasured, checks: Sequence[Json] = ()
) -> Call:
    """A call as it is stored: one shape for every provider, whether or not these ``checks`` can score it."""
    fault: NotMeasured | None
    if isinstance(answer, NotMeasured):
        fault, response = answer, answer.usage or Response("")
    else:
        reply = {key: getattr(answer, key) for key in ("output", "finish_reason", "tool_calls", "context")}
        fault, response = scoring.fault(reply, checks, provider.allow_truncated), answer
    error, kind = fault.as_json() if fault else None, traits(provider)
    spent = spending(response)
    artifacts: Artifacts = {
        "mode": "native" if provider.type in VENDORS else provider.type,
        "rendered_input": templates.last_user_text(request.messages),
        "documents": [document.name for document in request.documents],
        "finish_reason": response.finish_reason,
        "tool_calls": list(response.tool_calls or ()),
        "context": response.context,
        "calls": [],
    }
    if kind.may_omit_tool_calls and response.tool_calls == []:
        artifacts["tools_reported"] = True
    return {
        "output": None if error else response.output,
        "error": error,
        "input_tokens": spent["input_tokens"],
        "output_tokens": spent["output_tokens"],
        "cost_usd": spent["cost_usd"],
        "latency_ms": None if error else response.latency_ms,
        "metadata": dict(response.metadata),
        "artifacts": artifacts,
    }
