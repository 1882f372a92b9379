"""The frame of every HTML page, and a way to build its parts in which text is escaped unless it is ``Html``."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from urllib.parse import quote, urlencode

from ..reports.escaping import escape_markup
from .script import SCRIPT

STYLE = """
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b1f24; --dim: #57606a; --line: #d5dae0;
  --good: #116329; --bad: #b3212b; --unsure: #7a4e00; --link: #0a58b5; --marked: #ffd9d6; }
@media (prefers-color-scheme: dark) { :root { --page: #0f1216; --card: #181d23; --ink: #e6e9ed; --dim: #9aa4b0;
  --line: #333b45; --good: #62d17a; --bad: #ff8e88; --unsure: #e6b950; --link: #7ab8ff; --marked: #6b2320; } }
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 68rem; margin: auto; padding: 1rem 1rem 3rem; overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; margin: .6rem 0 0; }
h2 { font-size: 1.15rem; margin: 1.8rem 0 .5rem; }
h3 { font-size: .85rem; margin: .8rem 0 .2rem; color: var(--dim); }
p { margin: .4rem 0; }
a { color: var(--link); }
nav, form, .filter, .legend { display: flex; flex-wrap: wrap; gap: .5rem 1.2rem; align-items: center; margin: .5rem 0; }
input, select, button { font: inherit; padding: .3rem .5rem; max-width: 100%; }
input::placeholder { color: var(--dim); }
label, form > span { max-width: 100%; }
:focus-visible { outline: 2px solid var(--link); outline-offset: -2px; }
.dim { color: var(--dim); }
.good { color: var(--good); } .bad { color: var(--bad); } .unsure { color: var(--unsure); }
.badge { font-weight: 600; } .badge, .whole { white-space: nowrap; }
.grid { display: grid; gap: .7rem; margin: .8rem 0; grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)); }
.wide { grid-template-columns: repeat(auto-fit, minmax(min(19rem, 100%), 1fr)); }
.card, .case, table, pre { background: var(--card); border: 1px solid var(--line); border-radius: 6px; }
.card { padding: .6rem .8rem; } .card h2, .card > h3:first-child { margin-top: 0; }
.card strong { display: block; font-size: 1.4rem; } .card > .dim { font-size: .85rem; }
.alarm { margin: .8rem 0; border-color: var(--bad); border-left-width: 5px; }
table { width: 100%; border-spacing: 0; margin: .4rem 0; }
th, td { text-align: left; vertical-align: top; padding: .35rem .7rem; }
th, td { overflow-wrap: break-word; } td.long { overflow-wrap: anywhere; }
td div { min-width: 3em; } .scrolls { overflow-x: auto; }
.fields table { table-layout: fixed; } .fields th:first-child { width: 7rem; }
.fields .badge { white-space: normal; } .fields th:nth-child(2) { width: 18%; }
th { font-size: .85rem; color: var(--dim); } td { border-top: 1px solid var(--line); }
pre { margin: .2rem 0; padding: .5rem .7rem; white-space: pre-wrap; background: var(--page); max-height: 26rem;
  overflow: auto; font: 13px/1.5 ui-monospace, monospace; position: relative; }
