"""The result of one check, and the base class of everything that is stored as a JSON object."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from . import Json


class Record:
    """A dataclass whose fields are the keys of a JSON object.

    A field with ``init=False`` is an optional key: it reads as its default, and is written only once it is assigned.
    ``dataclasses.replace`` would drop those, so copy a record with ``copy.copy``.
    """

    def to_json(self) -> Any:
        return to_json(vars(self))


def to_json(value: Any) -> Any:
    """A deep copy of the value, with a dict in place of each record."""
    if isinstance(value, Record):
        return value.to_json()
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [to_json(item) for item in value]
    return value


@dataclass
class Error(Record):
    """Why a call or a check could not be made. ``detail`` quotes a server or an exception, so it is model text."""

    type: str
    message: str
    detail: str | None = field(default=None, init=False)


@dataclass
class Evaluator(Record):
    """How a check ran. If it asked a provider, the last five fields say which one, and what that used."""

    status: Literal["completed", "error", "unavailable"]
    duration_ms: float
    error: Error | None = field(default=None, init=False)
    provider: str | None = field(default=None, init=False)
    model: str | None = field(default=None, init=False)
    input_tokens: int | None = field(default=None, init=False)
    output_tokens: int | None = field(default=None, init=False)
    cost_usd: str | None = field(default=None, init=False)


@dataclass
class CheckResult(Record):
    """The result of one check on one output."""

    type: str
    passed: bool
    score: float
    reason: str
    metadata: Json  # For an ``any_of``, its "checks" are the results of those that ran.
    evaluator: Evaluator
    id: str | None = field(default=None, init=False)
    turn: int | None = field(default=None, init=False)  # For a check on one turn of a conversation, from 1.

    @property
    def is_measured(self) -> bool:
        return self.evaluator.status == "completed"

    @property
    def label(self) -> str:
        """The name under which the check is counted and compared."""
        return self.id or self.type

    @property
    def inner(self) -> list["CheckResult"]:
        """For an ``any_of``, the results of those of its checks that ran."""
        return self.metadata["checks"] if self.type == "any_of" and self.metadata else []

    def to_json(self) -> "CheckResultJson":
        data: Any = self.__dict__.copy()
        data["evaluator"] = self.evaluator.__dict__.copy()
        if self.metadata or self.evaluator.error:  # Only these have parts that are records.
            data = to_json(data)
        return data  # type: ignore[no-any-return]


class _CheckResultJson(TypedDict):
    type: str
    passed: bool
    score: float
    reason: str
    metadata: Json
    evaluator: Json


class CheckResultJson(_CheckResultJson, total=False):
    """A ``CheckResult`` as users get it."""

    id: str
    turn: int
