"""Drive a headless Firefox by its Marionette protocol, in which a message is its length, a colon and JSON."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from ..support import wait_until, write


@contextmanager
def driven(firefox):
    """Yield two functions: one visits an address, and one waits until an expression is true on the page."""
    profile = Path("profile").resolve()
    write(profile / "user.js", 'user_pref("marionette.port", 0);')
    port = profile / "MarionetteActivePort"
    command = [firefox, "--headless", "--marionette", "--offline", "--no-remote", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={**os.environ, "HOME": str(profile)}, **quiet) as process:
        try:
            wait_until(lambda: port.exists() and port.read_text())
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 60) as link, link.makefile("rb") as got:

                def receive():
                    return json.loads(got.read(int(b"".join(iter(lambda: got.read(1) or b":", b":")))))

                def ask(name, **parameters):
                    message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
                    link.sendall(b"%d:%s" % (len(message), message))
                    _, _, error, result = receive()
                    assert error is None
                    return result

                def wait_for(expression):
                    wait_until(lambda: ask("ExecuteScript", script=f"return {expression}", args=[])["value"])

                receive()
                ask("NewSession")
                yield lambda address: ask("Navigate", url=address), wait_for
        finally:
            process.terminate()
