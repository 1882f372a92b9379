"""What a run is made of, and what it came to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypedDict

from ..core import Json
from .cases import Place
from .results import Sampling

Status = Literal["passed", "failed", "unavailable", "invalid"]
RuleStatus = Literal["passed", "failed", "unavailable", "skipped"]
RuleType = Literal[
    "overall_pass_rate",
    "metadata_pass_rate",
    "evaluator_score",
    "assertion_pass_rate",
    "macro_f1",
    "total_cost_usd",
    "average_latency_ms",
    "no_regression",
    "regressed_cases",
    "other_checks",
]
ComparisonVerdict = Literal["regressed", "improved", "no_clear_change", "unavailable"]


@dataclass(frozen=True)
class PromptVersion:
    """One immutable wording of a named prompt. ``version`` counts within one database."""

    id: str
    prompt_id: str
    name: str
    version: int
    template: str
    system: str | None
    created_at: str


@dataclass(frozen=True)
class Policy:
    """One immutable version of a suite's quality policy."""

    id: str
    version: int
    definition: Json


class StoredPolicy(TypedDict):
    id: str
    version: int
    definition: Json


class SuiteName(TypedDict):
    id: str
    name: str


class ProviderIdentity(TypedDict):
    id: str
    name: str
    type: str
    model: str


class PromptId(TypedDict):
    id: str
    version: int
    prompt_id: str


class RunPrompt(PromptId):
    """The prompt of a run. One that was read from an export has only the keys of ``PromptId``."""

    name: str
    template: str
    system: str | None


class Shard(TypedDict):
    index: int
    count: int
    total: int
    digest: str


class Selection(TypedDict, total=False):
    cases: list[str]
    where: dict[str, str]
    shard: Shard


class SuiteSettings(TypedDict, total=False):
    """The defaults that a suite has from its file."""

    description: str
    folder: str
    home: str
    source: Place
    providers: dict[str, Json]
    judge: Json | None
    sampling: Sampling
    concurrency: int | None
    prompt_version_id: str


class Git(TypedDict):
    commit: str
    branch: str | None
    dirty: bool


class MatrixPlace(TypedDict):
    id: str
    prompt: str  # Its name in the suite file.


class Confirm(TypedDict):
    """The tests of single cases, as they were fixed before the run."""

    baseline_run_id: str
    paired: int  # The cases that the baseline measured, over all shards.
    alpha: float


@dataclass(frozen=True, kw_only=True)
class RunHeader:
    """All that a run is made of, fixed when it starts but for its tags. It is stored as a JSON object."""

    suite: SuiteName
    prompt_version: RunPrompt
    provider: ProviderIdentity
    policy: StoredPolicy | None
    sampling: Sampling
    selection: Selection | None
    source: Place
    origin: Literal["run", "export", "merge"]
    git: Git | None = None
    tags: Sequence[str] = ()
    accepted_as: dict[str, list[int]] = field(default_factory=dict)  # The tags given later, each with its rank.
    matrix: MatrixPlace | None = None
    confirm: Confirm | None = None
    baseline: str | None = None  # The digest under which its counts are stored.
    home: str | None = None  # For a suite with no file: its table, or the ``file::function`` that made its cases.
    content: str | None = None  # For cases from Python, their digest.
    strict: bool = False  # Only in runs of 0.2.0. It is exported again, and decides nothing.
    warnings: Json | None = None  # Only in runs of 0.2.0: those that were known before any call.

    # What it takes to go on with the run, which one from an export or a merge lacks.
    provider_spec: Json = field(default_factory=dict)
    judge: Json | None = None
    concurrency: int | None = None
    folder: str = ""
    root: str = ""

    @property
    def is_log(self) -> bool:
        return self.provider["type"] == "recorded"

    @property
    def prompt_label(self) -> str:
        """The prompt's name; for a cell of a matrix, the one that it has in the suite file."""
        return self.matrix["prompt"] if self.matrix else self.prompt_version.get("name", "")


class _MetricFigures(TypedDict):
    passed: int
    failed: int
    errored: int
    avg_score: str | None


