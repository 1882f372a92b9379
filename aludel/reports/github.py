"""Annotations for GitHub Actions, and the job summary."""

import os
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from ..core.errors import AludelError
from ..core.safe_text import flatten
from ..gates.runs import DecidedRun
from ..records.cases import Place
from . import comparisons, model_text, sentences
from .text import render_markdown

MAX_ANNOTATED_CASES = 50  # A job shows no more than this, and a step only its first ten.
_NOWHERE: Place = {"file": None, "line": None}


def _escape(text: object) -> str:
    return flatten(text, 4000).replace("%", "%25")


def resolve_checkout_path(file: str | None) -> str | None:
    """Make a path relative to the top of the checkout, as CI systems link it, wherever the command ran."""
    if not file:
        return None
    named = [os.environ.get("GITHUB_WORKSPACE"), os.environ.get("CI_PROJECT_DIR")]
    return _relative_to_checkout(os.path.abspath(file), *named) or file


@lru_cache(maxsize=64)
def _relative_to_checkout(path: str, *named: str | None) -> str | None:
    folders = [os.path.dirname(path)]
    while folders[-1] not in named and os.path.dirname(folders[-1]) != folders[-1]:
        folders.append(os.path.dirname(folders[-1]))
    tops = [folder for folder in folders if os.path.exists(os.path.join(folder, ".git"))]
    if folders[-1] in named:  # The checkout may be below the workspace. A submodule, whose .git is a file, is not it.
        clones = [folder for folder in tops if os.path.isdir(os.path.join(folder, ".git"))]
        tops = clones or tops[-1:] or folders[-1:]
    return os.path.relpath(path, tops[0]).replace(os.sep, "/") if tops else None


def _format_annotation(level: str, place: Place, title: str, message: str) -> str:
    given = {"file": resolve_checkout_path(place["file"]), "line": place["line"], "title": title}
    properties = (f"{k}={_escape(v).replace(':', '%3A').replace(',', '%2C')}" for k, v in given.items() if v)
    return f"::{level} {','.join(properties)}::{_escape(message)}\n"


def refusal(message: str) -> str:
    """The annotation for a command that could not run."""
    return _format_annotation("error", _NOWHERE, "aludel could not run", message)


def _annotate_broken(run: DecidedRun) -> Iterator[str]:
    """Annotate the broken cases. They come first, since a step shows only its first ten errors."""
    broken = comparisons.describe_broken(run.comparison)
    cases = (case for case, _ in run.stored.results() if case.id in broken)
    for case in islice(cases, min(len(broken), MAX_ANNOTATED_CASES)):
        yield _format_annotation("error", case.place, f"BROKEN {case.id}", broken[case.id])


def render(run: DecidedRun, include_output: bool) -> Iterator[str]:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as summary:
                summary.writelines(["\n", *render_markdown(run, include_output)])
        except OSError as error:
            message = f"Cannot append to GITHUB_STEP_SUMMARY ({error.strerror}); correct or unset that variable."
            raise AludelError("file_unwritable", message) from None
    yield from _annotate_broken(run)
    if problems := sentences.gate_problems(run):
        yield _format_annotation("error", run.header.source, f"Quality gate {run.status}", "; ".join(problems))
    cleared = comparisons.find_cleared(run)
    failed = ((case, result) for case, result in run.stored.results() if sentences.mark(result) in ("FAIL", "ERROR"))
    for case, result in islice(failed, min(run.summary.failed, MAX_ANNOTATED_CASES)):
        details = model_text.list_details(case, result) if include_output else []
        message = " | ".join([sentences.reason(result), *(f"{heading}: {text[:800]}" for heading, text in details)])
        yield _format_annotation(
            "warning" if run.ok or case.id in cleared else "error",
            case.place,
            f"{sentences.mark(result)} {case.id}",
            message,
        )
    lines = [f"{sentences.title(run)} {sentences.verdict(run)}", *comparisons.list_ci_notes(run)]
    yield _format_annotation("notice", _NOWHERE, "aludel", "; ".join(lines))
