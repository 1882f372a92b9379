"""Make one attempt: call the provider and score its answer. Nothing here needs a database."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import zip_longest

from ..errors import AludelError, NotMeasured
from ..errors.safe_text import REDACTED
from ..gates import sampling
from ..inputs import templates
from ..metrics import scoring
from ..providers import recorded
from ..providers.pricing import spending
from ..providers.redaction import hide_in
from ..providers.spec import Provider, traits
from ..providers.vendors import VENDORS
from ..records.calls import Request, Response
from ..records.cases import Context, StoredCase
from ..records.results import Artifacts, Attempt, Call, CheckResult
from .calling import Calls
from .recording import Recorded
from .worker import Worker


@dataclass(frozen=True)
class Job:
    position: int
    revision: int
    case: StoredCase
    request: Request
    earlier: Attempt | None  # A stored attempt whose output stands, and whose errored checks are to be made again.
    recorded: Recorded
    offline: bool
    over_budget: bool  # Only what is recorded can be answered.


@dataclass(frozen=True)
class Done:
    position: int
    revision: int
    attempt: Attempt | None
    stop: AludelError | None  # Why no further attempt should start.
    spent: Decimal = Decimal(0)
    unpriced: str | None = None  # A provider that answered without a cost.


def make(worker: Worker, job: Job) -> Done:
    calls = Calls(worker, job.case["id"], job.request.attempt, job.recorded, job.offline, job.over_budget)
    attempt = _attempt(worker, job, calls)
    if calls.stop and (job.offline or job.over_budget):  # A missing recording is no fault of the case.
        attempt = None
    return Done(job.position, job.revision, attempt, calls.stop, calls.spent, calls.unpriced)


def _attempt(worker: Worker, job: Job, calls: Calls) -> Attempt | None:
    call = job.earlier or _ask_model(worker.plan.provider, job, calls)
    if call is None or call["artifacts"] is None:
        return None
    checks = [] if call["error"] else _score(job, _context(worker, job, call, call["artifacts"]), calls)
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


def _ask_model(provider: Provider, job: Job, calls: Calls) -> Call | None:
    """The model's call; none if the run must stop."""
    answer: Response | NotMeasured
    try:
        if traits(provider).answers_from_case:
            answer = recorded.answer(job.case.get("recorded", {}))
            calls.made.append({"key": None, "role": "model", "reused": False})
        else:
            answer = calls.ask_model(job.request)
    except NotMeasured as failure:
        answer = failure
    except AludelError:
        return None
    return None if calls.stop else describe_call(provider, job.request, answer)


def _score(job: Job, context: Context, calls: Calls) -> list[CheckResult]:
    earlier = job.earlier["assertion_results"] if job.earlier else ()
    return [
        old if old and sampling.is_measured(old) else scoring.evaluate(context, assertion, calls, checked=True)
        for assertion, old in zip_longest(job.case["assertions"], earlier)
    ]


def _context(worker: Worker, job: Job, call: Call, artifacts: Artifacts) -> Context:
    return Context(
        call["output"] or "",
        expected=job.case.get("expected"),
        accepted=job.case.get("accepted", ()),
        rendered_input=artifacts["rendered_input"],
        prompt_template=worker.plan.prompt["template"],
        variables=job.request.variables,
        messages=job.request.messages,
        documents=job.request.documents,
        context=artifacts["context"],
        metadata=job.request.metadata,
        provider=worker.identity,
        prompt_version=worker.plan.prompt,
        execution={
            "input_tokens": call["input_tokens"],
            "output_tokens": call["output_tokens"],
            "latency_ms": call["latency_ms"],
            "metadata": call["metadata"],
            "cost_usd": None if call["cost_usd"] is None else Decimal(call["cost_usd"]),
            "finish_reason": artifacts["finish_reason"],
            "tool_calls": artifacts["tool_calls"],
        },
    )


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
    return in_the_output or beside_it


def describe_call(provider: Provider, request: Request, answer: Response | NotMeasured) -> Call:
    """A call as it is stored: one shape for every provider, whether it succeeded or not."""
    if isinstance(answer, NotMeasured):
        error, response = answer.as_json(), answer.usage or Response("")
    else:
        error, response = None, answer
    kind = traits(provider)
    artifacts: Artifacts = {
        "mode": "native" if provider.type in VENDORS else provider.type,
        "rendered_input": templates.last_user_text(request.messages),
        "documents": [document.name for document in request.documents],
        "finish_reason": response.finish_reason,
        "tool_calls": list(response.tool_calls or ()),
        "context": response.context,
        "calls": [],
    }
    if (kind.runs_user_code or kind.answers_from_case) and response.tool_calls == []:
        artifacts["tools_reported"] = True
    return {
        "output": None if error else response.output,
        "error": error,
        **spending(response),
        "latency_ms": None if error else response.latency_ms,
        "metadata": dict(response.metadata),
        "artifacts": artifacts,
    }
