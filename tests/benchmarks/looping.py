"""Each check that reads text, on a model's looping output: python -m tests.benchmarks.looping"""

import time

from aludel import Context, metrics

LOOPS = {
    "numbers": lambda n: "12," * n,
    "digits": lambda n: "1" * n,
    "a version": lambda n: "1." * n,
    "number words": lambda n: "one hundred " * n,
    "final answers": lambda n: "The answer is " * n,
    "tags": lambda n: "<answer>" * n,
    "boxes": lambda n: "\\boxed{" * n,
    "letters": lambda n: "(A), " * n,
    "initials": lambda n: "Jane J. " * n,
    "symbols": lambda n: "$" * n,
    "spaces": lambda n: "x" + " " * n + "\n " * n + "x",
    "JSON that is cut off": lambda n: '<think>x</think>{"a": "' + '\\"' * n,
    "combining marks": lambda n: "a" + "\u0301\u0316" * n,
    "channels": lambda n: "x<|" * n,
}
CHECKS = [
    *(
        {"type": "contains", "value": value, "as_answer": True, "ignore_case": True}
        for value in ("7", "B", "Jane Austen", "$x")
    ),
    {"type": "contains", "value": "caf\xe9"},
    {"type": "not_contains", "value": "top secret"},
    {"type": "exact_match", "value": "x"},
    {"type": "regex", "value": "z"},
    {"type": "number", "expected": 7},
    {"type": "is_json", "extract": True},
    {"type": "json_field", "field": "a", "expected": 1, "extract": True},
    {"type": "classification", "labels": ["yes", "no", "A"], "expected": "yes"},
    {"type": "token_f1", "expected": "some words"},
    {"type": "retrieval", "relevant": "some words"},
    {"type": "at_most", "words": 5},
]


def slowest(loop, size):
    """The time of the check that takes longest on this many characters."""
    output, times = loop(size // (len(loop(2)) - len(loop(1)))), []
    for number, check in enumerate(CHECKS):
        text = output + " " * number  # So that no check finds the tokens of the one before.
        started = time.process_time()
        metrics.evaluate(Context(text, context=[text]), check)
        times.append((time.process_time() - started, check["type"]))
    return max(times)


if __name__ == "__main__":
    print("| output | 32,000 characters | 128,000 | slowest check |\n|---|---|---|---|")
    for name, loop in LOOPS.items():
        (small, _), (large, check) = slowest(loop, 32_000), slowest(loop, 128_000)
        print(f"| {name} | {small:.2f} s | {large:.2f} s | `{check}` |")
