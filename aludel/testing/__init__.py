"""Assertions for unittest, pytest and nose."""

from __future__ import annotations

import inspect
import unittest
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import AludelError
from ..metrics import scoring
from ..metrics.scoring import Result
from ..records import Assertion, Context, FilePath, PromptVersion
from .single_output import evaluate_all

if TYPE_CHECKING:
    from ..repository.catalog import Suite
    from ..repository.runs import SuiteRun

    _Base = unittest.TestCase
else:
    _Base = object

# unittest and pytest leave this module out of tracebacks. pytest would print each frame's arguments.
__unittest = True
__tracebackhide__ = True

T = TypeVar("T")
Failure = type[BaseException]


def _configured(function: Callable[..., T], *args: Any, **options: Any) -> T:
    """Call into aludel. If that refuses, show the message without the frames, whose arguments hold model text."""
    try:
        return function(*args, **options)
    except AludelError as error:
        raise error.with_traceback(None) from None


def _fail(failure: Failure, message: str, msg: object, **evidence: object) -> BaseException:
    error = failure(message if msg is None else f"{msg}\n{message}")
    vars(error).update(evidence)
    return error


def _evaluations(failure: Failure, output: object, assertions: Any, judge: Any, msg: object) -> list[Result]:
    context = scoring.as_context(output)
    checks, results = _configured(evaluate_all, context, assertions, judge)
    if not results or False in [result["passed"] for result in results]:
        from ..reports.sentences import evaluations_message

        raise _fail(failure, evaluations_message(context, checks, results), msg, results=results)
    return results


def _gate(failure: Failure, run: SuiteRun, msg: object) -> SuiteRun:
    from ..reports.sentences import run_message
    from ..repository.runs import SuiteRun

    if not isinstance(run, SuiteRun):
        raise TypeError(f"run must be a SuiteRun, not {type(run).__name__}")
    if not run.ok:
        raise _fail(failure, run_message(run), msg, suite_run=run)
    return run


def _run(name: str, *args: Any, **options: Any) -> SuiteRun:
    from .. import api

    run: SuiteRun = _configured(getattr(api, name), *args, **options)
    return run


def assert_evaluation(output: str | Context, assertion: Assertion, *, judge: Any = None, msg: object = None) -> Result:
    """Fail unless the output passes the assertion."""
    return _evaluations(AssertionError, output, [assertion], judge, msg)[0]


def assert_evaluations(
    output: str | Context, assertions: Iterable[Assertion], *, judge: Any = None, msg: object = None
) -> list[Result]:
    """Run every assertion, then fail unless there was one and all of them passed."""
    return _evaluations(AssertionError, output, assertions, judge, msg)


def assert_suite_run(run: SuiteRun, *, msg: object = None) -> SuiteRun:
    """Fail unless the run's gate passed."""
    return _gate(AssertionError, run, msg)


def assert_suite(
    suite: Suite | FilePath,
    prompt_version: PromptVersion | str | None = None,
    provider: Any = None,
    *,
    msg: object = None,
    **options: Any,
) -> SuiteRun:
    """Run and store a suite, then fail unless its gate passed. The options are those of ``run_suite``."""
    return _gate(AssertionError, _run("run_suite", suite, prompt_version, provider, **options), msg)


def assert_cases(provider: Any, cases: Iterable[Any] | FilePath, *, msg: object = None, **options: Any) -> SuiteRun:
    """Run cases, then fail unless their gate passed. The options are those of ``run_cases``."""
    return _gate(AssertionError, _run("run_cases", provider, cases, **options), msg)


def _has_async_tests(cls: type) -> bool:
    names = [name for name in dir(cls) if name.startswith("test") or name == "runTest"]
    return any(inspect.iscoroutinefunction(inspect.unwrap(getattr(cls, name))) for name in names)


class EvaluationTestCase(_Base):
    """The assertions as methods. Use it as the only base class, or before or after any ``TestCase``."""

    def __init_subclass__(cls, **options: Any) -> None:
        if _has_async_tests(cls) and not issubclass(cls, unittest.IsolatedAsyncioTestCase):
            # A plain TestCase would never await them, and so pass them all.
            others = tuple(base for base in cls.__bases__ if base is not unittest.TestCase)
            cls.__bases__ = (*others, unittest.IsolatedAsyncioTestCase)
        elif not issubclass(cls, unittest.TestCase):  # Runners would skip a bare mixin in silence.
            cls.__bases__ += (unittest.TestCase,)
        super().__init_subclass__(**options)

    def assertEvaluation(
        self, output: str | Context, assertion: Assertion, *, judge: Any = None, msg: object = None
    ) -> Result:
        return _evaluations(self.failureException, output, [assertion], judge, msg)[0]

    def assertEvaluations(
        self, output: str | Context, assertions: Iterable[Assertion], *, judge: Any = None, msg: object = None
    ) -> list[Result]:
        return _evaluations(self.failureException, output, assertions, judge, msg)

    def assertSuiteRun(self, run: SuiteRun, *, msg: object = None) -> SuiteRun:
        return _gate(self.failureException, run, msg)

    def assertSuite(
        self,
        suite: Suite | FilePath,
        prompt_version: PromptVersion | str | None = None,
        provider: Any = None,
        *,
        msg: object = None,
        **options: Any,
    ) -> SuiteRun:
        return _gate(self.failureException, _run("run_suite", suite, prompt_version, provider, **options), msg)

    def assertCases(
        self, provider: Any, cases: Iterable[Any] | FilePath, *, msg: object = None, **options: Any
    ) -> SuiteRun:
        return _gate(self.failureException, _run("run_cases", provider, cases, **options), msg)

    assert_evaluation = assertEvaluation
    assert_evaluations = assertEvaluations
    assert_suite_run = assertSuiteRun
    assert_suite = assertSuite
    assert_cases = assertCases
