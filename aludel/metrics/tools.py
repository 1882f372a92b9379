"""The ``tool_call`` metric."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..errors import NotMeasured
from ..errors.safe_text import plural, quote
from ..inputs import templates, values
from ..inputs.paths import MISSING
from ..inputs.tool_calls import read_tool_calls
from ..records import Json
from ..records.calls import ToolCall
from ..records.cases import Context
from .base import Metric, Outcome, Services, binary
from .json_comparison import covers


def _is_argument(wanted: Any, actual: Any, variables: Mapping[str, Any]) -> bool:
    """Whether an argument has all that is wanted. Filled text also matches the JSON value that it spells."""
    if isinstance(wanted, dict) and isinstance(actual, dict) and wanted.keys() <= actual.keys():
        return all(_is_argument(wanted[key], actual[key], variables) for key in wanted)
    if isinstance(wanted, list) and isinstance(actual, list) and len(wanted) == len(actual):
        return all(_is_argument(*pair, variables) for pair in zip(wanted, actual, strict=True))
    if not isinstance(wanted, str) or "{{" not in wanted:
        return covers(wanted, actual)
    text = templates.fill(wanted, variables)
    if actual in (text, text.strip()):
        return True
    try:
        return covers(json.loads(text.lower() if text in ("TRUE", "FALSE", "True", "False") else text), actual)
    except (ValueError, RecursionError):
        return False


def has_arguments(actual: Any, wanted: Json, variables: Mapping[str, Any]) -> bool:
    if not isinstance(actual, dict):
        return not wanted
    return all(_is_argument(value, actual.get(key, MISSING), variables) for key, value in wanted.items())


def _may_be_forbidden(actual: Any, wanted: Any, variables: Mapping[str, Any]) -> bool:
    """Looser than ``_is_argument``: a list may hold more, and a tool may well take "7" for 7."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return all(key in actual and _may_be_forbidden(actual[key], wanted[key], variables) for key in wanted)
    if wanted and isinstance(wanted, list) and isinstance(actual, list):
        return all(any(_may_be_forbidden(item, one, variables) for item in actual) for one in wanted)
    if isinstance(wanted, (dict, list)) and isinstance(actual, str):  # Models also write an object as JSON text.
        with suppress(ValueError, RecursionError):
            return _may_be_forbidden(json.loads(actual), wanted, variables)
    return _is_argument(wanted, actual, variables) or values.as_text(wanted) == values.as_text(actual)


def calls_made(context: Context) -> list[ToolCall]:
    calls = context.execution.get("tool_calls")
    if calls is None:  # Otherwise "times: 0" would pass on a bare string, which says nothing about tools.
        message = (
            "Nothing says which tools were called; report them, with [] for none: in Response(tool_calls=...), a "
            "log's tool_calls, an http provider's 'tool_calls' path, or Context(execution={'tool_calls': ...})"
        )
        raise NotMeasured("missing_evidence", message)
    return read_tool_calls(calls)


def tool_call(context: Context, assertion: Json, services: Services) -> Outcome:
    named = [call["arguments"] for call in calls_made(context) if call["name"] == assertion["name"]]
    wanted, times = assertion.get("arguments", {}), assertion.get("times")
    count = sum(has_arguments(arguments, wanted, context.variables) for arguments in named)
    if wanted and (times == 0 or (times is None and assertion.get("negate"))):
        count = sum(not isinstance(one, dict) or _may_be_forbidden(one, wanted, context.variables) for one in named)
    reason = f"The tool {quote(assertion['name'])} was called {plural(count, 'time')}"
    if count < len(named):
        reason += f" with these arguments and {plural(len(named) - count, 'time')} with others"
    if times is None:
        return binary(count > 0, f"{reason}; expected at least 1")
    return binary(count == times, f"{reason}; expected {times}")


def _arguments(value: Any, what: str) -> Any:
    return values.as_data(values.mapping(value, what))


def _try_filling(value: Any, variables: Mapping[str, Any]) -> Any:
    """Refuse an unknown variable now. The check fills the arguments itself, since "7" from a cell must match 7."""
    templates.fill(value, variables)
    return value


METRICS = {
    "tool_call": Metric(
        tool_call,
        {"name": values.label, "arguments": _arguments, "times": values.integer},
        ("name",),
        fills={"name": templates.fill, "arguments": _try_filling},
        reads_tool_calls=True,
        reads_text=lambda assertion: False,
    )
}
