"""The commands that compare prompts and providers with each other, and checks with labels."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable

from ..errors.safe_text import flatten
from ..reports import agreement, grid
from ..reports.envelope import stream_json
from ..repository import runs
from ..runner import calibrating
from ..runner import matrix as runner
from ..runner.loading import LoadedSuite
from ..suites.reading import Purpose
from .output import Terminal
from .reading import write
from .running import load, options_of, run_and_write


def matrix(args: Namespace, terminal: Terminal) -> int:
    def read(provider: str | None, prompt: str | None) -> LoadedSuite:
        return load(args, args.path, Purpose(provider, prompt, any_prompt=True))

    options = options_of(args, terminal)
    return run_and_gate_matrix(
        args, terminal, lambda: runner.run(read, args.providers or [], args.prompt or [], options)
    )


def run_and_gate_matrix(args: Namespace, terminal: Terminal, make: Callable[[], runs.Matrix]) -> int:
    def save(made: runs.Matrix) -> None:
        if args.format == "json":
            write(args, terminal, stream_json(grid.as_json(made), args.pretty))
        elif args.format == "html":
            from ..reports import grid_page

            write(args, terminal, grid_page.render(made, bool(args.include_output)))
        else:
            write(args, terminal, grid.console(made) if args.format == "console" else grid.as_markdown(made))

    made = run_and_write(args, make, save, runs.get_matrix)
    for line in dict.fromkeys(made.stops.values()):
        terminal.say(flatten(line))
    if grid.status(made) == "passed":
        return 0
    terminal.say(f"Matrix {grid.verdict(made)}")
    return 1


def calibrate(args: Namespace, terminal: Terminal) -> int:
    options = options_of(args, terminal)
    target = load(args, args.path, Purpose("recorded", args.prompt, labelled=True))
    run, found = calibrating.run(target, options, args.minimum_kappa)
    if args.format == "json":
        write(args, terminal, stream_json(found, args.pretty))
    else:
        render = agreement.console if args.format == "console" else agreement.as_markdown
        write(args, terminal, render(run, found, bool(args.include_output)))
    if found["status"] == "passed":
        return 0
    terminal.say(agreement.verdict(found))
    return 1
