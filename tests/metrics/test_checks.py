"""The checks for structured output, classifiers, retrieval and agents."""

import itertools
import json
import math
import random
import sys

import pytest

from aludel import AludelError, Case, Context, Response, metrics, render_report, run_cases

from ..support import cli, outcome, report, run, suite, write

PERSON = {"type": "object", "required": ["name"], "additionalProperties": {"type": "string"}}
TEAMS = {"type": "classification", "labels": ["urgent", "not_urgent", "spam"]}


def passages(*given):
    return Context("", context=list(given))


def made(*names):
    return Context(
        "Done.", execution={"tool_calls": [{"name": name[0], "arguments": {"n": name[1:]}} for name in names]}
    )


def vectors(texts):
    return [[text.count("a"), text.count("b")] for text in texts]


ROWS = [
    ('{"name": "A"}', {"type": "json_schema", "schema": PERSON}, "pass"),
    ('So: {"name": "A"}', {"type": "json_schema", "schema": PERSON, "extract": True}, "pass"),
    ("{}", {"type": "json_schema", "schema": PERSON}, "fail"),
    ('"x"', {"type": "json_schema", "schema": {"format": "date"}}, "fail"),
    ("{}", {"type": "json_schema", "schema": {"requird": ["a"]}}, "invalid_configuration"),
    ("{}", {"type": "json_schema", "schema": {"type": "thing"}}, "invalid_configuration"),
    ("{}", {"type": "json_schema", "schema": {"$schema": "https://example.com/x"}}, "invalid_configuration"),
    ("{}", {"type": "json_schema", "schema": {"items": {"$ref": "file:other.json"}}}, "invalid_configuration"),
    ("{}", {"type": "json_schema", "schema": {"$ref": "#/$defs/absent"}}, "invalid_configuration"),
    ("{}", {"type": "json_schema", "schema": {"$ref": "#"}}, "invalid_configuration"),
    ('"' + "a" * 60 + '!"', {"type": "json_schema", "schema": {"pattern": "(a|aa)+$"}}, "resource_limit"),
    (
        json.dumps([{"a": n} for n in range(1001)]),
        {"type": "json_schema", "schema": {"uniqueItems": True}},
        "resource_limit",
    ),
    ("This is **Urgent**.", {**TEAMS, "expected": "URGENT"}, "pass"),
    ("not_urgent", {**TEAMS, "expected": "urgent"}, "fail"),
    ("Not urgent", {**TEAMS, "expected": "not_urgent"}, "pass"),
    ("urgent or spam", {**TEAMS, "expected": "urgent"}, "fail"),
    ("It is not spam", {**TEAMS, "expected": "spam"}, "fail"),
    ("Urgent? Spam? Answer: not urgent", {**TEAMS, "expected": "not_urgent"}, "pass"),
    ("spam", {**TEAMS, "expected": "ham"}, "invalid_configuration"),
    ("A fair guess is C.", {"type": "classification", "labels": list("ABC"), "expected": "C"}, "pass"),
    ("10", {"type": "classification", "labels": [0, 1, 10], "expected": 10}, "pass"),
    ("The cat sat!", {"type": "token_f1", "expected": "a cat sat down"}, "pass", 80),
    ("The", {"type": "token_f1", "expected": "cat"}, "fail", 0),
    ("", {"type": "token_f1", "expected": "The"}, "invalid_configuration"),
    ("cat", {"type": "token_f1", "expected": "dog", "accepted": ["big cat"]}, "fail", 200 / 3),
    ("aaabbbb", {"type": "similarity", "expected": "b", "provider": vectors}, "pass", 80),
    ("a", {"type": "similarity", "expected": "b", "accepted": ["aa"], "provider": vectors}, "pass", 100),
    ("c", {"type": "similarity", "expected": "b", "provider": vectors}, "invalid_response"),
    ("a", {"type": "similarity", "expected": "a", "provider": lambda texts: [[1]]}, "invalid_response"),
    ("a", {"type": "similarity", "expected": "a", "provider": lambda texts: [[math.nan]] * 2}, "invalid_response"),
    (passages("x", {"id": 7, "text": "y"}), {"type": "retrieval", "relevant": [7, "z"]}, "fail", 50),
    (passages("x", "Tea", "tea"), {"type": "retrieval", "relevant": "tea", "measure": "precision"}, "fail", 100 / 3),
    (passages("x", "tea"), {"type": "retrieval", "relevant": "tea", "measure": "mrr", "threshold": 50}, "pass", 50),
    (passages("x", "tea"), {"type": "retrieval", "relevant": "tea", "k": 1}, "fail", 0),
    (passages("x", "tea"), {"type": "retrieval", "relevant": "tea", "measure": "ndcg"}, "fail", 100 / math.log2(3)),
    (passages(), {"type": "retrieval", "relevant": "tea", "measure": "precision"}, "fail", 0),
    (passages({"body": "tea"}), {"type": "retrieval", "relevant": "tea"}, "missing_evidence"),
    ("tea", {"type": "retrieval", "relevant": "tea", "negate": True}, "missing_evidence"),
    (passages("x"), {"type": "retrieval", "relevant": []}, "invalid_configuration"),
    (made("a", "x", "b"), {"type": "tool_sequence", "calls": ["a", "b"]}, "pass"),
    (made("b", "a"), {"type": "tool_sequence", "calls": ["a", "b"]}, "fail"),
    (made("a"), {"type": "tool_sequence", "calls": ["a", "a"], "order": "any"}, "fail"),
    (
        made("a1", "a2"),
        {"type": "tool_sequence", "calls": ["a", {"name": "a", "arguments": {"n": "1"}}], "order": "any"},
        "pass",
    ),
    (made("a", "b", "b"), {"type": "tool_sequence", "calls": ["a", "b"], "order": "exact"}, "fail"),
    (made(), {"type": "tool_sequence", "calls": [], "order": "exact"}, "pass"),
    (made("a", "x"), {"type": "tool_sequence", "calls": ["a"], "only": ["a"]}, "fail"),
    (made(), {"type": "tool_sequence", "calls": []}, "invalid_configuration"),
    ("text", {"type": "tool_sequence", "only": []}, "missing_evidence"),
    ("one two", {"type": "at_most", "words": 2, "characters": 7}, "pass"),
    ("one two", {"type": "at_most", "words": 1}, "fail"),
    (Context("a", execution={"cost_usd": 0.3}), {"type": "at_most", "cost_usd": 0.3}, "pass"),
    (made("a", "b"), {"type": "at_most", "tool_calls": 1}, "fail"),
    ("one", {"type": "at_most", "words": 5, "output_tokens": 5}, "missing_evidence"),
    ("one", {"type": "at_most"}, "invalid_configuration"),
    ("abc", {"type": "regex", "value": "z", "negate": True}, "pass", 100),
    ("abc", {"type": "contains", "value": "a", "negate": True}, "fail", 0),
    ('{"a": "x", "b": "y"}', {"type": "not_contains", "value": "y", "field": "a"}, "pass"),
    ('So {"a": {"n": 4}, "b": 5}', {"type": "number", "expected": 4, "field": "a.n", "extract": True}, "pass"),
    ('{"b": "y"}', {"type": "not_contains", "value": "y", "field": "a"}, "fail"),
    ('{"a": null}', {"type": "contains", "value": "y", "field": "a", "negate": True}, "fail"),
    ("prose", {"type": "contains", "value": "y", "field": "a", "negate": True}, "fail"),
    ("{}", {"type": "json_field", "field": "a", "expected": 1, "negate": True}, "fail"),
    ('{"a": 0.4}', {"type": "json_field", "field": "a", "expected": 0.1, "tolerance": 0.3}, "pass"),
    ('{"a": true}', {"type": "json_field", "field": "a", "expected": 1, "tolerance": 1}, "fail"),
    (
        '["B", "a"]',
        {"type": "json_deep_compare", "expected": ["A", "b"], "unordered": True, "ignore_case": True},
        "pass",
    ),
    ("[2, 3]", {"type": "json_deep_compare", "expected": [2, 1], "unordered": True, "tolerance": 1}, "pass"),
    ("[1, 2]", {"type": "json_deep_compare", "expected": [1, 1], "unordered": True}, "fail", 50),
    (
        json.dumps([*range(9999, -1, -1)]),
        {"type": "json_deep_compare", "expected": [*range(10_000)], "unordered": True},
        "pass",
    ),
    (
        json.dumps([-1] * 300),
        {"type": "json_deep_compare", "expected": [*range(300)], "unordered": True},
        "resource_limit",
    ),
]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[1]["type"])
def test_each_row_holds(row):
    output, assertion, want, *score = row
    result = metrics.evaluate(output, assertion)
    assert outcome(result) == want, result["reason"]
    assert [result["score"]][: len(score)] == pytest.approx(score)


