"""Tell a reply that is blank or unfinished, whether it is the app's or a judge's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from unicodedata import category

from ..core.calls import ending
from ..core.errors import NotMeasured
from .extraction import without_thinking

_UNFINISHED = {
    "truncated": "was cut off; raise max_tokens, or set the provider's allow_truncated to score it as it is",
    "blocked": "was stopped by a filter; reword the input, or loosen the vendor's filter",
    "invalid_response": "could not be finished; see its finish_reason",
}


def _is_visible(character: str) -> bool:
    return category(character) not in ("Cc", "Cf", "Zs", "Zl", "Zp") and character not in "\u2800\u3164\uffa0"


def is_blank(output: str) -> bool:
    """Whether a reader would see nothing: white space, zero-width characters and think blocks are no text."""
    try:
        answer = without_thinking(output)
    except NotMeasured:  # Too many brackets to search, so there is text.
        return False
    return not ((answer.isascii() and answer[:1].isalnum()) or any(map(_is_visible, answer)))


def is_blocked(reply: Mapping[str, Any] | None) -> bool:
    """Whether a reply's ``finish_reason`` says that the vendor's filter stopped it."""
    return reply is not None and ending(reply.get("finish_reason")) == "blocked"


def unfinished(output: str, finish_reason: object, allow_truncated: bool | None, whose: str) -> NotMeasured | None:
    """The error for a reply that did not come to its end. Its detail is the text that did come."""
    kind = ending(finish_reason)
    if kind is None or (kind == "truncated" and allow_truncated and not is_blank(output)):
        return None
    return NotMeasured(kind, f"{whose} reply {_UNFINISHED[kind]}", output or None)
