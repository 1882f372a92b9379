"""Make an assertion ready to be scored: fill in its files and variables, check its keys, and give it ``expected``.

A case's ``expected`` is always checked: by an assertion that reads it, or else by the check that it implies.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from ..core import Json, paths, templates, values
from ..core.errors import NotMeasured, invalid
from ..core.safe_text import quote, suggest
from ..records.cases import Context
from . import any_of, custom, registry
from .base import Metric, forbids_text, reads_metadata
from .structured import SOURCE_KEYS

_COMMON_KEYS = {"negate": values.flag, "field": paths.check, **SOURCE_KEYS}


def filled(written: Mapping[str, Any], variables: Mapping[str, Any]) -> Json:
    """A copy of the assertion with each ``{{name}}`` filled. What only looks like a placeholder is refused."""
    kind = written.get("type")
    if kind == any_of.TYPE:
        return any_of.with_each_leaf(written, lambda leaf: filled(leaf, variables))
    assertion = values.copied(written)
    fills = registry.metric_for(kind).loading.fills
    for key in custom.own_keys(written) if registry.is_custom(kind) else ():
        if key not in fills:
            assertion[key] = custom.fill(written[key], variables)
    for key, fill in fills.items():
        if key not in written or _is_plain(written[key]):
            continue
        if key != "context":  # Passages may be about anything, templates too.
            templates.refuse_foreign_syntax(written[key], f"an assertion's '{key}'")
            _refuse_single_braces(written[key], variables)
        assertion[key] = fill(written[key], variables)
        if key == "value" and forbids_text(written):
            _refuse_unread_lists(written[key], variables)
    return assertion


def _is_plain(value: Any) -> bool:
    """Whether this is text that has nothing to fill or to refuse, as most is."""
    return type(value) is str and "{" not in value and "file:" not in value


def _refuse_unread_lists(value: Any, variables: Mapping[str, Any]) -> None:
    for name in map(templates.sole_name, values.one_or_many(value)):
        if isinstance(variables.get(name), values.Cell):
            forbidden_in(variables[name])


def forbidden_in(cell: str) -> Any:
    """The text or texts that a cell forbids. A list that was taken for one text would never be found, and so pass."""
    found = values.listed(cell.strip())
    if isinstance(found, str) and re.search(r"[;\n]\s*\S|^\[.*[,\"']", found):
        raise invalid('a cell of forbidden text looks like a list; write it as a JSON list: ["a", "b"], or ["a;b"].')
    return found


def _refuse_single_braces(value: Any, variables: Mapping[str, Any]) -> None:
    for text in values.one_or_many(value):
        if isinstance(text, str) and (slot := re.fullmatch(r"\$?\{(.+)\}", text)) and slot[1] in variables:
            raise invalid(f"an assertion has {quote(text)}, which is never filled; write {{{{{slot[1]}}}}}.")


def with_files(written: Any, folder: str) -> Any:
    """The assertion with the content of each ``{file: PATH}`` that its metric takes."""
    if not isinstance(written, (dict, Mapping)):
        return written
    kind = written.get("type")
    if kind == any_of.TYPE:
        return any_of.with_each_leaf(written, lambda leaf: with_files(leaf, folder))
    if registry.is_custom(kind):
        assertion = values.copied(written)
        for key in custom.own_keys(written):
            assertion[key] = custom.with_each_part(written[key], partial(_content, folder))
        return assertion
    files = registry.metric_for(kind).loading.files
    if not (files and isinstance(written, dict)):
        return written
    from ..files.trees import included

    assertion = values.copied(written)
    for key, form in files.items():
        if key in assertion:
            assertion[key] = included(assertion[key], folder, as_data=form == "data")
    return assertion


def _content(folder: str, part: Any) -> Any:
    """What a ``{file: PATH}`` stands for in a custom metric's key: a JSON or YAML file's data, or any other's text."""
    if not custom.is_file(part):
        return part
    from ..files.trees import included

    return included(part, folder, as_data=str(part["file"]).lower().endswith((".json", ".yaml", ".yml")))


IMPLIED = {"type": "contains", "ignore_case": True, "as_answer": True}


def reads(assertion: Mapping[str, Any]) -> bool | None:
    """Whether a leaf checks the case's ``expected``; ``None`` if only its author can tell."""
    if "uses_expected" in assertion:
        return values.flag(assertion["uses_expected"], "'uses_expected'")
    metric = registry.find(assertion["type"])
    if metric is None:
        return None
    if metric.loading.reads_expected and metric.loading.reads_expected(dict(assertion)):
        return None if "rubric" in assertion else True
    key = _key_for_expected(metric, assertion)
    return key is not None and key not in assertion


def _key_for_expected(metric: Metric, assertion: Mapping[str, Any]) -> str | None:
    """The key that the case's ``expected`` stands in for. It is the right output, so it says nothing of metadata."""
    return None if reads_metadata(assertion) else metric.reads


