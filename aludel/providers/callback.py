"""A Python function as a provider."""

import inspect
import json
import threading
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache, partial
from time import perf_counter
from typing import Any

from ..core import Json, crashes, user_code
from ..core.calls import Response
from ..core.errors import NotMeasured, invalid
from ..core.safe_text import quote, redact
from ..core.templates import last_user_text
from ..core.threads import blocks_a_loop
from . import import_paths
from .calling_loop import CALLER
from .client import Client, Request
from .pacing import backoff, pace_of
from .pricing import priced
from .readers import results
from .spec import Provider, function_of


def _embedding(vectors: Any, latency: float) -> Response:
    try:
        return Response(json.dumps([[float(part) for part in vector] for vector in vectors]), latency_ms=latency)
    except (TypeError, ValueError):
        raise NotMeasured("invalid_response", "The function must return a list of numbers for each text") from None


def _read_signature(function: user_code.Function) -> tuple[bool, bool, bool]:
    """Whether a callback is async, takes the text, and takes the request. Raises ``TypeError`` if it needs more."""
    parts = function, type(function).__call__
    is_async = any(inspect.iscoroutinefunction(part) or inspect.isasyncgenfunction(part) for part in parts)
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some built-ins have none.
        return is_async, True, False
    takes_text = next(iter(signature.parameters), None) != "request"
    takes_request = "request" in signature.parameters
    arguments, keywords = [""] if takes_text else [], {"request": None} if takes_request else {}
    signature.bind(*arguments, **keywords)
    return is_async, takes_text, takes_request


_read_signature_once = lru_cache(maxsize=8)(_read_signature)  # Each test of ``each_case`` connects anew.


class Callback(Client):
    def __init__(self, provider: Provider, root: str) -> None:
        self._provider = provider
        self._function = function = function_of(provider) or import_paths.load(provider.model, root)
        self._pace = pace_of(provider.id, provider.requests_per_minute)
        self._closed = threading.Event()
        try:
            read = _read_signature_once if inspect.isfunction(function) else _read_signature
            is_async, self._takes_text, self._takes_request = read(function)
        except TypeError:
            raise invalid(f"the callback {quote(provider.model)} must take (text) or (text, request).") from None
        self.wants_callers_thread = not is_async  # The caller's mocks and database transactions hold only there.
        self.overlaps = is_async

    def _arguments(self, text: Any, request: Request) -> tuple[list[Any], Json]:
        arguments = [text] if self._takes_text else []
        keywords = {"request": deepcopy(request)} if self._takes_request else {}  # All samples share the original.
        return arguments, keywords

    def check(self, request: Request) -> None:
        if not self._takes_request and (request.documents or len(request.messages) > 1):
            raise invalid(
                f"the callback {quote(self._provider.model)} would never see the system prompt, earlier turns or "
                "documents; give it a second parameter named 'request'."
            )

    def call(self, request: Request, schema: Json | None = None) -> Response:
        text = last_user_text(request.messages)
        if schema and not self._takes_request:  # A judge must see its instructions.
            text = "\n\n".join(message["content"] for message in request.messages)
        answer, latency = self._call_with_retries(text, request)
        try:
            response = priced(results.read_by_paths(answer, request.messages, self._provider), self._provider.pricing)
        except NotMeasured as failure:  # The function may have returned an error's body.
            failure.detail = failure.detail and redact(failure.detail)
            raise
        return replace(response, latency_ms=latency) if response.latency_ms is None else response

    def embed(self, texts: list[str]) -> Response:
        return _embedding(*self._call_with_retries(texts, Request([])))

    def _call_with_retries(self, given: Any, request: Request) -> tuple[Any, float]:
        """What the function returns, and the milliseconds that its last try took."""
        retry = 0
        while True:
            arguments, keywords = self._arguments(given, request)
            function = partial(self._function, *arguments, **keywords)
            self._pace.wait(self._closed, backoff(retry - 1) if retry else 0.0)
            started = perf_counter()
            try:
                if self._provider.timeout:
                    answer = user_code.call_within(self._provider.timeout, function)
                else:
                    answer = user_code.call(function)
                return answer, round((perf_counter() - started) * 1000, 3)
            except BaseException as error:
                self._raise_unless_retried(error, retry)
                retry += 1

    def _raise_unless_retried(self, error: BaseException, retry: int) -> None:
        if user_code.should_propagate(error):
            raise error
        may_retry = retry < (self._provider.retries or 0)
        if isinstance(error, NotMeasured):
            if not (may_retry and error.kind in ("callback_exception", "timeout")):
                raise error
        elif not may_retry:
            message = f"The callback {crashes.raised(error)}"
            if isinstance(error, RuntimeError) and blocks_a_loop() and not CALLER.get():
                message += "; if it needs the test's own loop, use await aludel.to_thread(function, ...)"
            raise NotMeasured("callback_exception", message, crashes.describe(error)) from None

    def close(self) -> None:
        self._closed.set()
