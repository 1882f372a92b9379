"""The plain records that pass between the rooms."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from decimal import Decimal

Json = dict[str, Any]
Assertion = Mapping[str, Any]
FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Document:
    """A file that goes with a case: text, PNG, JPEG or PDF."""

    name: str
    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Case:
    """One input and what to check in the answer."""

    id: str | None = None
    input: Any = None
    variables: Mapping[str, Any] | None = None
    messages: Sequence[Mapping[str, str]] | None = None
    documents: Sequence[FilePath] | None = None
    expected: Any = None
    assertions: Sequence[Assertion] | None = None
    metadata: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Request:
    """What a provider is asked. Each message has a ``role`` and a ``content``; ``attempt`` counts from 1."""

    messages: Sequence[Mapping[str, str]]
    _: KW_ONLY
    variables: Mapping[str, Any] = field(default_factory=dict)
    documents: Sequence[Document] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    attempt: int = 1


class Unreported(tuple[()]):
    """The ``tool_calls`` of a response that was given none, which is not the same as an empty list of them."""


@dataclass(frozen=True)
class Response:
    """What a provider answered. ``None`` means unknown, never zero."""

    output: str
    _: KW_ONLY
    context: str | Sequence[Any] | None = None
    tool_calls: Iterable[Any] | None = Unreported()
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: Decimal | float | str | None = None
    latency_ms: float | None = None
    finish_reason: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.tool_calls, Iterator):  # Read a second time, it would look like no calls.
            vars(self)["tool_calls"] = list(self.tool_calls)


@dataclass(frozen=True, repr=False)  # Test runners print arguments, and these hold model text.
class Context:
    """An output, and whatever else a metric may need to score it."""

    output: str
    _: KW_ONLY
    expected: Any = None
    rendered_input: str | None = None
    prompt_template: str | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    messages: Sequence[Mapping[str, str]] = ()
    documents: Sequence[Document | FilePath] = ()
    context: str | Sequence[Any] | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    provider: Mapping[str, Any] | None = None
    prompt_version: Mapping[str, Any] | None = None
    execution: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        calls = self.execution.get("tool_calls") if self.execution else None
        if isinstance(calls, Iterator):  # A second check would find no calls.
            vars(self)["execution"] = {**self.execution, "tool_calls": list(calls)}


@dataclass(frozen=True)
class PromptVersion:
    """One immutable wording of a named prompt. ``version`` counts within one database."""

    id: str
    prompt_id: str
    name: str
    version: int
    template: str
    system: str | None
    created_at: str


@dataclass(frozen=True)
class Policy:
    """One immutable version of a suite's quality policy."""

    id: str
    version: int
    definition: Json
