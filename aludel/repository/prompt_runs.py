"""Runs of one prompt on several providers."""

from __future__ import annotations

import json

from ..errors.safe_text import dumps, new_id, now
from ..records import Json, PromptVersion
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
        connection.execute("INSERT INTO prompt_runs VALUES (?, ?, ?)", (run_id, providers, dumps(header)))
    return run_id


def add_results(db: Database, run_id: str, results: list[tuple[int, Json]]) -> None:
    with db.write() as connection:
        rows = [(result["id"], run_id, position, now(), dumps(result)) for position, result in results]
        connection.executemany("INSERT OR IGNORE INTO prompt_results VALUES (?, ?, ?, ?, ?)", rows)


def get(db: Database, run_id: str) -> tuple[Json, list[Json]]:
    """A run, and its results in the order of its providers."""
    providers, header = find(db, "run", "SELECT providers, header FROM prompt_runs WHERE id = ?", run_id)
    rows = db.read("SELECT body, created_at FROM prompt_results WHERE run_id = ? ORDER BY position", run_id)
    results = [json.loads(body) for body, _ in rows]
    errors, finished = sum(result["status"] == "error" for result in results), len(results) == providers
    status = "completed" if not errors else "failed" if errors == providers else "partial_failure"
    completed_at = max(created_at for _, created_at in rows) if finished else None
    return {
        "id": run_id,
        "status": status if finished else "unfinished",
        **json.loads(header),
        "completed_at": completed_at,
    }, results


def get_result(db: Database, result_id: str) -> tuple[Json, Json]:
    run_id, body = find(db, "run_result", "SELECT run_id, body FROM prompt_results WHERE id = ?", result_id)
    return get(db, run_id)[0], json.loads(body)


def newest(db: Database, limit: int) -> list[Json]:
    return [
        get(db, run_id)[0] for (run_id,) in db.read("SELECT id FROM prompt_runs ORDER BY rowid DESC LIMIT ?", limit)
    ]
