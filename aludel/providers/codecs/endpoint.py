"""A user's own service: any JSON goes out, and paths pick the answer from the reply."""

from __future__ import annotations

from typing import Any

from ...errors import AludelError, NotMeasured, invalid
from ...errors.safe_text import quote
from ...inputs import paths, templates, values
from ...inputs.documents import TEXT
from ...inputs.tool_calls import read_tool_calls
from ...records import Json
from ...records.calls import FINISH_KEYS, Request
from ..pricing import Usage
from ..spec import Provider
from . import shared


def address(provider: Provider, base_url: str, key: str, key_source: str) -> tuple[str, dict[str, str]]:
    return base_url if base_url.partition("?")[0].count("/") > 2 else shared.extend(base_url, "/"), {}


def check(provider: Provider, request: Request) -> None:
    name, used = quote(provider.name), templates.names(provider.body)
    if len(request.messages) > 1 and "messages" not in used:
        raise invalid(f"{name} would never see the system prompt or earlier turns; put {{{{messages}}}} in its body.")
    takes_text = not used.isdisjoint(("prompt", "messages"))
    is_wrapped = request.messages[-1]["content"] != values.as_text(request.variables.get("input"))
    if "input" in used and not takes_text and is_wrapped:
        raise invalid(f"{name} would never see the prompt's template; put {{{{prompt}}}} in its body.")
    if any(document.media_type != TEXT or not takes_text for document in request.documents):
        raise invalid(f"{name} would never see the documents; only text ones can go, in {{{{prompt}}}}.")
    encode(provider, "", request, None)  # Refuses a variable that is not set.


def encode(provider: Provider, url: str, request: Request, schema: Json | None) -> Any:
    messages = shared.turns(request, lambda message, files: dict(message))
    prompt = templates.last_user_text(messages)
    if schema is not None:  # A judge must see its instructions.
        prompt = "\n\n".join(message["content"] for message in messages)
    return _fill(provider.body, {**request.variables, "prompt": prompt, "messages": messages})


def _fill(body: Any, variables: Json) -> Any:
    """Text that is exactly one placeholder keeps the value's type."""
    if isinstance(body, dict):
        return {key: _fill(item, variables) for key, item in body.items()}
    if isinstance(body, list):
        return [_fill(item, variables) for item in body]
    name = templates.sole_name(body)
    return variables[name] if name in variables else templates.fill(body, variables)


def _part(body: Any, path: str | None) -> Any:
    found = paths.at(body, path) if path else None
    return None if found is paths.MISSING else found


def decode(provider: Provider, body: Any) -> shared.Reply:
    given = _part(body, provider.tool_calls)  # A reply that omits a path which was set has made no call.
    try:
        calls = read_tool_calls(() if given is None else given) if provider.tool_calls else None
    except AludelError as error:
        raise NotMeasured("invalid_response", f"sent tool calls that cannot be read: {error.message}") from None
    output = paths.at(body, provider.output or "$")
    if output is paths.MISSING:  # Also beside tool calls, or a mistyped path would read as an answer with no text.
        message = (
            f"sent a reply with nothing at {quote(provider.output)}; check its 'output' against the error's detail"
        )
        if isinstance(body, str):
            message = "sent a reply that is not a JSON object or list; see the error's detail"
        raise NotMeasured("invalid_response", message, values.as_text(body))
    text = None if output is None else values.as_text(output)
    finish = paths.beside(body, provider.output or "$", FINISH_KEYS)
    return shared.Reply(
        text, calls, finish if isinstance(finish, str) else None, Usage(), context=_part(body, provider.context)
    )
