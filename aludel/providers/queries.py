"""Keep the query of an address out of storage, since it may hold a login. A digest is stored in its place."""

import re

from ..core import templates
from .digests import digest

HIDDEN = "aludel-hidden-"
SECRET_NAME = "(?i)key|token|secret|pass|pwd|sig|auth|cred|cookie|session"
_whole: dict[str, str] = {}  # Each address that this process has read, by its stand-in.


def _private(url: str) -> list[str]:
    """Return the query's pairs, except those that are only a placeholder, and Azure's ``api-version``."""
    pairs = filter(None, url.partition("?")[2].split("&"))
    return [p for p in pairs if not (p.startswith("api-version=") or templates.sole_name(p.partition("=")[2]))]


def stored(url: str) -> str:
    if HIDDEN in url or not (private := _private(url)):
        return url
    address, _, query = url.partition("?")
    kept = [pair for pair in query.split("&") if pair not in private]
    stand_in = address + "?" + "&".join([*kept, HIDDEN + digest(url)])
    _whole[stand_in] = url
    return stand_in


def whole(url: str) -> str:
    """The address that a stand-in is for, if this process has read it."""
    return _whole.get(url, url)


def secrets(url: str) -> list[str]:
    """What to hide where a server repeats the address. Not every value: ``topic=shipping`` would mangle answers."""
    pairs = [pair.partition("=") for pair in _private(url)]
    return [*map("".join, pairs), *(value for name, _, value in pairs if re.search(SECRET_NAME, name))]
