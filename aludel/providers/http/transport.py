"""One POST over a pool of keep-alive connections, with a real deadline and a bound on the reply.

urllib3 writes each request and reads each reply itself, so tools that record or trace it see aludel's calls too.
"""

import errno
import http.client
import json
import os
import re
import socket
import ssl
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

import urllib3
from urllib3 import exceptions

from ...core.errors import NotMeasured, invalid
from ...core.values import raw_scalar
from ..pacing import MAX_CONCURRENCY
from .deadlines import with_deadline

KEPT_POOLS = 4
MAX_REPLY_BYTES = 16 * 2**20
_STREAM_TYPE = re.compile("event-stream|ndjson|jsonl")
_EVENTS = re.compile(r"(event:.*\n)?data:.*\n\r?\n(data|event):")
_parse_url = lru_cache(maxsize=16)(urllib3.util.parse_url)


class Answer(NamedTuple):
    """A reply that has been read to its end, and not yet decompressed."""

    status: int
    headers: Mapping[str, str]
    content: bytes


def _is_this_machine(host: str) -> bool:
    """Whether the host is loopback, or the unspecified address, which also reaches this machine."""
    import ipaddress

    with suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # This spells out a short form such as 127.1.
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _proxy(url: urllib3.util.Url) -> urllib3.util.Url | None:
    if not any(name.lower().endswith("_proxy") for name in os.environ):  # Then urllib need not be loaded.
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
    if not proxy or _is_this_machine(host):
        return None
    if proxy.lower().startswith("socks"):
        raise invalid("aludel cannot use a SOCKS proxy; name an HTTP one in HTTPS_PROXY, or the host in NO_PROXY.")
    return urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")


def _too_large() -> NotMeasured:
    return NotMeasured("response_too_large", f"sent a reply of over {MAX_REPLY_BYTES >> 20} MiB")


def _read(reply: urllib3.BaseHTTPResponse) -> bytes:
    """The whole body. A connection with any of it left is closed, or the next call would read that."""
    is_whole = False
    try:
        # Only a read with no bound notices that a body is shorter than its Content-Length.
        is_known_to_fit = 0 < (reply.length_remaining or 0) <= MAX_REPLY_BYTES
        content = reply.read(None if is_known_to_fit else MAX_REPLY_BYTES + 1, decode_content=False)
        is_whole = len(content) <= MAX_REPLY_BYTES
    finally:
        if not is_whole:
            reply.close()
        if hasattr(reply, "release_conn"):  # The replies of vcrpy 8, the last for Python 3.10, lack it.
            reply.release_conn()
    if not is_whole:
        raise _too_large()
    return content


def _trust() -> tuple[object, ...]:
    """What says which certificates are trusted: each variable, with its file as that is now."""
    found: list[object] = []
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        found.append(path := os.environ.get(name, ""))
        with suppress(OSError):
            found.append((os.path.abspath(path), os.stat(path).st_mtime_ns))
    return tuple(found)


@lru_cache(maxsize=4)
def _tls_context(trust: tuple[object, ...]) -> ssl.SSLContext:
    """One context for each ``trust``, since it takes 20 ms to load the CA store."""
    context = urllib3.util.create_urllib3_context()
    context.load_default_certs()  # OpenSSL reads SSL_CERT_FILE by itself.
    for variable in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        if bundle := os.environ.get(variable):
            if not os.path.exists(bundle):
                raise invalid(f"the CA bundle that {variable} names does not exist; correct or unset the variable.")
            with suppress(OSError):  # A bundle with no certificate in it trusts nothing more.
                if os.path.isdir(bundle):
                    context.load_verify_locations(capath=bundle)
                else:
                    context.load_verify_locations(cafile=bundle)
            break
    return context


def _new_pool(url: urllib3.util.Url, proxy: urllib3.util.Url | None, login: Mapping[str, str]) -> Any:
    options: dict[str, Any] = {"maxsize": MAX_CONCURRENCY}
    if url.scheme == "https":
        options["ssl_context"] = _tls_context(_trust())
    manager = urllib3.PoolManager(**options)
    if proxy:
        if proxy.scheme == "https":
            options["proxy_ssl_context"] = _tls_context(_trust())
        manager = urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=login, **options)
    pool = manager.connection_from_url(url.url)
    pool.ConnectionCls = with_deadline(pool.ConnectionCls)
    return pool


