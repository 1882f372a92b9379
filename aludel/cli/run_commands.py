"""The commands that make runs: eval, shard, merge, retry, matrix, calibrate and prompt; and sync."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, replace
from typing import TypeVar, cast

from ..errors import AludelError, invalid
from ..errors.safe_text import flatten, quote
from ..providers import spec
from ..records.studies import PromptResult, PromptRun
from ..reports import calibration, sentences
from ..reports import matrix as matrix_report
from ..reports.json_report import stream_json, without_text
from ..repository import catalog, runs, writers
from ..repository.database import Database
from ..repository.stored_run import DecidedRun
from ..runner import matrix as runner
from ..runner import run as running
from ..runner.loading import LoadedSuite, TableFlags, load_file, load_stored
from ..runner.options import Options
from ..suites.reading import Purpose
from .history_commands import find, gate, report_to, writable, write
from .output import Terminal

Made = TypeVar("Made", DecidedRun, runs.Matrix)


def options_of(args: Namespace, terminal: Terminal) -> Options:
    given = {field.name: getattr(args, field.name) for field in fields(Options) if hasattr(args, field.name)}
    return Options(**given, progress=terminal.progress, started=args.output.clear)


def run_and_write(
    args: Namespace, make: Callable[[], Made], save: Callable[[Made], None], get: Callable[[Database, str], Made]
) -> Made:
    """Write a run or a matrix to ``--output`` even if it stops, so that CI has the unfinished one to publish."""
    try:
        made = make()
    except (AludelError, KeyboardInterrupt) as error:
        run_id = getattr(error, "suite_run_id", None)
        if run_id and args.output.path:
            with suppress(AludelError, KeyboardInterrupt):
                save(get(args.database, run_id))
        raise
    try:
        save(made)
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["suite_run_id"] = made.id
        raise
    return made


def run_and_gate(args: Namespace, terminal: Terminal, make: Callable[[Options], DecidedRun]) -> int:
    options = options_of(args, terminal)
    return gate(run_and_write(args, lambda: make(options), report_to(args, terminal), runs.get), terminal)


def _unique(pairs: list[tuple[str, str]] | None, flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for key, value in pairs or ():
        if found.setdefault(key, value) != value:
            raise invalid(f"{flag} gives {quote(key)} two values; keep one.")
    return found


def table_flags(args: Namespace) -> TableFlags:
    return TableFlags(args.template, list(_unique(args.column, "--column").items()) or (), args.check or ())


def load(args: Namespace, path: str, purpose: Purpose) -> LoadedSuite:
    for earlier in filter(None, (args.reuse, vars(args).get("baseline"))):  # Held now, as loading may take long.
        for run_id in runs.ids_of(writable(args), earlier):
            writers.hold(args.database, run_id)
    target = load_file(args.database, path, purpose, table_flags(args))
    args.output.spare()
    return target


def _load(args: Namespace, path: str) -> LoadedSuite:
    return load(args, path, Purpose(args.provider, args.prompt))


def _target(args: Namespace) -> LoadedSuite:
    files = [path for path in (args.path, args.file) if path is not None]
    ids = args.suite_id, args.prompt_version_id, args.provider_id
    if len(files) == 1 and not any(ids):
        return _load(args, files[0])
    if files or not (args.suite_id and args.prompt_version_id) or (args.provider and args.provider_id):
        raise invalid("Name one suite file, or else --suite-id, --prompt-version-id and --provider-id.")
    if table_flags(args) != TableFlags():
        raise invalid("--template, --column and --check go with a table, not with a stored suite.")
    if args.prompt is not None:
        raise invalid("--prompt goes with a suite file; for a stored suite, --prompt-version-id names the prompt.")
    return load_stored(writable(args), *ids)


def evaluate(args: Namespace, terminal: Terminal) -> int:
    def make(options: Options) -> DecidedRun:
        target = _target(args)
        return running.start(target, replace(options, provider=target.provider) if args.provider_id else options)

    return run_and_gate(args, terminal, make)


def shard(args: Namespace, terminal: Terminal) -> int:
    from ..reports.exports import suite_run

    if args.output.given is None:
        raise invalid("A shard must be written somewhere for merge to read; add --output PATH.")
    options = options_of(args, terminal)

    def save(run: DecidedRun) -> None:
        write(args, terminal, suite_run(run, args.include_output is not False, args.pretty).pieces, private=True)

    run = run_and_write(args, lambda: running.start(_load(args, args.path), options), save, runs.get)
    for line in sentences.broken_lines(run.comparison):
        terminal.say(flatten(line))
    if run.outcome["reached_max_cost"]:
        terminal.say(f"Run {run.id} reached --max-cost, so this shard is unfinished")
    return 0


def merge(args: Namespace, terminal: Terminal) -> int:
    from ..runner import merging

    save = report_to(args, terminal)
    options = Options(baseline=args.baseline, confirm=args.confirm, tag=args.tag)
    run = merging.merge(args.database, args.paths, options)
    save(run)
    return gate(run, terminal)


def sync(args: Namespace, terminal: Terminal) -> int:
    db = args.database
    target = load_file(db, args.path, Purpose(prompt=args.prompt))
    target.print_remarks()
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
    db = args.database
    chosen = catalog.get_prompt_version(db, args.prompt_version_id) if args.template is None else args.template
    run = prompting.run(db, chosen, args.provider or [], _unique(args.var, "--var"))
    include_output = args.format == "json" if args.include_output is None else args.include_output
    if not include_output:
        run["variable_values"] = None
        run["results"] = [cast(PromptResult, without_text(result)) for result in run["results"]]
    lines = (flatten(line, 4000) + "\n" for line in _side_by_side(run))
    write(args, terminal, stream_json(run, args.pretty) if args.format == "json" else lines, include_output)
    if failed := sum(result["status"] == "error" for result in run["results"]):
        terminal.say(f"{failed} of {len(run['results'])} providers gave no answer")
    return 1 if failed else 0


def run_matrix(args: Namespace, terminal: Terminal) -> int:
    def read(provider: str | None, prompt: str | None) -> LoadedSuite:
        return load(args, args.path, Purpose(provider, prompt, any_prompt=True))

    options = options_of(args, terminal)
    return run_and_gate_matrix(
        args, terminal, lambda: runner.run(read, args.providers or [], args.prompt or [], options)
    )


def run_and_gate_matrix(args: Namespace, terminal: Terminal, make: Callable[[], runs.Matrix]) -> int:
    def save(made: runs.Matrix) -> None:
        if args.format == "json":
            write(args, terminal, stream_json(matrix_report.as_json(made), args.pretty))
        elif args.format == "html":
            from ..reports import html

            write(args, terminal, html.render_matrix(made, bool(args.include_output)))
        else:
            write(
                args,
                terminal,
                matrix_report.console(made) if args.format == "console" else matrix_report.as_markdown(made),
            )

    made = run_and_write(args, make, save, runs.get_matrix)
    for line in dict.fromkeys(made.stops.values()):
        terminal.say(flatten(line))
    if matrix_report.status(made) == "passed":
        return 0
    terminal.say(f"Matrix {matrix_report.verdict(made)}")
    return 1


def calibrate(args: Namespace, terminal: Terminal) -> int:
    options = options_of(args, terminal)
    target = load(args, args.path, Purpose("recorded", args.prompt, labelled=True))
    run, found = running.calibrate(target, options, args.minimum_kappa)
    if args.format == "json":
        write(args, terminal, stream_json(found, args.pretty))
    else:
        render = calibration.console if args.format == "console" else calibration.as_markdown
        write(args, terminal, render(run, found, bool(args.include_output)))
    if found["status"] == "passed":
        return 0
    terminal.say(calibration.verdict(found))
    return 1


def retry(args: Namespace, terminal: Terminal) -> int:
    db = writable(args)
    try:
        cells = runs.get_matrix(db, args.run)
    except AludelError:
        run = find(args, db, args.run)
        return run_and_gate(args, terminal, lambda options: running.resume(run, options))
    if args.format not in ("json", "console", "markdown", "html"):
        raise invalid("A matrix is reported as json, console, markdown or html; give --format one of those.")
    return run_and_gate_matrix(args, terminal, lambda: runner.resume(cells, options_of(args, terminal)))
