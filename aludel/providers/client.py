"""What every type of provider can do once it is connected."""

from collections.abc import Sequence

from ..core import Json
from ..core.calls import Request, Response
from ..core.errors import invalid
from .pacing import Window


class Client:
    """A provider that is ready to be called, from any thread. A new kind need only have ``call``."""

    secrets: Sequence[str] = ()  # What it sends that must never be stored or shown.
    wants_callers_thread = False  # Call it on the caller's thread, unless the user sets a concurrency.
    overlaps = True  # Its calls may be made side by side, from other threads than the caller's.
    window: Window | None = None  # How many of its calls may be in flight, if it keeps to a limit.
    trouble: tuple[float, str] | None = None  # When the server last turned a call away, and how.
    allow_truncated: bool | None = None  # Copied from its provider.

    def check(self, request: Request) -> None:
        """Refuse a request that this provider could not be given whole."""

    def call(self, request: Request, schema: Json | None = None) -> Response:
        """Answer, or raise ``NotMeasured``. A judge's request comes with the JSON ``schema`` of its verdict."""
        raise NotImplementedError

    def embed(self, texts: list[str]) -> Response:
        """Return a response whose output is a JSON list with a vector for each text. Only some types have this."""
        raise invalid("this provider gives no embeddings; use openai, ollama, google or a function.")

    def close(self) -> None:
        """Let go of connections, and end every call that is only waiting for its turn."""
