"""aludel works from a wheel, from a git URL, and as a folder copied under another name."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

from .support import ROOT, run, suite, write


def check(*command, **options):
    done = run(*command, **{"env": {"PYTHONPATH": ""}, **options})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_its_starter(source):
    shutil.copytree(ROOT / "aludel", "project/aludel", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "project")
    requirement = "./project"
    if source == "git":
        for step in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
            check("git", "-C", "project", *step.split())
        requirement = f"git+{Path('project').resolve().as_uri()}"
    pip = [sys.executable, "-m", "pip"]
    check(*pip, "wheel", "--no-index", "--no-build-isolation", "-w", "dist", requirement)
    check(sys.executable, "-m", "venv", "--without-pip", "env")
    check(*pip, "--python", "env", "install", "--no-index", *Path("dist").glob("*.whl"))
    assert list(Path("env").glob("lib/*/site-packages/aludel/py.typed"))
    command = shlex.split(check("env/bin/aludel", "init").splitlines()[-1])
    assert check(f"env/bin/{command[0]}", *command[1:]).endswith("2/2 passed\n")


def test_a_vendored_copy_works_with_nothing_else_in_reach():
    shutil.copytree(ROOT / "aludel", "host/_vendor/evals")
    bare = [sys.executable, "-S"]
    path = suite(assertions=[{"type": "regex", "value": "h.llo"}])
    assert check(*bare, "-m", "host._vendor.evals", "eval", path, "--format", "console").endswith("1/1 passed\n")
    assert "python -m host._vendor.evals eval" in check(*bare, "-m", "host._vendor.evals", "init")
    write(
        "test_host.py",
        "from host._vendor.evals import EvaluationTestCase\n"
        "class T(EvaluationTestCase):\n    def test_it(self): self.assertSuite('suite.json')\n",
    )
    check(*bare, "-m", "unittest", "test_host")
    assert b"_vendor.evals" not in Path(".aludel/aludel.db").read_bytes()


def test_two_copies_share_a_process_and_importing_touches_nothing():
    shutil.copytree(ROOT / "aludel", "evals")
    program = (
        "import os, threading\nfrom aludel import *\nfrom evals import *\nimport aludel, evals\n"
        "assert os.listdir() == ['evals'] and threading.active_count() == 1\n"
        "for one in (aludel, evals): one.assert_cases(lambda text: text, [('a', 'a')])"
    )
    check(sys.executable, "-c", program, env={"PYTHONPATH": str(ROOT)})
