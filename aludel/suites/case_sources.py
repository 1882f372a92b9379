"""A suite's ``cases``, from a file or from Python, as a stream of checked cases."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ..errors import AludelError, invalid
from ..errors.safe_text import quote
from ..files.source import place, placed
from ..inputs import templates, user_code, values
from ..records.cases import StoredCase
from .cases import CaseBuilder, is_exported

Prompt = tuple[str, str | None]  # A template and a system prompt.


def _names_a_table(item: Any) -> bool:
    return isinstance(item, (str, os.PathLike)) or (
        isinstance(item, Mapping) and "file" in item and not is_exported(item)
    )


def read_cases(
    given: Any, builder: CaseBuilder, prompt: Prompt | None, file: str | None = None, texts: Any = ()
) -> Iterator[StoredCase]:
    """Each case must fill the ``prompt``. ``texts`` are other templates, which tell what columns are used."""
    if _names_a_table(given):
        given = [given]
    if isinstance(given, (bytes, Mapping)) or not isinstance(given, Iterable):
        raise invalid("'cases' must be a list of cases, or the path of a table.", given)
    for number, item in enumerate(given, 1):
        if _names_a_table(item):
            with place(file, getattr(item, "line", None)):
                yield from _table(item if isinstance(item, Mapping) else {"file": item}, builder, prompt, texts)
        else:
            yield _checked(builder.from_written, item, prompt, file, number)


def _table(entry: Mapping[str, Any], builder: CaseBuilder, prompt: Prompt | None, texts: Any) -> Iterator[StoredCase]:
    from ..files.rows import TableFile
    from .columns import Readers
    from .tables import Table, implied_variables

    values.mapping(entry, "a table's entry", ("file", "encoding", "columns", "header"))
    path = user_code.relative(os.path.join(builder.assertions.folder, values.path(entry["file"], "a table's 'file'")))
    header = [values.as_text(name) for name in values.sequence(entry.get("header", []), "'header'")]
    file = TableFile(path, values.label(entry.get("encoding", "utf-8"), "'encoding'"), header or None)
    renamed = values.mapping(entry.get("columns", {}), "'columns'")
    columns = {values.as_text(name): values.label(to, "each new name in 'columns'") for name, to in renamed.items()}
    shared = builder.assertions.shared
    used = templates.names([prompt, texts, shared])
    readers = Readers(used, implied_variables(shared), builder.is_log, builder.is_labelled)
    table = Table(file, columns, readers, builder.assertions)
    with place(path):
        for number, row in enumerate(table, 1):
            yield _checked(builder.from_row, row, prompt, path, number)
    builder.remarks += table.remarks()


def _checked(
    build: Callable[[Any, Any], StoredCase], item: Any, prompt: Prompt | None, file: str | None, number: int
) -> StoredCase:
    try:
        case = build(item, file)
        if prompt:
            template, system = prompt
            for name in case["variables"]:
                if "{{" not in template and f"{{{name}}}" in template:
                    raise invalid(f"the template has {{{name}}}, which is never filled; write {{{{{name}}}}}.")
            templates.render(template, system, case)
        return case
    except AludelError as error:
        line = getattr(item, "line", None)
        given = item.get("id") if isinstance(item, Mapping) else getattr(item, "id", None)
        subject = "" if line else f"case {number}"
        if isinstance(given, (str, int)):
            subject = f"case {quote(given)}"
        raise placed(error, file, line, subject) from None
