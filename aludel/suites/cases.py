"""Turn a case as someone wrote it into the checked, self-contained form that is stored and run."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

from ..core import Json, templates, values
from ..core.errors import AludelError, invalid
from ..core.safe_text import quote, set_keys
from ..files.source import placed
from ..metrics.base import Check
from ..metrics.checking import read_check
from ..metrics.judges import MAX_TURNS
from ..providers import import_paths, recorded
from ..providers.digests import without_mark
from ..providers.documents import TEXT, read_document
from ..providers.readers.messages import Message
from ..providers.redaction import refuse_keys
from ..records.cases import Case, StoredCase, StoredDocument, generated_id
from ..records.ids import IdMap
from . import logs
from .assertions import AssertionBuilder
from .messages import as_conversation, parse_messages, store_messages

KEYS = tuple(field.name for field in fields(Case) if field.name not in recorded.KEYS)

_TURN_KEYS = ("input", "expected", "accepted", "assertions")
_folder_of = lru_cache(maxsize=1)(os.path.dirname)  # It is the same for each row of a table.
# How a column says that a case is no known failure.
_NO_FAILURE = "false f no n 0 none null nil nan na off ok okay good fine pass passed passes passing works fixed done"


@dataclass(frozen=True)
class _Turn:
    """One turn of a conversation that a case holds."""

    text: str
    stored: Json
    answers: list[Any]
    assertions: list[Any]  # As they are written.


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
        self.assertions, self.is_log, self.is_labelled = assertions, is_log, is_labelled
        self._keep, self._quotes_input = keep, quotes_input
        self.remarks: list[str] = []  # What the user should be told about how the tables were read.
        self.keys = set_keys()  # The API keys in the environment, which no case may hold.
        self._seen = IdMap()  # The line of each case by its id, or 0.
        self._repeats: dict[str, int] = {}
        self._unchecked: AludelError | None = None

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
        """A case from a table's row, whose keys the table has already checked."""
        return self._build(row, file, row.line, in_a_table=True)

    def _build(self, given: Mapping[str, Any], file: str | None, line: int | None, in_a_table: bool) -> StoredCase:
        """Check a case and give it its stored form."""
        raw = {key: value for key, value in given.items() if value is not None}
        exported, folder = is_exported(given), _folder_of(file or "")
        self._refuse_misplaced_checks(raw)
        if "user" in raw or "max_turns" in raw:
            _give_user_a_turn(raw)
        if self.is_log:
            parsed, is_data = self._take_messages(raw, are_data=not exported)
            logged = logs.take_answer(raw, parsed)
            messages = store_messages(parsed, is_data=is_data) if parsed else None
        else:
            messages, logged = self._messages_to_send(raw, exported), {}

        variables = _read_variables(raw)
        case: Json = {"id": None, "variables": variables}
        turns = _read_turns(raw, variables, exported) if "turns" in raw else []
        if messages is not None:
            case["messages"] = messages if turns else _append_input(messages, variables, self.is_log)
        if turns:
            case["turns"] = [turn.stored for turn in turns]
        if "documents" in raw:
            case["documents"] = [self._store_document(path, folder) for path in values.one_or_many(raw["documents"])]
        case["id"] = self._assign_id(raw, case, logged, line, in_a_table)
        for name, value in raw.get("others", {}).items():
            variables.setdefault(name, values.as_typed(value))

        answers = _read_answers(raw, case)
        case["metadata"] = _read_pairs(raw, "metadata")
        case["assertions"] = self._build_checks(raw, turns, variables, answers, folder, exported, case["metadata"])
        if not case["assertions"]:
            self._note_unchecked(case["id"], file, line)
        if "description" in raw and (description := read_description(raw["description"])):
            case["description"] = description
        if "known_failure" in raw and (reason := _read_known_failure(raw["known_failure"])):
            case["known_failure"] = reason
        if self.is_labelled:
            case["label"] = _read_label(raw.get("label"))
        if logged:
            case["recorded"] = logged
        built = StoredCase(**case, file=file, line=line)
        if self.keys:
            refuse_keys(built.to_json() | {"file": None}, self.keys, "the case")
        return built

    def _build_checks(
        self,
        raw: Json,
        turns: list[_Turn],
        variables: Json,
        answers: list[Any],
        folder: str,
        exported: bool,
        metadata: Json,
    ) -> list[Check]:
        """All the checks of a case: those of its turns, the suite's, its own, and the one that ``expected`` implies."""
        own = values.sequence(raw.get("assertions", []), "'assertions'")
        checks = []
        for number, turn in enumerate(turns, 1):
            variables = {**variables, "input": turn.text}  # The last one stays, for the case's own checks.
            right = [] if exported else turn.answers
            checks += self.assertions.of_a_turn(number, turn.assertions, variables, right, folder)
        if self.is_labelled and self.assertions.shared:
            checks = self.assertions.of_the_suite(variables, answers, metadata)
        elif exported and own:
            checks = self.assertions.rebuild(own, variables, answers, metadata)
        else:
            checks += self.assertions.build(own, raw.get("assertion"), variables, answers, folder, metadata)
        if not (checks or self.assertions.where_keys):
            hint = "give the case an 'expected' or some 'assertions', or use --check"
            raise invalid(f"there is nothing to check; {hint}.")
        if "user" in raw and checks:
            written = {"type": "simulated_user", "value": raw["user"], "max_turns": raw.get("max_turns", 8)}
            checks.append(read_check(written).bind(variables))
        return checks

    def _note_unchecked(self, case_id: str, file: str | None, line: int | None) -> None:
        """Keep the refusal of a case that no ``where`` matches for the end, as a mistyped one may be to blame."""
        if self._unchecked is None:
            hint = "correct its metadata, or give it an 'expected' or some 'assertions'"
            error = invalid(f"there is nothing to check, as no 'where' matches it; {hint}.")
            self._unchecked = placed(error, file, line, f"case {quote(case_id)}")

    def finish(self) -> None:
        """After the last case: refuse a check that no case got, and a case that got no check."""
        self.assertions.refuse_unmatched()
        if self._unchecked:
            raise self._unchecked

    def _refuse_misplaced_checks(self, raw: Json) -> None:
        """Refuse a check that is indented under metadata or variables, which take any key and would hide it."""
        for holder in ("metadata", "variables"):
            if not isinstance(raw.get(holder), values.Located):
                continue
            for key in ("expected", "assertions"):
                if key in raw[holder] and key not in raw and key not in templates.names([raw, self.assertions.shared]):
                    message = f"'{key}' is under '{holder}', where it checks nothing; indent it as 'input' is."
                    raise invalid(message, raw[holder], key)

    def _messages_to_send(self, raw: Json, exported: bool) -> list[Json] | None:
        """For a case that is to be answered: its messages, if it has any."""
        parsed, is_data = self._take_messages(raw, are_data=False)
        messages = None if parsed is None else store_messages(parsed, is_data=is_data)
        were_logged = "output" in raw.get("others", ())
        if messages and "messages" in raw and not (were_logged or exported):
            templates.refuse_foreign_syntax([message["content"] for message in messages], "a message")
        if not self._quotes_input:
            _refuse_questions(raw.get("input"))
        return messages

    def _take_messages(self, raw: Json, are_data: bool) -> tuple[list[Message] | None, bool]:
        """The case's messages, and whether they are data. An input that is a conversation is removed from the case."""
        if "messages" in raw:
            return parse_messages(raw["messages"], is_data=are_data), are_data
        if not self._quotes_input and (chat := as_conversation(raw.get("input"))):
            del raw["input"]
            return parse_messages(chat, is_data=True), True
        return None, False

    def _store_document(self, given: Any, folder: str) -> StoredDocument:
        if isinstance(given, Mapping) and "digest" in given:  # From an export, whose paths start where its run did.
            given, folder = given.get("path", given.get("name")), ""
        path = os.path.join(folder, values.path(given, "a document's path"))
        document = read_document(path)
        if document.media_type == TEXT:
            refuse_keys(document.data.decode(), self.keys, f"the document {quote(document.name)}")
        key, path = self._keep(document.data), import_paths.relative(path)
        return StoredDocument(name=document.name, media_type=document.media_type, digest=key, path=path)

    def _assign_id(self, raw: Json, case: Json, logged: Json, line: int | None, in_a_table: bool) -> str:
        """The case's own id, or else a digest of its input. A table may repeat an input; its rows are numbered.

        A logged case with no input goes by what it does have, so that its id does not depend on its position.
        """
        if "id" in raw:
            case_id = values.label(raw["id"], "a case's 'id'")
        else:
            texts = {name.casefold(): values.as_text(value) for name, value in case["variables"].items()}
            documents = [{key: one[key] for key in one if key != "path"} for one in case.get("documents", ())]
            turns = [turn["input"] for turn in case.get("turns", ())]
            content = [texts, case.get("messages"), documents or None, *turns, *values.one_or_many(raw.get("user", []))]
            has_no_input = self.is_log and not any(content)
            if has_no_input:
                calls = [without_mark(call) for call in logged.get("tool_calls", ())]
                content = [logged.get("output"), values.as_text(raw.get("expected")), calls or None]
            case_id = generated_id(content)
            if (in_a_table or has_no_input) and self._seen.get(case_id) is not None:
                self._repeats[case_id] = self._repeats.get(case_id, 1) + 1
                case_id += f"-{self._repeats[case_id]}"
        if not self._seen.add(case_id, line or 0):
            earlier = self._seen.get(case_id)
            first = f"the case on line {earlier}" if earlier else "an earlier case"
            if "id" in raw:
                raise invalid(f"duplicate id: {first} is also called {quote(case_id)}; give each case its own id.")
            raise invalid(f"duplicate case: {first} has the same input; remove one, or give each an id.")
        return case_id


