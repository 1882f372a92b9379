"""JUnit XML, for the test views of CI systems."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from ..gates.runs import DecidedRun
from ..records.cases import Place
from . import comparisons, model_text, sentences
from .escaping import escape_markup
from .github import resolve_checkout_path

_ELEMENTS = {"FAIL": "failure", "ERROR": "error", "PENDING": "skipped", "KNOWN": "skipped"}


def _escape_text(text: str) -> str:
    """Escape text, and break up ``[[ATTACHMENT|path]]``, for which Jenkins and GitLab would attach a file."""
    return escape_markup(re.sub(r"\[(?=\[\w+\|)", "[ ", text))


def _format_case(
    group: str, name: str, place: Place, seconds: float, element: str | None, message: str, text: str
) -> str:
    """Format a test case. GitLab shows an element's text and Jenkins its message, so both hold the reason."""
    body = f'<{element} message="{_escape_text(message[:1000])}">{_escape_text(message)}</{element}>' if element else ""
    body += f"<system-out>{_escape_text(text)}</system-out>" if text else ""
    given = {"classname": group, "name": name, "file": resolve_checkout_path(place["file"]), "line": place["line"]}
    attributes = " ".join(f'{key}="{escape_markup(value)}"' for key, value in given.items() if value)
    return f'<testcase {attributes} time="{seconds:.3f}">{body}</testcase>\n'


def _gate_element(run: DecidedRun) -> str | None:
    """Return the element of the extra test case for the gate, or ``None`` if only single cases fail it."""
    if not sentences.gate_problems(run):
        return None
    return "failure" if run.status == "failed" else "error"


def _format_totals(runs: Sequence[DecidedRun]) -> str:
    counts, milliseconds = dict.fromkeys(("tests", "failures", "errors", "skipped"), 0), 0
    for run in runs:
        summary, gate = run.summary, _gate_element(run)
        failures, errors = summary.failed - summary.errored - summary.known_failures, summary.errored
        counts["tests"] += summary.total + bool(gate)
        counts["skipped"] += summary.pending + summary.known_failures
        if cleared := comparisons.find_cleared(run):
            for mark in (sentences.mark(result) for result in run.results() if result.test_case_id in cleared):
                failures -= mark == "FAIL"
                errors -= mark == "ERROR"
                counts["skipped"] += mark in ("FAIL", "ERROR")
        if run.ok:
            counts["skipped"] += failures + errors  # A CI system would turn the build red for any of them.
        else:
            counts["failures"] += failures + (gate == "failure")
            counts["errors"] += errors + (gate == "error")
        milliseconds += summary.total_latency_ms or 0
    return "".join(f'{key}="{value}" ' for key, value in counts.items()) + f'time="{milliseconds / 1000:.3f}"'


def render(runs: Sequence[DecidedRun], include_output: bool) -> Iterator[str]:
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {_format_totals(runs)}>\n'
    for run in runs:
        yield from _render_suite(run, include_output)
    yield "</testsuites>\n"


def _render_suite(run: DecidedRun, include_output: bool) -> Iterator[str]:
    header = run.header
    broken_lines = comparisons.broken_lines(run.comparison)
    broken = comparisons.describe_broken(run.comparison)
    suite, provider = header.suite.name, header.provider.name
    group = f"{suite}.{provider.replace('.', '_')}"  # Jenkins splits at the last dot.
    yield f'<testsuite name="{escape_markup(suite)}" {_format_totals([run])}>\n'
    properties = {
        "suite_run_id": run.id,
        "status": run.status,
        "provider": provider,
        "judge": sentences.judges(run),
        "notes": "; ".join(broken_lines + comparisons.list_ci_notes(run)),
    }
    listed = (f'<property name="{key}" value="{escape_markup(value)}"/>' for key, value in properties.items() if value)
    yield f"<properties>{''.join(listed)}</properties>\n"
    gate_name = "quality gate"
    cleared = comparisons.find_cleared(run)
    first = (pair for pair in run.stored.results() if pair[0].id in broken) if broken else ()
    for case, result in chain(first, (pair for pair in run.stored.results() if pair[0].id not in broken)):
        if case.id.startswith("quality gate"):  # GitLab drops the second of two cases with one name.
            gate_name = max(gate_name, case.id + "!", key=len)
        details = model_text.list_details(case, result) if include_output and not result.passed else []
        text = "\n".join(f"{heading}: {value}" for heading, value in details)
        element, seconds = _ELEMENTS.get(sentences.mark(result)), (result.latency_ms or 0) / 1000
        reason = sentences.reason(result)
        if case.id in cleared and element in ("failure", "error"):
            element, reason = "skipped", f"Cleared by more attempts: {reason}"
        elif run.ok and element in ("failure", "error"):
            element, reason = "skipped", f"Allowed by the policy: {reason}"
        if case.id in broken:
            reason = f"Broken: {broken[case.id]}; {reason}"
        yield _format_case(group, case.id, case.place, seconds, element, reason, text)
    if gate := _gate_element(run):
        problems = broken_lines + comparisons.describe_falls(run.comparison) + sentences.gate_problems(run)
        yield _format_case(group, gate_name, header.source, 0, gate, "; ".join(problems), "")
    yield "</testsuite>\n"
