"""The sentences that failure messages and all reports share. Each report escapes them in its own way."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal

from ..core.decimals import dollars, with_decimal_context
from ..core.results import CheckResult, Evaluator
from ..core.safe_text import plural
from ..core.values import as_text
from ..gates import rules as gate_rules
from ..gates.decision import is_shard, status_override
from ..gates.runs import DecidedRun
from ..gates.stats import MAX_NAMED, is_significant, listed, percent, show_p
from ..metrics import messages
from ..metrics.scoring import leaf_results
from ..records.cases import StoredCase
from ..records.results import Attempt, Call, CaseResult
from ..records.runs import ComparisonResult, Git, RuleEvidence, Summary

RULE_COLUMNS = ("Status", "Rule", "Measured", "Required", "Reason")
_MARKS = {"passed": "PASS", "failed": "FAIL", "pending": "PENDING"}


def mark(result: CaseResult) -> str:
    if result.is_excused:
        return "KNOWN"
    return "ERROR" if result.is_errored else _MARKS[result.status]


def check_status(check: CheckResult) -> str:
    if not check.is_measured:
        return "error"
    return "passed" if check.passed else "failed"


def name(case: StoredCase, position: int | None = None, total: int = 0) -> str:
    """A case's id, with its place if the id was made by aludel and so tells a reader nothing."""
    if not case.has_generated_id:
        return case.id
    if case.line:
        return f"{case.id} ({case.file}:{case.line})"
    return case.id if position is None else f"{case.id} (case {position + 1} of {total})"


def commit(git: Git) -> str:
    return git["commit"][:8] + ("+dirty" if git["dirty"] else "")


def moment(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:16]} UTC"


def _format_known(*figures: tuple[str, object]) -> list[str]:
    """Format each figure whose value is known, and leave out the others."""
    return [form.format(value) for form, value in figures if value is not None]


def measures(call: Call, attempts: int = 1) -> list[str]:
    known = _format_known(
        ("{:,.0f} ms", call.latency_ms),
        ("{:,} tokens in", call.input_tokens),
        ("{:,} out", call.output_tokens),
        ("${}", call.cost_usd),
    )
    if known and attempts > 1:
        known[0] = f"{attempts} attempts in all: {known[0]}"
    return known


def _faults(attempt: Attempt) -> list[str]:
    if attempt.error:
        turns = attempt.artifacts.turns if attempt.artifacts else None
        fault = f"{attempt.error.type}: {attempt.error.message}"
        return [f"turn {len(turns)} {fault}" if turns else fault]
    return [f"{messages.title(check)}: {check.reason}" for check in attempt.assertion_results if not check.passed]


def _describe_extra_attempts(extra: Sequence[Attempt]) -> str:
    passed, errored = sum(one.passed for one in extra), sum(one.is_error for one in extra)
    return f"then passed {passed} of {plural(len(extra), 'more attempt')}" + (
        f", and {errored} errored" if errored else ""
    )


def reason(result: CaseResult) -> str:
    """Why a case did not pass, and how its attempts went. Empty for a plain pass."""
    if result.status == "pending":
        return "not finished"
    parts = []
    if result.known_failure:
        known = f"known failure: {result.known_failure}"
        parts.append(f"now passes, though a {known}" if result.passed else known)
    if sampled := result.sampling:
        parts.append(f"{sampled.passed_attempts} of {sampled.samples} attempts passed ({sampled.reducer})")
    if not result.passed:
        errors = [fault for attempt in result.planned_attempts if attempt.is_error for fault in _faults(attempt)]
        parts += dict.fromkeys([*errors, *_faults(result)])
    if extra := result.confirming_attempts:
        parts.append(_describe_extra_attempts(extra))
    return "; ".join(parts)


def error_counts(summary: Summary) -> list[str]:
    counts = {"errored": summary.errored, "pending": summary.pending, "known to fail": summary.known_failures}
    return [f"{number} {what}" for what, number in counts.items() if number]


def count(summary: Summary) -> str:
    return ", ".join([*error_counts(summary), f"{summary.passed}/{summary.total} passed"])


def _judge_calls(run: DecidedRun) -> Iterator[Evaluator]:
    """Yield the evaluator of each check that asked a provider."""
    if not any(one.has_judge for one in run.stored.read_cases()):  # Cases are much quicker to read than results.
        return
    for case, result in run.stored.results():
        for attempt in result.planned_attempts:
            for _, check in leaf_results(case.assertions, attempt.assertion_results):
                if check.evaluator.provider:
                    yield check.evaluator


def judges(run: DecidedRun) -> str:
    """Name the judges that were asked. The environment may have named others than the suite file does."""
    return listed(sorted({str(evaluator.provider) for evaluator in _judge_calls(run)}), 5)


def who(run: DecidedRun) -> str:
    names = judges(run)
    return run.header.provider.name + (f", judged by {names}" if names else "")


