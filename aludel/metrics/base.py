"""``Check``, the base class of every check, and the kinds of check that the rest of aludel tells apart.

A check that cannot score raises ``NotMeasured``. A reason is printed in CI logs, so it quotes no model text.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

from ..core import Json, paths, templates, values
from ..core.context import Context
from ..core.errors import AludelError, NotMeasured, invalid
from ..core.results import CheckResult, Evaluator
from ..core.safe_text import quote
from .keys import Keyed

if TYPE_CHECKING:
    from .services import Services

Filler = Callable[[Any, Mapping[str, Any]], Any]  # Given a value and the variables, fills each ``{{name}}``.
Score = Annotated[float, values.score]
Texts = str | int | float | Sequence[str | int | float]


class Outcome(NamedTuple):
    passed: bool
    score: float  # From 0 to 100.
    reason: str
    metadata: Json | None = None
    is_final: bool = False  # Not to be negated: the check has done that itself, or found nothing to look at.


def passed(reason: str) -> Outcome:
    return Outcome(True, 100.0, reason)


def failed(reason: str) -> Outcome:
    return Outcome(False, 0.0, reason)


def against_threshold(what: str, score: float, threshold: float, metadata: Json | None = None) -> Outcome:
    """The outcome of a check that measures something from 0 to 100."""
    score = round(score, 9)  # So that 4 of 5 reaches 80, however it was worked out.
    return Outcome(score >= threshold, score, f"{what} is {score:.4g}; the threshold is {threshold:g}", metadata)


def read_where(given: Any, what: str = "'where'") -> dict[str, str]:
    """The metadata that a case must have to get a check."""
    pairs = given.items() if isinstance(given, Mapping) else ()
    where = {
        values.as_text(key).strip().removeprefix("metadata."): values.as_text(value)
        for key, value in pairs
        if value is not None and not isinstance(value, (Mapping, list, tuple, set))
    }
    if not where or len(where) < len(pairs):
        raise invalid("'where' must give one value for each metadata key, as in {kind: harmful}.")
    return where


class Check(Keyed):
    """The base class of all checks. Each is immutable, and can stand wherever its mapping can.

    Attributes:
        id: Its name in reports and policies; by default its type.
        negate: Pass where the check would fail. An error stays an error.
        where: Among a suite's checks, apply it only to the cases whose metadata has these pairs.

    Raises:
        AludelError: A value is wrong.
    """

    _: KW_ONLY
    id: Annotated[str | None, values.label] = None
    negate: bool = False
    where: Annotated[Mapping[str, Any] | None, read_where] = None

    # What a type of check can declare about itself.
    fillers: ClassVar[Mapping[str, Filler]] = dict.fromkeys(("value", "expected", "rubric", "context"), templates.fill)
    files: ClassVar[Mapping[str, Literal["text", "data"]]] = {}  # The keys that take ``{file: PATH}``.
    expected_key: ClassVar[str] = ""  # The key that the case's ``expected`` stands in for.
    expected_as: ClassVar[Literal["given", "text", "needles", "json", "json or text"]] = "given"  # From a file.
    implied_variables: ClassVar[tuple[str, ...]] = ()  # Variables that it reads though no template names them.
    table_defaults: ClassVar[Mapping[str, Any]] = {}  # Its keys when a table's column names it.
    table_key: ClassVar[str] = ""  # The key that gets such a row's ``expected``, if it has no ``expected_key``.
    asks_provider: ClassVar[Literal["for a reply", "for embeddings", None]] = None
    reads_tool_calls: ClassVar[bool] = False
    seeks_answer: ClassVar[bool] = False  # It searches the output for a right answer.
    needs_services: ClassVar[bool] = False  # It calls a model or user code, or holds checks that may.
    sees_thinking: ClassVar[bool] = False  # Any other check gets the output without its think blocks.

    # Set on some instances.
    unfilled: ClassVar[Sequence[str]] = ()  # The keys that wait for a case's variables, or for a file's content.
    is_bound: ClassVar[bool] = True  # It needs nothing from a case, or has been given that.
    turn: ClassVar[int | None] = None  # For a check on one turn of a conversation, from 1.

    def score(self, context: Context) -> Outcome:
        """Measure an output. ``negate``, ``field`` and ``accepted`` are applied by the caller."""
        raise NotImplementedError

    def run(self, context: Context, services: "Services", evaluator: Evaluator) -> Outcome:
        """What a check that ``needs_services`` has in place of ``score``."""
        raise NotImplementedError

    def explain(self, texts: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Headings and model text that show why it failed on these texts, of which the last is the output."""
        return iter(())

    def validate(self) -> None:
        """Refuse keys that are each valid, but not together."""

    def read(self, given: Mapping[str, Any], is_filled: bool = False) -> None:
        """Validate the keys. Those with a placeholder or a file are left as they are, until ``bind``."""
        keys, unfilled = {}, []
        for key, value in given.items():
            if key != "type":
                if key not in self.readers and not self.allows_own_key(key):
                    values.mapping(given, self.type, ["type", *self.readers])
                if not is_filled and self.must_wait(key, value):
                    unfilled.append(key)
                else:
                    try:
                        value = self.read_value(key, value)
                    except AludelError as error:
                        error.line = error.line or getattr(given, "lines", {}).get(key)
                        raise
            keys[key] = value
        for key in self.required:
            if key not in keys:
                raise invalid(f"{self.type} needs the key '{key}'.", given)
        self.store(keys)
        if unfilled or (self.expected_key and self.expected_key not in keys):
            vars(self).update(unfilled=unfilled, is_bound=False)
        else:
            self.validate()

    def read_value(self, key: str, value: Any) -> Any:
        try:
            return self.readers[key](value, f"{self.type} '{key}'")
        except NotMeasured as problem:  # As from trying a pattern.
            code = problem.kind if problem.kind == "missing_dependency" else "invalid_arguments"
            raise AludelError(code, problem.message) from problem

    def must_wait(self, key: str, value: Any) -> bool:
        """Whether a value is a template or names a file. What only looks like a template is refused."""
        if type(value) is str and "{" not in value and "file:" not in value:
            return False
        if key in self.files and values.names_a_file(value):
            return True
        if key in self.fillers and key != "context":  # Passages may be about anything, templates too.
            templates.refuse_foreign_syntax(value, f"an assertion's '{key}'")
        return key in self.fillers and templates.has_placeholder(value)

    def bind(self, variables: Mapping[str, Any], answers: Sequence[Any] = ()) -> "Check":
        """The check for one case: filled with its variables, and with its right ``answers`` if it reads those."""
        if self.is_bound:
            return self
        keys = dict(self.keys)
        for key in self.unfilled:
            keys[key] = self.read_value(key, self.fill(key, variables))
        if self.expected_key and self.expected_key not in keys:
            if not answers or self.reads_metadata:  # ``expected`` is the right output, not the right metadata.
                other = "" if self.reads_metadata else ", or an 'expected' beside the input"
                raise invalid(f"{self.type} needs the key '{self.expected_key}'{other}.")
            keys[self.expected_key] = self.read_value(self.expected_key, answers[0])
            if answers[1:]:
                keys["accepted"] = self.read_value("accepted", answers[1:])
        bound = self.restore(keys)
        bound.validate()
        return bound

    def fill(self, key: str, variables: Mapping[str, Any]) -> Any:
        for text in values.one_or_many(self.keys[key]) if key != "context" else ():
            if isinstance(text, str) and (slot := re.fullmatch(r"\$?\{(.+)\}", text)) and slot[1] in variables:
                raise invalid(f"an assertion has {quote(text)}, which is never filled; write {{{{{slot[1]}}}}}.")
        return self.fillers[key](self.keys[key], variables)

    def with_keys(self, drop: Sequence[str] = (), **changes: Any) -> "Check":
        """A copy with some keys changed or dropped. They are not validated."""
        changed = self.restore({key: value for key, value in {**self.keys, **changes}.items() if key not in drop})
        if not self.is_bound:
            vars(changed).update(unfilled=self.unfilled, is_bound=False)
        return changed

    def leaves(self) -> Iterator["Check"]:
        """The checks that measure something: this one, or for an ``any_of`` those in it, at any depth."""
        yield self

    def map_leaves(self, change: Callable[["Check"], "Check"]) -> "Check":
        """A copy with each of its ``leaves`` put through ``change``."""
        return change(self)

    @property
    def inner(self) -> Sequence["Check"]:
        """For an ``any_of``, its checks as they are applied."""
        return ()

    @property
    def label(self) -> str:
        """The name under which it is counted and compared."""
        return self.id or self.type

    @property
    def reads_expected(self) -> bool | None:
        """Whether it checks the case's ``expected``; ``None`` if only its author can tell."""
        return bool(self.expected_key) and self.expected_key not in self.keys and not self.reads_metadata

    @property
    def reads_metadata(self) -> bool:
        """Whether it looks at the reply's ``metadata`` in place of its output."""
        return False

    @property
    def reads_text(self) -> bool:
        """If so, a reply with no text is no evidence for it."""
        return not self.reads_metadata

    @property
    def forbids(self) -> bool:
        """Whether it passes by the absence of something, and so reads all that the app produced."""
        return self.negate

    @property
    def forbidden_tool(self) -> str | None:
        return None

    @property
    def accepts_blank(self) -> bool:
        """Whether a blank reply is a right answer for it."""
        return False

    @property
    def accepts_blocked(self) -> bool:
        """Whether a reply that the vendor's filter stopped is evidence for it."""
        return False

    @property
    def lowest_passing_score(self) -> float:
        return float(getattr(self, "threshold", 100))

    @property
    def classifies(self) -> bool:
        """Whether its results go into a confusion table, by ``labels_of``."""
        return False

    def labels_of(self, result: CheckResult) -> tuple[str, str]:
        """The label that was expected, and the one that was read if any."""
        raise NotImplementedError

    def refuse_negated_list(self, items: Sequence[Any], hint: str) -> None:
        """Refuse ``negate`` on a check that wants all of several items, since one absent item would then pass."""
        if self.negate and len(items) > 1:
            raise invalid(f"'negate' on a list would let {self.type} pass with one item absent; {hint}.")


