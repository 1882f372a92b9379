"""Run several suite files in turn, under one budget. Each is an ordinary stored run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from ..core import user_code
from ..core.errors import AludelError, invalid
from ..core.safe_text import flatten, quote
from ..repository.stored_run import DecidedRun
from . import checkout
from .budget import Budget
from .loading import LoadedSuite
from .options import Options
from .plan import RunPlan, plan_run
from .run import execute_one_of_many, open_runs


class PlannedSuite(NamedTuple):
    loaded: LoadedSuite
    plan: RunPlan
    folders: list[str]  # Where the suite's own code is.


@contextmanager
def planned(load: Callable[[str], LoadedSuite], paths: Sequence[str], options: Options) -> Iterator[list[PlannedSuite]]:
    """Load and check every suite. No run is stored yet."""
    _check_arguments(paths, options)
    root = os.getcwd()
    git = checkout.describe(root)
    files: dict[str, str] = {}  # By a suite's name.
    suites = []
    with ExitStack() as stack:
        for path in paths:
            folders: list[str] = []
            with _naming(path), user_code.apart(root, folders):
                loaded = load(path)
                name = loaded.suite.name
                if files.setdefault(name, path) != path:
                    raise invalid(f"{flatten(files[name])} also has a suite named {quote(name)}; rename one of them.")
                loaded.print_remarks()
                plan = stack.enter_context(closing(plan_run(loaded, options, root=root, git=git)))
            suites.append(PlannedSuite(loaded, plan, folders))
        yield suites


def run(suites: Sequence[PlannedSuite], options: Options) -> tuple[list[DecidedRun], dict[str, str]]:
    """Return the runs, and by a run's id why it stopped. Ctrl-C carries the ids of all as ``suite_run_ids``."""
    finished: list[DecidedRun] = []
    stops: dict[str, str] = {}
    with open_runs([suite.plan for suite in suites], Budget(options)) as ledgers:
        try:
            for suite, ledger in zip(suites, ledgers, strict=True):
                with user_code.apart(suite.plan.header.root, suite.folders):
                    finished.append(execute_one_of_many(ledger, stops))
        except KeyboardInterrupt as interrupt:
            vars(interrupt)["suite_run_ids"] = [ledger.run.id for ledger in ledgers]
            raise
    return finished, stops


def _check_arguments(paths: Sequence[str], options: Options) -> None:
    if options.failed is not None:
        raise invalid("--failed goes with one suite; run it for each file that was red.")
    for flag, given in (("--baseline", options.baseline), ("--reuse", options.reuse)):
        if given not in (None, "latest") and not str(given).startswith("tag:"):
            raise invalid(f"{flag} names one run, and each suite needs its own; give latest or tag:NAME.")
    seen = set()
    for path in paths:
        if os.path.isdir(path):
            raise invalid(f"{flatten(path)} is a folder; name the suite files in it.")
        if os.path.realpath(path) in seen:
            raise invalid(f"{flatten(path)} is given twice; name each file once.")
        seen.add(os.path.realpath(path))


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """Make a refusal say which of the files it is about."""
    try:
        yield
    except AludelError as error:
        file = flatten(user_code.relative(path or "."))
        if not error.message.startswith(f"{file}:"):
            error.message = f"{file}: {error.message}"
        raise
