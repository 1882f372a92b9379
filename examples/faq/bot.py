"""A stand-in for your own app: a small retrieval bot that answers from faq.txt."""

import math
import re
from collections import Counter
from pathlib import Path


def words(text):
    return set(re.findall(r"\w+|[+*]", text.lower()))


ENTRIES = Path(__file__).with_name("faq.txt").read_text(encoding="utf-8").strip().split("\n\n")
ENTRIES_WITH = Counter(word for entry in ENTRIES for word in words(entry))


def relevance(question, entry):
    """The words in common, each weighted by how rare it is in the file."""
    return sum(math.log(len(ENTRIES) / ENTRIES_WITH[word]) for word in words(question) & words(entry))


def answer(question, request=None):
    """Return the answer of the closest entry.

    A suite with a system prompt needs the `request` parameter: an app with a model behind it would pass
    `request.messages` on. This bot has no model, and is terse anyway.
    """
    best = max(ENTRIES, key=lambda entry: relevance(question, entry))
    return best.partition("\n")[2] if relevance(question, best) > 2 else "I don't know."


def forgetful(question, request):
    """The same bot after a bad change, which broke one answer."""
    return "I am not sure." if "France" in question else answer(question)
