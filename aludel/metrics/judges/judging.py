"""Ask a judge, and read its one verdict from the reply."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from ...core import Json, values
from ...core.calls import Response
from ...core.errors import NotMeasured
from ...providers import Client
from ...providers.client import Request
from ...providers.pricing import combined
from ..extraction import embedded, without_thinking
from ..replies import require_finished
from .base import Ask

_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=tuple)  # Pairs, so that a second "score" is seen.


class Form(NamedTuple):
    """What a judge must answer: a JSON object with its reasoning and one more key."""

    key: str
    schema: Json  # That of the key's value.
    read: Callable[[Any], Any]  # Returns the value, or ``None`` if it is no verdict.
    in_prose: str  # A pattern that finds the value in broken JSON.
    wanted: str  # For messages.
    reminder: str


def _read_verdict(reply: str, request: Request, form: Form) -> tuple[Any, str] | None:
    """The verdict and the reasoning, if the reply gives exactly one verdict of its own outside its thinking."""
    mentioned = set()  # Also those that the reply only quotes.
    own: tuple[Any, Any] | None = None  # The last verdict that is the judge's own, with its reasoning.
    text, position, prose = without_thinking(reply), 0, []
    for start, end, value in embedded(text, _DECODER):
        prose.append(text[position:start])
        position = end
        if not isinstance(value, tuple):  # An array.
            continue
        source = text[start:end]
        in_evidence = json.dumps(source, ensure_ascii=False)[1:-1] in request.messages[-1]["content"]
        is_quoted = in_evidence and source != reply.strip()
        for verdict in [form.read(given) for key, given in value if key == form.key]:
            mentioned.add(verdict)
            if verdict is not None and not is_quoted:
                own = verdict, dict(value).get("reasoning", "")
    prose.append(text[position:])
    for given in re.findall(rf"""["']{form.key}["']\s*:\s*{form.in_prose}""", " ".join(prose)):
        mentioned.add(form.read(given))  # In broken JSON: no verdict, but it may contradict one.
    if own is None or len(mentioned) > 1:
        return None
    return own[0], values.as_text(values.lenient_data(own[1]))


def call_for_object(client: Client, request: Request, properties: Json) -> Response:
    """Ask a judge for a JSON object with these properties. A reply that is cut off or blocked is an error."""
    schema = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
    reply = client.call(request, schema)
    try:
        require_finished(reply.output, reply.finish_reason, client.allow_truncated, "The judge's")
    except NotMeasured as error:
        error.usage = reply
        raise
    return reply


def _consult(client: Client, request: Request, form: Form) -> Response:
    """The judge's reply, asked for a second time if it holds no verdict, with the usage of both calls."""
    if request.documents:
        client.check(request)
    properties = {"reasoning": {"type": "string"}, form.key: form.schema}
    first = call_for_object(client, request, properties)
    if _read_verdict(first.output, request, form):
        return first
    instructions, evidence = request.messages
    again = replace(request, messages=[{**instructions, "content": instructions["content"] + form.reminder}, evidence])
    try:
        second = combined(first, call_for_object(client, again, properties))
    except NotMeasured as failure:
        failure.usage = combined(first, failure.usage) if failure.usage else first
        raise
    if _read_verdict(second.output, request, form):
        return second
    kind, problem = "invalid_response", f"The judge gave no JSON object with {form.wanted}"
    if not second.output.strip():
        kind, problem = "empty_response", "The judge's reply was empty"
    raise NotMeasured(kind, f"{problem}, though it was asked twice", second.output[:4000], usage=second)


def ask_for_verdict(ask: Ask, request: Request, form: Form) -> tuple[Any, str]:
    """The verdict of the check's judge, and its reasoning."""
    reply = ask(request, lambda client, sent: _consult(client, sent, form))
    verdict = _read_verdict(reply.output, request, form)
    if verdict is None:
        raise NotMeasured("invalid_response", f"The recorded reply of the judge holds no {form.key}")
    return verdict
