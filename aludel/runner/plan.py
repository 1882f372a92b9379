"""Fix all that a run is made of, and check it, before anything is called: for a new run, and for a retry."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

from ..core import Json
from ..core.errors import AludelError, invalid
from ..core.safe_text import quote
from ..core.user_code import is_label
from ..gates.runs import DecidedRun
from ..providers import queries, spec
from ..providers.digests import digest, dumps
from ..providers.import_paths import isolated_imports
from ..providers.spec import Provider
from ..records.cases import StoredCase
from ..records.ids import now
from ..records.runs import Git, MatrixPlace, PromptVersion, RunHeader, Selection, Shard
from ..repository import catalog, runs, writers
from ..repository.catalog import CaseSet, StoredSuite
from ..repository.database import MEMORY, Database
from ..repository.stored_run import StoredRun, in_database
from ..suites.reading import LoadOptions
from . import checkout, earlier_runs, rounds
from .loading import LoadedSuite, load_file
from .options import Options, ProviderSpec
from .scheduler import Scheduler
from .selection import digest_of, require_ids, select
from .setup import Setup, fixed, set_up


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    """A run that is ready to be executed. Its scheduler is connected, and must be closed."""

    db: Database
    cases: CaseSet
    options: Options
    scheduler: Scheduler
    attempts: int  # How many are to be made, not counting those that confirm a regression.
    baseline: earlier_runs.Counted | None = None
    retried: StoredRun | None = None  # The run that a retry goes on with.
    retried_at: str | None = None
    redrawn: Collection[str] = ()  # The ids of the cases that a retry draws anew.
    code_folders: list[str] | None = None  # Where its own code is, if that must be kept from other suites.

    @property
    def header(self) -> RunHeader:
        return self.scheduler.setup.header

    def own_code(self) -> AbstractContextManager[None]:
        """Within this, the suite's imports find its own modules."""
        return nullcontext() if self.code_folders is None else isolated_imports(self.header.root, self.code_folders)

    def close(self) -> None:
        self.scheduler.close()


def plan_run(
    loaded: LoadedSuite, options: Options, *, git: Git | None = None, matrix: MatrixPlace | None = None
) -> RunPlan:
    """Plan a new run. ``matrix`` is its place in one, if it is a cell."""
    suite, db = loaded.suite, loaded.suite.db
    writers.hold(db, suite.cases.key)
    setup = set_up(suite.name, suite.settings, _prompt(loaded), loaded.provider, suite.functions, options, os.getcwd())
    header = replace(setup.header, policy=suite.policy, git=git, matrix=matrix, content=_content(suite))
    failed = None if options.failed is None else earlier_runs.find_failed(db, header, options.failed)
    selected, selection = select(partial(catalog.read_cases, db, suite.cases), options, failed)
    chosen = catalog.add_cases(db, selected) if selection else suite.cases
    header = replace(header, selection=selection)
    cases = partial(catalog.read_cases, db, chosen)
    confirm = options.confirm
    if confirm is None and (suite.policy is None or header.is_log or options.offline):
        confirm = False
    if baseline := earlier_runs.baseline(db, header, options.baseline, cases, confirm):
        header = baseline.named_in(header)
    if options.shard:
        index, count = options.shard
        # The digest of all the cases is how the shards of one suite know each other.
        whole = digest_of(cases(), digest(header.judge))
        part = Shard(index=index, count=count, total=chosen.size, digest=whole)
        header = replace(header, selection={**(selection or Selection()), "shard": part})
        chosen = catalog.add_cases(db, islice(cases(), index - 1, None, count))
    scheduler = _scheduler(db, replace(setup, header=header), options, catalog.one_of_each_kind(db, chosen))
    code = checkout.code_of(setup, git)  # The callback is imported by now.
    scheduler.setup = replace(setup, header=replace(header, code=code))
    attempts = chosen.size * header.sampling.samples
    return RunPlan(db=db, cases=chosen, options=options, scheduler=scheduler, attempts=attempts, baseline=baseline)


