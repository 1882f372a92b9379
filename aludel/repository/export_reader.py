"""Read a suite-run export into a scratch database. It is only data: nothing that it names is imported or called."""

from __future__ import annotations

import marshal
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from ..errors import AludelError, invalid
from ..files.json_stream import JsonStream
from ..files.source import open_text
from ..gates import comparison, decision, sampling
from ..records import Json
from ..records.cases import StoredCase
from ..records.id_map import IdMap
from ..records.results import CaseResult
from ..records.runs import RunHeader
from . import runs
from .database import SCRATCH, Database
from .export_shape import is_result, is_run
from .stored_run import DecidedRun

MAX_BYTES, MAX_VALUE_CHARACTERS = 64 * 2**30, 2**28
_FOREIGN = "this is not a suite-run export; write one with: export suite-run RUN."


def _split(reader: JsonStream, spool: IO[bytes]) -> Json:
    """The export's ``suite_run`` without its results, which go to the spool."""
    run: Json = {}
    seen = IdMap()
    if reader.peek() != "{":
        raise invalid(_FOREIGN)
    kind = None
    for key in reader.items("{}"):
        if key == "suite_run":
            for inner in reader.items("{}"):
                if inner != "results":
                    run[inner] = reader.value()
                    continue
                for _ in reader.items("[]"):
                    _keep(reader.value(), spool, seen)
        elif key == "type":
            if (kind := reader.value()) != "suite_run":
                raise invalid(_FOREIGN)
        elif reader.value() != 1 and key == "schema_version":
            raise invalid(_FOREIGN if kind is None else "a newer aludel wrote this export; upgrade aludel.")
    if kind is None:
        raise invalid(_FOREIGN)
    reader.take("")
    if not is_run(run):
        raise ValueError("unexpected shape")
    return run


def _keep(result: Any, spool: IO[bytes], seen: IdMap) -> None:
    if not is_result(result):
        raise ValueError("unexpected shape")
    case = {**result["test_case"], "id": result["test_case_id"], "metadata": result["test_case_metadata"]}
    sound = not re.search("[\0\1]", case["id"]) and seen.add(case["id"], 0)
    for attempt in sampling.every_attempt(result):
        checks, verdict = attempt["assertion_results"], sampling.verdict(attempt["assertion_results"])
        sound &= len(checks) == (0 if attempt["error"] else len(case["assertions"]))
        sound &= (attempt["status"], attempt["passed"]) == (verdict["status"], verdict["passed"])
        sound &= Decimal(attempt["cost_usd"] or 0) >= 0
    if not sound:
        raise ValueError("a result contradicts itself")
    data = marshal.dumps((case, result))  # Far quicker than JSON, and read back only by this process.
    spool.write(len(data).to_bytes(8, "big") + data)


def _kept(spool: IO[bytes]) -> Iterator[tuple[StoredCase, CaseResult]]:
    spool.seek(0)
    while size := spool.read(8):
        yield marshal.loads(spool.read(int.from_bytes(size, "big")))


def read_export(path: str) -> DecidedRun:
    with open_text(path, MAX_BYTES) as stream, SpooledTemporaryFile(2**22) as spool:
        try:
            try:
                run = _split(JsonStream(stream, MAX_VALUE_CHARACTERS, int), spool)  # int() refuses NaN.
            except OverflowError:
                limit = f"the limit of {MAX_VALUE_CHARACTERS:,} characters"
                raise invalid(f"one result in this export is over {limit}; export with --no-include-output.") from None
            return _load(run, spool)
        except UnicodeError:
            raise
        except (ValueError, ArithmeticError, LookupError, RecursionError):
            raise AludelError("invalid_manifest", "this export is damaged or cut off; export the run again.") from None


def _load(run: Json, spool: IO[bytes]) -> DecidedRun:
    policy = run["quality_policy"]
    if run.get("confirm") and not (1e-300 < run["confirm"]["alpha"] < 1 and 0 <= run["confirm"]["paired"] < 2**40):
        raise ValueError("no such test")
    header: RunHeader = {
        "suite": run["suite"],
        "prompt_version": run["prompt_version"],
        "provider": run["provider"],
        "selection": run["selection"],
        "source": run["source"],
        "sampling": sampling.completed(run["sampling"]),
        "origin": "export",
        "git": run.get("git"),
        "tags": run.get("tags", []),
        "confirm": run.get("confirm"),
        "strict": run.get("strict", False),
        "policy": policy and {"id": policy["id"], "version": policy["version"], "definition": policy["definition"]},
    }
    stored = runs.adopt(Database(SCRATCH), header, lambda: _kept(spool))
    stored = replace(stored, id=run["id"], started_at=run["started_at"], completed_at=run["completed_at"])
    outcome = stored.decide()
    # The baseline is not in the file, so what was decided with it is taken as written.
    outcome["quality_policy"], outcome["comparison"] = (
        policy and policy["result"],
        comparison.completed(run["comparison"]),
    )
    outcome["reached_max_cost"] = run.get("reached_max_cost", False)
    outcome["status"], outcome["warnings"] = run["status"], run.get("warnings", [])
    counted = all(outcome["summary"].get(key) == run["summary"][key] for key in ("passed", "failed", "total"))
    # A run keeps the verdict of the release that made it. None of them passed a run that its own results fail.
    possible = ("failed", "unavailable", decision.status_of_cases(header, outcome))
    if not counted or run["status"] not in possible:
        raise ValueError("the results do not add up")
    return DecidedRun(stored, outcome)


def find_run(db: Database, reference: str) -> DecidedRun:
    """What the command line calls RUN: an id, a unique prefix, ``latest``, a tag, or the path of an export."""
    if (
        reference == "latest"
        or reference.startswith("tag:")
        or (re.fullmatch(r"\w*", reference) and not os.path.isfile(reference))
    ):
        return runs.get(db, reference)
    return read_export(reference)
