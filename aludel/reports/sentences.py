"""The sentences that failure messages and all reports share. Each report escapes them in its own way."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from ..errors.safe_text import flatten, plural, redact
from ..gates.comparison import show_p
from ..gates.decision import is_shard, objection
from ..gates.policy import figure
from ..gates.sampling import attempts_of, is_error, is_errored
from ..inputs.values import as_text, lenient_data
from ..records import Context, Json

if TYPE_CHECKING:
    from ..repository.runs import SuiteRun

MAX_ITEMS = 20
RULE_COLUMNS = ("Status", "Rule", "Measured", "Required", "Reason")
_BOUNDS = {"minimum": "at least", "maximum": "at most", "alpha": "p above"}
_CHANGES = {
    "pass_rate": ("pass rate", "{}%"),
    "avg_score": ("mean score", "{}"),
    "avg_cost_usd": ("cost per call", "${}"),
    "avg_latency_ms": ("latency", "{} ms"),
}
MAX_NAMED = 30
Detail = tuple[str, str]  # A heading, and model text.


def mark(result: Json) -> str:
    return (
        "ERROR" if is_errored(result) else {"passed": "PASS", "failed": "FAIL", "pending": "PENDING"}[result["status"]]
    )


def name(case: Json) -> str:
    """A case's id, with its place if the id was made by aludel and so tells a reader nothing."""
    return (
        f"{case['id']} ({case['file']}:{case['line']})"
        if case["line"] and case["id"].startswith("case-")
        else case["id"]
    )


def moment(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:16]} UTC"


def measures(result: Json) -> list[str]:
    forms = {
        "latency_ms": "{:,.0f} ms",
        "input_tokens": "{:,} tokens in",
        "output_tokens": "{:,} out",
        "cost_usd": "${}",
    }
    known = [form.format(result[key]) for key, form in forms.items() if result[key] is not None]
    if known and len(result.get("attempts", ())) > 1:
        known[0] = f"{len(result['attempts'])} attempts in all: {known[0]}"
    return known


def metric(check: Mapping[str, Any]) -> str:
    return f"{check['type']} {check['id']}" if "id" in check else str(check["type"])


def check_line(check: Mapping[str, Any]) -> str:
    return f"{metric(check)} (score {check['score']:.1f}, {check['evaluator']['status']}): {check['reason']}"


def _faults(attempt: Json) -> list[str]:
    if attempt["error"]:
        return [f"{attempt['error']['type']}: {attempt['error']['message']}"]
    return [f"{metric(check)}: {check['reason']}" for check in attempt["assertion_results"] if not check["passed"]]


def reason(result: Json) -> str:
    """Why a case did not pass, and how its attempts went. Empty for a plain pass."""
    if result["status"] == "pending":
        return "not finished; retry the run to finish it"
    parts = []
    if sampled := result.get("sampling"):
        parts.append(f"{sampled['passed_attempts']} of {sampled['samples']} attempts passed ({sampled['reducer']})")
    if not result["passed"]:
        errors = [fault for attempt in attempts_of(result) if is_error(attempt) for fault in _faults(attempt)]
        parts += dict.fromkeys([*errors, *_faults(result)])
    return "; ".join(parts)


def _evidence(assertion: Mapping[str, Any], check: Mapping[str, Any]) -> Iterator[Detail]:
    for key in ("value", "expected", "arguments"):
        if key in assertion and not check["passed"]:
            value = assertion[key]
            value = value[0] if key == "value" and isinstance(value, list) and len(value) == 1 else value
            heading = {"not_contains": "forbidden", "regex": "pattern"}.get(check["type"], "expected")
            yield heading, value if isinstance(value, str) else as_text(lenient_data(value))
    if check["metadata"].get("reasoning"):
        yield "reasoning", str(check["metadata"]["reasoning"])
    if detail := check["evaluator"].get("error", {}).get("detail"):
        yield "detail", detail


def details(case: Json, result: Json) -> list[Detail]:
    """The model text behind a result, for those who ask for it."""
    artifacts = result["artifacts"] or {}
    found = [("input", artifacts.get("rendered_input")), ("output", result["output"])]
    found.append(("tool calls", as_text(artifacts["tool_calls"]) if artifacts.get("tool_calls") else None))
    found.append(("expected", as_text(case["expected"]) if "expected" in case else None))
    found += [("detail", attempt["error"]["detail"]) for attempt in attempts_of(result) if attempt["error"]]
    for assertion, check in zip(case["assertions"], result["assertion_results"], strict=False):
        found += _evidence(assertion, check)
    return [(heading, text) for heading, text in dict.fromkeys(found) if text is not None]


