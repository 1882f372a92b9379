"""The ``retrieval`` metric: how well the passages in a response's ``context`` cover the relevant ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import NotMeasured, invalid
from ..inputs import values
from ..records import Json
from ..records.cases import Context
from .base import Metric, Outcome, Services, against_threshold, refuse_negated_list
from .filling import fill_needles
from .typography import fold, plain

MAX_SEARCHED = 2 * 10**9  # The relevant items times the passages' characters.


def _gain(ranks: Any) -> float:
    return math.fsum(1 / math.log2(rank + 1) for rank in ranks)


# Each takes the rank at which each relevant item was first found, and the numbers of items, of passages, and k.
_MEASURES: dict[str, Callable[[list[int], int, int, int | None], float]] = {
    "recall": lambda ranks, items, passages, k: len(ranks) / items,
    "precision": lambda ranks, items, passages, k: len(set(ranks)) / passages,
    "mrr": lambda ranks, items, passages, k: 1 / min(ranks),
    "ndcg": lambda ranks, items, passages, k: _gain(set(ranks)) / _gain(range(1, min(items, k or items) + 1)),
}


def _relevant(value: Any, what: str) -> list[str]:
    items = [values.string(item, what).strip() for item in (value if isinstance(value, (list, tuple)) else [value])]
    if not items or "" in items:
        raise invalid(f"{what} is empty, so it would check nothing; give the ids or the words of the right passages.")
    return list(dict.fromkeys(items))


def _searchable(text: str) -> str:
    return " ".join(fold(plain(text), True).split())


def _passage(given: Any) -> tuple[str | None, str]:
    """Its id, and its text."""
    if isinstance(given, Mapping) and ("id" in given or "text" in given):
        return None if given.get("id") is None else str(given["id"]), _searchable(str(given.get("text") or ""))
    if type(given) is int:
        return str(given), ""
    if isinstance(given, str):
        return None, _searchable(given)
    raise NotMeasured("missing_evidence", "Each passage of the context must be text, or a mapping with 'id' and 'text'")


def _is_relevant(item: str, words: str, key: str | None, text: str) -> bool:
    if key and key.isdecimal() and item.isdecimal():  # The id 2 is not found in "Use 12 ml".
        return key == item
    return key == item or words in text


def retrieval(context: Context, assertion: Json, services: Services) -> Outcome:
    if context.context is None:
        raise NotMeasured("missing_evidence", "retrieval has no passages to look at; return Response(context=[...])")
    measure, k, relevant = assertion.get("measure", "recall"), assertion.get("k"), assertion["relevant"]
    given = [context.context] if isinstance(context.context, (str, Mapping)) else list(context.context)
    passages = [_passage(one) for one in given[:k]]
    if len(relevant) * sum(len(text) + 100 for _, text in passages) > MAX_SEARCHED:
        raise NotMeasured("resource_limit", "There are too many passages and relevant items to search; set k")
    ranks: list[int | None] = []
    for item in relevant:
        words = _searchable(item)
        matches = (rank for rank, passage in enumerate(passages, 1) if _is_relevant(item, words, *passage))
        ranks.append(next(matches, None))
    found = [rank for rank in ranks if rank]
    score = 100 * _MEASURES[measure](found, len(relevant), len(passages), k) if found else 0.0
    name = f"The {measure} of the first {k}" if k else f"The {measure}"
    outcome = against_threshold(name, score, assertion.get("threshold", 100), {"ranks": ranks})
    places = (f"item {n} is at rank {rank}" if rank else f"item {n} is absent" for n, rank in enumerate(ranks[:10], 1))
    return outcome._replace(reason=f"{outcome.reason}. Of 'relevant', {', '.join(places)}")


def _one_if_negated(assertion: Json) -> None:
    if "threshold" not in assertion:
        refuse_negated_list(assertion, assertion["relevant"], "write a check for each, or set a 'threshold'")


METRICS = {
    "retrieval": Metric(
        retrieval,
        {
            "relevant": _relevant,
            "measure": values.one_of(_MEASURES),
            "k": lambda value, what: values.integer(value, what, 1),
            "threshold": values.score,
        },
        ("relevant",),
        whole=_one_if_negated,
        reads_text=lambda assertion: False,
        fills={"relevant": fill_needles},
    )
}
