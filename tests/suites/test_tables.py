"""Case tables as people save and type them: the same cases as a clean one, or a message that names the cause."""

import csv
import gzip
import io
import json
import random
import resource
import shutil
import sys

import pytest

from aludel import AludelError, Repository, run_cases, run_suite

from ..support import ROOT, calls, cli, refusal, report, run, suite, write

CLEAN = 'id,input,expected,metadata.team\na,"Hi, café",café,x\nb,"Two\nlines",lines,y\nc,007,007,x\nd,"1,000",,x\n'
ROWS = list(csv.reader(io.StringIO(CLEAN)))
OBJECTS = [{key: cell for key, cell in zip(ROWS[0], row, strict=True) if cell} for row in ROWS[1:]]
ALWAYS = [{"type": "not_contains", "value": "\x07"}]


def echo(text, request):
    return text


def saved(rows=ROWS, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def read(cases, **options):
    results = run_cases(echo, cases, assertions=ALWAYS, **options).results
    return [
        (r["test_case_id"], r["output"], len(r["assertion_results"]), r["passed"], r["test_case_metadata"])
        for r in results
    ]


VARIANTS = {
    "clean.csv": CLEAN,
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "unended.csv": CLEAN.rstrip(),
    "semicolons.csv": saved(delimiter=";"),
    "tabs.csv": saved(delimiter="\t"),
    "tabs.tsv": saved(delimiter="\t"),
    "sep.csv": "\ufeffsep=;\r\n" + saved(delimiter=";"),
    "pipes.csv": "sep=|\n" + saved(delimiter="|"),
    "title.csv": "Support cases; third quarter\nExported by the team,,,\nInput\n\n" + CLEAN,
    "empty.csv": saved([part for row in ROWS for part in ([*row, "", ""], [""] * 6, [])]),
    "names.csv": saved([[" ID", "Input ", "EXPECTED", " Metadata.Team "], *ROWS[1:]]),
    "order.csv": saved([row[::-1] for row in ROWS]),
    "spaced.csv": saved(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "CAPITALS.CSV": CLEAN,
    "rows.json": json.dumps(OBJECTS, indent=1),
    "rows.JSONL": "\ufeff" + "\r\n\r\n".join(map(json.dumps, OBJECTS)),
    "list.jsonl": json.dumps(OBJECTS, indent=1),
    "lines.json": "\n".join(map(json.dumps, OBJECTS)),
    "wrapped.json": json.dumps({"note": "n", "tags": ["a"], "rows": OBJECTS, "count": 4}, indent=1),
    "pandas.jsonl": "\n".join(json.dumps({"expected": float("nan"), **row}) for row in OBJECTS),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.json.GZ": gzip.compress(json.dumps(OBJECTS).encode()),
    "usual.csv": CLEAN.replace("input,expected", "Question,Ground_Truth"),
    "rows.yml": '- {ID: a, Input: "Hi, café", expected: café, metadata.team: x}\n'
    "- id: b\n  input: |-\n    Two\n    lines\n  expected: lines\n"
    "  metadata: {team: y}\n"
    "- {id: c, input: 007, expected: 007, metadata.team: x}\n"
    "- id: d\n  input: 1,000\n  expected:\n  metadata.team: x\n",
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_way_of_saving_gives_the_same_cases(name):
    assert read(write(name, VARIANTS[name])) == [
        ("a", "Hi, café", 2, True, {"team": "x"}),
        ("b", "Two\nlines", 2, True, {"team": "y"}),
        ("c", "007", 2, True, {"team": "x"}),
        ("d", "1,000", 1, True, {"team": "x"}),
    ]


def test_random_cells_survive_random_dialects():
    rng, refused = random.Random(7), []
    for _ in range(100):
        cells = [
            "x" + "".join(rng.choices([*',;\t"\n {}\\é=', "input", "\u2028"], k=rng.randrange(8))) for _ in range(5)
        ]
        rows = [["Id", "input", "expected"], *([n, cell, cell] for n, cell in enumerate(cells))]
        text = saved(
            rows,
            delimiter=rng.choice(",;\t"),
            quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
            lineterminator="\n",
        )
        text = rng.choice(["", "\ufeff"]) + rng.choice(["", "A title\n\n"]) + text
        table = write("t.csv", text.replace("\n", rng.choice(["\n", "\r\n", "\r"])))
        try:
            assert read(table) == [(str(n), cell, 2, True, {}) for n, cell in enumerate(cells)]
        except AludelError as error:
            refused.append(str(error))
    assert len(refused) < 10
    assert all("look like rows" in message for message in refused)


def test_the_first_line_that_can_be_the_header_is():
    table = write("t.csv", "question,answer\na,wrong\nName the opposite of output,input\ninput,expected\nb,b\n")
    assert [result["passed"] for result in run_cases(echo, table).results] == [False, False, False, True]


def test_a_huge_cell_and_a_plain_locale():
    write("t.csv", "input,expected,assertion\n" + "é" * 200_000 + ",éééé,contains\n")
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert report("eval", suite("t.csv"), env=env)["results"][0]["output"] == "é" * 200_000
    assert "éé" in cli("report", "latest", "--format", "console", "--include-output", env=env).stdout


@pytest.mark.parametrize(
    ("name", "content", "line", "words"),
    [
        ("t.csv", 'input,expected\n"a\nb",a\nHi, you,Hi\n', 4, "too many cells"),
        ("t.csv", "input,,expected\na,b,c\n", 2, "too many cells"),
        ("t.csv", 'input,expected\na,a\n"b,b\nc,c\n', 3, "unclosed quote"),
        ("t.csv", 'input,expected\n"b,b\n"c",c\n', 2, "unclosed quote"),
        ("t.csv", "input,expected\na,a\nb;z\n", 3, "another separator"),
        ("t.yaml", "- {input: a, expected: }\n- {input: é, expected: 1,000 }\n", 2, "comma"),
        ("t.csv", "id,input\n1,a\n1,b\n", 3, "duplicate id"),
        ("t.csv", "What is it?,this,that,A\nAnd now?,one,two,B\n", 1, "has no header"),
        ("t.csv", "topic,input,__expected\na,b,icontains:c\n", 1, "promptfoo's assertions"),
        ("t.csv", "question,answer,query\na,b,c\n", 1, "--column 'question=input'"),
        ("t.csv", "input,response\na,b\n", 1, "logged outputs"),
        ("t.csv", 'input,expected\n"' + ("x" * 2**20 + "\n") * 17 + '",a\n', 2, "a row is over the limit"),
        ("t.csv.gz", "input,expected\n", None, "not gzip"),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], None, "cut off"),
        ("t.jsonl", '{"input": "a"}\n\ufeff{"input": "b"}', 2, "not valid JSON"),
        ("t.csv", "A title\na,wrong\ninput,expected\nb,b\n", 2, "could be a row"),
        ("t.csv", "Frage;Antwort\nWas?;input\nb;b\n", 1, "could be a row"),
        ("t.csv", "a\ninput\nb\n", 1, "could be a row"),
        ("t.csv", "input,expected,turns\na,a,3\n", 2, "cannot have 'turns'"),
        ("t.csv", "input,accepted\na,['a' 'b']\n", 2, "JSON list"),
        ("t.csv", "input,expected_tools\na,find\n", 2, "JSON list"),
        ("t.csv", "input,expected,known_failure\na,b,yes\n", 2, "says why"),
        ("t.json", '{"a": [{"input": "a"}], "b": [{"input": "b"}]}', None, "both 'a' and 'b'"),
        ("t.json", '[\n{"input": "a"},\n{"input": "b"\n]', 4, "not valid JSON"),
        ("t.csv", "input,expected, Input\na,b,c\n", 1, "duplicate column"),
        ("t.csv", "input,expected\na,a\ninput,expected\n", 3, "header is repeated"),
        ("t.csv", "input,Expected Result\na,b\n", 1, "'columns'"),
        ("t.csv", "input,expeted\na,b\n", 1, "'columns'"),
        ("t.csv", "Frage,expected\na,b\n", 2, "'columns'"),
        ("t.csv", "input,expected,asertion\na,a,exact_match\n", 1, "'assertion'"),
        ("t.csv", "input,expected,assertion\na,{,json_deep_compare\n", 2, "not valid JSON"),
        ("t.csv", "input,expected\n\n", None, "no cases"),
        ("t.csv", "", None, "no cases"),
        ("t.csv", "input,expected\na,a\ncafé,a\n".encode("cp1252"), None, "'encoding'"),
        ("t.csv", CLEAN.encode("utf-16"), None, "'encoding'"),
        ("t.csv", "input\na\n".encode("utf-16-le"), 1, "'encoding'"),
        ("t.xlsx", "PK", None, "must end in"),
        ("t.jsonl", '{"input": "a"}\n\n{"input": "b", "input": "c"}', 3, "duplicate key"),
        ("t.jsonl", '{"input": "a", "expected": "a"}\n{"input": "b", "expeted": "c"}', 2, "'columns'"),
        ("t.jsonl", '{"input": "a"}\n{"input": "b"\n', 2, "not valid JSON"),
        ("t.jsonl", '{"input": "a"}\n{"input": NaN}\n', 2, "NaN is not JSON"),
        ("t.jsonl", '{"input": "a"}\n"b"', 2, "must be an object"),
        ("t.json", '[\n{"input": "a",\n "antwort": "b"}]', 2, "'columns'"),
        ("t.json", "[]", None, "no cases"),
        ("t.yaml", "- input: a\n  expected: a\n  expected: b\n", 3, "duplicate key"),
        ("t.yaml", "- input: a\n    expected: a\n", 2, "indentation"),
        ("t.yaml", "- input: a\n  assertions:\n  - type: is_json\n    metadata: {}\n", 4, "unknown key 'metadata'"),
        ("t.yaml", "- input: a\n  metadata:\n    team: x\n    expected: b\n", 4, "indent it"),
        ("t.yaml", "- input: !!python/name:os.system a\n", 1, "tags"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_doubtful_table_is_refused_with_its_line(name, content, line, words):
    with pytest.raises(AludelError) as caught:
        run_suite(suite(write(name, content), assertions=ALWAYS))
    assert caught.value.code == "invalid_manifest"
    assert calls() == []
    assert str(caught.value).startswith(f"{name}:{line}: " if line else f"{name}: ")
    assert words in str(caught.value)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_columns_and_encoding_cure_what_was_refused(encoding):
    write("t.csv", "Question;Right answer;Team;Note\ncafé;CAFÉ;x;old\n".encode(encoding))
    columns = {"question": "input", "Right answer": "expected", "Team": "metadata.team"}
    (only,) = read([{"file": "t.csv", "encoding": encoding, "columns": columns}])
    assert only[1:] == ("café", 2, True, {"team": "x"})
    with pytest.raises(AludelError, match="does not have"):
        read([{"file": "t.csv", "encoding": encoding, "columns": {**columns, "Absent": "id"}}])


def test_other_columns_are_variables_whatever_their_case():
    table = write("t.csv", "CITY,Full Name\n{{b}} \\1 {# x,Ada\n")
    assert read(table, prompt="{{city}}/{{ Full Name }}")[0][1] == "{{b}} \\1 {# x/Ada"
    with Repository() as repository:
        repository.add_prompt_version("p", "{{city}} {{full name}}")
        with pytest.raises(AludelError, match="nothing to check"):
            repository.add_suite("s", prompt="p", cases=table)
    assert (
        "did you mean 'question'?"
        in refusal("eval", suite(write("q.csv", "question,expected\na,a"), prompt="{{qestion}}"))["message"]
    )


def test_the_assertion_column_names_the_metric_for_expected():
    rows = [
        ("14", "4", "number"),
        ("ab", "a", "exact_match"),
        ("ab", "^a", "regex"),
        ("ab", "z", "Not_Contains"),
        ("hot tea", "TEA ", ""),
        ("a!", "a ", "not_contains"),
    ]
    table = write(
        "t.csv", saved([("id", "input", "expected", "assertion"), *((n, *row) for n, row in enumerate(rows))])
    )
    assert [result["passed"] for result in run_cases(echo, table).results] == [False, False, True, True, True, False]


def test_json_metrics_keep_the_type_of_expected():
    write(
        "t.yaml",
        '- {input: \'{"a": 1.1, "b": "no", "c": "010", "d": null}\', expected: {a: 1.10, b: no, c: 010, d: null}}',
    )
    write("t.json", '[{"input": 1.10, "expected": 1.10, "assertions": [{"type": "exact_match"}]}]')
    assert run_cases(echo, ["t.yaml", "t.json"], assertions=[{"type": "json_deep_compare"}]).passed == 2


def test_the_extraction_example_reads_documents_and_json_cells():
    shutil.copytree(ROOT / "examples/extraction", "extraction")
    assert run_suite("extraction/suite.json").passed == 2
    write("extraction/invoices/1001.txt", "Invoice 1001\nTotal: 1.00 EUR\n")
    checks = run_suite("extraction/suite.json").results[0]["assertion_results"]
    assert {check["type"]: check["score"] for check in checks}["json_deep_compare"] == pytest.approx(200 / 3)


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "content", "size", "words"),
    [
        ("s.yaml", BOMB, 0, "aliases expand"),
        ("s.yaml", "a: &a [*a]", 0, "no anchor"),
        ("s.yaml", "[" * 100_000, 0, "nest"),
        ("s.yaml", "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000)), 0, "nested"),
        ("s.json", "[" * 100_000, 0, "nested"),
        ("s.json", "", 2**32, "limit of 32 MiB"),
        ("s.yaml", "", 2**32, "limit of 16 MiB"),
        ("t.csv", "", 2**32, "limit of 1,024 MiB"),
        ("t.jsonl", "x" * (2**24 + 1), 0, "limit of 16,777,216"),
    ],
    ids=range(9),
)
def test_input_past_a_limit_is_refused_within_a_memory_cap(name, content, size, words):
    with open(write(name, content), "ab") as file:
        file.truncate(size or len(content))
    path = name if name.startswith("s.") else suite(name)
    error = refusal("eval", path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)))
    assert words in error["message"]


def test_a_limit_counts_the_bytes_that_a_compressed_file_holds():
    write("t.yaml.gz", gzip.compress(b"#" * (2**24 + 1)))
    assert "limit of 16 MiB" in refusal("eval", suite("t.yaml.gz"))["message"]


def test_yaml_needs_no_compiled_loader():
    program = "import yaml, aludel; del yaml.CSafeLoader; aludel.assert_cases(lambda text: text, 't.yaml')"
    write("t.yaml", "- {input: 010, expected: '010'}")
    assert run(sys.executable, "-c", program).returncode == 0
