"""Join the shards of a suite into the run that one machine would have made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from ..errors import AludelError
from ..errors.safe_text import flatten
from ..gates import cautions
from ..records import Json
from ..repository import runs
from ..repository.database import Database
from ..repository.export_reader import read_export
from ..repository.runs import SuiteRun
from .launch import keep_baseline


def _refuse(message: str) -> AludelError:
    return AludelError("invalid_manifest", f"Cannot merge: {message}.")


def _common(header: Json) -> Json:
    """What all shards must agree on. Version numbers are left out, as they count within one database."""
    shard = header["selection"]["shard"]
    return {
        **{
            key.replace("_", " "): header[key] and header[key]["id"]
            for key in ("suite", "prompt_version", "provider", "policy")
        },
        "sampling": header["sampling"],
        "number of shards": shard["count"],
        "set of cases or judge": (shard["digest"], shard["total"]),
    }


def _in_order(paths: Sequence[str]) -> list[SuiteRun]:
    shards: dict[int, SuiteRun] = {}
    first: Json = {}
    for path in paths:
        run, name = read_export(path), flatten(path)
        header = run._stored.header
        if not (shard := (header["selection"] or {}).get("shard")):
            raise _refuse(f"{name} is not a shard; write each with the shard command")
        first = first or _common(header)
        for what in (what for what, value in _common(header).items() if value != first[what]):
            raise _refuse(
                f"{name} has another {what} than {flatten(paths[0])}; use one commit and the same flags for all"
            )
        index, count = shard["index"], shard["count"]
        if index in shards:
            raise _refuse(f"shard {index}/{count} is given twice, the second time as {name}; give each once")
        if not 1 <= index <= count or run.total != len(range(index - 1, shard["total"], count)):
            raise _refuse(f"{name} does not hold the cases of its shard; run that shard again")
        shards[index] = run
    for index in (index for index in range(1, count + 1) if index not in shards):
        raise _refuse(f"shard {index}/{count} is missing; give all {count}")
    return [shards[index] for index in sorted(shards)]


def merge(db: Database, paths: Sequence[str], baseline: Any, strict: bool | None) -> SuiteRun:
    shards = _in_order(paths)
    if baseline is None and any(shard.comparison for shard in shards):
        raise _refuse("the shards were run with a baseline, which only merge can gate on; give it --baseline too")

    def results() -> Iterator[tuple[Json, Json]]:
        return (pair for turn in zip_longest(*(shard._stored.results() for shard in shards)) for pair in turn if pair)

    header: Json = {**shards[0]._stored.header, "origin": "merge"}
    header["selection"] = {key: value for key, value in header["selection"].items() if key != "shard"} or None
    header["strict"] = any(shard._stored.header["strict"] for shard in shards) if strict is None else strict
    warnings = cautions.by_code(warning for shard in shards for warning in shard.warnings)
    header["warnings"] = {code: message for code, message in warnings.items() if code not in cautions.OF_THE_GATE}
    keep_baseline(db, header, baseline)
    return runs.settle(runs.adopt(db, header, results), completed=all(shard._outcome["finished"] for shard in shards))
