"""The checks, and the scoring of one output by one check. Each class is imported on first use."""

from collections.abc import Mapping as _Mapping
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from ..core import errors as _errors
from ..core import results as _results
from . import checking as _checking
from . import outputs as _outputs
from . import registry as _registry
from . import scoring as _scoring
from .base import Assertion as _Assertion
from .base import Check
from .custom import Custom, Verdict
from .services import Services as _Services

_TYPES = {_registry.class_name(kind): kind for kind in _registry.MODULES}

if _TYPE_CHECKING:
    from .answers.checks import Classification, Number, TokenF1
    from .answers.retrieval import Retrieval
    from .any_of import AnyOf
    from .judges.judge import RubricJudge
    from .judges.preference import Preference
    from .judges.similarity import Similarity
    from .limits import AtMost
    from .patterns import Regex
    from .schema import JsonSchema
    from .structured import IsJson, JsonDeepCompare, JsonField
    from .text import Contains, ContainsAny, ExactMatch, NotContains
    from .tools import ToolCall, ToolSequence
else:

    def __getattr__(name: str) -> object:
        if name not in _TYPES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = _registry.find(_TYPES[name])
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AnyOf",
    "AtMost",
    "Check",
    "Classification",
    "Contains",
    "ContainsAny",
    "Custom",
    "ExactMatch",
    "IsJson",
    "JsonDeepCompare",
    "JsonField",
    "JsonSchema",
    "NotContains",
    "Number",
    "Preference",
    "Regex",
    "Retrieval",
    "RubricJudge",
    "Similarity",
    "TokenF1",
    "ToolCall",
    "ToolSequence",
    "Verdict",
    "evaluate",
]


def evaluate(output: object, assertion: _Assertion, *, judge: _Any = None) -> _results.CheckResultJson:
    """Score an output against one check, without failing a test.

    Args:
        output: Text or whatever else a callback may return; or a ``Context`` that holds it and more.
        assertion: A check, or a mapping with a ``type`` and that check's keys.
        judge: The provider that judges; by default ``$ALUDEL_JUDGE``.

    Returns:
        A mapping with ``type``, ``passed``, ``score``, ``reason``, ``metadata`` and ``evaluator``. A bad mapping
        gives a result that does not pass, with the cause in ``evaluator``.

    Raises:
        TypeError: The output cannot be read.
    """
    context = _outputs.as_context(output)
    try:
        check = _checking.read_check(assertion).bind(context.variables, _checking.answers_in(context))
    except _errors.AludelError as error:
        keys = assertion.keys if isinstance(assertion, Check) else assertion
        return _scoring.refusal(keys if isinstance(keys, _Mapping) else {}, error).to_json()
    return _scoring.score(check, context, _Services(judge), [check]).to_json()
