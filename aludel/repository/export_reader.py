"""Read a suite-run export into a scratch database. It is only data: nothing that it names is imported or called."""

import pickle
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypedDict

from ..core import Json
from ..core.errors import AludelError, invalid
from ..files.json_stream import JsonStream
from ..files.source import open_text
from ..gates import decision, sampling
from ..gates.comparison import CHANGES
from ..gates.runs import DecidedRun
from ..providers.spec import ProviderIdentity
from ..records.cases import Place, StoredCase
from ..records.decoding import from_json
from ..records.ids import IdMap
from ..records.results import CaseResult
from ..records.runs import (
    ComparisonResult,
    Confirm,
    Git,
    PolicyResult,
    RunHeader,
    RunPrompt,
    RunWarning,
    Selection,
    Status,
    StoredPolicy,
    SuiteName,
)
from . import runs
from .database import SCRATCH, Database

MAX_BYTES, MAX_VALUE_CHARACTERS = 64 * 2**30, 2**28
_FOREIGN = "this is not a suite-run export; write one with: export suite-run RUN."
_FIGURE = r"-?[0-9]{1,40}(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?"


class _Texts(TypedDict, total=False):
    """The keys of a case that are read if the export has them."""

    variables: Json
    recorded: Json
    description: str
    known_failure: str
    input_digests: list[int]


class _Case(Place, _Texts):
    assertions: list[Json]


class _Policy(StoredPolicy):
    result: PolicyResult


class _Totals(TypedDict):
    passed: int
    failed: int
    total: int


@dataclass(kw_only=True)
class _Run:
    """What is read of an export's ``suite_run``, apart from its results. The defaults are for exports of 0.1.0."""

    id: str
    status: Status
    started_at: str
    completed_at: str | None
    suite: SuiteName
    prompt_version: RunPrompt
    provider: ProviderIdentity
    source: Place
    sampling: Json
    selection: Selection | None
    quality_policy: _Policy | None
    comparison: ComparisonResult | None
    confirm: Confirm | None = None
    reached_max_cost: bool = False
    stopped: str | None = None
    strict: bool = False
    git: Git | None = None
    aludel_version: str | None = None
    code: str | None = None
    mixes_versions: bool = False
    tags: list[str] = field(default_factory=list)
    warnings: list[RunWarning] = field(default_factory=list)
    summary: _Totals

    def is_sound(self) -> bool:
        """Whether it has what reports and gates take for granted, beyond its types."""
        rules = self.quality_policy["result"]["rules"] if self.quality_policy else []
        if any(rule.keys().isdisjoint(("minimum", "maximum", "alpha")) for rule in rules):
            return False
        if self.confirm and not (1e-300 < self.confirm["alpha"] < 1 and 0 <= self.confirm["paired"] < 2**40):
            return False
        if self.comparison is None:
            return True
        changes = self.comparison.changes
        figures = [one for change in changes.values() for one in (change["baseline"], change["run"])]
        are_figures = all(one is None or re.fullmatch(_FIGURE, str(one)) for one in figures)
        return are_figures and changes.keys() >= set(CHANGES)


def _are_assertions(assertions: Any) -> bool:
    return isinstance(assertions, list) and all(
        isinstance(one, dict)
        and isinstance(one.get("type"), str)
        and isinstance(one.get("id", ""), str)
        and (one["type"] != "any_of" or _are_assertions(one.get("checks", [])))
        for one in assertions
    )


def _parse_export(reader: JsonStream, spool: IO[bytes]) -> _Run:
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
                    _spool_result(reader.value(), spool, seen)
        elif key == "type":
            if (kind := reader.value()) != "suite_run":
                raise invalid(_FOREIGN)
        elif reader.value() != 1 and key == "schema_version":
            raise invalid(_FOREIGN if kind is None else "a newer aludel wrote this export; upgrade aludel.")
    if kind is None:
        raise invalid(_FOREIGN)
    reader.take("")
    decoded = from_json(_Run, run)
    if not decoded.is_sound():
        raise ValueError("unexpected shape")
    return decoded


