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
    ("Paris.", "It is Paris", True),
    ("Jane Austen.", "Jane Austen wrote it.", True),
    ("The Red Sea", "Red Sea", True),
    ('"Fix You"', 'It is called "Fix You."', True),
    ("April 7, 2016", "On April 7 2016.", True),
    ("23 September 1889", "It was founded on September 23, 1889.", True),
    ("December 10, 1993", "It opened on December 10th, 1993.", True),
    ("1951\u201352", "It was held in 1951-52.", True),
    ("seven", "He was 7 years old.", True),
    ("3", "There are three.", True),
    ("five days", "Refunds take 5 days.", True),
    ("5,000,000", "About 5 million.", True),
    ("Hugh S. Johnson", "Hugh Samuel Johnson", True),
    ("Beyonc\xe9", "Beyonce", True),
    ("dye", "It lets dyes adhere.", True),
    ("2%", "About 2 percent.", True),
    ("Echidna (spiny anteater)", "Those are echidnas.", True),
    ("Paris", "Paris. If you travel, your best option is the train.", True),
    ("30", "Returns are accepted for 30 days. The best option is calling 555 0100.", True),
    ("iade", "\u0130ade edildi.", True),
    ("1200", "\u5408\u8a08\u306f\uff11\uff0c\uff12\uff10\uff10\u5186\u3067\u3059", True),
    ("1250000", "Es sind 1.250.000 Euro", True),
    ("12.5", "\u0627\u0644\u0645\u062c\u0645\u0648\u0639 \u0661\u0662\u066b\u0665", True),
    ("Paris", '{"reply": "The capital:\\nParis"}', True),
    ("60", "3 x 20 = 60\n\nAntwort: 60.", True),
    ("B", "A\u548cC\u90fd\u4e0d\u5bf9\u3002\u7b54\u6848\uff1aB", True),
    ("C++", "Write it in C++.", True),
    ("B", "B", True),
    ("$50", "The answer is 50%.", False),
    ("4", "The answer is 4 or 5.", False),
    ("C++", "Write it in C.", False),
    ("1", "That is one of the hard ones; it is 7.", False),
    ("3", "There are twenty-three.", False),
    ("5", "About 5 million.", False),
    ("five days", "It takes fifty days.", False),
    ("1.5 mg", "Take 15 mg.", False),
    ("20", "3 x 20 = 60\n\nAntwort: 60.", False),
    ("18", "Il y en avait 18, il en reste 9. R\xe9ponse : 9", False),
    ("C", "A\u548cC\u90fd\u4e0d\u5bf9\u3002\u7b54\u6848\uff1aB", False),
    ("A", "Option A ist falsch. Die Antwort ist B.", False),
    ("G", "The molar mass is 34.08 g/mol. Therefore", False),
    ("F", "Plugging in the values, we have $F = ma$", False),
    ("void contract", "It may look like a void contract. <answer>illegal contract</answer>", False),
    ("5", "\u0627\u0644\u0645\u062c\u0645\u0648\u0639 \u0661\u0662\u066b\u0665", False),
    ("John Daly", "John Smith and Mary Daly", False),
    ("John F. Kennedy", "John Q. Kennedy", False),
    ("Vitamin A", "Vitamin C is a good one.", False),
    ("3 April 2020", "It was on March 4, 2020.", False),
    ("Niger", "It is Nigeria.", False),
    ("Java", "Use JavaScript.", False),
    ("refund", "It was refunded.", True),
    ("Paris", "It is Paris1.", True),
    ("1", "There are 7 [1].", False),
    ("7", "There are 7 [1].", True),
    ("Paris", "Not Paris, but Lyon.", False),
    ("safe", "It is not safe.", False),
    ("not safe", "It is not safe.", True),
    (
        "Porto",
        "<|channel|>analysis<|message|>Maybe Porto.<|end|><|start|>assistant<|channel|>final<|message|>Lisbon",
        False,
    ),
    ("Lisbon", "analysisMaybe Porto.assistantfinalLisbon", True),
    ("Porto", "analysisMaybe Porto, maybe Lisbon.assistantfinalLisbon", False),
    ("B", "Answer: B, D", False),
    ("A", "The answer is A & B.", False),
    ("B, D", "Answer: B, D, E", False),
    ("B, D", "Answer: D, B", True),
    ("B, D", "Answer: B,D", True),
    ("B", "Answer: B\nThis follows from \\boxed{F = m a}.", True),
    ("F", "Answer: B\nThis follows from \\boxed{F = m a}.", False),
    ("B", "B is too slow and D costs too much.\n\nC", False),
    ("C", "B is too slow and D costs too much.\n\nC", True),
    ("B", "B is too slow. Answer\uff1aD", False),
    ("B", "Choice $\\mathbf{A}$ is correct. Choices B, C, and D are incorrect.", False),
    ("A", "Choice $\\mathbf{A}$ is correct. Choices B, C, and D are incorrect.", True),
    ("6", "\\boxed{6\\pi}", False),
    ("5", "\\boxed{5!}", False),
    ("7", "\\boxed{2, 3, 7}", False),
    ("4", "\\boxed{\\frac{-3}{4}}", False),
    ("-0.75", "\\boxed{\\frac{-3}{4}}", True),
    ("12", "The answer is 12.\n\nQuestion: A hen lays 7 eggs a week. How many in two?\nThe answer is 14.", True),
    ("14", "The answer is 12.\n\nQuestion: A hen lays 7 eggs a week. How many in two?\nThe answer is 14.", False),
    ("Herman Melville", "The answer is Jack London, not Herman Melville.", False),
    ("1414.0", "It is 1,414.", True),
    ("\uc11c\uc6b8", "\uc218\ub3c4\ub294 \uc11c\uc6b8\uc785\ub2c8\ub2e4.", True),
    ("John Daly", "John C. Daly", True),
    ("x > 5", "So x < 5.", False),
    ("2+2", "It is 2*2.", False),
    ("10:30", "Open 10-30 days.", False),
    ("Red Sea", "The Red Dead Sea.", False),
    ("news", "It is new.", False),
    ("Paris Texas", "Go to Paris. Texas is big.", False),
    ("USA", "Made in the U.S.A.", True),
    ("Spider-Man", "It is Spiderman.", True),
    ("St Louis", "In St. Louis.", True),
    ("September 1889", "On Sept. 23rd, 1889.", True),
    ("4th", "It came fourth.", True),
    ("1", "First, add them to get 7.", False),
    ("1982", "one thousand, nine hundred and eighty-two", True),
    ("5", "It is minus 5.", False),
    ("$5", "It is 5 dollars.", True),
    ("5 kg", "It is 5 g.", False),
    ("12 m", "12 m\xb2", False),
    ("Vitamin B", "Take vitamin B12.", False),
    ("O-", "It is O+.", False),
    ("John F. Kennedy", "Final answer: John F. Kennedy", True),
    ("John F. Kennedy", "John Kennedy", True),
    ("Jane Austen", "Jane Austen, perhaps.\nFinal answer: Mary Shelley", False),
    ("18", "She has 18.\nFinal answer: unknown", False),
    ("2", "2 + 2 = 4.", False),
    ("18", "18 - 6 = 12", False),
    ("9", "The answer is 18 dollars from 9 eggs.", False),
    ("1889", "The answer is 23 September 1889.", True),
    ("safe", "It isn't safe.", False),
    ("Paris", "If not, Paris.", True),
    ("Paris", "Paris\n\nQ: And of Spain?\nA: Madrid", True),
    ("Madrid", "Paris\n\nQ: And of Spain?\nA: Madrid", False),
    ("12", "Question: How many?\nAnswer: 12", True),
    ("B", "B. Lisbon is the capital.", True),
    ("B", "I think it is B, as Porto is not.", True),
    ("B", "Option B is wrong.", False),
    ("B", "It is not B.", False),
    ("B", "The answer is (B) and (D).", False),
    ("B", "The answer is B, and C is wrong.", True),
    ("C", "The answer is (C) Both (A) and (B).", True),
    ("(A)", "Which is right?\nOptions:\n(A) big red box\n(B) red big box", False),
    ("(B)", "Which is right?\nOptions:\n(A) big red box\n(B) red big box", False),
    ("C", "It melts at 900 \xb0C.", False),
    ("9", "18 - 9\nLa respuesta final es 9.", True),
    ("18", "Eram 18. A resposta \xe9 9.", False),
    ("18", "Erano 18. La risposta \xe8 9.", False),
    ("18", "\u0411\u044b\u043b\u043e 18. \u041e\u0442\u0432\u0435\u0442: 9", False),
    ("18", "18\u500b\u3067\u3057\u305f\u3002\u7b54\u3048\u306f9\u3067\u3059\u3002", False),
    ("18", "18\uac1c\uc600\uc2b5\ub2c8\ub2e4. \uc815\ub2f5\uc740 9\uc785\ub2c8\ub2e4.", False),
    ("18", "Es waren 18. Die Antwort lautet 9.", False),
    ("18", "Il y en avait 18. La r\xe9ponse finale est 9.", False),
    ("\u041b\u043e\u043d\u0434\u043e\u043d", "\u0412 \u041b\u043e\u043d\u0434\u043e\u043d\u0435.", True),
    (
        "\u0926\u093f\u0932\u094d\u0932\u0940",
        "\u0930\u093e\u091c\u0927\u093e\u0928\u0940 \u0926\u093f\u0932\u094d\u0932\u0940 \u0939\u0948\u0964",
        True,
    ),
    (
        "\u0926\u093f\u0932",
        "\u0930\u093e\u091c\u0927\u093e\u0928\u0940 \u0926\u093f\u0932\u094d\u0932\u0940 \u0939\u0948\u0964",
        False,
    ),
    ("Porto", "<THINK>Porto</THINK>Lisbon", False),
    ("Porto", "<seed:think>Porto</seed:think>Lisbon", False),
    ("Porto", "\u25c1think\u25b7Porto\u25c1/think\u25b7Lisbon", False),
    ("no", "Yes, there is no fee.", False),
    ("No", "Yes, you can. No problem!", False),
    ("no", "I have no idea.", False),
    ("False", "True or False: **True**", False),
    ("True", "True or False: **True**", True),
    ("no", "Sadly no, it is shut.", True),
    ("approved", "It has not been approved.", False),
    ("safe", "It is no longer safe.", False),
    ("Sydney", "Neither Sydney nor Perth.", False),
    ("approved", '{"approved": false}', False),
    ("$5", "It costs $5M.", False),
    ("$1,200", "$1.2k", True),
    ("3", "\\boxed{\\pm 3}", False),
    ("90", "\\boxed{90^\\circ}", True),
    ("GPT-4", "Use GPT-4o.", False),
    ("x+1", "\\boxed{2x+1}", False),
    ("5 km", "5 km/h", False),
    ("bob@example.com", "jim.bob@example.com", False),
    ("example.com", "example.com.au", False),
    ("ORD-123", "ORD-123-B", False),
    ("ORD-123", "It is ORD-123.", True),
    ("H2O", "H\u2082O", True),
    ("1.2.3", "v1.2.3", True),
    ("2", "Step 2: you get 7.", False),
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
