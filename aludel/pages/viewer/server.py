"""Serve the pages and the exports on 127.0.0.1."""

from __future__ import annotations

import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote

from ...core.errors import AludelError, invalid
from ...reports import exports
from ...reports.exports import Export
from ...repository import runs
from ...repository.database import Database, existing, locate
from ..page import CONTENT_POLICY, document, link, tag
from . import evolution_page, lists, pages

_QUERY_KEYS = ("suite", "status", "tag", "point", "skip", "run", "baseline", "id")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": f"{CONTENT_POLICY}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def _route(db: Database, target: str, viewer: Viewer) -> Iterator[str] | Export:
    path, _, given = target.partition("?")
    query = {key: value for key, value in parse_qsl(given) if key in _QUERY_KEYS}
    match [unquote(part) for part in path.split("/")[1:]]:
        case [""]:
            return lists.render_home(db, query, viewer.database, viewer.first_steps)
        case ["matrices"]:
            return lists.render_matrix_list(db, query)
        case ["prompt-runs"]:
            return lists.render_prompt_run_list(db, query)
        case ["run", run_id]:
            return pages.render_run(db, run_id)
        case ["case"]:
            return pages.render_case(db, query)
        case ["matrix", matrix_id]:
            return pages.render_matrix(db, matrix_id, query.get("id"))
        case ["prompt-run", run_id]:
            return pages.render_prompt_run(db, run_id)
        case ["compare"]:
            return pages.render_comparison(db, query)
        case ["evolution", prompt]:
            return evolution_page.render(db, prompt)
        case ["export", "suite-run", run_id]:
            return exports.suite_run(runs.get(db, run_id))
        case ["export", "run-result", result_id]:
            return exports.run_result(db, result_id)
        case ["export", "evolution", name] if name.endswith((".json", ".csv")):
            prompt, _, format = name.rpartition(".")
            return exports.prompt_evolution(db, prompt, format)
    raise AludelError("page_not_found", "There is no such page.")


class _Handler(BaseHTTPRequestHandler):
    server: Viewer
    wbufsize = 2**16
    _cookie = ""

    def do_GET(self) -> None:
        # A page on another site can point its own name at 127.0.0.1, but cannot change the Host that it sends.
        # Any port will do, since a tunnel or a container may forward another.
        if not re.fullmatch(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", self.headers.get("Host", "").lower()):
            return self._refuse(403, "Open this page as 127.0.0.1 or localhost.")
        if not self._has_token():
            return self._refuse(403, "Open the address that serve printed, with its token. Each start has a new one.")
        with closing(existing(self.server.database)) as db:
            try:
                answer = _route(db, self.path, self.server)
            except AludelError as error:
                if error.code == "database_error":
                    return self._refuse(500, error.message)
                return self._refuse(404, "Nothing is stored at this address. It may be mistyped, or have been pruned.")
            self._send(200, answer)

    do_HEAD = do_GET

    def _has_token(self) -> bool:
        """Any user of the machine can reach the port. Ports share cookies, so ours is named for its port."""
        token, port = self.server.token, self.headers["Host"].rpartition("]")[2].partition(":")[2]
        cookie = f"aludel-{port}={token}"
        given = [part.strip() for part in self.headers.get("Cookie", "").split(";")]
        given += [f"aludel-{port}={value}" for key, value in parse_qsl(self.path.partition("?")[2]) if key == "token"]
        if any(secrets.compare_digest(one.encode(), cookie.encode()) for one in given):
            self._cookie = f"{cookie}; Path=/; HttpOnly; SameSite=Lax"
        return bool(self._cookie)

    def _refuse(self, status: int, message: str) -> None:
        body = [tag("h1", f"Error {status}"), tag("p", message)]
        if status != 403:  # After a 403, every link would be refused too.
            body.append(tag("p", link("Go back to the list of runs")))
        self._send(status, document(f"Error {status}", body))

    def _send(self, status: int, answer: Iterator[str] | Export) -> None:
        headers = {**_HEADERS, "Content-Type": "text/html; charset=utf-8"}
        if self._cookie:
            headers["Set-Cookie"] = self._cookie
        if isinstance(answer, Export):
            headers["Content-Type"] = "text/csv; charset=utf-8" if answer.name.endswith(".csv") else "application/json"
            headers["Content-Disposition"] = f'attachment; filename="{answer.name}"'
            answer = answer.pieces
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.writelines(piece.encode() for piece in answer)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Viewer(ThreadingHTTPServer):
    """``first_steps`` are the commands that an empty database's page suggests."""

    def __init__(self, database: str | None, port: int, first_steps: str) -> None:
        self.database, self.first_steps = locate(database), first_steps
        self.token = secrets.token_urlsafe(24)
        with closing(existing(database)) as db:
            db.read("SELECT 1")  # Refuse a file that is no database now, not on each page.
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError):
            raise invalid(f"Cannot listen on port {port}; choose another with --port, or 0 for any.") from None

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # A browser may leave at any time.
            super().handle_error(request, client_address)
