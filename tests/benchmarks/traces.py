"""Score files of traces, each with three model calls and two tools: python -m tests.benchmarks.traces [TRACES]"""

import json
import sys
import tempfile
from pathlib import Path

from ..suites.test_traces import agent_run, batch
from ..support import COMMAND
from .speed import measure


def main(size=20_000):
    found = []
    for traces in (size, 10 * size):
        with tempfile.TemporaryDirectory() as folder:
            with open(Path(folder, "traces.jsonl"), "w") as file:
                for start in range(0, traces, 100):
                    file.write(batch([span for n in range(start, start + 100) for span in agent_run(f"{n:032x}")]))
            check = json.dumps({"type": "tool_call", "name": "refund", "times": 0})
            found.append(
                used := measure([*COMMAND, "eval", "traces.jsonl", "--provider", "recorded", "--check", check], folder)
            )
        print(f"{traces:,} traces: {used.processor_seconds:.1f} s, {used.memory:.0f} MiB", flush=True)
    return 0 if found[0].memory <= 150 and found[1].processor_seconds <= 11 * found[0].processor_seconds else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
