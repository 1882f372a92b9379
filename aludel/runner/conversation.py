"""Hold a case's ``turns``: send each after the real replies to those before it, and add the calls up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..gates.sampling import is_measured
from ..inputs import templates, values
from ..providers.pricing import add_up, sum_if_known
from ..records.calls import Request
from ..records.cases import StoredCase
from ..records.results import Call, CheckResult, Turn
from ..records.runs import RunPrompt


def request_after(prompt: RunPrompt, case: StoredCase, first: Request, earlier: Sequence[Turn]) -> Request:
    """The request for the turn that follows the ``earlier`` ones."""
    messages, questions = templates.render_turns(prompt["template"], prompt["system"], case)
    for question, turn in zip(questions, earlier, strict=False):
        # No tool was run, so a vendor would refuse the calls as such. Where there is no text, they stand as text.
        messages += [question, {"role": "assistant", "content": turn["output"] or values.as_text(turn["tool_calls"])}]
    variables = {**case["variables"], "input": case["turns"][len(earlier)]["input"]}
    return replace(first, messages=[*messages, questions[len(earlier)]], variables=variables)


def as_turn(call: Call) -> Turn:
    artifacts = call["artifacts"]
    assert artifacts
    turn: Turn = {
        "input": artifacts["rendered_input"],
        "output": call["output"],
        "input_tokens": call["input_tokens"],
        "output_tokens": call["output_tokens"],
        "cost_usd": call["cost_usd"],
        "latency_ms": call["latency_ms"],
        "metadata": call["metadata"],
        "finish_reason": artifacts["finish_reason"],
        "tool_calls": artifacts["tool_calls"],
        "context": artifacts["context"],
    }
    if "tools_reported" in artifacts:
        turn["tools_reported"] = True
    return turn


def turns_of(call: Call) -> list[Turn]:
    """A case without ``turns`` is a conversation of one."""
    assert call["artifacts"]
    return call["artifacts"].get("turns") or [as_turn(call)]


def hold(
    prompt: RunPrompt, case: StoredCase, first: Request, ask: Callable[[Request, int], Call | None]
) -> Call | None:
    """The last call, with what all of them used and with the exchange. A call that fails ends it."""
    turns: list[Turn] = []
    while True:
        call = ask(request_after(prompt, case, first, turns), len(turns) + 1)
        if call is None or call["artifacts"] is None:
            return None
        turns.append(as_turn(call))
        if call["error"] or len(turns) == len(case["turns"]):
            break
    call["artifacts"]["turns"] = turns
    add_up(call, turns)
    call["latency_ms"] = sum_if_known([turn["latency_ms"] for turn in turns])
    return call


def worst(by_turn: dict[int | None, CheckResult]) -> CheckResult:
    """One check's result for several replies, with what a judge used for all of them. ``None`` is the last reply."""
    number, result = min(by_turn.items(), key=lambda one: (is_measured(one[1]), one[1]["passed"], one[1]["score"]))
    if len(by_turn) > 1:
        if asked := [one["evaluator"] for one in by_turn.values() if "provider" in one["evaluator"]]:
            add_up(result["evaluator"], asked)
        if number and not result["passed"]:
            result["reason"] = f"In the reply to turn {number}: {result['reason']}"
    return result
