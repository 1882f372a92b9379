"""What the viewer's pages share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import TypeVar

from ..reports import html, sentences
from ..reports.page import Html, document, link, select, tag
from ..repository import runs
from ..repository.database import Database
from ..repository.stored_run import StoredRun

T = TypeVar("T")
Query = Mapping[str, str]
A_PAGE = 50


def page(title: str, body: Iterable[str], *links: Html | None) -> Iterator[str]:
    return document(title, chain([tag("nav", link("All runs"), *links)], body))


def paged(items: Iterable[T], what: str, query: Query, *parts: str) -> tuple[list[T], Html]:
    """The items of the page that the query asks for, and the links to the pages before and after."""
    given = query.get("skip", "")[:9]
    skip = int(given) if given.isdecimal() else 0
    found, links = list(islice(items, skip, skip + A_PAGE + 1)), []
    if skip:
        links.append(link(f"Newer {what}", *parts, **{**query, "skip": max(0, skip - A_PAGE)}))
    if len(found) > A_PAGE:
        links.append(link(f"Older {what}", *parts, **{**query, "skip": skip + A_PAGE}))
    return found[:A_PAGE], tag("nav", *links, aria_label=f"Pages of {what}") if links else Html()


def label(run: StoredRun) -> str:
    header = run.header
    about = [html.provider(header["provider"]), f"prompt v{header['prompt_version']['version']}"]
    about += [sentences.moment(run.started_at), *header.get("tags", ())]
    return f"{header['suite']['name']} {run.id[:8]} ({', '.join(about)})"


def is_whole(run: StoredRun) -> bool:
    return run.completed_at is not None and not run.header["selection"]


def one_before(db: Database, run: StoredRun) -> StoredRun | None:
    """The last run of its suite before it; a whole one, if there is any."""
    earlier = [one for one in runs.stored(db) if one.key < run.key and one.header["suite"] == run.header["suite"]]
    return next(filter(is_whole, earlier), earlier[0] if earlier else None)


def compare_form(db: Database, baseline: StoredRun | None, run: StoredRun) -> Html:
    choices = {one.id: label(one) for one in runs.stored(db)}
    older = select(
        "Baseline", "baseline", {"": "The run before it in its suite", **choices}, baseline.id if baseline else ""
    )
    return tag("form", select("Run", "run", choices, run.id), older, tag("button", "Compare"), action="/compare")
