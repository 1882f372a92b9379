"""What a run is made of, and what it came to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypedDict

from ..core import Json
from ..core.results import Record
from ..core.templates import DEFAULT_TEMPLATE
from ..providers.digests import digest
from ..providers.spec import ProviderIdentity
from .cases import Place
from .ids import now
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
Concurrency = int | Literal["auto"]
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


@dataclass
class SuiteName(Record):
    """A suite as reports name it."""

    id: str
    name: str


def suite_id(name: str) -> str:
    return digest(["suite", name])


def prompt_id(name: str) -> str:
    return digest(["prompt", name])


def _version_id(name: str, template: str, system: str | None) -> str:
    return digest(["prompt_version", name, template, system])


def new_prompt_version(name: str, template: str, system: str | None) -> PromptVersion:
    """The first version of a prompt. Its ids come from its content, and so are the same in every database."""
    return PromptVersion(_version_id(name, template, system), prompt_id(name), name, 1, template, system, now())


@dataclass
class RunPrompt(Record):
    """The prompt of a run. One that was read from an export has no name and no texts."""

    id: str
    version: int
    prompt_id: str
    name: str = field(default="", init=False)
    template: str = field(default=DEFAULT_TEMPLATE, init=False)
    system: str | None = field(default=None, init=False)

    @staticmethod
    def of(version: PromptVersion) -> "RunPrompt":
        prompt = RunPrompt(version.id, version.version, version.prompt_id)
        prompt.name, prompt.template, prompt.system = version.name, version.template, version.system
        return prompt

    def id_if_named(self, name: str) -> str | None:
        """The id that its texts have under another name, if they are known."""
        return _version_id(name, self.template, self.system) if self.name else None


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
    sampling: Json
    concurrency: Concurrency | None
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
class RunHeader(Record):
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
    aludel_version: str | None = None
    code: str | None = None  # A digest of the callback's file, and of uncommitted edits to Python files.
    mixes_versions: bool = False  # A retry asked the app again after it had changed.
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
        return self.provider.type == "recorded"

    @property
    def prompt_label(self) -> str:
        """The prompt's name; for a cell of a matrix, the one that it has in the suite file."""
        return self.matrix["prompt"] if self.matrix else self.prompt_version.name


@dataclass
class MetricFigures(Record):
    """The checks of one id, or else of one type. Four fields are a preference's, and two a classification's."""

    passed: int
    failed: int
    errored: int
    avg_score: str | None
    wins: int | None = field(default=None, init=False)
    losses: int = field(default=0, init=False)
    ties: int = field(default=0, init=False)
    order_dependent: int = field(default=0, init=False)  # The ties in which the judge chose by position.
    macro_f1: float | None = field(default=None, init=False)
    # By the label expected, then by the label read; "" for none.
    confusion: dict[str, dict[str, int]] | None = field(default=None, init=False)


@dataclass(kw_only=True)
class Summary(Record):
    """A run's figures. Amounts of money and the mean score are decimal text; what is unknown is ``None``."""

    passed: int
    failed: int
    errored: int
    pending: int
    known_failures: int = 0
    total: int
    pass_rate: float
    pass_rate_interval: list[float]
    avg_score: str | None
    avg_cost_usd: str | None
    total_cost_usd: str | None
    judge_cost_usd: str | None
    spent_usd: str | None = None
    cost_sample_count: int
    avg_latency_ms: int | None
    total_latency_ms: int | None
    latency_sample_count: int
    metrics: dict[str, MetricFigures] = field(default_factory=dict)
    # In a sampled run, by k: the chance from 0 to 100 that one of k attempts passes, and that all of them do.
    pass_at: dict[str, float] | None = field(default=None, init=False)
    pass_all: dict[str, float] | None = field(default=None, init=False)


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
    judges: Sequence[str] = ()  # The names of those that were asked.


class Baseline(NamedTuple):
    """All that a comparison needs of the older run."""

    id: str
    finished: bool
    summary: Summary
    cases: Callable[[], Iterator[CountedCase]]
    prompt_id: str | None  # Of the prompt's version.
    provider_id: str | None
    aludel_version: str | None = None


class Change(TypedDict):
    baseline: Any
    run: Any


@dataclass
class FallenCase(Record):
    """A case's attempts that were measured, and those that passed. If a score fell, it has that check's means too."""

    test_case_id: str
    baseline_passed: int
    baseline_attempts: int
    passed: int
    attempts: int
    metric: str | None = field(default=None, init=False)
    baseline_score: float = field(default=0, init=False)
    score: float = field(default=0, init=False)


@dataclass
class BrokenCase(FallenCase):
    """A case that more attempts showed to be broken."""

    p_value: float


@dataclass
class ScoreChange(Record):
    """A check's mean score over the cases that both runs scored, and the chance of so low a one with no change."""

    metric: str
    baseline: float
    run: float
    paired: int
    p_value: float


@dataclass(kw_only=True)
class ComparisonResult(Record):
    """How a run compares with a baseline. The lists of text hold ids of cases."""

    verdict: ComparisonVerdict
    reason: str
    p_value: float
    alpha: float
    paired: int
    scores: list[ScoreChange] = field(default_factory=list)
    broken: list[BrokenCase] = field(default_factory=list)
    cleared: list[str] = field(default_factory=list)  # They did not pass at first, and did when drawn again.
    confirming_attempts: int = 0
    fell_most: list[FallenCase] = field(default_factory=list)
    regressed: list[str]
    improved: list[str]
    added: list[str]
    removed: list[str]
    edited: list[str] = field(default_factory=list)
    unmeasured_and_failing: list[str] = field(default_factory=list)  # They had only errors in the baseline.
    baseline_run_id: str
    changes: dict[str, Change]


class RunWarning(TypedDict):
    """What 0.2.0 said of a pass on thin evidence. Its stored runs still show these, and no new run has any."""

    code: str
    message: str


@dataclass(kw_only=True)
class RunOutcome(Record):
    """What was decided about a run."""

    status: Status
    finished: bool
    summary: Summary
    quality_policy: PolicyResult | None
    comparison: ComparisonResult | None
    reached_max_cost: bool = False
    stopped: str | None = None  # Why it could not go on, as with a wrong key.
    retried_cases: int
    reused_calls: int
    every_attempt_passed: bool = True
    app_was_replayed: bool = False
    now_passing: list[str] = field(default_factory=list)  # The cases that are marked as known failures, and passed.
    warnings: list[RunWarning] = field(default_factory=list)
    chosen_by_position: str | None = field(default=None, init=False)  # Why the run's preferences show nothing.
