"""Combine the attempts on one case into its result."""

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from ..core import Json, values
from ..core.decimals import dollars, with_decimal_context
from ..core.errors import invalid
from ..providers.pricing import total
from ..records.cases import StoredCase
from ..records.results import Attempt, CaseResult, CaseStatus, Row, Sampled, Sampling

KEYS = ("samples", "reducer", "minimum_pass_rate")
REDUCERS = ("all", "any", "majority", "minimum_pass_rate")


def check(settings: Any, overrides: Mapping[str, Any] | None = None) -> Sampling:
    """Complete and check the sampling of a new run, which may not have a minimum that nothing can miss."""
    sampling = completed(settings, overrides)
    if sampling.reducer == "minimum_pass_rate" and sampling.minimum_pass_rate == 0:
        raise invalid(
            "with a minimum_pass_rate of 0 a case passes whatever it answers; raise it, or use the reducer any."
        )
    return sampling


def completed(settings: Any, overrides: Mapping[str, Any] | None = None) -> Sampling:
    """Complete sampling settings. ``overrides`` that are not ``None`` win."""
    chosen = {key: value for key, value in (overrides or {}).items() if key in KEYS and value is not None}
    merged: Json = {"samples": 1, "reducer": "all", **values.mapping(settings, "'sampling'", KEYS)}
    if chosen.get("reducer", "minimum_pass_rate") != "minimum_pass_rate":
        merged.pop("minimum_pass_rate", None)
    merged.update(chosen)
    samples = values.integer(merged["samples"], "'samples'", 1, 20)
    sampling = Sampling(samples, values.one_of(REDUCERS)(merged["reducer"], "the reducer"))
    if ("minimum_pass_rate" in merged) != (sampling.reducer == "minimum_pass_rate"):
        raise invalid("the reducer minimum_pass_rate and a value for minimum_pass_rate go together; give both.")
    if "minimum_pass_rate" in merged:
        sampling.minimum_pass_rate = values.number(merged["minimum_pass_rate"], "'minimum_pass_rate'", 0, 1)
    return sampling


@with_decimal_context
def reaches(count: int | Decimal, out_of: int, minimum: float) -> bool:
    """Whether ``count / out_of`` is at least the decimal that the user wrote, with no rounding."""
    return count >= Decimal(str(minimum)) * out_of


def mean(scores: Iterable[float | None]) -> float | None:
    measured = [score for score in scores if score is not None]
    return math.fsum(measured) / len(measured) if measured else None


def without(record: Mapping[str, Any], *keys: str) -> Json:
    """A copy of a record without these keys."""
    rest = dict(record)
    for key in keys:
        rest.pop(key, None)
    return rest


def _case_passes(attempts: Sequence[Attempt], sampling: Sampling) -> bool:
    samples, passes = sampling.samples, sum(attempt.passed for attempt in attempts)
    if sampling.reducer == "minimum_pass_rate":  # Even a minimum of 0 needs something measured.
        return reaches(passes, samples, sampling.minimum_pass_rate) and not all(one.is_error for one in attempts)
    needed = {"all": samples, "any": 1, "majority": samples // 2 + 1}
    return passes >= needed[sampling.reducer]


def _sum_known(amounts: Iterable[float | None]) -> Any:
    known = [amount for amount in amounts if amount is not None]
    return round(sum(known), 3) if known else None


def result_of(row: Row, sampling: Sampling) -> CaseResult:
    """Combine the newest revision of each of a case's attempts into its result."""
    planned, confirming, replaced, retries = [], [], [], set()
    for number, revisions in sorted(row.revisions.items()):
        if number <= sampling.samples:
            planned.append(revisions[-1])
        else:
            confirming.append(revisions[-1])
        replaced += revisions[:-1]
        for attempt in revisions:
            if attempt.retried_at:
                retries.add(attempt.retried_at)
    result = case_result(row.case, planned, sampling)
    if confirming:
        # Confirming attempts from before the case was retried do not count, since the app may have changed.
        since = min((attempt.retried_at or "" for attempt in planned), default="")
        replaced += [attempt for attempt in confirming if (attempt.retried_at or "") < since]
        result.confirming_attempts = [attempt for attempt in confirming if (attempt.retried_at or "") >= since]
    if retries:
        result.retry_count, result.retried_at, result.previous_attempts = len(retries), max(retries), replaced
    return result


def case_result(case: StoredCase, attempts: Sequence[Attempt], sampling: Sampling) -> CaseResult:
    """A case's result. Its output and checks are those of the last attempt that agrees with its verdict."""
    is_sampled = sampling.samples > 1 or sampling.reducer == "minimum_pass_rate"
    if attempts and not is_sampled:
        result = _result_from_attempt(case, attempts[0])
        result.retried_at = attempts[0].retried_at
        result.spent_usd = attempts[0].spent_usd
        if attempts[0].replayed:
            result.replayed = True
    else:
        result = _combine_attempts(case, attempts, sampling, is_sampled)
    if case.accepted:
        result.accepted = list(case.accepted)
    if case.known_failure:
        result.known_failure = case.known_failure
    return result


def _result_from_attempt(case: StoredCase, shown: Attempt) -> CaseResult:
    return CaseResult(
        shown.output,
        shown.error,
        shown.input_tokens,
        shown.output_tokens,
        shown.cost_usd,
        shown.latency_ms,
        shown.metadata,
        shown.artifacts,
        shown.status,
        shown.passed,
        shown.score,
        shown.assertion_results,
        retried_at=None,
        test_case_id=case.id,
        test_case_metadata=case.metadata,
        expected=case.expected,
        retry_count=0,
    )


def _combine_attempts(
    case: StoredCase, attempts: Sequence[Attempt], sampling: Sampling, is_sampled: bool
) -> CaseResult:
    status: CaseStatus = "pending"
    if len(attempts) == sampling.samples:
        status = "passed" if _case_passes(attempts, sampling) else "failed"
    agreeing = [attempt for attempt in attempts if attempt.passed == (status == "passed")] or attempts
    nothing = Attempt(None, None, None, None, None, None, None, None, "pending", False, None, [], None)
    result = _result_from_attempt(case, agreeing[-1] if agreeing else nothing)
    result.status, result.passed = status, status == "passed"
    result.score = mean(attempt.score for attempt in attempts)
    result.input_tokens = _sum_known(attempt.input_tokens for attempt in attempts)
    result.output_tokens = _sum_known(attempt.output_tokens for attempt in attempts)
    result.cost_usd = dollars(total(attempt.cost_usd for attempt in attempts))
    result.latency_ms = _sum_known(attempt.latency_ms for attempt in attempts)
    if is_sampled:
        passes, shown = sum(attempt.passed for attempt in attempts), agreeing[-1].attempt if agreeing else None
        counts = passes, len(attempts) - passes, passes / sampling.samples
        result.sampling, result.attempts = Sampled(sampling.samples, sampling.reducer, *counts, shown), list(attempts)
        if sampling.reducer == "minimum_pass_rate":
            result.sampling.minimum_pass_rate = sampling.minimum_pass_rate
    return result
