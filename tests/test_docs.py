"""The manual's examples run, in the order of their page.

A block marked ``file=PATH`` is written there, and run by pytest if it is a test. Other ``python`` and ``sh`` blocks
are run, unless marked ``skip``; ``exit=N`` gives the exit code that the page promises. A ``text`` block is a part of
what the block before it printed.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

import aludel
from aludel.cli.arguments import COMMANDS
from aludel.gates.rules import KINDS
from aludel.metrics import checking, registry
from aludel.metrics.judges.judge import TEMPLATES
from aludel.providers.spec import KEYS
from aludel.providers.vendors import TYPES
from aludel.reports import FORMATS

from . import reference
from .support import ROOT, cli, run, write

METRICS = {kind: registry.find(kind) for kind in registry.MODULES}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


WITHOUT_EXAMPLES = ("architecture.md", "limits.md", "measurements.md", "migrating.md", "python.md")


@pytest.mark.parametrize("page", [one for one in PAGES if one.name not in WITHOUT_EXAMPLES], ids=lambda page: page.name)
def test_the_examples_run(page):
    done = None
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
        if language == "text":
            assert code in done.stdout
    assert done is not None, "no example was run"


def test_the_python_reference_is_current():
    assert (ROOT / "docs/python.md").read_text("utf-8") == reference.page(), "run: python -m tests.reference"


def test_each_check_that_stands_for_another_tools_is_valid():
    checks = re.findall(r"`(\{type: [^`]*)`", (ROOT / "docs/migrating.md").read_text("utf-8"))
    assert len(checks) > 20
    for check in checks:
        assert checking.read_check(yaml.safe_load(check)).type in METRICS


def test_ci_runs_the_test_command_of_the_readme():
    command = next(line for line in PAGES[0].read_text("utf-8").splitlines() if "-m venv" in line)
    assert command in (ROOT / ".ci/run").read_text()


def undocumented(names, *pages):
    """The names that these pages lack; by default, all pages but the generated one."""
    paths = [ROOT / f"docs/{page}.md" for page in pages] or [page for page in PAGES if page.stem != "python"]
    text = " ".join(path.read_text("utf-8") for path in paths)
    code = " ".join(re.findall(r"`([^`\n]+)`", text))
    return [name for name in names if not re.search(rf"(?<![\w-]){name}(?![\w-])", code)]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_an_example_and_its_flags_are_documented(command):
    usage, _, example = cli(command, "--help").stdout.partition("example:")
    assert f"python -m aludel {command}" in example
    assert undocumented([command, *re.findall(r"--[a-z-]+[a-z]", usage)], "command-line") == []


def test_each_public_name_is_documented():
    members = [*vars(aludel.Repository), *vars(aludel.EvaluationTestCase), *vars(aludel.run_cases(str.upper, []))]
    fields = [
        name
        for record in ("Case", "Context", "Request", "Response")
        for name in getattr(aludel, record).__annotations__
    ]
    assert undocumented([*aludel.__all__, *aludel.metrics.__all__]) == []
    assert (
        undocumented(
            [name for name in [*members, *fields] if name[0] != "_"], "python", "suite-files", "gates", "writing-tests"
        )
        == []
    )
    keys = [key for metric in METRICS.values() for key in metric.readers if key != "where"]
    assert undocumented([*METRICS, *TEMPLATES, *keys], "metrics", "judges") == []
    assert undocumented(KINDS, "gates") + undocumented([*TYPES, *KEYS], "providers") == []
    assert undocumented(FORMATS, "reports") == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], anchor
