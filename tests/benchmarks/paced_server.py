"""An OpenAI-compatible server with a model's delays and limits, given as one JSON object. It prints its port.

``delay`` is in seconds, and ``spread`` is the sigma of a log-normal factor on it. ``slots`` calls are served at once.
``rate`` and ``burst`` make a token bucket, whose 429s carry the ``header``. ``faults`` is the share of 500s.
``GET`` answers with what it has counted.
"""

import asyncio
import json
import math
import random
import re
import ssl
import sys
import time

from ..server import openai_reply

SETTINGS = {"delay": 0.5, "spread": 0, "slots": 10**6, "rate": 0, "burst": 1, "header": "", "faults": 0, "tls": None}
SETTINGS |= json.loads(sys.argv[1])
rng = random.Random(1)
seen = {"answered": 0, "refused": 0, "seconds": 0.0, "first": None, "last": None}
bucket = {"tokens": SETTINGS["burst"], "at": time.monotonic()}


def seconds_to_wait(now):
    if not SETTINGS["rate"]:
        return 0
    tokens = min(SETTINGS["burst"], bucket["tokens"] + (now - bucket["at"]) * SETTINGS["rate"])
    bucket.update(tokens=tokens - (tokens >= 1), at=now)
    return 0 if tokens >= 1 else (1 - tokens) / SETTINGS["rate"]


async def answer(body, slots):
    seen["first"] = seen["first"] or time.monotonic()
    if wait := seconds_to_wait(started := time.monotonic()):
        seen["refused"] += 1
        value = math.ceil(wait * 1000 if SETTINGS["header"].endswith("ms") else wait)
        return 429, f"{SETTINGS['header']}: {value}\r\n" if SETTINGS["header"] else "", {"error": "Slow down."}
    if rng.random() < SETTINGS["faults"]:
        return 500, "", {"error": "Oops."}
    async with slots:
        await asyncio.sleep(SETTINGS["delay"] * rng.lognormvariate(-(SETTINGS["spread"] ** 2) / 2, SETTINGS["spread"]))
    seen.update(answered=seen["answered"] + 1, last=time.monotonic())
    seen["seconds"] += seen["last"] - started
    return 200, "", openai_reply('{"reasoning": "Fine.", "score": 100}' if b"rubric" in body.lower() else "ok")


async def main():
    slots, tls = asyncio.Semaphore(SETTINGS["slots"]), None

    async def serve(reader, writer):
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                length = re.search(rb"(?i)content-length: *(\d+)", head)
                status, header, reply = (
                    await answer(await reader.readexactly(int(length[1])), slots) if length else (200, "", seen)
                )
                data = json.dumps(reply)
                fields = f"{header}Content-Type: application/json\r\nContent-Length: {len(data)}"
                writer.write(f"HTTP/1.1 {status} X\r\n{fields}\r\n\r\n{data}".encode())
        except (asyncio.IncompleteReadError, OSError):
            writer.close()

    if SETTINGS["tls"]:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(SETTINGS["tls"])
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=4096, ssl=tls)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
