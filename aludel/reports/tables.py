"""The tables that reports share, as rows of text with the names of the columns first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..errors.safe_text import flatten
from ..records.runs import Summary
from .escaping import markdown

MAX_METRICS, MAX_LABELS = 30, 12
Table = Sequence[Sequence[str]]


def metrics(summary: Summary, limit: int = MAX_METRICS) -> Table:
    rows = [["Metric", "Passed", "Failed", "Errored", "Mean score"]]
    for name, one in list(summary["metrics"].items())[:limit]:
        rows.append([name, f"{one['passed']:,}", f"{one['failed']:,}", f"{one['errored']:,}", one["avg_score"] or "-"])
    if len(summary["metrics"]) > limit:
        rows.append([f"and {len(summary['metrics']) - limit:,} more", "", "", "", ""])
    return rows


def confusions(summary: Summary) -> Iterator[tuple[str, Table]]:
    """For each classifier, a title and its table. With many labels, the table lists the commonest mistakes."""
    for name, one in list(summary["metrics"].items())[:MAX_METRICS]:
        if "confusion" not in one:
            continue
        title, counts = f"Confusion of {name}, with a macro F1 of {one['macro_f1']:.3f}", one["confusion"]
        read = sorted(
            {*counts, *(label for row in counts.values() for label in row)}, key=lambda label: (not label, label)
        )
        if len(read) <= MAX_LABELS:
            rows = [[expected, *(f"{row.get(label, 0):,}" for label in read)] for expected, row in counts.items()]
            yield title, [["Expected \\ read", *(label or "(none)" for label in read)], *rows]
        else:
            wrong = [(n, want, got) for want, row in counts.items() for got, n in row.items() if got != want]
            rows = [[want, got or "(none)", f"{n:,}"] for n, want, got in sorted(wrong, reverse=True)[:MAX_METRICS]]
            yield f"{title}; the commonest mistakes", [["Expected", "Read", "Times"], *rows]


def as_text(table: Table, limit: int = 60) -> Iterator[str]:
    """The rows as lines for a terminal, with each cell cut to ``limit`` characters."""
    rows = [[flatten(cell, limit) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def as_markdown(table: Table) -> str:
    head, *rows = (" | ".join(markdown(cell, 200) for cell in row) for row in table)
    return "\n".join(f"| {line} |" for line in [head, " | ".join(["---"] * len(table[0])), *rows])