def mishaps(summary: Json) -> list[str]:
    return [f"{summary[key]} {key}" for key in ("errored", "pending") if summary[key]]


def count(summary: Json) -> str:
    return ", ".join([*mishaps(summary), f"{summary['passed']}/{summary['total']} passed"])


def title(run: SuiteRun) -> str:
    header = run._stored.header
    return f"Suite {header['suite']['name']} on {header['provider']['name']} (run {run.id})"


def spread(summary: Json) -> str:
    """How far to trust the pass rate. An interval would claim that pending cases had been measured."""
    low, high = summary["pass_rate_interval"]
    return "with pending cases as failed" if summary["pending"] else f"95% interval {low:.1f} to {high:.1f}"


def figures(run: SuiteRun) -> list[str]:
    summary = run.summary
    parts = [f"Pass rate {summary['pass_rate']:.1f}% ({spread(summary)})"]
    forms = {
        "avg_score": "mean score {}",
        "total_cost_usd": "cost ${}",
        "judge_cost_usd": "judge cost ${}",
        "avg_latency_ms": "mean latency {} ms",
    }
    return [", ".join(parts + [form.format(summary[key]) for key, form in forms.items() if summary[key] is not None])]


def warning_lines(run: SuiteRun) -> list[str]:
    return [f"Warning {warning['code']}: {warning['message']}" for warning in run.warnings]


def notes(run: SuiteRun) -> list[str]:
    """What a reader must know to weigh the verdict."""
    found = warning_lines(run)
    if selection := run._stored.header["selection"]:
        parts = [plural(len(selection["cases"]), "named case")] if "cases" in selection else []
        parts += [f"{key}={value}" for key, value in selection.get("where", {}).items()]
        parts += ["shard {index}/{count}".format(**selection["shard"])] if "shard" in selection else []
        found.append(f"Only part of the suite ran: {', '.join(parts)}")
    if retried := run._outcome["retried_cases"]:
        found.append(f"{plural(retried, 'case')} retried")
    if reused := run._outcome["reused_calls"]:
        found.append(f"{plural(reused, 'call')} reused from an earlier run")
    if run.comparison and not run.quality_policy and run.failed:
        found.append("With no policy every case must pass; to gate on the baseline instead, add the rule no_regression")
    return found


def listed(ids: Sequence[str]) -> str:
    return ", ".join(ids[:MAX_NAMED]) + (f" and {len(ids) - MAX_NAMED:,} more" if len(ids) > MAX_NAMED else "")


def flips(compared: Json) -> list[str]:
    headings = {"regressed": "No longer passing", "improved": "Now passing", "added": "Added", "removed": "Removed"}
    return [
        f"{heading} ({len(compared[key]):,}): {listed(compared[key])}"
        for key, heading in headings.items()
        if compared[key]
    ]


def changes(compared: Json) -> Iterator[tuple[str, str, str]]:
    """Each figure that either run has, in the baseline and now."""
    for key, (what, form) in _CHANGES.items():
        ends = [compared["changes"][key][side] for side in ("baseline", "run")]
        if ends != [None, None]:
            before, after = ("unknown" if end is None else form.format(end) for end in ends)
            yield what, before, after


def comparison_lines(compared: Json | None) -> list[str]:
    """The verdict, then the cases that flipped, then how the figures moved."""
    if compared is None:
        return []
    head = (
        f"Against baseline {compared['baseline_run_id']}: {compared['verdict'].replace('_', ' ')}. {compared['reason']}"
    )
    moves = ", ".join(f"{what} {before} to {after}" for what, before, after in changes(compared))
    return [head, *flips(compared), f"From the baseline: {moves}"]


def is_flaky(result: Json) -> bool:
    """Whether the attempts that were measured disagree."""
    return len({attempt["passed"] for attempt in result.get("attempts", ()) if not is_error(attempt)}) > 1


def flaky_lines(ids: Sequence[str]) -> list[str]:
    return [f"Flaky, as their attempts disagree ({len(ids):,}): {listed(ids)}"] if ids else []


