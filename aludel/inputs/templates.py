"""Fill ``{{name}}`` in one pass, and turn a prompt and a case into messages."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from ..errors import invalid
from ..errors.safe_text import quote, suggest
from ..records import Json
from ..records.calls import Message
from .values import as_text

DEFAULT_TEMPLATE = "{{input}}"
_SLOT = re.compile(r"(\\?)\{\{\s*(\w(?:[\w .-]{0,200}\w)?)\s*\}\}")

_FOREIGN = r"(?<!\\)\{\{\s*[\w#/>][^{}]{0,200}\}\}|(?<!\\)\{%[^{}]{1,200}%\}|^\s*file://\S"


def names(value: Any) -> set[str]:
    """The variables that the text anywhere in ``value`` uses."""
    if isinstance(value, str):
        return {name for escaped, name in _SLOT.findall(value) if not escaped}
    return {name for item in _items(value) for name in names(item)}


def _items(value: Any) -> Iterable[Any]:
    if isinstance(value, (list, tuple)):
        return value
    return value.values() if isinstance(value, Mapping) else ()


def sole_name(value: Any) -> Any:
    """The variable's name, if ``value`` is one placeholder and nothing else; otherwise ``None``."""
    slot = _SLOT.fullmatch(value.rstrip("\n")) if isinstance(value, str) and "{{" in value else None
    return slot[2] if slot and not slot[1] else None


def literal(text: str) -> str:
    """A template that ``fill`` turns back into this very text."""
    return _SLOT.sub(lambda slot: "\\" + slot[0], text) if "{{" in text else text


def has_foreign_syntax(value: Any) -> bool:
    """Whether text anywhere in ``value`` holds what other tools would fill or load, and aludel leaves as it is."""
    if isinstance(value, str):
        return ("{" in value or "file://" in value) and re.search(_FOREIGN, _SLOT.sub("", value)) is not None
    return any(map(has_foreign_syntax, _items(value)))


def fill(
    value: Any, variables: Mapping[str, Any], escape: Callable[[str], str] = str, leave_unknown: bool = False
) -> Any:
    """Fill the text anywhere in ``value``. What goes in is never read as a template again."""
    if value == DEFAULT_TEMPLATE and type(text := variables.get("input")) is str:  # By far the commonest.
        return escape(text)
    if isinstance(value, str):
        if "{{" not in value:
            return value
        slots, end = _slots(value)
        pieces: list[str] = []
        for before, slot in slots:
            pieces += before, _filling(variables, escape, leave_unknown, slot)
        return "".join(pieces) + end
    if isinstance(value, Mapping):
        return {key: fill(item, variables, escape, leave_unknown) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [fill(item, variables, escape, leave_unknown) for item in value]
    return value


@lru_cache(maxsize=64)
def _slots(template: str) -> tuple[list[tuple[str, re.Match[str]]], str]:
    """Each placeholder with the text before it, and the text after the last."""
    slots, position = [], 0
    for slot in _SLOT.finditer(template):
        slots.append((template[position : slot.start()], slot))
        position = slot.end()
    return slots, template[position:]


def _filling(
    variables: Mapping[str, Any], escape: Callable[[str], str], leave_unknown: bool, slot: re.Match[str]
) -> str:
    escaped, name = slot.groups()
    if leave_unknown and name not in variables:
        return slot[0]
    if escaped:
        return slot[0][1:]
    if name not in variables:
        cure = "set it, or in a table rename a column to it with 'columns'."
        if variables and name != "input":
            cure = suggest(name, variables)
        raise invalid(f"the variable {quote(name)} is used but not set; {cure}")
    return escape(as_text(variables[name]))


def render(template: str, system: str | None, case: Mapping[str, Any]) -> list[Json]:
    """The messages for a case. Where the case has its own, the template joins the system message."""
    if "turns" in case:
        opening, questions = render_turns(template, system, case)
        return opening + questions
    variables, turns = case["variables"], case.get("messages")
    if not (turns or system):
        return [{"role": "user", "content": fill(template, variables)}]
    instructions = [system] if system else []
    if turns and template != DEFAULT_TEMPLATE:
        instructions.append(template)
    messages = [{"role": "system", "content": "\n\n".join(instructions)}] if instructions else []
    messages += turns or [{"role": "user", "content": template}]
    return [{**message, "content": fill(message["content"], variables)} for message in messages]


def render_turns(template: str, system: str | None, case: Mapping[str, Any]) -> tuple[list[Json], list[Json]]:
    """For a case with ``turns``: the messages that come before them, and the user's message of each.

    A template that uses ``{{input}}`` wraps each turn, and any other joins the system message.
    """
    wraps = "input" in names(template)
    each = [{**case["variables"], "input": turn["input"]} for turn in case["turns"]]
    messages = [*case.get("messages", ()), {"role": "user", "content": DEFAULT_TEMPLATE}]
    opening = render(DEFAULT_TEMPLATE if wraps else template, system, {"variables": each[0], "messages": messages})[:-1]
    return opening, [{"role": "user", "content": fill(template, one) if wraps else one["input"]} for one in each]


def last_user_text(messages: Sequence[Message]) -> str:
    for message in reversed(messages):
        if message["role"] == "user":
            return str(message["content"])
    return ""
