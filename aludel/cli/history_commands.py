"""The commands that work on stored runs: report, compare, list, tag, prune, serve and export."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from itertools import count, islice
from typing import Any

from ..core import Json, values
from ..core.errors import AludelError, invalid, needs_folder
from ..core.safe_text import flatten, plural, quote
from ..reports import comparisons, groups, sentences
from ..reports.json_report import stream_json
from ..repository import catalog, runs
from ..repository.database import Database, existing, locate
from ..repository.stored_run import StoredRun, in_database
from ..runner import earlier_runs
from .invocation import Arguments, Invocation, Report
from .output import for_the_shell, get_program_name


def report(cli: Invocation) -> int:
    run = cli.find_run(existing(cli.args.db), cli.args.run)
    report_of = cli.make_run_reporter()
    groups.require_key(cli.args.by, run.stored.read_cases())
    return cli.finish(report_of(run))


def compare(cli: Invocation) -> int:
    from ..reports import compare_report

    args, db = cli.args, existing(cli.args.db)
    run = cli.find_run(db, args.run)
    baseline = earlier_runs.find(db, None, args.baseline, run.header, as_baseline=True)
    compared = earlier_runs.compare(run, baseline)
    pieces = compare_report.render(compared, baseline, run, args.format, bool(args.include_output), args.pretty)
    is_red = compared.verdict in ("regressed", "unavailable")
    return cli.finish(Report(pieces, comparisons.summarise(compared)[0] if is_red else None))


def _describe_run(run: StoredRun, status: str, passed: int, as_text: bool) -> Json:
    git, tags = run.header.git, run.header.tags
    record = {
        "id": run.id,
        "started_at": run.started_at,
        "status": status,
        "passed": passed,
        "total": run.size,
        "suite": run.header.suite.name,
        "provider": run.header.provider.name,
    }
    if as_text:
        return {**record, "commit": sentences.commit(git) if git else None, "tags": ", ".join(tags) or None}
    return {**record, "git": git, "tags": tags}


def _list_records(db: Database, args: Arguments) -> Sequence[Mapping[str, Any]]:
    if args.what == "runs":
        every = (_describe_run(*one, args.format == "console") for one in runs.listed(db, args.suite, args.tag))
        return list(islice((record for record in every if args.status in (None, record["status"])), args.limit))
    if (args.suite, args.status, args.tag, args.limit) != (None,) * 4:
        raise invalid("--suite, --status, --tag and --limit go with list runs.")
    if args.what == "prompts":
        return [vars(version) for version in catalog.prompt_versions(db)]
    return catalog.suites(db) if args.what == "suites" else [vars(one) for one in catalog.providers(db)]


def list_stored(cli: Invocation) -> int:
    from ..reports.blocks import Block, Line, Table, as_console

    args = cli.args
    records = _list_records(existing(args.db), args)
    if args.format == "json":
        return cli.finish(Report(stream_json(iter(records), args.pretty)))
    block: Block
    if records:
        rows = [["-" if value is None else str(value) for value in record.values()] for record in records]
        block = Table([[key.upper() for key in records[0]], *rows])
    elif args.suite or args.status or args.tag:
        block = Line("No stored run matches.")
    else:
        block = Line(f"No {args.what} are stored yet.")
    return cli.finish(Report(as_console([block])))


def tag(cli: Invocation) -> int:
    name, run = values.label(cli.args.tag, "a tag"), cli.find_run(cli.existing_database(), cli.args.run)
    if run.header.origin == "export":
        raise invalid("An export cannot be tagged; give its path to --baseline, or tag a stored run.")
    which = f"run {run.id} of {run.header.suite.name}"
    if cli.args.remove:
        runs.remove_tag(in_database(run), name)
        return cli.finish(Report([flatten(f"Took the tag {name} off {which}.") + "\n"]))
    runs.add_tag(in_database(run), name)
    line = f"tag:{name} now means {which}, in which {run.summary.passed}/{run.summary.total} passed."
    remarks = ["It is a baseline only for runs with the same --where."] if run.header.selection else []
    return cli.finish(Report([flatten(line) + "\n"], remarks=remarks))


def prune(cli: Invocation) -> int:
    from ..repository import pruning

    args = cli.args
    with closing(existing(args.db) if args.dry_run else cli.existing_database()) as db:
        if args.suite is not None:
            names = {run.header.suite.name for run in runs.stored(db)}
            if args.suite not in names | {one["name"] for one in catalog.suites(db)}:
                raise AludelError("suite_not_found", f"There is no suite {quote(args.suite)}; see: list suites.")
        gone = pruning.prune(db, args.keep, args.suite, args.dry_run)
    lines = [flatten(f"{run.id}  {run.started_at}  {run.header.suite.name}") + "\n" for run in gone]
    verb = "Would delete" if args.dry_run else "Deleted"
    return cli.finish(Report([*lines, f"{verb} {plural(len(gone), 'run')}.\n"]))


def serve(cli: Invocation) -> int:
    with needs_folder("serve"):
        from ..pages.viewer.server import Viewer

    program, db = get_program_name(), for_the_shell(locate(cli.args.db))
    first_steps = f"{program} init\n{program} eval evals/suite.json --db {db}"
    with Viewer(cli.args.db, cli.args.port, first_steps) as viewer:
        cli.terminal.write([f"Serving http://127.0.0.1:{viewer.server_port}/?token={viewer.token} until Ctrl-C\n"])
        viewer.serve_forever()
    return 0


def _reserve_name(name: str) -> str:
    """Claim a name that no file has, even if two exports start in the same second."""
    stem, extension = os.path.splitext(name)
    for number in count(2):
        with suppress(FileExistsError):
            os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o600))
            break
        name = f"{stem}-{number}{extension}"
    return name


def export(cli: Invocation) -> int:
    from ..reports import exports

    args = cli.args
    db, with_text = existing(args.db), args.include_output is not False
    if args.status and args.kind != "cases":
        raise invalid("--status goes with export cases.")
    if args.kind == "evolution":
        name, pieces = exports.prompt_evolution(db, args.id, args.format, args.pretty)
    elif args.format != "json":
        raise invalid("Only an evolution can be exported as CSV; leave out --format.")
    elif args.kind == "cases":
        if not with_text:
            raise invalid("Cases are all model text, so they cannot be exported with --no-include-output.")
        run, folder = cli.find_run(db, args.id), os.path.dirname(args.output or "") or "."
        name, pieces = f"cases-{exports.name_file(run)}.jsonl", exports.stream_cases(run, args.status, folder)
    elif args.kind == "suite-run":
        name, pieces = exports.suite_run(cli.find_run(db, args.id), with_text, args.pretty)
    else:
        name, pieces = exports.run_result(db, args.id, with_text, args.pretty)
    path = args.output or _reserve_name(name)
    try:
        cli.terminal.write(pieces, path, private=True)
    except BaseException:
        if not args.output:
            os.unlink(path)
        raise
    if path != "-":
        cli.terminal.write([f"{path}\n"])
    return 0
