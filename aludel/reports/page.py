"""The frame of every HTML page, and a way to build its parts in which text is escaped unless it is ``Html``."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

from .assets import SCRIPT, STYLE
from .escaping import markup

_LOOKS = {  # A status, its colour and its sign. Any other is unsure.
    **dict.fromkeys(("pass", "passed", "completed", "improved", "match"), ("good", "\u2713")),
    **dict.fromkeys(("fail", "failed", "regressed", "differs"), ("bad", "\u2717")),
    "no_clear_change": ("unsure", "="),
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


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """Each cell carries its column's name, which the style sheet shows when a phone stacks them."""
    head = tag("tr", *(tag("th", column, scope="col") for column in columns))
    body = (
        tag(
            "tr",
            *(
                tag("td", tag("div", "\u2013" if cell is None else cell), data_name=name)
                for name, cell in zip(columns, row, strict=True)
            ),
        )
        for row in rows
    )
    return tag("table", tag("thead", head), tag("tbody", *body))


def document(title: str, body: Iterable[str]) -> Iterator[str]:
    yield (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{CONTENT_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"{tag('title', title)}<style>{STYLE}</style></head><body><main>\n"
    )
    yield from body
    yield f"</main><script>{SCRIPT}</script></body></html>\n"
