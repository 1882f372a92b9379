"""Decide a run. Every assertion, exit code and report reads what is decided here."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from ..core.decimals import exactly
from ..core.errors import AludelError
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import Baseline, ComparisonResult, PolicyResult, RuleEvidence, RunHeader, RunOutcome, Status
from . import policy
from .comparison import ALPHA, Comparison
from .rules import NO_CASE, BaselineRule, NoRegression, OtherChecks, Rule, RunRule
from .summary import Tally


@exactly
def decide(
    header: RunHeader, results: Iterable[tuple[StoredCase, CaseResult]], baseline: Baseline | None, completed: bool
) -> RunOutcome:
    """Work out a run's outcome in one pass over its results."""
    confirm, samples, rules = header.confirm, header.sampling["samples"], _rules(header)
    tally, other_checks = Tally(samples), OtherChecks(rules)
    pairs = Comparison(baseline, header, confirm, tolerances_of(header)) if baseline else None
    for case, result in results:
        tally.add(case, result)
        for rule in rules:
            if isinstance(rule, RunRule):
                rule.add(case, result, samples)
        is_paired = pairs is not None and pairs.add(case, result)
        other_checks.add(case, result, is_paired)
    summary, shown_alpha = tally.summary(), alphas_of(header)[0]
    finished = completed and not summary["pending"]

    @cache
    def compare(alpha: float | None) -> ComparisonResult | None:
        """A rule with no alpha counts cases and makes no test, so no run is too small for it."""
        if pairs is None:
            return None
        return pairs.conclude(summary, finished, alpha or shown_alpha, needs_power=alpha is not None)

    evidence = []
    if pairs:
        a_score_fell = any(finding.verdict == "regressed" for finding in pairs.scores.findings(shown_alpha))
        rules = policy.with_baseline(rules, needs_the_test=confirm is not None or a_score_fell)
    for rule in rules:
        if header.selection and not is_shard(header) and rule.has_no_case(tally.checks):
            evidence.append(rule.skipped())
        elif isinstance(rule, NoRegression) and rule.metric and pairs:
            evidence.append(rule.evidence_of_a_score(pairs.scores, compare(shown_alpha)))
        elif isinstance(rule, BaselineRule):
            evidence.append(rule.evidence(compare(rule.alpha), confirm))
        elif isinstance(rule, RunRule):
            evidence.append(rule.evidence())
    if failure := other_checks.failure():
        evidence.append(failure)
    outcome: RunOutcome = {
        "status": "unavailable",
        "finished": finished,
        "summary": summary,
        "quality_policy": _policy_result(header, evidence),
        "comparison": compare(shown_alpha),
        "reached_max_cost": False,
        "stopped": None,
        "retried_cases": tally.retried,
        "reused_calls": tally.reused,
        "every_attempt_passed": tally.every_attempt_passed,
        "app_was_replayed": tally.replayed,
        "now_passing": tally.now_passing,
        "warnings": [],
    }
    if problem := tally.positions.problem():
        outcome["chosen_by_position"] = problem
    override = status_override(header, outcome)
    outcome["status"] = override[0] if override else status_of_cases(header, outcome)
    return outcome


def _policy_result(header: RunHeader, evidence: list[RuleEvidence]) -> PolicyResult | None:
    if header.policy is None:
        return None
    status = policy.status(evidence) if evidence else "invalid"
    if all(rule["status"] == "skipped" for rule in evidence) and any(rule["reason"] == NO_CASE for rule in evidence):
        status = "passed"  # No rule allows a selected case to fail, and none did.
    return {
        "policy_id": header.policy["id"],
        "policy_version": header.policy["version"],
        "status": status,
        "passed": status == "passed",
        "rules": evidence,
    }


def _rules(header: RunHeader) -> list[Rule]:
    """The rules of the run's policy; none if it has no policy, or one that this release cannot read."""
    try:
        return policy.rules_of(header.policy["definition"]) if header.policy else []
    except AludelError:
        return []


def alphas_of(header: RunHeader) -> list[float]:
    """The levels at which the run is compared with its baseline. Reports show the first."""
    return [rule.alpha for rule in _rules(header) if rule.alpha is not None and not rule.metric] or [ALPHA]


def tolerances_of(header: RunHeader) -> dict[str, float]:
    """For each score that a rule names, the fall in points that it allows."""
    return {
        rule.metric: rule.tolerance or 0 for rule in _rules(header) if isinstance(rule, NoRegression) and rule.metric
    }


def is_shard(header: RunHeader) -> bool:
    return "shard" in (header.selection or ())


def status_of_cases(header: RunHeader, outcome: RunOutcome) -> Status:
    """The status by the policy, or else by the cases. Runs of the first release had no more to their verdict."""
    summary = outcome["summary"]
    if not outcome["finished"] or not summary["total"] or is_shard(header):
        return "unavailable"
    if outcome["quality_policy"]:
        return outcome["quality_policy"]["status"]
    return "passed" if summary["passed"] + summary["known_failures"] == summary["total"] else "failed"


def status_override(header: RunHeader, outcome: RunOutcome) -> tuple[Status, str] | None:
    """The status that overrules ``status_of_cases``, if there is one, and the reason."""
    status, compared = status_of_cases(header, outcome), outcome["comparison"]
    if status not in ("passed", "failed"):
        return None
    if outcome["app_was_replayed"]:
        cure = "leave out --offline, or score them as a log: export cases, then --provider recorded"
        return "unavailable", f"The app did not run, as its old answers were replayed; {cure}"
    if "chosen_by_position" in outcome:
        return "unavailable", outcome["chosen_by_position"]
    if outcome["summary"]["known_failures"] == outcome["summary"]["total"]:
        return "unavailable", "Every case is a known failure, so the run shows nothing"
    if compared and not outcome["quality_policy"]:
        if compared["verdict"] == "regressed":
            return "failed", "The run regressed from its baseline"
        if compared["verdict"] == "unavailable" and not outcome["every_attempt_passed"]:
            return "unavailable", "Some attempts did not pass, and the comparison with the baseline is unavailable"
    if status == "passed" and outcome["summary"]["avg_score"] is None:
        return "unavailable", "No check was completed, so the run shows nothing; mend the errors and retry"
    return None
