"""Make one attempt: call the provider and score its answer. Nothing here needs a database."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import zip_longest
from typing import Any, NamedTuple

from ..errors import STOPPED, AludelError, NotMeasured
from ..errors.safe_text import REDACTED, quote
from ..gates import sampling
from ..inputs import templates, user_code
from ..metrics import scoring
from ..metrics.judge import consult
from ..metrics.services import Bench
from ..providers.pricing import dollars, spending
from ..providers.redaction import for_a_judge, hidden, hide_in
from ..providers.spec import Provider
from ..records import Context, Json, Request, Response
from .recording import Recorded, call_key
from .worker import Worker


class Job(NamedTuple):
    position: int
    revision: int
    case: Json
    request: Request
    earlier: Json | None  # A stored attempt whose output stands, and whose errored checks are to be made again.
    recorded: Recorded
    offline: bool
    over_budget: bool  # Only what is recorded can be answered.


class Done(NamedTuple):
    position: int
    revision: int
    attempt: Json | None
    stop: AludelError | None  # Why no further attempt should start.
    spent: Decimal
    unpriced: str | None  # A provider that answered without a cost.


def make(worker: Worker, job: Job) -> Done:
    return _Attempt(worker, job).make()


class _Attempt(Bench):
    def __init__(self, worker: Worker, job: Job) -> None:
        self._worker, self._job = worker, job
        self._calls: list[Json] = list(job.earlier["artifacts"]["calls"]) if job.earlier else []
        self._stop: AludelError | None = None
        self._spent = Decimal(0)
        self._unpriced: str | None = None
        self._may_be_billed = False  # A call failed, and nobody said what that cost.

    def make(self) -> Done:
        job = self._job
        attempt = job.earlier or self._ask_model()
        if attempt:
            checks = [] if attempt["error"] else self._score(attempt)
            attempt = {
                "attempt": job.request.attempt,
                **attempt,
                **sampling.verdict(checks),
                "assertion_results": checks,
            }
            attempt["artifacts"] = {**attempt["artifacts"], "calls": self._calls}
            attempt["spent_usd"] = None if self._unpriced or self._may_be_billed else dollars(self._spent)
            self._redact(attempt)
        # A missing recording is no fault of the case, and cost nothing.
        keep = not (self._stop and (job.offline or job.over_budget))
        return Done(job.position, job.revision, attempt if keep else None, self._stop, self._spent, self._unpriced)

    def _redact(self, attempt: Json) -> None:
        """Hide keys now that the checks have seen the reply. A reply that was changed so is never used again."""
        secrets = self._worker.secrets
        changed = bool(secrets) and redact_call(attempt, secrets)
        if self._calls and (changed or REDACTED in (attempt["output"] or "")):
            self._calls[0] = {**self._calls[0], "redacted": changed}
        for check in attempt["assertion_results"] if secrets else ():
            hide_in(check, ("reason", "metadata"), secrets)
            hide_in(check["evaluator"].get("error"), ("detail",), secrets)

    def function(self, path: str) -> user_code.Function:
        return self._worker.function(path)

    def judge(self, assertion: Json) -> Provider:
        return self._worker.judge(assertion)

    def ask(self, judge: Provider, request: Request) -> Response:
        request = for_a_judge(replace(request, attempt=self._job.request.attempt), self._worker.secrets)

        def call() -> Response:
            reply = consult(self._worker.client(judge), request)
            return replace(reply, output=hidden(reply.output, self._worker.secrets))

        return self._answer("judge", judge, request, call)

    def _ask_model(self) -> Json | None:
        provider, request = self._worker.plan.provider, self._job.request
        answer: Response | NotMeasured
        try:
            answer = self._answer("model", provider, request, lambda: self._worker.client(provider).call(request))
        except NotMeasured as failure:
            answer = failure
        except AludelError:
            return None
        return None if self._stop else describe_call(provider, request, answer)

    def _answer(self, role: str, provider: Provider, request: Request, call: Callable[[], Response]) -> Response:
        """Reuse or make a call, record it, and note what it cost and whether the run must stop."""
        key, offline = call_key(provider, request), self._job.offline
        may_reuse = offline or provider.type != "callback"  # A callback's code may have changed.
        replies = self._job.recorded.get(key or "") if may_reuse else None
        try:
            if replies:
                response = replies.pop(0) if len(replies) > 1 else replies[0]
            elif offline or self._job.over_budget:
                what = f"a {role} call for case {quote(self._job.case['id'])}, attempt {request.attempt}"
                raise AludelError(
                    "execution_failed",
                    f"The reused run lacks {what}, or a key was redacted from it; record it without --offline.",
                )
            else:
                response = self._pay(provider, call())
        except NotMeasured as failure:
            if failure.usage:
                self._pay(provider, failure.usage)
            else:
                self._may_be_billed = True
            if failure.fatal:
                self._stop = AludelError(
                    STOPPED if failure.kind == STOPPED else "execution_failed", f"{failure.message}."
                )
                self._stop.detail = failure.detail
            raise
        except AludelError as error:
            self._stop = error
            raise
        reply = {"output": response.output, **spending(response)} if role == "judge" else {}
        self._calls.append({"key": key, "role": role, "reused": bool(replies), **reply})
        return response

    def _pay(self, provider: Provider, response: Response) -> Response:
        if response.cost_usd is None:
            self._unpriced = provider.name
        else:
            self._spent += Decimal(response.cost_usd)
        return response

    def _score(self, attempt: Json) -> list[Any]:
        context = self._context(attempt)
        return [
            old if old and sampling.is_measured(old) else scoring.evaluate(context, assertion, self, checked=True)
            for assertion, old in zip_longest(self._job.case["assertions"], attempt.get("assertion_results", ()))
        ]

    def _context(self, attempt: Json) -> Context:
        request, prompt, artifacts = self._job.request, self._worker.plan.prompt, attempt["artifacts"]
        execution = {key: attempt[key] for key in ("input_tokens", "output_tokens", "latency_ms", "metadata")}
        execution["cost_usd"] = None if attempt["cost_usd"] is None else Decimal(attempt["cost_usd"])
        return Context(
            attempt["output"],
            expected=self._job.case.get("expected"),
            rendered_input=artifacts["rendered_input"],
            prompt_template=prompt["template"],
            variables=request.variables,
            messages=request.messages,
            documents=request.documents,
            context=artifacts["context"],
            metadata=request.metadata,
            provider=self._worker.provider,
            prompt_version=prompt,
            execution={**execution, "finish_reason": artifacts["finish_reason"], "tool_calls": artifacts["tool_calls"]},
        )


def redact_call(call: Json, secrets: Sequence[str]) -> bool:
    """Hide keys in a call as ``describe_call`` gives it, and tell whether its reply held any."""
    hide_in(call["error"], ("detail",), secrets)
    hide_in(call["artifacts"], ("rendered_input",), secrets)
    in_the_reply = hide_in(call, ("output", "metadata"), secrets)
    return hide_in(call["artifacts"], ("finish_reason", "tool_calls", "context"), secrets) or in_the_reply


def describe_call(provider: Provider, request: Request, answer: Response | NotMeasured) -> Json:
    """A call as it is stored: one shape for every provider, whether it succeeded or not."""
    error, response = (
        (answer.as_json(), answer.usage or Response("")) if isinstance(answer, NotMeasured) else (None, answer)
    )
    call: Json = {
        "output": None if error else response.output,
        "error": error,
        **spending(response),
        "latency_ms": None if error else response.latency_ms,
        "metadata": response.metadata,
        "artifacts": {
            "mode": "callback" if provider.type == "callback" else "native",
            "rendered_input": templates.last_user_text(request.messages),
            "documents": [document.name for document in request.documents],
            "finish_reason": response.finish_reason,
            "tool_calls": list(response.tool_calls or ()),
            "context": response.context,
            "calls": [],
        },
    }
    if provider.type == "callback" and response.tool_calls == []:  # It said that there were none.
        call["artifacts"]["tools_reported"] = True
    return call
