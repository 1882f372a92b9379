"""Find, before a run exists, whatever would make its calls a waste."""

from __future__ import annotations

from collections.abc import Iterable

from ..errors import AludelError
from ..files.source import placed
from ..metrics.scoring import is_custom
from ..records import Document, Json
from ..text import quote
from .attempt import Worker


def inspect(worker: Worker, cases: Iterable[Json]) -> None:
    client = worker.client(worker.plan.provider)
    for case in cases:
        try:
            documents = [Document(one["name"], one["media_type"], b"") for one in case.get("documents", ())]
            client.check(worker.plan.request(case, documents))
            for assertion in case["assertions"]:
                if is_custom(assertion["type"]):
                    worker.function(assertion["type"])
        except AludelError as error:
            raise placed(error, case["file"], case["line"], f"case {quote(case['id'])}") from None
