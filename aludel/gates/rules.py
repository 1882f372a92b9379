"""The types of rule in a policy, and how a run is held against each."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, ClassVar, cast

from ..core import Json, values
from ..core.decimals import dollars, money
from ..core.errors import invalid
from ..core.results import CheckResult
from ..core.safe_text import plural, quote
from ..metrics.base import Check, leaves
from ..records.cases import StoredCase, has_metadata
from ..records.results import CaseResult
from ..records.runs import ComparisonResult, RuleEvidence, RuleStatus, RuleType, StoredRule
from .comparison import ALPHA, Comparison
from .sampling import reaches
from .scores import ScoreComparison
from .stats import percent, read_probability, rounded, wilson
from .summary import Confusion, Sum, checks_of, macro_f1

NO_CASE = "No selected case is one that the rule counts"
OTHER_CHECKS: RuleType = "other_checks"
_Keys = Mapping[str, Callable[[Any, str], Any]]  # Each key of a rule, with the function that checks its value.


def _check_share(value: Any, what: str) -> float:
    return values.number(value, what, 0, 1)


def _check_points(value: Any, what: str) -> float:
    return values.number(value, what, 0, 100)


def _check_metadata(value: Any, what: str) -> Json:
    if not values.mapping(value, what):
        raise invalid(f"{what} is empty; give the pairs that a case must have.")
    return {values.as_text(key): values.as_typed(item) for key, item in value.items()}


def _check_amount(value: Any, what: str) -> float | str:
    """Keep a plain number as it is, and anything that a float might round as its digits."""
    amount = money(value, what)
    return value if type(value) in (int, float) else str(dollars(amount))


@dataclass
class Rule:
    """A rule of a policy. Each type of rule is a subclass, and has those of these settings that its ``keys`` name."""

    keys: ClassVar[_Keys]
    may_omit: ClassVar[tuple[str, ...]] = ("confidence", "optional")
    is_rate: ClassVar[bool] = False  # Whether its figures are shown as percentages.

    id: str
    type: RuleType
    minimum: float = 0
    maximum: Any = 0  # A number; an amount of money may be its digits.
    alpha: float | None = None
    confidence: float | None = None
    metric: str = ""
    metadata: Json = field(default_factory=dict)
    tolerance: float | None = None
    optional: bool | None = None

    def covers(self, case: StoredCase, assertion: Check, is_paired: bool) -> bool:
        """Whether a failure of this check goes into what the rule measures. A paired case is in the baseline too."""
        return False

    def follows_from_passes(self, cases: list[StoredCase], reducer: str) -> bool:
        """Whether the rule is sure to hold once every one of these cases has passed."""
        return False

    def has_no_case(self, checks: Collection[str]) -> bool:
        """Whether a run with these checks, all of whose results the rule has seen, has no case for it."""
        return False

    def skipped(self) -> RuleEvidence:
        return self._evidence("skipped", None, 0, NO_CASE)

    def _to_stored_rule(self) -> StoredRule:
        settings = {key: getattr(self, key) for key in self.keys if getattr(self, key) not in (None, "")}
        return cast(StoredRule, {"id": self.id, "type": self.type, **settings})

    def _evidence(self, status: RuleStatus, actual: Any, sample_count: int, reason: str) -> RuleEvidence:
        figures = {"status": status, "passed": status == "passed", "actual": actual, "sample_count": sample_count}
        found = cast(RuleEvidence, {**self._to_stored_rule(), **figures})
        if status != "passed":
            found["reason"] = reason
        return found


@dataclass
class RunRule(Rule):
    """A rule on the run's own results. It gives a verdict only if what is missing could not change it."""

    noun: ClassVar[str]  # What it observes.

    seen: Sum = field(default_factory=Sum)
    missing: int = 0

    def add(self, case: StoredCase, result: CaseResult, samples: int) -> None:
        for value in self._observe(case, result, samples):
            self.seen.add(value)
            if value is None:
                self.missing += 1

    def evidence(self) -> RuleEvidence:
        if not self.seen.count:
            return self._evidence("unavailable", None, 0, f"There is no {self.noun} to go by{self._hint()}")
        return self._conclude()

    def _observe(self, case: StoredCase, result: CaseResult, samples: int) -> Iterator[float | str | None]:
        """The values that the rule takes from a result, with ``None`` for one that should be there and is not."""
        raise NotImplementedError

    def _conclude(self) -> RuleEvidence:
        raise NotImplementedError

    def _hint(self) -> str:
        """The end of the message for a rule that has observed nothing."""
        return ""

    def _verdict(self, actual: Any, reason: str, *, surely: bool, possibly: bool) -> RuleEvidence:
        if surely:
            return self._evidence("passed", actual, self.seen.count, reason)
        if not possibly:
            return self._evidence("failed", actual, self.seen.count, reason)
        wanted = plural(self.seen.count + self.missing, self.noun)
        gap = f"{self.missing} of {wanted} missing, which could change the verdict"
        return self._evidence("unavailable", actual, self.seen.count, gap)


