"""Read the spans of one OpenTelemetry trace as a run, by the GenAI conventions or by OpenInference's."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from ...core import Json, paths, values
from ...core.calls import Produced, Response
from ...core.decimals import money
from ...core.errors import NotMeasured
from ...core.tool_calls import read_tool_calls
from ..codecs.shared import other_choice
from ..pricing import Usage
from .app_data import as_own_data
from .messages import Message, ToolUse
from .runs import read_run

HOW_TO_RECORD = (
    "record it with OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only, with pydantic-ai's include_content=True, "
    "or with no OPENINFERENCE_HIDE_ variable"
)
_KINDS = {"chat": "model", "generate_content": "model", "text_completion": "model", "LLM": "model"}
_KINDS |= {"execute_tool": "tool", "TOOL": "tool", "retrieval": "retrieval", "RETRIEVER": "retrieval"}
_KINDS |= {"invoke_agent": "agent", "AGENT": "agent"}
_CACHE_WRITE = ("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens")
_TOKENS = (  # For each field of ``Usage``, its names.
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    ("gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read"),
    (*_CACHE_WRITE, "llm.token_count.prompt_details.cache_write"),
)


class Span(NamedTuple):
    id: str
    parent: str
    start: int  # In nanoseconds.
    end: int
    kind: str | None
    failure: str | None
    attributes: Json

    def first(self, *names: str) -> Any:
        return next((self.attributes[name] for name in names if name in self.attributes), None)


def read_span(span: Json) -> Span:
    """A span of OTLP JSON. It keeps only the attributes that may be read."""
    attributes, status = _unwrapped_pairs(span.get("attributes", ())), span.get("status") or {}
    operation, span_kind = attributes.get("gen_ai.operation.name", ""), attributes.get("openinference.span.kind", "")
    kind = _KINDS.get(operation) or _KINDS.get(span_kind)
    if span.get("name", "").startswith("model request attempt"):  # pydantic-ai writes one beside a fallback.
        kind = None
    failure = status.get("message", "") if status.get("code") in (2, "2", "STATUS_CODE_ERROR") else None
    times = int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"])
    if kind in (None, "agent"):
        attributes = {key: value for key, value in attributes.items() if key == "pydantic_ai.all_messages"}
    return Span(span["spanId"], span.get("parentSpanId") or "", *times, kind, failure, attributes)


def _unwrapped_pairs(pairs: Sequence[Json]) -> Json:
    return {pair["key"]: _unwrapped(pair.get("value") or {}) for pair in pairs}


def _unwrapped(value: Json) -> Any:
    for kind, held in value.items():
        if kind == "arrayValue":
            return [_unwrapped(item) for item in held.get("values", ())]
        if kind == "kvlistValue":
            return _unwrapped_pairs(held.get("values", ()))
        return int(held) if kind == "intValue" else held
    return None


def _decoded(value: Any) -> Any:
    """The data that a text spells in JSON, or else the value itself."""
    with suppress(ValueError, TypeError):
        return values.as_data(json.loads(value, parse_constant=int))
    return value


def _items(flat: Json, prefix: str) -> list[Json]:
    """A list that OpenInference has flattened into keys such as ``PREFIX.0.message.role``."""
    items: dict[int, Json] = {}
    for key, value in flat.items():
        if key.startswith(prefix) and (found := re.fullmatch(r"\.(\d+)\.\w+\.(.*)", key[len(prefix) :])):
            items.setdefault(int(found[1]), {})[found[2]] = value
    return [items[number] for number in sorted(items)]


def _as_genai(message: Json) -> Json:
    """One of OpenInference's messages in the form of the GenAI conventions."""
    texts = [part.get("text", "") for part in _items(message, "contents") if part.get("type", "text") == "text"]
    text = message.get("content") or "".join(texts)
    if message.get("role") == "tool":
        response = {"type": "tool_call_response", "id": message.get("tool_call_id"), "result": text}
        return {"role": "tool", "parts": [response]}
    parts = [{"type": "text", "content": None if "__REDACTED__" in text else text}] if text else []
    for call in _items(message, "tool_calls"):
        named = {"id": call.get("id"), "name": call["function.name"], "arguments": call.get("function.arguments")}
        parts.append({"type": "tool_call", **named})
    return {"role": message.get("role"), "parts": parts}


