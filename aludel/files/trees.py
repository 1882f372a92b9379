"""Parse JSON and YAML into mappings that know their lines and scalars that know their spelling."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import repeat
from typing import Any

from ..core import values
from ..core.errors import AludelError, invalid
from ..core.safe_text import flatten
from ..core.values import MAX_DEPTH, numeral, raw_scalar
from .source import TOO_DEEP, extension, located, not_text, open_text, place, refuse

MAX_BYTES = {".json": 32 * 2**20, ".yaml": 16 * 2**20, ".yml": 16 * 2**20}
NOT_A_NUMBER = raw_scalar("NaN", None)  # How pandas writes a blank.
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*(?:"(\s*:)?)?|[{}\[\]]')


def read_text(path: str, limit: int, encoding: str = "utf-8") -> str:
    with open_text(path, limit, encoding) as stream:
        text = stream.read()
        if "\0" in text:
            raise not_text(encoding, text.count("\n", 0, text.index("\0")) + 1)
        return text


def _path_in(value: Mapping[str, Any], folder: str) -> str:
    """The path of a ``{file: PATH}``. If a file names one that is missing, the error has the line that does."""
    path = os.path.join(folder, values.path(value["file"], "'file'"))
    if isinstance(value, values.Located) and not os.path.exists(path):
        error = invalid(f"cannot read {flatten(path)}, as there is no such file; check the path.", value, "file")
        error.code = "file_unreadable"
        raise error
    return path


def included(value: Any, folder: str, *, as_data: bool = False) -> Any:
    """What ``{file: PATH}`` stands for: that file's text, or its JSON or YAML. Any other value is itself."""
    if not values.names_a_file(value):
        return value
    path = _path_in(value, folder)
    return read_tree(path) if as_data else read_text(path, MAX_BYTES[".yaml"])


def shared_part(value: Any, files: tuple[str | None, ...]) -> tuple[Any, tuple[str | None, ...]]:
    """Follow ``{file: PATH}`` from the last of ``files`` to its data. Return that, and the files that led to it."""
    while values.names_a_file(value):
        with place(files[-1], getattr(value, "line", None)):
            path = _path_in(value, os.path.dirname(files[-1] or ""))
            if os.path.realpath(path) in [os.path.realpath(file) for file in files if file]:
                raise invalid(f"{flatten(path)} includes itself; remove this line.")
            if len(files) > MAX_DEPTH:
                raise invalid(f"files include one another more than {MAX_DEPTH} levels deep; flatten them.")
            if extension(path) not in MAX_BYTES:
                raise invalid(f"{flatten(path)} must end in .json, .yaml or .yml to be included here.")
            value, files = read_tree(path), (*files, path)
            if value in (None, "", [], {}):
                raise invalid(f"{flatten(path)} is empty; fill it, or remove this line.")
    return value, files


def named_files(path: str) -> Iterator[str]:
    """Each file that a suite file now names as ``{file: PATH}``, at any depth, as far as they can be read."""
    seen: set[str] = set()

    def within(value: Any, folder: str) -> Iterator[str]:
        if values.names_a_file(value) and isinstance(value["file"], str):
            named = os.path.join(folder, value["file"])
            yield named
            with suppress(AludelError, ValueError):
                if (real := os.path.realpath(named)) not in seen:
                    seen.add(real)
                    yield from within(read_tree(named), os.path.dirname(named))
        elif isinstance(value, (dict, list)):
            for item in value.values() if isinstance(value, dict) else value:
                yield from within(item, folder)

    return within({"file": path}, "")


def read_tree(path: str) -> Any:
    kind = extension(path)
    with place(path):
        if kind not in MAX_BYTES and os.path.isfile(path):
            raise invalid("a suite file must end in .json, .yaml or .yml, and a table in those or .csv, .tsv, .jsonl.")
        return parse_tree(read_text(path, MAX_BYTES.get(kind, 0)), is_yaml=kind != ".json")


def parse_tree(text: str, *, is_yaml: bool) -> Any:
    if not is_yaml:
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
    return NOT_A_NUMBER if name == "NaN" else raw_scalar(name, None)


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
