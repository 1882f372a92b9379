"""Keep keys out of what is stored, shown or sent on. Checks see the reply as it was, so this comes after them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..core.errors import invalid
from ..core.safe_text import redact_data
from .client import Request
from .digests import dumps


def refuse_keys(data: Any, keys: Mapping[str, str], what: str) -> None:
    """Refuse JSON data that is about to be stored, if it holds one of these keys, as ``set_keys`` gives them."""
    text = dumps(data) if keys else ""
    for key, name in keys.items():
        if dumps(key)[1:-1] in text:
            raise invalid(
                f"{what} holds the value of {name}, which would be stored; take it out (to catch a leak, forbid a part "
                "of it), or unset the variable if it is no secret."
            )


def redact_fields(record: Any, names: Iterable[str], secrets: Sequence[str]) -> bool:
    """Hide the secrets in these fields of a record, and tell whether there were any."""
    changed = False
    for name in names:
        if (value := getattr(record, name, None)) and (clean := redact_data(value, secrets)) != value:
            setattr(record, name, clean)
            changed = True
    return changed


def for_a_judge(request: Request, secrets: Sequence[str]) -> Request:
    messages = [{**message, "content": redact_data(message["content"], secrets)} for message in request.messages]
    return replace(request, messages=messages)
