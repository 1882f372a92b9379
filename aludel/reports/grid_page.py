"""The page of a matrix: a grid of cases by cells, in which a case opens to its answers side by side."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ..records.cases import StoredCase
from ..records.results import CaseResult
from ..repository.runs import Matrix
from . import grid, sentences
from .case_list import CaseList, Entry
from .case_view import CaseView, side_by_side
from .page import Html, badge, document, join, link, table, tag
from .run_cases import MARKS


def answers(matrix: Matrix, case: StoredCase, results: list[CaseResult], with_text: bool, whole: bool = False) -> Html:
    cards = []
    for number, (run, result) in enumerate(zip(matrix.cells, results, strict=True), 1):
        title = f"{number}. {run.header['matrix']['prompt']} on {run.header['provider']['name']}"
        cards.append(CaseView(case, result, run.header["prompt_version"], with_text, whole).card(title))
    return side_by_side(*cards)


def _entries(matrix: Matrix, include_output: bool, is_served: bool) -> Iterator[Entry]:
    for case, results in matrix.rows():
        marks = [sentences.mark(result) for result in results]
        filters = list(dict.fromkeys(MARKS[mark] for mark in marks))
        if len({result["status"] for result in results}) > 1:
            filters.append("Disagree")
        cells = join(tag("span", f"{number} ", badge(mark), class_="cell") for number, mark in enumerate(marks, 1))
        elsewhere = link("Open", "matrix", matrix.id, id=case["id"]) if is_served else None
        yield Entry(
            case["id"], filters, cells, Html(), partial(answers, matrix, case, results, include_output), elsewhere
        )


def sections(matrix: Matrix, include_output: bool, is_served: bool = False) -> Iterator[str]:
    found = grid.cells(matrix)
    head, *texts = grid.cell_table(found)
    rows = []
    for run, (number, prompt, provider, status, *figures) in zip(matrix.cells, texts, strict=True):
        rows.append(
            (link(f"Cell {number}", "run", run.id) if is_served else number, prompt, provider, badge(status), *figures)
        )
    yield tag("h1", f"{grid.title(matrix)}: ", badge(grid.status(matrix))) + table(head, rows)
    yield join(tag("p", f"{line}.") for line in grid.notes(matrix, found))
    yield tag("h2", "Cases")
    if not include_output:
        yield tag("p", "Inputs and outputs are left out; --include-output adds them.", class_="dim")
    with CaseList() as cases:
        cases.extend(_entries(matrix, include_output, is_served))
        yield from cases.render()


def render(matrix: Matrix, include_output: bool) -> Iterator[str]:
    return document(f"Matrix {grid.verdict(matrix)}", sections(matrix, include_output))
