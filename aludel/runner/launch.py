"""Start a run: choose what it is made of, check that, and fix it in the run's header."""

from __future__ import annotations

from contextlib import closing

from .. import sampling
from ..errors import AludelError, invalid
from ..files.suites import Target
from ..plugins import Function
from ..providers import spec
from ..providers.spec import Provider
from ..records import Json, PromptVersion
from ..repository import catalog, runs
from ..repository.catalog import Snapshot
from ..repository.runs import SuiteRun
from ..text import quote
from . import preflight
from .attempt import Plan, Worker
from .execution import DEFAULT_CONCURRENCY, Execution
from .options import Options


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
    header: Json = {
        "suite": {"id": suite.id, "name": suite.name},
        "prompt_version": _prompt(target.snapshot, target.prompt),
        "provider": spec.identity(provider),
        "provider_spec": spec.definition(provider),
        "judge": judge and spec.definition(judge),
        "policy": policy,
        "sampling": sampling.check(settings.get("sampling", {}), vars(options)),
        "selection": None,
        "concurrency": options.concurrency or settings.get("concurrency"),
        "folder": settings.get("folder", ""),
        "origin": "run",
    }
    with closing(Worker(plan_for(header, provider, judge, suite._functions))) as worker:
        preflight.inspect(worker, catalog.read_cases(db, cases), db)
        catalog.add_provider(db, provider)
        return Execution(runs.start(db, header, cases), worker, options).finish()


def plan_for(header: Json, provider: Provider, judge: Provider | None, functions: dict[str, Function]) -> Plan:
    connections = header["concurrency"] or DEFAULT_CONCURRENCY
    return Plan(provider, header["prompt_version"], judge, {}, header["folder"], functions, connections)
