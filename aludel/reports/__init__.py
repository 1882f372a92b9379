"""Turn a run into text, a piece at a time."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import Any

from ..core import crashes, user_code
from ..core.errors import AludelError, invalid, needs_folder
from ..core.results import to_json
from ..core.safe_text import quote, suggest
from ..gates.runs import DecidedRun
from ..gates.suite_run import SuiteRun, unwrap
from ..providers import import_paths
from .groups import require_key

FORMATS = ("json", "console", "junit", "github", "markdown", "html")


def find_reporter(
    format: Any, *, include_output: bool | None, pretty: bool, by: str | None, status: str | None, **options: Any
) -> Callable[[Sequence[DecidedRun]], Iterator[str]]:
    """Find a format before there is a run, so that a misspelt one costs no call. HTML takes one run only."""
    if callable(format) or ":" in str(format):
        function = format if callable(format) else import_paths.load(format)
        flags = {key: True for key, value in (("include_output", include_output), ("pretty", pretty)) if value}
        filters = {key: value for key, value in (("by", by), ("status", status)) if value is not None}
        return lambda runs: iter([_render_custom(function, flags | options | filters, run) for run in runs])
    if format not in FORMATS:
        raise invalid(f"The format {quote(format)} is unknown; {suggest(format, FORMATS)}")
    if format == "html":
        require_pages()
    if options:
        raise TypeError(f"unexpected keyword argument {quote(next(iter(options)))}")
    require_support(format, by, status)
    return partial(_render_built_in, format, bool(include_output), pretty, by, status)


def require_pages() -> None:
    with needs_folder("An HTML page"):
        import_module("..pages", __package__)


def require_support(format: str, by: Any, status: Any) -> None:
    """Refuse ``by`` and ``status`` with a format that would ignore them. Markdown never lists a passed case."""
    if by is not None:
        if not isinstance(by, str):
            raise invalid("--by must be text: a key of the cases' metadata.")
        if format not in ("console", "markdown", "json"):
            raise invalid("--by goes with --format console, markdown or json.")
    if status not in (None, "failed"):
        raise invalid("--status can only be failed.")
    if status and format not in ("console", "markdown"):
        raise invalid("--status goes with --format console.")


def _render_built_in(
    format: str, include_output: bool, pretty: bool, by: str | None, status: str | None, runs: Sequence[DecidedRun]
) -> Iterator[str]:
    """Render runs in a built-in format. Its module is imported only now, so that other commands start sooner."""
    from . import json_report

    if format == "json" and len(runs) == 1:
        return json_report.stream_json(json_report.json_report(runs[0], include_output, by), pretty)
    if format == "json":
        return json_report.stream_json(json_report.suites_report(runs, include_output, by), pretty)
    if format == "junit":
        from . import junit

        return junit.render(runs, include_output)
    if format == "html":
        with needs_folder("An HTML page"):
            from ..pages import html
        (run,) = runs
        return html.render(run, include_output)
    if format == "github":
        from . import github

        return _join_reports("", [github.render(run, include_output) for run in runs])
    from . import text

    if format == "markdown":
        return _join_reports("\n", [text.render_markdown(run, include_output, len(runs), by) for run in runs])
    return _join_reports("\n", [text.render_console(run, include_output, by, status) for run in runs])


def _join_reports(gap: str, reports: list[Iterator[str]]) -> Iterator[str]:
    yield from reports[0]
    for report in reports[1:]:
        yield gap
        yield from report


def _render_custom(function: user_code.Function, options: dict[str, Any], run: DecidedRun) -> str:
    from .json_report import json_report

    report = json_report(run, options.get("include_output", False))
    report["results"] = list(report["results"])
    try:
        text = user_code.call(partial(function, to_json(report), **options))
    except BaseException as error:
        if user_code.should_propagate(error):
            raise
        hint = "correct its code" if _accepts(function, options) else "it must be fn(report, **options) -> str"
        message = f"The reporter raised {type(error).__name__}; {hint}. Run {run.id} is stored."
        failure = AludelError("execution_failed", message)
        failure.detail = crashes.describe(error)
        raise failure from None
    if not isinstance(text, str):
        message = f"The reporter returned {type(text).__name__}; it must return str. Run {run.id} is stored."
        raise AludelError("execution_failed", message)
    return text


def _accepts(function: user_code.Function, options: dict[str, Any]) -> bool:
    """Whether a reporter's signature takes a report and these options."""
    try:
        inspect.signature(function).bind({}, **options)
    except (TypeError, ValueError):  # Some built-ins have no signature.
        return False
    return True


def render_report(
    run: SuiteRun,
    format: str | Callable[..., str] = "json",
    *,
    include_output: bool | None = None,
    pretty: bool = False,
    by: str | None = None,
    status: str | None = None,
    **options: Any,
) -> str:
    """Return a run's report as text.

    Args:
        run: The run.
        format: ``json``, ``console``, ``junit``, ``github``, ``markdown`` or ``html``; or your own reporter,
            ``fn(report, **options) -> str``, or its import path.
        include_output: Whether to show inputs, outputs and other model text.
        pretty: Indent JSON.
        by: A metadata key. Console, Markdown and JSON reports add the pass rate for each of its values.
        status: ``failed`` leaves the passed cases out of a console report.
        options: Whatever else your own reporter takes.

    Raises:
        AludelError: The format is unknown, no case has the key ``by``, or your reporter failed.
    """
    render = find_reporter(format, include_output=include_output, pretty=pretty, by=by, status=status, **options)
    if format in FORMATS:
        require_key(by, unwrap(run).stored.read_cases())
    return "".join(render([unwrap(run)]))
