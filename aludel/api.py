"""Run suites from Python. Nothing here raises because a gate is red; the assertions in ``testing`` do that."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .core import FilePath, Json, values
from .core.errors import invalid
from .core.results import to_json
from .gates.suite_run import SuiteRun
from .metrics.base import Assertion
from .records.mappings import ComparisonJson
from .records.runs import PromptVersion
from .records.studies import Audit, Calibration
from .repository import catalog
from .repository.database import MEMORY, SCRATCH, Database, existing
from .repository.public import Repository, Suite, current, database_of, find_run
from .runner import auditing, earlier_runs, matrix, prompting
from .runner import run as running
from .runner.loading import LoadedSuite, load_file, store_suite
from .runner.options import (
    AuditOptions,
    CalibrateOptions,
    ProviderSpec,
    RetryOptions,
    RunOptions,
    RunReference,
    from_keywords,
)
from .suites.reading import LoadOptions
from .suites.sources import PromptSpec, suite_of

if sys.version_info >= (3, 11):
    from typing import Unpack
elif TYPE_CHECKING:
    from typing_extensions import Unpack

__tracebackhide__ = True  # pytest would print the cases that these functions are given.


class SuiteOptions(RunOptions, total=False):
    repository: Repository | FilePath | None
    cases: Sequence[str] | None
    failed: RunReference | None
    prompt: str | None


class CasesOptions(RunOptions, total=False):
    repository: Repository | FilePath | None
    name: str | None
    prompt: PromptSpec | None
    assertions: Sequence[Assertion] | None
    policy: Mapping[str, Any] | None
    failed: RunReference | None


def run_suite(
    suite: Suite | FilePath,
    prompt_version: PromptVersion | str | None = None,
    provider: ProviderSpec | None = None,
    *,
    prompt: str | None = None,
    cases: Sequence[str] | None = None,
    failed: RunReference | None = None,
    repository: Repository | FilePath | None = None,
    **options: Unpack[RunOptions],
) -> SuiteRun:
    """Run a suite file or a stored suite, and store the run.

    Args:
        suite: The path of a suite file, or a stored ``Suite``.
        prompt_version: A stored version of the suite's prompt, or its id; by default the file's.
        provider: What to test, in place of the file's: ``"type:model"``, a mapping, a callable or a ``Provider``.
        prompt: The name of one of the file's ``prompts``.
        cases: The ids of the cases to run; by default all.
        failed: Run only the cases that did not pass in this run, which is named like ``baseline``.
        where: Run only the cases whose metadata has these pairs.
        repository: Where to store the run; by default ``$ALUDEL_DB``, else ``.aludel/aludel.db``.
        tag: One or several tags, by which the run can be found and which keep it from being pruned.
        samples: Attempts for each case, 1 to 20.
        reducer: How attempts decide a case: ``all``, ``any``, ``majority`` or ``minimum_pass_rate``.
        minimum_pass_rate: For the reducer of that name, 0 to 1.
        concurrency: Attempts in flight, or ``auto``, the default, which finds a vendor's pace.
        judge: The provider that judges.
        baseline: The run to compare with: a ``SuiteRun``, an id, ``"latest"``, ``"tag:NAME"`` or an export's path.
        confirm: With ``baseline``, draw more attempts for the cases that look broken, and name those that are.
            By default this is done if there is a policy, and the baseline has enough samples.
        reuse: A run, named in the same way, whose recorded calls answer those that are the same.
        offline: With ``reuse``, make no call at all.
        max_cost: Start no attempt once model and judges have cost this many USD.
        executor: A ``concurrent.futures.Executor`` on which to make the attempts.

    Returns:
        The run, whether or not its gate passed.

    Raises:
        AludelError: The suite or an option is wrong, or the run had to stop, as after a wrong key.
    """
    chosen = replace(from_keywords(options, RunOptions, provider, cases), failed=failed)
    if not isinstance(suite, (Suite, str, os.PathLike)):
        raise invalid("'suite' must be a stored Suite or the path of a suite file.")
    if not isinstance(prompt_version, (PromptVersion, str, type(None))):
        raise invalid("'prompt_version' must be a stored version or its id; pass a provider as provider=.")
    if prompt is not None and (prompt_version is not None or isinstance(suite, Suite)):
        raise invalid("'prompt' names one of a suite file's prompts; for a stored one, give only 'prompt_version'.")
    with database_of(repository) as db:
        if isinstance(suite, Suite):
            loaded = LoadedSuite(current(suite))
            if repository is not None and db.path != loaded.suite.db.path:
                raise invalid("a stored suite runs into the repository that it came from; leave out 'repository'.")
        else:
            loaded = load_file(db, suite, LoadOptions(provider, prompt, any_prompt=prompt_version is not None))
        if prompt_version is not None:
            version_id = prompt_version if isinstance(prompt_version, str) else prompt_version.id
            loaded = replace(loaded, prompt=catalog.get_prompt_version(loaded.suite.db, version_id))
        return SuiteRun(running.start(loaded, chosen))


def run_cases(
    provider: ProviderSpec | None,
    cases: Iterable[Any] | FilePath,
    *,
    name: str | None = None,
    prompt: PromptSpec | None = None,
    assertions: Sequence[Assertion] | None = None,
    policy: Mapping[str, Any] | None = None,
    failed: RunReference | None = None,
    repository: Repository | FilePath | None = None,
    **options: Unpack[RunOptions],
) -> SuiteRun:
    """Run cases with no suite file.

    Args:
        provider: What to test: a callable, ``"type:model"``, a mapping or a ``Provider``; or ``"recorded"``, to score
            the ``output`` that each case brings.
        cases: ``Case`` objects, mappings with the same keys or ``(input, expected)`` pairs; or a table, as its
            path or as a mapping with ``file``, ``columns``, ``header`` and ``encoding``.
        name: The suite's name in reports and in the history; by default the table's, or ``cases``.
        prompt: A template, or a mapping with ``template`` and ``system``; by default ``{{input}}``.
        assertions: Checks for every case.
        policy: The rules that decide the gate; by default every case must pass.
        repository: Where to store the run; by default it stays in memory.
        options: As for ``run_suite``, like ``failed``.

    Returns:
        The run, whether or not its gate passed.

    Raises:
        AludelError: A case or an option is wrong, or the run had to stop, as after a wrong key.
    """
    chosen = replace(from_keywords(options, RunOptions, provider), failed=failed)
    suite = suite_of(cases, prompt, assertions, policy, name)
    with database_of(MEMORY if repository is None else repository) as db:
        return SuiteRun(running.start(store_suite(db, suite, None, LoadOptions(provider)), chosen))


def run_matrix(
    suite: FilePath,
    *,
    providers: Sequence[ProviderSpec] | None = None,
    prompts: Sequence[str] | None = None,
    cases: Sequence[str] | None = None,
    repository: Repository | FilePath | None = None,
    **options: Unpack[RunOptions],
) -> Json:
    """Run each prompt on each provider, and store each cell as a run. All are checked before the first call.

    Args:
        suite: The path of a suite file or a table.
        providers: What to test; by default the file's provider.
        prompts: Names under the file's ``prompts``; by default all of them.
        options: As for ``run_suite``, like ``cases`` and ``repository``. ``max_cost`` covers the whole matrix.

    Returns:
        A mapping whose ``status`` is ``passed`` if every cell passed, with the ``cells`` and the ``cases``.

    Raises:
        AludelError: The suite, a provider or an option is wrong. A cell that has to stop raises nothing.
    """
    from .reports.matrix import as_json

    chosen = from_keywords(options, RunOptions, None, cases)
    specs, names = values.sequence(providers or [], "'providers'"), values.sequence(prompts or [], "'prompts'")
    if not isinstance(suite, (str, os.PathLike)):
        raise invalid("'suite' must be the path of a suite file or a table.")
    with database_of(repository) as db:

        def load(spec: Any, name: str | None) -> LoadedSuite:
            return load_file(db, suite, LoadOptions(spec, name, any_prompt=True))

        found: Json = to_json(as_json(matrix.run(load, specs, names, chosen)))
        return found


def calibrate(
    cases: Iterable[Any] | FilePath,
    *,
    assertions: Sequence[Assertion] | None = None,
    prompt: PromptSpec | None = None,
    minimum_kappa: float = 0.6,
    repository: Repository | FilePath | None = None,
    **options: Unpack[CalibrateOptions],
) -> Calibration:
    """Run checks on logged outputs whose ``label`` says whether each should pass, and measure the agreement.

    Args:
        cases: As for ``run_cases``, each with an ``output`` and a ``label``. No check sees the label.
        assertions: The checks to measure; by default each case's own, and the one that ``expected`` implies.
        prompt: The template that the outputs answered; by default ``{{input}}``.
        minimum_kappa: The least Cohen's kappa with which the ``status`` is ``passed``.
        repository: Where to store the run; by default ``$ALUDEL_DB``, else ``.aludel/aludel.db``.
        options: ``judge``, ``reuse``, ``offline``, ``max_cost``, ``concurrency``, ``executor``, ``where`` and ``tag``.

    Returns:
        A mapping with the ``status``, the four counts, ``agreement``, ``kappa`` and the ``disagreements``.

    Raises:
        AludelError: A case, a label or an option is wrong, or the run had to stop, as after a wrong key.
    """
    chosen = from_keywords(options, CalibrateOptions, None)
    with database_of(repository) as db:
        loaded = store_suite(db, suite_of(cases, prompt, assertions), None, LoadOptions("recorded", labelled=True))
        _, found = running.calibrate(loaded, chosen, minimum_kappa)
        return found


def audit(
    suite: FilePath,
    *,
    provider: ProviderSpec | None = None,
    prompt: str | None = None,
    cases: Sequence[str] | None = None,
    **options: Unpack[AuditOptions],
) -> Audit:
    """Tell whether a suite would notice a useless app. Only its judges are called, and no run is stored.

    Args:
        suite: The path of a suite file or a table.
        provider: ``"recorded"``, to read a table as a log.
        options: ``judge``, ``max_cost``, ``concurrency`` and ``where``, as for ``run_suite``.

    Returns:
        A mapping with the ``status``, the ``decoys`` and the ``weak`` cases.

    Raises:
        AludelError: The suite or an option is wrong.
    """
    chosen = from_keywords(options, AuditOptions, None, cases)
    if not isinstance(suite, (str, os.PathLike)):
        raise invalid("'suite' must be the path of a suite file or a table.")
    with closing(Database(SCRATCH)) as db:
        return auditing.audit(load_file(db, suite, LoadOptions(provider, prompt)), chosen).report


def compare(baseline: RunReference, run: RunReference, *, alpha: float | None = None) -> ComparisonJson:
    """Tell whether ``run`` passes less often than ``baseline`` by more than chance.

    Args:
        baseline: The older run: a ``SuiteRun``, an id in the default database, or the path of an export.
        run: The newer one, named in the same way.
        alpha: How often the test may call an unchanged app regressed; by default 0.05, or the run's own if it was
            confirmed against this baseline.

    Returns:
        A mapping with the ``verdict``, its ``reason`` and ``p_value``, and the ids of the cases that changed.

    Raises:
        AludelError: A run cannot be found or read.
    """
    with closing(existing(None)) as db:
        newer = find_run(db, run)
        older = earlier_runs.find(db, None, baseline, newer.header, as_baseline=True)
        compared: ComparisonJson = earlier_runs.compare(newer, older, alpha).to_json()
        return compared


def retry(
    run: SuiteRun | str,
    *,
    cases: Sequence[str] | None = None,
    provider: ProviderSpec | None = None,
    repository: Repository | FilePath | None = None,
    **options: Unpack[RetryOptions],
) -> SuiteRun:
    """Make the attempts of a run that are missing or errored, and decide it again.

    Args:
        run: The run, or its id.
        cases: The ids of cases to draw anew in full instead.
        provider: The run's own provider again. Only a callable with no import path has to be passed.
        repository: Where the id is looked up.
        options: ``concurrency``, ``judge``, ``reuse``, ``offline``, ``max_cost`` and ``executor``.

    Returns:
        The run as it stands now.

    Raises:
        AludelError: The run is unknown, came from an export or a merge, or had to stop again.
    """
    chosen = from_keywords(options, RetryOptions, provider, cases)
    with database_of(repository) as db:
        return SuiteRun(running.resume(find_run(db, run), chosen))


def run_prompt(
    prompt: PromptVersion | str,
    providers: Sequence[ProviderSpec],
    *,
    variables: Mapping[str, Any] | None = None,
    repository: Repository | FilePath | None = None,
) -> Json:
    """Ask several providers one prompt, check nothing, and store the answers.

    Args:
        prompt: A template, or a stored prompt version.
        providers: Who to ask. One that fails does not lose the others.
        variables: Values for the template.
        repository: Where to store the answers; by default ``$ALUDEL_DB``, else ``.aludel/aludel.db``.

    Returns:
        A mapping with the run's ``id`` and ``status``, and each provider's answer under ``results``.

    Raises:
        AludelError: A provider or a variable is wrong.
    """
    with database_of(repository) as db:
        found: Json = to_json(prompting.run(db, prompt, providers, variables))
        return found
