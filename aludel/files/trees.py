"""Parse JSON and YAML into mappings that know their lines and scalars that know their spelling."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

from ..errors import invalid
from ..inputs import values
from ..inputs.values import MAX_DEPTH, numeral, spelled
from .source import TOO_DEEP, extension, located, not_text, open_text, place, refuse

MAX_BYTES = {".json": 32 * 2**20, ".yaml": 16 * 2**20, ".yml": 16 * 2**20}
NOT_A_NUMBER = spelled("NaN", None)  # How pandas writes a blank.
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*(?:"(\s*:)?)?|[{}\[\]]')


def read_text(path: str, limit: int, encoding: str = "utf-8") -> str:
    with open_text(path, limit, encoding) as stream:
        text = stream.read()
        if "\0" in text:
            raise not_text(encoding, text.count("\n", 0, text.index("\0")) + 1)
        return text


def included(value: Any, folder: str = "", *, as_data: bool = False) -> Any:
    """What ``{file: PATH}`` stands for: that file's text, or its JSON or YAML. Any other value is itself."""
    if not isinstance(value, Mapping) or set(value) != {"file"}:
        return value
    path = os.path.join(folder, values.path(value["file"], "'file'"))
    return read_tree(path) if as_data else read_text(path, MAX_BYTES[".yaml"])


def read_tree(path: str) -> Any:
    kind = extension(path)
    with place(path):
        if kind not in MAX_BYTES and os.path.isfile(path):
            raise invalid("a suite file must end in .json, .yaml or .yml, and a table in those or .csv, .tsv, .jsonl.")
        text = read_text(path, MAX_BYTES.get(kind, 0))
        if kind == ".json":
            return JsonParser().parse(text)
        from .yaml_tree import parse_yaml

        return parse_yaml(text)


def _places(text: str, line: int) -> list[tuple[int, list[int]]]:
    """The line of each object and of its keys, in the order in which the objects end."""
    ended, position = [], 0
    unended: list[tuple[int, list[int]]] = []
    for token in _TOKEN.finditer(text):
        first = text[token.start()]
        if first in "}]":
            if unended:
                place = unended.pop()
                if first == "}":
                    ended.append(place)
        elif first != '"' or token[1]:
            line += text.count("\n", position, token.start())
            position = token.start()
            if first != '"':
                unended.append((line, []))
                if len(unended) > MAX_DEPTH:
                    raise refuse(TOO_DEEP, line)
            elif unended:
                unended[-1][1].append(line)
    return ended


def _constant(name: str) -> Any:
    return NOT_A_NUMBER if name == "NaN" else spelled(name, None)


class JsonParser:
    """Parses JSON into mappings that know their lines. The rows of a table share one, as it is slow to make."""

    def __init__(self, *, nan_is_blank: bool = False) -> None:
        self._decode = json.JSONDecoder(
            object_pairs_hook=lambda pairs: located(pairs, *next(self._places)),
            parse_float=numeral,
            parse_int=numeral,
            parse_constant=_constant if nan_is_blank else self._refuse_constant,
        ).decode

    def parse(self, text: str, line: int = 1) -> Any:
        is_simple = "\n" not in text and text.count("{") + text.count("[") <= MAX_DEPTH  # As most JSON Lines are.
        self._places: Iterator[Any] = repeat((line, None)) if is_simple else iter(_places(text, line))
        self._text, self._line = text, line
        try:
            return self._decode(text)
        except json.JSONDecodeError as error:
            message = f"this is not valid JSON ({error.msg.removesuffix(' at')}, column {error.colno}); correct it."
            raise refuse(message, line + error.lineno - 1) from None

    def _refuse_constant(self, name: str) -> None:
        line = self._line + self._text.count("\n", 0, self._text.index(name))
        raise refuse(f"{name} is not JSON; put it in quotes.", line)
