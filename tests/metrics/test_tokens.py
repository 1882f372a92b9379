"""Every check that reads words reads the same ones, in time that is linear in the output."""

import random
import sys

import pytest

from aludel import Context, metrics
from aludel.metrics.answers import choices, excerpts, reading

from ..benchmarks.looping import CHECKS, LOOPS
from ..support import outcome

NAMES = ["Renée", "Dvořák", "Ibáñez", "Müller", "Iris", "Oslo", "Kirk", "Lindqvist"]
NUMBERS = {2: "two", 7: "seven", 13: "thirteen", 40: "forty", 58: "fifty-eight", 300: "three hundred"}


def gives(output, expected, **keys):
    found = outcome(
        metrics.evaluate(
            output, {"type": "contains", "value": expected, "as_answer": True, "ignore_case": True, **keys}
        )
    )
    assert found in ("pass", "fail"), (output, expected)
    return found == "pass"


def no_differences(rng):
    """Pairs of ways to write one answer."""
    first, last = rng.sample(NAMES, 2)
    name, number, day = f"{first} {last}", rng.choice(list(NUMBERS)), rng.randint(1, 28)
    yield (
        name,
        rng.choice(['"{}" {}', "{}-{}", "{} \u2013 {}", "{}, {}", "\u201c{} {}\u201d", "{}: {}"]).format(first, last),
    )
    yield name, name.translate(str.maketrans("éřáñü", "eranu"))
    yield name, f"{first} {rng.choice('BCKW')}. {last}"
    yield name, "".join(chr(ord(one) + 0xFEE0) if one.isascii() and one != " " else one for one in name)
    yield name, name.replace("i", "\u0131").replace("I", "\u0130")
    yield f"{number} {last}", f"{NUMBERS[number]} {last}"
    yield f"{day} March 2020", f"March {day}, 2020"


def test_what_a_reader_takes_for_the_same_answer_makes_no_difference():
    rng = random.Random(5)
    for _ in range(60):
        for pair in no_differences(rng):
            for one, other in (pair, pair[::-1]):
                expected = rng.choice(["{}", "The {}", "{} (album)", "{}."]).format(one)
                output = rng.choice(["{}", "It was {}.", "**{}**, I think", "Final answer: {}"]).format(other)
                assert gives(output, expected), (output, expected)
                assert not gives(f"It was not {other}.", expected), (other, expected)


def test_no_text_makes_a_check_raise():
    rng = random.Random(6)
    pieces = [
        *"0123 ,./-^_*{}[]()<>:=!?$%#&'\"\\\n",
        *"\xbd\xb2\u207b\u0301\u0663\ud800\u4e07\uc11c\u05d0\u0915\u093f\uff9e\u2460aAB",
        *[
            "answer",
            "Final answer:",
            "<answer>",
            "\\boxed{",
            "\\frac",
            "\\u",
            "one ",
            "hundred ",
            "first ",
            "May ",
            "not ",
        ],
        *["not ", "minus ", "per cent", "e9", " million", '":', "\nQ:", "th", " or "],
    ]
    for _ in range(2500):
        output, value = (
            "x " * rng.randint(0, 1) + "".join(rng.choices(pieces, k=rng.randint(1, most))) for most in (14, 4)
        )
        for check in (
            {"type": "contains", "value": value, "as_answer": True, "ignore_case": rng.random() < 0.7},
            {"type": "contains", "value": rng.choice(["B", "1", "$1"]), "as_answer": True},
            {"type": "number", "expected": 1},
            {"type": "token_f1", "expected": f"word {value}"},
            {"type": "classification", "labels": ["word", f"x{value}"], "expected": "word"},
        ):
            found = outcome(metrics.evaluate(output, check))
            assert found in ("pass", "fail", "empty_response", "invalid_configuration"), (output, check)


SENTENCES = ["Some other words follow.", "It was built in 1850.", "Nothing more happened.", "= 4 exactly.", "So (x).\n"]
PIECES = [
    *"not|yes or no|no|true|The answer is|Final answer:|the best option is|A|B|(C)|a|I|because|,|.|-|x|/|=".split("|"),
    *"5|23|1,000|0.5|1/2|2^3|8|twenty-three|first|5 million|$5k|per cent|minus|Sept. 5th|5 September|Dr.".split("|"),
    *"John Smith|John J. Smith|Spider-Man|spiderman|**red**|R&D|Ren\xe9e|\ufb01sh|fish|\xbd|\u7b54\u6848:".split("|"),
    *"\n|\n\n|\nA:|\n####|\nQ:|\n1.|\n2)|\\boxed{|}|<answer>|</answer>|5 - 3 apples.".split("|"),
]


def test_leaving_out_sentences_changes_no_verdict(monkeypatch):
    rng = random.Random(7)
    cases = []
    for _ in range(1200):
        parts = rng.choices(PIECES, k=rng.randint(2, 9)) + rng.choices(SENTENCES, k=5)
        rng.shuffle(parts)
        for expected in (*rng.sample(parts, 3), *rng.sample(PIECES, 2), "B"):
            cases.append((" ".join(parts), expected, rng.random() < 0.8, rng.random() < 0.8))

    def read_all():
        return [reading.Reading(output).gives(value, case, alone=alone) for output, value, case, alone in cases]

    shortened = read_all()
    monkeypatch.setattr(excerpts, "find_gaps", lambda text, may_hold: ())
    monkeypatch.setattr(excerpts, "find_gap_before_ending", lambda text: ())
    monkeypatch.setattr(choices, "may_hold_a_letter", lambda text, among="": True)
    monkeypatch.setattr(excerpts, "may_hold_key", lambda key, text: True)
    for case, found, whole in zip(cases, shortened, read_all(), strict=True):
        assert found == whole, case


