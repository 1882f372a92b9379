"""How one case went in each run of its suite, provider and prompt."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from ...core.safe_text import flatten, plural
from ...gates.pairing import UNKNOWN, digests_of, was_edited
from ...gates.sampling import result_of
from ...records.results import CaseResult
from ...reports import comparisons, sentences
from ...repository import catalog, runs
from ...repository.stored_run import StoredRun
from ...runner.earlier_runs import runs_of_suite
from .. import html
from ..page import Html, badge, join, link, note, separated, tag
from .parts import Query, format_prompt, paginate, run_table, same_branch, same_prompt, same_provider

_COLUMNS = ("Status", "Run", "Commit", "Prompt", "Started", "Reason")
_HEALTHY = {"PASS": "It passed in this run.", "CLEARED": "It did not pass at first, but more attempts cleared it."}
_MEASURED = (*_HEALTHY, "FAIL", "KNOWN")


class _Step(NamedTuple):
    """The case in one run."""

    run: StoredRun
    case_id: str
    mark: str
    reason: str
    digests: tuple[int, ...]
    is_edited: bool  # Since the run before that had it.

    def link(self) -> Html:
        return link(self.run.id[:8], "case", run=self.run.id, id=self.case_id)

    def describe(self) -> Html:
        about = sentences.moment(self.run.started_at)
        if self.run.header.git:
            about = f"commit {html.format_revision(self.run.header)}, {about}"
        return join(["run ", self.link(), f" ({about})"])

    def build_row(self, shown: StoredRun) -> tuple[object, ...]:
        header = self.run.header
        return (
            join([badge(self.mark), " ", badge("edited") if self.is_edited else None]),
            tag("b", "This run") if self.run.id == shown.id else self.link(),
            html.format_revision(header),
            format_prompt(header),
            sentences.moment(self.run.started_at),
            self.reason,
        )


def _choose_mark(run: StoredRun, result: CaseResult) -> str:
    if any(attempt.replayed for attempt in result.planned_attempts):  # The app did not run.
        return "REPLAYED"
    was_tried_again = result.confirming_attempts and not result.passed  # Only then is the run's outcome read.
    if was_tried_again and result.test_case_id in comparisons.find_cleared(runs.get(run.db, run.id)):
        return "CLEARED"
    return sentences.mark(result)


def _read_steps(related: list[StoredRun], case_id: str) -> Iterator[_Step]:
    """Read the case from each run that has it. No other case is read, and each set of cases is searched once."""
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
        mark = _choose_mark(run, result)
        yield _Step(run, case_id, mark, flatten(sentences.reason(result), 200), digests, is_edited)
        likely, before = position, digests


def _sort_by_commit(steps: list[_Step]) -> list[_Step]:
    """Sort steps, newest first, so that a new run of an old commit stands beside that commit's first run."""
    first_runs: dict[str, int] = {}
    places = {}
    for run in (step.run for step in reversed(steps)):
        commit = run.header.git["commit"] if run.header.git else run.id
        places[run.id] = first_runs.setdefault(commit, run.key), run.key
    return sorted(steps, key=lambda step: places[step.run.id], reverse=True)


def _format_streak(state: str, streak: list[_Step]) -> Html:
    return join([tag("b", f"{state} since "), streak[-1].describe(), f": {plural(len(streak), 'run')} in a row."])


def _describe_streak(steps: list[_Step]) -> Iterator[str]:
    """Say how the case stands in the first of these steps. An error starts and ends no streak of failures."""
    current = steps[0]
    measured = [step for step in steps if step.mark in _MEASURED]
    if current.mark == "ERROR":
        unmeasured = takewhile(lambda step: step.mark not in _MEASURED, steps)
        yield _format_streak("Erroring", [step for step in unmeasured if step.mark == "ERROR"])
    elif current.mark not in _MEASURED:
        yield "This run did not measure it."
    if not measured:
        yield "No earlier run measured it."
        return
    failing = list(takewhile(lambda step: step.mark not in _HEALTHY, measured))
    if current.mark in _HEALTHY:
        yield _HEALTHY[current.mark]
        return
    if failing:
        yield _format_streak("Failing", failing)
    if len(failing) == len(measured):
        yield f"It passed in no earlier run{' on this branch' if current.run.header.git else ''}."
        return
    passed = measured[len(failing)]
    yield join(["It last passed in ", passed.describe(), "."])
    if was_edited(passed.digests, current.digests):
        yield "The case has been edited since."


def _describe_branch(run: StoredRun, steps: list[_Step]) -> Iterator[str]:
    """Describe the streak that ends with this run on its own branch, and where the branch stands now."""
    branch = _sort_by_commit([step for step in steps if same_branch(run.header, step.run.header)])
    position = [step.run.id for step in branch].index(run.id)
    yield from _describe_streak(branch[position:])
    if position:
        yield join(["Its latest result is ", badge(branch[0].mark), ", in ", branch[0].describe(), "."])


def _find_related_runs(run: StoredRun) -> tuple[list[StoredRun], Counter[str]]:
    """Find the runs of this suite, provider and prompt. Count the others of the suite's name, by what differs."""
    named = [one for one in runs.stored(run.db) if one.header.suite == run.header.suite]
    # Another branch may go on running the suite under a path that this one has changed.
    on_its_branch = [one for one in named if same_branch(run.header, one.header)]
    ids = {one.id for one in runs_of_suite(run, named) + runs_of_suite(run, on_its_branch)}
    of_suite = [one for one in named if one.id in ids]
    related = []
    left_out = Counter({"of another suite with this name": len(named) - len(of_suite)})
    for other in of_suite:
        if not same_provider(other.header, run.header):
            left_out["with another provider or other settings"] += 1
        elif not same_prompt(other.header, run.header):
            left_out["with another prompt"] += 1
        else:
            related.append(other)
    return related, left_out


def render(run: StoredRun, case_id: str, query: Query) -> tuple[Html, Html]:
    """Say since when the case has been failing, and make the section that lists its runs."""
    related, left_out = _find_related_runs(run)
    steps = list(_read_steps(related[::-1], case_id))[::-1]
    shown, others = paginate(steps, "runs", query, "case")
    scope = "The runs of this suite, provider and prompt, newest first."
    if without_it := len(related) - len(steps):
        scope += f" {plural(without_it, 'other run')} did not include the case."
    rows = run_table(_COLUMNS, (step.build_row(run) for step in shown))
    section = tag("section", tag("h2", "History"), note(scope), rows, others, id="history")
    since = separated((tag("p", sentence) for sentence in _describe_branch(run, steps)), "\n")
    left_out["on another branch"] = sum(not same_branch(run.header, step.run.header) for step in steps)
    counts = [f"{plural(count, 'run')} {reason}" for reason, count in left_out.items() if count]
    remark = note(f"This streak leaves out {', and '.join(counts)}.") if counts else None
    to_history = tag("p", tag("a", "See its history", href="#history"))
    return tag("div", since, remark, to_history, id="since"), section
