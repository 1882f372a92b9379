"""One case on a page: all that the model and its judges saw and said, attempt by attempt."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..core import Json, templates
from ..core.errors import AludelError
from ..core.results import CheckResult
from ..core.safe_text import plural, redact
from ..core.values import as_text
from ..gates.sampling import without
from ..metrics import messages
from ..metrics.base import Check
from ..metrics.checking import from_json
from ..metrics.judges.positions import pairs_in
from ..metrics.messages import Detail
from ..metrics.scoring import leaf_results
from ..metrics.structured import MAX_FIELDS, compared_fields
from ..records import rendering
from ..records.cases import StoredCase
from ..records.results import Artifacts, Attempt, CaseResult, Turn
from ..records.runs import RunPrompt
from ..reports import sentences
from .page import Html, badge, facts, join, note, preformatted, table, tag, text_block

_SHOWN_APART = {"json_field": ["fields"], "json_deep_compare": ["fields", "score_details"], "preference": ["choices"]}
Checked = tuple[Check, CheckResult]  # An assertion, and its result.


def _format_value(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n\n".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _format_pairs(values: Mapping[str, Any]) -> list[str]:
    return [f"{key}: {as_text(value)}" for key, value in values.items()]


def _format_calls(calls: Sequence[Any]) -> str:
    lines = []
    for call in calls:
        lines.append(f"{call['name']} {as_text(call.get('arguments'))}")
        if "result" in call:
            lines.append(f"  result: {as_text(call['result'])}")
    return "\n".join(lines)


def _passages(context: Any) -> Iterator[Detail]:
    """Each passage under its rank."""
    if not (context and isinstance(context, list)):
        yield "context", _format_value(context) if context else "none"
        return
    for rank, passage in enumerate(context, 1):
        heading = f"context, passage {rank} of {len(context)}"
        if isinstance(passage, dict) and isinstance(passage.get("text"), str):
            yield ", ".join([heading, *_format_pairs(without(passage, "text"))]), passage["text"]
        else:
            yield heading, _format_value(passage)


def _reply(reply: Artifacts | Turn, output: str | None, checks: Sequence[Checked]) -> Iterator[Detail]:
    if reply.produced:
        yield from messages.other_messages(reply.produced.messages, output)
    if output is not None:
        yield "output", output
    leaves = leaf_results([assertion for assertion, _ in checks], [check for _, check in checks])
    were_looked_for = any(one.reads_tool_calls and check.is_measured for one, check in leaves)
    if reply.tool_calls or reply.tools_reported or were_looked_for:
        yield "tool calls", _format_calls(reply.tool_calls) or "none"
    if reply.context is not None:
        yield from _passages(reply.context)


@dataclass(frozen=True)
class CaseView:
    """Model text is shown only ``with_text``, and is never cut."""

    case: StoredCase
    result: CaseResult
    prompt: RunPrompt
    with_text: bool

    def render(self) -> Html:
        return join([self._facts(), self._blocks(self._question()), *self._attempts()])

    def card(self, title: object) -> Html:
        """Render the case to stand beside another answer. Each card shows its question, which may have changed."""
        head = tag("p", badge(sentences.mark(self.result)), " ", sentences.reason(self.result))
        return tag("div", tag("h2", title), head, self.render(), class_="card")

    def _blocks(self, details: Iterable[Detail]) -> Html | None:
        if self.case.is_bare or not self.with_text:
            return None
        return join(text_block(heading, text) for heading, text in details)

    def _facts(self) -> Html:
        case, result = self.case, self.result
        found = [f"{case.file}:{case.line}"] if case.line else []
        found += [case.description] if case.description else []
        found += _format_pairs(case.metadata)
        found += sentences.measures(result, len(result.attempts or ()))
        if result.retried_at:
            found.append(f"retried {plural(result.retry_count, 'time')}")
        if self.with_text and case.is_bare:
            found.append("exported without inputs and outputs")
        return facts(found)

    def _question(self) -> Iterator[Detail]:
        case, artifacts = self.case, self.result.artifacts
        with suppress(AludelError, LookupError, TypeError, AttributeError):  # An export's cases are not checked.
            yield from self._messages(artifacts.rendered_input if artifacts else None)
            for name, value in case.variables.items():
                if name != "input":
                    yield f"variable {name}", redact(_format_value(value))
        if artifacts and artifacts.documents:
            yield "documents", "\n".join(artifacts.documents)

    def _messages(self, rendered: str | None) -> Iterator[Detail]:
        template, system = self.prompt.template, self.prompt.system
        if self.case.turns:  # They stand with each attempt, between its replies.
            messages, last = rendering.render_turns(template, system, self.case)[0], None
        elif self.prompt.name or self.case.messages or rendered is None:
            messages = rendering.render_case(template, system, self.case)
            last = max(number for number, message in enumerate(messages) if message["role"] == "user")
        else:
            messages, last = [{"role": "user", "content": rendered}], 0
        for number, message in enumerate(messages):
            if number == last:
                yield "input", rendered or redact(message["content"])
            else:
                said = [message["content"], _format_calls(message.get("tool_calls", ()))]
                yield f"{message['role']} message", redact("\n".join(filter(None, said)))

    def _attempts(self) -> Iterator[Html]:
        result = self.result
        if result.sampling and result.attempts is not None:
            shown = result.sampling.representative_attempt
            yield join(self._collapsible(one, "Attempt", one.attempt == shown) for one in result.attempts)
        elif result.status != "pending":
            yield self._attempt(result)
        if extra := result.confirming_attempts:
            passed = sum(one.passed for one in extra)
            head = tag("summary", f"{plural(len(extra), 'confirming attempt')}, of which {passed} passed")
            yield tag("details", head, tag("div", *(self._collapsible(one, "Attempt") for one in extra)))
        yield join(self._collapsible(one, "Before a retry: attempt") for one in (result.previous_attempts or ()))

    def _collapsible(self, attempt: Attempt, title: str, is_open: bool = False) -> Html:
        head = tag("summary", badge("error" if attempt.is_error else attempt.status), f" {title} {attempt.attempt}")
        opened = {"open": ""} if is_open else {}
        return tag("details", head, tag("div", self._attempt(attempt)), class_="attempt", **opened)

    def _attempt(self, attempt: Attempt) -> Html:
        artifacts, error = attempt.artifacts, attempt.error
        checks = list(zip(self.case.assertions, attempt.assertion_results, strict=False))
        parts: list[Html | None] = []
        if artifacts and (turns := artifacts.turns):
            for number, turn in enumerate(turns, 1):
                its = [one for one in checks if one[1].turn == number]
                parts.append(self._turn(number, turn, its, bool(error) and number == len(turns)))
            checks = [one for one in checks if not 1 <= (one[1].turn or 0) <= len(turns)]
        elif artifacts:
            parts.append(self._blocks(_reply(artifacts, attempt.output, checks)))
        parts.append(self._blocks(self._attempt_details(attempt)))
        if error:
            parts.append(tag("p", badge("error"), f" {error.type}: {error.message}"))
        return join([*parts, self._checks(checks)])

    def _turn(self, number: int, turn: Turn, checks: Sequence[Checked], has_errored: bool) -> Html:
        statuses = {sentences.check_status(check) for _, check in checks} | ({"error"} if has_errored else set())
        worst = next((badge(status) for status in ("error", "failed", "passed") if status in statuses), None)
        said = [("input", turn.input), *_reply(turn, turn.output, checks)]
        texts = self._blocks((f"turn {number} {heading}", text) for heading, text in said)
        return tag("div", tag("p", f"Turn {number} ", worst), texts, self._checks(checks), class_="turn")

    def _attempt_details(self, attempt: Attempt) -> Iterator[Detail]:
        if attempt.artifacts and attempt.artifacts.finish_reason:
            yield "finish reason", attempt.artifacts.finish_reason
        if self.case.expected is not None:
            yield "expected", as_text(self.case.expected)
        if self.case.accepted:
            yield "also accepted", _format_value(self.case.accepted)
        if attempt.metadata:
            yield "metadata of the answer", _format_value(attempt.metadata)
        if attempt.error and (detail := attempt.error.detail):
            yield "detail of the error", detail

    def _checks(self, checks: Sequence[Checked]) -> Html | None:
        return join([tag("h3", "Checks"), *(self._check(*one) for one in checks)]) if checks else None

    def _check(self, assertion: Check, check: CheckResult) -> Html:
        """A check's verdict, over what it found."""
        if results := check.inner:
            # An export may have left out the inner checks.
            inner = assertion.inner or [from_json({"type": one.type}) for one in results]
            parts = [self._check(*one) for one in zip(inner, results, strict=False)]
            if len(inner) > len(results):
                parts.append(note(f"{plural(len(inner) - len(results), 'more check')} not needed"))
            return join([_check_line(check, ""), tag("div", *parts, class_="inner")])
        fields = _fields(assertion, check) if self.with_text else None
        evidence = self._blocks(_evidence(self._fill_placeholders(assertion), check))
        return join([_check_line(check, f": {check.reason}"), _choices(check), fields, evidence])

    def _fill_placeholders(self, assertion: Check) -> Json:
        """A check on tools is stored with the placeholders of its arguments, which it fills as it runs."""
        stored = assertion.to_json()
        with suppress(AludelError):
            for key in stored.keys() & ("arguments", "calls") if assertion.reads_tool_calls else ():
                stored[key] = templates.fill(stored[key], self.case.variables, redact)
        return stored


