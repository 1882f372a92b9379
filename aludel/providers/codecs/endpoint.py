"""A user's own service: any JSON goes out, and paths pick the answer from the reply."""

import json
import re
from dataclasses import replace
from typing import Any
from urllib import parse

from ...core import Json, paths, templates, values
from ...core.calls import Produced
from ...core.errors import AludelError, NotMeasured, invalid
from ...core.safe_text import quote
from ...core.tool_calls import read_tool_calls
from ..client import Request
from ..documents import TEXT
from ..pricing import Usage
from ..readers.app_data import as_own_data
from ..readers.stray_calls import holds_calls
from ..spec import Provider, sent_templates
from . import codec, shared

_SHOWS_CALLS = r'(?i)"\w*(tool|call|function)\w*": \[[{"]|"(arguments|args)":|"name": "[^"]*", "(input|parameters)":'


def address(provider: Provider, base_url: str, key: str, key_source: str) -> tuple[str, dict[str, str]]:
    if "{{" in parse.urlsplit(base_url).netloc:
        raise invalid("a provider's 'url' has a variable in its host; only its path and its query are filled.")
    return base_url if base_url.partition("?")[0].count("/") > 2 else shared.extend(base_url, "/"), {}


def check(provider: Provider, request: Request) -> None:
    name, used = quote(provider.name), templates.names(sent_templates(vars(provider)))
    if len(request.messages) > 1 and "messages" not in used:
        raise invalid(f"{name} would never see the system prompt or earlier turns; put {{{{messages}}}} in its body.")
    takes_text = not used.isdisjoint(("prompt", "messages"))
    is_wrapped = request.messages[-1]["content"] != values.as_text(request.variables.get("input"))
    if "input" in used and not takes_text and is_wrapped:
        raise invalid(f"{name} would never see the prompt's template; put {{{{prompt}}}} in its body.")
    if any(document.media_type != TEXT or not takes_text for document in request.documents):
        raise invalid(f"{name} would never see the documents; only text ones can go, in {{{{prompt}}}}.")
    encode(provider, fill_url(provider.url or "", request, None), request, None)  # Refuses a variable that is not set.


def _variables(request: Request, schema: Json | None) -> Json:
    messages = shared.turns(request, lambda message, files: dict(message))
    prompt = templates.last_user_text(messages)
    if schema is not None:  # A judge must see its instructions.
        prompt = "\n\n".join(message["content"] for message in messages)
    return {**request.variables, "prompt": prompt, "messages": messages}


def _escape(text: str) -> str:
    """Dots alone would be a step in the path."""
    return parse.quote(text, safe="", errors="replace") if text.strip(".") else text.replace(".", "%2E")


def fill_url(url: str, request: Request, schema: Json | None) -> str:
    return str(templates.fill(url, _variables(request, schema), _escape)) if "{{" in url else url


def encode(provider: Provider, url: str, request: Request, schema: Json | None) -> Any:
    body = provider.body
    if isinstance(body, str) and re.match(r'\s*(\{(?!\{)|\[\s*[{"])', body):
        try:
            body = values.as_data(json.loads(body))
        except (ValueError, RecursionError):
            raise invalid("a provider's 'body' is text that is not valid JSON; write it as a mapping.") from None
    return _fill(body, _variables(request, schema))


def _fill(body: Any, variables: Json) -> Any:
    """Text that is exactly one placeholder keeps the value's type."""
    if isinstance(body, dict):
        return {templates.fill(key, variables): _fill(item, variables) for key, item in body.items()}
    if isinstance(body, list):
        return [_fill(item, variables) for item in body]
    name = templates.sole_name(body)
    return variables[name] if name in variables else templates.fill(body, variables)


def _part(body: Any, path: str | None) -> Any:
    found = paths.at(body, path) if path else None
    return None if found is paths.MISSING else values.as_data(found)


def decode(provider: Provider, body: Any) -> shared.Reply:
    given = _part(body, provider.tool_calls)
    if provider.tool_calls and given is None:  # Many services omit an empty list, but the path may be mistyped.
        is_astray = paths.at(body, provider.tool_calls) is paths.MISSING and re.search(_SHOWS_CALLS, json.dumps(body))
        given = None if is_astray else []
    if given == [] and holds_calls(body):  # They stand elsewhere in the reply.
        given = None
    try:
        calls = None if given is None else read_tool_calls(given)
    except AludelError as error:
        raise NotMeasured("invalid_response", f"sent tool calls that cannot be read: {error.message}") from None
    output = paths.at(body, provider.output or "$")
    if output is paths.MISSING:  # Also beside tool calls, or a mistyped path would read as an answer with no text.
        path = quote(provider.output)
        message = f"sent a reply with nothing at {path}; check its 'output' against the error's detail"
        if isinstance(body, str):
            message = "sent a reply that is not a JSON object or list; see the error's detail"
        raise NotMeasured("invalid_response", message, values.as_text(body))
    text = None if output is None else values.as_text(output)
    finish = shared.finish_reason_beside(body, provider.output or "$")
    produced = as_own_data(output)
    if choices := _read_choices(provider, body):
        produced = replace(choices, is_own_data=bool(produced))
    reply = shared.Reply(text, calls, finish if isinstance(finish, str) else None, Usage())
    return reply._replace(context=_part(body, provider.context), produced=produced)


def _read_choices(provider: Provider, body: Any) -> Produced | None:
    """All the choices, if the service passes on a vendor's reply that has several."""
    if isinstance(paths.at(body, "choices.1.message"), dict):
        return codec("openai").decode(provider, {"choices": body["choices"]}).produced
    if isinstance(paths.at(body, "candidates.1.content.parts"), list):
        return codec("google").decode(provider, {"candidates": body["candidates"]}).produced
    return None
