"""A case as it is written, as it is stored, and as a metric sees it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypedDict

from ..core import Assertion, FilePath, Json
from ..core.calls import Document, Message


@dataclass(frozen=True, kw_only=True)
class Case:
    """One input, and what to check in the answer.

    Attributes:
        id: Its name in reports; by default made from the inputs.
        description: A note for people, which the HTML report shows.
        input: Short for the variable ``input``.
        variables: Values for the prompt's template.
        messages: A conversation, each message with a ``role`` and a ``content``.
        turns: A conversation to hold with the app. Each turn has an ``input``, and may have ``expected``,
            ``accepted`` and ``assertions`` for the reply to it.
        documents: The paths of files that go with it.
        expected: The right answer, which is always checked.
        accepted: Answers of which any one will do, as will ``expected``.
        assertions: Checks for this case alone.
        metadata: Labels to select and gate by.
        known_failure: Why it is known to fail. It still runs, but does not by itself turn a gate with no policy red.
        output: For the provider ``recorded``: the logged answer. A mapping for a case takes the other logged keys.
        label: For ``calibrate``: whether the checks should pass the ``output``.
    """

    id: str | None = None
    description: str | None = None
    input: Any = None
    variables: Mapping[str, Any] | None = None
    messages: Sequence[Message] | None = None
    turns: Sequence[Mapping[str, Any]] | None = None
    documents: Sequence[FilePath] | None = None
    expected: Any = None
    accepted: Sequence[Any] | None = None
    assertions: Sequence[Assertion] | None = None
    metadata: Mapping[str, Any] | None = None
    known_failure: str | None = None
    output: str | None = None
    label: bool | str | int | None = None


class _StoredDocument(TypedDict):
    name: str
    media_type: str
    digest: str


class StoredDocument(_StoredDocument, total=False):
    path: str


class Place(TypedDict):
    file: str | None
    line: int | None


@dataclass(kw_only=True, repr=False)
class StoredCase:
    """A case that has been checked, with its assertions filled and ``expected`` among them."""

    id: str
    variables: Json
    messages: Sequence[Json] = ()
    turns: Sequence[Json] = ()  # The checks of each are among the assertions, with its number as their ``turn``.
    documents: Sequence[StoredDocument] = ()
    expected: Any = None
    accepted: Sequence[Any] = ()
    assertions: list[Json]
    metadata: Json
    description: str | None = None
    known_failure: str | None = None
    label: bool | None = None  # In a calibration: whether it should pass.
    recorded: Json = field(default_factory=dict)  # The fields of the ``Response`` that a log has for it.
    file: str | None
    line: int | None
    is_bare: bool = False  # It comes from an export that left out the texts.

    @property
    def place(self) -> Place:
        return {"file": self.file, "line": self.line}

    @staticmethod
    def from_json(stored: Json) -> "StoredCase":
        if "variables" in stored:
            return StoredCase(**stored)
        return StoredCase(**stored, variables={}, is_bare=True)

    def as_json(self) -> Json:
        """The case as it is stored, exported and digested: without the keys that it does not use."""
        stored: Json = {"id": self.id} if self.is_bare else {"id": self.id, "variables": self.variables}
        for key, items in ("messages", self.messages), ("turns", self.turns), ("documents", self.documents):
            if items:
                stored[key] = items
        if self.expected is not None:
            stored["expected"] = self.expected
        if self.accepted:
            stored["accepted"] = self.accepted
        stored["assertions"], stored["metadata"] = self.assertions, self.metadata
        if self.description:
            stored["description"] = self.description
        if self.known_failure:
            stored["known_failure"] = self.known_failure
        if self.label is not None:
            stored["label"] = self.label
        if self.recorded:
            stored["recorded"] = self.recorded
        stored["file"], stored["line"] = self.file, self.line
        return stored


@dataclass(frozen=True, repr=False)  # Test runners print arguments, and these hold model text.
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

    def __post_init__(self) -> None:
        calls = self.execution.get("tool_calls") if self.execution else None
        if calls and isinstance(calls, Iterator):  # A second check would find no calls.
            vars(self)["execution"] = {**self.execution, "tool_calls": list(calls)}
