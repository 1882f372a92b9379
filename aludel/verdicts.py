"""Decide a run. Every assertion, exit code and report reads what is decided here."""

from __future__ import annotations

from collections.abc import Iterable

from . import policy
from .errors import AludelError
from .records import Json
from .tally import Tally


def decide(rows: Iterable[tuple[Json, Json]], header: Json, completed: bool) -> Json:
    """The outcome of a run, from its cases and their results."""
    stored, rules = header["policy"], _rules(header)
    tally, scales = Tally(), [policy.Scale(rule, header["sampling"]["samples"]) for rule in rules]
    for case, result in rows:
        tally.add(result)
        for scale in scales:
            scale.add(case, result)
    summary = tally.summary()
    finished = completed and not summary["pending"]
    quality = None
    if stored:
        weighed = [scale.weigh() for scale in scales]
        status = policy.status(weighed) if rules else "invalid"
        quality = {
            "policy_id": stored["id"],
            "policy_version": stored["version"],
            "status": status,
            "passed": status == "passed",
            "rules": weighed,
        }
    return {
        "status": effective_status(finished, summary, quality),
        "finished": finished,
        "summary": summary,
        "quality_policy": quality,
        "comparison": None,
    }


def _rules(header: Json) -> list[Json]:
    """The rules of the run's policy; none if it has no policy, or one that this release cannot read."""
    try:
        return list(policy.check(header["policy"]["definition"])["rules"]) if header["policy"] else []
    except AludelError:
        return []


def effective_status(finished: bool, summary: Json, quality_policy: Json | None) -> str:
    if not finished or not summary["total"]:
        return "unavailable"
    if quality_policy:
        return str(quality_policy["status"])
    return "passed" if summary["passed"] == summary["total"] else "failed"