def _messages(span: Span, side: str) -> list[Json]:
    given = span.first(f"gen_ai.{side}.messages")
    if given is None:
        return [_as_genai(message) for message in _items(span.attributes, f"llm.{side}_messages")]
    return list(json.loads(given) if isinstance(given, str) else given)


def _parts(messages: Sequence[Json], *kinds: str) -> list[Json]:
    return [part for message in messages for part in message["parts"] if part["type"] in kinds]


def _text(*messages: Json) -> str:
    return "\n".join(part.get("content") or "" for part in _parts(messages, "text", "refusal"))


def has_content(span: Span) -> bool:
    """Whether a model's span shows what it answered. Without content, pydantic-ai still writes hollow parts."""
    said = _messages(span, "output")
    is_hollow = any(part.get("content") is None for part in _parts(said, "text"))
    lacks_arguments = any("arguments" not in part for part in _parts(said, "tool_call"))
    is_bare = lacks_arguments and not _text(*_messages(span, "input")).strip()
    return bool(said) and not (is_hollow or is_bare)


def _reply(said: Sequence[Json]) -> Message:
    uses = []
    for part in _parts(said, "tool_call", "server_tool_call"):
        call = {"name": part["name"], "arguments": part.get("arguments", part.get("server_tool_call"))}
        uses.append(ToolUse(read_tool_calls([call])[0], part.get("id")))
    return Message("assistant", _text(*said), uses)


def _has_several_choices(span: Span) -> bool:
    """Whether each output message is a choice. Otherwise they are the parts of one reply."""
    parameters = _decoded(span.first("llm.invocation_parameters"))
    counts = [paths.at(parameters, key) for key in ("n", "candidate_count", "candidateCount")]
    counts += [span.first("gen_ai.request.choice.count"), len(_finish_reasons(span))]
    return any(isinstance(count, int) and count > 1 for count in counts)


def _finish_reasons(span: Span) -> Sequence[str]:
    """One for each choice."""
    return values.one_or_many(span.first("gen_ai.response.finish_reasons", "llm.finish_reason") or [])


def _reply_of(span: Span) -> Message:
    said, others = _messages(span, "output"), []
    if len(said) > 1 and _has_several_choices(span):
        said, others = said[:1], [_reply([message]) for message in said[1:]]
    reply, reasons = _reply(said), _finish_reasons(span)
    reply.other_choices = [other_choice(other.text, other.calls, reply.calls) for other in others]
    reply.finish_reason = reasons[0] if reasons else said[-1].get("finish_reason")
    reply.usage = Usage(*(span.first(*names) for names in _TOKENS))
    if (cost := span.first("llm.cost.total")) is not None:
        reply.cost = money(cost, "the cost")
    return reply


def _attach_results(replies: Sequence[Message], spans: Sequence[Span], later: Sequence[Json]) -> None:
    """Give each call the result in its tool's span, or else that in a later request."""
    tools = [span for span in spans if span.kind == "tool"]
    responses = _parts(later, "tool_call_response")
    for use in chain.from_iterable(reply.uses for reply in replies):
        result = None
        if tool := next((tool for tool in tools if _is_span_of(use, tool)), None):
            result = tool.first("gen_ai.tool.call.result", "output.value")
            tools.remove(tool)
        if result is None and use.id:
            response = next((part for part in responses if part.get("id") == use.id), {})
            result = response.get("response", response.get("result"))
        if result is not None:
            use.call["result"] = _decoded(result)


def _is_span_of(use: ToolUse, tool: Span) -> bool:
    """Whether a tool's span is that of this call: by their ids, or else by name and arguments."""
    if use.id and (call_id := tool.first("gen_ai.tool.call.id", "tool.id")):
        return bool(call_id == use.id)
    arguments = _decoded(tool.first("gen_ai.tool.call.arguments", "input.value")) or {}
    return (tool.first("gen_ai.tool.name", "tool.name"), arguments) == (use.call["name"], use.call["arguments"])


def _passages(spans: Sequence[Span]) -> Iterator[Json]:
    for span in spans:
        if span.kind == "retrieval":
            documents = _decoded(span.first("gen_ai.retrieval.documents"))
            for one in documents or _items(span.attributes, "retrieval.documents"):
                yield {"id": one.get("id"), "text": one.get("content") or ""}


