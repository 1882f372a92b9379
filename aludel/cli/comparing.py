"""The commands that compare prompts and providers with each other, and checks with labels."""

from __future__ import annotations

from argparse import Namespace

from ..errors.safe_text import flatten
from ..reports import agreement, grid
from ..reports.envelope import stream_json
from ..repository.database import Database, locate
from ..runner import calibrating
from ..runner import matrix as runner
from ..runner.targets import Target, load_file
from ..suites.reading import Purpose
from .output import Terminal, check_writable, destination
from .running import options_of, table_flags


def matrix(args: Namespace, terminal: Terminal) -> int:
    check_writable(args.output, locate(args.db), args.path, args.reuse, args.baseline)
    db, path = Database(locate(args.db)), destination(args.output)

    def load(provider: str | None, prompt: str | None) -> Target:
        return load_file(db, args.path, Purpose(provider, prompt), table_flags(args))

    made = runner.run(load, args.providers or [], args.prompt or [], options_of(args, terminal))
    if args.format == "json":
        terminal.write(stream_json(grid.as_json(made), args.pretty), path)
    elif args.format == "html":
        from ..reports import grid_page

        terminal.write(grid_page.render(made, bool(args.include_output)), path)
    else:
        terminal.write(grid.console(made) if args.format == "console" else grid.as_markdown(made), path)
    for line in dict.fromkeys(made.stops.values()):
        terminal.say(flatten(line))
    if grid.status(made) == "passed":
        return 0
    terminal.say(f"Matrix {grid.verdict(made)}")
    return 1


def calibrate(args: Namespace, terminal: Terminal) -> int:
    check_writable(args.output, locate(args.db), args.path, args.reuse)
    path, options = destination(args.output), options_of(args, terminal)
    target = load_file(Database(locate(args.db)), args.path, Purpose("recorded", labelled=True), table_flags(args))
    run, found = calibrating.run(target, options, args.minimum_kappa)
    if args.format == "json":
        terminal.write(stream_json(found, args.pretty), path)
    else:
        render = agreement.console if args.format == "console" else agreement.as_markdown
        terminal.write(render(run, found, bool(args.include_output)), path)
    if found["status"] == "passed":
        return 0
    terminal.say(agreement.verdict(found))
    return 1