mark { background: var(--marked); color: inherit; font-weight: 700; }
.case { margin: .35rem 0; }
.turn, .inner { margin: .5rem 0; padding-left: .7rem; border-left: 3px solid var(--line); }
.turn.faulty { border-color: var(--bad); }
summary { cursor: pointer; padding: .45rem .7rem; } div.case { padding: .45rem .7rem .45rem 1.75rem; }
summary > .badge:first-child, div.case > .badge:first-child { display: inline-block; min-width: 4.6rem; }
.case b { margin-right: .6rem; } .cell { display: inline-block; min-width: 6.2rem; color: var(--dim); }
.packed:before { content: "The page's script unpacks these details."; }
.attempt { border-top: 1px solid var(--line); } .attempt > summary { padding: .2rem 0; }
h3 + pre + .attempt { margin-top: .6rem; }
ins, del { text-decoration: none; font-weight: 700; border-bottom: 2px solid; } del { text-decoration: line-through; }
details > div { padding: 0 .8rem .7rem; }
svg { display: block; width: 100%; max-width: 26rem; } svg text { fill: var(--dim); font-size: 13px; }
svg a { color: inherit; }
svg line { stroke: var(--line); } svg polyline { fill: none; stroke: currentColor; stroke-width: 2; }
svg .mark { fill: currentColor; font-size: 15px; }
.s0 { color: var(--link); } .s1 { color: var(--unsure); } .s2 { color: var(--good); } .s3 { color: var(--bad); }
.s4 { color: var(--dim); }
main, .card { container-type: inline-size; }
@container (min-width: 20rem) { .card.long { grid-column: span 2; } }
@container (min-width: 42rem) { .wide:has(> :nth-child(4):last-child) { grid-template-columns: 1fr 1fr; } }
@container (min-width: 46.01rem) and (max-width: 62rem) {
  table:has(th:nth-child(7)) :is(th, td) { padding: .35rem .3rem; font-size: .8rem; }
}
@container (max-width: 46rem) {
  .scrolls :is(th, td) { padding: .35rem .3rem; font-size: .8rem; } .scrolls td div { min-width: 0; }
  .scrolls td.long { min-width: 5rem; }
  .stacks thead { display: none; } .stacks, .stacks tbody, .stacks tr { display: block; }
  .stacks tr { padding: .4rem 0; } .stacks tr + tr { border-top: 1px solid var(--line); }
  .stacks td { display: grid; grid-template-columns: minmax(6.5rem, 25%) minmax(0, 1fr); border: 0;
    padding: .05rem .7rem; gap: .5rem; }
  .stacks td:has(div:empty) { display: none; }
  .stacks td:before { content: attr(data-name); color: var(--dim); }
}
"""

_LOOKS = {  # A status, its colour and its sign. Any other is unsure.
    **dict.fromkeys(("pass", "passed", "completed", "improved", "match", "won"), ("good", "\u2713")),
    **dict.fromkeys(("fail", "failed", "regressed", "differs", "broken", "forbidden match"), ("bad", "\u2717")),
    **dict.fromkeys(("lost", "fell", "at fault"), ("bad", "\u2717")),
    **dict.fromkeys(("no_clear_change", "tied"), ("unsure", "=")),
    "running": ("unsure", "\u2026"),
}


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


CONTENT_POLICY = (
    f"default-src 'none'; style-src {_hash(STYLE)}; script-src {_hash(SCRIPT)};"
    " img-src data:; base-uri 'none'; form-action 'self'"
)


Span = tuple[int, int]  # Where a part of a text starts and ends.


class Html(str):
    """Markup that aludel made."""


def join(children: Iterable[object]) -> Html:
    present = [child for child in children if child is not None]
    return Html("".join(child if isinstance(child, Html) else escape_markup(child) for child in present))


def tag(element: str, /, *children: object, **attributes: object) -> Html:
    """Build an element. ``class_`` is the attribute ``class``, and ``aria_label`` is ``aria-label``."""
    listed = ""
    for key, value in attributes.items():
        listed += f' {key.strip("_").replace("_", "-")}="{escape_markup(value)}"'
    return Html(f"<{element}{listed}>" + ("" if element == "input" else f"{join(children)}</{element}>"))


def badge(status: str) -> Html:
    """Show a status as a sign and a word, so that it can be read without colour."""
    tone, sign = _LOOKS.get(status.lower(), ("unsure", "!"))
    words = status.lower().replace("_", " ")
    return tag("span", tag("span", sign, aria_hidden="true"), f" {words}", class_=f"badge {tone}")


def address(*parts: str, **query: object) -> str:
    """Build the URL of a page of the viewer."""
    given = urlencode({key: value for key, value in query.items() if value}, errors="replace")
    return "/" + "/".join(quote(part, safe="", errors="replace") for part in parts) + (f"?{given}" if given else "")


def link(text: object, *parts: str, **query: object) -> Html:
    return tag("a", text, href=address(*parts, **query))


def separated(items: Iterable[object], separator: str = " \u00b7 ") -> Html:
    return Html(separator.join(join([item]) for item in items))


def note(text: str) -> Html:
    """Make a paragraph in dim text."""
    return tag("p", text, class_="dim")


def facts(items: Iterable[object]) -> Html:
    return note(separated(items))


def select(label: str, name: str, choices: Mapping[str, str], chosen: str | None = None) -> Html:
    options = (
        tag("option", text, value=value, **({"selected": ""} if value == chosen else {}))
        for value, text in choices.items()
    )
    # With autocomplete, the browser's Back would restore the choice but not the rows.
    menu = tag("select", *options, name=name, id=name, autocomplete="off")
    return tag("span", tag("label", label, for_=name), " ", menu)


def text_block(heading: str, text: str, marked: Iterable[Span] = (), is_at_fault: bool = False) -> Html:
    title = heading[:1].upper() + heading[1:] + ("" if text.strip() else " (blank)")
    return join([tag("h3", title, *([" ", badge("at fault")] if is_at_fault else [])), preformatted(text, marked)])


def preformatted(text: str, marked: Iterable[Span] = ()) -> Html:
    parts, done = ["\n"], 0  # pre drops one newline.
    for start, end in sorted(marked):
        if end > done:
            parts += [text[done:start], tag("mark", text[max(start, done) : end])]
            done = end
    return tag("pre", *parts, text[done:])


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], stacks: bool = True) -> Html:
    """On a phone, a table ``stacks`` its cells, each under its column's name; or else it scrolls sideways."""

    def cell(name: str, value: object) -> Html:
        if not stacks and type(value) is str:  # A narrow column may break a name after an underscore.
            value = Html(escape_markup(value).replace("_", "_<wbr>"))
        content = tag("div", "\u2013" if value is None else value)
        if re.search(r"\S{21}", re.sub("<[^>]*>", " ", content)):  # Only a word this long may break in the middle.
            return tag("td", content, data_name=name, class_="long")
        return tag("td", content, data_name=name)

    head = tag("thead", tag("tr", *(tag("th", column, scope="col") for column in columns)))
    body = tag("tbody", *(tag("tr", *map(cell, columns, row)) for row in rows))
    if stacks:
        return tag("table", head, body, class_="stacks")
    return tag("div", tag("table", head, body), class_="scrolls")


def document(title: str, body: Iterable[str]) -> Iterator[str]:
    yield (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{CONTENT_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"{tag('title', title)}<style>{STYLE}</style></head><body><main>\n"
    )
    yield from body
    yield f"</main><script>{SCRIPT}</script></body></html>\n"