def _check_line(check: CheckResult, ending: str) -> Html:
    name = messages.title(check)
    if check.evaluator.provider:
        name += f", by {check.evaluator.provider}"
    return tag("p", badge(sentences.check_status(check)), f" {name} (score {check.score:.1f}){ending}")


def _choices(check: CheckResult) -> Html:
    """Both verdicts of a judge that chose between two texts."""
    lines = []
    for _, choices in pairs_in([check]):
        for place, choice in zip(("first", "second"), choices, strict=False):
            winner = "neither" if choice == "tie" else "the output" if choice == place else "the expected text"
            lines.append(tag("p", f"With the output {place}, the judge chose {winner}.", class_="inner"))
    return join(lines)


def _fields(assertion: Check, check: CheckResult) -> Html | None:
    """The table of what a JSON check compared. For a negated one, a match is nothing good."""
    rows = []
    for field in compared_fields(check):
        word = "match" if field["matched"] else "differs"
        status: str = word if assertion.negate else badge(word)
        if assertion.negate and field["matched"] and not check.passed:
            status = badge("forbidden match")
        texts = ("(absent)" if field[key] is None else str(field[key]) for key in ("expected", "actual"))
        rows.append((status, field["path"], *map(preformatted, texts)))
    if not rows:
        return None
    heading = f"Fields (the first {MAX_FIELDS})" if len(rows) == MAX_FIELDS else "Fields"
    expected = "Forbidden" if assertion.negate else "Expected"
    actual = "Metadata" if assertion.reads_metadata else "Output"
    return tag("div", tag("h3", heading), table(("Status", "Field", expected, actual), rows), class_="fields")


def _evidence(assertion: Json, check: CheckResult) -> Iterator[Detail]:
    """Yield what a check found and, if it did not pass, its settings."""
    name, found = messages.title(check), check.metadata
    wanted = without(assertion, "type", "id", "turn", "provider", *found.keys() & {"rubric", "template"})
    if wanted and not check.passed:
        yield f"settings of {name}", "\n".join(_format_pairs(wanted))
    for key in ("rubric", "reasoning"):
        if found.get(key):
            yield f"{key} of {name}", _format_value(found[key])
    shown = without(found, "rubric", "reasoning", *_SHOWN_APART.get(check.type, ()))
    if rest := {key: value for key, value in shown.items() if value is not None}:
        yield f"metadata of {name}", "\n".join(_format_pairs(rest))
    if check.evaluator.error and (detail := check.evaluator.error.detail):
        yield f"error of {name}", detail


def side_by_side(*cards: Html) -> Html:
    return tag("div", *cards, class_="grid wide")
