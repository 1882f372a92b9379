"""Check a case's conversation, and give it one shape."""

from collections.abc import Mapping
from typing import Any

from ..core import Json, templates, values
from ..core.errors import invalid
from ..core.safe_text import quote, suggest
from ..core.tool_calls import read_tool_calls
from ..providers.readers.stray_calls import holds_calls

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_ROLES |= {"tool": "tool", "function": "tool"}
_BODY_KEYS = ("content", "tool_calls", "function_call")  # A message has at least one of these.
_KEYS = ("role", *_BODY_KEYS, "tool_call_id", "name", "refusal", "weight", "annotations", "phase")
_READ_CALLS = ("tool_calls", "function_call", "additional_kwargs")  # LangChain repeats the calls in the last.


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


def read_messages(given: Any, *, is_data: bool) -> list[Json]:
    """Check a conversation. If it ``is_data``, as a log's is, it may have other keys, and ``{{name}}`` is only text."""
    written = values.sequence(given, "'messages'")
    messages = [_read_message(one, is_data) for message in written for one in _split_tool_blocks(message)]
    _pair_results(messages)
    return messages


def _split_tool_blocks(message: Any) -> list[Any]:
    """Split Anthropic's tool blocks into messages with calls and results of their own, and drop thinking blocks."""
    blocks = message.get("content") if isinstance(message, Mapping) else None
    if not isinstance(blocks, (list, tuple)) or message.get("role") not in ("user", "assistant"):
        return [message]
    calls, results, others = [], [], []
    for block in blocks:
        kind = block.get("type") if isinstance(block, Mapping) else None
        if kind == "tool_use" and not message.get("tool_calls") and not message.get("function_call"):
            calls.append(block)
        elif kind == "tool_result" and message["role"] == "user":
            results.append(_read_tool_result(block))
        elif kind not in ("thinking", "redacted_thinking"):
            others.append(block)
    if len(others) == len(blocks):
        return [message]
    if calls:
        return [*results, {**message, "content": others or None, "tool_calls": calls}]
    return results if results and not others else [*results, {**message, "content": others or None}]


def _read_tool_result(block: Mapping[str, Any]) -> Json:
    text = "" if block.get("content") in (None, []) else _read_content(block["content"], "tool")
    if block.get("is_error"):
        text = values.as_text({"is_error": True, "content": text})
    return {"role": "tool", "tool_call_id": block.get("tool_use_id"), "content": text}


def _read_message(given: Any, is_data: bool) -> Json:
    role = values.mapping(given, "a message", None if is_data else _KEYS).get("role")
    if not isinstance(role, str) or role not in _ROLES:
        raise invalid(f"a message has the role {quote(role)}; {suggest(role, _ROLES)}", given, "role")
    calls = given.get("tool_calls")
    if not calls and given.get("function_call"):
        calls = [given["function_call"]]
    if role == "assistant":
        _refuse_unread_calls(given, _READ_CALLS if calls else ())
    content = given.get("content") if given.get("content") is not None else given.get("refusal")
    text = "" if content is None and calls else _read_content(content, _ROLES[role])
    message = {"role": _ROLES[role], "content": templates.literal(text) if is_data else text}
    if given.get("phase") and not is_data:  # For OpenAI's Responses API.
        message["phase"] = values.string(given["phase"], "a message's 'phase'")
    if calls:
        if role != "assistant":
            raise invalid("only a message with the role 'assistant' can have 'tool_calls'.", given)
        ids = [call.get("id") if isinstance(call, Mapping) else None for call in values.sequence(calls, "'tool_calls'")]
        read = zip(read_tool_calls(values.as_data(calls)), ids, strict=True)
        kept = [{"name": call["name"], "arguments": call["arguments"], "id": one} for call, one in read]
        return {**message, "tool_calls": kept}
    if message["role"] == "tool":
        return {**message, "tool_call_id": given.get("tool_call_id"), "name": given.get("name")}
    return message


def _refuse_unread_calls(message: Mapping[str, Any], read: tuple[str, ...]) -> None:
    """Refuse calls under a key that is not ``read``, since they would pass a check that forbids them."""
    for key, value in message.items():
        if key not in read and value and ("tool" in str(key).lower() or holds_calls({key: value})):
            hint = "give them as 'tool_calls', each a 'name' with 'arguments'"
            problem = f"a message's {quote(key)} seems to hold tool calls, which are not read there"
            raise invalid(f"{problem}; {hint}.", message)


def _read_content(content: Any, role: str) -> str:
    if isinstance(content, (list, tuple)) and content and all(isinstance(part, Mapping) for part in content):
        if all(isinstance(part.get("text"), str) for part in content):
            return "".join(part["text"] for part in content)
        if role != "tool":
            raise invalid("a message's 'content' has a part that is not text; give images and PDFs as 'documents'.")
    if role == "tool" and content is not None:
        return values.as_text(content)
    return values.string(values.words(content), "a message's 'content'")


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
