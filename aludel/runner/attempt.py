"""Make one attempt: call the provider and score its answer. Nothing here needs a database."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial
from itertools import zip_longest
from typing import Any, NamedTuple

from ..errors import AludelError, NotMeasured
from ..errors.safe_text import REDACTED
from ..gates import sampling
from ..inputs import templates
from ..metrics import any_of, registry, replies, scoring
from ..providers import recorded
from ..providers.pricing import spending
from ..providers.redaction import hide_in
from ..providers.spec import Provider, traits
from ..providers.vendors import VENDORS
from ..records import Json, frozen
from ..records.calls import Request, Response
from ..records.cases import Context, StoredCase
from ..records.results import Artifacts, Attempt, Call, CheckResult
from . import conversation
from .clients import Calls
from .reuse import Recorded
from .worker import Worker


class Job(NamedTuple):
    position: int
    revision: int
    case: StoredCase
    request: Request
    earlier: Attempt | None  # A stored attempt whose output stands, and whose errored checks are to be made again.
    recorded: Recorded
    offline: bool
    over_budget: bool  # Only what is recorded can be answered.


class Done(NamedTuple):
    attempt: Attempt | None
    stop: AludelError | None  # Why no further attempt should start.
    spent: Decimal = Decimal(0)
    unpriced: str | None = None  # A provider that answered without a cost.
    was_free: bool = False  # It made no call.


def make(worker: Worker, job: Job) -> Done:
    calls = Calls(worker, job.case["id"], job.request.attempt, job.recorded, job.offline, job.over_budget)
    attempt = _attempt(worker, job, calls)
    if calls.stop and (job.offline or job.over_budget):  # A missing recording is no fault of the case.
        attempt = None
    return Done(attempt, calls.stop, calls.spent, calls.unpriced, calls.is_free)


def _attempt(worker: Worker, job: Job, calls: Calls) -> Attempt | None:
    call: Call | None
    if job.earlier and not _can_be_scored(worker, job.case, job.earlier):
        job = job._replace(earlier=None)
    if job.earlier:
        call = job.earlier
    elif "turns" in job.case:
        ask = partial(_ask_model, worker, job.case, calls)
        call = conversation.hold(worker.plan.prompt, job.case, job.request, ask)
    else:
        call = _ask_model(worker, job.case, calls, job.request, 1)
    if call is None or call["artifacts"] is None:
        return None
    checks = [] if call["error"] else _Scorer(worker, job, call, calls).results()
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
    _redact(attempt, artifacts, worker.secrets)
    return attempt


def _checks_on(case: StoredCase, number: int) -> list[Json]:
    """The checks that the reply to this turn must be evidence for. The case's own go with the last."""
    if "turns" not in case:
        return case["assertions"]
    return [check for check in case["assertions"] if check.get("turn", len(case["turns"])) == number]


def _can_be_scored(worker: Worker, case: StoredCase, stored: Attempt) -> bool:
    """A release that scored blank and cut-off replies may have stored one."""
    turns, allowed = enumerate(conversation.turns_of(stored), 1), worker.plan.provider.allow_truncated
    return not any(scoring.fault(turn, _checks_on(case, number), allowed) for number, turn in turns)


def _ask_model(worker: Worker, case: StoredCase, calls: Calls, request: Request, number: int) -> Call | None:
    """The model's call; none if the run must stop, unless that would lose earlier turns that were paid for."""
    answer: Response | NotMeasured
    try:
        if worker.traits.answers_from_case:
            answer = recorded.answer(case.get("recorded", {}))
            calls.made.append({"key": None, "role": "model", "reused": False})
        else:
            answer = calls.ask_model(request)
    except NotMeasured as failure:
        answer = failure
    except AludelError:
        return None
    if calls.stop and not calls.made:
        return None
    return describe_call(worker.plan.provider, request, answer, _checks_on(case, number))


