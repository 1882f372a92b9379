"""The self-contained page of a run or of a matrix. The viewer shows the same pages, with links."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from ..core.safe_text import plural
from ..gates.runs import DecidedRun, Run
from ..gates.stats import MAX_NAMED, listed, show_p
from ..providers.spec import ProviderIdentity
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..records.runs import ComparisonResult, RunHeader
from ..records.studies import MatrixCell
from ..reports import comparisons, groups, sentences
from ..reports import matrix as matrix_report
from ..reports.compare_report import format_counts
from ..reports.differences import diff_prompts
from ..reports.json_report import joint_status
from ..reports.text import MAX_GROUPS, tabulate_confusions, tabulate_metrics
from ..repository import runs
from ..repository.runs import Matrix
from .case_list import ATTEMPT_ERRORED, FILTER_OF_MARK, CaseList, Entry, RunCases, filter_link, hides_an_error
from .case_view import CaseView, side_by_side
from .page import Html, badge, document, facts, join, link, note, separated, table, tag

MAX_REMOVED = 10_000
_TEXT_LEFT_OUT = note("Inputs and outputs are left out; --include-output adds them.")


def format_status(run: DecidedRun) -> str:
    return "running" if sentences.is_running(run) else run.status


def format_revision(header: RunHeader) -> str:
    """Name the run's commit and branch. The text is empty for a run outside a checkout."""
    if not (git := header.git):
        return ""
    return sentences.commit(git) + (f" on {git['branch']}" if git["branch"] else "")


def format_provider(identity: ProviderIdentity) -> str:
    """Name a provider with the start of its id, since two providers may have the same name."""
    return f"{identity.name} [{identity.id[:6]}]"


def _render_card(name: str, value: object, remark: object = "") -> Html:
    kind = "card long" if len(str(value)) > 8 else "card"
    return tag("div", tag("h3", name), tag("strong", value), tag("span", remark, class_="dim"), class_=kind)


def _render_figures(run: DecidedRun, counts: Counter[str]) -> Html:
    summary, judge_cost, latency = run.summary, sentences.judge_cost(run), run.summary.avg_latency_ms
    cost, _, share = (sentences.cost(run) or "unknown").partition(" (")
    cost_remarks = [share.rstrip(")"), judge_cost and f"and {judge_cost} for judges"]
    words = {"Failed": "failed", "Errors": "errored", "Known": "known to fail", "Pending": "pending", "Flaky": "flaky"}
    words[ATTEMPT_ERRORED] = "with an errored attempt"
    error_counts = (filter_link(f"{counts[mark]:,} {word}", show=mark) for mark, word in words.items() if counts[mark])
    return tag(
        "div",
        _render_card("Pass rate", sentences.pass_rate(summary), sentences.spread(summary)),
        _render_card("Cases passed", f"{summary.passed:,} of {summary.total:,}", separated(error_counts, ", ")),
        _render_card("Mean score", summary.avg_score or "unknown"),
        _render_card("Mean latency", "unknown" if latency is None else f"{latency:,} ms"),
        _render_card("Cost", cost, ", ".join(filter(None, cost_remarks))),
        class_="grid",
    )


def _link_fall(heading: Html | str, case_id: str, fall: str) -> Html:
    return tag("p", heading, " ", filter_link(fall, q=case_id))


def render_broken(compared: ComparisonResult | None) -> Html | None:
    if not (cases := list(comparisons.describe_broken(compared).items())):
        return None
    lines = [_link_fall(badge("broken"), case_id, fall) for case_id, fall in cases[:MAX_NAMED]]
    if len(cases) > len(lines):
        lines.append(tag("p", filter_link(f"All {len(cases):,} broken cases", show="Broken")))
    return tag("div", *lines, class_="card alarm")


def _render_ids(heading: str, ids: list[str], mark: str | None) -> Html:
    """List case ids under a heading. If the page has rows for them, ``mark`` is the filter that shows those."""
    first, rest = ids[:MAX_NAMED], ids[MAX_NAMED:]
    named = separated((filter_link(one, q=one) if mark else one for one in first), ", ")
    line = f"{heading} ({len(ids):,}): "
    if not rest:
        return tag("p", line, named)
    if mark:
        return tag("p", line, named, " and ", filter_link(f"{len(rest):,} more", show=mark))
    more = tag("details", tag("summary", f"and {len(rest):,} more"), tag("div", listed(rest, MAX_REMOVED)))
    return join([tag("p", line, named), more])


def render_comparison(compared: ComparisonResult, unlisted: Collection[str]) -> Html:
    """Render a comparison. The page has no rows for the cases whose mark is ``unlisted``, so they get no links."""
    parts = [tag("p", badge(compared.verdict), f". {compared.reason}.")]
    for case in comparisons.select_fallen(compared):
        if not case.metric:
            parts.append(_link_fall("Fell most:", case.test_case_id, comparisons.describe_fall(case)))
    for heading, mark, ids in comparisons.group_changed_cases(compared):
        parts.append(_render_ids(heading, ids, None if mark in unlisted else mark))
    changes = comparisons.list_changes(replace(compared, scores=[]))  # The scores have a table of their own.
    parts.append(table(("For the cases in both runs", "Baseline", "This run"), changes, stacks=False))
    return join([*parts, _render_scores(compared), _render_falls(compared)])


