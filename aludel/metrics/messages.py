"""The text of a failure message. It holds model text only on request."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from ..core import Json
from ..core.context import Context
from ..core.results import CheckResult
from ..core.safe_text import flatten, plural, redact
from ..core.values import as_text, lenient_data
from .base import Check
from .custom import Custom
from .scoring import leaf_results
from .structured import compared_fields

MAX_ITEMS = 20
_HEADINGS = {"not_contains": "forbidden", "regex": "pattern", "simulated_user": "brief"}
Detail = tuple[str, str]  # A heading, and model text.
Failure = tuple[str, Sequence[Detail]]  # A line, and the model text behind it.


def wants_output() -> bool:
    return os.environ.get("ALUDEL_INCLUDE_OUTPUT", "").strip().lower() in ("1", "true", "yes")


def failure_message(head: str, items: Sequence[Failure], total: int, command: str = "") -> str:
    """``command`` shows a stored run's texts."""
    lines = [flatten(head)]
    for item, texts in items[:MAX_ITEMS]:
        lines.append(f"  {flatten(item, 998)}")
        for heading, text in texts if wants_output() else ():
            lines += _block(heading, redact(text))
    if total > MAX_ITEMS:
        lines.append(f"  ... and {total - MAX_ITEMS} more")
    if not wants_output():
        command = f", or run: {flatten(command)}" if command else "."
        lines.append(f"To see the outputs and what was expected, set ALUDEL_INCLUDE_OUTPUT=1{command}")
    return "\n".join(lines)


def _block(heading: str, text: str) -> list[str]:
    """A text with its line breaks. A long one keeps its start and its end."""
    if len(text) > 4000:
        text = f"{text[:2000]} ... {text[-2000:]}"
    lines = [flatten(line, 4100) for line in text.replace("\r\n", "\n").split("\n")]
    return [f"    {heading}:", *(f"      {line}" for line in lines)] if lines[1:] else [f"    {heading}: {lines[0]}"]


def numbered_calls(calls: Sequence[Any]) -> str:
    lines = [f"{number}. {call['name']} {as_text(call.get('arguments'))}" for number, call in enumerate(calls, 1)]
    results = [f" -> {as_text(call['result'])}" if "result" in call else "" for call in calls]
    return "\n".join(line + result for line, result in zip(lines, results, strict=True)) or "none"


def inline_message(context: Context, checks: Sequence[Check], results: Sequence[CheckResult]) -> str:
    if not results:
        return "No assertions were given, so nothing was checked"
    items: list[Failure] = []
    said = other_messages(produced.messages, context.output) if (produced := context.execution.get("produced")) else []
    said.append(("output", context.output))
    for number, (check, result) in enumerate(zip(checks, results, strict=True), 1):
        if not result.passed:
            details = [*said, *evidence([check], [result], [text for _, text in said])]
            if check.reads_tool_calls and (calls := context.execution.get("tool_calls")) is not None:
                details.append(("tool calls", numbered_calls(calls)))
            items.append((f"[{number}] {check_line(result)}", details))
    return failure_message(f"{len(items)} of {plural(len(results), 'evaluation')} did not pass", items, len(items))


def other_messages(messages: Sequence[Json], output: str | None) -> list[Detail]:
    """The texts that an app produced beside its output, each under its number."""
    texts = [(f"message {number}", message["content"]) for number, message in enumerate(messages, 1)]
    return [(heading, text) for heading, text in texts if text and text != output]


def title(result: CheckResult) -> str:
    """A check's turn, type and id."""
    name = f"{result.type} {result.id}" if result.id else result.type
    return f"turn {result.turn} {name}" if result.turn else name


def check_line(result: CheckResult) -> str:
    return f"{title(result)} (score {result.score:.1f}, {result.evaluator.status}): {result.reason}"


def evidence(checks: Sequence[Check], results: Sequence[CheckResult], texts: Sequence[str]) -> Iterator[Detail]:
    """What each check that did not pass wanted, and what its judge or its error said. The output is the last text."""
    for check, result in leaf_results(checks, results):
        if not result.passed:
            yield from _wanted(check)
            yield from check.explain(texts) if texts and result.is_measured else ()
        if result.metadata.get("reasoning"):
            yield "passing check's reasoning" if result.passed else "reasoning", str(result.metadata["reasoning"])
        for one in [one for one in compared_fields(result) if not (result.passed or one["matched"])][:10]:
            expected, actual = ("nothing" if one[key] is None else one[key] for key in ("expected", "actual"))
            yield f"field {flatten(one['path'], 80)}", f"expected {expected}, got {actual}"
        if isinstance(check, Custom) or check.type == "json_schema":
            for key, value in result.metadata.items():
                if key != "reasoning":
                    yield "metadata", f"{key}: {as_text(value)}"
        if result.evaluator.error and result.evaluator.error.detail:
            yield "detail", result.evaluator.error.detail


def _wanted(check: Check) -> Iterator[Detail]:
    stored = check.to_json()
    for key in ("value", "expected", "arguments", "calls", "only", "relevant"):
        if key not in stored:
            continue
        value = stored[key]
        if key == "value" and isinstance(value, list) and len(value) == 1:
            value = value[0]
        if check.negate:
            heading = f"negated {key}"
        elif key in ("only", "relevant"):
            heading = key
        else:
            heading = _HEADINGS.get(check.type, "expected")
        yield heading, as_text(lenient_data(value))
