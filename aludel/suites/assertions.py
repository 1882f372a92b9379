"""Turn the assertions of a case into their stored form: filled, checked, and with ``expected`` among them."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass
from typing import Any

from ..core import Json, templates, user_code, values
from ..core.errors import AludelError, invalid
from ..core.safe_text import flatten, quote
from ..files.source import place, placed
from ..files.trees import shared_part
from ..metrics import any_of, checking, registry
from ..metrics.base import Metric, forbids_text, without_last_break
from ..metrics.checking import filled, forbidden_in, refuse_unknown_keys, require_valid, with_files
from ..providers import spec


class _FromColumn(dict[str, Any]):
    """An assertion that a table's ``assertion`` column names, and that so reads ``expected`` whatever its metric."""


@dataclass
class _Shared:
    """One of a suite's assertions, the file that it is written in, and which cases it is for."""

    written: Any  # Without its ``where``.
    file: str | None
    where: dict[str, str]  # Empty if it is for every case.
    where_line: int | None
    may_read_expected: bool
    is_used: bool = False
    constant: Json | None = None  # Its check, if that uses nothing of a case.

    def is_for(self, metadata: Mapping[str, Any]) -> bool:
        return not self.where or values.holds(metadata, self.where)


class AssertionBuilder:
    """Builds the checks of one suite's cases.

    ``shared`` are the suite's assertions. ``file`` is the suite file, and ``providers`` its named ones.
    """

    def __init__(self, shared: Any = None, file: str | None = None, providers: Json | None = None) -> None:
        self.folder, self._providers = os.path.dirname(file or ""), providers
        listed = [] if shared is None else values.sequence(shared, "'assertions'")
        self._entries = list(self._read_shared(listed, (file,)))
        self.shared = [entry.written for entry in self._entries]
        self.where_keys = {key for entry in self._entries for key in entry.where}
        self.functions: dict[str, user_code.Function] = {}  # Callables from Python, by the name that is stored.
        self._imported: set[str] = set()

    def _read_shared(self, listed: Sequence[Any], files: tuple[str | None, ...]) -> Iterator[_Shared]:
        """Read the list in the last of ``files``, and the lists that it includes."""
        for item in listed:
            with place(files[-1], getattr(item, "line", None)) if isinstance(item, values.Located) else nullcontext():
                content, chain = shared_part(item, files)
                if chain == files:
                    yield self._entry(item, files[-1])
                    continue
                with place(chain[-1], getattr(content, "line", None)):
                    if not isinstance(content, list):
                        raise invalid("this file must hold a list of assertions, and nothing else.")
                    yield from self._read_shared(content, chain)

    def _entry(self, written: Any, file: str | None) -> _Shared:
        """Refuse now what is wrong with an assertion for every case, so that the message blames none."""
        where: dict[str, str] = {}
        line = getattr(written, "lines", {}).get("where", getattr(written, "line", None))
        if isinstance(written, Mapping) and "where" in written:
            where, written = _where(written), values.copied(written)
            del written["where"]
        written = self._written_in(os.path.dirname(file or ""), written)
        for leaf in any_of.leaves([written]) if isinstance(written, Mapping) else [written]:
            if not (isinstance(leaf, Mapping) and registry.find(leaf.get("type"))):
                require_valid(leaf)
            refuse_unknown_keys(leaf)
        may_read_expected = any(checking.reads(leaf) is not False for leaf in any_of.leaves([written]))
        return _Shared(written, file, where, line, may_read_expected)

    def refuse_unmatched(self) -> None:
        """After the last case: refuse a check whose ``where`` none of them matched."""
        for entry in self._entries:
            if entry.where and not entry.is_used:
                pairs = " and ".join(quote(f"{key}={value}") for key, value in entry.where.items())
                message = f"'where' matches no case, as none has the metadata {pairs}; check the spelling."
                raise placed(invalid(message), entry.file, entry.where_line)

    def _for(self, metadata: Mapping[str, Any]) -> list[_Shared]:
        return [entry for entry in self._entries if entry.is_for(metadata)] if self.where_keys else self._entries

    def build(
        self, own: list[Any], metric: Any, variables: Json, answers: list[Any], folder: str, metadata: Json
    ) -> list[Json]:
        """The checks of a case. ``metric`` is its row's ``assertion`` cell, and any of the ``answers`` will do."""
        entries = self._for(metadata)
        checks = [self._shared(entry, variables, answers) for entry in entries]
        added = [self._written_in(folder, written) for written in own + _named(metric)]
        is_read_by_the_row = False
        for written in added:
            checks.append(self._one(written, variables, answers))
            is_read_by_the_row |= isinstance(written, _FromColumn)
        readers = [entry.written for entry in entries if entry.may_read_expected] + added
        if answers and not (is_read_by_the_row or checking.is_checked_by(readers)):
            checks.append(self._implied(variables, answers))
        return checks

    def of_the_suite(self, variables: Json, answers: list[Any], metadata: Json) -> list[Json]:
        """The suite's own checks, as they apply to one case."""
        return [self._shared(entry, variables, answers) for entry in self._for(metadata)]

    def of_a_turn(self, number: int, own: list[Any], variables: Json, answers: list[Any], folder: str) -> list[Json]:
        """The checks on one reply of a conversation. The suite's own apply to the last reply alone."""
        checks = [self._one(self._written_in(folder, written), variables, answers) for written in own]
        if answers and not checking.is_checked_by(own):
            checks.append(self._implied(variables, answers))
        return [{**check, "turn": number} for check in checks]

    def rebuild(self, stored: list[Any], variables: Json, answers: list[Any], metadata: Json) -> list[Json]:
        """The checks of a case from an export, whose assertions are already filled and include ``expected``."""
        shared = self.of_the_suite(variables, answers, metadata)
        checks = list(shared)
        for written in stored:
            given = values.json_object(written, "an assertion")
            turn = {"turn": values.integer(given.pop("turn"), "'turn'", 1)} if "turn" in given else {}
            check = require_valid(given) | turn
            for leaf in any_of.leaves([check]):
                if registry.is_custom(leaf["type"]):
                    self._custom(leaf["type"])
            if check not in shared:
                checks.append(check)
        return checks

    def readings(self, own: Any, metric: Any, metadata: Any) -> set[str | None]:
        """The forms in which a row's checks take its ``expected``; none if it gets the implied check."""
        shared = [entry.written for entry in self._for(values.mapping(metadata, "'metadata'"))]
        written = [*shared, *values.sequence(own, "'assertions'"), *_named(metric)]
        leaves = any_of.leaves(one for one in written if isinstance(one, Mapping))
        readers = [one for one in leaves if isinstance(one, _FromColumn) or ("type" in one and checking.reads(one))]
        metrics = [registry.find(one["type"]) for one in readers]
        return {metric.loading.expected_as if metric else None for metric in metrics}

    def _written_in(self, folder: str, written: Any) -> Any:
        """An assertion from a file in ``folder``. Its code is looked for there first, and then where the suite is."""

        def found(holder: Any, key: str) -> Any:
            path = holder.get(key) if isinstance(holder, dict) else None
            names_a_file = isinstance(path, str) and ".py:" in path
            if names_a_file and os.path.isfile(os.path.join(folder, str(path).rpartition(":")[0])):
                holder = copy(holder)
                holder[key] = user_code.rebase(str(path), folder, self.folder)
            return holder

        def moved(leaf: Any) -> Any:
            if isinstance(leaf, dict) and "provider" in leaf:
                leaf = copy(leaf)
                judge = leaf["provider"]
                if isinstance(judge, str) and judge.startswith("callback:"):
                    judge = {"type": "callback", "model": judge.removeprefix("callback:")}
                leaf["provider"] = found(judge, "model")
            return found(leaf, "type")

        _refuse_where(written)
        if folder != self.folder and isinstance(written, dict):
            written = any_of.with_each_leaf(written, moved)
        return with_files(written, folder)

    def _shared(self, entry: _Shared, variables: Json, answers: list[Any]) -> Json:
        """One of the suite's checks for a case. It is built only once if it uses nothing of the case."""
        if entry.constant is not None:
            return entry.constant
        written = entry.written
        try:
            check = self._one(written, variables, answers)
        except AludelError as error:  # It is placed at the case, which may be in another file.
            error.line = None
            if entry.file and isinstance(written, values.Located):
                error.message += f" The assertion is at {flatten(entry.file)}:{written.line}."
            raise
        if not (entry.is_used or any(map(checking.reads, any_of.leaves([written]))) or templates.names(written)):
            entry.constant = check
        entry.is_used = True
        return check

    def _implied(self, variables: Json, answers: list[Any]) -> Json:
        """The check that ``expected`` implies. Plain text skips ``_one``, a quarter of the time to read a case."""
        if len(answers) == 1 and type(answers[0]) is str:
            return {**checking.IMPLIED, "value": [answers[0]]}
        if len(answers) == 1 and type(answers[0]) is values.Cell:
            return {**checking.IMPLIED, "value": [answers[0].strip()]}
        return self._one(checking.implied_by(answers), variables, answers)

    def _one(self, written: Any, variables: Json, answers: list[Any]) -> Json:
        """Fill and check one assertion, and replace each callable in it by a name that can be stored."""
        if not isinstance(written, (dict, Mapping)):
            return require_valid(written)  # Refuses it.
        if written.get("type") == any_of.TYPE:
            return any_of.with_each_leaf(written, lambda leaf: self._one(leaf, variables, answers))
        assertion, metric = filled(written, variables), registry.find(written.get("type"))
        if metric is None:
            checked = require_valid(assertion)
            return dict(values.as_data({**checked, "type": self._custom(checked["type"])}))
        if (
            metric.loading.expected_as in ("text", "needles")
            and "value" in assertion
            and isinstance(written, values.Located)
        ):
            assertion["value"] = values.words(assertion["value"])
        is_reader = isinstance(written, _FromColumn) or checking.reads(written)
        answers = [_as_read_by(metric, written, one) for one in answers] if is_reader else []
        if isinstance(written, _FromColumn) and metric.loading.table_key and answers:
            if len(answers) > 1:
                raise invalid(f"{written['type']} takes one 'expected'; remove 'accepted' from this row.")
            assertion[metric.loading.table_key] = answers[0]
        checked = require_valid(assertion, answers)
        if metric.asks_provider and "provider" in checked:
            checked["provider"] = self._provider(checked["provider"])
        return checked

    def _provider(self, given: Any) -> Json:
        provider = spec.parse(given, self._providers, self.folder)
        function = spec.function_of(provider)
        return {**spec.definition(provider), "model": self._register(function) if function else provider.model}

    def _custom(self, kind: Any) -> str:
        if callable(kind):
            return self._register(kind)
        if kind not in self._imported:
            user_code.load(user_code.rebase(kind, self.folder))
            self._imported.add(kind)
        return str(kind)

    def _register(self, function: user_code.Function) -> str:
        """Keep a callable under its import path, or under a label that no other callable of this suite has."""
        for name, known in self.functions.items():
            if known == function:
                return name
        name = user_code.path_of(function)
        if name in self.functions:
            name = f"<{name.strip('<>')} {len(self.functions)}>"
        self.functions[name] = function
        return name