def is_exported(case: Mapping[str, Any]) -> bool:
    """Whether this is the ``test_case`` of an export, whose assertions are already filled and complete."""
    return "variables" in case and "assertions" in case and ("line" in case or "file" in case)


def _give_user_a_turn(raw: Json) -> None:
    """A conversation with a simulated user is stored with one turn: its ``input``, or else no text."""
    if "user" not in raw:
        raise invalid("'max_turns' goes with 'user', the brief for a simulated user; add that, or remove it.")
    if "turns" in raw:
        raise invalid("a case has either 'user' or 'turns'; give a simulated user's first message as 'input'.")
    values.string(raw["user"], "'user'")
    raw["turns"] = [templates.literal(values.as_text(raw.pop("input", "")))]


def _read_turns(raw: Json, variables: Json, exported: bool) -> list[_Turn]:
    if "input" in variables:
        raise invalid("this case cannot have 'turns' as well; make the 'input' its first turn.", raw, "turns")
    turns = []
    for given in values.sequence(raw["turns"], "'turns'"):
        turn = {"input": given} if isinstance(given, str) else values.mapping(given, "a turn", _TURN_KEYS)
        text = values.string(values.words(turn.get("input")), "each turn's 'input'")
        if not exported:
            templates.refuse_foreign_syntax(text, "a turn's 'input'")
            text = templates.fill(text, variables)
        stored = {"input": text}
        written = values.sequence(turn.get("assertions") or [], "a turn's 'assertions'")
        turns.append(_Turn(text, stored, _read_answers(turn, stored), written))
    if not 1 <= len(turns) <= MAX_TURNS:
        raise invalid(f"'turns' must have 1 to {MAX_TURNS} turns.")
    return turns


