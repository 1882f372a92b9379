"""One POST over a pool of keep-alive connections, with a real deadline and a bound on the reply."""

from __future__ import annotations

import http.client
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast
from urllib.parse import unquote

import urllib3
from urllib3 import exceptions

from ...errors import NotMeasured, invalid
from .connection import Answer, Prepared

CONNECT_SECONDS = 5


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
    return urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")


class Transport:
    def __init__(self, address: str, headers: Mapping[str, str], timeout: float, connections: int) -> None:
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
        self._pool.ConnectionCls = type("Connection", (Prepared, self._pool.ConnectionCls), {"send_seconds": timeout})
        self._target = url.url if proxy and url.scheme == "http" else url.request_uri
        self._seconds = timeout
        self._options: dict[str, Any] = {
            "headers": {"Host": url.netloc, "Accept-Encoding": "identity", **headers},
            "timeout": urllib3.Timeout(total=timeout, connect=min(timeout, CONNECT_SECONDS)),
            "retries": urllib3.Retry(False),
            "redirect": False,  # It would carry the key to another host.
            "assert_same_host": False,
        }

    def post(self, body: bytes) -> Answer:
        try:
            return cast(Answer, self._pool.urlopen("POST", self._target, body, **self._options))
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
