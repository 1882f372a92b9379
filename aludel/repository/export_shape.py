"""The parts of a suite-run export that aludel reads, and their types.

A shape is a type, ``None``, a tuple of alternatives, a list of one shape, a mapping of keys to shapes, or a function.
A key that ends in ``?`` may be absent, and keys that are not named are let through.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ..gates.comparison import CHANGES
from ..metrics import any_of

_NUMBER, _TEXT = (int, float), (str, None)
_ERROR = {"type": str, "message": str, "detail?": _TEXT}
_SPENDING = {"input_tokens": (int, None), "output_tokens": (int, None), "cost_usd": _TEXT}
_CHECK = {
    "type": str,
    "passed": bool,
    "score": _NUMBER,
    "reason": str,
    "metadata": dict,
    "evaluator": {"status": str, "error?": _ERROR, "cost_usd?": _TEXT},
}


def _is_check(value: Any) -> bool:
    if not _fits_check(value):
        return False
    inner = any_of.results_in(value)
    return isinstance(inner, (list, tuple)) and all(map(_is_check, inner))


def _is_figure(value: Any) -> bool:
    """A number, which may be written as text; or unknown."""
    return value is None or bool(re.fullmatch(r"-?[0-9]{1,40}(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?", str(value)))


def _is_assertion(value: Any) -> bool:
    return _fits_assertion(value) and all(map(_is_assertion, any_of.checks_in(value)))


_ARTIFACTS = {
    "mode": str,
    "rendered_input": str,
    "documents": [str],
    "finish_reason": _TEXT,
    "tool_calls": [{"name": str}],
    "context": object,
    "turns?": [
        {"input": str, "output": _TEXT, "finish_reason": _TEXT, "tool_calls": [{"name": str}], "context": object}
    ],
    "calls": [
        {"key": _TEXT, "role": str, "reused": bool, "output?": str, **{f"{k}?": v for k, v in _SPENDING.items()}}
    ],
}
_ATTEMPT = {
    "status": str,
    "passed": bool,
    "score": (*_NUMBER, None),
    "output": _TEXT,
    "error": (_ERROR, None),
    "assertion_results": [_is_check],
    "latency_ms": (*_NUMBER, None),
    "metadata": (dict, None),
    "artifacts": (_ARTIFACTS, None),
    "retried_at": _TEXT,
    "spent_usd?": _TEXT,
    **_SPENDING,
}
_PLACE = {"file": _TEXT, "line": (int, None)}
_RULE = {"id": str, "type": str, "status": str, "passed": bool, "actual": (*_NUMBER, *_TEXT), "reason?": str}

_FALLEN = {"test_case_id": str, **dict.fromkeys(("baseline_passed", "baseline_attempts", "passed", "attempts"), int)}
_COMPARISON = {
    "broken?": [_FALLEN],
    "fell_most?": [_FALLEN],
    "confirming_attempts?": int,
    **dict.fromkeys(("verdict", "reason", "baseline_run_id"), str),
    **{key: [str] for key in ("regressed", "improved", "added", "removed")},
    "changes": {key: dict.fromkeys(("baseline", "run"), _is_figure) for key in CHANGES},
}

_RESULT = {
    **_ATTEMPT,
    "test_case_id": str,
    "test_case_metadata": dict,
    "test_case": {
        **_PLACE,
        "variables?": dict,
        "recorded?": dict,
        "known_failure?": str,
        "assertions": [_is_assertion],
    },
    "attempts?": [{**_ATTEMPT, "attempt": int}],
    "confirming_attempts?": [{**_ATTEMPT, "attempt": int}],
    "previous_attempts?": [{**_ATTEMPT, "attempt": int}],
}
_RUN = {
    "id": str,
    "status": str,
    "started_at": str,
    "completed_at": _TEXT,
    "suite": {"id": str, "name": str},
    "prompt_version": {"id": str, "version": int, "prompt_id": str},
    "provider": {"id": str, "name": str, "type": str, "model": str},
    "source": _PLACE,
    "sampling": dict,
    "selection": (
        {"cases?": [str], "where?": dict, "shard?": {"index": int, "count": int, "total": int, "digest": str}},
        None,
    ),
    "quality_policy": (
        {
            "id": str,
            "version": int,
            "definition": object,
            "result": {
                "policy_version": int,
                "status": str,
                "rules": [
                    ({**_RULE, "minimum": _NUMBER}, {**_RULE, "maximum": (*_NUMBER, str)}, {**_RULE, "alpha": _NUMBER})
                ],
            },
        },
        None,
    ),
    "comparison": (_COMPARISON, None),
    "confirm?": ({"baseline_run_id": str, "paired": int, "alpha": float}, None),
    "reached_max_cost?": bool,
    "strict?": bool,
    "git?": ({"commit": str, "branch": _TEXT, "dirty": bool}, None),
    "tags?": [str],
    "warnings?": [{"code": str, "message": str}],
    "summary": {"passed": int, "failed": int, "total": int},
}


def _test(shape: Any) -> Callable[[Any], bool]:
    """A function that tells whether a value has the shape. It is built once, and used for each result."""
    if isinstance(shape, FunctionType):
        return shape
    if isinstance(shape, dict):
        fields = [(key.rstrip("?"), key.endswith("?"), _test(inner)) for key, inner in shape.items()]
        return lambda value: (
            type(value) is dict
            and False not in [fits(value[key]) if key in value else optional for key, optional, fits in fields]
        )
    if isinstance(shape, list):
        item_fits = _test(shape[0])
        return lambda value: type(value) is list and all(map(item_fits, value))
    choices = shape if isinstance(shape, tuple) else (shape,)
    types = tuple(type(None) if one is None else one for one in choices if not isinstance(one, dict))
    others = [_test(one) for one in choices if isinstance(one, dict)]
    return lambda value: isinstance(value, types) or any(fits(value) for fits in others)


_fits_check, _fits_assertion = _test(_CHECK), _test({"type": str, "id?": str})
is_result, is_run = _test(_RESULT), _test(_RUN)
