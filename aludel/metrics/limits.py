"""``AtMost``: bounds on an answer's length, calls, time and cost."""

import re
from dataclasses import KW_ONLY
from decimal import Decimal
from typing import Annotated, Any

from ..core import values
from ..core.context import Context
from ..core.decimals import dollars, money
from ..core.errors import NotMeasured, invalid
from .base import Outcome, TextCheck, failed, passed
from .tools import calls_made
from .typography import UNSPACED

_LIMITS = ("words", "characters", "output_tokens", "tool_calls", "latency_ms", "cost_usd")
Count = Annotated[int | None, values.integer]


class AtMost(TextCheck):
    """Pass when no limit is exceeded. A figure that the response does not give is an error.

    Attributes:
        words: The most words in the output.
        characters: The most characters in it.
        output_tokens: The most tokens written.
        tool_calls: The most calls to tools.
        latency_ms: The longest time that the call may take.
        cost_usd: The most that it may cost.
    """

    type = "at_most"

    _: KW_ONLY
    words: Count = None
    characters: Count = None
    output_tokens: Count = None
    tool_calls: Count = None
    latency_ms: Annotated[float | None, values.number] = None
    cost_usd: Annotated[Decimal | float | str | None, lambda value, what: dollars(money(value, what))] = None

    def validate(self) -> None:
        super().validate()
        if self.keys.keys().isdisjoint(_LIMITS):
            raise invalid(f"at_most would check nothing; give it one of: {', '.join(_LIMITS)}.")

    @property
    def reads_text(self) -> bool:
        return (self.words is not None or self.characters is not None) and not self.reads_metadata

    def score(self, context: Context) -> Outcome:
        measured = {key: _measure(context, key) for key in _LIMITS if key in self.keys}
        over = [
            f"{key} is {value}; the limit is {self.keys[key]}"
            for key, value in measured.items()
            if not Decimal(str(value)) <= Decimal(str(self.keys[key]))
        ]
        return failed(", and ".join(over)) if over else passed("Output is within every limit")


def _measure(context: Context, key: str) -> Any:
    if key == "words":
        count = len(context.output.split())
        if not context.output.isascii() and len(re.findall(f"[{UNSPACED}]", context.output)) > count:
            raise invalid("at_most cannot count the words of a script that has no spaces; limit 'characters' instead.")
        return count
    if key == "characters":
        return len(context.output)
    if key == "tool_calls":
        return len(calls_made(context, needs_all=True))
    if context.execution.get(key) is None:
        raise NotMeasured("missing_evidence", f"at_most cannot tell, as the response gave no {key}")
    return context.execution[key]
