"""One POST over a pool of keep-alive connections, with a real deadline and a bound on the reply."""

from __future__ import annotations

import errno
import http.client
import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

import urllib3
from urllib3 import exceptions

from ...errors import NotMeasured, invalid
from .connection import with_deadline

MAX_REPLY_BYTES = 16 * 2**20
_parse_url = lru_cache(maxsize=16)(urllib3.util.parse_url)


class Answer(NamedTuple):
    """A reply that has been read to its end, and not yet decompressed."""

    status: int
    headers: Mapping[str, str]
    content: bytes


def _proxy(url: urllib3.util.Url) -> urllib3.util.Url | None:
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    import ipaddress
    from urllib import request

    proxies = request.getproxies_environment()
    proxy, host = proxies.get(url.scheme or "") or proxies.get("all"), (url.host or "").strip("[]")
    for entry in proxies.get("no", "").lower().replace(",", " ").split():
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False):
                return None
        domain = entry.lstrip("*.").removesuffix(f":{url.port or (443 if url.scheme == 'https' else 80)}")
        if entry == "*" or f".{host}".endswith(f".{domain}"):
            return None
    if not proxy:
        return None
    if proxy.lower().startswith("socks"):
        raise invalid("aludel cannot use a SOCKS proxy; name an HTTP one in HTTPS_PROXY, or the host in NO_PROXY.")
    return urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")


def too_large() -> NotMeasured:
    return NotMeasured("response_too_large", f"sent a reply of over {MAX_REPLY_BYTES >> 20} MiB")


def _read(reply: urllib3.BaseHTTPResponse) -> bytes:
    """The whole body. A connection with any of it left is closed, or the next call would read that."""
    is_whole = False
    try:
        is_small = 0 < (reply.length_remaining or 0) <= MAX_REPLY_BYTES
        content = reply.read(
            None if is_small else MAX_REPLY_BYTES + 1, decode_content=False
        )  # A bounded read is slower.
        is_whole = len(content) <= MAX_REPLY_BYTES
    finally:
        if not is_whole:
            reply.close()
        reply.release_conn()
    if not is_whole:
        raise too_large()
    return content


def _tls_context() -> ssl.SSLContext:
    """One for all connections. Left alone, each would load the CA store on the model's clock."""
    context = urllib3.util.create_urllib3_context()
    context.load_default_certs()  # OpenSSL reads SSL_CERT_FILE by itself.
    for variable in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        if bundle := os.environ.get(variable):
            if not os.path.exists(bundle):
                raise invalid(f"the CA bundle that {variable} names does not exist; correct or unset the variable.")
            with suppress(OSError):  # A bundle with no certificate in it trusts nothing more.
                context.load_verify_locations(*((None, bundle) if os.path.isdir(bundle) else (bundle,)))
            break
    return context


class Transport:
    def __init__(self, address: str, headers: Mapping[str, str], timeout: float, connections: int) -> None:
        self.secrets: list[str] = []
        options: dict[str, Any] = {"maxsize": connections}
        try:
            url = urllib3.util.parse_url(address)
            if url.scheme == "https":
                options["ssl_context"] = _tls_context()
            manager = urllib3.PoolManager(**options)
            if proxy := _proxy(url):
                if proxy.scheme == "https":
                    options["proxy_ssl_context"] = options.get("ssl_context") or _tls_context()
                login = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth, "latin-1"))
                self.secrets = [value.split()[-1] for value in login.values()]
                self.secrets += filter(None, [unquote((proxy.auth or "").partition(":")[2])])
                manager = urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=login, **options)
            self._pool = manager.connection_from_url(address)
        except (exceptions.HTTPError, ValueError):  # The text of these may hold a proxy's password.
            raise invalid("the provider's or the proxy's address is not a valid http(s) URL; check both.") from None
        self._pool.ConnectionCls = with_deadline(self._pool.ConnectionCls)
        self._names_host = proxy is not None and url.scheme == "http"  # A proxy is given the whole address.
        self._seconds, self._headers = timeout, dict(headers)
        self._options: dict[str, Any] = {
            "timeout": urllib3.Timeout(total=timeout),
            "retries": urllib3.Retry(False),
            "redirect": False,  # It would carry the key to another host.
            "assert_same_host": False,
            "preload_content": False,
        }

    def post(self, address: str, body: bytes) -> Answer:
        """``address`` is on the host that this transport was made for."""
        url = _parse_url(address)
        target = url.url if self._names_host else url.request_uri
        try:
            # A tracer may add its own headers to those that it is given, so each call has a copy.
            reply = self._pool.urlopen("POST", target, body, self._headers.copy(), **self._options)
            return Answer(reply.status, reply.headers, _read(reply))
        except NotMeasured:
            raise
        except (exceptions.HTTPError, http.client.HTTPException, OSError, ValueError) as error:
            raise self._failure(error) from None
        except Exception as error:  # A test tool stands between urllib3 and the network.
            message = (
                f"could not be called ({type(error).__name__}); allow the network in this test, or record the call"
            )
            raise NotMeasured("unreachable", message, str(error), fatal=True) from None

    def _failure(self, error: Exception) -> NotMeasured:
        detail = str(error)
        cause: Any = getattr(error, "original_error", error)  # A proxy's fault is wrapped once more.
        cause = cause.args[0] if cause.args else None
        if getattr(cause, "reason", None) in ("CERTIFICATE_VERIFY_FAILED", "WRONG_VERSION_NUMBER"):
            message = f"could not be reached over TLS ({cause}); check the address, or name your CA in SSL_CERT_FILE"
            return NotMeasured("tls_error", message, detail, fatal=True)
        if os.strerror(errno.EMFILE) in detail:
            message = "was not called, as no file descriptors are left; lower concurrency, or raise ulimit -n"
            return NotMeasured("unreachable", message, detail)
        if "Tunnel connection failed: 407" in detail:
            message = "is behind a proxy that answered HTTP 407; check the login in HTTPS_PROXY"
            return NotMeasured("authentication_failed", message, fatal=True)
        if isinstance(error, (exceptions.ConnectTimeoutError, exceptions.ProxyError)):  # Refusals and DNS too.
            through = " through the proxy" if self._pool.proxy else ""
            return NotMeasured("unreachable", f"could not be reached{through}", detail)
        if isinstance(error, (exceptions.TimeoutError, TimeoutError)):
            return NotMeasured("timeout", f"did not answer within {self._seconds:g} s")
        return NotMeasured("connection_error", "dropped the connection", detail)

    def close(self) -> None:
        self._pool.close()
