"""Decide a run. Every assertion, exit code and report reads what is decided here."""

from __future__ import annotations

from ..errors import AludelError
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import Baseline, PolicyResult, Rule, RuleEvidence, RunHeader, RunOutcome, Status
from . import policy
from .comparison import ALPHA, Comparison
from .policy import needs_baseline
from .summary import Tally


class Decision:
    """Takes each of a run's cases with its result, in order, and then gives the outcome."""

    def __init__(self, header: RunHeader, baseline: Baseline | None) -> None:
        self._header, self._confirm, samples = header, header.get("confirm"), header["sampling"]["samples"]
        written = _rules(header)
        self._rules = policy.with_baseline(written, self._confirm is not None) if baseline else written
        self._scales = {rule["id"]: policy.scale_for(rule, samples) for rule in written if not needs_baseline(rule)}
        self._others = policy.OtherChecks(written)
        self._tally = Tally()
        self._pairs = Comparison(baseline, self._confirm) if baseline else None

    def add(self, case: StoredCase, result: CaseResult) -> None:
        self._tally.add(case, result)
        for scale in self._scales.values():
            scale.add(case, result)
        is_paired = self._pairs is not None and self._pairs.add(result)
        if self._rules and result["status"] == "failed":
            self._others.add(case, result, is_paired)

    def outcome(self, completed: bool) -> RunOutcome:
        header, pairs, summary = self._header, self._pairs, self._tally.summary()
        finished, alphas = completed and not summary["pending"], alphas_of(header)
        compared = {alpha: pairs.conclude(summary, finished, alpha) if pairs else None for alpha in alphas}
        weighed = []
        for rule in self._rules:
            if not needs_baseline(rule):
                weighed.append(self._scales[rule["id"]].weigh())
            elif "alpha" in rule:
                weighed.append(policy.weigh_comparison(rule, compared[rule["alpha"]], self._confirm))
            else:  # A count of cases needs no test, so no run is too small for it.
                counted = pairs.conclude(summary, finished, alphas[0], needs_power=False) if pairs else None
                weighed.append(policy.weigh_comparison(rule, counted, self._confirm))
        weighed += self._others.weigh()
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
            "app_was_replayed": self._tally.replayed,
            "now_passing": self._tally.now_passing,
            "warnings": [],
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


def status_override(header: RunHeader, outcome: RunOutcome) -> tuple[Status, str] | None:
    """The status that overrules ``status_of_cases``, if there is one, and the reason."""
    status, compared = status_of_cases(header, outcome), outcome["comparison"]
    if status not in ("passed", "failed"):
        return None
    if outcome["app_was_replayed"]:
        cure = "leave out --offline, or score them as a log: export cases, then --provider recorded"
        return "unavailable", f"The app did not run, as its old answers were replayed; {cure}"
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


def status_of(header: RunHeader, outcome: RunOutcome) -> Status:
    overruled = status_override(header, outcome)
    return overruled[0] if overruled else status_of_cases(header, outcome)
