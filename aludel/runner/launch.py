"""Start a run, fixing all that it is made of in its header; or go on with one."""

from __future__ import annotations

import os
from contextlib import closing
from dataclasses import replace
from typing import Any

from ..errors import AludelError, invalid
from ..errors.safe_text import quote
from ..gates import cautions, sampling
from ..inputs.user_code import Function, is_label
from ..providers import spec
from ..providers.spec import Provider
from ..records import Json
from ..records.ids import dumps, now
from ..records.runs import PromptVersion, RunHeader, RunPrompt
from ..repository import catalog, runs
from ..repository.catalog import Snapshot
from ..repository.database import Database
from ..repository.stored_run import DecidedRun
from ..repository.suite_run import SuiteRun, unwrap
from . import preflight
from .execution import DEFAULT_CONCURRENCY, Execution, to_do
from .options import Options
from .recording import Recording
from .selection import require_ids, select, shard
from .targets import Target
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


def _earlier_run(db: Database, suite_id: str, given: Any) -> DecidedRun:
    """The run that ``baseline`` or ``reuse`` names."""
    if isinstance(given, SuiteRun):
        return unwrap(given)
    if not isinstance(given, (str, os.PathLike)):
        raise invalid("A run must be a SuiteRun, an id, latest, or the path of an export.")
    if given != "latest":
        from ..repository.export_reader import find_run

        return find_run(db, os.fspath(given))
    latest = next(runs.whole(db, "suite_id", suite_id), None)
    if latest is None:
        message = "This suite has no whole, finished run yet; run it once, or name an export."
        raise AludelError("suite_run_not_found", message)
    return latest


def keep_baseline(db: Database, header: RunHeader, given: Any) -> None:
    """Store the baseline's counts and name them in the header, so that the run can be decided again without it."""
    if given is None:
        return
    baseline = _earlier_run(db, header["suite"]["id"], given)
    header["baseline"] = catalog.add_blob(db, dumps(baseline.as_baseline()).encode())
    if given == "latest" and not baseline.ok:
        header["warnings"]["baseline_failed"] = cautions.BASELINE_FAILED.format(run=baseline.id)


def _recording(db: Database, suite_id: str, options: Options) -> Recording | None:
    return None if options.reuse is None else Recording(_earlier_run(db, suite_id, options.reuse))


def start(target: Target, options: Options) -> DecidedRun:
    suite, db, settings = target.suite, target.suite.db, target.suite.settings
    provider = spec.choose(options.provider, "ALUDEL_PROVIDER", settings.get("providers")) or target.provider
    if provider is None:
        raise invalid("No provider is chosen; give one with --provider, in ALUDEL_PROVIDER or in the suite file.")
    judge = spec.choose(options.judge, "ALUDEL_JUDGE", settings.get("providers"))
    if judge is None and (of_the_file := settings.get("judge")):
        judge = Provider(**of_the_file)
    cases, selection = select(db, suite.cases, options)
    if options.shard:
        cases, part = shard(db, cases, *options.shard, spec.definition(judge) if judge else None)
        selection = selection or {}
        selection["shard"] = part
    header: RunHeader = {
        "suite": {"id": suite.id, "name": suite.name},
        "prompt_version": _prompt(suite, target.prompt),
        "provider": spec.identity(provider),
        "provider_spec": spec.definition(provider),
        "judge": spec.definition(judge) if judge else None,
        "policy": suite.policy,
        "sampling": sampling.check(settings.get("sampling", {}), vars(options)),
        "selection": selection,
        "source": settings.get("source") or {"file": None, "line": None},
        "concurrency": options.concurrency or settings.get("concurrency"),
        "folder": settings.get("folder", ""),
        "baseline": None,
        "root": os.getcwd(),
        "origin": "run",
        "strict": settings.get("strict", False) if options.strict is None else options.strict,
        "warnings": dict(settings.get("warnings", {})),
    }
    if spec.traits(provider).answers_from_case and header["sampling"]["samples"] > 1:
        raise invalid("A log has one output for each case, so more samples would only repeat it; set samples to 1.")
    keep_baseline(db, header, options.baseline)
    with db.kept_open(), closing(_worker(header, provider, judge, suite.functions, options)) as worker:
        preflight.inspect(worker, catalog.read_cases(db, cases), db, options)
        execution = Execution(worker, options, _recording(db, suite.id, options))
        catalog.add_provider(db, provider)
        run = replace(runs.start(db, header, cases), functions=suite.functions)
        return execution.finish(run, cases.size * header["sampling"]["samples"])


def resume(earlier: DecidedRun, options: Options) -> DecidedRun:
    """Go on with a run as its header says, whatever has become of its suite since."""
    if earlier.header["origin"] != "run":
        raise invalid("An export or a merged run cannot be retried; retry the run in the database that made it.")
    run, named = runs.refresh(earlier.stored), set(options.case or ())
    provider = _again(run.header["provider_spec"], options.provider, "provider")
    judge = _again(run.header["judge"], options.judge, "judge") if run.header["judge"] else None
    require_ids(named, catalog.read_cases(run.db, run.cases))
    with run.db.kept_open(), closing(_worker(run.header, provider, judge, run.functions, options)) as worker:
        with run.db.write():  # A database that cannot be written shows now, before any call.
            pass
        preflight.inspect(worker, (row.case for row, _ in to_do(run, named)), run.db, options)
        attempts = sum(len(wanted) for _, wanted in to_do(run, named))
        is_of_first_release = "strict" not in run.header
        if is_of_first_release and not attempts and earlier.outcome["finished"]:  # Its verdict stands.
            return runs.get(run.db, run.id)
        execution = Execution(worker, options, _recording(run.db, run.header["suite"]["id"], options), now())
        return execution.finish(run, attempts, named)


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
