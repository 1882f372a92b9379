"""Build the checks of a suite's cases: filled, validated, and with ``expected`` among them."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..core import Json, user_code, values
from ..core.errors import AludelError, invalid
from ..core.safe_text import flatten, quote
from ..files.source import place, placed
from ..files.trees import shared_part
from ..metrics import checking, registry
from ..metrics.base import Check, leaves, read_where
from ..metrics.custom import Custom
from ..metrics.needles import forbidden_in
from ..metrics.text import Contains, Search
from ..providers import import_paths, spec
from ..records.cases import has_metadata


@dataclass
class _SuiteCheck:
    """One of a suite's checks, where it is written, and which cases it is for."""

    check: Check  # Without its ``where``. If it needs nothing from a case, all cases share this one object.
    written: Any
    file: str | None
    where: dict[str, str]  # Empty if it is for every case.
    is_used: bool = False

    @cached_property
    def reads_expected(self) -> bool:
        return checking.is_checked_by([self.check])


class AssertionBuilder:
    """Builds the checks of one suite's cases.

    ``shared`` are the suite's assertions. ``file`` is the suite file, and ``providers`` its named ones.
    """

    def __init__(self, shared: Any = None, file: str | None = None, providers: Json | None = None) -> None:
        self.folder, self._providers = os.path.dirname(file or ""), providers
        self.functions: dict[str, user_code.Function] = {}  # Callables from Python, by the name that is stored.
        self._imported: set[str] = set()
        listed = [] if shared is None else values.sequence(shared, "'assertions'")
        self._entries = list(self._read_shared(listed, (file,)))
        self.shared = [entry.check.to_json() for entry in self._entries]  # For finding the variables that they use.
        self.where_keys = {key for entry in self._entries for key in entry.where}

    def _read_shared(self, listed: Sequence[Any], files: tuple[str | None, ...]) -> Iterator[_SuiteCheck]:
        """Read the list in the last of ``files``, and the lists that it includes."""
        for item in listed:
            with place(files[-1], getattr(item, "line", None)) if isinstance(item, values.Located) else nullcontext():
                content, chain = shared_part(item, files)
                if chain == files:
                    yield self._read_entry(item, files[-1])
                    continue
                with place(chain[-1], getattr(content, "line", None)):
                    if not isinstance(content, list):
                        raise invalid("this file must hold a list of assertions, and nothing else.")
                    yield from self._read_shared(content, chain)

    def _read_entry(self, written: Any, file: str | None) -> _SuiteCheck:
        folder = os.path.dirname(file or "")
        check = checking.read_check(written, folder)
        where = read_where(check.where) if "where" in check.keys else {}
        check = self._resolve_paths(check.with_keys(drop=["where"]), folder, written)
        return _SuiteCheck(self._name_callables(check) if check.is_bound else check, written, file, where)

    def refuse_unmatched(self) -> None:
        """After the last case: refuse a check whose ``where`` none of them matched."""
        for entry in self._entries:
            if entry.where and not entry.is_used:
                pairs = " and ".join(quote(f"{key}={value}") for key, value in entry.where.items())
                message = f"'where' matches no case, as none has the metadata {pairs}; check the spelling."
                raise placed(invalid(message, entry.written, "where"), entry.file)

    def _entries_for(self, metadata: Mapping[str, Any]) -> list[_SuiteCheck]:
        if not self.where_keys:
            return self._entries
        return [entry for entry in self._entries if not entry.where or has_metadata(metadata, entry.where)]

    def build(
        self, own: list[Any], column: Any, variables: Json, answers: list[Any], folder: str, metadata: Json
    ) -> list[Check]:
        """The checks of a case. ``column`` is its row's ``assertion`` cell, and any of the ``answers`` will do."""
        named, takes_answer = _parse_assertion_cell(column)
        checks, is_checked = [], takes_answer
        for entry in self._entries_for(metadata):
            checks.append(self._bind_entry(entry, variables, answers))
            is_checked |= entry.reads_expected
        if named is not None:
            own = [*own, _with_answer(named, answers) if takes_answer else named]
        for written in own:
            check = self._read(written, folder)
            checks.append(self._bind(check, variables, answers))
            is_checked |= checking.is_checked_by([check])
        if answers and not is_checked:
            checks.append(self._implied_check(answers))
        return checks

    def of_the_suite(self, variables: Json, answers: list[Any], metadata: Json) -> list[Check]:
        """The suite's own checks, as they apply to one case."""
        return [self._bind_entry(entry, variables, answers) for entry in self._entries_for(metadata)]

    def of_a_turn(self, number: int, own: list[Any], variables: Json, answers: list[Any], folder: str) -> list[Check]:
        """The checks on one reply of a conversation. The suite's own apply to the last reply alone."""
        checks = [self._read(written, folder) for written in own]
        if answers and not checking.is_checked_by(checks):
            checks.append(checking.implied_by(answers))
        return [self._bind(check, variables, answers).with_keys(turn=number) for check in checks]

    def rebuild(self, stored: list[Any], variables: Json, answers: list[Any], metadata: Json) -> list[Check]:
        """The checks of a case from an export, whose assertions are already filled and include ``expected``."""
        shared = self.of_the_suite(variables, answers, metadata)
        checks = list(shared)
        for written in stored:
            given = values.json_object(written, "an assertion")
            turn: Json = {"turn": values.integer(given.pop("turn"), "'turn'", 1)} if "turn" in given else {}
            check = checking.read_check(given, is_filled=True).bind({}).with_keys(**turn)
            for leaf in check.leaves():
                if isinstance(leaf, Custom):
                    self._register_custom(leaf.function)
            if check not in shared:
                checks.append(check)
        return checks

    def readings(self, own: Any, column: Any, metadata: Any, folder: str) -> set[str]:
        """The forms in which a row's checks take its ``expected``; none if it gets the implied check."""
        checks = [entry.check for entry in self._entries_for(values.mapping(metadata, "'metadata'"))]
        checks += [checking.read_check(written, folder) for written in values.sequence(own, "'assertions'")]
        named, takes_answer = _parse_assertion_cell(column)
        if named is not None and not takes_answer:
            checks.append(checking.read_check(named, folder))
        found = {leaf.expected_as for leaf in leaves(checks) if leaf.reads_expected}
        return {*found, checking.class_of(named).expected_as} if takes_answer else {*found}

    def _read(self, written: Any, folder: str) -> Check:
        return self._resolve_paths(checking.read_check(written, folder), folder, written)

    def _resolve_paths(self, check: Check, folder: str, written: Any) -> Check:
        """Resolve the code that a check names: first in ``folder``, where it is written, then beside the suite."""

        def resolve_path(path: Any) -> Any:
            names_a_file = isinstance(path, str) and ".py:" in path
            if names_a_file and os.path.isfile(os.path.join(folder, path.rpartition(":")[0])):
                return import_paths.rebase(path, folder, self.folder)
            return path

        def resolve_leaf(leaf: Check) -> Check:
            judge = leaf.keys.get("provider") if leaf.asks_provider else None
            if isinstance(judge, str) and judge.startswith("callback:"):
                judge = {"type": "callback", "model": judge.removeprefix("callback:")}
            if isinstance(judge, dict) and "model" in judge:
                return leaf.with_keys(provider={**judge, "model": resolve_path(judge["model"])})
            return leaf.with_keys(type=resolve_path(leaf.function)) if isinstance(leaf, Custom) else leaf

        checking.refuse_where(check, written)
        return check if folder == self.folder else check.map_leaves(resolve_leaf)

    def _bind_entry(self, entry: _SuiteCheck, variables: Json, answers: list[Any]) -> Check:
        entry.is_used = True
        if entry.check.is_bound:
            return entry.check
        try:
            return self._bind(entry.check, variables, answers)
        except AludelError as error:  # It is placed at the case, which may be in another file.
            if entry.file and isinstance(entry.written, values.Located):
                error.message += f" The assertion is at {flatten(entry.file)}:{entry.written.line}."
            raise

    def _implied_check(self, answers: list[Any]) -> Check:
        """Plain text needs no validation, which would be a quarter of the time that it takes to read a case."""
        if set(map(type, answers)) != {str}:
            return self._bind(checking.implied_by(answers), {}, answers)
        accepted = {"accepted": answers[1:]} if answers[1:] else {}
        return Contains.restore({**checking.IMPLIED, "value": answers[0], **accepted})

    def _bind(self, check: Check, variables: Json, answers: list[Any]) -> Check:
        def bind_leaf(leaf: Check) -> Check:
            right = [_as_read_by(leaf, answer) for answer in answers] if leaf.reads_expected else []
            return self._name_callables(leaf.bind(variables, right))

        return check.map_leaves(bind_leaf)

    def _name_callables(self, check: Check) -> Check:
        """The check with a name that can be stored in place of each callable."""
        if check.inner:
            return check.map_leaves(self._name_callables)
        if isinstance(check, Custom):
            return Custom.restore(values.as_data({**check.keys, "type": self._register_custom(check.function)}))
        if check.asks_provider and "provider" in check.keys:
            provider = spec.parse(check.keys["provider"], self._providers, self.folder)
            function = spec.function_of(provider)
            model = self._register(function) if function else provider.model
            return check.with_keys(provider={**spec.definition(provider), "model": model})
        return check

    def _register_custom(self, function: Any) -> str:
        if callable(function):
            return self._register(function)
        if function not in self._imported:
            import_paths.load(import_paths.rebase(function, self.folder))
            self._imported.add(function)
        return str(function)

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


