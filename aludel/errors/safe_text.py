"""Small text helpers: ids, times, and text that is safe to print."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterable

dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode  # ASCII, so lone surrogates survive.
_canonical = json.JSONEncoder(separators=(",", ":"), check_circular=False, sort_keys=True).encode

# Controls, line separators, direction overrides, surrogates, and the two characters that XML forbids besides.
UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
_NEGATION = r"(?<![a-z])(?:not|no(?![a-z])|none|never|doesn|un(?=expect|want|accept)|incorrect|wrong|forbid|exclud)"
_OPPOSITES = (("min", "max"), ("input", "output"), ("output", "expected"), ("least", "most"), ("pass", "fail"))
REDACTED = "[redacted]"
CI_COMMAND = r"##(?=\w*\[)"  # CI runners obey ##[error] and its kin anywhere in a line.


def digest(value: object, length: int = 16) -> str:
    """An id for bytes or JSON data that is the same on every machine."""
    from hashlib import sha256  # Inline assertions need no ids, and so no OpenSSL.

    return sha256(value if isinstance(value, bytes) else _canonical(value).encode()).hexdigest()[:length]


def new_id() -> str:
    return os.urandom(8).hex()


def now() -> str:
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{nanoseconds // 1000:06}Z"


def printable(text: str) -> str:
    """Replace what a terminal or a parser would act on, but keep line breaks and tabs."""
    return re.sub(UNPRINTABLE, lambda m: m[0] if m[0] in "\n\t" else "\ufffd", text.replace("\r\n", "\n"))


def flatten(text: object, limit: int = 1000) -> str:
    """One line of at most ``limit`` characters that neither a terminal nor a CI runner acts on."""
    line = re.sub(CI_COMMAND, "## ", re.sub(UNPRINTABLE, " ", str(text)[: limit + 1]))
    return line if len(line) <= limit else line[: limit - 3] + "..."


def quote(name: object) -> str:
    return f"'{flatten(name, 80)}'"


def nearest(word: object, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    typed = str(word)[:80].lower()
    spellings = {choice.lower(): choice for choice in choices if not _are_opposites(typed, choice.lower())}
    return next((spellings[match] for match in get_close_matches(typed, spellings, 1, cutoff)), None)


def _are_opposites(one: str, other: str) -> bool:
    """Whether two names that look alike mean the reverse, so that neither is a hint for the other."""
    if bool(re.search(_NEGATION, one)) != bool(re.search(_NEGATION, other)):
        return True
    return any(
        first in a and second in b and second not in a and first not in b
        for first, second in _OPPOSITES
        for a, b in ((one, other), (other, one))
    )


def suggest(word: object, choices: Iterable[str]) -> str:
    """The end of a sentence that refuses ``word``: the nearest choice, or else the choices."""
    choices = list(choices)
    match = nearest(word, choices)
    return f"did you mean {quote(match)}?" if match else f"use one of: {flatten(', '.join(choices), 300)}."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Hide ``secrets``, and the value of every environment variable that is named like one."""
    named = (v.strip() for k, v in os.environ.items() if re.search("KEY|TOKEN(?!S|IZ)|SECRET|PASSWORD", k.upper()))
    for secret in sorted({*secrets, *(value for value in named if len(value) >= 8)}, key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return text


def describe(error: BaseException, located: bool = True) -> str:
    """An exception from user code, as the ``detail`` of an error."""
    from traceback import extract_tb, format_exception_only

    frames = extract_tb(error.__traceback__)[-1:] if located else []
    place = "".join(f" ({os.path.basename(frame.filename)}:{frame.lineno})" for frame in frames)
    return redact("".join(format_exception_only(error)).strip())[:4000] + place
