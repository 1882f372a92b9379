"""Read CSV and TSV as spreadsheets save them and as people type them."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice

from .source import MAX_LINE, refuse

HEADER_WITHIN = 50  # Lines.
_QUOTE_IT = 'put the whole cell in quotes, and write a quote inside it as ""'
NumberedCells = tuple[int, list[str]]


def _rows_of(head: list[str], separator: str) -> Iterator[NumberedCells]:
    """The rows that these lines would be with this separator, each with the index of its first line."""
    reader, start = csv.reader(head, delimiter=separator, skipinitialspace=True), 0
    with suppress(csv.Error):
        for cells in reader:
            yield start, cells
            start = reader.line_num


def _count_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _find_header(head: list[str], separators: str, is_known: Callable[[str], bool]) -> tuple[int, str]:
    """The index and the separator of the first line with a known name. A name alone on its line may be a title."""
    found = [
        (_count_filled(cells) == 1, start, -sum(map(is_known, cells)), separators.index(separator), cells)
        for separator in separators
        for start, cells in _rows_of(head, separator)
        if any(map(is_known, cells))
    ]
    if not found:
        return 0, separators[0]
    _, start, _, choice, names = min(found)
    for index, cells in _rows_of(head[:start], separators[choice]):
        if min(2, _count_filled(names)) <= _count_filled(cells) <= len(names):
            raise refuse(
                f"this could be a row, but the first line to name a column that is read is {start + 1}. Remove it if "
                "it is a title; else put the header first, and rename its columns with --column or 'columns'.",
                index + 1,
            )
    return start, separators[choice]


def _find_separator(head: list[str], separators: str, width: int) -> str:
    """For a file with no header: the separator that gives the most rows as many cells as there are names."""
    return max(separators, key=lambda separator: sum(len(cells) == width for _, cells in _rows_of(head, separator)))


def rows(
    lines: Iterator[str], tabs_first: bool, is_known: Callable[[str], bool], header: list[str] | None
) -> tuple[str, Iterator[NumberedCells]]:
    """The separator and the rows. The first is the header: the file's own, unless one is given."""
    if csv.field_size_limit() < MAX_LINE:  # The csv module has this one limit for the whole process.
        csv.field_size_limit(MAX_LINE)
    head, separators = list(islice(lines, HEADER_WITHIN)), "\t,;" if tabs_first else ",;\t"
    if head and (declared := re.match(r'"?sep=([^\w"\n])', head[0], re.IGNORECASE)):
        head[0], separators = "\n", declared[1]
    if header:
        skipped, separator = 0, _find_separator(head, separators, len(header))
    else:
        skipped, separator = _find_header(head, separators, is_known)
    is_spaced = not header and f"{separator} " in "".join(head[skipped : skipped + 1])
    found = chain([(1, header)] if header else [], _read(chain(head[skipped:], lines), separator, skipped))
    return separator, _reject_merged_rows(found, separator, is_spaced)


def _read(lines: Iterator[str], separator: str, skipped: int) -> Iterator[NumberedCells]:
    """Each row that is not empty, with its first line."""
    line, size = skipped + 1, 0

    def count_characters(text: str) -> str:
        nonlocal size
        size += len(text)
        if size > MAX_LINE:
            hint = "give long text as a document, or look for a quote that is never closed"
            raise refuse(f"a row is over the limit of {MAX_LINE:,} characters; {hint}.", line)
        return text

    reader = csv.reader(map(count_characters, lines), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line, size = skipped + reader.line_num + 1, 0
    except csv.Error as error:
        cause = "there is an unclosed quote"
        if "expected after" in str(error):
            cause = f"text follows a closing quote, or {cause}"
        raise refuse(f"{cause} in this row; {_QUOTE_IT}.", line) from None


def _reject_merged_rows(found: Iterator[NumberedCells], separator: str, is_spaced: bool) -> Iterator[NumberedCells]:
    """Refuse the rows that two stray quotes have made into one cell.

    Prose has commas too, but before a space or in a number. It has no tabs after text, so one is enough for a row.
    """
    gap = " *" if is_spaced else ""
    between_cells = r"\S *\t" if separator == "\t" else rf"\S{re.escape(separator)}{gap}(?!(?<=\d,)\d{{3}})\S"
    width = 0
    for line, cells in found:
        width = width or len(cells)
        if any("\n" in cell and re.search(between_cells, cell) for cell in cells):
            of_a_row = range(1 if separator == "\t" else width - 1, width)
            lines = [text for text in separator.join(cells).split("\n") if text.strip()]
            counts = [(text.count(separator), text.count(f"{separator} ")) for text in lines]
            if all(every in of_a_row or every - in_prose in of_a_row for every, in_prose in counts):
                hint = f"if its first quote is only text, {_QUOTE_IT}; if it is one cell, use JSON Lines"
                raise refuse(f"the lines of a quoted cell look like rows; {hint}.", line)
        yield line, cells
