"""A suite's cases for tests that make their own call."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from typing import Any

from ..core import FilePath, templates
from ..core.calls import Response
from ..core.errors import AludelError, AludelWarning, NotMeasured, invalid
from ..core.results import CheckResultJson
from ..core.safe_text import quote
from ..files.source import placed
from ..gates import sampling
from ..metrics.base import Assertion
from ..metrics.judges.positions import Positions
from ..providers.client import Request
from ..providers.pricing import priced
from ..providers.readers import results
from ..providers.spec import Provider
from ..records.cases import StoredCase
from ..records.results import CaseResult, Sampling
from ..reports import failures
from ..runner import attempt, preflight
from ..runner.clients import Calls, Clients
from ..runner.conversation import request_for
from ..runner.options import Options, ProviderSpec, RunOptions, from_keywords
from ..runner.scheduler import documents_of
from ..runner.setup import Setup
from ..suites.reading import LoadOptions, holds_rows
from ..suites.sources import PromptSpec, suite_at, suite_of
from .memory_suite import MemorySuite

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

    def __init__(self, suite: MemorySuite, setup: Setup, case: StoredCase) -> None:
        self._suite, self._setup, self._case = suite, setup, case
        self._request = request_for(setup.prompt, case, documents_of(case, suite.blobs.__getitem__))
        own = deepcopy(self._request)  # What a test changes must not change the checks.
        self.id = self.__name__ = case.id
        self.input = templates.last_user_text(own.messages)
        self.messages, self.variables, self.documents = own.messages, own.variables, own.documents
        self.metadata, self.expected = own.metadata, deepcopy(case.expected)

    def __repr__(self) -> str:
        return f"<LoadedCase {self.id}>"

    def check(self, output: object) -> list[CheckResultJson]:
        """Make all of the case's checks on a reply, which is whatever a callback may return. Return their results.

        Raises:
            AssertionError: The case did not pass, and is no known failure. Its ``results`` hold the results.
            AludelError: A judge is missing, or refused its key.
        """
        try:
            result = self._score(output)
        except AludelError as error:
            raise error.with_traceback(None) from None
        if result.passed and self._case.known_failure:
            warnings.warn(f"{quote(self.id)} now passes; remove its known_failure", AludelWarning, stacklevel=2)
        if result.passed or result.is_excused:
            problem = Positions(result.assertion_results).problem()
        else:
            problem = failures.loaded_case_message(self._case, result, *self._suite.place_of(self._case))
        shown = [one.to_json() for one in result.assertion_results]
        if problem:
            failure = AssertionError(problem)
            vars(failure)["results"] = shown
            raise failure
        return shown

    def _score(self, output: object) -> CaseResult:
        case, provider = self._case, self._setup.provider
        answer: Response | NotMeasured
        try:
            answer = priced(results.read(output, self._request.messages), provider.pricing)
        except NotMeasured as problem:
            answer = problem
        with closing(Clients(self._setup)) as clients:
            preflight.inspect(clients, [case], Options(), self._suite.stored_provider)
            calls = Calls(clients, case.id, 1, {})
            call = attempt.describe_call(provider, self._request, answer, case.assertions)
            made = attempt.score(calls, attempt.Job(case, self._request, None, {}), call)
        if calls.stop:
            raise calls.stop
        return sampling.case_result(case, [made], Sampling(1, "all"))


def load_cases(
    source: Iterable[Any] | FilePath,
    *,
    where: Mapping[str, Any] | None = None,
    prompt: PromptSpec | None = None,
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
        options = from_keywords({"where": where, "judge": judge}, RunOptions, None)
        if not isinstance(source, (str, os.PathLike)) or holds_rows(os.fspath(source)):
            suite = MemorySuite(suite_of(source, prompt, assertions), None, LoadOptions(_the_test), options)
        elif assertions is None and isinstance(prompt, str | None):
            suite = MemorySuite(*suite_at(source), LoadOptions(prompt=prompt), options)
        else:
            raise invalid("a suite file has its own 'assertions' and prompts; write them there.")
        cases = suite.cases
        if not cases:
            raise invalid("load_cases found no cases, so nothing would be tested.")
        for case in cases:
            if case.turns:
                hint = "test it with each_case, or leave it out with where="
                error = invalid(f"its 'turns' need a reply each, and check() takes one; {hint}.")
                raise placed(error, case.file, case.line, f"case {quote(case.id)}")
        provider = Provider("callback", "<test>", _function=_the_test)
        if own := suite.definition.provider:
            provider = replace(provider, pricing=own.pricing, allow_truncated=own.allow_truncated)
        setup = suite.set_up(replace(options, provider=provider))
    except AludelError as error:
        raise error.with_traceback(None) from None
    return [LoadedCase(suite, setup, case) for case in cases]


def _the_test(request: Request) -> None:
    """Stands for the provider, which is never called."""
