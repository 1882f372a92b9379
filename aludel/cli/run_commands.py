"""The commands that make runs: eval, shard, merge, retry, matrix, calibrate, audit and prompt; and sync.

What only one command needs is imported inside it, so that the others start sooner.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ..core.errors import AludelError, invalid
from ..core.results import to_json
from ..core.safe_text import flatten, quote
from ..gates.runs import DecidedRun
from ..providers import spec
from ..records.decoding import from_json
from ..records.runs import PromptVersion
from ..records.studies import PromptResult
from ..reports import comparisons, groups, require_pages
from ..reports.json_report import ResultSpool, joint_status, stream_json, without_text
from ..repository import catalog, runs, writers
from ..repository.database import SCRATCH, Database
from ..runner import run as running
from ..runner.loading import LoadedSuite, load_file, load_stored
from ..runner.options import Options
from ..suites.reading import LoadOptions
from ..suites.sources import TableFlags
from .invocation import Arguments, Invocation, Report, explain_failure, find_edited_file, interrupted

Made = TypeVar("Made", DecidedRun, runs.Matrix)
MATRIX_FORMATS = ("json", "console", "markdown", "html")


def _build_options(cli: Invocation) -> Options:
    args = cli.args
    return Options(
        provider=args.provider,
        baseline=args.baseline,
        reuse=args.reuse,
        failed=args.failed,
        tag=args.tags,
        started=cli.output.remove if ":" in args.format else None,
        show_progress=cli.terminal.showing,
        **args.run_options,
    )


@contextmanager
def _report_if_stopped(
    cli: Invocation, get: Callable[[Database, str], Made], report_of: Callable[[Made], Report]
) -> Iterator[None]:
    """If a run or a matrix stops early, write it to ``--output`` as it stands, so that CI has a report to publish."""
    try:
        yield
    except (AludelError, KeyboardInterrupt) as error:
        run_id = getattr(error, "suite_run_id", None)
        if run_id and cli.output.path:
            with suppress(AludelError, KeyboardInterrupt):
                cli.write(report_of(get(cli.database, run_id)))
        raise


def _finish(cli: Invocation, made: Made, report_of: Callable[[Made], Report]) -> int:
    try:
        return cli.finish(report_of(made))
    except KeyboardInterrupt:  # Say how to get the report.
        return interrupted(cli.terminal, cli.args, [made.id])


def _pairs_to_dict(pairs: Sequence[tuple[str, str]] | None, flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for key, value in pairs or ():
        if found.setdefault(key, value) != value:
            raise invalid(f"{flag} gives {quote(key)} two values; keep one.")
    return found


def _read_table_flags(args: Arguments) -> TableFlags:
    return TableFlags(args.template, list(_pairs_to_dict(args.column, "--column").items()) or (), args.check or ())


def _load(cli: Invocation, path: str, load_options: LoadOptions) -> LoadedSuite:
    """Load a suite file. That may take long, so first protect the runs that the command names from pruning."""
    for earlier in filter(None, (cli.args.reuse, cli.args.baseline, cli.args.failed)):
        for run_id in runs.ids_of(cli.existing_database(), earlier):
            writers.hold(cli.database, run_id)
    loaded = load_file(cli.database, path, load_options, _read_table_flags(cli.args))
    cli.output.refuse_if_input()
    return loaded


def _load_file_or_ids(cli: Invocation) -> LoadedSuite:
    args = cli.args
    files = [path for path in (*args.paths, args.file) if path is not None]
    if len(files) == 1 and not (args.suite_id or args.prompt_version_id or args.provider_id):
        return _load(cli, files[0], LoadOptions(args.provider, args.prompt))
    if files or not args.suite_id or not args.prompt_version_id or (args.provider and args.provider_id):
        raise invalid("Name one suite file, or else --suite-id, --prompt-version-id and --provider-id.")
    if _read_table_flags(args) != TableFlags():
        raise invalid("--template, --column and --check go with a table, not with a stored suite.")
    if args.prompt is not None:
        raise invalid("--prompt goes with a suite file; for a stored suite, --prompt-version-id names the prompt.")
    return load_stored(cli.existing_database(), args.suite_id, args.prompt_version_id, args.provider_id)


def evaluate(cli: Invocation) -> int:
    if len(cli.args.paths) > 1:
        return _evaluate_several(cli)
    options, report_of = _build_options(cli), cli.make_run_reporter()
    loaded = _load_file_or_ids(cli)
    groups.require_key(cli.args.by, catalog.read_cases(loaded.suite.db, loaded.suite.cases))
    if cli.args.provider_id:
        options = replace(options, provider=loaded.provider)
    with closing(ResultSpool(bool(cli.args.include_output))) as spool:
        if cli.args.format == "json" and not cli.args.pretty:
            options = replace(options, sink=spool)
        with _report_if_stopped(cli, runs.get, report_of):
            made = running.start(loaded, options)
        return _finish(cli, made, report_of)


def _evaluate_several(cli: Invocation) -> int:
    from ..runner import several

    args, options = cli.args, _build_options(cli)
    if args.file is not None or args.suite_id or args.prompt_version_id or args.provider_id:
        raise invalid("--file and the ids of stored records name one suite; with several files, leave them out.")
    if args.format == "html":
        raise invalid("An HTML page shows one suite; choose another --format, and make each page with report RUN.")
    render = cli.make_renderer()
    made: list[DecidedRun] = []
    try:
        load = partial(_load, cli, load_options=LoadOptions(args.provider, args.prompt))
        with several.planned(load, args.paths, options) as plans:
            groups.require_key(args.by, (case for plan in plans for case in catalog.read_cases(plan.db, plan.cases)))
            made = running.execute(plans, keep_going=True)
        return cli.finish(_report_suites(render(made), made))
    except KeyboardInterrupt as interrupt:
        if run_ids := getattr(interrupt, "suite_run_ids", None):
            made = [runs.get(cli.database, run_id) for run_id in run_ids]
            if cli.output.path:
                with suppress(AludelError, KeyboardInterrupt):
                    cli.write(Report(render(made)))
        unfinished = [run for run in made if not run.outcome.finished]
        return interrupted(cli.terminal, args, [run.id for run in unfinished or made])


def _report_suites(pieces: Iterator[str], made: list[DecidedRun]) -> Report:
    """Report several suites. Each that did not pass gets a line on stderr, and the last line counts them."""
    remarks = []
    for run in made:
        suite = f"Suite {run.header.suite.name} (run {run.id})"
        if run.error:
            remarks.append(f"{suite} stopped: {run.error.message}")
        elif not run.ok:
            remarks.append(f"{suite} {explain_failure(run)}")
    verdict = f"Suites {joint_status(made)}: {len(made) - len(remarks)}/{len(made)} passed"
    return Report(pieces, verdict if remarks else None, remarks)


def shard(cli: Invocation) -> int:
    from ..reports import exports

    def report_of(run: DecidedRun) -> Report:
        remarks = comparisons.broken_lines(run.comparison)
        if run.outcome.reached_max_cost:
            remarks.append(f"Run {run.id} reached --max-cost, so this shard is unfinished")
        export = exports.suite_run(run, args.include_output is not False, args.pretty)
        return Report(export.pieces, remarks=remarks, private=True)

    args = cli.args
    if args.output is None:
        raise invalid("A shard must be written somewhere for merge to read; add --output PATH.")
    options = _build_options(cli)
    loaded = _load(cli, args.path, LoadOptions(args.provider, args.prompt))
    with _report_if_stopped(cli, runs.get, report_of):
        made = running.start(loaded, options)
    return _finish(cli, made, report_of)


def merge(cli: Invocation) -> int:
    from ..runner import merging

    args, report_of = cli.args, cli.make_run_reporter()
    options = _build_options(cli)
    shards = merging.read_shards(args.paths)
    groups.require_key(args.by, (case for one in shards for case in one.stored.read_cases()))
    return cli.finish(report_of(merging.merge(cli.database, shards, options)))


def retry(cli: Invocation) -> int:
    from ..runner import matrix

    db, cells = cli.existing_database(), None
    with suppress(AludelError):
        cells = runs.get_matrix(db, cli.args.run)
    if cells is None:
        return _retry_run(cli, cli.find_run(db, cli.args.run))
    if cli.args.format not in MATRIX_FORMATS:
        raise invalid("A matrix is reported as json, console, markdown or html; give --format one of those.")
    if cli.args.by is not None or cli.args.status:
        raise invalid("--by and --status go with one run; leave them out, and then report a cell by its id.")
    report_of = partial(_report_matrix, cli.args)
    _say_if_edited(cli, cells.cells[0])
    with _report_if_stopped(cli, runs.get_matrix, report_of):
        made = matrix.resume(cells, _build_options(cli))
    return _finish(cli, made, report_of)


def _say_if_edited(cli: Invocation, run: DecidedRun) -> None:
    if run.header.origin == "run" and (file := find_edited_file(run)):
        hint = f"to try the edit, use eval with --failed {run.id}"
        cli.terminal.say(flatten(f"{file} has changed since this run, and retry keeps to the suite as it was; {hint}."))


def _retry_run(cli: Invocation, run: DecidedRun) -> int:
    options, report_of = _build_options(cli), cli.make_run_reporter()
    groups.require_key(cli.args.by, run.stored.read_cases())
    _say_if_edited(cli, run)
    with _report_if_stopped(cli, runs.get, report_of):
        made = running.resume(run, options)
    return _finish(cli, made, report_of)


def run_matrix(cli: Invocation) -> int:
    from ..runner import matrix

    if cli.args.format == "html":
        require_pages()

    def load(provider: str | None, prompt: str | None) -> LoadedSuite:
        return _load(cli, cli.args.path, LoadOptions(provider, prompt, any_prompt=True))

    report_of = partial(_report_matrix, cli.args)
    with _report_if_stopped(cli, runs.get_matrix, report_of):
        made = matrix.run(load, cli.args.providers or [], cli.args.prompts or [], _build_options(cli))
    return _finish(cli, made, report_of)


def _report_matrix(args: Arguments, cells: runs.Matrix) -> Report:
    from ..reports import matrix as matrix_report

    if args.format == "json":
        pieces = stream_json(matrix_report.as_json(cells), args.pretty)
    elif args.format == "html":
        from ..pages import html

        pieces = html.render_matrix(cells, bool(args.include_output))
    else:
        pieces = matrix_report.render_text(cells, args.format)
    failure = None if joint_status(cells.cells) == "passed" else matrix_report.format_verdict(cells)
    errors = dict.fromkeys(cell.error.message for cell in cells.cells if cell.error)
    return Report(pieces, failure, list(errors))


def calibrate(cli: Invocation) -> int:
    from ..reports import calibration

    args, options = cli.args, _build_options(cli)
    loaded = _load(cli, args.path, LoadOptions("recorded", args.prompt, labelled=True))
    run, found = running.calibrate(loaded, options, args.minimum_kappa)
    if args.format == "json":
        pieces = stream_json(found, args.pretty)
    else:
        pieces = calibration.render_text(run, found, args.format, bool(args.include_output))
    return cli.finish(Report(pieces, None if found["status"] == "passed" else calibration.format_verdict(found)))


def audit(cli: Invocation) -> int:
    from ..reports import audit as audit_report
    from ..runner import auditing

    args = cli.args
    with closing(Database(SCRATCH)) as db:
        loaded = load_file(db, args.path, LoadOptions(args.provider, args.prompt), _read_table_flags(args))
        cli.output.refuse_if_input()
        found = auditing.audit(loaded, _build_options(cli))
    pieces = stream_json(found.report, args.pretty) if args.format == "json" else audit_report.render_console(found)
    failure = None if found.report["status"] == "passed" else audit_report.format_verdict(found)
    return cli.finish(Report(pieces, failure))


def prompt(cli: Invocation) -> int:
    from ..reports import text
    from ..reports.blocks import as_console
    from ..runner import prompting

    args, db = cli.args, cli.database
    chosen: PromptVersion | str
    if args.template is not None and args.prompt_version_id is None:
        chosen = args.template
    elif args.template is None and args.prompt_version_id is not None:
        chosen = catalog.get_prompt_version(db, args.prompt_version_id)
    else:
        raise invalid("Give either --template or --prompt-version-id.")
    run = prompting.run(db, chosen, args.providers or [], _pairs_to_dict(args.var, "--var"))
    include_output = args.format == "json" if args.include_output is None else args.include_output
    if not include_output:
        run["variable_values"] = None
        run["results"] = [from_json(PromptResult, to_json(without_text(result))) for result in run["results"]]
    pieces = stream_json(run, args.pretty) if args.format == "json" else as_console(text.describe_answers(run))
    failed = sum(result.status == "error" for result in run["results"])
    failure = f"{failed} of {len(run['results'])} providers gave no answer" if failed else None
    return cli.finish(Report(pieces, failure, private=include_output))


def sync(cli: Invocation) -> int:
    loaded = load_file(cli.database, cli.args.path, LoadOptions(prompt=cli.args.prompt))
    loaded.print_remarks()
    provider = spec.choose(None, "ALUDEL_PROVIDER", loaded.suite.settings.get("providers")) or loaded.provider
    ids = {
        "suite_id": loaded.suite.id,
        "prompt_version_id": loaded.prompt.id if loaded.prompt else None,
        "provider_id": catalog.add_provider(cli.database, provider).id if provider else None,
    }
    return cli.finish(Report(stream_json(ids, cli.args.pretty)))
