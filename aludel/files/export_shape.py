"""The parts of a suite-run export that aludel reads, and their types.

A shape is a type, ``None``, a tuple of alternatives, a list of one shape, or a mapping of keys to shapes.
A key that ends in ``?`` may be absent, and keys that are not named are let through.
"""

from __future__ import annotations

from typing import Any

from ..comparison import CHANGES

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
_ARTIFACTS = {
    "rendered_input": str,
    "documents": [str],
    "finish_reason": _TEXT,
    "tool_calls": [{"name": str}],
    "context": object,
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
    "assertion_results": [_CHECK],
    "latency_ms": (*_NUMBER, None),
    "metadata": (dict, None),
    "artifacts": (_ARTIFACTS, None),
    "retried_at": _TEXT,
    **_SPENDING,
}
_PLACE = {"file": _TEXT, "line": (int, None)}
_RULE = {"id": str, "type": str, "status": str, "passed": bool, "actual": (*_NUMBER, *_TEXT), "reason?": str}

_COMPARISON = {
    **dict.fromkeys(("verdict", "reason", "baseline_run_id"), str),
    **{key: [str] for key in ("regressed", "improved", "added", "removed")},
    "changes": {key: dict.fromkeys(("baseline", "run"), (*_NUMBER, *_TEXT)) for key in CHANGES},
}

RESULT = {
    **_ATTEMPT,
    "test_case_id": str,
    "test_case_metadata": dict,
    "test_case": {**_PLACE, "assertions": [{"type": str}]},
    "attempts?": [{**_ATTEMPT, "attempt": int}],
    "previous_attempts?": [{**_ATTEMPT, "attempt": int}],
}
RUN = {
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
    "summary": {"passed": int, "failed": int, "total": int},
}


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(
            _fits(value[name], inner) if (name := key.rstrip("?")) in value else name != key
            for key, inner in shape.items()
        )
    if isinstance(shape, tuple):
        return type(value) in shape or any(_fits(value, one) for one in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    return value is None if shape is None else isinstance(value, shape)


def require_shape(value: Any, shape: Any) -> Any:
    if not _fits(value, shape):
        raise ValueError("unexpected shape")
    return value
