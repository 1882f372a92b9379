"""Schemas that would check nothing, what their patterns mean, and JSON that can be read two ways."""

import json

import pytest

from aludel import Context, metrics

from ..support import outcome

OLD = {"$schema": "http://json-schema.org/draft-07/schema#"}
SLOW, LONG = "(a|aa)+$", "a" * 60 + "!"


def fits(value, schema):
    return outcome(metrics.evaluate(json.dumps(value), {"type": "json_schema", "schema": schema}))


IDLE = [
    {"total": {"type": "number"}},
    {"name": "refund", "description": "Refund", "parameters": {"type": "object"}},
    {"tpye": "object"},
    {"type": "string", "format": "emial"},
    {"type": "integer", "format": "int32"},
    {"type": "string", "nullable": True},
    {"type": "string", "contentSchema": {"type": "object"}},
    {"type": "object", "then": {"required": ["a"]}},
    {"type": "array", "minContains": 1},
    {"type": "string", "pattern": "("},
    {"$ref": "#/$defs/absent"},
]


@pytest.mark.parametrize("idle", IDLE)
@pytest.mark.parametrize("draft", [{}, OLD])
def test_what_would_check_nothing_is_refused_wherever_it_stands(idle, draft):
    for schema in (idle, {"properties": {"a": idle}}, {"type": "object", "$defs": {"a": idle}}):
        assert fits({}, {**draft, **schema}) == "invalid_configuration"


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"title": "Order"},
        {"dependencies": {"a": ["b"]}},
        {**OLD, "prefixItems": [{"type": "string"}]},
        {**OLD, "$ref": "#/definitions/a", "required": ["b"], "definitions": {"a": {"type": "object"}}},
        {**OLD, "type": "object", "$defs": {"a": {"type": "thing"}}},
        {"$ref": "#/x-hidden", "x-hidden": {"tpye": "string"}},
    ],
)
def test_other_idle_schemas_are_refused(schema):
    assert fits({}, schema) == "invalid_configuration"


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "string", "example": "a", "x-type": 1}, "a", 1),
        ({"$id": "https://example.com/a", "type": "array", "items": {"$ref": "https://example.com/a"}}, [[]], [1]),
        ({"multipleOf": 0.01}, 19.99, 19.999),
        ({**OLD, "dependencies": {"a": {"required": ["c"]}, "b": ["c"]}}, {"b": 1, "c": 1}, {"b": 1}),
        ({"pattern": "^[A-Z]{3}$"}, "USD", "USD\n"),
        ({"pattern": r"^\d+$"}, "12", "\u0661"),
        ({"pattern": r"^[\w-.]+$"}, "a-.", "\xe9"),
        ({"pattern": r"^[\D]$"}, "\u0661", "1"),
        ({"pattern": r"^\p{L}+$"}, "\xe9a", "a1"),
        ({"pattern": r"^(?<x>.)\k<x>[$.]\u{e9}$"}, "aa$\xe9", "\r\r$\xe9"),
        (
            {"patternProperties": {r"^\p{Lu}$": {"type": "null"}}, "additionalProperties": False},
            {"A": None},
            {"A\n": None},
        ),
        ({"patternProperties": {"^a": {}}, "unevaluatedProperties": False}, {"ab": 1}, {"b": 1}),
        ({"format": "email"}, "a.b+c@example.com", "@"),
        ({"format": "email"}, '"a b"@[127.0.0.1]', "a b@example.com"),
        ({**OLD, "format": "uuid"}, "00000000-0000-4000-8000-000000000000", "x"),
    ],
)
def test_sound_schemas_mean_what_the_standard_says(schema, good, bad):
    assert (fits(good, schema), fits(bad, schema)) == ("pass", "fail")


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"patternProperties": {SLOW: {}}}, {LONG: 1}),
        ({"additionalProperties": False, "patternProperties": {SLOW: {}}}, {LONG: 1}),
        ({"unevaluatedProperties": False, "patternProperties": {SLOW: {}}}, {LONG: 1}),
        ({**OLD, "pattern": SLOW, "items": {"$ref": "#"}}, [LONG]),
    ],
)
def test_every_pattern_has_the_time_limit(schema, value):
    assert fits(value, schema) == "resource_limit"


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize("text", ['{"ok": false, "ok": true}', 'So: {"ok": true, "a": [{"b": 1, "b": 2}]}'])
@pytest.mark.parametrize(
    "check",
    [
        {"type": "is_json"},
        {"type": "json_field", "field": "ok", "expected": True},
        {"type": "json_deep_compare", "expected": {"ok": True}},
        {"type": "json_schema", "schema": {"type": "object"}},
        {"type": "contains", "field": "ok", "value": "true"},
    ],
)
def test_a_repeated_key_passes_nothing(check, text, negate):
    result = metrics.evaluate(text, {**check, "extract": True, "negate": negate})
    assert (outcome(result), result["reason"]) == ("fail", "Output is ambiguous: an object in it repeats a key")


def test_json_is_read_to_a_hundred_levels():
    found = [outcome(metrics.evaluate("[" * n + "]" * n, {"type": "is_json"})) for n in (100, 101)]
    assert found == ["pass", "resource_limit"]


@pytest.mark.parametrize(
    ("wanted", "made", "is_forbidden"),
    [
        ({"o": {"force": True}}, {"o": {"force": True, "path": "x"}}, True),
        ({"o": {"force": True}}, {"o": '{"force": true, "path": "x"}'}, True),
        ({"o": [{"n": 7}]}, {"o": [{"n": 1}, {"n": "7", "m": 2}]}, True),
        ({"o": {"force": True}}, {"o": {"force": False, "path": "x"}}, False),
        ({"o": []}, {"o": [1]}, False),
    ],
)
def test_forbidden_arguments_are_found_at_every_depth(wanted, made, is_forbidden):
    context = Context("", execution={"tool_calls": [{"name": "git", "arguments": made}]})
    result = metrics.evaluate(context, {"type": "tool_call", "name": "git", "arguments": wanted, "times": 0})
    assert outcome(result) == ("fail" if is_forbidden else "pass")


def test_too_many_calls_to_pair_are_refused_before_any_is_compared():
    calls = [{"name": "a", "arguments": {"n": n}} for n in range(2000)]
    context = Context("", execution={"tool_calls": [{"name": "a", "arguments": {}}] * 2000})
    assert (
        outcome(metrics.evaluate(context, {"type": "tool_sequence", "order": "any", "calls": calls}))
        == "resource_limit"
    )


@pytest.mark.parametrize("schema", [{"type": "array", "properties": {"a": {}}}, {"type": "string", "minItems": 1}])
def test_a_keyword_for_another_type_is_refused(schema):
    assert "would check nothing" in metrics.evaluate("[]", {"type": "json_schema", "schema": schema})["reason"]
