"""Assertions for unittest, pytest and nose."""

from __future__ import annotations

import inspect
import sys
import unittest
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ..core import FilePath
from ..core.context import Context
from ..core.errors import AludelError, invalid, needs_folder
from ..core.results import CheckResult, CheckResultJson
from ..metrics.base import Assertion, Check
from ..metrics.checking import explain_implied, prepare
from ..metrics.outputs import as_context
from ..metrics.scoring import score
from ..metrics.services import Services

if sys.version_info >= (3, 11):
    from typing import Unpack
elif TYPE_CHECKING:
    from typing_extensions import Unpack

if TYPE_CHECKING:
    from ..api import CasesOptions, SuiteOptions
    from ..gates.suite_run import SuiteRun
    from ..records.runs import PromptVersion
    from ..repository.public import Suite
    from ..runner.options import ProviderSpec

    _Base = unittest.TestCase
else:
    _Base = object

# unittest and pytest leave this module out of tracebacks. pytest would print each frame's arguments.
__unittest = True
__tracebackhide__ = True

_SERVICES = Services()
Failure = type[BaseException]


def _fail(failure: Failure, message: str, msg: object, **evidence: object) -> BaseException:
    error = failure(message if msg is None else f"{msg}\n{message}")
    vars(error).update(evidence)
    return error


def _evaluations(failure: Failure, output: object, assertions: Any, judge: Any, msg: object) -> list[CheckResultJson]:
    context = Context(output) if isinstance(output, str) else as_context(output)
    services = _SERVICES if judge is None else Services(judge)
    try:
        checks = prepare(context, assertions, services)
    except AludelError as error:
        raise error.with_traceback(None) from None
    results = [score(checks[0], context, services, checks)] if len(checks) == 1 else _score(checks, context, services)
    shown, is_passed, was_judged = [], True, False
    for result in results:
        shown.append(result.to_json())
        if not result.passed:
            is_passed = False
        if result.metadata and result.evaluator.provider:
            was_judged = True
    if not (checks and is_passed):
        from ..metrics.messages import inline_message

        explain_implied(checks, results)
        shown = [result.to_json() for result in results]
        raise _fail(failure, inline_message(context, checks, results), msg, results=shown)
    if was_judged:
        from ..metrics.judges.positions import Positions

        if problem := Positions(results).problem():
            raise _fail(failure, problem, msg, results=shown)
    return shown


def _score(checks: list[Check], context: Context, services: Services) -> list[CheckResult]:
    """The checks' results. Judges among them are asked side by side."""
    if any(check.needs_services and any(leaf.asks_provider for leaf in check.leaves()) for check in checks):
        return services.judges().side_by_side(checks, lambda check: score(check, context, services, checks))
    return [score(check, context, services, checks) for check in checks]


def _listed(assertions: Any) -> Any:
    if isinstance(assertions, (str, Mapping)) or not isinstance(assertions, Iterable):
        raise invalid("'assertions' must be a list of assertions.")
    return assertions


def _gate(failure: Failure, run: SuiteRun, msg: object) -> SuiteRun:
    with needs_folder("assert_suite_run"):
        from ..gates.suite_run import unwrap
        from ..reports.failures import run_message

    decided = unwrap(run)
    if not decided.ok:
        raise _fail(failure, run_message(decided), msg, suite_run=run)
    return run


def _run(name: str, /, *args: Any, **options: Any) -> SuiteRun:
    """Call into the API. If that refuses, show the message without the frames, whose arguments hold model text."""
    with needs_folder(name):
        from ..api import run_cases, run_suite
    function: Callable[..., SuiteRun] = run_cases if name == "run_cases" else run_suite
    try:
        return function(*args, **options)
    except AludelError as error:
        raise error.with_traceback(None) from None


def assert_evaluation(
    output: object, assertion: Assertion, *, judge: ProviderSpec | None = None, msg: object = None
) -> CheckResultJson:
    """Fail unless the output passes the assertion.

    Args:
        output: Text or whatever else a callback may return; or a ``Context`` that holds it and more.
        assertion: A check such as ``Contains('Paris')``, or a mapping with a ``type`` and that check's keys.
        judge: The provider that judges; by default ``$ALUDEL_JUDGE``.
        msg: A line to put before the failure's message.

    Returns:
        The check's result, with its ``score``, ``reason`` and ``metadata``.

    Raises:
        AssertionError: The check did not pass. Its ``results`` hold the result.
        AludelError: The assertion is wrong, so nothing was checked.
    """
    return _evaluations(AssertionError, output, [assertion], judge, msg)[0]


def assert_evaluations(
    output: object, assertions: Iterable[Assertion], *, judge: ProviderSpec | None = None, msg: object = None
) -> list[CheckResultJson]:
    """Run every assertion, then fail unless there was one and all of them passed. Return their results.

    The arguments and errors are those of ``assert_evaluation``.
    """
    return _evaluations(AssertionError, output, _listed(assertions), judge, msg)