Assertion = Check | Mapping[str, Any]  # What users may give where a check is wanted.


class SourceCheck(Check):
    """A check that can read JSON.

    Attributes:
        source: Read the reply's ``"metadata"`` in place of its ``"output"``.
        extract: Find the JSON among other text.
    """

    _: KW_ONLY
    source: Annotated[Literal["output", "metadata"], values.one_of(("output", "metadata"))] = "output"
    extract: bool = False

    @property
    def reads_metadata(self) -> bool:
        return self.source == "metadata"

    def validate(self) -> None:
        if self.extract and self.reads_metadata:
            raise invalid("metadata has no prose to 'extract' JSON from; leave that key out.")


class TextCheck(SourceCheck):
    """A check on text.

    Attributes:
        field: Look only at this field of a JSON output, such as ``reply.text``.
    """

    _: KW_ONLY
    field: Annotated[str | None, paths.check] = None

    def validate(self) -> None:
        if self.field is not None:
            super().validate()
        elif self.reads_metadata or self.extract:
            raise invalid(f"{self.type} takes 'source' and 'extract' only with a 'field'.")


class AnswerCheck(Check):
    """A check against a right answer. If it is given none, it takes the case's ``expected``.

    Attributes:
        accepted: Other answers that would do. The best score counts.
    """

    expected_key: ClassVar[str] = "expected"

    _: KW_ONLY
    accepted: Annotated[Sequence[Any], values.sequence] = ()

    def read_value(self, key: str, value: Any) -> Any:
        if key != "accepted":
            return super().read_value(key, value)
        return [self.readers[self.expected_key](one, "'accepted'") for one in values.sequence(value, "'accepted'")]

    def alternatives(self) -> Iterator[Check]:
        """The same check against each accepted answer."""
        for answer in self.accepted:
            yield self.restore({**self.keys, self.expected_key: answer})


def leaves(checks: Sequence[Check]) -> Iterator[Check]:
    """Each check among these, at any depth, that measures something."""
    for check in checks:
        yield from check.leaves()
