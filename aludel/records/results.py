"""What an attempt and a case came to."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..core import Json
from ..core.calls import Produced, ToolCall
from ..core.results import CheckResult, Error, Record
from .cases import StoredCase

CaseStatus = Literal["passed", "failed", "pending"]


@dataclass
class RecordedCall(Record):
    """A call that succeeded. A judge's has its reply; the model's reply is the attempt itself."""

    key: str | None
    role: Literal["model", "judge"]
    reused: bool
    address: str | None = field(default=None, init=False)  # For a vendor: a digest of the address that was called.
    redacted: bool | None = field(default=None, init=False)
    output: str | None = field(default=None, init=False)
    input_tokens: int | None = field(default=None, init=False)
    output_tokens: int | None = field(default=None, init=False)
    cost_usd: str | None = field(default=None, init=False)


@dataclass
class Turn(Record):
    """One exchange of a conversation."""

    input: str
    output: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: str | None
    latency_ms: float | None
    metadata: Json | None
    finish_reason: str | None
    tool_calls: list[ToolCall]
    context: Any
    tools_reported: bool = field(default=False, init=False)
    produced: Produced | None = field(default=None, init=False)


@dataclass
class Artifacts(Record):
    """What was asked, and all that came back beside the answer."""

    mode: str
    rendered_input: str
    documents: list[str]
    finish_reason: str | None
    tool_calls: list[ToolCall]
    context: Any
    calls: list[RecordedCall]
    tools_reported: bool = field(default=False, init=False)  # An app said that it called no tool.
    produced: Produced | None = field(default=None, init=False)
    turns: list[Turn] | None = field(default=None, init=False)


@dataclass
class Call(Record):
    """A call to the provider under test, whether it succeeded or not."""

    output: str | None
    error: Error | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: str | None
    latency_ms: float | None
    metadata: Json | None
    artifacts: Artifacts | None  # None where model text has been left out.
    replayed: bool = field(default=False, init=False)  # The app was under test, and a recording answered for it.

    def as_turn(self) -> Turn:
        assert self.artifacts
        spent, said = (self.input_tokens, self.output_tokens, self.cost_usd, self.latency_ms), self.artifacts
        turn = Turn(
            said.rendered_input, self.output, *spent, self.metadata, said.finish_reason, said.tool_calls, said.context
        )
        if said.tools_reported:
            turn.tools_reported = True
        if said.produced:
            turn.produced = said.produced
        return turn

    def turns(self) -> list[Turn]:
        """The turns of a conversation. Any other call is one turn."""
        assert self.artifacts
        return self.artifacts.turns or [self.as_turn()]


@dataclass
class Attempt(Call):
    """One call, and the checks on its answer."""

    status: CaseStatus
    passed: bool
    score: float | None
    assertion_results: list[CheckResult]
    retried_at: str | None
    attempt: int = field(default=1, init=False)  # Its number. A result that stands for its only attempt has none.
    spent_usd: str | None = field(default=None, init=False)

    @property
    def is_error(self) -> bool:
        """Whether the call or one of the checks could not be made."""
        for result in self.assertion_results:
            if result.evaluator.status != "completed":
                return True
        return self.error is not None


@dataclass
class Sampling(Record):
    """How many attempts a case gets, and how they decide it."""

    samples: int
    reducer: str
    minimum_pass_rate: float = field(default=0, init=False)


@dataclass
class Sampled(Sampling):
    """How a case's attempts went."""

    passed_attempts: int
    failed_attempts: int
    pass_rate: float
    representative_attempt: int | None


@dataclass(kw_only=True)
class _OfTheCase:
    """A base class of its own, so that these keys come first."""

    test_case_id: str
    test_case_metadata: Json
    expected: Any = None


@dataclass(kw_only=True)
class CaseResult(Attempt, _OfTheCase):
    """A case's attempts, combined into one."""

    retry_count: int
    accepted: list[Any] | None = field(default=None, init=False)
    known_failure: str | None = field(default=None, init=False)
    sampling: Sampled | None = field(default=None, init=False)
    attempts: list[Attempt] | None = field(default=None, init=False)
    # These are numbered on from the planned ones. They change no status and no rate.
    confirming_attempts: list[Attempt] | None = field(default=None, init=False)
    previous_attempts: list[Attempt] | None = field(default=None, init=False)

    @property
    def planned_attempts(self) -> list[Attempt]:
        """The planned attempts that have been made. Without sampling, the result is itself the only attempt."""
        if self.attempts is not None:
            return self.attempts
        return [] if self.status == "pending" else [self]

    @property
    def every_attempt(self) -> list[Attempt]:
        """The planned attempts, and then those that were drawn to confirm a regression."""
        return self.planned_attempts + (self.confirming_attempts or [])

    @property
    def is_errored(self) -> bool:
        return self.status == "failed" and any(attempt.is_error for attempt in self.planned_attempts)

    @property
    def is_excused(self) -> bool:
        """Whether the case is known to fail, and did. An error is never excused."""
        return bool(self.known_failure) and self.status == "failed" and not self.is_errored


class Row(NamedTuple):
    """A case, and every revision of each of its attempts, by the attempt's number."""

    position: int
    case: StoredCase
    revisions: dict[int, list[Attempt]]
