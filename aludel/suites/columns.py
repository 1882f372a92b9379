"""Say what each column of a table is: a key of the case, metadata, or a variable."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ..core.errors import AludelError
from ..core.safe_text import nearest, quote
from ..files.source import refuse
from ..providers.recorded import KEYS as RECORDED_KEYS

USUAL_NAMES = {
    "input": ("question", "query", "prompt", "user_input"),
    "expected": ("answer", "target", "reference", "ground_truth", "expected_output", "expected_answer", "best answer"),
    "accepted": ("ideal", "correct answers", "aliases"),
    "output": ("actual_output", "response", "prediction", "completion"),
    "context": ("contexts", "retrieved_contexts", "retrieval_context"),
    "tool_calls": ("tools_called",),
    "messages": ("conversations",),
    "finish_reason": ("stop_reason", "done_reason"),
}
_CELL_KEYS = ("id", "input", "expected", "documents", "assertion", "case_description")
_ROW_KEYS = (*_CELL_KEYS, "variables", "messages", "assertions", "metadata")
_UNLESS_USED = ("accepted", "known_failure", "messages", "turns", "expected_tools")  # Else they are variables.
_ANSWERS = ("expected", "accepted", "turns", "expected_tools")
_OF_AN_EXPORT = ("file", "line")
LIKE_AN_ANSWER = r"expect|answer|target|(?<!p)reference|truth|ideal|gold|(?<!re)solution|^label$"


def plain_name(name: str) -> str:
    """A column's name as it is compared: without letter case and extra spaces."""
    return " ".join(name.split()).casefold()


@lru_cache(maxsize=1024)
def lists_passages(name: str) -> bool:
    return _is_among(name, USUAL_NAMES["context"])


def _is_among(name: str, usual: Collection[str]) -> bool:
    """Whether a name is one of the usual ones, as ``Ground Truth`` and ``groundTruth`` are."""
    return re.sub(r"[\s_-]", "", name).casefold() in [re.sub("[ _]", "", one) for one in usual]


@lru_cache(maxsize=1024)  # A look ahead through a log asks this of every name in every row.
def _recorded_key(name: str) -> str | None:
    """The key of a logged answer that a name such as ``Cost USD`` stands for."""
    return next((key for key in RECORDED_KEYS if _is_among(name, [key])), None)


@dataclass(frozen=True)
class Readers:
    """What in a suite reads a table's columns."""

    templates: Collection[str]  # The variables that its templates use.
    metrics: Collection[str]  # Those that its metrics read unasked.
    is_log: bool  # Its answers come from the rows.
    is_labelled: bool  # Its rows say whether they should pass.
    where_keys: Collection[str]  # The metadata by which its checks choose their cases.


class Column(NamedTuple):
    key: str  # A key of a case; or "others", for a variable that is no part of the case's id.
    inner: str = ""  # The name within metadata, variables or others.
    is_unread: bool = False  # Nothing is known to read it, and the user has not said what it is.


Layout = dict[str, list[Column]]  # By a column's name. A few go to two places.


