"""Bad networks, rate limits, TLS and proxies, for every wire format."""

import errno
import gzip
import http.client
import itertools
import json
import os
import random
import select
import socket
import sqlite3
import ssl
import time
from base64 import b64encode
from contextlib import closing
from pathlib import Path

import pytest
import trustme
import urllib3

from aludel import AludelError, run_cases

from ..server import FORMATS, Handler, Server
from ..support import ask, cli, refusal, report, run, suite

MANY = [(f"q{n}", f"q{n}") for n in range(1000)]
each_format = pytest.mark.parametrize("kind", FORMATS)


def drop(stream):
    pass


def drip(head, piece=b"x", pause=0.02):
    def write(stream):
        stream.write(head)
        for _ in range(2000):
            stream.write(piece)
            time.sleep(pause)

    return write


@each_format
@pytest.mark.parametrize(
    ("answer", "error", "tries"),
    [
        ((429, {}), "rate_limited", 2),
        ((429, {}, {"Retry-After": "3600"}), "rate_limited", 1),
        ((429, {}, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), "rate_limited", 1),
        ((429, {}, {"Retry-After": "soon"}), "rate_limited", 2),
        ((500, b""), "server_error", 2),
        ((500, b"d\xe9faut"), "server_error", 2),
        ((500, {}, {"x-should-retry": "false"}), "server_error", 1),
        ((502, b"<html>Bad Gateway</html>"), "gateway_error", 2),
        ((400, {"error": {"message": "too long"}}), "bad_request", 1),
        ((200, b"<html>Sign in</html>"), "invalid_response", 1),
        ((200, [1]), "invalid_response", 1),
        (drop, "connection_error", 2),
        (lambda stream: stream.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"), "connection_error", 2),
        (drip(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n"), "timeout", 2),
        (drip(b"HTTP/1.1 200 OK\r\nX-Slow: "), "timeout", 2),
        (drip(b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 2**20, 0), "response_too_large", 1),
    ],
)
def test_a_failed_call_is_tried_again_only_where_that_can_help(server, kind, answer, error, tries):
    server.script = lambda _: answer
    result = ask(server.provider(kind, retries=1, timeout=0.3 if error == "timeout" else 30))
    assert (result["error"]["type"], len(server.requests)) == (error, tries)
    assert "html" not in result["error"]["message"]


def test_a_reply_that_is_not_utf_8_is_not_scored(server):
    server.script = lambda _: (200, "caf\u00e9".encode("latin-1"))
    result = ask({"type": "http", "url": server.url, "body": {"q": "{{prompt}}"}, "output": "$"})
    assert (result["error"]["type"], len(server.requests)) == ("invalid_response", 1)


def test_https_to_a_plain_server_stops_the_run(server):
    with pytest.raises(AludelError, match="over TLS"):
        ask(server.provider(base_url=server.url.replace("http", "https")))


def test_chunked_and_compressed_replies(server):
    packed = gzip.compress(json.dumps(FORMATS["openai"]("hi")).encode())
    head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\nContent-Encoding: gzip\r\n\r\n"
    server.script = lambda _: lambda stream: stream.write(head + b"%x\r\n%b\r\n0\r\n\r\n" % (len(packed), packed))
    assert run_cases(server.provider(retries=0), [("a", "hi"), ("b", "hi")], concurrency=1).ok
    assert server.requests[0].headers["Host"] == server.url.removeprefix("http://")
    server.script = lambda _: (200, gzip.compress(b" " * 2**25), {"Content-Encoding": "gzip"})
    assert ask(server.provider())["error"]["type"] == "response_too_large"


@each_format
@pytest.mark.parametrize(
    ("answer", "cure"),
    [
        ((401, {}), "check the key in"),
        ((400, [{"error": {"details": [{"reason": "API_KEY_INVALID"}]}}]), "check the key in"),
        ((404, {"error": "model 'm' not found"}), "model's name"),
        ((402, {}), "billing"),
        ((429, {"error": {"type": "insufficient_quota"}}), "billing"),
        ((429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}), "billing"),
        ((429, {"error": {"details": [{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}]}}), "billing"),
        ((307, {}, {"Location": "/elsewhere"}), "redirects are not followed"),
    ],
)
def test_a_hopeless_run_stops_at_once(server, kind, answer, cure):
    server.script = lambda _: answer
    with pytest.raises(AludelError, match=cure) as caught:
        run_cases(server.provider(kind), MANY[:100])
    assert caught.value.code == "execution_failed"
    assert caught.value.suite_run_id
    assert len(server.requests) <= 8


def test_a_dead_server_leaves_an_unfinished_run():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        provider = {"type": "openai", "model": "m", "base_url": f"http://127.0.0.1:{unused.getsockname()[1]}"}
        error = refusal("eval", suite(MANY, provider=provider))
    assert "could not be reached" in error["message"]
    assert report("report", error["run"], code=1)["status"] == "unavailable"


def test_no_number_of_retries_keeps_a_run_waiting_on_a_silent_server(server, monkeypatch):
    monkeypatch.setattr("aludel.providers.http.client.DEAD_AFTER_SECONDS", 1)
    server.script = lambda _: drop
    with pytest.raises(AludelError, match="check that the server is up"):
        run_cases(server.provider(retries=1000), MANY)


def test_a_third_of_calls_failing_loses_and_doubles_nothing(server):
    rng, faults = random.Random(4), [(429, {}, {"retry-after-ms": "5"}), (500, {}), drop]
    server.script = lambda request: rng.choice(faults) if rng.random() < 1 / 3 else request.text
    run = run_cases(server.provider(retries=30), MANY, concurrency=64, repository="runs.db")
    assert (run.passed, run.summary["errored"]) == (1000, 0)
    assert len(server.requests) > 1300
    with closing(sqlite3.connect("runs.db")) as db:
        assert db.execute("SELECT count(*), count(DISTINCT position) FROM attempts").fetchone() == (1000, 1000)


@pytest.mark.parametrize(
    "limit",
    [(429, {}, {"Retry-After": "1"}), (429, {"error": {"details": [{"retryDelay": "1s"}]}})],
)
def test_one_429_holds_every_worker(server, limit):
    order, times = itertools.count(), []

    def script(request):
        times.append(time.monotonic())
        if next(order) == 0:
            return limit
        time.sleep(0.3)
        return request.text

    server.script = script
    assert run_cases(server.provider(), MANY[:4], concurrency=2).ok
    assert times[2] - times[0] >= 1


def test_requests_per_minute_spaces_the_calls(server):
    started = time.monotonic()
    assert run_cases(server.provider(requests_per_minute=600), MANY[:6]).ok
    assert time.monotonic() - started >= 0.5


def test_an_echoed_key_is_kept_nowhere(server):
    key = "k3y/with+odd_signs"
    answers = {"a": f"a {key}", "b": (400, {"error": key}), "c": (500, key.encode()), "d": (401, {"error": key})}
    server.script = lambda request: answers[request.text]
    provider = server.provider(retries=0, api_key_env="OPENAI_API_KEY")
    path = suite([(name, name) for name in answers], provider=provider, concurrency=1)
    stopped = cli("eval", path, env={"OPENAI_API_KEY": key + "\n"}, code=2)
    text = stopped.stdout + stopped.stderr + cli("report", "latest", "--include-output", code=1).stdout
    stored = b"".join(file.read_bytes() for file in Path(".aludel").iterdir())
    assert text.count("[redacted]") == 3
    assert key not in text
    assert key.encode() not in stored
    assert "k3y" not in refusal("eval", path, env={"OPENAI_API_KEY": "k3y\nk3y"})["message"]


@pytest.fixture
def secure(monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "model.test").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(variable, raising=False)
    with Server(tls=context) as running:
        yield running


@each_format
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_private_ca_is_trusted_only_when_named(secure, monkeypatch, kind, variable):
    with pytest.raises(AludelError, match="SSL_CERT_FILE"):
        ask(secure.provider(kind))
    monkeypatch.setenv(variable, "ca.pem")
    assert ask(secure.provider(kind))["passed"]


@pytest.fixture
def remote(monkeypatch):
    """Give a test's server a name that is not loopback. Every name resolves to loopback, so nothing leaves it."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, port, *_: resolve("127.0.0.1", port, 0, socket.SOCK_STREAM))

    def provider(server, kind="openai", host="model.test"):
        return server.provider(kind, base_url=server.url.replace("127.0.0.1", host))

    return provider


class Proxy(Handler):
    def do_CONNECT(self):
        self.server.requests.append(self.headers)
        if self.headers["Proxy-Authorization"] != "Basic " + b64encode(b"me:p@ss").decode():
            return self.send(407, b"")
        self.close_connection = True
        host, port = self.path.split(":")
        with socket.create_connection((host, int(port))) as target:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            ends = {target: self.connection, self.connection: target}
            while data := (ready := select.select(list(ends), [], [])[0][0]).recv(65536):
                ends[ready].sendall(data)


@each_format
def test_https_goes_through_a_proxy_with_a_login(secure, remote, monkeypatch, kind):
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    with Server(Proxy) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//me:wrong@"))
        with pytest.raises(AludelError, match="login in HTTPS_PROXY"):
            ask(remote(secure, kind))
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//me:p%40ss@"))
        assert ask(remote(secure, kind))["passed"]
        assert len(proxy.requests) == 2
    assert "Proxy-Authorization" not in secure.requests[0].headers


@pytest.mark.parametrize(
    ("host", "exempt", "proxied"),
    [
        *(("model.test", exempt, 1) for exempt in ("", "a.test")),
        *(("model.test", exempt, 0) for exempt in ("a.test, model.test", "*")),
        ("localhost.test", "", 1),
        ("192.0.2.1", "", 1),
        ("192.0.2.1", "192.0.2.0/24", 0),
        *((host, "", 0) for host in ("127.0.0.1", "127.8.0.1", "127.1", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]")),
        *((host, "", 0) for host in ("localhost", "LocalHost.", "app.localhost")),
    ],
)
def test_loopback_and_no_proxy_are_exempt(server, remote, monkeypatch, host, exempt, proxied):
    provider = remote(server, host=host)
    with Server() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", exempt)
        assert ask(provider)["passed"]
    assert [request.path for request in proxy.requests] == [provider["base_url"] + "/chat/completions"] * proxied


class Hinting(Handler):
    def send(self, *reply):
        self.wfile.write(b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n")
        time.sleep(0.02)
        super().send(*reply)


def test_an_interim_reply_is_not_taken_for_the_answer():
    with Server(Hinting) as server:
        run = run_cases(server.provider(retries=0), MANY[:4], concurrency=1)
    assert [result["output"] for result in run.results] == ["q0", "q1", "q2", "q3"]
    assert len({request.peer for request in server.requests}) == 1


def test_a_reply_that_was_not_read_to_its_end_is_not_the_next_answer(server):
    server.script = lambda request: (200, b" " * 2**25) if request.text == "q0" else request.text
    run = run_cases(server.provider(retries=0), MANY[:3], concurrency=1)
    assert [result["output"] for result in run.results] == [None, "q1", "q2"]


@pytest.mark.parametrize("size", [b"-1", b"-5"])
def test_a_negative_chunk_size_is_a_broken_reply(server, size):
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    server.script = lambda _: lambda stream: stream.write(head + size + b"\r\nabc")
    assert ask(server.provider(retries=0))["error"]["type"] == "connection_error"


def test_a_suite_records_and_replays_under_vcrpy(server):
    import vcr

    for mode in ("all", "none"):
        with vcr.use_cassette("calls.yaml", record_mode=mode, match_on=["uri", "body"]):
            assert run_cases(server.provider(), MANY[:3], concurrency=1).ok
    assert len(server.requests) == 3
    with vcr.use_cassette("calls.yaml", match_on=["body"]), pytest.raises(AludelError, match="record the call"):
        ask(server.provider())


def test_each_call_has_its_own_tracing_header(server, monkeypatch):
    numbers, putrequest = itertools.count(), http.client.HTTPConnection.putrequest

    def traced(self, *args, **kwargs):
        putrequest(self, *args, **kwargs)
        self.putheader("traceparent", str(next(numbers)))

    monkeypatch.setattr(http.client.HTTPConnection, "putrequest", traced)
    run_cases(server.provider(), MANY[:3], concurrency=1)
    assert [request.headers["traceparent"] for request in server.requests] == ["0", "1", "2"]


def test_a_ca_that_fails_the_strict_checks_is_named_as_such(monkeypatch):
    openssl = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -config /dev/null".split()
    run(*openssl, *"-subj /CN=ca -keyout ca.key -out ca.pem -addext basicConstraints=CA:TRUE".split())
    leaf = "-subj /CN=leaf -keyout leaf.key -out leaf.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"
    run(*openssl, *leaf.split())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("leaf.pem", "leaf.key")
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")

    def as_in_python_3_13():
        strict = urllib3.util.ssl_.create_urllib3_context()
        strict.verify_flags |= ssl.VERIFY_X509_STRICT
        return strict

    monkeypatch.setattr(urllib3.util, "create_urllib3_context", as_in_python_3_13)
    with (
        Server(tls=context) as secure,
        pytest.raises(AludelError, match=r"over TLS.*(?i:key usage|critical|key identifier)"),
    ):
        ask(secure.provider())


def test_the_ca_store_is_loaded_once_for_all_connections(secure, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    loads, load = [], ssl.SSLContext.load_default_certs
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda context: loads.append(load(context)))
    secure.script = lambda request: (200, FORMATS["openai"](request.text), {"Connection": "close"})
    assert run_cases(secure.provider(), MANY[:4]).ok
    assert len(loads) == 1


def test_a_named_ca_vouches_for_an_https_proxy(secure, server, remote, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "ca.pem")
    monkeypatch.setenv("HTTP_PROXY", secure.url)
    assert ask(remote(server))["passed"]
    assert (len(secure.requests), server.requests) == (1, [])


def test_a_socks_proxy_is_named(server, remote, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", server.url.replace("http", "socks5h"))
    with pytest.raises(AludelError, match="SOCKS"):
        ask(remote(server))


@pytest.mark.parametrize("version", ["1.26.20", "2.6.3"])
def test_an_old_urllib3_is_refused(server, monkeypatch, version):
    monkeypatch.setattr(urllib3, "__version__", version)
    with pytest.raises(AludelError, match=r"urllib3 2\.7"):
        ask(server.provider())
    monkeypatch.setattr(urllib3, "__version__", "2.10.0")
    assert ask(server.provider())["passed"]


def test_a_lack_of_file_descriptors_is_not_blamed_on_the_server(server, monkeypatch):
    def connect(*_, **__):
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))

    monkeypatch.setattr(urllib3.util.connection, "create_connection", connect)
    with pytest.raises(AludelError, match=r"file descriptors.*ulimit -n\.$"):
        ask(server.provider(retries=0))
