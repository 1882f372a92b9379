"""Run each prompt on each provider. Every cell is an ordinary stored run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, product, zip_longest
from typing import Any

from ..core.errors import AludelError, invalid
from ..core.ids import new_id
from ..core.threads import in_a_daemon
from ..repository import catalog, runs
from ..repository.runs import Matrix
from ..repository.stored_run import DecidedRun
from . import checkout
from .budget import Budget
from .loading import LoadedSuite
from .options import Options
from .plan import RunPlan, plan_run
from .run import Ledger, execute_one_of_many, open_runs
from .run import resume as resume_run

Load = Callable[[Any, str | None], LoadedSuite]  # Reads the suite for a provider's spec and a prompt's name.


def run(load: Load, providers: Sequence[Any], prompts: Sequence[str], options: Options) -> Matrix:
    """With no ``providers`` it is the suite's own, and with no ``prompts`` all of the suite's."""
    matrix_id, budget, git = new_id(), Budget(options), checkout.describe(os.getcwd())
    specs = list(providers) or [None]
    first = load(specs[0], None)
    first.print_remarks()
    names: Sequence[str | None] = list(dict.fromkeys(prompts or first.prompt_names))
    with first.suite.db.kept_open(), ExitStack() as stack:
        plans = []
        for name, spec in product(names or [None], specs):
            loaded = load(spec, name)
            label = name or (loaded.prompt or loaded.suite).name
            plan = plan_run(loaded, replace(options, provider=spec), git=git, matrix={"id": matrix_id, "prompt": label})
            plans.append(stack.enter_context(closing(plan)))
        _require_the_same_cases(plans)
        cells = stack.enter_context(open_runs(plans, budget))
        stops: dict[str, str] = {}
        with _naming(matrix_id):
            finished = _finish([cells[position :: len(specs)] for position in range(len(specs))], stops)
    return Matrix(matrix_id, [finished[cell.run.id] for cell in cells], stops)


def resume(matrix: Matrix, options: Options) -> Matrix:
    """Go on with each cell in turn."""
    budget, cells, stops = Budget(options), [], {}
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


def _require_the_same_cases(plans: list[RunPlan]) -> None:
    sets = (catalog.read_cases(plans[0].db, cases) for cases in {plan.cases for plan in plans})
    for cases in zip_longest(*sets):
        if len({case and case.id for case in cases}) > 1:
            raise invalid("The cells would read the table's rows as different cases; give the table an 'id' column.")


def _finish(by_provider: list[list[Ledger]], stops: dict[str, str]) -> dict[str, DecidedRun]:
    """Each provider takes its cells in turn, beside the other providers."""
    finished: dict[str, DecidedRun] = {}

    def in_turn(cells: list[Ledger]) -> None:
        for cell in cells:
            finished[cell.run.id] = execute_one_of_many(cell, stops)

    try:
        others = [in_a_daemon(partial(in_turn, cells)) for cells in by_provider[1:]]
        in_turn(by_provider[0])
        for future in others:
            future.result()
    except BaseException:
        for cell in chain.from_iterable(by_provider):
            cell.halt()
        raise
    return finished