def test_reasons_say_where_to_look_and_quote_nothing_made_up():
    for output, assertion, words in (
        ('{"name": "A", "MADEUP": 1}', {"type": "json_schema", "schema": PERSON}, "additionalProperties/type"),
        ('{"MADEUP": "A"}', {"type": "json_schema", "schema": PERSON}, "lacks 'name'"),
        ('{"a": 2, "MADEUP": 1}', {"type": "json_deep_compare", "expected": {"a": 1}, "strict": True}, "0 of 2"),
        (Context("", execution={"tool_calls": [{"name": "MADEUP"}]}), {"type": "tool_sequence", "only": []}, "Call 1"),
        (passages("MADEUP", "tea"), {"type": "retrieval", "relevant": "tea", "measure": "mrr"}, "rank 2"),
    ):
        reason = metrics.evaluate(output, assertion)["reason"]
        assert words in reason
        assert "MADEUP" not in reason


def test_unordered_finds_the_pairing_that_trying_all_of_them_does():
    rng = random.Random(6)
    for _ in range(300):
        expected, actual = (
            [{key: rng.randrange(4) for key in "abc"} for _ in range(rng.randint(1, 5))] for _ in range(2)
        )
        tolerance = rng.choice([0, 1])
        best = max(
            sum(abs(e[key] - a[key]) <= tolerance for e, a in zip(expected, order, strict=False) if a for key in "abc")
            for order in itertools.permutations(actual + [None] * (len(expected) - len(actual)))
        )
        check = {"type": "json_deep_compare", "expected": expected, "unordered": True, "tolerance": tolerance}
        assert metrics.evaluate(json.dumps(actual), check)["metadata"]["score_details"]["matches"] == best


