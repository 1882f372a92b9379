"""What every type of provider can do once it is connected."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ..core import Json
from ..core.calls import Document, Message, Response
from ..core.errors import invalid
from .pacing import Window


@dataclass(frozen=True)
class Request:
    """What a provider is asked. A callback gets it if it has a parameter named ``request``.

    Attributes:
        messages: The conversation; each message has a ``role`` and a ``content``.
        variables: The case's variables, ``input`` among them.
        documents: The case's files, each with ``name``, ``media_type`` and ``data``.
        metadata: The case's metadata.
        attempt: Which sample of the case this is, from 1.
        case_id: The case's id.
    """

    messages: Sequence[Message]
    _: KW_ONLY
    variables: Mapping[str, Any] = field(default_factory=dict)
    documents: Sequence[Document] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    attempt: int = 1
    case_id: str | None = None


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
