"""Store runs with their attempts and outcomes, and find them again."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from ..core.errors import AludelError, invalid
from ..core.safe_text import quote
from ..gates.decision import Tally
from ..gates.runs import DecidedRun, Run
from ..providers.digests import dumps
from ..records import BATCH
from ..records.cases import StoredCase
from ..records.decoding import from_json, with_fields
from ..records.ids import new_id, now
from ..records.results import Attempt, CaseResult
from ..records.runs import RunHeader, RunOutcome, Status
from . import catalog, writers
from .catalog import CaseSet
from .database import Database
from .packing import pack_attempt
from .stored_run import StoredRun, in_database

AttemptRow = tuple[int, StoredCase, int, Attempt]  # A position and its case, a revision, and the attempt to store.
_ATTEMPT_KEYS = {field.name for field in fields(Attempt)}


def start(db: Database, header: RunHeader, cases: CaseSet, baseline: bytes | None = None) -> StoredRun:
    """Store a new run. The counts of its ``baseline`` go into the same transaction, so that no prune can take them."""
    run_id, started_at = new_id(), now()
    row = run_id, header.suite.id, header.prompt_version.prompt_id, cases.key, started_at, dumps(header)
    sql = "INSERT INTO runs (id, suite_id, prompt_id, case_set, started_at, header) VALUES (?, ?, ?, ?, ?, ?)"
    with db.write() as connection:
        if not db.read("SELECT 1 FROM case_sets WHERE key = ?", cases.key):
            raise AludelError("execution_failed", "The cases were pruned as this run was starting; run it again.")
        if baseline:
            catalog.add_blob(db, baseline)
        key = connection.execute(sql, row).lastrowid
        writers.hold(db, run_id)
    return StoredRun(db=db, key=key or 0, id=run_id, header=header, cases=cases, size=cases.size, started_at=started_at)


def add_attempts(run: StoredRun, attempts: Sequence[AttemptRow]) -> int:
    """Store attempts, drop the run's outcome, and count the new ones. Of two with one revision, the first stays."""
    template = run.header.prompt_version.template
    rows = [
        (run.key, position, attempt.attempt, revision, dumps(pack_attempt(attempt, case, template)))
        for position, case, revision, attempt in attempts
    ]
    with run.db.write() as connection:
        sql = "INSERT OR IGNORE INTO attempts (run, position, number, revision, body) VALUES (?, ?, ?, ?, ?)"
        if (added := connection.executemany(sql, rows).rowcount) > 0:
            sql = "UPDATE runs SET outcome = NULL, completed_at = NULL WHERE key = ? AND outcome IS NOT NULL"
            connection.execute(sql, (run.key,))
    return max(added, 0)


def count_attempts(run: StoredRun) -> int:
    return int(run.db.read("SELECT count(*) FROM attempts WHERE run = ? AND +seq <= ?", run.key, run.last_seq)[0][0])


def import_run(
    db: Database,
    header: RunHeader,
    results: Callable[[], Iterator[tuple[StoredCase, CaseResult]]],
    baseline: bytes | None = None,
) -> StoredRun:
    """Store a run whose attempts were made elsewhere. ``results``, called twice, gives each case and result."""

    def attempts() -> Iterator[AttemptRow]:
        for position, (case, result) in enumerate(results()):
            every = [*(result.previous_attempts or ()), *result.every_attempt]
            for revision, one in enumerate(every):
                yield position, case, revision, _as_attempt(one)

    cases = catalog.add_cases(db, (case for case, _ in results()))
    with db.write():
        run = start(db, header, cases, baseline)
        for attempt in attempts():
            add_attempts(run, [attempt])
    return refresh(run)


def _as_attempt(one: Attempt) -> Attempt:
    """The attempt alone, where it is also its case's result."""
    own = {key: value for key, value in vars(one).items() if key in _ATTEMPT_KEYS}
    return with_fields(Attempt, {**own, "attempt": one.attempt})


