"""Give tool calls one shape, ``{"name", "arguments", "result"}``, whichever SDK made them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .calls import ToolCall
from .errors import invalid
from .values import lenient_data

_HOLDERS = ("function", "function_call", "functionCall", "custom")
_ARGUMENTS = ("arguments", "args", "input", "input_parameters", "inputParameters")
# Beside a name, any other key might hold the arguments.
_HARMLESS = ("name", "id", "call_id", "tool_call_id", "type", "index", "status", "description")
_CALL = r"(?i)tools?.?(?:call|use|invo|name)|function.?call"
_CALL_TYPE = _CALL + r"|^tool-|-tool$|_call$|^mcp_approval_request$"
_RESULTS = ("result", "output")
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


def holds_calls(value: Any) -> bool:
    """Whether data has what looks like a tool call anywhere in it, in the spelling of any SDK."""
    if isinstance(value, Mapping):
        if re.search(_CALL_TYPE, str(value.get("type"))) or any(
            re.search(_CALL, str(key)) and value[key] for key in value
        ):
            return True
        if ("name" in value or "tool" in value) and any(key in value for key in _ARGUMENTS):
            return True
        value = list(value.values())
    return isinstance(value, (list, tuple)) and any(map(holds_calls, value))


def _part(call: Any, name: str) -> Any:
    return call.get(name, _ABSENT) if isinstance(call, Mapping) else getattr(call, name, _ABSENT)


def _read(whole: Any) -> ToolCall:
    call = whole
    for holder in _HOLDERS:
        if isinstance(_part(_part(call, holder), "name"), str):
            call = _part(call, holder)
            break
    name = _part(call, "name")
    given = [value for key in _ARGUMENTS if (value := _part(call, key)) is not _ABSENT]
    has_none = isinstance(call, Mapping) and all(key in _HARMLESS + _RESULTS or call[key] is None for key in call)
    if not isinstance(name, str) or not (given or has_none):
        raise invalid("each tool call must have a 'name', and its arguments under 'arguments', 'args' or 'input'.")
    arguments = next((value for value in given if value), None)
    read = tool_call(name, _data(arguments))
    results = (_part(holder, key) for holder in (call, whole) for key in _RESULTS)
    result = next((value for value in results if value is not _ABSENT and value is not None), None)
    if result is not None:  # An SDK's object has None there until the tool has run.
        read["result"] = _data(result)
    return read


def _data(value: Any) -> Any:
    return lenient_data(dict(value) if isinstance(value, Mapping) else value)
