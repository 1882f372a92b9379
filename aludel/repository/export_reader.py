"""Read a suite-run export into a scratch database. It is only data: nothing that it names is imported or called."""

from __future__ import annotations

import marshal
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import cache
from tempfile import SpooledTemporaryFile
from types import UnionType
from typing import IO, Any, Literal, TypedDict, Union, cast, get_args, get_origin, get_type_hints, is_typeddict

from ..core import Json
from ..core.errors import AludelError, invalid
from ..core.ids import IdMap
from ..files.json_stream import JsonStream
from ..files.source import open_text
from ..gates import decision, sampling
from ..gates.comparison import CHANGES
from ..metrics import any_of
from ..records.cases import Place, StoredCase
from ..records.results import Attempt, CaseResult, CheckResult
from ..records.runs import (
    Change,
    ComparisonResult,
    Confirm,
    Git,
    PolicyResult,
    PromptId,
    ProviderIdentity,
    RuleEvidence,
    RunHeader,
    RunPrompt,
    RunWarning,
    Selection,
    Status,
    StoredPolicy,
    SuiteName,
)
from . import legacy, runs
from .database import SCRATCH, Database
from .stored_run import DecidedRun

MAX_BYTES, MAX_VALUE_CHARACTERS = 64 * 2**30, 2**28
_FOREIGN = "this is not a suite-run export; write one with: export suite-run RUN."
_FIGURE = r"-?[0-9]{1,40}(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?"


class _Texts(TypedDict, total=False):
    """The keys of a case that are read if the export has them."""

    variables: Json
    recorded: Json
    description: str
    known_failure: str


class _Case(Place, _Texts):
    assertions: list[Json]


class _Result(CaseResult):
    test_case: _Case


class _Policy(StoredPolicy):
    result: PolicyResult


class _Totals(TypedDict):
    passed: int
    failed: int
    total: int


class _Run(TypedDict):
    """What is read of an export's ``suite_run``, apart from its results."""

    id: str
    status: Status
    started_at: str
    completed_at: str | None
    suite: SuiteName
    prompt_version: PromptId
    provider: ProviderIdentity
    source: Place
    sampling: Json
    selection: Selection | None
    quality_policy: _Policy | None
    comparison: ComparisonResult | None
    confirm: Confirm | None
    reached_max_cost: bool
    stopped: str | None
    strict: bool
    git: Git | None
    tags: list[str]
    warnings: list[RunWarning]
    summary: _Totals


def _are_assertions(assertions: Any) -> bool:
    return all(
        isinstance(one, dict)
        and isinstance(one.get("type"), str)
        and isinstance(one.get("id", ""), str)
        and _are_assertions(any_of.checks_in(one))
        for one in assertions
    )


def _has_inner_checks(check: CheckResult) -> bool:
    inner = any_of.results_in(check)
    return isinstance(inner, (list, tuple)) and all(map(_test_for(CheckResult), inner))


def _has_figures(change: Change) -> bool:
    return all(one is None or re.fullmatch(_FIGURE, str(one)) for one in (change["baseline"], change["run"]))


# What a record must satisfy beyond its types.
_CONDITIONS: dict[object, Callable[[Any], bool]] = {
    _Case: lambda case: _are_assertions(case["assertions"]),
    Attempt: lambda attempt: "attempt" in attempt,
    CheckResult: _has_inner_checks,
    RuleEvidence: lambda rule: "minimum" in rule or "maximum" in rule or "alpha" in rule,
    Change: _has_figures,
    ComparisonResult: lambda compared: all(key in compared["changes"] for key in CHANGES),
    Confirm: lambda confirm: 1e-300 < confirm["alpha"] < 1 and 0 <= confirm["paired"] < 2**40,
}


@cache
def _test_for(kind: Any) -> Callable[[Any], bool]:
    """A function that tells whether JSON data has this type. Unknown keys pass, and a ``Literal`` is any text."""
    origin, arguments = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        return _test_for_record(kind)
    if origin in (Union, UnionType):
        choices = [_test_for(choice) for choice in arguments]
        return lambda value: any(fits(value) for fits in choices)
    if origin is list:
        item_fits = _test_for(arguments[0])
        return lambda value: isinstance(value, list) and all(map(item_fits, value))
    if origin is dict:
        item_fits = _test_for(arguments[1])
        return lambda value: isinstance(value, dict) and all(map(item_fits, value.values()))
    classes: Any = str if origin is Literal else {Any: object, float: (int, float)}.get(kind, kind)
    return lambda value: isinstance(value, classes)


