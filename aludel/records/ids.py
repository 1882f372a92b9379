"""Ids, times, and the JSON that is stored."""

from __future__ import annotations

import json
import os
import time

dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode  # ASCII, so lone surrogates survive.
_canonical = json.JSONEncoder(separators=(",", ":"), check_circular=False, sort_keys=True).encode


def digest(value: object, length: int = 16) -> str:
    """An id for bytes or JSON data that is the same on every machine."""
    import hashlib  # Inline assertions need no ids, and so no OpenSSL.

    data = value if isinstance(value, bytes) else _canonical(value).encode()
    return hashlib.sha256(data).hexdigest()[:length]


def new_id() -> str:
    return os.urandom(8).hex()


def now() -> str:
    """The time in UTC, as ISO 8601 with microseconds."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{nanoseconds // 1000:06}Z"
