"""The ``token_f1`` metric: word overlap as SQuAD measures it (Rajpurkar and others, 2016)."""

from __future__ import annotations

from collections import Counter
from typing import Any

from ..errors import invalid
from ..inputs import values
from ..records import Json
from ..records.cases import Context
from .base import Metric, Outcome, Services, against_threshold
from .tokens import words
from .vocabulary import ARTICLES


def _words(text: str) -> Counter[str]:
    return Counter(word for word in words(text) if word not in ARTICLES)


def _expected(value: Any, what: str) -> str:
    if isinstance(value, (list, tuple)):
        raise invalid(f"{what} must be text; put answers of which any one will do under 'accepted'.")
    text = values.string(value, what)
    if not _words(text):
        raise invalid(f"{what} has only articles and punctuation, which are not counted; use another check.")
    return text


def token_f1(context: Context, assertion: Json, services: Services) -> Outcome:
    said, wanted = _words(context.output), _words(assertion["expected"])
    f1 = 2 * (said & wanted).total() / (said.total() + wanted.total())
    return against_threshold("The word overlap", 100 * f1, assertion.get("threshold", 80))


METRICS = {
    "token_f1": Metric(
        token_f1,
        {"expected": _expected, "threshold": values.score},
        ("expected",),
        "expected",
        expected_as="text",
        takes_field=True,
    )
}