def _test_for_record(kind: Any) -> Callable[[Any], bool]:
    fields = {key: _test_for(hint) for key, hint in get_type_hints(kind).items()}
    condition = _CONDITIONS.get(kind)

    def fits(value: Any) -> bool:
        if not isinstance(value, dict) or not value.keys() >= kind.__required_keys__:
            return False
        for key, item in value.items():
            if key in fields and not fields[key](item):
                return False
        return condition is None or condition(value)

    return fits


def _split(reader: JsonStream, spool: IO[bytes]) -> _Run:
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
    if not _test_for(_Run)(run):
        raise ValueError("unexpected shape")
    return cast(_Run, run)


def _keep(result: _Result, spool: IO[bytes], seen: IdMap) -> None:
    """Check one result, and add it to the spool with its case."""
    legacy.complete_exported_result(result)
    if not _test_for(_Result)(result):
        raise ValueError("unexpected shape")
    case_id = result["test_case_id"]
    sound = not re.search("[\0\1]", case_id) and seen.add(case_id, 0)
    for attempt in sampling.every_attempt(result):
        checks, verdict = attempt["assertion_results"], sampling.verdict(attempt["assertion_results"])
        sound &= len(checks) == (0 if attempt["error"] else len(result["test_case"]["assertions"]))
        sound &= (attempt["status"], attempt["passed"]) == (verdict["status"], verdict["passed"])
        sound &= Decimal(attempt["cost_usd"] or 0) >= 0
    if not sound:
        raise ValueError("a result contradicts itself")
    case = {key: value for key, value in result["test_case"].items() if key in StoredCase.__annotations__}
    case |= {"id": case_id, "metadata": result["test_case_metadata"]}
    case.pop("is_bare", None)
    data = marshal.dumps((case, cast(Json, result)))  # Far quicker than JSON, and read back only by this process.
    spool.write(len(data).to_bytes(8, "big") + data)


def _kept(spool: IO[bytes]) -> Iterator[tuple[StoredCase, CaseResult]]:
    spool.seek(0)
    while size := spool.read(8):
        case, result = marshal.loads(spool.read(int.from_bytes(size, "big")))
        yield StoredCase.from_json(case), result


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


def _header(run: _Run) -> RunHeader:
    policy = run["quality_policy"]
    return RunHeader(
        suite=run["suite"],
        prompt_version=cast(RunPrompt, run["prompt_version"]),
        provider=run["provider"],
        selection=run["selection"],
        source=run["source"],
        sampling=sampling.completed(run["sampling"]),
        origin="export",
        git=run["git"],
        tags=run["tags"],
        confirm=run["confirm"],
        strict=run["strict"],
        policy=policy and {"id": policy["id"], "version": policy["version"], "definition": policy["definition"]},
    )


def _load(run: _Run, spool: IO[bytes]) -> DecidedRun:
    """Store the run, and refuse it if its totals or its status contradict its results."""
    stored = runs.adopt(Database(SCRATCH), _header(run), lambda: _kept(spool))
    stored = replace(stored, id=run["id"], started_at=run["started_at"], completed_at=run["completed_at"])
    outcome = stored.decide()
    # The baseline is not in the file, so what was decided with it is taken as written.
    outcome["quality_policy"] = run["quality_policy"]["result"] if run["quality_policy"] else None
    outcome["comparison"] = run["comparison"]
    outcome["reached_max_cost"] = run["reached_max_cost"]
    outcome["stopped"] = run["stopped"]
    outcome["status"] = run["status"]
    outcome["warnings"] = run["warnings"]
    adds_up = all(outcome["summary"][key] == run["summary"][key] for key in ("passed", "failed", "total"))
    # A run keeps the verdict of the release that made it. None of them passed a run that its own results fail.
    possible = ("failed", "unavailable", decision.status_of_cases(stored.header, outcome))
    if not adds_up or run["status"] not in possible:
        raise ValueError("the results do not add up")
    return DecidedRun(stored, outcome)
