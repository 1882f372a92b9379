"""Run each prompt on each provider. Every cell is an ordinary stored run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any

from ..errors import AludelError, invalid
from ..inputs.threads import in_a_daemon
from ..records.ids import new_id
from ..repository import catalog, runs
from ..repository.runs import Matrix
from ..repository.stored_run import DecidedRun, StoredRun
from . import checkout
from .budget import Budget
from .loading import LoadedSuite
from .options import Options
from .plan import Launch
from .plan import resume as resume_run

Load = Callable[[Any, str | None], LoadedSuite]  # Reads the suite for a provider's spec and a prompt's name.
Cell = tuple[Launch, StoredRun]


def run(load: Load, providers: Sequence[Any], prompts: Sequence[str], options: Options) -> Matrix:
    """With no ``providers`` it is the suite's own, and with no ``prompts`` all of the suite's."""
    matrix_id, root, budget = new_id(), os.getcwd(), Budget(options.max_cost)
    specs = list(providers) or [None]
    first = load(specs[0], None)
    names: Sequence[str | None] = list(dict.fromkeys(prompts or first.prompt_names))
    with first.suite.db.kept_open(), ExitStack() as stack:
        launches: list[Launch] = []
        for name in names or [None]:
            for spec in specs:
                target = load(spec, name) if launches else load(spec, name).tell()
                label = name or (target.prompt or target.suite).name
                launch = Launch(
                    target, replace(options, provider=spec), root, {"id": matrix_id, "prompt": label}, budget
                )
                launches.append(stack.enter_context(closing(launch)))
        _require_the_same_cases(first, launches)
        git = checkout.describe(root)
        for launch in launches:
            launch.header["git"] = git
        with first.suite.db.write():
            cells = [(launch, launch.store()) for launch in launches]
        stops: dict[str, str] = {}
        with _naming(matrix_id):
            finished = _finish([cells[position :: len(specs)] for position in range(len(specs))], stops)
    return Matrix(matrix_id, [finished[stored.id] for _, stored in cells], stops)


def resume(matrix: Matrix, options: Options) -> Matrix:
    """Go on with each cell in turn."""
    budget, cells, stops = Budget(options.max_cost), [], {}
    with _naming(matrix.id):
        for cell in matrix.cells:
            try:
                cells.append(resume_run(cell, options, budget))
            except AludelError as error:
                if not error.suite_run_id:  # It was refused, and did not stop.
                    raise
                stops[cell.id] = error.message
                cells.append(runs.get(cell.stored.db, cell.id))
    return Matrix(matrix.id, cells, stops)


@contextmanager
def _naming(matrix_id: str) -> Iterator[None]:
    """After Ctrl-C, it is the whole matrix that is to be continued."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["suite_run_id"] = matrix_id
        raise


def _require_the_same_cases(first: LoadedSuite, launches: list[Launch]) -> None:
    sets = (catalog.read_cases(first.suite.db, cases) for cases in {launch.cases for launch in launches})
    for cases in zip_longest(*sets):
        if len({case and case["id"] for case in cases}) > 1:
            raise invalid("The cells would read the table's rows as different cases; give the table an 'id' column.")


def _finish(by_provider: list[list[Cell]], stops: dict[str, str]) -> dict[str, DecidedRun]:
    """Each provider takes its cells in turn, beside the other providers."""
    finished: dict[str, DecidedRun] = {}

    def in_turn(cells: list[Cell]) -> None:
        for launch, stored in cells:
            try:
                finished[stored.id] = launch.finish()
            except AludelError as error:
                stops[stored.id] = error.message
                finished[stored.id] = runs.get(stored.db, stored.id)

    try:
        others = [in_a_daemon(partial(in_turn, cells)) for cells in by_provider[1:]]
        in_turn(by_provider[0])
        for future in others:
            future.result()
    except BaseException:
        for launch, _ in (cell for cells in by_provider for cell in cells):
            launch.execution.halt()
        raise
    return finished