def title(run: DecidedRun) -> str:
    return f"Suite {run.header.suite.name} on {who(run)} (run {run.id})"


@with_decimal_context
def format_mean_cost(cost: Decimal | str) -> str:
    """Round a cost per call or per pass to three significant digits."""
    return f"${dollars(format(Decimal(cost), '.3g'))}"


def _format_cost(cost: str, priced: int, calls: int) -> str:
    return f"${cost}" if priced >= calls else f"at least ${cost} (known for {priced:,} of {plural(calls, 'call')})"


def cost(run: DecidedRun) -> str | None:
    summary = run.summary
    calls = (summary.total - summary.pending) * run.header.sampling.samples
    return summary.total_cost_usd and _format_cost(summary.total_cost_usd, summary.cost_sample_count, calls)


def judge_cost(run: DecidedRun) -> str | None:
    if not (total := run.summary.judge_cost_usd):
        return None
    is_known = Counter(evaluator.cost_usd is not None for evaluator in _judge_calls(run))
    return _format_cost(total, is_known[True], is_known.total())


def partial_costs(run: DecidedRun) -> list[str]:
    """Say which costs are only lower bounds, for the reports that do not show the figures."""
    amounts = {"The cost": cost(run), "The judges' cost": judge_cost(run)}
    return [f"{what} is {amount}" for what, amount in amounts.items() if amount and not amount.startswith("$")]


def pass_rate(summary: Summary) -> str:
    return percent(summary.passed, summary.total)


def spread(summary: Summary) -> str:
    """Say how far to trust the pass rate. An interval would claim that pending cases had been measured."""
    low, high = map(percent, summary.pass_rate_interval)
    return "with pending cases as failed" if summary.pending else f"95% interval {low} to {high}"


def figures(run: DecidedRun) -> str:
    summary = run.summary
    parts = [f"Pass rate {pass_rate(summary)} ({spread(summary)})"]
    parts += _format_known(
        ("mean score {}" + (" (errors left out)" if summary.errored else ""), summary.avg_score),
        ("cost {}", cost(run)),
        ("judge cost {}", judge_cost(run)),
        ("mean latency {} ms", summary.avg_latency_ms),
    )
    return ", ".join(parts)


def pass_at_k_lines(summary: Summary) -> list[str]:
    """For a sampled run, one line with pass@k and pass^k at the usual values of k and at the largest."""
    if not (summary.pass_at and summary.pass_all):
        return []
    shown = [str(k) for k in sorted({1, 5, 10, len(summary.pass_at)}) if str(k) in summary.pass_at]
    one = ", ".join(f"pass@{k} {percent(summary.pass_at[k])}" for k in shown)
    every = ", ".join(f"pass^{k} {percent(summary.pass_all[k])}" for k in shown[1:])
    return [f"One of k attempts passes: {one}; all do: {every}"]


def preference_lines(summary: Summary) -> list[str]:
    """For each check that compares two texts, how the output did."""
    return [
        f"By {name}, the output won {one.wins:,}, lost {one.losses:,} and tied {one.ties:,}"
        f" ({one.order_dependent:,} by position)"
        for name, one in summary.metrics.items()
        if one.wins is not None
    ][:MAX_NAMED]


def warning_lines(run: DecidedRun) -> list[str]:
    return [f"Warning {warning['code']}: {warning['message']}" for warning in run.outcome.warnings]


def _describe_confirmation(run: DecidedRun, compared: ComparisonResult) -> Iterator[str]:
    if compared.confirming_attempts:
        extra = plural(compared.confirming_attempts, "extra attempt")
        yield f"{extra} tested whether cases are broken; the pass rate and the cost leave them out"
    if compared.verdict == "regressed" and compared.cleared and not compared.broken:
        yield "No single case is broken, but together they did worse; a run with more --samples can check that"
    if run.ok and compared.regressed and not (run.header.confirm or run.header.is_log):
        who_needs = "each shard" if run.header.origin == "merge" else "it"
        hint = f"{who_needs} needs a baseline with several samples"
        yield f"Confirmation was off, so a broken case may go unnoticed; {hint}"


def notes(run: DecidedRun) -> list[str]:
    """List the warnings and caveats that a reader needs in order to interpret the verdict."""
    found = preference_lines(run.summary) + warning_lines(run)
    if selection := run.header.selection:
        parts = [plural(len(selection["cases"]), "named case")] if "cases" in selection else []
        parts += [f"{key}={value}" for key, value in selection.get("where", {}).items()]
        if "shard" in selection:
            parts.append("shard {index}/{count}".format(**selection["shard"]))
        found.append(f"Only part of the suite ran: {', '.join(parts)}")
    if mended := run.outcome.now_passing:
        found.append(f"Known failures that now pass, so remove their known_failure ({len(mended):,}): {listed(mended)}")
    if retried := run.outcome.retried_cases:
        found.append(f"{plural(retried, 'case')} retried")
    if run.comparison:
        found += _describe_confirmation(run, run.comparison)
    if reused := run.outcome.reused_calls:
        found.append(f"{plural(reused, 'call')} reused from an earlier run")
    if run.comparison and not run.quality_policy and run.summary.failed > run.summary.known_failures:
        found.append("With no policy every case must pass; to gate on the baseline instead, add the rule no_regression")
    return found


