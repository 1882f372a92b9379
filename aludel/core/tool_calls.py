"""Give tool calls one shape, ``{"name", "arguments", "result"}``, whichever SDK made them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from .calls import ToolCall
from .errors import invalid
from .values import lenient_data

_HOLDERS = ("function", "function_call", "functionCall", "custom")
ARGUMENT_KEYS = ("arguments", "args", "input", "input_parameters", "inputParameters", "kwargs", "tool_kwargs")
# Beside a name, any other key might hold the arguments.
_HARMLESS = ("name", "id", "call_id", "tool_call_id", "type", "index", "status", "description")
_RESULTS = ("result", "output", "tool_output")
_ABSENT: Any = object()


def tool_call(name: str, arguments: Any) -> ToolCall:
    """The one shape of a tool call. Arguments that are not valid JSON stay the text that the model wrote."""
    if arguments and isinstance(arguments, str):
        try:
            arguments = json.loads(arguments, parse_constant=int)
        except (ValueError, RecursionError):
            return {"name": name, "arguments": arguments}
    return {"name": name, "arguments": arguments or {}}


def read_tool_calls(calls: Any) -> list[ToolCall]:
    """Read calls given as mappings or as objects of the common SDKs. One that cannot be read is refused."""
    if isinstance(calls, (str, bytes, Mapping)) or not isinstance(calls, Iterable):
        raise invalid("'tool_calls' must be a list.")
    return [_read(call) for call in calls]


def _part(call: Any, name: str) -> Any:
    return call.get(name, _ABSENT) if isinstance(call, Mapping) else getattr(call, name, _ABSENT)


def _read(whole: Any) -> ToolCall:
    call = whole
    for holder in _HOLDERS:
        if isinstance(_part(_part(call, holder), "name"), str):
            call = _part(call, holder)
            break
    name = _part(call, "tool_name" if _part(call, "name") is _ABSENT else "name")
    given = [value for key in ARGUMENT_KEYS if (value := _part(call, key)) is not _ABSENT]
    has_none = isinstance(call, Mapping) and all(key in _HARMLESS + _RESULTS or call[key] is None for key in call)
    if not isinstance(name, str) or not (given or has_none):
        raise invalid(
            "each tool call must have a 'name', and its arguments under 'arguments', 'args', 'kwargs' or 'input'."
        )
    arguments = next((value for value in given if value), None)
    read = tool_call(name, _data(arguments))
    if isinstance(call, Mapping) and (call.get("arguments_unknown") or all(value is None for value in given)):
        read["arguments_unknown"] = True
    results = (_part(holder, key) for holder in (call, whole) for key in _RESULTS)
    result = next((value for value in results if value is not _ABSENT and value is not None), None)
    if result is not None:  # An SDK's object has None there until the tool has run.
        read["result"] = _data(result)
    return read


def _data(value: Any) -> Any:
    return lenient_data(dict(value) if isinstance(value, Mapping) else value)