def rule_rows(run: SuiteRun) -> Iterator[tuple[str, str, str, str, str]]:
    """Each rule of the policy, under ``RULE_COLUMNS``."""
    for rule in run.quality_policy["rules"] if run.quality_policy else ():
        bound = next(key for key in _BOUNDS if key in rule)
        actual = "none" if rule["actual"] is None else figure(rule["actual"], rule[bound])
        if bound == "alpha" and isinstance(rule["actual"], (int, float)):
            actual = show_p(rule["actual"])
        elif "confidence" in rule and rule["actual"] is not None:
            actual += f" (lower bound at {rule['confidence']} confidence)"
        scope = rule.get("metric") or ", ".join(f"{k}={as_text(v)}" for k, v in rule.get("metadata", {}).items())
        required = f"{_BOUNDS[bound]} {rule[bound]}" + (f" for {scope}" if scope else "")
        what = rule["id"] if rule["id"] == rule["type"] else f"{rule['id']} ({rule['type']})"
        yield rule["status"], what, actual, required, rule.get("reason", "")


def gate_problems(run: SuiteRun, *, rules: bool = True) -> list[str]:
    """What keeps the gate from passing, other than single cases."""
    problems = []
    if not run._outcome["finished"]:
        cure = "retry its shards and merge again" if run._stored.header["origin"] == "merge" else "retry finishes it"
        problems.append(f"The run is unfinished, with {plural(run.summary['pending'], 'case')} pending; {cure}")
    elif is_shard(run._stored.header):
        problems.append("One shard decides nothing; merge all of them")
    elif not run.total:
        problems.append("The run has no cases, so it shows nothing")
    if run.quality_policy and run.quality_policy["status"] == "invalid":
        problems.append("The policy is invalid: this release of aludel cannot read it")
    overruled = objection(run._stored.header, run._outcome)
    if overruled and overruled[0] == run.status:
        problems.append(overruled[1])
    if run.quality_policy and {rule["status"] for rule in run.quality_policy["rules"]} == {"skipped"}:
        problems.append("Every rule was skipped, so the policy shows nothing; give a baseline, or add a rule")
    if rules:
        missed = (row for row in rule_rows(run) if row[0] not in ("passed", "skipped"))
        problems += [f"Rule {rule} {status}: {why}" for status, rule, _, _, why in missed]
    return problems


def verdict(run: SuiteRun) -> str:
    return f"{run.status}: {count(run.summary)}"


def _wants_output() -> bool:
    return os.environ.get("ALUDEL_INCLUDE_OUTPUT", "").strip().lower() in ("1", "true", "yes")


def _message(head: str, items: Sequence[tuple[str, Sequence[Detail]]], total: int) -> str:
    lines = [flatten(head)]
    for item, texts in items[:MAX_ITEMS]:
        lines.append(f"  {flatten(item, 998)}")
        lines += [f"    {heading}: {flatten(redact(text), 980)}" for heading, text in texts if _wants_output()]
    if total > MAX_ITEMS:
        lines.append(f"  ... and {total - MAX_ITEMS} more")
    return "\n".join(lines)


def evaluations_message(context: Context, assertions: Sequence[Json], results: Sequence[Mapping[str, Any]]) -> str:
    if not results:
        return "No assertions were given, so nothing was checked"
    items = [
        (f"[{number}] {check_line(result)}", [("output", context.output), *_evidence(assertion, result)])
        for number, (assertion, result) in enumerate(zip(assertions, results, strict=True), 1)
        if not result["passed"]
    ]
    return _message(f"{len(items)} of {plural(len(results), 'evaluation')} did not pass", items, len(items))


def run_message(run: SuiteRun) -> str:
    problems = gate_problems(run) + warning_lines(run)
    failed = (
        (n, case, result) for n, (case, result) in enumerate(run._stored.results()) if result["status"] == "failed"
    )
    items: list[tuple[str, Sequence[Detail]]] = [(f"Gate: {problem}", ()) for problem in problems]
    for position, case, result in islice(failed, MAX_ITEMS):
        items.append((f"[{position + 1}] {mark(result)} {name(case)}: {reason(result)}", details(case, result)))
    return _message(f"{title(run)} {verdict(run)}", items, len(problems) + run.failed)
