"""What the tests share: ways to run aludel as users do, and stand-in apps. It needs only the standard library."""

import importlib
import json
import os
import signal
import subprocess
import sys
import time
import unittest
from functools import partial
from pathlib import Path

from aludel import Case, Response, run_cases

ROOT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "aludel"]

# Callbacks for suites in tests. Each call leaves a line in calls.log.
APP = """
import os, time

def echo(text, request):
    with open("calls.log", "a") as log:
        log.write(ascii(text) + "\\n")
    if text == "raise" and not os.path.exists("mended"):
        raise ValueError("SECRET detail")
    while text == "hang" and not os.path.exists("mended"):
        time.sleep(0.02)
    return text
"""


def sdk(name):
    """Import a package of the extra ``sdks``. Without it the test is skipped, or fails if ALUDEL_TEST_SDKS is set."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        if os.environ.get("ALUDEL_TEST_SDKS"):
            raise
        raise unittest.SkipTest(f"{name} is not installed; it comes with the extra 'sdks'") from None


def run(*command, env=(), **options):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **dict(env)}
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 120, **options}
    return subprocess.run([str(part) for part in command], env=environment, **options)


def cli(*arguments, code=0, **options):
    done = run(*COMMAND, *arguments, **options)
    assert done.returncode == code, done.stderr + done.stdout[:2000]
    assert "Traceback" not in done.stderr
    return done


def spawn(*arguments):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job would ignore it.
    return subprocess.Popen(
        [*COMMAND, *arguments], env=environment, text=True, stdout=-1, stderr=-1, preexec_fn=heed_ctrl_c
    )


def report(*arguments, **options):
    """The JSON that a command prints. That of a run is asked for with its model text."""
    if arguments[0] in ("eval", "report", "retry", "merge") and "--no-include-output" not in arguments:
        arguments = (*arguments, "--include-output")
    return json.loads(cli(*arguments, **options).stdout)


def refusal(*arguments, **options):
    """The error of a command that could not run, which is also the one line on stderr."""
    done = cli(*arguments, code=2, **options)
    envelope = json.loads(done.stdout)
    assert (envelope["type"], envelope["schema_version"], envelope["status"]) == ("aludel_eval", 2, "error")
    assert done.stderr == envelope["error"]["message"] + "\n"
    return {**envelope["error"], "run": envelope.get("suite_run_id")}


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


def suite(cases=None, path="suite.json", **keys):
    """Write a suite file that runs on an echo. A case may be given as (input, expected); its id is then its input."""
    write(Path(path).with_name("app.py"), APP)
    cases = [("hello", "hello")] if cases is None else cases
    if isinstance(cases, list):
        cases = [{"id": c[0], "input": c[0], "expected": c[1]} if isinstance(c, tuple) else c for c in cases]
    document = {"schema_version": 1, "name": "demo", "provider": "callback:app.py:echo", "cases": cases, **keys}
    return write(path, json.dumps(document, indent=1))


def calls():
    return Path("calls.log").read_text().splitlines() if Path("calls.log").exists() else []


def wait_until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.01)


JUDGED = [{"type": "rubric_judge", "template": "safety", "id": "safe"}]


def scripted(text, request):
    """The input spells out each attempt: y passes, n fails, e raises."""
    step = request.metadata.get("script", text)[request.attempt - 1]
    return Response({"y": "yes", "n": "no"}[step], cost_usd=0.1, latency_ms=100, input_tokens=2)


def cases(*scripts):
    return [Case(id=n, input=script, expected="yes", metadata={"n": n}) for n, script in enumerate(scripts)]


def same_cases(*scripts):
    """Like ``cases``, but their inputs are the same whatever the scripts, so that two runs of them pair."""
    return [Case(id=n, input=n, expected="yes", metadata={"n": n, "script": one}) for n, one in enumerate(scripts)]


def rate(minimum):
    return {"rules": [{"id": "rate", "type": "overall_pass_rate", "minimum": minimum}]}


def outcome(result):
    if result["evaluator"]["status"] == "completed":
        return "pass" if result["passed"] else "fail"
    assert (result["passed"], result["score"]) == (False, 0.0)
    return result["evaluator"]["error"]["type"]


def ask(provider, **case):
    return run_cases(provider, [{"input": "hi", "expected": "hi", **case}]).results[0]
