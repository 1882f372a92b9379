"""Call a provider over HTTP. Only these modules need urllib3 and attrs."""

from __future__ import annotations

from ...errors import AludelError, require
from .. import Client
from ..spec import Provider


def connect(provider: Provider, connections: int, root: str) -> Client:
    feature = f"The provider type {provider.type}"
    if require("urllib3", feature, "urllib3 attrs").__version__.startswith("1."):
        raise AludelError("missing_dependency", "HTTP providers need urllib3 2; run: pip install -U urllib3")
    require("attr", feature, "urllib3 attrs")
    from .client import Remote

    return Remote(provider, connections)