def _render_scores(compared: ComparisonResult) -> Html | None:
    rows = []
    for score in compared.scores:
        old, new = score.baseline, score.run
        change = tag("span", f"{new - old:+.1f}", class_="bad" if new < old else "")
        name = f"score of {score.metric}"
        rows.append((name, f"{old:.1f}", f"{new:.1f}", change, f"{score.paired:,}", show_p(score.p_value)))
    return table(("Check", "Baseline", "This run", "Change", "Cases", "Test of a fall"), rows) if rows else None


def _render_falls(compared: ComparisonResult) -> Html | None:
    rows = [
        (filter_link(one.test_case_id, q=one.test_case_id), one.metric, f"{one.baseline_score:.1f}", f"{one.score:.1f}")
        for one in comparisons.select_fallen(compared)
        if one.metric
    ]
    return table(("Fell most", "Check", "Baseline", "This run"), rows, stacks=False) if rows else None


def render_differences(older: Run, run: Run, answers: Counter[str], include_output: bool) -> Iterator[Html]:
    """Show how many answers changed, including those of cases that still pass, and how the prompt changed."""
    for number, line in enumerate(format_counts(answers)):
        yield tag("p", filter_link(line, show="Changed") if answers["changed"] and not number else line)
    if include_output and (lines := diff_prompts(older.header.prompt_version, run.header.prompt_version)):
        tones = {"-": "bad", "+": "good"}
        yield tag("h3", "The prompt changed")
        yield tag("pre", *(tag("span", f"{line}\n", class_=tones.get(line[:1], "dim")) for line in lines))


def _render_failure_groups(run: DecidedRun) -> Iterator[Html]:
    """Group the failures by check and reason, if there are at least two."""
    if run.summary.failed < 2:
        return
    found, rows = groups.group_failures(run.results()), []
    for group in found[:MAX_GROUPS]:
        examples = separated((filter_link(one, q=one) for one in group.examples), ", ")
        rows.append((f"{group.cases:,}", group.check, group.reason, examples))
    yield tag("h2", "Failures by check and reason")
    yield table(("Cases", "Check", "Reason", "Such as"), rows)
    if len(found) > len(rows):
        yield note(f"And {plural(len(found) - len(rows), 'smaller group')}.")


def _describe_run(run: DecidedRun, is_served: bool) -> Iterator[object]:
    header = run.header
    yield format_provider(header.provider)
    if judges := sentences.judges(run):
        yield f"judged by {judges}"
    yield f"prompt version {header.prompt_version.version}"
    yield f"run {run.id}"
    yield sentences.moment(run.stored.started_at)
    if header.git:
        yield f"commit {format_revision(header)}"
    for name in header.tags:
        yield link(f"tag {name}", tag=name) if is_served else f"tag {name}"


def _render_remarks(run: DecidedRun) -> Html:
    problems = sentences.gate_problems(run, rules=False)
    for outcome in "failed", "unavailable":
        if names := [row[1] for row in sentences.rule_rows(run) if row[0] == outcome]:
            problems.append(f"{plural(len(names), 'rule')} {outcome}: {listed(names)}")
    return join(tag("p", f"{line}.") for line in [*problems, *sentences.notes(run)])


def _render_tables(run: DecidedRun) -> Iterator[str]:
    if run.quality_policy:
        rows = ((badge(status), *rest) for status, *rest in sentences.rule_rows(run))
        yield tag("h2", f"Policy, version {run.quality_policy['policy_version']}") + table(sentences.RULE_COLUMNS, rows)
    if run.summary.metrics:
        head, *figures = tabulate_metrics(run.summary)
        yield tag("h2", "Metrics") + table(head, figures, stacks=False)
    for title, (head, *figures) in tabulate_confusions(run.summary):
        yield tag("h3", title) + table(head, figures, stacks=False)


