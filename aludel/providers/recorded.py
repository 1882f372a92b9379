"""The provider ``recorded`` makes no call: each case brings the answer that was logged for it."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..core import Json, values
from ..core.calls import Message, Produced, Response, ending
from ..core.decimals import dollars, money
from ..core.errors import AludelError, NotMeasured, invalid
from ..core.tool_calls import read_tool_calls
from ..core.values import numeral
from .client import Client, Request
from .pricing import priced
from .readers import results
from .readers.stray_calls import holds_calls

TWO_READINGS = "has a mark that could be for thousands or for decimals; write it as 1250, or with two or four decimals."


def _figure(check: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
    """Extend a check to a figure that is written as text, as in a spreadsheet, or is marked as unknown."""

    def read(value: Any, what: str) -> Any:
        if not isinstance(value, str) or isinstance(value, values.RawScalar):
            return check(value, what)
        text = re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", value.strip().removeprefix("$"))
        if text.upper() in ("", "NAN", "NA", "N/A", "#N/A", "NULL", "NONE", "-"):
            return None
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+\.\d+|[1-9]\d{0,2}(,\d{3}){2,}", text):
            text = text.replace(",", "")
        elif re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise invalid(f"{what} {TWO_READINGS}")
        elif re.fullmatch(r"(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?", text):
            text = text.replace(".", "").replace(",", ".")
        return check(numeral(text), what)

    return read


def _count(value: Any, what: str) -> int:
    number = values.number(value, what)  # pandas writes 12.0 in a column that has blanks.
    return values.integer(int(number) if number == int(number) else number, what)


def _parse_json_cell(value: Any) -> Any:
    """The data that a CSV cell spells in JSON, or else the value itself."""
    if isinstance(value, values.Cell) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError, AludelError):
            return values.as_data(json.loads(value))
    return value


def _read_messages(value: Any, what: str) -> list[Json]:
    messages = [values.mapping(one, f"each of {what}") for one in values.sequence(_parse_json_cell(value), what)]
    return [
        {
            "content": values.as_text(one.get("content") or ""),
            "tool_calls": read_tool_calls(one.get("tool_calls") or []),
        }
        for one in values.as_data(messages)
    ]


COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
KEYS: Mapping[str, Callable[[Any, str], Any]] = {
    "output": lambda value, _: values.as_text(value),
    "context": lambda value, _: values.as_typed(value),
    "tool_calls": lambda value, _: read_tool_calls(values.as_data(value)),
    **dict.fromkeys(COUNTS, _figure(_count)),
    "cost_usd": _figure(lambda value, what: dollars(money(value, what))),
    "latency_ms": _figure(values.number),
    "finish_reason": values.string,
    "output_messages": _read_messages,
    "output_metadata": lambda value, what: values.json_object(_parse_json_cell(value), what),
}


def check(case: Mapping[str, Any], request: Sequence[Message] = ()) -> Json:
    """Check the logged answer that a case has, and return it as it is stored."""
    own = _check_fields(case)
    output = _parse_json_cell(case.get("output"))
    if not isinstance(output, (Mapping, list)):
        return own
    reply = _read_output(values.as_data(output), request)
    if reply.get("is_own_data") or (len(reply) == 1 and "output" in reply):  # It is no reply, but the app's own data.
        return reply | own
    del own["output"]
    if ending(reply.get("finish_reason")):
        own.pop("finish_reason", None)
    return reply | {key: value for key, value in own.items() if value not in (None, []) or key not in reply}


def _check_fields(fields: Mapping[str, Any]) -> Json:
    return {key: KEYS[key](value, f"'{key}'") for key, value in fields.items() if key in KEYS and value is not None}


def _read_output(output: Any, request: Sequence[Message]) -> Json:
    """What an output that is no text holds, with an ``error`` if its request failed."""
    try:
        return stored_form(results.read(output, request, is_complete=True))
    except NotMeasured as error:
        return stored_form(error.usage or Response("")) | {"error": error.to_error().to_json()}


def stored_form(reply: Response) -> Json:
    """A reply as a log's case holds it. A logged call is complete, so it is never taken for the end of a loop."""
    produced = reply.produced or Produced()
    extra: Json = {"output_metadata": reply.metadata or None, "output_messages": produced.messages or None}
    if produced.may_omit_calls and produced.messages:  # A run that shows signs of calls which it does not list.
        extra["tool_calls"] = None
    return _check_fields(vars(reply) | extra) | ({"is_own_data": True} if produced.is_own_data else {})


def refuse_calls_in(output: Any) -> None:
    if holds_calls(_parse_json_cell(values.Cell(output) if isinstance(output, str) else output)):
        hint = "keep only the text there, and give the calls as 'tool_calls'"
        raise invalid(f"the 'output' seems to hold tool calls, which are not read there; {hint}.")


def answer(logged: Json, pricing: Mapping[str, Any] | None, request: Sequence[Message]) -> Response:
    """The reply that was logged, at its own cost or else at that of its tokens."""
    fields = {"metadata" if key == "output_metadata" else key: logged[key] for key in logged if key in KEYS}
    messages = fields.pop("output_messages", [])
    if "is_transcript" in logged:  # Up to 0.3.0, a transcript's earlier replies were kept only in its request.
        earlier = [one for one in request if one["role"] == "assistant"]
        messages = _read_messages([*earlier, {"content": logged["output"]}], "")
        last_question = max((n for n, one in enumerate(request) if one["role"] == "user"), default=0)
        older = [call for one in request[:last_question] for call in one.get("tool_calls", ())]
        fields["tool_calls"] = [*read_tool_calls(older), *logged["tool_calls"]]
    if messages or "is_own_data" in logged:
        fields["produced"] = Produced(messages, is_own_data="is_own_data" in logged)
    response = priced(Response(**{"output": "", **fields}), pricing)
    if error := logged.get("error"):
        raise NotMeasured(error["type"], error["message"], error["detail"], usage=response)
    has_a_reply = "output" in logged or logged.get("tool_calls") or logged.get("context")
    if not has_a_reply and ending(response.finish_reason) != "blocked":
        message = "The row has no output; if it is in another column, name that with --column NAME=output or 'columns'"
        raise NotMeasured("empty_response", message)
    return response


class Recorded(Client):
    wants_callers_thread = True

    def call(self, request: Request, schema: Json | None = None) -> Response:
        raise invalid("the provider recorded only gives the outputs in a table's rows; it cannot be asked anything.")
