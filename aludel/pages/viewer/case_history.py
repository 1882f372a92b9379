"""How one case went in each run of its suite, provider and prompt."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from ...core.safe_text import flatten, plural
from ...gates.pairing import UNKNOWN, digests_of, was_edited
from ...gates.sampling import result_of
from ...reports import sentences
from ...repository import catalog, runs
from ...repository.stored_run import StoredRun
from ..page import Html, badge, join, link, note, table, tag
from .parts import Query, paged, prompt_name, same_prompt, same_provider

_COLUMNS = ("Status", "Run", "Commit", "Prompt", "Started", "Reason")


class _Step(NamedTuple):
    """The case in one run."""

    run: StoredRun
    case_id: str
    mark: str
    reason: str
    is_edited: bool  # Since the run before that had it.

    def link(self) -> Html:
        return link(self.run.id[:8], "case", run=self.run.id, id=self.case_id)

    def named(self) -> Html:
        git, moment = self.run.header.git, sentences.moment(self.run.started_at)
        return join(["run ", self.link(), f" (commit {sentences.commit(git)}, {moment})" if git else f" ({moment})"])

    def row(self, shown: StoredRun) -> tuple[object, ...]:
        header = self.run.header
        return (
            join([badge(self.mark), " ", badge("edited") if self.is_edited else None]),
            tag("b", "This run") if self.run.id == shown.id else self.link(),
            sentences.commit(header.git) if header.git else "",
            prompt_name(header),
            sentences.moment(self.run.started_at),
            self.reason,
        )


def _steps(related: list[StoredRun], case_id: str) -> Iterator[_Step]:
    """One for each of these runs that has the case. Only that case is read, and each set of cases is searched once."""
    positions: dict[int, int | None] = {}
    likely = 0
    before: tuple[int, ...] = (UNKNOWN, UNKNOWN, UNKNOWN)
    for run in related:
        if run.cases.key not in positions:
            positions[run.cases.key] = catalog.position_of(run.db, run.cases, case_id, likely)
        if (position := positions[run.cases.key]) is None:
            continue
        row = run.row(position)
        result, digests = result_of(row, run.header.sampling), digests_of(row.case, run.header.is_log)
        is_edited = was_edited(before, digests)
        is_replayed = any(attempt.replayed for attempt in result.planned_attempts)  # The app did not run.
        mark = "REPLAYED" if is_replayed else sentences.mark(result)
        yield _Step(run, case_id, mark, flatten(sentences.reason(result), 200), is_edited)
        likely, before = position, digests


def _describe_streak(steps: list[_Step]) -> Iterator[object]:
    """Say how the case stands, from its steps, newest first. One that measured nothing starts and ends no streak."""
    measured = [step for step in steps if step.mark in ("PASS", "FAIL", "KNOWN")]
    if not measured:
        yield "No run has measured it."
        return
    failing = list(takewhile(lambda step: step.mark != "PASS", measured))
    if not failing:
        yield from ("It passed when it was last measured, in ", measured[0].named(), ".")
    else:
        yield from (tag("b", "Failing since "), failing[-1].named(), f": {plural(len(failing), 'run')} in a row.")
        if len(failing) == len(measured):
            yield " It passed in no stored run of this provider and prompt."
        else:
            passed = measured[len(failing)]
            yield from (" It last passed in ", passed.named(), ".")
            if any(step.is_edited and step.run.key > passed.run.key for step in steps):
                yield " The case has been edited since."
    if later := sum(step.run.key > measured[0].run.key for step in steps):
        yield f" {plural(later, 'later run')} did not measure it."


def render(run: StoredRun, case_id: str, query: Query) -> tuple[Html, Html]:
    """A paragraph on since when the case has been failing, and the section that lists its runs."""
    header = run.header
    related = [
        one
        for one in runs.stored(run.db)
        if one.header.suite == header.suite and same_provider(one.header, header) and same_prompt(one.header, header)
    ]
    steps = list(_steps(related[::-1], case_id))[::-1]
    shown, others = paged(steps, "runs", query, "case")
    scope = "The runs of this suite, provider and prompt, newest first."
    if without_it := len(related) - len(steps):
        scope += f" {plural(without_it, 'other run')} did not include the case."
    rows = table(_COLUMNS, (step.row(run) for step in shown), stacks=False)
    section = tag("section", tag("h2", "History"), note(scope), rows, others, id="history")
    return tag("p", *_describe_streak(steps), " ", tag("a", "See its history", href="#history"), id="since"), section
