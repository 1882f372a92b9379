"""Turn the assertions of a case into their stored form: filled, checked, and with ``expected`` among them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..errors import invalid
from ..gates import cautions
from ..inputs import templates, user_code, values
from ..metrics import judge
from ..metrics.filling import SUBSTRING_METRICS, filled, without_last_break
from ..metrics.scoring import METRICS, is_custom, require_valid
from ..providers import spec
from ..records import Json

_IMPLIED = {"type": "contains", "ignore_case": True, "as_answer": True}
_TEXT = (*SUBSTRING_METRICS, "exact_match", "regex")


class _Told(dict[str, Any]):
    """A ``regex`` or ``not_contains`` that a table's ``assertion`` column has told to read ``expected``."""


class AssertionBuilder:
    """``shared`` are the assertions for every case. ``folder`` and ``providers`` are those of the suite file."""

    def __init__(self, shared: Any = None, folder: str = "", providers: Json | None = None) -> None:
        self.shared = [] if shared is None else values.sequence(shared, "'assertions'")
        self.folder, self._providers = folder, providers
        self.functions: dict[str, user_code.Function] = {}  # Callables from Python, by the name that is stored.
        self.warnings: dict[str, str] = {}  # By code: the first message of each.
        self._imported: set[str] = set()
        self._constant: list[Json | None] | None = None  # The shared assertions that are the same for all cases.

    def build(self, own: list[Any], metric: Any, variables: Json, expected: Any) -> list[Json]:
        """``metric`` is a table's ``assertion`` column: the metric for ``expected``."""
        added = [*own, *_named(metric)]
        written = [*self.shared, *added]
        known = [*(self._constant or ()), *[None] * len(written)]
        checks = [check or self._one(one, variables, expected) for one, check in zip(written, known, strict=False)]
        if self._constant is None:
            pairs = zip(self.shared, checks, strict=False)
            self._constant = [None if _reads_expected(one) or templates.names(one) else check for one, check in pairs]
        readers = [one for one in written if _reads_expected(one)] if expected is not None else []
        if readers and all(_may_ignore_expected(one) for one in readers) and not any(map(_reads_expected, added)):
            self.warnings.setdefault("expected_unchecked", cautions.EXPECTED_UNCHECKED)
        if expected is not None and not readers:
            if isinstance(expected, Mapping):
                raise invalid("'expected' is a mapping, which text cannot contain; check it with json_deep_compare.")
            checks.append(self._one(_IMPLIED, variables, expected))
        if not checks:
            raise invalid("there is nothing to check; give the case an 'expected' or some 'assertions'.")
        return checks

    def note_syntax(self, texts: Any, where: str) -> None:
        if "template_syntax" not in self.warnings and templates.has_foreign_syntax(texts):
            self.warnings["template_syntax"] = cautions.TEMPLATE_SYNTAX.format(where=where)

    def _one(self, written: Any, variables: Json, expected: Any) -> Json:
        if not isinstance(written, Mapping):
            return require_valid(written)
        kind = written.get("type")
        assertion = filled(written, variables)
        self.note_syntax([written.get(key) for key in ("value", "expected", "rubric", "arguments")], "An assertion")
        if kind in _TEXT and "value" in assertion and isinstance(written, values.Located):
            assertion["value"] = values.words(assertion["value"])
        expected = _as_read_by(kind, expected) if "expected" not in written else None
        if isinstance(written, _Told) and expected is not None:
            assertion["value"] = expected
        checked = require_valid(assertion, expected)
        if is_custom(kind):
            return values.as_data({**checked, "type": self._custom(kind)})  # type: ignore[no-any-return]
        if kind == judge.TYPE and "provider" in checked:
            provider = spec.parse(checked["provider"], self._providers, self.folder)
            model = self._register(provider._function) if provider._function else provider.model
            checked["provider"] = {**spec.definition(provider), "model": model}
        return checked

    def _custom(self, kind: Any) -> str:
        if callable(kind):
            return self._register(kind)
        if kind not in self._imported:
            user_code.load(user_code.rebase(kind, self.folder))
            self._imported.add(kind)
        return str(kind)

    def _register(self, function: user_code.Function) -> str:
        """Keep a callable under its import path, or under a label that no other callable of this suite has."""
        name = first = user_code.path_of(function)
        if self.functions.setdefault(name, function) != function:
            name = next(
                (n for n, f in self.functions.items() if f == function), f"<{first.strip('<>')} {len(self.functions)}>"
            )
            self.functions[name] = function
        return name


def _named(metric: Any) -> list[Any]:
    if metric is None or isinstance(metric, Mapping):
        return [] if metric is None else [metric]
    kind = values.label(metric, "'assertion'")
    kind = kind.lower() if kind.lower() in METRICS else kind
    if kind == judge.TYPE:
        return [{"type": kind, "template": "correctness"}]
    return [_Told(type=kind) if kind in ("regex", "not_contains") else {"type": kind}]


def _as_read_by(kind: Any, expected: Any) -> Any:
    """A case's ``expected``, in the form that this metric takes."""
    if not isinstance(expected, values.Cell):
        if kind in SUBSTRING_METRICS:
            expected = without_last_break(expected)
        return values.words(expected) if kind in _TEXT else expected
    if kind in SUBSTRING_METRICS:
        return expected.strip()  # In a spreadsheet, a stray space cannot be seen.
    if kind not in ("json_field", "json_deep_compare"):
        return expected
    try:
        data = json.loads(
            expected.lower() if expected in ("TRUE", "FALSE") else expected, parse_constant=int
        )  # No NaN.
    except (ValueError, RecursionError):
        if kind == "json_field" and not expected.lstrip().startswith(tuple('{["')):
            return expected
        raise invalid(f"the 'expected' cell is not valid JSON, which {kind} needs; correct it.") from None
    return values.spelled(expected, data)  # So that null is a value, and not the lack of one.


def _reads_expected(assertion: Any) -> bool:
    kind = assertion["type"]
    if "uses_expected" in assertion:
        return values.flag(assertion["uses_expected"], "'uses_expected'")
    if is_custom(kind) or isinstance(assertion, _Told):
        return True
    if kind == judge.TYPE:
        return "expected" not in assertion and assertion.get("template", "correctness") == "correctness"
    return METRICS[kind].reads is not None and METRICS[kind].reads not in assertion


def _may_ignore_expected(assertion: Any) -> bool:
    """Whether it counts as reading ``expected`` only because nobody can tell that it does not."""
    return "uses_expected" not in assertion and (is_custom(assertion["type"]) or "rubric" in assertion)
