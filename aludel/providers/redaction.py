"""Keep keys out of what is stored, shown or sent on. Checks see the reply as it was, so this comes after them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..core.calls import Request
from ..core.errors import invalid
from ..core.ids import dumps
from ..core.safe_text import redact


def refuse_keys(data: Any, keys: Mapping[str, str], what: str) -> None:
    """Refuse JSON data that is about to be stored, if it holds the value of one of these environment variables."""
    text = dumps(data) if keys else ""
    for name, key in keys.items():
        if dumps(key)[1:-1] in text:
            raise invalid(
                f"{what} holds the value of {name}, which would be stored; take it out (to catch a leak, forbid a part "
                "of it), or unset the variable if it is no secret."
            )


def hidden(value: Any, secrets: Sequence[str]) -> Any:
    """JSON data with the ``secrets`` replaced, in keys too."""
    if isinstance(value, str):
        return redact(value, secrets)
    if isinstance(value, dict):
        return {hidden(key, secrets): hidden(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [hidden(item, secrets) for item in value]
    return value


def hide_in(record: Any, keys: Iterable[str], secrets: Sequence[str]) -> bool:
    """Hide the secrets under these keys of a record, and tell whether there were any."""
    changed = False
    for key in keys:
        if record and record.get(key) and (clean := hidden(record[key], secrets)) != record[key]:
            record[key], changed = clean, True
    return changed


def for_a_judge(request: Request, secrets: Sequence[str]) -> Request:
    messages = [{**message, "content": hidden(message["content"], secrets)} for message in request.messages]
    return replace(request, messages=messages)
