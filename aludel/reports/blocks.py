"""The blocks that a text report is made of. Each renders itself, escaped, for a terminal and as Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..core.safe_text import flatten
from .escaping import escape_markdown

MAX_LINE = 4000
MAX_DIFF = 15_000  # Characters, in Markdown.
MAX_CASE_CHARACTERS = 40_000  # In Markdown. GitHub refuses a comment of over 65,536.


class Heading(NamedTuple):
    text: str
    level: int = 2

    def console(self) -> list[str]:
        return [self.text]

    def markdown(self) -> str:
        return f"{'#' * self.level} {escape_markdown(self.text)}"


class Line(NamedTuple):
    text: str
    bold: bool = False

    def console(self) -> list[str]:
        return [self.text]

    def markdown(self) -> str:
        return f"**{escape_markdown(self.text)}**" if self.bold else escape_markdown(self.text)


class Table(NamedTuple):
    """Rows of text, the first of which names the columns. In a terminal, each cell is cut to ``cell_limit``."""

    rows: Sequence[Sequence[str]]
    cell_limit: int = 60
    indent: str = ""

    def console(self) -> list[str]:
        rows = [[flatten(cell, self.cell_limit) for cell in row] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return [self.indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]

    def markdown(self) -> str:
        head, *body = [[escape_markdown(cell, 200) for cell in row] for row in self.rows]
        return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *body])


def format_detail(heading: str, text: str) -> list[str]:
    """Indent model text. A bar starts each further line, since a CI runner obeys a command after mere spaces."""
    shown = text if len(text) <= MAX_LINE else text[: MAX_LINE - 3] + "..."
    first, *rest = shown.rstrip("\r\n").splitlines() or [""]
    return [f"      {heading}: {first}", *(f"        | {line}" for line in rest)]


class Item(NamedTuple):
    """One entry of a list, with pairs of a heading and a text under it. In Markdown, those are cut to ``limit``."""

    text: str
    details: Sequence[tuple[str, str]] = ()
    mark: str = ""
    reason: str = ""
    limit: int = 1000

    def console(self) -> list[str]:
        line = f"{self.mark:<5} {self.text}" if self.mark else self.text
        if self.reason:
            line += f": {self.reason}"
        return [line, *(one for heading, text in self.details for one in format_detail(heading, text))]

    def markdown(self) -> str:
        line = escape_markdown(self.text)
        if self.mark:
            line = f"**{self.mark}** {line}: {escape_markdown(self.reason)}"
        details = [f"  - {heading}: {escape_markdown(text, self.limit)}" for heading, text in self.details]
        return "\n".join([f"- {line}", *details])


class Diff(NamedTuple):
    """The lines of a unified diff of model text."""

    lines: Sequence[str]

    def console(self) -> list[str]:
        return [f"  | {line}" for line in self.lines]

    def markdown(self) -> str:
        text = "\n".join(flatten(line, MAX_LINE) for line in self.lines)
        if len(text) > MAX_DIFF:
            text = text[:MAX_DIFF] + "\n... and more, which the console report shows"
        fence = "`" + max(["``", *re.findall("`+", text)], key=len)
        return f"{fence}diff\n{text}\n{fence}"


Block = Heading | Line | Table | Item | Diff


def limit_items(items: Iterator[Item], room: int, total: int | None = None) -> Iterator[Item]:
    """Yield the items that fit in ``room`` characters of Markdown, and then one that counts the rest.

    If their ``total`` is given, the rest are not read.
    """
    for shown, item in enumerate(items):
        room -= len(item.markdown())
        if room < 0:
            left_out = 1 + sum(1 for _ in items) if total is None else total - shown
            yield Item(f"... and {left_out:,} more")
            return
        yield item


def as_console(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        for line in block.console():
            yield flatten(line, MAX_LINE) + "\n"


def as_markdown(blocks: Iterable[Block]) -> Iterator[str]:
    """Put a blank line between blocks, but not between the items of a list."""
    previous = None
    for block in blocks:
        if previous is not None and not (isinstance(previous, Item) and isinstance(block, Item)):
            yield "\n"
        yield block.markdown() + "\n"
        previous = block
