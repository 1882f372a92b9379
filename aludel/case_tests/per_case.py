"""A test for each case."""

from __future__ import annotations

import ast
import linecache
import os
import re
import sys
import unittest
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from types import FrameType, FunctionType
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from .. import api
from ..core import Assertion, FilePath, values
from ..core.errors import AludelError, AludelWarning, invalid
from ..core.safe_text import quote
from ..gates import sampling
from ..gates.policy import rules_of
from ..records.cases import StoredCase
from ..reports import failures
from ..repository import catalog
from ..repository.database import MEMORY, Database, existing
from ..repository.public import SuiteRun
from ..repository.stored_run import DecidedRun
from ..runner import earlier_runs
from ..runner.loading import LoadedSuite, load_file, store_suite
from ..runner.options import Executor, Options, ProviderSpec, RunReference, from_keywords
from ..runner.plan import plan_run
from ..runner.reuse import Recording
from ..runner.run import execute, open_run
from ..runner.selection import select
from ..suites.reading import Purpose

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
    concurrency: int | None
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
    prompt: api.PromptSpec | None = None,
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
        loaded = _load(source, cases, chosen.provider, prompt, assertions)
        if name is not None:
            loaded = replace(loaded, suite=replace(loaded.suite, name=values.label(name, "the suite's 'name'")))
        suite = _Suite(loaded, chosen)
    except AludelError as error:
        raise error.with_traceback(None) from None
    return partial(_add_tests, suite, caller.f_code.co_filename, caller.f_lineno)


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


def _load(source: Any, cases: Any, provider: Any, prompt: Any, assertions: Any) -> LoadedSuite:
    db = Database(MEMORY)
    if cases is not None:
        return store_suite(db, api.suite_of(cases, prompt, assertions), None, Purpose(provider))
    if not isinstance(source, (str, os.PathLike)) or assertions is not None:
        raise invalid("each_case takes a suite file, or else a provider and cases with their assertions.")
    return load_file(db, source, Purpose(provider, prompt))


def _refuse_rules_of_the_whole(suite: catalog.StoredSuite, reducer: str) -> None:
    """Tests of single cases must not all pass where the suite's own gate could be red."""
    cases = list(catalog.read_cases(suite.db, suite.cases))
    for rule in rules_of(suite.policy["definition"]) if suite.policy else ():
        if not rule.follows_from_passes(cases, reducer):
            cure = "test this suite with assert_suite, or give each_case its provider and cases"
            raise invalid(f"The rule {quote(rule.id)} can fail though every case's test passes; {cure}.")


class _Suite:
    """A suite that is held in memory, and runs one case at a time."""

    def __init__(self, loaded: LoadedSuite, options: Options) -> None:
        loaded.print_remarks()
        self._loaded, self._options, self._root = loaded, replace(options, where=None), os.getcwd()
        reducer = sampling.check(loaded.suite.settings.get("sampling", {}), vars(options))["reducer"]
        _refuse_rules_of_the_whole(loaded.suite, reducer)
        chosen, _ = select(loaded.suite.db, loaded.suite.cases, options)
        self.cases = list(catalog.read_cases(loaded.suite.db, chosen))
        if not self.cases:
            raise invalid("each_case has no cases, so it would add no test.")

    @cached_property
    def _recording(self) -> Recording | None:
        if self._options.reuse is None:
            return None
        return Recording(earlier_runs.find(existing(None), self._loaded.suite.id, self._options.reuse))

    def _run(self, case: StoredCase) -> DecidedRun:
        suite = replace(self._loaded.suite, cases=catalog.add_cases(self._loaded.suite.db, [case]), policy=None)
        options = replace(self._options, reuse=self._recording)
        with open_run(plan_run(replace(self._loaded, suite=suite), options, root=self._root)) as ledger:
            return execute(ledger)

    def test(self, case: StoredCase, test: unittest.TestCase) -> None:
        try:
            run = self._run(case)
        except AludelError as error:
            raise error.with_traceback(None) from None
        suite_run = SuiteRun(run)
        if suite_run.summary["known_failures"]:
            raise unittest.SkipTest(f"known failure: {case.known_failure}")
        if run.outcome["now_passing"]:
            warnings.warn(f"{quote(case.id)} now passes; remove its known_failure", AludelWarning, stacklevel=2)
        if not suite_run.ok:
            failure = test.failureException(failures.case_message(run))
            vars(failure)["suite_run"] = suite_run
            raise failure


def _add_tests(suite: _Suite, file: str, line: int, cls: TestClass) -> TestClass:
    if not (isinstance(cls, type) and issubclass(cls, unittest.TestCase)):
        raise TypeError("each_case goes on a subclass of EvaluationTestCase or unittest.TestCase")
    if hasattr(cls, "asyncSetUp") and not issubclass(cls, unittest.IsolatedAsyncioTestCase):
        raise TypeError("asyncSetUp runs only in an EvaluationTestCase or a unittest.IsolatedAsyncioTestCase")
    for name in dir(cls):
        if name not in vars(cls) and getattr(getattr(cls, name, None), "made_by_each_case", None) is True:
            setattr(cls, name, None)  # A parent's test would put its case to the parent's app.
    # An id that needs no change gets its name first, so that adding "a-b" never renames the test of "a_b".
    for case in sorted(suite.cases, key=lambda case: re.search(r"\W", case.id) is not None):
        name = stem = "test_" + re.sub(r"\W", "_", case.id)
        number = 1
        while getattr(cls, name, None) is not None:
            number += 1
            name = f"{stem}_{number}"
        setattr(cls, name, _method(partial(suite.test, case), cls, name, file, line))
    return cls


def _method(test: Callable[[unittest.TestCase], None], cls: type, name: str, file: str, line: int) -> FunctionType:
    """A method that seems to stand where ``each_case`` was called, so that tracebacks and editors point there."""
    template = lambda self, *mocks, **named: test(self)  # noqa: E731  One line, which becomes that line.
    code = template.__code__.replace(co_name=name, co_filename=file, co_firstlineno=line)
    method = FunctionType(code, {"__name__": cls.__module__}, name, None, template.__closure__)
    method.__qualname__ = f"{cls.__qualname__}.{name}"
    vars(method)["made_by_each_case"] = True
    return method
