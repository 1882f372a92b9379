"""Parts of a suite that stand in other files, and descriptions."""

import json
from pathlib import Path

import pytest

from tests.support import calls, cli, rate, refusal, report, suite, write

CODE = """
def app(text): return text.upper()
def loud(context, assertion): return context.output.isupper()
def judge(text, request): return '{"reasoning": "", "score": %d}' % (100 * ("Is loud" in str(request.messages)))
"""
CHECKS = """
- {type: "code.py:loud"}
- {type: rubric_judge, rubric: {file: rubric.txt}}
- {type: rubric_judge, rubric: {file: rubric.txt}, provider: "callback:code.py:judge"}
- {file: more/checks.json}
"""


def shared_suite():
    write("common/code.py", CODE)
    write("common/rubric.txt", "Is loud.")
    write("common/provider.yaml", "type: callback\nmodel: code.py:app\n")
    write("common/judge.yaml", "callback:code.py:judge\n")
    write("common/sampling.yaml", "samples: 2\n")
    write("common/policy.yaml", json.dumps(rate(0.5)))
    write("common/assertions.yaml", CHECKS)
    write("common/more/checks.json", '[{"type": "contains", "value": "A"}]')
    parts = {key: {"file": f"../common/{key}.yaml"} for key in ("provider", "judge", "sampling", "policy")}
    cases = [{"input": "a"}, {"input": "b"}]
    return suite(cases, "evals/suite.json", assertions=[{"file": "../common/assertions.yaml"}], **parts)


def test_each_part_comes_from_a_file_whose_paths_are_relative_to_it():
    results = report("eval", shared_suite())["results"]
    passed = [[check["passed"] for check in result["assertion_results"]] for result in results]
    assert passed == [[True] * 4, [True] * 3 + [False]]
    assert len(results[0]["attempts"]) == 2


@pytest.mark.parametrize("name", ["policy.yaml", "more/checks.json", "rubric.txt"])
def test_output_never_overwrites_an_included_file(name):
    file, path = shared_suite(), Path("common", name)
    before, run = path.read_text(), report("eval", file)["suite_run_id"]
    for command in ("eval", file), ("report", run):
        assert "reads it" in cli(*command, "--output", path, code=2).stderr
    assert path.read_text() == before


@pytest.mark.parametrize(
    ("key", "content", "start"),
    [
        ("assertions", "- {type: contains, value: a}\n- {file: gone.yaml}", "part.yaml:2: cannot read gone.yaml"),
        ("assertions", "- {type: contains, value: a}\n- {file: part.yaml}", "part.yaml:2: part.yaml includes itself"),
        ("assertions", "\n- {file: suite.json}", "part.yaml:2: suite.json includes itself"),
        ("assertions", "\n- {type: contains, value: a, where: {a: b}}", "part.yaml:2: 'where' matches no case"),
        ("assertions", "\n- {type: rubric_judge, rubric: {file: gone.txt}}", "part.yaml:2: cannot read gone.txt"),
        ("assertions", "type: contains", "part.yaml:1: this file must hold a list"),
        ("assertions", "[]", "part.yaml is empty"),
        ("policy", "# nothing", "part.yaml is empty"),
        ("provider", "file: part.yaml", "part.yaml:1: part.yaml includes itself"),
        ("sampling", "samples: 2\nreduce: any", "part.yaml:2: 'sampling' has the unknown key"),
    ],
)
def test_a_bad_part_is_refused_with_its_line(key, content, start):
    part = {"file": write("part.yaml", content)}
    assert start in refusal("eval", suite(**{key: [part] if key == "assertions" else part}))["message"]
    assert calls() == []


def test_a_description_is_kept_and_changes_no_id_or_recording():
    case = {"input": "a", "expected": "a"}
    plain = report("eval", suite([case]))
    suite([{**case, "description": "Why <b>"}], description="All about it")
    described = report("eval", "suite.json", "--reuse", "latest", "--offline", code=1)
    assert described["results"][0]["test_case_id"] == plain["results"][0]["test_case_id"]
    assert len(calls()) == 1
    cli("export", "cases", described["suite_run_id"], "--output", "again.jsonl")
    assert "Why &lt;b&gt;" in cli("eval", "again.jsonl", "--provider", "recorded", "--format", "html").stdout
