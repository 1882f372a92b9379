"""Fold the attempts on one case into its result."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from ..errors import invalid
from ..errors.safe_text import quote, suggest
from ..inputs import values
from ..providers.pricing import dollars, total
from ..records import Json

KEYS = ("samples", "reducer", "minimum_pass_rate")
REDUCERS = ("all", "any", "majority", "minimum_pass_rate")
MEASURES = ("output", "error", "assertion_results", "input_tokens", "output_tokens", "cost_usd", "latency_ms")


def check(settings: Any, overrides: Mapping[str, Any] | None = None) -> Json:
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
    return merged


def reaches(count: int | Decimal, out_of: int, minimum: float) -> bool:
    """Whether ``count / out_of`` is at least the decimal that the user wrote, with no rounding."""
    return count >= Decimal(str(minimum)) * out_of


def mean(scores: Iterable[float | None]) -> float | None:
    measured = [score for score in scores if score is not None]
    return math.fsum(measured) / len(measured) if measured else None


def is_measured(check: Mapping[str, Any]) -> bool:
    return bool(check["evaluator"]["status"] == "completed")


def is_error(attempt: Json) -> bool:
    """Whether the call or one of the checks could not be made."""
    return attempt["error"] is not None or not all(map(is_measured, attempt["assertion_results"]))


def attempts_of(result: Json) -> Sequence[Json]:
    """An unsampled result is its own attempt."""
    return result.get("attempts", () if result["status"] == "pending" else (result,))  # type: ignore[no-any-return]


def is_errored(result: Json) -> bool:
    return result["status"] == "failed" and any(map(is_error, attempts_of(result)))


def verdict(checks: Sequence[Mapping[str, Any]]) -> Json:
    """One attempt's verdict. It takes a check to pass."""
    passed = bool(checks) and all(check["passed"] for check in checks)
    score = mean([check["score"] for check in checks if is_measured(check)])
    return {"status": "passed" if passed else "failed", "passed": passed, "score": score}


def without(result: Json, *keys: str) -> Json:
    rest = result.copy()  # Several times quicker than a comprehension.
    for key in keys:
        rest.pop(key, None)
    return rest


def fold(attempts: Sequence[Json], sampling: Json) -> Json:
    samples, reducer = sampling["samples"], sampling["reducer"]
    sampled = samples > 1 or reducer == "minimum_pass_rate"
    if attempts and not sampled:
        return without(attempts[0], "attempt")
    passes, finished = sum(attempt["passed"] for attempt in attempts), len(attempts) == samples
    if reducer == "minimum_pass_rate":  # Even a minimum of 0 needs something measured.
        passed = reaches(passes, samples, sampling[reducer]) and not all(map(is_error, attempts))
    else:
        passed = passes >= {"all": samples, "any": 1, "majority": samples // 2 + 1}[reducer]
    passed = passed and finished
    agreeing = [attempt for attempt in attempts if attempt["passed"] == passed] or attempts
    shown: Json = agreeing[-1] if agreeing else {"assertion_results": []}
    result = {
        "status": "passed" if passed else "failed" if finished else "pending",
        "passed": passed,
        "score": mean(attempt["score"] for attempt in attempts),
        **{key: shown.get(key) for key in (*MEASURES, "metadata", "artifacts")},
        "cost_usd": dollars(total(attempt["cost_usd"] for attempt in attempts)),
    }
    for key in ("input_tokens", "output_tokens", "latency_ms"):
        known = [attempt[key] for attempt in attempts if attempt[key] is not None]
        result[key] = round(sum(known), 3) if known else None
    if sampled:
        result["sampling"] = {
            **sampling,
            "passed_attempts": passes,
            "failed_attempts": len(attempts) - passes,
            "pass_rate": passes / samples,
            "representative_attempt": shown.get("attempt"),
        }
        result["attempts"] = list(attempts)
    return result
