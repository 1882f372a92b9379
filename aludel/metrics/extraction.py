"""Find JSON in what a model wrote, and leave out its thinking."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..core.errors import NotMeasured
from ..core.paths import MISSING
from ..core.values import MAX_DEPTH

_MAX_FALSE_STARTS = 10_000
_MAX_OPEN_BRACKETS = 100 * MAX_DEPTH
# What a model may have meant as JSON, if only with bare keys, single quotes or a comment.
_START = re.compile(r"""\{\s*(?:["'}]|/[/*]|\w{1,99}\s*:)|\[\s*(?:[-\d"\[\]{]|true|false|null)""")
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[{}\[\]]', re.DOTALL)  # A string that is cut off takes the rest.
_FLAT_LIST = re.compile(r"\[\s*[-\dtfn][^\[\]{}]*\]?")
_THINK_TAG = r"(?i:</?(?:\w{1,12}:)?(?:think|thinking|thought|reasoning)>)|\[/?THINK\]|◁/?think▷"
# gpt-oss writes channels. A server that drops the special tokens leaves their names run together.
_CHANNELS = (
    r"\s*(?:<\|start\|>assistant)?<\|channel\|>|analysis[A-Z]|(?s:[^{\[].*?)(?:<\|channel\|>final|assistantfinal)"
)
_FINAL_CHANNEL = r"<\|channel\|>final(?: ?<\|constrain\|>\w+)?<\|message\|>|assistantfinal"
_FENCE = re.compile(r"(`{3,8}|~{3,8})(?:[ \t]*[A-Za-z][\w+-]*[ \t]*(?=[\r\n{\[]))?(.*)\1", re.DOTALL)
_CITATION = re.compile(r"\[\s*(?:\d{1,3}(?:\s*,\s*\d{1,3})*|\s)\s*\]")  # Also an empty checkbox.
_TOO_DEEP = "resource_limit", f"Output is nested too deeply to read as JSON; the limit is {MAX_DEPTH} levels"

_REPEATS_A_KEY = object()


def _object(pairs: list[tuple[str, Any]]) -> Any:
    found = dict(pairs)
    return found if len(found) == len(pairs) else _REPEATS_A_KEY


# NaN and Infinity are read as MISSING, so that the value around them can be passed over whole.
_DECODER = json.JSONDecoder(parse_constant=lambda _: MISSING, object_pairs_hook=_object)


def _holds(value: Any, mark: object, depth: int = 1) -> bool:
    if not isinstance(value, (dict, list)):
        return value is mark
    if depth > MAX_DEPTH:
        raise NotMeasured(*_TOO_DEEP)
    return any(_holds(item, mark, depth + 1) for item in (value.values() if isinstance(value, dict) else value))


def _end_of_brackets(text: str, start: int) -> int:
    """Where the bracket at ``start`` closes, or else the end of the text."""
    flat = _FLAT_LIST.match(text, start)
    if flat and '"' not in flat[0] and not flat[0].rstrip().endswith(","):  # Also prose, such as "[0, 1)".
        return flat.end()
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] in "{[":
            depth += 1
        elif token[0] in "}]":
            depth -= 1
        if depth > _MAX_OPEN_BRACKETS:
            raise NotMeasured(*_TOO_DEEP)
        if not depth:
            return token.end()
    return len(text)


def embedded(text: str, decoder: json.JSONDecoder = _DECODER) -> Iterator[tuple[int, int, Any]]:
    """The start, end and value of each outermost object or array. The parts of a broken one are not offered."""
    position = false_starts = 0
    while match := _START.search(text, position):
        start, position = match.start(), _end_of_brackets(text, match.start())
        try:
            value = decoder.decode(text[start:position])
        except RecursionError:
            raise NotMeasured(*_TOO_DEEP) from None
        except ValueError:
            false_starts += 1
            if false_starts > _MAX_FALSE_STARTS:
                raise NotMeasured("resource_limit", "Output has too many stray brackets to search for JSON") from None
            continue
        # A stray quote can end a broken value early. What then follows a key is still a part of it.
        if not (false_starts and re.search(r'"\s*:\s*$', text[max(0, start - 40) : start])):
            yield start, position, value


def without_thinking(text: str) -> str:
    """The text outside think blocks. A tag inside a JSON value is only text."""
    if ("<|" in text or "assistantfinal" in text or text.startswith("analysis")) and re.match(_CHANNELS, text):
        _, *final = re.split(_FINAL_CHANNEL, text)
        return re.split(r"<\|(?:return|end)\|>", final[-1])[0].strip() if final else ""
    if (">" not in text and "THINK]" not in text and "▷" not in text) or not re.search(_THINK_TAG, text):
        return text
    kept: list[str] = []
    position, thinking = 0, False
    for tag in _think_tags(text):
        closes = "/" in tag[0]
        if closes and not thinking:  # Some servers leave out the opening tag.
            kept.clear()
        elif not thinking:
            kept.append(text[position : tag.start()])
        if closes or not thinking:
            position = tag.end()
        thinking = not closes
    is_only_mentioned = thinking and kept[-1].rpartition("\n")[2].strip() != ""
    if is_only_mentioned or not thinking:
        kept.append(text[position:])
    return " ".join(kept).strip()


def _think_tags(text: str) -> Iterator[re.Match[str]]:
    tags, position = re.compile(_THINK_TAG), 0
    for start, end, _ in embedded(text, json.JSONDecoder(strict=False)):
        yield from tags.finditer(text, position, start)
        position = end
    yield from tags.finditer(text, position)


def _is_a_citation(text: str, start: int, end: int) -> bool:
    """Whether this is a mark such as [1]: not so if it has a line of its own, or is given as the answer."""
    if not _CITATION.fullmatch(text, start, end):
        return False
    before, after = text[max(0, start - 20) : start], text[end : end + 20]
    if re.search(r"(?:\A|\n)[ `]*\Z", before) and re.match(r"[ `]*(?:\Z|[\r\n])", after):
        return False
    if re.search(r"(?i)\b(?:source|reference|citation)s?\b", before):
        return True
    return not re.search(r"(?:[:=`]|\bis|\bare)\s*\Z", before)


def _candidates(text: str) -> list[Any]:
    """The different objects and arrays among other text."""
    found = {}
    for start, end, value in embedded(text):
        if not (_is_a_citation(text, start, end) or _holds(value, MISSING)):
            found[json.dumps(value, sort_keys=True, default=id)] = value
    return list(found.values())


def _values(text: str, extract: bool) -> list[Any]:
    fence = _FENCE.fullmatch(text.strip())
    try:
        value = _DECODER.decode(fence[2] if fence else text)
    except RecursionError:
        raise NotMeasured(*_TOO_DEEP) from None
    except ValueError:
        return _candidates(text) if extract else []
    return [] if _holds(value, MISSING) else [value]


def parse(text: str, extract: bool = False) -> Any:
    """The whole text, or one fence, as JSON; with ``extract``, else the only candidate in it; else ``MISSING``."""
    found = _values(text, extract)
    return found[0] if len(found) == 1 and not _holds(found[0], _REPEATS_A_KEY) else MISSING


def ambiguity(text: str, extract: bool) -> str | None:
    """Why ``parse`` gives nothing, if that is because the text can be read in more than one way."""
    found = _values(text, extract)
    if len(found) > 1:
        return f"it holds {len(found)} different JSON values; have the app give one"
    return "an object in it repeats a key" if found and _holds(found[0], _REPEATS_A_KEY) else None
