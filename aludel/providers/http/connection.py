"""The connections in urllib3's pool, made to keep a real deadline and to prepare each request's head only once.

urllib3 still connects, tunnels, verifies and pools, and ``http.client`` still parses. Left to itself, urllib3 would
allow the timeout for each byte of a reply, and would spend more time on headers than aludel does on a case.
"""

from __future__ import annotations

import http.client
import io
from collections.abc import Mapping
from time import monotonic
from typing import Any

import urllib3

from ...errors import NotMeasured

MAX_REPLY_BYTES = 16 * 2**20
_SLACK = 0.05  # Seconds that a deadline may overrun; each change of a socket's timeout hands over the GIL.


class Answer(urllib3.HTTPResponse):
    """A reply that has been read to its end."""

    fields: Mapping[str, str]
    content: bytes


class _Deadline(io.RawIOBase):
    """A socket that can be read until ``seconds`` have passed in all."""

    def __init__(self, sock: Any, seconds: float) -> None:
        self._sock, self._end = sock, monotonic() + seconds

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (left := self._end - monotonic()) <= 0:
            raise TimeoutError
        if self._sock.gettimeout() - left > _SLACK:
            self._sock.settimeout(left)
        return int(self._sock.recv_into(buffer))


class Prepared(urllib3.connection.HTTPConnection):
    """Goes in front of the pool's own connection class. Every request has the same target and headers."""

    send_seconds: float
    _head = b""

    def request(self, method: str, url: str, body: Any = None, headers: Any = None, *_: Any, **__: Any) -> None:
        if not self._head:
            lines = [f"{method} {url} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
            self._head = "\r\n".join([*lines, "Content-Length: "]).encode("ascii")
        if self.sock is None:
            self.connect()
        if self.sock.gettimeout() != self.send_seconds:
            self.sock.settimeout(self.send_seconds)
        self.sock.sendall(b"%b%d\r\n\r\n%b" % (self._head, len(body), body))

    def getresponse(self) -> Answer:  # type: ignore[override]
        seconds: Any = self.timeout  # The pool has set this to what is left of the total.
        with http.client.HTTPResponse(_Deadline(self.sock, seconds), method="POST") as reply:  # type: ignore[arg-type]
            reply.begin()
            content = reply.read(MAX_REPLY_BYTES + 1)
        answer = Answer(status=reply.status, preload_content=False)
        answer.fields = {name.lower(): value for name, value in reply.headers.raw_items()}
        cut_off = reply.length and len(content) <= MAX_REPLY_BYTES
        if "content-encoding" in answer.fields and len(content) <= MAX_REPLY_BYTES:  # Some servers compress unasked.
            coded = urllib3.HTTPResponse(
                io.BytesIO(content), {"content-encoding": answer.fields["content-encoding"]}, preload_content=False
            )
            content = coded.read(MAX_REPLY_BYTES + 1)
        if cut_off:
            raise http.client.IncompleteRead(b"", reply.length)
        if len(content) > MAX_REPLY_BYTES:
            raise NotMeasured("response_too_large", f"sent a reply of over {MAX_REPLY_BYTES >> 20} MiB")
        if reply.will_close:
            self.close()
        answer.content = content
        return answer
