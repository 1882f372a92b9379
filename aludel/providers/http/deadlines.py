"""Connections whose timeout holds for a whole request, and not for each byte of it."""

import http.client
import io
import socket
from time import monotonic
from typing import Any

CONNECT_SECONDS = 5
_SLACK = 0.05  # Seconds that a deadline may overrun; each change of a socket's timeout hands over the GIL.


class _UntilDeadline(io.RawIOBase):
    """Reads a socket until its timeout has passed in all. Left alone, it would allow that long for each byte."""

    def __init__(self, sock: socket.socket, raw: io.RawIOBase) -> None:
        self._sock, self._raw = sock, raw
        self._end = monotonic() + (sock.gettimeout() or float("inf"))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        left = self._end - monotonic()
        if left <= 0:
            raise TimeoutError
        if (self._sock.gettimeout() or 0) - left > _SLACK:
            self._sock.settimeout(left)
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _Reply(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(_UntilDeadline(sock, self.fp.detach()))

    def _read_status(self) -> tuple[str, int, str]:
        """Have every interim status skipped (RFC 9110, 15.2). ``HTTPResponse.begin`` skips only 100."""
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, 100 if status < 200 else status, reason

    def _read_next_chunk_size(self) -> int:
        size: int = super()._read_next_chunk_size()  # type: ignore[misc]
        if size < 0:  # ``http.client`` would read it as "all that comes".
            raise ValueError("a chunk of negative size")
        return size


def with_deadline(base: Any) -> Any:
    """A subclass of a pool's connection class."""

    class Connection(base):  # type: ignore[misc]
        response_class = _Reply
        _unsent: list[bytes] | None = None

        def request(self, *args: Any, **kwargs: Any) -> None:
            """Send the headers and the body in one piece, since each send hands over the GIL twice."""
            pieces: list[bytes] = []
            self._unsent = pieces
            try:
                super().request(*args, **kwargs)
            finally:
                self._unsent = None
            if pieces:
                self.send(b"".join(pieces))

        def send(self, data: bytes) -> None:
            if self._unsent is None:
                super().send(data)
            else:
                self._unsent.append(data)

        def connect(self) -> None:
            """Give up on connecting sooner than on sending, which for a large document takes its time."""
            whole = self.timeout
            self.timeout: Any = min(whole, CONNECT_SECONDS) if isinstance(whole, (int, float)) else whole
            try:
                super().connect()
            finally:
                self.timeout = whole
            if self.sock is not None:
                self.sock.settimeout(whole)

    return Connection
