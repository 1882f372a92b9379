"""Give chat messages one shape, whichever SDK or framework made them, as objects or as JSON.

A key or an attribute that is not where it was raises a lookup or an attribute error, and is never taken for "none".
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ...core import Json, paths, values
from ...core.calls import ToolCall
from ...core.errors import invalid
from ...core.safe_text import quote
from ...core.tool_calls import read_tool_calls, tool_call
from ..codecs import anthropic, google, openai_responses, shared
from ..pricing import Usage
from .app_data import class_in
from .stray_calls import holds_calls

ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
ROLES |= {"tool": "tool", "function": "tool"}
_LANGCHAIN_ROLES = {"ai": "assistant", "human": "user", "tool": "tool", "function": "tool", "system": "system"}
_SHAREGPT_ROLES = {**ROLES, "human": "user", "gpt": "assistant", "observation": "tool", "function_call": "assistant"}
_SDKS = ("openai", "litellm", "anthropic", "ollama", "google")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning", "reasoning_text")
# Under any other key, a call would go unseen. LangChain repeats its calls in ``additional_kwargs``.
_CALL_KEYS = ("tool_calls", "invalid_tool_calls", "function_call", "additional_kwargs")
_NO_CALLS = ("content", "parsed", "response_metadata")


@dataclass
class ToolUse:
    """A call in a message. Its ``call`` gains a ``result`` once a later message brings that."""

    call: ToolCall
    id: Any = None
    needs_result: bool = True  # It does not if the vendor's server ran it, or if it was too malformed to run.
    has_result: bool = False


@dataclass
class Message:
    """A message. One with the role ``tool`` has the ``result`` of the call with this ``call_id`` or ``name``."""

    role: str
    text: str | None = None
    uses: list[ToolUse] = field(default_factory=list)
    call_id: Any = None
    name: str | None = None
    result: Any = None
    usage: Usage = field(default_factory=Usage)
    cost: Decimal | None = None
    finish_reason: str | None = None
    other_choices: list[Json] = field(default_factory=list)  # Each as one of the ``messages`` of ``Produced``.
    phase: str | None = None  # In OpenAI's Responses, "commentary" is no answer.
    has_media: bool = False  # A part of it is no text, such as an image.
    is_langchains: bool = False
    is_summary: bool = False  # It stands for earlier messages that are gone.

    @property
    def calls(self) -> list[ToolCall]:
        return [use.call for use in self.uses]


def as_data(value: Any) -> Any:
    """An SDK's or a framework's object as a mapping. Any other value stays as it is."""
    if class_in(value, "langchain_core", "BaseMessage") and not class_in(value, "langchain_core", "BaseMessageChunk"):
        keys = ("tool_calls", "invalid_tool_calls", "usage_metadata") if value.type == "ai" else ()
        return {**vars(value), "content": value.content, **{key: getattr(value, key) for key in keys}}
    if class_in(value, "pydantic_ai", "ModelRequest", "ModelResponse"):
        return {**vars(value), "parts": [vars(part) for part in value.parts]}
    if type(value).__module__.partition(".")[0] in _SDKS and hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True, warnings=False)
    if isinstance(value, tuple) and len(value) == 2 and value[0] in ("user", "human", "system", "assistant", "ai"):
        return {"role": _LANGCHAIN_ROLES.get(value[0], value[0]), "content": value[1]}  # LangChain's short form.
    return value


def read_message(value: Any) -> list[Message] | None:
    """The messages that a value stands for, or ``None`` if it is no message. Each result of a tool is one by itself."""
    data = as_data(value)
    if not isinstance(data, Mapping):
        return None
    wrapped = data.get("kwargs") if "lc" in data else data.get("data")  # By LangChain's dumpd and messages_to_dict.
    if isinstance(wrapped, Mapping) and "content" in wrapped and str(wrapped.get("type")) in _LANGCHAIN_ROLES:
        return _read_langchain(wrapped)
    kind, role, parts = str(data.get("type")), str(data.get("role")), data.get("parts")
    if kind in _LANGCHAIN_ROLES and "content" in data and "response_metadata" in data:
        return _read_langchain(data)
    if data.get("kind") in ("request", "response") and isinstance(parts, list):
        return _read_pydantic_ai(data)
    if role in ("user", "model") and isinstance(parts, list) and "content" not in data:
        return _read_gemini(google.in_camel_case(data))
    if role in ROLES and not data.keys().isdisjoint(("content", "tool_calls", "function_call", "refusal", "audio")):
        return _read_chat(data, ROLES[role])
    if str(data.get("from")) in _SHAREGPT_ROLES and "value" in data:
        return _read_sharegpt(data)
    return _read_responses_item(data, kind)


def _read_chat(data: Mapping[str, Any], role: str) -> list[Message]:
    """Read a message with a ``role``. Its content may be text, or OpenAI's parts or Anthropic's blocks."""
    content = data.get("content")
    if role == "tool":
        return [_tool_message(data.get("tool_call_id"), data.get("name") or data.get("tool_name"), content)]
    extra = data.get("additional_kwargs") or {}
    older = data.get("function_call") or extra.get("function_call")
    message = Message(role, uses=_uses(data.get("tool_calls") or ([older] if older else ())), phase=data.get("phase"))
    message.uses += _uses(data.get("invalid_tool_calls") or (), needs_result=False)
    results = []
    if isinstance(content, (list, tuple)):
        results = _read_blocks(message, [as_data(block) for block in content])
    elif content is not None:
        message.text = values.string(values.words(content), "a message's 'content'")
    spoken = (data.get("audio") or extra.get("audio") or {}).get("transcript")
    message.text = message.text or data.get("refusal") or extra.get("refusal") or spoken or message.text
    if role == "assistant":
        _refuse_unread_calls(data, (*_NO_CALLS, *_CALL_KEYS) if message.uses else _NO_CALLS)
        reason = shared.finish_reason_beside(data.get("response_metadata") or data)
        message.finish_reason = reason if isinstance(reason, str) else None
    elif message.uses:
        raise invalid("only a message with the role 'assistant' can have 'tool_calls'.", data)
    return results if results and message.text is None and not message.has_media else [*results, message]


def _uses(calls: Any, needs_result: bool = True) -> list[ToolUse]:
    calls = [as_data(call) for call in values.sequence(calls, "'tool_calls'")]
    calls = [values.as_data(call) if isinstance(call, values.Located) else call for call in calls]
    ids = [call.get("id") if isinstance(call, Mapping) else getattr(call, "id", None) for call in calls]
    return [ToolUse(call, key, needs_result) for call, key in zip(read_tool_calls(calls), ids, strict=True)]


def _read_blocks(message: Message, blocks: list[Any]) -> list[Message]:
    """Put the text and the calls among the blocks into the message, and return the results of tools."""
    texts: list[str | None] = []
    results = []
    for block in blocks:
        block = {"text": block} if isinstance(block, str) else values.mapping(block, "a part of a message")
        kind, call_id, text = block.get("type", "text"), block.get("call_id") or block.get("id"), None
        if call_id and any(use.id == call_id for use in message.uses):  # LangChain repeats its calls here.
            pass
        elif kind.endswith("tool_use") or kind in ("tool_call", "server_tool_call"):
            call = tool_call(anthropic.tool_name(block), block.get("input") or block.get("args"))
            message.uses.append(ToolUse(call, call_id, needs_result=kind in ("tool_use", "tool_call")))
        elif kind.endswith(("_call", "_approval_request")):
            message.uses += _responses_uses(block)
        elif kind == "tool_result":
            result = _tool_message(block["tool_use_id"], None, block.get("content") or "")
            if block.get("is_error"):
                result.result = result.text = values.as_text({"is_error": True, "content": result.text})
            results.append(result)
        elif kind.endswith("tool_result"):  # Of a tool that the server ran.
            for use in message.uses:
                if use.id == (block.get("tool_use_id") or block.get("tool_call_id")):
                    use.call["result"] = values.lenient_data(block.get("content", block.get("output")))
        elif kind in ("text", "input_text", "output_text", "refusal"):
            text = block["refusal" if kind == "refusal" else "text"]
            if block.get("phase") == "commentary":
                results.append(Message(message.role, text, phase="commentary"))
                text = None
        elif kind not in _THOUGHTS:
            if holds_calls(block):
                raise invalid(f"a message has a part of the type {quote(kind)}, whose call is not read.", block)
            message.has_media = True
        texts.append(text)
    message.text = shared.join(texts)
    return results


def _tool_message(call_id: Any, name: str | None, content: Any) -> Message:
    parts = [as_data(part) for part in content] if isinstance(content, (list, tuple)) else []
    if parts and all(isinstance(part, Mapping) and isinstance(part.get("text"), str) for part in parts):
        content = "".join(part["text"] for part in parts)
    result = content if isinstance(content, str) else values.lenient_data(content)
    text = None if content is None else values.as_text(result)
    return Message("tool", text, call_id=call_id, name=name, result=result)


def _refuse_unread_calls(data: Mapping[str, Any], read: Iterable[str]) -> None:
    """Refuse calls under a key that is not ``read``, since they would pass a check that forbids them."""
    for key, value in data.items():
        if key not in read and value and ("tool" in str(key).lower() or holds_calls({key: value})):
            hint = "give them as 'tool_calls', each a 'name' with 'arguments'"
            raise invalid(f"a message's {quote(key)} seems to hold tool calls that cannot be read there; {hint}.", data)


def _read_langchain(data: Mapping[str, Any]) -> list[Message]:
    messages = _read_chat(data, _LANGCHAIN_ROLES[data["type"]])
    last, counts = messages[-1], data.get("usage_metadata")
    last.is_langchains = data.get("status") != "error"
    last.is_summary = (data.get("additional_kwargs") or {}).get("lc_source") == "summarization"
    if counts:
        details = (counts.get("input_token_details") or {}).items()  # A service tier may prefix their names.
        read = sum(count or 0 for key, count in details if key.endswith("cache_read"))
        written = sum(count or 0 for key, count in details if key.endswith("cache_creation"))
        last.usage = Usage(counts["input_tokens"], counts["output_tokens"], read, written)
    return messages


def _read_pydantic_ai(data: Mapping[str, Any]) -> list[Message]:
    """Structured output shows there as a call, which is the reply's text here."""
    if data["kind"] == "request":
        messages = []
        for part in data["parts"]:
            if part["part_kind"] == "user-prompt":
                texts = [one for one in values.one_or_many(part["content"]) if isinstance(one, str)]
                messages.append(Message("user", "".join(texts)))
            elif part["part_kind"] in ("tool-return", "retry-prompt") and part["tool_name"]:
                messages.append(_tool_message(part["tool_call_id"], part["tool_name"], part["content"]))
        return messages
    reply, said = Message("assistant", finish_reason=data.get("finish_reason")), []
    for part in data["parts"]:
        text = part["content"] if part["part_kind"] == "text" else None
        if part["part_kind"].endswith("tool-call"):
            call = tool_call(part["tool_name"], values.lenient_data(part["args"]))
            if part["tool_kind"] == "output":
                text = values.as_text(call["arguments"])
            else:
                reply.uses.append(ToolUse(call, part["tool_call_id"], part["part_kind"] == "tool-call"))
        elif part["part_kind"].endswith("tool-return"):  # Of a tool that the server ran.
            for use in reply.uses:
                if use.id == part["tool_call_id"]:
                    use.call["result"] = values.lenient_data(part["content"])
        said.append(text)
    counts = (paths.at(data["usage"], f"{kind}_tokens") for kind in ("input", "output", "cache_read", "cache_write"))
    reply.text, reply.usage = shared.join(said), Usage(*counts)
    return [reply]


