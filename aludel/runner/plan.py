"""Start a run, fixing all that it is made of in its header; or go on with one."""

from __future__ import annotations

import os
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from ..errors import AludelError, invalid
from ..errors.safe_text import flatten, quote
from ..gates import sampling
from ..inputs.user_code import Function, is_label
from ..providers import queries, spec
from ..providers.spec import Provider
from ..records import Json
from ..records.ids import digest, dumps, now
from ..records.runs import MatrixPlace, PromptVersion, RunHeader, RunPrompt, Selection
from ..repository import catalog, runs, writers
from ..repository.catalog import Snapshot
from ..repository.database import MEMORY, Database
from ..repository.stored_run import DecidedRun, StoredRun, home
from ..suites.reading import Purpose
from . import checkout, earlier_runs, preflight, rounds
from .budget import Budget
from .loading import LoadedSuite, load_file
from .options import Options
from .run import DEFAULT_CONCURRENCY, Execution
from .selection import require_ids, select, shard
from .worker import Plan, Worker


def _prompt(suite: Snapshot, chosen: PromptVersion | None) -> RunPrompt:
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


def _header(target: LoadedSuite, options: Options, provider: Provider, judge: Provider | None, root: str) -> RunHeader:
    suite, settings = target.suite, target.suite.settings
    return {
        "suite": {"id": suite.id, "name": suite.name},
        "prompt_version": _prompt(suite, target.prompt),
        "provider": spec.identity(provider),
        "provider_spec": spec.definition(provider),
        "judge": spec.definition(judge) if judge else None,
        "policy": suite.policy,
        "sampling": sampling.check(settings.get("sampling", {}), vars(options)),
        "selection": None,
        "source": settings.get("source") or {"file": None, "line": None},
        "concurrency": options.concurrency or settings.get("concurrency"),
        "folder": settings.get("folder", ""),
        "baseline": None,
        "root": root,
        "home": settings.get("home"),
        "origin": "run",
        "git": None,
        "tags": options.tag,
        "confirm": None,
    }


class Launch:
    """A new run that has been checked, and is not yet stored. Close it to let go of its connections.

    ``root`` is where its import paths start. The cells of a matrix have a ``place`` in it, and share a ``budget``.
    """

    def __init__(
        self,
        target: LoadedSuite,
        options: Options,
        root: str,
        place: MatrixPlace | None = None,
        budget: Budget | None = None,
    ) -> None:
        self._suite, db, settings = target.suite, target.suite.db, target.suite.settings
        self._writing = ExitStack()
        writers.hold(db, target.suite.cases.key)
        provider = spec.choose(options.provider, "ALUDEL_PROVIDER", settings.get("providers")) or target.provider
        if provider is None and (named := settings.get("providers")):
            raise invalid(f"No provider is chosen; give --provider one of the file's: {flatten(', '.join(named))}.")
        if provider is None:
            raise invalid("No provider is chosen; give one with --provider, in ALUDEL_PROVIDER or in the suite file.")
        judge = spec.choose(options.judge, "ALUDEL_JUDGE", settings.get("providers"))
        if judge is None and (of_the_file := settings.get("judge")):
            judge = Provider(**of_the_file)
        self.header = header = _header(target, options, provider, judge, root)
        if spec.traits(provider).answers_from_case and header["sampling"]["samples"] > 1:
            raise invalid("A log has one output for each case, so more samples would only repeat it; set samples to 1.")
        if spec.traits(provider).answers_from_case and options.confirm:
            raise invalid("A log has one output for each case, so --confirm has nothing to draw; leave it out.")
        if place:
            header["matrix"] = place
        if db.path != MEMORY and home(header)[1]:  # One function may run several lists.
            header["content"] = ""
            for case in catalog.read_cases(db, target.suite.cases):
                header["content"] = digest([header["content"], {**case, "file": None, "line": None}])
        self.cases, header["selection"] = select(db, target.suite.cases, options)
        chosen = partial(catalog.read_cases, db, self.cases)
        self._baseline = earlier_runs.baseline(db, header, options.baseline, chosen, options.confirm)
        if options.shard:
            self.cases, part = shard(db, self.cases, *options.shard, header["judge"])
            header["selection"] = {**(header["selection"] or Selection()), "shard": part}
        self._worker = _worker(header, provider, judge, target.suite.functions, options)
        try:
            preflight.inspect(self._worker, catalog.one_of_each_kind(db, self.cases), db, options)
            recording = earlier_runs.recording(db, header, options.reuse)
            self.execution = Execution(self._worker, options, recording, budget=budget)
        except BaseException:
            self.close()
            raise

    def store(self) -> StoredRun:
        db = self._suite.db
        with db.write():
            catalog.add_provider(db, self._worker.plan.provider)
            run = runs.start(db, self.header, self.cases, self._baseline.counts if self._baseline else None)
            self._run = replace(run, functions=self._suite.functions)
            self._writing.enter_context(writers.writing(db, run.key))
        return self._run

    def finish(self) -> DecidedRun:
        with self._writing:
            run = self.execution.finish(self._run, self.cases.size * self.header["sampling"]["samples"])
        return replace(run, baseline=self._baseline.run if self._baseline else None)

    def close(self) -> None:
        self._writing.close()
        self._worker.close()


