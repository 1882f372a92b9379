"""Turn a case as someone wrote it into the checked, self-contained form that is stored and run."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any, cast

from ..errors import AludelError, invalid
from ..errors.safe_text import quote, set_keys
from ..inputs import templates, user_code, values
from ..inputs.documents import TEXT, read_document
from ..inputs.tool_calls import holds_calls
from ..providers import recorded
from ..providers.redaction import refuse_keys
from ..records import Json
from ..records.cases import Case, StoredCase, StoredDocument
from ..records.ids import IdMap, digest
from .assertions import AssertionBuilder
from .messages import as_conversation, read_messages

KEYS = tuple(field.name for field in fields(Case) if field.name not in recorded.KEYS)

_TURN_KEYS = ("input", "expected", "accepted", "assertions")
MAX_TURNS = 100
# How a column says that a case is no known failure.
_NO_FAILURE = "false f no n 0 none null nil nan na off ok okay good fine pass passed passes passing works fixed done"


class CaseBuilder:
    """Builds the cases of one suite.

    ``keep`` stores a document's bytes and returns their digest. In a suite that ``is_log``, cases bring their answers.
    Where the prompt ``quotes_input`` among other words, an input that is a conversation stays a value to be quoted.
    If it ``is_labelled``, each case says whether it should pass, and the suite's checks, if it has any, stand alone.
    """

    def __init__(
        self,
        keep: Callable[[bytes], str],
        assertions: AssertionBuilder,
        is_log: bool = False,
        quotes_input: bool = False,
        is_labelled: bool = False,
    ) -> None:
        self.is_labelled = is_labelled
        self.assertions, self.is_log, self._keep, self._quotes_input = assertions, is_log, keep, quotes_input
        self.remarks: list[str] = []  # What the user should be told about how the tables were read.
        self.keys = set_keys()  # No case may hold one.
        self._seen = IdMap()  # The line of each case, or 0.
        self._repeats: dict[str, int] = {}

    def from_written(self, given: Any, file: str | None) -> StoredCase:
        """A case from a suite file or from Python."""
        if isinstance(given, (tuple, list)) and len(given) == 2:
            given = {"input": given[0], "expected": given[1]}
        raw = values.mapping(vars(given) if isinstance(given, Case) else given, "a case")
        if not is_exported(raw):
            if not self.is_log and raw.get("output") is not None:
                raise invalid("only the provider recorded reads a case's 'output'; use it, or remove the key.", raw)
            logged = recorded.KEYS if self.is_log or isinstance(given, Case) else ()
            values.mapping(raw, "a case", (*KEYS, *logged))
        return self._build(raw, file, getattr(given, "line", None), in_a_table=False)

    def from_row(self, row: values.Located, file: str) -> StoredCase:
        """A case from a table, which has already said what each column is."""
        return self._build(row, file, row.line, in_a_table=True)

    def _build(self, given: Mapping[str, Any], file: str | None, line: int | None, in_a_table: bool) -> StoredCase:
        """The order of the keys is a part of a case set's digest."""
        raw = {key: value for key, value in given.items() if value is not None}
        exported, folder = is_exported(given), os.path.dirname(file or "")
        self._refuse_strays(raw)
        logged = {**raw.get("recorded", {}), **recorded.check(raw)} if self.is_log else {}
        messages = self._conversation(raw, logged)
        if "tool_calls" in logged:  # Else no tool check can pass.
            _refuse_calls_in(raw.get("output"))
        if not (self.is_log or self._quotes_input):
            _refuse_questions(raw.get("input"))
        variables = _variables(raw)
        case: Json = {"id": None, "variables": variables}
        turns = self._turns(raw, variables, exported) if "turns" in raw else []
        if messages is not None:
            case["messages"] = messages if turns else _completed(messages, variables)
        if turns:
            case["turns"] = [stored for stored, _, _ in turns]
        if "documents" in raw:
            paths = raw["documents"] if isinstance(raw["documents"], (list, tuple)) else [raw["documents"]]
            case["documents"] = [self._document(path, folder) for path in paths]
        case["id"] = self._id(raw, case, line, in_a_table)
        for name, value in raw.get("others", {}).items():
            variables.setdefault(name, values.as_typed(value))

        answers = _answers(raw, case)
        own = values.sequence(raw.get("assertions", []), "'assertions'")
        checks = []
        for number, (turn, right, written) in enumerate(turns, 1):
            variables = {**case["variables"], "input": turn["input"]}  # The last one stays, for the case's own checks.
            checks += self.assertions.of_a_turn(number, written, variables, [] if exported else right, folder)
        if self.is_labelled and self.assertions.shared:
            checks = self.assertions.for_all(variables, answers)
        elif exported and own:
            checks = self.assertions.rebuild(own, variables, answers)
        else:
            checks += self.assertions.build(own, raw.get("assertion"), variables, answers, folder)
        if not checks:
            raise invalid(
                "there is nothing to check; give the case an 'expected' or some 'assertions', or use --check."
            )
        case["assertions"] = checks
        metadata = values.mapping(raw.get("metadata", {}), "'metadata'")
        case["metadata"] = {values.as_text(key): values.as_typed(value) for key, value in metadata.items()}
        if "known_failure" in raw and (reason := _known_failure(raw["known_failure"])):
            case["known_failure"] = reason
        if self.is_labelled:
            case["label"] = _label(raw.get("label"))
        if logged:
            case["recorded"] = logged
        refuse_keys(case, self.keys, "the case")
        case["file"], case["line"] = file, line
        return cast(StoredCase, case)

    def _refuse_strays(self, raw: Json) -> None:
        """Metadata and variables take any key, so a check that is indented under them would be lost in silence."""
        for holder in ("metadata", "variables"):
            if not isinstance(raw.get(holder), values.Located):
                continue
            for key in ("expected", "assertions"):
                if key in raw[holder] and key not in raw and key not in templates.names([raw, self.assertions.shared]):
                    message = f"'{key}' is under '{holder}', where it checks nothing; indent it as 'input' is."
                    raise invalid(message, raw[holder], key)

    def _conversation(self, raw: Json, logged: Json) -> list[Json] | None:
        """The case's messages, taken out of its input if they are there. A log's last turn goes to ``logged``."""
        if "messages" in raw:
            messages = read_messages(raw["messages"], is_data=self.is_log and not is_exported(raw))
            if not (self.is_log or is_exported(raw) or "output" in raw.get("others", ())):  # Else they were logged.
                templates.refuse_foreign_syntax([message["content"] for message in messages], "a message")
        elif not self._quotes_input and (chat := as_conversation(raw.get("input"))):
            messages = read_messages(chat, is_data=True)
            del raw["input"]
        else:
            return None
        if self.is_log and messages and messages[-1]["role"] == "assistant" and "input" not in raw:
            last = messages.pop()
            logged.setdefault("output", templates.fill(last["content"], {}))
            # The calls that led to this answer are those since the user last spoke.
            start = max((index for index, one in enumerate(messages) if one["role"] == "user"), default=0)
            calls = [call for one in [*messages[start:], last] for call in one.get("tool_calls", ())]
            if not logged.get("tool_calls"):
                logged["tool_calls"] = [{"name": call["name"], "arguments": call["arguments"]} for call in calls]
            if any(one["role"] == "assistant" for one in messages):
                logged["is_transcript"] = True
        return messages

    def _turns(self, raw: Json, variables: Json, exported: bool) -> list[tuple[Json, list[Any], list[Any]]]:
        """Each turn as it is stored, with its right answers and its own assertions."""
        if "input" in variables or self.is_log:
            cure = "give a log 'messages'" if self.is_log else "make the 'input' its first turn"
            raise invalid(f"this case cannot have 'turns' as well; {cure}.", raw, "turns")
        turns = []
        for given in values.sequence(raw["turns"], "'turns'"):
            turn = {"input": given} if isinstance(given, str) else values.mapping(given, "a turn", _TURN_KEYS)
            text = values.string(values.words(turn.get("input")), "each turn's 'input'")
            if not exported:
                templates.refuse_foreign_syntax(text, "a turn's 'input'")
                text = templates.fill(text, variables)
            stored = {"input": text}
            written = values.sequence(turn.get("assertions") or [], "a turn's 'assertions'")
            turns.append((stored, _answers(turn, stored), written))
        if not 1 <= len(turns) <= MAX_TURNS:
            raise invalid(f"'turns' must have 1 to {MAX_TURNS} turns.")
        return turns

    def _document(self, given: Any, folder: str) -> StoredDocument:
        if isinstance(given, Mapping) and "digest" in given:  # From an export, whose paths start where its run did.
            given, folder = given.get("path", given.get("name")), ""
        path = os.path.join(folder, values.path(given, "a document's path"))
        document = read_document(path)
        if document.media_type == TEXT:
            refuse_keys(document.data.decode(), self.keys, f"the document {quote(document.name)}")
        key = self._keep(document.data)
        return {
            "name": document.name,
            "media_type": document.media_type,
            "digest": key,
            "path": user_code.relative(path),
        }

    def _id(self, raw: Json, case: Json, line: int | None, in_a_table: bool) -> str:
        if "id" in raw:
            case_id = values.label(raw["id"], "a case's 'id'")
        else:
            texts = {name.casefold(): values.as_text(value) for name, value in case["variables"].items()}
            documents = [{key: one[key] for key in one if key != "path"} for one in case.get("documents", ())]
            turns = [turn["input"] for turn in case.get("turns", ())]
            case_id = "case-" + digest([texts, case.get("messages"), documents or None, *turns], 12)
            if in_a_table and self._seen.get(case_id) is not None:
                self._repeats[case_id] = self._repeats.get(case_id, 1) + 1
                case_id += f"-{self._repeats[case_id]}"
        if not self._seen.add(case_id, line or 0):
            first = f"the case on line {earlier}" if (earlier := self._seen.get(case_id)) else "an earlier case"
            if "id" in raw:
                raise invalid(f"duplicate id: {first} is also called {quote(case_id)}; give each case its own id.")
            raise invalid(f"duplicate case: {first} has the same input; remove one, or give each an id.")
        return case_id


