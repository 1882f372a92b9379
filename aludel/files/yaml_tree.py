"""Build a tree from YAML's events. Only what JSON would type is typed, so ``no``, ``010`` and ``12:30`` stay text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..core.safe_text import flatten, quote
from ..core.values import MAX_DEPTH, Block, as_text, numeral, raw_scalar
from ..providers.import_paths import require
from .source import TOO_DEEP, located, refuse

MAX_ALIAS_VALUES, MAX_ALIAS_CHARACTERS = 2_000_000, 100_000_000
_QUOTE_IT = "put quotes around the value, or a space after the # of a comment"
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WORDS: dict[str, Any] = {"": None, "~": None, "true": True, "false": False}
_WORDS |= {word: raw_scalar(word, None) for word in ("null", "Null", "NULL")}
_WORDS |= {word: raw_scalar(word, word[0] == "T") for word in ("True", "TRUE", "False", "FALSE")}


def parse_yaml(text: str) -> Any:
    with _builder(text) as builder:
        return builder.document()


def yaml_items(text: str) -> Iterator[Any]:
    """The items of a document that is a list, one at a time."""
    with _builder(text) as builder:
        yield from builder.items()


def is_yaml_list(text: str) -> bool:
    with _builder(text) as builder:
        return builder.is_list()


@contextmanager
def _builder(text: str) -> Iterator[_Builder]:
    yaml = require("yaml", "reading YAML", "pyyaml")
    try:
        yield _Builder(yaml, yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), text)
    except yaml.YAMLError as error:
        mark, opened = getattr(error, "problem_mark", None), getattr(error, "context_mark", None)
        problem = flatten(getattr(error, "problem", None) or getattr(error, "reason", ""), 120)
        since = f", in what starts on line {opened.line + 1}" if opened and mark and opened.line != mark.line else ""
        forbidden = chr(max(0, getattr(error, "character", 0)))  # Its position is of no use: libyaml counts bytes.
        line = mark.line + 1 if mark else text.partition(forbidden)[0].count("\n") + 1
        hint = "check the indentation (spaces, not tabs), and quote text that holds a colon"
        raise refuse(f"this is not valid YAML ({problem}{since}); {hint}.", line) from None


class _Builder:
    def __init__(self, yaml: Any, events: Any, text: str) -> None:
        self._yaml, self._events, self._lines = yaml, events, re.split("[\n\x85\u2028\u2029]", text)
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}  # A value, and its values, characters and height.
        self._values = self._characters = self._deepest = 0  # Counted as if every alias were written out.
        self._added_values = self._added_characters = 0

    def _next_document(self) -> Any:
        """The first event of the next document's content, if there is another document."""
        for event in self._events:
            if isinstance(event, self._yaml.DocumentStartEvent):
                self._document_line = event.start_mark.line + 1
                return next(self._events)
        return None

    def _refuse_others(self) -> None:
        while event := self._next_document():
            if self._node(event, 1) is not None:
                raise refuse("a second YAML document starts here; remove the ---.", self._document_line)

    def document(self) -> Any:
        event = self._next_document()
        tree = self._node(event, 1) if event else None
        self._refuse_others()
        return tree

    def is_list(self) -> bool:
        return isinstance(self._next_document(), self._yaml.SequenceStartEvent)

    def items(self) -> Iterator[Any]:
        event = self._next_document()
        if isinstance(event, self._yaml.SequenceStartEvent):
            yield from (self._node(item, 2) for item in self._until(self._yaml.SequenceEndEvent))
        elif event and self._node(event, 1) is not None:
            raise refuse("a table in YAML must be a list.", event.start_mark.line + 1)
        self._refuse_others()

    def _node(self, event: Any, depth: int) -> Any:
        yaml, line = self._yaml, event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor, depth, line)
        if event.tag is not None:
            raise refuse("YAML tags are not supported; put quotes around text that starts with !.", line)
        if depth > MAX_DEPTH:
            raise refuse(TOO_DEEP, line)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._values, self._deepest = values + 1, depth
        if isinstance(event, yaml.ScalarEvent):
            self._characters += len(value := event.value)
            if event.style in ("|", ">"):
                value = Block(value)
            elif not event.style:
                value = numeral(value) if _NUMBER.fullmatch(value) else _WORDS.get(value, value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(depth)
        else:
            value = self._mapping(line, depth)
        if event.anchor:
            size = self._values - values, self._characters - characters, self._deepest - depth
            self._anchors[event.anchor] = (value, *size)
        self._deepest = max(deepest, self._deepest)
        return value

    def _sequence(self, depth: int) -> list[Any]:
        items, is_spaced, split_line = [], False, None
        for event in self._until(self._yaml.SequenceEndEvent):
            line = event.end_mark.line + 1
            if self._lost_to_a_comment("value", event, ""):
                raise refuse(f"the # in this item starts a comment, so the text is lost; {_QUOTE_IT}.", line)
            items.append(self._node(event, depth + 1))
            if not isinstance(event, self._yaml.ScalarEvent):
                continue
            # A comma between digits may be part of a number: before three digits, or if other commas have a space.
            after, may_be_thousands = self._after(event), False
            is_spaced |= re.match(r", +[^\s\]#]", after) is not None
            if re.match(r",\d", after) and not event.style and event.value[-1:].isdigit():
                split_line = line
                may_be_thousands = bool(re.match(r",\d{3}(?!\d)", after))
            if split_line and (is_spaced or may_be_thousands):
                hint = "put quotes around the number, or a space after a comma that separates items"
                raise refuse(f"inside [...], a comma splits what may be one number; {hint}.", split_line)
        return items

    def _until(self, end: type) -> Any:
        while not isinstance(event := next(self._events), end):
            yield event

    def _mapping(self, line: int, depth: int) -> Any:
        pairs, lines = [], []
        for event in self._until(self._yaml.MappingEndEvent):
            lines.append(event.start_mark.line + 1)
            key = self._node(event, depth + 1)
            if isinstance(key, (dict, list)):
                raise refuse("a key must be text; put quotes around text that starts with {{.", lines[-1])
            value_event = next(self._events)
            value = self._node(value_event, depth + 1)
            pairs.append((as_text(key), value))
            after_key = self._after(event).lstrip()
            if value is None and not after_key.startswith(":"):
                raise refuse(
                    "a key has no value; inside {...}, put quotes around text with a comma or braces.", lines[-1]
                )
            if depth > 1 and self._lost_to_a_comment(key, value_event, after_key):
                raise refuse(f"the # after {quote(key)} starts a comment, so the text is lost; {_QUOTE_IT}.", lines[-1])
        mapping = located(pairs, line, lines)
        merged = mapping.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise refuse("<< takes a mapping or a list of mappings.", mapping.lines["<<"])
            mapping.update({key: value for key, value in base.items() if key not in mapping})
        return mapping

    def _after(self, event: Any) -> str:
        """The start of what follows an event on its line."""
        end = event.end_mark
        return "".join(self._lines[end.line : end.line + 1])[end.column : end.column + 40]

    def _lost_to_a_comment(self, key: Any, value: Any, after_key: str) -> bool:
        """Whether a comment cut off a value, as in ``expected: #FF0000`` and ``expected: Order #123``."""
        if not isinstance(value, self._yaml.ScalarEvent) or value.style:
            return False
        if not value.value:
            return re.match(r":\s+#[^\s#]", after_key) is not None
        return key in ("expected", "value") and re.match(r" #(?:\w*\d|[A-Fa-f]{6}\b)", self._after(value)) is not None

    def _alias(self, name: str, depth: int, line: int) -> Any:
        if name not in self._anchors:
            raise refuse(f"the alias {quote(name)} has no anchor before it; quote text that starts with *.", line)
        value, values, characters, height = self._anchors[name]
        self._values, self._characters = self._values + values, self._characters + characters
        self._added_values, self._added_characters = self._added_values + values, self._added_characters + characters
        self._deepest = max(self._deepest, depth + height)
        if self._deepest > MAX_DEPTH:
            raise refuse(TOO_DEEP, line)
        if self._added_values > MAX_ALIAS_VALUES or self._added_characters > MAX_ALIAS_CHARACTERS:
            limit = f"{MAX_ALIAS_VALUES:,} values or {MAX_ALIAS_CHARACTERS:,} characters"
            raise refuse(f"aliases expand past the limit of {limit}; use fewer of them.", line)
        return value
