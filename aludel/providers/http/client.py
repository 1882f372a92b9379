"""An HTTP provider: encode, send, try again where that can help, and decode."""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import count
from random import SystemRandom
from time import monotonic

from ...errors import AludelError, NotMeasured
from ...errors.safe_text import flatten, redact
from ...records import Json
from ...records.calls import Request, Response
from ...records.ids import dumps
from .. import Client
from ..codecs.shared import Reply
from ..pacing import pace_of
from ..pricing import price
from ..redaction import spellings
from ..spec import Provider
from ..vendors import VENDORS, check_documents
from . import faults, settings
from .transport import Transport

FIRST_BACKOFF, MAX_BACKOFF, MAX_SERVER_DELAY = 0.25, 8, 120  # Seconds.
DEAD_AFTER_FAILURES, DEAD_AFTER_SECONDS = 4, 15
_jitter = SystemRandom().uniform  # Leaves the seeded generator of the user's tests alone.
_decode = json.JSONDecoder(parse_constant=lambda _: None).decode
_NO_TEXT = {
    "done": ("empty_response", "sent a reply with no text"),
    "truncated": ("truncated", "was cut off before any text; raise max_tokens"),
    "blocked": ("blocked", "blocked the prompt or the reply"),
    "failed": ("invalid_response", "could not finish its reply"),
}


class Remote(Client):
    def __init__(self, provider: Provider, connections: int) -> None:
        self._provider = provider
        self._settings = own = settings.resolve(provider)
        self._transport = Transport(own.url, own.headers, own.timeout, connections)
        self.secrets: Sequence[str] = [*own.secrets, *self._transport.secrets]
        self._pace, self._closed = pace_of(provider), threading.Event()
        self._silence: list[float] = []  # When each request since the server's last answer failed.
        self._is_free = provider.type == "ollama" and own.codec.is_local(provider, own.url)

    def check(self, request: Request) -> None:
        check_documents(self._provider.type, request)

    def call(self, request: Request, schema: Json | None = None) -> Response:
        try:
            try:
                return self._persist(request, schema)
            except NotMeasured as failure:
                if not schema or failure.kind != "bad_request":
                    raise
            return self._persist(request, {})  # Still a judge's request, but not every model has structured output.
        except NotMeasured as failure:
            failure.message = f"Provider {flatten(self._provider.name)} {failure.message}"
            failure.detail = failure.detail and redact(failure.detail, spellings(self.secrets))[:4000]
            if failure.fatal:
                self._closed.set()  # Calls that wait to try again need wait no longer.
            raise

    def _persist(self, request: Request, schema: Json | None) -> Response:
        own, wait = self._settings, 0.0
        body = dumps(own.codec.encode(self._provider, own.url, request, schema)).encode()
        for retry in count():
            self._pace.wait(self._closed, wait)
            headers: Mapping[str, str] = {}
            try:
                started = monotonic()
                answer = self._transport.post(body)
                headers = answer.fields
                response = self._read(answer.status, answer.content, round((monotonic() - started) * 1000, 3))
                self._silence.clear()
                return response
            except NotMeasured as failure:
                wait = self._backoff(failure, headers, retry)
        raise AssertionError

    def _backoff(self, failure: NotMeasured, headers: Mapping[str, str], retry: int) -> float:
        """The seconds to wait before the next try. If there is to be none, the failure is raised."""
        asked = faults.server_delay(headers, failure.detail or "")
        last_try = retry >= self._settings.retries
        silence = [*self._silence, monotonic()] if failure.kind in faults.SILENT and asked is None else []
        self._silence = silence
        never_connected = failure.kind == "unreachable" and last_try and len(silence) > retry
        if never_connected or (len(silence) >= DEAD_AFTER_FAILURES and silence[-1] - silence[0] >= DEAD_AFTER_SECONDS):
            failure.message += "; check that the server is up and that its address is right"
            failure.fatal = True
        transient = {"true": True, "false": False}.get(
            headers.get("x-should-retry", ""), failure.kind in faults.TRANSIENT
        )
        if failure.fatal or not transient or (asked or 0) > MAX_SERVER_DELAY:
            raise failure
        if asked is not None or failure.kind == "rate_limited":
            self._pace.hold(FIRST_BACKOFF if asked is None else asked)
        if last_try:
            raise failure
        if asked is not None:
            return asked * _jitter(1, 1.1)
        return min(FIRST_BACKOFF * 2.0**retry, MAX_BACKOFF) * _jitter(0.75, 1)

    def _read(self, status: int, data: bytes, latency: float) -> Response:
        text = data.decode("utf-8-sig", "replace")
        try:
            body = _decode(text)
        except (ValueError, RecursionError):
            body = text
        if error := faults.embedded_error(body) if status == 200 else body or "no body":
            raise faults.classify(status, error, self._settings.key_source)
        try:
            reply: Reply = self._settings.codec.decode(self._provider, body)
            has_text = bool((reply.text or "").strip())
        except (LookupError, TypeError, AttributeError, AludelError):
            message = f"sent a reply that is not in the {VENDORS[self._provider.type].codec} format; check the base_url"
            raise NotMeasured("invalid_response", message, body if isinstance(body, str) else dumps(body)) from None
        cost = price(reply.usage, self._provider.pricing) if reply.cost is None else reply.cost
        response = Response(
            reply.text or "",
            tool_calls=reply.tool_calls,
            input_tokens=reply.usage.input,
            output_tokens=reply.usage.output,
            cost_usd=Decimal(0) if self._is_free and not self._provider.pricing else cost,
            latency_ms=latency,
            finish_reason=reply.finish_reason,
        )
        if not (has_text or reply.tool_calls) or reply.ending == "failed":
            detail = str(reply.detail or reply.finish_reason or "") or None
            raise NotMeasured(*_NO_TEXT[reply.ending], detail, usage=replace(response, output=""))
        return response

    def close(self) -> None:
        self._closed.set()
        self._transport.close()
