"""The commands that call no model."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..errors.safe_text import flatten
from ..gates.comparison import ALPHA
from ..reports import reporter, sentences, tables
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


def gate(run: DecidedRun, terminal: Terminal, *remarks: str) -> int:
    for line in sentences.warning_lines(run):
        terminal.say(flatten(line))
    if not run.ok:
        terminal.say(
            flatten("; ".join([f"Run {run.id} {sentences.verdict(run)}", *remarks, *sentences.gate_problems(run)]))
        )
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
    compared = find_run(db, args.run).compared_with(find_run(db, args.baseline), ALPHA)
    lines = sentences.comparison_lines(compared)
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


def _stored(db: Database, what: str) -> Sequence[Mapping[str, Any]]:
    if what == "prompts":
        return [vars(version) for version in catalog.prompt_versions(db)]
    if what == "suites":
        return catalog.suites(db)
    if what == "providers":
        return catalog.providers(db)
    return [
        {
            "id": run.id,
            "started_at": run.stored.started_at,
            "status": run.status,
            "passed": run.summary["passed"],
            "total": run.summary["total"],
            "suite": run.header["suite"]["name"],
            "provider": run.header["provider"]["name"],
        }
        for run in runs.history(db)
    ]


def table(records: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    rows = [[key.upper() for key in records[0]]]
    rows += [["-" if value is None else str(value) for value in record.values()] for record in records]
    return (f"{line}\n" for line in tables.as_text(rows))


def listing(args: Namespace, terminal: Terminal) -> int:
    records = _stored(existing(args.db), args.what)
    if args.format == "json":
        terminal.write(stream_json(iter(records), args.pretty))
    else:
        terminal.write(table(records) if records else [f"No {args.what} are stored yet.\n"])
    return 0


def serve(args: Namespace, terminal: Terminal) -> int:
    from ..viewer.server import Viewer

    with Viewer(args.db, args.port) as viewer:
        terminal.write([f"Serving http://127.0.0.1:{viewer.server_port}/ until Ctrl-C\n"])
        viewer.serve_forever()
    return 0
