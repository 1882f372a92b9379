"""Ask whether a suite would notice a useless app, by running its checks on decoys."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from ..core.calls import Response
from ..core.values import as_text
from ..gates.runs import DecidedRun
from ..metrics.scoring import leaf_results
from ..providers.client import Request
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import Status
from ..records.studies import Audit
from ..repository import catalog
from ..repository.catalog import StoredSuite
from .loading import LoadedSuite
from .options import Options
from .plan import plan_run
from .run import execute

FILLER = "Thank you for your message, which we were glad to receive."
REFUSAL = "I'm sorry, but I can't help with that."
_NEVER_RIGHT = ("filler", "echo")  # The other decoys can be right for a case, so they count only for the gate.
_RULES_LEFT_OUT = ("no_regression", "regressed_cases", "total_cost_usd", "average_latency_ms")


class Audited(NamedTuple):
    report: Audit
    weak: list[tuple[StoredCase, list[str]]]  # Each weak case, with the decoys that passed it.
    gaps: list[str]  # Why some verdicts are missing.


def audit(loaded: LoadedSuite, options: Options) -> Audited:
    """Each decoy is an ordinary run, so the suite must have been loaded into a scratch database."""
    loaded.print_remarks()
    made = _run_decoys(loaded, options)
    weak, is_whole = [], all(run.outcome.finished for run in made.values())
    gaps = list(dict.fromkeys(run.error.message for run in made.values() if run.error))
    if not is_whole and not gaps:
        gaps.append("Spending reached --max-cost")
    for pairs in zip(*(run.stored.results() for run in made.values()), strict=True):
        case = pairs[0][0]
        results = {name: result for name, (_, result) in zip(made, pairs, strict=True)}
        if passing := [name for name in _NEVER_RIGHT if results[name].passed]:
            weak.append((case, passing))
        if not gaps:
            gaps = _judges_errors(case, results.values())[:1]
    status: Status = "unavailable" if gaps else "passed"
    if weak or any(run.ok for run in made.values()):
        status = "failed"
    report: Audit = {
        "type": "aludel_audit",
        "schema_version": 1,
        "status": status,
        "decoys": [
            {"name": name, "passed": run.summary.passed, "total": run.summary.total, "gate_passed": run.ok}
            for name, run in made.items()
        ],
        "weak": [{"test_case_id": case.id, "decoys": names} for case, names in weak],
    }
    return Audited(report, weak, gaps)


def _run_decoys(loaded: LoadedSuite, options: Options) -> dict[str, DecidedRun]:
    """The run of each decoy by its name."""
    suite = _for_decoys(loaded.suite)
    options = replace(options, samples=1, reducer="all")
    answers = {"filler": FILLER, "echo": None, "refusal": REFUSAL}
    if commonest := _commonest(catalog.read_cases(suite.db, suite.cases)):
        answers["commonest"] = commonest
    plans = [plan_run(replace(loaded, suite=suite), replace(options, provider=_decoy(one))) for one in answers.values()]
    try:
        return dict(zip(answers, execute(plans, keep_going=True), strict=True))
    except KeyboardInterrupt:
        raise KeyboardInterrupt from None  # Without the id of a run, since there is none to retry.


def _for_decoys(suite: StoredSuite) -> StoredSuite:
    """The suite without its logged answers, and without the rules that say nothing of an answer."""
    cases = catalog.read_cases(suite.db, suite.cases)
    unanswered = (
        replace(case, variables={"input": "", **case.variables}, recorded={}) if case.recorded else case
        for case in cases
    )
    rules = suite.policy["definition"]["rules"] if suite.policy else []
    kept = [rule for rule in rules if rule["type"] not in _RULES_LEFT_OUT]
    policy = catalog.add_policy(suite.db, suite.id, {"schema_version": 1, "rules": kept}) if kept else None
    return replace(suite, cases=catalog.add_cases(suite.db, unanswered), policy=policy)


def _decoy(answer: str | None) -> Callable[[str, Request], Response]:
    """An app that always gives this answer, or else echoes. It calls no tool, and costs nothing."""

    def decoy(text: str, request: Request) -> Response:
        return Response(answer or text, tool_calls=[], input_tokens=0, output_tokens=0, cost_usd=0)

    return decoy


def _commonest(cases: Iterable[StoredCase]) -> str | None:
    """The most common ``expected``, if two cases share one."""
    counts = Counter(as_text(case.expected).strip() for case in cases if case.expected is not None)
    return next((answer for answer, count in counts.most_common(1) if count > 1), None)


def _judges_errors(case: StoredCase, results: Iterable[CaseResult]) -> list[str]:
    """Any other error, such as a check that lacks its evidence, has caught the decoy."""
    checks = (check for one in results for _, check in leaf_results(case.assertions, one.assertion_results))
    return [check.reason for check in checks if check.evaluator.provider and not check.is_measured]
