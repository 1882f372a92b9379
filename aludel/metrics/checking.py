"""Make a check from its mapping, and make a list of checks ready for one output.

A case's ``expected`` is always checked: by a check that reads it, or else by the check that it implies.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..core import Json, values
from ..core.context import Context
from ..core.errors import AludelError, invalid, needs_folder
from ..core.results import CheckResult
from ..core.safe_text import quote, suggest
from . import registry
from .base import Check, leaves
from .custom import Custom, is_file, map_parts
from .services import Services

IMPLIED = {"type": "contains", "ignore_case": True, "as_answer": True}
_USES_EXPECTED = "; if your own metric or rubric checks 'expected', give it uses_expected: true"
MAX_DEPTH = 5  # Of ``any_of`` in ``any_of``.


def read_check(written: Any, folder: str = "", *, is_filled: bool = False, depth: int = 0) -> Check:
    """The check that a mapping describes, with the content of each ``{file: PATH}``. Paths start from ``folder``.

    If it ``is_filled``, its values are data, in which nothing is a placeholder or a file.
    """
    if isinstance(written, Check):
        if not written.unfilled:
            return written
        written = written.keys
    if not isinstance(written, (dict, Mapping)) or "type" not in written:
        raise invalid("an assertion must be a check such as Contains('text'), or a mapping with a 'type'.", written)
    cls = class_of(written)
    if (cls is Custom or cls.files) and not is_filled:
        written = _with_files(cls, written, folder)
    elif cls.type == "any_of" and isinstance(written.get("checks"), (list, tuple)):
        if depth >= MAX_DEPTH:
            raise invalid(f"any_of is nested more than {MAX_DEPTH} levels deep; list its checks in one.", written)
        written = values.copied(written)
        written["checks"] = [read_check(one, folder, is_filled=is_filled, depth=depth + 1) for one in written["checks"]]
    elif isinstance(written, values.Located) and "value" in written and cls is not Custom:
        written = values.copied(written)
        written["value"] = values.words(written["value"])  # In YAML, an unquoted true is a boolean.
    check = cls.__new__(cls)
    try:
        check.read(written, is_filled)
    except AludelError as error:
        error.line = error.line or getattr(written, "line", None)
        raise
    return check


def class_of(written: Mapping[str, Any]) -> type[Check]:
    kind = written["type"]
    if cls := registry.find(kind):
        return cls
    if registry.is_custom(kind):
        return Custom
    error = invalid(f"the metric {quote(kind)} is unknown; {suggest(kind, registry.MODULES)}", written, "type")
    error.code = "unsupported_metric"
    raise error


def _with_files(cls: type[Check], written: Mapping[str, Any], folder: str) -> Json:
    def content(part: Any, form: str | None = None) -> Any:
        """In a custom metric's key, a JSON or YAML file stands for its data, and any other for its text."""
        if not is_file(part):
            return part
        with needs_folder("{file: PATH}"):
            from ..files.trees import included
        is_data = form == "data" if form else str(part["file"]).lower().endswith((".json", ".yaml", ".yml"))
        return included(part, folder, as_data=is_data)

    loaded = values.copied(written)
    for key, value in written.items():
        if key in cls.files:
            loaded[key] = content(value, cls.files[key])
        elif cls is Custom:
            loaded[key] = map_parts(value, content)
    return loaded


def is_checked_by(checks: Sequence[Check]) -> bool:
    """Whether one of these unbound checks reads ``expected``."""
    return any(leaf.reads_expected for leaf in leaves(checks))


def explain_implied(checks: Sequence[Check], results: Sequence[CheckResult]) -> None:
    """If only the implied check failed, beside one that may read ``expected`` without saying so, name the key."""
    failed = [(check, result) for check, result in zip(checks, results, strict=False) if not result.passed]
    if len(failed) == 1 and any(leaf.reads_expected is None for leaf in leaves(checks)):
        check, result = failed[0]
        if result.is_measured and IMPLIED.items() <= check.keys.items() and not result.reason.endswith(_USES_EXPECTED):
            result.reason += _USES_EXPECTED


def implied_by(answers: Sequence[Any]) -> Check:
    """The unbound check for right answers that no other check reads."""
    for answer in answers:
        if not isinstance(answer, str) and any(isinstance(item, Mapping) for item in values.one_or_many(answer)):
            raise invalid("'expected' is a mapping, which text cannot contain; check it with json_deep_compare.")
    return _IMPLIED


_IMPLIED = read_check(IMPLIED)


def refuse_where(check: Check, written: object = None) -> None:
    """Refuse a ``where`` that selects nothing."""
    if "where" in check.keys:
        hint = "put it on an item of the suite's 'assertions', or remove it"
        raise invalid(f"'where' cannot stand on a case's own check or inside any_of; {hint}.", written, "where")
    for inner in check.inner:
        refuse_where(inner, written)


def answers_in(context: Context) -> list[Any]:
    """The context's ``expected`` and ``accepted`` answers, without the blank ones."""
    return [answer for answer in (context.expected, *context.accepted) if answer is not None and str(answer).strip()]


def prepare(context: Context, assertions: Iterable[Any], services: Services) -> list[Check]:
    """The checks on one output: these, and the one that its ``expected`` implies if none of them reads that.

    If any of them is wrong, or its judge or its function cannot be had, this raises before any has run.
    """
    answers = answers_in(context) if context.expected is not None or context.accepted else ()
    written, checks = [], []
    for check in assertions:
        if not (isinstance(check, Check) and check.is_bound):
            check = read_check(check)
        written.append(check)
        if not check.is_bound:
            check = check.bind(context.variables, answers)
        for leaf in check.leaves() if check.needs_services else ():
            if leaf.asks_provider:
                services.judges().require(leaf)
            elif isinstance(leaf, Custom) and isinstance(leaf.function, str):
                services.function(leaf.function)
        if ("where" in check.keys or "checks" in check.keys) and not isinstance(check, Custom):
            refuse_where(check)  # A custom metric may have a key of that name.
        checks.append(check)
    if answers and checks and not is_checked_by(written):
        checks.append(implied_by(answers).bind({}, answers))
    return checks
