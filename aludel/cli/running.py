"""The commands that load suites and call models."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import fields

from ..errors import invalid
from ..files.suites import load_file
from ..providers import spec
from ..reports.envelope import stream_json
from ..repository import catalog
from ..repository.database import Database, locate
from ..runner import launch
from ..runner.options import Options
from .output import Terminal
from .reading import gate


def _options(args: Namespace, terminal: Terminal) -> Options:
    given = {field.name: getattr(args, field.name) for field in fields(Options) if hasattr(args, field.name)}
    return Options(**given, progress=terminal.progress)


def evaluate(args: Namespace, terminal: Terminal) -> int:
    if (args.path is None) == (args.file is None):
        raise invalid("Name one suite file, as in: eval evals/suite.json.")
    path = args.path or args.file
    options, conclude = _options(args, terminal), gate(args, terminal, path)
    return conclude(launch.start(load_file(Database(locate(args.db)), path), options))


def sync(args: Namespace, terminal: Terminal) -> int:
    db = Database(locate(args.db))
    snapshot, prompt, provider = load_file(db, args.path)
    provider = spec.choose(None, "ALUDEL_PROVIDER", snapshot.settings.get("providers")) or provider
    ids = {
        "suite_id": snapshot.suite.id,
        "prompt_version_id": prompt and prompt.id,
        "provider_id": provider and catalog.add_provider(db, provider).id,
    }
    terminal.write(stream_json(ids, args.pretty))
    return 0
