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
from ..metrics.base import Check, leaves
from ..metrics.judges.positions import pairs_in
from ..metrics.messages import Detail
from ..metrics.scoring import leaf_results
from ..metrics.structured import MAX_FIELDS, compared_fields
from ..records import rendering
from ..records.cases import StoredCase, check_from_json
from ..records.results import Artifacts, Attempt, CaseResult, Turn
from ..records.runs import RunPrompt
from ..reports import sentences
from .faults import Checked, Fault, find_faults, find_forbidden
from .page import Html, Span, badge, facts, join, note, preformatted, table, tag, text_block

_SHOWN_APART = {"json_field": ["fields"], "json_deep_compare": ["fields", "score_details"], "preference": ["choices"]}


def _format_value(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n\n".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _format_pairs(values: Mapping[str, Any]) -> list[str]:
    return [f"{key}: {as_text(value)}" for key, value in values.items()]


def _format_call(call: Any) -> str:
    if not isinstance(call, dict):  # An export's messages are not validated.
        return as_text(call)
    line = f"{call.get('name')} {as_text(call.get('arguments'))}"
    return f"{line}\n   result: {as_text(call['result'])}" if "result" in call else line


def _all_have(items: Any, key: str) -> bool:
    return isinstance(items, (list, tuple)) and all(isinstance(item, dict) and key in item for item in items)


def _get_calls(message: Json) -> list[Any]:
    calls = message.get("tool_calls")
    return calls if isinstance(calls, list) else []


def _render_calls(heading: str, calls: Sequence[Any], first: int, faults: Sequence[Fault]) -> Html:
    """Render tool calls, numbered from ``first``, with those at fault marked."""
    at_fault = {number for fault in faults for number in fault.calls}
    text = ""
    marked: list[Span] = []
    for number, call in enumerate(calls, first):
        line = f"{number}. {_format_call(call)}"
        if number in at_fault:
            marked.append((len(text), len(text) + len(line.partition("\n")[0])))
        text += line + "\n"
    return text_block(heading, text[:-1] or "none", marked, bool(marked))


def _list_passages(context: Any) -> Iterator[Detail]:
    """Yield each retrieved passage, with its rank in the heading."""
    if not (context and isinstance(context, list)):
        yield "context", _format_value(context) if context else "none"
        return
    for rank, passage in enumerate(context, 1):
        heading = f"context, passage {rank} of {len(context)}"
        if isinstance(passage, dict) and isinstance(passage.get("text"), str):
            yield ", ".join([heading, *_format_pairs(without(passage, "text"))]), passage["text"]
        else:
            yield heading, _format_value(passage)


def _render_reply(
    reply: Artifacts | Turn,
    output: str | None,
    checks: Sequence[Checked],
    faults: Sequence[Fault],
    prefix: str = "",
    first_call: int = 1,
) -> Iterator[Html]:
    """Render all that an app produced for one input, in order. ``prefix`` starts each heading."""
    said = reply.produced.messages if reply.produced else []
    texts = [as_text(message.get("content") or "") for message in said]
    of_output = max((number for number, text in enumerate(texts, 1) if text and text == output), default=None)
    # The provider may have read the calls from another place than the messages. Checks see only those.
    has_calls_inside = 0 < len(reply.tool_calls) == sum(len(_get_calls(message)) for message in said)
    shown_calls = 0
    for number, (message, text) in enumerate(zip(said, texts, strict=True), 1):
        name, count = f"{prefix}message {number} of {len(said)}", len(_get_calls(message)) if has_calls_inside else 0
        if text or not count:
            its = [one for one in faults if one.in_text and (one.message or of_output) == number]
            heading = f"{name}, the output" if number == of_output else name
            yield text_block(heading, text, find_forbidden(faults, text), bool(its))
        if count:
            calls = reply.tool_calls[shown_calls : shown_calls + count]
            yield _render_calls(f"{name}, tool calls", calls, first_call + shown_calls, faults)
            shown_calls += count
    if output is not None and not of_output:
        is_at_fault = bool(said) and any(one.in_text and not one.message for one in faults)
        yield text_block(f"{prefix}output", output, find_forbidden(faults, output), is_at_fault)
    made = leaf_results([assertion for assertion, _ in checks], [check for _, check in checks])
    were_looked_for = any(one.reads_tool_calls and check.is_measured for one, check in made)
    if not has_calls_inside and (reply.tool_calls or (reply.tools_reported and not prefix) or were_looked_for):
        yield _render_calls(f"{prefix}tool calls", reply.tool_calls, first_call, faults)
    if reply.context is not None:
        yield from (text_block(prefix + heading, text) for heading, text in _list_passages(reply.context))


@dataclass(frozen=True)
class CaseView:
    """Renders one case and its result. Model text is shown only if ``with_text`` is set, and is never cut."""

    case: StoredCase
    result: CaseResult
    prompt: RunPrompt
    with_text: bool

    def render(self) -> Html:
        return join([self._render_facts(), self._render_details(self._list_inputs()), *self._render_attempts()])

    def card(self, title: object) -> Html:
        """Render the case to stand beside another answer. Each card shows its question, which may have changed."""
        head = tag("p", badge(sentences.mark(self.result)), " ", sentences.reason(self.result))
        return tag("div", tag("h2", title), head, self.render(), class_="card")

    def _join_model_text(self, blocks: Iterable[Html]) -> Html | None:
        return join(blocks) if self.with_text and not self.case.is_bare else None

    def _render_details(self, details: Iterable[Detail]) -> Html | None:
        return self._join_model_text(text_block(heading, text) for heading, text in details)

    def _render_facts(self) -> Html:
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

    def _list_inputs(self) -> Iterator[Detail]:
        case, artifacts = self.case, self.result.artifacts
        if (user := case.simulated_user) and "value" in user.keys:
            yield "brief of the simulated user", redact(as_text(user.keys["value"]))
        yield from self._list_messages(artifacts.rendered_input if artifacts else None)
        for name, value in case.variables.items():
            if name != "input":
                yield f"variable {name}", redact(_format_value(value))
        if artifacts and artifacts.documents:
            yield "documents", "\n".join(artifacts.documents)

    def _list_messages(self, rendered: str | None) -> Iterator[Detail]:
        said = self._rebuild_messages(rendered)
        users = [number for number, message in enumerate(said) if message.get("role") == "user"]
        last = users[-1] if users and not self.case.turns else None  # Turns stand with each attempt.
        for number, message in enumerate(said):
            content = as_text(message.get("content") or "")
            if number == last:
                yield "input", rendered or redact(content)
            else:
                lines = [content, *map(_format_call, _get_calls(message))]
                yield f"{message.get('role')} message", redact("\n".join(filter(None, lines)))

    def _rebuild_messages(self, rendered: str | None) -> Sequence[Json]:
        """Rebuild the messages that were sent before any turns. If that is not possible, use the stored ones."""
        case, template, system = self.case, self.prompt.template, self.prompt.system
        stored = case.messages or ([] if case.turns or rendered is None else [{"role": "user", "content": rendered}])
        if not (_all_have(case.messages, "content") and _all_have(case.turns, "input")):  # An export may have anything.
            return [] if rendered is None else [{"role": "user", "content": rendered}]
        if not (self.prompt.name or case.messages or rendered is None):  # An export has no template.
            return stored
        try:
            if case.turns:
                return rendering.render_turns(template, system, case)[0]
            return rendering.render_case(template, system, case)
        except AludelError:  # A placeholder has no variable.
            return stored

    def _render_attempts(self) -> Iterator[Html]:
        result = self.result
        if result.sampling and result.attempts is not None:
            shown = result.sampling.representative_attempt
            yield join(self._fold_attempt(one, "Attempt", one.attempt == shown) for one in result.attempts)
        elif result.status != "pending":
            yield self._render_attempt(result)
        if extra := result.confirming_attempts:
            passed = sum(one.passed for one in extra)
            head = tag("summary", f"{plural(len(extra), 'confirming attempt')}, of which {passed} passed")
            yield tag("details", head, tag("div", *(self._fold_attempt(one, "Attempt") for one in extra)))
        yield join(self._fold_attempt(one, "Before a retry: attempt") for one in (result.previous_attempts or ()))

    def _fold_attempt(self, attempt: Attempt, title: str, is_open: bool = False) -> Html:
        head = tag("summary", badge("error" if attempt.is_error else attempt.status), f" {title} {attempt.attempt}")
        opened = {"open": ""} if is_open else {}
        return tag("details", head, tag("div", self._render_attempt(attempt)), class_="attempt", **opened)

    def _render_attempt(self, attempt: Attempt) -> Html:
        artifacts, error = attempt.artifacts, attempt.error
        checks = list(zip(self.case.assertions, attempt.assertion_results, strict=False))
        faults = find_faults(self.case, attempt)
        parts: list[Html | None] = []
        if artifacts and (turns := artifacts.turns):
            first_call = 1
            for number, turn in enumerate(turns, 1):
                its = [one for one in checks if one[1].turn == number]
                errored = bool(error) and number == len(turns)
                parts.append(self._render_turn(number, turn, its, faults, first_call, errored))
                first_call += len(turn.tool_calls)
            checks = [one for one in checks if not 1 <= (one[1].turn or 0) <= len(turns)]
        elif artifacts:
            parts.append(self._join_model_text(_render_reply(artifacts, attempt.output, checks, faults)))
        parts.append(self._render_details(self._list_details(attempt)))
        if error:
            parts.append(tag("p", badge("error"), f" {error.type}: {error.message}"))
        return join([*parts, self._render_checks(checks, faults)])

    def _render_turn(
        self, number: int, turn: Turn, checks: Sequence[Checked], faults: list[Fault], first_call: int, errored: bool
    ) -> Html:
        its = [fault for fault in faults if fault.turn == number]
        statuses = {sentences.check_status(check) for _, check in checks}
        statuses |= {status for status, applies in (("failed", its), ("error", errored)) if applies}
        worst = next((badge(status) for status in ("error", "failed", "passed") if status in statuses), None)
        names = ", ".join(dict.fromkeys(fault.result.label for fault in its))
        head = tag("p", f"Turn {number} ", worst, f" {names}" if names else None)
        prefix = f"turn {number} "
        said = self._render_details([(f"{prefix}input", turn.input)])
        reply = self._join_model_text(_render_reply(turn, turn.output, checks, its, prefix, first_call))
        return tag("div", head, said, reply, self._render_checks(checks, its), class_="turn faulty" if its else "turn")

    def _list_details(self, attempt: Attempt) -> Iterator[Detail]:
        if attempt.artifacts and attempt.artifacts.finish_reason:
            yield "finish reason", attempt.artifacts.finish_reason
        if self.case.expected is not None:
            expected = as_text(self.case.expected)
            judges = (check.keys for check in leaves(self.case.assertions) if check.asks_provider)
            has_a_rival = any(as_text(keys.get("expected", expected)) != expected for keys in judges)
            yield "expected of the case, apart from the judge's own" if has_a_rival else "expected", expected
        if self.case.accepted:
            yield "also accepted", _format_value(self.case.accepted)
        if attempt.metadata:
            yield "metadata of the answer", _format_value(attempt.metadata)
        if attempt.error and (detail := attempt.error.detail):
            yield "detail of the error", detail

    def _render_checks(self, checks: Sequence[Checked], faults: Sequence[Fault]) -> Html | None:
        return join([tag("h3", "Checks"), *(self._render_check(*one, faults) for one in checks)]) if checks else None

    def _render_check(self, assertion: Check, check: CheckResult, faults: Sequence[Fault]) -> Html:
        """Render a check's verdict, followed by its evidence."""
        if results := check.inner:
            # An export may have left out the inner checks.
            inner = assertion.inner or [check_from_json({"type": one.type}) for one in results]
            parts = [self._render_check(*one, faults) for one in zip(inner, results, strict=False)]
            if len(inner) > len(results):
                parts.append(note(f"{plural(len(inner) - len(results), 'more check')} not needed"))
            return join([_render_verdict(check, ""), tag("div", *parts, class_="inner")])
        fields = _render_fields(assertion, check) if self.with_text else None
        settings = self._fill_placeholders(assertion)
        evidence = self._render_details(_list_evidence(settings, check, bool(assertion.asks_provider)))
        places = "; ".join(filter(None, (fault.format_place() for fault in faults if fault.result is check)))
        pointer = tag("p", f"At fault: {places}.", class_="inner") if places else None
        return join([_render_verdict(check, f": {check.reason}"), pointer, _render_choices(check), fields, evidence])

    def _fill_placeholders(self, assertion: Check) -> Json:
        """Return a check's settings. A check on tools is stored with placeholders, so fill those in."""
        stored = assertion.to_json()
        for key in stored.keys() & ("arguments", "calls") if assertion.reads_tool_calls else ():
            with suppress(AludelError):  # In an export, a placeholder may have no variable. It is shown as it is.
                stored[key] = templates.fill(stored[key], self.case.variables, redact)
        return stored


def _render_verdict(check: CheckResult, ending: str) -> Html:
    name = messages.title(check)
    if check.evaluator.provider:
        name += f", by {check.evaluator.provider}"
    return tag("p", badge(sentences.check_status(check)), f" {name} (score {check.score:.1f}){ending}")


def _render_choices(check: CheckResult) -> Html:
    """Render a preference judge's two verdicts, one for each order of the texts."""
    lines = []
    for _, choices in pairs_in([check]):
        for place, choice in zip(("first", "second"), choices, strict=False):
            winner = "neither" if choice == "tie" else "the output" if choice == place else "the expected text"
            lines.append(tag("p", f"With the output {place}, the judge chose {winner}.", class_="inner"))
    return join(lines)


def _render_fields(assertion: Check, check: CheckResult) -> Html | None:
    """Render the fields that a JSON check compared. If the check is negated, a match is not shown as good."""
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


def _list_evidence(assertion: Json, check: CheckResult, is_judged: bool) -> Iterator[Detail]:
    """Yield what a check's judge was given, what the check found and, if it did not pass, its settings."""
    name, found = messages.title(check), check.metadata
    wanted = without(assertion, "type", "id", "turn", "provider", *found.keys() & {"rubric", "template"})
    for key, heading in ("expected", "expected text"), ("context", "context"):
        if is_judged and (given := wanted.pop(key, None)) is not None:
            yield f"{heading} of {name}", redact(_format_value(given))
    if wanted and not check.passed and check.type != "simulated_user":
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
