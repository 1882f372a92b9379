"""Suite runs and their attempts."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal, NamedTuple, overload

from ..errors import AludelError
from ..errors.safe_text import dumps, new_id, now, quote
from ..gates import comparison, decision, sampling
from ..inputs.user_code import Function
from ..inputs.values import probability
from ..records import Json
from . import catalog
from .catalog import PAGE, CaseSet
from .database import Database

_OF_THE_CASE = ("test_case", "test_case_id", "test_case_metadata", "retry_count", "previous_attempts")


class Row(NamedTuple):
    """A case, and what is stored for it: every revision of each attempt, by the attempt's number."""

    position: int
    case: Json
    revisions: dict[int, list[Json]]

    def result(self, settings: Json) -> Json:
        retries = {one["retried_at"] for revisions in self.revisions.values() for one in revisions} - {None}
        result = {
            "test_case_id": self.case["id"],
            "test_case_metadata": self.case["metadata"],
            **sampling.fold([revisions[-1] for revisions in self.revisions.values()], settings),
            "retry_count": len(retries),
            "retried_at": max(retries, default=None),
        }
        if retries:
            result["previous_attempts"] = [old for revisions in self.revisions.values() for old in revisions[:-1]]
        return result


@dataclass(frozen=True)
class Stored:
    """A run as it stood when it was read. Attempts are only ever added, so ``horizon`` hides all later ones."""

    db: Database
    key: int
    id: str
    header: Json
    cases: CaseSet
    started_at: str
    completed_at: str | None = None
    horizon: int = 0
    functions: dict[str, Function] = field(default_factory=dict)

    def rows(self, start: int = 0, stop: int | None = None) -> Iterator[Row]:
        stop = self.cases.size if stop is None else stop
        for first in range(start, stop, PAGE):
            last = min(first + PAGE, stop)
            cases = catalog.case_page(self.db, self.cases, first, last)
            page = [Row(position, case, {}) for position, case in enumerate(cases, first)]
            for position, number, _, attempt in self.db.read_json(
                "SELECT printf('[%d,%d,%d,%s]', position, number, revision, body) AS item FROM attempts"
                " WHERE run = ? AND position >= ? AND position < ? AND +seq <= ?",
                *(self.key, first, last, self.horizon),
            ):
                page[position - first].revisions.setdefault(number, []).append(attempt)
            yield from page

    def results(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[Json, Json]]:
        """Each case with its result, in the suite's order."""
        return ((row.case, row.result(self.header["sampling"])) for row in self.rows(start, stop))

    def decide(self) -> Json:
        kept = self.header.get("baseline")
        baseline = json.loads(catalog.get_blob(self.db, kept)) if kept else None
        return decision.decide(self.results(), self.header, self.completed_at is not None, baseline)


class Results(Sequence[Json]):
    def __init__(self, stored: Stored) -> None:
        self._stored = stored

    def __len__(self) -> int:
        return self._stored.cases.size

    def __iter__(self) -> Iterator[Json]:
        return (result for _, result in self._stored.results())

    @overload
    def __getitem__(self, index: int) -> Json: ...
    @overload
    def __getitem__(self, index: slice) -> list[Json]: ...
    def __getitem__(self, index: int | slice) -> Json | list[Json]:
        position = range(len(self))[index]
        if isinstance(position, range):
            return [self[one] for one in position]
        return next(self._stored.results(position, position + 1))[1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (list, Results)) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} results>"


class SuiteRun:
    """A run as it stood when it was read; ``retry`` returns a newer one. It is true when its gate passed."""

    def __init__(self, stored: Stored, outcome: Json) -> None:
        self._stored, self._outcome = stored, outcome
        self.id: str = stored.id
        self.status: str = outcome["status"]
        self.ok: bool = self.status == "passed"
        self.summary: Json = outcome["summary"]
        self.passed: int = self.summary["passed"]
        self.failed: int = self.summary["failed"]
        self.total: int = self.summary["total"]
        self.quality_policy: Json | None = outcome["quality_policy"]
        self.comparison: Json | None = outcome["comparison"]
        self.warnings: list[Json] = outcome["warnings"]
        self.results: Sequence[Json] = Results(stored)

    def _is_conclusive(self) -> bool:
        return self._outcome["finished"] and not decision.is_shard(self._stored.header)

    def _as_baseline(self) -> Json:
        return comparison.baseline(self.id, self.summary, self._is_conclusive(), self.results)

    def _compare(self, baseline: SuiteRun, alpha: float) -> Json:
        pairs = comparison.Comparison(baseline._as_baseline())
        for result in self.results:
            pairs.add(result)
        return pairs.conclude(self.summary, self._is_conclusive(), probability(alpha, "'alpha'"))

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<SuiteRun {self.id} {self.status}: {self.passed}/{self.total} passed>"


class Attempt(NamedTuple):
    position: int
    revision: int
    body: Json


