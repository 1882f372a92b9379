"""Start a run, fixing all that it is made of in its header; or go on with one."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from typing import Any

from .. import sampling
from ..errors import AludelError, invalid
from ..files.suites import Target
from ..plugins import Function, is_label
from ..providers import spec
from ..providers.spec import Provider
from ..records import Json, PromptVersion
from ..repository import catalog, runs
from ..repository.catalog import Snapshot
from ..repository.runs import SuiteRun
from ..text import now, quote
from . import preflight
from .attempt import Plan, Worker
from .execution import DEFAULT_CONCURRENCY, Execution, to_do
from .options import Options
from .selection import require_ids, select


def _prompt(snapshot: Snapshot, chosen: PromptVersion | None) -> Json:
    suite, default = snapshot.suite, snapshot.settings.get("prompt_version_id")
    if chosen is None and default:
        chosen = catalog.get_prompt_version(suite._db, default)
    chosen = chosen or catalog.prompt_versions(suite._db, suite.prompt_id)[-1]
    if chosen.prompt_id != suite.prompt_id:
        message = f"That is a version of {quote(chosen.name)}; choose one of the prompt that {quote(suite.name)} uses."
        raise AludelError("prompt_version_mismatch", message)
    return {key: getattr(chosen, key) for key in ("id", "version", "prompt_id", "name", "template", "system")}


def start(target: Target, options: Options) -> SuiteRun:
    suite, cases, policy, settings = target.snapshot
    db = suite._db
    provider = spec.choose(options.provider, "ALUDEL_PROVIDER", settings.get("providers")) or target.provider
    if provider is None:
        raise invalid("No provider is chosen; give one with --provider, in ALUDEL_PROVIDER or in the suite file.")
    judge = spec.choose(options.judge, "ALUDEL_JUDGE", settings.get("providers"))
    if judge is None and settings.get("judge"):
        judge = Provider(**settings["judge"])
    cases, selection = select(db, cases, options)
    header: Json = {
        "suite": {"id": suite.id, "name": suite.name},
        "prompt_version": _prompt(target.snapshot, target.prompt),
        "provider": spec.identity(provider),
        "provider_spec": spec.definition(provider),
        "judge": judge and spec.definition(judge),
        "policy": policy,
        "sampling": sampling.check(settings.get("sampling", {}), vars(options)),
        "selection": selection,
        "source": settings.get("source", {"file": None, "line": None}),
        "concurrency": options.concurrency or settings.get("concurrency"),
        "folder": settings.get("folder", ""),
        "origin": "run",
    }
    with closing(_worker(header, provider, judge, suite._functions, options)) as worker:
        preflight.inspect(worker, catalog.read_cases(db, cases), db)
        catalog.add_provider(db, provider)
        run = replace(runs.start(db, header, cases), functions=suite._functions)
        return Execution(run, worker, options, cases.size * header["sampling"]["samples"]).finish()


def resume(earlier: SuiteRun, options: Options) -> SuiteRun:
    """Go on with a run as its header says, whatever has become of its suite since."""
    if earlier._stored.header["origin"] != "run":
        raise invalid("An export or a merged run cannot be retried; retry the run in the database that made it.")
    run, named = runs.refresh(earlier._stored), set(options.case or ())
    provider = _again(run.header["provider_spec"], options.provider, "provider")
    judge = _again(run.header["judge"], options.judge, "judge") if run.header["judge"] else None
    require_ids(named, catalog.read_cases(run.db, run.cases))
    with closing(_worker(run.header, provider, judge, run.functions, options)) as worker:
        preflight.inspect(worker, (row.case for row, _ in to_do(run, named)), run.db)
        attempts = sum(len(wanted) for _, wanted in to_do(run, named))
        return Execution(run, worker, options, attempts, now()).finish(named)


def _again(stored: Json, given: Any, role: str) -> Provider:
    """The run's own provider. It may be passed again, but not swapped: the run would no longer be what it says."""
    own = Provider(**stored)
    provider = own if given is None else spec.parse(given)
    nameless = is_label(own.model) and provider.type == "callback"
    if not nameless and any(getattr(provider, key) != getattr(own, key) for key in ("type", "model", "config")):
        raise invalid(f"This run's {role} is {quote(own.name)}; to try another, start a new run.")
    return provider


def _worker(
    header: Json, provider: Provider, judge: Provider | None, functions: dict[str, Function], options: Options
) -> Worker:
    connections = options.concurrency or header["concurrency"] or DEFAULT_CONCURRENCY
    return Worker(Plan(provider, header["prompt_version"], judge, {}, header["folder"], functions, connections))
