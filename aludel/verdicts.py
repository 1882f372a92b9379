"""Decide a run. Every assertion, exit code and report reads what is decided here."""

from __future__ import annotations

from collections.abc import Iterable

from . import policy
from .comparison import ALPHA, Comparison
from .errors import AludelError
from .records import Json
from .tally import Tally


def decide(rows: Iterable[tuple[Json, Json]], header: Json, completed: bool, baseline: Json | None) -> Json:
    """The outcome of a run, from its cases and their results."""
    rules = policy.with_baseline(_rules(header)) if baseline else _rules(header)
    scales = {
        rule["id"]: policy.Scale(rule, header["sampling"]["samples"])
        for rule in rules
        if policy.KINDS[rule["type"]].observe
    }
    tally, pairs = Tally(), Comparison(baseline) if baseline else None
    for case, result in rows:
        tally.add(result)
        for scale in scales.values():
            scale.add(case, result)
        if pairs:
            pairs.add(result)
    summary = tally.summary()
    finished = completed and not summary["pending"]

    alphas = [rule["alpha"] for rule in rules if "alpha" in rule] or [ALPHA]
    compared = {alpha: pairs.conclude(summary, finished, alpha) if pairs else None for alpha in alphas}
    weighed = [
        scales[rule["id"]].weigh()
        if rule["id"] in scales
        else policy.weigh_comparison(rule, compared[rule.get("alpha", alphas[0])])
        for rule in rules
    ]
    quality = None
    if stored := header["policy"]:
        status = policy.status(weighed) if rules else "invalid"
        quality = {
            "policy_id": stored["id"],
            "policy_version": stored["version"],
            "status": status,
            "passed": status == "passed",
            "rules": weighed,
        }
    return {
        "status": effective_status(header, finished, summary, quality),
        "finished": finished,
        "summary": summary,
        "quality_policy": quality,
        "comparison": compared[alphas[0]],
        "retried_cases": tally.retried,
        "reused_calls": tally.reused,
    }


def _rules(header: Json) -> list[Json]:
    """The rules of the run's policy; none if it has no policy, or one that this release cannot read."""
    try:
        return list(policy.check(header["policy"]["definition"])["rules"]) if header["policy"] else []
    except AludelError:
        return []


def is_shard(header: Json) -> bool:
    return "shard" in (header["selection"] or ())


def effective_status(header: Json, finished: bool, summary: Json, quality_policy: Json | None) -> str:
    if not finished or not summary["total"] or is_shard(header):
        return "unavailable"
    if quality_policy:
        return str(quality_policy["status"])
    return "passed" if summary["passed"] == summary["total"] else "failed"
