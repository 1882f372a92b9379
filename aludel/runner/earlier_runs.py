"""Find the run that ``baseline``, ``reuse`` or ``failed`` names."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from ..core.errors import AludelError, invalid
from ..core.safe_text import quote
from ..gates import confirmation
from ..gates.decision import alphas_of
from ..gates.pairing import Cases
from ..gates.rules import OTHER_CHECKS
from ..gates.runs import DecidedRun, Run
from ..gates.sampling import without
from ..providers.digests import digest
from ..records.runs import Baseline, ComparisonResult, Confirm, RunHeader
from ..repository import packing, runs, writers
from ..repository.database import Database
from ..repository.public import find_run
from ..repository.stored_run import StoredRun, in_database, suite_origin
from . import checkout
from .reuse import Recording

OTHER_SUITE = 5
_OF_A_BASELINE = ("no_regression", "regressed_cases", OTHER_CHECKS)  # Whose verdict the next baseline would change.


def find(
    db: Database, suite_id: str | None, given: Any, header: RunHeader | None = None, *, as_baseline: bool = False
) -> DecidedRun:
    """``latest`` and a tag mean a run of this suite; with the ``header`` of a matrix cell, a run of that cell.

    With no ``suite_id``, any suite will do, though that of the ``header`` comes first.
    """
    if not (isinstance(given, str) and (given == "latest" or given.startswith("tag:"))):
        return find_run(db, given)
    tag = None if given == "latest" else given.removeprefix("tag:")

    def wanted(run: StoredRun) -> bool:
        if run.completed_at is None or not run.size:
            return False
        if tag is None and run.header.selection:
            return False
        return suite_id is None or (suite_id == run.header.suite.id and _fits(header, run.header))

    nearest, least = None, OTHER_SUITE if as_baseline and suite_id else OTHER_SUITE + 1
    for run in runs.history(db, wanted) if tag is None else runs.tagged(db, tag, wanted):
        distance = _suite_match_rank(header, run.header) if header else 0
        if distance < least and not (as_baseline and _regressed(run) and tag not in run.header.accepted_as):
            nearest, least = run, distance
        if not least:
            break
    if nearest:
        writers.hold(db, nearest.id)
        if in_database(nearest).is_stored():
            return nearest
        return find(db, suite_id, given, header, as_baseline=as_baseline)  # It has just been pruned.
    what = f"The cell on {quote(header.provider.name)}" if header and header.matrix else "This suite"
    if tag is None:
        lack, hint = "whole, finished run yet", "run it once, or name an export"
    else:
        lack, hint = f"whole, finished run with the tag {quote(tag)}", "give one that tag with --tag"
    if as_baseline:
        hint += ". A run that was red against its own baseline, or is of another file, counts only by its id"
        hint += "; the tag command accepts a red one"
    raise AludelError("suite_run_not_found", f"{what} has no {lack}; {hint}.")


def find_failed(db: Database, header: RunHeader, given: Any) -> DecidedRun:
    """The run whose failed cases are to run again. Here ``latest`` may be a run of any part of the suite."""
    if given != "latest":
        run = find(db, header.suite.id, given, header)
        if run.header.suite.id != header.suite.id:
            raise invalid(f"--failed names a run of the suite {quote(run.header.suite.name)}; give one of this suite.")
        return run

    def distance(run: StoredRun) -> int:
        # The cases may have been edited.
        return _suite_match_rank(replace(header, content=run.header.content), run.header)

    finished = (run for run in runs.stored(db) if run.completed_at and run.header.suite.id == header.suite.id)
    fitting = (run for run in finished if _fits(header, replace(run.header, selection=None)))
    nearest = min(fitting, key=distance, default=None)
    if nearest is None or distance(nearest) == OTHER_SUITE:
        raise AludelError("suite_run_not_found", "This suite has no finished run yet; run it once without --failed.")
    return runs.get(db, nearest.id)


def _suite_match_rank(header: RunHeader, other: RunHeader) -> int:
    """How far two runs are from being of one suite, since a name such as ``suite`` or ``cases`` does not settle it."""
    (file, function), (other_file, other_function) = suite_origin(header), suite_origin(other)
    if header.suite.id != other.suite.id:
        return OTHER_SUITE
    is_gone = not os.path.isabs(other_file)
    # A database that CI carries from one folder to another has the same file under a path that is gone.
    if file == other_file or (is_gone and file == os.path.realpath(other_file)):
        return 2 * (function != other_function) + (header.content != other.content)
    if is_gone or not os.path.isabs(file):  # It may have been moved.
        return 4
    return 4 if checkout.path_in(file) == checkout.path_in(other_file) else OTHER_SUITE


def runs_of_suite(run: StoredRun, candidates: Iterable[StoredRun]) -> list[StoredRun]:
    """Select the candidates that are of this run's suite, by the rule of ``latest``. Both lists are newest first.

    A suite that was moved or edited continues its nearest match. A match that is run alongside it is another suite.
    """
    by_origin: dict[object, list[StoredRun]] = defaultdict(list)
    for other in candidates:
        if other.header.suite.id == run.header.suite.id:
            by_origin[suite_origin(other.header), other.header.content].append(other)
    groups = list(by_origin.values())
    exact = [one for group in groups if _suite_match_rank(run.header, group[0].header) == 0 for one in group]
    found = sorted(exact, key=lambda one: one.key, reverse=True) or [run]
    while earlier := _nearest_group(found[-1], (group for group in groups if group[0].key < found[-1].key)):
        found.extend(earlier)
    groups.sort(key=lambda group: group[-1].key)
    while later := _nearest_group(found[0], (group for group in groups if group[-1].key > found[0].key)):
        found[:0] = later
    return found


def _nearest_group(run: StoredRun, groups: Iterable[list[StoredRun]]) -> list[StoredRun]:
    """Find the first group with the best match to the run's suite. The result is empty if none matches."""
    nearest, least = [], OTHER_SUITE
    for group in groups:
        if (rank := _suite_match_rank(run.header, group[0].header)) < least:
            nearest, least = group, rank
        if least <= 1:  # Only the cases differ, so no other group can be nearer.
            break
    return nearest