def _read_gemini(content: Json) -> list[Message]:
    parts = content["parts"]
    answers = [part["functionResponse"] for part in parts if "functionResponse" in part]
    results = [_tool_message(None, answer["name"], answer.get("response")) for answer in answers]
    message = Message("assistant" if content["role"] == "model" else "user", google.text_in(parts))
    message.uses = [ToolUse(call) for call in google.calls_in(parts)]
    return results if results and message.text is None else [*results, message]


def _read_sharegpt(data: Mapping[str, Any]) -> list[Message]:
    if data["from"] == "function_call":  # Its value is the call, as JSON text.
        calls = tool_call("", data["value"])["arguments"]
        return [Message("assistant", uses=_uses(values.one_or_many(calls)))]
    return _read_chat({**data, "content": data["value"], "value": None}, _SHAREGPT_ROLES[data["from"]])


def _read_responses_item(item: Mapping[str, Any], kind: str) -> list[Message] | None:
    """Read one of the items that OpenAI's Responses API lists beside its messages."""
    if kind.endswith("_call_output") and "call_id" in item:
        return [_tool_message(item["call_id"], None, item.get("output"))]
    is_a_call = kind.endswith("_call") and not item.keys().isdisjoint(("call_id", "status", "server_label"))
    if is_a_call or kind.endswith("_approval_request"):
        return [Message("assistant", uses=_responses_uses(item))]
    is_known = (kind == "reasoning" and "summary" in item) or kind in ("mcp_list_tools", "mcp_approval_response")
    return [] if is_known else None


def _responses_uses(item: Mapping[str, Any]) -> list[ToolUse]:
    calls = read_tool_calls(openai_responses.calls_in([dict(item)]))
    return [ToolUse(call, item.get("call_id") or item.get("id"), needs_result="call_id" in item) for call in calls]
