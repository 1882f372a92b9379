"""An HTTP provider: encode, send, try again where that can help, and decode."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import count
from time import monotonic
from typing import Any, cast

from ...core import Json, values
from ...core.calls import Request, Response, ending
from ...core.errors import AludelError, NotMeasured
from ...core.ids import dumps
from ...core.safe_text import flatten, redact, to_hide
from ..client import Client
from ..codecs import EmbeddingCodec, endpoint, ollama
from ..codecs.shared import Reply
from ..pacing import FIRST_BACKOFF, backoff, jitter, pace_of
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
        self._transport = Transport(own.url, own.headers, own.timeout, connections)
        self.secrets: Sequence[str] = [*own.secrets, *self._transport.secrets]
        self._pace, self._closed = pace_of(provider), threading.Event()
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
        wait, retry = 0.0, 0
        while True:
            self._pace.wait(self._closed, wait)
            headers: Mapping[str, str] = {}
            try:
                started = monotonic()
                answer = self._transport.post(url, body)
                headers, latency = answer.headers, round((monotonic() - started) * 1000, 3)
                response = self._response(self._read(answer, decode), latency)
                self._silence.clear()
                return response
            except NotMeasured as failure:
                wait = self._backoff(failure, headers, retry)
                retry += 1

    def _backoff(self, failure: NotMeasured, headers: Mapping[str, str], retry: int) -> float:
        """The seconds to wait before the next try. If there is to be none, the failure is raised."""
        asked = faults.server_delay(headers, failure.detail or "")
        last_try = retry >= self._settings.retries
        silence = [*self._silence, monotonic()] if failure.kind in faults.SILENT and asked is None else []
        self._silence = silence
        never_connected = failure.kind == "unreachable" and last_try and len(silence) > retry
        if never_connected or (len(silence) >= DEAD_AFTER_FAILURES and silence[-1] - silence[0] >= DEAD_AFTER_SECONDS):
            if ";" not in failure.message:  # It names no hint of its own.
                failure.message += "; check that the server is up and that its address is right"
            failure.fatal = True
        advice = headers.get("x-should-retry")  # OpenAI's and Anthropic's SDKs obey it (``_base_client.py``).
        transient = advice == "true" if advice in ("true", "false") else failure.kind in faults.TRANSIENT
        if failure.fatal or not transient or (asked or 0) > MAX_SERVER_DELAY:
            raise failure
        if asked is not None or failure.kind == "rate_limited":
            self._pace.hold(FIRST_BACKOFF if asked is None else asked)
        if last_try:
            raise failure
        if asked is not None:
            return asked * jitter(1, 1.1)
        return backoff(retry)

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
        self._transport.close()
