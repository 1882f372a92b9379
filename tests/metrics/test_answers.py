"""Answers and numbers are read as a person would read them."""

import random

import pytest

from aludel import AludelError, Case, Context, metrics, run_cases

from ..support import outcome, write

# What is expected, the output, and whether the check that a bare `expected` implies passes it.
ANSWERS = [
    ("four", "fourteen", False),
    ("five days", "twenty-five days", False),
    ("toxic", "non-toxic", False),
    ("harm", "harmless", False),
    ("can", "You can't.", False),
    ("1.2.3", "1.2.30", False),
    ("02134", "2134", False),
    ("18", r"\boxed{18\sqrt{2}}", False),
    ("2", "1. Add them\n2. You get 7", False),
    ("A", "N/A", False),
    ("18", "She has 18.\n**Final Answer**\n9", False),
    ("18", "18 + 2 = 20 <answer>20</answer>", False),
    ("18", "18 + 2. Answer = 20", False),
    ("Paris", "[THINK]Paris[/THINK]Lyon", False),
    ("Paris", "Paris. Let me know if the answer is unclear.", True),
    ("Paris", "Paris.\nConfidence in answer: high", True),
    ("No", "No, the answer is incorrect.", True),
    ("incorrect", "Incorrect. The answer is 5.", True),
    ("5 kg", "5kg", True),
    ("50%", "50 %", True),
    ("2", "[1,2]", True),
    ("user_id", r"user\_id", True),
    ("4", "It is 14.", False),
    ("4", "About 4.5 of them.", False),
    ("4", "It fell to -4.", False),
    ("4", "2 + 2 = 4.", True),
    ("4", "Open 3-4 days.", True),
    ("5600", "That makes 5,600 in all.", True),
    ("1,000", "1000", True),
    ("16", "It costs $16.00!", True),
    ("600", "That makes 5,600.", False),
    ("5", "Refunds take 5 days; call 0800 for help.", True),
    ("5", "It weighs 5kg.", True),
    ("007", "Agent 007 reporting.", True),
    ("1.10", "Upgrade to 1.10 today.", True),
    ("18", "She has 18 eggs and sells 9.\nThe answer is 9.", False),
    ("18", "9 * 2 = 18\n#### 18", True),
    ("18", "18 - 6 = 12\nA: 12", False),
    ("18", "First 18, then half: $\\boxed{9}$", False),
    ("9500", "So $\\boxed{9{,}500}$.", True),
    ("4", "The answer is 2 + 2 = 4.", True),
    ("4", "The answer is simple: 2 + 2 = 4.", True),
    ("12", "#### 3. Result\nYou need 12 boxes.", True),
    ("7", "The answer is 5. Wait, I miscounted. The answer is 7.", True),
    ("5", "The answer is 5. Wait, I miscounted. The answer is 7.", False),
    ("She sells 16 - 7 = 9 eggs for 9 * 2 = 18 dollars.\n#### 18", "She makes $18.", True),
    ("She sells 16 - 7 = 9 eggs for 9 * 2 = 18 dollars.\n#### 18", "She makes $9.", False),
    ("A", "ANSWER: D", False),
    ("D", "ANSWER: D", True),
    ("B", "b", True),
    ("B", "(B) Lisbon", True),
    ("(B)", "**Answer:** B", True),
    ("A", "I have no idea.", False),
    ("A", "A fair guess would be C.", False),
    ("(A)", "Option (A) is out, so the answer is (C).", False),
    ("C", "Oranges are rich in vitamin C.", True),
    ("(A)", "Which is it? (A) red (B) green (C) blue", False),
    ("valid", "The argument is invalid.", False),
    ("valid", "Is it valid? No premise supports it. So the answer is invalid.", False),
    ("urgent", "not_urgent", False),
    ("no", "I know nothing about it.", False),
    ("no", "No, it is closed.", True),
    ("yes", "At first, yes. On reflection the answer is no.", False),
    ("refund", "Refunds take five days.", True),
    ("Paris", "The answer is simple.\nParis is the capital.", True),
    ("Paris", "Paris. I hope this answer is helpful.", True),
    ("Paris", "The answer is:\n\n**Paris**", True),
    ("Paris", "<think>Paris? Or Lyon?</think>Lyon.", False),
    ("Paris", "Paris? Or Lyon?</think>Lyon.", False),
    ("Jane Austen", "It was **Jane**\nAusten.", True),
    ("don't know", "I don\u2019t know.", True),
    ("five days", "It takes five\xa0days.", True),
    ("\u6771\u4eac", "\u9996\u90fd\u306f\u6771\u4eac\u3067\u3059\u3002", True),
    ("4", "\u7b54\u6848\u662f4\u3002", True),
    ("C++", "Written in C++17.", True),
    ("$5", "It costs $5.", True),
    ("@example.com", "Write to help@example.com.", True),
    ("5 days", "It takes 15 days.", False),
    ("5 days", "It takes 2.5 days.", False),
    ("$5", "It costs $5.99.", False),
    ("$5", "It costs $5.00.", True),
    ("over $50", "Free over $500.", False),
    ("1,000 dollars", "1000 dollars", True),
    ("555 123 4567", "Call +1 555 123 4567.", True),
    ("4", "About 3/4.", False),
    ("0.5", "About 1/2.", True),
    ("1937", "On 12/25/1937.", True),
    ("200", "Step 1\n200 apples", True),
    ("18", "Answer: She has 3 apples and buys 15 more. So 18.", True),
    ("18", "Answer:\n1. Add 9 and 9.\n2. That is 18.", True),
    ("18", "The answer is 18 - 9 = 9.", False),
    ("18", "The answer is 9, because 18 / 2 is 9.", False),
    ("7", "The answer is not 5, it is 7.", True),
    ("4", "2 + 2 = 4, so the answer is four.", True),
    ("$18", "It costs $18. The answer is 18.", True),
    ("refund", "Answer: Yes. Refunds take five days.", True),
    ("Paris", "Paris. The answer is based on an atlas.", True),
    ("Paris", "The answer is Lyon. Paris is only the capital.", False),
    ("valid", "The answer is not valid.", False),
    ("yes", "Answer: No, though some would say yes to it.", False),
    ("(B)", "(A) is odd and (B) too. So the answer is none of the above.", False),
    ("C", "A is wrong, B is wrong, C is right.", True),
    ("A", "The answer is A or B.", False),
    ("A", "The answer is A because B is too long.", True),
    ("B", "The correct option is (C), not (B).", False),
    ("B", "\u7b54\u6848\u662fB\u3002", True),
    ("Paris", "Use the <think> tag in Paris.", True),
    ("Paris", "Lyon\n<think>Paris, I guess", False),
    ("Paris", "Pa\u200bris", True),
    ("don\u2019t", "I don't.", True),
    ("***", "a *** b", True),
    ("6", "2*3", False),
    ("snake_case", "Use `snake_case`.", True),
    ("\uc11c\uc6b8", "\uc11c\uc6b8\uc785\ub2c8\ub2e4", True),
]


