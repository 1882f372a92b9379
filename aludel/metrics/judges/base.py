"""What the checks that ask a model share."""

import threading
from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar, Literal

from ...core import values
from ...core.calls import Response
from ...core.context import Context
from ...core.errors import NotMeasured, invalid
from ...core.results import Evaluator
from ...providers.client import Request
from ...providers.pricing import add_up, spending
from ..base import Check, Outcome
from ..services import Services
from .access import Caller, Judges

_adding = threading.Lock()
ProviderKey = Annotated[Any, lambda value, _: value]  # It is read when the provider is needed.


class Ask:
    """Puts a request to a check's provider, by a function that makes the call."""

    def __init__(self, check: Check, judges: Judges, evaluator: Evaluator) -> None:
        self._check, self._judges, self._evaluator = check, judges, evaluator

    def overlaps(self) -> bool:
        return self._judges.overlaps(self._check)

    def __call__(self, request: Request, call: Caller) -> Response:
        provider, evaluator = self._judges.judge_for(self._check), self._evaluator
        reply: Response | None = None
        try:
            reply = self._judges.answer(provider, request, call)
        except NotMeasured as failure:
            reply = failure.usage
            raise
        finally:
            with _adding:
                if not evaluator.provider:
                    evaluator.provider, evaluator.model = provider.name, provider.model
                    add_up(evaluator, [spending(reply or Response(""))])
                elif reply:
                    add_up(evaluator, [evaluator, spending(reply)])
        return reply


class ModelCheck(Check):
    """A check that asks a provider. What that uses is charged to the check's result, also if the call fails."""

    needs_services = True

    def score_with(self, context: Context, ask: Ask) -> Outcome:
        raise NotImplementedError

    def run(self, context: Context, services: Services, evaluator: Evaluator) -> Outcome:
        return self.score_with(context, Ask(self, services.judges(), evaluator))


class Judge(ModelCheck):
    """A check that asks a judge for a verdict.

    Attributes:
        provider: The judge for this check, in place of the suite's.
        provider_id: The id of a stored provider, for the same purpose.
    """

    asks_provider = "for a reply"
    files: ClassVar[Mapping[str, Literal["text", "data"]]] = {"rubric": "text"}
    implied_variables = ("context",)

    _: KW_ONLY
    provider: ProviderKey = None
    provider_id: Annotated[str | None, values.label] = None

    def validate(self) -> None:
        if self.provider is not None and self.provider_id is not None:
            raise invalid(f"{self.type} has both 'provider' and 'provider_id'; keep one.")


def read_rubric(value: Any, what: str) -> str:
    if not values.string(value, what).strip():
        raise invalid(f"{what} is empty; say what a good output is like.")
    return values.string(value, what)
