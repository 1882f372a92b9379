"""The commands that run things side by side."""

from __future__ import annotations

from argparse import Namespace

from ..errors.safe_text import flatten
from ..reports import grid, sentences
from ..reports.envelope import stream_json
from ..repository.database import Database, locate
from ..runner import matrix as runner
from ..runner.targets import Target, load_file
from .output import Terminal, check_writable, destination
from .running import options_of, table_flags


def matrix(args: Namespace, terminal: Terminal) -> int:
    check_writable(args.output, locate(args.db), args.path, args.reuse, args.baseline)
    db, path = Database(locate(args.db)), destination(args.output)

    def load(provider: str | None, prompt: str | None) -> Target:
        return load_file(db, args.path, provider, table_flags(args), prompt)

    made = runner.run(load, args.providers or [], args.prompt or [], options_of(args, terminal))
    if args.format == "json":
        terminal.write(stream_json(grid.as_json(made), args.pretty), path)
    elif args.format == "html":
        from ..reports import grid_page

        terminal.write(grid_page.render(made, bool(args.include_output)), path)
    else:
        terminal.write(grid.console(made) if args.format == "console" else grid.as_markdown(made), path)
    warnings = (line for cell in made.cells for line in sentences.warning_lines(cell))
    for line in dict.fromkeys([*warnings, *made.stops.values()]):
        terminal.say(flatten(line))
    if grid.status(made) == "passed":
        return 0
    terminal.say(f"Matrix {grid.verdict(made)}")
    return 1
