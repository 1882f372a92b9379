"""Quality policies: check a definition, make its rules, and combine their verdicts."""

from typing import Any

from ..core import Json, values
from ..core.errors import invalid
from ..core.safe_text import quote, suggest
from ..records.runs import RuleEvidence, Status
from .comparison import ALPHA
from .rules import KINDS, BaselineRule, NoRegression, Rule, free_id

MAX_RULES = 50


def check(definition: Any) -> Json:
    """Check a policy's definition, and return it in its stored form."""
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
        elif key not in KINDS[kind].may_omit:
            raise invalid(f"{name} needs the key '{key}'.", rule)
    if "tolerance" in checked and "metric" not in checked:
        raise invalid(f"{name} has a 'tolerance' for no score; name the check as its 'metric'.", rule)
    return checked


def rules_of(definition: Any) -> list[Rule]:
    """The rules of a definition, which have observed nothing yet."""
    return [KINDS[rule["type"]](**rule) for rule in check(definition)["rules"]]


def with_baseline(rules: list[Rule], needs_the_test: bool) -> list[Rule]:
    """Add a ``no_regression`` rule if the policy would otherwise ignore the baseline, or what only that rule sees."""
    needed = NoRegression if needs_the_test else BaselineRule
    if not rules or any(isinstance(rule, needed) and not rule.metric for rule in rules):
        return rules
    return [*rules, NoRegression(free_id("no_regression", rules), "no_regression", alpha=ALPHA)]


def status(rules: list[RuleEvidence]) -> Status:
    """A policy's status. One whose rules were all skipped is unavailable."""
    statuses = {rule["status"] for rule in rules} - {"skipped"}
    if not statuses or "unavailable" in statuses:
        return "unavailable"
    return "failed" if "failed" in statuses else "passed"
