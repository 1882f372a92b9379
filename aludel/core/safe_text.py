"""Text for messages: safe to print, free of keys, and with a hint where a name is misspelt."""

import json
import os
import re
from collections.abc import Container, Iterable, Sequence
from functools import cache, reduce
from typing import Any

# Controls, line separators, direction overrides, surrogates, and the two characters that XML forbids besides.
UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
REDACTED = "[redacted]"
_KEY_WORD = "KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|(?<!BY)PASS$|_PWD?$"
_KEY_NAME = rf"(?:{_KEY_WORD})S?(?![A-Z])(?!.*_(?:FILE|PATH|DIR|UR[LI]|ENDPOINT|NAME|ID|LIMIT)$)"
# A URL's password follows the user's name, which is the group, or is in the query. A port is not one.
_URL_PASSWORD = r"""(://[^\s/:\[]*:)(?!\d+[/?',])[^\s"@]{1,2000}(?:@[^\s"/?@]*)*(?=@)|(?<=[?&;]password=)[^\s&;"']+"""
SHORTEST_KEY = 8  # A placeholder such as "x" is no secret, and hiding it would mangle answers.
CI_COMMAND = r"##(?=\w*\[)"  # CI runners obey ##[error] and its kin anywhere in a line.


def flatten(text: object, limit: int = 1000) -> str:
    """One line of at most ``limit`` characters that neither a terminal nor a CI runner acts on."""
    line = re.sub(CI_COMMAND, "## ", re.sub(UNPRINTABLE, " ", str(text)[: limit + 1]))
    if line.lstrip().startswith("::"):  # GitHub's commands, such as ::error::.
        line = line.replace("::", ": :", 1)
    return line if len(line) <= limit else line[: limit - 3] + "..."


def quote(name: object) -> str:
    return f"'{flatten(name, 80)}'"


def nearest(word: object, choices: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The choice that ``word`` is most likely a misspelling of. With a lower cutoff, minimum would suggest maximum."""
    from difflib import get_close_matches

    typed = str(word)[:80].lower()
    spellings = {choice.lower(): choice for choice in choices}
    return next((spellings[match] for match in get_close_matches(typed, spellings, 1, cutoff)), None)


def suggest(word: object, choices: Iterable[str]) -> str:
    """The end of a sentence that refuses ``word``: the nearest choice, or else the choices."""
    choices = list(choices)
    match = nearest(word, choices)
    return f"did you mean {quote(match)}?" if match else f"use one of: {flatten(', '.join(choices), 300)}."


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


@cache
def _is_named_like_a_key(name: str) -> bool:
    return re.search(_KEY_NAME, name.upper()) is not None


def _may_be_secret(value: str, longest_word: int) -> bool:
    """A word, a tag or a path is none, as in DB_PASSWORD=postgres or SORT_KEY=customer_email."""
    is_word = len(value) <= longest_word and re.fullmatch("[A-Za-z][a-z_. -]*|[A-Z_]*", value)
    if len(value) < SHORTEST_KEY or is_word:
        return False
    return not (re.fullmatch("<.*>", value) or os.path.exists(os.path.expanduser(value)))


def set_keys(named: Container[str | None] = ()) -> dict[str, str]:
    """Each key or URL's password that is set, with the name of its variable."""
    found: dict[str, str] = {}
    for name, value in os.environ.items():
        keys, longest_word = [value.strip()], 11
        if name in named or _is_named_like_a_key(name):
            if re.search(f"(?:{_KEY_WORD})S(?![A-Z])", name.upper()):  # It is a list, or a count such as MAX_TOKENS.
                keys = [key for key in re.split(r"""[\s,;"'\[\]]""", value) if not key.isdecimal()]
            if not re.search("API|TOKEN|SECRET|PASS|_PW", name.upper()):  # Most names that end in KEY are no login.
                longest_word = 23
        elif "://" in value and (in_url := re.search(_URL_PASSWORD, value)):
            keys = [in_url[0].removeprefix(in_url[1] or "")]
        else:
            continue
        found |= {key: name for key in keys if _may_be_secret(key, longest_word)}
    return found


def to_hide(secrets: Iterable[str] = (), shortest: int = SHORTEST_KEY) -> list[str]:
    """These secrets and the keys that are set, each as it is and as JSON would write it, the longest first."""
    found = set()
    for secret in (*secrets, *set_keys()):
        if len(secret) >= shortest:
            escaped = json.dumps(secret)[1:-1]
            found |= {secret, escaped, escaped.replace("/", "\\/")}
    return sorted(found, key=len, reverse=True)


def redact(text: str, secrets: Iterable[str] | None = None) -> str:
    """Hide what ``to_hide`` gave, or else the keys that are set, and the password of any URL."""
    for secret in to_hide() if secrets is None else secrets:
        text = text.replace(secret, REDACTED)
    return re.sub(_URL_PASSWORD, rf"\1{REDACTED}", text) if "://" in text else text


def redact_data(value: Any, secrets: Sequence[str]) -> Any:
    """JSON data with the ``secrets`` replaced, in keys too. Other URLs stay whole, since an answer may be one."""
    if isinstance(value, str):
        return reduce(lambda text, secret: text.replace(secret, REDACTED), secrets, value)
    if isinstance(value, dict):
        return {redact_data(key, secrets): redact_data(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_data(item, secrets) for item in value]
    return value
