"""Quality policies: the types of rule, how a definition is checked, and how a run is held against each rule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple, cast

from ..errors import invalid
from ..errors.safe_text import percent, plural, quote, suggest
from ..inputs import values
from ..inputs.decimals import exactly
from ..metrics import any_of, registry
from ..providers.pricing import dollars, money
from ..records import Json
from ..records.cases import StoredCase
from ..records.results import CaseResult, CheckResult
from ..records.runs import ComparisonResult, Confirm, Rule, RuleEvidence, RuleStatus, Status
from .comparison import ALPHA, overall_p
from .sampling import attempts_of, is_excused, is_measured, reaches
from .stats import rounded, wilson
from .summary import Confusion, checks_of, is_classification, labels_of, macro_f1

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


MAX_RULES = 50
OTHER_CHECKS = "other_checks"


def check(definition: Any) -> Json:
    """The definition in its stored form."""
    given = values.mapping(definition, "the policy", ("schema_version", "rules"))
    if given.get("schema_version", 1) != 1:
        raise invalid("the policy's 'schema_version' must be 1.", given, "schema_version")
    rules: dict[str, Json] = {}
    for rule in values.sequence(given.get("rules"), "the policy's 'rules'"):
        rule_id = values.label(values.mapping(rule, "a rule").get("id"), "each rule's 'id'")
        if rule_id in rules:
            raise invalid(f"duplicate rule id {quote(rule_id)}; give each rule its own.", rule)
        rules[rule_id] = _check_rule(rule, rule_id)
    if not 1 <= len(rules) <= MAX_RULES:
        raise invalid(f"a policy must have 1 to {MAX_RULES} rules.", given)
    return {"schema_version": 1, "rules": list(rules.values())}


def _check_rule(rule: Any, rule_id: str) -> Json:
    name, kind = f"rule {quote(rule_id)}", rule.get("type")
    if not isinstance(kind, str) or kind not in KINDS:
        raise invalid(f"{name} has the unknown type {quote(kind)}; {suggest(kind, KINDS)}", rule, "type")
    values.mapping(rule, name, ["id", "type", *KINDS[kind].keys])
    checked: Json = {"id": rule_id, "type": kind}
    for key, read in KINDS[kind].keys.items():
        if key in rule:
            checked[key] = read(rule[key], f"'{key}' of {name}")
        elif key == "alpha":
            checked[key] = ALPHA
        elif key not in ("confidence", "optional"):
            raise invalid(f"{name} needs the key '{key}'.", rule)
    return checked


def evidence(rule: Rule, status: RuleStatus, actual: Any, sample_count: int, reason: str) -> RuleEvidence:
    weighed = {"status": status, "passed": status == "passed", "actual": actual, "sample_count": sample_count}
    found = cast(RuleEvidence, {**rule, **weighed})
    if status != "passed":
        found["reason"] = reason
    return found


class Scale:
    """Gathers what one rule observes. A verdict is given only if the missing part could not change it."""

    def __init__(self, rule: Rule, samples: int) -> None:
        self._rule, self._samples, self._kind = rule, samples, KINDS[rule["type"]]
        self._sum, self._count, self._missing = Decimal(0), 0, 0

    @exactly
    def add(self, case: StoredCase, result: CaseResult) -> None:
        assert self._kind.observe
        for value in self._kind.observe(self._rule, case, result, self._samples):
            if value is None:
                self._missing += 1
            else:
                self._sum += Decimal(str(value))
                self._count += 1

    @exactly
    def weigh(self) -> RuleEvidence:
        if not self._count:
            return self._without_evidence()
        return self._against_minimum() if "minimum" in self._rule else self._against_maximum()

    def _without_evidence(self) -> RuleEvidence:
        reason = f"There is no {self._kind.noun} to go by"
        if self._rule["type"] == "total_cost_usd":
            reason += "; give the provider a pricing"
        if "metric" in self._rule and not self._missing:
            reason += f"; check that some case has the metric {quote(self._rule['metric'])}"
        return evidence(self._rule, "unavailable", None, 0, reason)

    def _against_minimum(self) -> RuleEvidence:
        rule, actual, about = self._rule, float(self._sum / self._count), ""
        if "confidence" in rule:
            actual = wilson(int(self._sum), self._count, rule["confidence"])[0]
            about = f", the lower bound of the pass rate at {rule['confidence']} confidence,"
        at_best = self._sum + self._missing * (100 if rule["type"] == "evaluator_score" else 1)
        shortfall = f"{measured(rule, actual)}{about} is below the minimum of {required(rule)}"
        return self._verdict(actual, self._reaches(self._sum), self._reaches(at_best), shortfall)

    def _against_maximum(self) -> RuleEvidence:
        maximum = self._rule["maximum"]
        actual: Any
        if self._rule["type"] == "total_cost_usd":
            actual, within = dollars(self._sum), self._sum <= Decimal(str(maximum))
            possibly = within
        else:
            actual, within = float(self._sum / self._count), self._sum <= Decimal(str(maximum)) * self._count
            possibly = within or self._missing > 0
        excess = f"{figure(actual, maximum)} is above the maximum of {maximum}"
        return self._verdict(actual, within and not self._missing, possibly, excess)

    def _verdict(self, actual: Any, surely: bool, possibly: bool, reason: str) -> RuleEvidence:
        if surely:
            return evidence(self._rule, "passed", actual, self._count, reason)
        if not possibly:
            return evidence(self._rule, "failed", actual, self._count, reason)
        wanted = plural(self._count + self._missing, self._kind.noun)
        gap = f"{self._missing} of {wanted} missing, which could change the verdict"
        return evidence(self._rule, "unavailable", actual, self._count, gap)

    def _reaches(self, total: Decimal) -> bool:
        out_of, minimum = self._count + self._missing, self._rule["minimum"]
        if "confidence" in self._rule:
            return wilson(int(total), out_of, self._rule["confidence"])[0] >= minimum
        return reaches(total, out_of, minimum)


class _MacroF1Scale(Scale):
    """One label more or less can move a macro F1 a long way, so it takes every check."""

    def __init__(self, rule: Rule, samples: int) -> None:
        super().__init__(rule, samples)
        self._confusion: Confusion = Counter()

    def add(self, case: StoredCase, result: CaseResult) -> None:
        self._missing += result["status"] == "pending"
        for assertion, check in checks_of(case, result):
            if not (names_it(self._rule, assertion) and is_classification(assertion)):
                continue
            if check and is_measured(check):
                self._confusion[labels_of(assertion, check)] += 1
                self._count += 1
            else:
                self._missing += 1

    def _against_minimum(self) -> RuleEvidence:
        actual, minimum = macro_f1(self._confusion), self._rule["minimum"]
        shortfall = f"{figure(actual, minimum)} is below the minimum of {minimum}"
        return self._verdict(actual, actual >= minimum and not self._missing, self._missing > 0, shortfall)


def scale_for(rule: Rule, samples: int) -> Scale:
    return _MacroF1Scale(rule, samples) if rule["type"] == "macro_f1" else Scale(rule, samples)


def with_baseline(rules: list[Rule], confirms: bool) -> list[Rule]:
    """A baseline, or a confirmed case, that no rule looked at would be ignored in silence; so a rule is added."""
    looking = [rule for rule in rules if (rule["type"] == "no_regression" if confirms else needs_baseline(rule))]
    if looking or not rules:
        return rules
    return [*rules, {"id": _free_id("no_regression", rules), "type": "no_regression", "alpha": ALPHA}]


def _free_id(rule_id: str, rules: list[Rule]) -> str:
    while any(rule["id"] == rule_id for rule in rules):
        rule_id += "_"
    return rule_id


class OtherChecks:
    """The rule that every policy has: a case may fail only in checks that one of the written rules counts."""

    def __init__(self, rules: list[Rule]) -> None:
        self._rules, self._cases = rules, 0
        self._named: list[str] = []

    def add(self, case: StoredCase, result: CaseResult, is_paired: bool) -> None:
        """Take a case that failed. It ``is_paired`` if the baseline measured it."""
        if is_excused(result):
            return
        for assertion, check in checks_of(case, result):
            if check and check["passed"]:
                continue
            if not any(counts(rule, case, assertion, is_paired) for rule in self._rules):
                self._cases += 1
                if len(self._named) < 5:
                    what = assertion.get("id", assertion["type"]) if check else "its call"
                    self._named.append(f"{what} in {quote(case['id'])}")
                return

    def weigh(self) -> list[RuleEvidence]:
        """The rule is listed only when it fails."""
        if not self._cases:
            return []
        rule: Rule = {"id": _free_id(OTHER_CHECKS, self._rules), "type": OTHER_CHECKS, "maximum": 0}
        reason = (
            f"{plural(self._cases, 'case')} failed in what no rule counts, such as {', '.join(self._named)}; "
            "to allow that, add a rule that counts it, such as overall_pass_rate"
        )
        return [evidence(rule, "failed", self._cases, self._cases, reason)]


def weigh_comparison(rule: Rule, compared: ComparisonResult | None, confirm: Confirm | None) -> RuleEvidence:
    if compared is None and rule.get("optional"):
        return evidence(rule, "skipped", None, 0, "There is no baseline, and the rule is optional")
    if compared is None:
        return evidence(rule, "unavailable", None, 0, "There is no baseline; give one with --baseline")
    if rule["type"] == "no_regression":
        actual, failed, reason = overall_p(compared, confirm), compared["verdict"] == "regressed", compared["reason"]
    else:
        actual = len(compared["regressed"])
        failed = actual > rule["maximum"]
        reason = f"{plural(actual, 'case')} regressed; the maximum is {rule['maximum']}"
    if compared["verdict"] == "unavailable":
        return evidence(rule, "unavailable", actual, compared["paired"], compared["reason"])
    return evidence(rule, "failed" if failed else "passed", actual, compared["paired"], reason)


def figure(actual: float | str, bar: float | str | None) -> str:
    """A measurement, rounded no further than keeps it apart from its bar."""
    if isinstance(actual, str):
        return actual
    decimals = 1 if actual > 1 else 4
    short = f"{rounded(actual, decimals):.{decimals}f}".rstrip("0").rstrip(".")
    if bar is None or actual == float(bar):
        return short
    on_the_same_side = (float(short) - float(bar)) * (actual - float(bar)) > 0
    return short if on_the_same_side else repr(actual)


def _is_a_rate(rule: Rule) -> bool:
    return rule["type"].endswith("pass_rate") and "minimum" in rule


def measured(rule: Rule, actual: float | str) -> str:
    """What a rule measured, as people read it."""
    if _is_a_rate(rule):
        return percent(float(actual), 1, rule["minimum"])
    return figure(actual, rule.get("minimum", rule.get("maximum")))


def required(rule: Rule) -> str:
    return f"{100 * rule['minimum']:.10g}%" if _is_a_rate(rule) else str(rule.get("minimum", rule.get("maximum")))


def status(rules: list[RuleEvidence]) -> Status:
    statuses = {rule["status"] for rule in rules} - {"skipped"}
    if not statuses or "unavailable" in statuses:
        return "unavailable"
    return "failed" if "failed" in statuses else "passed"
