"""Find the run that ``baseline`` or ``reuse`` names."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from ..errors import AludelError, invalid
from ..errors.safe_text import quote
from ..gates.decision import alphas_of
from ..records.ids import digest
from ..records.runs import RunHeader
from ..repository import baselines, catalog, runs
from ..repository.catalog import CaseSet
from ..repository.database import Database
from ..repository.stored_run import DecidedRun, StoredRun
from ..repository.suite_run import SuiteRun, unwrap
from .recording import Recording


def find(db: Database, suite_id: str, given: Any, header: RunHeader | None = None) -> DecidedRun:
    """``latest`` and a tag mean a run of this suite; with the ``header`` of a matrix cell, a run of that cell."""
    if isinstance(given, SuiteRun):
        return unwrap(given)
    if not isinstance(given, (str, os.PathLike)):
        raise invalid("A run must be a SuiteRun, an id, latest, tag:NAME, or the path of an export.")
    reference = os.fspath(given)
    if reference.startswith("tag:"):
        return runs.tagged(db, reference.removeprefix("tag:"), suite_id, lambda other: _fits(header, other))
    if reference != "latest":
        from ..repository.export_reader import find_run

        return find_run(db, reference)
    for run in runs.whole(db, "suite_id", suite_id):
        if _fits(header, run.header):
            return run
    what = f"The cell on {quote(header['provider']['name'])}" if header and "matrix" in header else "This suite"
    raise AludelError("suite_run_not_found", f"{what} has no whole, finished run yet; run it once, or name an export.")


def _fits(header: RunHeader | None, other: RunHeader) -> bool:
    """Neither some other part of the suite, nor some other cell of a matrix, may stand in for a run."""
    if header is None:
        return not other["selection"]
    if other["selection"] and other["selection"] != header["selection"]:
        return False
    if "matrix" not in header and "matrix" not in other:
        return True
    same_prompt = other["prompt_version"]["prompt_id"] == header["prompt_version"]["prompt_id"]
    return same_prompt and other["provider"]["name"] == header["provider"]["name"]


class Counted(NamedTuple):
    run: StoredRun
    counts: bytes  # They are stored with the new run, so that it can be decided again without this one.


def baseline(db: Database, header: RunHeader, given: Any, confirmed: CaseSet | None = None) -> Counted | None:
    """Find the baseline, and name its counts in the header.

    If regressions are to be confirmed, ``confirmed`` is the cases of all shards, among which alpha is shared.
    """
    if given is None:
        return None
    run = find(db, header["suite"]["id"], given, header)
    counts = baselines.dump(run.as_baseline())
    if confirmed:
        measured = {case.id for case in baselines.load(counts).cases if case.measured}
        paired = sum(case["id"] in measured for case in catalog.read_cases(db, confirmed))
        header["confirm"] = {"baseline_run_id": run.id, "paired": paired, "alpha": max(alphas_of(header))}
    if (confirm := header.get("confirm")) and confirm["baseline_run_id"] != run.id:
        raise invalid(f"The shards were confirmed against the run {quote(confirm['baseline_run_id'])}; give that one.")
    header["baseline"] = digest(counts, 64)
    return Counted(run.stored, counts)


def recording(db: Database, header: RunHeader, given: Any) -> Recording | None:
    if given is None or isinstance(given, Recording):
        return given
    return Recording(find(db, header["suite"]["id"], given, header))
