"""What a check, an attempt and a case came to. A key that may be absent stands in a ``total=False`` class."""

from typing import Any, Literal, TypedDict

from ..core import Json
from ..core.calls import Spending, ToolCall

CaseStatus = Literal["passed", "failed", "pending"]


class _Error(TypedDict):
    type: str
    message: str


class Error(_Error, total=False):
    detail: str | None  # A server's or an exception's own words, which count as model text.


class Asked(TypedDict, total=False):
    """The provider that a check asked, and what that used."""

    provider: str
    model: str
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: str | None


class _Evaluator(Asked):
    status: Literal["completed", "error", "unavailable"]
    duration_ms: float


class Evaluator(_Evaluator, total=False):
    error: Error


class _CheckResult(TypedDict):
    type: str
    passed: bool
    score: float
    reason: str
    metadata: Json
    evaluator: Evaluator


class CheckResult(_CheckResult, total=False):
    """The result of one assertion on one output."""

    id: str
    turn: int  # For a check on one turn of a conversation, from 1.


class _RecordedCall(TypedDict):
    key: str | None
    role: Literal["model", "judge"]
    reused: bool


class RecordedCall(_RecordedCall, total=False):
    """A call that succeeded. A judge's has its reply; the model's reply is the attempt itself."""

    address: str  # For a vendor: a digest of the provider's ``base_url``, which is no part of the key.
    redacted: bool
    output: str
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: str | None


class _Turn(Spending):
    input: str
    output: str | None
    latency_ms: float | None
    metadata: Json | None
    finish_reason: str | None
    tool_calls: list[ToolCall]
    context: Any


class Turn(_Turn, total=False):
    """One exchange of a conversation."""

    tools_reported: bool


class _Artifacts(TypedDict):
    mode: str
    rendered_input: str
    documents: list[str]
    finish_reason: str | None
    tool_calls: list[ToolCall]
    context: Any
    calls: list[RecordedCall]


class Artifacts(_Artifacts, total=False):
    tools_reported: bool  # An app said that it called no tool.
    turns: list[Turn]


class _Call(Spending):
    output: str | None
    error: Error | None
    latency_ms: float | None
    metadata: Json | None
    artifacts: Artifacts | None  # None where model text has been left out.


class Call(_Call, total=False):
    """A call to the provider under test, whether it succeeded or not."""

    replayed: bool  # Only if true: the user's own code was under test, and a recording answered for it.


class AttemptVerdict(TypedDict):
    status: CaseStatus
    passed: bool
    score: float | None


class _Attempt(Call, AttemptVerdict):
    assertion_results: list[CheckResult]
    retried_at: str | None


class Attempt(_Attempt, total=False):
    """One call, and the checks on its answer."""

    attempt: int  # From 1. Absent where a result stands for its only attempt.
    spent_usd: str | None


class _Sampling(TypedDict):
    samples: int
    reducer: str


class Sampling(_Sampling, total=False):
    minimum_pass_rate: float


class Sampled(Sampling):
    passed_attempts: int
    failed_attempts: int
    pass_rate: float
    representative_attempt: int | None


class _CaseResult(Attempt):
    test_case_id: str
    test_case_metadata: Json
    expected: Any
    retry_count: int


class CaseResult(_CaseResult, total=False):
    """A case's attempts, combined into one."""

    accepted: list[Any] | None  # None where model text has been left out.
    known_failure: str
    sampling: Sampled
    attempts: list[Attempt]
    confirming_attempts: list[Attempt]  # Numbered on from the planned ones. They change no status and no rate.
    previous_attempts: list[Attempt]