_pools: dict[object, Any] = {}  # Shared by all the clients of a process, oldest first.


class Transport:
    def __init__(self, address: str, headers: Mapping[str, str], timeout: float) -> None:
        self.secrets: list[str] = []
        try:
            url = _parse_url(address)
            login: dict[str, str] = {}
            if proxy := _proxy(url):
                login = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth, "latin-1"))
                self.secrets = [value.split()[-1] for value in login.values()]
                self.secrets += filter(None, [unquote((proxy.auth or "").partition(":")[2])])
            # A tool such as vcrpy puts its own connection class in place, for one test and one thread.
            self.is_intercepted = not urllib3.HTTPConnectionPool.ConnectionCls.__module__.startswith("urllib3.")
            self._key = os.getpid(), url.scheme, url.host, url.port, proxy, _trust()
            self._pool: Any = None if self.is_intercepted else _pools.get(self._key)
            if self._pool is None:
                self._pool = _new_pool(url, proxy, login)
        except (exceptions.HTTPError, ValueError):  # The text of these may hold a proxy's password.
            raise invalid("the provider's or the proxy's address is not a valid http(s) URL; check both.") from None
        if not self.is_intercepted:
            _pools[self._key] = self._pool
            for key in list(_pools)[:-KEPT_POOLS]:
                _pools.pop(key, None)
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
            hint = "allow the network in this test, or record the call"
            message = f"could not be called ({type(error).__name__}); {hint}"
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

    def close(self, was_wide: bool) -> None:
        """The connections stay for the next client, unless they are many. urllib3 closes a pool that nobody has."""
        if was_wide:
            _pools.pop(self._key, None)


_decode = json.JSONDecoder(parse_constant=lambda _: None).decode
_decode_as_spelled = json.JSONDecoder(
    parse_constant=lambda _: None, parse_float=lambda digits: raw_scalar(digits, float(digits))
).decode


def _unusable(what: str, text: str | None = None) -> NotMeasured:
    return NotMeasured("invalid_response", f"sent {what}", text)


def _unpacked(answer: Answer) -> bytes:
    """Decompress a reply. urllib3 would pass on an unknown encoding, or a part of a stream that was cut off."""
    encoding = answer.headers["content-encoding"].lower() if "content-encoding" in answer.headers else "identity"
    if encoding in ("", "identity", "none", "utf-8"):
        return answer.content
    stream = zlib.decompressobj(32 + zlib.MAX_WBITS)  # Either gzip or deflate.
    try:
        content = stream.decompress(answer.content, MAX_REPLY_BYTES + 1)
    except zlib.error:
        content = b""
    if len(content) > MAX_REPLY_BYTES:
        raise _too_large()
    if not stream.eof or stream.unused_data:
        raise _unusable("a reply that could not be decompressed; have it send plain text or one whole gzip stream")
    return content


def read_body(answer: Answer, as_spelled: bool) -> Any:
    """Return a reply's JSON or text. ``as_spelled`` keeps a number's digits, such as 1.10, which may be the answer."""
    try:
        text = _unpacked(answer).decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:  # The latter is UTF-16.
        raise _unusable("a reply that is not UTF-8; have it send that")
    media_type = answer.headers.get("content-type", "").partition(";")[0].strip().lower()
    if _STREAM_TYPE.search(media_type) or _EVENTS.match(text):
        raise _unusable("a stream of events; have it send one whole reply", text)
    may_be_json = "json" in media_type or not media_type
    try:
        body = (_decode_as_spelled if as_spelled else _decode)(text)
    except (ValueError, RecursionError):
        if may_be_json and text.lstrip().startswith(("{", "[", '"')):
            raise _unusable("JSON that is cut off, broken or nested too deep", text) from None
        return text
    return body if may_be_json or isinstance(body, (dict, list)) else text
