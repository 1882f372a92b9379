"""Ways to reach the pages, for the tests of the report and the viewer."""

import html
import http.client
import re
from contextlib import closing, contextmanager
from pathlib import Path

from ..support import spawn

TOKENS = {}


def sign_in(page, address):
    page.goto(f"http://{address}/?token={TOKENS[address]}")


@contextmanager
def serving(page=None, is_still=True):
    """The viewer's address, with the ``page`` signed in. It must change nothing in a database that ``is_still``."""
    before = [path.read_bytes() for path in Path().glob("runs.db")]
    with spawn("serve", "--port", "0", "--db", "runs.db") as process:
        try:
            address, token = re.search(r"(127\.0\.0\.1:\d+)/\?token=(\S+)", process.stdout.readline()).groups()
            TOKENS[address] = token
            if page:
                sign_in(page, address)
            yield address
        finally:
            process.terminate()
        assert process.stderr.read() == ""
    assert not is_still or [path.read_bytes() for path in Path().glob("runs.db")] == before


def fetch(address, path, method="GET", signed_in=True, **headers):
    if signed_in:
        path += f"{'&' if '?' in path else '?'}token={TOKENS[address]}"
    with closing(http.client.HTTPConnection(address)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()


def words(page):
    """A page's text."""
    return html.unescape(re.sub(r"<[^>]*>", "", page.partition("<main>")[2].partition("</main>")[0]))


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth") and page.title() != "hacked"