def is_exported(case: Mapping[str, Any]) -> bool:
    """Whether this is the ``test_case`` of an export, whose assertions are already filled and complete."""
    return "variables" in case and "assertions" in case and ("line" in case or "file" in case)


def _refuse_calls_in(output: Any) -> None:
    if isinstance(output, values.Cell) and output.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError, AludelError):
            output = values.as_data(json.loads(output))
    if holds_calls(output):
        cure = "keep only the text there, and give the calls as 'tool_calls'"
        raise invalid(f"the 'output' seems to hold tool calls, which are not read there; {cure}.")


def _refuse_questions(given: Any) -> None:
    """A list of numbers is data, but one of texts may be meant as a conversation."""
    if isinstance(given, (list, tuple)) and any(isinstance(item, (str, dict)) for item in values.as_data(given)):
        cure = "to ask one after another, write 'turns'; to send it as JSON, put 'input' under 'variables'"
        raise invalid(f"'input' is a list, but not of messages with a 'role' and 'content'; {cure}.")


def _variables(raw: Json) -> Json:
    given = dict(values.mapping(raw["variables"], "'variables'")) if "variables" in raw else {}
    if "input" in raw:
        if "input" in given:
            raise invalid("'input' is given twice, also under 'variables'; keep one.")
        given["input"] = raw["input"] if isinstance(raw["input"], (Mapping, list)) else values.as_text(raw["input"])
    return {values.as_text(name): values.as_typed(value) for name, value in given.items()}


