"""The short forms in which cases, attempts and baselines are stored: each leaves out what can be read elsewhere.

This is a stored format, so the values that it leaves out must never change. The first release stored them whole.
"""

from __future__ import annotations

import gzip
import io
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..core import Json
from ..core.results import CheckResult, Evaluator, Record
from ..files.json_stream import JsonStream
from ..metrics.base import Check
from ..metrics.text import Contains
from ..providers.digests import dumps
from ..records.cases import StoredCase, check_from_json
from ..records.decoding import assign, from_json, with_fields
from ..records.results import Artifacts, Attempt, RecordedCall
from ..records.runs import Baseline, CountedCase, Summary

_IMPLIED = -1  # In place of the check that a text in ``expected`` implies.
_NO_FIGURES = dict.fromkeys(("error", "input_tokens", "output_tokens", "cost_usd", "latency_ms"))
_SLOT = re.compile(r"(\\?)\{\{\s*(\w(?:[\w .-]{0,200}\w)?)\s*\}\}")


class Shared(NamedTuple):
    """What the first case of a set has that the others are likely to repeat."""

    file: str | None
    assertions: list[Check]

    def to_json(self) -> Json:
        return {"file": self.file, "assertions": [check.to_json() for check in self.assertions]}

    @staticmethod
    def from_json(stored: Json) -> Shared:
        return Shared(stored.get("file"), [check_from_json(one) for one in stored.get("assertions", ())])


def _implied(expected: Any) -> Json:
    return {"type": "contains", "ignore_case": True, "as_answer": True, "value": [expected]}


def pack_case(case: StoredCase, shared: Shared) -> Json:
    """Leave out the file that the set shares, and store a suite-wide check as its position."""
    assertions: list[Any] = []
    for position, check in enumerate(case.assertions):
        if position < len(shared.assertions) and check is shared.assertions[position]:
            assertions.append(position)
        else:
            stored = check.to_json()
            assertions.append(_IMPLIED if case.expected is not None and stored == _implied(case.expected) else stored)
    packed = case.to_json(assertions)
    if case.file == shared.file:
        del packed["file"]
    return packed


def unpack_case(case: Json, shared: Shared) -> StoredCase:
    checks = case["assertions"]
    for position, packed in enumerate(checks):
        if packed == _IMPLIED:
            checks[position] = Contains.restore(_implied(case["expected"]))
        else:
            checks[position] = shared.assertions[packed] if type(packed) is int else check_from_json(packed)
    case.setdefault("file", shared.file)
    return StoredCase(**case) if "variables" in case else StoredCase(**case, variables={}, is_bare=True)


def _default_input(template: str, variables: Json) -> str:
    """Fill a template by the rules of the stored format, which do not follow those of ``core.templates``."""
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


def _usual_attempt(case: StoredCase, number: int) -> Json:
    """The fields of an attempt that passed and made no call. Only differences from these are stored."""
    passed = {"status": "passed", "passed": True, "score": 100.0, "assertion_results": [], "retried_at": None}
    answer: Json = {"output": case.recorded.get("output"), **_NO_FIGURES, "metadata": {}, "artifacts": None}
    return {**answer, **passed, "attempt": number, "spent_usd": "0"}


def _usual_artifacts(case: StoredCase, template: str) -> Json:
    """The fields of such an attempt's artifacts, which have the case's own texts."""
    return {
        "mode": "recorded",
        "rendered_input": _default_input(template, case.variables),
        "documents": [],
        "finish_reason": None,
        "tool_calls": case.recorded.get("tool_calls", []),
        "context": case.recorded.get("context"),
        "calls": [RecordedCall(None, "model", False)],
    }


def _plain_result(check: Check, passed: bool, score: float, reason: str, duration_ms: float) -> CheckResult:
    """The result of a check that was completed, and has no metadata."""
    result = CheckResult(check.type, passed, score, reason, {}, Evaluator("completed", duration_ms))
    if check.id:
        result.id = check.id
    return result


def _is_plain(check: Check, result: CheckResult) -> bool:
    if result.metadata or result.turn or result.evaluator.provider or not result.is_measured:
        return False
    return result.type == check.type and result.id == check.id


def _changes(record: Record, usual: Json) -> Json:
    return {key: value for key, value in vars(record).items() if key not in usual or value != usual[key]}


def pack_attempt(attempt: Attempt, case: StoredCase, template: str) -> Attempt | list[Any]:
    """A list of the attempt's differences, those of its artifacts, and each check; or else the attempt whole."""
    artifacts, results = attempt.artifacts, attempt.assertion_results
    if artifacts is None or case.is_bare or len(results) > len(case.assertions) or "spent_usd" not in vars(attempt):
        return attempt  # Unpacking would add what it lacks.
    changes = _changes(attempt, _usual_attempt(case, attempt.attempt))
    del changes["artifacts"]
    changes.pop("assertion_results", None)
    packed: list[Any] = [changes, _changes(artifacts, _usual_artifacts(case, template))]
    for check, result in zip(case.assertions, results, strict=False):
        short = result.passed, result.score, result.reason, result.evaluator.duration_ms
        packed.append(short if _is_plain(check, result) else result)
    return packed


def unpack_attempt(packed: Json | list[Any], case: StoredCase, template: str, number: int) -> Attempt:
    if not isinstance(packed, list):
        return from_json(Attempt, packed)
    changes, of_artifacts, *results = packed
    attempt = with_fields(Attempt, _usual_attempt(case, number))
    attempt.artifacts = Artifacts(**_usual_artifacts(case, template))
    assign(attempt, changes)
    assign(attempt.artifacts, of_artifacts)
    for check, result in zip(case.assertions, results, strict=False):
        is_short = isinstance(result, list)
        attempt.assertion_results.append(_plain_result(check, *result) if is_short else from_json(CheckResult, result))
    return attempt


def pack_baseline(baseline: Baseline) -> bytes:
    """Write a baseline's counts as one JSON object, in gzip. The ``cases`` come last, so that they can be streamed."""
    head = {"id": baseline.id, "finished": baseline.finished, "summary": baseline.summary}
    head |= {"prompt_id": baseline.prompt_id, "provider_id": baseline.provider_id}
    head["aludel_version"] = baseline.aludel_version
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
        head["id"],
        head["finished"],
        from_json(Summary, head["summary"]),
        cases,
        head.get("prompt_id"),
        head.get("provider_id"),
        head.get("aludel_version"),
    )