def start(target: LoadedSuite, options: Options) -> DecidedRun:
    with target.suite.db.kept_open(), closing(Launch(target.tell(), options, os.getcwd())) as launch:
        launch.header["git"] = checkout.describe(os.getcwd())
        launch.store()
        return launch.finish()


def resume(earlier: DecidedRun, options: Options, budget: Budget | None = None) -> DecidedRun:
    """Go on with a run as its header says, whatever has become of its suite since."""
    if earlier.header["origin"] != "run":
        raise invalid("An export or a merged run cannot be retried; retry the run in the database that made it.")
    db = earlier.stored.db
    with db.kept_open(), writers.writing(db, earlier.stored.key):
        run, named = runs.refresh(earlier.stored), set(options.case or ())
        _read_queries(run)
        provider = _again(run.header["provider_spec"], options.provider, "provider")
        judge = _again(run.header["judge"], options.judge, "judge") if run.header["judge"] else None
        require_ids(named, run.read_cases())
        with closing(_worker(run.header, provider, judge, run.functions, options)) as worker:
            rows = run.rows() if run.header.get("confirm") else (row for row, _ in rounds.planned(run, named))
            preflight.inspect(worker, (row.case for row in rows), run.db, options)
            attempts = sum(len(numbers) for _, numbers in rounds.planned(run, named))
            may_confirm = run.header.get("confirm") and not earlier.ok
            if earlier.outcome["finished"] and not (attempts or may_confirm):  # Its verdict stands.
                return runs.get(run.db, run.id)
            if earlier.outcome["warnings"]:
                cure = f"start a new run, with --reuse {run.id} to save its calls"
                raise invalid(f"An earlier release warned that this run rests on thin evidence; {cure}.")
            recording = earlier_runs.recording(run.db, run.header, options.reuse)
            return Execution(worker, options, recording, now(), budget).finish(run, attempts, named)


def _read_queries(run: StoredRun) -> None:
    """An address's query is not stored. Reading the suite's file again makes it known to this process."""
    file = run.header["source"]["file"]
    if file and any(queries.HIDDEN in dumps(part) for part in chain([run.header], run.read_cases())):
        purpose = Purpose(Provider(**run.header["provider_spec"]), any_prompt=True)
        with closing(Database(MEMORY)) as db, suppress(AludelError):  # A provider that still lacks it says so.
            load_file(db, os.path.join(run.header["root"], file), purpose)


def _again(stored: Json, given: Any, role: str) -> Provider:
    """The run's own provider. It may be passed again, but not swapped: the run would no longer be what it says."""
    own = Provider(**stored)
    provider = own if given is None else spec.parse(given)
    nameless = is_label(own.model) and spec.traits(provider).runs_user_code
    if not nameless and any(getattr(provider, key) != getattr(own, key) for key in ("type", "model", "config", "body")):
        raise invalid(f"This run's {role} is {quote(own.name)}; to try another, start a new run.")
    return provider


def _worker(
    header: RunHeader, provider: Provider, judge: Provider | None, functions: dict[str, Function], options: Options
) -> Worker:
    connections = options.concurrency or header["concurrency"] or DEFAULT_CONCURRENCY
    root = header["root"] if os.path.isdir(header["root"]) else os.getcwd()  # So a retry finds the same code.
    return Worker(Plan(provider, header["prompt_version"], judge, {}, header["folder"], functions, connections, root))
