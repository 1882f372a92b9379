"""Score one output against one assertion."""

from __future__ import annotations

from typing import Any as _Any

from .. import records as _records
from . import scoring as _scoring
from .base import Verdict
from .services import Bench as _Bench

__all__ = ["Verdict", "evaluate"]


def evaluate(output: str | _records.Context, assertion: _records.Assertion, *, judge: _Any = None) -> _scoring.Result:
    """Return the result of ``assertion``. A bad assertion gives a result that does not pass, and never raises."""
    return _scoring.evaluate(_scoring.as_context(output), assertion, _Bench(judge))
