"""Find JSON in what a model wrote."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from ..errors import NotMeasured

MISSING: Any = object()
_MAX_FALSE_STARTS = 10_000
_START = re.compile(r'\{\s*["}]|\[\s*(?:[-\d"\[\]{]|true|false|null)')
_FENCE = re.compile(r"(`{3,8}|~{3,8})(?:[ \t]*[A-Za-z][\w+-]*[ \t]*(?=[\r\n{\[]))?(.*)\1", re.DOTALL)
_TOO_DEEP = "resource_limit", "Output is nested too deeply to read as JSON"

# NaN and Infinity are read as MISSING, so that the value around them can be passed over whole.
_DECODER = json.JSONDecoder(parse_constant=lambda _: MISSING)


def _is_json(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is not MISSING and all(map(_is_json, items))


def embedded(text: str, decoder: json.JSONDecoder = _DECODER) -> Iterator[tuple[int, int, Any]]:
    """The start, end and value of each outermost object or array. The parts of a broken one are not offered."""
    position = false_starts = 0
    while match := _START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, match.start())
        except RecursionError:
            raise NotMeasured(*_TOO_DEEP) from None
        except ValueError as error:
            position = max(getattr(error, "pos", 0), match.start() + 1)
            false_starts += 1
            if false_starts > _MAX_FALSE_STARTS:
                raise NotMeasured("resource_limit", "Output has too many stray brackets to search for JSON") from None
        else:
            yield match.start(), position, value


def parse(text: str, extract: bool = False) -> Any:
    """The whole text, or one fence, as JSON; with ``extract``, else the longest value in it; else ``MISSING``."""
    fence = _FENCE.fullmatch(text.strip())
    try:
        try:
            found = [_DECODER.decode(fence[2] if fence else text)]
        except ValueError:
            spans = sorted(embedded(text), key=lambda span: span[0] - span[1]) if extract else []
            found = [value for _, _, value in spans]
        return next(filter(_is_json, found), MISSING)
    except RecursionError:
        raise NotMeasured(*_TOO_DEEP) from None
