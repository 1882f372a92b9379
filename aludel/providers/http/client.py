"""An HTTP provider: encode, send, try again where that can help, and decode."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import count
from time import monotonic
from typing import Any, cast

from ...core import Json, values
from ...core.calls import Response, ending
from ...core.errors import AludelError, NotMeasured
from ...core.safe_text import flatten, redact, to_hide
from ..client import Client, Request
from ..codecs import EmbeddingCodec, endpoint, ollama
from ..codecs.shared import Reply
from ..digests import dumps
from ..pacing import NARROWEST, PATIENCE, Slots, Window, backoff, jitter, pace_of
from ..pricing import priced
from ..spec import Provider, traits
from ..vendors import VENDORS, check_documents
from . import faults, settings
from .transport import Answer, Transport, read_body

MAX_SERVER_DELAY = 120  # Seconds.
DEAD_AFTER_FAILURES, DEAD_AFTER_SECONDS = 4, 15
WRONG_AFTER_DENIALS = 10  # Of a user's service that has answered no call.
_unstructured: set[tuple[str, str]] = set()  # The addresses and models that have refused structured output.
_NO_REPLY = {"blocked": "blocked the prompt or the reply", "invalid_response": "could not finish its reply"}

Decoder = Callable[[Provider, Any], Reply]


class Remote(Client):
    def __init__(self, provider: Provider, connections: int) -> None:
        self._provider = provider
        self._settings = own = settings.resolve(provider)
        self._transport = Transport(own.url, own.headers, own.timeout)
        self.secrets: Sequence[str] = [*own.secrets, *self._transport.secrets]
        self._pace, self._closed = pace_of(provider.id, provider.requests_per_minute), threading.Event()
        self._slots = Slots(Window(connections, connections, own.timeout), self._closed)
        self.window, self.overlaps = self._slots.window, not self._transport.is_intercepted
        self._in_flight: set[object] = set()  # A token for each call that has been sent.
        self._most_in_flight, self._was_held = 0, False
        self._first_refusal: float | None = None  # Of those since the last answer.
        self._silence: list[float] = []  # When each request since the server's last answer failed.
        self._denials, self._has_answered = count(1), False
        self._is_free = not provider.pricing and own.codec is ollama and ollama.is_local(provider, own.url)
        self._is_vendor = not traits(provider).runs_user_code

    def check(self, request: Request) -> None:
        check_documents(self._provider.type, request)
        if request.messages:
            self._settings.codec.check(self._provider, request)

    def call(self, request: Request, schema: Json | None = None) -> Response:
        own = self._settings
        model = own.url, self._provider.model
        if schema and model in _unstructured:
            schema = {}  # It is still a judge's request, but asks for no structured output.
        if self._is_vendor:
            own.codec.check(self._provider, request)  # A judge's request, or one for an executor, is still unchecked.
            url = own.url
        else:
            url = endpoint.fill_url(own.url, request, schema)
        try:
            return self._post(url, own.codec.encode(self._provider, own.url, request, schema), own.codec.decode)
        except NotMeasured as failure:
            if not schema or failure.kind != "bad_request":
                raise
        response = self.call(request, {})
        _unstructured.add(model)
        return response

    def embed(self, texts: list[str]) -> Response:
        if not traits(self._provider).embeds:
            return super().embed(texts)
        codec = cast(EmbeddingCodec, self._settings.codec)
        url, body = codec.encode_embedding(self._provider, self._settings.url, texts)
        return self._post(url, body, codec.decode_embedding)

    def _post(self, url: str, body: Any, decode: Decoder) -> Response:
        try:
            return self._post_with_retries(url, dumps(body).encode(), decode)
        except NotMeasured as failure:
            failure.message = f"Provider {flatten(self._provider.name)} {failure.message}"
            failure.detail = failure.detail and redact(failure.detail, to_hide(self.secrets, shortest=1))[:4000]
            if failure.fatal:
                self._closed.set()  # Calls that wait to try again need wait no longer.
            raise

    def _post_with_retries(self, url: str, body: bytes, decode: Decoder) -> Response:
        """A call keeps its slot between its tries, so that a server in trouble gets no more of them."""
        wait, retry, tried_at = 0.0, 0, monotonic()
        self._slots.take()
        load, seconds = 0, None
        try:
            while True:
                self._pace.wait(self._closed, wait)
                headers: Mapping[str, str] = {}
                started = monotonic()
                try:
                    load, answer = self._send(url, body)
                    headers, took = answer.headers, monotonic() - started
                    reply = self._read(answer, decode)
                    seconds, self._first_refusal = took, None
                    self._silence.clear()
                    self._pace.answered()
                    return self._response(reply, round(took * 1000, 3))
                except NotMeasured as failure:
                    if failure.kind in faults.TRANSIENT:
                        self.trouble = monotonic(), failure.message.partition(";")[0]
                    uses_retry = failure.kind != "rate_limited" or not self._slow_down(failure, started, tried_at)
                    wait = self._backoff(failure, headers, retry, uses_retry)
                    retry, tried_at = retry + uses_retry, started
        finally:
            self._slots.give_back(load, seconds)

    def _send(self, url: str, body: bytes) -> tuple[int, Answer]:
        """How many calls were in flight with this one, and its answer."""
        self._in_flight.add(token := object())
        load = len(self._in_flight)
        self._most_in_flight = max(self._most_in_flight, load)
        try:
            return load, self._transport.post(url, body)
        finally:
            self._in_flight.remove(token)

    def _slow_down(self, refusal: NotMeasured, started: float, tried_at: float) -> bool:
        """Slow down after a 429, and tell whether other calls succeed, so that this one should use no retry."""
        self._pace.refused(started)
        now, answered_at = monotonic(), self._pace.answered_at
        self._first_refusal = self._first_refusal or now
        if now - self._first_refusal > 2 * PATIENCE:
            refusal.fatal = True
        if answered_at > tried_at or self._in_flight:
            return True
        return self._slots.taken > 1 and now - answered_at < PATIENCE

    def _backoff(self, failure: NotMeasured, headers: Mapping[str, str], retry: int, uses_retry: bool) -> float:
        """The seconds to wait before the next try. If there is to be none, the failure is raised."""
        asked = faults.server_delay(headers, failure.detail or "")
        last_try = uses_retry and retry >= self._settings.retries
        silence = [*self._silence, monotonic()] if failure.kind in faults.SILENT and asked is None else []
        self._silence = silence
        never_connected = failure.kind == "unreachable" and last_try and len(silence) > retry
        if never_connected or (len(silence) >= DEAD_AFTER_FAILURES and silence[-1] - silence[0] >= DEAD_AFTER_SECONDS):
            if ";" not in failure.message:  # It names no hint of its own.
                failure.message += "; check that the server is up and that its address is right"
            failure.fatal = True
        advice = headers.get("x-should-retry")  # OpenAI's and Anthropic's SDKs obey it (``_base_client.py``).
        transient = advice == "true" if advice in ("true", "false") else failure.kind in faults.TRANSIENT
        if failure.fatal or not transient:
            raise failure
        if asked and asked > MAX_SERVER_DELAY:
            cause = failure.message.partition(";")[0]
            failure.message = f"{cause}; it asks for a wait of {asked:g} s, so retry the run then"
            raise failure
        # In whole seconds, every shorter wait is rounded up to 1. After the first, the spacing knows better.
        if asked is not None and (asked != 1 or not self._was_held):
            self._was_held = True
            self._pace.hold(asked)
        if last_try:
            raise failure
        if asked is not None:
            return asked * jitter(1, 1.1)
        return backoff(retry) if uses_retry else 0.0  # The spacing holds back a call that has used no retry.

    def _refusal(self, answer: Answer) -> NotMeasured:
        try:
            said = read_body(answer, as_spelled=False)
        except NotMeasured as unread:
            said = unread.detail or "a body that cannot be read"
        failure = faults.classify(answer.status, said or "no body", self._settings.key_source, self._is_vendor)
        if answer.status in (403, 404) and not self._is_vendor:  # It may be about this case's user or record.
            failure.fatal = not self._has_answered and next(self._denials) >= WRONG_AFTER_DENIALS
        return failure

    def _read(self, answer: Answer, decode: Decoder) -> Reply:
        if not 200 <= answer.status < 300:
            raise self._refusal(answer)
        self._has_answered = True
        if answer.status in (202, 206):
            raise NotMeasured("invalid_response", f"answered HTTP {answer.status}, which is not the whole answer")
        body = read_body(answer, as_spelled=not self._is_vendor)
        if self._is_vendor and (fault := faults.embedded_error(body)):
            raise faults.classify(200, fault, self._settings.key_source, self._is_vendor)
        try:
            reply = decode(self._provider, body)
            if not isinstance(reply.text, str | None):
                raise TypeError
            values.as_data(reply.tool_calls)  # Refuses what is nested too deep to be stored.
        except AludelError as error:
            raise NotMeasured("invalid_response", f"sent a reply that cannot be read: {error.message}") from None
        except (LookupError, TypeError, AttributeError, ValueError):
            codec = VENDORS[self._provider.type].codec
            message = f"sent a reply that is not in the {codec} format; check its address"
            raise NotMeasured("invalid_response", message, body if isinstance(body, str) else dumps(body)) from None
        return reply

    def _response(self, reply: Reply, latency: float) -> Response:
        response = priced(reply.as_response(latency), self._provider.pricing)
        if self._is_free:
            response = replace(response, cost_usd=Decimal(0))
        kind = ending(reply.finish_reason) or ("invalid_response" if reply.failed else None)
        if kind in _NO_REPLY:  # Only here are the vendor's words on it at hand.
            detail = str(reply.detail or reply.finish_reason or "") or None
            raise NotMeasured(kind, _NO_REPLY[kind], detail, usage=replace(response, output=""))
        return response

    def close(self) -> None:
        self._closed.set()
        self._transport.close(was_wide=self._most_in_flight > NARROWEST)
