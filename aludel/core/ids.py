"""Ids, times, and JSON in the form in which it is stored."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import Any

# The text is ASCII, so lone surrogates survive. A ``Record`` is written as its fields.
dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=vars).encode
canonical = json.JSONEncoder(separators=(",", ":"), check_circular=False, sort_keys=True).encode


def load_all(texts: Iterable[str]) -> list[Any]:
    """Parse many stored JSON texts. One call for all takes half the time of one for each."""
    parsed: list[Any] = json.loads(f"[{','.join(texts)}]")
    return parsed


def digest(value: object, length: int = 16) -> str:
    """An id for bytes or JSON data that is the same on every machine."""
    import hashlib  # Inline assertions need no ids, and so no OpenSSL.

    data = value if isinstance(value, bytes) else canonical(value).encode()
    return hashlib.sha256(data).hexdigest()[:length]


def new_id() -> str:
    return os.urandom(8).hex()


def now() -> str:
    """The time in UTC, as ISO 8601 with microseconds."""
    from datetime import datetime, timezone

    return datetime.now(timezone.utc).isoformat(timespec="microseconds").replace("+00:00", "Z")