class _MinimumMean(RunRule):
    """The mean of the observed values, or its lower bound at some confidence, must reach the minimum."""

    best: ClassVar[int] = 1  # The most that a missing value could be.

    def has_no_case(self, checks: Collection[str]) -> bool:
        return not (self.seen.count or self.missing)

    def _conclude(self) -> RuleEvidence:
        total = self.seen.total
        actual, about = float(total / self.seen.count), ""
        if self.confidence is not None:
            actual = wilson(int(total), self.seen.count, self.confidence)[0]
            about = f", the lower bound of the pass rate at {self.confidence} confidence,"
        stored = self._to_stored_rule()
        reason = f"{measured(stored, actual)}{about} is below the minimum of {required(stored)}"
        at_best = total + self.missing * self.best
        return self._verdict(actual, reason, surely=self._reaches(total), possibly=self._reaches(at_best))

    def _reaches(self, total: Decimal) -> bool:
        out_of = self.seen.count + self.missing
        if self.confidence is not None:
            return wilson(int(total), out_of, self.confidence)[0] >= self.minimum
        return reaches(total, out_of, self.minimum)

    def _covered_checks(self, cases: list[StoredCase]) -> list[Check]:
        return [one for case in cases for one in case.assertions if self.covers(case, one, False)]


class _OverallPassRate(_MinimumMean):
    keys: ClassVar[_Keys] = {"minimum": _check_share, "confidence": read_probability}
    noun, is_rate = "case", True

    def covers(self, case: StoredCase, assertion: Check, is_paired: bool) -> bool:
        return self._matches(case)

    def _matches(self, case: StoredCase) -> bool:
        return not self.metadata or has_metadata(case.metadata, self.metadata)

    def follows_from_passes(self, cases: list[StoredCase], reducer: str) -> bool:
        return self.confidence is None and bool(self._covered_checks(cases))

    def _observe(self, case: StoredCase, result: CaseResult, samples: int) -> Iterator[int | None]:
        if self._matches(case):
            yield None if result.status == "pending" else int(result.passed)


class _MetadataPassRate(_OverallPassRate):
    keys: ClassVar[_Keys] = {**_OverallPassRate.keys, "metadata": _check_metadata}
    noun = "matching case"


class _AssertionPassRate(_MinimumMean):
    keys: ClassVar[_Keys] = {"metric": values.label, "minimum": _check_share}
    noun, is_rate = "check", True

    def covers(self, case: StoredCase, assertion: Check, is_paired: bool) -> bool:
        return self.metric in (assertion.type, assertion.id)

    def follows_from_passes(self, cases: list[StoredCase], reducer: str) -> bool:
        return reducer == "all" and bool(self._covered_checks(cases))

    def _observe(self, case: StoredCase, result: CaseResult, samples: int) -> Iterator[float | None]:
        for assertion, check in checks_of(case, result):
            if self.covers(case, assertion, False):
                yield self._value(check)
        if not_made := samples - len(result.planned_attempts):
            yield from [None] * (not_made * len(self._covered_checks([case])))

    def _value(self, check: CheckResult | None) -> float | None:
        return 1 if check and check.passed else 0

    def _hint(self) -> str:
        return "" if self.missing else f"; check that some case has the metric {quote(self.metric)}"


class _EvaluatorScore(_AssertionPassRate):
    keys: ClassVar[_Keys] = {"metric": values.label, "minimum": values.score}
    noun, is_rate, best = "score", False, 100

    def follows_from_passes(self, cases: list[StoredCase], reducer: str) -> bool:
        least = [leaf.lowest_passing_score for leaf in leaves(self._covered_checks(cases))]
        return super().follows_from_passes(cases, reducer) and all(score >= self.minimum for score in least)

    def _value(self, check: CheckResult | None) -> float | None:
        return check.score if check and check.is_measured else None


