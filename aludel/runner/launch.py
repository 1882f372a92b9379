"""Start a run: choose what it is made of, check that, and fix it in the run's header."""

from __future__ import annotations

import os
from contextlib import closing
from typing import Any

from .. import sampling
from ..errors import AludelError, invalid
from ..files.suites import Target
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


def choose(given: Any, variable: str, settings: Json) -> Provider | None:
    """The provider from a flag or an argument, else from the environment."""
    given = os.environ.get(variable, "").strip() or None if given is None else given
    return None if given is None else spec.parse(given, settings.get("providers"))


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
    provider = choose(options.provider, "ALUDEL_PROVIDER", settings) or target.provider
    if provider is None:
        raise invalid("No provider is chosen; give one with --provider, in ALUDEL_PROVIDER or in the suite file.")
    header: Json = {
        "suite": {"id": suite.id, "name": suite.name},
        "prompt_version": _prompt(target.snapshot, target.prompt),
        "provider": spec.identity(provider),
        "provider_spec": spec.definition(provider),
        "policy": policy,
        "sampling": sampling.check(settings.get("sampling", {}), vars(options)),
        "selection": None,
        "concurrency": options.concurrency or settings.get("concurrency"),
        "folder": settings.get("folder", ""),
        "origin": "run",
    }
    plan = Plan(
        provider,
        header["prompt_version"],
        header["folder"],
        suite._functions,
        header["concurrency"] or DEFAULT_CONCURRENCY,
    )
    with closing(Worker(plan)) as worker:
        preflight.inspect(worker, catalog.read_cases(db, cases))
        catalog.add_provider(db, provider)
        return Execution(runs.start(db, header, cases), worker, options).finish()