def _regressed(run: DecidedRun) -> bool:
    """Whether a run was red against its own baseline. As the next one, it would turn the same answers green."""
    if run.ok or not run.comparison:
        return False
    rules = run.quality_policy["rules"] if run.quality_policy else []
    by_a_rule = any(rule["status"] == "failed" and rule["type"] in _OF_A_BASELINE for rule in rules)
    return by_a_rule or run.comparison.verdict in ("regressed", "unavailable")


def _fits(header: RunHeader | None, other: RunHeader) -> bool:
    """Neither some other part of the suite, nor some other cell of a matrix, may stand in for a run."""
    if header is None:
        return not other.selection
    if other.selection and other.selection != header.selection:
        return False
    if not header.matrix and not other.matrix:
        return True
    same_prompt = other.prompt_version.prompt_id == header.prompt_version.prompt_id
    return same_prompt and other.provider.name == header.provider.name


class Counted(NamedTuple):
    """A baseline as a new run keeps it."""

    run: Run
    counts: bytes  # They are stored with the new run, so that it can be decided again without this one.
    confirm: Confirm | None

    def named_in(self, header: RunHeader) -> RunHeader:
        return replace(header, baseline=digest(self.counts, 64), confirm=self.confirm)


def baseline(db: Database, header: RunHeader, given: Any, cases: Cases, confirm: bool | None) -> Counted | None:
    """Find the baseline, and count its attempts. ``cases`` are those of all shards.

    With ``confirm`` as ``None``, suspects are confirmed if the baseline has enough samples.
    """
    if given is None:
        return None
    run = find(db, header.suite.id, given, header, as_baseline=True)
    _require_cover(run, header, cases)
    counts = packing.pack_baseline(run.as_baseline(header, cases))
    tests = header.confirm
    if confirm is not False:
        tests = _confirm(packing.unpack_baseline(counts), cases, max(alphas_of(header)), insists=bool(confirm))
    if tests and tests["baseline_run_id"] != run.id:
        raise invalid(f"The shards were confirmed against the run {quote(tests['baseline_run_id'])}; give that one.")
    return Counted(run.stored, counts, tests)


def _require_cover(older: DecidedRun, header: RunHeader, cases: Cases) -> None:
    """A baseline of some chosen cases says nothing of the others."""
    chosen = without(older.header.selection or {}, "shard")
    if not chosen or chosen == without(header.selection or {}, "shard"):
        return
    covered = {case.id for case in older.stored.read_cases()}
    for case in cases():
        if case.id not in covered:
            hint = "name a run of the whole suite, or select the same cases"
            raise invalid(f"The baseline ran only part of its suite, and not {quote(case.id)}; {hint}.")


def _confirm(older: Baseline, cases: Cases, alpha: float, insists: bool) -> Confirm | None:
    """Share alpha among the cases that the baseline measured, and refuse tests that could never succeed."""
    measured = {case.id: case.measured for case in older.cases() if case.measured}
    samples = [measured[case.id] for case in cases() if case.id in measured]
    needed = confirmation.samples_needed(confirmation.level(alpha, len(samples)))
    if not insists and max(samples, default=0) < needed:
        return None
    if samples and max(samples) < needed:
        hint = f"record it with --samples {needed} or more, or leave out --confirm"
        raise invalid(f"The baseline has too few samples for --confirm to name any case; {hint}.")
    return {"baseline_run_id": older.id, "paired": len(samples), "alpha": alpha}


def compare(run: DecidedRun, older: DecidedRun, alpha: float | None = None) -> ComparisonResult:
    _require_cover(older, run.header, run.stored.read_cases)
    return run.compared_with(older, alpha)


def recording(db: Database, header: RunHeader, given: Any) -> Recording | None:
    return None if given is None else Recording(find(db, header.suite.id, given, header))
