"""The shapes of the data. What is stored or returned as JSON is a ``TypedDict``; the rest are frozen dataclasses."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar

Json = dict[str, Any]  # For what has no fixed keys: assertions, users' metadata and vendors' bodies.
Assertion = Mapping[str, Any]
FilePath = str | os.PathLike[str]
T = TypeVar("T")


def frozen(cls: type[T], fields: Json) -> T:
    """``cls(**fields)`` for a frozen dataclass, without its slow setters. Defaults made by a factory must be given."""
    record = object.__new__(cls)
    object.__setattr__(record, "__dict__", fields)
    return record


BATCH = 100


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    stream = iter(items)
    while batch := list(islice(stream, BATCH)):
        yield batch
