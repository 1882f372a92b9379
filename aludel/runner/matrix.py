"""Run each prompt on each provider. Every cell is an ordinary stored run."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import product, zip_longest
from typing import Any

from ..core.errors import invalid
from ..records.ids import new_id
from ..repository import catalog, runs
from ..repository.runs import Matrix
from ..repository.stored_run import in_database
from . import checkout
from .loading import LoadedSuite
from .options import Options
from .plan import RunPlan, plan_retry, plan_run
from .run import execute

Load = Callable[[Any, str | None], LoadedSuite]  # Reads the suite for a provider's spec and a prompt's name.


def run(load: Load, providers: Sequence[Any], prompts: Sequence[str], options: Options) -> Matrix:
    """With no ``providers`` it is the suite's own, and with no ``prompts`` all of the suite's."""
    matrix_id, git = new_id(), checkout.describe(os.getcwd())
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
        return Matrix(matrix_id, execute(plans, keep_going=True, side_by_side=True))


def resume(matrix: Matrix, options: Options) -> Matrix:
    """Go on with each cell in turn."""
    db = in_database(matrix.cells[0]).db
    with db.kept_open(), ExitStack() as stack:
        plans = [plan_retry(cell, options) for cell in matrix.cells]
        unfinished = [stack.enter_context(closing(plan)) for plan in plans if plan]
        retried = {run.id: run for run in execute(unfinished, keep_going=True)} if unfinished else {}
        return Matrix(matrix.id, [retried.get(cell.id) or runs.get(db, cell.id) for cell in matrix.cells])


def _require_the_same_cases(plans: list[RunPlan]) -> None:
    sets = (catalog.read_cases(plans[0].db, cases) for cases in {plan.cases for plan in plans})
    for cases in zip_longest(*sets):
        if len({case and case.id for case in cases}) > 1:
            raise invalid("The cells would read the table's rows as different cases; give the table an 'id' column.")
