"""The types of rule: the keys that each has, and what it observes in a case's result."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ..errors import invalid
from ..inputs import values
from ..metrics import any_of, registry
from ..providers.pricing import dollars, money
from ..records import Json
from ..records.cases import StoredCase
from ..records.results import CaseResult, CheckResult
from ..records.runs import Rule
from .metric_figures import checks_of, is_classification
from .sampling import attempts_of, is_measured

Observations = Iterator[float | str | None]  # None is evidence that should be there and is not.


def _cases(rule: Rule, case: StoredCase, result: CaseResult, samples: int) -> Observations:
    if "metadata" not in rule or values.holds(case["metadata"], rule["metadata"]):
        yield None if result["status"] == "pending" else int(result["passed"])


def _observed(rule: Rule, check: CheckResult | None) -> float | None:
    if rule["type"] == "evaluator_score":
        return check["score"] if check and is_measured(check) else None
    return 1 if check and check["passed"] else 0


def _checks(rule: Rule, case: StoredCase, result: CaseResult, samples: int) -> Observations:
    for assertion, check in checks_of(case, result):
        if names_it(rule, assertion):
            yield _observed(rule, check)
    for _ in range(samples - len(attempts_of(result))):
        yield from (None for assertion in case["assertions"] if names_it(rule, assertion))


def names_it(rule: Rule, assertion: Mapping[str, Any]) -> bool:
    return rule["metric"] in (assertion["type"], assertion.get("id"))


def _calls(rule: Rule, case: StoredCase, result: CaseResult, samples: int) -> Observations:
    attempts = attempts_of(result)
    if rule["type"] == "total_cost_usd":
        yield from (attempt["cost_usd"] for attempt in attempts)
    else:
        yield from (attempt["latency_ms"] for attempt in attempts if not attempt["error"])
    yield from [None] * (samples - len(attempts))


def _share(value: Any, what: str) -> float:
    return values.number(value, what, 0, 1)


def _pairs(value: Any, what: str) -> Json:
    if not values.mapping(value, what):
        raise invalid(f"{what} is empty; give the pairs that a case must have.")
    return {values.as_text(key): values.as_typed(item) for key, item in value.items()}


def _amount(value: Any, what: str) -> float | str:
    """Keep a plain number as it is, and anything that a float might round as its digits."""
    amount = money(value, what)
    return value if type(value) in (int, float) else str(dollars(amount))


class Kind(NamedTuple):
    observe: Callable[[Rule, StoredCase, CaseResult, int], Observations] | None  # None if it takes no mean.
    noun: str  # What it observes.
    keys: Mapping[str, Callable[[Any, str], Any]]


_RATE = {"minimum": _share, "confidence": values.probability}
KINDS = {
    "overall_pass_rate": Kind(_cases, "case", _RATE),
    "metadata_pass_rate": Kind(_cases, "matching case", {**_RATE, "metadata": _pairs}),
    "evaluator_score": Kind(_checks, "score", {"metric": values.label, "minimum": values.score}),
    "assertion_pass_rate": Kind(_checks, "check", {"metric": values.label, "minimum": _share}),
    "macro_f1": Kind(None, "classification", {"metric": values.label, "minimum": _share}),
    "total_cost_usd": Kind(_calls, "cost", {"maximum": _amount}),
    "average_latency_ms": Kind(_calls, "timed call", {"maximum": values.number}),
    "no_regression": Kind(None, "baseline", {"alpha": values.probability, "optional": values.flag}),
    "regressed_cases": Kind(None, "baseline", {"maximum": values.integer, "optional": values.flag}),
}


def needs_baseline(rule: Rule) -> bool:
    return KINDS[rule["type"]].noun == "baseline"


def counts(rule: Rule, case: StoredCase, assertion: Json, is_paired: bool) -> bool:
    """Whether a failure of this check in this case goes into what the rule measures."""
    if needs_baseline(rule):
        return is_paired
    if "metric" in rule:
        return names_it(rule, assertion) and (rule["type"] != "macro_f1" or is_classification(assertion))
    return KINDS[rule["type"]].observe is _cases and values.holds(case["metadata"], rule.get("metadata", {}))


def follows_from_passes(rule: Rule, cases: list[StoredCase], reducer: str) -> bool:
    """Whether the rule is sure to hold once every one of these cases has passed."""
    if needs_baseline(rule):
        return True
    counted = [one for case in cases for one in case["assertions"] if counts(rule, case, one, False)]
    if not counted or "confidence" in rule or ("metric" in rule and reducer != "all"):
        return False
    if rule["type"] != "evaluator_score":
        return True
    return all(_least_passing(one) >= rule["minimum"] for one in any_of.leaves(counted))


def _least_passing(assertion: Json) -> float:
    """No check passes with a lower score. A built-in one with a threshold has 80 or more as its default."""
    metric = registry.find(assertion["type"])
    return float(assertion.get("threshold", 80 if metric and "threshold" in metric.keys else 100))
