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


def _find_header(head: list[str], separators: str, is_known: Callable[[str], bool]) -> tuple[int, str]:
    """The index of the header's line, and its separator: the reading in which a row has the most known names."""
    best, rank = (0, separators[0]), (0, 0)
    for separator in separators:
        reader, start = csv.reader(head, delimiter=separator, skipinitialspace=True), 0
        with suppress(csv.Error):
            for cells in reader:
                known = sum(map(is_known, cells))
                width = sum(bool(cell.strip()) for cell in cells)
                mine = (known, 0) if known else (0, width)  # With none known, the widest.
                if mine > rank:
                    best, rank = (start, separator), mine
                start = reader.line_num
    return best


def rows(lines: Iterator[str], tabs_first: bool, is_known: Callable[[str], bool]) -> Iterator[Row]:
    """The header and then each row that is not empty, with the line on which it starts."""
    if csv.field_size_limit() < MAX_LINE:  # The csv module has this one limit for the whole process.
        csv.field_size_limit(MAX_LINE)
    head, separators = list(islice(lines, HEADER_WITHIN)), "\t,;" if tabs_first else ",;\t"
    if head and (declared := re.match(r'"?sep=([^\w"\n])', head[0], re.IGNORECASE)):
        head[0], separators = "\n", declared[1]
    skipped, separator = _find_header(head, separators, is_known)
    reader = csv.reader(chain(head[skipped:], lines), delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        cause = "there is an unclosed quote"
        if "expected after" in str(error):
            cause = f"text follows a closing quote, or {cause}"
        raise refuse(
            f'{cause} in this row; put the whole cell in quotes, and write a quote inside it as "".', line
        ) from None
