"""The commands that work on stored runs: report, compare, list, prune, serve and export."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import count, islice
from typing import Any

from ..errors import AludelError, invalid
from ..errors.safe_text import flatten, plural, quote
from ..records import Json
from ..reports import exports, reporter, sentences, tables
from ..reports.escaping import markdown
from ..reports.json_report import stream_json
from ..repository import catalog, runs
from ..repository.database import Database, existing
from ..repository.stored_run import DecidedRun, StoredRun
from .output import Terminal


def write(args: Namespace, terminal: Terminal, pieces: Iterable[str], private: bool = False) -> None:
    """Write to ``--output``. A file with model text is for its owner only."""
    args.output.spare()
    terminal.write(pieces, args.output.path, private=private or bool(vars(args).get("include_output")))


def report_to(args: Namespace, terminal: Terminal) -> Callable[[DecidedRun], None]:
    """Check the report's flags now, and return the function that writes it."""
    render = reporter(args.format, include_output=args.include_output, pretty=args.pretty)
    return lambda run: write(args, terminal, render(run))


def writable(args: Namespace) -> Database:
    """The database, for a command that changes one but has no cause to create it."""
    db: Database = args.database
    return db if os.path.exists(db.path) else existing(db.path)


def find(args: Namespace, db: Database, reference: str) -> DecidedRun:
    """The run that the command line names. ``--output`` may not be a file that its cases came from."""
    from ..repository.export_reader import find_run

    def files() -> Iterator[str | None]:
        yield run.header["source"]["file"]
        for case in catalog.read_cases(run.stored.db, run.stored.cases):
            yield case["file"]
            if run.header["origin"] == "run":  # An export's documents are not checked.
                yield from (document.get("path") for document in case.get("documents", ()))

    run = find_run(db, reference)
    args.output.spare(os.path.join(run.header.get("root", ""), file) for file in files() if file)
    return run


def gate(run: DecidedRun, terminal: Terminal) -> int:
    if not run.ok:
        causes = [*sentences.broken_lines(run.comparison, 3), *sentences.gate_problems(run)]
        terminal.say(flatten("; ".join([f"Run {run.id} {sentences.verdict(run)}", *causes])))
    return 0 if run.ok else 1


def report(args: Namespace, terminal: Terminal) -> int:
    run = find(args, existing(args.db), args.run)
    report_to(args, terminal)(run)
    return gate(run, terminal)


def compare(args: Namespace, terminal: Terminal) -> int:
    from ..runner import earlier_runs

    db = existing(args.db)
    run = find(args, db, args.run)
    baseline = earlier_runs.find(db, None, args.baseline, run.header, as_baseline=True)
    compared = earlier_runs.compare(run, baseline)
    lines = sentences.broken_lines(compared) + sentences.comparison_lines(compared)
    lines += [f"Baseline: {sentences.title(baseline)}", f"This run: {sentences.title(run)}"]
    if args.format == "json":
        write(args, terminal, stream_json(compared, args.pretty))
    elif args.format == "markdown":
        write(args, terminal, (f"{markdown(line)}\n\n" for line in lines))
    else:
        write(args, terminal, (f"{flatten(line, 4000)}\n" for line in lines))
    if compared["verdict"] in ("regressed", "unavailable"):
        terminal.say(flatten(lines[0]))
        return 1
    return 0


def _listed(run: StoredRun, status: str, passed: int, as_text: bool) -> Json:
    git, tags = run.header.get("git"), run.header.get("tags", [])
    record = {
        "id": run.id,
        "started_at": run.started_at,
        "status": status,
        "passed": passed,
        "total": run.cases.size,
        "suite": run.header["suite"]["name"],
        "provider": run.header["provider"]["name"],
    }
    if as_text:
        return {**record, "commit": sentences.commit(git) if git else None, "tags": ", ".join(tags) or None}
    return {**record, "git": git, "tags": tags}


def _stored(db: Database, args: Namespace) -> Sequence[Mapping[str, Any]]:
    if args.what == "runs":
        found = (one for one in runs.listed(db, args.suite, args.tag) if args.status in (None, one[1]))
        return [_listed(*one, args.format == "console") for one in islice(found, args.limit)]
    if (args.suite, args.status, args.tag, args.limit) != (None,) * 4:
        raise invalid("--suite, --status, --tag and --limit go with list runs.")
    if args.what == "prompts":
        return [vars(version) for version in catalog.prompt_versions(db)]
    return catalog.suites(db) if args.what == "suites" else catalog.providers(db)


def table(records: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    rows = [[key.upper() for key in records[0]]]
    rows += [["-" if value is None else str(value) for value in record.values()] for record in records]
    return (f"{line}\n" for line in tables.as_text(rows))


def listing(args: Namespace, terminal: Terminal) -> int:
    records = _stored(existing(args.db), args)
    if args.format == "json":
        terminal.write(stream_json(iter(records), args.pretty))
    else:
        is_filtered = args.suite or args.status or args.tag
        nothing = "No stored run matches.\n" if is_filtered else f"No {args.what} are stored yet.\n"
        terminal.write(table(records) if records else [nothing])
    return 0


def prune(args: Namespace, terminal: Terminal) -> int:
    from ..repository import pruning

    with closing(existing(args.db) if args.dry_run else writable(args)) as db:
        if args.suite is not None:
            names = {run.header["suite"]["name"] for run in runs.stored(db)}
            if args.suite not in names | {one["name"] for one in catalog.suites(db)}:
                raise AludelError("suite_not_found", f"There is no suite {quote(args.suite)}; see: list suites.")
        gone = pruning.prune(db, args.keep, args.suite, args.dry_run)
    lines = [flatten(f"{run.id}  {run.started_at}  {run.header['suite']['name']}") + "\n" for run in gone]
    verb = "Would delete" if args.dry_run else "Deleted"
    terminal.write([*lines, f"{verb} {plural(len(gone), 'run')}.\n"])
    return 0


def serve(args: Namespace, terminal: Terminal) -> int:
    from ..viewer.server import Viewer

    with Viewer(args.db, args.port, args.program) as viewer:
        terminal.write([f"Serving http://127.0.0.1:{viewer.server_port}/?token={viewer.token} until Ctrl-C\n"])
        viewer.serve_forever()
    return 0


def _reserve(name: str) -> str:
    """Claim a name that no file has, even if two exports start in the same second."""
    stem, extension = os.path.splitext(name)
    for number in count(2):
        with suppress(FileExistsError):
            os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o600))
            break
        name = f"{stem}-{number}{extension}"
    return name


def export(args: Namespace, terminal: Terminal) -> int:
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
        run, folder = find(args, db, args.id), os.path.dirname(args.output.given or "") or "."
        name, pieces = f"cases-{exports.file_name(run)}.jsonl", exports.case_rows(run, args.status, folder)
    elif args.kind == "suite-run":
        name, pieces = exports.suite_run(find(args, db, args.id), with_text, args.pretty)
    else:
        name, pieces = exports.run_result(db, args.id, with_text, args.pretty)
    path = args.output.given or _reserve(name)
    try:
        terminal.write(pieces, path, private=True)
    except BaseException:
        if not args.output.given:
            os.unlink(path)
        raise
    if path != "-":
        terminal.write([f"{path}\n"])
    return 0
