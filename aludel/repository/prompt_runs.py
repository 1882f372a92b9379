"""Runs of one prompt on several providers."""

import json
from typing import cast

from ..core import Json
from ..providers.digests import dumps
from ..records.decoding import from_json
from ..records.ids import new_id, now
from ..records.runs import PromptVersion
from ..records.studies import PromptResult, PromptRun
from .catalog import find
from .database import Database


def start(db: Database, prompt: PromptVersion, variables: Json, providers: int) -> str:
    run_id = new_id()
    header = {
        "prompt_id": prompt.prompt_id,
        "prompt_name": prompt.name,
        "prompt_version_id": prompt.id,
        "variable_values": variables,
        "started_at": now(),
    }
    with db.write() as connection:
        sql = "INSERT INTO prompt_runs (id, providers, header) VALUES (?, ?, ?)"
        connection.execute(sql, (run_id, providers, dumps(header)))
    return run_id


def add_results(db: Database, run_id: str, results: list[tuple[int, PromptResult]]) -> None:
    rows = [(result.id, run_id, position, now(), dumps(result)) for position, result in results]
    sql = "INSERT OR IGNORE INTO prompt_results (id, run_id, position, created_at, body) VALUES (?, ?, ?, ?, ?)"
    with db.write() as connection:
        connection.executemany(sql, rows)


def _status(results: list[PromptResult], providers: int) -> str:
    errors = sum(result.status == "error" for result in results)
    if len(results) < providers:
        return "unfinished"
    if errors == providers:
        return "failed"
    return "partial_failure" if errors else "completed"


def get(db: Database, run_id: str) -> PromptRun:
    """A run, with its results in the order of its providers."""
    providers, header = find(db, "run", "SELECT providers, header FROM prompt_runs WHERE id = ?", run_id)
    rows = db.read("SELECT body, created_at FROM prompt_results WHERE run_id = ? ORDER BY position", run_id)
    results = [from_json(PromptResult, json.loads(body)) for body, _ in rows]
    completed_at = max(created_at for _, created_at in rows) if len(results) == providers else None
    run = {"id": run_id, "status": _status(results, providers), **json.loads(header), "completed_at": completed_at}
    return cast(PromptRun, {**run, "results": results})


def get_result(db: Database, result_id: str) -> tuple[PromptRun, PromptResult]:
    run_id, body = find(db, "run_result", "SELECT run_id, body FROM prompt_results WHERE id = ?", result_id)
    return get(db, run_id), from_json(PromptResult, json.loads(body))


def ids(db: Database) -> list[str]:
    """Newest first."""
    return [run_id for (run_id,) in db.read("SELECT id FROM prompt_runs ORDER BY rowid DESC")]
