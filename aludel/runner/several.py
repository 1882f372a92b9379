"""Plan the runs of several suite files. Each becomes an ordinary stored run."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from ..core.errors import AludelError, invalid
from ..core.safe_text import flatten, quote
from ..providers import import_paths
from ..providers.import_paths import isolated_imports
from . import checkout
from .loading import LoadedSuite
from .options import Options
from .plan import RunPlan, plan_run


@contextmanager
def planned(load: Callable[[str], LoadedSuite], paths: Sequence[str], options: Options) -> Iterator[list[RunPlan]]:
    """Load and check every suite. No run is stored yet."""
    _check_arguments(paths, options)
    root = os.getcwd()
    git = checkout.describe(root)
    files: dict[str, str] = {}  # By a suite's name.
    plans: list[RunPlan] = []
    with ExitStack() as stack:
        for path in paths:
            folders: list[str] = []
            with _naming(path), isolated_imports(root, folders):
                loaded = load(path)
                name = loaded.suite.name
                if files.setdefault(name, path) != path:
                    raise invalid(f"{flatten(files[name])} also has a suite named {quote(name)}; rename one of them.")
                loaded.print_remarks()
                plan = stack.enter_context(closing(plan_run(loaded, options, git=git)))
            plans.append(replace(plan, code_folders=folders))
        yield plans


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
        file = flatten(import_paths.relative(path or "."))
        if not error.message.startswith(f"{file}:"):
            error.message = f"{file}: {error.message}"
        raise
