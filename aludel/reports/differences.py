"""What differs between two runs besides their verdicts: the prompt and the answers."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from difflib import unified_diff
from typing import TypedDict

from ..core.calls import ToolCall
from ..gates.runs import Run
from ..providers.digests import canonical
from ..records.cases import StoredCase
from ..records.results import Attempt, CaseResult, CaseStatus
from ..records.runs import RunPrompt
from ..repository.database import SCRATCH, Database

_WIDTH = 1000  # A longer line of a prompt is compared in parts, so that no report cuts off the change.

Answer = dict[str, str]  # The texts of one attempt, by a heading such as "output", "turn 1 tool calls" or "error".


class Side(TypedDict):
    status: CaseStatus
    answers: list[Answer]  # Each different one, once.


class ChangedAnswer(TypedDict):
    test_case_id: str
    input: str | None
    baseline: Side
    run: Side


def diff_prompts(old: RunPrompt, new: RunPrompt) -> list[str] | None:
    """Return the lines of a unified diff, or ``None`` if the versions differ and one has no stored template."""
    if old.id == new.id:
        return []
    if not (old.name and new.name):
        return None
    lines = []
    for part, before, after in ("system", old.system, new.system), ("template", old.template, new.template):
        hunks = list(unified_diff(_split_lines(before), _split_lines(after), lineterm=""))[2:]
        lines += [f"@@ {part}" if line.startswith("@@") else line for line in hunks]
    return lines


def _split_lines(text: str | None) -> list[str]:
    lines = text.split("\n") if text else []
    return [line[start : start + _WIDTH] for line in lines for start in range(0, len(line) or 1, _WIDTH)]


def _read_answer(attempt: Attempt) -> Answer:
    """Collect what the app said and called. A tool's result is not the app's answer, and is left out."""
    if attempt.error:
        return {"error": f"{attempt.error.type}: {attempt.error.message}"}
    artifacts = attempt.artifacts
    steps = [("", attempt.output, artifacts.tool_calls if artifacts else [])]
    if artifacts and (turns := artifacts.turns):
        steps = [(f"turn {number} ", turn.output, turn.tool_calls) for number, turn in enumerate(turns, 1)]
    answer = {}
    for turn, output, calls in steps:
        answer[f"{turn}output"] = output or ""
        if calls:
            answer[f"{turn}tool calls"] = "\n".join(map(_format_call, calls))
    return answer


def _format_call(call: ToolCall) -> str:
    return f"{call['name']} {json.dumps(call['arguments'], sort_keys=True, ensure_ascii=False)}"


def _collect_answers(case: StoredCase, result: CaseResult) -> Side | None:
    """Collect a case's distinct answers. Return ``None`` if it is pending, or was exported without outputs."""
    attempts = result.planned_attempts
    if result.status == "pending" or (case.is_bare and all(attempt.output is None for attempt in attempts)):
        return None
    answers = {canonical(answer): answer for answer in map(_read_answer, attempts)}
    return {"status": result.status, "answers": list(answers.values())}


def _answer_keys(side: Side) -> set[str]:
    return {canonical(answer) for answer in side["answers"] if "error" not in answer}


def find_changed_answers(baseline: Run, run: Run, counts: Counter[str]) -> Iterator[ChangedAnswer]:
    """Yield each case of both runs whose set of answers differs, in the newer run's order.

    An error is no answer. ``counts`` gains the cases that are ``changed``, the ``same``, or ``unknown``: those with a
    side that cannot be read, or with only errors on both. The baseline waits in a temporary file, not in memory.
    """
    with closing(Database(SCRATCH)) as scratch:
        with scratch.write() as connection:
            connection.execute("CREATE TABLE sides (id TEXT PRIMARY KEY, side TEXT)")
            rows = (
                (json.dumps(case.id), json.dumps(_collect_answers(case, result))) for case, result in baseline.results()
            )
            connection.executemany("INSERT OR REPLACE INTO sides VALUES (?, ?)", rows)
        for case, result in run.results():
            for (stored,) in scratch.read("SELECT side FROM sides WHERE id = ?", json.dumps(case.id)):
                old, new = json.loads(stored), _collect_answers(case, result)
                if old is None or new is None or not (_answer_keys(old) or _answer_keys(new)):
                    counts["unknown"] += 1
                elif _answer_keys(old) == _answer_keys(new):
                    counts["same"] += 1
                else:
                    counts["changed"] += 1
                    asked = result.artifacts.rendered_input if result.artifacts else None
                    yield {"test_case_id": case.id, "input": asked, "baseline": old, "run": new}
