"""Each metric gives the right verdict. These tests need only the standard library, so they run on a bare Python too."""

import json
import random
import re
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

from aludel import Context, metrics

from ..support import outcome

# An output, an assertion, "pass" or "fail" or the type of the evaluator's error, and perhaps the score.
ROWS = [
    ("It is Paris.", {"type": "contains", "value": "Paris"}, "pass", 100.0),
    ("it is paris", {"type": "contains", "value": "Paris"}, "fail", 0.0),
    ("STRASSE 5", {"type": "contains", "value": "stra\xdfe", "ignore_case": True}, "pass"),
    ("0 left", {"type": "contains", "value": 0}, "pass"),
    ("cafe\u0301 open", {"type": "contains", "value": "caf\xe9"}, "pass"),
    ("cafe\u0301 open", {"type": "not_contains", "value": "caf\xe9"}, "fail"),
    ("red and blue", {"type": "contains", "value": ["red", "green"]}, "fail"),
    ("red and blue", {"type": "contains_any", "value": ["red", "green"]}, "pass"),
    ("red and blue", {"type": "not_contains", "value": ["red", "green"]}, "fail"),
    ("anything", {"type": "contains", "value": ""}, "invalid_configuration"),
    ("anything", {"type": "not_contains", "value": []}, "invalid_configuration"),
    ("anything", {"type": "not_contains"}, "invalid_configuration"),
    ("anything", {"type": "not_contains", "value": None}, "invalid_configuration"),
    ("anything", {"type": "contains", "value": "any", "ignorecase": True}, "invalid_configuration"),
    ("anything", {"type": "contians", "value": "any"}, "unsupported_metric"),
    ("half a pair \ud83d here", {"type": "contains", "value": "here"}, "pass"),
    ("S\xed\n", {"type": "exact_match", "value": "S\xed"}, "fail"),
    ("S\xed\n", {"type": "exact_match", "value": "S\xed", "trim": True}, "pass"),
    ("", {"type": "exact_match", "value": ""}, "pass"),
    ("The link Expires in 15 minutes", {"type": "regex", "value": "(?i)expires? in 15 minutes"}, "pass"),
    ("text", {"type": "regex", "value": "["}, "invalid_configuration"),
    ("a" * 60 + "!", {"type": "regex", "value": "(a|aa)+$"}, "resource_limit"),
    ("So 8 + 8 = 16.00!", {"type": "number", "expected": 16}, "pass"),
    ("It costs $1,000.", {"type": "number", "expected": 1000}, "pass"),
    ("The answer is 25", {"type": "number", "expected": 5}, "fail"),
    ("The answer is -5", {"type": "number", "expected": 5}, "fail"),
    ("about 3.14", {"type": "number", "expected": 3.1416, "tolerance": 0.01}, "pass"),
    ("no idea", {"type": "number", "expected": 0}, "fail"),
    ('```json\n{"a": 1}\n```', {"type": "is_json"}, "pass"),
    ('{"a": NaN}', {"type": "is_json"}, "fail"),
    ('Here: {"face": ":-}"} Enjoy!', {"type": "is_json"}, "fail"),
    (
        'Here: {"face": ":-}"} Enjoy!',
        {"type": "json_field", "field": "face", "expected": ":-}", "extract": True},
        "pass",
    ),
    ('{"n": 1}', {"type": "json_field", "field": "n", "expected": 1.0}, "pass"),
    ('{"n": 1}', {"type": "json_field", "field": "n", "expected": "1"}, "fail"),
    ('{"n": 1}', {"type": "json_field", "field": "n", "expected": True}, "fail"),
    ('{"n": [false]}', {"type": "json_field", "field": "n", "expected": [0]}, "fail"),
    ('{"n": null}', {"type": "json_field", "field": "n", "expected": None}, "pass"),
    ("{}", {"type": "json_field", "field": "n", "expected": None}, "fail"),
    ('{"items": [{"sku": "A7"}]}', {"type": "json_field", "field": "items.0.sku", "expected": "A7"}, "pass"),
    ('{"items": [{"sku": "A7"}]}', {"type": "json_field", "field": "items[0].sku", "expected": "A7"}, "pass"),
    ('{"a": "text"}', {"type": "json_field", "field": "a.0", "expected": "t"}, "fail"),
    (
        '```JSON\n{"code": "use ``` fences"}\n```',
        {"type": "json_field", "field": "code", "expected": "use ``` fences"},
        "pass",
    ),
    ("not json", {"type": "json_field", "field": "a", "expected": 1}, "fail", 0.0),
    (
        '{"a": 1, "b": {"c": 2, "d": 9}, "e": [5], "extra": 0}',
        {"type": "json_deep_compare", "expected": {"a": 1, "b": {"c": 2, "d": 3}, "e": [5]}, "threshold": 75},
        "pass",
        75.0,
    ),
    (
        '{"a": 1, "b": 0, "c": 3}',
        {"type": "json_deep_compare", "expected": {"a": 1, "b": 2, "c": 3}, "threshold": 66.7},
        "fail",
        66.7,
    ),
    ("[2, 1]", {"type": "json_deep_compare", "expected": [1, 2]}, "fail", 0.0),
    ('{"tags": ["x"]}', {"type": "json_deep_compare", "expected": {"tags": []}}, "fail"),
    ('{"a": 2}', {"type": "json_deep_compare", "expected": {"a": 1}, "threshold": 0}, "pass", 0.0),
    ("not json", {"type": "json_deep_compare", "expected": {"a": 1}, "threshold": 0}, "fail"),
    ('{"a": 1}', {"type": "json_deep_compare", "expected": {"a": 1}, "threshold": 101}, "invalid_configuration"),
    ('{"a": 1}', {"type": "json_deep_compare", "expected": {"a": 1}, "threshold": 0.8}, "invalid_configuration"),
    ("[1, 2]", {"type": "json_deep_compare", "expected": [1], "strict": True}, "fail", 50.0),
    ("pages 3-5", {"type": "number", "expected": 5}, "pass"),
    ("down \u22125", {"type": "number", "expected": "-5"}, "pass"),
    ("0.4", {"type": "number", "expected": 0.1, "tolerance": 0.3}, "pass"),
    ("9" * 5000, {"type": "number", "expected": 1}, "fail"),
    ("5", {"type": "number", "expected": "five"}, "invalid_configuration"),
    ("x", {"type": "contains", "value": "x", "ignore_case": "no"}, "invalid_configuration"),
    ("x", {"value": "x"}, "invalid_configuration"),
    ("x", "contains", "invalid_configuration"),
    ('{"a": {"b": 1}, "c": ', {"type": "is_json", "extract": True}, "fail"),
    ('See [1]: {"a": 1}', {"type": "json_field", "field": "a", "expected": 1, "extract": True}, "pass"),
    ("```\ntrue\n```", {"type": "is_json"}, "pass"),
    ("[" * 1_000_000, {"type": "is_json", "extract": True}, "resource_limit"),
    ("x" * (2**20 + 1), {"type": "regex", "value": "x"}, "resource_limit"),
    ("x", {"type": "regex", "value": "x" * 4097}, "resource_limit"),
    ("a" * 40 + "!", {"type": "regex", "value": "(a+)+$"}, "resource_limit"),
    ("zzz", {"type": "regex", "value": "a{e}"}, "fail"),
    ("5", {"type": "regex", "value": "[[:digit:]]"}, "fail"),
    ("e\u0301", {"type": "regex", "value": r"^\w+$"}, "fail"),
    ("b", {"type": "regex", "value": "(?:(?:a{1000}){1000}){1000}"}, "fail"),
    ("\xe9", {"type": "regex", "value": r"\p{L}"}, "pass" if find_spec("regex") else "missing_dependency"),
    ("no tools here", {"type": "tool_call", "name": "refund", "times": 0}, "missing_evidence"),
]