class Columns:
    """Decides what each column of one table is. ``table_has`` tells whether any row has a column with a target."""

    def __init__(
        self, renamed: Mapping[str, str], is_delimited: bool, readers: Readers, table_has: Callable[[str], bool]
    ) -> None:
        self.renamed = {plain_name(source): target.strip() for source, target in renamed.items()}
        self._is_delimited, self._readers, self._table_has = is_delimited, readers, table_has
        self._keys = (*(_CELL_KEYS if is_delimited else _ROW_KEYS), *(["label"] if readers.is_labelled else []))
        self._used = {plain_name(name): name for name in (*readers.metrics, *readers.templates)}
        self._where_keys = set(map(plain_name, readers.where_keys))
        self.read_as: dict[str, str] = {}  # The columns whose meaning was inferred, and what each was taken for.
        self.answer_is_a_guess = False  # The column "answer" is the output, for want of any other.

    def target(self, name: str) -> str:
        """The name that a column goes by, once it has been renamed."""
        key = _recorded_key(name) if self._readers.is_log else None
        if key and plain_name(name) not in self.renamed and plain_name(name) not in self._used:
            return key
        return self.renamed.get(plain_name(name)) or (plain_name(name) if self._is_delimited else name.strip())

    def is_known(self, name: str) -> bool:
        """Whether a cell could be a name in the header."""
        name = plain_name(name)
        if name in (*self._keys, *_UNLESS_USED, *self.renamed, *self._used):
            return True
        is_usual = any(_is_among(name, (key, *names)) for key, names in USUAL_NAMES.items())
        return is_usual or name.startswith(("metadata.", "__expected"))

    def _has_a_simulated_user(self, targets: Collection[str], used: Collection[str]) -> bool:
        """``user`` more often names a customer. It is a brief beside ``max_turns``, or if nothing else is asked."""
        if "user" not in targets or "user" in used or self._readers.is_log:
            return False
        asks = any(_is_among(name, ("input", "messages", "turns", *USUAL_NAMES["input"])) for name in targets)
        return "max_turns" in targets or ("input" in used and not asks)

    def layout(self, names: Sequence[str], line: int, own: Collection[str] = ()) -> Layout:
        """Say where each column goes. ``own`` are the variables that the row's own messages and assertions use."""
        used = self._used | {plain_name(name): name for name in own}
        targets = {name: plain_name(self.target(name)) for name in names}
        for name in names:
            if [targets[other] for other in names].count(targets[name]) > 1:
                raise refuse(f"duplicate column {quote(name.strip())}; give each column its own name.", line)
        keys = set(self._keys) | (set(_UNLESS_USED) - used.keys())
        if self._has_a_simulated_user(targets.values(), used):
            keys |= {"user", "max_turns"}
        if not (self._is_delimited or "description" in used or "case_description" in targets.values()):
            keys.add("description")
        if {"variables", "assertions", *_OF_AN_EXPORT} <= set(names):
            keys |= {*_OF_AN_EXPORT, "description"}
        taken = keys | used.keys()
        as_given = [name for name in targets if plain_name(name) not in self.renamed]
        free = [name for name in as_given if not (targets[name] in taken or targets[name].startswith("metadata."))]
        if self._readers.is_log and any(_is_among(name, ["retrieval_context"]) for name in free):
            # Beside it, deepeval's "context" is what should have been retrieved.
            ideal = [name for name in as_given if plain_name(name) == "context"]
            targets |= dict.fromkeys(ideal, "ideal context")
        targets |= self._by_usual_names(free, targets.values(), line)
        layout = {}
        for name in sorted(names, key=lambda name: not name.startswith("__expected")):  # Its refusal says the most.
            target = targets[name]
            layout[name] = self._route_column(name, target, keys, used)
            is_variable = layout[name][0].key in ("variables", "others") and layout[name][0].inner
            if is_variable and target in self._where_keys and f"metadata.{target}" not in targets.values():
                layout[name].append(Column("metadata", self.target(name)))  # Still a variable, so no id changes.
            elif is_variable and target not in used:
                self._refuse_if_lost(name, target, targets.values(), line)
                layout[name] = [layout[name][0]._replace(is_unread=name in free)]
                if target == "user" and not (self._readers.is_log or "user" in self.renamed):
                    self.read_as[name.strip()] = "a variable (for a simulated user, add a column 'max_turns')"
        return layout

    def _by_usual_names(self, free: list[str], targets: Collection[str], line: int) -> dict[str, str]:
        """The keys for those ``free`` columns that have a usual name, such as ``question`` for ``input``."""
        names = {key: list(usual) for key, usual in USUAL_NAMES.items()}
        others = ["expected", *names["expected"][1:]]
        if "answer" in map(plain_name, free):
            has_other = any(_is_among(name, others) for name in free)
            if has_other or any(other in targets or self._table_has(other) for other in others):
                names["output"].append(names["expected"].pop(0))
            elif self._readers.is_log and not self._may_have_output(targets):
                names["output"].append(names["expected"].pop(0))
                self.answer_is_a_guess = True
        if "input" not in self._used:
            del names["input"]
        if not self._readers.is_log:
            del names["output"], names["tool_calls"], names["messages"], names["finish_reason"]
        found = {}
        for key, usual in names.items():
            candidates = [name for name in free if _is_among(name, usual)]
            if not candidates or key in targets or (key != "context" and self._table_has(key)):
                continue
            if len(candidates) > 1:
                first, second = (name.strip() for name in candidates[:2])
                hint = f"say which with --column {quote(f'{first}={key}')}, or under 'columns'"
                raise refuse(f"both {quote(first)} and {quote(second)} could be '{key}'; {hint}.", line)
            found[candidates[0]] = self.read_as[candidates[0].strip()] = key
        return found

    def _may_have_output(self, targets: Collection[str]) -> bool:
        """Whether this row or any other has a column that can hold the output."""
        holders = ("output", "messages", "conversations", *USUAL_NAMES["output"])
        spellings = {holder.replace("_", mark) for holder in holders for mark in ("_", "-", " ", "")}
        return any(_is_among(target, holders) for target in targets) or any(map(self._table_has, spellings))

    def _route_column(self, name: str, target: str, keys: set[str], used: dict[str, str]) -> list[Column]:
        is_log = self._readers.is_log
        variable = used.get(target, "context" if target == "context" else self.target(name))
        if target in keys:
            return [Column(target.removeprefix("case_"))]
        if target.startswith("metadata."):
            return [Column("metadata", self.target(name).partition(".")[2].strip())]
        if target.startswith("variables.") and target not in used:
            inner = self.target(name).partition(".")[2].strip()
            if not inner:
                raise refuse("'variables.' needs a name after it, as in 'variables.test'.")
            is_an_input = not is_log or plain_name(inner) in used
            return [Column("variables" if is_an_input else "others", used.get(plain_name(inner), inner))]
        if is_log and target in RECORDED_KEYS:
            in_a_template = target in map(plain_name, self._readers.templates)
            return [Column(target), Column("others", variable)] if in_a_template else [Column(target)]
        is_logged = target in RECORDED_KEYS or _is_among(target, (*USUAL_NAMES["output"], *USUAL_NAMES["tool_calls"]))
        if target not in used and (is_log or (is_logged and target != "context")):
            return [Column("others", variable)]
        return [Column("variables", variable)]

    def _refuse_if_lost(self, name: str, target: str, targets: Collection[str], line: int) -> None:
        """Refuse a column that nothing uses, if a check might be lost with it."""
        absent = [key for key in ("expected", "assertion") if key not in targets]
        meant = None if target == "accepted" else nearest(target, absent, 0.8)
        if plain_name(name) in self.renamed:
            if meant:
                raise refuse(f"'columns' has {quote(self.target(name))}; did you mean '{meant}'?", line)
            return
        if not meant:
            is_exported = "assertions" in targets and target in RECORDED_KEYS
            is_let_through = self._readers.is_log and not target.startswith("__expected")
            if is_exported or is_let_through or target == "context":
                return
            if any(key in targets for key in _ANSWERS) or any(map(self._table_has, _ANSWERS + USUAL_NAMES["expected"])):
                return
        raise self._unused_column_error(name.strip(), target, meant, line)

    def _unused_column_error(self, name: str, target: str, meant: str | None, line: int) -> AludelError:
        if target.startswith("__expected"):
            hint = "docs/migrating.md shows how to write them for aludel"
            return refuse(f"the column {quote(name)} holds promptfoo's assertions, which are not read; {hint}.", line)
        if target == "output" or target in USUAL_NAMES["output"]:
            hint = "to score them, use the provider recorded; else say what it is with --column or under 'columns'"
            return refuse(f"no template uses the column {quote(name)}, which looks like logged outputs; {hint}.", line)
        if not meant and re.search(LIKE_AN_ANSWER, target):
            meant = "expected"
        examples = " or ".join(f"{{{quote(name)}: '{to}'}}" for to in (meant, "metadata.NAME") if to)
        hint = f"use it in the template, or say what it is with --column or under 'columns', as in {examples}"
        return refuse(f"no template uses the column {quote(name)}; {hint}.", line)
