"""The short forms in which cases, attempts and baselines are stored: each leaves out what can be read elsewhere.

This is a stored format, so the values that it leaves out must never change. The first release stored them whole.
"""

from __future__ import annotations

import gzip
import io
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..core import Json
from ..core.ids import dumps
from ..files.json_stream import JsonStream
from ..records.cases import StoredCase
from ..records.results import Attempt, CheckResult
from ..records.runs import Baseline, CountedCase

_IMPLIED = -1  # In place of the check that a text in ``expected`` implies.
_SLOT = re.compile(r"(\\?)\{\{\s*(\w(?:[\w .-]{0,200}\w)?)\s*\}\}")


def shared_by(first: StoredCase) -> Json:
    """What the first case of a set has that the others are likely to repeat."""
    return {"file": first.file, "assertions": first.assertions}


def _implied(expected: Any) -> Json:
    return {"type": "contains", "ignore_case": True, "as_answer": True, "value": [expected]}


def pack_case(case: StoredCase, shared: Json) -> Json:
    """Leave out the file that the set shares, and store a suite-wide assertion as its position."""
    common = shared["assertions"]
    assertions: list[Any] = list(case.assertions)
    for position, assertion in enumerate(assertions):
        if position < len(common) and assertion is common[position]:
            assertions[position] = position
        elif case.expected is not None and assertion == _implied(case.expected):
            assertions[position] = _IMPLIED
    packed = case.as_json()
    packed["assertions"] = assertions
    if case.file == shared["file"]:
        del packed["file"]
    return packed


def unpack_case(case: Json, shared: Json) -> StoredCase:
    assertions = case["assertions"]
    for position, assertion in enumerate(assertions):
        if type(assertion) is int:
            assertions[position] = (
                _implied(case["expected"]) if assertion == _IMPLIED else shared["assertions"][assertion]
            )
    if "file" not in case:
        case["file"] = shared["file"]
    return StoredCase.from_json(case)


def _usual_input(template: str, variables: Json) -> str:
    """Fill a template by the rules of the stored format, which do not follow those of ``inputs.templates``."""
    if template == "{{input}}" and type(text := variables.get("input")) is str:  # As in every log.
        return text

    def filling(slot: re.Match[str]) -> str:
        escaped, name = slot.groups()
        if name not in variables:
            return slot[0]
        if escaped:
            return slot[0][1:]
        value = variables[name]
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return _SLOT.sub(filling, template)


def _usual(case: StoredCase, template: str, number: int) -> Attempt:
    """An attempt that passed, made no call, and has the case's own texts. Only differences from it are stored."""
    logged = case.recorded or {}
    return {
        "attempt": number,
        "output": logged.get("output"),
        "error": None,
        "input_tokens": None,
        "output_tokens": None,
        "cost_usd": None,
        "latency_ms": None,
        "metadata": {},
        "artifacts": {
            "mode": "recorded",
            "rendered_input": _usual_input(template, case.variables),
            "documents": [],
            "finish_reason": None,
            "tool_calls": logged.get("tool_calls", []),
            "context": logged.get("context"),
            "calls": [{"key": None, "role": "model", "reused": False}],
        },
        "status": "passed",
        "passed": True,
        "score": 100.0,
        "assertion_results": [],
        "spent_usd": "0",
        "retried_at": None,
    }


def _check(assertion: Json, passed: bool, score: float, reason: str, duration_ms: float) -> CheckResult:
    """A check that was completed, and has no metadata."""
    check: CheckResult = {
        "type": assertion["type"],
        "passed": passed,
        "score": score,
        "reason": reason,
        "metadata": {},
        "evaluator": {"status": "completed", "duration_ms": duration_ms},
    }
    if "id" in assertion:
        check["id"] = assertion["id"]
    return check


def _changes(record: Mapping[str, Any], usual: Mapping[str, Any]) -> Json:
    return {key: value for key, value in record.items() if key not in usual or value != usual[key]}


def pack_attempt(attempt: Attempt, case: StoredCase, template: str) -> Attempt | list[Any]:
    """A list of the attempt's differences, those of its artifacts, and each check; or else the attempt whole."""
    artifacts, checks = attempt["artifacts"], attempt["assertion_results"]
    if artifacts is None or case.is_bare or len(checks) > len(case.assertions):
        return attempt
    usual = _usual(case, template, attempt["attempt"])
    if not usual.keys() <= attempt.keys():  # Unpacking would add the keys that it lacks.
        return attempt
    of_artifacts = _changes(artifacts, usual["artifacts"] or {})
    usual["artifacts"], usual["assertion_results"] = artifacts, checks
    packed: list[Any] = [_changes(attempt, usual), of_artifacts]
    for assertion, check in zip(case.assertions, checks, strict=False):
        short = check["passed"], check["score"], check["reason"], check["evaluator"].get("duration_ms", 0)
        packed.append(short if _check(assertion, *short) == check else check)
    return packed


def unpack_attempt(packed: Attempt | list[Any], case: StoredCase, template: str, number: int) -> Attempt:
    if not isinstance(packed, list):
        return packed
    changes, of_artifacts, *checks = packed
    attempt = _usual(case, template, number)
    attempt.update(changes)
    assert attempt["artifacts"]
    attempt["artifacts"].update(of_artifacts)
    for assertion, check in zip(case.assertions, checks, strict=False):
        attempt["assertion_results"].append(_check(assertion, *check) if isinstance(check, list) else check)
    return attempt


def pack_baseline(baseline: Baseline) -> bytes:
    """Write a baseline's counts as one JSON object, in gzip. The ``cases`` come last, so that they can be streamed."""
    head = {"id": baseline.id, "finished": baseline.finished, "summary": baseline.summary}
    head |= {"prompt_id": baseline.prompt_id, "provider_id": baseline.provider_id}
    data, comma = io.BytesIO(), ""
    with io.TextIOWrapper(gzip.GzipFile(fileobj=data, mode="wb", compresslevel=1, mtime=0), "ascii") as text:
        text.write(f'{dumps(head)[:-1]},"cases":{{')
        for case_id, *counts in baseline.cases():
            text.write(f"{comma}{dumps(case_id)}:{dumps(counts)}")
            comma = ","
        text.write("}}")
    return data.getvalue()


def unpack_baseline(data: bytes) -> Baseline:
    def read_head() -> tuple[Json, JsonStream]:
        stream: Any = io.BytesIO(data)
        if not data.startswith(b"{"):  # Up to 0.2.0, it was not compressed.
            stream = gzip.GzipFile(fileobj=stream)
        reader, head = JsonStream(io.TextIOWrapper(stream, "ascii"), 2**30), {}
        for key in reader.items("{}"):
            if key == "cases":
                break
            head[key] = reader.value()
        return head, reader

    def cases() -> Iterator[CountedCase]:
        _, reader = read_head()
        for case_id in reader.items("{}"):
            yield CountedCase(case_id, *reader.value())

    head, _ = read_head()
    return Baseline(
        head["id"], head["finished"], head["summary"], cases, head.get("prompt_id"), head.get("provider_id")
    )
