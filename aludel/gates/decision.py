"""Decide a run. Every assertion, exit code and report reads what is decided here."""

from __future__ import annotations

from ..errors import AludelError
from ..errors.safe_text import quote
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import Baseline, PolicyResult, Rule, RuleEvidence, RunHeader, RunOutcome, Status, Summary
from . import cautions, policy
from .comparison import ALPHA, Comparison
from .rules import needs_baseline
from .summary import Tally


class Decision:
    """Takes each of a run's cases with its result, in order, and then gives the outcome."""

    def __init__(self, header: RunHeader, baseline: Baseline | None) -> None:
        self._header, self._confirm, samples = header, header.get("confirm"), header["sampling"]["samples"]
        self._rules = policy.with_baseline(_rules(header), self._confirm is not None) if baseline else _rules(header)
        self._scales = {rule["id"]: policy.scale_for(rule, samples) for rule in self._rules if not needs_baseline(rule)}
        self._tally, self._watch = Tally(), cautions.Watch(header["provider"]["type"])
        self._pairs = Comparison(baseline, self._confirm) if baseline else None
        self._unminded = 0  # Failed cases that no rule counts.

    def add(self, case: StoredCase, result: CaseResult) -> None:
        if not (result["passed"] or "known_failure" in case or self._pairs):
            self._unminded += not any(scale.minds(case, result) for scale in self._scales.values())
        self._tally.add(case, result)
        self._watch.add(case, result)
        for scale in self._scales.values():
            scale.add(case, result)
        if self._pairs:
            self._pairs.add(result)

    def outcome(self, completed: bool) -> RunOutcome:
        header, pairs, summary = self._header, self._pairs, self._tally.summary()
        finished, alphas = completed and not summary["pending"], alphas_of(header)
        compared = {alpha: pairs.conclude(summary, finished, alpha) if pairs else None for alpha in alphas}
        weighed = []
        for rule in self._rules:
            if needs_baseline(rule):
                weighed.append(policy.weigh_comparison(rule, compared[rule.get("alpha", alphas[0])], self._confirm))
            else:
                weighed.append(self._scales[rule["id"]].weigh())
        warnings = self._watch.messages(header.get("warnings", {}))
        if finished and not is_shard(header):
            warnings |= _policy_warnings(weighed, self._scales, summary, self._unminded, header)
            warnings |= _pairing_warnings(weighed, pairs)
        if pairs and finished and (needed := pairs.samples_lacking(alphas[0])):
            warnings["baseline_too_small"] = cautions.BASELINE_TOO_SMALL.format(needed=needed)
        outcome: RunOutcome = {
            "status": "unavailable",
            "finished": finished,
            "summary": summary,
            "quality_policy": _policy_result(header, weighed),
            "comparison": compared[alphas[0]],
            "reached_max_cost": False,
            "retried_cases": self._tally.retried,
            "reused_calls": self._tally.reused,
            "every_attempt_passed": self._tally.every_attempt_passed,
            "now_passing": self._tally.now_passing,
            "warnings": cautions.listed(warnings),
        }
        outcome["status"] = status_of(header, outcome)
        return outcome


def _policy_result(header: RunHeader, weighed: list[RuleEvidence]) -> PolicyResult | None:
    if header["policy"] is None:
        return None
    status = policy.status(weighed) if weighed else "invalid"
    return {
        "policy_id": header["policy"]["id"],
        "policy_version": header["policy"]["version"],
        "status": status,
        "passed": status == "passed",
        "rules": weighed,
    }


def _policy_warnings(
    weighed: list[RuleEvidence], scales: dict[str, policy.Scale], summary: Summary, unminded: int, header: RunHeader
) -> dict[str, str]:
    for rule_id, scale in scales.items():
        if scale.leaves_out_a_failure:
            return {"policy_ignores_cases": cautions.NEAR_MISSES.format(rule=quote(rule_id))}
    if header["sampling"].get("minimum_pass_rate") == 0:
        return {"policy_ignores_cases": "With a minimum_pass_rate of 0, a case passes whatever it answers; raise it"}
    if weighed and not any(map(policy.minds_answers, weighed)):
        why = "No rule of the policy could fail because answers are wrong"
    elif weighed and policy.status(weighed) == "passed" and not summary["passed"]:
        why = "The policy passes, though no case does"
    elif weighed and 2 * unminded > summary["total"]:
        why = f"Most cases fail ({unminded:,} of {summary['total']:,}) in a way that no rule counts"
    else:
        return {}
    return {"policy_ignores_cases": cautions.POLICY_IGNORES_CASES.format(why=why)}


def _pairing_warnings(weighed: list[RuleEvidence], pairs: Comparison | None) -> dict[str, str]:
    passed = any(rule["passed"] and needs_baseline(rule) for rule in weighed)
    if pairs and passed and pairs.added_and_failing and (gone := pairs.passed_and_gone()):
        return {"cases_unpaired": cautions.CASES_UNPAIRED.format(gone=gone, failing=pairs.added_and_failing)}
    return {}


def _rules(header: RunHeader) -> list[Rule]:
    """The rules of the run's policy; none if it has no policy, or one that this release cannot read."""
    try:
        return list(policy.check(header["policy"]["definition"])["rules"]) if header["policy"] else []
    except AludelError:
        return []


def alphas_of(header: RunHeader) -> list[float]:
    """Those at which the run is compared with its baseline. Reports show the first."""
    return [rule["alpha"] for rule in _rules(header) if "alpha" in rule] or [ALPHA]


def is_shard(header: RunHeader) -> bool:
    return "shard" in (header["selection"] or ())


def status_of_cases(header: RunHeader, outcome: RunOutcome) -> Status:
    """The status by the policy, or else by the cases. Runs of the first release had no more to their verdict."""
    summary = outcome["summary"]
    if not outcome["finished"] or not summary["total"] or is_shard(header):
        return "unavailable"
    if outcome["quality_policy"]:
        return outcome["quality_policy"]["status"]
    return "passed" if summary["passed"] + summary["known_failures"] == summary["total"] else "failed"


def objection(header: RunHeader, outcome: RunOutcome) -> tuple[Status, str] | None:
    """The status that overrules ``status_of_cases``, if there is one, and the reason."""
    status, compared = status_of_cases(header, outcome), outcome["comparison"]
    if status not in ("passed", "failed"):
        return None
    if outcome["summary"]["known_failures"] == outcome["summary"]["total"]:
        return "unavailable", "Every case is a known failure, so the run shows nothing"
    if compared and not outcome["quality_policy"]:
        if compared["verdict"] == "regressed":
            return "failed", "The run regressed from its baseline"
        if compared["verdict"] == "unavailable" and not outcome["every_attempt_passed"]:
            return "unavailable", "Some attempts did not pass, and the comparison with the baseline is unavailable"
    if status == "passed" and outcome["summary"]["avg_score"] is None:
        return "unavailable", "No check was completed, so the run shows nothing; mend the errors and retry"
    if status == "passed" and header.get("strict") and outcome["warnings"]:
        codes = ", ".join(warning["code"] for warning in outcome["warnings"])
        return "unavailable", f"The run is strict, and has a warning: {codes}"
    return None


def status_of(header: RunHeader, outcome: RunOutcome) -> Status:
    overruled = objection(header, outcome)
    return overruled[0] if overruled else status_of_cases(header, outcome)
