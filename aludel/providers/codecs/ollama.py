"""Ollama's own chat API."""

import re

from ...core import Json
from ...core.calls import Document, Message
from ...core.tool_calls import tool_call
from ..client import Request
from ..pricing import Usage
from ..spec import Provider
from . import shared

check = shared.check


def address(provider: Provider, base_url: str, key: str, key_source: str) -> tuple[str, dict[str, str]]:
    """Read the address as Ollama reads OLLAMA_HOST (its ``envconfig/config.go``)."""
    if base_url.rstrip("/") == "ollama.com":  # Over plain HTTP, the key could be read.
        base_url = "https://ollama.com"
    if "://" not in base_url:  # OLLAMA_HOST may be a host, a :port, or both.
        host, slash, path = base_url.partition("/")
        host = f"127.0.0.1{host}" if re.fullmatch(r":\d+", host) else host
        base_url = f"http://{host}{'' if re.search(':[0-9]+$', host) else ':11434'}{slash}{path}"
    base_url = re.sub(r"://(0\.0\.0\.0|\[::\])", "://127.0.0.1", base_url)  # The server binds by the same variable.
    return shared.extend(base_url, "/api/chat"), {"Authorization": f"Bearer {key}"} if key else {}


def is_local(provider: Provider, url: str) -> bool:
    """Whether the model runs on the user's own hardware, and so is free."""
    return not (re.match(r"https?://([^/]*\.)?ollama\.com\b", url) or re.search("[:-]cloud$", provider.model))


def _turn(message: Message, files: list[Document]) -> Json:
    if files:
        return {**message, "images": list(map(shared.base64, files))}
    if message["role"] == "tool":
        return {"role": "tool", "content": message["content"], "tool_name": message["name"]}
    if "tool_calls" in message:
        calls = [{"function": {"name": call["name"], "arguments": call["arguments"]}} for call in message["tool_calls"]]
        return {**shared.plain(message), "tool_calls": calls}
    return shared.plain(message)


def encode(provider: Provider, url: str, request: Request, schema: Json | None) -> Json:
    messages = shared.turns(shared.in_call_order(request), _turn)
    body: Json = {"model": provider.model, "messages": messages, "stream": False}
    if schema:
        body["format"] = schema
    # By default Ollama cuts a long prompt in silence (``ChatRequest`` in its ``api/types.go``).
    # "shift" is left alone, since changing it loads the model anew (``needsReload`` in ``server/sched.go``).
    body["truncate"] = False
    return shared.configure(provider, body, "options.temperature", "options.num_predict")


def decode(provider: Provider, body: Json) -> shared.Reply:
    message, finish = body["message"], body.get("done_reason")
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    calls = [tool_call(function["name"], function.get("arguments")) for function in functions]
    usage = Usage(shared.tokens(body.get("prompt_eval_count")), shared.tokens(body.get("eval_count")))
    return shared.Reply(message.get("content"), calls, finish, usage, failed=body.get("done") is False)


def encode_embedding(provider: Provider, url: str, texts: list[str]) -> tuple[str, Json]:
    # By default a text that is too long would be cut in silence (``EmbedRequest`` in ``api/types.go``).
    body = {"model": provider.model, "input": texts, "truncate": False, **(provider.config or {})}
    return url.replace("/api/chat", "/api/embed"), body


def decode_embedding(provider: Provider, body: Json) -> shared.Reply:
    return shared.vectors(body["embeddings"], body.get("prompt_eval_count"))
