"""Read a vendor's result: an SDK's object, its wire JSON, or a line of a batch's results. No SDK is imported."""

from collections.abc import Mapping
from typing import Any

from ...core import Json, paths
from ...core.calls import ending
from ...core.decimals import money
from ...core.errors import NotMeasured, invalid
from .. import codecs
from ..codecs import google
from ..pricing import Usage
from ..spec import Provider
from .app_data import class_in, json_text
from .messages import Message, ToolUse, read_message

# The outcomes of a request in Anthropic's batches, with the keys that each has beside its type.
_OUTCOMES = {"succeeded": ["message"], "errored": ["error"], "canceled": [], "expired": []}
# By a package and its class: the codec of that result, or "message".
_CLASSES = {
    ("openai", "ChatCompletion"): "openai",
    ("litellm", "ModelResponse"): "openai",
    ("openai", "Response"): "openai_responses",
    ("anthropic", "Message"): "anthropic",
    ("anthropic", "BetaMessage"): "anthropic",
    ("google", "GenerateContentResponse"): "google",
    ("ollama", "ChatResponse"): "ollama",
    ("openai", "ChatCompletionMessage"): "message",
    ("litellm", "Message"): "message",
    ("ollama", "Message"): "message",
}
# The attributes that a codec would take for "none" if an SDK renamed them. "*" is each item, or each of one type.
_ATTRIBUTES = {
    "openai": "choices.*.message.content choices.*.message.tool_calls choices.*.finish_reason usage.prompt_tokens "
    "usage.completion_tokens",
    "openai_responses": "output.*function_call.arguments output.*message.content.*output_text.text status "
    "incomplete_details usage.input_tokens usage.output_tokens",
    "anthropic": "content.*tool_use.input stop_reason usage.input_tokens usage.output_tokens",
    "google": "promptFeedback candidates.*.finishReason candidates.*.content.parts.*.text "
    "automaticFunctionCallingHistory "
    "candidates.*.content.parts.*.functionCall.args usageMetadata.promptTokenCount usageMetadata.candidatesTokenCount",
    "ollama": "message.content message.tool_calls done_reason prompt_eval_count eval_count",
    "message": "content tool_calls",
}
_BESIDE_AN_ERROR = {"error", "type", "message", "detail", "code", "status", "status_code", "request_id"}


def read_result(value: Any) -> list[Message] | None:
    """The messages of a vendor's result, or ``None`` if the value is none. A failed request raises ``NotMeasured``."""
    if isinstance(value, Mapping):
        return _read_json(dict(value))
    codec = next((codec for (package, name), codec in _CLASSES.items() if class_in(value, package, name)), None)
    if codec is None:
        return None
    whole = value.model_dump(by_alias=True, warnings=False)
    if class_in(value, "litellm", "ModelResponse"):
        whole.setdefault("usage", None)
    for path in _ATTRIBUTES[codec].split():
        _require(whole, path.split("."))
    body = value.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
    if codec == "message":
        return read_message({"content": None, **body})
    messages = _decode(codec, body)
    if cost := getattr(value, "_hidden_params", {}).get("response_cost"):  # LiteLLM's own figure.
        messages[-1].cost = money(cost, "the cost")
    return messages


def _read_json(value: Json) -> list[Message] | None:
    keys, kind = value.keys(), str(value.get("type"))
    if {"status_code", "body"} <= keys <= {"status_code", "body", "request_id"}:
        messages = read_result(value["body"]) if value["status_code"] == 200 else None
        if messages is None and value["status_code"] == 200 and "request_id" not in keys:
            return None
    elif kind in _OUTCOMES and keys == {"type", *_OUTCOMES[kind]}:
        messages = read_result(value.get("message"))
    elif value.get("error") and keys <= _BESIDE_AN_ERROR:
        messages = None
    else:
        codec = _codec_of(value)
        return _decode(codec, value) if codec else None
    if messages is None:
        hint = "if that data is the answer, return it as JSON text"
        raise NotMeasured("invalid_response", f"The request failed, or has no reply; {hint}", json_text(value))
    return messages


def _decode(codec: str, body: Json) -> list[Message]:
    """The result's own reply comes last, after any commentary and any calls that Google's SDK made by itself."""
    earlier, said = [], body.get("message", body)
    if codec == "google":
        body = google.in_camel_case(body)
        earlier, said = _read_all(body.get("automaticFunctionCallingHistory", ())), None
    elif codec == "openai":
        said = body["choices"][0]["message"]
    reply = codecs.codec(codec).decode(Provider("recorded"), body)
    parts = _read_all(body["output"] if codec == "openai_responses" else [said])  # These have the ids of the calls.
    uses = [use for part in parts for use in part.uses]
    if len(uses) != len(reply.tool_calls or ()):
        uses = [ToolUse(call) for call in reply.tool_calls or ()]
    last = Message("assistant", reply.text, uses, usage=reply.usage, cost=reply.cost, finish_reason=reply.finish_reason)
    if reply.produced and codec in ("openai", "google"):
        last.other_choices = reply.produced.messages[1:]
    if reply.failed and not ending(reply.finish_reason):  # It failed for a reason whose name is unknown.
        last.finish_reason = "error"
    if any(message.role == "assistant" for message in earlier):  # The counts are only those of the last request.
        last.usage = Usage()
    return [*earlier, *(part for part in parts if part.phase == "commentary"), last]


def _read_all(items: Any) -> list[Message]:
    return [message for item in items for message in read_message(item) or ()]


def _require(holder: Any, steps: list[str]) -> None:
    """Raise ``KeyError`` if a step of the path is missing. Nothing is looked for below a ``None``."""
    if holder is None or not steps:
        return
    if not steps[0].startswith("*"):
        _require(holder[steps[0]], steps[1:])
        return
    for item in holder:
        if steps[0] in ("*", f"*{item.get('type')}"):
            _require(item, steps[1:])


def _codec_of(body: Mapping[str, Any]) -> str | None:
    """The wire format of which this has the whole shape."""

    def has(*wanted: str) -> bool:
        return all(paths.at(body, path) is not paths.MISSING for path in wanted)

    if has("choices.0.message.role") or has("choices.0.message", "choices.0.finish_reason"):
        return "openai" if isinstance(body["choices"][0]["message"], Mapping) else None
    has_items = isinstance(body.get("output"), list)
    if has_items and (body.get("object") == "response" or has("output.0.type", "model", "id")):
        return "openai_responses"
    if body.get("role") == "assistant" and isinstance(body.get("content"), list) and has("stop_reason"):
        return "anthropic"
    if has("message.role", "done"):
        return "ollama"
    of_gemini = "candidates.0.content.parts candidates.0.finishReason promptFeedback.blockReason"
    if any(map(has, of_gemini.split())) or has("candidates", "usage_metadata") or has("prompt_feedback.block_reason"):
        return "google"
    if has("choices.0.delta") or body.get("object") in ("chat.completion", "chat.completion.chunk"):
        raise invalid("it is a chunk of a stream, or has no choice; give the whole reply.")
    return None
