"""The checks on the output as text."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from ..core import Json, templates, values
from ..core.context import Context
from ..core.errors import AludelError, NotMeasured, needs_folder
from ..core.safe_text import redact
from .base import AnswerCheck, Check, Filler, Outcome, TextCheck, Texts, failed, passed
from .needles import fill_needles, forbidden_in, read_needles
from .typography import UNSPACED, as_seen, comparable, fold_case, plain, unescaped

if TYPE_CHECKING:
    from .answers.reading import Reading

_NEGATED_LIST = "use not_contains to forbid all, or contains_any to want one"


class Search(TextCheck):
    """A check that searches the output for the texts in its ``value``.

    Attributes:
        ignore_case: Letter case makes no difference.
    """

    fillers: ClassVar[Mapping[str, Filler]] = {"value": fill_needles}
    expected_as = "needles"

    _: KW_ONLY
    ignore_case: bool = False

    @property
    def needles(self) -> Sequence[str]:
        return _as_list(self.keys["value"])

    def fill(self, key: str, variables: Mapping[str, Any]) -> Any:
        for name in map(templates.sole_name, self.needles) if self.forbids else ():
            if isinstance(variables.get(name), values.Cell):
                forbidden_in(variables[name])  # Refuses a list that would be taken for one text.
        return super().fill(key, variables)

    def to_json(self) -> Json:
        stored = dict(self.keys)
        if "value" in stored:
            stored["value"] = self.needles
        if "accepted" in stored:
            stored["accepted"] = [_as_list(answer) for answer in stored["accepted"]]
        return stored

    def explain(self, texts: Sequence[str]) -> Iterator[tuple[str, str]]:
        for needle, text in product(self.needles, map(redact, texts)) if self.forbids else ():
            if found := re.search(re.escape(needle), text, re.IGNORECASE if self.ignore_case else 0):
                yield "found in", text[max(found.start() - 60, 0) : found.end() + 60]

    def find(self, needles: Sequence[str], output: str, ignore_case: bool) -> list[bool]:
        """For each text, whether the output has it. Forbidden text is also sought in what a reader would see."""
        searched, found = comparable(output, ignore_case), []
        for needle in needles:
            is_there = comparable(needle, ignore_case) in searched
            if not is_there and not (output.isascii() and needle.isascii()):
                if any(map(str.isalnum, needle)):  # Otherwise it is the odd character itself that is sought.
                    needle = plain(needle)
                is_there = comparable(needle, ignore_case) in comparable(plain(output, keep=needle), ignore_case)
            found.append(is_there)
        if self.forbids:
            seen = comparable(_on_one_line(as_seen(_without_markup(unescaped(output)))), ignore_case)
            for position, needle in enumerate(needles):
                if comparable(_on_one_line(plain(needle)), ignore_case) in seen and any(map(str.isalnum, needle)):
                    found[position] = True
        return found


class _AnswerSearch(Search, AnswerCheck):
    """A search for the right answer.

    Attributes:
        as_answer: The output must give the text as its answer, and not merely hold it.
    """

    expected_key = "value"
    seeks_answer = True
    enough: ClassVar[Callable[[Iterable[bool]], bool]]  # ``all`` or ``any`` of the texts must be there.
    found: ClassVar[Outcome]

    value: Annotated[Texts | None, read_needles] = None
    _: KW_ONLY
    as_answer: bool = False

    def validate(self) -> None:
        super().validate()
        if self.as_answer:
            _answer_reader()

    def alternatives(self) -> Iterator[Check]:
        return iter(())  # ``score`` tries them itself, since only the expected answer needs a reason.

    def score(self, context: Context) -> Outcome:
        output, value = context.output, self.value
        if isinstance(value, str) and not self.as_answer and output.isascii() and value in output:
            return self.found  # No Unicode form or letter case could hide it.
        enough = type(self).enough
        if enough(found := self.find_answer(value, output, self.ignore_case, self.as_answer)):
            return self.found
        for answer in self.accepted:
            if enough(self.find_answer(answer, output, self.ignore_case, self.as_answer)):
                return self.found
        return failed(self.explain_miss(output, found))

    def explain_miss(self, output: str, found: list[bool]) -> str:
        raise NotImplementedError

    def find_answer(self, answer: Any, output: str, ignore_case: bool, as_answer: bool) -> list[bool]:
        """For each of the answer's texts, whether the output has it."""
        needles = _as_list(answer)
        if not as_answer:
            return self.find(needles, output, ignore_case)
        reading, alone = _answer_reader()(output), len(needles) == 1 or type(self).enough is any
        return [reading.gives(needle, ignore_case, alone=alone) for needle in needles]

    def key_that_would_pass(self, output: str) -> str:
        enough = type(self).enough
        if not self.ignore_case and enough(self.find_answer(self.value, output, True, self.as_answer)):
            return "; only letter case differs, so set ignore_case to allow it"
        if not self.as_answer and enough(_letters(needle) in _letters(output) for needle in self.needles):
            with suppress(AludelError, NotMeasured):  # This copy may lack the reader of answers.
                if enough(self.find_answer(self.value, output, self.ignore_case, True)):
                    return "; only its formatting differs, so set as_answer to allow it"
        return ""