def _where(assertion: Mapping[str, Any]) -> dict[str, str]:
    """The metadata that a case must have to get this assertion."""
    given = assertion["where"]
    pairs = given.items() if isinstance(given, Mapping) else ()
    where = {
        values.as_text(key).strip().removeprefix("metadata."): values.as_text(value)
        for key, value in pairs
        if value is not None and not isinstance(value, (Mapping, list, tuple, set))
    }
    if not where or len(where) < len(pairs):
        raise invalid("'where' must give one value for each metadata key, as in {kind: harmful}.", assertion, "where")
    return where


def _refuse_where(written: Any, depth: int = 0) -> None:
    """Refuse a ``where`` that selects nothing. A custom metric would take it for a key of its own."""
    if isinstance(written, (dict, Mapping)) and depth <= any_of.MAX_DEPTH:  # A deeper one is refused later.
        if "where" in written:
            cure = "put it on an item of the suite's 'assertions', or remove it"
            raise invalid(f"'where' cannot stand on a case's own check or inside any_of; {cure}.", written, "where")
        for check in any_of.checks_in(written):
            _refuse_where(check, depth + 1)


def _named(column: Any) -> list[Any]:
    """The assertion that a table's ``assertion`` column stands for, if any."""
    if column is None:
        return []
    if isinstance(column, Mapping):
        return [column]
    kind = values.label(column, "'assertion'")
    metric = registry.find(kind.lower())
    if metric is None:
        return [{"type": kind, "uses_expected": True}]
    assertion = {"type": kind.lower(), **metric.loading.table_defaults}
    return [_FromColumn(assertion) if metric.loading.table_key else assertion]


def _as_read_by(metric: Metric, assertion: Mapping[str, Any], answer: Any) -> Any:
    """A case's ``expected``, in the form that this metric takes."""
    is_cell = isinstance(answer, values.Cell)
    if metric.loading.expected_as == "needles":  # In a spreadsheet, a stray space cannot be seen.
        if is_cell and forbids_text(assertion):
            return forbidden_in(answer)
        return answer.strip() if is_cell else values.words(without_last_break(answer))
    if metric.loading.expected_as == "text":
        return values.words(answer)
    if metric.loading.expected_as == "given" or not is_cell:
        return answer
    try:
        text = answer.lower() if answer in ("TRUE", "FALSE") else answer
        data = json.loads(text, parse_constant=int)  # int() refuses NaN.
    except (ValueError, RecursionError):
        if metric.loading.expected_as == "json or text" and not answer.lstrip().startswith(tuple('{["')):
            return answer
        raise invalid(f"the 'expected' cell is not valid JSON, which {assertion['type']} needs; correct it.") from None
    return values.spelled(answer, data)  # So that null is a value, and not the lack of one.
