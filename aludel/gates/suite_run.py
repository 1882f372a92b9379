"""A run as users get it: with mappings in place of records."""

from collections.abc import Iterator, Sequence
from typing import Any, cast, overload

from ..core.errors import AludelError, invalid
from ..core.results import to_json
from ..records.mappings import CaseResultJson, ComparisonJson, SummaryJson
from ..records.runs import Git, PolicyResult, RunWarning, Status
from .runs import DecidedRun, Run


class SuiteRun:
    """A run as it stood when it was read; ``retry`` returns a newer one. It is true when its gate passed.

    Attributes:
        id: The run's id in its database.
        status: ``passed``, ``failed``, ``unavailable`` or ``invalid``.
        ok: Whether the status is ``passed``.
        passed: How many cases passed.
        failed: How many did not, errors included.
        total: How many there are.
        summary: Rates, cost and latency.
        quality_policy: The evidence for each rule, or ``None`` with no policy.
        comparison: The comparison with the baseline, or ``None`` with no baseline.
        warnings: For a run that 0.2.0 stored, each ``code`` and ``message`` that it was given. A new run has none.
        git: The ``commit``, ``branch`` and ``dirty`` of the checkout that it ran in, or ``None`` outside one.
        tags: The tags that it was given.
        results: Each case's result in the suite's order, read from the database on demand.
    """

    def __init__(self, decided: DecidedRun) -> None:
        self._decided: DecidedRun | None = decided
        self.id: str = decided.id
        self.status: Status = decided.status
        self.ok: bool = decided.ok
        self.summary: SummaryJson = decided.summary.to_json()
        self.passed: int = decided.summary.passed
        self.failed: int = decided.summary.failed
        self.total: int = decided.summary.total
        self.quality_policy: PolicyResult | None = decided.quality_policy
        self.comparison: ComparisonJson | None = to_json(decided.comparison)
        self.warnings: list[RunWarning] = decided.outcome.warnings
        self.git: Git | None = decided.header.git
        self.tags: list[str] = list(decided.header.tags)
        self.results: Sequence[CaseResultJson] = _Results(decided.stored)

    def __bool__(self) -> bool:
        return self.ok

    def __getstate__(self) -> dict[str, Any]:
        """A test runner may pickle a failure with its run. The copy has the results, and no database."""
        try:
            results = list(self.results)
        except AludelError:  # It was pruned. The failure must get through all the same.
            results = []
        return {**vars(self), "_decided": None, "results": results}

    def __repr__(self) -> str:
        return f"<SuiteRun {self.id} {self.status}: {self.passed}/{self.total} passed>"


def unwrap(run: SuiteRun) -> DecidedRun:
    """The run behind a user's ``SuiteRun``."""
    if not isinstance(run, SuiteRun):
        raise TypeError(f"run must be a SuiteRun, not {type(run).__name__}")
    decided = run._decided  # noqa: SLF001
    if decided is None:
        raise invalid("this run is a pickled copy, which has no database; use the original, or the run's id.")
    return decided


class _Results(Sequence[CaseResultJson]):
    def __init__(self, stored: Run) -> None:
        self._stored = stored

    def __len__(self) -> int:
        return self._stored.size

    def __iter__(self) -> Iterator[CaseResultJson]:
        return (result.to_json() for _, result in self._stored.results())

    @overload
    def __getitem__(self, index: int) -> CaseResultJson: ...
    @overload
    def __getitem__(self, index: slice) -> list[CaseResultJson]: ...
    def __getitem__(self, index: int | slice) -> CaseResultJson | list[CaseResultJson]:
        position = range(len(self))[index]
        if isinstance(position, range):
            return [self[one] for one in position]
        _, result = next(self._stored.results(position, position + 1))
        return cast(CaseResultJson, result.to_json())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (list, _Results)) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} results>"
