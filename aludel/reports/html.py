"""One self-contained page for a run. The viewer shows the same page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ..errors import NotMeasured
from ..errors.safe_text import plural
from ..gates.sampling import is_error
from ..inputs.values import as_text
from ..metrics.structured import compared_fields
from ..records import Json
from ..records.cases import StoredCase
from ..records.results import Attempt, CaseResult
from ..records.runs import ComparisonResult, Summary
from ..repository.stored_run import DecidedRun
from . import sentences
from .page import Html, badge, document, join, table, tag

MAX_PASSING, MAX_OTHERS, MAX_FIELDS, MAX_TEXT = 1000, 10_000, 200, 20_000
_STATUSES = {"": "All", "FAIL": "Failed", "ERROR": "Errors", "PENDING": "Pending", "PASS": "Passed"}


def text_block(heading: str, text: str) -> Html:
    cut = f"\n[{len(text) - MAX_TEXT:,} more characters are in the JSON report]" if len(text) > MAX_TEXT else ""
    title = heading.capitalize() + ("" if text.strip() else " (blank)")
    return join([tag("h3", title), tag("pre", "\n" + text[:MAX_TEXT] + cut)])  # pre drops one newline.


def _card(name: str, value: object, remark: str = "") -> Html:
    return tag("div", tag("h3", name), tag("strong", value), tag("span", remark, class_="dim"), class_="card")


def _figures(summary: Summary) -> Html:
    cost, judge_cost, latency = summary["total_cost_usd"], summary["judge_cost_usd"], summary["avg_latency_ms"]
    return tag(
        "div",
        _card("Pass rate", f"{summary['pass_rate']:.1f}%", sentences.spread(summary)),
        _card("Cases passed", f"{summary['passed']:,} of {summary['total']:,}", ", ".join(sentences.mishaps(summary))),
        _card("Mean score", summary["avg_score"] or "unknown"),
        _card("Cost", f"${cost}" if cost else "unknown", f"and ${judge_cost} for judges" if judge_cost else ""),
        _card("Mean latency", "unknown" if latency is None else f"{latency:,} ms"),
        class_="grid",
    )


def comparison(compared: ComparisonResult) -> Html:
    return join(
        [
            tag("p", badge(compared["verdict"]), f". {compared['reason']}."),
            *(tag("p", line) for line in sentences.flips(compared)),
            table(("Figure", "Baseline", "This run"), sentences.changes(compared)),
        ]
    )


def _fields(assertion: Json, output: str) -> Html | None:
    with suppress(NotMeasured):
        if found := sorted(compared_fields(assertion, output), key=lambda field: field[3]):
            rows = (
                (badge("match" if same else "differs"), path, want[:500], got[:500]) for path, want, got, same in found
            )
            more = f" (the first {MAX_FIELDS} of {len(found):,})" if len(found) > MAX_FIELDS else ""
            return join(
                [tag("h3", f"Fields{more}"), table(("Status", "Field", "Expected", "Output"), islice(rows, MAX_FIELDS))]
            )
    return None


def _attempt(
    case: StoredCase, attempt: Attempt, include_output: bool, skip: tuple[str, ...] = ()
) -> Iterator[Html | None]:
    if include_output:
        yield from (text_block(*detail) for detail in sentences.details(case, attempt) if detail[0] not in skip)
        if attempt["artifacts"] and (context := attempt["artifacts"]["context"]):
            yield text_block("context", "\n\n".join(map(as_text, context if isinstance(context, list) else [context])))
        yield from (_fields(assertion, attempt["output"]) for assertion in case["assertions"] if attempt["output"])
    if attempt["error"]:
        yield tag("p", attempt["error"]["message"])
    rows = [
        (
            badge(sentences.check_status(c)),
            sentences.metric(c),
            f"{c['score']:.1f}",
            c["reason"],
        )
        for c in attempt["assertion_results"]
    ]
    yield join([tag("h3", "Checks"), table(("Status", "Metric", "Score", "Reason"), rows)]) if rows else None


def _case(case: StoredCase, result: CaseResult, include_output: bool) -> Html:
    facts = [f"{case['file']}:{case['line']}"] if case["line"] else []
    facts += [f"{key}: {as_text(value)}" for key, value in case["metadata"].items()]
    facts += sentences.measures(result, len(result.get("attempts", ())))
    body = [tag("p", " \u00b7 ".join(facts), class_="dim"), *_attempt(case, result, include_output)]
    if result.get("attempts"):
        body.append(tag("h3", f"Attempts (number {result['sampling']['representative_attempt']} is shown above)"))
    for one in result.get("attempts", ()):
        head = tag("summary", badge("error" if is_error(one) else one["status"]), f" Attempt {one['attempt']}")
        body.append(tag("details", head, tag("div", *_attempt(case, one, include_output, ("input", "expected")))))
    mark, flaky = sentences.mark(result), "Flaky: " if sentences.is_flaky(result) else ""
    head = tag(
        "summary",
        badge(mark),
        " ",
        tag("b", case["id"]),
        " ",
        tag("span", flaky + sentences.reason(result), class_="dim"),
    )
    return tag("details", head, tag("div", *body), class_="case", data_status=mark)


def _cases(run: DecidedRun, include_output: bool) -> Iterator[str]:
    options = (tag("option", name, value=value) for value, name in _STATUSES.items())
    yield tag("h2", "Cases") + tag(
        "div",
        tag("label", "Filter ", tag("input", id="filter", type="search")),
        tag("label", "Status ", tag("select", *options, id="status")),
        tag("span", id="shown", class_="dim", role="status"),
        class_="filter",
    )
    groups = (
        ("failed", run.summary["failed"], MAX_OTHERS),
        ("pending", run.summary["pending"], MAX_PASSING),
        ("passed", run.summary["passed"], MAX_PASSING),
    )
    for status, count, limit in groups:
        if count > limit:
            yield tag("p", f"{count - limit:,} of the {count:,} {status} cases are left out; the JSON report has all.")
    if not include_output:
        yield tag("p", "Inputs and outputs are left out; --include-output adds them.", class_="dim")
    for status, count, limit in groups:
        chosen = (pair for pair in run.stored.results() if pair[1]["status"] == status)
        yield from (_case(case, result, include_output) + "\n" for case, result in islice(chosen, min(count, limit)))


def sections(run: DecidedRun, include_output: bool) -> Iterator[str]:
    header = run.header
    yield tag("h1", f"{header['suite']['name']}: ", badge(run.status))
    yield join(tag("p", line) for line in sentences.broken_lines(run.comparison))
    facts = (
        header["provider"]["name"],
        f"prompt version {header['prompt_version']['version']}",
        f"run {run.id}",
        sentences.moment(run.stored.started_at),
    )
    yield tag("p", " \u00b7 ".join(facts), class_="dim")
    rules, problems = list(sentences.rule_rows(run)), sentences.gate_problems(run, rules=False)
    if missed := Counter(status for status, *_ in rules if status not in ("passed", "skipped")):
        problems.append(", ".join(f"{plural(count, 'rule')} {status}" for status, count in sorted(missed.items())))
    yield join(tag("p", f"{line}.") for line in [*problems, *sentences.notes(run)])
    yield _figures(run.summary)
    if run.quality_policy:
        rows = ((badge(status), *rest) for status, *rest in rules)
        yield tag("h2", f"Policy, version {run.quality_policy['policy_version']}") + table(sentences.RULE_COLUMNS, rows)
    if run.comparison:
        yield tag("h2", f"Against baseline {run.comparison['baseline_run_id']}") + comparison(run.comparison)
    if include_output and (system := header["prompt_version"].get("system")):  # An export has none.
        yield text_block("system prompt", as_text(system))
    yield from _cases(run, include_output)


def render(run: DecidedRun, include_output: bool) -> Iterator[str]:
    return document(f"{run.header['suite']['name']}: {sentences.verdict(run)}", sections(run, include_output))
