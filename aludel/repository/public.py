"""The repository, its suites and its runs, as users get them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, overload

from ..core import FilePath, values
from ..core.errors import AludelError, invalid
from ..gates import policy
from ..providers.spec import Provider, parse
from ..records.results import CaseResult
from ..records.runs import ComparisonResult, Git, Policy, PolicyResult, PromptVersion, RunWarning, Status, Summary
from ..suites.assertions import AssertionBuilder
from ..suites.cases import CaseBuilder
from ..suites.reading import read_cases
from . import catalog, runs, writers
from .catalog import StoredSuite
from .database import Database, locate
from .stored_run import DecidedRun, StoredRun


class SuiteRun:
    """A run as it stood when it was read; ``retry`` returns a newer one. It is true when its gate passed.

    Attributes:
        id: The run's id in its database.
        status: ``passed``, ``failed``, ``unavailable`` or ``invalid``.
        ok: Whether the status is ``passed``.
        passed: How many cases passed.
        failed: How many did not, errors included.
        total: How many there are.
        summary: Rates, cost and latency.
        quality_policy: The evidence for each rule, or ``None`` with no policy.
        comparison: The comparison with the baseline, or ``None`` with no baseline.
        warnings: For a run that 0.2.0 stored, each ``code`` and ``message`` that it was given. A new run has none.
        git: The ``commit``, ``branch`` and ``dirty`` of the checkout that it ran in, or ``None`` outside one.
        tags: The tags that it was given.
        results: Each case's result in the suite's order, read from the database on demand.
    """

    def __init__(self, decided: DecidedRun) -> None:
        self._decided: DecidedRun | None = decided
        self.id: str = decided.id
        self.status: Status = decided.status
        self.ok: bool = decided.ok
        self.summary: Summary = decided.summary
        self.passed: int = self.summary["passed"]
        self.failed: int = self.summary["failed"]
        self.total: int = self.summary["total"]
        self.quality_policy: PolicyResult | None = decided.quality_policy
        self.comparison: ComparisonResult | None = decided.comparison
        self.warnings: list[RunWarning] = decided.outcome["warnings"]
        self.git: Git | None = decided.header.git
        self.tags: list[str] = list(decided.header.tags)
        self.results: Sequence[CaseResult] = _Results(decided.stored)

    def __bool__(self) -> bool:
        return self.ok

    def __getstate__(self) -> dict[str, Any]:
        """A test runner may pickle a failure with its run. The copy has the results, and no database."""
        try:
            results = list(self.results)
        except AludelError:  # It was pruned. The failure must get through all the same.
            results = []
        return {**vars(self), "_decided": None, "results": results}

    def __repr__(self) -> str:
        return f"<SuiteRun {self.id} {self.status}: {self.passed}/{self.total} passed>"


def unwrap(run: SuiteRun) -> DecidedRun:
    """The run behind a user's ``SuiteRun``."""
    if not isinstance(run, SuiteRun):
        raise TypeError(f"run must be a SuiteRun, not {type(run).__name__}")
    decided = run._decided  # noqa: SLF001
    if decided is None:
        raise invalid("this run is a pickled copy, which has no database; use the original, or the run's id.")
    return decided


def find_run(db: Database, given: object) -> DecidedRun:
    """The run that a user names: a ``SuiteRun``, an id or a unique prefix, ``latest``, a tag, or an export's path."""
    if isinstance(given, SuiteRun):
        run = unwrap(given)
        writers.hold(db, run.id)
        return run
    if not isinstance(given, (str, os.PathLike)):
        raise invalid("A run must be a SuiteRun, an id, latest, tag:NAME, or the path of an export.")
    reference = os.fspath(given)
    could_be_an_id = re.fullmatch(r"\w*", reference) and not os.path.isfile(reference)
    if reference == "latest" or reference.startswith("tag:") or could_be_an_id:
        return runs.get(db, reference)
    from .export_reader import read_export

    return read_export(reference)


class _Results(Sequence[CaseResult]):
    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored

    def __len__(self) -> int:
        return self._stored.cases.size

    def __iter__(self) -> Iterator[CaseResult]:
        return (result for _, result in self._stored.results())

    @overload
    def __getitem__(self, index: int) -> CaseResult: ...
    @overload
    def __getitem__(self, index: slice) -> list[CaseResult]: ...
    def __getitem__(self, index: int | slice) -> CaseResult | list[CaseResult]:
        position = range(len(self))[index]
        if isinstance(position, range):
            return [self[one] for one in position]
        _, result = next(self._stored.results(position, position + 1))
        return result

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (list, _Results)) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} results>"


