"""Take all the pieces of a reply that is streamed."""

from collections.abc import AsyncIterator
from itertools import pairwise
from typing import Any

from ...core.errors import NotMeasured
from ...core.user_code import wait_for
from .app_data import unreadable

MAX_PIECES = 1_000_000
MAX_CHARACTERS = 16 * 2**20
_OBJECT_CHARACTERS = 1000  # What a piece counts as if it is not text, since its size is unknown.


class Pieces(list[Any]):
    """All that an iterator gave."""

    _characters = 0

    def add(self, piece: Any) -> None:
        """Append a piece, unless that takes the stream past a limit."""
        if piece is not None:
            self._characters += len(piece) if isinstance(piece, (str, bytes)) else _OBJECT_CHARACTERS
        if self._characters > MAX_CHARACTERS:
            raise NotMeasured("resource_limit", f"The stream has over {MAX_CHARACTERS:,} characters")
        if len(self) == MAX_PIECES:
            raise NotMeasured("resource_limit", f"The stream has over {MAX_PIECES:,} pieces")
        self.append(piece)


def drained(value: Any, seconds: float | None = None) -> Any:
    """The pieces of an iterator, sync or async. Any other value stays as it is."""
    if hasattr(type(value), "__next__"):
        pieces = Pieces()
        for piece in value:
            pieces.add(piece)
        return pieces
    if hasattr(type(value), "__anext__"):
        return wait_for(_collect(value), seconds)
    return value


async def _collect(stream: AsyncIterator[Any]) -> Pieces:
    pieces = Pieces()
    async for piece in stream:
        pieces.add(piece)
    return pieces


def join_pieces(pieces: list[Any]) -> str:
    for piece in pieces:
        if not isinstance(piece, str | None):
            raise unreadable(piece, "The reply is a stream of")
    texts = [piece for piece in pieces if piece]
    if len(texts) > 3 and all(later.startswith(earlier) for earlier, later in pairwise(texts)) and texts[0] != texts[2]:
        message = "Each piece of the stream repeats the text so far; yield only what is new"
        raise NotMeasured("invalid_response", message)
    return "".join(texts)
