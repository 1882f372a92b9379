"""Decide a run. Every assertion, exit code and report reads what is decided here."""

from __future__ import annotations

from collections.abc import Iterable

from .records import Json
from .tally import Tally


def decide(rows: Iterable[tuple[Json, Json]], header: Json, completed: bool) -> Json:
    """The outcome of a run, from its cases and their results."""
    tally = Tally()
    for _, result in rows:
        tally.add(result)
    summary = tally.summary()
    finished = completed and not summary["pending"]
    return {
        "status": effective_status(finished, summary, None),
        "finished": finished,
        "summary": summary,
        "quality_policy": None,
        "comparison": None,
    }


def effective_status(finished: bool, summary: Json, policy: Json | None) -> str:
    if not finished or not summary["total"]:
        return "unavailable"
    if policy:
        return str(policy["status"])
    return "passed" if summary["passed"] == summary["total"] else "failed"
