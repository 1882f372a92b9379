"""OpenAI's Responses API."""

from collections.abc import Iterator
from itertools import takewhile

from ...core import Json
from ...core.calls import Document, Message, Produced
from ...core.tool_calls import read_tool_calls
from ..client import Request
from ..documents import PDF
from ..spec import Provider
from . import openai, shared

check = openai.check


def address(provider: Provider, base_url: str, key: str, key_source: str) -> tuple[str, dict[str, str]]:
    return shared.extend(base_url, "/responses"), openai.headers(provider, key)


def _part(document: Document) -> Json:
    if document.media_type == PDF:
        return {"type": "input_file", "filename": document.name, "file_data": shared.data_url(document)}
    return {"type": "input_image", "image_url": shared.data_url(document), "detail": "auto"}


def _turn(message: Message, files: list[Document]) -> Json:
    if files:
        return {"role": "user", "content": [*map(_part, files), {"type": "input_text", "text": message["content"]}]}
    return dict(message)


def _items(turn: Json) -> list[Json]:
    """Split a turn into items, since this API lists calls and their results beside the messages."""
    if turn["role"] == "tool":
        return [{"type": "function_call_output", "call_id": turn["tool_call_id"], "output": turn["content"]}]
    if "tool_calls" not in turn:
        return [turn]
    items = [{key: value for key, value in turn.items() if key != "tool_calls"}] if turn["content"] else []
    for call in turn["tool_calls"]:
        arguments = shared.arguments_text(call)
        items.append({"type": "function_call", "call_id": call["id"], "name": call["name"], "arguments": arguments})
    return items


def encode(provider: Provider, url: str, request: Request, schema: Json | None) -> Json:
    turns = shared.turns(request, _turn)
    system = [turn["content"] for turn in takewhile(lambda turn: turn["role"] == "system", turns)]
    items = [item for turn in turns[len(system) :] for item in _items(turn)]
    # Unless told not to, OpenAI keeps every response (``store`` in the SDK's ``types/responses``).
    body: Json = {"model": provider.model, "input": items, "store": False}
    if system:
        body["instructions"] = "\n\n".join(system)
    if schema:
        body["text"] = {"format": {"type": "json_schema", "name": "verdict", "schema": schema, "strict": True}}
    return shared.configure(provider, body, max_tokens="max_output_tokens")


def calls_in(output: list[Json]) -> Iterator[Json]:
    """Yield the calls for the caller to make, and those that the server made. A built-in tool goes by its type."""
    for item in output:
        if not item["type"].endswith(("_call", "_approval_request")):
            continue
        # Each built-in tool has its own key for them (the SDK's ``response_output_item.py``).
        keys = ("action", "operation", "arguments", "actions", "queries", "code")
        given = {key: item[key] for key in keys if item.get(key)}
        arguments = next((value for value in given.values() if isinstance(value, dict)), given)
        yield item if "name" in item else {"name": item["type"].removesuffix("_call"), "arguments": arguments}


def decode(provider: Provider, body: Json) -> shared.Reply:
    messages = [item for item in body["output"] if item["type"] == "message"]
    answers = [message for message in messages if message.get("phase") != "commentary"]
    parts: list[Json] = []
    for message in answers:
        parts += [*message["content"], {}]  # A part without text ends the paragraph.
    texts = [part.get("text") or part.get("refusal") for part in parts if part.get("type") != "reasoning_text"]
    calls = read_tool_calls(calls_in(body["output"]))
    counts = body.get("usage") or {}
    usage = openai.read_usage(counts, "input_tokens", shared.tokens(counts.get("output_tokens")))
    finish = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
    reply = shared.Reply(shared.join(texts), calls, finish, usage, failed=finish not in (None, "completed"))
    if len(answers) == len(messages):
        return reply
    said = [shared.join([part.get("text") for part in message["content"]]) for message in messages]
    return reply._replace(produced=Produced([shared.produced_message(text, []) for text in said]))
