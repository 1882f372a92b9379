"""Google Gemini's generateContent."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from ...core import Json
from ...core.calls import Document, Message, ToolCall, ending
from ...core.errors import invalid
from ...core.tool_calls import tool_call
from ..client import Request
from ..pricing import Usage
from ..spec import Provider
from . import shared

# Gemini takes this as the signature of a call that it did not make itself (its docs, "Thought Signatures").
_UNSIGNED = "skip_thought_signature_validator"
check = shared.check


def address(provider: Provider, base_url: str, key: str, key_source: str) -> tuple[str, dict[str, str]]:
    for variable in ("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI"):  # As the SDK's ``_api_client.py``.
        if os.environ.get(variable, "").strip().lower() in ("true", "1") and not provider.base_url:
            raise invalid(f"{variable} asks for Vertex AI, which aludel does not call; unset it, or use a callback.")
    path = f"/models/{quote(provider.model.removeprefix('models/'), safe='')}:generateContent"
    if not re.search(r"/v\d\w*/?$", base_url):
        default = "v1beta" if provider.model.endswith("-latest") else "v1"  # Those aliases are in no other version.
        version = os.environ.get("GOOGLE_GENAI_API_VERSION", "").strip() or default
        path = f"/v1beta{path}" if version == "beta" else f"/{version}{path}"
    return shared.extend(base_url, path), {"x-goog-api-key": key} if key else {}


def _turn(message: Message, files: list[Document]) -> Json:
    if message["role"] == "tool":
        result = {"id": message["tool_call_id"], "name": message["name"], "response": {"output": message["content"]}}
        return {"role": "user", "parts": [{"functionResponse": result}]}
    parts: list[Json] = [{"inlineData": {"mimeType": file.media_type, "data": shared.base64(file)}} for file in files]
    if message["content"] or "tool_calls" not in message:
        parts.append({"text": message["content"]})
    for call in message.get("tool_calls", ()):
        function = {"id": call["id"], "name": call["name"], "args": call["arguments"]}
        parts.append({"functionCall": function, "thoughtSignature": _UNSIGNED})
    return {"role": "model" if message["role"] == "assistant" else "user", "parts": parts}


def encode(provider: Provider, url: str, request: Request, schema: Json | None) -> Json:
    system, request = shared.split_system(shared.in_call_order(request))
    body: Json = {"contents": shared.with_results_together(request, _turn, "parts")}
    if system:
        body["systemInstruction"] = {"parts": [{"text": system}]}
    if schema:
        body["generationConfig"] = {"responseMimeType": "application/json", "responseJsonSchema": schema}
    return shared.configure(provider, body, "generationConfig.temperature", "generationConfig.maxOutputTokens")


def text_in(parts: list[Json]) -> str | None:
    return shared.join([None if part.get("thought") else part.get("text") for part in parts])


def in_camel_case(value: Any) -> Any:
    """Google's SDK dumps its keys in snake case unless told otherwise. Those of a tool's data stay as they are."""
    if isinstance(value, list):
        return [in_camel_case(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    return {
        re.sub("_(.)", lambda gap: gap[1].upper(), key): item if key in ("args", "response") else in_camel_case(item)
        for key, item in value.items()
        if item is not None
    }


def calls_in(parts: list[Json]) -> Iterator[ToolCall]:
    """A tool that the server ran is named as it is offered (``ToolType`` in the SDK's ``types.py``)."""
    for part in parts:
        if call := part.get("functionCall"):
            yield tool_call(call["name"], call.get("args"))
        elif call := part.get("toolCall"):
            kind = re.sub("_(web|image)$", "", call.get("toolType", "tool").lower())
            yield tool_call(call.get("toolName") or kind, call.get("args"))
        elif call := part.get("executableCode"):
            yield tool_call("code_execution", call)


def decode(provider: Provider, body: Json) -> shared.Reply:
    counts = body.get("usageMetadata") or {}
    read = shared.tokens(counts.get("promptTokenCount"), counts.get("toolUsePromptTokenCount"))
    written = shared.tokens(counts.get("candidatesTokenCount"), counts.get("thoughtsTokenCount"))
    usage = Usage(read, written, shared.tokens(counts.get("cachedContentTokenCount")) or 0)
    if reason := (body.get("promptFeedback") or {}).get("blockReason"):
        return shared.Reply(None, [], reason if ending(reason) else "blocked", usage, detail=reason)
    return shared.first_choice([_read_candidate(candidate, usage) for candidate in body["candidates"]])


def _read_candidate(candidate: Json, usage: Usage) -> shared.Reply:
    parts = (candidate.get("content") or {}).get("parts") or []
    text = text_in(parts)
    calls = list(calls_in(parts))
    searches = (candidate.get("groundingMetadata") or {}).get("webSearchQueries")
    if searches and all(call["name"] != "google_search" for call in calls):
        calls.append(tool_call("google_search", {"queries": searches}))
    finish = candidate.get("finishReason")
    failed = finish not in (None, "STOP")
    return shared.Reply(text, calls, finish, usage, detail=candidate.get("finishMessage"), failed=failed)


def encode_embedding(provider: Provider, url: str, texts: list[str]) -> tuple[str, Json]:
    each = {"model": f"models/{provider.model.removeprefix('models/')}", **(provider.config or {})}
    requests = [{**each, "content": {"parts": [{"text": text}]}} for text in texts]
    return url.replace(":generateContent", ":batchEmbedContents"), {"requests": requests}


def decode_embedding(provider: Provider, body: Json) -> shared.Reply:
    read = (body.get("usageMetadata") or {}).get("promptTokenCount")
    return shared.vectors([item["values"] for item in body["embeddings"]], read)
