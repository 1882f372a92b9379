"""Find, before a run exists, whatever would make its calls a waste."""

from __future__ import annotations

from collections.abc import Iterable

from ..documents import TEXT
from ..errors import AludelError
from ..files.source import placed
from ..metrics import judge
from ..metrics.scoring import is_custom
from ..records import Document, Json, Request
from ..repository import catalog
from ..repository.database import Database
from ..text import quote
from .attempt import Worker


def inspect(worker: Worker, cases: Iterable[Json], db: Database) -> None:
    for case in cases:
        client = worker.client(worker.plan.provider)
        try:
            documents = [Document(one["name"], one["media_type"], b"") for one in case.get("documents", ())]
            client.check(worker.plan.request(case, documents))
            for assertion in case["assertions"]:
                if is_custom(assertion["type"]):
                    worker.function(assertion["type"])
                elif assertion["type"] == judge.TYPE:
                    _inspect_judge(worker, assertion, documents, db)
        except AludelError as error:
            raise placed(error, case["file"], case["line"], f"case {quote(case['id'])}") from None


def _inspect_judge(worker: Worker, assertion: Json, documents: list[Document], db: Database) -> None:
    stored, provider_id = worker.plan.stored_judges, assertion.get("provider_id")
    if provider_id and provider_id not in stored:
        stored[provider_id] = catalog.get_provider(db, provider_id)
    files = [document for document in documents if document.media_type != TEXT]
    worker.client(worker.judge(assertion)).check(Request([], documents=files))
