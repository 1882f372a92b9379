"""Quality policies: check a definition, and weigh a run's evidence against each rule."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from ..errors import invalid
from ..errors.safe_text import plural, quote, suggest
from ..inputs import values
from ..providers.pricing import dollars, money
from ..records import Json
from .comparison import ALPHA
from .sampling import attempts_of, is_measured, reaches
from .stats import wilson

MAX_RULES = 50
Observations = Iterator[float | str | None]  # None is evidence that should be there and is not.


def _cases(rule: Json, case: Json, result: Json, samples: int) -> Observations:
    if "metadata" not in rule or values.holds(case["metadata"], rule["metadata"]):
        yield None if result["status"] == "pending" else int(result["passed"])


def _checks(rule: Json, case: Json, result: Json, samples: int) -> Observations:
    attempts, wants_score = attempts_of(result), rule["type"] == "evaluator_score"
    for index, assertion in enumerate(case["assertions"]):
        if rule["metric"] in (assertion["type"], assertion.get("id")):
            for attempt in attempts:
                check = None if attempt["error"] else attempt["assertion_results"][index]
                if wants_score:
                    yield check["score"] if check and is_measured(check) else None
                else:
                    yield int(bool(check and check["passed"]))
            yield from [None] * (samples - len(attempts))


def _calls(rule: Json, case: Json, result: Json, samples: int) -> Observations:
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
    observe: Callable[[Json, Json, Json, int], Observations] | None  # None where the comparison is the evidence.
    noun: str  # What it observes.
    keys: Mapping[str, Callable[[Any, str], Any]]


_RATE = {"minimum": _share, "confidence": values.probability}
KINDS = {
    "overall_pass_rate": Kind(_cases, "case", _RATE),
    "metadata_pass_rate": Kind(_cases, "matching case", {**_RATE, "metadata": _pairs}),
    "evaluator_score": Kind(_checks, "score", {"metric": values.label, "minimum": values.score}),
    "assertion_pass_rate": Kind(_checks, "check", {"metric": values.label, "minimum": _share}),
    "total_cost_usd": Kind(_calls, "cost", {"maximum": _amount}),
    "average_latency_ms": Kind(_calls, "timed call", {"maximum": values.number}),
    "no_regression": Kind(None, "baseline", {"alpha": values.probability, "optional": values.flag}),
    "regressed_cases": Kind(None, "baseline", {"maximum": values.integer, "optional": values.flag}),
}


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


def evidence(rule: Json, status: str, actual: Any, sample_count: int, reason: str) -> Json:
    found = {**rule, "status": status, "passed": status == "passed", "actual": actual, "sample_count": sample_count}
    return found if status == "passed" else {**found, "reason": reason}


class Scale:
    """Gathers what one rule observes. A verdict is given only if the missing part could not change it."""

    def __init__(self, rule: Json, samples: int) -> None:
        self._rule, self._samples, self._kind = rule, samples, KINDS[rule["type"]]
        self._sum, self._count, self._missing = Decimal(0), 0, 0
        self._near_misses: list[str] = []  # Cases left out, though their metadata nearly matches.
        self.leaves_out_a_failure = False

    def add(self, case: Json, result: Json) -> None:
        pairs = self._rule.get("metadata")
        if pairs and not values.holds(case["metadata"], pairs) and values.nearly_holds(case["metadata"], pairs):
            self._near_misses.append(case["id"])
            self.leaves_out_a_failure |= not result["passed"]
        for value in self._kind.observe(self._rule, case, result, self._samples) if self._kind.observe else ():
            if value is None:
                self._missing += 1
            else:
                self._sum += Decimal(str(value))
                self._count += 1

    def weigh(self) -> Json:
        found = self._weigh()
        if self._near_misses:
            named = ", ".join(map(quote, self._near_misses[:5]))
            remark = (
                f"{plural(len(self._near_misses), 'case')} left out, as the metadata differs in letter case, "
                f"spaces or separators: {named}"
            )
            found["reason"] = f"{found['reason']}; {remark}" if "reason" in found else remark
        return found

    def _weigh(self) -> Json:
        rule, noun, count = self._rule, self._kind.noun, self._count
        if not count:
            cure = "; give the provider a pricing" if noun == "cost" else ""
            if "metric" in rule and not self._missing:
                cure += f"; check that some case has the metric {quote(rule['metric'])}"
            return evidence(rule, "unavailable", None, 0, f"There is no {noun} to go by{cure}")
        actual: Any = float(self._sum / count)
        if "minimum" in rule:
            best = self._sum + self._missing * (100 if rule["type"] == "evaluator_score" else 1)
            surely, possibly = self._reaches(self._sum), self._reaches(best)
            about = ""
            if "confidence" in rule:
                actual = wilson(int(self._sum), count, rule["confidence"])[0]
                about = f", the lower bound of the pass rate at {rule['confidence']} confidence,"
            shortfall = f"{figure(actual, rule['minimum'])}{about} is below the minimum of {rule['minimum']}"
        else:
            is_total = rule["type"] == "total_cost_usd"
            within = self._sum <= Decimal(str(rule["maximum"])) * (1 if is_total else count)
            surely, possibly = within and not self._missing, within or bool(self._missing and not is_total)
            actual = dollars(self._sum) if is_total else actual
            shortfall = f"{figure(actual, rule['maximum'])} is above the maximum of {rule['maximum']}"
        if surely or not possibly:
            return evidence(rule, "passed" if surely else "failed", actual, count, shortfall)
        gap = f"{self._missing} of {plural(count + self._missing, noun)} missing, which could change the verdict"
        return evidence(rule, "unavailable", actual, count, gap)

    def _reaches(self, total: Decimal) -> bool:
        out_of, minimum = self._count + self._missing, self._rule["minimum"]
        if "confidence" in self._rule:
            return bool(wilson(int(total), out_of, self._rule["confidence"])[0] >= minimum)
        return reaches(total, out_of, minimum)


def with_baseline(rules: list[Json]) -> list[Json]:
    """A baseline that no rule looked at would be ignored in silence, so one is added."""
    if not rules or any(KINDS[rule["type"]].observe is None for rule in rules):
        return rules
    rule_id = "no_regression"
    while any(rule["id"] == rule_id for rule in rules):
        rule_id += "_"
    return [*rules, {"id": rule_id, "type": "no_regression", "alpha": ALPHA}]


def weigh_comparison(rule: Json, compared: Json | None) -> Json:
    if compared is None and rule.get("optional"):
        return evidence(rule, "skipped", None, 0, "There is no baseline, and the rule is optional")
    if compared is None:
        return evidence(rule, "unavailable", None, 0, "There is no baseline; give one with --baseline")
    if rule["type"] == "no_regression":
        actual, failed, reason = compared["p_value"], compared["verdict"] == "regressed", compared["reason"]
    else:
        actual = len(compared["regressed"])
        failed, reason = (
            actual > rule["maximum"],
            f"{plural(actual, 'case')} regressed; the maximum is {rule['maximum']}",
        )
    if compared["verdict"] == "unavailable":
        return evidence(rule, "unavailable", actual, compared["paired"], compared["reason"])
    return evidence(rule, "failed" if failed else "passed", actual, compared["paired"], reason)


def figure(actual: float | str, bar: float | str | None) -> str:
    """A measurement, rounded no further than keeps it apart from its bar."""
    if isinstance(actual, str):
        return actual
    short = f"{actual:.{1 if actual > 1 else 4}f}".rstrip("0").rstrip(".")
    apart = bar is None or (float(short) - float(bar)) * (actual - float(bar)) > 0 or actual == float(bar)
    return short if apart else repr(actual)


def minds_answers(weighed: Json) -> bool:
    """Whether wrong answers could have failed this rule."""
    if weighed["status"] == "skipped" or weighed["type"] in ("total_cost_usd", "average_latency_ms"):
        return False
    if weighed["type"] == "regressed_cases":
        return bool(weighed["status"] != "passed" or weighed["maximum"] < weighed["sample_count"])
    return bool(weighed.get("minimum", 1) > 0)


def status(rules: list[Json]) -> str:
    statuses = {rule["status"] for rule in rules}
    return next((worst for worst in ("unavailable", "failed", "passed") if worst in statuses), "unavailable")
