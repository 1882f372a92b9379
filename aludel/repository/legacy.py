"""Complete what earlier releases stored, so that the rest of the code sees only today's records.

A stored verdict is never changed. ``migrations`` brings the tables up to date, and ``packing`` reads the whole cases
and attempts of 0.1.0 as well as the short ones.
"""

from __future__ import annotations

from typing import cast

from ..core import Json
from ..records.runs import RunOutcome


def complete_outcome(outcome: Json) -> RunOutcome:
    """Add the keys that an outcome in an older database lacks."""
    # Added in 0.2.0.
    outcome["summary"] = {"spent_usd": None, "known_failures": 0, "metrics": {}, **outcome["summary"]}
    outcome.setdefault("warnings", [])
    outcome.setdefault("now_passing", [])
    outcome.setdefault("every_attempt_passed", True)
    outcome.setdefault("reached_max_cost", False)
    outcome.setdefault("stopped", None)
    _complete_comparison(outcome["comparison"])
    # Added after 0.2.0.
    outcome.setdefault("app_was_replayed", False)
    return cast(RunOutcome, outcome)


def complete_export(run: Json) -> None:
    """Add the keys that the ``suite_run`` of an export by 0.1.0 lacks. Its shape has not been checked yet."""
    run.setdefault("git", None)
    run.setdefault("tags", [])
    run.setdefault("confirm", None)
    run.setdefault("strict", False)
    run.setdefault("warnings", [])
    run.setdefault("reached_max_cost", False)
    run.setdefault("stopped", None)
    _complete_comparison(run.get("comparison"))


def complete_exported_result(result: object) -> None:
    """Add the key that a result in an export by 0.1.0 lacks. Its shape has not been checked yet."""
    if isinstance(result, dict):
        result.setdefault("expected", None)


def _complete_comparison(compared: object) -> None:
    """Add the keys that came with ``--confirm`` in 0.2.0, and those that came after it."""
    if isinstance(compared, dict):
        compared.setdefault("broken", [])
        compared.setdefault("confirming_attempts", 0)
        compared.setdefault("fell_most", [])
        compared.setdefault("scores", [])
        compared.setdefault("edited", [])
        compared.setdefault("unmeasured_and_failing", [])
