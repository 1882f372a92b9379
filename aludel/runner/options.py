"""The options of a run: as keyword arguments are typed, and as the runner reads them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Protocol, TypedDict

from ..core import FilePath, values
from ..core.decimals import money
from ..core.errors import invalid
from ..core.safe_text import quote, suggest
from ..core.values import flag
from ..gates.runs import ResultSink
from ..gates.suite_run import SuiteRun
from ..providers.spec import Provider
from ..records.runs import Concurrency
from ..suites.reading import check_concurrency

ProviderSpec = str | Mapping[str, Any] | Provider | Callable[..., Any]
RunReference = SuiteRun | FilePath  # A run, its id, ``latest``, or the path of an export.


class Executor(Protocol):
    """A ``concurrent.futures.Executor``, which need not be imported to be named."""

    def submit(self, function: Any, /, *arguments: Any) -> Any: ...


class AuditOptions(TypedDict, total=False):
    concurrency: Concurrency | None
    judge: ProviderSpec | None
    max_cost: Decimal | float | str | None
    where: Mapping[str, Any] | None


class RetryOptions(TypedDict, total=False):
    concurrency: Concurrency | None
    judge: ProviderSpec | None
    reuse: RunReference | None
    offline: bool
    max_cost: Decimal | float | str | None
    executor: Executor | None


class CalibrateOptions(RetryOptions, total=False):
    where: Mapping[str, Any] | None
    tag: str | Sequence[str] | None


class RunOptions(CalibrateOptions, total=False):
    samples: int | None
    reducer: str | None
    minimum_pass_rate: float | None
    baseline: RunReference | None
    confirm: bool | None


@dataclass(frozen=True, kw_only=True)
class Options:
    """Every option, from flags or from keyword arguments."""

    provider: ProviderSpec | None = None
    judge: ProviderSpec | None = None
    samples: int | None = None
    reducer: str | None = None
    minimum_pass_rate: float | None = None
    concurrency: Concurrency | None = None
    baseline: RunReference | None = None
    confirm: bool | None = None
    reuse: RunReference | None = None
    offline: bool = False
    max_cost: Decimal | float | str | None = None
    executor: Executor | None = None
    shard: tuple[int, int] | None = None
    case: Sequence[str] | None = None
    failed: RunReference | None = None
    where: Sequence[tuple[str, str]] | None = None
    tag: str | Sequence[str] | None = None
    started: Callable[[], None] | None = None  # Called once the run exists, before its first call.
    show_progress: Callable[[Any], AbstractContextManager[object]] = nullcontext  # Given a ``Progress``, for its run.
    sink: ResultSink | None = None
    tags: list[str] = field(init=False)  # ``tag`` and ``max_cost``, once they are checked.
    cost_limit: Decimal | None = field(init=False)

    def __post_init__(self) -> None:
        check_concurrency(self.concurrency)
        tags = [self.tag] if isinstance(self.tag, str) else values.sequence(self.tag or [], "'tag'")
        object.__setattr__(self, "tags", list(dict.fromkeys(values.label(tag, "a tag") for tag in tags)))
        if self.confirm is not None and flag(self.confirm, "'confirm'") and self.baseline is None:
            raise invalid("--confirm has nothing to compare with; name a run with --baseline.")
        if self.offline and self.reuse is None:
            raise invalid("--offline has no answers to give; name a run with --reuse.")
        object.__setattr__(self, "cost_limit", None if self.max_cost is None else money(self.max_cost, "--max-cost"))


def from_keywords(given: Mapping[str, Any], allowed: type, provider: Any, cases: Any = None) -> Options:
    """Refuse a keyword that the ``TypedDict`` ``allowed`` lacks, for those who run no type checker."""
    for key in given:
        if key not in allowed.__annotations__:
            raise TypeError(f"unexpected keyword argument {quote(key)}; {suggest(key, allowed.__annotations__)}")
    pairs = values.mapping(given.get("where") or {}, "'where'").items()
    where = [(values.as_text(key), values.as_text(value)) for key, value in pairs]
    named = None
    if cases is not None:
        named = [values.label(one, "a case's id") for one in values.sequence(cases, "'cases'")]
        if not named:
            raise invalid("'cases' is empty; name a case, or leave it out.")
    return Options(provider=provider, case=named, **{**given, "where": where})
