"""Call a provider over HTTP. Only these modules need urllib3 and attrs."""

from ...core.errors import AludelError
from ..client import Client
from ..import_paths import require
from ..spec import Provider


def connect(provider: Provider, connections: int) -> Client:
    feature = f"The provider type {provider.type}"
    version = require("urllib3", feature, "urllib3 attrs").__version__
    if tuple(map(int, version.split(".")[:2])) < (2, 7):  # Its changelog has fixes for unbounded reads up to there.
        raise AludelError("missing_dependency", "HTTP providers need urllib3 2.7 or later; run: pip install -U urllib3")
    require("attr", feature, "urllib3 attrs")
    from .client import Remote

    return Remote(provider, connections)
