"""A case as it is written, and as it is stored."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ..core import FilePath, Json
from ..core.calls import Message
from ..core.values import as_text
from ..metrics import registry
from ..metrics.base import Assertion, Check, leaves
from ..metrics.custom import Custom
from ..providers.digests import digest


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
        user: In place of ``turns``, the brief for a user whom the judge plays. An ``input`` is their first message.
        max_turns: The most replies that the app may take with that user; by default 8.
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
    user: str | None = None
    max_turns: int | None = None
    documents: Sequence[FilePath] | None = None
    expected: Any = None
    accepted: Sequence[Any] | None = None
    assertions: Sequence[Assertion] | None = None
    metadata: Mapping[str, Any] | None = None
    known_failure: str | None = None
    output: str | None = None
    label: bool | str | int | None = None


class StoredDocument(TypedDict, total=False):
    """A file that goes with a case. Only its ``path`` may be missing."""

    name: str
    media_type: str
    digest: str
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
    assertions: list[Check]
    metadata: Json
    description: str | None = None
    known_failure: str | None = None
    label: bool | None = None  # In a calibration: whether it should pass.
    recorded: Json = field(default_factory=dict)  # The fields of the ``Response`` that a log has for it.
    file: str | None
    line: int | None
    is_bare: bool = False  # It comes from an export that left out the texts.
    input_digests: Sequence[int] = ()  # What such a case has in their place.

    @property
    def has_generated_id(self) -> bool:
        """Whether its id is one of ``generated_id``, to which a table may have added a number."""
        return re.fullmatch(r"case-[0-9a-f]{12}(-\d+)?", self.id) is not None

    @property
    def has_judge(self) -> bool:
        """Whether one of its checks asks a provider."""
        return any(leaf.asks_provider for leaf in leaves(self.assertions))

    @property
    def simulated_user(self) -> Check | None:
        """The check that plays the user after the ``turns``. A first turn with no text is left to it."""
        if not self.turns:
            return None
        return next((check for check in self.assertions if check.type == "simulated_user"), None)

    @property
    def place(self) -> Place:
        return {"file": self.file, "line": self.line}

    @staticmethod
    def from_json(stored: Json) -> "StoredCase":
        fields = {**stored, "assertions": [check_from_json(one) for one in stored["assertions"]]}
        return StoredCase(**fields) if "variables" in stored else StoredCase(**fields, variables={}, is_bare=True)

    def to_json(self, assertions: list[Any] | None = None) -> Json:
        """The case as it is stored, exported and digested: without the keys that it does not use.

        ``assertions`` stand in for its own, if they are stored in a shorter form.
        """
        if assertions is None:
            assertions = [check.to_json() for check in self.assertions]
        stored: Json = {"id": self.id} if self.is_bare else {"id": self.id, "variables": self.variables}
        for key, items in ("messages", self.messages), ("turns", self.turns), ("documents", self.documents):
            if items:
                stored[key] = items
        if self.expected is not None:
            stored["expected"] = self.expected
        if self.accepted:
            stored["accepted"] = self.accepted
        stored["assertions"], stored["metadata"] = assertions, self.metadata
        if self.description:
            stored["description"] = self.description
        if self.known_failure:
            stored["known_failure"] = self.known_failure
        if self.label is not None:
            stored["label"] = self.label
        if self.recorded:
            stored["recorded"] = self.recorded
        if self.input_digests:
            stored["input_digests"] = self.input_digests
        stored["file"], stored["line"] = self.file, self.line
        return stored


def generated_id(content: object) -> str:
    """The id of a case that was given none."""
    return "case-" + digest(content, 12)


def has_metadata(metadata: Mapping[str, Any], pairs: Mapping[str, Any]) -> bool:
    """Whether ``metadata`` has every pair, also as an item of a list. Letter case and outer spaces do not count."""
    have = {_pair(key, value) for key, value in metadata.items()}
    have |= {_pair(key, item) for key, value in metadata.items() if isinstance(value, list) for item in value}
    return all(_pair(key, value) in have for key, value in pairs.items())


def _pair(key: str, value: Any) -> tuple[str, str]:
    return key.strip().casefold(), as_text(value).strip().casefold()  # As text, since cells are text.


def check_from_json(stored: Json) -> Check:
    """A stored check, which is not validated again. An export may have left out all but its type and its id."""
    cls = registry.find(stored["type"]) or Custom
    if cls is not Custom and not stored.keys() <= {"type", "turn", *cls.readers}:
        stored = {key: stored[key] for key in stored if key in ("type", "turn", *cls.readers)}
    if cls.type == "any_of":
        stored = {**stored, "checks": [check_from_json(one) for one in stored.get("checks", ())]}
    return cls.restore(stored)
