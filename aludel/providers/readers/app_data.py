"""Turn an app's own objects into JSON data, and refuse those of other packages, whose meaning is unknown."""

import json
import numbers
import re
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from decimal import Decimal
from enum import Enum
from typing import Any

from ...core.calls import Produced
from ...core.errors import AWAIT_IT, NotMeasured

_FRAMEWORKS = (
    "openai|anthropic|google|vertexai|ollama|litellm|groq|mistralai|cohere|together|xai_sdk|huggingface_hub|langchain|"
    "langgraph|pydantic_ai|agents|llama_index|haystack|dspy|crewai|autogen|smolagents|semantic_kernel|strands|agno|"
    "claude_agent_sdk|mcp"
)
_OF_AN_ENVELOPE = ("usage", "token_usage", "usage_metadata", "finish_reason", "stop_reason", "tool_calls", "choices")
_PRINTED = ("datetime", "date", "time", "UUID", "PosixPath", "WindowsPath")  # Their ``str`` is their whole value.


def unreadable(value: object, what: str = "The reply is") -> NotMeasured:
    kind = type(value)
    if hasattr(kind, "__await__"):
        return NotMeasured("invalid_response", AWAIT_IT)
    package = "" if kind.__module__ == "builtins" or _is_local(kind) else kind.__module__.partition(".")[0] + "."
    hint = "name its text in the provider's 'output' path, or return Response(text, tool_calls=[...])"
    if _is_aludels(kind) and kind.__name__ == "Response":
        hint = "return a Response from the copy of aludel that runs it"
    return NotMeasured("invalid_response", f"{what} {package}{kind.__name__}, which cannot be read; {hint}")


def class_in(value: object, package: str, *names: str) -> bool:
    """Whether the value is an instance of a package's class with one of these names. Nothing is imported."""
    return any(kind.__name__ in names and kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def _is_aludels(kind: type) -> bool:
    """Whether the class is one of aludel's records, from this copy or another."""
    return kind.__module__.endswith(("core.calls", "core.context"))


def _is_local(kind: type) -> bool:
    """Whether the class comes from a file outside the installed packages."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return isinstance(file, str) and not re.search("(site|dist)-packages", file)


def is_own_model(value: object) -> bool:
    """Whether this is a dataclass or a pydantic model of the app's. An app may itself be installed."""
    kind = type(value)
    if not (is_dataclass(kind) or class_in(value, "pydantic", "BaseModel")) or _is_aludels(kind):
        return False
    if _is_local(kind):
        return True
    is_known = re.match(rf"({_FRAMEWORKS})([._]|$)", kind.__module__)
    return not (is_known or any(hasattr(value, name) for name in _OF_AN_ENVELOPE))


def plain(value: Any) -> Any:
    """What stands in JSON for a value that JSON lacks."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, (numbers.Real, Decimal)):
        return float(value)
    if type(value).__name__ in _PRINTED:
        return value.isoformat() if hasattr(value, "isoformat") else str(value)
    if class_in(value, "langchain_core", "Document"):
        return {"id": value.id, "text": value.page_content}
    if not is_own_model(value):
        raise unreadable(value, "The reply holds")
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value.model_dump(mode="json")


def json_text(value: Any) -> str:
    return json.dumps(value, default=plain, ensure_ascii=False)


def as_passage(value: Any) -> Any:
    """Like ``plain``, for an item of a context. Any package's object that has a ``text`` is a passage."""
    if isinstance(getattr(value, "text", None), str) and not is_own_model(value):
        return {"id": getattr(value, "id", None) or getattr(value, "node_id", None), "text": value.text}
    return plain(value)


def as_own_data(data: Any) -> Produced | None:
    """Mark JSON data that has more than one value, so that no check searches all of it for an answer."""
    pending, leaves = [data], 0
    while pending and leaves < 2:
        value = pending.pop()
        if isinstance(value, (dict, list)):
            pending += value.values() if isinstance(value, dict) else value
        else:
            leaves += 1
    return Produced(is_own_data=True) if leaves > 1 else None
