"""Decide whether a reply can be scored: in a run, inline, for a judge and for the ``prompt`` command."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any
from unicodedata import category

from ..errors import NotMeasured
from ..records import Json
from ..records.calls import ending
from . import any_of, registry
from .extraction import without_thinking

_UNFINISHED = {
    "truncated": "was cut off; raise max_tokens, or set the provider's allow_truncated to score it as it is",
    "blocked": "was stopped by a filter; reword the input, or loosen the vendor's filter",
    "invalid_response": "could not be finished; see its finish_reason",
}
_BLANK = (
    "The reply has no text outside think blocks; if that is right, check it with exact_match and an empty value, "
    "or check only its tool calls or its context"
)


def _is_visible(character: str) -> bool:
    return category(character) not in ("Cc", "Cf", "Zs", "Zl", "Zp") and character not in "\u2800\u3164\uffa0"


def is_blank(output: str) -> bool:
    """Whether a reader would see nothing: white space, zero-width characters and think blocks are no text."""
    try:
        answer = without_thinking(output)
    except NotMeasured:  # Too many brackets to search, so there is text.
        return False
    return not ((answer.isascii() and answer[:1].isalnum()) or any(map(_is_visible, answer)))


def unfinished(output: str, finish_reason: object, allow_truncated: bool | None, whose: str) -> NotMeasured | None:
    """The error for a reply that did not come to its end. Its detail is the text that did come."""
    kind = ending(finish_reason)
    if kind is None or (kind == "truncated" and allow_truncated and not is_blank(output)):
        return None
    return NotMeasured(kind, f"{whose} reply {_UNFINISHED[kind]}", output or None)


def fault(reply: Mapping[str, Any], checks: Sequence[Json], allow_truncated: bool | None = None) -> NotMeasured | None:
    """Why these checks cannot score a reply, given its ``output``, ``finish_reason``, ``tool_calls``, ``context``."""
    output = reply["output"]
    if error := unfinished(output, reply.get("finish_reason"), allow_truncated, "The"):
        return error
    if not is_blank(output) or any(map(_wants_no_text, any_of.leaves(checks))):
        return None
    if (reply.get("tool_calls") or reply["context"] is not None) and not any(map(_reads_text, checks)):
        return None
    return NotMeasured("empty_response", _BLANK, output or None)


def _wants_no_text(check: Json) -> bool:
    is_exact = check["type"] == "exact_match" and "field" not in check and not check.get("negate")
    return is_exact and not all(text.strip() for text in (check["value"], *check.get("accepted", ())))


def _reads_text(check: Json) -> bool:
    """A user's own metric may well look at the tool calls or the context, and nobody can tell."""
    if check["type"] == any_of.TYPE:  # Each of its checks is asked again when its turn comes.
        return all(map(_reads_text, any_of.checks_in(check)))
    metric = registry.find(check["type"])
    return metric is not None and metric.reads_text(check)