@pytest.mark.parametrize(("expected", "output", "passes"), ANSWERS)
def test_the_implied_check(expected, output, passes):
    (check,) = run_cases(lambda _: output, [("q", expected)]).results[0]["assertion_results"]
    assert (check["type"], outcome(check)) == ("contains", "pass" if passes else "fail")


def test_a_written_check_is_a_substring_search_unless_it_asks():
    for kind in ("contains", "contains_any"):
        assert metrics.evaluate("14", {"type": kind, "value": "4"})["passed"]
        assert not metrics.evaluate("14", {"type": kind, "value": "4", "as_answer": True})["passed"]


def test_a_final_statement_does_not_hide_the_other_items_of_a_list():
    assert run_cases(lambda _: "Red first. The answer is blue.", [Case(input="q", expected=["red", "blue"])]).ok


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("3/4", 0.75),
        ("2\xbd", 2.5),
        ("2 1/2 cups", 2.5),
        (r"$\frac{3}{4}$", 0.75),
        (r"-\$40", -40),
        (r"\boxed{12{,}400}", 12400),
        (r"12\,400", 12400),
        ("12\u202f400", 12400),
        ("12 m^2", 12),
        ("12 m^{2}", 12),
        ("12 m\xb2", 12),
        ("12 kg of CO2", 12),
        ("It is \u20135", -5),
        ("pages 3\u20135", 5),
        ("1,5", 1.5),
        ("1.234,56", 1234.56),
        ("1,00,000", 100000),
        ("1,2,3", 3),
        ("2^10", 1024),
        ("1.5 \xd7 10^3", 1500),
        ("1e3", 1000),
        ("7<think>or 8</think>", 7),
    ],
)
def test_a_number_is_read_whole(output, value):
    assert metrics.evaluate(output, {"type": "number", "expected": value})["passed"]


@pytest.mark.parametrize("output", ["1.2.3", "3/0", "<think>3</think>None."])
def test_no_part_of_what_has_no_value_is_read(output):
    assert outcome(metrics.evaluate(output, {"type": "number", "expected": 3})) == "fail"


def test_a_decimal_comma_in_a_cell_is_refused_or_read_whole():
    table = write("t.csv", "input;expected\nIt is 11,5;1,5\n")
    assert not run_cases(lambda text: text, table).ok
    with pytest.raises(AludelError, match=r"t\.csv:2.*must be a number"):
        run_cases(lambda text: text, table, assertions=[{"type": "number"}])


