"""Fix all that a run is made of, and check it, before anything is called: for a new run, and for a retry."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from ..core import Json
from ..core.errors import AludelError, invalid
from ..core.ids import dumps, now
from ..core.safe_text import flatten, quote
from ..core.user_code import Function, is_label
from ..gates import sampling
from ..providers import queries, spec
from ..providers.spec import Provider
from ..records.cases import StoredCase
from ..records.runs import Git, MatrixPlace, RunHeader, RunPrompt, Selection
from ..repository import catalog, runs, writers
from ..repository.catalog import CaseSet, StoredSuite
from ..repository.database import MEMORY, Database
from ..repository.stored_run import DecidedRun, StoredRun
from ..suites.reading import Purpose
from . import earlier_runs, preflight, rounds
from .clients import Clients, Setup
from .loading import LoadedSuite, load_file
from .options import Options, ProviderSpec
from .pool import Dispatcher
from .reuse import Recording
from .selection import digest_of, require_ids, select, shard

DEFAULT_CONCURRENCY = 8


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    """A run that is ready to be executed. Its clients are connected, and it is closed once it has run."""

    db: Database
    header: RunHeader
    cases: CaseSet
    options: Options
    clients: Clients
    dispatcher: Dispatcher | None
    recording: Recording | None
    attempts: int  # How many are to be made, not counting those that confirm a regression.
    baseline: earlier_runs.Counted | None = None
    retried: StoredRun | None = None  # The run that a retry goes on with.
    retried_at: str | None = None
    redrawn: Collection[str] = ()  # The ids of the cases that a retry draws anew.

    def threads(self) -> int:
        """How many attempts are in flight; 0 makes them in the caller's thread."""
        chosen, clients = self.options.concurrency or self.header.concurrency, self.clients
        if not self.dispatcher:
            if self.options.offline:
                return 0
            wants_caller = clients.client(clients.setup.provider).wants_callers_thread
            if clients.traits.answers_from_case:  # A log waits only for its judges.
                wants_caller = clients.all_want_callers_thread()
            if wants_caller and chosen in (None, 1):
                return 0
        return chosen or DEFAULT_CONCURRENCY

    def close(self) -> None:
        if self.dispatcher:
            self.dispatcher.close()
        self.clients.close()


def plan_run(
    loaded: LoadedSuite,
    options: Options,
    *,
    root: str | None = None,
    git: Git | None = None,
    matrix: MatrixPlace | None = None,
) -> RunPlan:
    """``root`` is where import paths start, by default the working directory. ``matrix`` is a cell's place in one."""
    suite, db, settings = loaded.suite, loaded.suite.db, loaded.suite.settings
    root = root or os.getcwd()
    writers.hold(db, suite.cases.key)
    provider, judge = _provider(loaded, options), choose_judge(loaded, options.judge)
    prompt, samples = run_prompt(loaded), sampling.check(settings.get("sampling", {}), vars(options))
    if spec.traits(provider).answers_from_case and samples["samples"] > 1:
        raise invalid("A log has one output for each case, so more samples would only repeat it; set samples to 1.")
    if spec.traits(provider).answers_from_case and options.confirm:
        raise invalid("A log has one output for each case, so --confirm has nothing to draw; leave it out.")
    header = RunHeader(
        suite={"id": suite.id, "name": suite.name},
        prompt_version=prompt,
        provider=spec.identity(provider),
        provider_spec=spec.definition(provider),
        judge=spec.definition(judge) if judge else None,
        policy=suite.policy,
        sampling=samples,
        selection=None,
        source=settings.get("source") or {"file": None, "line": None},
        concurrency=options.concurrency or settings.get("concurrency"),
        folder=settings.get("folder", ""),
        root=root,
        home=settings.get("home"),
        origin="run",
        git=git,
        tags=options.tags,
        matrix=matrix,
        content=_content(suite),
    )
    failed = None if options.failed is None else earlier_runs.find_failed(db, header, options.failed)
    chosen, selection = select(db, suite.cases, options, failed)
    header = replace(header, selection=selection)
    baseline = earlier_runs.baseline(
        db, header, options.baseline, partial(catalog.read_cases, db, chosen), options.confirm
    )
    if baseline:
        header = baseline.named_in(header)
    if options.shard:
        chosen, part = shard(db, chosen, *options.shard, header.judge)
        header = replace(header, selection={**(selection or Selection()), "shard": part})
    setup = _setup(header, provider, judge, suite.functions, options)
    recording = earlier_runs.recording(db, header, options.reuse)
    clients, dispatcher = _connect(setup, catalog.one_of_each_kind(db, chosen), db, options)
    return RunPlan(
        db=db,
        header=header,
        cases=chosen,
        options=options,
        clients=clients,
        dispatcher=dispatcher,
        recording=recording,
        attempts=chosen.size * samples["samples"],
        baseline=baseline,
    )