def render_sections(run: DecidedRun, include_output: bool, is_served: bool = False) -> Iterator[str]:
    older = runs.baseline_of(run)
    with CaseList() as cases:
        of_the_run = RunCases(run.stored, run.comparison, older, include_output, is_served)
        cases.extend(of_the_run.entries())
        yield tag("h1", f"{run.header.suite.name}: ", badge(format_status(run)))
        yield join([facts(_describe_run(run, is_served)), render_broken(run.comparison), _render_remarks(run)])
        yield _render_figures(run, cases.counts)
        yield from (tag("p", line) for line in sentences.pass_at_k_lines(run.summary))
        if run.comparison:
            name = run.comparison.baseline_run_id
            yield tag("h2", "Against baseline ", link(name, "run", name) if is_served and older else name)
            yield render_comparison(run.comparison, unlisted=["Removed"])
            if older:
                yield from render_differences(older, run.stored, of_the_run.answers, include_output)
            elif include_output:
                hint = "to see its answers, write the HTML report in the command that is given --baseline"
                yield note(f"The baseline is not in this database; {hint}.")
        yield from _render_failure_groups(run)
        yield from _render_tables(run)
        yield tag("h2", "Cases")
        if run.summary.total and run.stored.row(0).case.is_bare:
            yield note("This run was exported without inputs and outputs, so no report of it has them.")
        elif not include_output:
            yield _TEXT_LEFT_OUT
        yield from cases.render()


def render(run: DecidedRun, include_output: bool) -> Iterator[str]:
    return document(f"{run.header.suite.name}: {sentences.verdict(run)}", render_sections(run, include_output))


def render_matrix_answers(matrix: Matrix, case: StoredCase, results: list[CaseResult], with_text: bool) -> Html:
    cards = []
    for number, (run, result) in enumerate(zip(matrix.cells, results, strict=True), 1):
        title = f"{number}. {run.header.prompt_label} on {run.header.provider.name}"
        cards.append(CaseView(case, result, run.header.prompt_version, with_text).card(title))
    return side_by_side(*cards)


def _build_matrix_entries(matrix: Matrix, include_output: bool, is_served: bool) -> Iterator[Entry]:
    for case, results in matrix.rows():
        marks = [sentences.mark(result) for result in results]
        filters = list(dict.fromkeys(FILTER_OF_MARK[mark] for mark in marks))
        if matrix_report.cells_disagree(results):
            filters.append("Disagree")
        remark = Html()
        if any(map(hides_an_error, results)):
            filters.append(ATTEMPT_ERRORED)
            remark = badge(ATTEMPT_ERRORED)
        cells = join(tag("span", f"{number} ", badge(mark), class_="cell") for number, mark in enumerate(marks, 1))
        elsewhere = link("Open", "matrix", matrix.id, id=case.id) if is_served else None
        details = partial(render_matrix_answers, matrix, case, results, include_output)
        yield Entry(case.id, filters, cells, remark, details, elsewhere)


def _annotate_costs(matrix: Matrix, found: list[MatrixCell]) -> Iterator[Html]:
    """Say for each cell why its cost per pass is unknown, and whether it is the cheapest that is good enough."""
    for run, cell, mark in zip(matrix.cells, found, matrix_report.mark_cheapest(matrix, found), strict=True):
        remarks = []
        if cell["cost_per_pass_usd"] is None:
            remarks.append(tag("div", _explain_missing_cost(run), class_="dim"))
        if mark:
            remarks.append(tag("div", mark, class_="good"))
        yield join(remarks)


def _explain_missing_cost(run: DecidedRun) -> str:
    summary = run.summary
    if summary.pending:
        return "did not run" if summary.pending == summary.total else "did not finish"
    if not summary.passed:
        return "every case errored" if summary.errored == summary.total else "no case passed"
    if (estimate := matrix_report.estimate_cost_per_pass(run)) is not None:
        return f"about {sentences.format_mean_cost(estimate)}, as errored calls have no known cost"
    total = sentences.cost(run)
    return f"in all, {total}" if total else "no cost is known"


def render_matrix_sections(matrix: Matrix, include_output: bool, is_served: bool = False) -> Iterator[str]:
    found = matrix_report.summarise_cells(matrix)
    head, *texts = matrix_report.tabulate_cells(found)
    rows = []
    for run, text, remark in zip(matrix.cells, texts, _annotate_costs(matrix, found), strict=True):
        row = dict(zip(head, text, strict=True))
        row["#"] = link(f"Cell {row['#']}", "run", run.id) if is_served else row["#"]
        row["Gate"], row["Per pass"] = badge(row["Gate"]), join([row["Per pass"].strip("-"), remark])
        rate = (tag("span", part, class_="whole") for part in row["Pass rate (95%)"].split())
        row["Pass rate (95%)"] = separated(rate, " ")
        if row["Against 1"] == "regressed":
            row["Against 1"] = badge("regressed")
        rows.append(list(row.values()))
    yield tag("h1", f"{matrix_report.format_title(matrix)}: ", badge(joint_status(matrix.cells))) + table(head, rows)
    yield join(tag("p", f"{line}.") for line in matrix_report.list_notes(matrix, found))
    yield tag("h2", "Cases")
    if not include_output:
        yield _TEXT_LEFT_OUT
    with CaseList() as cases:
        cases.extend(_build_matrix_entries(matrix, include_output, is_served))
        yield from cases.render()


def render_matrix(matrix: Matrix, include_output: bool) -> Iterator[str]:
    return document(matrix_report.format_verdict(matrix), render_matrix_sections(matrix, include_output))
