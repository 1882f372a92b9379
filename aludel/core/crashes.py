"""Say where user code crashed. An exception's own words may hold model text, so they are kept apart."""

import os
from traceback import FrameSummary, extract_tb, format_exception

from .safe_text import redact

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARY = os.path.dirname(os.__file__) + os.sep


def _place(frame: FrameSummary) -> str:
    return f"{frame.filename.removeprefix(os.getcwd() + os.sep)}:{frame.lineno} in {frame.name}"


def raised(error: BaseException) -> str:
    """The exception's type, and the user's own frames from the innermost out."""
    frames = [frame for frame in extract_tb(error.__traceback__) if not frame.filename.startswith((_PACKAGE, _LIBRARY))]
    own = [frame for frame in frames if "-packages" not in frame.filename] or frames[:1]  # An app may be installed.
    places = ", called from ".join(map(_place, own[:-6:-1]))
    return f"raised {type(error).__name__} at {places}" if places else f"raised {type(error).__name__}"


def describe(error: BaseException) -> str:
    """The traceback without aludel's own frames, as the ``detail`` of an error."""
    parts = [redact(part)[:4000] for part in format_exception(error) if not part.startswith(f'  File "{_PACKAGE}')]
    return "".join(parts).strip()[-8000:]
