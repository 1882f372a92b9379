"""A suite's ``cases``, from a file or from Python, as a stream of checked cases."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..errors import AludelError, invalid
from ..errors.safe_text import quote
from ..files.source import place, placed
from ..gates import cautions
from ..inputs import templates, user_code, values
from ..records.cases import StoredCase
from .cases import CaseBuilder

Prompt = tuple[str, str | None]  # A template and a system prompt.


def read_cases(
    given: Any, builder: CaseBuilder, prompt: Prompt | None, file: str | None = None, texts: Any = ()
) -> Iterator[StoredCase]:
    """Each case must fill the ``prompt``. Where that is chosen later, ``texts`` tell which columns templates use."""
    builder.assertions.note_syntax([prompt, texts], "The prompt")
    if isinstance(given, (str, os.PathLike)) or (isinstance(given, Mapping) and "file" in given):
        given = [given]
    if isinstance(given, (bytes, Mapping)) or not isinstance(given, Iterable):
        raise invalid("'cases' must be a list of cases, or the path of a table.", given)
    for number, item in enumerate(given, 1):
        if isinstance(item, (str, os.PathLike)) or (isinstance(item, Mapping) and "file" in item):
            with place(file, getattr(item, "line", None)):
                yield from _table(item if isinstance(item, Mapping) else {"file": item}, builder, prompt, texts)
        else:
            yield _build(item, builder, prompt, file, number)


def _table(entry: Mapping[str, Any], builder: CaseBuilder, prompt: Prompt | None, texts: Any) -> Iterator[StoredCase]:
    from .tables import Table, variables_used

    values.mapping(entry, "a table's entry", ("file", "encoding", "columns"))
    path = user_code.relative(os.path.join(builder.assertions.folder, values.path(entry["file"], "a table's 'file'")))
    encoding = values.label(entry.get("encoding", "utf-8"), "'encoding'")
    renamed = values.mapping(entry.get("columns", {}), "'columns'")
    columns = {values.as_text(name): values.label(to, "each new name in 'columns'") for name, to in renamed.items()}
    with place(path):
        table = Table(path, encoding, columns, variables_used(prompt, texts, builder.assertions.shared))
        for number, row in enumerate(table, 1):
            yield _build(row, builder, prompt, path, number, row.pop("assertion", None))
    for column in table.unread_checks()[:1]:
        message = cautions.UNUSED_COLUMN.format(column=quote(column), file=quote(path))
        builder.assertions.warnings.setdefault("unused_column", message)


def _build(
    item: Any, builder: CaseBuilder, prompt: Prompt | None, file: str | None, number: int, metric: Any = None
) -> StoredCase:
    line = getattr(item, "line", None)
    try:
        case = builder.build(item, file, line, metric)
        if prompt:
            template, system = prompt
            for name in case["variables"]:
                if "{{" not in template and f"{{{name}}}" in template:
                    raise invalid(f"the template has {{{name}}}, which is never filled; write {{{{{name}}}}}.")
            templates.render(template, system, case)
        return case
    except AludelError as error:
        given = item.get("id") if isinstance(item, Mapping) else getattr(item, "id", None)
        subject = "" if line else f"case {number}"
        if isinstance(given, (str, int)):
            subject = f"case {quote(given)}"
        raise placed(error, file, line, subject) from None