def assert_suite_run(run: SuiteRun, *, msg: object = None) -> SuiteRun:
    """Return the run if its gate passed. Otherwise raise ``AssertionError``, with the run as its ``suite_run``."""
    return _gate(AssertionError, run, msg)


def assert_suite(
    suite: Suite | FilePath,
    prompt_version: PromptVersion | str | None = None,
    provider: ProviderSpec | None = None,
    *,
    msg: object = None,
    **options: Unpack[SuiteOptions],
) -> SuiteRun:
    """Run and store a suite, and return the run if its gate passed. The arguments are those of ``run_suite``.

    Raises:
        AssertionError: The gate did not pass. Its ``suite_run`` is the run.
        AludelError: The suite or an option is wrong, or the run had to stop.
    """
    return _gate(AssertionError, _run("run_suite", suite, prompt_version, provider, **options), msg)


def assert_cases(
    provider: ProviderSpec | None,
    cases: Iterable[Any] | FilePath,
    *,
    msg: object = None,
    **options: Unpack[CasesOptions],
) -> SuiteRun:
    """Run cases, and return the run if its gate passed. The arguments are those of ``run_cases``.

    Raises:
        AssertionError: The gate did not pass. Its ``suite_run`` is the run.
        AludelError: A case or an option is wrong, or the run had to stop.
    """
    return _gate(AssertionError, _run("run_cases", provider, cases, **options), msg)


def _has_async_tests(cls: type) -> bool:
    names = [name for name in dir(cls) if name.startswith("test") or name in ("runTest", "asyncSetUp", "asyncTearDown")]
    return any(inspect.iscoroutinefunction(inspect.unwrap(getattr(cls, name))) for name in names)


class EvaluationTestCase(_Base):
    """The assertions as methods. Use it as the only base class, or before or after any ``TestCase``.

    A method that fails raises the test's ``failureException``. Bad configuration raises ``AludelError``, and so shows
    as an error. Each method also has the name of its function, such as ``assert_cases``.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        if _has_async_tests(cls) and not issubclass(cls, unittest.IsolatedAsyncioTestCase):
            # A plain TestCase would never await them, and so pass them all.
            others = tuple(base for base in cls.__bases__ if base is not unittest.TestCase)
            cls.__bases__ = (*others, unittest.IsolatedAsyncioTestCase)
        elif not issubclass(cls, unittest.TestCase):  # Runners would skip a bare mixin in silence.
            cls.__bases__ += (unittest.TestCase,)
        super().__init_subclass__(**options)

    def assertEvaluation(
        self, output: object, assertion: Assertion, *, judge: ProviderSpec | None = None, msg: object = None
    ) -> CheckResultJson:
        """Fail unless the output passes the assertion, a check or its mapping. Return the check's result.

        ``output`` is a reply or a ``Context``, and ``judge`` the provider that judges.
        """
        return _evaluations(self.failureException, output, [assertion], judge, msg)[0]

    def assertEvaluations(
        self,
        output: object,
        assertions: Iterable[Assertion],
        *,
        judge: ProviderSpec | None = None,
        msg: object = None,
    ) -> list[CheckResultJson]:
        """Run every assertion, then fail unless there was one and all of them passed. Return their results."""
        return _evaluations(self.failureException, output, _listed(assertions), judge, msg)

    def assertSuiteRun(self, run: SuiteRun, *, msg: object = None) -> SuiteRun:
        """Fail unless the gate of a run that has already been made passed. Return the run."""
        return _gate(self.failureException, run, msg)

    def assertSuite(
        self,
        suite: Suite | FilePath,
        prompt_version: PromptVersion | str | None = None,
        provider: ProviderSpec | None = None,
        *,
        msg: object = None,
        **options: Unpack[SuiteOptions],
    ) -> SuiteRun:
        """Run and store a suite file or a stored suite, and fail unless its gate passed. Return the run.

        The options, such as ``samples`` and ``baseline``, are those of ``run_suite``.
        """
        return _gate(self.failureException, _run("run_suite", suite, prompt_version, provider, **options), msg)

    def assertCases(
        self,
        provider: ProviderSpec | None,
        cases: Iterable[Any] | FilePath,
        *,
        msg: object = None,
        **options: Unpack[CasesOptions],
    ) -> SuiteRun:
        """Put cases, such as ``(input, expected)`` pairs, to a provider, and fail unless their gate passed.

        Return the run. The options, such as ``assertions``, ``prompt`` and ``samples``, are those of ``run_cases``.
        """
        return _gate(self.failureException, _run("run_cases", provider, cases, **options), msg)

    assert_evaluation = assertEvaluation
    assert_evaluations = assertEvaluations
    assert_suite_run = assertSuiteRun
    assert_suite = assertSuite
    assert_cases = assertCases
