"""The report of the ``compare`` command."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from os.path import commonprefix

from ..core import Json
from ..core.safe_text import plural
from ..gates.runs import DecidedRun
from ..metrics.messages import Detail
from ..records.runs import ComparisonResult
from . import comparisons, sentences
from .blocks import MAX_CASE_CHARACTERS, Block, Diff, Heading, Item, Line, as_console, as_markdown, limit_items
from .differences import Answer, ChangedAnswer, diff_prompts, find_changed_answers
from .json_report import stream_json

MAX_COUNTED = 10_000  # Past this many cases, answers are compared only on request, as both runs are read again.
_LEAD = 200  # The characters shown before the first difference of long answers.


def render(
    compared: ComparisonResult, baseline: DecidedRun, run: DecidedRun, format: str, include_output: bool, pretty: bool
) -> Iterator[str]:
    if format == "json":
        answers = _answers_as_json(baseline, run) if include_output else {}
        return stream_json({**vars(compared), **answers}, pretty)
    lines = comparisons.summarise(compared)
    lines += [f"Baseline: {sentences.title(baseline)}", f"This run: {sentences.title(run)}"]
    blocks = chain(map(Line, lines), _compare_answers(baseline, run, format, include_output))
    if format == "markdown":
        return chain(as_markdown(blocks), ["\n"])
    return as_console(blocks)


def _answers_as_json(baseline: DecidedRun, run: DecidedRun) -> Json:
    counts = Counter(changed=0, same=0, unknown=0)
    return {
        "prompt_diff": diff_prompts(baseline.header.prompt_version, run.header.prompt_version),
        "changed_answers": find_changed_answers(baseline.stored, run.stored, counts),
        "answers": counts,  # It is full by the time that it is written.
    }


def _compare_answers(baseline: DecidedRun, run: DecidedRun, format: str, include_output: bool) -> Iterator[Block]:
    counts: Counter[str] = Counter()
    changed = find_changed_answers(baseline.stored, run.stored, counts)
    if include_output:
        yield from _compare_prompts(baseline, run)
        items = map(_describe_change, changed)
        yield from limit_items(items, MAX_CASE_CHARACTERS) if format == "markdown" else items
        yield from map(Line, format_counts(counts))
    elif max(baseline.summary.total, run.summary.total) <= MAX_COUNTED:
        hint = "; --include-output shows them" if sum(1 for _ in changed) else ""
        yield from map(Line, format_counts(counts, hint))
    else:
        yield Line("Add --include-output to see which answers changed")


def _compare_prompts(baseline: DecidedRun, run: DecidedRun) -> Iterator[Block]:
    lines = diff_prompts(baseline.header.prompt_version, run.header.prompt_version)
    if lines is None:
        yield Line("The prompt is another version, but an export or a merged run has no template to show")
    elif lines:
        yield Heading("The prompt changed", 3)
        yield Diff(lines)


def format_counts(counts: Counter[str], hint: str = "") -> Iterator[str]:
    if known := counts["changed"] + counts["same"]:
        yield f"Answers changed in {counts['changed']:,} of {plural(known, 'case')}{hint}"
    if counts["unknown"]:
        why = "pending, errored in both runs, or from an export without outputs"
        yield f"The answers of {plural(counts['unknown'], 'case')} cannot be compared: {why}"
    if not counts.total():
        yield "The runs share no case, so no answers were compared"


def _describe_change(change: ChangedAnswer) -> Item:
    old, new = change["baseline"], change["run"]
    details = [] if change["input"] is None else [("input", change["input"])]
    every = old["answers"] + new["answers"]
    for when, answers in ("old", old["answers"]), ("new", new["answers"]):
        for number, answer in enumerate(answers, 1):
            details += _format_answer(
                f"{when} ({number} of {len(answers)})" if len(answers) > 1 else when, answer, every
            )
    status = f"still {new['status']}" if old["status"] == new["status"] else f"{old['status']}, now {new['status']}"
    return Item(change["test_case_id"], details, "CHANGED", status)


def _format_answer(when: str, answer: Answer, every: list[Answer]) -> Iterator[Detail]:
    """Keep the difference in sight: skip a long start that all share, and quote texts that differ only in spacing."""
    for heading, text in answer.items():
        versions = list({one[heading] for one in every if heading in one})
        shared = len(commonprefix(versions)) if len(versions) > 1 else 0  # noqa: RUF071  # These are not paths.
        shown = "..." + text[shared - _LEAD :] if shared > 2 * _LEAD else text
        if not text or len({" ".join(one.split()) for one in versions}) < len(versions):
            shown = json.dumps(shown, ensure_ascii=False)
        yield f"{when} {heading}", shown
