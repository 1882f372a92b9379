"""Runs with nothing tuned, each on a loopback server: python -m tests.benchmarks.untuned [PART...]

The parts are judged, limited, queued, overlapped and shared. The exit code tells whether their targets hold.
"""

import json
import os
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from aludel import assert_evaluations, run_cases

from ..support import COMMAND
from .speed import listening, measure

JUDGES = [{"type": "rubric_judge", "rubric": f"Is {word}.", "id": word} for word in ("kind", "true", "brief", "clear")]
PEER = """
import sys
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator
from openai import AsyncOpenAI

client = AsyncOpenAI(base_url=sys.argv[1], api_key="unused")

async def ask(text):
    reply = await client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
    return reply.choices[0].message.content

class Judge(Evaluator):
    async def evaluate(self, context):
        return "100" in await ask(f"Rubric: Is kind. {context.output}")

cases = [Case(name=str(n), inputs=f"item {n}") for n in range(int(sys.argv[2]))]
done = Dataset(name="bench", cases=cases, evaluators=[Judge(), Judge()]).evaluate_sync(ask, progress=False)
assert len(done.cases) == len(cases)
"""
TESTS = """
from aludel import EvaluationTestCase, each_case

provider, cases = {provider}, [(f"item {{n}}", "ok") for n in range(200)]

class Whole(EvaluationTestCase):
    def test(self):
        self.assertCases(provider, cases)

@each_case(provider, cases)
class Each(EvaluationTestCase):
    pass
"""


@contextmanager
def served(**settings):
    """A provider for a server with these settings."""
    with listening("paced_server", json.dumps(settings)) as port:
        url = f"http{'s' if 'tls' in settings else ''}://127.0.0.1:{port}"
        yield {"type": "openai", "model": "m", "base_url": url}


def cases(size):
    return [{"input": f"item {n}", "expected": "ok"} for n in range(size)]


def counted(provider):
    with urllib.request.urlopen(provider["base_url"]) as reply:
        return json.load(reply)


def timed(size, command=None, **settings):
    with served(**settings) as provider, tempfile.TemporaryDirectory() as folder:
        suite = {"provider": provider, "judge": provider, "assertions": JUDGES[:2], "cases": cases(size)}
        Path(folder, "suite.json").write_text(json.dumps({"schema_version": 1, **suite}))
        command = [*command, provider["base_url"], str(size)] if command else [*COMMAND, "eval", "suite.json"]
        seconds = measure(command, folder).seconds
        assert counted(provider)["answered"] == 3 * size
    return seconds


def judged():
    for size, factor in ((200, 1), (1000, 1.5)):
        ours, varied = timed(size), timed(size, spread=0.4)
        peer = timed(size, [sys.executable, "-c", PEER]) if find_spec("pydantic_evals") else float("nan")
        text = (
            f"{size} cases, two judges: {ours:.2f} s; with varied latency {varied:.2f} s; pydantic-evals {peer:.2f} s"
        )
        yield text, varied <= 1.5 * ours and not peer < factor * ours


def limited():
    def one(rate, header, burst):
        with served(rate=rate, burst=burst, header=header, faults=0.02, delay=0.1) as provider:
            run, seen = run_cases(provider, cases(30 * rate)), counted(provider)
        share = (seen["answered"] - burst) / (seen["last"] - seen["first"]) / rate
        text = f"{rate} a second, bursts of {burst}, {header or 'no header'}: {share:.0%} of the rate"
        return f"{text}, {seen['refused']} refusals, {run.summary['errored']} errors", run.ok and share >= 0.75

    limits = [
        (rate, header, burst)
        for rate in (1, 8, 30)
        for header in ("Retry-After", "retry-after-ms", "")
        for burst in {1, rate}
    ]
    with ThreadPoolExecutor(len(limits)) as pool:
        yield from pool.map(lambda limit: one(*limit), limits)


def queued():
    for size in (60, 300):
        found = {}
        for concurrency in (8, "auto"):
            with served(slots=2, delay=0.05) as provider:
                assert run_cases({**provider, "timeout": 5, "retries": 0}, cases(size), concurrency=concurrency).ok
                found[concurrency] = counted(provider)
        seen = found["auto"]
        busy, slower = size * 0.05 / 2 / (seen["last"] - seen["first"]), seen["seconds"] / found[8]["seconds"]
        yield f"two slots, {size} cases: {busy:.0%} busy, at {slower:.1f} times the latency", busy > 0.9 and slower <= 3


def overlapped():
    with served(delay=0.3) as judge:
        assert_evaluations("ok", JUDGES[:1], judge=judge)  # The imports are not timed.
        for name, function in {
            "a sync app, 8 cases": lambda: run_cases(lambda text: "ok", cases(8), assertions=JUDGES, judge=judge),
            "inline": lambda: assert_evaluations("ok", JUDGES, judge=judge),
        }.items():
            started = time.perf_counter()
            function()
            seconds = time.perf_counter() - started
            yield f"four judges of 0.3 s, {name}: {seconds:.2f} s", seconds < 0.75


def shared():
    import trustme

    with tempfile.TemporaryDirectory() as folder:
        authority, server_file = trustme.CA(), f"{folder}/server.pem"
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(server_file)
        os.environ["REQUESTS_CA_BUNDLE"] = f"{folder}/ca.pem"
        authority.cert_pem.write_to_path(os.environ["REQUESTS_CA_BUNDLE"])
        with served(delay=0, tls=server_file) as provider:
            Path(folder, "tests_of.py").write_text(TESTS.format(provider=provider))
            each, whole = (
                min(
                    measure([sys.executable, "-m", "unittest", f"tests_of.{name}"], folder).processor_seconds
                    for _ in range(3)
                )
                for name in ("Each", "Whole")
            )
    yield f"200 cases over HTTPS, processor time: each_case {each:.2f} s, one run {whole:.2f} s", each <= 2 * whole


def main(names):
    missed = 0
    for part in (judged, limited, queued, overlapped, shared):
        for text, holds in part() if part.__name__ in names or not names else ():
            print(text if holds else f"{text} (missed)", flush=True)
            missed += not holds
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
