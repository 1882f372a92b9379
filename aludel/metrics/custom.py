"""``Custom``: a check that calls the user's own function."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any

from ..core import Json, crashes, templates, user_code, values
from ..core.context import Context
from ..core.errors import NotMeasured, invalid
from ..core.results import Evaluator
from ..core.safe_text import flatten
from .base import Check, Outcome, Score
from .registry import is_custom

if TYPE_CHECKING:
    from .services import Services


@dataclass(frozen=True)
class Verdict:
    """What a custom metric may return in place of a bool or a score.

    Attributes:
        score: From 0 to 100. The check passes if it reaches the assertion's ``threshold``, by default 100.
        reason: Why. It is printed in CI logs, so it should quote no model text.
        metadata: Anything else, which counts as model text.
    """

    score: float
    reason: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)


def _copied(value: Any) -> Any:
    """Copy lists and mappings, which later checks and calls share. Any other object is passed on as it is."""
    if type(value) in (list, tuple, set):
        return type(value)(map(_copied, value))
    if type(value) is dict or isinstance(value, values.Located):
        return {key: _copied(item) for key, item in value.items()}
    return value


def is_file(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"file"}


def map_parts(value: Any, change: Callable[[Any], Any]) -> Any:
    """Put each ``{file: PATH}``, and whatever is no plain list or mapping, through ``change``, at any depth."""
    if type(value) in (list, tuple):
        return type(value)(map_parts(item, change) for item in value)
    if (type(value) is dict or isinstance(value, values.Located)) and not is_file(value):
        return {key: map_parts(item, change) for key, item in value.items()}
    return change(value)


def _fill_part(variables: Mapping[str, Any], part: Any) -> Any:
    """A placeholder that stands alone is its variable, of whatever type."""
    if not (isinstance(part, str) and "{{" in part):
        return part
    name = templates.sole_name(part)
    return variables[name] if name in variables else templates.fill(part, variables)


class Custom(Check):
    """Score with your own function of a ``Context`` and the check's keys. It returns a bool, a score or a ``Verdict``.

    Any other keyword is the function's own, and reaches it with each ``{{name}}`` filled.

    Attributes:
        function: The function, sync or async, or its path as ``file.py:name`` or ``package.module:name``.
        threshold: The score from 0 to 100 that passes.
        uses_expected: Whether the function checks the case's ``expected``.
        timeout: Seconds after which the check is an error.
    """

    sees_thinking = True
    needs_services = True

    function: Annotated[Callable[..., Any] | str, lambda value, _: value] = ""
    _: KW_ONLY
    threshold: Score = 100
    uses_expected: bool | None = None
    timeout: Annotated[float | None, lambda value, what: values.number(value, what, 0.001, 86_400)] = None

    def __init__(
        self,
        function: Callable[..., Any] | str,
        /,
        *,
        threshold: float | None = None,
        uses_expected: bool | None = None,
        timeout: float | None = None,
        id: str | None = None,
        negate: bool | None = None,
        where: Mapping[str, Any] | None = None,
        **own_keys: Any,
    ) -> None:
        if not is_custom(function) or "type" in own_keys:
            raise invalid("Custom takes a function, or its path as file.py:name, and no 'type'.")
        known: Json = {"id": id, "threshold": threshold, "uses_expected": uses_expected, "timeout": timeout}
        known |= {"negate": negate, "where": where}
        self.read({"type": function, **{key: known[key] for key in known if known[key] is not None}, **own_keys})

    def allows_own_key(self, key: str) -> bool:
        return True

    @property
    def own_keys(self) -> list[str]:
        return [key for key in self.keys if _is_own(key)]

    def store(self, keys: Json) -> None:
        """The function's own keys must not become attributes, since they may have any name."""
        function = keys["type"]
        vars(self).update({key: keys[key] for key in keys if not _is_own(key) or key in ("where", "turn")})
        vars(self).update(keys=keys, function=function)
        if callable(function):
            vars(self)["type"] = user_code.path_of(function)

    def read_value(self, key: str, value: Any) -> Any:
        return value if _is_own(key) else self.readers[key](value, f"'{key}'")

    def must_wait(self, key: str, value: Any) -> bool:
        if key in self.fillers:
            super().must_wait(key, value)  # Refuses another tool's syntax.
        found: list[Any] = []
        map_parts(value, found.append)
        return _is_own(key) and any(is_file(part) or templates.has_placeholder(part) for part in found)

    def fill(self, key: str, variables: Mapping[str, Any]) -> Any:
        if key in self.fillers:
            return super().fill(key, variables)
        return map_parts(self.keys[key], partial(_fill_part, variables))

    @property
    def reads_expected(self) -> bool | None:
        return self.uses_expected

    @property
    def reads_text(self) -> bool:
        return False  # It may well look only at the tool calls or the context.

    def run(self, context: Context, services: "Services", evaluator: Evaluator) -> Outcome:
        function = self.function if callable(self.function) else services.function(self.function)
        own = {key: _copied(value) for key, value in self.keys.items() if key != "negate"}  # It is applied later.
        ask = partial(function, Context(**_copied(vars(context))), own)
        try:
            answer = user_code.call_within(self.timeout, ask, "metric") if self.timeout else user_code.call(ask)
        except AssertionError as failure:  # It may be about something other than the output, so it is never negated.
            metadata = {"failure": crashes.describe(failure)}
            return Outcome(False, 0.0, f"The metric {crashes.raised(failure)}", metadata, is_final=True)
        verdict = answer if isinstance(answer, Verdict) else Verdict(answer)
        score = 100 * verdict.score if isinstance(verdict.score, bool) else verdict.score
        if not isinstance(score, (Real, float)) or not 0 <= score <= 100:
            raise NotMeasured("invalid_response", "The metric must return a bool, a score from 0 to 100 or a Verdict")
        if self.negate and 0 < score <= 1:  # Negated, a probability would always pass.
            raise NotMeasured("invalid_response", f"The negated metric scored {score:g}; its scale must be 0 to 100")
        reason = str(verdict.reason or f"The metric scored {float(score):g}; the threshold is {self.threshold:g}")
        metadata = values.lenient_data(dict(verdict.metadata or {}))
        return Outcome(bool(score >= self.threshold), float(score), reason, metadata)

    def __repr__(self) -> str:
        keywords = [f"{key}={flatten(repr(value), 60)}" for key, value in self.keys.items() if key != "type"]
        return f"Custom({', '.join([self.type, *keywords])})"


def _is_own(key: str) -> bool:
    """Whether a key is there for the function, and means nothing to the check."""
    return key not in ("type", "id", "negate", "threshold", "uses_expected", "timeout")
