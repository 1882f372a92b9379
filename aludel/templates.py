"""Fill ``{{name}}`` in one pass, and turn a prompt and a case into messages."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .errors import invalid
from .records import Json
from .text import quote, suggest
from .values import as_text

DEFAULT_TEMPLATE = "{{input}}"
_SLOT = re.compile(r"(\\?)\{\{\s*(\w(?:[\w .-]{0,200}\w)?)\s*\}\}")


def names(value: Any) -> set[str]:
    """The variables that the text anywhere in ``value`` uses."""
    if isinstance(value, str):
        return {name for escaped, name in _SLOT.findall(value) if not escaped}
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, (list, tuple)) else ()
    return {name for item in items for name in names(item)}


def fill(value: Any, variables: Mapping[str, Any], escape: Callable[[str], str] = str) -> Any:
    """Fill the text anywhere in ``value``. What goes in is never read as a template again."""

    def replace(slot: re.Match[str]) -> str:
        escaped, name = slot.groups()
        if escaped:
            return slot[0][1:]
        if name not in variables:
            cure = (
                suggest(name, variables)
                if variables and name != "input"
                else "set it, or in a table rename a column to it with 'columns'."
            )
            raise invalid(f"the variable {quote(name)} is used but not set; {cure}")
        return escape(as_text(variables[name]))

    if isinstance(value, str):
        return _SLOT.sub(replace, value) if "{{" in value else value
    if isinstance(value, Mapping):
        return {key: fill(item, variables, escape) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [fill(item, variables, escape) for item in value]
    return value


def render(template: str, system: str | None, case: Mapping[str, Any]) -> list[Json]:
    """The messages for a case. Where the case has its own, the template joins the system message."""
    variables, turns = case["variables"], case.get("messages")
    instructions = [system] if system else []
    if turns and template != DEFAULT_TEMPLATE:
        instructions.append(template)
    messages = [{"role": "system", "content": "\n\n".join(instructions)}] if instructions else []
    messages += turns or [{"role": "user", "content": template}]
    return [{"role": message["role"], "content": fill(message["content"], variables)} for message in messages]


def last_user_text(messages: Sequence[Mapping[str, str]]) -> str:
    return next((message["content"] for message in reversed(messages) if message["role"] == "user"), "")
