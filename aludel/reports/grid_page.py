"""The page of a matrix: a grid of cases by cells, in which a case opens to its answers side by side."""

from __future__ import annotations

from collections.abc import Iterator

from ..repository.matrices import Matrix
from . import grid, sentences
from .html import text_block
from .page import badge, document, join, table, tag


def sections(matrix: Matrix, include_output: bool) -> Iterator[str]:
    found = grid.cells(matrix)
    head, *rows = grid.cell_table(found)
    yield tag("h1", f"{grid.title(matrix)}: ", badge(grid.status(matrix))) + table(head, rows)
    yield join(tag("p", f"{line}.") for line in grid.notes(matrix, found))
    for case, results in matrix.rows():
        cards = (
            tag(
                "div",
                tag("h2", f"{number}. {cell['prompt']} on {cell['provider']}"),
                tag("p", sentences.reason(result)),
                *(text_block(*detail) for detail in sentences.details(case, result) if include_output),
                class_="card",
            )
            for number, (cell, result) in enumerate(zip(found, results, strict=True), 1)
        )
        marks = tag("summary", *(badge(sentences.mark(result)) for result in results), tag("b", case["id"]))
        yield tag("details", marks, tag("div", tag("div", *cards, class_="grid wide")), class_="case")


def render(matrix: Matrix, include_output: bool) -> Iterator[str]:
    return document(f"Matrix {grid.verdict(matrix)}", sections(matrix, include_output))
