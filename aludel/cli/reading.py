"""The commands that call no model."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

from ..errors import AludelError, invalid
from ..errors.safe_text import flatten, plural, quote
from ..records import Json
from ..reports import against_baseline, reporter, sentences, tables
from ..reports.envelope import stream_json
from ..reports.escaping import markdown
from ..repository import catalog, runs
from ..repository.database import Database, existing, locate
from ..repository.stored_run import DecidedRun
from .output import Terminal, check_writable, destination


def report_to(args: Namespace, terminal: Terminal, *inputs: str | None) -> Callable[[DecidedRun], None]:
    """Check the report's flags now, and return the function that writes it."""
    render = reporter(args.format, include_output=args.include_output, pretty=args.pretty)
    check_writable(args.output, locate(args.db), *inputs)
    path = destination(args.output)
    return lambda run: terminal.write(render(run), path)


def gate(run: DecidedRun, terminal: Terminal) -> int:
    if not run.ok:
        causes = [*against_baseline.broken_lines(run.comparison, 3), *sentences.gate_problems(run)]
        terminal.say(flatten("; ".join([f"Run {run.id} {sentences.verdict(run)}", *causes])))
    return 0 if run.ok else 1


def report(args: Namespace, terminal: Terminal) -> int:
    from ..repository.export_reader import find_run

    run = find_run(existing(args.db), args.run)
    report_to(args, terminal, args.run)(run)
    return gate(run, terminal)


def compare(args: Namespace, terminal: Terminal) -> int:
    from ..repository.export_reader import find_run

    check_writable(args.output, locate(args.db), args.baseline, args.run)
    db = existing(args.db)
    compared = find_run(db, args.run).compared_with(find_run(db, args.baseline))
    lines = against_baseline.broken_lines(compared) + against_baseline.comparison_lines(compared)
    if args.format == "json":
        terminal.write(stream_json(compared, args.pretty), args.output)
    elif args.format == "markdown":
        terminal.write((f"{markdown(line)}\n\n" for line in lines), args.output)
    else:
        terminal.write((f"{flatten(line, 4000)}\n" for line in lines), args.output)
    if compared["verdict"] in ("regressed", "unavailable"):
        terminal.say(flatten(lines[0]))
        return 1
    return 0


def _listed(run: DecidedRun, as_text: bool) -> Json:
    git, tags = run.header.get("git"), run.header.get("tags", [])
    record = {
        "id": run.id,
        "started_at": run.stored.started_at,
        "status": run.status,
        "passed": run.summary["passed"],
        "total": run.summary["total"],
        "suite": run.header["suite"]["name"],
        "provider": run.header["provider"]["name"],
    }
    if as_text:
        return {**record, "commit": sentences.commit(git) if git else None, "tags": ", ".join(tags) or None}
    return {**record, "git": git, "tags": tags}


def _stored(db: Database, args: Namespace) -> Sequence[Mapping[str, Any]]:
    if args.what == "runs":
        found = islice(runs.search(db, args.suite, args.status, args.tag), args.limit)
        return [_listed(run, args.format == "console") for run in found]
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

    with closing(existing(args.db)) as db:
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
        terminal.write([f"Serving http://127.0.0.1:{viewer.server_port}/ until Ctrl-C\n"])
        viewer.serve_forever()
    return 0
