"""What a matrix, a calibration, an audit and a run of one prompt come to."""

from dataclasses import dataclass
from typing import Literal, TypedDict

from ..core import Json
from ..providers.spec import ProviderIdentity
from .results import Call, CaseStatus
from .runs import ComparisonResult, RunWarning, Status, Summary


class MatrixCell(TypedDict, total=False):
    """One prompt on one provider. Only its ``error`` may be missing."""

    prompt: str
    provider: str
    suite_run_id: str
    status: Status
    summary: Summary
    cost_per_pass_usd: str | None
    comparison: ComparisonResult | None
    on_frontier: bool
    warnings: list[RunWarning]
    error: str  # Why its run stopped.


class MatrixCase(TypedDict):
    test_case_id: str
    statuses: list[CaseStatus]


class MatrixResult(TypedDict):
    """Each prompt on each provider."""

    type: Literal["aludel_matrix"]
    schema_version: int
    status: Status
    cells: list[MatrixCell]
    cases: list[MatrixCase]


class Calibration(TypedDict):
    """How well checks agree with labels. A figure that the rows cannot give is ``None``."""

    type: Literal["aludel_calibration"]
    schema_version: int
    status: Status
    reason: str | None  # Why it did not pass.
    suite_run_id: str
    true_passes: int
    false_passes: int
    true_fails: int
    false_fails: int
    errored: int
    agreement: float | None
    agreement_interval: list[float]
    kappa: float | None
    disagreements: list[str]
    best_threshold: float | None


@dataclass
class PromptResult(Call):
    """One provider's answer in a run of one prompt."""

    id: str
    provider: ProviderIdentity
    status: Literal["completed", "error"]


class PromptRun(TypedDict):
    """One prompt, put to several providers."""

    id: str
    status: Literal["completed", "failed", "partial_failure", "unfinished"]
    prompt_id: str
    prompt_name: str
    prompt_version_id: str
    variable_values: Json | None
    started_at: str
    completed_at: str | None
    results: list[PromptResult]


class Decoy(TypedDict):
    name: str
    passed: int
    total: int
    gate_passed: bool


class WeakCase(TypedDict):
    test_case_id: str
    decoys: list[str]


class Audit(TypedDict):
    """Whether a suite would notice a useless app."""

    type: Literal["aludel_audit"]
    schema_version: int
    status: Status
    decoys: list[Decoy]
    weak: list[WeakCase]
