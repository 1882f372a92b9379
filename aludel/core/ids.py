"""Ids and times, the JSON that is stored, and a compact map of ids."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any

dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode  # ASCII, so lone surrogates survive.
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
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{nanoseconds // 1000:06}Z"


_BUCKETS = 2**16


class IdMap:
    """Each bucket is one text of entries: a NUL, the id, a U+0001 and the number. No id has a control character."""

    def __init__(self) -> None:
        self._buckets: dict[int, str] = {}

    def add(self, key: str, number: int) -> bool:
        """Add an id, and tell whether it is new. One that is not keeps its number."""
        index, entry = hash(key) % _BUCKETS, f"\0{key}\1"
        bucket = self._buckets.get(index, "")
        if entry in bucket:
            return False
        self._buckets[index] = f"{bucket}{entry}{number}"
        return True

    def get(self, key: str) -> int | None:
        _, found, rest = self._buckets.get(hash(key) % _BUCKETS, "").partition(f"\0{key}\1")
        return int(rest.partition("\0")[0]) if found else None

    def pop(self, key: str) -> int | None:
        index = hash(key) % _BUCKETS
        before, found, rest = self._buckets.get(index, "").partition(f"\0{key}\1")
        if not found:
            return None
        number, mark, after = rest.partition("\0")
        self._buckets[index] = before + mark + after
        return int(number)

    def items(self) -> Iterator[tuple[str, int]]:
        """In no order."""
        for bucket in self._buckets.values():
            for entry in bucket.split("\0")[1:]:
                key, _, number = entry.partition("\1")
                yield key, int(number)