def _scheduler(db: Database, setup: Setup, options: Options, cases: Iterable[StoredCase]) -> Scheduler:
    recording = earlier_runs.recording(db, setup.header, options.reuse)
    return Scheduler(setup, options, cases, recording, partial(catalog.get_blob, db), partial(catalog.get_provider, db))


def plan_retry(earlier: DecidedRun, options: Options) -> RunPlan | None:
    """Go on with a run as its header says, whatever has become of its suite. ``None`` if its verdict stands."""
    if earlier.header.origin != "run":
        raise invalid("An export or a merged run cannot be retried; retry the run in the database that made it.")
    run, named = runs.refresh(in_database(earlier)), set(options.case or ())
    header = run.header
    _read_queries(run)
    provider = _retry_provider(header.provider_spec, options.provider, "provider")
    judge = _retry_provider(header.judge, options.judge, "judge") if header.judge else None
    require_ids(named, run.read_cases())
    attempts = sum(len(wanted) for _, wanted in rounds.planned(run, named))
    confirms = bool(header.confirm)
    if earlier.outcome.finished and not attempts and (earlier.ok or not confirms):
        return None
    if earlier.outcome.warnings or header.warnings:
        hint = "run its suite again with eval, which also takes --case"
        raise invalid(f"An earlier release warned that this run rests on thin evidence; {hint}.")
    setup = Setup(header, provider, judge, run.functions, fixed(options.concurrency or header.concurrency))
    cases = run.read_cases() if confirms else (row.case for row, _ in rounds.planned(run, named))
    return RunPlan(
        db=run.db,
        cases=run.cases,
        options=options,
        scheduler=_scheduler(run.db, setup, options, cases),
        attempts=attempts,
        retried=run,
        retried_at=now(),
        redrawn=named,
    )


def _content(suite: StoredSuite) -> str | None:
    """A digest of cases that come from a function, since one function may run several lists."""
    if suite.db.path == MEMORY or "::" not in suite.settings.get("home", ""):
        return None
    return digest_of(catalog.read_cases(suite.db, suite.cases), "")


def _prompt(loaded: LoadedSuite) -> PromptVersion:
    """The prompt version that was chosen, or else the file's, or else the newest."""
    suite, chosen = loaded.suite, loaded.prompt
    if chosen is None and "prompt_version_id" in suite.settings:
        chosen = catalog.get_prompt_version(suite.db, suite.settings["prompt_version_id"])
    chosen = chosen or catalog.prompt_versions(suite.db, suite.prompt_id)[-1]
    if chosen.prompt_id != suite.prompt_id:
        message = f"That is a version of {quote(chosen.name)}; choose one of the prompt that {quote(suite.name)} uses."
        raise AludelError("prompt_version_mismatch", message)
    return chosen


def _read_queries(run: StoredRun) -> None:
    """An address's query is not stored. Reading the suite's file again makes it known to this process."""
    file = run.header.source["file"]
    if file and any(
        queries.HIDDEN in dumps(part.to_json())
        for part in chain[RunHeader | StoredCase]([run.header], run.read_cases())
    ):
        load_options = LoadOptions(Provider(**run.header.provider_spec), any_prompt=True)
        with closing(Database(MEMORY)) as db, suppress(AludelError):  # A provider that still lacks it says so.
            load_file(db, os.path.join(run.header.root, file), load_options)


def _retry_provider(stored: Json, given: ProviderSpec | None, role: str) -> Provider:
    """The run's own provider. It may be passed again, but not swapped: the run would no longer be what it says."""
    own = Provider(**stored)
    provider = own if given is None else spec.parse(given)
    nameless = is_label(own.model) and spec.traits(provider).runs_user_code
    keys = ("version",) if nameless else ("type", "model", "config", "body", "version", "output")
    if any(getattr(provider, key) != getattr(own, key) for key in keys):
        raise invalid(f"This run's {role} is {quote(own.name)}; to try another, start a new run.")
    return provider
