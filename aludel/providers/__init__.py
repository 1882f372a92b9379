"""Answer a request: a ``Request`` goes in, and a ``Response`` comes out."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

from ..errors import invalid
from ..records import Json
from ..records.calls import Request, Response
from .spec import Provider, traits


class Client:
    """A provider that is ready to be called, from any thread. A new kind need only have ``call``."""

    secrets: Sequence[str] = ()  # What it sends that must never be stored or shown.
    wants_callers_thread = False  # Unless the user sets a concurrency.
    allow_truncated: bool | None = None  # As its provider says.

    def check(self, request: Request) -> None:
        """Refuse a request that this provider could not be given whole."""

    def call(self, request: Request, schema: Json | None = None) -> Response:
        """Answer, or raise ``NotMeasured``. A judge's request comes with the JSON ``schema`` of its verdict."""
        raise NotImplementedError

    def embed(self, texts: list[str]) -> Response:
        """A response whose output is a JSON list with a vector for each text. Only some types have this."""
        raise invalid("this provider gives no embeddings; use openai, ollama, google or a function.")

    def close(self) -> None:
        """Let go of connections, and end every call that is only waiting for its turn."""


def connect(provider: Provider, connections: int = 1, root: str = "") -> Client:
    """Make a provider ready without calling it, so that a missing key, package or callback shows now.

    ``connections`` is how many calls may be in flight, and ``root`` the folder that import paths start from.
    """
    client: Client = import_module(f".{traits(provider).client}", __package__).connect(provider, connections, root)
    client.allow_truncated = provider.allow_truncated
    return client
