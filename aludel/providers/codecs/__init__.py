"""The wire formats. Each is a module with the functions of ``Codec``."""

from importlib import import_module
from typing import Any, Protocol, cast

from ...core import Json
from ..client import Request
from ..spec import Provider
from .shared import Reply


class Codec(Protocol):
    def address(self, provider: Provider, base_url: str, key: str, key_source: str) -> tuple[str, dict[str, str]]:
        """Return the URL and the headers."""

    def check(self, provider: Provider, request: Request) -> None:
        """Refuse a request before any call."""

    def encode(self, provider: Provider, url: str, request: Request, schema: Json | None) -> Any:
        """Return the request's body."""

    def decode(self, provider: Provider, body: Any) -> Reply:
        """Read a reply's body. On one of another shape, it may raise a lookup, attribute, type or value error."""


class EmbeddingCodec(Protocol):
    def encode_embedding(self, provider: Provider, url: str, texts: list[str]) -> tuple[str, Json]:
        """Return the URL and the request's body."""

    def decode_embedding(self, provider: Provider, body: Any) -> Reply:
        """Read a reply's body, like ``Codec.decode``."""


def codec(name: str) -> Codec:
    """The module of this name in this folder. It is imported on first use."""
    return cast(Codec, import_module(f".{name}", __package__))
