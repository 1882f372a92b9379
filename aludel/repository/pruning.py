"""Delete old runs, each whole or not at all, and then what nothing needs."""

import json
from collections import Counter, defaultdict

from . import runs, writers
from .database import Database
from .stored_run import StoredRun, suite_origin


def prune(db: Database, keep: int, suite: str | None, dry_run: bool) -> list[StoredRun]:
    """Delete all but each suite's newest ``keep`` runs, never a tagged one or one in use. Return those that went."""
    if dry_run:
        return [run for group in _find_old_runs(db, keep, suite) if not _is_in_use(group) for run in group]
    writers.remove_dead(db)
    deleted = [run for group in _find_old_runs(db, keep, suite) if _delete(db, group) for run in group]
    _delete_unreferenced(db)
    if db.read("PRAGMA freelist_count") != [(0,)]:  # Also what a prune that was killed has left.
        db.read("VACUUM")
    db.read("PRAGMA wal_checkpoint(TRUNCATE)")
    return deleted


def _find_old_runs(db: Database, keep: int, suite: str | None) -> list[list[StoredRun]]:
    """The runs that may go, in the groups that go together: the cells of a matrix, or else one run."""
    newer: Counter[object] = Counter()
    groups, kept, have_a_whole_run = defaultdict(list), set(), set()
    for run in runs.stored(db):
        name, group = run.header.suite.name, run.header.matrix["id"] if run.header.matrix else run.id
        groups[group].append(run)
        if run.completed_at is None and run.is_running():  # It cannot yet take the place of a finished one.
            kept.add(group)
            continue
        place = name, suite_origin(run.header)
        newer[place] += 1
        if suite not in (None, name) or newer[place] <= keep or run.header.tags:
            kept.add(group)
        if keep and run.completed_at and not run.header.selection and place not in have_a_whole_run:
            have_a_whole_run.add(place)  # This is the run that ``--baseline latest`` means.
            kept.add(group)
    return [cells for group, cells in groups.items() if group not in kept]


def _is_in_use(group: list[StoredRun]) -> bool:
    return any(run.is_running() or writers.is_held(run.db, run.id) for run in group)


def _delete(db: Database, group: list[StoredRun]) -> bool:
    """Delete the runs unless one is in use, and tell whether they went."""
    with db.write() as connection:
        if _is_in_use(group):  # Asked under the lock, so that no hold can begin in between.
            return False
        if any(run.is_stored() and runs.refresh(run).header.tags for run in group):  # Tagged since it was chosen.
            return False
        for run in group:
            connection.execute("DELETE FROM attempts WHERE run = ?", (run.key,))
            connection.execute("DELETE FROM runs WHERE key = ?", (run.key,))
            if run.header.is_log:
                # A log's cases hold its outputs, so its suite goes with its last run.
                connection.execute(
                    "DELETE FROM suites WHERE id = ? AND CASE"
                    " WHEN (SELECT key FROM runs WHERE case_set = suites.case_set ORDER BY key DESC) THEN 0"
                    " ELSE EXISTS (SELECT 1 FROM cases WHERE case_set = suites.case_set AND instr(body, ?)) END",
                    (run.header.suite.id, '"recorded":'),
                )
    return True


def _delete_unreferenced(db: Database) -> None:
    """Delete the case sets, documents and baseline counts that no run, suite or live command has."""
    with db.write() as connection:
        for (key,) in db.read(
            "SELECT key FROM case_sets EXCEPT SELECT case_set FROM runs EXCEPT SELECT case_set FROM suites"
        ):
            if not writers.is_held(db, key):
                connection.execute("DELETE FROM cases WHERE case_set = ?", (key,))
                connection.execute("DELETE FROM case_sets WHERE key = ?", (key,))
        unused = {digest for (digest,) in db.read("SELECT digest FROM blobs")}
        unused -= {run.header.baseline for run in runs.stored(db)}
        if unused:
            for (body,) in connection.execute("SELECT body FROM cases WHERE instr(body, '\"digest\"')"):
                unused -= {document["digest"] for document in json.loads(body).get("documents", ())}
        for digest in unused:
            if not writers.is_held(db, digest):
                connection.execute("DELETE FROM blobs WHERE digest = ?", (digest,))
