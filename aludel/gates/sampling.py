"""Combine the attempts on one case into its result."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, cast

from ..core import Json, values
from ..core.decimals import exactly
from ..core.errors import invalid
from ..core.safe_text import quote, suggest
from ..providers.pricing import dollars, total
from ..records.cases import StoredCase
from ..records.results import Attempt, AttemptVerdict, CaseResult, CaseStatus, CheckResult, Sampling

KEYS = ("samples", "reducer", "minimum_pass_rate")
REDUCERS = ("all", "any", "majority", "minimum_pass_rate")


def check(settings: Any, overrides: Mapping[str, Any] | None = None) -> Sampling:
    """Complete and check the sampling of a new run, which may not have a minimum that nothing can miss."""
    sampling = completed(settings, overrides)
    if sampling.get("minimum_pass_rate") == 0:
        raise invalid(
            "with a minimum_pass_rate of 0 a case passes whatever it answers; raise it, or use the reducer any."
        )
    return sampling


def completed(settings: Any, overrides: Mapping[str, Any] | None = None) -> Sampling:
    """Complete sampling settings. ``overrides`` that are not ``None`` win."""
    chosen = {key: value for key, value in (overrides or {}).items() if key in KEYS and value is not None}
    merged = {"samples": 1, "reducer": "all", **values.mapping(settings, "'sampling'", KEYS)}
    if chosen.get("reducer", "minimum_pass_rate") != "minimum_pass_rate":
        merged.pop("minimum_pass_rate", None)
    merged.update(chosen)
    values.integer(merged["samples"], "'samples'", 1, 20)
    if merged["reducer"] not in REDUCERS:
        raise invalid(f"the reducer {quote(merged['reducer'])} is unknown; {suggest(merged['reducer'], REDUCERS)}")
    if ("minimum_pass_rate" in merged) != (merged["reducer"] == "minimum_pass_rate"):
        raise invalid("the reducer minimum_pass_rate and a value for minimum_pass_rate go together; give both.")
    if "minimum_pass_rate" in merged:
        merged["minimum_pass_rate"] = values.number(merged["minimum_pass_rate"], "'minimum_pass_rate'", 0, 1)
    return cast(Sampling, merged)


@exactly
def reaches(count: int | Decimal, out_of: int, minimum: float) -> bool:
    """Whether ``count / out_of`` is at least the decimal that the user wrote, with no rounding."""
    return count >= Decimal(str(minimum)) * out_of


def mean(scores: Iterable[float | None]) -> float | None:
    measured = [score for score in scores if score is not None]
    return math.fsum(measured) / len(measured) if measured else None


def check_name(check: Mapping[str, Any]) -> str:
    """The name under which an assertion, or its result, is counted and compared: its id, or else its type."""
    return str(check.get("id") or check["type"])


def is_measured(check: CheckResult) -> bool:
    return check["evaluator"]["status"] == "completed"


def is_error(attempt: Attempt) -> bool:
    """Whether the call or one of the checks could not be made."""
    return attempt["error"] is not None or not all(map(is_measured, attempt["assertion_results"]))


def attempts_of(result: CaseResult) -> Sequence[Attempt]:
    """The planned attempts that have been made. Without sampling, the result is itself the only attempt."""
    if "attempts" in result:
        return result["attempts"]
    return () if result["status"] == "pending" else (result,)


def every_attempt(result: CaseResult) -> Sequence[Attempt]:
    """The planned attempts, and then those that were drawn to confirm a regression."""
    if "confirming_attempts" in result:
        return [*attempts_of(result), *result["confirming_attempts"]]
    return attempts_of(result)


def is_errored(result: CaseResult) -> bool:
    return result["status"] == "failed" and any(map(is_error, attempts_of(result)))


def is_excused(result: CaseResult) -> bool:
    """Whether a case is known to fail, and did. An error is never excused."""
    return "known_failure" in result and result["status"] == "failed" and not is_errored(result)


def verdict(checks: Sequence[CheckResult]) -> AttemptVerdict:
    """One attempt's verdict. With no checks, it fails."""
    passed, scores = bool(checks), []
    for check in checks:
        passed = passed and check["passed"]
        if is_measured(check):
            scores.append(check["score"])
    return {"status": "passed" if passed else "failed", "passed": passed, "score": mean(scores)}


def without(record: Mapping[str, Any], *keys: str) -> Json:
    """A copy of a record without these keys."""
    rest = dict(record)
    for key in keys:
        rest.pop(key, None)
    return rest


def _case_passes(attempts: Sequence[Attempt], sampling: Sampling) -> bool:
    samples, passes = sampling["samples"], sum(attempt["passed"] for attempt in attempts)
    if sampling["reducer"] == "minimum_pass_rate":  # Even a minimum of 0 needs something measured.
        return reaches(passes, samples, sampling["minimum_pass_rate"]) and not all(map(is_error, attempts))
    needed = {"all": samples, "any": 1, "majority": samples // 2 + 1}
    return passes >= needed[sampling["reducer"]]


def _sum(amounts: Iterable[float | None]) -> Any:
    known = [amount for amount in amounts if amount is not None]
    return round(sum(known), 3) if known else None


def case_result(case: StoredCase, attempts: Sequence[Attempt], sampling: Sampling) -> CaseResult:
    """A case's result. Its output and checks are those of the last attempt that agrees with its verdict."""
    result = _combined(case, attempts, sampling)
    if case.accepted:
        result["accepted"] = list(case.accepted)
    if case.known_failure:
        result["known_failure"] = case.known_failure
    return result


def _combined(case: StoredCase, attempts: Sequence[Attempt], sampling: Sampling) -> CaseResult:
    of_the_case = {"test_case_id": case.id, "test_case_metadata": case.metadata, "expected": case.expected}
    is_sampled = sampling["samples"] > 1 or sampling["reducer"] == "minimum_pass_rate"
    if attempts and not is_sampled:
        only = cast(CaseResult, {**of_the_case, **attempts[0], "retry_count": 0})
        only.pop("attempt", None)
        return only
    status: CaseStatus = "pending"
    if len(attempts) == sampling["samples"]:
        status = "passed" if _case_passes(attempts, sampling) else "failed"
    agreeing = [attempt for attempt in attempts if attempt["passed"] == (status == "passed")] or attempts
    shown = agreeing[-1] if agreeing else None
    result: CaseResult = {
        "test_case_id": case.id,
        "test_case_metadata": case.metadata,
        "expected": case.expected,
        "status": status,
        "passed": status == "passed",
        "score": mean(attempt["score"] for attempt in attempts),
        "output": shown["output"] if shown else None,
        "error": shown["error"] if shown else None,
        "assertion_results": shown["assertion_results"] if shown else [],
        "input_tokens": _sum(attempt["input_tokens"] for attempt in attempts),
        "output_tokens": _sum(attempt["output_tokens"] for attempt in attempts),
        "cost_usd": dollars(total(attempt["cost_usd"] for attempt in attempts)),
        "latency_ms": _sum(attempt["latency_ms"] for attempt in attempts),
        "metadata": shown["metadata"] if shown else None,
        "artifacts": shown["artifacts"] if shown else None,
        "retry_count": 0,
        "retried_at": None,
    }
    if is_sampled:
        passes = sum(attempt["passed"] for attempt in attempts)
        result["sampling"] = {
            **sampling,
            "passed_attempts": passes,
            "failed_attempts": len(attempts) - passes,
            "pass_rate": passes / sampling["samples"],
            "representative_attempt": shown["attempt"] if shown else None,
        }
        result["attempts"] = list(attempts)
    return result
