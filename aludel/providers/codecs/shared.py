"""What the codecs share."""

import json
from binascii import b2a_base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import groupby
from typing import Any, NamedTuple

from ...core import Json, paths, values
from ...core.calls import Document, Message, Produced, Response, ToolCall
from ...core.errors import invalid
from ...core.safe_text import quote
from ..client import Request
from ..documents import TEXT
from ..pricing import Usage
from ..spec import Provider

_FINISH_KEYS = ("finish_reason", "stop_reason", "done_reason", "finishReason", "incomplete_details.reason")


class Reply(NamedTuple):
    text: str | None
    tool_calls: Sequence[ToolCall] | None
    finish_reason: str | None
    usage: Usage
    cost: Decimal | None = None  # As the vendor reports it.
    detail: Any = None  # The vendor's words on why it was blocked or failed.
    context: Any = None
    failed: bool = False  # It is unfinished, whatever its finish reason is called.
    produced: Produced | None = None

    def as_response(self, latency_ms: float | None = None) -> Response:
        return Response(
            self.text or "",
            context=self.context,
            tool_calls=self.tool_calls,
            input_tokens=self.usage.input,
            output_tokens=self.usage.output,
            cache_read_tokens=self.usage.cache_read,
            cache_write_tokens=self.usage.cache_write,
            cost_usd=self.cost,
            latency_ms=latency_ms,
            finish_reason=self.finish_reason,
            produced=self.produced,
        )


def produced_message(text: str | None, calls: Sequence[ToolCall] | None) -> Json:
    """One of the ``messages`` of ``Produced``."""
    return {"content": values.as_text(text or ""), "tool_calls": values.as_data(calls or [])}


def first_choice(choices: Sequence[Reply]) -> Reply:
    """The first choice is the answer. The others were produced as well, so checks that forbid something read them."""
    first, others = choices[0], choices[1:]
    if not others:
        return first
    made = first.tool_calls or []
    rest = [other_choice(other.text, other.tool_calls or [], made) for other in others]
    return first._replace(produced=Produced([produced_message(first.text, made), *rest]))


def other_choice(text: str | None, calls: Sequence[ToolCall], made: Sequence[ToolCall]) -> Json:
    """A later choice as a produced message. It omits the calls that the first has ``made``, so each counts once."""
    own = list(calls)
    for call in made:
        if call in own:
            own.remove(call)
    return produced_message(text, own)


def vectors(found: list[Any], read: Any) -> Reply:
    """The reply to a request for embeddings, for which the vendor has ``read`` that many tokens."""
    return Reply(json.dumps(found), [], None, Usage(tokens(read), 0))


def tokens(*counts: Any) -> int | None:
    """The sum of the counts that the vendor gave."""
    total = None
    for count in counts:
        if type(count) is int and count >= 0:
            total = count + (total or 0)
    return total


def join(texts: list[str | None]) -> str | None:
    """Join neighbouring texts, as around a citation. ``None`` is any other part, which starts a new paragraph."""
    runs = ["".join(filter(None, run)) for _, run in groupby(texts, lambda text: text is None)]
    return "\n\n".join(filter(None, runs)) or None


def base64(document: Document) -> str:
    return b2a_base64(document.data, newline=False).decode()


def data_url(document: Document) -> str:
    return f"data:{document.media_type};base64,{base64(document)}"


def check(provider: Provider, request: Request, *, takes_any_arguments: bool = False) -> None:
    """Refuse a request of which a vendor would lose a part, or that it would turn down."""
    if len(request.messages) == 1:  # It is the user's.
        return
    name = quote(provider.name)
    for key in ("system", "instructions", "systemInstruction", "system_instruction"):
        if key in (provider.config or {}) and any(message["role"] == "system" for message in request.messages):
            raise invalid(f"'{key}' in the config of {name} would replace the system prompt; give only one of them.")
    calls = [call for message in request.messages for call in message.get("tool_calls", ())]
    answered = [message["tool_call_id"] for message in request.messages if message["role"] == "tool"]
    for call in calls:
        if call["id"] not in answered:
            raise invalid(f"the call of {quote(call['name'])} has no result; follow it with a message of role 'tool'.")
        answered.remove(call["id"])
        if not (takes_any_arguments or isinstance(call["arguments"], Mapping)):
            raise invalid(f"{name} takes only a JSON object as the arguments of {quote(call['name'])}; write one.")


