"""Join the shards of a suite into the run that one machine would have made."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from ..core import Json
from ..core.errors import AludelError
from ..core.safe_text import flatten
from ..gates.runs import DecidedRun
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import RunHeader, Shard
from ..repository import runs
from ..repository.database import Database
from ..repository.export_reader import read_export
from . import earlier_runs
from .options import Options


def _refuse(message: str) -> AludelError:
    return AludelError("invalid_manifest", f"Cannot merge: {message}.")


def _common(header: RunHeader, shard: Shard) -> Json:
    """What all shards must agree on. Version numbers are left out, as they count within one database."""
    return {
        "suite": header.suite.id,
        "commit": header.git and header.git["commit"],
        "prompt version": header.prompt_version.id,
        "provider": header.provider.id,
        "version of the app's code": header.code,
        "policy": header.policy["id"] if header.policy else None,
        "sampling": header.sampling,
        "--confirm or baseline": header.confirm,
        "number of shards": shard["count"],
        "set of cases or judge": (shard["digest"], shard["total"]),
    }


def read_shards(paths: Sequence[str]) -> list[DecidedRun]:
    """Read all the shards of one run, and put them in order."""
    shards: dict[int, DecidedRun] = {}
    first: Json = {}
    for path in paths:
        run, name = read_export(path), flatten(path)
        shard = (run.header.selection or {}).get("shard")
        if not shard:
            raise _refuse(f"{name} is not a shard; write each with the shard command")
        first = first or _common(run.header, shard)
        for what, value in _common(run.header, shard).items():
            if value != first[what]:
                hint = "use one commit and the same flags for all"
                raise _refuse(f"{name} has another {what} than {flatten(paths[0])}; {hint}")
        if run.outcome.warnings:
            raise _refuse(f"an earlier release warned that {name} rests on thin evidence; run the shards again")
        index, count = shard["index"], shard["count"]
        if index in shards:
            raise _refuse(f"shard {index}/{count} is given twice, the second time as {name}; give each once")
        if not 1 <= index <= count or run.summary.total != len(range(index - 1, shard["total"], count)):
            raise _refuse(f"{name} does not hold the cases of its shard; run that shard again")
        shards[index] = run
    for index in range(1, count + 1):
        if index not in shards:
            raise _refuse(f"shard {index}/{count} is missing; give all {count}")
    return [shards[index] for index in sorted(shards)]


def merge(db: Database, shards: Sequence[DecidedRun], options: Options) -> DecidedRun:
    """Store the shards that ``read_shards`` gave as one run, and decide it."""
    baseline, tags = options.baseline, options.tags
    if options.confirm and not shards[0].header.confirm:
        raise _refuse("merge makes no call, so it cannot confirm; run each shard with --confirm")
    if baseline is None and any(shard.comparison for shard in shards):
        raise _refuse("the shards were run with a baseline, which only merge can gate on; give it --baseline too")

    def results() -> Iterator[tuple[StoredCase, CaseResult]]:
        return (pair for turn in zip_longest(*(shard.stored.results() for shard in shards)) for pair in turn if pair)

    first = shards[0].header
    selection = (first.selection or {}).copy()
    del selection["shard"]
    header = replace(
        first,
        origin="merge",
        mixes_versions=any(shard.header.mixes_versions for shard in shards),
        selection=selection or None,
        home=first.home if first.source["file"] else next((case.file for case, _ in results()), None),
        tags=list(dict.fromkeys([*(tag for shard in shards for tag in shard.header.tags), *tags])),
    )
    older = earlier_runs.baseline(db, header, baseline, lambda: (case for case, _ in results()), confirm=False)
    run = runs.import_run(db, older.named_in(header) if older else header, results, older.counts if older else None)
    settled = runs.store_outcome(run, run.tally(), completed=all(shard.outcome.finished for shard in shards))
    return replace(settled, baseline=older.run if older else None)
