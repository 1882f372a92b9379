"""Run a user's own metric."""

from __future__ import annotations

from copy import deepcopy
from numbers import Real

from ..errors import NotMeasured
from ..inputs import user_code
from ..inputs.values import lenient_data
from ..records import Json
from ..records.cases import Context
from .base import Outcome, Services, Verdict


def run(context: Context, assertion: Json, services: Services) -> Outcome:
    """Call the two-argument function that the assertion's ``type`` names, and read what it returns."""
    function = assertion["type"] if callable(assertion["type"]) else services.function(assertion["type"])
    threshold = assertion.get("threshold", 100)
    own = {key: deepcopy(value) if isinstance(value, (list, dict)) else value for key, value in assertion.items()}
    answer = user_code.call(function, context, own)  # All cases may share the original.
    verdict = answer if isinstance(answer, Verdict) else Verdict(answer)
    score = 100 * verdict.score if isinstance(verdict.score, bool) else verdict.score
    if not isinstance(score, (Real, float)) or not 0 <= score <= 100:
        raise NotMeasured("invalid_response", "The metric must return a bool, a score from 0 to 100 or a Verdict")
    reason = str(verdict.reason or f"The metric scored {float(score):g}; the threshold is {threshold:g}")
    return Outcome(bool(score >= threshold), float(score), reason, lenient_data(dict(verdict.metadata or {})))
