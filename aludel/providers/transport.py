"""One POST over a pool of keep-alive connections, with a real deadline and a bound on the reply."""

from __future__ import annotations

import http.client
import io
import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic
from typing import Any
from urllib.parse import unquote

import urllib3
from urllib3 import exceptions

from ..errors import AludelError, NotMeasured, invalid

MAX_REPLY_BYTES = 16 * 2**20
CONNECT_SECONDS = 5


class _Deadline(io.RawIOBase):
    """Reads from a socket until its timeout has passed in all. urllib3 alone would allow that long for each byte."""

    def __init__(self, sock: socket.socket) -> None:
        self._sock, self._raw = sock, sock.makefile("rb", buffering=0)
        self._end: float | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if self._end is None:
            self._end = monotonic() + (self._sock.gettimeout() or 0)
        elif (left := self._end - monotonic()) > 0:
            self._sock.settimeout(left)
        else:
            raise TimeoutError
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp.close()
        self.fp = io.BufferedReader(_Deadline(sock))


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
    return urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}") if proxy else None


class Transport:
    def __init__(self, address: str, headers: Mapping[str, str], timeout: float, connections: int) -> None:
        if not hasattr(urllib3, "BaseHTTPResponse"):  # Version 1 lets cut-off and oversized replies through.
            raise AludelError("missing_dependency", "HTTP providers need a newer urllib3; run: pip install -U urllib3")
        self.secrets: list[str] = []
        options: dict[str, Any] = {"maxsize": connections}
        for variable in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):  # OpenSSL reads SSL_CERT_FILE by itself.
            if address.startswith("https") and (bundle := os.environ.get(variable)):
                if not os.path.exists(bundle):
                    raise invalid(f"the CA bundle that {variable} names does not exist; correct or unset the variable.")
                options["ssl_context"] = context = urllib3.util.create_urllib3_context()
                context.load_default_certs()
                with suppress(OSError):  # A bundle with no certificate in it trusts nothing more.
                    context.load_verify_locations(*((None, bundle) if os.path.isdir(bundle) else (bundle,)))
                break
        try:
            url = urllib3.util.parse_url(address)
            manager = urllib3.PoolManager(**options)
            if proxy := _proxy(url):
                login = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth, "latin-1"))
                self.secrets = [value.split()[-1] for value in login.values()]
                self.secrets += filter(None, [unquote((proxy.auth or "").partition(":")[2])])
                manager = urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=login, **options)
            self._pool = manager.connection_from_url(address)
        except (exceptions.HTTPError, ValueError):  # The text of these may hold a proxy's password.
            raise invalid("the provider's or the proxy's address is not a valid http(s) URL; check both.") from None
        self._pool.ConnectionCls = type("Connection", (self._pool.ConnectionCls,), {"response_class": _Response})
        self._target = url.url if proxy and url.scheme == "http" else url.request_uri
        self._seconds = timeout
        self._options: dict[str, Any] = {
            "headers": dict(headers),
            "timeout": urllib3.Timeout(total=timeout, connect=min(timeout, CONNECT_SECONDS)),
            "retries": urllib3.Retry(False),
            "redirect": False,  # It would carry the key to another host.
            "assert_same_host": False,
            "preload_content": False,
        }

    def post(self, body: bytes) -> tuple[int, Mapping[str, str], bytes]:
        try:
            response = self._pool.urlopen("POST", self._target, body, **self._options)
            data = bytearray()
            try:
                while chunk := response.read(2**16):
                    data += chunk
                    if len(data) > MAX_REPLY_BYTES:
                        raise NotMeasured("response_too_large", f"sent a reply of over {MAX_REPLY_BYTES >> 20} MiB")
            except BaseException:
                response.close()
                raise
            finally:
                response.release_conn()
            return response.status, response.headers, bytes(data)
        except (exceptions.HTTPError, http.client.HTTPException, OSError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> NotMeasured:
        detail = str(error)
        if "CERTIFICATE_VERIFY_FAILED" in detail or "WRONG_VERSION_NUMBER" in detail:
            message = "has no trusted TLS certificate; check the address, or name your CA bundle in SSL_CERT_FILE"
            return NotMeasured("tls_error", message, detail, fatal=True)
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
