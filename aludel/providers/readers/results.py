"""Read whatever an app returns as a ``Response``, or refuse it. Callbacks, inline outputs and logs all come here."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

from ...core import paths, values
from ...core.calls import Message as RequestMessage
from ...core.calls import Produced, Response
from ...core.errors import NotMeasured, invalid
from ...core.responses import check_response, reading
from ...core.safe_text import quote
from ..codecs.shared import Reply, produced_message
from ..pricing import Usage
from ..spec import Provider
from .app_data import as_own_data, class_in, is_own_model, json_text, unreadable
from .messages import Message, ToolUse, read_message
from .runs import NAME_THE_ANSWER, read_run
from .stray_calls import holds_calls
from .streams import Pieces, drained, join_pieces
from .vendors import read_result

Asked = Sequence[RequestMessage]
PAUSED = "paused"
_OF_A_RUN = ("messages", "structured_response", "__interrupt__")


def read(value: Any, request: Asked = (), is_complete: bool = False) -> Response:
    """Raises ``NotMeasured`` for what is not understood, whose ``str()`` must never be scored."""
    if isinstance(value, str):
        return Response(values.as_text(value))
    with reading(value):
        value = drained(value)
        if isinstance(value, Pieces):
            return Response(join_pieces(value))
        if isinstance(value, Response):
            return check_response(value)
        if reply := read_reply(value, request, is_complete=is_complete):
            _refuse_another_answer(value, reply)
            return check_response(reply.as_response())
        if isinstance(value, (Real, Decimal)) and math.isfinite(value):
            return Response(str(value) if isinstance(value, Decimal) else json_text(value))
        if isinstance(value, (Mapping, list)) or is_own_model(value):
            text = json_text(value)
            return Response(text, produced=as_own_data(json.loads(text)))
    raise unreadable(value)


def read_by_paths(value: Any, request: Asked, provider: Provider) -> Response:
    """Read a callback's result. What one of the provider's paths names replaces what would be read without it."""
    if not provider.output:
        response = read(value, request)
    else:
        response = read(_at(value, "output", provider.output), request)
        with reading(value):
            run = read_reply(value, request, may_be_empty=True) if provider.output != "$" else None
        if run:  # Its messages still count for the checks that forbid something.
            produced = _produced(run)
            produced.is_own_data = bool(response.produced and response.produced.is_own_data)
            response = check_response(run._replace(text=response.output, produced=produced).as_response())
    if provider.context:
        response = replace(response, context=_at(value, "context", provider.context))
    if provider.tool_calls:
        produced_or_none = response.produced and replace(response.produced, may_omit_calls=False)
        calls = _at(value, "tool_calls", provider.tool_calls) or []
        response = replace(response, tool_calls=calls, produced=produced_or_none)
    if provider.context or provider.tool_calls:
        with reading(value):
            return check_response(response)
    return response


def _at(value: Any, key: str, path: str) -> Any:
    found = paths.at(value, path)
    if found is paths.MISSING:
        raise NotMeasured("invalid_response", f"The reply has nothing at {quote(path)}; correct the provider's '{key}'")
    return found


def read_reply(value: Any, request: Asked, may_be_empty: bool = False, is_complete: bool = False) -> Reply | None:
    """Read a run, one message or one vendor's result. The app's own data gives ``None``.

    A logged call ``is_complete``, so it is never taken for the end of a loop.
    """
    if class_in(value, "agents", "RunResultBase"):
        return _read_agents_run(value)
    if class_in(value, "pydantic_ai", "AgentRunResult"):
        return _read_pydantic_ai_run(value, request)
    if isinstance(value, list):
        messages = _read_list(value)
        return read_run(messages, request) if messages else None
    if (messages := read_result(value) or read_message(value)) and messages[-1].role == "assistant":
        reply = read_run(messages, request)
        if reply.tool_calls or is_complete:
            return reply
        return reply._replace(produced=replace(reply.produced or Produced(), may_omit_calls=True))  # It may end a loop.
    state = _as_state(value)
    if not (isinstance(state.get("messages"), (list, tuple)) and (messages := _read_list(state["messages"]))):
        return None
    try:
        return _read_state(state, messages, request)
    except NotMeasured:
        if may_be_empty:
            return None
        raise


def _as_state(value: Any) -> Mapping[str, Any]:
    state = getattr(value, "__dict__", None) if is_own_model(value) else value
    return state if isinstance(state, Mapping) else {}


def _read_list(items: Sequence[Any]) -> list[Message] | None:
    """The messages in a list of messages or of a vendor's results; ``None`` if it has neither."""
    messages: list[Message] = []
    unread = []
    for item in items:
        result = read_result(item)
        if result and len(items) > 1 and _is_a_chunk(item, result[-1]):
            raise invalid("it lists the chunks of a stream, or a reply that failed; give whole replies.")
        found = result or read_message(item)
        if found is None:
            unread.append(item)
        messages += found or ()
    if messages and unread:
        raise unreadable(unread[0], "Among the messages is a")
    return messages or None


