"""A run to text, streamed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..errors import invalid
from ..text import quote, suggest

if TYPE_CHECKING:
    from ..repository.runs import SuiteRun

# Each is a module with ``render(run, include_output)``, which yields text. It loads when it is asked for.
FORMATS = {"json": "envelope", "console": "console"}


def reporter(
    format: Any, *, include_output: bool | None = None, pretty: bool = False, **options: Any
) -> Callable[[SuiteRun], Iterator[str]]:
    """Find a format before there is a run, so that a misspelt one costs no call."""
    if format not in FORMATS:
        raise invalid(f"The format {quote(format)} is unknown; {suggest(format, FORMATS)}")
    for key in options:
        raise TypeError(f"unexpected keyword argument {quote(key)}")
    render = import_module(f".{FORMATS[format]}", __package__).render
    if format == "json":
        return lambda run: render(run, include_output is not False, pretty)
    return lambda run: render(run, bool(include_output))


def render_report(run: SuiteRun, format: str | Callable[..., str] = "json", **options: Any) -> str:
    """The report as text. The options are ``include_output`` and ``pretty``, and whatever a custom reporter takes."""
    return "".join(reporter(format, **options)(run))
