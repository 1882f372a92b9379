"""A suite's cases for tests that make their own call."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from typing import Any

from .. import api
from ..core import Assertion, FilePath, templates
from ..core.calls import Request, Response
from ..core.errors import AludelError, AludelWarning, NotMeasured, invalid
from ..core.safe_text import quote
from ..files.source import placed
from ..gates import sampling
from ..metrics.judges.positions import Positions
from ..providers.pricing import priced
from ..providers.readers import results
from ..providers.spec import Provider
from ..records.cases import StoredCase
from ..records.results import CaseResult, CheckResult
from ..reports import failures
from ..repository import catalog
from ..repository.database import MEMORY, Database
from ..runner import attempt, preflight
from ..runner.clients import Calls, Clients, Setup
from ..runner.conversation import request_for
from ..runner.loading import LoadedSuite, load_file, store_suite
from ..runner.options import Options, ProviderSpec, RunOptions, from_keywords
from ..runner.plan import choose_judge, run_prompt
from ..runner.run import documents_of
from ..runner.selection import select
from ..suites.reading import Purpose, holds_rows

# unittest and pytest leave this module out of tracebacks.
__unittest = True
__tracebackhide__ = True


class LoadedCase:
    """A case of ``load_cases``. Put it to your app, and give the reply to ``check``.

    Attributes:
        id: Its name, which pytest takes as the test's id.
        input: The last user message, rendered.
        messages: The whole conversation, each message with a ``role`` and a ``content``.
        variables: The values that filled the prompt.
        documents: Its files, each with ``name``, ``media_type`` and ``data``.
        metadata: Its labels.
        expected: The right answer, or ``None``.
    """

    def __init__(self, db: Database, setup: Setup, case: StoredCase) -> None:
        self._db, self._setup, self._case = db, setup, case
        self._request = request_for(setup.prompt, case, documents_of(db, case))
        own = deepcopy(self._request)  # What a test changes must not change the checks.
        self.id = self.__name__ = case.id
        self.input = templates.last_user_text(own.messages)
        self.messages, self.variables, self.documents = own.messages, own.variables, own.documents
        self.metadata, self.expected = own.metadata, deepcopy(case.expected)

    def __repr__(self) -> str:
        return f"<LoadedCase {self.id}>"

    def check(self, output: object) -> list[CheckResult]:
        """Make all of the case's checks on a reply, which is whatever a callback may return. Return their results.

        Raises:
            AssertionError: The case did not pass, and is no known failure. Its ``results`` hold the results.
            AludelError: A judge is missing, or refused its key.
        """
        try:
            result = self._score(output)
        except AludelError as error:
            raise error.with_traceback(None) from None
        if result["passed"] and self._case.known_failure:
            warnings.warn(f"{quote(self.id)} now passes; remove its known_failure", AludelWarning, stacklevel=2)
        if result["passed"] or sampling.is_excused(result):
            problem = Positions(result["assertion_results"]).problem()
        else:
            problem = failures.loaded_case_message(self._case, result)
        if problem:
            failure = AssertionError(problem)
            vars(failure)["results"] = result["assertion_results"]
            raise failure
        return result["assertion_results"]

    def _score(self, output: object) -> CaseResult:
        case, provider = self._case, self._setup.provider
        answer: Response | NotMeasured
        try:
            answer = priced(results.read(output), provider.pricing)
        except NotMeasured as problem:
            answer = problem
        with closing(Clients(self._setup)) as clients:
            preflight.inspect(clients, [case], self._db, Options())
            calls = Calls(clients, case.id, 1, {}, offline=False, over_budget=False)
            call = attempt.describe_call(provider, self._request, answer, case.assertions)
            made = attempt.score(calls, attempt.Job(0, 0, case, self._request, None, {}), call)
        if calls.stop:
            raise calls.stop
        return sampling.case_result(case, [made], {"samples": 1, "reducer": "all"})


def load_cases(
    source: Iterable[Any] | FilePath,
    *,
    where: Mapping[str, Any] | None = None,
    prompt: api.PromptSpec | None = None,
    assertions: Sequence[Assertion] | None = None,
    judge: ProviderSpec | None = None,
) -> list[LoadedCase]:
    """Read cases for a test that calls the app itself. This needs no provider, makes no call and writes no file.

    Args:
        source: The path of a suite file, whose sampling and policy do not apply; or cases, as ``run_cases`` takes them.
        where: Take only the cases whose metadata has these pairs.
        prompt: As for ``run_cases``; with a suite file, the name of one of its ``prompts``.
        assertions: Checks for every case, unless the source is a suite file.
        judge: The provider that judges.

    Raises:
        AludelError: The suite is wrong, has no cases, or has one with ``turns``.
    """
    try:
        loaded = _load(source, prompt, assertions)
        db = loaded.suite.db
        chosen, _ = select(db, loaded.suite.cases, from_keywords({"where": where}, RunOptions, None))
        cases = list(catalog.read_cases(db, chosen))
        if not cases:
            raise invalid("load_cases found no cases, so nothing would be tested.")
        for case in cases:
            if case.turns:
                cure = "test it with each_case, or leave it out with where="
                error = invalid(f"its 'turns' need a reply each, and check() takes one; {cure}.")
                raise placed(error, case.file, case.line, f"case {quote(case.id)}")
        setup = _setup(loaded, judge)
    except AludelError as error:
        raise error.with_traceback(None) from None
    loaded.print_remarks()
    return [LoadedCase(db, setup, case) for case in cases]


def _load(source: Any, prompt: Any, assertions: Any) -> LoadedSuite:
    db = Database(MEMORY)
    if not isinstance(source, (str, os.PathLike)) or holds_rows(os.fspath(source)):
        return store_suite(db, api.suite_of(source, prompt, assertions), None, Purpose(_the_test))
    if assertions is not None:
        raise invalid("a suite file has its own 'assertions'; write them there.")
    return load_file(db, source, Purpose(prompt=prompt))


def _the_test(request: Request) -> None:
    """Stands for the provider, which is never called."""


def _setup(loaded: LoadedSuite, judge: ProviderSpec | None) -> Setup:
    provider = Provider("callback", "<test>", _function=_the_test)
    if loaded.provider:
        provider = replace(provider, pricing=loaded.provider.pricing, allow_truncated=loaded.provider.allow_truncated)
    return Setup(
        provider=provider,
        prompt=run_prompt(loaded),
        judge=choose_judge(loaded, judge),
        folder=loaded.suite.settings.get("folder", ""),
        root=os.getcwd(),
        functions=loaded.suite.functions,
    )