@dataclass
class _MacroF1(_AssertionPassRate):
    """One label more or less can move a macro F1 a long way, so it passes only if no check is missing."""

    noun, is_rate = "classification", False

    confusion: Confusion = field(default_factory=Counter)

    def covers(self, case: StoredCase, assertion: Check, is_paired: bool) -> bool:
        return super().covers(case, assertion, is_paired) and assertion.classifies

    def add(self, case: StoredCase, result: CaseResult, samples: int) -> None:
        self.missing += result.status == "pending"
        for assertion, check in checks_of(case, result):
            if not self.covers(case, assertion, False):
                continue
            if check and check.is_measured:
                self.confusion[assertion.labels_of(check)] += 1
                self.seen.add(1)
            else:
                self.missing += 1

    def _conclude(self) -> RuleEvidence:
        actual, is_whole = macro_f1(self.confusion), not self.missing
        reason = f"{figure(actual, self.minimum)} is below the minimum of {self.minimum}"
        return self._verdict(actual, reason, surely=actual >= self.minimum and is_whole, possibly=not is_whole)


class _TotalCost(RunRule):
    keys: ClassVar[_Keys] = {"maximum": _check_amount}
    noun = "cost"

    def _observe(self, case: StoredCase, result: CaseResult, samples: int) -> Iterator[str | None]:
        attempts = result.planned_attempts
        yield from (attempt.cost_usd for attempt in attempts)
        yield from [None] * (samples - len(attempts))

    def _conclude(self) -> RuleEvidence:
        actual, within = dollars(self.seen.total), self.seen.total <= Decimal(str(self.maximum))
        reason = f"{actual} is above the maximum of {self.maximum}"
        return self._verdict(actual, reason, surely=within and not self.missing, possibly=within)

    def _hint(self) -> str:
        return "; give the provider a pricing"


class _AverageLatency(RunRule):
    keys: ClassVar[_Keys] = {"maximum": values.number}
    noun = "timed call"

    def _observe(self, case: StoredCase, result: CaseResult, samples: int) -> Iterator[float | None]:
        attempts = result.planned_attempts
        yield from (attempt.latency_ms for attempt in attempts if not attempt.error)
        yield from [None] * (samples - len(attempts))

    def _conclude(self) -> RuleEvidence:
        actual, is_whole = float(self.seen.total / self.seen.count), not self.missing
        within = self.seen.total <= Decimal(str(self.maximum)) * self.seen.count
        reason = f"{figure(actual, self.maximum)} is above the maximum of {self.maximum}"
        return self._verdict(actual, reason, surely=within and is_whole, possibly=within or not is_whole)


class BaselineRule(Rule):
    """A rule on the comparison with the baseline."""

    def covers(self, case: StoredCase, assertion: Check, is_paired: bool) -> bool:
        return is_paired

    def follows_from_passes(self, cases: list[StoredCase], reducer: str) -> bool:
        return True

    def evidence(self, compared: ComparisonResult | None, pairs: Comparison | None) -> RuleEvidence:
        if compared is None and self.optional:
            return self._evidence("skipped", None, 0, "There is no baseline, and the rule is optional")
        if compared is None or pairs is None:
            return self._evidence("unavailable", None, 0, "There is no baseline; give one with --baseline")
        actual, failed, reason = self._measure(compared, pairs)
        if compared.verdict == "unavailable":
            return self._evidence("unavailable", actual, compared.paired, compared.reason)
        return self._evidence("failed" if failed else "passed", actual, compared.paired, reason)

    def _measure(self, compared: ComparisonResult, pairs: Comparison) -> tuple[float, bool, str]:
        """The rule's figure, whether that fails it, and the reason to give if so."""
        raise NotImplementedError


