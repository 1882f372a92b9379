"""The manual's examples run, in the order of their page.

A block marked ``file=PATH`` is written there, and run by pytest if it is a test. Other ``python`` and ``sh`` blocks
are run, unless marked ``skip``; ``exit=N`` gives the exit code that the page promises.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from .support import ROOT, run, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page):
    shutil.copytree(ROOT / "examples", "examples")
    for name, target in (("python", ""), ("aludel", "-m aludel")):
        Path(write(f"bin/{name}", f'#!/bin/sh\nexec "{sys.executable}" {target} "$@"')).chmod(0o755)
    env = {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}
    for language, words, code in re.findall(r"^```(\w+)(.*)\n((?s:.*?))^```$", page.read_text("utf-8"), re.MULTILINE):
        marks = dict(word.partition("=")[::2] for word in words.split())
        command = {"python": ["python", "-c", code], "sh": ["sh", "-ec", code]}.get(language)
        if path := marks.get("file"):
            write(path, code)
            command = ["python", "-m", "pytest", path] if path.startswith("test_") else None
        if command and "skip" not in marks:
            done = run(*command, env=env)
            assert done.returncode == int(marks.get("exit", 0)), code + done.stdout + done.stderr


def test_ci_runs_the_test_command_of_the_readme():
    command = next(line for line in PAGES[0].read_text("utf-8").splitlines() if "-m venv" in line)
    assert command in (ROOT / ".ci/run").read_text()