def is_flaky(result: CaseResult) -> bool:
    """Whether the attempts that were measured disagree."""
    return len({attempt.passed for attempt in (result.attempts or ()) if not attempt.is_error}) > 1


def flaky_lines(ids: Sequence[str]) -> list[str]:
    return [f"Flaky, as their attempts disagree ({len(ids):,}): {listed(ids)}"] if ids else []


def _format_limit(rule: RuleEvidence) -> str:
    if "minimum" in rule:
        return f"at least {gate_rules.required(rule)}"
    return f"at most {rule['maximum']}" if "maximum" in rule else f"p above {rule['alpha']}"


def _format_actual(rule: RuleEvidence) -> str:
    if rule["actual"] is None:
        return "none"
    if isinstance(rule["actual"], str):
        return rule["actual"]
    if "alpha" in rule:  # Up to 0.3.0, the stored p left out the tests of scores.
        is_of_another_test = rule["status"] == "failed" and not is_significant(rule["actual"], rule["alpha"])
        return "a fall in score" if is_of_another_test else show_p(rule["actual"])
    actual = gate_rules.measured(rule, rule["actual"])
    return f"{actual} (lower bound at {rule['confidence']} confidence)" if "confidence" in rule else actual


def rule_rows(run: DecidedRun) -> Iterator[tuple[str, str, str, str, str]]:
    """Each rule of the policy, under ``RULE_COLUMNS``."""
    for rule in run.quality_policy["rules"] if run.quality_policy else ():
        required, measured = _format_limit(rule), _format_actual(rule)
        if "alpha" in rule and "metric" in rule:  # Its figure is a fall in points.
            required = f"no clear fall over {rule.get('tolerance', 0):g} points"
            measured = "" if rule["actual"] is None else f"{-float(rule['actual']):+.1f} points"
        pairs = ", ".join(f"{key}={as_text(value)}" for key, value in rule.get("metadata", {}).items())
        if scope := rule.get("metric") or pairs:
            required += f" for {scope}"
        what = rule["id"] if rule["id"] == rule["type"] else f"{rule['id']} ({rule['type']})"
        compared = run.comparison
        of_many_scores = compared and len(compared.scores) > 1 and rule["actual"] != compared.p_value
        is_scaled = "alpha" in rule and not scope and (run.header.confirm or of_many_scores)
        scaled = " (adjusted for multiple tests)" if is_scaled else ""
        yield rule["status"], what, measured + scaled, required, rule.get("reason", "")


def is_running(run: DecidedRun) -> bool:
    return not run.outcome.finished and run.stored.is_running()


def gate_problems(run: DecidedRun, *, rules: bool = True) -> list[str]:
    """List what keeps the gate from passing, other than single cases."""
    problems = ["Spending reached --max-cost"] if run.outcome.reached_max_cost and not run.ok else []
    if (cause := run.outcome.stopped) and not is_running(run):
        problems.append(f"The run stopped: {cause.rstrip('.')}")
    if is_running(run):
        problems.append(f"The run is still running, with {plural(run.summary.pending, 'case')} pending")
    elif not run.outcome.finished:
        hint = "retry its shards and merge again" if run.header.origin == "merge" else "retry finishes it"
        problems.append(f"The run is unfinished, with {plural(run.summary.pending, 'case')} pending; {hint}")
    elif is_shard(run.header):
        problems.append("One shard decides nothing; merge all of them")
    elif not run.summary.total:
        problems.append("The run has no cases, so it shows nothing")
    if run.quality_policy and run.quality_policy["status"] == "invalid":
        problems.append("The policy is invalid: this release of aludel cannot read it")
    overruled = status_override(run.header, run.outcome)
    if overruled and overruled[0] == run.status:
        problems.append(overruled[1])
    if not run.ok and run.quality_policy and {rule["status"] for rule in run.quality_policy["rules"]} == {"skipped"}:
        problems.append("Every rule was skipped, so the policy shows nothing; give a baseline, or add a rule")
    if rules:
        missed = (row for row in rule_rows(run) if row[0] not in ("passed", "skipped"))
        problems += [f"Rule {rule} {status}: {why}" for status, rule, _, _, why in missed]
    return problems


def verdict(run: DecidedRun) -> str:
    return f"{run.status}: {count(run.summary)}"
