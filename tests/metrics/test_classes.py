"""A check's class goes wherever its mapping does, with the same results and the same stored form."""

import dataclasses
import json
import pickle
import sqlite3
from contextlib import closing

import pytest

from aludel import AludelError, Case, Context, Response, assert_evaluation, metrics, run_cases
from aludel.metrics import (
    AnyOf,
    AtMost,
    Classification,
    Contains,
    ContainsAny,
    Custom,
    ExactMatch,
    IsJson,
    JsonDeepCompare,
    JsonField,
    JsonSchema,
    NotContains,
    Number,
    Preference,
    Regex,
    Retrieval,
    RubricJudge,
    Similarity,
    TokenF1,
    ToolCall,
    ToolSequence,
    registry,
)

from ..support import write

OUTPUT = '{"city": "Paris", "zip": 75, "note": null}'


def app(text):
    return Response(OUTPUT, tool_calls=[{"name": "find", "arguments": {"id": 7}}], context=["Paris is large."])


def judge(text):
    return '{"reasoning": "Fine.", "score": 90, "winner": "tie"}'


def embed(texts):
    return [[1, 0] for _ in texts]


def has_limit(context, keys):
    return len(context.output) < keys["limit"]


PAIRS = [
    (Contains("{{city}}", ignore_case=False), {"value": "{{city}}", "ignore_case": False}),
    (Contains(id="right", as_answer=True), {"id": "right", "as_answer": True}),
    (ContainsAny(["Rome", "Paris"]), {"value": ["Rome", "Paris"]}),
    (NotContains("Rome", field="city"), {"value": "Rome", "field": "city"}),
    (ExactMatch("Rome", negate=True), {"value": "Rome", "negate": True}),
    (Regex(r"\d{2}"), {"value": r"\d{2}"}),
    (Number(76, tolerance=1), {"expected": 76, "tolerance": 1}),
    (IsJson(), {}),
    (JsonField("note", None), {"field": "note", "expected": None}),
    (JsonField("city"), {"field": "city"}),
    (JsonDeepCompare({"zip": 75}, threshold=100), {"expected": {"zip": 75}, "threshold": 100}),
    (JsonSchema({"file": "schema.json"}), {"schema": {"file": "schema.json"}}),
    (Classification(["paris", "rome"]), {"labels": ["paris", "rome"]}),
    (TokenF1("city Paris", threshold=20), {"expected": "city Paris", "threshold": 20}),
    (Retrieval("Paris is", k=1), {"relevant": "Paris is", "k": 1}),
    (ToolCall("find", arguments={"id": "{{id}}"}), {"name": "find", "arguments": {"id": "{{id}}"}}),
    (ToolSequence(["find"], order="exact"), {"calls": ["find"], "order": "exact"}),
    (AtMost(words=9, tool_calls=1), {"words": 9, "tool_calls": 1}),
    (RubricJudge("Is polite.", uses_expected=False), {"rubric": "Is polite.", "uses_expected": False}),
    (Preference("Is short."), {"rubric": "Is short."}),
    (Similarity(provider=embed), {"provider": embed}),
    (AnyOf([Contains("Rome"), Contains()]), {"checks": [{"type": "contains", "value": "Rome"}, {"type": "contains"}]}),
    (Custom(has_limit, limit=99, uses_expected=False), {"limit": 99, "uses_expected": False}),
]


def mapping(check, keys):
    return {"type": has_limit if isinstance(check, Custom) else check.type, **keys}


def steady(value):
    if isinstance(value, dict):
        return {key: steady(item) for key, item in value.items() if not key.endswith("_ms")}
    return list(map(steady, value)) if isinstance(value, list) else value


def test_every_type_has_its_class_here():
    assert {check.type for check, _ in PAIRS if not isinstance(check, Custom)} == set(registry.MODULES)
    assert all(getattr(metrics, registry.class_name(kind)).type == kind for kind in registry.MODULES)
    assert {registry.class_name(kind) for kind in registry.MODULES} < set(metrics.__all__)


