"""Take all the pieces of a reply that is streamed."""

from collections.abc import AsyncIterator
from itertools import islice, pairwise
from typing import Any

from ...core.errors import NotMeasured
from ...core.user_code import wait_for
from .app_data import unreadable

MAX_PIECES = 1_000_000


class Pieces(list[Any]):
    """All that an iterator gave."""


def drained(value: Any, seconds: float | None = None) -> Any:
    """The pieces of an iterator, sync or async. Any other value stays as it is."""
    if hasattr(type(value), "__next__"):
        pieces = Pieces(islice(value, MAX_PIECES + 1))
    elif hasattr(type(value), "__anext__"):
        pieces = wait_for(_collect(value), seconds)
    else:
        return value
    if len(pieces) > MAX_PIECES:
        raise NotMeasured("resource_limit", f"The stream has over {MAX_PIECES:,} pieces")
    return pieces


async def _collect(stream: AsyncIterator[Any]) -> Pieces:
    pieces = Pieces()
    async for piece in stream:
        pieces.append(piece)
        if len(pieces) > MAX_PIECES:
            break
    return pieces


def join_pieces(pieces: list[Any]) -> str:
    for piece in pieces:
        if not isinstance(piece, str | None):
            raise unreadable(piece, "The reply is a stream of")
    texts = [piece for piece in pieces if piece]
    if len(texts) > 3 and all(later.startswith(earlier) for earlier, later in pairwise(texts)) and texts[0] != texts[2]:
        raise NotMeasured(
            "invalid_response", "Each piece of the stream repeats the text so far; yield only what is new"
        )
    return "".join(texts)
