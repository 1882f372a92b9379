"""What a check sees of an output."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from . import FilePath
from .calls import Document, Message


@dataclass(repr=False)  # Test runners print arguments, and these hold model text.
class Context:
    """An output, and whatever else a metric may need to score it. In a run, aludel fills it in.

    Attributes:
        output: The text to score. An inline assertion also reads whatever else a callback may return.
        expected: The right answer, for metrics that are given none of their own.
        accepted: Other answers that would do.
        rendered_input: The last user message.
        prompt_template: The template that it was made from.
        variables: The values that fill ``{{name}}`` in the template and in assertions.
        messages: The whole conversation.
        documents: Files, by path.
        context: What the answer should rest on, such as retrieved passages.
        metadata: The case's metadata.
        provider: The ``id``, ``name``, ``type`` and ``model`` of what answered.
        prompt_version: The prompt's ``id``, ``name``, ``version``, ``template`` and ``system``.
        execution: The response's ``tool_calls``, ``finish_reason``, tokens, ``cost_usd``, ``latency_ms``, ``metadata``.
    """

    output: str
    _: KW_ONLY
    expected: Any = None
    accepted: Sequence[Any] = ()
    rendered_input: str | None = None
    prompt_template: str | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    messages: Sequence[Message] = ()
    documents: Sequence[Document | FilePath] = ()
    context: str | Sequence[Any] | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    provider: Mapping[str, Any] | None = None
    prompt_version: Mapping[str, Any] | None = None
    execution: Mapping[str, Any] = field(default_factory=dict)
