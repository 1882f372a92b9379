"""Imports point one way, and nothing is public by accident."""

import ast
import sys
from graphlib import TopologicalSorter

import aludel

from .support import ROOT

# Each may import from those before it.
ORDER = "records errors inputs files providers metrics gates suites repository runner reports api testing viewer cli"
LEVELS = {name: level for level, name in enumerate([*ORDER.split(), "__init__", "__main__"])}
EXTRAS = {"urllib3": "providers", "attr": "providers", "regex": "metrics", "typing_extensions": "api testing"}
MODULES = {path.relative_to(ROOT / "aludel").with_suffix("").parts: path for path in ROOT.glob("aludel/**/*.py")}


def imports(module):
    """The names of the outside modules that one of ours imports, and the parts of our own."""
    outside, own = set(), set()
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            outside.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            outside.add(node.module)
        elif isinstance(node, ast.ImportFrom):
            base = (*module[: -node.level], *(node.module.split(".") if node.module else ()))
            for name in (alias.name for alias in node.names if alias.name != "__version__"):
                candidates = (*base, name), (*base, name, "__init__"), base, (*base, "__init__")
                own.add(next(parts for parts in candidates if parts in MODULES))
    return {name.partition(".")[0] for name in outside}, own


def test_imports_point_one_way_and_never_name_the_package():
    for module in MODULES:
        outside, own = imports(module)
        for name in outside - sys.stdlib_module_names:
            assert module[0] in EXTRAS.get(name, "").split(), (module, name)
        for other in own:
            assert LEVELS[other[0]] <= LEVELS[module[0]], (module, other)


def test_no_modules_import_each_other_in_a_cycle():
    assert len(list(TopologicalSorter({module: imports(module)[1] for module in MODULES}).static_order())) > 100


def test_everything_public_has_a_docstring():
    public = [getattr(package, name) for package in (aludel, aludel.metrics) for name in package.__all__]
    for owner in [one for one in public if isinstance(one, type)]:
        public += [member for name, member in vars(owner).items() if callable(member) and not name.startswith("_")]
    assert [one for one in public if len(one.__doc__ or "") < 30] == []
    assert [
        one for one in public if one.__doc__.startswith(f"{getattr(one, '__name__', '')}(")
    ] == []  # A dataclass's own.


def test_the_public_names_are_those_that_are_promised():
    promised = (
        "AludelError AludelWarning Case Context EvaluationTestCase Provider Repository Request Response Suite SuiteRun "
        "assert_cases assert_evaluation assert_evaluations assert_suite assert_suite_run calibrate compare each_case "
        "metrics render_report retry run_cases run_matrix run_prompt run_suite"
    )
    assert " ".join(aludel.__all__) == promised
    assert all(hasattr(aludel, name) for name in aludel.__all__)
    assert aludel.metrics.__all__ == ["Verdict", "evaluate"]
