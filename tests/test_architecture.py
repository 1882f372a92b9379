"""Imports point one way, and nothing is public by accident."""

import ast
import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import aludel
from aludel.metrics import registry

from .support import ROOT, run, suite, write

# Each may import from those before it.
ORDER = "core providers metrics testing files records gates suites repository runner reports pages api case_tests cli"
LEVELS = {name: level for level, name in enumerate([*ORDER.split(), "__init__", "__main__"])}
EXTRAS = {"urllib3": "providers", "attr": "providers", "regex": "metrics"}
MODULES = {path.relative_to(ROOT / "aludel").with_suffix("").parts: path for path in ROOT.glob("aludel/**/*.py")}


def imports_in(node):
    """The import statements, but for those that only a type checker reads and those of a folder that may be missing."""
    for child in ast.iter_child_nodes(node):
        head = ast.unparse(getattr(child, "test", None) or getattr(child, "items", [ast.Pass()])[0])
        if isinstance(child, (ast.Import, ast.ImportFrom)):
            yield child
        elif not re.match(r"_?(TYPE_CHECKING|needs_folder)", head):
            yield from imports_in(child)


def imports(module):
    """The names of the outside modules that one of ours imports, and the parts of our own."""
    outside, own = set(), set()
    for node in imports_in(ast.parse(MODULES[module].read_text("utf-8"))):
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
    graph = {module: imports(module)[1] for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_everything_public_has_a_docstring():
    public = [getattr(package, name) for package in (aludel, aludel.metrics) for name in package.__all__]
    for owner in [one for one in public if isinstance(one, type) and not issubclass(one, aludel.metrics.Check)]:
        public += [member for name, member in vars(owner).items() if callable(member) and not name.startswith("_")]
    assert [one for one in public if len(one.__doc__ or "") < 30] == []
    assert [
        one for one in public if one.__doc__.startswith(f"{getattr(one, '__name__', '')}(")
    ] == []  # A dataclass's own.


def test_the_public_names_are_those_that_are_promised():
    promised = (
        "AludelError AludelWarning Case Context EvaluationTestCase LoadedCase Provider Repository Request Response "
        "Suite SuiteRun "
        "assert_cases assert_evaluation assert_evaluations assert_suite assert_suite_run audit calibrate compare "
        "each_case load_cases metrics render_report retry run_cases run_matrix run_prompt run_suite to_thread"
    )
    assert " ".join(aludel.__all__) == promised
    assert all(hasattr(aludel, name) for name in aludel.__all__)
    checks = {registry.class_name(kind) for kind in registry.MODULES}
    assert set(aludel.metrics.__all__) == {*checks, "Check", "Custom", "Verdict", "evaluate"}


# What a module may do, by the modules that it imports and the functions that it calls.
IMPORTED = {
    "socket": r"socket|socketserver|ssl|urllib3|http\.(client|server)|urllib\.request\.(urlopen|build_opener)",
    "process": r"subprocess|multiprocessing|webbrowser|concurrent\.futures\.ProcessPoolExecutor",
    "code": r"runpy|importlib\.import_module|.*user_code\.(call|call_within)|.*import_paths\.load",
    "file": r"sqlite3|tempfile|shutil\.(copy\w*|move|rmtree)",
}
CALLED = {
    "socket": r".*\.(urlopen|open_connection|start_server)",
    "process": r"os\.(system|popen|fork|startfile|exec\w+|\w*spawn\w*)",
    "code": r"exec|eval|__import__|.*\.(import_module|exec_module|submit)|user_code\.(call|call_within)"
    r"|import_paths\.load",
    "file": r"os\.(open|replace|remove|rename|makedirs|chmod|link|symlink|truncate)"
    r"|.*\.(write_text|write_bytes|unlink|mkdir|rmdir|touch)|shutil\.(copy\w*|move|rmtree)",
}


def opens_to_write(call):
    """A mode that is not spelled out counts as writing."""
    if not re.fullmatch(r"(.*\.)?(fd)?open", ast.unparse(call.func)):
        return False
    modes = call.args[1:2] + [keyword.value for keyword in call.keywords if keyword.arg == "mode"]
    if isinstance(call.func, ast.Attribute) and not modes:  # As in path.open("w").
        modes = [one for one in call.args[:1] if isinstance(one, ast.Constant)]
    return any(not isinstance(mode, ast.Constant) or set(str(mode.value)) - set("rbt") for mode in modes)


def effects(source):
    imported, called, found = [], [], set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            imported += names
            called += names
        elif isinstance(node, ast.Call):
            called.append(ast.unparse(node.func))
            if opens_to_write(node):
                found.add("file")
        elif isinstance(node, ast.Attribute):  # It may be passed on, and called later.
            called.append(ast.unparse(node))
    for kind in IMPORTED:
        if any(re.match(rf"({IMPORTED[kind]})\b", name) for name in imported):
            found.add(kind)
        if any(re.fullmatch(CALLED[kind], name) for name in called):
            found.add(kind)
    return found


def test_the_auditors_table_has_each_module_with_an_effect_and_no_other():
    assert effects("open(p); open(p, 'rb'); text.replace(a, b)") == set()
    assert effects("open(p, mode='a')") == effects("from os import remove") == effects("p.open('w')") == {"file"}
    rows = re.findall(
        r"^\| (.+?) \| (socket|process|code|file) \|", (ROOT / "docs/vendoring.md").read_text("utf-8"), re.M
    )
    listed = {(name, kind) for names, kind in rows for name in re.findall("`(.+?)`", names)}
    found = {
        ("/".join(module) + ".py", kind)
        for module, path in MODULES.items()
        for kind in effects(path.read_text("utf-8"))
    }
    assert found == listed


def test_the_architecture_page_names_only_files_that_exist():
    named = re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert len(named) > 20
    assert [name for name in named if not ((ROOT / "aludel" / name).exists() or (ROOT / name).exists())] == []


def test_a_callback_is_called_at_most_17_frames_of_aludel_down():
    probe = """import traceback
def answer(text):
    with open("frames.txt", "w", encoding="utf-8") as frames:
        frames.writelines(f"{frame.filename} {frame.name}\\n" for frame in traceback.extract_stack())
    return text
"""
    write("probe.py", probe)
    done = run(sys.executable, "-m", "aludel", "eval", suite(provider="callback:probe.py:answer"))
    assert done.returncode == 0, done.stderr
    frames = [
        line for line in Path("frames.txt").read_text("utf-8").splitlines() if line.startswith(str(ROOT / "aludel"))
    ]
    assert "__main__.py" in frames[0]
    assert len(frames) <= 17, "\n".join(frames)


def test_eval_imports_nothing_that_only_other_commands_and_formats_need():
    done = run(sys.executable, "-X", "importtime", "-m", "aludel", "eval", str(ROOT / "examples/faq/suite.json"))
    assert done.returncode == 0, done.stderr
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "aludel.runner.run" in loaded
    ours = "runner.matrix runner.merging runner.auditing reports.exports reports.text repository.export_reader"
    assert loaded & {"difflib", *(f"aludel.{name}" for name in ours.split())} == set()


def modules_loaded(program):
    done = run(sys.executable, "-c", f"{program}\nimport sys; print(*sys.modules)")
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


def test_a_failing_inline_check_loads_only_the_copy_for_assertions():
    loaded = modules_loaded(
        "from aludel import assert_evaluation, metrics\n"
        "try: assert_evaluation('Rome', metrics.Contains('Paris'))\nexcept AssertionError: pass"
    )
    ours = {tuple(name.split(".")[1:]) for name in loaded if name.startswith("aludel.")}
    assert ("metrics", "messages") in ours
    assert {parts[0] for parts in ours} == {"core", "metrics", "testing"}
    assert ours.isdisjoint(("metrics", name) for name in ("answers", "judges", "schema", "tools", "patterns"))


def test_each_case_on_a_sync_class_does_not_load_asyncio():
    program = "import aludel\n@aludel.each_case(str, [('a', 'a')])\nclass Test(aludel.EvaluationTestCase): pass"
    assert "asyncio" not in modules_loaded(program)


def test_tests_of_single_cases_need_no_database_even_to_fail():
    loaded = modules_loaded(
        "import unittest, aludel\n"
        "@aludel.each_case(str.upper, [('a', 'A'), ('b', 'c')])\nclass Test(unittest.TestCase): pass\n"
        "assert len(unittest.main(exit=False).result.failures) == 1\n"
        "try: aludel.load_cases([('a', 'b')])[0].check('c')\nexcept AssertionError: pass"
    )
    assert {"aludel.case_tests.per_case", "aludel.case_tests.loaded_cases"} <= loaded
    assert "sqlite3" not in loaded
