"""The JSON report, which is also what custom reporters and exports are made from."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..errors.safe_text import CI_COMMAND
from ..gates.sampling import without
from ..metrics import any_of
from ..records import Json, batches
from ..records.ids import dumps
from ..repository.stored_run import DecidedRun

HEAD = {"type": "aludel_eval", "schema_version": 2}
_EXPORTED_ONLY = ("metadata", "artifacts", "retry_count", "retried_at", "previous_attempts", "spent_usd")


def json_report(run: DecidedRun, include_output: bool) -> Json:
    """The report, with ``results`` as an iterator."""
    header = run.header
    report = {
        **HEAD,
        "status": run.status,
        "suite_run_id": run.id,
        "suite_id": header["suite"]["id"],
        "prompt_version_id": header["prompt_version"]["id"],
        "provider_id": header["provider"]["id"],
        "provider": without(header["provider"], "id"),
        "selection": header["selection"],
        "git": header.get("git"),
        "tags": header.get("tags", []),
        "quality_policy": run.quality_policy,
        "warnings": run.outcome["warnings"],
        "summary": run.summary,
    }
    if run.comparison:
        report["comparison"] = run.comparison
    if run.outcome["reused_calls"]:
        report["reused_calls"] = run.outcome["reused_calls"]
    return {**report, "results": (_brief(one if include_output else without_text(one)) for one in run.results())}


def _brief(result: Mapping[str, Any]) -> Json:
    brief = without(result, *_EXPORTED_ONLY)
    for key in ("attempts", "confirming_attempts"):
        if key in brief:
            brief[key] = [_brief(attempt) for attempt in brief[key]]
    return brief


def without_text(result: Mapping[str, Any]) -> Json:
    """A result or an attempt with no model text: no output, artifacts, metric metadata or error detail."""

    def bare(holder: Mapping[str, Any]) -> Mapping[str, Any]:
        return {**holder, "error": {**holder["error"], "detail": None}} if holder.get("error") else holder

    def bare_check(check: Mapping[str, Any]) -> Json:
        kept = {}
        if check["type"] == "classification" and "label" in check["metadata"]:  # One of the user's own.
            kept["label"] = check["metadata"]["label"]
        if inner := any_of.results_in(check):
            kept["checks"] = list(map(bare_check, inner))
        return {**check, "metadata": kept, "evaluator": bare(check["evaluator"])}

    lists: dict[str, Callable[[Any], Json]] = {
        "assertion_results": bare_check,
        "attempts": without_text,
        "confirming_attempts": without_text,
        "previous_attempts": without_text,
    }
    nested = {key: list(map(strip, result[key])) for key, strip in lists.items() if key in result}
    answers = {key: None for key in ("expected", "accepted") if key in result}
    return {**bare(result), "output": None, "metadata": {}, "artifacts": None, **answers, **nested}


def stream_json(value: Any, pretty: bool = False) -> Iterator[str]:
    """One JSON document, in which an iterator is an array that is written as it comes."""
    for piece in _pieces(value, "\n" if pretty else ""):
        yield re.sub(CI_COMMAND, r"#\\u0023", piece) if "##" in piece else piece  # The same data, inert in a CI log.
    yield "\n"


def _pieces(value: Any, line: str) -> Iterator[str]:
    """``line`` is what starts a new line at this depth; it is empty unless the JSON is indented."""
    inner, colon = (line + "  ", ": ") if line else ("", ":")
    if isinstance(value, Iterator):
        yield "["
        comma = ""
        for items in batches(value):
            yield comma + _whole(items, line)[1:-1].rstrip()
            comma = ","
        yield line + "]"
    elif isinstance(value, dict) and value:
        before = "{"
        for key, item in value.items():
            yield before + inner + dumps(key) + colon
            before = ","
            yield from _pieces(item, inner)
        yield line + "}"
    else:
        yield _whole(value, line)


def _whole(value: Any, line: str) -> str:
    return json.dumps(value, indent=2).replace("\n", line) if line else dumps(value)


def render(run: DecidedRun, include_output: bool, pretty: bool) -> Iterator[str]:
    return stream_json(json_report(run, include_output), pretty)
