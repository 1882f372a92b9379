"""Decide a run. Every assertion, exit code and report reads what is decided here."""

from collections.abc import Callable, Iterable

from ..core.decimals import with_decimal_context
from ..core.errors import AludelError
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import Baseline, ComparisonResult, PolicyResult, RuleEvidence, RunHeader, RunOutcome, Status
from . import policy
from .comparison import ALPHA, Comparison
from .rules import NO_CASE, BaselineRule, NoRegression, OtherChecks, Rule, RunRule
from .summary import Totals


class Tally:
    """Takes a run's results one at a time and in order, from the runner or from storage, and decides the run."""

    def __init__(self, header: RunHeader, baseline: Baseline | None = None) -> None:
        self._header, self._rules = header, _read_rules(header)
        self._run_rules = [rule for rule in self._rules if isinstance(rule, RunRule)]
        self._totals, self._other_checks = Totals(header.sampling.samples), OtherChecks(self._rules)
        self.pairs = Comparison(baseline, header, header.confirm, tolerances_of(header)) if baseline else None

    @with_decimal_context
    def add(self, results: Iterable[tuple[StoredCase, CaseResult]]) -> None:
        for case, result in results:
            self._totals.add(case, result)
            for rule in self._run_rules:
                rule.add(case, result, self._header.sampling.samples)
            is_paired = self.pairs is not None and self.pairs.add(case, result)
            self._other_checks.add(case, result, is_paired)

    @property
    def has_pending(self) -> bool:
        return self._totals.statuses["pending"] > 0

    @with_decimal_context
    def outcome(self, completed: bool) -> RunOutcome:
        header, totals, pairs = self._header, self._totals, self.pairs
        summary, shown_alpha = totals.summary(), alphas_of(header)[0]
        finished = completed and not summary.pending

        compared: dict[float | None, ComparisonResult] = {}

        def compare(alpha: float | None) -> ComparisonResult | None:
            """A rule with no alpha counts cases and makes no test, so no run is too small for it."""
            if pairs and alpha not in compared:
                compared[alpha] = pairs.conclude(summary, finished, alpha or shown_alpha, needs_power=alpha is not None)
            return compared.get(alpha)

        outcome = RunOutcome(
            status="unavailable",
            finished=finished,
            summary=summary,
            quality_policy=_policy_result(header, self._evidence(compare, shown_alpha)),
            comparison=compare(shown_alpha),
            retried_cases=totals.retried,
            reused_calls=totals.reused,
            every_attempt_passed=totals.every_attempt_passed,
            app_was_replayed=totals.replayed,
            now_passing=totals.now_passing,
        )
        if problem := totals.positions.problem():
            outcome.chosen_by_position = problem
        override = status_override(header, outcome)
        outcome.status = override[0] if override else status_of_cases(header, outcome)
        return outcome

    def _evidence(self, compare: Callable[[float | None], ComparisonResult | None], alpha: float) -> list[RuleEvidence]:
        """The verdict of each rule. ``compare`` gives the comparison with the baseline at a level."""
        header, rules, pairs, evidence = self._header, self._rules, self.pairs, []
        if pairs:
            a_score_fell = any(finding.verdict == "regressed" for finding in pairs.scores.findings(alpha))
            rules = policy.with_baseline(rules, needs_the_test=header.confirm is not None or a_score_fell)
        for rule in rules:
            if header.selection and not is_shard(header) and rule.has_no_case(self._totals.checks):
                evidence.append(rule.skipped())
            elif isinstance(rule, NoRegression) and rule.metric and pairs:
                evidence.append(rule.evidence_of_a_score(pairs.scores, compare(alpha)))
            elif isinstance(rule, BaselineRule):
                evidence.append(rule.evidence(compare(rule.alpha), pairs))
            elif isinstance(rule, RunRule):
                evidence.append(rule.evidence())
        if failure := self._other_checks.failure():
            evidence.append(failure)
        return evidence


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


def _read_rules(header: RunHeader) -> list[Rule]:
    """The rules of the run's policy; none if it has no policy, or one that this release cannot read."""
    try:
        return policy.rules_of(header.policy["definition"]) if header.policy else []
    except AludelError:
        return []


def alphas_of(header: RunHeader) -> list[float]:
    """The levels at which the run is compared with its baseline. Reports show the first."""
    return [rule.alpha for rule in _read_rules(header) if rule.alpha is not None and not rule.metric] or [ALPHA]


def tolerances_of(header: RunHeader) -> dict[str, float]:
    """For each score that a rule names, the fall in points that it allows."""
    return {
        rule.metric: rule.tolerance or 0
        for rule in _read_rules(header)
        if isinstance(rule, NoRegression) and rule.metric
    }


def is_shard(header: RunHeader) -> bool:
    return "shard" in (header.selection or ())


def status_of_cases(header: RunHeader, outcome: RunOutcome) -> Status:
    """The status by the policy, or else by the cases. Runs of the first release had no more to their verdict."""
    summary = outcome.summary
    if not outcome.finished or not summary.total or is_shard(header):
        return "unavailable"
    if outcome.quality_policy:
        return outcome.quality_policy["status"]
    return "passed" if summary.passed + summary.known_failures == summary.total else "failed"


def status_override(header: RunHeader, outcome: RunOutcome) -> tuple[Status, str] | None:
    """The status that overrules ``status_of_cases``, if there is one, and the reason."""
    status, compared = status_of_cases(header, outcome), outcome.comparison
    if status not in ("passed", "failed"):
        return None
    if header.mixes_versions:
        return "unavailable", "The app changed before a retry, so the results are of two versions; start a new run"
    if outcome.app_was_replayed:
        hint = "leave out --offline, or score them as a log: export cases, then --provider recorded"
        return "unavailable", f"The app did not run, as its old answers were replayed; {hint}"
    if outcome.chosen_by_position:
        return "unavailable", outcome.chosen_by_position
    if outcome.summary.known_failures == outcome.summary.total:
        return "unavailable", "Every case is a known failure, so the run shows nothing"
    if compared and not outcome.quality_policy:
        if compared.verdict == "regressed":
            return "failed", "The run regressed from its baseline"
        if compared.verdict == "unavailable" and not outcome.every_attempt_passed:
            return "unavailable", "Some attempts did not pass, and the comparison with the baseline is unavailable"
    if status == "passed" and outcome.summary.avg_score is None:
        return "unavailable", "No check was completed, so the run shows nothing; mend the errors and retry"
    return None
