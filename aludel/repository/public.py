"""The repository, its suites and its runs, as users get them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ..core import FilePath, values
from ..core.errors import invalid
from ..gates import policy
from ..gates.runs import DecidedRun
from ..gates.suite_run import SuiteRun, unwrap
from ..providers.spec import Provider, parse
from ..records.runs import Policy, PromptVersion
from ..suites.assertions import AssertionBuilder
from ..suites.cases import CaseBuilder
from ..suites.reading import read_cases
from . import catalog, runs, writers
from .catalog import StoredSuite
from .database import Database, locate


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
