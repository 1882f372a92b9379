"""The ``similarity`` metric: the cosine of two embeddings. It finds the topic, and misses a wrong fact."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...core import Json, values
from ...core.calls import Request, Response
from ...core.errors import NotMeasured, invalid
from ...records.cases import Context
from ..base import Loading, Metric, Outcome, against_threshold
from ..services import Services

if TYPE_CHECKING:
    from ...providers import Client


def _expected(value: Any, what: str) -> str:
    if not values.string(value, what).strip():
        raise invalid(f"{what} is empty; give the text that the output should be like.")
    return values.string(value, what)


def _cosine(one: list[float], other: list[float]) -> float:
    product = math.fsum(a * b for a, b in zip(one, other, strict=True))
    return product / (math.hypot(*one) * math.hypot(*other))


def _best_cosine(client: Client, request: Request) -> Response:
    """Embed the texts, and reply with the best cosine alone, so that a recording need not hold vectors."""
    reply = client.embed([message["content"] for message in request.messages])
    try:
        output, *answers = json.loads(reply.output)
        cosines = [_cosine(output, answer) for answer in answers]
        if len(cosines) == len(request.messages) - 1 and all(map(math.isfinite, cosines)):
            return replace(reply, output=repr(max(cosines)))
    except (ValueError, TypeError, ArithmeticError):
        pass
    message = "The provider did not give one vector of numbers for each text, all of one length and none of them zero"
    raise NotMeasured("invalid_response", message, usage=reply)


def similarity(context: Context, assertion: Json, services: Services) -> Outcome:
    if not context.output.strip():
        return Outcome(False, 0.0, "Output is blank")
    texts = [context.output, assertion["expected"], *assertion.get("accepted", ())]
    reply = services.ask(assertion, Request([{"role": "embedding", "content": text} for text in texts]), _best_cosine)
    score = min(max(100 * float(reply.output), 0.0), 100.0)
    return against_threshold("The similarity", score, assertion.get("threshold", 80))


SIMILARITY = Metric(
    run=similarity,
    keys={"expected": _expected, "threshold": values.score, "provider": lambda value, _: value},
    required=("expected", "provider"),
    reads="expected",
    takes_field=True,
    weighs_accepted=True,
    asks_provider="for embeddings",
    loading=Loading(expected_as="text"),
)
