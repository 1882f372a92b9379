"""Imports point one way, and nothing is public by accident."""

import ast
import sys

import aludel

from .support import ROOT

# Each room may import from its own line and from the lines above it.
ROOMS = [
    "errors records text values templates documents plugins loop tool_calls",
    "providers",
    "metrics sampling stats comparison policy tally verdicts assertions cases cautions",
    "repository",
    "files",
    "runner",
    "reports",
    "inline api testing cli viewer __init__ __main__ __version__",
]
LEVELS = {room: level for level, line in enumerate(ROOMS) for room in line.split()}
EXTRAS = {"urllib3": "providers", "attr": "providers", "regex": "metrics"}


def imports():
    for path in ROOT.glob("aludel/**/*.py"):
        parts = path.relative_to(ROOT / "aludel").with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                yield parts, node, [getattr(node, "module", None) or alias.name for alias in node.names]


def test_imports_point_one_way_and_never_name_the_package():
    for parts, node, names in imports():
        for name in (name.partition(".")[0] for name in names):
            if not getattr(node, "level", 0):
                assert name in sys.stdlib_module_names or EXTRAS.get(name) == parts[0], (parts, name)
            elif node.level == len(parts):
                assert LEVELS[name] <= LEVELS[parts[0]], (parts, name)


def test_the_public_names_are_those_that_are_promised():
    promised = (
        "AludelError AludelWarning Case Context EvaluationTestCase Provider Repository Request Response Suite SuiteRun "
        "assert_cases "
        "assert_evaluation assert_evaluations assert_suite assert_suite_run compare metrics render_report retry "
        "run_cases run_prompt run_suite"
    )
    assert " ".join(aludel.__all__) == promised
    assert all(hasattr(aludel, name) for name in aludel.__all__)
    assert aludel.metrics.__all__ == ["Verdict", "evaluate"]
