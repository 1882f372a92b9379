"""The types of the mappings that users get in place of records, so that a type checker refuses a mistyped key."""

from typing import Any, TypedDict

from ..core import Json
from ..core.results import CheckResultJson
from .results import CaseStatus
from .runs import ComparisonVerdict


class CaseResultJson(TypedDict):
    test_case_id: str
    test_case_metadata: Json
    expected: Any
    accepted: list[Any]
    known_failure: str
    status: CaseStatus
    passed: bool
    score: float | None
    output: str | None
    error: Json | None
    assertion_results: list[CheckResultJson]
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: str | None
    spent_usd: str | None
    latency_ms: float | None
    metadata: Json | None
    artifacts: Json | None
    replayed: bool
    retry_count: int
    retried_at: str | None
    sampling: Json
    attempts: list[Json]
    confirming_attempts: list[Json]
    previous_attempts: list[Json]


class SummaryJson(TypedDict):
    passed: int
    failed: int
    errored: int
    pending: int
    known_failures: int
    total: int
    pass_rate: float
    pass_rate_interval: list[float]
    avg_score: str | None
    avg_cost_usd: str | None
    total_cost_usd: str | None
    judge_cost_usd: str | None
    spent_usd: str | None
    cost_sample_count: int
    avg_latency_ms: int | None
    total_latency_ms: int | None
    latency_sample_count: int
    metrics: dict[str, Json]
    pass_at: dict[str, float]
    pass_all: dict[str, float]


class ComparisonJson(TypedDict):
    verdict: ComparisonVerdict
    reason: str
    p_value: float
    alpha: float
    paired: int
    scores: list[Json]
    broken: list[Json]
    cleared: list[str]
    confirming_attempts: int
    fell_most: list[Json]
    regressed: list[str]
    improved: list[str]
    added: list[str]
    removed: list[str]
    edited: list[str]
    unmeasured_and_failing: list[str]
    baseline_run_id: str
    changes: dict[str, Json]
