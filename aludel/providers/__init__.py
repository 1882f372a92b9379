"""Answer a request: a ``Request`` goes in, and a ``Response`` comes out."""

from . import http
from .callback import Callback
from .client import Client
from .pacing import NARROWEST
from .recorded import Recorded
from .spec import Provider

__all__ = ["Client", "connect"]


def connect(provider: Provider, connections: int = NARROWEST, root: str = "") -> Client:
    """Make a provider ready without calling it, so that a missing key, package or callback shows now.

    ``connections`` is how many calls may be in flight, and ``root`` the folder that import paths start from.
    """
    client: Client
    if provider.type == "callback":
        client = Callback(provider, root)
    elif provider.type == "recorded":
        client = Recorded()
    else:
        client = http.connect(provider, connections)
    client.allow_truncated = provider.allow_truncated
    return client