def is_checked_by(assertions: Sequence[Mapping[str, Any]]) -> bool:
    """Whether one of these checks ``expected``. If that rests on a custom metric or rubric, it has to say so."""
    is_unsure = False
    for leaf in any_of.leaves(assertions):
        is_reader = reads(leaf)
        if is_reader:
            return True
        is_unsure |= is_reader is None
    if is_unsure:
        raise invalid(
            "there is an 'expected', which a custom metric or rubric may never read; give that assertion "
            "'uses_expected': true if it checks 'expected', or false to add the usual check beside it."
        )
    return False


def implied_by(answers: Sequence[Any]) -> Json:
    """The assertion for right answers that no other reads."""
    for answer in answers:
        if any(isinstance(item, Mapping) for item in (answer if isinstance(answer, list) else [answer])):
            raise invalid("'expected' is a mapping, which text cannot contain; check it with json_deep_compare.")
    return IMPLIED


def filled_from(context: Context, assertion: Any) -> Any:
    """An assertion made in Python, with its files and the context's variables in it."""
    if not isinstance(assertion, (dict, Mapping)):
        return assertion  # ``check`` will refuse it.
    return filled(with_files(assertion, ""), context.variables)


def check(assertion: Any, answers: Sequence[Any] = ()) -> Json:
    """Return the assertion with every value checked, and with the right ``answers`` where its metric reads those."""
    if not isinstance(assertion, (dict, Mapping)) or "type" not in assertion:
        raise invalid("an assertion must be a mapping with a 'type', such as {'type': 'contains', ...}.", assertion)
    kind, checked = assertion["type"], dict(assertion)
    if "id" in checked:
        checked["id"] = values.label(checked["id"], "an assertion's 'id'")
    if metric := registry.find(kind):
        _check_keys(metric, checked, assertion, answers)
    elif registry.is_custom(kind):
        for key, read in custom.METRIC.keys.items():
            if key in checked:
                checked[key] = read(checked[key], f"'{key}'")
    elif kind == any_of.TYPE:
        return any_of.with_each_leaf(assertion, lambda leaf: check(leaf, answers))
    else:
        cure = suggest(kind, [*registry.METRICS, any_of.TYPE])
        error = invalid(f"the metric {quote(kind)} is unknown; {cure}", assertion, "type")
        error.code = "unsupported_metric"
        raise error
    return checked


def _check_keys(metric: Metric, checked: Json, written: Any, answers: Sequence[Any]) -> None:
    """Check the keys of a built-in metric's assertion in place. ``written`` knows their lines."""
    kind, for_expected = checked["type"], _key_for_expected(metric, checked)
    if answers and for_expected and for_expected not in checked:
        checked[for_expected] = answers[0]
        if len(answers) > 1:
            checked["accepted"] = answers[1:]
    for key, value in checked.items():
        if key in metric.keys:
            checked[key] = metric.keys[key](value, f"{kind} '{key}'")
        elif key == "accepted" and metric.reads:
            read = metric.keys[metric.reads]
            checked[key] = [read(answer, "'accepted'") for answer in values.sequence(value, "'accepted'")]
        elif key not in ("type", "id"):
            refuse_unknown_keys(written)
            checked[key] = _COMMON_KEYS[key](value, f"{kind} '{key}'")
    for key in SOURCE_KEYS:
        if key in checked and key not in metric.keys and "field" not in checked:
            raise invalid(f"{kind} takes '{key}' only with a 'field'.", written)
    if reads_metadata(checked) and checked.get("extract"):
        raise invalid("metadata has no prose to 'extract' JSON from; leave that key out.", written)
    for key in metric.required:
        if key not in checked:
            other = ", or an 'expected' beside the input" if key == for_expected else ""
            raise invalid(f"{kind} needs the key '{key}'{other}.", written)
    if metric.check_together:
        metric.check_together(checked)


def refuse_unknown_keys(assertion: Mapping[str, Any]) -> None:
    if metric := registry.find(assertion["type"]):
        keys = ["type", "id", *metric.keys, "negate"]
        if metric.reads:
            keys.append("accepted")
        if metric.takes_field:
            keys += ["field", *SOURCE_KEYS]
        values.mapping(assertion, assertion["type"], keys)


def answers_in(context: Context) -> list[Any]:
    """The context's ``expected`` and ``accepted`` answers, without the blank ones."""
    if context.expected is None and not context.accepted:
        return []
    return [answer for answer in (context.expected, *context.accepted) if answer is not None and str(answer).strip()]


def require_valid(assertion: Any, answers: Sequence[Any] = ()) -> Json:
    """Like ``check``, for callers that refuse a bad assertion: every fault is an ``AludelError``."""
    try:
        return check(assertion, answers)
    except NotMeasured as problem:
        error = invalid(problem.message, assertion)
        if problem.kind == "missing_dependency":
            error.code = problem.kind
        raise error from None


def prepare(context: Context, assertions: Iterable[Any]) -> list[Json]:
    """The checks on one output: these assertions, and the one that its ``expected`` implies if none reads that."""
    answers = answers_in(context)
    written = [filled_from(context, one) for one in assertions]
    checks = [require_valid(one, answers) for one in written]
    if answers and checks and not is_checked_by(written):
        checks.append(require_valid(implied_by(answers), answers))
    return checks