class MetricFigures(_MetricFigures, total=False):
    """The checks of one assertion id, or else of one type. Four keys are a preference's, and two a classification's."""

    wins: int
    losses: int
    ties: int
    order_dependent: int  # The ties in which the judge chose by position.
    macro_f1: float | None
    confusion: dict[str, dict[str, int]]  # By the label expected, then by the label read; "" for none.


class _Summary(TypedDict):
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
    metrics: dict[str, MetricFigures]


class Summary(_Summary, total=False):
    """A run's figures. Amounts of money and the mean score are decimal text; what is unknown is ``None``."""

    pass_at: dict[str, float]  # In a sampled run, by k: the chance from 0 to 100 that one of k attempts passes.
    pass_all: dict[str, float]  # The chance that all of them do.


class _StoredRule(TypedDict):
    id: str
    type: RuleType


class StoredRule(_StoredRule, total=False):
    """A rule of a policy. Its type says which of these keys it has."""

    minimum: float
    maximum: float | str  # An amount of money may be its digits.
    alpha: float
    confidence: float
    metric: str
    metadata: Json
    tolerance: float
    optional: bool


class _RuleEvidence(StoredRule):
    status: RuleStatus
    passed: bool
    actual: float | str | None
    sample_count: int


class RuleEvidence(_RuleEvidence, total=False):
    reason: str


class PolicyResult(TypedDict):
    policy_id: str
    policy_version: int
    status: Status
    passed: bool
    rules: list[RuleEvidence]


class CountedCase(NamedTuple):
    id: str
    passes: int  # Of its planned attempts.
    measured: int
    passed: bool
    scores: Mapping[str, Sequence[float]] | None = None  # By a check's name. Counts that 0.2.0 kept have none.
    graded: Sequence[str] = ()  # The checks with a score between 0 and 100.
    digests: Sequence[int] = (0, 0, 0)
    score: float | None = None
    costs: Sequence[str] = ()
    latencies: Sequence[float] = ()


class Baseline(NamedTuple):
    """All that a comparison needs of the older run."""

    id: str
    finished: bool
    summary: Summary
    cases: Callable[[], Iterator[CountedCase]]
    prompt_id: str | None  # Of the prompt's version.
    provider_id: str | None


class Change(TypedDict):
    baseline: Any
    run: Any


class FallenCase(TypedDict):
    """A case's attempts that were measured, and those that passed."""

    test_case_id: str
    baseline_passed: int
    baseline_attempts: int
    passed: int
    attempts: int


class BrokenCase(FallenCase):
    p_value: float


class ScoreChange(TypedDict):
    """A check's mean score over the cases that both runs scored, and the chance of so low a one with no change."""

    metric: str
    baseline: float
    run: float
    paired: int
    p_value: float


class ComparisonResult(TypedDict):
    """How a run compares with a baseline. The lists of text hold ids of cases."""

    verdict: ComparisonVerdict
    reason: str
    p_value: float
    alpha: float
    paired: int
    scores: list[ScoreChange]
    broken: list[BrokenCase]
    confirming_attempts: int
    fell_most: list[FallenCase]
    regressed: list[str]
    improved: list[str]
    added: list[str]
    removed: list[str]
    edited: list[str]
    unmeasured_and_failing: list[str]  # They fail now, and had only errors in the baseline.
    baseline_run_id: str
    changes: dict[str, Change]


class RunWarning(TypedDict):
    """What 0.2.0 said of a pass on thin evidence. Its stored runs still show these, and no new run has any."""

    code: str
    message: str


class _RunOutcome(TypedDict):
    status: Status
    finished: bool
    summary: Summary
    quality_policy: PolicyResult | None
    comparison: ComparisonResult | None
    reached_max_cost: bool
    stopped: str | None  # Why it could not go on, as with a wrong key.
    retried_cases: int
    reused_calls: int
    every_attempt_passed: bool
    app_was_replayed: bool
    now_passing: list[str]  # The cases that are marked as known failures, and passed.
    warnings: list[RunWarning]


class RunOutcome(_RunOutcome, total=False):
    """What was decided about a run."""

    chosen_by_position: str  # Why the run's preferences show nothing.
