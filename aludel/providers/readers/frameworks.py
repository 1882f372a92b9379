"""Read the messages that frameworks return: chat messages, LangChain's, LangGraph's state and pydantic-ai's runs.

A key or an attribute that is not where it was raises a lookup or an attribute error, and is never taken for "none".
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...core import Json, paths, values
from ...core.calls import FINISH_KEYS, ToolCall
from ...core.errors import NotMeasured
from ...core.tool_calls import read_tool_calls, tool_call
from ..codecs import openai_responses, shared
from ..codecs.shared import Reply
from ..pricing import Usage, sum_if_known
from .app_data import class_in, json_text
from .stray_calls import holds_calls

_ROLES = {"ai": "assistant", "human": "user", "tool": "tool", "function": "tool", "system": "system"}  # LangChain's.


def as_message(value: Any) -> Json | None:
    """A chat message with its ``role``, or ``None`` if the value is no message."""
    if class_in(value, "langchain_core", "BaseMessage"):
        if class_in(value, "langchain_core", "BaseMessageChunk"):
            return None
        message = dict(vars(value))
        if value.type == "ai":
            message |= {key: getattr(value, key) for key in ("tool_calls", "invalid_tool_calls", "usage_metadata")}
        return {**message, "content": value.content, "role": _ROLES.get(value.type) or value.role}
    if not isinstance(value, Mapping):
        return None
    if "response_metadata" in value and "content" in value and value.get("type") in _ROLES:  # LangChain's, as JSON.
        return {**value, "role": _ROLES[value["type"]]}
    has_a_role = value.get("role") in ("system", "developer", "user", "assistant", "tool", "function")
    has_a_body = isinstance(value.get("content", 0), (str, list, type(None))) or "tool_calls" in value
    return dict(value) if has_a_role and has_a_body else None


def read_state(state: Mapping[str, Any]) -> Reply | None:
    """Read a graph's state. It is none unless its ``messages`` are all messages."""
    given = state.get("messages")
    found = [as_message(one) for one in given] if isinstance(given, (list, tuple)) else []
    if not found or None in found:
        return None
    reply = read_transcript([message for message in found if message])
    if state.get("structured_response") is not None:  # Where LangChain's agents put an answer that has a schema.
        reply = reply._replace(text=json_text(state["structured_response"]))
    return reply._replace(finish_reason="pause_turn") if state.get("__interrupt__") else reply


def _blocks(message: Json) -> list[Json]:
    content = message.get("content") or []
    parts = content if isinstance(content, list) else [content]
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]


def _text(message: Json) -> str | None:
    texts = []
    for block in _blocks(message):
        is_text = block.get("type", "text") in ("text", "output_text") and block.get("phase") != "commentary"
        texts.append(block["text"] if is_text else block.get("refusal"))
    return shared.join(texts) or message.get("refusal") or message.get("additional_kwargs", {}).get("refusal")


def _calls(message: Json) -> Iterator[tuple[Any, ToolCall]]:
    """A reply's calls with their ids. LangChain repeats some of them among the blocks of the content."""
    listed = [*(message.get("tool_calls") or ()), *message.get("invalid_tool_calls", ())]
    older = message.get("function_call") or message.get("additional_kwargs", {}).get("function_call")
    if older and not listed:
        listed = [older]
    ids = [call.get("id") if isinstance(call, Mapping) else getattr(call, "id", None) for call in listed]
    yield from zip(ids, read_tool_calls(listed), strict=True)
    for block in _blocks(message):
        kind, call_id = block.get("type", "text"), block.get("call_id") or block.get("id")
        if call_id and call_id in ids:
            continue
        if kind.endswith("tool_use") or kind in ("tool_call", "server_tool_call"):
            yield call_id, tool_call(block["name"], block.get("input") or block.get("args"))
        elif kind.endswith(("_call", "_approval_request")):
            yield call_id, read_tool_calls(openai_responses.calls_in([block]))[0]


def _results(message: Json) -> Iterator[tuple[Any, Any]]:
    """The results of tools that a message brings, by the id of their call."""
    if message["role"] == "tool":
        yield message.get("tool_call_id"), message.get("content")
    elif message["role"] == "user":
        for block in _blocks(message):
            if block.get("type") == "tool_result":
                yield block["tool_use_id"], block.get("content")


def _with_results(calls: Sequence[tuple[Any, ToolCall]], results: Json) -> list[ToolCall]:
    for call_id, call in calls:
        if call_id and call_id in results:
            call["result"] = values.lenient_data(results[call_id])
    return [call for _, call in calls]


def _usage(replies: list[Json]) -> Usage:
    """LangChain's counts, added up. They are unknown if one reply lacks them."""
    counts = [reply["usage_metadata"] for reply in replies if reply.get("usage_metadata")]
    if len(counts) < len(replies):
        return Usage()
    cached = [one.get("input_token_details") or {} for one in counts]
    return Usage(
        sum_if_known([one["input_tokens"] for one in counts]),
        sum_if_known([one["output_tokens"] for one in counts]),
        sum(one.get("cache_read") or 0 for one in cached),
        sum(one.get("cache_creation") or 0 for one in cached),
    )


def read_transcript(messages: list[Json]) -> Reply:
    """The last reply's text, with the calls and the tokens since the user last spoke."""
    spoken = [at for at, message in enumerate(messages) if message["role"] == "user" and not any(_results(message))]
    latest = messages[max(spoken, default=-1) + 1 :]
    replies = [message for message in latest if message["role"] == "assistant"]
    if not replies:
        raise NotMeasured("invalid_response", "The messages have no reply after the user's last one")
    calls = [call for reply in replies for call in _calls(reply)]
    if not calls:
        refuse_unread_calls(replies)
    results = dict(result for message in latest for result in _results(message))
    endings = [paths.at(replies[-1].get("response_metadata") or replies[-1], key) for key in FINISH_KEYS]
    finish = next((ending for ending in endings if isinstance(ending, str)), None)
    return Reply(_text(replies[-1]), _with_results(calls, results), finish, _usage(replies))


def refuse_unread_calls(messages: Sequence[Json]) -> None:
    """Refuse replies that gave no calls, but show some under another name."""
    for message in messages:
        if holds_calls({key: value for key, value in message.items() if key not in ("parsed", "response_metadata")}):
            hint = "return Response(text, tool_calls=[...])"
            raise NotMeasured("invalid_response", f"The reply seems to hold tool calls that cannot be read; {hint}")


def read_agent_run(run: Any) -> Reply:
    """Read pydantic-ai's ``AgentRunResult``. Structured output shows there as a call, which is left out."""
    calls, results = [], {}
    for message in run.new_messages():
        for part in message.parts:
            if part.part_kind in ("tool-call", "builtin-tool-call") and part.tool_kind != "output":
                calls.append((part.tool_call_id, tool_call(part.tool_name, values.lenient_data(part.args))))
            elif part.part_kind in ("tool-return", "builtin-tool-return", "retry-prompt"):
                results[part.tool_call_id] = part.content
    used = run.usage
    usage = Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
    text = run.output if isinstance(run.output, str) else json_text(run.output)
    return Reply(text, _with_results(calls, results), run.response.finish_reason, usage)
