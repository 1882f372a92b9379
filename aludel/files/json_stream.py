"""Walk a JSON document that need not fit in memory."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO

_SPACE = re.compile(r"\s*")
_Hook = Callable[[str], Any] | None


class JsonStream:
    """Reads JSON piece by piece. Bad JSON raises ``ValueError``, and a value over ``limit`` ``OverflowError``."""

    def __init__(self, stream: TextIO, limit: int, parse_constant: _Hook = None, parse_int: _Hook = None) -> None:
        self._stream, self._limit, self._text, self._at = stream, limit, "", 0
        self._decode = json.JSONDecoder(parse_constant=parse_constant, parse_int=parse_int).raw_decode
        self._line, self._counted = 1, 0

    def line(self, position: int | None = None) -> int:
        """The line that has been reached, or the one of a decoding error's ``pos``."""
        position = self._at if position is None else position
        self._line += self._text.count("\n", self._counted, position)
        self._counted = position
        return self._line

    def _read_more(self) -> bool:
        self.line()
        rest = self._text[self._at :]
        if len(rest) >= self._limit:
            raise OverflowError
        piece = self._stream.read(max(2**18, len(rest)))
        if piece:
            self._text, self._at, self._counted = rest + piece, 0, 0
        return bool(piece)

    def peek(self) -> str:
        """The next character that is not white space; nothing at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> None:
        if self.peek() != mark:
            raise json.JSONDecodeError(f"Expecting {mark or 'the end'!r}", self._text, self._at)
        self._at += 1

    def _decode_next(self) -> tuple[Any, int]:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = len(self._text) - error.pos <= 10 or error.msg.startswith("Unterminated")
                if not (is_cut and self._read_more()):
                    raise
                continue
            if end - self._at > self._limit:
                raise OverflowError
            if end < len(self._text) or not self._read_more():  # Else it may be the first digits of a number.
                return value, end

    def value(self) -> Any:
        value, self._at = self._decode_next()
        return value

    def source(self) -> tuple[str, int]:
        """The text of the next value, and the line on which it starts."""
        _, end = self._decode_next()
        text, line, self._at = self._text[self._at : end], self.line(), end
        return text, line

    def items(self, brackets: str) -> Iterator[str]:
        """Stop before each value of an array or an object, giving its key; the caller reads the value."""
        self.take(brackets[0])
        first = True
        while self.peek() != brackets[1]:
            if not first:
                self.take(",")
            first, key = False, ""
            if brackets == "{}":
                key = str(self.value())
                self.take(":")
            yield key
        self.take(brackets[1])
