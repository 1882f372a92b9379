"""The inputs, outputs and other model text behind a result, which reports show only on request."""

from collections import Counter

from ..core.values import as_text
from ..metrics.base import leaves
from ..metrics.messages import Detail, evidence, numbered_calls, other_messages
from ..records.cases import StoredCase
from ..records.results import Attempt, Call, CaseResult


def describe_answer(call: Call) -> list[Detail]:
    """List what a provider said, or why it said nothing."""
    messages = call.artifacts.produced.messages if call.artifacts and call.artifacts.produced else []
    found = [*other_messages(messages, call.output), ("output", call.output)]
    if call.artifacts and call.artifacts.tool_calls:
        found.append(("tool calls", numbered_calls(call.artifacts.tool_calls)))
    if call.error:
        found += [("error", call.error.message), ("detail", call.error.detail)]
    return [(heading, text) for heading, text in found if text is not None]


def _describe_usual_failure(result: CaseResult) -> list[Detail]:
    """Give the commonest output of the failed attempts, if the one that stands for the case is rarer."""
    counts = Counter(attempt.output for attempt in result.every_attempt if not attempt.passed)
    for output, count in counts.most_common(1):
        if output is not None and count > counts[result.output]:
            return [(f"output of {count} other attempts", output)]
    return []


def list_details(case: StoredCase, result: Attempt) -> list[Detail]:
    """List the model text behind a result or one of its attempts."""
    found = []
    if artifacts := result.artifacts:
        for number, turn in enumerate((artifacts.turns or [])[:-1], 1):
            found += [(f"turn {number} input", turn.input), (f"turn {number} output", turn.output or "")]
        found.append(("input", artifacts.rendered_input))
    found += [detail for detail in describe_answer(result) if detail[0] != "error"]
    if isinstance(result, CaseResult) and not result.passed:
        found += _describe_usual_failure(result)
    if result.metadata and any(one.reads_metadata for one in leaves(case.assertions)):
        found.append(("metadata", as_text(result.metadata)))
    if artifacts and artifacts.context and any(one.type == "retrieval" for one in leaves(case.assertions)):
        found.append(("context", as_text(artifacts.context)))
    if case.expected is not None:
        found.append(("expected", as_text(case.expected)))
    if case.accepted:
        found.append(("accepted", as_text(case.accepted)))
    for attempt in result.attempts or () if isinstance(result, CaseResult) else ():
        found += [detail for detail in describe_answer(attempt) if detail[0] == "detail"]
    texts = [text for heading, text in found if heading.endswith("output") or heading.startswith("message ")]
    found += evidence(case.assertions, result.assertion_results, texts)
    return list(dict.fromkeys(found))
