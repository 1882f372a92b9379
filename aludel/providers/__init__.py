"""``Request`` in, ``Response`` out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from ..errors import AludelError, require
from ..records import Json, Request, Response
from .callback import Callback
from .spec import Provider


class Client(Protocol):
    secrets: Sequence[str]  # What it sends that must never be stored or shown.

    def check(self, request: Request) -> None:
        """Refuse a request that this provider could not be given whole."""

    def call(self, request: Request, schema: Json | None = None) -> Response:
        """Answer, or raise ``NotMeasured``. A judge's request comes with the JSON ``schema`` of its verdict."""

    def close(self) -> None:
        """Let go of connections, and end every call that is only waiting for its turn."""


def connect(provider: Provider, connections: int = 1, root: str = "") -> Client:
    """Make a provider ready without calling it, so that a missing key, package or callback shows now."""
    if provider.type == "callback":
        return Callback(provider, root)
    urllib3, _ = (require(name, f"The provider type {provider.type}", "urllib3 attrs") for name in ("urllib3", "attr"))
    if urllib3.__version__.startswith("1."):
        raise AludelError("missing_dependency", "HTTP providers need urllib3 2; run: pip install -U urllib3")
    from .http.client import Remote

    return Remote(provider, connections)