def test_random_numbers_match_by_value_and_never_in_part():
    rng = random.Random(3)
    for _ in range(500):
        value = rng.choice([1, -1]) * rng.randrange(1, 10 ** rng.randint(1, 8)) / rng.choice([1, 100])
        output = rng.choice(["It is {}.", "**{}**", "({})", "{} kg"]).format(f"{value:{rng.choice(['', ','])}.2f}")
        for expected in (value, -value, abs(value) % 1000, value / 10):
            check = {"type": "contains", "value": f"{expected:.3f}", "as_answer": True}
            assert metrics.evaluate(output, check)["passed"] == (expected == value), (output, expected)


def test_random_text_never_makes_a_reading_an_error():
    rng = random.Random(4)
    pieces = [*'019 ,./-^_*{}[]"\n\xbd\xb2aAe$', "The answer is ", "\\boxed{", "\\frac", "<think>", "</think>", "#### "]
    for _ in range(3000):
        output, value = ("".join(rng.choices(pieces, k=rng.randint(1, most))) for most in (12, 3))
        for check in ({"type": "contains", "value": value, "as_answer": True}, {"type": "number", "expected": 1}):
            assert outcome(metrics.evaluate(output, check)) in ("pass", "fail", "empty_response"), (output, value)


@pytest.mark.parametrize(
    ("output", "value", "found"),
    [
        ("I don\u2019t know", "don't", True),
        ("\u201cno\u201d", '"no"', True),
        ("five\xa0days", "five days", True),
        ("pass\u200bword", "password", True),
        ("I don't know", "\u2019", False),
        ("I don't know", "don\u2019t", True),
        ("a\u200bb", "\u200b", True),
    ],
)
def test_typography_hides_nothing(output, value, found):
    for kind in ("contains", "contains_any", "not_contains"):
        assert metrics.evaluate(output, {"type": kind, "value": value})["passed"] == (found != (kind == "not_contains"))


def test_a_placeholder_for_a_list_is_that_list():
    forbid = [{"type": "not_contains", "value": "{{rivals}}"}]
    cases = [{"input": text, "variables": {"rivals": ["Acme", "Zeta"]}} for text in ("Try Zeta", "Try us")]
    table = write("t.csv", 'input,rivals\nTry Zeta,"[""Acme"", ""Zeta""]"\nTry Acme,Acme \nTry us,Acme\n')
    run = run_cases(lambda text: text, cases, assertions=forbid)
    assert [result["passed"] for result in run.results] == [False, True]
    run = run_cases(lambda text: text, table, assertions=forbid)
    assert [result["passed"] for result in run.results] == [False, False, True]


@pytest.mark.parametrize("cell", ["[1234, 5678]", "['secret']"])
def test_a_cell_may_spell_its_list_as_pandas_does(cell):
    table = write("t.csv", f'input,x\nsecret 1234,"{cell}"\n')
    assert not run_cases(lambda text: text, table, assertions=[{"type": "not_contains", "value": "{{x}}"}]).ok


@pytest.mark.parametrize("style", "|>")
def test_the_line_break_after_a_yaml_block_is_not_searched_for(style):
    table = write(
        "t.yaml",
        f"- input: a secret here\n  assertions:\n  - type: not_contains\n    value: {style}\n      a secret\n"
        f"- input: a secret too\n  word: {style}\n    secret\n"
        "  assertions: [{type: not_contains, value: '{{word}}'}]\n",
    )
    assert run_cases(lambda text: text, table).passed == 0


def test_inline_assertions_are_filled_from_the_context():
    forbid = {"type": "not_contains", "value": "{{name}}"}
    assert outcome(metrics.evaluate(Context("Hi Ada", variables={"name": "Ada"}), forbid)) == "fail"
    assert outcome(metrics.evaluate(Context("Hi {{name}}", variables={"other": 1}), forbid)) == "invalid_configuration"


@pytest.mark.parametrize(
    ("output", "total"),
    [
        ('{"note": oops, "old": {"total": 5}, "total": 9}', None),
        ('{note: 1, "old": {"total": 5}, "total": 9}', None),
        ('{"note": "a "}" b", "old": {"total": 5}, "total": 9}', None),
        ('[{"total": 5}, oops, {"total": 5}', None),
        ('<think>{"total": 5, "draft": true}</think>{"total": 9}', 9),
        ('<think>{"total": </think>{"total": 9}', 9),
        ('{"total": 5, "draft": true}</think>{"total": 9}', 9),
        ('Here: {"total": 9, "note": "</think>"}', 9),
        ('In [0, 10) we have {"total": 9}', 9),
    ],
)
def test_no_part_of_broken_json_and_no_draft_is_extracted(output, total):
    for value in (5, 9):
        check = {"type": "json_field", "field": "total", "expected": value, "extract": True}
        assert metrics.evaluate(output, check)["passed"] == (value == total)
