"""The ``classification`` metric: the output names one label of several."""

from __future__ import annotations

from typing import Any

from ..errors import invalid
from ..errors.safe_text import plural, quote
from ..inputs import values
from ..records import Json
from ..records.cases import Context
from .answers import Reading
from .base import FILLED_KEYS, Metric, Outcome, Services
from .filling import fill_needles


def _labels(value: Any, what: str) -> list[str]:
    labels = [values.label(item, f"each of {what}") for item in values.sequence(value, what)]
    if len(labels) < 2 or len({label.casefold() for label in labels}) < len(labels):
        raise invalid(f"{what} must have two or more labels, and none twice.")
    return labels


def _among_labels(assertion: Json) -> None:
    """Spell each right answer as ``labels`` does."""
    spellings = {label.casefold(): label for label in assertion["labels"]}
    answers = [spellings.get(answer.casefold()) for answer in (assertion["expected"], *assertion.get("accepted", ()))]
    if None in answers:
        raise invalid("the expected label is not one of classification's 'labels'; correct it, or add it to them.")
    assertion["expected"] = answers[0]
    if "accepted" in assertion:
        assertion["accepted"] = answers[1:]


def classification(context: Context, assertion: Json, services: Services) -> Outcome:
    named = Reading(context.output).labels(assertion["labels"])
    if len(named) != 1:
        what = plural(len(named), "label") if named else "none of the labels"
        return Outcome(False, 0.0, f"Output names {what}", {"label": None})
    if named[0] == assertion["expected"]:
        return Outcome(True, 100.0, "Output names the expected label", {"label": named[0]})
    return Outcome(False, 0.0, f"Output names another label, {quote(named[0])}", {"label": named[0]})


METRICS = {
    "classification": Metric(
        classification,
        {"labels": _labels, "expected": values.label},
        ("labels", "expected"),
        "expected",
        _among_labels,
        fills={**FILLED_KEYS, "labels": fill_needles},
        takes_field=True,
    )
}
