"""OpenAI Chat Completions, and every server that speaks it."""

import os
import re
from functools import partial

from ...core import Json
from ...core.calls import Document, Message, ending
from ...core.decimals import money
from ...core.tool_calls import read_tool_calls
from ..client import Request
from ..documents import PDF
from ..pricing import Usage
from ..spec import Provider
from . import shared

check = partial(shared.check, takes_any_arguments=True)


def headers(provider: Provider, key: str) -> dict[str, str]:
    found = {"Authorization": f"Bearer {key}"} if key else {}
    for header, variable in (("OpenAI-Organization", "OPENAI_ORG_ID"), ("OpenAI-Project", "OPENAI_PROJECT_ID")):
        if provider.type.startswith("openai") and not provider.base_url and os.environ.get(variable, "").strip():
            found[header] = os.environ[variable].strip()
    return found


def address(provider: Provider, base_url: str, key: str, key_source: str) -> tuple[str, dict[str, str]]:
    if provider.type == "groq" and not provider.base_url:  # GROQ_BASE_URL leaves this part out.
        base_url = base_url.rstrip("/").removesuffix("/openai/v1") + "/openai/v1"
    return shared.extend(base_url, "/chat/completions"), headers(provider, key)


def _part(document: Document) -> Json:
    url = shared.data_url(document)
    if document.media_type == PDF:
        return {"type": "file", "file": {"filename": document.name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def _turn(message: Message, files: list[Document]) -> Json:
    if files:
        return {"role": "user", "content": [*map(_part, files), {"type": "text", "text": message["content"]}]}
    if message["role"] == "tool":
        return {"role": "tool", "tool_call_id": message["tool_call_id"], "content": message["content"]}
    if "tool_calls" in message:
        calls = []
        for call in message["tool_calls"]:
            function = {"name": call["name"], "arguments": shared.arguments_text(call)}
            calls.append({"id": call["id"], "type": "function", "function": function})
        return {"role": "assistant", "content": message["content"] or None, "tool_calls": calls}
    return shared.plain(message)


def encode(provider: Provider, url: str, request: Request, schema: Json | None) -> Json:
    body: Json = {"model": provider.model, "messages": shared.turns(request, _turn)}
    if schema:
        json_schema = {"name": "verdict", "schema": schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": json_schema}
    # The hosted vendors have retired max_tokens (the SDK's ``completion_create_params.py``), while local servers
    # such as Ollama 0.24 silently ignore its successor.
    hosted = provider.type != "openai" or re.match(r"https?://[^/]*\.(openai|azure)\.com[:/]", url)
    return shared.configure(provider, body, max_tokens="max_completion_tokens" if hosted else "max_tokens")


def read_usage(counts: Json, input_key: str, output: int | None) -> Usage:
    """Read the token counts, which both of OpenAI's APIs give in one shape under different keys."""
    cache = counts.get(f"{input_key}_details") or {}
    read, written = shared.tokens(cache.get("cached_tokens")), shared.tokens(cache.get("cache_write_tokens"))
    return Usage(shared.tokens(counts.get(input_key)), output, read or 0, written or 0)


def _read_choice(choice: Json) -> shared.Reply:
    message, finish = choice.get("message") or {}, choice.get("finish_reason")
    native = (choice.get("provider_specific_fields") or choice).get("native_finish_reason")
    if ending(native) and not ending(finish):  # LiteLLM and OpenRouter may have renamed it to "stop".
        finish = native
    text = message.get("content") or (message.get("audio") or {}).get("transcript")
    if isinstance(text, list):
        text = shared.join([part["text"] if part.get("type") == "text" else None for part in text])
    calls = []
    if message.get("tool_calls"):
        calls = read_tool_calls(message["tool_calls"])
    elif message.get("function_call"):  # The older form (the SDK's ``types/chat``).
        calls = read_tool_calls([message["function_call"]])
    return shared.Reply(text or message.get("refusal"), calls, finish, Usage())


def decode(provider: Provider, body: Json) -> shared.Reply:
    reply = shared.first_choice([_read_choice(choice) for choice in body["choices"]])
    counts = body.get("usage") or {}
    reasoning = (counts.get("completion_tokens_details") or {}).get("reasoning_tokens")
    output = shared.tokens(counts.get("completion_tokens"), reasoning if provider.type == "xai" else None)
    usage = read_usage(counts, "prompt_tokens", output)
    cost = None
    if counts.get("cost_in_usd_ticks") is not None:
        cost = money(counts["cost_in_usd_ticks"] / 10**10, "cost")
    elif isinstance(counts.get("cost"), (int, float)):
        upstream = (counts.get("cost_details") or {}).get("upstream_inference_cost") if counts.get("is_byok") else 0
        cost = money(counts["cost"], "cost") + money(upstream or 0, "cost")
    return shared.Reply(reply.text, reply.tool_calls, reply.finish_reason, usage, cost, produced=reply.produced)


def encode_embedding(provider: Provider, url: str, texts: list[str]) -> tuple[str, Json]:
    body = {"model": provider.model, "input": texts, **(provider.config or {})}
    return url.replace("/chat/completions", "/embeddings"), body


def decode_embedding(provider: Provider, body: Json) -> shared.Reply:
    in_order = sorted(body["data"], key=lambda item: item.get("index", 0))
    return shared.vectors([item["embedding"] for item in in_order], (body.get("usage") or {}).get("prompt_tokens"))
