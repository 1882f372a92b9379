"""The exports: a run, its cases as a table, one result of a prompt, and a prompt's evolution."""

import csv
import io
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from ..core import Json, templates, values
from ..core.calls import ending
from ..core.errors import invalid
from ..gates.pairing import input_digests
from ..gates.runs import DecidedRun
from ..gates.sampling import without
from ..metrics import custom
from ..metrics.base import Check, leaves
from ..metrics.checking import IMPLIED
from ..providers import import_paths
from ..providers.digests import digest
from ..records.cases import StoredCase
from ..records.ids import now
from ..records.results import CaseResult
from ..repository import prompt_runs
from ..repository.database import Database
from .escaping import escape_plain
from .evolution import FIGURES, compute_evolution
from .json_report import stream_json, without_text

_FORMULA = r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]"


class Export(NamedTuple):
    name: str
    pieces: Iterator[str]


def _stream_document(kind: str, body: Json, pretty: bool) -> Iterator[str]:
    return stream_json({"type": kind, "schema_version": 1, "exported_at": now(), **body}, pretty)


def _strip_check(check: Check) -> Json:
    """Keep only the keys that name a check, and the labels that a confusion table shows in any report."""
    keys = ("type", "id", "labels", "expected") if check.classifies else ("type", "id")
    bare = {key: check.keys[key] for key in keys if key in check.keys}
    if check.inner:
        bare["checks"] = list(map(_strip_check, check.inner))
    return bare


def _export_result(case: StoredCase, result: CaseResult, include_output: bool, is_log: bool) -> Json:
    if include_output:
        return {**vars(result), "test_case": case.to_json()}
    kept = ("id", "description", "metadata", "known_failure", "file", "line")
    bare = {key: value for key, value in case.to_json().items() if key in kept}
    bare["input_digests"] = input_digests(case, is_log)
    return {**without_text(result), "test_case": {**bare, "assertions": list(map(_strip_check, case.assertions))}}


def name_file(run: DecidedRun) -> str:
    return re.sub(r"\W", "_", run.id[:64])  # The id may come from someone else's export.


def suite_run(run: DecidedRun, include_output: bool = True, pretty: bool = False) -> Export:
    stored, header = run.stored, run.header
    body = {
        "id": run.id,
        "status": run.status,
        "started_at": stored.started_at,
        "completed_at": stored.completed_at,
        "prompt_version": without(vars(header.prompt_version), "name", "template", "system"),
        "suite": header.suite,
        "source": header.source,
        "git": header.git,
        "aludel_version": header.aludel_version,
        "code": header.code,
        "mixes_versions": header.mixes_versions,
        "tags": header.tags,
        "provider": header.provider,
        "sampling": header.sampling,
        "selection": header.selection,
        "quality_policy": {**header.policy, "result": run.quality_policy} if header.policy else None,
        "comparison": run.comparison,
        "confirm": header.confirm,
        "reached_max_cost": run.outcome.reached_max_cost,
        "stopped": run.outcome.stopped,
        "strict": header.strict,
        "warnings": run.outcome.warnings,
        "summary": run.summary,
        "results": (_export_result(case, result, include_output, header.is_log) for case, result in stored.results()),
    }
    return Export(f"suite-run-{name_file(run)}.json", _stream_document("suite_run", {"suite_run": body}, pretty))


def run_result(db: Database, result_id: str, include_output: bool = True, pretty: bool = False) -> Export:
    run, result = prompt_runs.get_result(db, result_id)
    body: Json = {"run": without(run, "results"), "result": result}
    if not include_output:
        body = {"run": {**body["run"], "variable_values": None}, "result": without_text(result)}
    return Export(f"run-result-{result_id}.json", _stream_document("run_result", body, pretty))


def prompt_evolution(db: Database, prompt: str, format: str, pretty: bool = False) -> Export:
    body = compute_evolution(db, prompt)
    pieces = _stream_csv(body) if format == "csv" else _stream_document("prompt_evolution", body, pretty)
    return Export(f"prompt-evolution-{re.sub('[-:]', '', now()[:19])}Z.{format}", pieces)


def _stream_csv(body: Json) -> Iterator[str]:
    def text(cell: str) -> str:
        return f"'{escape_plain(cell)}" if re.match(_FORMULA, cell) else escape_plain(cell)

    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL)
    version_keys, provider_keys = ("version_id", "version_number", "created_at"), ("provider_id", "provider_name")
    figures = ("total_runs", *FIGURES, "total_cases", "errored_cases")
    writer.writerow(["prompt_name", *version_keys, *provider_keys, *figures, "suite_name"])
    for suite in body["suites"] or [{"name": "", "metrics": body["metrics"]}]:
        for version in suite["metrics"]:
            for provider in version["provider_breakdown"] or [{"total_runs": 0}]:
                row = [text(body["prompt"]["name"]), *(version[key] for key in version_keys)]
                row += [text(provider.get(key, "")) for key in provider_keys]
                writer.writerow([*row, *(provider.get(key) for key in figures), text(suite["name"])])
    yield buffer.getvalue()


def stream_cases(run: DecidedRun, status: str | None, folder: str) -> Iterator[str]:
    """Write a run's cases and outputs as JSON Lines, to label or to run again. Paths start from ``folder``."""
    for case, result in run.stored.results():
        if case.is_bare:
            raise invalid("That run was exported with --no-include-output, so it has no cases to write.")
        if status in (None, result.status):
            yield "".join(stream_json(_export_case(run, case, result, folder)))


