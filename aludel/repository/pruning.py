"""Delete old runs, each whole or not at all, with what only they needed."""

from __future__ import annotations

import json
import sqlite3
from collections import Counter

from . import runs
from .database import Database
from .stored_run import StoredRun


def prune(db: Database, keep: int, suite: str | None, dry_run: bool) -> list[StoredRun]:
    """Delete all but each suite's newest ``keep`` runs, never a tagged or a running one. Return those that went."""
    newer: Counter[str] = Counter()
    old = []
    for run in runs.stored(db):
        name = run.header["suite"]["name"]
        newer[name] += 1
        if suite in (None, name) and newer[name] > keep and not run.header.get("tags"):
            old.append(run)
    if dry_run:
        return [run for run in old if not run.is_running()]
    deleted = [run for run in old if _delete(run)]
    if db.read("PRAGMA freelist_count") != [(0,)]:  # Also what a prune that was killed has left.
        db.read("VACUUM")
    db.read("PRAGMA wal_checkpoint(TRUNCATE)")
    return deleted


def _delete(run: StoredRun) -> bool:
    with run.db.write() as connection:
        if run.is_running():  # Asked under the lock, so that no retry can start in between.
            return False
        connection.execute("DELETE FROM attempts WHERE run = ?", (run.key,))
        connection.execute("DELETE FROM writers WHERE run = ?", (run.key,))
        connection.execute("DELETE FROM runs WHERE key = ?", (run.key,))
        case_sets = {run.cases.key, *_release_logs(connection, run)}
        blobs = {run.header.get("baseline")}.union(*(_delete_cases(connection, key) for key in case_sets))
        for digest in filter(None, blobs):
            connection.execute(
                "DELETE FROM blobs WHERE digest = :digest"
                " AND NOT EXISTS (SELECT 1 FROM runs WHERE instr(header, :digest))"
                " AND NOT (:is_document AND EXISTS (SELECT 1 FROM cases WHERE instr(body, :digest)))",
                {"digest": digest, "is_document": digest != run.header.get("baseline")},
            )
    return True


def _release_logs(connection: sqlite3.Connection, run: StoredRun) -> list[int]:
    """A log's cases hold its outputs, so its suite goes with its last run. Return the logs that no run has."""
    if run.header["provider"]["type"] != "recorded":
        return []
    logs = connection.execute(
        "SELECT key FROM case_sets WHERE key NOT IN (SELECT case_set FROM runs)"
        " AND EXISTS (SELECT 1 FROM cases WHERE case_set = key AND instr(body, '\"recorded\":'))"
    ).fetchall()
    for (key,) in logs:
        connection.execute("DELETE FROM suites WHERE id = ? AND case_set = ?", (run.header["suite"]["id"], key))
    return [key for (key,) in logs]


def _delete_cases(connection: sqlite3.Connection, key: int) -> set[str]:
    """Delete a case set unless a run or a suite has it, and return the digests of its documents."""
    sql = "SELECT 1 FROM runs WHERE case_set = :key UNION ALL SELECT 1 FROM suites WHERE case_set = :key"
    if connection.execute(sql, {"key": key}).fetchone():
        return set()
    rows = connection.execute("SELECT body FROM cases WHERE case_set = ? AND instr(body, '\"digest\"')", (key,))
    documents = {document["digest"] for (body,) in rows for document in json.loads(body).get("documents", ())}
    connection.execute("DELETE FROM cases WHERE case_set = ?", (key,))
    connection.execute("DELETE FROM case_sets WHERE key = ?", (key,))
    return documents
