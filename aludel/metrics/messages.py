"""The text of a failure message. It holds model text only on request."""

import os
from collections.abc import Iterator, Sequence

from ..core import Json
from ..core.context import Context
from ..core.results import CheckResult
from ..core.safe_text import flatten, listed, plural, redact
from ..core.values import as_text, lenient_data
from .base import Check
from .custom import Custom
from .scoring import leaf_results
from .structured import compared_fields

MAX_ITEMS = 20
Detail = tuple[str, str]  # A heading, and model text.
Failure = tuple[str, Sequence[Detail]]  # A line, and the model text behind it.


def wants_output() -> bool:
    return os.environ.get("ALUDEL_INCLUDE_OUTPUT", "").strip().lower() in ("1", "true", "yes")


def failure_message(head: str, items: Sequence[Failure], total: int) -> str:
    lines = [flatten(head)]
    for item, texts in items[:MAX_ITEMS]:
        lines.append(f"  {flatten(item, 998)}")
        if wants_output():
            lines += [f"    {heading}: {flatten(redact(text), 980)}" for heading, text in texts]
    if total > MAX_ITEMS:
        lines.append(f"  ... and {total - MAX_ITEMS} more")
    return "\n".join(lines)


def inline_message(context: Context, checks: Sequence[Check], results: Sequence[CheckResult]) -> str:
    if not results:
        return "No assertions were given, so nothing was checked"
    items: list[Failure] = []
    said = other_messages(produced.messages, context.output) if (produced := context.execution.get("produced")) else []
    for number, (check, result) in enumerate(zip(checks, results, strict=True), 1):
        if not result.passed:
            items.append(
                (f"[{number}] {check_line(result)}", [*said, ("output", context.output), *evidence([check], [result])])
            )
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


def evidence(checks: Sequence[Check], results: Sequence[CheckResult]) -> Iterator[Detail]:
    """What each check that did not pass wanted, and what its judge or its error said."""
    for check, result in leaf_results(checks, results):
        if not result.passed:
            yield from _wanted(check)
        if result.metadata.get("reasoning"):
            yield "reasoning", str(result.metadata["reasoning"])
        if not result.passed and (paths := [str(one["path"]) for one in compared_fields(result) if not one["matched"]]):
            yield "fields that differ", listed(paths, 10)
        if isinstance(check, Custom):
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
            heading = {"not_contains": "forbidden", "regex": "pattern"}.get(check.type, "expected")
        yield heading, as_text(lenient_data(value))
