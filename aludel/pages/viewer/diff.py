"""The difference between two texts: by lines, and within changed lines by words."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from ..page import Html, tag

_AROUND = 3  # Unchanged lines shown on each side of a change.
_MAX_PAIRS = 1_000_000  # Past this product of lengths, the search for the best match is too slow for a page.


def _matcher(old: Sequence[str], new: Sequence[str]) -> SequenceMatcher[str]:
    return SequenceMatcher(None, old, new, autojunk=len(old) * len(new) > _MAX_PAIRS)


def _changed(old: str, new: str) -> tuple[list[object], list[object]]:
    """The pieces of both lines, with the words that differ marked."""
    before, after = (re.findall(r"\S+\s*|\s+", line) for line in (old, new))
    if len(before) * len(after) > 100 * _MAX_PAIRS:
        return [old], [new]
    removed: list[object] = []
    added: list[object] = []
    for kind, start, stop, new_start, new_stop in _matcher(before, after).get_opcodes():
        gone, come = "".join(before[start:stop]), "".join(after[new_start:new_stop])
        removed.append(tag("del", gone) if gone and kind != "equal" else gone)
        added.append(tag("ins", come) if come and kind != "equal" else come)
    return removed, added


def _lines(old: Sequence[str], new: Sequence[str]) -> Iterator[Html]:
    for number, group in enumerate(_matcher(old, new).get_grouped_opcodes(_AROUND)):
        if number or group[0][1]:
            yield tag("span", "  \u2026\n", class_="dim")
        for kind, start, stop, new_start, new_stop in group:
            if kind == "equal":
                yield from (tag("span", f"  {line}\n", class_="dim") for line in old[start:stop])
                continue
            for step in range(max(stop - start, new_stop - new_start)):
                was, now = start + step < stop, new_start + step < new_stop
                removed, added = _changed(old[start + step] if was else "", new[new_start + step] if now else "")
                if was:
                    yield tag("span", "- ", *removed, "\n", class_="bad")
                if now:
                    yield tag("span", "+ ", *added, "\n", class_="good")


def diff(old: str, new: str) -> Html:
    return tag("pre", *_lines(old.split("\n"), new.split("\n")))
