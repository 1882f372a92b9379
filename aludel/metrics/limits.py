"""The ``at_most`` metric: bounds on an answer's length, calls, time and cost."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

from ..core import Json, values
from ..core.errors import NotMeasured, invalid
from ..records.cases import Context
from .answers.vocabulary import UNSPACED
from .base import KeyCheck, Metric, Outcome, binary, reads_metadata
from .services import Services
from .tools import calls_made


def _cost(value: Any, what: str) -> str | None:
    from ..providers.pricing import dollars, money

    return dollars(money(value, what))


_KEYS: dict[str, KeyCheck] = {
    **dict.fromkeys(("words", "characters", "output_tokens", "tool_calls"), values.integer),
    "latency_ms": values.number,
    "cost_usd": _cost,
}


def _measure(context: Context, key: str) -> Any:
    if key == "words":
        count = len(context.output.split())
        if not context.output.isascii() and len(re.findall(f"[{UNSPACED}]", context.output)) > count:
            raise invalid("at_most cannot count the words of a script that has no spaces; limit 'characters' instead.")
        return count
    if key == "characters":
        return len(context.output)
    if key == "tool_calls":
        return len(calls_made(context))
    if context.execution.get(key) is None:
        raise NotMeasured("missing_evidence", f"at_most cannot tell, as the response gave no {key}")
    return context.execution[key]


def at_most(context: Context, assertion: Json, services: Services) -> Outcome:
    measured = {key: _measure(context, key) for key in _KEYS if key in assertion}
    over = [
        f"{key} is {value}; the limit is {assertion[key]}"
        for key, value in measured.items()
        if not Decimal(str(value)) <= Decimal(str(assertion[key]))
    ]
    return binary(False, ", and ".join(over)) if over else binary(True, "Output is within every limit")


def _has_a_limit(assertion: Json) -> None:
    if not any(key in assertion for key in _KEYS):
        raise invalid(f"at_most would check nothing; give it one of: {', '.join(_KEYS)}.")


def _counts_text(assertion: Json) -> bool:
    return ("words" in assertion or "characters" in assertion) and not reads_metadata(assertion)


AT_MOST = Metric(run=at_most, keys=_KEYS, check_together=_has_a_limit, takes_field=True, reads_text=_counts_text)