def _parse_assertion_cell(column: Any) -> tuple[Any, bool]:
    """The assertion that a table's ``assertion`` column stands for, and whether it needs ``_with_answer``."""
    if column is None or isinstance(column, Mapping):
        return column, False
    kind = values.label(column, "'assertion'")
    cls = registry.find(kind.lower())
    if cls is None:
        return {"type": kind, "uses_expected": True}, False
    return {"type": cls.type, **cls.table_defaults}, bool(cls.table_key)


def _with_answer(named: Json, answers: list[Any]) -> Check:
    """A check that never reads ``expected`` by itself, such as ``regex``, with its row's as its value."""
    if len(answers) > 1:
        raise invalid(f"{named['type']} takes one 'expected'; remove 'accepted' from this row.")
    cls = checking.class_of(named)
    value = {cls.table_key: _as_read_by(cls.restore(named), answers[0])} if answers else {}
    return checking.read_check(named | value, is_filled=True)


def _as_read_by(check: Check, answer: Any) -> Any:
    """A case's ``expected``, in the form that this check takes."""
    is_cell = isinstance(answer, values.Cell)
    if check.expected_as == "needles":  # In a spreadsheet, a stray space cannot be seen.
        if is_cell and isinstance(check, Search) and check.forbids:
            return forbidden_in(answer)
        return answer.strip() if is_cell else values.words(answer)
    if check.expected_as == "text":
        return values.words(answer)
    if check.expected_as == "given" or not is_cell:
        return answer
    try:
        text = answer.lower() if answer in ("TRUE", "FALSE") else answer
        data = json.loads(text, parse_constant=int)  # int() refuses NaN.
    except (ValueError, RecursionError):
        if check.expected_as == "json or text" and not answer.lstrip().startswith(tuple('{["')):
            return answer
        raise invalid(f"the 'expected' cell is not valid JSON, which {check.type} needs; correct it.") from None
    return values.raw_scalar(answer, data)  # So that null is a value, and not the lack of one.
