"""Turn a case as someone wrote it into the checked, self-contained form that is stored and run."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import fields
from re import escape
from typing import Any

from . import plugins, templates, values
from .documents import read_document
from .errors import invalid
from .metrics import judge
from .metrics.scoring import METRICS, is_custom, require_valid
from .providers import spec
from .records import Case, Json
from .text import digest, quote, suggest

KEYS = tuple(field.name for field in fields(Case))
_ROLES = ("system", "user", "assistant")
_FILLED = ("value", "expected", "rubric", "context")
_NEVER_READ = ("regex", "not_contains")
_IMPLIED = {"type": "contains", "ignore_case": True}


class CaseBuilder:
    """Builds the cases of one suite. ``keep`` stores a document's bytes and returns their digest."""

    def __init__(
        self, keep: Callable[[bytes], str], assertions: Any = None, folder: str = "", providers: Json | None = None
    ) -> None:
        self.folder, self._providers = folder, providers
        self.functions: dict[str, plugins.Function] = {}  # Callables from Python, by the name that is stored.
        self.shared = [] if assertions is None else values.sequence(assertions, "'assertions'")
        self._keep = keep
        self._seen: dict[str, int | None] = {}
        self._same_for_all: dict[int, Json] = {}

    def build(self, given: Any, file: str | None = None, line: int | None = None, metric: Any = None) -> Json:
        """``metric`` is a table's ``assertion`` column: the metric for ``expected``."""
        raw = {key: value for key, value in _as_mapping(given).items() if value is not None}
        variables = self._variables(raw)
        case: Json = {"id": None, "variables": variables}
        if "messages" in raw:
            case["messages"] = _messages(raw["messages"], variables)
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
        case["assertions"] = self._assertions(own + _for_expected(metric), variables, expected)
        metadata = values.mapping(raw.get("metadata", {}), "'metadata'")
        case["metadata"] = {values.as_text(key): values.as_typed(value) for key, value in metadata.items()}
        return {**case, "file": file, "line": line}

    def _variables(self, raw: Json) -> Json:
        given = dict(values.mapping(raw.get("variables", {}), "'variables'"))
        if "input" in raw:
            if "input" in given:
                raise invalid("'input' is given twice, also under 'variables'; keep one.")
            given["input"] = raw["input"] if isinstance(raw["input"], (Mapping, list)) else values.as_text(raw["input"])
        return {values.as_text(name): values.as_typed(value) for name, value in given.items()}

    def _document(self, path: Any, folder: str) -> Json:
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

    def _assertions(self, own: list[Any], variables: Json, expected: Any) -> list[Json]:
        written = [*self.shared, *own]
        checks = []
        for index, assertion in enumerate(written):
            check = self._same_for_all.get(index) or self._assertion(assertion, variables, expected)
            first_case = len(self._seen) == 1
            if (
                first_case
                and index < len(self.shared)
                and not (reads_expected(assertion) or templates.names(assertion))
            ):
                self._same_for_all[index] = check
            checks.append(check)
        if expected is not None and not any(map(reads_expected, written)):
            if isinstance(expected, Mapping):
                raise invalid("'expected' is a mapping, which text cannot contain; check it with json_deep_compare.")
            checks.append(self._assertion(_IMPLIED, variables, expected))
        if not checks:
            raise invalid("there is nothing to check; give the case an 'expected' or some 'assertions'.")
        return checks

    def _assertion(self, written: Any, variables: Json, expected: Any) -> Json:
        kind = written.get("type") if isinstance(written, Mapping) else None
        if not (isinstance(kind, str) or callable(kind)):
            return require_valid(written)
        assertion: Json = copy(written) if isinstance(written, dict) else dict(written)  # A file's keeps its lines.
        for key in _FILLED:
            if key in assertion:
                assertion[key] = templates.fill(assertion[key], variables, escape if kind == "regex" else str)
        if not is_custom(kind) and kind in METRICS and "value" in METRICS[kind].keys:
            # In a spreadsheet a stray space cannot be seen, and would keep a substring from being found.
            expected = (
                expected.strip() if "contains" in kind and isinstance(expected, values.Cell) else _words(expected)
            )
            if "value" in assertion and isinstance(written, values.Located):
                assertion["value"] = _words(assertion["value"])
        if (
            kind in ("json_field", "json_deep_compare")
            and isinstance(expected, values.Cell)
            and "expected" not in written
        ):
            assertion["expected"] = _from_cell(expected, kind)
        if isinstance(written, _ForExpected) and kind in _NEVER_READ and expected is not None:
            assertion["value"] = expected
        checked = require_valid(assertion, expected)
        if kind == judge.TYPE and "provider" in checked:
            provider = spec.parse(checked["provider"], self._providers, self.folder)
            checked["provider"] = spec.definition(provider)
            if provider._function:
                checked["provider"]["model"] = self.register(provider._function)
        if not is_custom(kind):
            return checked
        if callable(kind):
            checked["type"] = self.register(kind)
        else:
            plugins.load(plugins.rebase(kind, self.folder))
        return {key: values.as_data(value) for key, value in checked.items()}

    def register(self, function: plugins.Function) -> str:
        """Keep a callable under its import path, or under a label that no other callable of this suite has."""
        name = first = plugins.path_of(function)
        while self.functions.setdefault(name, function) != function:
            name = f"{first[:-1]} {int(name[len(first) : -1] or 1) + 1}>"
        return name


class _ForExpected(dict[str, Any]):
    """The assertion that a table's ``assertion`` column names. Even a pattern or a ban reads ``expected``."""


def _for_expected(metric: Any) -> list[Any]:
    if metric is None or isinstance(metric, Mapping):
        return [] if metric is None else [metric]
    kind = values.label(metric, "'assertion'")
    kind = kind.lower() if kind.lower() in METRICS else kind
    return [_ForExpected(type=kind, **({"template": "correctness"} if kind == judge.TYPE else {}))]


def _from_cell(cell: str, kind: str) -> Any:
    try:
        return json.loads(cell.lower() if cell in ("TRUE", "FALSE") else cell, parse_constant=int)  # int() refuses NaN.
    except (ValueError, RecursionError):
        if kind == "json_field" and not cell.lstrip().startswith(tuple('{["')):
            return str(cell)
        raise invalid(f"the 'expected' cell is not valid JSON, which {kind} needs; correct it.") from None


def reads_expected(assertion: Any) -> bool:
    kind = assertion.get("type")
    if is_custom(kind) or (isinstance(assertion, _ForExpected) and kind in _NEVER_READ):
        return True
    if kind == judge.TYPE:
        return "expected" not in assertion and assertion.get("template", "correctness") == "correctness"
    return METRICS[kind].reads is not None and METRICS[kind].reads not in assertion


def _words(value: Any) -> Any:
    """Where text is wanted, ``true`` is that word."""
    if isinstance(value, list):
        return [_words(item) for item in value]
    return values.as_text(value) if isinstance(value, bool) else value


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
            {"role": role, "content": values.string(_words(message.get("content")), "a message's 'content'")}
        )
    if "input" in variables and "input" not in templates.names(messages) and messages and role != "user":
        messages.append({"role": "user", "content": templates.DEFAULT_TEMPLATE})
    if not any(message["role"] == "user" for message in messages):
        raise invalid("'messages' has no message with the role 'user'; add one.")
    return messages
