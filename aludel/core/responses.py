"""Check a ``Response`` that user code has made."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from . import values
from .calls import Response
from .decimals import money
from .errors import AludelError, NotMeasured, invalid, needs_folder
from .tool_calls import read_tool_calls


@contextmanager
def reading(value: Any) -> Iterator[None]:
    """Turn any fault in reading an app's reply into the error ``invalid_response``."""
    subject = f"The reply is a bad {type(value).__name__}"
    try:
        yield
    except AludelError as error:
        if error.code == "missing_dependency":
            raise
        raise NotMeasured("invalid_response", f"{subject}: {error.message}") from None
    except (LookupError, AttributeError, TypeError, ValueError, RecursionError) as error:
        cause = "a part of it is missing, is of another type or refers to itself"
        hint = "return its text, or Response(text, tool_calls=[...])"
        raise NotMeasured("invalid_response", f"{subject}: {cause}; {hint}", repr(error)) from None


def check_response(given: Response) -> Response:
    """The response with each field checked, and with JSON data in place of objects."""

    def optional(key: str, check: Callable[[Any, str], Any]) -> Any:
        return None if getattr(given, key) is None else check(getattr(given, key), f"'{key}'")

    calls = None if given.tool_calls is None else read_tool_calls(given.tool_calls)
    if not isinstance(given.output, str) and not (given.output is None and calls):
        raise invalid("'output' must be a str.")
    return Response(
        values.as_text(given.output or ""),
        context=read_context(given.context),
        tool_calls=values.as_data(calls),
        input_tokens=optional("input_tokens", values.integer),
        output_tokens=optional("output_tokens", values.integer),
        cache_read_tokens=optional("cache_read_tokens", values.integer),
        cache_write_tokens=optional("cache_write_tokens", values.integer),
        cost_usd=optional("cost_usd", money),
        latency_ms=optional("latency_ms", values.number),
        finish_reason=optional("finish_reason", values.string),
        metadata=values.as_data(values.lenient_data(dict(optional("metadata", values.mapping) or {}))),
        produced=given.produced,
    )


def read_context(context: Any) -> Any:
    """Passages as JSON data."""
    if context is None or isinstance(context, str):
        return context and values.as_text(context)
    with reading(context):
        text = json.dumps(context, default=_as_json_data)
        return values.as_data(json.loads(text, parse_constant=lambda _: None))


def _as_json_data(value: Any) -> Any:
    with needs_folder(f"A context that holds a {type(value).__name__}"):
        from ..providers.readers.app_data import as_passage
        from ..providers.readers.streams import drained
    pieces = drained(value)
    return as_passage(value) if pieces is value else pieces
