"""What a provider is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict

from . import Json
from .results import Record

if TYPE_CHECKING:
    from decimal import Decimal

Message = Mapping[str, Any]  # A ``role`` and a ``content``.


class _ToolCall(TypedDict):
    name: str
    arguments: Any  # A mapping; or, where that was not valid JSON, the text that the model wrote.


class ToolCall(_ToolCall, total=False):
    result: Any  # What the tool answered, if that is known.
    arguments_unknown: bool  # The call was reported by its name alone, so its ``arguments`` are empty.


@dataclass(frozen=True)
class Document:
    """A file that goes with a case: text, PNG, JPEG or PDF."""

    name: str
    media_type: str
    data: bytes = field(repr=False)


# The vendors' and the frameworks' words for a reply that did not come to its end, by the error that it is.
_ENDINGS = {
    "truncated": "length model_length max_tokens max_output_tokens model_context_window_exceeded max_messages "
    "continuation incomplete reasoning_deadline_exceeded server_timeout",
    "blocked": "blocked content_filter content_filtered guardrail_intervened refusal safety recitation language "
    "blocklist prohibited_content spii escalation pup_limited_disabled model_armor",
    "invalid_response": "error failed cancelled abort pause_turn schema_enforcement_failed malformed_function_call "
    "malformed_response too_many_tool_calls unexpected_tool_call compaction load unload paused",
}
_ENDING_OF = {word: kind for kind, words in _ENDINGS.items() for word in words.split()}


def ending(finish_reason: object) -> str | None:
    """The type of the error that a finish reason stands for, also as an SDK's enum prints it."""
    if not finish_reason or finish_reason == "stop":
        return None
    word = str(finish_reason).strip().lower().rpartition(".")[2].replace("-", "_").removeprefix("image_")
    return _ENDING_OF.get(word)


@dataclass
class Produced(Record):
    """What else is known of a reply that was read from an app's result."""

    messages: list[Json] = field(default_factory=list)  # Each reply of the run, with a ``content`` and ``tool_calls``.
    is_own_data: bool = False  # The output is the app's own data, with several values.
    may_omit_calls: bool = False  # It is one message with no call, which may be the end of a loop.

    def other_calls(self, made: Sequence[ToolCall]) -> list[ToolCall]:
        """The calls in the messages beyond those ``made`` for the answer: of a later choice, or of an earlier try."""
        calls = [call for message in self.messages for call in message["tool_calls"]]
        if len(calls) <= len(made):
            return []
        for call in made:
            if call in calls:
                calls.remove(call)
        return calls


@dataclass(frozen=True)
class Response:
    """What a provider answered. A callback returns one to tell more than its text. ``None`` is unknown, never zero.

    Attributes:
        output: The answer.
        context: What the answer rests on, such as retrieved passages.
        tool_calls: The calls that were made, as mappings or as the objects of an SDK; an empty list for none.
        input_tokens: The tokens read.
        output_tokens: The tokens written.
        cache_read_tokens: Those of the input that came from a cache, which ``pricing`` may bill apart.
        cache_write_tokens: Those of the input that were written to one.
        cost_usd: What the call cost; by default worked out from the tokens and the provider's ``pricing``.
        latency_ms: How long it took; by default as aludel timed it.
        finish_reason: Why the model stopped, such as ``length``.
        metadata: Anything else, to be stored with the attempt.
        produced: The app's other messages. aludel fills this in when it reads a run.
    """

    output: str
    _: KW_ONLY
    context: str | Sequence[Any] | None = None
    tool_calls: Iterable[Any] | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: Decimal | float | str | None = None
    latency_ms: float | None = None
    finish_reason: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    produced: Produced | None = None

    def __post_init__(self) -> None:
        if hasattr(self.tool_calls, "__next__"):  # Read a second time, it would look like no calls.
            vars(self)["tool_calls"] = list(self.tool_calls or ())
