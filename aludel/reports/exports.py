"""The three exports, and the names of their files."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..errors.safe_text import printable
from ..gates.sampling import without
from ..gates.summary import is_classification
from ..metrics import any_of
from ..records import Json
from ..records.cases import StoredCase
from ..records.ids import now
from ..records.results import CaseResult
from ..repository import prompt_runs
from ..repository.database import Database
from ..repository.stored_run import DecidedRun
from .envelope import stream_json, without_text
from .evolution import FIGURES, evolution

_FORMULA = r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]"


class Export(NamedTuple):
    name: str
    pieces: Iterator[str]


def _document(kind: str, body: Json, pretty: bool) -> Iterator[str]:
    return stream_json({"type": kind, "schema_version": 1, "exported_at": now(), **body}, pretty)


def _bare(assertion: Json) -> Json:
    """What names an assertion, and the labels that a confusion table shows in any report."""
    keys = ("type", "id", "labels", "expected") if is_classification(assertion) else ("type", "id")
    bare = {key: assertion[key] for key in keys if key in assertion}
    if inner := any_of.checks_in(assertion):
        bare["checks"] = list(map(_bare, inner))
    return bare


def _result(case: StoredCase, result: CaseResult, include_output: bool) -> Json:
    if include_output:
        return {**result, "test_case": case}
    bare = {key: value for key, value in case.items() if key in ("id", "metadata", "known_failure", "file", "line")}
    return {**without_text(result), "test_case": {**bare, "assertions": list(map(_bare, case["assertions"]))}}


def file_name(run: DecidedRun) -> str:
    return re.sub(r"\W", "_", run.id[:64])  # The id may come from someone else's export.


def suite_run(run: DecidedRun, include_output: bool = True, pretty: bool = False) -> Export:
    stored, header = run.stored, run.header
    body = {
        "id": run.id,
        "status": run.status,
        "started_at": stored.started_at,
        "completed_at": stored.completed_at,
        "prompt_version": without(header["prompt_version"], "name", "template", "system"),
        "suite": header["suite"],
        "source": header["source"],
        "git": header.get("git"),
        "tags": header.get("tags", []),
        "provider": header["provider"],
        "sampling": header["sampling"],
        "selection": header["selection"],
        "quality_policy": {**header["policy"], "result": run.quality_policy} if header["policy"] else None,
        "comparison": run.comparison,
        "confirm": header.get("confirm"),
        "reached_max_cost": run.outcome["reached_max_cost"],
        "strict": header.get("strict", False),
        "warnings": run.outcome["warnings"],
        "summary": run.summary,
        "results": (_result(case, result, include_output) for case, result in stored.results()),
    }
    return Export(f"suite-run-{file_name(run)}.json", _document("suite_run", {"suite_run": body}, pretty))


def run_result(db: Database, result_id: str, include_output: bool = True, pretty: bool = False) -> Export:
    run, result = prompt_runs.get_result(db, result_id)
    body: Json = {"run": without(run, "results"), "result": result}
    if not include_output:
        body = {"run": {**body["run"], "variable_values": None}, "result": without_text(result)}
    return Export(f"run-result-{result_id}.json", _document("run_result", body, pretty))


def prompt_evolution(db: Database, prompt: str, format: str, pretty: bool = False) -> Export:
    body = evolution(db, prompt)
    pieces = _csv(body) if format == "csv" else _document("prompt_evolution", body, pretty)
    return Export(f"prompt-evolution-{re.sub('[-:]', '', now()[:19])}Z.{format}", pieces)


def _csv(body: Json) -> Iterator[str]:
    def text(cell: str) -> str:
        return f"'{printable(cell)}" if re.match(_FORMULA, cell) else printable(cell)

    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL)
    version_keys, provider_keys = ("version_id", "version_number", "created_at"), ("provider_id", "provider_name")
    writer.writerow(["prompt_name", *version_keys, *provider_keys, "total_runs", *FIGURES])
    for version in body["metrics"]:
        for provider in version["provider_breakdown"] or [{"total_runs": 0}]:
            row = [text(body["prompt"]["name"]), *(version[key] for key in version_keys)]
            row += [text(provider.get(key, "")) for key in provider_keys]
            writer.writerow(row + [provider.get(key) for key in ("total_runs", *FIGURES)])
    yield buffer.getvalue()