def store_outcome(
    run: StoredRun, tally: Tally, *, completed: bool, reached_max_cost: bool = False, stopped: str | None = None
) -> DecidedRun:
    """Store what a tally of all the run's attempts decides, unless another process has added more since."""
    outcome = tally.outcome(completed or run.completed_at is not None)
    outcome.reached_max_cost, outcome.stopped = reached_max_cost, stopped
    run = replace(run, completed_at=(run.completed_at or now()) if outcome.finished else None)
    with run.db.write() as connection:
        connection.execute(
            "UPDATE runs SET outcome = ?, completed_at = ? WHERE key = ?"
            " AND NOT EXISTS (SELECT 1 FROM attempts WHERE seq > ? AND +run = runs.key)",
            (dumps(outcome), run.completed_at, run.key, run.last_seq),
        )
    return DecidedRun(run, outcome)


def refresh(run: StoredRun) -> StoredRun:
    """The run with all that is stored for it now."""
    found = _read_runs(run.db, "key = ?", run.key)
    run.require_stored()
    return replace(found[0][0], functions=run.functions)


def _read_runs(db: Database, where: str, *parameters: Any, limit: int = -1) -> list[tuple[StoredRun, str | None]]:
    """Runs, newest first, each with its outcome as it is stored."""
    rows = db.read(
        "SELECT key, id, header, case_set, (SELECT size FROM case_sets WHERE case_sets.key = case_set), started_at,"
        " completed_at, (SELECT coalesce(max(seq), 0) FROM attempts), outcome"
        f" FROM runs WHERE {where} ORDER BY key DESC LIMIT {limit:d}",
        *parameters,
    )
    found = []
    for key, run_id, header, cases, size, started_at, completed_at, last_seq, outcome in rows:
        run = StoredRun(
            db=db,
            key=key,
            id=run_id,
            header=from_json(RunHeader, json.loads(header)),
            cases=CaseSet(cases, size),
            size=size,
            started_at=started_at,
            completed_at=completed_at,
            last_seq=last_seq,
        )
        found.append((run, outcome))
    return found


def _iter_runs(db: Database, where: str = "1", *parameters: Any) -> Iterator[tuple[StoredRun, str | None]]:
    before = 2**62
    while page := _read_runs(db, f"key < ? AND {where}", before, *parameters, limit=BATCH):
        yield from page
        before = page[-1][0].key


def _with_outcome(stored: StoredRun, outcome: str | None) -> DecidedRun:
    if outcome is None:  # It is still running, or was killed.
        return DecidedRun(stored, stored.decide())
    return DecidedRun(stored, from_json(RunOutcome, json.loads(outcome)))


def stored(db: Database) -> Iterator[StoredRun]:
    """Every run, newest first, without the work of deciding those that are unfinished."""
    return (run for run, _ in _iter_runs(db))


def baseline_of(run: DecidedRun) -> Run | None:
    """The run that this one was compared with, if it is at hand or still stored."""
    if run.baseline or not run.comparison:
        return run.baseline
    writers.hold(in_database(run).db, run.comparison.baseline_run_id)
    found = _read_runs(in_database(run).db, "id = ?", run.comparison.baseline_run_id)
    return found[0][0] if found else None


def history(db: Database, wanted: Callable[[StoredRun], bool]) -> Iterator[DecidedRun]:
    """The runs that are ``wanted``, newest first."""
    return (_with_outcome(run, outcome) for run, outcome in _iter_runs(db) if wanted(run))


def matches(run: StoredRun, suite: str | None, tag: str | None) -> bool:
    """Whether the run has this suite name and this tag. ``None`` matches any."""
    return suite in (None, run.header.suite.name) and tag in (None, *run.header.tags)


def listed(db: Database, suite: str | None, tag: str | None) -> Iterator[tuple[StoredRun, Status, int]]:
    """Runs, newest first, each with its status and how many cases passed. Only an unfinished one has no outcome."""
    for run, text in _iter_runs(db):
        if not matches(run, suite, tag):
            continue
        if text:
            outcome = json.loads(text)
            yield run, outcome["status"], outcome["summary"]["passed"]
        else:
            yield run, "unavailable", run.count_passed()


def of_whole_suites(db: Database, prompt_id: str) -> Iterator[DecidedRun]:
    """The finished runs of whole suites with this prompt, newest first."""
    for run, outcome in _iter_runs(db, "prompt_id = ? AND completed_at IS NOT NULL", prompt_id):
        if run.size and run.header.selection is None:
            yield _with_outcome(run, outcome)


def _tag_rank(run: StoredRun, tag: str) -> list[int]:
    """When a run got a tag: the key of the run that was newest then, and a count that orders those given later."""
    return run.header.accepted_as.get(tag, [run.key, 0])