def _take_structured_answer(last: Message) -> bool:
    """pydantic-ai has the model give a structured answer as a call to ``final_result``."""
    for use in last.uses:
        if use.call["name"].startswith("final_result"):
            last.text = values.as_text(use.call["arguments"])
            last.uses.remove(use)
            return True
    return False


def _lineage(span: Span, by_id: Mapping[str, Span]) -> list[Span]:
    """A span and its ancestors, as far as the trace has them."""
    found = [span]
    while (parent := by_id.get(found[-1].parent)) and parent not in found:
        found.append(parent)
    return found


def _up_to_last(role: str, messages: Sequence[Json]) -> Sequence[Json]:
    """The messages up to the last one of this role. A user's must have text, as pydantic-ai gives results that role."""
    ends = [end for end, one in enumerate(messages, 1) if one["role"] == role and (role != "user" or _text(one))]
    return messages[: max(ends, default=0)]


def _later_turn(models: Sequence[Span], by_id: Mapping[str, Span]) -> Sequence[Json]:
    """The request that opens the user's last turn, if its history has an earlier turn of this trace.

    An agent's span is one turn, so a user message that is added within it is the agent's own feedback.
    """
    agent = next((span for span in _lineage(models[-1], by_id) if span.kind == "agent"), models[-1])
    start = next(position for position, span in enumerate(models) if agent in _lineage(span, by_id))
    request = _up_to_last("user", _messages(models[start], "input"))
    history = {_text(message) for message in _up_to_last("assistant", request)} - {""}
    if not history:
        return []
    for span in models[:start]:
        question = _up_to_last("user", _messages(span, "input"))[-1:]
        if any(_text(message) in history for message in [*question, *_messages(span, "output")]):
            return request
    return []


class Trace(NamedTuple):
    conversation: list[Json]  # The texts of the user and the app, up to the question.
    reply: Response
    failure: NotMeasured | None


def read_trace(spans: Sequence[Span]) -> Trace | None:
    """The spans are in the order of their starts. A trace with no model's span gives ``None``."""
    parents = {span.parent for span in spans if span.kind == "model"}  # Two instrumentors record a call twice.
    models = [span for span in spans if span.kind == "model" and span.id not in parents]
    if not models:
        return None
    inputs = [_messages(span, "input") for span in models]
    kept = (_decoded(span.first("pydantic_ai.all_messages")) for span in spans)  # A failed span has no input there.
    asked: list[Json] = next(filter(None, chain(inputs, kept)), [])
    by_id, end = {span.id: span for span in spans}, len(_up_to_last("user", asked))
    request = _later_turn(models, by_id) or asked[:end]
    conversation = [{"role": one["role"], "content": _text(one)} for one in request if _text(one)]
    answered = [span for span in models if span.failure is None]
    replies = [_reply([one]) for one in asked[end:] if one["role"] == "assistant"]  # Their spans are in another file.
    replies += [_reply_of(span) for span in answered if has_content(span)]
    later = [one for messages in inputs for one in messages[end:]]
    _attach_results(replies, spans, later)
    latency = (max(span.end for span in spans) - spans[0].start) / 1e6
    is_data = bool(replies) and _take_structured_answer(replies[-1])
    reply = read_run(replies).as_response(latency) if replies else Response("")
    if is_data and as_own_data(_decoded(reply.output)):
        reply = replace(reply, produced=replace(reply.produced or Produced(), is_own_data=True))
    failure, lineage = None, _lineage(models[-1], by_id)
    if failed := [span for span in lineage if span.failure is not None]:
        failure = NotMeasured("invalid_response", "The traced run failed", failed[0].failure or None)
    elif lineage[-1].parent and replies and replies[-1].uses:
        message = "The trace ends on a tool call, and lacks its root; add its other spans"
        failure = NotMeasured("missing_evidence", message)
    elif not all(map(has_content, answered)):
        failure = NotMeasured("missing_evidence", f"The trace has no message content; {HOW_TO_RECORD}")
    return Trace(conversation, replace(reply, context=list(_passages(spans)) or None), failure)