def _spool_result(data: Any, spool: IO[bytes], seen: IdMap) -> None:
    """Check one result, and add it to the spool with its case."""
    result = from_json(CaseResult, data)
    given = from_json(_Case, data["test_case"])
    sound = _are_assertions(given["assertions"]) and not re.search("[\0\1]", result.test_case_id)
    digests = given.get("input_digests", [0, 0])
    sound &= len(digests) == 2 and all(0 <= one < 2**32 for one in digests)
    for attempt in result.every_attempt:
        results = attempt.assertion_results
        passed = bool(results) and all(one.passed for one in results)
        sound &= len(results) == (0 if attempt.error else len(given["assertions"]))
        sound &= (attempt.status, attempt.passed) == ("passed" if passed else "failed", passed)
        sound &= Decimal(attempt.cost_usd or 0) >= 0 and (attempt is result or "attempt" in vars(attempt))
    if not (sound and seen.add(result.test_case_id, 0)):
        raise ValueError("a result contradicts itself")
    case = {key: value for key, value in given.items() if key in StoredCase.__annotations__ and key != "is_bare"}
    case |= {"id": result.test_case_id, "metadata": result.test_case_metadata}
    pickle.dump((case, result), spool)  # Far quicker than JSON, and read back only by this process.


def _read_spool(spool: IO[bytes]) -> Iterator[tuple[StoredCase, CaseResult]]:
    end = spool.seek(0, 2)
    spool.seek(0)
    while spool.tell() < end:
        case, result = pickle.load(spool)
        yield StoredCase.from_json(case), result


def read_export(path: str) -> DecidedRun:
    with open_text(path, MAX_BYTES) as stream, SpooledTemporaryFile(2**22) as spool:
        try:
            try:
                run = _parse_export(JsonStream(stream, MAX_VALUE_CHARACTERS, int), spool)  # int() refuses NaN.
            except OverflowError:
                limit = f"the limit of {MAX_VALUE_CHARACTERS:,} characters"
                raise invalid(f"one result in this export is over {limit}; export with --no-include-output.") from None
            return _load(run, spool)
        except UnicodeError:
            raise
        except (ValueError, ArithmeticError, LookupError, RecursionError):
            raise AludelError("invalid_manifest", "this export is damaged or cut off; export the run again.") from None


def _make_header(run: _Run) -> RunHeader:
    policy = run.quality_policy
    return RunHeader(
        suite=run.suite,
        prompt_version=run.prompt_version,
        provider=run.provider,
        selection=run.selection,
        source=run.source,
        sampling=sampling.completed(run.sampling),
        origin="export",
        git=run.git,
        aludel_version=run.aludel_version,
        code=run.code,
        mixes_versions=run.mixes_versions,
        tags=run.tags,
        confirm=run.confirm,
        strict=run.strict,
        policy=policy and {"id": policy["id"], "version": policy["version"], "definition": policy["definition"]},
    )


def _load(run: _Run, spool: IO[bytes]) -> DecidedRun:
    """Store the run, and refuse it if its totals or its status contradict its results."""
    stored = runs.import_run(Database(SCRATCH), _make_header(run), lambda: _read_spool(spool))
    stored = replace(stored, id=run.id, started_at=run.started_at, completed_at=run.completed_at)
    outcome = stored.decide()
    # The baseline is not in the file, so what was decided with it is taken as written.
    outcome.quality_policy = run.quality_policy["result"] if run.quality_policy else None
    outcome.comparison = run.comparison
    outcome.reached_max_cost = run.reached_max_cost
    outcome.stopped = run.stopped
    outcome.status = run.status
    outcome.warnings = run.warnings
    adds_up = all(getattr(outcome.summary, key) == run.summary[key] for key in ("passed", "failed", "total"))
    # A run keeps the verdict of the release that made it. None of them passed a run that its own results fail.
    possible = ("failed", "unavailable", decision.status_of_cases(stored.header, outcome))
    if not adds_up or run.status not in possible:
        raise ValueError("the results do not add up")
    return DecidedRun(stored, outcome)
