"""One case on a page: all that the model and its judges saw and said, attempt by attempt."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..errors import AludelError, NotMeasured
from ..errors.safe_text import plural, redact
from ..gates.sampling import is_error, without
from ..inputs import templates
from ..inputs.values import as_text
from ..metrics.any_of import leaf_results
from ..metrics.structured import compared_fields, source_name
from ..records import Json
from ..records.cases import StoredCase
from ..records.results import Attempt, CaseResult, CheckResult
from ..records.runs import RunPrompt
from . import sentences
from .page import Html, badge, facts, join, preformatted, table, tag, text_block
from .sentences import Detail

MAX_FIELDS = 200


def has_text(case: StoredCase) -> bool:
    """An export may have been written without model text."""
    return not case.is_bare


def _readable(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n\n".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _calls(calls: Sequence[Any]) -> str:
    lines = []
    for call in calls:
        lines.append(f"{call['name']} {as_text(call.get('arguments'))}")
        if "result" in call:
            lines.append(f"  result: {as_text(call['result'])}")
    return "\n".join(lines)


def _reply(reply: Any, output: str | None, of: str = "") -> Iterator[Detail]:
    if output is not None:
        yield f"{of}output", output
    if reply["tool_calls"]:
        yield f"{of}tool calls", _calls(reply["tool_calls"])
    if reply["context"]:
        yield f"{of}context given with the answer", _readable(reply["context"])


@dataclass(frozen=True)
class CaseView:
    """Model text is shown only ``with_text``, and long texts are cut unless they are wanted ``whole``."""

    case: StoredCase
    result: CaseResult
    prompt: RunPrompt
    with_text: bool
    whole: bool = False

    def render(self) -> Html:
        return join([self._facts(), self._blocks(self._question()), *self._attempts()])

    def card(self, title: object) -> Html:
        """For a place beside another answer. Each shows its own question, since that may be what changed."""
        head = tag("p", badge(sentences.mark(self.result)), " ", sentences.reason(self.result))
        return tag("div", tag("h2", title), head, self.render(), class_="card")

    def _blocks(self, details: Iterator[Detail]) -> Html | None:
        if not (self.with_text and has_text(self.case)):
            return None
        return join(text_block(heading, text, self.whole) for heading, text in details)

    def _facts(self) -> Html:
        case, result = self.case, self.result
        found = [f"{case.file}:{case.line}"] if case.line else []
        found += [case.description] if case.description else []
        found += [f"{key}: {as_text(value)}" for key, value in case.metadata.items()]
        found += sentences.measures(result, len(result.get("attempts", ())))
        if result.get("retried_at"):
            found.append(f"retried {plural(result['retry_count'], 'time')}")
        if self.with_text and not has_text(case):
            found.append("exported without inputs and outputs")
        return facts(found)

    def _question(self) -> Iterator[Detail]:
        case, artifacts = self.case, self.result["artifacts"]
        with suppress(AludelError, LookupError, TypeError, AttributeError):  # An export's cases are not checked.
            yield from self._messages(artifacts["rendered_input"] if artifacts else None)
            for name, value in case.variables.items():
                if name != "input":
                    yield f"variable {name}", redact(_readable(value))
        if artifacts and artifacts["documents"]:
            yield "documents", "\n".join(artifacts["documents"])

    def _messages(self, rendered: str | None) -> Iterator[Detail]:
        template, system = self.prompt.get("template", templates.DEFAULT_TEMPLATE), self.prompt.get("system")
        if self.case.turns:  # They stand with each attempt, between its replies.
            messages, last = templates.render_turns(template, system, self.case)[0], None
        elif "template" in self.prompt or "messages" in self.case or rendered is None:
            messages = templates.render_case(template, system, self.case)
            last = max(number for number, message in enumerate(messages) if message["role"] == "user")
        else:
            messages, last = [{"role": "user", "content": rendered}], 0
        for number, message in enumerate(messages):
            if number == last:
                yield "input", rendered or redact(message["content"])
            else:
                said = [message["content"], _calls(message.get("tool_calls", ()))]
                yield f"{message['role']} message", redact("\n".join(filter(None, said)))

    def _attempts(self) -> Iterator[Html]:
        result = self.result
        if "attempts" in result:
            shown = result["sampling"]["representative_attempt"]
            yield join(self._collapsible(one, "Attempt", True) for one in result["attempts"] if one["attempt"] == shown)
            yield join(self._collapsible(one, "Attempt") for one in result["attempts"] if one["attempt"] != shown)
        elif result["status"] != "pending":
            yield self._attempt(result)
        if extra := result.get("confirming_attempts"):
            passed = sum(one["passed"] for one in extra)
            head = tag("summary", f"{plural(len(extra), 'confirming attempt')}, of which {passed} passed")
            yield tag("details", head, tag("div", *(self._collapsible(one, "Attempt") for one in extra)))
        yield join(self._collapsible(one, "Before a retry: attempt") for one in result.get("previous_attempts", ()))

    def _collapsible(self, attempt: Attempt, title: str, is_open: bool = False) -> Html:
        head = tag(
            "summary", badge("error" if is_error(attempt) else attempt["status"]), f" {title} {attempt['attempt']}"
        )
        opened = {"open": ""} if is_open else {}
        return tag("details", head, tag("div", self._attempt(attempt)), class_="attempt", **opened)

    def _attempt(self, attempt: Attempt) -> Html:
        parts = [self._blocks(self._answer(attempt))]
        if attempt["error"]:
            parts.append(tag("p", badge("error"), f" {attempt['error']['type']}: {attempt['error']['message']}"))
        if checks := attempt["assertion_results"]:
            parts += [tag("h3", "Checks"), *map(_check_line, checks)]
        for assertion, check in leaf_results(self.case.assertions, checks):
            if self.with_text:
                parts.append(self._fields(assertion, attempt))
            parts.append(self._blocks(_evidence(assertion, check)))
        return join(parts)

    def _answer(self, attempt: Attempt) -> Iterator[Detail]:
        if artifacts := attempt["artifacts"]:
            for number, turn in enumerate(artifacts.get("turns", ()), 1):
                yield f"turn {number} input", turn["input"]
                yield from _reply(turn, turn["output"], f"turn {number} ")
            if "turns" not in artifacts:
                yield from _reply(artifacts, attempt["output"])
            if artifacts["finish_reason"]:
                yield "finish reason", artifacts["finish_reason"]
        if self.case.expected is not None:
            yield "expected", as_text(self.case.expected)
        if self.case.accepted:
            yield "also accepted", _readable(self.case.accepted)
        if attempt["metadata"]:
            yield "metadata of the answer", _readable(attempt["metadata"])
        if attempt["error"] and (detail := attempt["error"].get("detail")):
            yield "detail of the error", detail

    def _fields(self, assertion: Json, attempt: Attempt) -> Html | None:
        with suppress(NotMeasured):
            compared = compared_fields(assertion, attempt["output"], attempt["metadata"])
            if found := sorted(compared, key=lambda field: field[3]):
                rows = [
                    (
                        badge("match" if same else "differs"),
                        path,
                        *(preformatted(one, self.whole) for one in (want, got)),
                    )
                    for path, want, got, same in found[: None if self.whole else MAX_FIELDS]
                ]
                more = f" (the first {len(rows)} of {len(found):,})" if len(found) > len(rows) else ""
                fields = table(("Status", "Field", "Expected", source_name(assertion)), rows)
                return tag("div", tag("h3", f"Fields{more}"), fields, class_="fields")
        return None


def _check_line(check: CheckResult) -> Html:
    name = sentences.metric(check)
    if "provider" in check["evaluator"]:
        name += f", by {check['evaluator']['provider']}"
    return tag("p", badge(sentences.check_status(check)), f" {name} (score {check['score']:.1f}): {check['reason']}")


def _evidence(assertion: Json, check: CheckResult) -> Iterator[Detail]:
    """What a check found; and, if it did not pass, all that it wanted."""
    name, found = sentences.metric(check), check["metadata"]
    wanted = without(assertion, "type", "id", "turn", "provider", "as_answer", *found.keys() & {"rubric", "template"})
    if wanted and not check["passed"]:
        yield f"settings of {name}", "\n".join(f"{key}: {as_text(value)}" for key, value in wanted.items())
    for key in ("rubric", "reasoning"):
        if found.get(key):
            yield f"{key} of {name}", _readable(found[key])
    if rest := {key: value for key, value in without(found, "rubric", "reasoning").items() if value is not None}:
        yield f"metadata of {name}", "\n".join(f"{key}: {as_text(value)}" for key, value in rest.items())
    if "error" in check["evaluator"] and (detail := check["evaluator"]["error"].get("detail")):
        yield f"error of {name}", detail


def side_by_side(*cards: Html) -> Html:
    return tag("div", *cards, class_="grid wide")