def tagged(db: Database, tag: str, wanted: Callable[[StoredRun], bool]) -> Iterator[DecidedRun]:
    """The ``wanted`` runs with this tag, starting with the one that got it last."""
    found = [(run, outcome) for run, outcome in _iter_runs(db) if tag in run.header.tags and wanted(run)]
    return (_with_outcome(*one) for one in sorted(found, key=lambda one: _tag_rank(one[0], tag), reverse=True))


def _get_by_tag(db: Database, tag: str) -> DecidedRun:
    for run in tagged(db, tag, lambda run: run.completed_at is not None):
        writers.hold(db, run.id)
        return run
    raise AludelError("suite_run_not_found", f"No finished run has the tag {quote(tag)}; give one that tag with --tag.")


def add_tag(run: StoredRun, tag: str) -> None:
    """Make the tag mean this run, and accept the run as a baseline under it."""
    with run.db.write():
        run = refresh(run)
        if run.completed_at is None:
            raise invalid(f"The run {run.id} is unfinished, so it cannot be a baseline; finish it with retry.")
        if (run.header.selection or {}).keys() - {"where"}:
            hint = "run the whole suite, or merge the shards, and tag that run"
            raise invalid(f"The run {run.id} has only part of its suite, so it cannot be a baseline; {hint}.")
        newest, count = max(_tag_rank(other, tag) for other in stored(run.db))
        tags = list(dict.fromkeys([*run.header.tags, tag]))
        change_header(run, tags=tags, accepted_as={**run.header.accepted_as, tag: [newest, count + 1]})


def remove_tag(run: StoredRun, tag: str) -> None:
    with run.db.write():
        run = refresh(run)
        if tag not in run.header.tags:
            raise invalid(f"The run {run.id} has no tag {quote(tag)}; list runs shows the tags.")
        accepted = {name: rank for name, rank in run.header.accepted_as.items() if name != tag}
        change_header(run, tags=[name for name in run.header.tags if name != tag], accepted_as=accepted)


def change_header(run: StoredRun, **changes: Any) -> None:
    with run.db.write() as connection:
        header = replace(refresh(run).header, **changes)
        connection.execute("UPDATE runs SET header = ? WHERE key = ?", (dumps(header), run.key))


def ids_of(db: Database, prefix: str) -> list[str]:
    """Up to two ids that start with the prefix, which is enough to tell whether it is unique."""
    rows = db.read("SELECT id FROM runs WHERE id >= ? AND id < ? LIMIT 2", prefix, prefix + "~") if prefix else []
    return [run_id for (run_id,) in rows]


def get(db: Database, reference: str) -> DecidedRun:
    """The run with this id or unique prefix of one, the ``latest``, or the last to get a ``tag:NAME``."""
    if reference.startswith("tag:"):
        return _get_by_tag(db, reference.removeprefix("tag:"))
    ids = ids_of(db, reference)
    if reference == "latest":
        ids = [run_id for (run_id,) in db.read("SELECT id FROM runs ORDER BY key DESC LIMIT 1")]
    if len(ids) == 1:
        writers.hold(db, ids[0])
        if found := _read_runs(db, "id = ?", ids[0]):
            return _with_outcome(*found[0])
    if len(ids) > 1:
        raise AludelError("invalid_arguments", f"Several runs start with {quote(reference)}; give more of the id.")
    message = f"There is no run {quote(reference)}; give an id that the list command shows, or the path of an export."
    raise AludelError("suite_run_not_found", message)


@dataclass(frozen=True)
class Matrix:
    """The runs whose headers name one matrix."""

    id: str
    cells: list[DecidedRun]

    def rows(self) -> Iterator[tuple[StoredCase, list[CaseResult]]]:
        """Each case, with its result in each cell."""
        for pairs in zip(*(cell.stored.results() for cell in self.cells), strict=True):
            yield pairs[0][0], [result for _, result in pairs]


def get_matrix(db: Database, matrix_id: str) -> Matrix:
    cells = list(history(db, lambda run: run.header.matrix is not None and run.header.matrix["id"] == matrix_id))
    for cell in cells:
        writers.hold(db, cell.id)
    if not cells:
        raise AludelError("suite_run_not_found", f"There is no matrix {quote(matrix_id)}.")
    return Matrix(matrix_id, cells[::-1])