def test_a_missing_jsonschema_is_named_before_any_call():
    path = suite(assertions=[{"type": "json_schema", "schema": {}}])
    assert "pip install jsonschema" in run(sys.executable, "-S", "-m", "aludel", "eval", path).stderr


def test_tool_calls_that_were_never_reported_are_unknown():
    limit = [{"type": "at_most", "tool_calls": 1}]
    assert not run_cases(str.upper, [{"input": "a"}], assertions=limit).ok
    assert run_cases(lambda text: Response(text, tool_calls=[]), [{"input": "a"}], assertions=limit).ok


@pytest.mark.parametrize(
    ("kind", "path", "reply"),
    [
        (
            "openai",
            "/embeddings",
            {"data": [{"index": n, "embedding": [3, n * 4]} for n in (1, 0)], "usage": {"prompt_tokens": 2}},
        ),
        ("ollama", "/api/embed", {"embeddings": [[3, 0], [3, 4]], "prompt_eval_count": 2}),
        (
            "google",
            "/v1/models/m:batchEmbedContents",
            {"embeddings": [{"values": [3, 0]}, {"values": [3, 4]}], "usageMetadata": {"promptTokenCount": 2}},
        ),
    ],
)
def test_embeddings_are_costed_and_reused(server, kind, path, reply):
    server.script = lambda _: reply
    checks = [{"type": "similarity", "provider": server.provider(kind, pricing={"input": 10**6, "output": 0})}]
    first = run_cases(str.upper, [("a", "b")], assertions=checks)
    again = run_cases(str.upper, [("a", "b")], assertions=checks, reuse=first)
    assert [request.path for request in server.requests] == [path]
    assert [(one.results[0]["score"], one.summary["judge_cost_usd"]) for one in (first, again)] == [(60, "2")] * 2


def test_a_provider_without_embeddings_is_refused(server):
    with pytest.raises(AludelError, match="gives no embeddings"):
        run_cases(
            str.upper, [("a", "b")], assertions=[{"type": "similarity", "provider": server.provider("anthropic")}]
        )


LABELLED = [("spam", "spam"), ("spam", "urgent"), ("urgent", "urgent"), ("hello", "urgent")]
F1 = {"rules": [{"id": "f1", "type": "macro_f1", "metric": "classification", "minimum": 0.55}]}


def test_a_classifier_has_a_confusion_table_and_a_macro_f1():
    cases = [Case(id=n, input=said, expected=label) for n, (said, label) in enumerate(LABELLED)]
    classified = run_cases(str.lower, cases, assertions=[{**TEAMS, "id": "team"}], policy=F1)
    assert classified.summary["metrics"] == {
        "team": {
            **{"passed": 2, "failed": 2, "errored": 0, "avg_score": "50.0", "macro_f1": pytest.approx(7 / 12)},
            "confusion": {"spam": {"spam": 1}, "urgent": {"": 1, "spam": 1, "urgent": 1}},
        }
    }
    assert classified.ok
    assert "  urgent           1     1       1\n" in render_report(classified, "console")
    assert "| urgent | 1 | 1 | 1 |" in render_report(classified, "markdown")


def test_a_macro_f1_needs_every_check_and_survives_shards():
    cases = [{"id": n, "input": said, "expected": label} for n, (said, label) in enumerate(LABELLED)]
    whole = report("eval", suite(cases, assertions=[TEAMS], policy=F1))
    cli("shard", "suite.json", "1/1", "--no-include-output", "--output", "1.json")
    assert report("merge", "1.json")["summary"]["metrics"] == whole["summary"]["metrics"]
    errored = suite([*cases, ("raise", "spam")], assertions=[TEAMS], policy=F1)
    assert report("eval", errored, code=1)["status"] == "unavailable"
    assert run_cases(str.lower, [("a", "a")], policy=F1).status == "unavailable"


def test_a_row_gives_the_relevant_passages_and_the_calls():
    table = write("t.csv", 'input,docs,tools\na,"[""p"", ""q""]","[""find""]"\n')
    checks = [{"type": "retrieval", "relevant": "{{docs}}"}, {"type": "tool_sequence", "calls": "{{tools}}"}]
    response = Response("a", context=["p"], tool_calls=[{"name": "find"}])
    results = run_cases(lambda _: response, table, assertions=checks).results[0]["assertion_results"]
    assert [result["score"] for result in results] == [50, 100]


def test_a_numeric_id_is_not_found_in_the_text_of_another_passage():
    found = Context("", context=[{"id": 7, "text": "Use 2 ml, or 12."}])
    assert not metrics.evaluate(found, {"type": "retrieval", "relevant": [2]})["passed"]
    assert metrics.evaluate(found, {"type": "retrieval", "relevant": [7]})["passed"]
