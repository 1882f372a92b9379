"""No older verdict survives in the file that --output names, and no input is lost to it."""

from pathlib import Path

import pytest

from ..support import calls, cli, refusal, report, suite, write

RUNS = [f"eval suite.json --format {name}" for name in ("json", "console", "junit", "github", "markdown", "html")]
RUNS += [f"matrix suite.json --format {name}" for name in ("console", "markdown")]
RUNS += ["shard suite.json 1/1", "calibrate log.csv --format markdown", "calibrate log.csv --pretty"]


@pytest.mark.parametrize("command", RUNS)
def test_a_green_report_does_not_survive_a_suite_that_cannot_load(command):
    inputs = suite(), write("log.csv", "input,expected,output,label\na,x,x,pass\nb,x,y,fail\n")
    cli(*command.split(), "--output", "out")
    for path in inputs:
        write(path, "{")
    cli(*command.split(), "--output", "out", code=2)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("green", "refused"),
    [
        ("report latest", "eval suite.json --wat"),
        ("report latest", "eval suite.json --format xml"),
        ("report latest", "retry absent"),
        ("report latest", "merge absent.json"),
        ("prompt --template hi --provider callback:app.py:echo", "prompt --template hi"),
        ("prompt --template hi --provider callback:app.py:echo --format console", "prompt"),
        ("compare latest latest", "compare absent latest"),
        ("compare latest latest --format markdown", "report absent"),
    ],
)
def test_a_green_report_does_not_survive_a_bad_command(green, refused):
    cli("eval", suite())
    cli(*green.split(), "--output", "out")
    refusal(*refused.split(), "--output=out")
    assert not Path("out").exists()


FILES = {
    "cases.csv": "input,documents\n1,note.txt\n",
    "note.txt": "A note",
    "prompt.md": "{{input}}",
    "schema.json": '{"type": "number"}',
    "metric.py": "def check(context, assertion):\n    return True\n",
}


@pytest.fixture
def files():
    for path, text in FILES.items():
        write(path, text)
    checks = [{"type": "json_schema", "schema": {"file": "schema.json"}}, {"type": "metric.py:check"}]
    return suite("cases.csv", prompt={"file": "prompt.md"}, assertions=checks)


@pytest.mark.parametrize("path", [*FILES, "app.py", "suite.json"])
def test_a_file_that_the_suite_reads_is_never_replaced(files, path):
    before = Path(path).read_text()
    for command in (["eval", files], ["matrix", files], ["shard", files, "1/1"]):
        assert "reads it" in refusal(*command, "--output", path)["message"]
    assert calls() == []
    if path != files:
        refusal("eval", write(files, "{"), "--output", path)
    assert Path(path).read_text() == before


def test_a_stored_run_spares_its_files_and_replaces_any_other(files):
    cli("eval", files, "--output", write("other.txt", "old"))
    assert "aludel_eval" in Path("other.txt").read_text()
    for command, path in (("export cases", "cases.csv"), ("retry", "note.txt"), ("report", files)):
        assert "reads it" in refusal(*command.split(), "latest", "--output", path)["message"]


def test_a_default_name_never_replaces_an_export():
    cli("eval", suite())
    for kind in ("cases", "suite-run"):
        first = write(cli("export", kind, "latest").stdout.strip(), "labelled since")
        assert cli("export", kind, "latest").stdout.strip() != first
        assert Path(first).read_text() == "labelled since"


def test_a_file_with_model_text_is_for_its_owner_only():
    usual = Path(suite()).stat().st_mode & 0o777
    for command, mode in (
        ("eval suite.json", usual),
        ("eval suite.json --include-output", 0o600),
        ("matrix suite.json --format html --include-output", 0o600),
        ("prompt --template hi --provider callback:app.py:echo", 0o600),
    ):
        cli(*command.split(), "--output", "out")
        assert Path("out").stat().st_mode & 0o777 == mode
    assert len(report("list", "--format", "json")) == 3


def test_a_file_that_the_app_reads_as_it_loads_is_never_replaced():
    path = suite()
    write("app.py", "PROMPT = open('prompt.txt').read()\necho = str.lower\n")
    assert "reads it" in refusal("eval", path, "--output", write("prompt.txt", "Be brief."))["message"]
    assert Path("prompt.txt").read_text() == "Be brief."


@pytest.mark.parametrize("format", ["json", "console"])
def test_a_green_audit_does_not_survive_a_suite_that_cannot_load(format):
    path = suite([("Capital of France?", "Paris"), ("Capital of Italy?", "Rome")])
    cli("audit", path, "--format", format, "--output", "out")
    refusal("audit", write(path, "{"), "--format", format, "--output", "out")
    assert not Path("out").exists()


def test_a_file_that_the_app_reads_only_when_it_is_called_is_never_replaced():
    path = suite()
    write("app.py", "def echo(text):\n    return open('prompt.txt').read()\n")
    assert "reads it" in refusal("eval", path, "--output", write("prompt.txt", "Be brief."))["message"]
    assert Path("prompt.txt").read_text() == "Be brief."
