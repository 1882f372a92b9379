"""Make a case's checks, each on the replies that it concerns."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import zip_longest

from ..core import Json
from ..core.calls import Produced
from ..core.context import Context
from ..core.results import CheckResult
from ..metrics import replies, scoring
from ..metrics.base import Check
from ..metrics.judges.access import begin
from ..providers.client import Request
from ..providers.pricing import add_up
from ..records.cases import StoredCase
from ..records.results import Attempt, Call
from .clients import Calls
from .conversation import request_for

Waiter = Callable[[], CheckResult]
_OF_A_QUESTION = ("type", "rubric", "template", "expected", "checks", "turn", "provider")


class CaseChecks:
    def __init__(self, calls: Calls, case: StoredCase, request: Request, call: Call) -> None:
        self._calls, self._case, self._request = calls, case, request
        self._call, self._turns = call, call.turns()
        self._last = self._context(None)

    def begin(self, earlier: Attempt | None) -> list[CheckResult | Waiter]:
        """A result for each check, or a function that waits for its judge. What was ``earlier`` measured is kept."""
        results: list[CheckResult | Waiter] = []
        for check, old in zip_longest(self._case.assertions, earlier.assertion_results if earlier else ()):
            turn = check.turn if self._case.turns else None
            if self._calls.simulated and check is self._case.simulated_user:
                results.append(self._calls.simulated)
            elif check.needs_services and not self._has_a_twin(check) and self._calls.overlaps(check):
                judge = partial(self._result, turn, check, old)
                # The first needs no thread, since it is the first to be waited for.
                results.append(begin(judge, aside=True) if any(map(callable, results)) else judge)
            else:
                results.append(self._result(turn, check, old))
        return results

    def _has_a_twin(self, check: Check) -> bool:
        """Whether another check may ask the very same. A recording tells such calls apart by their order."""
        questions = [[one.keys.get(key) for key in _OF_A_QUESTION] for one in (check, *self._case.assertions)]
        return questions[1:].count(questions[0]) > 1

    def _result(self, turn: int | None, check: Check, old: CheckResult | None, is_inner: bool = False) -> CheckResult:
        if old and old.is_measured:
            return old
        if check.inner:
            return scoring.score_any_of(check, partial(self._result, turn, is_inner=True), old)
        waiters: dict[int, Waiter] = {}
        if turn is None and len(self._turns) > 1 and check.forbids and not check.reads_tool_calls:
            for number in range(1, len(self._turns)):  # The last reply is checked with the calls of all.
                if _applies(check, reply := self._context(number)):
                    score_reply = partial(scoring.score, check, reply, self._calls)
                    waiters[number] = begin(score_reply, self._calls.overlaps(check))
        # A blank reply may have been let through for another check's sake, or as nobody knew that it was the last.
        among = [check] if is_inner or self._calls.simulated else []
        context = self._context(turn) if turn else self._last
        last = scoring.score(check, context, self._calls, among, self._calls.clients.setup.provider.allow_truncated)
        return _worst({**{number: wait() for number, wait in waiters.items()}, turn: last}) if waiters else last

    def _context(self, number: int | None) -> Context:
        """What checks see: the turn with this number, or else the last reply with the tool calls of all turns."""
        clients, case, request, turns = self._calls.clients, self._case, self._request, self._turns
        prompt = clients.setup.prompt
        expected, accepted = case.expected, case.accepted
        if case.turns:
            *earlier, latest = turns[: number or len(turns)]
            said = latest.input if case.simulated_user else None
            request = request_for(prompt, case, request.documents, request.attempt, earlier, said)
            request = replace(request, messages=[*request.messages[:-1], {"role": "user", "content": latest.input}])
            if number:
                turns, written = [latest], case.turns[number - 1] if number <= len(case.turns) else {}
                expected, accepted = written.get("expected"), written.get("accepted", ())
        reply = turns[-1]
        made, is_silent, may_omit_calls = [], False, False
        for turn in turns:
            made += turn.tool_calls
            is_silent |= not (turn.tool_calls or turn.tools_reported)
            if turn.produced:  # Only the last reply's other calls reach the checks.
                has_other_calls = turn is not reply and bool(turn.produced.other_calls(turn.tool_calls))
                may_omit_calls |= turn.produced.may_omit_calls or has_other_calls
        used = reply if number else self._call
        execution: Json = {
            "input_tokens": used.input_tokens,
            "output_tokens": used.output_tokens,
            "latency_ms": used.latency_ms,
            "metadata": reply.metadata,
            "cost_usd": None if used.cost_usd is None else Decimal(used.cost_usd),
            "finish_reason": reply.finish_reason,
            "tool_calls": None if is_silent and clients.traits.may_omit_tool_calls else made,
        }
        if may_omit_calls:
            execution["produced"] = replace(reply.produced or Produced(), may_omit_calls=True)
        elif reply.produced:
            execution["produced"] = reply.produced
        return Context(
            reply.output or "",
            expected=expected,
            accepted=accepted,
            rendered_input=reply.input,
            prompt_template=prompt.template,
            variables=request.variables,
            messages=request.messages,
            documents=request.documents,
            context=reply.context,
            metadata=request.metadata,
            provider=clients.identity,
            prompt_version=clients.prompt,
            execution=execution,
        )


def _applies(check: Check, earlier: Context) -> bool:
    """Whether the reply to an earlier turn has what a forbidding check looks at."""
    if replies.is_blocked(earlier.execution.get("finish_reason")):  # It fails a negated refusal, or is an error.
        return True
    if check.reads_metadata:
        return bool(earlier.execution.get("metadata"))
    return bool(earlier.output.strip()) or "produced" in earlier.execution


def _worst(by_turn: dict[int | None, CheckResult]) -> CheckResult:
    """One check's result for several replies, with what a judge used for all of them. ``None`` is the last reply."""
    number, result = min(by_turn.items(), key=lambda one: (one[1].is_measured, one[1].passed, one[1].score))
    if asked := [one.evaluator for one in by_turn.values() if one.evaluator.provider]:
        add_up(result.evaluator, asked)
    if number and not result.passed:
        result.reason = f"In the reply to turn {number}: {result.reason}"
    return result
