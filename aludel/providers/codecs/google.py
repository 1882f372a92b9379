"""Google Gemini's generateContent."""

from __future__ import annotations

import os
import re
from urllib.parse import quote

from ...inputs.tool_calls import tool_call
from ...records import Json
from ...records.calls import Document, Message, Request, ending
from ..pricing import Usage
from ..spec import Provider
from . import shared

_UNSIGNED = "skip_thought_signature_validator"  # What Gemini takes for a call that it did not make itself.


def address(provider: Provider, base_url: str, key: str, key_source: str) -> tuple[str, dict[str, str]]:
    path = f"/models/{quote(provider.model.removeprefix('models/'), safe='')}:generateContent"
    if not re.search(r"/v\d\w*/?$", base_url):
        default = "v1beta" if provider.model.endswith("-latest") else "v1"  # Those aliases are in no other version.
        version = os.environ.get("GOOGLE_GENAI_API_VERSION", "").strip() or default
        path = f"/v1beta{path}" if version == "beta" else f"/{version}{path}"
    return shared.extend(base_url, path), {"x-goog-api-key": key} if key else {}


def _turn(message: Message, files: list[Document]) -> Json:
    if message["role"] == "tool":
        result = {"name": message["name"], "response": {"output": message["content"]}}
        return {"role": "user", "parts": [{"functionResponse": result}]}
    parts: list[Json] = [{"inlineData": {"mimeType": file.media_type, "data": shared.base64(file)}} for file in files]
    if message["content"] or "tool_calls" not in message:
        parts.append({"text": message["content"]})
    for call in message.get("tool_calls", ()):
        parts.append({"functionCall": {"name": call["name"], "args": call["arguments"]}, "thoughtSignature": _UNSIGNED})
    return {"role": "model" if message["role"] == "assistant" else "user", "parts": parts}


def _is_result(turn: Json) -> bool:
    return "functionResponse" in turn["parts"][0]


def encode(provider: Provider, url: str, request: Request, schema: Json | None) -> Json:
    system, request = shared.split_system(request)
    body: Json = {"contents": shared.with_results_together(shared.turns(request, _turn), "parts", _is_result)}
    if system:
        body["systemInstruction"] = {"parts": [{"text": system}]}
    if schema:
        body["generationConfig"] = {"responseMimeType": "application/json", "responseJsonSchema": schema}
    return shared.configure(provider, body, "generationConfig.temperature", "generationConfig.maxOutputTokens")


def decode(provider: Provider, body: Json) -> shared.Reply:
    counts = body.get("usageMetadata") or {}
    read = shared.tokens(counts.get("promptTokenCount"), counts.get("toolUsePromptTokenCount"))
    written = shared.tokens(counts.get("candidatesTokenCount"), counts.get("thoughtsTokenCount"))
    usage = Usage(read, written, shared.tokens(counts.get("cachedContentTokenCount")) or 0)
    if reason := (body.get("promptFeedback") or {}).get("blockReason"):
        return shared.Reply(None, [], reason if ending(reason) else "blocked", usage, detail=reason)
    candidate = body["candidates"][0]
    parts = [part for part in (candidate.get("content") or {}).get("parts") or () if not part.get("thought")]
    text = shared.join([part["text"] for part in parts if "text" in part])
    functions = [part["functionCall"] for part in parts if "functionCall" in part]
    calls = [tool_call(function["name"], function.get("args")) for function in functions]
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