class NoRegression(BaselineRule):
    """With a ``metric`` it tests that check's scores alone, and stands beside the usual rule of this type."""

    keys: ClassVar[_Keys] = {
        "alpha": read_probability,
        "metric": values.label,
        "tolerance": _check_points,
        "optional": values.flag,
    }
    may_omit = ("metric", "tolerance", "optional")

    def has_no_case(self, checks: Collection[str]) -> bool:
        return bool(self.metric) and self.metric not in checks

    def covers(self, case: StoredCase, assertion: Check, is_paired: bool) -> bool:
        return is_paired and self.metric in ("", assertion.label)

    def _measure(self, compared: ComparisonResult, pairs: Comparison) -> tuple[float, bool, str]:
        return pairs.overall_p(compared), compared.verdict == "regressed", compared.reason

    def evidence_of_a_score(self, scores: ScoreComparison, compared: ComparisonResult | None) -> RuleEvidence:
        """Its figure is the fall in points."""
        verdict, reason, fall, paired = scores.test(self.metric, self.tolerance or 0, self.alpha or ALPHA)
        if verdict == "no_clear_change" and compared and compared.verdict == "unavailable":
            verdict, reason = "unavailable", compared.reason
        statuses: dict[str, RuleStatus] = {"regressed": "failed", "unavailable": "unavailable"}
        return self._evidence(statuses.get(verdict, "passed"), fall, paired, reason)


class _RegressedCases(BaselineRule):
    keys: ClassVar[_Keys] = {"maximum": values.integer, "optional": values.flag}

    def _measure(self, compared: ComparisonResult, pairs: Comparison) -> tuple[float, bool, str]:
        count = len(compared.regressed)
        return count, count > self.maximum, f"{plural(count, 'case')} regressed; the maximum is {self.maximum}"


class OtherChecks(Rule):
    """The rule that every policy has: a case may fail only in checks that one of the written rules covers."""

    keys: ClassVar[_Keys] = {"maximum": values.integer}

    def __init__(self, rules: list[Rule]) -> None:
        super().__init__(free_id(OTHER_CHECKS, rules), OTHER_CHECKS)
        self._rules, self._cases = rules, 0
        self._examples: list[str] = []

    def add(self, case: StoredCase, result: CaseResult, is_paired: bool) -> None:
        if not self._rules or result.status != "failed" or result.is_excused:
            return
        for assertion, check in checks_of(case, result):
            if check and check.passed:
                continue
            if not any(rule.covers(case, assertion, is_paired) for rule in self._rules):
                self._cases += 1
                if len(self._examples) < 5:
                    what = assertion.label if check else "its call"
                    self._examples.append(f"{what} in {quote(case.id)}")
                return

    def failure(self) -> RuleEvidence | None:
        """The evidence against this rule, if any. Reports list it only when it fails."""
        if not self._cases:
            return None
        reason = (
            f"{plural(self._cases, 'case')} failed in what no rule counts, such as {', '.join(self._examples)}; "
            "to allow that, add a rule that counts it, such as overall_pass_rate"
        )
        return self._evidence("failed", self._cases, self._cases, reason)


KINDS: dict[RuleType, type[Rule]] = {
    "overall_pass_rate": _OverallPassRate,
    "metadata_pass_rate": _MetadataPassRate,
    "evaluator_score": _EvaluatorScore,
    "assertion_pass_rate": _AssertionPassRate,
    "macro_f1": _MacroF1,
    "total_cost_usd": _TotalCost,
    "average_latency_ms": _AverageLatency,
    "no_regression": NoRegression,
    "regressed_cases": _RegressedCases,
}


def free_id(rule_id: str, rules: list[Rule]) -> str:
    while any(rule.id == rule_id for rule in rules):
        rule_id += "_"
    return rule_id


def figure(actual: float | str, bar: float | str | None) -> str:
    """Write a measurement, rounded only if it then stays on the same side of its bar."""
    if isinstance(actual, str):
        return actual
    decimals = 1 if actual > 1 else 4
    short = f"{rounded(actual, decimals):.{decimals}f}".rstrip("0").rstrip(".")
    if bar is None or actual == float(bar):
        return short
    on_the_same_side = (float(short) - float(bar)) * (actual - float(bar)) > 0
    return short if on_the_same_side else repr(actual)


def _is_a_rate(rule: StoredRule) -> bool:
    return rule["type"] in KINDS and KINDS[rule["type"]].is_rate and "minimum" in rule


def measured(rule: StoredRule, actual: float | str) -> str:
    """What a rule measured, as people read it."""
    if _is_a_rate(rule):
        return percent(float(actual), 1, rule["minimum"])
    return figure(actual, rule.get("minimum", rule.get("maximum")))


def required(rule: StoredRule) -> str:
    """A rule's bar, as people read it."""
    return f"{100 * rule['minimum']:.10g}%" if _is_a_rate(rule) else str(rule.get("minimum", rule.get("maximum")))