@dataclass(frozen=True)
class Suite:
    """A stored suite, as ``Repository.add_suite`` and ``get_suite`` give it. It runs into that repository.

    Attributes:
        id: Made from the name, and so the same on every machine.
        name: Its identity in a database.
        prompt_id: The prompt whose versions it runs with.
    """

    id: str
    name: str
    prompt_id: str
    _snapshot: StoredSuite = field(repr=False, compare=False)


def _suite(snapshot: StoredSuite) -> Suite:
    return Suite(snapshot.id, snapshot.name, snapshot.prompt_id, snapshot)


def current(suite: Suite) -> StoredSuite:
    """What the suite's name points at now, with the callables that it was given."""
    then = suite._snapshot  # noqa: SLF001
    return replace(catalog.get_suite(then.db, then.id), functions=then.functions)


class Repository:
    """All that is stored, in one SQLite file. Adding a thing twice makes no second copy.

    Args:
        path: The file; by default ``$ALUDEL_DB``, else ``.aludel/aludel.db``.

    Raises:
        AludelError: The file cannot be used. Each method raises it too, for a bad value or an unknown id.
    """

    def __init__(self, path: FilePath | None = None) -> None:
        self._db = Database(locate(path))
        self._db.read("SELECT 1")  # A file that cannot be used is refused here, not at some later call.

    def __enter__(self) -> Repository:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the file. Records that came from it still work, and open it again when they need to."""
        self._db.close()

    def add_prompt_version(self, name: str, template: str, system: str | None = None) -> PromptVersion:
        """Store a wording of the prompt with this name, and return it with its ``id`` and ``version``."""
        name, template = values.label(name, "'name'"), values.string(template, "'template'")
        system = None if system is None else values.string(system, "'system'")
        return catalog.add_prompt_version(self._db, name, template, system)

    def add_provider(self, spec: Any) -> Provider:
        """Store a provider, given as ``"type:model"``, a mapping, a callable or a ``Provider``, and return it."""
        return catalog.add_provider(self._db, parse(spec))

    def add_suite(self, name: str, *, prompt: str, cases: Iterable[Any] | FilePath) -> Suite:
        """Store a suite for the prompt with this name, and return it.

        ``cases`` are as for ``run_cases``. A stored suite of the same name gets these cases, and keeps its policy.
        """
        db, name = self._db, values.label(name, "'name'")
        versions = catalog.prompt_versions(db, values.label(prompt, "'prompt'"))
        assertions = AssertionBuilder()
        builder = CaseBuilder(partial(catalog.add_blob, db), assertions)
        texts = [(version.template, version.system) for version in versions]
        with db.kept_open():
            stored = catalog.add_cases(db, read_cases(cases, builder, None, texts=texts))
            snapshot = StoredSuite(db, name, versions[0].prompt_id, stored, None, {}, assertions.functions)
            with db.write():
                if any(entry["id"] == snapshot.id for entry in catalog.suites(db)):
                    snapshot = replace(snapshot, policy=catalog.get_suite(db, snapshot.id).policy)
                catalog.point_suite(snapshot)
        return _suite(snapshot)

    def add_policy(self, suite: Suite | str, definition: Mapping[str, Any]) -> Policy:
        """Store a version of the suite's policy, gate the suite on it from now on, and return it."""
        checked = policy.check(definition)
        with self._db.write():
            snapshot = catalog.get_suite(self._db, suite.id if isinstance(suite, Suite) else suite)
            stored = catalog.add_policy(self._db, snapshot.id, checked)
            catalog.point_suite(replace(snapshot, policy=stored))
        return Policy(**stored)

    def get_suite(self, id: str) -> Suite:
        """Return the suite with this id."""
        return _suite(catalog.get_suite(self._db, id))

    def get_prompt_version(self, id: str) -> PromptVersion:
        """Return the prompt version with this id."""
        return catalog.get_prompt_version(self._db, id)

    def get_provider(self, id: str) -> Provider:
        """Return the provider with this id."""
        return catalog.get_provider(self._db, id)

    def get_suite_run(self, id: str) -> SuiteRun:
        """Return the run with this id or unique prefix of one, or the ``"latest"``."""
        return SuiteRun(runs.get(self._db, id))


@contextmanager
def database_of(repository: Repository | FilePath | None) -> Iterator[Database]:
    """A repository's database; or the one at a path, which is closed afterwards."""
    if isinstance(repository, Repository):
        with repository._db.kept_open():  # noqa: SLF001
            yield repository._db  # noqa: SLF001
    else:
        with closing(Database(locate(repository))) as db, db.kept_open():
            yield db
