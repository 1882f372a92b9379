"""A run's cases as rows of a table, each with its output: ready to label, or to run again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..errors import invalid
from ..gates.sampling import without
from ..inputs import templates, user_code, values
from ..metrics import any_of, registry
from ..metrics.base import FILLED_KEYS
from ..metrics.checking import IMPLIED, reads
from ..records import Json
from ..records.calls import ending
from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..repository.stored_run import DecidedRun
from .envelope import stream_json


def rows(run: DecidedRun, status: str | None, folder: str) -> Iterator[str]:
    """JSON Lines, whose paths start from ``folder``."""
    for case, result in run.stored.results():
        if "variables" not in case:
            raise invalid("That run was exported with --no-include-output, so it has no cases to write.")
        if status in (None, result["status"]):
            yield "".join(stream_json(_row(run, case, result, folder)))


def _row(run: DecidedRun, case: StoredCase, result: CaseResult, folder: str) -> Json:
    row: Json = {"id": case["id"]}
    variables, artifacts = case["variables"], result["artifacts"]
    if "input" in variables:
        if not isinstance(variables["input"], list):  # As an 'input', a list would be taken for a conversation.
            row["input"] = variables["input"]
    elif artifacts and "messages" not in case and "turns" not in case:
        row["input"] = artifacts["rendered_input"]  # So that it runs without the template that it had.
    row |= without(case, "id", "variables", "assertions", "documents", "recorded", "file", "line")
    row["variables"] = without(variables, "input") if "input" in row else dict(variables)
    loadable = partial(templates.move_foreign_syntax, variables=row["variables"])  # Data may look like a template.
    row["messages"] = [{**message, "content": loadable(message["content"])} for message in case.get("messages", ())]
    row["documents"] = [user_code.relative(one.get("path", one["name"]), folder) for one in case.get("documents", ())]
    folders = run.header.get("folder") or "", folder
    row["assertions"] = _as_written(case["assertions"], case, None, folders, loadable)
    row["turns"] = [
        {
            **turn,
            "input": loadable(templates.literal(turn["input"])),
            "assertions": _as_written(case["assertions"], turn, number, folders, loadable),
        }
        for number, turn in enumerate(case.get("turns", ()), 1)
    ]
    answer: Json = {"output": result["output"]}
    if artifacts:
        answer["context"] = artifacts["context"]
        answer["finish_reason"] = artifacts["finish_reason"] if ending(artifacts["finish_reason"]) else None
        if artifacts["tool_calls"] or artifacts.get("tools_reported") or artifacts["mode"] == "native":
            answer["tool_calls"] = artifacts["tool_calls"]
    row = {key: value for key, value in row.items() if key in ("input", "expected") or value not in ([], {})}
    return row | {key: value for key, value in answer.items() if value is not None and key not in variables}


def _as_written(
    assertions: list[Json], holder: Any, turn: int | None, folders: tuple[str, str], loadable: Callable[[Any], Any]
) -> list[Json]:
    """A case's or a turn's assertions without what they took from ``expected``, so that an edit of that counts.

    ``folders`` are the suite's and the table's.
    """
    answers = [holder[key] for key in ("expected",) if key in holder] + holder.get("accepted", [])

    def unfilled(stored: Json) -> Json:
        assertion, metric = dict(stored), registry.find(stored["type"])
        if metric and metric.reads and answers and _is_the_same(assertion.get(metric.reads), answers[0]):
            assertion = without(assertion, metric.reads, "accepted")
        if metric is None and not user_code.is_label(stored["type"]):
            assertion["type"] = user_code.rebase(stored["type"], *folders)
        if metric and metric.asks_provider and "provider" in stored:  # Its path starts in the working directory.
            judge = stored["provider"]
            assertion["provider"] = {**judge, "model": user_code.rebase(judge["model"], "", folders[1])}
        for key in FILLED_KEYS.keys() & assertion.keys():
            assertion[key] = templates.literal(assertion[key])
        for key in assertion.keys() & (metric.fills if metric else FILLED_KEYS):
            assertion[key] = loadable(assertion[key])
        return assertion

    written = [any_of.with_each_leaf(without(one, "turn"), unfilled) for one in assertions if one.get("turn") == turn]
    others = [one for one in written if one != IMPLIED]
    is_implied_again = answers and all(reads(leaf) is False for leaf in any_of.leaves(others))
    return others if is_implied_again else written


def _is_the_same(value: Any, answer: Any) -> bool:
    def texts(given: Any) -> list[str]:
        return [values.as_text(item).strip() for item in (given if isinstance(given, list) else [given])]

    return texts(value) == texts(answer)
