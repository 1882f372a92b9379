"""The doors for Python programs: a repository, and running without a gate."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from .errors import AludelWarning, invalid
from .errors.safe_text import quote, suggest
from .gates.comparison import ALPHA
from .gates.policy import check as check_policy
from .inputs import values
from .providers.spec import Provider
from .providers.spec import parse as parse_provider
from .records import FilePath, Json, Policy, PromptVersion
from .repository import catalog, runs
from .repository.catalog import Snapshot
from .repository.catalog import Suite as Suite
from .repository.database import MEMORY, Database, existing, locate
from .repository.export_reader import find_run
from .repository.runs import SuiteRun
from .runner import launch, prompting
from .runner.options import Options
from .suites.assertions import AssertionBuilder
from .suites.case_sources import read_cases
from .suites.cases import CaseBuilder
from .suites.reading import Target, load_file, store_suite

__tracebackhide__ = True  # pytest would print the cases that these functions are given.
_RETRY_OPTIONS = ("concurrency", "judge", "reuse", "offline", "max_cost", "executor")
_RUN_OPTIONS = ("samples", "reducer", "minimum_pass_rate", "baseline", "strict", *_RETRY_OPTIONS)


class Repository:
    """All that is stored, in one SQLite file: ``path``, else ``$ALUDEL_DB``, else ``.aludel/aludel.db``."""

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
        system = None if system is None else values.string(system, "'system'")
        return catalog.add_prompt_version(
            self._db, values.label(name, "'name'"), values.string(template, "'template'"), system
        )

    def add_provider(self, spec: Any) -> Provider:
        return catalog.add_provider(self._db, parse_provider(spec))

    def add_suite(self, name: str, *, prompt: str, cases: Iterable[Any] | FilePath) -> Suite:
        """Store a suite for the prompt with this name. One of the same name gets these cases, and keeps its policy."""
        db, name = self._db, values.label(name, "'name'")
        versions = catalog.prompt_versions(db, values.label(prompt, "'prompt'"))
        builder = CaseBuilder(partial(catalog.add_blob, db), AssertionBuilder())
        stored = catalog.add_cases(
            db, read_cases(cases, builder, None, texts=[(one.template, one.system) for one in versions])
        )
        suite = Suite(catalog.suite_id(name), name, versions[0].prompt_id, db, builder.assertions.functions)
        with db.write():
            known = any(entry["id"] == suite.id for entry in catalog.suites(db))
            policy = catalog.get_suite(db, suite.id).policy if known else None
            catalog.point_suite(Snapshot(suite, stored, policy, {"warnings": builder.assertions.warnings}))
        return suite

    def add_policy(self, suite: Suite | str, definition: Mapping[str, Any]) -> Policy:
        """Store a version of the suite's policy, and gate the suite on it from now on."""
        checked = check_policy(definition)
        with self._db.write():
            snapshot = catalog.get_suite(self._db, suite.id if isinstance(suite, Suite) else suite)
            stored = catalog.add_policy(self._db, snapshot.suite.id, checked)
            catalog.point_suite(snapshot._replace(policy=stored))
        return Policy(**stored)

    def get_suite(self, id: str) -> Suite:
        return catalog.get_suite(self._db, id).suite

    def get_prompt_version(self, id: str) -> PromptVersion:
        return catalog.get_prompt_version(self._db, id)

    def get_provider(self, id: str) -> Provider:
        return catalog.get_provider(self._db, id)

    def get_suite_run(self, id: str) -> SuiteRun:
        return runs.get(self._db, id)


@contextmanager
def _database(repository: Repository | FilePath | None) -> Iterator[Database]:
    if isinstance(repository, Repository):
        yield repository._db
    else:
        with closing(Database(locate(repository))) as db:
            yield db


def _options(given: Json, provider: Any, allowed: tuple[str, ...] = _RUN_OPTIONS) -> Options:
    for key in given.keys() - set(allowed):
        raise TypeError(f"unexpected keyword argument {quote(key)}; {suggest(key, allowed)}")
    return Options(provider=provider, **given)


