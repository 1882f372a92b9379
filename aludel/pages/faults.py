"""Find the turn, the message, the calls and the words on which a check failed, so that a page can mark them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..core.calls import ToolCall
from ..core.context import Context
from ..core.errors import AludelError, NotMeasured
from ..core.results import CheckResult
from ..gates.stats import listed
from ..metrics import patterns
from ..metrics.base import Check
from ..metrics.custom import Custom
from ..metrics.scoring import leaf_results
from ..metrics.text import Search
from ..records.cases import StoredCase
from ..records.results import Attempt, Turn
from .page import Span

Checked = tuple[Check, CheckResult]  # An assertion, and its result.
# A result has its place only at the start of its reason, where ``runner/checking.py`` and ``scoring.py`` put it.
_PLACE = r"(?:In the reply to turn (\d{1,9}): )?(?:In message (\d{1,9}) of \d+: )?"


class Fault(NamedTuple):
    """A place at which a check failed. Turns and messages count from 1, and calls do so over the whole attempt."""

    check: Check
    result: CheckResult
    turn: int | None  # None if the case is no conversation.
    message: int | None = None
    calls: Sequence[int] = ()

    @property
    def in_text(self) -> bool:
        return not (self.calls or self.check.reads_metadata)

    def format_place(self) -> str:
        parts = [f"{name} {number}" for name, number in (("turn", self.turn), ("message", self.message)) if number]
        if self.calls:
            parts.append(("calls " if self.calls[1:] else "call ") + listed(list(map(str, self.calls))))
        return ", ".join(parts)


def find_faults(case: StoredCase, attempt: Attempt) -> list[Fault]:
    """Locate the failed checks. One that failed on the whole attempt, as for its cost, has no place."""
    if not attempt.artifacts or case.is_bare:
        return []
    turns = attempt.artifacts.turns or []
    calls: list[tuple[int | None, ToolCall]] = [(n, one) for n, turn in enumerate(turns, 1) for one in turn.tool_calls]
    calls = calls or [(None, one) for one in attempt.artifacts.tool_calls]
    faults = []
    for whole, outcome in zip(case.assertions, attempt.assertion_results, strict=False):
        for check, result in () if outcome.passed else leaf_results([whole], [outcome]):
            if result.passed or not result.is_measured or check is case.simulated_user:
                continue
            if check.reads_tool_calls:
                seen = [(n, turn, one) for n, (turn, one) in enumerate(calls, 1) if outcome.turn in (None, turn)]
                by_turn: dict[int | None, list[int]] = {}
                for position, (number, turn, call) in enumerate(seen, 1):
                    if _is_at_fault(case, check, result, position, call):
                        by_turn.setdefault(turn, []).append(number)
                faults += [Fault(check, result, turn, calls=numbers) for turn, numbers in by_turn.items()]
            elif _reads_a_reply(check) and (place := re.match(_PLACE, result.reason)):
                turn, message = (int(number) if number else None for number in place.groups())
                fault = Fault(check, result, turn or outcome.turn or len(turns) or None, message)
                faults += [fault] if outcome.turn or "field" in check.keys else [fault, *_find_repeats(fault, turns)]
    return faults


def _find_repeats(fault: Fault, turns: Sequence[Turn]) -> Iterator[Fault]:
    """Find the later turns that have forbidden text too, since a result names only the first."""
    for number, turn in enumerate(turns, 1):
        if number > (fault.turn or 0) and any(find_forbidden([fault], turn.output or "")):
            yield fault._replace(turn=number, message=None)


def _reads_a_reply(check: Check) -> bool:
    return check.reads_text or check.reads_metadata or isinstance(check, Custom)


def _is_at_fault(case: StoredCase, check: Check, result: CheckResult, position: int, call: ToolCall) -> bool:
    """Whether this call made the check fail. ``position`` is its number among the calls that the check saw."""
    keys = check.keys
    if check.type == "tool_sequence":
        if result.reason.endswith("is not in 'only'") and isinstance(keys.get("only"), list):
            return call["name"] not in keys["only"]
        return result.reason.startswith(f"Call {position} of ") and "was not made at that place" in result.reason
    if call["name"].casefold() != str(keys.get("name")).casefold():
        return False
    if not (check.forbids and isinstance(keys.get("arguments"), dict) and isinstance(keys.get("name"), str)):
        return True
    try:  # Only some arguments are forbidden, so try the check on this call alone.
        alone = check.score(Context("", variables=case.variables, execution={"tool_calls": [call]}))
    except (AludelError, NotMeasured):
        return False
    return alone.passed == check.negate


def find_forbidden(faults: Sequence[Fault], text: str) -> Iterator[Span]:
    """Find the parts of a text that one of the failed checks forbids."""
    for check in (fault.check for fault in faults if fault.check.forbids):
        value = check.keys.get("value")
        if isinstance(check, Search) and isinstance(value, (str, list, tuple)):
            for needle in filter(None, map(str, check.needles)):
                yield from _find_spans(needle, text, re.IGNORECASE if check.ignore_case else 0)
        elif check.type == "regex" and isinstance(value, str):
            try:  # The first search has a time limit, and so shows that the second will end.
                match = re.search(value, text) if patterns.search(value, text) else None
            except (AludelError, NotMeasured):
                continue
            if match:
                yield match.span()


def _find_spans(needle: str, text: str, flags: int) -> list[Span]:
    """Find the needle in the text, or else its words with other spaces or markup between them."""
    exact = [match.span() for match in re.finditer(re.escape(needle), text, flags)]
    if exact or not (words := re.findall(r"[^\W_]+", needle))[1:]:
        return exact
    return [match.span() for match in re.finditer(r"[\W_]{1,8}".join(words), text, flags)]
