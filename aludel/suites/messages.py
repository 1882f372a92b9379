"""Validate a case's conversation, and give it the form in which it is stored and sent."""

from collections.abc import Mapping
from typing import Any

from ..core import Json, templates, values
from ..core.errors import invalid
from ..core.safe_text import quote, suggest
from ..providers.readers.messages import ROLES, Message, as_data, read_message

_BODY_KEYS = ("content", "tool_calls", "function_call")  # A message has at least one of these.
_KEYS = ("role", *_BODY_KEYS, "tool_call_id", "name", "refusal", "weight", "annotations", "phase")


def as_conversation(given: Any) -> list[Any] | None:
    """An input that is a list of chat messages, or a cell that spells one."""
    if isinstance(given, values.Cell) and "role" in given:
        given = values.listed(given)
    if not (given and isinstance(given, (list, tuple))):
        return None
    if all(isinstance(item, (list, tuple)) and as_conversation(item) for item in given):
        if len(given) > 1:
            raise invalid("'input' is a list of conversations; make each a case, or write them as 'turns'.")
        given = given[0]
    return list(given) if all(map(_is_a_message, given)) else None


def _is_a_message(value: Any) -> bool:
    return isinstance(value, Mapping) and "role" in value and any(key in value for key in _BODY_KEYS)


def parse_messages(given: Any, *, is_data: bool) -> list[Message]:
    """Read a conversation. If it ``is_data``, as a log's is, its messages may have other keys."""
    messages: list[Message] = []
    for item in values.sequence(given, "'messages'"):
        written = values.mapping(as_data(item), "a message")
        if not is_data and written is item and "role" in written and "parts" not in written:
            # An SDK's dump has null under the keys that it does not use.
            values.mapping(written, "a message", [*_KEYS, *(key for key in written if written[key] is None)])
        try:
            found = read_message(written)
        except (LookupError, AttributeError, TypeError):
            raise invalid("a part of a message is missing, or is of another type; correct it.", item) from None
        if found is None and str(written.get("role")) not in ROLES:
            role = written.get("role", written.get("from"))
            raise invalid(f"a message has the role {quote(role)}; {suggest(role, ROLES)}", item, "role")
        if found and any(message.has_media for message in found):
            raise invalid("a message's 'content' has a part that is not text; give images and PDFs as 'documents'.")
        if found is None or any(message.text is None and not (message.uses or is_data) for message in found):
            raise invalid("a message's 'content' must be text.", item)
        for message in found:
            is_a_lone_call = message.uses and message.text is None and "role" not in written
            if is_a_lone_call and messages and messages[-1].role == "assistant":
                messages[-1].uses += message.uses  # OpenAI's Responses API lists each call of a reply by itself.
            else:
                messages.append(message)
    return messages


def store_messages(messages: list[Message], *, is_data: bool) -> list[Json]:
    """The messages as a request has them. In data, a ``{{name}}`` is only text."""
    stored: list[Json] = []
    for message in messages:
        text = values.as_text(message.text or "")
        one: Json = {"role": message.role, "content": templates.literal(text) if is_data else text}
        if message.phase and not is_data:  # For OpenAI's Responses API.
            one["phase"] = values.string(message.phase, "a message's 'phase'")
        if uses := [use for use in message.uses if use.needs_result]:  # No vendor takes back what its server ran.
            calls = [{"name": use.call["name"], "arguments": use.call["arguments"], "id": use.id} for use in uses]
            one["tool_calls"] = values.as_data(calls)
        if message.role == "tool":
            one["tool_call_id"], one["name"] = message.call_id, message.name
        stored.append(one)
    _pair_results(stored)
    return stored


def _pair_results(messages: list[Json]) -> None:
    """Give each tool call an id, and each result the id and the name of its call, as the vendors require."""
    waiting: list[Json] = []
    has_ids = False
    for position, message in enumerate(messages):
        if message["role"] == "tool":
            by_id = [call for call in waiting if call["id"] == str(message["tool_call_id"])]
            by_name = [call for call in waiting if call["name"] == message["name"]]
            if not waiting:
                raise invalid("a message with the role 'tool' follows no call; put 'tool_calls' in the turn before it.")
            if has_ids and message["tool_call_id"] and not by_id:
                hint = suggest(message["tool_call_id"], [call["id"] for call in waiting])
                raise invalid(f"no call awaits the 'tool_call_id' {quote(message['tool_call_id'])}; {hint}")
            call = (by_id or by_name or waiting)[0]
            waiting.remove(call)
            message["tool_call_id"], message["name"] = call["id"], call["name"]
        else:
            waiting = list(message.get("tool_calls", ()))
            has_ids = all(call["id"] for call in waiting)
            for number, call in enumerate(waiting):
                call["id"] = str(call["id"] or f"call_{position}_{number}")