def _warned(run: SuiteRun) -> SuiteRun:
    """Issue the run's warnings, at the line outside this package that asked for the run."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith(os.path.join(os.path.dirname(__file__), "")):
        level, frame = level + 1, frame.f_back
    for warning in run.warnings:
        warnings.warn(f"{warning['code']}: {warning['message']}", AludelWarning, stacklevel=level)
    return run


def run_suite(
    suite: Suite | FilePath,
    prompt_version: PromptVersion | str | None = None,
    provider: Any = None,
    *,
    repository: Repository | FilePath | None = None,
    **options: Any,
) -> SuiteRun:
    """Run a suite file or a stored suite, and store the run. Nothing is raised if its gate does not pass."""
    chosen = _options(options, provider)
    if not isinstance(suite, (Suite, str, os.PathLike)):
        raise invalid("'suite' must be a stored Suite or the path of a suite file.")
    with _database(repository) as db:
        if isinstance(suite, Suite):
            if repository is not None and db.path != suite._db.path:
                raise invalid("a stored suite runs into the repository that it came from; leave out 'repository'.")
            target = Target(catalog.get_suite(suite._db, suite.id, suite._functions))
        else:
            target = load_file(db, suite)
        if not isinstance(prompt_version, (PromptVersion, str, type(None))):
            raise invalid("'prompt_version' must be a stored version or its id; pass a provider as provider=.")
        if prompt_version is not None:
            version_id = getattr(prompt_version, "id", prompt_version)
            target = target._replace(prompt=catalog.get_prompt_version(target.snapshot.suite._db, str(version_id)))
        return _warned(launch.start(target, chosen))


def run_cases(
    provider: Any,
    cases: Iterable[Any] | FilePath,
    *,
    prompt: Any = None,
    assertions: Any = None,
    policy: Mapping[str, Any] | None = None,
    repository: Repository | FilePath | None = None,
    **options: Any,
) -> SuiteRun:
    """Run cases with no suite file. The run stays in memory unless a ``repository`` is given."""
    chosen = _options(options, provider)
    if isinstance(prompt, PromptVersion):
        prompt = {"name": prompt.name, "template": prompt.template, "system": prompt.system}
    name = os.path.splitext(os.path.basename(cases))[0] if isinstance(cases, (str, os.PathLike)) else "cases"
    with _database(MEMORY if repository is None else repository) as db:
        target = store_suite(
            db, {"name": name, "prompt": prompt, "assertions": assertions, "cases": cases, "policy": policy}
        )
        return _warned(launch.start(target, chosen))


def _run(run: SuiteRun | FilePath, db: Database) -> SuiteRun:
    return run if isinstance(run, SuiteRun) else find_run(db, os.fspath(run))


def compare(baseline: SuiteRun | FilePath, run: SuiteRun | FilePath, *, alpha: float = ALPHA) -> Json:
    """Tell whether ``run`` passes less often than ``baseline`` by more than chance. Each may be an id or a path."""
    with closing(existing(None)) as db:
        return _run(run, db)._compare(_run(baseline, db), alpha)


def retry(
    run: SuiteRun | str,
    *,
    cases: Sequence[str] | None = None,
    provider: Any = None,
    repository: Repository | FilePath | None = None,
    **options: Any,
) -> SuiteRun:
    """Make the attempts that are missing or errored, or draw the ``cases`` with these ids anew, and decide again."""
    chosen = _options(options, provider, _RETRY_OPTIONS)
    if cases is not None:
        named = [values.label(one, "a case's id") for one in values.sequence(cases, "'cases'")]
        if not named:
            raise invalid("'cases' is empty; name a case, or leave it out.")
        chosen = replace(chosen, case=named)
    with _database(repository) as db:
        return _warned(launch.resume(_run(run, db), chosen))


def run_prompt(
    prompt: PromptVersion | str,
    providers: Sequence[Any],
    *,
    variables: Mapping[str, Any] | None = None,
    repository: Repository | FilePath | None = None,
) -> Json:
    """Ask each provider one template or stored prompt version, store the answers, and return them under ``results``."""
    with _database(repository) as db:
        return prompting.run(db, prompt, providers, variables)
