"""A test for each case."""

from __future__ import annotations

import ast
import inspect
import linecache
import os
import re
import sys
import unittest
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from types import FrameType, FunctionType
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from ..core import FilePath, values
from ..core.errors import AludelError, AludelWarning, invalid
from ..core.safe_text import quote
from ..gates import sampling
from ..gates.policy import rules_of
from ..gates.runs import DecidedRun, Run
from ..gates.suite_run import SuiteRun
from ..metrics.base import Assertion
from ..providers.calling_loop import to_thread
from ..records.cases import StoredCase
from ..records.ids import new_id, now
from ..records.results import Row
from ..records.runs import Concurrency, suite_id
from ..runner.options import Executor, Options, ProviderSpec, RunReference, from_keywords
from ..runner.reuse import Recording
from ..runner.scheduler import Made, NextAttempt, Scheduler
from ..runner.setup import Setup
from ..suites.reading import LoadOptions
from ..suites.sources import PromptSpec, suite_at, suite_of
from .memory_suite import MemorySuite

if sys.version_info >= (3, 11):
    from typing import Unpack
elif TYPE_CHECKING:
    from typing_extensions import Unpack

# unittest and pytest leave this module out of tracebacks.
__unittest = True
__tracebackhide__ = True

TestClass = TypeVar("TestClass", bound=type[unittest.TestCase])


class CaseOptions(TypedDict, total=False):
    """Those of a run that make sense for one case alone."""

    samples: int | None
    reducer: str | None
    minimum_pass_rate: float | None
    concurrency: Concurrency | None
    judge: ProviderSpec | None
    reuse: RunReference | None
    offline: bool
    where: Mapping[str, Any] | None
    executor: Executor | None


def each_case(
    source: FilePath | ProviderSpec,
    cases: Iterable[Any] | FilePath | None = None,
    *,
    name: str | None = None,
    provider: ProviderSpec | None = None,
    prompt: PromptSpec | None = None,
    assertions: Sequence[Assertion] | None = None,
    **options: Unpack[CaseOptions],
) -> Callable[[TestClass], TestClass]:
    """Decorate a test class with one test for each case, named ``test_<id>``.

    A test makes only its own case's calls, between ``setUp`` and ``tearDown``, and stores no run. A known failure that
    fails is skipped. Every case must pass; a policy that asks for more, such as a latency, is refused.

    Args:
        source: The path of a suite file or a table; or, with ``cases``, the provider.
        cases: With a provider, the cases as ``run_cases`` takes them.
        name: The suite's name, in place of the usual one. By it, ``reuse`` finds the latest run.
        provider: With a file, what to test in place of its provider.
        prompt: With ``cases``, as for ``run_cases``; with a suite file, the name of one of its ``prompts``.
        assertions: With ``cases``, checks for every case.
        options: ``samples``, ``reducer``, ``minimum_pass_rate``, ``concurrency``, ``judge``, ``reuse``, ``offline``,
            ``where`` and ``executor``, as for ``run_suite``.

    Raises:
        AludelError: The suite or an option is wrong, or there are no cases. This shows as an error at collection.
    """
    caller = sys._getframe(1)  # noqa: SLF001
    try:
        _refuse_patches_below(caller)
        chosen = from_keywords(options, CaseOptions, provider if cases is None else source)
        if cases is not None:
            suite = MemorySuite(suite_of(cases, prompt, assertions), None, LoadOptions(chosen.provider), chosen)
        elif isinstance(source, (str, os.PathLike)) and assertions is None:
            if not isinstance(prompt, str | None):
                raise invalid("with a suite file, 'prompt' names one of its prompts.")
            suite = MemorySuite(*suite_at(source), LoadOptions(chosen.provider, prompt), chosen)
        else:
            raise invalid("each_case takes a suite file, or else a provider and cases with their assertions.")
        if name is not None:
            suite.name = values.label(name, "the suite's 'name'")
        tester = _Tester(suite, chosen)
    except AludelError as error:
        raise error.with_traceback(None) from None
    return partial(_add_tests, tester, caller.f_code.co_filename, caller.f_lineno)


def _refuse_patches_below(caller: FrameType) -> None:
    """``mock.patch`` on a class wraps the tests that it has by then. It leaves no trace, so the source is read."""
    source = "".join(linecache.getlines(caller.f_code.co_filename))
    for node in ast.walk(ast.parse(source)) if "patch" in source or "mock" in source else ():
        if not isinstance(node, ast.ClassDef) or not node.decorator_list:
            continue
        for decorator in node.decorator_list:
            if node.decorator_list[0].lineno <= caller.f_lineno < decorator.lineno:
                name = ast.unparse(decorator).partition("(")[0]
                if "patch" in name.split(".") or type(caller.f_globals.get(name)).__module__ == "unittest.mock":
                    raise invalid(f"@{name} stands below @each_case, where it patches no test; move it above.")


def _refuse_rules_of_the_whole(suite: MemorySuite, options: Options) -> None:
    """Tests of single cases must not all pass where the suite's own gate could be red."""
    reducer = sampling.check(suite.definition.settings.get("sampling", {}), vars(options)).reducer
    for rule in rules_of(suite.definition.policy) if suite.definition.policy else ():
        if not rule.follows_from_passes(suite.all_cases, reducer):
            hint = "test this suite with assert_suite, or give each_case its provider and cases"
            raise invalid(f"The rule {quote(rule.id)} can fail though every case's test passes; {hint}.")