def _completed(messages: list[Json], variables: Json) -> list[Json]:
    """The conversation, with the case's input as its last turn if it does not end with the user."""
    is_open = bool(messages) and messages[-1]["role"] != "user"
    if is_open and "input" in variables and "input" not in templates.names(messages):
        messages.append({"role": "user", "content": templates.DEFAULT_TEMPLATE})
    if not any(message["role"] == "user" for message in messages):
        raise invalid("'messages' has no message with the role 'user'; add one.")
    return messages


def _label(given: Any) -> bool:
    word = values.as_text(given).strip().lower().removesuffix(".0")  # pandas writes 1.0.
    if word in ("true", "yes", "pass", "1"):
        return True
    if word in ("false", "no", "fail", "0"):
        return False
    cure = "if it is in another column, name that with --column NAME=label" if given is None else "correct it"
    raise invalid(f"each case needs a 'label' of true or false, yes or no, pass or fail, or 1 or 0; {cure}.")


def _known_failure(given: Any) -> str | None:
    reason = " ".join(values.as_text(given).split())
    word = re.sub(r"\W", "", reason.lower().removesuffix(".0"))
    if not word or word in _NO_FAILURE.split():
        return None
    if not isinstance(given, str) or word in ("true", "yes", "y", "x", "1"):
        raise invalid("'known_failure' must be text that says why the case fails.")
    return reason


def _answers(written: Mapping[str, Any], stored: Json) -> list[Any]:
    """The right answers of a case or a turn, which are also put into its ``stored`` form."""
    expected = written.get("expected")
    answers = [] if expected is None or (isinstance(expected, str) and not expected.strip()) else [expected]
    if answers:
        stored["expected"] = values.as_typed(expected)
    if accepted := _accepted(written.get("accepted")):
        stored["accepted"] = [values.as_typed(answer) for answer in accepted]
    return answers + accepted


def _accepted(given: Any) -> list[Any]:
    answers = given if isinstance(given, (list, tuple)) else [given]
    return [answer for answer in answers if answer is not None and str(answer).strip()]
