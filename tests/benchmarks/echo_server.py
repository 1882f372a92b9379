"""An OpenAI-compatible server that echoes after a delay, and is light enough not to be what is measured.

It prints its port. ``GET`` answers with the number of calls since the last ``GET``.
"""

import asyncio
import json
import re
import sys

from ..server import openai_reply

DELAY = float(sys.argv[1])
calls = 0


class Echo(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.data = transport, b""

    def data_received(self, data):
        global calls
        self.data += data
        head, ended, body = self.data.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: *(\d+)", head)
        if not ended or (length and len(body) < int(length[1])):
            return
        self.data = b""
        if head.startswith(b"GET"):
            reply, calls = calls, 0
        else:
            reply, calls = openai_reply(json.loads(body)["messages"][-1]["content"]), calls + 1
        payload = json.dumps(reply).encode()
        whole = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (
            len(payload),
            payload,
        )
        if DELAY:
            asyncio.get_running_loop().call_later(DELAY, self.transport.write, whole)
        else:
            self.transport.write(whole)


async def main():
    server = await asyncio.get_running_loop().create_server(Echo, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
