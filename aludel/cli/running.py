"""The commands that load suites and call models."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from typing import cast

from ..errors import AludelError, invalid
from ..errors.safe_text import flatten
from ..providers import spec
from ..records.studies import PromptResult, PromptRun
from ..reports import against_baseline, sentences
from ..reports.envelope import stream_json, without_text
from ..repository import catalog, runs
from ..repository.database import Database, existing, locate
from ..repository.stored_run import DecidedRun
from ..runner import launch
from ..runner.options import Options
from ..runner.targets import TableFlags, Target, load_file, stored_target
from ..suites.reading import Purpose
from .output import Terminal, check_writable, destination, remove_stale
from .reading import gate, report_to


def _choose_provider(args: Namespace, terminal: Terminal) -> None:
    args.provider = args.providers[-1] if args.providers else None
    if len(args.providers or ()) > 1:
        terminal.say("Only the last --provider is run; the matrix command runs them all.")


def options_of(args: Namespace, terminal: Terminal) -> Options:
    given = {field.name: getattr(args, field.name) for field in fields(Options) if hasattr(args, field.name)}
    return Options(**given, progress=terminal.progress, started=partial(remove_stale, destination(args.output)))


def _run_and_write(args: Namespace, make: Callable[[], DecidedRun], write: Callable[[DecidedRun], None]) -> DecidedRun:
    """Write the run to ``--output`` even if it stops, so that CI has the unfinished run to publish."""
    try:
        run = make()
    except (AludelError, KeyboardInterrupt) as error:
        run_id = getattr(error, "suite_run_id", None)
        if run_id and destination(args.output):
            with suppress(AludelError, KeyboardInterrupt):
                write(runs.get(existing(args.db), run_id))
        raise
    write(run)
    return run


def _run_and_gate(args: Namespace, terminal: Terminal, make: Callable[[Options], DecidedRun], path: str | None) -> int:
    options, write = options_of(args, terminal), report_to(args, terminal, path, args.reuse, vars(args).get("baseline"))
    return gate(_run_and_write(args, lambda: make(options), write), terminal)


def table_flags(args: Namespace) -> TableFlags:
    return TableFlags(args.template, args.column or (), args.check or ())


def _load(args: Namespace, path: str) -> Target:
    return load_file(Database(locate(args.db)), path, Purpose(args.provider), table_flags(args))


def _target(args: Namespace) -> Target:
    files = [path for path in (args.path, args.file) if path is not None]
    ids = args.suite_id, args.prompt_version_id, args.provider_id
    if len(files) == 1 and not any(ids):
        return _load(args, files[0])
    if files or not (args.suite_id and args.prompt_version_id) or (args.provider and args.provider_id):
        raise invalid("Name one suite file, or else --suite-id, --prompt-version-id and --provider-id.")
    if table_flags(args) != TableFlags():
        raise invalid("--template, --column and --check go with a table, not with a stored suite.")
    return stored_target(existing(args.db), *ids)


def evaluate(args: Namespace, terminal: Terminal) -> int:
    def make(options: Options) -> DecidedRun:
        target = _target(args)
        return launch.start(target, replace(options, provider=target.provider) if args.provider_id else options)

    _choose_provider(args, terminal)
    return _run_and_gate(args, terminal, make, args.path or args.file)


def retry(args: Namespace, terminal: Terminal) -> int:
    from ..repository.export_reader import find_run

    run = find_run(existing(args.db), args.run)
    return _run_and_gate(args, terminal, lambda options: launch.resume(run, options), None)


def shard(args: Namespace, terminal: Terminal) -> int:
    from ..reports.exports import suite_run

    if args.output is None:
        raise invalid("A shard must be written somewhere for merge to read; add --output PATH.")
    _choose_provider(args, terminal)
    options = options_of(args, terminal)
    check_writable(args.output, locate(args.db), args.path, args.reuse, args.baseline)
    path = destination(args.output)
    remove_stale(path)  # Even if no run starts: merge would take an older shard for this one.

    def write(run: DecidedRun) -> None:
        terminal.write(suite_run(run, args.include_output is not False, args.pretty).pieces, path, private=True)

    run = _run_and_write(args, lambda: launch.start(_load(args, args.path), options), write)
    for line in against_baseline.broken_lines(run.comparison):
        terminal.say(flatten(line))
    if run.outcome["reached_max_cost"]:
        terminal.say(f"Run {run.id} reached --max-cost, so this shard is unfinished")
    return 0


def merge(args: Namespace, terminal: Terminal) -> int:
    from ..runner import merging

    write = report_to(args, terminal, args.baseline, *args.paths)
    options = Options(baseline=args.baseline, confirm=args.confirm, tag=args.tag)
    run = merging.merge(Database(locate(args.db)), args.paths, options)
    write(run)
    return gate(run, terminal)


def sync(args: Namespace, terminal: Terminal) -> int:
    db = Database(locate(args.db))
    target = load_file(db, args.path, Purpose()).tell()
    provider = spec.choose(None, "ALUDEL_PROVIDER", target.suite.settings.get("providers")) or target.provider
    ids = {
        "suite_id": target.suite.id,
        "prompt_version_id": target.prompt.id if target.prompt else None,
        "provider_id": catalog.add_provider(db, provider).id if provider else None,
    }
    terminal.write(stream_json(ids, args.pretty))
    return 0


def _side_by_side(run: PromptRun) -> Iterator[str]:
    for result in run["results"]:
        yield f"Provider {result['provider']['name']}: {result['status']} (result {result['id']})"
        if known := sentences.measures(result):
            yield f"      {', '.join(known)}"
        yield from (f"      {heading}: {text}" for heading, text in sentences.answer(result))
    if run["variable_values"] is None:
        yield "Add --include-output to see the answers."


def prompt(args: Namespace, terminal: Terminal) -> int:
    from ..runner import prompting

    if (args.template is None) == (args.prompt_version_id is None):
        raise invalid("Give either --template or --prompt-version-id.")
    check_writable(args.output, locate(args.db))
    db = Database(locate(args.db))
    chosen = catalog.get_prompt_version(db, args.prompt_version_id) if args.template is None else args.template
    run = prompting.run(db, chosen, args.provider or [], dict(args.var or ()))
    include_output = args.format == "json" if args.include_output is None else args.include_output
    if not include_output:
        run["variable_values"] = None
        run["results"] = [cast(PromptResult, without_text(result)) for result in run["results"]]
    lines = (flatten(line, 4000) + "\n" for line in _side_by_side(run))
    terminal.write(stream_json(run, args.pretty) if args.format == "json" else lines, args.output)
    if failed := sum(result["status"] == "error" for result in run["results"]):
        terminal.say(f"{failed} of {len(run['results'])} providers gave no answer")
    return 1 if failed else 0
