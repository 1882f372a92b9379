"""What several pages share: the frame, paging, and how runs are named and paired."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import TypeVar

from ...gates.sampling import without
from ...records.runs import RunHeader
from ...reports import sentences
from ...repository import runs
from ...repository.database import Database
from ...repository.stored_run import StoredRun
from .. import html
from ..page import Html, document, link, select, tag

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


def prompt_name(header: RunHeader) -> str:
    """The prompt's version; in a matrix, after the name that tells its cells apart."""
    version = f"v{header.prompt_version.version}"
    return f"{header.prompt_label} {version}" if header.matrix else version


def label(run: StoredRun) -> str:
    header = run.header
    about = [html.provider(header.provider), f"prompt {prompt_name(header)}"]
    about += [sentences.moment(run.started_at), *header.tags]
    return f"{header.suite.name} {run.id[:8]} ({', '.join(about)})"


def is_whole(run: StoredRun) -> bool:
    return run.completed_at is not None and not run.header.selection


def same_provider(one: RunHeader, other: RunHeader) -> bool:
    """A new ``version`` of an app has another id, but is the same provider."""
    if one.provider_spec and other.provider_spec:
        return without(one.provider_spec, "version") == without(other.provider_spec, "version")
    return one.provider.id == other.provider.id


def same_prompt(one: RunHeader, other: RunHeader) -> bool:
    """Any version of it will do, except that the prompts of a matrix are kept apart."""
    if one.prompt_version.id == other.prompt_version.id:
        return True
    if one.matrix and other.matrix and one.prompt_label != other.prompt_label:
        return False
    return one.prompt_version.prompt_id == other.prompt_version.prompt_id


def compare_form(db: Database, baseline: StoredRun | None, run: StoredRun) -> Html:
    choices = {one.id: label(one) for one in runs.stored(db)}
    older = select("Baseline", "baseline", {"": "The run before it", **choices}, baseline.id if baseline else "")
    return tag("form", select("Run", "run", choices, run.id), older, tag("button", "Compare"), action="/compare")
