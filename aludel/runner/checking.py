"""Make a case's checks, each on the replies that it concerns."""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import zip_longest

from ..core import Json, templates
from ..core.calls import Request
from ..gates.sampling import is_measured
from ..metrics import any_of, registry, replies, scoring
from ..metrics.base import reads_metadata
from ..providers.pricing import add_up
from ..records.cases import Context, StoredCase
from ..records.results import Attempt, Call, CheckResult
from .clients import Calls
from .conversation import request_for, turns_of


class CaseChecks:
    def __init__(self, calls: Calls, case: StoredCase, request: Request, call: Call) -> None:
        self._calls, self._case, self._request = calls, case, request
        self._call, self._turns = call, turns_of(call)
        self._last = self._context(None)

    def results(self, earlier: Attempt | None) -> list[CheckResult]:
        """A result for each assertion. Those that an ``earlier`` attempt measured are kept."""
        results = []
        for assertion, old in zip_longest(self._case.assertions, earlier["assertion_results"] if earlier else ()):
            turn = assertion.get("turn") if self._case.turns else None
            results.append(self._result(turn, assertion, old))
        return results

    def _result(
        self, turn: int | None, assertion: Json, old: CheckResult | None, is_inner: bool = False
    ) -> CheckResult:
        if old and is_measured(old):
            return old
        if assertion["type"] == any_of.TYPE:
            return any_of.decide(assertion, partial(self._result, turn, is_inner=True), old)
        found: dict[int | None, CheckResult] = {}
        if turn is None and _forbids(assertion):
            for number, reply in enumerate(self._earlier_replies(), 1):
                if _applies(assertion, reply, self._case):
                    found[number] = scoring.evaluate(reply, assertion, self._calls, checked=True)
        among = [assertion] if is_inner else []  # A blank reply may have been let through for another check's sake.
        found[turn] = scoring.evaluate(
            self._context(turn) if turn else self._last,
            assertion,
            self._calls,
            checked=True,
            among=among,
            allow_truncated=self._calls.clients.setup.provider.allow_truncated,
        )
        return _worst(found) if len(found) > 1 else found[turn]

    def _earlier_replies(self) -> list[Context]:
        """The replies before the last one: to the case's turns, or in a log whose messages are all the app's own."""
        if "is_transcript" not in self._case.recorded:
            return [self._context(number) for number in range(1, len(self._turns))]
        found, last = [], self._last
        for position, message in enumerate(last.messages):
            if message["role"] == "assistant":
                before, execution = last.messages[:position], {"tool_calls": message.get("tool_calls", [])}
                asked = templates.last_user_text(before)
                found.append(
                    replace(last, output=message["content"], messages=before, rendered_input=asked, execution=execution)
                )
        return found

    def _context(self, number: int | None) -> Context:
        """What checks see: the turn with this number, or else the last reply with the tool calls of all turns."""
        clients, case, request, turns = self._calls.clients, self._case, self._request, self._turns
        prompt = clients.setup.prompt
        expected, accepted = case.expected, case.accepted
        if case.turns:
            request = request_for(prompt, case, request.documents, request.attempt, turns[: (number or len(turns)) - 1])
            if number:
                turns, written = [turns[number - 1]], case.turns[number - 1]
                expected, accepted = written.get("expected"), written.get("accepted", ())
        reply = turns[-1]
        is_silent = not all(turn["tool_calls"] or "tools_reported" in turn for turn in turns)
        made = [one for turn in turns for one in turn["tool_calls"]]
        used = reply if number else self._call
        execution = {
            "input_tokens": used["input_tokens"],
            "output_tokens": used["output_tokens"],
            "latency_ms": used["latency_ms"],
            "metadata": reply["metadata"],
            "cost_usd": None if used["cost_usd"] is None else Decimal(used["cost_usd"]),
            "finish_reason": reply["finish_reason"],
            "tool_calls": None if is_silent and clients.traits.may_omit_tool_calls else made,
        }
        return Context(
            reply["output"] or "",
            expected=expected,
            accepted=accepted,
            rendered_input=reply["input"],
            prompt_template=prompt["template"],
            variables=request.variables,
            messages=request.messages,
            documents=request.documents,
            context=reply["context"],
            metadata=request.metadata,
            provider=clients.identity,
            prompt_version=prompt,
            execution=execution,
        )


def _forbids(assertion: Json) -> bool:
    """Whether a check passes by the absence of something, and so must hold for every reply."""
    if assertion["type"] == "not_contains" or assertion.get("negate"):
        return True
    if assertion["type"] == "tool_sequence":
        return "calls" not in assertion
    return assertion["type"] == "tool_call" and assertion.get("times") == 0


def _applies(assertion: Json, earlier: Context, case: StoredCase) -> bool:
    """Whether an earlier reply has what a forbidding check looks at."""
    if replies.is_blocked(earlier.execution):  # It fails a negated refusal, and is an error for any other check.
        return True
    metric = registry.find(assertion["type"])
    if metric and metric.reads_tool_calls:  # With ``turns``, the last reply is checked with the calls of all.
        return not case.turns
    if metric and reads_metadata(assertion):
        return bool(earlier.execution.get("metadata"))
    return bool(earlier.output) if metric and metric.sees_thinking else not replies.is_blank(earlier.output)


def _worst(by_turn: dict[int | None, CheckResult]) -> CheckResult:
    """One check's result for several replies, with what a judge used for all of them. ``None`` is the last reply."""
    number, result = min(by_turn.items(), key=lambda one: (is_measured(one[1]), one[1]["passed"], one[1]["score"]))
    if asked := [one["evaluator"] for one in by_turn.values() if "provider" in one["evaluator"]]:
        add_up(result["evaluator"], asked)
    if number and not result["passed"]:
        result["reason"] = f"In the reply to turn {number}: {result['reason']}"
    return result
