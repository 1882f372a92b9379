"""What a metric is: ``run(context, assertion, services) -> Outcome``, and a ``Metric`` that describes it.

A metric that cannot score raises ``NotMeasured``. Its ``reason`` is printed in CI logs, so it quotes no model text.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..core import Json, templates, values
from ..core.errors import invalid
from ..core.safe_text import quote
from ..records.cases import Context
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


class Outcome(NamedTuple):
    passed: bool
    score: float  # From 0 to 100.
    reason: str
    metadata: Json | None = None
    is_final: bool = False  # Not to be negated: the metric has done that itself, or found nothing to look at.


def binary(passed: bool, reason: str) -> Outcome:
    """The outcome of a check that either passes or fails."""
    return Outcome(passed, 100.0 if passed else 0.0, reason)


def against_threshold(what: str, score: float, threshold: float, metadata: Json | None = None) -> Outcome:
    """The outcome of a check that measures something from 0 to 100."""
    score = round(score, 9)  # So that 4 of 5 reaches 80, however it was worked out.
    return Outcome(score >= threshold, score, f"{what} is {score:.4g}; the threshold is {threshold:g}", metadata)


def refuse_negated_list(assertion: Json, items: Any, cure: str) -> None:
    """Refuse ``negate`` on a check that wants all of several items, since one absent item would then pass."""
    if assertion.get("negate") and len(items) > 1:
        raise invalid(f"'negate' on a list would let {assertion['type']} pass with one item absent; {cure}.")


def reads_metadata(assertion: Mapping[str, Any]) -> bool:
    """Whether a built-in check looks at the reply's ``metadata`` in place of its output."""
    return assertion.get("source") == "metadata"


KeyCheck = Callable[[Any, str], Any]  # Given a value and its name for messages, returns it or raises AludelError.
Filler = Callable[[Any, Mapping[str, Any]], Any]  # Given a value and the variables.

FILLED_KEYS: Mapping[str, Filler] = dict.fromkeys(("value", "expected", "rubric", "context"), templates.fill)


@dataclass(frozen=True, kw_only=True)
class Loading:
    """How a metric's assertions are read from a suite file or a table. The defaults suit most metrics."""

    fills: Mapping[str, Filler] = field(default_factory=lambda: FILLED_KEYS)  # How ``{{name}}`` goes into each key.
    files: Mapping[str, Literal["text", "data"]] = field(default_factory=dict)  # Keys that take ``{file: PATH}``.
    expected_as: Literal["given", "text", "needles", "json", "json or text"] = "given"  # How a file's is read.
    reads_expected: Callable[[Json], bool] | None = None  # For a metric that takes ``expected`` from the context.
    implied_variables: tuple[str, ...] = ()  # Variables that it reads though no template names them.
    table_defaults: Mapping[str, Any] = field(default_factory=dict)  # Its keys when a table's column names it.
    table_key: str | None = None  # The key that gets such a row's ``expected``, if the metric has no ``reads``.


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A function that scores, and what the rest of aludel needs to know about it."""

    run: Callable[[Context, Json, Services], Outcome]
    keys: Mapping[str, KeyCheck]  # Those that an assertion may have; ``inputs.values`` has the usual checks.
    required: tuple[str, ...] = ()
    reads: str | None = None  # The key that the case's ``expected`` stands in for.
    check_together: Callable[[Json], None] | None = None  # Refuses keys that are each valid, but not together.
    loading: Loading = Loading()
    takes_field: bool = False  # It looks at text, and so can look at one field of a JSON output.
    weighs_accepted: bool = False  # It scores against the ``accepted`` answers itself, in one go.
    asks_provider: Literal["for a reply", "for embeddings", None] = None
    reads_tool_calls: bool = False
    # If so, a reply with no text is no evidence for it.
    reads_text: Callable[[Json], bool] = lambda assertion: not reads_metadata(assertion)
    sees_thinking: bool = False  # Any other metric gets the output without its think blocks.


def forbids_text(assertion: Mapping[str, Any]) -> bool:
    """Whether an assertion passes when it does not find the texts that it searches for."""
    if assertion.get("negate"):
        return assertion.get("type") in ("contains", "contains_any")
    return assertion.get("type") == "not_contains"


def without_last_break(value: Any) -> Any:
    """YAML ends the text after ``>`` or ``|`` with a line break, which nobody means to search for."""
    if isinstance(value, list):
        return [without_last_break(item) for item in value]
    return value.rstrip("\n") if isinstance(value, values.Block) else value


def fill_needles(value: Any, variables: Mapping[str, Any]) -> Any:
    """The texts to search for. A placeholder that stands alone for a list is that list."""
    if isinstance(value, (list, tuple)):
        needles: list[Any] = []
        for item in value:
            found = fill_needles(item, variables)
            needles += found if isinstance(found, list) and isinstance(item, str) else [found]
        return needles
    name = templates.sole_name(value)
    if name not in variables:
        return templates.fill(without_last_break(value), variables)
    variable = without_last_break(variables[name])
    if variable is None:
        raise invalid(f"the variable {quote(name)} is null, so there is no text to search for; give it a value.")
    if isinstance(variable, values.Cell):
        variable = values.listed(variable.strip())
    if isinstance(variable, (list, tuple, set, frozenset)):
        return [values.as_text(item) for item in variable]
    return values.as_text(variable)