def _is_a_chunk(item: Any, reply: Message) -> bool:
    is_googles = hasattr(item, "candidates") or (isinstance(item, Mapping) and "candidates" in item)
    return reply.finish_reason == "error" or (is_googles and not reply.finish_reason)


def _read_state(state: Mapping[str, Any], messages: list[Message], request: Asked) -> Reply:
    """Read a graph's state. LangChain's agents put an answer that has a schema in ``structured_response``."""
    structured = state.get("structured_response")
    if structured is not None:
        text = json_text(structured)
        _drop_schema_calls(messages, type(structured).__name__, json.loads(text))
    reply = read_run(messages, request)
    if structured is not None:
        reply = _with_answer(reply, structured)
    others = {key: value for key, value in state.items() if key not in _OF_A_RUN and isinstance(value, (list, Mapping))}
    if holds_calls(values.lenient_data(others)):
        reply = reply._replace(produced=replace(_produced(reply), may_omit_calls=True))
    has_pending_call = any(use.needs_result and not use.has_result for use in _last_uses(messages))
    is_paused = state.get("__interrupt__") or (messages[-1].is_langchains and has_pending_call)
    return reply._replace(finish_reason=PAUSED) if is_paused else reply


def _last_uses(messages: list[Message]) -> list[ToolUse]:
    """The calls of the last reply."""
    return next((message.uses for message in reversed(messages) if message.role == "assistant"), [])


def _drop_schema_calls(messages: list[Message], class_name: str, data: Any) -> None:
    """``ToolStrategy`` has the model give its answer as a call to a tool that is named like the schema."""
    calls = [use.call for use in _last_uses(messages)]
    names = {call["name"] for call in calls if call["name"] == class_name or call["arguments"] == data}
    for message in messages:
        message.uses = [use for use in message.uses if use.call["name"] not in names]


def _produced(reply: Reply) -> Produced:
    return reply.produced or Produced([produced_message(reply.text, reply.tool_calls)])


def _with_answer(reply: Reply, answer: Any) -> Reply:
    """The reply with the answer that its framework states. The text that it replaces was still produced."""
    text = answer if isinstance(answer, str) else json_text(answer)
    produced = _produced(reply)
    if isinstance(answer, str):
        return reply if text == reply.text else reply._replace(text=text, produced=produced)
    return reply._replace(text=text, produced=replace(produced, is_own_data=bool(as_own_data(json.loads(text)))))


def _refuse_another_answer(value: Any, reply: Reply) -> None:
    state = _as_state(value)
    for key in ("answer", "output") if "messages" in state else ():
        if isinstance(state.get(key), str) and state[key].strip() not in ("", (reply.text or "").strip()):
            message = f"The state's '{key}' is not its last reply, so either could be the answer; {NAME_THE_ANSWER}"
            raise NotMeasured("invalid_response", message)


def _read_pydantic_ai_run(run: Any, request: Asked) -> Reply:
    """A run that was resumed has its earlier half only in ``all_messages``."""
    reply = read_run(_read_list(run.all_messages()) or [], request)
    if class_in(run.output, "pydantic_ai", "DeferredToolRequests"):
        return reply._replace(finish_reason=PAUSED)
    return _with_answer(reply, run.output)


def _read_agents_run(run: Any) -> Reply:
    """Read a result of the OpenAI Agents SDK. Its ``new_items`` are those of this run alone."""
    messages: list[Message] = []
    for item in run.new_items:
        if item.type == "tool_call_output_item":  # Its ``raw_item`` has only Python's print of the result.
            call_id = paths.at(item.raw_item, "call_id")
            messages.append(Message("tool", call_id=call_id, result=values.lenient_data(item.output)))
        elif item.type != "tool_approval_item":  # That one repeats its call.
            messages += read_message(item.raw_item) or ()
    used = run.context_wrapper.usage
    usage = Usage(used.input_tokens, used.output_tokens, used.input_tokens_details.cached_tokens or 0)
    reply = read_run(messages)._replace(usage=usage if usage.input or usage.output else Usage())  # Zeros are unknown.
    if run.interruptions or run.final_output is None:  # A streamed run that was not drained has none either.
        return reply._replace(finish_reason=PAUSED)
    return _with_answer(reply, run.final_output)
