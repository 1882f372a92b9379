"""The ``retry`` command."""

from __future__ import annotations

from argparse import Namespace

from ..errors import AludelError, invalid
from ..repository import runs
from ..runner import matrix, plan
from .comparing import run_and_gate_matrix
from .output import Terminal
from .reading import find, writable
from .running import options_of, run_and_gate


def retry(args: Namespace, terminal: Terminal) -> int:
    db = writable(args)
    try:
        cells = runs.get_matrix(db, args.run)
    except AludelError:
        run = find(args, db, args.run)
        return run_and_gate(args, terminal, lambda options: plan.resume(run, options))
    if args.format not in ("json", "console", "markdown", "html"):
        raise invalid("A matrix is reported as json, console, markdown or html; give --format one of those.")
    return run_and_gate_matrix(args, terminal, lambda: matrix.resume(cells, options_of(args, terminal)))
