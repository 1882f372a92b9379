"""A suite's ``cases``, from a file or from Python, as a stream of checked cases."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .. import templates
from ..cases import CaseBuilder
from ..errors import AludelError, invalid
from ..records import Json
from ..text import quote
from .source import placed

Prompt = tuple[str, str | None]  # A template and a system prompt.


def read_cases(given: Any, builder: CaseBuilder, prompt: Prompt | None, file: str | None = None) -> Iterator[Json]:
    """``prompt`` is what the cases must fill, where that is known already."""
    if isinstance(given, (str, bytes, Mapping)) or not isinstance(given, Iterable):
        raise invalid("'cases' must be a list of cases.", given)
    for number, item in enumerate(given, 1):
        yield _build(item, builder, prompt, file, number)


def _build(item: Any, builder: CaseBuilder, prompt: Prompt | None, file: str | None, number: int) -> Json:
    line = getattr(item, "line", None)
    try:
        case = builder.build(item, file, line)
        if prompt:
            templates.render(*prompt, case)
            for name in case["variables"] if "{{" not in prompt[0] else ():
                if f"{{{name}}}" in prompt[0]:
                    raise invalid(f"the template has {{{name}}}, which is never filled; write {{{{{name}}}}}.")
        return case
    except AludelError as error:
        name = item.get("id") if isinstance(item, Mapping) else getattr(item, "id", None)
        subject = f"case {quote(name)}" if isinstance(name, (str, int)) else "" if line else f"case {number}"
        raise (error if error.code == "database_error" else placed(error, file, line, subject)) from None
