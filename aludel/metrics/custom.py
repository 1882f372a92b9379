"""Run a user's own metric."""

from __future__ import annotations

from functools import partial
from numbers import Real
from typing import Any

from ..errors import NotMeasured
from ..inputs import user_code
from ..inputs.values import Located, lenient_data
from ..records import Json
from ..records.cases import Context
from .base import Outcome, Verdict
from .services import Services


def _copied(value: Any) -> Any:
    """Lists and mappings anew, since later checks and calls share them. Other objects are the user's own."""
    if type(value) in (list, tuple, set):
        return type(value)(map(_copied, value))
    if type(value) is dict or isinstance(value, Located):
        return {key: _copied(item) for key, item in value.items()}
    return value


def run(context: Context, assertion: Json, services: Services) -> Outcome:
    """Call the two-argument function that the assertion's ``type`` names, and read what it returns."""
    function = assertion["type"] if callable(assertion["type"]) else services.function(assertion["type"])
    threshold = assertion.get("threshold", 100)
    own = {key: _copied(value) for key, value in assertion.items() if key != "negate"}  # That is applied afterwards.
    ask = partial(function, Context(**_copied(vars(context))), own)
    answer = user_code.call_within(own["timeout"], ask, "metric") if "timeout" in own else user_code.call(ask)
    verdict = answer if isinstance(answer, Verdict) else Verdict(answer)
    score = 100 * verdict.score if isinstance(verdict.score, bool) else verdict.score
    if not isinstance(score, (Real, float)) or not 0 <= score <= 100:
        raise NotMeasured("invalid_response", "The metric must return a bool, a score from 0 to 100 or a Verdict")
    reason = str(verdict.reason or f"The metric scored {float(score):g}; the threshold is {threshold:g}")
    return Outcome(bool(score >= threshold), float(score), reason, lenient_data(dict(verdict.metadata or {})))
