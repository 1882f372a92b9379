"""From the bytes of a reply to its JSON or its text, unless it is not one whole answer."""

from __future__ import annotations

import json
import re
import zlib
from typing import Any

from ...errors import NotMeasured
from ...inputs.values import spelled
from .transport import MAX_REPLY_BYTES, Answer, too_large

_decode = json.JSONDecoder(parse_constant=lambda _: None).decode
_decode_as_spelled = json.JSONDecoder(
    parse_constant=lambda _: None, parse_float=lambda digits: spelled(digits, float(digits))
).decode


def _unusable(what: str, text: str | None = None) -> NotMeasured:
    return NotMeasured("invalid_response", f"sent {what}", text)


def _unpacked(answer: Answer) -> bytes:
    """urllib3 would pass on an encoding that it does not know, and a part of a stream that was cut off."""
    if answer.headers.get("content-encoding", "").lower() in ("", "identity", "none", "utf-8"):
        return answer.content
    stream = zlib.decompressobj(32 + zlib.MAX_WBITS)  # Either gzip or deflate.
    try:
        content = stream.decompress(answer.content, MAX_REPLY_BYTES + 1)
    except zlib.error:
        content = b""
    if len(content) > MAX_REPLY_BYTES:
        raise too_large()
    if not stream.eof or stream.unused_data:
        raise _unusable("a reply that could not be decompressed; have it send plain text or one whole gzip stream")
    return content


def read(answer: Answer, as_spelled: bool) -> Any:
    """``as_spelled`` keeps the digits of a number such as 1.10, which may be the answer."""
    try:
        text = _unpacked(answer).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:  # The latter is UTF-16.
        raise _unusable("a reply that is not UTF-8; have it send that")
    media_type = answer.headers.get("content-type", "").partition(";")[0].strip().lower()
    if re.search("event-stream|ndjson|jsonl", media_type) or re.match(
        r"(event:.*\n)?data:.*\n\r?\n(data|event):", text
    ):
        raise _unusable("a stream of events; have it send one whole reply", text)
    may_be_json = "json" in media_type or not media_type
    try:
        body = (_decode_as_spelled if as_spelled else _decode)(text)
    except (ValueError, RecursionError):
        if may_be_json and text.lstrip().startswith(("{", "[", '"')):
            raise _unusable("JSON that is cut off, broken or nested too deep", text) from None
        return text
    return body if may_be_json or isinstance(body, (dict, list)) else text