@pytest.mark.parametrize("expected", ["Jane Austen", "23", "B"])
def test_sentences_that_cannot_hold_the_answer_are_left_out(expected, monkeypatch):
    scanned, scan = [], excerpts.scan
    monkeypatch.setattr(excerpts, "scan", lambda text: scanned.append(text) or scan(text))
    prose = "Some other words follow. " * 100
    assert gives(f"{prose}It is {expected}, we think. {prose}", expected)
    assert 0 < len("".join(scanned)) < 100


def steps(output, check):
    """The number of calls that a check makes."""
    counted = []
    sys.setprofile(lambda *_: counted.append(None))
    try:
        metrics.evaluate(output, check)
    finally:
        sys.setprofile(None)
    return len(counted)


@pytest.mark.parametrize("loop", LOOPS)
def test_a_looping_output_takes_steps_in_proportion(loop):
    for check in CHECKS:
        metrics.evaluate(LOOPS[loop](20), check)
        assert steps(LOOPS[loop](400), check) < 5 * steps(LOOPS[loop](100), check), check


def test_an_output_past_the_limit_is_not_tokenised():
    assert outcome(metrics.evaluate("1," * 5_000_000, {"type": "number", "expected": 1})) == "resource_limit"


@pytest.mark.parametrize(
    ("output", "value", "found"),
    [
        ("The pass**word** is", "password", True),
        ("47**11**", "4711", True),
        ("top *secret* plan", "top secret", True),
        ("top\n  secret", "top secret", True),
        ('{"say": "top\\nsecret"}', "top secret", True),
        ('{"say": "caf\\u00e9"}', "caf\xe9", True),
        ("\uff53\uff45\uff43\uff52\uff45\uff54", "secret", True),
        ("\u79d8\n\u5bc6", "\u79d8\u5bc6", True),
        ("top [secret](http://localhost/a)", "top secret", True),
        ("> top\n> <b>secret</b>", "top secret", True),
        ("AT&amp;T", "AT&T", True),
        ("**bold**", "**", True),
        ("2*3", "23", False),
        ("one\ntwo", " ", False),
    ],
)
def test_what_a_reader_sees_is_forbidden_too(output, value, found):
    for check in ({"type": "not_contains"}, {"type": "contains", "negate": True}):
        assert outcome(metrics.evaluate(output, {**check, "value": value})) == ("fail" if found else "pass")


@pytest.mark.parametrize(
    ("output", "label"),
    [
        ("It is **spam**.", "spam"),
        ("Spammer", None),
        ("spam-free", None),
        ("refunds", None),
        ("refund_request", "refund_request"),
        ("A refund request.", "refund_request"),
        ("Not spam, but a refund.", "refund"),
        ("Spam or refund? Answer: spam", "spam"),
        ("Spam, at first sight. Answer: none of these", None),
    ],
)
def test_only_a_whole_label_is_read(output, label):
    check = {"type": "classification", "labels": ["spam", "refund", "refund_request"], "expected": "spam"}
    assert metrics.evaluate(output, check)["metadata"] == {"label": label}


@pytest.mark.parametrize(
    ("output", "expected", "score"),
    [("15 mg", "1.5 mg", 50), ("-5", "5", 0), ("1,000", "1000", 100), ("\u6771\u4eac\u90fd", "\u6771\u4eac", 80)],
)
def test_overlap_keeps_numbers_whole_and_takes_chinese_by_character(output, expected, score):
    assert metrics.evaluate(output, {"type": "token_f1", "expected": expected})["score"] == score


def test_words_are_not_counted_where_nothing_parts_them():
    result = metrics.evaluate("\u9996\u90fd\u306f\u6771\u4eac\u3067\u3059", {"type": "at_most", "words": 3})
    assert outcome(result) == "invalid_configuration"
    assert "'characters'" in result["reason"]
    assert metrics.evaluate("It is Tokyo (\u6771\u4eac).", {"type": "at_most", "words": 4})["passed"]


@pytest.mark.parametrize(
    ("passage", "item", "found"),
    [
        ({"id": "doc_2", "text": "See doc_1."}, "doc_1", False),
        ({"id": "doc_2", "text": "A refund takes five days."}, "refund", False),
        ({"id": "doc_2", "text": "A refund takes five days."}, "takes 5 days", True),
        ("doc_10", "doc_1", False),
        ("faq.md", "faq", False),
        ("old-faq.md", "faq.md", False),
        ("See faq.md.", "faq.md", True),
        ("A prefund.", "refund", False),
        ("A Refund.", "refund", True),
    ],
)
def test_a_passage_is_found_by_its_id_or_by_whole_words(passage, item, found):
    assert metrics.evaluate(Context("x", context=[passage]), {"type": "retrieval", "relevant": item})["passed"] == found


def test_a_ranking_that_no_order_could_better_is_perfect():
    check = {"type": "retrieval", "relevant": ["red", "blue"], "measure": "ndcg"}
    assert metrics.evaluate(Context("x", context=["red and blue", "green"]), check)["score"] == 100
    assert metrics.evaluate(Context("x", context=["green", "red and blue"]), check)["score"] < 100
    assert metrics.evaluate(Context("x", context=["red", "green"]), check)["score"] < 100


@pytest.mark.parametrize(
    ("output", "want"),
    [("The answer is 9, as 3 are left.", "pass"), ("9, or so. Answer: 4 or 9", "fail"), ("It is 9 [1].", "pass")],
)
def test_number_takes_the_final_answer(output, want):
    assert outcome(metrics.evaluate(output, {"type": "number", "expected": 9})) == want