def _refuse_questions(given: Any) -> None:
    """Refuse an input that may be meant as a conversation: a list of texts or mappings. Numbers are just data."""
    if isinstance(given, (list, tuple)) and any(isinstance(item, (str, dict)) for item in values.as_data(given)):
        hint = "to ask one after another, write 'turns'; to send it as JSON, put 'input' under 'variables'"
        raise invalid(f"'input' is a list, but not of messages with a 'role' and 'content'; {hint}.")


def _read_pairs(raw: Json, key: str) -> Json:
    """A case's ``variables`` or ``metadata``."""
    if key not in raw:
        return {}
    return {values.as_text(name): values.as_typed(one) for name, one in values.mapping(raw[key], f"'{key}'").items()}


def _read_variables(raw: Json) -> Json:
    variables, given = _read_pairs(raw, "variables"), raw.get("input")
    if given is not None:
        if "input" in variables:
            raise invalid("'input' is given twice, also under 'variables'; keep one.")
        variables["input"] = values.as_data(given) if isinstance(given, (list, Mapping)) else values.as_text(given)
    return variables


def _append_input(messages: list[Json], variables: Json, is_log: bool) -> list[Json]:
    """The conversation, with the case's input as its last turn if it does not end with the user."""
    is_open = bool(messages) and messages[-1]["role"] != "user"
    if is_open and "input" in variables and "input" not in templates.names(messages):
        messages.append({"role": "user", "content": templates.DEFAULT_TEMPLATE})
    if not is_log and not any(message["role"] == "user" for message in messages):
        raise invalid("'messages' has no message with the role 'user'; add one.")
    return messages


def read_description(given: Any) -> str:
    if isinstance(given, (Mapping, list, tuple)):
        raise invalid("'description' must be text.")
    return "" if given is None else values.as_text(given).strip()


def _read_label(given: Any) -> bool:
    word = values.as_text(given).strip().lower().removesuffix(".0")  # pandas writes 1.0.
    if word in ("true", "yes", "pass", "1"):
        return True
    if word in ("false", "no", "fail", "0"):
        return False
    hint = "if it is in another column, name that with --column NAME=label" if given is None else "correct it"
    raise invalid(f"each case needs a 'label' of true or false, yes or no, pass or fail, or 1 or 0; {hint}.")


def _read_known_failure(given: Any) -> str | None:
    reason = " ".join(values.as_text(given).split())
    word = re.sub(r"\W", "", reason.lower().removesuffix(".0"))
    if not word or word in _NO_FAILURE.split():
        return None
    if not isinstance(given, str) or word in ("true", "yes", "y", "x", "1"):
        raise invalid("'known_failure' must be text that says why the case fails.")
    return reason


def _read_answers(written: Mapping[str, Any], stored: Json) -> list[Any]:
    """The right answers of a case or a turn, which are also put into its ``stored`` form."""
    expected = written.get("expected")
    answers = [] if expected is None or (isinstance(expected, str) and not expected.strip()) else [expected]
    if answers:
        stored["expected"] = values.as_typed(expected)
    if written.get("accepted") in (None, []):
        return answers
    accepted = [one for one in values.one_or_many(written["accepted"]) if one is not None and str(one).strip()]
    if accepted:
        stored["accepted"] = [values.as_typed(answer) for answer in accepted]
    return answers + accepted
