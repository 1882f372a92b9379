"""``any_of``: an assertion that holds other checks, and passes if one of them does.

Its leaves are the checks in it, at any depth, that name a metric. Any other assertion is its own only leaf.
Negated, it passes if each of its checks passes when negated, so a missing field or an unsure judge still fails.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from ..core import Json, values
from ..core.errors import invalid
from ..records.results import CheckResult, Evaluator

TYPE = "any_of"
MAX_DEPTH = 5


def _as_applied(check: Json, holder: Mapping[str, Any]) -> Json:
    """The check, or its opposite if the ``any_of`` that holds it is negated. Done twice, this changes nothing."""
    if not values.flag(holder.get("negate", False), f"{TYPE} 'negate'"):
        return check
    opposite = values.copied(check)
    if not values.flag(opposite.pop("negate", False), "'negate'"):
        opposite["negate"] = True
    return opposite


def checks_in(assertion: Mapping[str, Any]) -> list[Json]:
    """The checks of an ``any_of``, as they are applied. It need not be valid; ``with_each_leaf`` sees to that."""
    checks = assertion.get("checks") if assertion.get("type") == TYPE else None
    if not isinstance(checks, (list, tuple)):
        return []
    return [_as_applied(check, assertion) for check in checks if isinstance(check, dict)]


def leaves(assertions: Iterable[Any]) -> Iterator[Json]:
    """Each check in these assertions, at any depth, that names a metric."""
    for assertion in assertions:
        if assertion.get("type") == TYPE:
            yield from leaves(checks_in(assertion))
        else:
            yield assertion


def with_each_leaf(assertion: Any, change: Callable[[Json], Json], depth: int = 1) -> Json:
    """A copy with each leaf, as it is applied, put through ``change``. An ill-formed ``any_of`` is refused."""
    if assertion.get("type") != TYPE:
        return change(assertion)
    if depth > MAX_DEPTH:
        raise invalid(f"{TYPE} is nested more than {MAX_DEPTH} levels deep; list its checks in one.", assertion)
    checks = assertion.get("checks")
    if not (checks and isinstance(checks, (list, tuple)) and all(isinstance(one, Mapping) for one in checks)):
        raise invalid(f"{TYPE} needs 'checks', a list of one or more assertions, each a mapping.", assertion)
    changed = values.copied(values.mapping(assertion, TYPE, ("type", "id", "checks", "negate")))
    if "id" in changed:
        changed["id"] = values.label(changed["id"], "an assertion's 'id'")
    if "negate" in changed:
        changed["negate"] = values.flag(changed["negate"], f"{TYPE} 'negate'")
    applied = [with_each_leaf(_as_applied(values.copied(check), changed), change, depth + 1) for check in checks]
    changed["checks"] = [_as_applied(check, changed) for check in applied]
    return changed


def results_in(result: Mapping[str, Any]) -> Sequence[CheckResult]:
    """The results of those checks of an ``any_of`` that ran."""
    return result["metadata"]["checks"] if result["type"] == TYPE and result["metadata"] else ()


def leaf_results(assertions: Iterable[Any], results: Iterable[CheckResult]) -> Iterator[tuple[Json, CheckResult]]:
    """Each leaf that ran, with its result."""
    for assertion, result in zip(assertions, results, strict=False):
        if inner := results_in(result):
            yield from leaf_results(checks_in(assertion), inner)
        else:
            yield assertion, result


def decide(
    assertion: Json, score: Callable[[Json, CheckResult | None], CheckResult], old: CheckResult | None = None
) -> CheckResult:
    """Put the checks to ``score``, each with its part of an ``old`` result, until one settles the matter."""
    settles = not assertion.get("negate")  # Negated, it is the first failure that does.
    results, is_settled = [], False
    for check, earlier in zip_longest(checks_in(assertion), results_in(old) if old else ()):
        latest = score(check, earlier)
        results.append(latest)
        is_settled = "error" not in latest["evaluator"] and latest["passed"] == settles
        if is_settled:
            break
    evaluators = [one["evaluator"] for one in results]
    evaluator, errored = _together(evaluators), [one for one in evaluators if "error" in one]
    scores = [one["score"] for one in results if "error" not in one["evaluator"]]
    reasons = [f"[{n}] {one.get('id', one['type'])}: {one['reason']}" for n, one in enumerate(results, 1)]
    if is_settled:
        passed, reason = settles, reasons[-1]
    elif errored:
        passed, reason, scores = False, "; ".join(reasons), [0.0]
        evaluator["status"], evaluator["error"] = errored[0]["status"], errored[0]["error"]
    else:
        passed, reason = not settles, "; ".join(reasons)
    result: CheckResult = {
        "type": TYPE,
        "passed": passed,
        "score": max(scores) if settles else min(scores),
        "reason": reason,
        "metadata": {"checks": results},
        "evaluator": evaluator,
    }
    if "id" in assertion:
        result["id"] = assertion["id"]
    if "turn" in assertion:
        result["turn"] = assertion["turn"]
    return result


def _together(parts: list[Evaluator]) -> Evaluator:
    """The time that these checks took, the providers that they asked, and what those used."""
    whole: Evaluator = {"status": "completed", "duration_ms": round(sum(part["duration_ms"] for part in parts), 3)}
    if asked := [part for part in parts if "provider" in part]:
        from ..providers.pricing import add_up

        whole["provider"] = ", ".join(dict.fromkeys(part["provider"] for part in asked))
        whole["model"] = ", ".join(dict.fromkeys(part["model"] for part in asked))
        add_up(whole, asked)
    return whole