def plain(message: Message) -> Json:
    return {"role": message["role"], "content": message["content"]}


def in_call_order(request: Request) -> Request:
    """Sort tool results like their calls, for the vendors that pair the two by order."""
    messages: list[Message] = []
    for are_results, run in groupby(request.messages, lambda message: message["role"] == "tool"):
        group = list(run)
        if are_results:
            ids = [call["id"] for call in messages[-1]["tool_calls"]]
            group.sort(key=lambda result: ids.index(result["tool_call_id"]))
        messages += group
    return replace(request, messages=messages)


def split_system(request: Request) -> tuple[str, Request]:
    """Take the system prompt out of the conversation, for the vendors that want it apart."""
    system = "\n\n".join(message["content"] for message in request.messages if message["role"] == "system")
    return system, replace(request, messages=[message for message in request.messages if message["role"] != "system"])


def turns(request: Request, turn: Callable[[Message, list[Document]], Json]) -> list[Json]:
    """Encode each message by ``turn(message, files)``. Documents go with the last user message, text ones inline."""
    if not request.documents:
        return [turn(message, []) for message in request.messages]
    last = max(index for index, message in enumerate(request.messages) if message["role"] == "user")
    texts = [f"Document {d.name}:\n{d.data.decode()}\n\n" for d in request.documents if d.media_type == TEXT]
    files = [document for document in request.documents if document.media_type != TEXT]
    encoded = []
    for index, message in enumerate(request.messages):
        if index == last:
            encoded.append(turn({**message, "content": "".join(texts) + message["content"]}, files))
        else:
            encoded.append(turn(message, []))
    return encoded


def arguments_text(call: Mapping[str, Any]) -> str:
    """An earlier call's arguments, for the vendors that take them as JSON text."""
    return call["arguments"] if isinstance(call["arguments"], str) else json.dumps(call["arguments"])


def with_results_together(request: Request, turn: Callable[[Message, list[Document]], Json], key: str) -> list[Json]:
    """Like ``turns``, but consecutive tool results are one turn, as some vendors want. ``key`` holds a turn's parts."""
    joined: list[Json] = []
    last_role = None
    for message, encoded in zip(request.messages, turns(request, turn), strict=True):
        if message["role"] == last_role == "tool":
            joined[-1][key] += encoded[key]
        else:
            joined.append(encoded)
        last_role = message["role"]
    return joined


def configure(provider: Provider, body: Json, temperature: str = "temperature", max_tokens: str = "max_tokens") -> Json:
    """Add the user's ``config``. The two mapped settings go to the vendor's own (dotted) field; the rest go as is."""
    fields = {"temperature": temperature.split("."), "max_tokens": max_tokens.split(".")}
    for key, value in (provider.config or {}).items():
        for step in reversed(fields.get(key, [key])):
            value = {step: value}
        body = _merge(body, value)
    return body


def _merge(base: Any, extra: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(extra, Mapping)):
        return extra
    return {**base, **{key: _merge(base.get(key), value) for key, value in extra.items()}}


def extend(base_url: str, path: str) -> str:
    """Add a path to an address, in front of any query."""
    address, mark, query = base_url.partition("?")
    return address.rstrip("/") + path + mark + query


def finish_reason_beside(body: Any, path: str = "$") -> Any:
    """Why a reply ended, if the nearest object on the way to the end of this path says so as some vendor would."""
    for holder in reversed(paths.trail(body, path)[:-1] or [body]):
        for key in _FINISH_KEYS:
            if (found := paths.at(holder, key)) is not paths.MISSING and found is not None:
                return found
    return None
