"""aludel beside the floor and, if it is installed, pydantic-evals: python -m tests.benchmarks.speed [ROUNDS]

Each figure is the median wall time of a whole process. The contenders take turns, each in a fresh folder.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ..support import COMMAND, ROOT

HERE = Path(__file__).parent
WORKLOADS = [(5, 0, 16), (1000, 0, 16), (1000, 0.2, 64), (10_000, 0, 16)]  # Cases, the server's delay, concurrency.
CHECKS = [
    {"type": "contains", "value": "{{input}}"},
    {"type": "not_contains", "value": "forbidden"},
    {"type": "regex", "value": r"item \d+"},
]


def write_suite(folder, size, provider):
    with open(Path(folder, "cases.jsonl"), "w") as table:
        table.writelines(json.dumps({"id": f"c{n}", "input": f"item {n} "}) + "\n" for n in range(size))
    suite = {"schema_version": 1, "prompt": "Question: {{input}}", "provider": provider, "assertions": CHECKS}
    Path(folder, "suite.json").write_text(json.dumps({**suite, "cases": "cases.jsonl"}))


class Usage(NamedTuple):
    seconds: float
    processor_seconds: float
    memory: float  # The peak in MiB, on Linux.


def measure(command, folder, checkout=ROOT, codes=(0,)):
    env = {
        **os.environ,
        "PYTHONPATH": str(checkout),
        "PYTHONDONTWRITEBYTECODE": "",
    }  # An installed package has bytecode.
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in codes, command
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


@contextmanager
def listening(module, argument):
    """The port of a server in this folder, which runs in a process of its own."""
    command = [sys.executable, "-m", f"{__package__}.{module}", str(argument)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()


def race(size, url, concurrency, rounds):
    commands = {
        "floor": [sys.executable, HERE / "floor.py", url, concurrency],
        "aludel": [*COMMAND, "eval", "suite.json", "--concurrency", concurrency, "--output", "report.json"],
    }
    if find_spec("pydantic_evals") and find_spec("openai"):
        commands["peer"] = [sys.executable, HERE / "peer.py", url, concurrency]
    times = {name: [] for name in commands}
    for name in [*commands] * rounds:
        with tempfile.TemporaryDirectory() as folder:
            write_suite(folder, size, {"type": "openai", "model": "echo", "base_url": url})
            times[name].append(measure(commands[name], folder).seconds)
            with urllib.request.urlopen(url) as calls:
                made, passed = (
                    json.load(calls),
                    json.loads(Path(folder, "report.json").read_text())["summary"]["passed"],
                )
            assert made == passed == size, (name, made, passed)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def main(rounds):
    print(
        "| workload | floor | aludel | aludel / floor | pydantic-evals | pydantic-evals / aludel |\n" + "|---" * 6 + "|"
    )
    for size, delay, concurrency in WORKLOADS:
        with listening("echo_server", delay) as port:
            took = race(size, f"http://127.0.0.1:{port}", str(concurrency), rounds)
        floor, ours, peer = took["floor"], took["aludel"], took.get("peer")
        others = f"{peer:.2f} s | {peer / ours:.1f}" if peer else "not installed |"
        workload = f"{size:,} cases, {f'{delay * 1000:.0f} ms' if delay else 'no'} delay, {concurrency} at a time"
        print(f"| {workload} | {floor:.2f} s | {ours:.2f} s | {ours / floor:.2f} | {others} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
