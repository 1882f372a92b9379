"""The frame of every HTML page, and a way to build its parts in which text is escaped unless it is ``Html``."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from urllib.parse import quote, urlencode

from .assets import SCRIPT, STYLE
from .escaping import markup

MAX_TEXT = 20_000
_LOOKS = {  # A status, its colour and its sign. Any other is unsure.
    **dict.fromkeys(("pass", "passed", "completed", "improved", "match"), ("good", "\u2713")),
    **dict.fromkeys(("fail", "failed", "regressed", "differs", "broken"), ("bad", "\u2717")),
    "no_clear_change": ("unsure", "="),
    "running": ("unsure", "\u2026"),
}


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


CONTENT_POLICY = (
    f"default-src 'none'; style-src {_hash(STYLE)}; script-src {_hash(SCRIPT)};"
    " img-src data:; base-uri 'none'; form-action 'self'"
)


class Html(str):
    """Markup that aludel made."""


def join(children: Iterable[object]) -> Html:
    return Html("".join(child if isinstance(child, Html) else markup(child) for child in children if child is not None))


def tag(element: str, /, *children: object, **attributes: object) -> Html:
    """``class_`` is the attribute ``class``, and ``aria_label`` is ``aria-label``."""
    listed = "".join(f' {key.strip("_").replace("_", "-")}="{markup(value)}"' for key, value in attributes.items())
    return Html(f"<{element}{listed}>" + ("" if element == "input" else f"{join(children)}</{element}>"))


def badge(status: str) -> Html:
    """A status as a sign and a word, so that colour only repeats it."""
    tone, sign = _LOOKS.get(status.lower(), ("unsure", "!"))
    return tag(
        "span", tag("span", sign, aria_hidden="true"), f" {status.lower().replace('_', ' ')}", class_=f"badge {tone}"
    )


def address(*parts: str, **query: object) -> str:
    """A page of the viewer."""
    given = urlencode({key: value for key, value in query.items() if value}, errors="replace")
    return "/" + "/".join(quote(part, safe="", errors="replace") for part in parts) + (f"?{given}" if given else "")


def link(text: object, *parts: str, **query: object) -> Html:
    return tag("a", text, href=address(*parts, **query))


def separated(items: Iterable[object], separator: str = " \u00b7 ") -> Html:
    return Html(separator.join(join([item]) for item in items))


def facts(items: Iterable[object]) -> Html:
    return tag("p", separated(items), class_="dim")


def select(label: str, name: str, choices: Mapping[str, str], chosen: str | None = None) -> Html:
    options = (
        tag("option", text, value=value, **({"selected": ""} if value == chosen else {}))
        for value, text in choices.items()
    )
    menu = tag(
        "select", *options, name=name, id=name, autocomplete="off"
    )  # Or Back would restore it, but not the rows.
    return tag("span", tag("label", label, for_=name), " ", menu)


def text_block(heading: str, text: str, whole: bool = False) -> Html:
    title = heading[:1].upper() + heading[1:] + ("" if text.strip() else " (blank)")
    return join([tag("h3", title), preformatted(text, whole)])


def preformatted(text: str, whole: bool = False) -> Html:
    if len(text) > MAX_TEXT and not whole:
        text = f"{text[:MAX_TEXT]}\n[{len(text) - MAX_TEXT:,} more characters are in an export of the run]"
    return tag("pre", "\n" + text)  # pre drops one newline.


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], stacks: bool = True) -> Html:
    """On a phone, a table ``stacks`` its cells, each under its column's name; or else it scrolls sideways."""

    def cell(name: str, value: object) -> Html:
        return tag("td", tag("div", "\u2013" if value is None else value), data_name=name)

    head = tag("thead", tag("tr", *(tag("th", column, scope="col") for column in columns)))
    body = tag("tbody", *(tag("tr", *map(cell, columns, row)) for row in rows))
    return (
        tag("table", head, body, class_="stacks") if stacks else tag("div", tag("table", head, body), class_="scrolls")
    )


def document(title: str, body: Iterable[str]) -> Iterator[str]:
    yield (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{CONTENT_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"{tag('title', title)}<style>{STYLE}</style></head><body><main>\n"
    )
    yield from body
    yield f"</main><script>{SCRIPT}</script></body></html>\n"
