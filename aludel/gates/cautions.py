"""Warnings: ways in which a verdict may rest on thin evidence. Each has a code, and a message with the cure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from ..errors import NotMeasured
from ..errors.safe_text import plural, quote
from ..metrics import registry
from ..metrics.answers import readable
from ..providers.vendors import TYPES
from ..records.calls import was_cut_off
from ..records.cases import StoredCase
from ..records.results import Attempt, CaseResult
from ..records.runs import RunWarning
from .sampling import attempts_of

EXPECTED_UNCHECKED = (
    "Only a suite-wide custom metric or rubric stands for 'expected', and it may never read it; set uses_expected "
    "on that assertion: true if it checks 'expected', false to add the usual check"
)
TEMPLATE_SYNTAX = (
    "{where} holds another tool's syntax, which stays literal text: only {{{{name}}}} is filled, with no filter, "
    "loop or file://; write the text out, or put a backslash before the braces if they are meant"
)
UNUSED_COLUMN = (
    "Nothing reads the column {column} of {file}, which looks like a check; use it in an assertion as "
    "{{{{name}}}}, or name it under 'columns' if it is not one"
)
BLANK_COLUMN = "Every 'expected' of {file} is blank, so no answer is checked; fill the column, or remove it"
BASELINE_FAILED = "The latest run, {run}, did not pass, and is the baseline; name a run that did, such as one of main"
BASELINE_TOO_SMALL = "--confirm could not have named any case; record the baseline with --samples {needed} or more"
POLICY_IGNORES_CASES = "{why}; add a rule such as overall_pass_rate, with a minimum above 0"
NEAR_MISSES = "The rule {rule} leaves out failed cases whose metadata nearly matches; spell their labels as it does"
CASES_UNPAIRED = (
    "Cases that passed in the baseline are gone ({gone:,}) and added ones fail ({failing:,}), which no regression "
    "rule sees; give cases ids, since an id made from the input changes with it, or record a new baseline"
)

_FILTERED = ("content_filter", "SAFETY", "RECITATION")  # Vendors' words for an answer that a filter stopped.
_OF_ATTEMPTS = {
    "blank_output": "{cases} passed with no text and no tool call; add an 'expected', or a check that needs an answer",
    "cut_off": "{cases} passed, though the token limit or a filter cut the answer off; raise max_tokens",
    "tool_calls_not_reported": (
        "{cases} passed a tool check, but the app never said which tools it called; return Response(output, "
        "tool_calls=[...]), with an empty list for none, or check where a log or an http provider has its tool_calls"
    ),
    "earlier_turn_unchecked": (
        "{cases} called a forbidden tool before the last turn, where the checks of the case and the suite do not "
        "look; put that check on each turn"
    ),
    "app_not_run": "{cases} replayed old answers, so the app did not run; leave out --offline",
}

# Those that follow from the policy and the baseline, and so hold for a merged run only if it finds them itself.
OF_THE_GATE = ("policy_ignores_cases", "cases_unpaired", "baseline_failed", "baseline_too_small")


def listed(messages: Mapping[str, str]) -> list[RunWarning]:
    return [{"code": code, "message": message} for code, message in messages.items()]


def by_code(warnings: Iterable[RunWarning]) -> dict[str, str]:
    return {warning["code"]: warning["message"] for warning in warnings}


class Watch:
    """Finds the warnings that a run's attempts call for, as its results stream past."""

    def __init__(self, provider_type: str) -> None:
        kind = TYPES.get(provider_type)
        self._is_an_app = kind is not None and kind.may_omit_tool_calls
        self._cases: dict[str, tuple[str, int]] = {}  # By code: the first case's id, and the number of cases.
        self._tools_reported = False

    def add(self, case: StoredCase, result: CaseResult) -> None:
        codes: set[str] = set()
        for attempt in attempts_of(result):
            codes.update(self._codes(attempt))
            if "turns" in case and attempt["passed"] and _called_a_forbidden_tool_earlier(case, attempt):
                codes.add("earlier_turn_unchecked")
        for code in codes:
            first, count = self._cases.get(code, (result["test_case_id"], 0))
            self._cases[code] = first, count + 1

    def _codes(self, attempt: Attempt) -> Iterable[str]:
        artifacts = attempt["artifacts"]
        if artifacts is None or attempt["error"]:
            return
        reply: Any
        for reply in (*artifacts.get("turns", ()), artifacts):
            if reply["tool_calls"] or reply.get("tools_reported"):
                self._tools_reported = True
            if attempt["passed"]:
                if not reply["tool_calls"] and _is_blank(reply.get("output", attempt["output"]) or ""):
                    yield "blank_output"
                if was_cut_off(reply["finish_reason"]) or reply["finish_reason"] in _FILTERED:
                    yield "cut_off"
        if self._is_an_app:
            for call in artifacts["calls"]:
                if call["reused"] and call["role"] == "model":
                    yield "app_not_run"
            for check in attempt["assertion_results"]:
                if check["passed"] and _is_of_tools(check["type"]):
                    yield "tool_calls_not_reported"

    def messages(self, known: Mapping[str, str]) -> dict[str, str]:
        """The warnings that were ``known`` before the attempts, and theirs."""
        found = dict(known)
        for code, message in _OF_ATTEMPTS.items():
            if code in self._cases:
                first, count = self._cases[code]
                others = f" and {plural(count - 1, 'other')}" if count > 1 else ""
                found[code] = message.format(cases=f"The case {quote(first)}{others}")
        if self._tools_reported:
            found.pop("tool_calls_not_reported", None)
        return found


def _called_a_forbidden_tool_earlier(case: StoredCase, attempt: Attempt) -> bool:
    """A call is left to the checks of its own turn where they name its tool."""
    checked = {(one.get("turn"), name) for one in case["assertions"] for name in _tools_named(one)}
    turns = attempt["artifacts"].get("turns", []) if attempt["artifacts"] else []
    called = {(number, call["name"]) for number, turn in enumerate(turns[:-1], 1) for call in turn["tool_calls"]}
    names = {name for _, name in called - checked}
    for one in case["assertions"]:
        if "turn" not in one and _is_of_tools(one["type"]):
            forbids = (one.get("times") == 0) != bool(one.get("negate")) and "arguments" not in one
            if any((forbids and name == one.get("name")) or name not in one.get("only", names) for name in names):
                return True
    return False


def _tools_named(assertion: Mapping[str, Any]) -> list[str | None]:
    if not _is_of_tools(assertion["type"]):
        return []
    calls = [call if isinstance(call, str) else call.get("name") for call in assertion.get("calls", ())]
    return [assertion.get("name"), *assertion.get("only", ()), *calls]


@lru_cache(maxsize=256)
def _is_of_tools(kind: str) -> bool:
    metric = registry.find(kind)
    return metric is not None and metric.reads_tool_calls


def _is_blank(output: str) -> bool:
    """Whether a reader would see nothing: white space, zero-width characters and a think block are no text."""
    if output[:1].isalnum() and "/" not in output:
        return False
    try:
        return not readable(output).strip()
    except NotMeasured:  # Too many brackets to search, so there is text.
        return False
