"""Notice tool calls in a place where they are not read, since they would pass a check that forbids them."""

import re
from collections.abc import Mapping
from typing import Any

from ...core.tool_calls import ARGUMENT_KEYS

_CALL = r"(?i)tools?.?(?:call|use|invo|name)|function.?call"
_CALL_TYPE = _CALL + r"|^tool-|-tool$|_call$|^mcp_approval_request$"


def holds_calls(value: Any) -> bool:
    """Whether data has what looks like a tool call anywhere in it, in the spelling of any SDK."""
    if isinstance(value, Mapping):
        has_a_key_for_calls = any(re.search(_CALL, str(key)) and value[key] for key in value)
        if has_a_key_for_calls or re.search(_CALL_TYPE, str(value.get("type"))):
            return True
        if ("name" in value or "tool" in value) and any(key in value for key in ARGUMENT_KEYS):
            return True
        value = list(value.values())
    return isinstance(value, (list, tuple)) and any(map(holds_calls, value))
