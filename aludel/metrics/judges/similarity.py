"""``Similarity``: the cosine of two embeddings. It finds the topic, and misses a wrong fact."""

import json
import math
from dataclasses import KW_ONLY, replace
from typing import Annotated, Any

from ...core import values
from ...core.calls import Response
from ...core.context import Context
from ...core.errors import NotMeasured, invalid
from ...providers import Client
from ...providers.client import Request
from ..base import AnswerCheck, Outcome, Score, TextCheck, against_threshold, failed
from .base import Ask, ModelCheck, ProviderKey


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


class Similarity(ModelCheck, TextCheck, AnswerCheck):
    """Pass when 100 times the cosine of the embeddings of the output and the expected text reaches the threshold.

    Attributes:
        expected: The text to compare with; by default the case's ``expected``.
        provider: An embedding model, or a function from a list of texts to their vectors.
        threshold: The score from 0 to 100 that passes.
    """

    type = "similarity"
    seeks_answer = True
    asks_provider = "for embeddings"
    expected_as = "text"

    expected: Annotated[str | None, _expected] = None
    _: KW_ONLY
    provider: ProviderKey
    threshold: Score = 80

    def score_with(self, context: Context, ask: Ask) -> Outcome:
        if not context.output.strip():
            return failed("Output is blank")
        texts = [context.output, self.expected, *self.accepted]
        reply = ask(Request([{"role": "embedding", "content": text} for text in texts]), _best_cosine)
        return against_threshold("The similarity", min(max(100 * float(reply.output), 0.0), 100.0), self.threshold)
