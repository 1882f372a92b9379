"""Choose part of a suite."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator

from ..core.errors import invalid
from ..core.safe_text import nearest, plural, quote
from ..gates.runs import DecidedRun
from ..providers.digests import digest
from ..records.cases import StoredCase, has_metadata
from ..records.runs import Selection
from .options import Options


def require_ids(named: Collection[str], cases: Iterable[StoredCase]) -> None:
    ids = {case.id for case in cases} if named else set()
    if unknown := sorted(set(named) - ids):
        match = nearest(unknown[0], ids) if len(ids) < 10_000 else None
        hint = f"did you mean {quote(match)}?" if match else "check its id."
        raise invalid(f"There is no case {quote(unknown[0])}; {hint}")


def select(
    cases: Callable[[], Iterable[StoredCase]], options: Options, failed: DecidedRun | None = None
) -> tuple[Iterable[StoredCase], Selection | None]:
    """The cases to run, of those that ``cases`` gives, and a description of the choice unless it is all of them."""
    named, where = set(options.case or ()), {key.removeprefix("metadata."): value for key, value in options.where or ()}
    selection: Selection = {}
    if named:
        selection["cases"] = sorted(named)
    if where:
        selection["where"] = where
    if not selection and failed is None:
        return cases(), None
    if len(where) < len(set(options.where or ())):
        raise invalid("--where gives one key two values, and no case has both; run it once for each.")
    require_ids(named, cases())

    def chosen() -> Iterator[StoredCase]:
        return (case for case in cases() if (not named or case.id in named) and has_metadata(case.metadata, where))

    if next(chosen(), None) is None:
        raise invalid("The selection matches no case; check --where against the cases' metadata.")
    if failed is not None:
        again = _still_to_fix(failed, cases())
        named = {case.id for case in chosen() if case.id in again}
        if not named:
            raise invalid(f"No selected case failed in the run {quote(failed.id)}; leave out --case and --where.")
        selection["cases"] = sorted(named)
    return chosen(), selection


def _still_to_fix(run: DecidedRun, cases: Iterable[StoredCase]) -> set[str]:
    """The ids of the cases that did not pass in the run. Those that are left out are named on stderr."""
    answered_wrongly = {
        result.test_case_id: result.status == "failed" and not result.is_errored
        for result in run.results()
        if not result.passed
    }
    if not answered_wrongly:
        hint = "that was a part of the suite, so now run all of it" if run.header.selection else "leave out --failed"
        raise invalid(f"No case failed in the run {quote(run.id)}; {hint}.")
    marks = {case.id: case.known_failure for case in cases if case.id in answered_wrongly}
    gone = [one for one in answered_wrongly if one not in marks]
    known = [one for one, mark in marks.items() if mark and answered_wrongly[one]]
    left_out = "; and ".join(
        f"{plural(len(ids), 'case')} {why}: {', '.join(map(quote, ids[:3]))}{', ...' if ids[3:] else ''}"
        for ids, why in (
            (known, "with a known_failure"),
            (gone, "no longer in the suite (an id that is made from the input changes with it)"),
        )
        if ids
    )
    if len(known) == len(marks):
        raise invalid(f"--failed has nothing to run, as it leaves out {left_out}; run the whole suite.")
    if left_out:
        print(f"--failed leaves out {left_out}.", file=sys.stderr)
    return marks.keys() - known


def digest_of(cases: Iterable[StoredCase], start: str) -> str:
    """A digest of what the cases hold, wherever they are written."""
    for case in cases:
        start = digest([start, {**case.to_json(), "file": None, "line": None}])
    return start