class _Scorer:
    """Makes a case's checks on the replies of one call."""

    def __init__(self, worker: Worker, job: Job, call: Call, calls: Calls) -> None:
        self._job, self._calls, self._turns = job, calls, len(conversation.turns_of(call))
        self._context_of = cache(partial(_context, worker, job, call))
        self._allow_truncated = worker.plan.provider.allow_truncated

    def results(self) -> list[CheckResult]:
        case, earlier = self._job.case, self._job.earlier
        pairs = zip_longest(case["assertions"], earlier["assertion_results"] if earlier else ())
        return [self._result(one.get("turn") if "turns" in case else None, one, old) for one, old in pairs]

    def _result(
        self, turn: int | None, assertion: Json, old: CheckResult | None, is_inner: bool = False
    ) -> CheckResult:
        if old and sampling.is_measured(old):
            return old
        if assertion["type"] == any_of.TYPE:
            return any_of.decide(assertion, partial(self._result, turn, is_inner=True), old)
        found: dict[int | None, CheckResult] = {}
        if turn is None and _forbids(assertion):
            earlier = _logged_replies(self._job, self._context_of(None)) or map(self._context_of, range(1, self._turns))
            for number, one in enumerate(earlier, 1):
                if _applies(assertion, one, self._job.case):
                    found[number] = scoring.evaluate(one, assertion, self._calls, checked=True)
        among = [assertion] if is_inner else []  # A blank reply may have been let through for another check's sake.
        found[turn] = scoring.evaluate(
            self._context_of(turn),
            assertion,
            self._calls,
            checked=True,
            among=among,
            allow_truncated=self._allow_truncated,
        )
        return conversation.worst(found)


def _forbids(assertion: Json) -> bool:
    """Whether a check passes by the absence of something, and so must hold for every reply."""
    if assertion["type"] == "not_contains" or assertion.get("negate"):
        return True
    if assertion["type"] == "tool_sequence":
        return "calls" not in assertion
    return assertion["type"] == "tool_call" and assertion.get("times") == 0


def _applies(assertion: Json, earlier: Context, case: StoredCase) -> bool:
    """Whether an earlier reply has what a forbidding check looks at."""
    metric = registry.find(assertion["type"])
    if metric and metric.reads_tool_calls:  # With ``turns``, the last reply is checked with the calls of all.
        return "turns" not in case
    return bool(earlier.output) if metric and metric.sees_thinking else not replies.is_blank(earlier.output)


def _logged_replies(job: Job, last: Context) -> list[Context]:
    """The replies before the last one, in a log whose messages are all the app's own."""
    if "is_transcript" not in job.case.get("recorded", {}):
        return []
    found = []
    for position, message in enumerate(last.messages):
        if message["role"] == "assistant":
            before, execution = last.messages[:position], {"tool_calls": message.get("tool_calls", [])}
            asked = templates.last_user_text(before)
            found.append(
                replace(last, output=message["content"], messages=before, rendered_input=asked, execution=execution)
            )
    return found


def _context(worker: Worker, job: Job, call: Call, number: int | None) -> Context:
    """What checks see: the turn with this number, or else the last reply with what all turns called and used."""
    request, reply, turns = job.request, conversation.as_turn(call), conversation.turns_of(call)
    wanted: Mapping[str, Any] = job.case
    if "turns" in job.case:
        request = conversation.request_after(worker.plan.prompt, job.case, request, turns[: (number or len(turns)) - 1])
        if number:
            reply, wanted = turns[number - 1], job.case["turns"][number - 1]
            turns = [reply]
    is_silent = not all(turn["tool_calls"] or "tools_reported" in turn for turn in turns)
    made = [one for turn in turns for one in turn["tool_calls"]]
    execution = {
        "input_tokens": reply["input_tokens"],
        "output_tokens": reply["output_tokens"],
        "latency_ms": reply["latency_ms"],
        "metadata": reply["metadata"],
        "cost_usd": None if reply["cost_usd"] is None else Decimal(reply["cost_usd"]),
        "finish_reason": reply["finish_reason"],
        "tool_calls": None if is_silent and worker.traits.may_omit_tool_calls else made,
    }
    fields = {
        "output": reply["output"] or "",
        "expected": wanted.get("expected"),
        "accepted": wanted.get("accepted", ()),
        "rendered_input": reply["input"],
        "prompt_template": worker.plan.prompt["template"],
        "variables": request.variables,
        "messages": request.messages,
        "documents": request.documents,
        "context": reply["context"],
        "metadata": request.metadata,
        "provider": worker.identity,
        "prompt_version": worker.plan.prompt,
        "execution": execution,
    }
    return frozen(Context, fields)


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
