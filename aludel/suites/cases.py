"""Turn a case as someone wrote it into the checked, self-contained form that is stored and run."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, cast

from ..errors import invalid
from ..errors.safe_text import quote, suggest
from ..inputs import templates, values
from ..inputs.documents import read_document
from ..records import Json
from ..records.cases import Case, StoredCase, StoredDocument
from ..records.ids import digest
from .assertions import AssertionBuilder

KEYS = tuple(field.name for field in fields(Case))
_ROLES = ("system", "user", "assistant")


class CaseBuilder:
    """Builds the cases of one suite. ``keep`` stores a document's bytes and returns their digest."""

    def __init__(self, keep: Callable[[bytes], str], assertions: AssertionBuilder) -> None:
        self.assertions, self._keep = assertions, keep
        self._seen: dict[str, int | None] = {}

    def build(self, given: Any, file: str | None = None, line: int | None = None, metric: Any = None) -> StoredCase:
        """``metric`` is a table's ``assertion`` column. The order of the keys is part of a case set's digest."""
        raw = {key: value for key, value in _as_mapping(given).items() if value is not None}
        self._refuse_strays(raw)
        variables = self._variables(raw)
        case: Json = {"id": None, "variables": variables}
        if "messages" in raw:
            case["messages"] = _messages(raw["messages"], variables)
            self.assertions.note_syntax(case["messages"], "A message")
        if "documents" in raw:
            paths = raw["documents"] if isinstance(raw["documents"], (list, tuple)) else [raw["documents"]]
            case["documents"] = [self._document(path, os.path.dirname(file or "")) for path in paths]
        case["id"] = self._id(raw, case, line)
        expected = raw.get("expected")
        if isinstance(expected, str) and not expected.strip():
            expected = None
        if expected is not None:
            case["expected"] = values.as_typed(expected)
        own = values.sequence(raw.get("assertions", []), "'assertions'")
        case["assertions"] = self.assertions.build(own, metric, variables, expected)
        metadata = values.mapping(raw.get("metadata", {}), "'metadata'")
        case["metadata"] = {values.as_text(key): values.as_typed(value) for key, value in metadata.items()}
        return cast(StoredCase, {**case, "file": file, "line": line})

    def _refuse_strays(self, raw: Json) -> None:
        """Metadata and variables take any key, so a check that is indented under them would be lost in silence."""
        for holder in ("metadata", "variables"):
            if not isinstance(raw.get(holder), values.Located):
                continue
            for key in ("expected", "assertions"):
                if key in raw[holder] and key not in raw and key not in templates.names([raw, self.assertions.shared]):
                    raise invalid(
                        f"'{key}' is under '{holder}', where it checks nothing; indent it as 'input' is.",
                        raw[holder],
                        key,
                    )

    def _variables(self, raw: Json) -> Json:
        given = dict(values.mapping(raw.get("variables", {}), "'variables'"))
        if "input" in raw:
            if "input" in given:
                raise invalid("'input' is given twice, also under 'variables'; keep one.")
            given["input"] = raw["input"] if isinstance(raw["input"], (Mapping, list)) else values.as_text(raw["input"])
        return {values.as_text(name): values.as_typed(value) for name, value in given.items()}

    def _document(self, path: Any, folder: str) -> StoredDocument:
        document = read_document(os.path.join(folder, values.path(path, "a document's path")))
        return {"name": document.name, "media_type": document.media_type, "digest": self._keep(document.data)}

    def _id(self, raw: Json, case: Json, line: int | None) -> str:
        if "id" in raw:
            case_id = values.label(raw["id"], "a case's 'id'")
        else:
            texts = {name.casefold(): values.as_text(value) for name, value in case["variables"].items()}
            case_id = "case-" + digest([texts, case.get("messages"), case.get("documents") or None], 12)
        if case_id in self._seen:
            first = f"the case on line {self._seen[case_id]}" if self._seen[case_id] else "an earlier case"
            if "id" in raw:
                raise invalid(f"duplicate id: {first} is also called {quote(case_id)}; give each case its own id.")
            raise invalid(f"duplicate case: {first} has the same input; remove one, or give each an id.")
        self._seen[case_id] = line
        return case_id


def _as_mapping(given: Any) -> Mapping[str, Any]:
    if isinstance(given, Case):
        return vars(given)
    if isinstance(given, (tuple, list)) and len(given) == 2:
        return {"input": given[0], "expected": given[1]}
    return values.mapping(given, "a case", KEYS)


def _messages(given: Any, variables: Json) -> list[Json]:
    messages = []
    for message in values.sequence(given, "'messages'"):
        role = values.mapping(message, "a message", ("role", "content")).get("role")
        if role not in _ROLES:
            raise invalid(f"a message has the role {quote(role)}; {suggest(role, _ROLES)}", message, "role")
        messages.append(
            {"role": role, "content": values.string(values.words(message.get("content")), "a message's 'content'")}
        )
    if "input" in variables and "input" not in templates.names(messages) and messages and role != "user":
        messages.append({"role": "user", "content": templates.DEFAULT_TEMPLATE})
    if not any(message["role"] == "user" for message in messages):
        raise invalid("'messages' has no message with the role 'user'; add one.")
    return messages
