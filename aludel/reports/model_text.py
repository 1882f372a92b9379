"""The inputs, outputs and other model text behind a result, which reports show only on request."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from ..core import Json
from ..core.values import as_text, lenient_data
from ..metrics import any_of, registry
from ..metrics.base import reads_metadata
from ..metrics.structured import compared_fields
from ..records.cases import StoredCase
from ..records.results import Attempt, Call, CaseResult, CheckResult
from .sentences import listed

Detail = tuple[str, str]  # A heading, and model text.


def evidence(assertions: Sequence[Json], checks: Sequence[CheckResult]) -> Iterator[Detail]:
    """What each check that did not pass wanted, and what its judge or its error said."""
    for assertion, check in any_of.leaf_results(assertions, checks):
        yield from _evidence(assertion, check)


def _evidence(assertion: Mapping[str, Any], check: CheckResult) -> Iterator[Detail]:
    for key in ("value", "expected", "arguments", "calls", "only", "relevant"):
        if key in assertion and not check["passed"]:
            value = assertion[key]
            if key == "value" and isinstance(value, list) and len(value) == 1:
                value = value[0]
            if assertion.get("negate"):
                heading = f"negated {key}"
            elif key in ("only", "relevant"):
                heading = key
            else:
                heading = {"not_contains": "forbidden", "regex": "pattern"}.get(check["type"], "expected")
            yield heading, as_text(lenient_data(value))
    if check["metadata"].get("reasoning"):
        yield "reasoning", str(check["metadata"]["reasoning"])
    if not check["passed"] and (paths := [str(one["path"]) for one in compared_fields(check) if not one["matched"]]):
        yield "fields that differ", listed(paths, 10)
    if registry.is_custom(assertion["type"]):
        for key, value in check["metadata"].items():
            if key != "reasoning":
                yield "metadata", f"{key}: {as_text(value)}"
    if "error" in check["evaluator"] and (detail := check["evaluator"]["error"].get("detail")):
        yield "detail", detail


def answer(call: Call) -> list[Detail]:
    """What a provider said, or why it said nothing."""
    found = [("output", call["output"])]
    if call["artifacts"] and call["artifacts"]["tool_calls"]:
        found.append(("tool calls", as_text(call["artifacts"]["tool_calls"])))
    if call["error"]:
        found += [("error", call["error"]["message"]), ("detail", call["error"].get("detail"))]
    return [(heading, text) for heading, text in found if text is not None]


def details(case: StoredCase, result: Attempt) -> list[Detail]:
    """The model text behind a result or one of its attempts, for those who ask for it."""
    found = []
    if artifacts := result["artifacts"]:
        for number, turn in enumerate(artifacts.get("turns", [])[:-1], 1):
            found += [(f"turn {number} input", turn["input"]), (f"turn {number} output", turn["output"] or "")]
        found.append(("input", artifacts["rendered_input"]))
    found += [detail for detail in answer(result) if detail[0] != "error"]
    if result["metadata"] and any(map(reads_metadata, any_of.leaves(case.assertions))):
        found.append(("metadata", as_text(result["metadata"])))
    if case.expected is not None:
        found.append(("expected", as_text(case.expected)))
    if case.accepted:
        found.append(("accepted", as_text(case.accepted)))
    for attempt in cast(CaseResult, result).get("attempts", ()):
        found += [detail for detail in answer(attempt) if detail[0] == "detail"]
    found += evidence(case.assertions, result["assertion_results"])
    return list(dict.fromkeys(found))
