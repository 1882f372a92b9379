"""Turn whatever an inline assertion is given as its output into a ``Context``."""

from dataclasses import replace
from numbers import Number
from typing import Any

from ..core.calls import Response
from ..core.context import Context
from ..core.errors import AWAIT_IT, NotMeasured, needs_folder
from ..core.templates import last_user_text

__tracebackhide__ = True  # pytest would print the arguments.


def as_context(output: object) -> Context:
    """The context of an output: text, whatever else an app may return, or a ``Context`` that holds one of those."""
    if isinstance(output, str):
        return Context(output)
    given: Any = output
    context = given if isinstance(given, Context) else Context(given)
    context.execution = context.execution or {}
    if hasattr(calls := context.execution.get("tool_calls"), "__next__"):  # A second check would find no calls.
        context.execution = {**context.execution, "tool_calls": list(calls or ())}
    if isinstance(context.output, str) and not _has_documents(context.context):
        return context
    try:
        return _with_its_reply(context)
    except NotMeasured as problem:
        raise TypeError(problem.message) from None


def _has_documents(passages: object) -> bool:
    """Whether these are LangChain's documents. Other objects may be meant for the user's own metric."""
    return isinstance(passages, (list, tuple)) and any(hasattr(one, "page_content") for one in passages)


def _with_its_reply(given: Context) -> Context:
    """Read a context's output and passages. What the context itself says comes before what the reply does."""
    from ..core import responses

    output: object = given.output
    if isinstance(output, Number):  # More likely a score or a length than an answer.
        raise TypeError(f"The output is {type(output).__name__}, which cannot be read; give its text, as str(output)")
    if hasattr(type(output), "__await__"):
        raise TypeError(AWAIT_IT)
    if isinstance(output, (str, Response)):
        with responses.reading(output):
            reply = Response(output) if isinstance(output, str) else responses.check_response(output)
    else:
        with needs_folder(f"An output of the type {type(output).__name__}"):
            from ..providers.readers.results import read
        asked = given.messages
        if given.rendered_input and given.rendered_input != last_user_text(asked):
            asked = [{"role": "user", "content": given.rendered_input}]
        reply = read(output, asked)
    told = {key: value for key, value in vars(reply).items() if value not in (None, {})}
    told = {key: value for key, value in told.items() if key not in ("output", "context")}
    context = reply.context if given.context is None else responses.read_context(given.context)
    return replace(given, output=reply.output, context=context, execution={**told, **given.execution})
