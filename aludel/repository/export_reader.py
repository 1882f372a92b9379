"""Read a suite-run export into a scratch database. It is only data: nothing that it names is imported or called."""

from __future__ import annotations

import marshal
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from tempfile import SpooledTemporaryFile
from types import FunctionType
from typing import IO, Any

from ..errors import AludelError, invalid
from ..files.json_stream import JsonStream
from ..files.source import open_text
from ..gates import decision, sampling
from ..gates.comparison import CHANGES
from ..metrics import any_of
from ..records import Json
from ..records.cases import StoredCase
from ..records.ids import IdMap
from ..records.results import CaseResult
from ..records.runs import RunHeader
from . import legacy, runs
from .database import SCRATCH, Database
from .stored_run import DecidedRun

_NUMBER, _TEXT = (int, float), (str, None)
_ERROR = {"type": str, "message": str, "detail?": _TEXT}
_SPENDING = {"input_tokens": (int, None), "output_tokens": (int, None), "cost_usd": _TEXT}
_CHECK = {
    "type": str,
    "passed": bool,
    "score": _NUMBER,
    "reason": str,
    "metadata": dict,
    "evaluator": {"status": str, "error?": _ERROR, "cost_usd?": _TEXT},
}


def _is_check(value: Any) -> bool:
    if not _fits_check(value):
        return False
    inner = any_of.results_in(value)
    return isinstance(inner, (list, tuple)) and all(map(_is_check, inner))


def _is_figure(value: Any) -> bool:
    """A number, which may be written as text; or unknown."""
    return value is None or bool(re.fullmatch(r"-?[0-9]{1,40}(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?", str(value)))


def _is_assertion(value: Any) -> bool:
    return _fits_assertion(value) and all(map(_is_assertion, any_of.checks_in(value)))


_ARTIFACTS = {
    "mode": str,
    "rendered_input": str,
    "documents": [str],
    "finish_reason": _TEXT,
    "tool_calls": [{"name": str}],
    "context": object,
    "turns?": [
        {"input": str, "output": _TEXT, "finish_reason": _TEXT, "tool_calls": [{"name": str}], "context": object}
    ],
    "calls": [
        {"key": _TEXT, "role": str, "reused": bool, "output?": str, **{f"{k}?": v for k, v in _SPENDING.items()}}
    ],
}
_ATTEMPT = {
    "status": str,
    "passed": bool,
    "score": (*_NUMBER, None),
    "output": _TEXT,
    "error": (_ERROR, None),
    "assertion_results": [_is_check],
    "latency_ms": (*_NUMBER, None),
    "metadata": (dict, None),
    "artifacts": (_ARTIFACTS, None),
    "retried_at": _TEXT,
    "spent_usd?": _TEXT,
    **_SPENDING,
}
_PLACE = {"file": _TEXT, "line": (int, None)}
_RULE = {"id": str, "type": str, "status": str, "passed": bool, "actual": (*_NUMBER, *_TEXT), "reason?": str}

_FALLEN = {"test_case_id": str, **dict.fromkeys(("baseline_passed", "baseline_attempts", "passed", "attempts"), int)}
_COMPARISON = {
    "broken?": [_FALLEN],
    "fell_most?": [_FALLEN],
    "confirming_attempts?": int,
    **dict.fromkeys(("verdict", "reason", "baseline_run_id"), str),
    **{key: [str] for key in ("regressed", "improved", "added", "removed")},
    "changes": {key: dict.fromkeys(("baseline", "run"), _is_figure) for key in CHANGES},
}

_RESULT = {
    **_ATTEMPT,
    "test_case_id": str,
    "test_case_metadata": dict,
    "test_case": {
        **_PLACE,
        "variables?": dict,
        "recorded?": dict,
        "known_failure?": str,
        "assertions": [_is_assertion],
    },
    "attempts?": [{**_ATTEMPT, "attempt": int}],
    "confirming_attempts?": [{**_ATTEMPT, "attempt": int}],
    "previous_attempts?": [{**_ATTEMPT, "attempt": int}],
}
_RUN = {
    "id": str,
    "status": str,
    "started_at": str,
    "completed_at": _TEXT,
    "suite": {"id": str, "name": str},
    "prompt_version": {"id": str, "version": int, "prompt_id": str},
    "provider": {"id": str, "name": str, "type": str, "model": str},
    "source": _PLACE,
    "sampling": dict,
    "selection": (
        {"cases?": [str], "where?": dict, "shard?": {"index": int, "count": int, "total": int, "digest": str}},
        None,
    ),
    "quality_policy": (
        {
            "id": str,
            "version": int,
            "definition": object,
            "result": {
                "policy_version": int,
                "status": str,
                "rules": [
                    ({**_RULE, "minimum": _NUMBER}, {**_RULE, "maximum": (*_NUMBER, str)}, {**_RULE, "alpha": _NUMBER})
                ],
            },
        },
        None,
    ),
    "comparison": (_COMPARISON, None),
    "confirm?": ({"baseline_run_id": str, "paired": int, "alpha": float}, None),
    "reached_max_cost?": bool,
    "strict?": bool,
    "git?": ({"commit": str, "branch": _TEXT, "dirty": bool}, None),
    "tags?": [str],
    "warnings?": [{"code": str, "message": str}],
    "summary": {"passed": int, "failed": int, "total": int},
}


def _test(shape: Any) -> Callable[[Any], bool]:
    """A function that tells whether a value has the shape. It is built once, and used for each result."""
    if isinstance(shape, FunctionType):
        return shape
    if isinstance(shape, dict):
        fields = [(key.rstrip("?"), key.endswith("?"), _test(inner)) for key, inner in shape.items()]
        return lambda value: (
            type(value) is dict
            and False not in [fits(value[key]) if key in value else optional for key, optional, fits in fields]
        )
    if isinstance(shape, list):
        item_fits = _test(shape[0])
        return lambda value: type(value) is list and all(map(item_fits, value))
    choices = shape if isinstance(shape, tuple) else (shape,)
    types = tuple(type(None) if one is None else one for one in choices if not isinstance(one, dict))
    others = [_test(one) for one in choices if isinstance(one, dict)]
    return lambda value: isinstance(value, types) or any(fits(value) for fits in others)


_fits_check, _fits_assertion = _test(_CHECK), _test({"type": str, "id?": str})
is_result, is_run = _test(_RESULT), _test(_RUN)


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
    legacy.complete_export(run)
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
        run["comparison"],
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
