"""The two ways to measure nothing: aludel could not run, or one call or check could not be made."""

from collections.abc import Iterator
from contextlib import contextmanager

from .calls import Response
from .results import Error

AWAIT_IT = "The output is a coroutine or a future; await it, and check its result"
STOPPED = "stopped"  # A call that was not made because another had already failed for good.


class AludelError(Exception):
    """aludel could not run, as with a bad suite file or a wrong key. It never means that an answer was poor.

    Attributes:
        code: A stable name for the cause, such as ``invalid_manifest``.
        message: One sentence with the cause and the fix, free of model text.
        suite_run_id: The run that was left unfinished, if any.
        detail: A server's own words, which count as model text.
    """

    # A pickled copy is made from the arguments, and then gets these fields (``BaseException.__reduce__``).
    line: int | None = None
    suite_run_id: str | None = None
    detail: str | None = None

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class AludelWarning(UserWarning):
    """A remark of ``each_case`` or ``load_cases`` that changes no verdict: a known failure now passes."""


def invalid(message: str, node: object = None, key: str = "") -> AludelError:
    """Refuse a value. If ``node`` is a mapping from a file, the error knows the line of its ``key``."""
    error = AludelError("invalid_arguments", message)
    error.line = getattr(node, "lines", {}).get(key) or getattr(node, "line", None)
    return error


class NotMeasured(Exception):
    """One call or check failed. ``message`` is free of model text; ``detail`` counts as model text.

    ``kind`` becomes the error's ``type``, such as ``missing_evidence``.
    ``fatal`` says that every later call would fail too. ``usage`` is what the failed call was billed.
    """

    def __init__(
        self, kind: str, message: str, detail: str | None = None, *, fatal: bool = False, usage: Response | None = None
    ) -> None:
        super().__init__(kind, message)  # A pickled copy is made from these, and then gets the other fields.
        self.kind, self.message, self.detail, self.fatal, self.usage = kind, message, detail, fatal, usage

    def __str__(self) -> str:
        return self.message

    def to_error(self) -> Error:
        error = Error(self.kind, self.message)
        error.detail = self.detail
        return error


@contextmanager
def needs_folder(feature: str) -> Iterator[None]:
    """Wrap an import from a folder that a vendored copy may have left out, so that the error names the folder."""
    try:
        yield
    except ModuleNotFoundError as error:
        package, missing = __name__.removesuffix("core.errors"), str(error.name)
        if not missing.startswith(package):
            raise
        folder = missing.removeprefix(package).replace(".", "/")
        if folder == "api":  # That module goes with the runner.
            folder = "runner"
        message = f"{feature} needs the folder {folder}/, which this copy of aludel lacks; see docs/vendoring.md."
        raise AludelError("missing_dependency", message) from None
