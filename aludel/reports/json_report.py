"""The JSON report, which is also what custom reporters and exports are made from."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import Any

from ..core import Json
from ..core.errors import AludelError
from ..core.results import CheckResult, Evaluator
from ..core.safe_text import CI_COMMAND, flatten
from ..gates.runs import DecidedRun
from ..gates.sampling import without
from ..providers.digests import dumps
from ..records import BATCH
from ..records.results import Attempt, Call, CaseResult
from ..records.runs import Status
from .groups import slices

_EXPORTED_ONLY = ("metadata", "artifacts", "retry_count", "retried_at", "previous_attempts", "spent_usd")


class ResultSpool:
    """Takes a run's results as they are tallied and keeps their JSON, so that its report need not read them again."""

    def __init__(self, include_output: bool) -> None:
        self._include_output = include_output
        self._file = SpooledTemporaryFile(2**22, "w+", encoding="ascii")  # noqa: SIM115  See ``close``.

    def add(self, results: Sequence[CaseResult]) -> None:
        self._file.write(dumps([_reported(result, self._include_output) for result in results])[1:-1] + "\n")

    def pieces(self) -> Iterator[str]:
        self._file.seek(0)
        yield "["
        for number, line in enumerate(self._file):
            yield ("," if number else "") + line[:-1]
        yield "]"

    def close(self) -> None:
        self._file.close()


def json_report(run: DecidedRun, include_output: bool, by: str | None = None) -> Json:
    """Return the report. Its ``results`` come last, so that they can be streamed."""
    header = run.header
    report: Json = {
        "type": "aludel_eval",
        "schema_version": 2,
        "status": run.status,
        "suite_run_id": run.id,
        "suite_id": header.suite.id,
        "prompt_version_id": header.prompt_version.id,
        "provider_id": header.provider.id,
        "provider": without(vars(header.provider), "id"),
        "selection": header.selection,
        "git": header.git,
        "tags": list(header.tags),
        "quality_policy": run.quality_policy,
        "warnings": run.outcome.warnings,
        "summary": run.summary,
    }
    if run.comparison:
        report["comparison"] = run.comparison
    if reused := run.outcome.reused_calls:
        report["reused_calls"] = reused
    if stopped := run.outcome.stopped:
        report["stopped"] = stopped
    if by is not None:
        report["by"] = {"key": by, "values": slices(run.results(), by)}
    report["results"] = run.sink or (_reported(result, include_output) for result in run.results())
    return report


def joint_status(runs: Sequence[DecidedRun]) -> Status:
    statuses = {run.status for run in runs}
    if statuses == {"passed"}:
        return "passed"
    return "failed" if statuses <= {"passed", "failed"} else "unavailable"


def suites_report(runs: Sequence[DecidedRun], include_output: bool, by: str | None = None) -> Json:
    reports = tuple(json_report(run, include_output, by) for run in runs)
    return {"type": "aludel_suites", "schema_version": 1, "status": joint_status(runs), "runs": reports}


def error_report(error: AludelError, include_output: bool) -> Json:
    """What a command writes in place of its report when it cannot run."""
    cause = {"code": error.code, "message": flatten(error.message)}
    if error.detail and include_output:
        cause["detail"] = error.detail
    report: Json = {"type": "aludel_eval", "schema_version": 2, "status": "error", "error": cause}
    if error.suite_run_id:
        report["suite_run_id"] = error.suite_run_id
    return report


def _reported(result: Attempt, include_output: bool) -> Json:
    """A result or an attempt without the keys that only an export has."""
    brief = dict(vars(result)) if include_output else without_text(result)
    for key in _EXPORTED_ONLY:
        brief.pop(key, None)
    for key in ("attempts", "confirming_attempts"):
        if key in brief:
            brief[key] = [_reported(attempt, include_output) for attempt in getattr(result, key)]
    return brief


def without_text(result: Call) -> Json:
    """The keys of a result or an attempt with no model text: no output, artifacts, metadata or error detail."""
    bare: Json = {**vars(result), "output": None, "metadata": {}, "artifacts": None, "error": _without_detail(result)}
    for key in ("expected", "accepted"):
        if key in bare:
            bare[key] = None
    if isinstance(result, Attempt):
        bare["assertion_results"] = [_check_without_text(one) for one in result.assertion_results]
    for key in ("attempts", "confirming_attempts", "previous_attempts"):
        if key in bare:
            bare[key] = [without_text(attempt) for attempt in bare[key]]
    return bare


def _without_detail(holder: Call | Evaluator) -> Json | None:
    return {**vars(holder.error), "detail": None} if holder.error else None


def _check_without_text(check: CheckResult) -> Json | CheckResult:
    if not (check.metadata or check.evaluator.error):
        return check
    evaluator = vars(check.evaluator)
    if check.evaluator.error:
        evaluator = {**evaluator, "error": _without_detail(check.evaluator)}
    kept = {}
    if check.type == "classification" and "label" in check.metadata:  # It is one of the user's own labels.
        kept["label"] = check.metadata["label"]
    if check.type == "preference" and "choices" in check.metadata:  # Each is one of three fixed words.
        kept["choices"] = check.metadata["choices"]
    if inner := check.inner:
        kept["checks"] = [_check_without_text(one) for one in inner]
    return {**vars(check), "metadata": kept, "evaluator": evaluator}


def stream_json(value: Any, pretty: bool = False) -> Iterator[str]:
    """Write one JSON document. An iterator in it becomes an array, which is written as it comes.

    An iterator may lie in a dict or a tuple. A list is written whole.
    """
    for piece in _pieces(value, "\n" if pretty else ""):
        yield re.sub(CI_COMMAND, r"#\\u0023", piece)  # The same data, inert in a CI log.
    yield "\n"


def _pieces(value: Any, line: str) -> Iterator[str]:
    """``line`` is what starts a new line at this depth; it is empty unless the JSON is indented."""
    inner, colon = (line + "  ", ": ") if line else ("", ":")
    if isinstance(value, ResultSpool):
        yield from value.pieces()
    elif isinstance(value, Iterator):
        yield "["
        comma = ""
        size = 1  # Small items are quicker in batches, and large ones take less memory alone.
        while items := list(islice(value, size)):
            text = _whole(items, line)[1:-1].rstrip()
            yield comma + text
            comma, size = ",", min(BATCH, 2 * size, 1 + 2**20 * size // len(text))
        yield line + "]"
    elif isinstance(value, tuple) and value:
        for position, item in enumerate(value):
            yield ("," if position else "[") + inner
            yield from _pieces(item, inner)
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
    return json.dumps(value, indent=2, default=vars).replace("\n", line) if line else dumps(value)
