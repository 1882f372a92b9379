"""Keep keys out of what is stored, shown or sent on. Checks see the reply as it was, so this comes after them."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ..errors.safe_text import REDACTED
from ..records.calls import Request
from .vendors import VENDORS

_SHORTEST = 8  # A placeholder such as "x" is no secret, and hiding it would mangle answers.


def spellings(secrets: Iterable[str]) -> list[str]:
    """Each secret as it is and as JSON would write it, the longest first."""
    found = set()
    for secret in secrets:
        escaped = json.dumps(secret)[1:-1]
        found |= {secret, escaped, escaped.replace("/", "\\/")}
    return sorted(found, key=len, reverse=True)


def to_hide(secrets: Iterable[str]) -> list[str]:
    """These secrets and the vendors' keys in the environment, which an app behind a callback may let out."""
    usual = (os.environ.get(variable, "").strip() for vendor in VENDORS.values() for variable in vendor.key_envs)
    return spellings(secret for secret in (*secrets, *usual) if len(secret) >= _SHORTEST)


def hidden(value: Any, secrets: Sequence[str]) -> Any:
    """JSON data with the ``secrets`` replaced, in keys too."""
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, REDACTED)
    elif isinstance(value, dict):
        return {hidden(key, secrets): hidden(item, secrets) for key, item in value.items()}
    elif isinstance(value, list):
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
