"""What a check needs from outside: users' functions, judges, and the secrets to redact. A run extends this."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..core import user_code
from ..core.errors import needs_folder
from ..core.safe_text import to_hide

if TYPE_CHECKING:
    from .judges.access import Judges


class Services:
    def __init__(self, judge: Any = None) -> None:
        self._judge = judge

    def function(self, path: str) -> user_code.Function:
        with needs_folder("A metric's import path"):
            from ..providers.import_paths import load
        return load(path)

    def secrets(self) -> Sequence[str]:
        return to_hide()

    def judges(self) -> "Judges":
        from .judges.access import Judges

        return Judges(self._judge)
