"""JSON in the form in which it is stored, and digests of it."""

import hashlib
import json
from typing import Any

# The text is ASCII, so lone surrogates survive. A ``Record`` is written as its fields.
dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=vars).encode
canonical = json.JSONEncoder(separators=(",", ":"), check_circular=False, sort_keys=True).encode


def digest(value: object, length: int = 16) -> str:
    """An id for bytes or JSON data that is the same on every machine."""
    data = value if isinstance(value, bytes) else canonical(value).encode()
    return hashlib.sha256(data).hexdigest()[:length]


def without_mark(call: Any) -> Any:
    """A call without ``arguments_unknown``, which must change no case's id and no recording's key."""
    return {key: call[key] for key in call if key != "arguments_unknown"} if isinstance(call, dict) else call