def short(context, assertion):
    return metrics.Verdict(100 * (len(context.output) <= assertion["limit"]), "Counted", {"n": len(context.output)})


def random_json(rng, depth=0):
    if depth < 3 and (depth == 0 or rng.random() < 0.4):
        items = [random_json(rng, depth + 1) for _ in range(rng.randrange(1, 4))]
        return rng.choice([items, {f"k{n}": item for n, item in enumerate(items)}])
    return rng.choice([None, True, 0, -1.5, "".join(rng.choices('{}[]"\\`\n a', k=6))])


class MetricsTest(unittest.TestCase):
    def test_every_row_holds(self):
        for number, (output, assertion, want, *score) in enumerate(ROWS):
            with self.subTest(row=number):
                result = metrics.evaluate(output, assertion)
                self.assertEqual(outcome(result), want)
                self.assertEqual(json.loads(json.dumps(result)), result)
                if score:
                    self.assertEqual(round(result["score"], 1), score[0])

    def test_expected_stands_in_except_for_negative_checks_and_patterns(self):
        context = Context("42", expected=42)
        for kind in ("contains", "contains_any", "exact_match", "number", "json_deep_compare"):
            self.assertEqual(outcome(metrics.evaluate(context, {"type": kind})), "pass", kind)
        for kind in ("not_contains", "regex"):
            self.assertEqual(outcome(metrics.evaluate(context, {"type": kind})), "invalid_configuration")

    def test_a_near_miss_says_what_differs(self):
        for output, words in ((" caf\xe9", "white space"), ("CAF\xc9", "letter case"), ("cafe\u0301", "Unicode form")):
            self.assertIn(words, metrics.evaluate(output, {"type": "exact_match", "value": "caf\xe9"})["reason"])

    def test_tool_calls_match_on_name_arguments_and_count(self):
        calls = [{"name": "find", "arguments": {"id": 1, "deep": True}}, {"name": "find", "arguments": "{broken"}]
        context = Context("", execution={"tool_calls": calls})
        for keys, want in (
            ({"name": "find", "times": 2}, "pass"),
            ({"name": "find", "arguments": {"id": 1.0}, "times": 1}, "pass"),
            ({"name": "find", "arguments": {"id": True}}, "fail"),
            ({"name": "find", "times": 0}, "fail"),
            ({"name": "refund", "times": 0}, "pass"),
            ({"name": "refund"}, "fail"),
            ({"name": "find", "arguments": {"id": 2}, "times": 0}, "fail"),
        ):
            self.assertEqual(outcome(metrics.evaluate(context, {"type": "tool_call", **keys})), want, keys)

    def test_a_custom_metric_returns_a_bool_a_score_or_a_verdict(self):
        for answer, want in ((True, "pass"), (False, "fail"), (80, "pass"), (79.99, "fail"), (1, "fail")):
            result = metrics.evaluate("x", {"type": lambda *_, answer=answer: answer, "threshold": 80})
            self.assertEqual(outcome(result), want)
        for answer in (None, "yes", float("nan"), 101):
            self.assertEqual(outcome(metrics.evaluate("x", {"type": lambda *_, a=answer: a})), "invalid_response")
        result = metrics.evaluate("abc", {"type": f"{__name__}:short", "limit": 3, "id": "brief"})
        self.assertEqual((result["passed"], result["id"], result["metadata"]), (True, "brief", {"n": 3}))

    def test_a_raising_metric_is_an_error_that_names_only_the_class_and_the_place(self):
        result = metrics.evaluate("4711", {"type": lambda context, _: {}[context.output]})
        self.assertEqual(outcome(result), "evaluator_exception")
        self.assertRegex(result["reason"], r"^The metric raised KeyError at \S+test_metrics.py:\d+ in <lambda>$")

    def test_a_busy_process_fails_no_harmless_pattern(self):
        done = threading.Event()

        def spin():
            while not done.is_set():
                sum(range(1000))

        assertions = [{"type": "regex", "value": value} for value in [r"\d+ days$"] * 7 + ["(a|aa)+$"]]
        with ThreadPoolExecutor(12) as pool:
            for _ in range(3):
                pool.submit(spin)
            results = list(pool.map(metrics.evaluate, ["a" * 60 + "! " * 50_000 + "5 days"] * 8, assertions))
            done.set()
        self.assertEqual([outcome(result) for result in results], ["pass"] * 7 + ["resource_limit"])

    def test_random_patterns_get_the_verdict_of_re(self):
        rng = random.Random(1)
        atoms = [
            r"a",
            r"b",
            r"A",
            r".",
            r"\w",
            r"\W",
            r"\s",
            r"\d",
            r"\b",
            r"\B",
            r"^",
            r"$",
            r"\Z",
            r"[^a]",
            r"[a-c]",
            r"(a|b)",
            r"(?:ab)",
            r"|",
            r"{e}",
            r"{,2}",
            r"*",
            r"+",
            r"?",
            r"{2}",
            r"{1,2}",
            r"*?",
            r"\.",
            r"]",
            r"}",
            r"-",
        ]
        for _ in range(1500):
            pattern = rng.choice(["", "", "(?i)", "(?m)"]) + "".join(rng.choices(atoms, k=rng.randrange(1, 5)))
            text = "".join(rng.choices("aabA1 \n.\x1c\u0301\u017f\xb2", k=rng.randrange(5)))
            text = rng.choice(["", "-" * 1500]) + text  # Long text takes another way than short.
            text = text if text.strip() else f"-{text}"
            try:
                want = "pass" if re.search(pattern, text) else "fail"
            except re.error:
                want = "invalid_configuration"
            self.assertEqual(
                outcome(metrics.evaluate(text, {"type": "regex", "value": pattern})), want, (pattern, text)
            )

    def test_random_json_is_found_whole_in_fences_and_prose(self):
        rng = random.Random(2)
        for _ in range(500):
            value = random_json(rng)
            text = json.dumps(value, indent=rng.choice([None, 2]))
            assertion = {"type": "json_deep_compare", "expected": value, "strict": True, "extract": True}
            for form in ("{}", "```json\n{}\n```", "Sure {{ok}} [see it]: {} :-] Done."):
                self.assertEqual(outcome(metrics.evaluate(form.format(text), assertion)), "pass", text)
            self.assertEqual(outcome(metrics.evaluate(text[:-1], assertion)), "fail", text)
