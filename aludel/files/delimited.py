"""Read CSV and TSV as spreadsheets save them and as people type them."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice

from .source import MAX_LINE, refuse

HEADER_WITHIN = 50  # Lines.
Row = tuple[int, list[str]]


def _find_header(head: list[str], separators: str, familiarity: Callable[[str], float]) -> tuple[int, str]:
    """The index of the header's line, and its separator: the reading in which a row's names are most familiar."""
    best, rank = (0, separators[0]), (0.0, 0)
    for separator in separators:
        reader, start = csv.reader(head, delimiter=separator, skipinitialspace=True), 0
        with suppress(csv.Error):
            for cells in reader:
                known = sum(map(familiarity, cells))
                width = sum(bool(cell.strip()) for cell in cells)
                mine = (known, 0) if known else (0, width)  # With none known, the widest.
                if mine > rank:
                    best, rank = (start, separator), mine
                start = reader.line_num
    return best


def _find_separator(head: list[str], separators: str, width: int) -> str:
    """For a file with no header: the separator that gives the most rows as many cells as there are names."""

    def fitting(separator: str) -> int:
        with suppress(csv.Error):
            return sum(len(cells) == width for cells in csv.reader(head, delimiter=separator, skipinitialspace=True))
        return 0

    return max(separators, key=fitting)


def rows(
    lines: Iterator[str], tabs_first: bool, familiarity: Callable[[str], float], header: list[str] | None
) -> Iterator[Row]:
    """The header, the file's own unless one is given, and then each row that is not empty, with its first line."""
    if csv.field_size_limit() < MAX_LINE:  # The csv module has this one limit for the whole process.
        csv.field_size_limit(MAX_LINE)
    head, separators = list(islice(lines, HEADER_WITHIN)), "\t,;" if tabs_first else ",;\t"
    if head and (declared := re.match(r'"?sep=([^\w"\n])', head[0], re.IGNORECASE)):
        head[0], separators = "\n", declared[1]
    if header:
        skipped, separator = 0, _find_separator(head, separators, len(header))
        yield 1, header
    else:
        skipped, separator = _find_header(head, separators, familiarity)
    reader = csv.reader(chain(head[skipped:], lines), delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cure = "give long text as a document, or look for a quote that is never closed"
            raise refuse(f"a cell is over the limit of {MAX_LINE:,} characters; {cure}.", line) from None
        cause = "there is an unclosed quote"
        if "expected after" in str(error):
            cause = f"text follows a closing quote, or {cause}"
        raise refuse(
            f'{cause} in this row; put the whole cell in quotes, and write a quote inside it as "".', line
        ) from None
