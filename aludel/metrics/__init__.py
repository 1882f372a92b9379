"""Score one output against one assertion."""

from __future__ import annotations

from typing import Any as _Any

from ..core import Assertion as _Assertion
from ..records.results import CheckResult as _CheckResult
from . import scoring as _scoring
from .base import Verdict
from .services import Services as _Services

__all__ = ["Verdict", "evaluate"]


def evaluate(output: object, assertion: _Assertion, *, judge: _Any = None) -> _CheckResult:
    """Score an output against one assertion, without failing a test.

    Args:
        output: Text or whatever else a callback may return; or a ``Context`` that holds it and more.
        assertion: A mapping with a ``type`` and that metric's keys.
        judge: The provider that judges; by default ``$ALUDEL_JUDGE``.

    Returns:
        A mapping with ``type``, ``passed``, ``score``, ``reason``, ``metadata`` and ``evaluator``. A bad assertion
        gives a result that does not pass, with the cause in ``evaluator``.

    Raises:
        TypeError: The output cannot be read.
    """
    return _scoring.evaluate(_scoring.as_context(output), assertion, _Services(judge))
