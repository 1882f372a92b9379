"""The adapter that lets a user's function be scored as any other metric."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

from ..core import Json, templates, user_code, values
from ..core.errors import NotMeasured
from ..core.safe_text import describe
from ..records.cases import Context
from .base import Metric, Outcome, Verdict
from .services import Services


def _copied(value: Any) -> Any:
    """Copy lists and mappings, which later checks and calls share. Any other object is passed on as it is."""
    if type(value) in (list, tuple, set):
        return type(value)(map(_copied, value))
    if type(value) is dict or isinstance(value, values.Located):
        return {key: _copied(item) for key, item in value.items()}
    return value


def own_keys(assertion: Mapping[str, Any]) -> list[str]:
    """The keys that are there for the function, and mean nothing to aludel."""
    return [key for key in assertion if key not in ("type", "id", *METRIC.keys)]


def is_file(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"file"}


def with_each_part(value: Any, change: Callable[[Any], Any]) -> Any:
    """Put each ``{file: PATH}``, and whatever is no plain list or mapping, through ``change``, at any depth."""
    if type(value) in (list, tuple):
        return type(value)(with_each_part(item, change) for item in value)
    if (type(value) is dict or isinstance(value, values.Located)) and not is_file(value):
        return {key: with_each_part(item, change) for key, item in value.items()}
    return change(value)


def fill(value: Any, variables: Mapping[str, Any]) -> Any:
    """Fill one of the function's own keys. A placeholder that stands alone is its variable, of whatever type."""

    def filled(part: Any) -> Any:
        if not (isinstance(part, str) and "{{" in part):
            return part
        name = templates.sole_name(part)
        return variables[name] if name in variables else templates.fill(part, variables)

    return with_each_part(value, filled)


def _run(context: Context, assertion: Json, services: Services) -> Outcome:
    """Call the two-argument function that the assertion's ``type`` names, and read what it returns."""
    function = assertion["type"] if callable(assertion["type"]) else services.function(assertion["type"])
    threshold = assertion.get("threshold", 100)
    own = {key: _copied(value) for key, value in assertion.items() if key != "negate"}  # That is applied afterwards.
    ask = partial(function, Context(**_copied(vars(context))), own)
    try:
        answer = user_code.call_within(own["timeout"], ask, "metric") if "timeout" in own else user_code.call(ask)
    except AssertionError as failure:  # It may have been about something other than the output, so it is never negated.
        return Outcome(False, 0.0, "The metric raised AssertionError", {"failure": describe(failure)}, is_final=True)
    verdict = answer if isinstance(answer, Verdict) else Verdict(answer)
    score = 100 * verdict.score if isinstance(verdict.score, bool) else verdict.score
    if not isinstance(score, (Real, float)) or not 0 <= score <= 100:
        raise NotMeasured("invalid_response", "The metric must return a bool, a score from 0 to 100 or a Verdict")
    if assertion.get("negate") and 0 < score <= 1:  # Negated, a probability would always pass.
        raise NotMeasured("invalid_response", f"The negated metric scored {score:g}; its scale must be 0 to 100")
    reason = str(verdict.reason or f"The metric scored {float(score):g}; the threshold is {threshold:g}")
    return Outcome(bool(score >= threshold), float(score), reason, values.lenient_data(dict(verdict.metadata or {})))


# The assertion may have any other keys, which are the function's own.
METRIC = Metric(
    run=_run,
    keys={
        "threshold": values.score,
        "uses_expected": values.flag,
        "negate": values.flag,
        "timeout": lambda value, what: values.number(value, what, 0.001, 86_400),
    },
    reads_text=lambda assertion: False,  # It may well look only at the tool calls or the context.
    sees_thinking=True,
)
