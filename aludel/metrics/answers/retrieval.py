"""``Retrieval``: how well the passages in a response's ``context`` cover the relevant ones."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

from ...core import values
from ...core.context import Context
from ...core.errors import NotMeasured, invalid
from ..base import Check, Filler, Outcome, Score, against_threshold
from ..needles import fill_needles
from .tokens import words
from .vocabulary import WITH_SUFFIXES

MAX_SEARCHED = 2 * 10**9  # The relevant items times the passages' characters.
_HOP = re.compile(r"^\s*<\d+-hop>")  # ragas puts this before each passage of a multi-hop question.


def _gain(ranks: Any) -> float:
    return math.fsum(1 / math.log2(rank + 1) for rank in ranks)


def _ndcg(ranks: list[int], items: int, passages: int, k: int | None) -> float:
    """The gain against that of the best order: the passages found, and one more for each item that was not."""
    best = len(set(ranks)) + items - len(ranks)
    return _gain(set(ranks)) / _gain(range(1, min(best, k or best) + 1))


# Each takes the rank at which each relevant item was first found, and the numbers of items, of passages, and k.
_MEASURES: dict[str, Callable[[list[int], int, int, int | None], float]] = {
    "recall": lambda ranks, items, passages, k: len(ranks) / items,
    "precision": lambda ranks, items, passages, k: len(set(ranks)) / passages,
    "mrr": lambda ranks, items, passages, k: 1 / min(ranks),
    "ndcg": _ndcg,
}


def _relevant(value: Any, what: str) -> list[str]:
    items = [_HOP.sub("", values.string(item, what)).strip() for item in values.one_or_many(value)]
    if not items or "" in items:
        raise invalid(f"{what} is empty, so it would check nothing; give the ids or the words of the right passages.")
    return list(dict.fromkeys(items))


def _searchable(text: str) -> str:
    """The words with a space on either side of each, so that a plain search finds only whole ones."""
    return f" {' '.join(words(text))} "


def _passage(given: Any) -> tuple[str | None, str]:
    """A passage's id, if it has one, and its text."""
    if isinstance(given, Mapping) and ("id" in given or "text" in given):
        return None if given.get("id") is None else str(given["id"]), str(given.get("text") or "")
    if type(given) is int:
        return str(given), ""
    if isinstance(given, str):
        return None, given
    raise NotMeasured("missing_evidence", "Each passage of the context must be text, or a mapping with 'id' and 'text'")


def _rank(item: str, passages: list[tuple[str | None, str]], searchable: Callable[[str], str]) -> int | None:
    """The rank of the first passage that is or holds the item. One with an id holds only an item of several words."""
    sought = searchable(item)
    count = len(sought.split())
    if re.search(f"[{WITH_SUFFIXES}] $", sought):
        sought = sought.rstrip()
    for rank, (key, text) in enumerate(passages, 1):
        if item == (text.strip() if key is None else key):
            return rank
        if count >= (1 if key is None else 2) and sought in searchable(text):
            return rank
    return None


class Retrieval(Check):
    """Pass when a measure of the passages in the response's ``context`` reaches the threshold.

    Attributes:
        relevant: The ids, or some words, of the passages that should be retrieved.
        measure: ``recall``, ``precision``, ``mrr`` or ``ndcg``.
        k: Look only at the first k passages.
        threshold: The score from 0 to 100 that passes.
    """

    type = "retrieval"
    fillers: ClassVar[Mapping[str, Filler]] = {"relevant": fill_needles}

    relevant: Annotated[str | Sequence[str | int], _relevant]
    _: KW_ONLY
    measure: Annotated[Literal["recall", "precision", "mrr", "ndcg"], values.one_of(_MEASURES)] = "recall"
    k: Annotated[int | None, lambda value, what: values.integer(value, what, 1)] = None
    threshold: Score = 100

    def validate(self) -> None:
        if "threshold" not in self.keys:
            self.refuse_negated_list(self.relevant, "write a check for each, or set a 'threshold'")

    @property
    def reads_text(self) -> bool:
        return False

    def score(self, context: Context) -> Outcome:
        if context.context is None:
            message = "retrieval has no passages to look at; return Response(context=[...])"
            raise NotMeasured("missing_evidence", message)
        given = [context.context] if isinstance(context.context, (str, Mapping)) else list(context.context)
        passages = [_passage(one) for one in given[: self.k]]
        if len(self.relevant) * sum(len(text) + 100 for _, text in passages) > MAX_SEARCHED:
            message = f"The relevant items times the passages' characters are over the limit of {MAX_SEARCHED:,}; set k"
            raise NotMeasured("resource_limit", message)
        searchable = cache(_searchable)
        ranks = [_rank(str(item), passages, searchable) for item in self.relevant]
        found = [rank for rank in ranks if rank]
        score = 100 * _MEASURES[self.measure](found, len(ranks), len(passages), self.k) if found else 0.0
        name = f"The {self.measure} of the first {self.k}" if self.k else f"The {self.measure}"
        outcome = against_threshold(name, score, self.threshold, {"ranks": ranks})
        places = [f"item {n} is at rank {rank}" if rank else f"item {n} is absent" for n, rank in enumerate(ranks, 1)]
        return outcome._replace(reason=f"{outcome.reason}. Of 'relevant', {', '.join(places[:10])}")
