"""What several pages share: the frame, paging, and how runs are named and paired."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import TypeVar

from ...gates.runs import DecidedRun
from ...gates.sampling import without
from ...records.runs import RunHeader
from ...reports import sentences
from ...repository.stored_run import StoredRun, in_database
from .. import html
from ..page import Html, document, join, link, select, table, tag

T = TypeVar("T")
Query = Mapping[str, str]
A_PAGE = 50
# A history goes on when these keys change. Only ``version`` changes an answer, and that is what a history shows.
_INCIDENTAL_KEYS = (
    "name",
    "pricing",
    "timeout",
    "retries",
    "requests_per_minute",
    "api_key_env",
    "allow_truncated",
    "version",
)


def page(title: str, body: Iterable[str], *links: Html | None) -> Iterator[str]:
    return document(title, chain([tag("nav", link("All runs"), *links)], body))


def paginate(items: Iterable[T], what: str, query: Query, *parts: str) -> tuple[list[T], Html]:
    """Return the items of the page that the query asks for, and the links to the pages before and after."""
    given = query.get("skip", "")[:9]
    skip = int(given) if given.isdecimal() else 0
    found, links = list(islice(items, skip, skip + A_PAGE + 1)), []
    if skip:
        links.append(link(f"Newer {what}", *parts, **{**query, "skip": max(0, skip - A_PAGE)}))
    if len(found) > A_PAGE:
        links.append(link(f"Older {what}", *parts, **{**query, "skip": skip + A_PAGE}))
    return found[:A_PAGE], tag("nav", *links, aria_label=f"Pages of {what}") if links else Html()


def format_prompt(header: RunHeader) -> str:
    """Name the prompt's version. In a matrix, the prompt's label comes first."""
    version = f"v{header.prompt_version.version}"
    return f"{header.prompt_label} {version}" if header.matrix else version


def _format_name(run: StoredRun) -> str:
    return f"{run.header.suite.name} {run.id[:8]}, prompt {format_prompt(run.header)}"


def _format_details(run: StoredRun) -> str:
    header = run.header
    about = [
        html.format_revision(header),
        html.format_provider(header.provider),
        sentences.moment(run.started_at),
        *header.tags,
    ]
    return ", ".join(filter(None, about))


def format_run(run: StoredRun) -> str:
    return f"{_format_name(run)} ({_format_details(run)})"


def link_run(run: StoredRun) -> Html:
    return join([link(_format_name(run), "run", run.id), f" ({_format_details(run)})"])


def run_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """Make a table that scrolls sideways rather than break an id in the middle."""
    return tag("div", table(columns, rows), class_="scrolls")


def is_whole(run: StoredRun) -> bool:
    return run.completed_at is not None and not run.header.selection


def same_branch(one: RunHeader, other: RunHeader) -> bool:
    """Whether ``other`` belongs to the branch of ``one``. A run with no commit belongs to every branch."""
    if other.git is None:
        return True
    return one.git is not None and one.git["branch"] == other.git["branch"]


def same_provider(one: RunHeader, other: RunHeader) -> bool:
    """Compare only what can change an answer, except that the providers of a matrix are kept apart."""
    if one.matrix and other.matrix and one.provider.name != other.provider.name:
        return False
    if one.provider_spec and other.provider_spec:
        return without(one.provider_spec, *_INCIDENTAL_KEYS) == without(other.provider_spec, *_INCIDENTAL_KEYS)
    return replace(one.provider, id="") == replace(other.provider, id="")  # A merged run has no spec.


def same_prompt(one: RunHeader, other: RunHeader) -> bool:
    """Whether two runs have the same prompt, in any version. The prompts of a matrix are kept apart."""
    if one.prompt_version.id == other.prompt_version.id:
        return True
    if one.matrix and other.matrix and one.prompt_label != other.prompt_label:
        return False
    return one.prompt_version.prompt_id == other.prompt_version.prompt_id


def compare_form(offered: Iterable[DecidedRun], baseline: DecidedRun | None, run: DecidedRun) -> Html:
    """Make the form that picks two runs. It lists only the ``offered`` and the chosen ones, to stay small."""
    listed = [*offered, run]
    if baseline:
        listed.append(baseline)
    listed.sort(key=lambda one: in_database(one).key, reverse=True)
    choices = {one.id: f"{html.format_status(one)}: {format_run(in_database(one))}" for one in listed}
    older = select("Baseline", "baseline", {"": "The run before it", **choices}, baseline.id if baseline else "")
    return tag("form", select("Run", "run", choices, run.id), older, tag("button", "Compare"), action="/compare")