def plan_retry(earlier: DecidedRun, options: Options) -> RunPlan | None:
    """Go on with a run as its header says, whatever has become of its suite. ``None`` if its verdict stands."""
    if earlier.header.origin != "run":
        raise invalid("An export or a merged run cannot be retried; retry the run in the database that made it.")
    run, named = runs.refresh(earlier.stored), set(options.case or ())
    header = run.header
    _read_queries(run)
    provider = _again(header.provider_spec, options.provider, "provider")
    judge = _again(header.judge, options.judge, "judge") if header.judge else None
    require_ids(named, run.read_cases())
    attempts = sum(len(wanted) for _, wanted in rounds.planned(run, named))
    confirms = bool(header.confirm)
    if earlier.outcome["finished"] and not attempts and (earlier.ok or not confirms):
        return None
    if earlier.outcome["warnings"] or header.warnings:
        cure = f"start a new run, with --reuse {run.id} to save its calls"
        raise invalid(f"An earlier release warned that this run rests on thin evidence; {cure}.")
    setup = _setup(header, provider, judge, run.functions, options)
    recording = earlier_runs.recording(run.db, header, options.reuse)
    cases = run.read_cases() if confirms else (row.case for row, _ in rounds.planned(run, named))
    clients, dispatcher = _connect(setup, cases, run.db, options)
    return RunPlan(
        db=run.db,
        header=header,
        cases=run.cases,
        options=options,
        clients=clients,
        dispatcher=dispatcher,
        recording=recording,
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


def _provider(loaded: LoadedSuite, options: Options) -> Provider:
    named = loaded.suite.settings.get("providers")
    if provider := spec.choose(options.provider, "ALUDEL_PROVIDER", named) or loaded.provider:
        return provider
    if named:
        raise invalid(f"No provider is chosen; give --provider one of the file's: {flatten(', '.join(named))}.")
    raise invalid("No provider is chosen; give one with --provider, in ALUDEL_PROVIDER or in the suite file.")


def choose_judge(loaded: LoadedSuite, given: ProviderSpec | None) -> Provider | None:
    """The judge that was given, or else that of the environment, or else the file's."""
    settings = loaded.suite.settings
    if judge := spec.choose(given, "ALUDEL_JUDGE", settings.get("providers")):
        return judge
    of_the_file = settings.get("judge")
    return Provider(**of_the_file) if of_the_file else None


def run_prompt(loaded: LoadedSuite) -> RunPrompt:
    """The prompt version that was chosen, or else the file's, or else the newest."""
    suite, chosen = loaded.suite, loaded.prompt
    if chosen is None and "prompt_version_id" in suite.settings:
        chosen = catalog.get_prompt_version(suite.db, suite.settings["prompt_version_id"])
    chosen = chosen or catalog.prompt_versions(suite.db, suite.prompt_id)[-1]
    if chosen.prompt_id != suite.prompt_id:
        message = f"That is a version of {quote(chosen.name)}; choose one of the prompt that {quote(suite.name)} uses."
        raise AludelError("prompt_version_mismatch", message)
    return {
        "id": chosen.id,
        "version": chosen.version,
        "prompt_id": chosen.prompt_id,
        "name": chosen.name,
        "template": chosen.template,
        "system": chosen.system,
    }


def _read_queries(run: StoredRun) -> None:
    """An address's query is not stored. Reading the suite's file again makes it known to this process."""
    file = run.header.source["file"]
    if file and any(queries.HIDDEN in dumps(vars(part)) for part in chain([run.header], run.read_cases())):
        purpose = Purpose(Provider(**run.header.provider_spec), any_prompt=True)
        with closing(Database(MEMORY)) as db, suppress(AludelError):  # A provider that still lacks it says so.
            load_file(db, os.path.join(run.header.root, file), purpose)


def _again(stored: Json, given: ProviderSpec | None, role: str) -> Provider:
    """The run's own provider. It may be passed again, but not swapped: the run would no longer be what it says."""
    own = Provider(**stored)
    provider = own if given is None else spec.parse(given)
    nameless = is_label(own.model) and spec.traits(provider).runs_user_code
    keys = ("version",) if nameless else ("type", "model", "config", "body", "version")
    if any(getattr(provider, key) != getattr(own, key) for key in keys):
        raise invalid(f"This run's {role} is {quote(own.name)}; to try another, start a new run.")
    return provider


def _setup(
    header: RunHeader, provider: Provider, judge: Provider | None, functions: dict[str, Function], options: Options
) -> Setup:
    return Setup(
        provider=provider,
        prompt=header.prompt_version,
        judge=judge,
        folder=header.folder,
        root=header.root if os.path.isdir(header.root) else os.getcwd(),  # So a retry finds the same code.
        functions=functions,
        connections=options.concurrency or header.concurrency or DEFAULT_CONCURRENCY,
    )


def _connect(
    setup: Setup, cases: Iterable[StoredCase], db: Database, options: Options
) -> tuple[Clients, Dispatcher | None]:
    """Connect all that the cases need, and refuse whatever would make their calls a waste."""
    clients = Clients(setup)
    try:
        preflight.inspect(clients, cases, db, options)
        return clients, None if options.executor is None else Dispatcher(options.executor, setup)
    except BaseException:
        clients.close()
        raise