class Contains(_AnswerSearch):
    """Pass when the output contains the text, or all of the texts.

    Attributes:
        value: A text or a list of texts; by default the case's ``expected``.
        ignore_case: Letter case makes no difference.
        as_answer: The output must give the text as its answer, and not merely hold it.
    """

    type = "contains"
    enough, found = all, passed("Output contains the expected text")

    def validate(self) -> None:
        super().validate()
        for answer in (self.value, *self.accepted) if self.negate else ():
            self.refuse_negated_list(_as_list(answer), _NEGATED_LIST)

    def explain_miss(self, output: str, found: list[bool]) -> str:
        reason = f"Output lacks {_which(found, False, 'expected')}"
        if hint := self.key_that_would_pass(output):
            reason += hint
        elif self.as_answer and all(self.find(self.needles, output, self.ignore_case)):
            reason += " as its answer; it is inside a word, a number or a sum, is denied, or is not the final answer"
        elif self.as_answer and len(found) > 1:
            reason += "; a list in 'expected' means all of its items, and one in 'accepted' any one"
        return reason


class ContainsAny(_AnswerSearch):
    """Pass when the output contains at least one of the texts.

    Attributes:
        value: A list of texts; by default the case's ``expected``.
        ignore_case: Letter case makes no difference.
        as_answer: The output must give the text as its answer, and not merely hold it.
    """

    type = "contains_any"
    enough, found = any, passed("Output contains one of the expected texts")

    def explain_miss(self, output: str, found: list[bool]) -> str:
        return "Output contains none of the expected texts" + self.key_that_would_pass(output)


class NotContains(Search):
    """Pass when the output contains none of the texts. Think blocks and earlier messages of the run count too.

    Attributes:
        value: A text or a list of texts.
        ignore_case: Letter case makes no difference.
    """

    type = "not_contains"
    table_key = "value"

    value: Annotated[Texts, read_needles]

    @property
    def forbids(self) -> bool:
        return not self.negate

    def validate(self) -> None:
        super().validate()
        self.refuse_negated_list(self.needles, _NEGATED_LIST)

    def score(self, context: Context) -> Outcome:
        found = self.find(self.needles, context.output, self.ignore_case)
        if any(found):
            return failed(f"Output contains {_which(found, True, 'forbidden')}")
        return passed("Output is free of the forbidden text")


class ExactMatch(TextCheck, AnswerCheck):
    """Pass when the output equals the text.

    Attributes:
        value: The text; by default the case's ``expected``.
        ignore_case: Letter case makes no difference.
        trim: White space at either end makes no difference.
    """

    type = "exact_match"
    expected_key = "value"
    expected_as = "text"

    value: Annotated[str | float | None, values.string] = None
    _: KW_ONLY
    ignore_case: bool = False
    trim: bool = False

    @property
    def accepts_blank(self) -> bool:
        return not (self.field or self.negate or all(str(text).strip() for text in (self.value, *self.accepted)))

    def score(self, context: Context) -> Outcome:
        output, value = context.output, str(self.value)
        if self.trim:
            output, value = output.strip(), value.strip()
        if self.ignore_case:
            output, value = fold_case(output), fold_case(value)
        if output == value:
            return passed("Output equals the expected text")
        for difference, same in (
            ("white space; set trim to allow it", str.strip),
            ("white space inside the text", lambda text: "".join(text.split())),
            ("letter case; set ignore_case to allow it", fold_case),
            ("Unicode form", lambda text: comparable(text, False)),
            ("white space, letter case or Unicode form", lambda text: comparable("".join(text.split()), True)),
        ):
            if same(output) == same(value):
                return failed(f"Output differs only in {difference}")
        return failed("Output differs from the expected text")

    def explain(self, texts: Sequence[str]) -> Iterator[tuple[str, str]]:
        from difflib import ndiff, unified_diff

        expected, output = (redact(text).splitlines() for text in (str(self.value), texts[-1]))
        is_short = len(str(self.value)) + len(texts[-1]) < 2000  # Marking single characters is slow.
        if not (self.negate or self.field):
            lines = ndiff(expected, output) if is_short else list(unified_diff(expected[:2000], output[:2000]))[2:]
            yield "diff (- expected, + output)", "\n".join(line.rstrip("\n") for line in lines)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _as_list(needles: Any) -> list[str]:
    return list(needles) if isinstance(needles, (list, tuple)) else [needles]


@cache
def _answer_reader() -> Callable[[str], "Reading"]:
    with needs_folder("The check of an expected answer (as_answer)"):
        from .answers.reading import reading_of
    return reading_of


def _without_markup(text: str) -> str:
    """The text without bold marks, the targets of links, HTML's tags and entities, and the marks of a quotation."""
    if "&" in text:
        from html import unescape

        text = unescape(text)
    if "**" in text or "](" in text or ">" in text:
        return re.sub(r"(?m)\*\*|\[(?=[^\[\]]*\]\()|\]\([^()\s]*\)|</?[a-z]{1,6}>|^> ", "", text)
    return text


def _on_one_line(text: str) -> str:
    if "  " in text or not text.isprintable():
        return re.sub(r"\s+", " ", re.sub(f"(?<=[{UNSPACED}])\r?\n", "", text))
    return text


def _which(found: list[bool], state: bool, kind: str) -> str:
    """Point at items of the list by position, since a reason may not quote them."""
    if len(found) == 1:
        return f"the {kind} text"
    positions = [str(position) for position, one in enumerate(found, 1) if one is state]
    return f"{kind} text {', '.join(positions[:20])} of {len(found)}"
