"""Make sure that ``expected`` is checked: by an assertion that reads it, or else by the check that it implies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import invalid
from ..inputs import values
from ..records import Json
from . import any_of, registry

IMPLIED = {"type": "contains", "ignore_case": True, "as_answer": True}


def reads(assertion: Mapping[str, Any]) -> bool | None:
    """Whether a leaf checks the case's ``expected``; ``None`` if only its author can tell."""
    if "uses_expected" in assertion:
        return values.flag(assertion["uses_expected"], "'uses_expected'")
    metric = registry.find(assertion["type"])
    if metric is None:
        return None
    if metric.reads_expected and metric.reads_expected(dict(assertion)):
        return None if "rubric" in assertion else True
    return metric.reads is not None and metric.reads not in assertion


def is_checked_by(assertions: Sequence[Mapping[str, Any]]) -> bool:
    """Whether one of these checks ``expected``. If that rests on a custom metric or rubric, it has to say so."""
    if any(map(reads, any_of.leaves(assertions))):
        return True
    if None in map(reads, any_of.leaves(assertions)):
        raise invalid(
            "there is an 'expected', which a custom metric or rubric may never read; give that assertion "
            "'uses_expected': true if it checks 'expected', or false to add the usual check beside it."
        )
    return False


def implied_by(answers: Sequence[Any]) -> Json:
    """The assertion for right answers that no other reads."""
    for answer in answers:
        if any(isinstance(item, Mapping) for item in (answer if isinstance(answer, list) else [answer])):
            raise invalid("'expected' is a mapping, which text cannot contain; check it with json_deep_compare.")
    return IMPLIED
