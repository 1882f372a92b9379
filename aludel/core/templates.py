"""Fill ``{{name}}`` in one pass."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from .calls import Message
from .errors import invalid
from .safe_text import quote, suggest
from .values import as_text

DEFAULT_TEMPLATE = "{{input}}"
_BRACES = r"\{\{\s*[\w#/>][^{}]{0,400}\}\}|\{%[^{}]{1,400}%\}"  # As any template language has them.
_SLOT = re.compile(r"\{\{\s*(\w(?:[\w .-]{0,200}\w)?)\s*\}\}|" + rf"\\(?:{_BRACES})")  # Or an escape.
# What other tools would fill or load. Our placeholders and escapes match too, but not as the group ``foreign``.
SYNTAX = rf"{_SLOT.pattern}|(?P<foreign>{_BRACES}|^\s*file://(?=\S))"


def names(value: Any) -> set[str]:
    """The variables that the text anywhere in ``value`` uses."""
    if isinstance(value, str):
        return {name for name in _SLOT.findall(value) if name}
    return {name for item in _items(value) for name in names(item)}


def has_placeholder(value: Any) -> bool:
    """Whether any text in ``value`` has, or is, something that looks like a placeholder."""
    if isinstance(value, str):
        return "{{" in value or "\\{%" in value or (value.startswith(("{", "${")) and value.endswith("}"))
    return any(map(has_placeholder, _items(value)))


def _items(value: Any) -> Iterable[Any]:
    if isinstance(value, (list, tuple)):
        return value
    return value.values() if isinstance(value, Mapping) else ()


def sole_name(value: Any) -> Any:
    """The variable's name, if ``value`` is one placeholder and nothing else; otherwise ``None``."""
    slot = _SLOT.fullmatch(value.rstrip("\n")) if isinstance(value, str) and "{{" in value else None
    return slot[1] if slot else None


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of ``value`` in which the text, at any depth, has been changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [map_texts(item, change) for item in value]
    return value


def literal(value: Any) -> Any:
    """A template that ``fill`` turns back into this very value."""
    return map_texts(value, lambda text: _SLOT.sub(r"\\\g<0>", text) if "{" in text else text)


def refuse_foreign_syntax(value: Any, where: str) -> None:
    """Refuse text, anywhere in ``value``, that another tool would fill or load and that would stay as it is here."""
    if isinstance(value, str) and any(found["foreign"] for found in re.finditer(SYNTAX, value)):
        raise invalid(
            f"{where} has another tool's template syntax, but only {{{{name}}}} is filled, with no filter or loop, "
            "and a file is given as {file: PATH}; write it so. If that very text is meant, write \\{{ or \\{%, "
            "or put the text in a variable."
        )
    for item in _items(value):
        refuse_foreign_syntax(item, where)


def fill(value: Any, variables: Mapping[str, Any], escape: Callable[[str], str] = str) -> Any:
    """Fill the text anywhere in ``value``. What goes in is never read as a template again."""
    if value == DEFAULT_TEMPLATE and "input" in variables:  # By far the commonest.
        return escape(as_text(variables["input"]))
    if isinstance(value, str):
        return _SLOT.sub(partial(_filling, variables, escape), value) if "{" in value else value
    return map_texts(value, lambda text: fill(text, variables, escape))


def _filling(variables: Mapping[str, Any], escape: Callable[[str], str], slot: re.Match[str]) -> str:
    name = slot[1]
    if name is None:
        return slot[0][1:]
    if name not in variables:
        hint = "set it under 'variables', or in a table rename a column to it with 'columns'."
        if variables and name != "input":
            hint = suggest(name, variables)
        if slot.string != DEFAULT_TEMPLATE:
            hint += " If the braces are only text, write \\{{ in place of {{."
        raise invalid(f"the variable {quote(name)} is used but not set; {hint}")
    return escape(as_text(variables[name]))


def last_user_text(messages: Sequence[Message]) -> str:
    for message in reversed(messages):
        if message["role"] == "user":
            return str(message["content"])
    return ""
