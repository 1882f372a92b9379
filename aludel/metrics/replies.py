"""Tell a reply that is blank or unfinished, whether it is the app's or a judge's."""

from collections.abc import Sequence
from unicodedata import category

from ..core.calls import ending
from ..core.context import Context
from ..core.errors import NotMeasured
from .base import Check, leaves
from .extraction import without_thinking

_BLANK = (
    "The reply is empty, or has no text outside think blocks; if that is right, check it with exact_match and an "
    "empty value, or check only its tool calls or its context"
)
_UNFINISHED = {
    "truncated": "was cut off; raise max_tokens, or set the provider's allow_truncated to score it as it is",
    "blocked": "was stopped by a filter; reword the input, or loosen the vendor's filter",
    "invalid_response": "could not be finished; see its finish_reason",
    "paused": "could not be finished, as its run is paused; resume it, or return its list of messages as they are",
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


def is_blocked(finish_reason: object) -> bool:
    """Whether the vendor's filter stopped the reply."""
    return ending(finish_reason) == "blocked"


def require_finished(output: str, finish_reason: object, allow_truncated: bool | None, whose: str) -> None:
    """Raise the error for a reply that did not come to its end. Its detail is the text that did come."""
    kind = ending(finish_reason)
    if kind and not (kind == "truncated" and allow_truncated and not is_blank(output)):
        problem = _UNFINISHED.get(str(finish_reason), _UNFINISHED[kind])
        raise NotMeasured(kind, f"{whose} reply {problem}", output or None)


def require_evidence(reply: Context, checks: Sequence[Check], allow_truncated: bool | None = None) -> None:
    """Raise ``NotMeasured`` if the reply is unfinished or blank, so that these checks cannot score it."""
    if finish_reason := reply.execution.get("finish_reason"):
        if is_blocked(finish_reason) and can_score_a_block(checks):
            return
        require_finished(reply.output, finish_reason, allow_truncated, "The")
    if not is_blank(reply.output) or any(leaf.accepts_blank for leaf in leaves(checks)):
        return
    has_calls = bool(reply.execution.get("tool_calls"))
    has_more = has_calls or reply.context is not None or any(leaf.reads_metadata for leaf in leaves(checks))
    if not has_more or any(check.reads_text and not (has_calls and check.forbids) for check in checks):
        raise NotMeasured("empty_response", _BLANK, reply.output or None)


def can_score_a_block(checks: Sequence[Check]) -> bool:
    """Whether a reply that the vendor blocked is evidence for one of these checks. Each of the others is an error."""
    return any(leaf.accepts_blocked for leaf in leaves(checks))
