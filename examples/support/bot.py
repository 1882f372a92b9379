"""A stand-in for your own RAG app, and one for the model that would judge it."""

import json
import re
from pathlib import Path

from aludel import Response

ARTICLES = Path(__file__).with_name("articles.txt").read_text(encoding="utf-8").strip().split("\n\n")


def stems(text):
    return {word[:4] for word in re.findall(r"\w{4,}|\d+", text.lower())}


def closest(question, texts):
    return max(texts, key=lambda text: len(stems(question) & stems(text)))


def answer(question):
    """Retrieve an article and answer from it. `context` lets the judge see what was retrieved."""
    article = closest(question, ARTICLES)
    return Response(closest(question, re.split(r"(?<=\.) ", article)), context=[article])


def judge(evidence, request):
    """Score by the share of the answer's words that the context holds. For a real judge, pass --judge TYPE:MODEL."""
    found = json.loads(evidence)
    said, known = stems(found["output"]), stems(" ".join(found["context"]))
    reasoning = f"The context holds {len(said & known)} of the answer's {len(said)} words."
    return json.dumps({"reasoning": reasoning, "score": 100 * len(said & known) / max(len(said), 1)})