def start(db: Database, header: Json, cases: CaseSet) -> Stored:
    run_id, started_at = new_id(), now()
    row = run_id, header["suite"]["id"], header["prompt_version"]["prompt_id"], cases.key, started_at, dumps(header)
    with db.write() as connection:
        key = connection.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, NULL, NULL, ?)", row).lastrowid
    return Stored(db, key or 0, run_id, header, cases, started_at)


def add_attempts(run: Stored, attempts: Sequence[Attempt]) -> None:
    """If two retries make the same revision of an attempt, the first one stored counts."""
    with run.db.write() as connection:
        for first in range(0, len(attempts), PAGE):  # Many rows a statement: each statement hands over the GIL.
            page = attempts[first : first + PAGE]
            connection.execute(
                "INSERT OR IGNORE INTO attempts VALUES " + ",".join(["(NULL,?,?,?,?,?)"] * len(page)),
                [
                    value
                    for position, revision, body in page
                    for value in (run.key, position, body["attempt"], revision, dumps(body))
                ],
            )


def adopt(db: Database, header: Json, results: Callable[[], Iterator[tuple[Json, Json]]]) -> Stored:
    """Store a run whose attempts were made elsewhere. ``results``, called twice, gives each case and result."""

    def attempts() -> Iterator[Attempt]:
        for position, (_, result) in enumerate(results()):
            every = [*result.get("previous_attempts", ()), *sampling.attempts_of(result)]
            for revision, one in enumerate(every):
                yield Attempt(position, revision, {"attempt": 1} | sampling.without(one, *_OF_THE_CASE))

    cases, pending = catalog.add_cases(db, (case for case, _ in results())), attempts()
    with db.write():
        run = start(db, header, cases)
        while page := list(islice(pending, PAGE)):
            add_attempts(run, page)
    return refresh(run)


def refresh(run: Stored) -> Stored:
    return replace(_read(run.db, "key = ?", run.key)[0][0], functions=run.functions)


def settle(run: Stored, *, completed: bool) -> SuiteRun:
    """Decide the run on all that is stored now, and keep the decision unless another process has added more."""
    run = refresh(run)
    run = replace(run, completed_at=run.completed_at or (now() if completed else None))
    outcome = run.decide()
    if not outcome["finished"]:
        run = replace(run, completed_at=None)
    with run.db.write() as connection:
        connection.execute(
            "UPDATE runs SET outcome = ?, completed_at = ? WHERE key = ?"
            " AND NOT EXISTS (SELECT 1 FROM attempts WHERE seq > ? AND +run = runs.key)",
            (dumps(outcome), run.completed_at, run.key, run.horizon),
        )
    return SuiteRun(run, outcome)


def _read(db: Database, where: str, *parameters: Any, limit: int = -1) -> list[tuple[Stored, str | None]]:
    rows = db.read(
        "SELECT key, id, header, case_set, (SELECT size FROM case_sets WHERE case_sets.key = case_set), started_at,"
        " completed_at, (SELECT coalesce(max(seq), 0) FROM attempts), outcome"
        f" FROM runs WHERE {where} ORDER BY key DESC LIMIT {limit:d}",
        *parameters,
    )
    return [(Stored(db, row[0], row[1], json.loads(row[2]), CaseSet(*row[3:5]), *row[5:8]), row[8]) for row in rows]


def _completed(outcome: Json) -> Json:
    """A stored outcome, with what an earlier release did not keep. Its verdict stays as it was."""
    outcome["summary"].setdefault("spent_usd", None)
    return {"warnings": [], "every_attempt_passed": True, **outcome}


def _newest_first(db: Database, where: str, *parameters: Any) -> Iterator[SuiteRun]:
    before = 2**62
    while page := _read(db, f"key < ? AND {where}", before, *parameters, limit=PAGE):
        for stored, outcome in page:
            yield SuiteRun(stored, _completed(json.loads(outcome)) if outcome else stored.decide())
        before = page[-1][0].key


def history(db: Database) -> Iterator[SuiteRun]:
    return _newest_first(db, "1")


def whole(db: Database, column: Literal["suite_id", "prompt_id"], value: str) -> Iterator[SuiteRun]:
    """The finished runs of whole suites, newest first."""
    finished = _newest_first(db, f"{column} = ? AND completed_at IS NOT NULL", value)
    return (run for run in finished if run.total and run._stored.header["selection"] is None)


def get(db: Database, reference: str) -> SuiteRun:
    """The run with this id or unique prefix of one, or the ``latest``."""
    if reference == "latest":
        ids = db.read("SELECT id FROM runs ORDER BY key DESC LIMIT 1")
    else:
        ids = db.read("SELECT id FROM runs WHERE id >= ? AND id < ? LIMIT 2", reference, reference and reference + "~")
    if len(ids) == 1:
        return next(_newest_first(db, "id = ?", ids[0][0]))
    if ids:
        raise AludelError("invalid_arguments", f"Several runs start with {quote(reference)}; give more of the id.")
    message = f"There is no run {quote(reference)}; give an id that the list command shows, or the path of an export."
    raise AludelError("suite_run_not_found", message)