def _may_be_async(suite: MemorySuite, options: Options) -> bool:
    """Whether the app, a judge or a metric may await something. Plain functions keep the test's own thread."""
    app = options.provider
    functions = [app, options.judge, *suite.definition.builder.assertions.functions.values()]
    if not inspect.isroutine(app) or app.__name__ == "<lambda>":
        return True
    return any(inspect.iscoroutinefunction(one) or inspect.isasyncgenfunction(one) for one in functions)


class _Tester:
    """Runs a suite's cases one at a time."""

    def __init__(self, suite: MemorySuite, options: Options) -> None:
        _refuse_rules_of_the_whole(suite, options)
        if not suite.cases:
            raise invalid("each_case has no cases, so it would add no test.")
        self.cases, self._suite, self._options = suite.cases, suite, options
        self.may_need_the_loop = _may_be_async(suite, options)
        self._setups: dict[tuple[str | None, str | None], Setup] = {}

    @cached_property
    def _recording(self) -> Recording | None:
        if self._options.reuse is None:
            return None
        from ..repository.database import existing
        from ..runner import earlier_runs

        return Recording(earlier_runs.find(existing(None), suite_id(self._suite.name), self._options.reuse))

    def _run(self, case: StoredCase) -> DecidedRun:
        suite, row, started_at = self._suite, Row(0, case, {}), now()
        chosen = os.environ.get("ALUDEL_PROVIDER"), os.environ.get("ALUDEL_JUDGE")  # ``setUp`` may have changed these.
        if chosen not in self._setups:
            self._setups[chosen] = suite.set_up(self._options)
        setup = self._setups[chosen]
        wanted = [NextAttempt(number + 1, 0, None) for number in range(setup.header.sampling.samples)]

        def keep(batch: list[Made]) -> None:
            row.revisions.update({made.attempt.attempt: [made.attempt] for made in batch})

        scheduler = Scheduler(
            setup, self._options, [case], self._recording, suite.blobs.__getitem__, suite.stored_provider
        )
        with closing(scheduler):
            scheduler.run([(row, wanted)], len(wanted), keep)
        if scheduler.stop:
            raise scheduler.stop
        run = Run(id=new_id(), header=setup.header, size=1, started_at=started_at, completed_at=now(), held=[row])
        return DecidedRun(run, run.decide())

    def test(self, case: StoredCase, test: unittest.TestCase) -> None:
        try:
            run = self._run(case)
        except AludelError as error:
            raise error.with_traceback(None) from None
        if run.summary.known_failures:
            raise unittest.SkipTest(f"known failure: {case.known_failure}")
        if run.outcome.now_passing:
            warnings.warn(f"{quote(case.id)} now passes; remove its known_failure", AludelWarning, stacklevel=2)
        if not run.ok:
            from ..reports.failures import case_message

            failure = test.failureException(case_message(run, *self._suite.place_of(case)))
            vars(failure)["suite_run"] = SuiteRun(run)
            raise failure


def _add_tests(tester: _Tester, file: str, line: int, cls: TestClass) -> TestClass:
    if not (isinstance(cls, type) and issubclass(cls, unittest.TestCase)):
        raise TypeError("each_case goes on a subclass of EvaluationTestCase or unittest.TestCase")
    has_a_loop = hasattr(cls, "asyncSetUp")  # Only then is asyncio imported, which takes 20 ms.
    if has_a_loop and not issubclass(cls, unittest.IsolatedAsyncioTestCase):
        raise TypeError("asyncSetUp runs only in an EvaluationTestCase or a unittest.IsolatedAsyncioTestCase")
    for name in dir(cls):
        if name not in vars(cls) and getattr(getattr(cls, name, None), "made_by_each_case", None) is True:
            setattr(cls, name, None)  # A parent's test would put its case to the parent's app.
    is_async = has_a_loop and tester.may_need_the_loop
    # An id that needs no change gets its name first, so that adding "a-b" never renames the test of "a_b".
    for case in sorted(tester.cases, key=lambda case: re.search(r"\W", case.id) is not None):
        name = stem = "test_" + re.sub(r"\W", "_", case.id)
        number = 1
        while getattr(cls, name, None) is not None:
            number += 1
            name = f"{stem}_{number}"
        setattr(cls, name, _method(partial(tester.test, case), is_async, cls, name, file, line))
    return cls


def _method(
    test: Callable[[unittest.TestCase], None], is_async: bool, cls: type, name: str, file: str, line: int
) -> FunctionType:
    """A method that seems to stand where ``each_case`` was called, so that tracebacks and editors point there."""
    sync_template = lambda self, *mocks, **named: test(self)  # noqa: E731  One line, which becomes that line.

    async def async_template(self: Any, *mocks: Any, **named: Any) -> None: await to_thread(test, self)  # fmt: skip

    template: Any = async_template if is_async else sync_template
    code = template.__code__.replace(co_name=name, co_filename=file, co_firstlineno=line)
    method = FunctionType(code, {"__name__": cls.__module__, "to_thread": to_thread}, name, None, template.__closure__)
    method.__qualname__ = f"{cls.__qualname__}.{name}"
    vars(method)["made_by_each_case"] = True
    return method