@pytest.mark.parametrize(("check", "keys"), PAIRS, ids=[type(check).__name__ for check, _ in PAIRS])
def test_a_class_is_its_mapping_inline_and_in_a_run(check, keys):
    write("schema.json", '{"type": "object"}')
    context = Context(app(""), expected="Paris", variables={"city": "Paris", "id": 7})
    inline, stored = [], []
    for number, form in enumerate([check, pickle.loads(pickle.dumps(check)), mapping(check, keys)]):
        inline.append(steady(assert_evaluation(context, form, judge=judge)))
        for where, place in enumerate(("suite", "case")):
            own, shared = ([form], None) if place == "case" else (None, [form])
            case = Case(input="Where?", variables=context.variables, expected="Paris", assertions=own)
            run = run_cases(app, [case], assertions=shared, judge=judge, repository=f"{number}{where}.db")
            with closing(sqlite3.connect(f"{number}{where}.db")) as db:
                rows = [
                    json.loads(row)
                    for (row,) in db.execute("SELECT body FROM cases UNION ALL SELECT shared FROM case_sets")
                ]
            assert run.ok
            stored.append((rows, steady(list(run.results))))
    assert inline == inline[:1] * 3
    assert stored == stored[:1] * 6


@pytest.mark.parametrize(
    "make",
    [
        lambda: Contains(""),
        lambda: Contains("a", ignore_case="yes"),
        lambda: Contains(["a", "b"], negate=True),
        lambda: Contains("{{ a | upper }}"),
        lambda: Contains("a", extract=True),
        lambda: NotContains(),
        lambda: Regex("a{2}("),
        lambda: Number("many"),
        lambda: JsonSchema({"typ": "object"}),
        lambda: Classification(["a", "b"], expected="c"),
        lambda: RubricJudge(),
        lambda: RubricJudge("Is polite.", threshold=0.8),
        lambda: AtMost(),
        lambda: AnyOf([]),
        lambda: ToolCall("a", times=-1),
        lambda: IsJson(where={}),
        lambda: Custom("no path"),
    ],
)
def test_a_wrong_value_is_refused_when_the_check_is_made(make):
    with pytest.raises(AludelError):
        make()


def test_a_wrong_keyword_is_a_type_error_with_a_hint():
    with pytest.raises(TypeError, match="did you mean 'ignore_case'"):
        Contains("a", ignorecase=True)
    with pytest.raises(TypeError, match="positional"):
        Contains("a", True)
    with pytest.raises(TypeError, match="twice"):
        Contains("a", value="b")


def test_a_check_is_an_immutable_value_with_a_short_repr():
    given = ["a", "b"]
    check = Contains(given, ignore_case=True)
    given.append("c")
    with pytest.raises(dataclasses.FrozenInstanceError):
        check.ignore_case = False
    assert check == Contains(("a", "b"), ignore_case=True) != Contains(["a", "b"])
    assert len({check, pickle.loads(pickle.dumps(check))}) == 1
    assert repr(JsonField("city", "Paris", id="c")) == "JsonField('city', 'Paris', id='c')"
    assert len(repr(Contains("a" * 5000))) < 100
    assert assert_evaluation("Rome", dataclasses.replace(Contains("Paris"), negate=True))["passed"]
    assert assert_evaluation('{"a": 1}', dataclasses.replace(JsonField("a", 2), expected=1))["passed"]


def test_where_selects_cases_in_a_suite_and_is_refused_inline():
    check = NotContains("a", where={"kind": "strict"})
    cases = [Case(id=kind, input="a", expected="a", metadata={"kind": kind}) for kind in ("strict", "loose")]
    assert [one["passed"] for one in run_cases(str.lower, cases, assertions=[check]).results] == [False, True]
    with pytest.raises(AludelError, match="'where' cannot stand"):
        assert_evaluation("b", check)


def test_a_custom_metrics_own_keys_may_have_any_name():
    check = Custom(lambda context, keys: keys["score"] == keys["keys"] == keys["function"], score=1, keys=1, function=1)
    assert assert_evaluation("a", check)["passed"]


def test_a_failure_quotes_no_value_of_the_check():
    with pytest.raises(AssertionError) as caught:
        assert_evaluation("The code is 4711.", NotContains("4711"))
    assert "4711" not in str(caught.value)