def _export_case(run: DecidedRun, case: StoredCase, result: CaseResult, folder: str) -> Json:
    row: Json = {"id": case.id}
    # A table that was itself exported has brought an older answer along, which this run's replaces.
    older = {"output", "output_metadata", "output_messages", "finish_reason", "tool_calls"} - templates.names(
        [run.header.prompt_version.template, case.messages]
    )
    variables, artifacts = without(case.variables, *older), result.artifacts
    if "input" in variables:
        if not isinstance(variables["input"], list):  # As an 'input', a list would be taken for a conversation.
            row["input"] = variables["input"]
    elif artifacts and artifacts.rendered_input and not case.messages and not case.turns:
        row["input"] = artifacts.rendered_input  # So that it runs without the template that it had.
    row |= without(case.to_json(), "id", "variables", "assertions", "documents", "recorded", "file", "line")
    if case.description:  # A column called "description" is a variable.
        row["case_description"] = row.pop("description")
    row["variables"] = without(variables, "input") if "input" in row else dict(variables)
    loadable = partial(_move_foreign_syntax, variables=row["variables"])  # Data may look like a template.
    row["messages"] = [{**message, "content": loadable(message["content"])} for message in case.messages]
    row["documents"] = [import_paths.relative(one.get("path", one["name"]), folder) for one in case.documents]
    folders = run.header.folder or "", folder
    row["assertions"] = _export_checks(case.assertions, case.to_json(), None, folders, row["variables"])
    row["turns"] = [
        {
            **turn,
            "input": loadable(templates.literal(turn["input"])),
            "assertions": _export_checks(case.assertions, turn, number, folders, row["variables"]),
        }
        for number, turn in enumerate(case.turns, 1)
    ]
    row = {key: value for key, value in row.items() if key in ("input", "expected") or value not in ([], {})}
    answer = _export_answer(result)
    return row | {key: value for key, value in answer.items() if value is not None and key not in variables}


def _export_answer(result: CaseResult) -> Json:
    """Return a result's reply under the keys of a log's row. What is unknown is ``None``."""
    answer: Json = {"output": result.output, "output_metadata": result.metadata or None}
    artifacts = result.artifacts
    if not artifacts:
        return answer
    answer["context"] = artifacts.context
    if ending(artifacts.finish_reason):
        answer["finish_reason"] = artifacts.finish_reason
        if result.error:  # Only the detail of a cut-off reply is sure to be its text.
            answer["output"] = (result.error.detail or "") if result.error.type == "truncated" else ""
    if artifacts.tool_calls or artifacts.tools_reported or artifacts.mode == "native":
        answer["tool_calls"] = artifacts.tool_calls
    if produced := artifacts.produced:
        answer["output_messages"] = produced.messages or None
        if produced.may_omit_calls:
            answer["tool_calls"] = None
        if produced.is_own_data and result.output:
            answer["output"] = json.loads(result.output)
    return answer


def _export_checks(
    checks: list[Check], holder: Json, turn: int | None, folders: tuple[str, str], variables: Json
) -> list[Json]:
    """Export a case's or a turn's checks without the values copied from ``expected``, so that it can be edited.

    ``folders`` are the suite's and the table's. What would not be read back as it is goes into ``variables``.
    """
    answers = [holder["expected"]] if "expected" in holder else []
    answers += holder.get("accepted", [])

    def hide_file_reference(part: Any) -> Any:
        return _add_variable(variables, "data", part) if custom.is_file(part) else part

    def remove_filled_values(check: Check) -> Check:
        keys, own = check.to_json(), []
        may_be_taken = answers and check.expected_key and not check.reads_metadata
        if may_be_taken and _has_same_text(keys.get(check.expected_key), answers[0]):
            keys = without(keys, check.expected_key, "accepted")
        if isinstance(check, custom.Custom):
            keys["type"], own = import_paths.rebase(check.type, *folders), check.own_keys
        if check.asks_provider and (judge := keys.get("provider")):  # Its path starts in the working directory.
            keys["provider"] = {**judge, "model": import_paths.rebase(judge["model"], "", folders[1])}
        for key in keys.keys() & {*Check.fillers, *own}:
            keys[key] = templates.literal(keys[key])
        for key in keys.keys() & check.fillers:
            keys[key] = _move_foreign_syntax(keys[key], variables)
        for key in own:
            keys[key] = custom.map_parts(keys[key], hide_file_reference)
        return check.restore(keys)

    written = [
        check.with_keys(drop=["turn"]).map_leaves(remove_filled_values) for check in checks if check.turn == turn
    ]
    others = [check for check in written if check.keys != IMPLIED]
    is_implied_again = answers and not any(leaf.reads_expected for leaf in leaves(others))
    return [check.to_json() for check in (others if is_implied_again else written)]


def _has_same_text(value: Any, answer: Any) -> bool:
    def texts(given: Any) -> list[str]:
        return [values.as_text(item).strip() for item in (given if isinstance(given, list) else [given])]

    return texts(value) == texts(answer)


def _move_foreign_syntax(value: Any, variables: Json) -> Any:
    """Move any syntax that the loader would refuse out of a template, and into new ``variables``."""

    def move(found: re.Match[str]) -> str:
        return _add_variable(variables, "text", found[0]) if found["foreign"] else found[0]

    return templates.map_texts(value, lambda text: re.sub(templates.SYNTAX, move, text))


def _add_variable(variables: Json, prefix: str, value: Any) -> str:
    """Store a value in ``variables``, and return the placeholder that stands for it."""
    name = f"{prefix}_{digest(value, 8)}"
    variables[name] = value
    return "{{" + name + "}}"
