"""Read what an app produces as a ``Response``, or refuse it. No SDK is imported: results are told by their classes."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from itertools import pairwise
from numbers import Real
from typing import Any

from ...core import Json, paths, values
from ...core.calls import Response, ToolCall, ending
from ...core.decimals import money
from ...core.errors import NotMeasured, invalid
from ...core.responses import check_response, reading
from ...core.tool_calls import tool_call
from .. import codecs
from ..codecs.shared import Reply
from ..spec import Provider
from . import frameworks
from .app_data import class_in, is_own_model, json_text, unreadable
from .streams import Pieces, drained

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


def read(value: Any) -> Response:
    """Raises ``NotMeasured`` for what is not understood, whose ``str()`` must never be scored."""
    if isinstance(value, str):
        return Response(values.as_text(value))
    with reading(value):
        value = drained(value)
        if isinstance(value, Pieces):
            return Response(_joined(value))
        if isinstance(value, Response):
            return check_response(value)
        if reply := _of_a_package(value) or _of_an_envelope(value):
            return _finished(reply)
        if isinstance(value, (Real, Decimal)) and math.isfinite(value):
            return Response(str(value) if isinstance(value, Decimal) else json_text(value))
        if isinstance(value, (Mapping, list)) or is_own_model(value):
            return Response(json_text(value))
    raise unreadable(value)


def from_envelope(value: Any) -> Response | None:
    """Read a vendor's wire JSON, an assistant's message or a state with messages. Any other data gives ``None``."""
    with reading(value):
        reply = _of_an_envelope(value)
        return _finished(reply) if reply else None


def _finished(reply: Reply) -> Response:
    """A reply that failed for a reason of an unknown name gets one that no check scores."""
    if reply.failed and not ending(reply.finish_reason):
        reply = reply._replace(finish_reason="error")
    return check_response(reply.as_response())


def _joined(pieces: list[Any]) -> str:
    for piece in pieces:
        if not isinstance(piece, str | None):
            raise unreadable(piece, "The reply is a stream of")
    texts = [piece for piece in pieces if piece]
    if len(texts) > 3 and all(later.startswith(earlier) for earlier, later in pairwise(texts)) and texts[0] != texts[2]:
        raise NotMeasured(
            "invalid_response", "Each piece of the stream repeats the text so far; yield only what is new"
        )
    return "".join(texts)


def _of_a_package(value: Any) -> Reply | None:
    if class_in(value, "pydantic_ai", "AgentRunResult"):
        return frameworks.read_agent_run(value)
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
        return frameworks.read_transcript([body])
    reply = _decode(codec, body)
    cost = getattr(value, "_hidden_params", {}).get("response_cost")  # LiteLLM's own figure.
    return reply._replace(cost=money(cost, "the cost")) if cost else reply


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
    if isinstance(body.get("output"), list) and (
        body.get("object") == "response" or has("output.0.type", "model", "id")
    ):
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


def _is_an_error(body: Any) -> bool:
    """Whether this has the whole shape of OpenAI's, Anthropic's or Google's error."""
    if not (isinstance(body, Mapping) and body.keys() <= {"error", "type", "request_id"}):
        return False
    keys = body["error"].keys() if isinstance(body.get("error"), Mapping) else set()
    return keys >= {"type", "message"} or keys >= {"code", "message", "status"}


def _of_a_vendor(value: Json) -> Reply | None:
    """Read wire JSON, which may be wrapped as a batch's result is. A request that failed raises ``NotMeasured``."""
    keys, kind = value.keys(), str(value.get("type"))
    if {"status_code", "body"} <= keys <= {"status_code", "body", "request_id"}:
        reply = _of_an_envelope(value["body"]) if value["status_code"] == 200 else None
        if reply is None and value["status_code"] == 200 and "request_id" not in keys:
            return None
    elif kind in _OUTCOMES and keys == {"type", *_OUTCOMES[kind]}:
        reply = _of_an_envelope(value.get("message"))
    elif _is_an_error(value):
        reply = None
    else:
        codec = _codec_of(value)
        return _decode(codec, value) if codec else None
    if reply is None:
        raise NotMeasured("invalid_response", "The request failed, or has no reply", json_text(value))
    return reply


def _of_an_envelope(value: Any) -> Reply | None:
    if isinstance(value, Mapping) and (reply := _of_a_vendor(dict(value))):
        return reply
    if isinstance(value, list) and any(isinstance(item, dict) and _codec_of(item) for item in value[:3]):
        raise invalid("it lists a vendor's replies, or the chunks of one; give one whole reply.")
    message = frameworks.as_message(value)
    if message and message["role"] == "assistant":
        return frameworks.read_transcript([message])
    state = getattr(value, "__dict__", None) if is_own_model(value) else value
    return frameworks.read_state(state) if isinstance(state, Mapping) else None


def _decode(codec: str, body: Json) -> Reply:
    if codec == "google":
        body = _in_camel_case(body)
    reply = codecs.codec(codec).decode(Provider("recorded"), body)
    if codec == "google":
        return reply._replace(tool_calls=[*_run_by_the_sdk(body), *(reply.tool_calls or ())])
    if codec in ("openai", "ollama") and not reply.tool_calls:
        frameworks.refuse_unread_calls([body["choices"][0]["message"] if codec == "openai" else body["message"]])
    return reply


def _in_camel_case(value: Any) -> Any:
    """Google's SDK dumps its keys in snake case unless told otherwise. Those of a tool's data stay as they are."""
    if isinstance(value, list):
        return [_in_camel_case(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    return {
        re.sub("_(.)", lambda gap: gap[1].upper(), key): item if key in ("args", "response") else _in_camel_case(item)
        for key, item in value.items()
        if item is not None
    }


def _run_by_the_sdk(body: Json) -> list[ToolCall]:
    """The calls that Google's SDK made by itself, since the user last spoke."""
    calls: list[ToolCall] = []
    for content in body.get("automaticFunctionCallingHistory", ()):
        for part in content.get("parts", ()):
            if call := part.get("functionCall"):
                calls.append(tool_call(call["name"], call.get("args")))
            elif answer := part.get("functionResponse"):
                waiting = [call for call in calls if call["name"] == answer["name"] and "result" not in call]
                for call in waiting[:1]:
                    call["result"] = answer.get("response")
            elif content.get("role") == "user":
                calls = []
    return calls
