"""Evaluate LLM applications in ordinary tests and CI.

The names in ``__all__`` are the public interface. Each loads on first use, so that a test which only
asserts never pays for SQLite, and the command line never pays for unittest.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from .core.errors import needs_folder as _needs_folder

__version__ = "0.4.0"

if _TYPE_CHECKING:
    from . import metrics
    from .api import audit, calibrate, compare, retry, run_cases, run_matrix, run_prompt, run_suite
    from .case_tests.loaded_cases import LoadedCase, load_cases
    from .case_tests.per_case import each_case
    from .core.calls import Response
    from .core.context import Context
    from .core.errors import AludelError, AludelWarning
    from .gates.suite_run import SuiteRun
    from .providers.calling_loop import to_thread
    from .providers.client import Request
    from .providers.spec import Provider
    from .records.cases import Case
    from .reports import render_report
    from .repository.public import Repository, Suite
    from .testing import (
        EvaluationTestCase,
        assert_cases,
        assert_evaluation,
        assert_evaluations,
        assert_suite,
        assert_suite_run,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "metrics":
            return _import_module(".metrics", __name__)
        home = next(home for home, names in _HOMES.items() if name in names.split())
        with _needs_folder(name):
            globals()[name] = getattr(_import_module(home, __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


_HOMES = {
    ".repository.public": "Repository Suite",
    ".gates.suite_run": "SuiteRun",
    ".api": "audit calibrate compare retry run_cases run_matrix run_prompt run_suite",
    ".core.errors": "AludelError AludelWarning",
    ".providers.calling_loop": "to_thread",
    ".providers.spec": "Provider",
    ".core.calls": "Response",
    ".providers.client": "Request",
    ".records.cases": "Case",
    ".core.context": "Context",
    ".reports": "render_report",
    ".case_tests.loaded_cases": "LoadedCase load_cases",
    ".case_tests.per_case": "each_case",
    ".testing": "EvaluationTestCase assert_cases assert_evaluation assert_evaluations assert_suite assert_suite_run",
}

__all__ = [
    "AludelError",
    "AludelWarning",
    "Case",
    "Context",
    "EvaluationTestCase",
    "LoadedCase",
    "Provider",
    "Repository",
    "Request",
    "Response",
    "Suite",
    "SuiteRun",
    "assert_cases",
    "assert_evaluation",
    "assert_evaluations",
    "assert_suite",
    "assert_suite_run",
    "audit",
    "calibrate",
    "compare",
    "each_case",
    "load_cases",
    "metrics",
    "render_report",
    "retry",
    "run_cases",
    "run_matrix",
    "run_prompt",
    "run_suite",
    "to_thread",
]
