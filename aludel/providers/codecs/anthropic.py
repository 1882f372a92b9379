"""Anthropic Messages."""

import re
from collections.abc import Mapping
from typing import Any

from ...core import Json
from ...core.calls import Document, Message
from ...core.tool_calls import tool_call
from ..client import Request
from ..digests import digest
from ..documents import PDF
from ..pricing import Usage
from ..spec import Provider
from . import shared

API_VERSION = "2023-06-01"  # The later version refuses any temperature.
DEFAULT_MAX_TOKENS = 4096  # The API has no default of its own.
check = shared.check


def address(provider: Provider, base_url: str, key: str, key_source: str) -> tuple[str, dict[str, str]]:
    login = {"Authorization": f"Bearer {key}"} if key_source == "ANTHROPIC_AUTH_TOKEN" else {"x-api-key": key}
    url = shared.extend(base_url.rstrip("/").removesuffix("/v1"), "/v1/messages")
    return url, {"anthropic-version": API_VERSION, **(login if key else {})}


def _block(document: Document) -> Json:
    source = {"type": "base64", "media_type": document.media_type, "data": shared.base64(document)}
    return {"type": "document" if document.media_type == PDF else "image", "source": source}


def _id(given: str) -> str:
    """The Messages API reference allows a ``tool_use`` id only these characters."""
    return given if re.fullmatch(r"[\w-]+", given, re.ASCII) else f"call_{digest(given)}"


def _turn(message: Message, files: list[Document]) -> Json:
    if files:
        return {"role": "user", "content": [*map(_block, files), {"type": "text", "text": message["content"]}]}
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": _id(message["tool_call_id"]), "content": message["content"]}
        return {"role": "user", "content": [result]}
    if "tool_calls" in message:
        blocks = [{"type": "text", "text": message["content"]}] if message["content"] else []
        for call in message["tool_calls"]:
            blocks.append({"type": "tool_use", "id": _id(call["id"]), "name": call["name"], "input": call["arguments"]})
        return {"role": "assistant", "content": blocks}
    return shared.plain(message)


def encode(provider: Provider, url: str, request: Request, schema: Json | None) -> Json:
    system, request = shared.split_system(request)
    messages = shared.with_results_together(request, _turn, "content")
    body: Json = {"model": provider.model, "max_tokens": DEFAULT_MAX_TOKENS, "messages": messages}
    if system:
        body["system"] = system
    if schema:
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    return shared.configure(provider, body)


def tool_name(block: Mapping[str, Any]) -> str:
    """The tool ``code_execution`` reports itself by its parts (the SDK's ``server_tool_use_block.py``)."""
    is_part = block["type"].startswith("server_tool") and block["name"].endswith("_code_execution")
    return "code_execution" if is_part else str(block["name"])


def decode(provider: Provider, body: Json) -> shared.Reply:
    blocks, finish, counts = body["content"], body.get("stop_reason"), body.get("usage") or {}
    text = shared.join([block["text"] if block["type"] == "text" else None for block in blocks])
    calls = [tool_call(tool_name(block), block.get("input")) for block in blocks if block["type"].endswith("tool_use")]
    steps = counts.get("iterations") or [counts]  # The totals leave some out (the SDK's ``beta_usage.py``).
    fresh, output, read, written = (
        shared.tokens(*(step.get(f"{kind}_tokens") for step in steps))
        for kind in ("input", "output", "cache_read_input", "cache_creation_input")
    )
    usage = Usage(shared.tokens(fresh, read, written), output, read or 0, written or 0)
    return shared.Reply(text, calls, finish, usage, detail=body.get("stop_details"))
